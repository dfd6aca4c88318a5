/* exp and its relatives. Each writes its argument as n log(2) + r, with |r| <= log(2) / 2. */
#include "lower/scalar/math/coefficients.h"
#include "lower/scalar/math/functions.h"

typedef struct {
    KValue biased; /* an integer, with n + offset in its low bits */
    KValue n;
    KValue rest; /* x - n * LN2_PARTS[0], which is exact */
} Reduced;

static KValue minus_ln2(const Real *m, int part)
{
    return number(m, -LN2_PARTS[m->wide].terms[part]);
}

static Reduced reduce(const Real *m, KValue x, int offset)
{
    KValue shift = number(m, rounding_shift(m) + offset);
    KValue sum = mul_add(m, x, number(m, LOG2_E), shift);
    KValue n = minus(m, sum, shift);
    return (Reduced){bits_of(m, sum), n, mul_add(m, n, minus_ln2(m, 0), x)};
}

static KValue with_exponent(const Real *m, KValue biased)
{
    return from_bits(m, shifted_left(m, biased, m->mantissa_bits));
}

/* Above this, exp overflows; and n is at most one past the largest exponent. */
static double overflow_limit(const Real *m)
{
    return m->wide ? 710 : 89;
}

/* 2^n exp(r), where `biased` has n plus twice the bias in its low bits. */
static KValue scaled_exponential(const Real *m, KValue biased, KValue r)
{
    KValue series = polynomial(m, EXP_TERMS, r);
    KValue less_one = mul_add(m, times(m, r, r), series, r);

    /* 2^n may be out of range where the result is not, so it is applied in two halves. */
    KValue half = shifted_right(m, biased, 1);
    KValue first = with_exponent(m, half);
    KValue second = with_exponent(m, minus(m, biased, half));
    return times(m, mul_add(m, less_one, first, first), second);
}

static KValue exponential(const Real *m, KValue x, KValue tail)
{
    x = at_least(m, at_most(m, x, overflow_limit(m)), m->wide ? -746 : -104);
    Reduced reduced = reduce(m, x, 2 * m->bias);
    KValue r = tail ? plus(m, reduced.rest, mul_add(m, reduced.n, minus_ln2(m, 1), tail))
                    : mul_add(m, reduced.n, minus_ln2(m, 1), reduced.rest);
    return scaled_exponential(m, reduced.biased, r);
}

KValue real_exp(const Real *m, KValue x)
{
    return exponential(m, x, 0);
}

KValue real_exp_of_sum(const Real *m, Sum x)
{
    KValue usable = test(m, magnitude(m, x.tail), K_LT, 0x1p-6);
    return exponential(m, x.head, choose(m, usable, x.tail, number(m, 0)));
}

KValue real_exp2(const Real *m, KValue x)
{
    x = at_least(m, at_most(m, x, m->bias + 1), -m->bias - m->mantissa_bits - 1);
    KValue shift = number(m, rounding_shift(m) + 2 * m->bias);
    KValue sum = plus(m, x, shift);
    KValue minus_fraction = minus(m, minus(m, sum, shift), x);
    KValue low = times(m, minus_fraction, minus_ln2(m, 1));
    KValue r = mul_add(m, minus_fraction, minus_ln2(m, 0), low);
    return scaled_exponential(m, bits_of(m, sum), r);
}

/* With s = 2^n, this is (s * rest + (s - 1)) + s * (the small terms), where the rounding error of
 * the first sum joins the second. Half of it is computed, since s itself may overflow. */
KValue real_expm1(const Real *m, KValue x)
{
    KValue clamped = at_least(m, at_most(m, x, overflow_limit(m)), -40);
    Reduced reduced = reduce(m, clamped, m->bias - 1);
    KValue low = times(m, reduced.n, minus_ln2(m, 1));
    KValue r = plus(m, reduced.rest, low);
    KValue series = polynomial(m, EXPM1_TERMS, r);
    KValue small = mul_add(m, times(m, r, r), series, low);
    KValue scale = with_exponent(m, reduced.biased);
    KValue base = minus(m, scale, number(m, 0.5));
    KValue head = mul_add(m, scale, reduced.rest, base);
    KValue rounding = mul_add(m, scale, reduced.rest, minus(m, base, head));
    KValue half = plus(m, head, mul_add(m, scale, small, rounding));
    KValue whole = plus(m, half, half);
    return choose(m, test(m, magnitude(m, x), K_LT, 0x1p-60), x, whole);
}

/* With e = exp(-|x|), this is e / (1 + e) or 1 / (1 + e). The remainder of the division, taken
 * against the unrounded divisor, corrects the quotient. */
KValue real_logistic(const Real *m, KValue x)
{
    KValue one = number(m, 1);
    KValue e = real_exp(m, either(m, x, number(m, -0.0)));
    KValue dividend = choose(m, test(m, x, K_LT, 0), e, one);
    KValue inverse = over(m, one, plus(m, one, e));
    KValue quotient = times(m, dividend, inverse);
    KValue difference = minus(m, dividend, quotient);
    KValue remainder = mul_add(m, negated(m, quotient), e, difference);
    return mul_add(m, remainder, inverse, quotient);
}

/* With |x| = n log(2) / 2 + r, s = 2^n and t = tanh(r), the addition formula gives
 *     tanh |x| = ((s - 1) + (s + 1) t) / ((s + 1) + (s - 1) t).
 * The rough guess min(n / 4, 1) is taken out of that quotient, so that its rounding errors fall on
 * a small correction. */
KValue real_tanh(const Real *m, KValue x)
{
    KValue size = at_most(m, magnitude(m, x), m->wide ? 20 : 10);
    KValue shift = number(m, (rounding_shift(m) + m->bias) / 4);
    KValue sum = mul_add(m, size, number(m, LOG2_E / 2), shift);
    KValue minus_quarter_n = minus(m, shift, sum);
    const double *ln2 = LN2_PARTS[m->wide].terms;
    KValue r = mul_add(m, minus_quarter_n, number(m, 2 * ln2[0]), size);
    KValue square = times(m, r, r);
    KValue cube = times(m, square, r);
    KValue series = polynomial(m, TANH_TERMS, square);
    /* The f32 nearest to log(2) happens to be near enough. */
    KValue t = m->wide
                   ? plus(m, r, mul_add(m, cube, series, scaled(m, minus_quarter_n, 2 * ln2[1])))
                   : mul_add(m, cube, series, r);

    KValue s = with_exponent(m, bits_of(m, sum));
    KValue below = minus(m, s, number(m, 1));
    KValue above = plus(m, s, number(m, 1));
    KValue minus_guess = at_least(m, minus_quarter_n, -1);
    KValue constant = mul_add(m, minus_guess, above, below);
    KValue slope = mul_add(m, minus_guess, below, above);
    KValue dividend = mul_add(m, slope, t, constant);
    KValue correction = over(m, dividend, mul_add(m, below, t, above));
    return with_sign_of(m, minus(m, correction, minus_guess), x);
}
