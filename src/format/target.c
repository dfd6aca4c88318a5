/* The table of targets. */
#include "format/target.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "sprat.h"

#define DEVICE(name, platform, architecture)                                \
    {                                                                       \
        name, HOST_FEATURES, .vector_bytes = 128, 0, platform, architecture \
    }
#define CUDA(architecture) DEVICE("cuda-sm" #architecture, PLATFORM_CUDA, architecture)

static const Target targets[] = {
    {"x86-64-v3", FEATURE_AVX2, .vector_bytes = 32, .vector_registers = 16},
    {"x86-64-v4", FEATURE_AVX2 | FEATURE_AVX512, .vector_bytes = 64, .vector_registers = 32},
    {"aarch64", FEATURE_NEON, .vector_bytes = 16, .vector_registers = 32},
    DEVICE("opencl", PLATFORM_OPENCL, 0),
    DEVICE("sycl", PLATFORM_SYCL, 0),
    DEVICE("cuda", PLATFORM_CUDA, 0),
    CUDA(75),
    CUDA(80),
    CUDA(86),
    CUDA(89),
    CUDA(90),
    CUDA(100),
    CUDA(120),
};

/* The sizes only shape the tiles of matrix products, for a C compiler to put in vectors. */
const Target c_target = {.name = "c", .vector_bytes = 16, .vector_registers = 12};

const Target *target_of_host(void)
{
    const Target *target = targets;
    while (target->features != HOST_FEATURES)
        target++;
    return target;
}

const char *sprat_target_name(int index)
{
    return index >= 0 && index < COUNT_OF(targets) ? targets[index].name : NULL;
}

Error *target_find(const char *name, const Target **out)
{
    char known[32 * COUNT_OF(targets)];
    size_t length = 0;
    for (int i = 0; i < COUNT_OF(targets); i++) {
        if (strcmp(name, targets[i].name) == 0) {
            *out = &targets[i];
            return NULL;
        }
        length += (size_t)snprintf(known + length, sizeof known - length, "%s%s", i ? ", " : "",
                                   targets[i].name);
    }
    return errorf(ERROR_INVALID_ARGUMENT, "unknown target \"%s\"; the targets are %s", name, known);
}
