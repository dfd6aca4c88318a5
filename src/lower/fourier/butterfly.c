/* Complex arithmetic, and transforms that are short enough to be straight code. */
#include <assert.h>
#include <math.h>

#include "lower/fourier/fourier.h"

/* ---- Arithmetic ---- */

KValue part_value(Fourier *f, Part x)
{
    if (x.factor == 0)
        return k_float(f->k, f->kind, 0);
    if (fabs(x.factor) == 1)
        return x.factor > 0 ? x.value : k_unary(f->k, K_NEG, x.value);
    return k_binary(f->k, K_MUL, x.value, k_float(f->k, f->kind, x.factor));
}

/* The same number, with a factor of 0, 1 or -1. */
static Part settled(Fourier *f, Part x)
{
    if (x.factor == 0)
        return x;
    return (Part){part_value(f, (Part){x.value, fabs(x.factor)}), x.factor > 0 ? 1 : -1};
}

Part part_sum(Fourier *f, Part a, Part b)
{
    KBuilder *k = f->k;
    if (a.factor == 0 || b.factor == 0)
        return a.factor == 0 ? b : a;
    if (a.factor == b.factor)
        return (Part){k_binary(k, K_ADD, a.value, b.value), a.factor};
    if (a.factor == -b.factor)
        return a.factor > 0 ? (Part){k_binary(k, K_SUB, a.value, b.value), a.factor}
                            : (Part){k_binary(k, K_SUB, b.value, a.value), b.factor};
    Part term = fabs(b.factor) == 1 ? a : b;
    KValue rest = part_value(f, settled(f, fabs(b.factor) == 1 ? b : a));
    KValue factor = k_float(k, f->kind, fabs(term.factor));
    KValue value = term.factor > 0 ? term.value : k_unary(k, K_NEG, term.value);
    return (Part){k_multiply_add(k, value, factor, rest), 1};
}

Complex complex_sum(Fourier *f, Complex a, Complex b)
{
    Part re = part_sum(f, a.re, b.re);
    return (Complex){re, part_sum(f, a.im, b.im)};
}

Complex complex_difference(Fourier *f, Complex a, Complex b)
{
    return complex_sum(f, a, scaled(b, -1));
}

/* a * b + c * d. */
static Part sum_of_products(Fourier *f, Part a, Part b, Part c, Part d)
{
    KBuilder *k = f->k;
    double first = a.factor * b.factor, second = c.factor * d.factor;
    if (second == 0)
        return (Part){first == 0 ? 0 : k_binary(k, K_MUL, a.value, b.value), first};
    KValue rest = k_binary(k, K_MUL, c.value, d.value);
    if (first == 0)
        return (Part){rest, second};
    rest = part_value(f, (Part){rest, second});
    KValue left = part_value(f, (Part){a.value, first});
    return (Part){k_multiply_add(k, left, b.value, rest), 1};
}

Complex complex_product(Fourier *f, Complex z, Complex w)
{
    Part re = sum_of_products(f, z.re, w.re, z.im, conjugated(w).im);
    return (Complex){re, sum_of_products(f, z.re, w.im, z.im, w.re)};
}

static Complex rotated(Fourier *f, Complex z, int k, int n)
{
    Phasor root = root_of_unity(k, n);
    return complex_sum(f, scaled(z, root.re), scaled(times_i(z), root.im));
}

/* ---- Butterflies ---- */

/* Ends that are an array. */
typedef struct {
    Ends ends;
    Complex *points;
} Array;

static Complex get_point(const Ends *ends, Index j)
{
    return ((const Array *)ends)->points[j.constant];
}

static void set_point(const Ends *ends, Index k, Complex z)
{
    ((const Array *)ends)->points[k.constant] = z;
}

static void transform_array(Fourier *f, int radix, Complex *points)
{
    butterfly(f, radix, &(Array){{get_point, set_point}, points}.ends);
}

static void butterfly_of_two(Fourier *f, Complex *a, Complex *b)
{
    Complex sum = complex_sum(f, *a, *b);
    *b = complex_difference(f, *a, *b);
    *a = sum;
}

/* Points j and radix - j meet the same cosines and opposite sines. */
static void odd_butterfly(Fourier *f, int radix, const Ends *ends)
{
    Complex x[MAX_UNROLLED_RADIX] = {ends->input(ends, index_constant(0))};
    Complex total = x[0];
    for (int j = 1; j <= radix / 2; j++) {
        x[j] = ends->input(ends, index_constant(j));
        x[radix - j] = ends->input(ends, index_constant(radix - j));
        butterfly_of_two(f, &x[j], &x[radix - j]);
        total = complex_sum(f, total, x[j]);
    }
    ends->output(ends, index_constant(0), total);
    for (int k = 1; k <= radix / 2; k++) {
        Complex even = x[0], odd = {0};
        for (int j = 1; j <= radix / 2; j++) {
            Phasor root = root_of_unity((int64_t)j * k, radix);
            even = complex_sum(f, even, scaled(x[j], root.re));
            odd = complex_sum(f, odd, scaled(times_i(x[radix - j]), root.im));
        }
        ends->output(ends, index_constant(k), complex_sum(f, even, odd));
        ends->output(ends, index_constant(radix - k), complex_difference(f, even, odd));
    }
}

/* Transforms the columns of a matrix, and then its rows. If its sides have no common factor, the
 * points can be laid out in it so that nothing needs rotating in between. */
static void composite_butterfly(Fourier *f, int rows, int columns, const Ends *ends)
{
    int radix = rows * columns;
    bool is_coprime = gcd(rows, columns) == 1;
    Complex matrix[MAX_UNROLLED_RADIX], line[MAX_UNROLLED_RADIX];
    for (int c = 0; c < columns; c++) {
        for (int r = 0; r < rows; r++) {
            int j = (r * columns + c * (is_coprime ? rows : 1)) % radix;
            line[r] = ends->input(ends, index_constant(j));
        }
        transform_array(f, rows, line);
        for (int r = 0; r < rows; r++)
            matrix[r * columns + c] = line[r];
    }
    for (int r = 0; r < rows; r++) {
        for (int c = 0; c < columns; c++)
            line[c] = rotated(f, matrix[r * columns + c], is_coprime ? 0 : r * c, radix);
        transform_array(f, columns, line);
        for (int k = r; k < radix; k += rows)
            ends->output(ends, index_constant(k), line[is_coprime ? k % columns : k / rows]);
    }
}

void butterfly(Fourier *f, int radix, const Ends *ends)
{
    assert(radix <= MAX_UNROLLED_RADIX);
    int rows = radix % 4 == 0 && radix > 4 ? 4 : 2;
    while (rows < radix && radix % rows)
        rows++;
    if (rows < radix) {
        composite_butterfly(f, rows, radix / rows, ends);
    } else if (radix % 2) {
        odd_butterfly(f, radix, ends);
    } else {
        Complex a = ends->input(ends, index_constant(0));
        Complex b = ends->input(ends, index_constant(1));
        butterfly_of_two(f, &a, &b);
        ends->output(ends, index_constant(0), a);
        ends->output(ends, index_constant(1), b);
    }
}
