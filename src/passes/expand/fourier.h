/* The discrete Fourier transform of complex lines, in core operations. */
#ifndef SPRAT_PASSES_EXPAND_FOURIER_H
#define SPRAT_PASSES_EXPAND_FOURIER_H

#include "passes/expand/expander.h"

/* Complex numbers as two real arrays, so that no step has to shuffle them. */
typedef struct {
    Value *re, *im;
} Parts;

/* The transform runs along the middle dimension of [tiles, length, lanes]. */
enum { FOURIER_TILES, FOURIER_LINE, FOURIER_LANES, FOURIER_RANK };

/* Exchanging the parts before and after a transform makes it the inverse one, unscaled. */
static inline Parts parts_exchanged(Parts x)
{
    return (Parts){x.im, x.re};
}

Parts parts_conjugate(Builder *builder, Parts x);
Parts parts_combined(Builder *builder, Opcode code, Parts a, Parts b); /* part by part */
Parts parts_scaled(Builder *builder, Parts x, double factor);
Parts parts_range(Builder *builder, Parts x, int dim, int64_t first, int64_t count, int64_t step);
Parts parts_join(Builder *builder, int count, const Parts *pieces, int dim);

/* exp(-2 pi i k / n) for 0 <= k < n. */
Parts fourier_roots(Builder *builder, ElementType element, int64_t n);

/* Multiplies element k of each line by element k * step of a table. */
Parts fourier_twiddled(Builder *builder, Parts x, Parts table, int64_t step);

Parts fourier_transform(Builder *builder, Parts x);

#endif
