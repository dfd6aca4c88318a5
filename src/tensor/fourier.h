/* What the passes and the lowering both know of Fourier transforms. */
#ifndef SPRAT_TENSOR_FOURIER_H
#define SPRAT_TENSOR_FOURIER_H

#include "tensor/ir.h"

enum {
    MAX_UNROLLED_RADIX = 19,   /* the longest butterfly that is straight code */
    MAX_FOURIER_FACTOR = 4096, /* the length of a `fourier` op has no larger prime factor */
};

typedef struct {
    double re, im;
} Phasor;

static inline bool fft_is_inverse(FftKind kind)
{
    return kind == FFT_INVERSE || kind == FFT_REAL_INVERSE;
}

static inline bool fft_is_real(FftKind kind)
{
    return kind == FFT_REAL || kind == FFT_REAL_INVERSE;
}

/* exp(-2 pi i k / n), for k >= 0. Each part is within one ULP, and the same on every host. */
Phasor root_of_unity(int64_t k, int64_t n);

/* Sets a number in an array of floats that have `size` bytes each. */
void set_real(void *array, int size, int64_t index, double number);

/* The phasors times `scale`, as pairs of such floats. */
void *rounded_phasors(Arena *arena, int size, const Phasor *phasors, int64_t count, double scale);

/* Transforms a line whose length is at least 2, and has no factor above MAX_UNROLLED_RADIX. */
Phasor *spectrum_of(Arena *arena, const Phasor *line, int64_t n);

/* The largest prime factor of `n`, or some larger number if that is above MAX_FOURIER_FACTOR. */
int64_t largest_factor(int64_t n);
/* The least length of at least `least` whose factors are nearly all 2. */
int64_t convenient_length(int64_t least);

/* About how many real operations a `fourier` op takes for each element of its operand. */
double fourier_work(const Op *op);

#endif
