/* The machines that Sprat compiles for. Every choice that shapes code comes from here, never
 * from the host, so that the same input gives the same bytes everywhere. */
#ifndef SPRAT_FORMAT_TARGET_H
#define SPRAT_FORMAT_TARGET_H

#include <stdint.h>

#include "base/error.h"

/* Executables store these bits. */
typedef enum {
    FEATURE_AVX2 = 1 << 0,   /* x86-64-v3: also FMA, F16C, BMI1, BMI2, LZCNT and POPCNT */
    FEATURE_AVX512 = 1 << 1, /* x86-64-v4: AVX-512 F, BW, CD, DQ and VL */
} Feature;

typedef struct {
    const char *name;
    uint32_t features;
    int vector_bytes;
    int vector_registers;
} Target;

/* An unknown name is an error that lists the known ones. */
Error *target_find(const char *name, const Target **out);

#endif
