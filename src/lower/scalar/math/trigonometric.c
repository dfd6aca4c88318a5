/* sin, cos, tan and atan2. The first three are built from the same values as far as they can be,
 * so that value numbering shares the work between those of one argument. */
#include "base/numbers.h"
#include "lower/scalar/math/coefficients.h"
#include "lower/scalar/math/functions.h"

/* |x| = n pi / 2 + rest, with |rest| at most about pi / 4. */
typedef struct {
    KValue quadrant; /* an integer, with n in its low bits */
    Sum rest;
} Angle;

typedef KValue AngleFunction(const Real *m, Angle angle, KValue x);

static KValue half_pi(const Real *m, int part, double factor)
{
    return number(m, factor * HALF_PI_PARTS[m->wide].terms[part]);
}

/* Up to here, three parts of pi / 2 leave enough bits where the subtraction cancels most. */
static double moderate_limit(const Real *m)
{
    return m->wide ? 0x1p40 : 0x1p17;
}

/* With `keep_rounding`, the tail also holds the rounding error of the head. */
static Angle reduce_moderate(const Real *m, KValue size, bool keep_rounding)
{
    KValue shift = number(m, rounding_shift(m));
    KValue sum = mul_add(m, size, number(m, TWO_OVER_PI), shift);
    KValue n = minus(m, sum, shift);
    KValue exact = mul_add(m, n, half_pi(m, 0, -1), size);
    KValue head = mul_add(m, n, half_pi(m, 1, -1), exact);
    KValue tail = times(m, n, half_pi(m, 2, -1));
    Angle angle = {bits_of(m, sum), {head, tail}};
    if (keep_rounding) {
        Sum product = exact_product(m, n, half_pi(m, 1, -1));
        Sum rest = exact_sum(m, exact, product.head);
        angle.rest = ordered_sum(m, rest.head, plus(m, rest.tail, plus(m, product.tail, tail)));
    }
    return angle;
}

/* Three words of 2 / pi, from the bit at `position` on. */
static void two_over_pi_window(const Real *m, KValue position, KValue window[3])
{
    KBuilder *k = m->k;
    KValue table = k_transient(k, sizeof TWO_OVER_PI_WORDS);
    for (int64_t i = 0; i < COUNT_OF(TWO_OVER_PI_WORDS); i++)
        k_store(k, k_at(table, 8 * i), integer(m, (int64_t)TWO_OVER_PI_WORDS[i]));

    KAccess word = k_at(table, 0);
    word.index = shifted_right(m, position, 6);
    word.scale = 8;
    KValue skipped = both(m, position, integer(m, 63));
    KValue next = k_load(k, K_I64, word);
    for (int i = 0; i < 3; i++) {
        KValue high = k_binary(k, K_SHL, next, skipped);
        word.offset += 8;
        next = k_load(k, K_I64, word);
        KValue low = shifted_right(m, next, 1);
        window[i] = either(m, high, k_binary(k, K_SHR, low, minus(m, integer(m, 63), skipped)));
    }
}

static KValue fixed_to_float(const Real *m, KValue bits, int exponent)
{
    return times(m, k_convert(m->k, K_INT_TO_FLOAT, K_F64, bits), power_of_two(m, exponent));
}

/* Payne and Hanek's reduction, on an f64 scalar: the mantissa times those bits of 2 / pi that do
 * not give a multiple of four. The product has 2 whole bits and 126 of fraction, and no f64 comes
 * close enough to a multiple of pi / 2 to cancel more than 62 of them. */
static Angle reduce_huge(const Real *m, KValue size)
{
    KBuilder *k = m->k;
    int64_t unit = encoding(m, m->smallest);
    KValue bits = bits_of(m, size);
    KValue mantissa = either(m, both(m, bits, integer(m, unit - 1)), integer(m, unit));
    KValue position = minus(m, shifted_right(m, bits, 52), integer(m, m->bias + 52 - 62));
    KValue window[3];
    two_over_pi_window(m, k_binary(k, K_MAX, position, integer(m, 0)), window);

    KValue carried = k_binary(k, K_UMUL_HIGH, mantissa, window[2]);
    KValue low = plus(m, times(m, mantissa, window[1]), carried);
    KValue carry = choose(m, k_compare(k, K_BELOW, low, carried), integer(m, 1), integer(m, 0));
    KValue high = plus(m, k_binary(k, K_UMUL_HIGH, mantissa, window[1]), carry);
    high = plus(m, high, times(m, mantissa, window[0]));
    KValue quadrant = shifted_right(m, plus(m, high, integer(m, (int64_t)1 << 61)), 62);

    /* The signed fraction, in three pieces that convert exactly. */
    KValue first = k_binary(k, K_SAR, shifted_left(m, high, 2), integer(m, 11));
    KValue second = shifted_right(m, shifted_left(m, high, 55), 11);
    second = either(m, second, shifted_right(m, low, 20));
    KValue third = both(m, low, integer(m, (1 << 20) - 1));
    first = fixed_to_float(m, first, -53);
    Sum fraction = ordered_sum(m, first, fixed_to_float(m, second, -106));
    fraction.tail = plus(m, fraction.tail, fixed_to_float(m, third, -126));

    Sum rest = exact_product(m, fraction.head, half_pi(m, 0, 1));
    rest.tail = mul_add(m, fraction.head, half_pi(m, 1, 1), rest.tail);
    rest.tail = mul_add(m, fraction.tail, half_pi(m, 0, 1), rest.tail);
    rest.head = plus(m, rest.head, minus(m, size, size)); /* NaN for an infinity */
    return (Angle){quadrant, ordered_sum(m, rest.head, rest.tail)};
}

static KValue is_even(const Real *m, Angle angle)
{
    return k_compare(m->k, K_EQ, both(m, angle.quadrant, integer(m, 1)), integer(m, 0));
}

/* A float whose sign is the given bit of the integer. */
static KValue bit_as_sign(const Real *m, KValue bits, int bit)
{
    return from_bits(m, shifted_left(m, bits, m->width - 1 - bit));
}

/* sin(r) - r + tail. */
static KValue sine_tail(const Real *m, KValue r, KValue tail)
{
    KValue square = times(m, r, r);
    KValue series = polynomial(m, SIN_TERMS, square);
    return mul_add(m, times(m, square, r), series, tail);
}

static KValue sine_of_rest(const Real *m, Angle angle)
{
    return plus(m, angle.rest.head, sine_tail(m, angle.rest.head, angle.rest.tail));
}

static KValue cosine_of_rest(const Real *m, Angle angle)
{
    KValue square = times(m, angle.rest.head, angle.rest.head);
    KValue factor = mul_add(m, polynomial(m, COS_TERMS, square), square, number(m, -0.5));
    return mul_add(m, factor, square, number(m, 1));
}

static KValue sine(const Real *m, Angle angle, KValue x)
{
    KValue of_rest = sine_of_rest(m, angle);
    KValue cosine = cosine_of_rest(m, angle);
    KValue value = choose(m, is_even(m, angle), of_rest, cosine);
    return toggled(m, value, sign_bit(m, toggled(m, x, bit_as_sign(m, angle.quadrant, 1))));
}

static KValue cosine(const Real *m, Angle angle, KValue x)
{
    (void)x;
    KValue of_rest = sine_of_rest(m, angle);
    KValue cosine = cosine_of_rest(m, angle);
    KValue value = choose(m, is_even(m, angle), cosine, of_rest);
    KValue next = plus(m, angle.quadrant, integer(m, 1));
    return toggled(m, value, sign_bit(m, bit_as_sign(m, next, 1)));
}

/* Sine and cosine as sums, and their quotient corrected by its remainder. */
static KValue tangent(const Real *m, Angle angle, KValue x)
{
    KValue r = angle.rest.head;
    KValue tail = angle.rest.tail;
    KValue square = times(m, r, r);
    KValue minus_half_r = scaled(m, r, -0.5);
    KValue rough = mul_add(m, minus_half_r, r, number(m, 1));
    KValue small = mul_add(m, minus_half_r, r, minus(m, number(m, 1), rough));
    small = mul_add(m, negated(m, r), tail, small);
    KValue series = polynomial(m, COS_TERMS, square);
    small = mul_add(m, times(m, square, square), series, small);
    Sum c = ordered_sum(m, rough, small);
    Sum s = ordered_sum(m, r, sine_tail(m, r, times(m, tail, rough)));

    KValue even = is_even(m, angle);
    Sum dividend = {choose(m, even, s.head, c.head), choose(m, even, s.tail, c.tail)};
    Sum divisor = {choose(m, even, c.head, s.head), choose(m, even, c.tail, s.tail)};
    KValue inverse = over(m, number(m, 1), divisor.head);
    KValue quotient = times(m, dividend.head, inverse);
    KValue remainder = mul_add(m, negated(m, quotient), divisor.head, dividend.head);
    remainder = plus(m, remainder, mul_add(m, negated(m, quotient), divisor.tail, dividend.tail));
    KValue value = mul_add(m, remainder, inverse, quotient);
    return toggled(m, value, sign_bit(m, toggled(m, x, bit_as_sign(m, angle.quadrant, 0))));
}

static KValue huge_sine(const Real *m, const KValue *x)
{
    return sine(m, reduce_huge(m, magnitude(m, *x)), *x);
}

static KValue huge_cosine(const Real *m, const KValue *x)
{
    return cosine(m, reduce_huge(m, magnitude(m, *x)), *x);
}

static KValue huge_tangent(const Real *m, const KValue *x)
{
    return tangent(m, reduce_huge(m, magnitude(m, *x)), *x);
}

static KValue of_angle(const Real *m, AngleFunction *function, const RarePath *huge, KValue x)
{
    KValue size = magnitude(m, x);
    KValue usual = function(m, reduce_moderate(m, size, function == tangent), x);
    return take_rare_path(m, huge, test(m, size, K_GT, moderate_limit(m)), usual, &x);
}

KValue real_sin(const Real *m, KValue x)
{
    return of_angle(m, sine, &(RarePath){"huge_sine", huge_sine, 1}, x);
}

KValue real_cos(const Real *m, KValue x)
{
    return of_angle(m, cosine, &(RarePath){"huge_cosine", huge_cosine, 1}, x);
}

KValue real_tan(const Real *m, KValue x)
{
    return of_angle(m, tangent, &(RarePath){"huge_tangent", huge_tangent, 1}, x);
}

/* The angle is eighths * pi / 4 + atan(q), with |q| <= 1/2: measured from the nearest axis, or from
 * the diagonal. */
KValue real_atan2(const Real *m, KValue y, KValue x)
{
    KBuilder *k = m->k;
    KValue zero = number(m, 0);
    KValue width = magnitude(m, x);
    KValue height = magnitude(m, y);
    KValue steep = k_compare(k, K_GT, height, width);
    KValue small = choose(m, steep, width, height);
    KValue large = choose(m, steep, height, width);
    KValue diagonal = k_compare(k, K_GE, small, scaled(m, large, 0.5));
    diagonal = both(m, diagonal, test(m, small, K_GT, 0));

    /* Scaled, so that the sum does not overflow nor the difference underflow. */
    KValue scale = choose(m, test(m, large, K_GT, 1), number(m, 0.25), number(m, 0x1p60));
    KValue a = times(m, small, scale);
    KValue b = times(m, large, scale);
    KValue dividend = choose(m, diagonal, minus(m, a, b), small);
    KValue q = over(m, dividend, choose(m, diagonal, plus(m, a, b), large));
    q = choose(m, k_compare(k, K_EQ, small, large), zero, q);

    KValue left = has_sign_bit(m, x);
    KValue eighths = choose(m, diagonal, number(m, 1), choose(m, steep, number(m, 2), zero));
    eighths = choose(m, left, minus(m, number(m, 4), eighths), eighths);
    q = toggled(m, q, sign_bit(m, choose(m, steep, negated(m, x), x)));

    KValue square = times(m, q, q);
    KValue tail = times(m, eighths, half_pi(m, 1, 0.5));
    KValue series = polynomial(m, ATAN_TERMS, square);
    tail = mul_add(m, times(m, square, q), series, tail);
    KValue angle = plus(m, mul_add(m, eighths, half_pi(m, 0, 0.5), q), tail);
    return with_sign_of(m, angle, y);
}
