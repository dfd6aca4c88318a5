/* Fourier transforms of complex lines: Stockham stages for the small prime factors, and
 * Bluestein's convolution for a length that has a large one. */
#include "passes/expand/fourier.h"

#include <assert.h>

#include "base/numbers.h"

enum {
    MAX_RADIX = 13,
    MAX_DIRECT_ROOTS = 1024, /* a longer table is the product of two short ones */
};

/* The cosine and sine of 2 pi j / radix, from j = 1 to radix / 2, correctly rounded. */
static const double odd_roots[MAX_RADIX + 1][MAX_RADIX / 2][2] = {
    [3] = {{-0.5, 0.8660254037844386}},
    [5] = {{0.30901699437494745, 0.9510565162951535}, {-0.8090169943749475, 0.5877852522924731}},
    [7] = {{0.6234898018587335, 0.7818314824680298},
           {-0.2225209339563144, 0.9749279121818236},
           {-0.9009688679024191, 0.4338837391175581}},
    [11] = {{0.8412535328311812, 0.5406408174555976},
            {0.41541501300188644, 0.9096319953545183},
            {-0.14231483827328514, 0.9898214418809327},
            {-0.6548607339452851, 0.7557495743542583},
            {-0.9594929736144974, 0.28173255684142967}},
    [13] = {{0.8854560256532099, 0.46472317204376856},
            {0.5680647467311558, 0.8229838658936564},
            {0.12053668025532305, 0.992708874098054},
            {-0.3546048870425356, 0.9350162426854148},
            {-0.7485107481711011, 0.6631226582407952},
            {-0.970941817426052, 0.23931566428755777}},
};

Parts parts_conjugate(Builder *builder, Parts x)
{
    return (Parts){x.re, build_unary(builder, OP_NEGATE, x.im)};
}

Parts parts_combined(Builder *builder, Opcode code, Parts a, Parts b)
{
    a.re = build_binary(builder, code, a.re, b.re);
    a.im = build_binary(builder, code, a.im, b.im);
    return a;
}

/* a + i b and a - i b. */
static void add_turned(Builder *builder, Parts a, Parts b, Parts *plus, Parts *minus)
{
    plus->re = build_binary(builder, OP_SUBTRACT, a.re, b.im);
    plus->im = build_binary(builder, OP_ADD, a.im, b.re);
    minus->re = build_binary(builder, OP_ADD, a.re, b.im);
    minus->im = build_binary(builder, OP_SUBTRACT, a.im, b.re);
}

static Parts parts_product(Builder *builder, Parts a, Parts b)
{
    Parts like = parts_combined(builder, OP_MULTIPLY, a, b);
    Parts mixed = parts_combined(builder, OP_MULTIPLY, a, parts_exchanged(b));
    a.re = build_binary(builder, OP_SUBTRACT, like.re, like.im);
    a.im = build_binary(builder, OP_ADD, mixed.re, mixed.im);
    return a;
}

Parts parts_scaled(Builder *builder, Parts x, double factor)
{
    Value *scalar = array_scalar(builder, x.re->type.element, factor);
    return parts_combined(builder, OP_MULTIPLY, x, (Parts){scalar, scalar});
}

Parts parts_range(Builder *builder, Parts x, int dim, int64_t first, int64_t count, int64_t step)
{
    x.re = array_range(builder, x.re, dim, first, count, step);
    x.im = array_range(builder, x.im, dim, first, count, step);
    return x;
}

Parts parts_join(Builder *builder, int count, const Parts *pieces, int dim)
{
    Value *re[MAX_RADIX];
    Value *im[MAX_RADIX];
    for (int i = 0; i < count; i++) {
        re[i] = pieces[i].re;
        im[i] = pieces[i].im;
    }
    Value *joined = array_join(builder, count, re, dim);
    return (Parts){joined, array_join(builder, count, im, dim)};
}

/* Applies to both parts a step that takes an array and a type. */
static Parts parts_shaped(Builder *builder, Value *step(Builder *, Value *, TensorType), Parts x,
                          TensorType shape)
{
    x.re = step(builder, x.re, shape);
    x.im = step(builder, x.im, shape);
    return x;
}

static Parts parts_converted(Builder *builder, Parts x, ElementType element)
{
    x.re = build_convert(builder, x.re, element);
    x.im = build_convert(builder, x.im, element);
    return x;
}

static Value *times(Builder *builder, Value *x, double factor)
{
    return build_binary(builder, OP_MULTIPLY, x, array_scalar(builder, x->type.element, factor));
}

/* exp(-2 pi i k / n) in f64, for whole numbers 0 <= k <= n. Quarter turns are taken out exactly,
 * which leaves an angle of at most pi / 4. */
static Parts roots_at(Builder *builder, Value *k, int64_t n)
{
    static const double quarter_turn = 1.5707963267948966;
    Value *quarters = build_unary(builder, OP_ROUND_EVEN, times(builder, k, 4 / (double)n));
    Value *whole = times(builder, quarters, (double)n);
    Value *rest = build_binary(builder, OP_SUBTRACT, whole, times(builder, k, 4));
    Value *angle = times(builder, rest, quarter_turn / (double)n);
    Parts turned = {build_unary(builder, OP_COS, angle), NULL};
    turned.im = build_unary(builder, OP_SIN, angle);
    Parts roots = turned;
    for (int quarter = 1; quarter < 4; quarter++) {
        turned = parts_conjugate(builder, parts_exchanged(turned));
        Value *is_here = build_compare(builder, DIRECTION_EQ, quarters,
                                       array_scalar(builder, ELEMENT_F64, quarter));
        roots.re = build_select(builder, is_here, turned.re, roots.re);
        roots.im = build_select(builder, is_here, turned.im, roots.im);
    }
    return roots;
}

static Value *count_up(Builder *builder, ElementType element, int64_t rows, int64_t columns)
{
    return array_positions(builder,
                           tensor_type(builder->arena, element, 2, (int64_t[]){rows, columns}));
}

Parts fourier_roots(Builder *builder, ElementType element, int64_t n)
{
    if (n <= MAX_DIRECT_ROOTS)
        return parts_converted(builder, roots_at(builder, count_up(builder, ELEMENT_F64, 1, n), n),
                               element);
    int64_t columns = 1;
    while (columns < n / columns)
        columns *= 2;
    int64_t rows = ceil_div(n, columns);
    TensorType shape = tensor_type(builder->arena, ELEMENT_F64, 2, (int64_t[]){rows, columns});
    Value *starts = times(builder, count_up(builder, ELEMENT_F64, rows, 1), (double)columns);
    Parts coarse = parts_shaped(builder, array_spread, roots_at(builder, starts, n), shape);
    Parts fine = roots_at(builder, count_up(builder, ELEMENT_F64, 1, columns), n);
    Parts roots = parts_product(builder, coarse, parts_shaped(builder, array_spread, fine, shape));
    return parts_converted(builder, roots, element);
}

Parts fourier_twiddled(Builder *builder, Parts x, Parts table, int64_t step)
{
    Strided pattern;
    strided_point(&pattern, 0);
    for (int d = 0; d < FOURIER_RANK; d++)
        strided_append(&pattern, x.re->type.dims[d], d == FOURIER_LINE ? step : 0);
    table.re = build_strided_view(builder, table.re, &pattern);
    table.im = build_strided_view(builder, table.im, &pattern);
    return parts_product(builder, x, table);
}

/* The butterflies transform `x` in place. */

static void butterfly_of_two(Builder *builder, Parts *a, Parts *b)
{
    Parts sum = parts_combined(builder, OP_ADD, *a, *b);
    *b = parts_combined(builder, OP_SUBTRACT, *a, *b);
    *a = sum;
}

static void butterfly_of_four(Builder *builder, Parts *x)
{
    butterfly_of_two(builder, &x[0], &x[2]);
    butterfly_of_two(builder, &x[1], &x[3]);
    Parts odd_sum = x[1];
    add_turned(builder, x[2], x[3], &x[3], &x[1]);
    x[2] = odd_sum;
    butterfly_of_two(builder, &x[0], &x[2]);
}

/* Elements j and radix - j meet the same cosines and opposite sines. */
static void odd_butterfly(Builder *builder, Parts *x, int radix)
{
    int half = radix / 2;
    Parts in[MAX_RADIX] = {0};
    for (int j = 0; j < radix; j++)
        in[j] = x[j];
    for (int j = 1; j <= half; j++) {
        butterfly_of_two(builder, &in[j], &in[radix - j]);
        x[0] = parts_combined(builder, OP_ADD, x[0], in[j]);
    }
    for (int k = 1; k <= half; k++) {
        Parts even = in[0];
        Parts odd = {0};
        for (int j = 1; j <= half; j++) {
            int turn = j * k % radix;
            const double *root = odd_roots[radix][MIN(turn, radix - turn) - 1];
            even = parts_combined(builder, OP_ADD, even, parts_scaled(builder, in[j], root[0]));
            Parts term = parts_scaled(builder, in[radix - j], turn <= half ? root[1] : -root[1]);
            odd = j == 1 ? term : parts_combined(builder, OP_ADD, odd, term);
        }
        add_turned(builder, even, odd, &x[radix - k], &x[k]);
    }
}

/* 0 if there is no small factor. The widest butterflies come last, where they are copied least. */
static int next_radix(int64_t n)
{
    static const int radices[] = {4, 2, 3, 5, 7, 11, MAX_RADIX};
    for (int i = 0; i < COUNT_OF(radices); i++)
        if (n % radices[i] == 0)
            return radices[i];
    return 0;
}

static bool has_small_factors(int64_t n)
{
    while (next_radix(n))
        n /= next_radix(n);
    return n == 1;
}

/* After the stages for the factor `done` of n, element [tile, k, t * lanes + lane] is frequency k
 * of the samples t, t + n / done and so on. That array is kept in pieces along k, one for each
 * output of the last butterfly, so that a stage is one loop that stores them all. */
static Parts run_stages(Builder *builder, Parts x)
{
    TensorType type = x.re->type;
    int64_t n = type.dims[FOURIER_LINE];
    int64_t width = n * type.dims[FOURIER_LANES];
    Parts roots = fourier_roots(builder, type.element, n);
    const int64_t dims[] = {type.dims[FOURIER_TILES], 1, width};
    Parts pieces[MAX_RADIX] = {parts_shaped(
        builder, array_reshaped, x, tensor_type(builder->arena, type.element, FOURIER_RANK, dims))};
    int piece_count = 1;
    for (int64_t done = 1; done < n; done *= piece_count) {
        int radix = next_radix(n / done);
        assert(radix > 1);
        width /= radix;
        Parts inputs[MAX_RADIX] = {0};
        for (int j = 0; j < radix; j++) {
            Parts slices[MAX_RADIX];
            for (int i = 0; i < piece_count; i++)
                slices[i] = parts_range(builder, pieces[i], FOURIER_LANES, j * width, width, 1);
            inputs[j] = parts_join(builder, piece_count, slices, FOURIER_LINE);
            if (j > 0 && done > 1)
                inputs[j] = fourier_twiddled(builder, inputs[j], roots, j * (n / done / radix));
        }
        if (radix == 2)
            butterfly_of_two(builder, &inputs[0], &inputs[1]);
        else if (radix == 4)
            butterfly_of_four(builder, inputs);
        else
            odd_butterfly(builder, inputs, radix);
        for (piece_count = 0; piece_count < radix; piece_count++)
            pieces[piece_count] = inputs[piece_count];
    }
    return parts_join(builder, piece_count, pieces, FOURIER_LINE);
}

/* A length of at least `least` whose stages are nearly all of radix 4. */
static int64_t convenient_length(int64_t least)
{
    int64_t best = INT64_MAX;
    for (int64_t odd = 1; odd <= 5; odd += 2) {
        int64_t length = odd;
        while (length < least)
            length *= 2;
        best = MIN(best, length);
    }
    return best;
}

static Parts parts_resized(Builder *builder, Parts x, int64_t length)
{
    x.re = array_resized(builder, x.re, FOURIER_LINE, length);
    x.im = array_resized(builder, x.im, FOURIER_LINE, length);
    return x;
}

/* exp(-pi i k^2 / n), as one line. */
static Parts build_chirp(Builder *builder, ElementType element, int64_t n)
{
    TensorType line = tensor_type(builder->arena, ELEMENT_U64, FOURIER_RANK, (int64_t[]){1, n, 1});
    Value *k = array_positions(builder, line);
    Value *period = build_integer(builder, ELEMENT_U64, 2 * n);
    Value *square =
        build_binary(builder, OP_REMAINDER, build_binary(builder, OP_MULTIPLY, k, k), period);
    Value *turns = build_convert(builder, build_convert(builder, square, ELEMENT_I64), ELEMENT_F64);
    return parts_converted(builder, roots_at(builder, turns, 2 * n), element);
}

/* Since 2 j k = j^2 + k^2 - (k - j)^2, a transform is a convolution with a chirp, which can be
 * done by transforms of any length that is enough to keep its ends apart. */
static Parts run_bluestein(Builder *builder, Parts x)
{
    int64_t n = x.re->type.dims[FOURIER_LINE];
    if (n > UINT32_MAX)
        arena_failf(builder->arena, ERROR_UNIMPLEMENTED,
                    "fft: a length of 2^32 or more may have no prime factor above %d", MAX_RADIX);
    int64_t length = convenient_length(2 * n - 1);
    Parts chirp = build_chirp(builder, x.re->type.element, n);
    Parts response = parts_scaled(builder, parts_conjugate(builder, chirp), 1 / (double)length);
    Parts halves[2] = {parts_resized(builder, response, length - (n - 1))};
    halves[1] = parts_range(builder, response, FOURIER_LINE, n - 1, n - 1, -1);
    response = run_stages(builder, parts_join(builder, 2, halves, FOURIER_LINE));

    x = run_stages(builder, parts_resized(builder, fourier_twiddled(builder, x, chirp, 1), length));
    x = fourier_twiddled(builder, x, response, 1);
    x = parts_exchanged(run_stages(builder, parts_exchanged(x)));
    return fourier_twiddled(builder, parts_resized(builder, x, n), chirp, 1);
}

Parts fourier_transform(Builder *builder, Parts x)
{
    return has_small_factors(x.re->type.dims[FOURIER_LINE]) ? run_stages(builder, x)
                                                            : run_bluestein(builder, x);
}
