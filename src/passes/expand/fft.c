/* Expands an FFT into transforms along one dimension at a time, and those of real data into
 * complex ones. */
#include "base/numbers.h"
#include "passes/expand/fourier.h"

/* The lines of [outer, length, inner] are transformed a vector's worth at a time, side by side. */
typedef struct {
    enum { AS_THEY_LIE, ROW_TILES, COLUMN_TILES } kind;
    int64_t outer, inner, lanes;
} Tiling;

static Value *reshaped(Builder *builder, Value *x, int64_t tiles, int64_t length, int64_t lanes)
{
    return build_reshape(builder, x, FOURIER_RANK, (int64_t[]){tiles, length, lanes});
}

static Tiling choose_tiling(TensorType type, int dim, int64_t lanes)
{
    Tiling tiling = {AS_THEY_LIE, dims_product(type, 0, dim),
                     dims_product(type, dim + 1, type.rank), lanes};
    if (tiling.inner == 1 && tiling.outer >= lanes)
        tiling.kind = ROW_TILES;
    if (tiling.inner >= 4 * lanes)
        tiling.kind = COLUMN_TILES;
    return tiling;
}

static Value *tiled(Builder *builder, const Tiling *t, Value *x)
{
    int64_t length = x->type.count / t->outer / t->inner;
    x = reshaped(builder, x, t->outer, length, t->inner);
    if (t->kind == AS_THEY_LIE)
        return x;
    if (t->kind == ROW_TILES) {
        int64_t tiles = ceil_div(t->outer, t->lanes);
        x = array_resized(builder, x, 0, tiles * t->lanes);
        return array_swapped(builder, reshaped(builder, x, tiles, t->lanes, length), 1, 2);
    }
    int64_t tiles = ceil_div(t->inner, t->lanes);
    x = array_resized(builder, x, 2, tiles * t->lanes);
    x = build_reshape(builder, x, 4, (int64_t[]){t->outer, length, tiles, t->lanes});
    return reshaped(builder, array_swapped(builder, x, 1, 2), t->outer * tiles, length, t->lanes);
}

static Value *untiled(Builder *builder, const Tiling *t, Value *x)
{
    int64_t length = x->type.dims[FOURIER_LINE];
    if (t->kind == AS_THEY_LIE)
        return x;
    if (t->kind == ROW_TILES) {
        x = array_swapped(builder, x, 1, 2);
        x = reshaped(builder, x, round_up(t->outer, t->lanes), length, 1);
        return array_resized(builder, x, 0, t->outer);
    }
    int64_t tiles = ceil_div(t->inner, t->lanes);
    x = build_reshape(builder, x, 4, (int64_t[]){t->outer, tiles, length, t->lanes});
    x = reshaped(builder, array_swapped(builder, x, 1, 2), t->outer, length, tiles * t->lanes);
    return array_resized(builder, x, 2, t->inner);
}

static Parts split_parts(Builder *builder, Value *x)
{
    Value *re = build_unary(builder, OP_REAL, x);
    return (Parts){re, build_unary(builder, OP_IMAG, x)};
}

static Value *as_complex(Builder *builder, Parts x)
{
    return build_binary(builder, OP_COMPLEX, x.re, x.im);
}

static Parts transform_back(Builder *builder, Parts x, int64_t n)
{
    x = parts_exchanged(fourier_transform(builder, parts_exchanged(x)));
    return parts_scaled(builder, x, 1 / (double)n);
}

/* In the spectrum of n real numbers, the frequencies 0 and n / 2 are real. */
static Parts with_real_ends(Builder *builder, Parts x, int64_t n)
{
    ElementType index = n <= INT32_MAX ? ELEMENT_I32 : ELEMENT_I64;
    Value *k = array_iota(builder, with_element(x.im->type, index), FOURIER_LINE);
    Value *is_end = build_compare(builder, DIRECTION_EQ, k, build_integer(builder, index, 0));
    if (n % 2 == 0)
        is_end = build_binary(
            builder, OP_OR, is_end,
            build_compare(builder, DIRECTION_EQ, k, build_integer(builder, index, n / 2)));
    x.im = build_select(builder, is_end, array_number(builder, x.im->type.element, 0), x.im);
    return x;
}

/* For an even n, the spectrum of n real numbers and that of the same taken as n / 2 complex ones
 * each give the other. With a = x[k] and b = conj(x[n / 2 - k]), this is (a + b) - i w^k (a - b),
 * where w = exp(-2 pi i / n), for the first `count` of the n / 2 + 1 elements of `x`. */
static Parts recombined(Builder *builder, Parts x, int64_t n, int64_t count)
{
    Parts a = parts_range(builder, x, FOURIER_LINE, 0, count, 1);
    Parts b = parts_conjugate(builder, parts_range(builder, x, FOURIER_LINE, n / 2, count, -1));
    Parts roots = fourier_roots(builder, x.re->type.element, n);
    Parts odd = fourier_twiddled(builder, parts_combined(builder, OP_SUBTRACT, a, b), roots, 1);
    Parts even = parts_combined(builder, OP_ADD, a, b);
    return parts_combined(builder, OP_ADD, even, parts_conjugate(builder, parts_exchanged(odd)));
}

static Parts transform_real(Builder *builder, Value *x, int64_t n)
{
    if (n % 2 == 1) {
        Parts whole = fourier_transform(builder, (Parts){x, array_zeros(builder, x->type)});
        return parts_range(builder, whole, FOURIER_LINE, 0, n / 2 + 1, 1);
    }
    Parts pairs = {array_range(builder, x, FOURIER_LINE, 0, n / 2, 2), NULL};
    pairs.im = array_range(builder, x, FOURIER_LINE, 1, n / 2, 2);
    Parts wrapped[2] = {fourier_transform(builder, pairs)};
    wrapped[1] = parts_range(builder, wrapped[0], FOURIER_LINE, 0, 1, 1);
    Parts spectrum = parts_join(builder, 2, wrapped, FOURIER_LINE);
    return parts_scaled(builder, recombined(builder, spectrum, n, n / 2 + 1), 0.5);
}

static Value *transform_back_to_real(Builder *builder, Parts x, int64_t n)
{
    if (n == 1)
        return x.re;
    if (n % 2 == 1) {
        Parts mirrored = parts_range(builder, x, FOURIER_LINE, n / 2, n / 2, -1);
        Parts halves[] = {x, parts_conjugate(builder, mirrored)};
        return transform_back(builder, parts_join(builder, 2, halves, FOURIER_LINE), n).re;
    }
    /* The way back is the conjugate of the way forward. */
    Parts pairs = recombined(builder, parts_conjugate(builder, x), n, n / 2);
    pairs = transform_back(builder, parts_conjugate(builder, pairs), n);
    const int64_t *dims = pairs.re->type.dims;
    Value *joined = array_join(builder, 2, (Value *[]){pairs.re, pairs.im}, FOURIER_LANES);
    return reshaped(builder, joined, dims[FOURIER_TILES], n, dims[FOURIER_LANES]);
}

static Value *transform_lines(Builder *builder, FftKind kind, Value *x, int64_t n)
{
    if (kind == FFT_REAL)
        return as_complex(builder, with_real_ends(builder, transform_real(builder, x, n), n));
    Parts parts = split_parts(builder, x);
    if (kind == FFT_REAL_INVERSE)
        return transform_back_to_real(builder, with_real_ends(builder, parts, n), n);
    return as_complex(builder, kind == FFT_FORWARD ? fourier_transform(builder, parts)
                                                   : transform_back(builder, parts, n));
}

Value *expand_fft(Rewriter *rewriter, const Op *op)
{
    Builder *builder = &rewriter->builder;
    Value *x = mapped(rewriter, op->operands[0]);
    FftKind kind = (FftKind)op_number(op, FFT_KIND);
    bool inverse = kind == FFT_INVERSE || kind == FFT_REAL_INVERSE;
    bool single = x->type.element == ELEMENT_F32 || x->type.element == ELEMENT_C64;
    int64_t lanes = rewriter->target->tuning->contraction.vector_bytes /
                    element_bytes(single ? ELEMENT_F32 : ELEMENT_F64);

    /* Only the last dimension holds real data, so it goes first on the way out, and last back. */
    Ints lengths = op->attrs[FFT_LENGTHS];
    for (int step = 0; step < lengths.count; step++) {
        int place = inverse ? step : lengths.count - 1 - step;
        int dim = x->type.rank - lengths.count + place;
        FftKind complex_kind = inverse ? FFT_INVERSE : FFT_FORWARD;
        Tiling tiling = choose_tiling(x->type, dim, lanes);
        Value *lines = transform_lines(builder, place == lengths.count - 1 ? kind : complex_kind,
                                       tiled(builder, &tiling, x), lengths.at[place]);
        TensorType shape = with_dim(builder->arena, x->type, dim, lines->type.dims[FOURIER_LINE]);
        x = array_reshaped(builder, untiled(builder, &tiling, lines), shape);
    }
    return x;
}
