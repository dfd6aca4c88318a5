/* The table of targets. */
#include "format/target.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "sprat.h"

static const Target targets[] = {
    {"x86-64-v3", FEATURE_AVX2, .vector_bytes = 32, .vector_registers = 16},
    {"x86-64-v4", FEATURE_AVX2 | FEATURE_AVX512, .vector_bytes = 64, .vector_registers = 32},
};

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
