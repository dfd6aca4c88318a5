/* Arithmetic on numbers that may be real or complex, and on positions. */
#include "lower/algebra/member.h"

static bool is_complex(const Algebra *a, KValue x)
{
    return k_type(a->k, x).kind == K_VOID;
}

KValue number_of(Algebra *a, ElementType element, double value)
{
    KValue real = number(a->m, value);
    return element_is(element, CLASS_COMPLEX) ? k_tuple(a->k, real, number(a->m, 0)) : real;
}

KValue real_part(Algebra *a, KValue x)
{
    return is_complex(a, x) ? k_field(a->k, x, 0) : x;
}

KValue imaginary_part(Algebra *a, KValue x)
{
    return is_complex(a, x) ? k_field(a->k, x, 1) : number(a->m, 0);
}

KValue conjugated(Algebra *a, KValue x)
{
    if (!is_complex(a, x))
        return x;
    return k_tuple(a->k, k_field(a->k, x, 0), negated(a->m, k_field(a->k, x, 1)));
}

KValue opposite(Algebra *a, KValue x)
{
    KValue real = negated(a->m, real_part(a, x));
    return is_complex(a, x) ? k_tuple(a->k, real, negated(a->m, k_field(a->k, x, 1))) : real;
}

/* ---- Sums and products ---- */

typedef struct {
    KValue re, im; /* `im` is 0 for a real number */
} NumberParts;

static NumberParts parts_of(const Algebra *a, KValue x)
{
    return is_complex(a, x) ? (NumberParts){k_field(a->k, x, 0), k_field(a->k, x, 1)}
                            : (NumberParts){x, 0};
}

static KValue from_parts(const Algebra *a, NumberParts x)
{
    return x.im ? k_tuple(a->k, x.re, x.im) : x.re;
}

KValue sum_of(Algebra *a, KValue x, KValue y)
{
    NumberParts p = parts_of(a, x);
    NumberParts q = parts_of(a, y);
    p.re = plus(a->m, p.re, q.re);
    p.im = p.im && q.im ? plus(a->m, p.im, q.im) : p.im | q.im;
    return from_parts(a, p);
}

/* sum + y z or sum - y z on real numbers, any of which may be missing. The sign goes on after the
 * splat, where it folds into the instruction. */
static KValue with_term(const Algebra *a, KValue sum, bool subtracts, KValue y, KValue z)
{
    if (!y || !z)
        return sum;
    y = k_splat(a->k, y, MAX(k_type(a->k, y).lanes, k_type(a->k, z).lanes));
    y = subtracts ? negated(a->m, y) : y;
    return sum ? k_multiply_add(a->k, y, z, sum) : times(a->m, y, z);
}

static KValue with_product(const Algebra *a, NumberParts sum, bool subtracts, KValue y, KValue z)
{
    NumberParts p = parts_of(a, y);
    NumberParts q = parts_of(a, z);
    sum.re = with_term(a, sum.re, subtracts, p.re, q.re);
    sum.im = with_term(a, sum.im, subtracts, p.re, q.im);
    sum.re = with_term(a, sum.re, !subtracts, p.im, q.im);
    sum.im = with_term(a, sum.im, subtracts, p.im, q.re);
    return from_parts(a, sum);
}

KValue product_of(Algebra *a, KValue x, KValue y)
{
    return with_product(a, (NumberParts){0}, false, x, y);
}

KValue plus_product(Algebra *a, KValue x, KValue y, KValue z)
{
    return with_product(a, parts_of(a, x), false, y, z);
}

KValue less_product(Algebra *a, KValue x, KValue y, KValue z)
{
    return with_product(a, parts_of(a, x), true, y, z);
}

/* A complex divisor is first turned onto the real axis, as by Smith, so that nothing is squared. */
KValue quotient(Algebra *a, KValue x, KValue y)
{
    const Real *m = a->m;
    NumberParts q = parts_of(a, y);
    if (q.im) {
        KValue height = magnitude(m, q.im);
        KValue is_steep = k_compare(a->k, K_LT, magnitude(m, q.re), height);
        KValue large = choose(m, is_steep, q.im, q.re);
        KValue small = choose(m, is_steep, q.re, q.im);
        KValue ratio = over(m, small, large);
        KValue re = choose(m, is_steep, ratio, number(m, 1));
        KValue im = negated(m, choose(m, is_steep, number(m, 1), ratio));
        x = product_of(a, x, k_tuple(a->k, re, im));
        y = plus_product(a, large, small, ratio);
    }
    NumberParts p = parts_of(a, x);
    p.re = over(m, p.re, y);
    p.im = p.im ? over(m, p.im, y) : 0;
    return from_parts(a, p);
}

KValue reciprocal(Algebra *a, KValue x)
{
    return quotient(a, number(a->m, 1), x);
}

/* ---- Sizes ---- */

KValue squared_size(Algebra *a, KValue x)
{
    NumberParts p = parts_of(a, x);
    return with_term(a, times(a->m, p.re, p.re), false, p.im, p.im);
}

KValue rough_size(Algebra *a, KValue x)
{
    NumberParts p = parts_of(a, x);
    KValue size = magnitude(a->m, p.re);
    return p.im ? plus(a->m, size, magnitude(a->m, p.im)) : size;
}

KValue unit_within(Algebra *a, KValue size)
{
    const Real *m = a->m;
    size = at_most(m, at_least(m, size, m->smallest), 1 / m->smallest);
    return both(m, size, number(m, INFINITY));
}

double rounding_error(const Algebra *a)
{
    return ldexp(1, -a->m->mantissa_bits - 1);
}

KValue across_strip(Algebra *a, KOp op, KValue x)
{
    NumberParts p = parts_of(a, x);
    if (p.im) {
        p.re = across_strip(a, op, p.re);
        p.im = across_strip(a, op, p.im);
        return from_parts(a, p);
    }
    for (int distance = a->width / 2; distance > 0; distance /= 2) {
        int64_t partners[MAX_LANES];
        for (int lane = 0; lane < a->width; lane++)
            partners[lane] = lane ^ distance;
        x = k_binary(a->k, op, x, k_shuffle(a->k, x, x, partners));
    }
    return x;
}

/* ---- Positions. In lanes they are as wide as the real numbers, and so share their masks. ---- */

KValue position_of(Algebra *a, Index index)
{
    KValue value = index_value(a->x, index);
    return a->members > 1 ? k_convert(a->k, K_NARROW, a->m->integer, value) : value;
}

KValue position_offset(Algebra *a, KValue position, int64_t offset)
{
    return plus(a->m, position, k_bits(a->k, k_type(a->k, position).kind, offset));
}
