/* What the passes and the lowering both know of Fourier transforms. */
#ifndef SPRAT_TENSOR_FOURIER_H
#define SPRAT_TENSOR_FOURIER_H

#include "tensor/ir.h"

/* The length of a `fourier` op has no larger prime factor. */
enum { MAX_FOURIER_FACTOR = 199 };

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

/* What is left of `n` when all prime factors up to `most` are divided out. */
int64_t without_factors(int64_t n, int most);

/* About how many real operations a `fourier` op takes for each element of its operand. */
double fourier_work(const Op *op);

#endif
