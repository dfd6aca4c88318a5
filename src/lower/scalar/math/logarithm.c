/* log, and the functions that split their argument as it does: log2, log1p, power and cbrt. */
#include "lower/scalar/math/coefficients.h"
#include "lower/scalar/math/functions.h"

/* x = 2^exponent * mantissa, with the mantissa between sqrt(1/2) and sqrt(2). Unless x is positive
 * and finite, the exponent is log(x), and the mantissa is any number of that range. */
typedef struct {
    KValue exponent, mantissa;
} FloatParts;

/* For the positive normal number `x`, the exponent is 2^mantissa_bits + its field - `offset`. */
static FloatParts split_normal(const Real *m, KValue x, KValue offset)
{
    int64_t lowest = encoding(m, SQRT_HALF);
    KValue bits = plus(m, bits_of(m, x), integer(m, encoding(m, 1) - lowest));
    KValue fraction = both(m, bits, integer(m, encoding(m, m->smallest) - 1));
    KValue field = from_bits(m, shifted_right(m, bits, m->mantissa_bits));
    KValue exponent = minus(m, either(m, field, power_of_two(m, m->mantissa_bits)), offset);
    return (FloatParts){exponent, from_bits(m, plus(m, fraction, integer(m, lowest)))};
}

static KValue offset_for(const Real *m, int scaling)
{
    return number(m, ldexp(1, m->mantissa_bits) + m->bias + scaling);
}

/* Replaces the arguments of `split_normal` by some that serve any number. */
static void normalise(const Real *m, KValue *x, KValue *offset)
{
    KValue tiny = test(m, *x, K_LT, m->smallest);
    KValue finite = choose(m, tiny, offset_for(m, m->mantissa_bits), *offset);
    KValue positive = choose(m, test(m, *x, K_EQ, INFINITY), number(m, -INFINITY), finite);
    KValue other = choose(m, test(m, *x, K_EQ, 0), number(m, INFINITY), number(m, NAN));
    *offset = choose(m, test(m, *x, K_GT, 0), positive, other);
    *x = choose(m, tiny, times(m, *x, power_of_two(m, m->mantissa_bits)), *x);
}

static FloatParts split(const Real *m, KValue x)
{
    /* Adding one to the exponent field makes infinity and NaN negative, or wraps them to zero. */
    int64_t unit = encoding(m, m->smallest);
    KValue raised = plus(m, bits_of(m, x), integer(m, unit));
    KValue unusual = k_compare(m->k, K_LT, raised, integer(m, 2 * unit));
    KValue usual[2] = {x, offset_for(m, 0)};
    KValue any[2] = {usual[0], usual[1]};
    k_begin_if(m->k, k_any(m->k, unusual), true);
    normalise(m, &any[0], &any[1]);
    k_else(m->k, 2, any);
    k_end_if(m->k, usual);
    return split_normal(m, usual[0], usual[1]);
}

static KValue short_ln2(const Real *m, int part)
{
    return number(m, SHORT_LN2_PARTS[m->wide].terms[part]);
}

/* log(2^exponent * (1 + f)). With s = f / (2 + f), log(1 + f) = 2 atanh(s); and 2 s = f - s f,
 * which keeps the rounding of s out of the leading term. */
static KValue log_of_parts(const Real *m, KValue exponent, KValue f, KValue two_plus_f)
{
    KValue s = over(m, f, two_plus_f);
    KValue square = times(m, s, s);
    KValue minus_f = negated(m, f);
    KValue factor = mul_add(m, square, polynomial(m, LOG_TERMS, square), minus_f);
    KValue rest = mul_add(m, s, factor, mul_add(m, exponent, short_ln2(m, 1), f));
    return mul_add(m, exponent, short_ln2(m, 0), rest);
}

KValue real_log(const Real *m, KValue x)
{
    KValue one = number(m, 1);
    FloatParts parts = split(m, x);
    KValue f = minus(m, parts.mantissa, one);
    return log_of_parts(m, parts.exponent, f, plus(m, parts.mantissa, one));
}

KValue real_log2(const Real *m, KValue x)
{
    KValue one = number(m, 1);
    FloatParts parts = split(m, x);
    KValue f = minus(m, parts.mantissa, one);
    KValue natural = log_of_parts(m, number(m, 0), f, plus(m, parts.mantissa, one));
    return mul_add(m, natural, number(m, LOG2_E), parts.exponent);
}

/* What rounding takes from 1 + x goes back into the mantissa. */
KValue real_log1p(const Real *m, KValue x)
{
    KValue one = number(m, 1);
    KValue sum = plus(m, x, one);
    FloatParts parts = split(m, sum);
    KValue lost = k_binary(m->k, K_MIN, minus(m, x, minus(m, sum, one)), one); /* never NaN */
    KValue sum_bits = bits_of(m, sum);
    KValue drop = minus(m, bits_of(m, parts.mantissa), sum_bits);
    KValue scale = at_least(m, from_bits(m, plus(m, drop, bits_of(m, one))), 0); /* 2^-exponent */
    KValue f = mul_add(m, lost, scale, minus(m, parts.mantissa, one));
    return with_sign_of(m, log_of_parts(m, parts.exponent, f, plus(m, f, number(m, 2))), x);
}

/* 2 atanh(s), with a dozen more bits than the format has. */
static Sum long_atanh_series(const Real *m, Sum s)
{
    const double *two_thirds = TWO_THIRDS_PARTS[m->wide].terms;
    Sum square = exact_product(m, s.head, s.head);
    Sum cube = exact_product(m, square.head, s.head);
    cube.tail = mul_add(m, square.tail, s.head, cube.tail);
    Sum second = exact_product(m, cube.head, number(m, two_thirds[0]));
    second.tail = mul_add(m, cube.tail, number(m, two_thirds[0]), second.tail);
    Sum sum = ordered_sum(m, plus(m, s.head, s.head), second.head);

    /* The tail of s counts by the derivative, 2 / (1 - s^2). */
    KValue z = square.head;
    KValue two = number(m, 2);
    KValue slope = mul_add(m, mul_add(m, z, two, two), z, two);
    KValue tail = mul_add(m, s.tail, slope, plus(m, sum.tail, second.tail));
    KValue rest = mul_add(m, z, polynomial(m, LONG_LOG_TERMS, z), number(m, two_thirds[1]));
    return ordered_sum(m, sum.head, mul_add(m, cube.head, rest, tail));
}

static Sum long_log(const Real *m, KValue x)
{
    FloatParts parts = split(m, x);
    KValue f = minus(m, parts.mantissa, number(m, 1));
    Sum divisor = ordered_sum(m, number(m, 2), f);
    KValue inverse = over(m, number(m, 1), divisor.head);
    KValue s = times(m, f, inverse);
    KValue minus_s = negated(m, s);
    KValue remainder = mul_add(m, minus_s, divisor.tail, mul_add(m, minus_s, divisor.head, f));
    Sum series = long_atanh_series(m, (Sum){s, times(m, remainder, inverse)});

    Sum sum = ordered_sum(m, times(m, parts.exponent, short_ln2(m, 0)), series.head);
    KValue tails = plus(m, sum.tail, series.tail);
    sum.tail = mul_add(m, parts.exponent, short_ln2(m, 1), tails);
    return sum;
}

static KValue is_whole(const Real *m, KValue x)
{
    return k_compare(m->k, K_EQ, k_unary(m->k, K_TRUNC, x), x);
}

static KValue general_power(const Real *m, KValue x, KValue y)
{
    KValue size = magnitude(m, x);
    Sum logarithm = long_log(m, size);
    Sum product = exact_product(m, y, logarithm.head);
    product.tail = mul_add(m, y, logarithm.tail, product.tail);
    KValue result = real_exp_of_sum(m, product);

    KValue whole = is_whole(m, y);
    KValue odd = unless(m, whole, is_whole(m, scaled(m, y, 0.5)));
    result = choose(m, odd, with_sign_of(m, result, x), result);
    KValue is_bounded = test(m, x, K_GT, -INFINITY);
    KValue negative = both(m, test(m, x, K_LT, 0), is_bounded);
    result = choose(m, unless(m, negative, whole), number(m, NAN), result);
    KValue y_is_infinite = is_infinite(m, y);
    KValue tends_to_one = both(m, test(m, x, K_EQ, -1), y_is_infinite);
    KValue unit = either(m, test(m, x, K_EQ, 1), tends_to_one);
    return choose(m, either(m, unit, test(m, y, K_EQ, 0)), number(m, 1), result);
}

/* Unlike a root, a power of -0 or of -infinity is that of their magnitude. */
static KValue half_power(const Real *m, KValue x)
{
    KValue root = magnitude(m, square_root(m, x));
    return choose(m, test(m, x, K_EQ, -INFINITY), number(m, INFINITY), root);
}

/* The short forms round twice at most, and overflow only where the result does. */
KValue real_power(const Real *m, KValue x, KValue y)
{
    double exponent = 0;
    if (!is_known_number(m, y, &exponent))
        return general_power(m, x, y);
    if (exponent == 0)
        return number(m, 1);
    if (exponent == 1)
        return x;
    if (exponent == 2)
        return times(m, x, x);
    if (exponent == 3)
        return times(m, times(m, x, x), x);
    if (exponent == -1)
        return over(m, number(m, 1), x);
    if (exponent == 0.5)
        return half_power(m, x);
    if (exponent == -0.5)
        return over(m, number(m, 1), half_power(m, x));
    if (exponent == 1.5) {
        KValue size = magnitude(m, x);
        return times(m, half_power(m, x), size);
    }
    return general_power(m, x, y);
}

/* With exponent = 3 q + j, the root is 2^q cbrt(2^j * mantissa), for j from -1 to 1. Each step of
 * Newton's method doubles the 15 bits of the first guess. */
KValue real_cbrt(const Real *m, KValue x)
{
    FloatParts parts = split(m, magnitude(m, x));
    KValue shift = number(m, rounding_shift(m) + m->bias);
    KValue sum = mul_add(m, parts.exponent, number(m, 1.0 / 3), shift);
    KValue j = mul_add(m, minus(m, sum, shift), number(m, -3), parts.exponent);

    /* The parabolas through 2^j and through its cube root. */
    KValue one = number(m, 1);
    KValue factor = mul_add(m, mul_add(m, j, number(m, 0.25), number(m, 0.75)), j, one);
    KValue curve = number(m, (CBRT_TWO + 1 / CBRT_TWO) / 2 - 1);
    KValue slope = number(m, (CBRT_TWO - 1 / CBRT_TWO) / 2);
    KValue factor_root = mul_add(m, mul_add(m, j, curve, slope), j, one);

    KValue minus_cube = negated(m, times(m, parts.mantissa, factor));
    KValue root = times(m, polynomial(m, CBRT_TERMS, parts.mantissa), factor_root);
    for (int step = 0; step <= m->wide; step++) {
        KValue square = times(m, root, root);
        KValue excess = mul_add(m, square, root, minus_cube);
        root = mul_add(m, over(m, excess, square), number(m, -1.0 / 3), root);
    }
    root = times(m, root, from_bits(m, shifted_left(m, bits_of(m, sum), m->mantissa_bits)));
    KValue special = plus(m, x, x);
    KValue usual = with_sign_of(m, root, x);
    return choose(m, is_finite(m, parts.exponent), usual, special);
}
