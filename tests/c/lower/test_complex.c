/* Complex arithmetic and functions, against the C library's long double ones. */
#include <complex.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "elements.h"

typedef long double complex Number;

/* Unlike re + im * I, this keeps infinities and the signs of zeros. */
static Number from_parts(long double re, long double im)
{
    Number z;
    memcpy(&z, (long double[]){re, im}, sizeof z);
    return z;
}

static Number product_of(Number z, Number w)
{
    return z * w;
}

static Number quotient_of(Number z, Number w)
{
    return z / w;
}

static Number magnitude_of(Number z)
{
    return cabsl(z);
}

static Number sign_of(Number z)
{
    return z == 0 ? z : z / cabsl(z);
}

static Number rsqrt_of(Number z)
{
    return conjl(csqrtl(z)) / cabsl(z);
}

static Number cbrt_of(Number z)
{
    return cexpl(clogl(z) / 3);
}

static Number expm1_of(Number z)
{
    long double half_sine = sinl(cimagl(z) / 2);
    Number near = from_parts(expm1l(creall(z)) * cosl(cimagl(z)) - 2 * half_sine * half_sine,
                             cimagl(cexpl(z)));
    return cabsl(z) < 1 ? near : cexpl(z) - 1;
}

static Number log1p_of(Number z)
{
    long double x = creall(z);
    long double y = cimagl(z);
    return cabsl(z) < 0.5 ? from_parts(log1pl(2 * x + x * x + y * y) / 2, atan2l(y, 1 + x))
                          : clogl(from_parts(1 + x, y));
}

static Number logistic_of(Number z)
{
    return 1 / (1 + cexpl(-z));
}

static Number atan2_of(Number y, Number x)
{
    return -I * clogl((x + I * y) / csqrtl(x * x + y * y));
}

typedef enum {
    EVERYWHERE, /* each part is accurate, and infinities and NaNs are as in C99 */
    IF_FINITE,  /* the whole is accurate, for finite operands other than zero */
    IF_MODEST,  /* the whole is accurate, for operands of about unit size */
} Promise;

typedef struct {
    Opcode code;
    Promise promise;
    double bound; /* in units in the last place */
    Number (*unary)(Number);
    Number (*binary)(Number, Number);
} ComplexFunction;

static const ComplexFunction FUNCTIONS[] = {
    {OP_ABS, EVERYWHERE, 1.5, .unary = magnitude_of},
    {OP_SQRT, EVERYWHERE, 3, .unary = csqrtl},
    {OP_EXP, EVERYWHERE, 5, .unary = cexpl},
    {OP_LOG, EVERYWHERE, 3, .unary = clogl},
    {OP_SIN, EVERYWHERE, 6, .unary = csinl},
    {OP_COS, EVERYWHERE, 6, .unary = ccosl},
    {OP_TAN, EVERYWHERE, 10, .unary = ctanl},
    {OP_TANH, EVERYWHERE, 10, .unary = ctanhl},
    {OP_SIGN, IF_FINITE, 3, .unary = sign_of},
    {OP_RSQRT, IF_FINITE, 5, .unary = rsqrt_of},
    {OP_CBRT, IF_FINITE, 5, .unary = cbrt_of},
    {OP_EXPM1, IF_FINITE, 6, .unary = expm1_of},
    {OP_LOG1P, IF_FINITE, 4, .unary = log1p_of},
    {OP_DIVIDE, IF_FINITE, 4, .binary = quotient_of},
    {OP_MULTIPLY, IF_MODEST, 2, .binary = product_of},
    {OP_LOGISTIC, IF_MODEST, 8, .unary = logistic_of},
    {OP_POWER, IF_MODEST, 20, .binary = cpowl},
    {OP_ATAN2, IF_MODEST, 500, .binary = atan2_of},
};

static Number number_of(ElementType type, Element element)
{
    return from_parts(real_value(type, element.parts[0]), real_value(type, element.parts[1]));
}

static Element element_of(ElementType type, long double re, long double im)
{
    return (Element){{real_bits(type, re), real_bits(type, im)}};
}

static bool is_finite_number(Number z)
{
    return isfinite(creall(z)) && isfinite(cimagl(z));
}

/* C99 leaves many signs open where an operand is not finite. */
static bool is_near(ElementType type, long double got, long double want, long double tolerance,
                    bool signs_count)
{
    long double rounded = real_value(type, real_bits(type, want));
    if (isnan(want) || isnan(got))
        return isnan(want) && isnan(got);
    if (!signs_count)
        return fabsl(got) == fabsl(rounded) || fabsl(got - want) <= tolerance;
    return !signbit(got) == !signbit(want) && (got == rounded || fabsl(got - want) <= tolerance);
}

static bool is_right(const ComplexFunction *function, ElementType type, Number z, Number w,
                     Number got)
{
    bool finite = is_finite_number(z) && is_finite_number(w);
    Number want = function->binary ? function->binary(z, w) : function->unary(z);
    long double re_size = creall(want);
    long double im_size = cimagl(want);
    if (function->promise != EVERYWHERE) {
        if (!finite || z == 0 || w == 0)
            return true;
        re_size = im_size = cabsl(want);
    }
    bool signs_count = finite && function->promise == EVERYWHERE;
    long double re_tolerance = function->bound * unit_in_last_place(type, re_size);
    long double im_tolerance = function->bound * unit_in_last_place(type, im_size);
    return is_near(type, creall(got), creall(want), re_tolerance, signs_count) &&
           is_near(type, cimagl(got), cimagl(want), im_tolerance, signs_count);
}

static void check_functions(ElementType type, const Operands *in, Promise weakest)
{
    for (int f = 0; f < COUNT_OF(FUNCTIONS); f++) {
        const ComplexFunction *function = &FUNCTIONS[f];
        if (function->promise > weakest)
            continue;
        ElementType to = function->code == OP_ABS ? part_element(type) : type;
        Operation operation = {function->code, type, .to = to};
        const Element *got = run_every_way(operation, in);
        for (int i = 0; i < in->count; i++) {
            Number z = number_of(type, in->at[0][i]);
            Number w = function->binary ? number_of(type, in->at[1][i]) : 1;
            expect(is_right(function, type, z, w, number_of(type, got[i])), operation, in, i,
                   got[i]);
        }
    }
}

static void modest_numbers_are_accurate(void **state)
{
    Operands *in = *state;
    uint64_t seed = 5;
    FOR_EACH_COMPLEX (type) {
        in->count = 2003;
        for (int i = 0; i < 2 * in->count; i++) {
            double re = sample_between(&seed, -2, 2);
            in->at[i % 2][i / 2] = element_of(type, re, sample_between(&seed, -2, 2));
        }
        check_functions(type, in, IF_MODEST);
    }
}

static void cuts_extremes_and_special_values_follow_c99(void **state)
{
    Operands *in = *state;
    FOR_EACH_COMPLEX (type) {
        double smallest = type == ELEMENT_C128 ? DBL_MIN : FLT_MIN;
        double largest = type == ELEMENT_C128 ? DBL_MAX : FLT_MAX;
        double sizes[] = {0,  smallest,           1e-20, 1e-5,    0.5,      1,  acos(0), 3,
                          25, log(largest) + 0.2, 1e25,  largest, INFINITY, NAN};
        int count = 2 * COUNT_OF(sizes);
        in->count = count * count;
        for (int i = 0; i < in->count; i++) {
            double re = i / count % 2 ? -sizes[i / count / 2] : sizes[i / count / 2];
            double im = i % 2 ? -sizes[i % count / 2] : sizes[i % count / 2];
            in->at[0][i] = in->at[1][i * 37 % in->count] = element_of(type, re, im);
        }
        check_functions(type, in, IF_FINITE);
    }
}

static void the_logarithm_is_accurate_on_the_unit_circle(void **state)
{
    Operands *in = *state;
    uint64_t seed = 6;
    FOR_EACH_COMPLEX (type) {
        in->count = 2003;
        for (int i = 0; i < in->count; i++) {
            double angle = sample_between(&seed, -4, 4) / (1 + i % 2 * 1000);
            in->at[0][i] = element_of(type, cosl(angle), sinl(angle));
        }
        check_functions(type, in, EVERYWHERE);
    }
}

static void limits_and_orderings_are_as_listed(void **state)
{
    static const struct {
        Opcode code;
        double z[2], w[2], want[2];
    } CASES[] = {
        {OP_DIVIDE, {1, -2}, {0, 0}, {INFINITY, -INFINITY}},
        {OP_DIVIDE, {1, 2}, {INFINITY, INFINITY}, {0, 0}},
        {OP_DIVIDE, {INFINITY, NAN}, {1, 1}, {INFINITY, -INFINITY}},
        {OP_DIVIDE, {21, 49}, {7, 0}, {3, 7}},
        {OP_POWER, {0, 0}, {0, 0}, {1, 0}},
        {OP_POWER, {0, 0}, {2.5, 1}, {0, 0}},
        {OP_POWER, {NAN, 1}, {0, 0}, {1, 0}},
        {OP_POWER, {1, 0}, {INFINITY, 3}, {1, 0}},
        {OP_MAXIMUM, {1, 5}, {2, 0}, {2, 0}},
        {OP_MAXIMUM, {1, 5}, {1, 4}, {1, 5}},
        {OP_MINIMUM, {1, 5}, {2, 0}, {1, 5}},
        {OP_MINIMUM, {1, 5}, {1, 4}, {1, 4}},
    };
    Operands *in = *state;
    in->count = 1;
    FOR_EACH_COMPLEX (type) {
        for (int c = 0; c < COUNT_OF(CASES); c++) {
            in->at[0][0] = element_of(type, CASES[c].z[0], CASES[c].z[1]);
            in->at[1][0] = element_of(type, CASES[c].w[0], CASES[c].w[1]);
            Operation operation = {CASES[c].code, type, .to = type};
            Element got = *run_every_way(operation, in);
            Number want = from_parts(CASES[c].want[0], CASES[c].want[1]);
            expect(number_of(type, got) == want, operation, in, 0, got);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(modest_numbers_are_accurate),
        cmocka_unit_test(cuts_extremes_and_special_values_follow_c99),
        cmocka_unit_test(the_logarithm_is_accurate_on_the_unit_circle),
        cmocka_unit_test(limits_and_orderings_are_as_listed),
    };
    return RUN_ON_EACH_TARGET(tests, make_operands, free_operands);
}
