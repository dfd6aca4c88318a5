/* The machines that Sprat compiles for. Every choice that shapes code comes from here, never
 * from the host, so that the same input gives the same bytes everywhere. */
#ifndef SPRAT_FORMAT_TARGET_H
#define SPRAT_FORMAT_TARGET_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Executables store these bits. */
typedef enum {
    FEATURE_AVX2 = 1 << 0,   /* x86-64-v3: also FMA, F16C, BMI1, BMI2, LZCNT and POPCNT */
    FEATURE_AVX512 = 1 << 1, /* x86-64-v4: AVX-512 F, BW, CD, DQ and VL */
    FEATURE_NEON = 1 << 2,   /* ARMv8.0-A with Advanced SIMD, little-endian */
} Feature;

/* The least target of the architecture that this library is built for. */
#ifdef __aarch64__
#define HOST_TARGET "aarch64"
#define HOST_FEATURES FEATURE_NEON
#else
#define HOST_TARGET "x86-64-v3"
#define HOST_FEATURES FEATURE_AVX2
#endif

/* Where the arrays are, and the kernels run. */
typedef enum { PLATFORM_HOST, PLATFORM_OPENCL, PLATFORM_SYCL, PLATFORM_CUDA } Platform;

typedef struct {
    const char *name;
    uint32_t features; /* for a device, of the host code that drives it */
    int vector_bytes;  /* for a device, what neighbouring work-items read at once */
    int vector_registers;
    Platform platform;
    int cuda_architecture; /* the least compute capability, as in 90; 0 for any */
} Target;

static inline bool target_is_device(const Target *target)
{
    return target->platform != PLATFORM_HOST;
}

/* Plain C, for any machine. No setting names it, since it makes no executable. */
extern const Target c_target;

static inline bool target_is_c(const Target *target)
{
    return target == &c_target;
}

/* Code that is printed as source has no vectors and no RunContext, and passes each address as a
 * parameter. */
static inline bool target_is_source(const Target *target)
{
    return target_is_device(target) || target_is_c(target);
}

/* HOST_TARGET. It runs the host code of a device's programs, which is the one thing that depends on
 * where they are compiled. */
const Target *target_of_host(void);

/* An unknown name is an error that lists the known ones. */
Error *target_find(const char *name, const Target **out);

#endif
