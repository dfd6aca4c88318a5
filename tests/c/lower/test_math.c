/* The real functions of f32 and f64, against the C library's long double ones. */
#include <float.h>
#include <math.h>

#include "base/numbers.h"
#include "elements.h"

static long double rsqrt_of(long double x)
{
    return 1 / sqrtl(x);
}

static long double logistic_of(long double x)
{
    return 1 / (1 + expl(-x));
}

static long double sign_of(long double x)
{
    return x == 0 || isnan(x) ? x : copysignl(1, x);
}

static long double quotient_of(long double a, long double b)
{
    return a / b;
}

static long double maximum_of(long double a, long double b)
{
    if (isnan(a) || isnan(b))
        return NAN;
    return a > b || (a == b && signbit(b)) ? a : b;
}

static long double minimum_of(long double a, long double b)
{
    return -maximum_of(-a, -b);
}

typedef struct {
    Opcode code;
    double bound; /* in units in the last place */
    long double (*unary)(long double);
    long double (*binary)(long double, long double);
} RealFunction;

static const RealFunction FUNCTIONS[] = {
    {OP_ABS, 0, .unary = fabsl},
    {OP_SIGN, 0, .unary = sign_of},
    {OP_FLOOR, 0, .unary = floorl},
    {OP_CEIL, 0, .unary = ceill},
    {OP_ROUND_AWAY, 0, .unary = roundl},
    {OP_ROUND_EVEN, 0, .unary = nearbyintl},
    {OP_SQRT, 0.501, .unary = sqrtl},
    {OP_RSQRT, 1.5, .unary = rsqrt_of},
    {OP_CBRT, 1, .unary = cbrtl},
    {OP_EXP, 1.2, .unary = expl},
    {OP_EXP2, 1.2, .unary = exp2l},
    {OP_EXPM1, 1.6, .unary = expm1l},
    {OP_LOG, 1.4, .unary = logl},
    {OP_LOG2, 2.2, .unary = log2l},
    {OP_LOG1P, 2, .unary = log1pl},
    {OP_LOGISTIC, 2, .unary = logistic_of},
    {OP_SIN, 1.7, .unary = sinl},
    {OP_COS, 1.7, .unary = cosl},
    {OP_TAN, 1.5, .unary = tanl},
    {OP_TANH, 2, .unary = tanhl},
    {OP_DIVIDE, 0.501, .binary = quotient_of},
    {OP_REMAINDER, 0, .binary = fmodl},
    {OP_MAXIMUM, 0, .binary = maximum_of},
    {OP_MINIMUM, 0, .binary = minimum_of},
    {OP_POWER, 2, .binary = powl},
    {OP_ATAN2, 2, .binary = atan2l},
};

static long double smallest_normal(ElementType type)
{
    return type == ELEMENT_F32 ? FLT_MIN : DBL_MIN;
}

static bool is_right(const RealFunction *function, Operation operation, long double got,
                     long double want)
{
    ElementType type = operation.to;
    long double rounded = real_value(type, real_bits(type, want));
    if (isnan(want) || isnan(got))
        return isnan(want) && isnan(got);
    if (!signbit(got) != !signbit(want))
        return false;
    if (isinf(rounded) || want == 0)
        return got == rounded;
    long double tolerance = function->bound * unit_in_last_place(type, want);
    if (operation.flushing && got == 0)
        return fabsl(want) < smallest_normal(type) + tolerance;
    return fabsl(got - want) <= tolerance;
}

/* Subnormal operands are left out when flushing. */
static void check_results(const RealFunction *function, Operation operation, const Operands *in,
                          const Element *got)
{
    ElementType type = operation.to;
    for (int i = 0; i < in->count; i++) {
        long double a = real_value(type, in->at[0][i].parts[0]);
        long double b = function->binary ? real_value(type, in->at[1][i].parts[0]) : 0;
        bool has_subnormal = (a != 0 && fabsl(a) < smallest_normal(type)) ||
                             (b != 0 && fabsl(b) < smallest_normal(type));
        if (operation.flushing && has_subnormal)
            continue;
        long double want = function->binary ? function->binary(a, b) : function->unary(a);
        expect(is_right(function, operation, real_value(type, got[i].parts[0]), want), operation,
               in, i, got[i]);
    }
}

static void check_function(const RealFunction *function, ElementType type, const Operands *in)
{
    for (int flushing = 0; flushing < 2; flushing++) {
        Operation operation = {function->code, type, type, .flushing = flushing,
                               .constants_may_differ = function->code == OP_POWER};
        check_results(function, operation, in, run_every_way(operation, in));
    }
}

static void fill_special_values(ElementType type, Operands *in)
{
    bool wide = type == ELEMENT_F64;
    double smallest = wide ? DBL_MIN : FLT_MIN;
    double largest = wide ? DBL_MAX : FLT_MAX;
    double epsilon = wide ? DBL_EPSILON : FLT_EPSILON;
    double sizes[] = {0,
                      smallest * epsilon,
                      smallest * 0.75,
                      smallest,
                      1e-20,
                      0.5 - epsilon / 4,
                      0.5,
                      1 - epsilon / 2,
                      1,
                      1 + epsilon,
                      1.5,
                      2,
                      2.5,
                      3,
                      27,
                      1 / epsilon + 1,
                      log(largest) - 1e-4,
                      log(largest) + 1e-4,
                      -log(smallest) - 1e-4,
                      1e30,
                      largest,
                      INFINITY,
                      NAN};
    double values[2 * COUNT_OF(sizes)];
    for (int i = 0; i < COUNT_OF(values); i++)
        values[i] = i % 2 ? -sizes[i / 2] : sizes[i / 2];
    fill_real_pairs(in, type, COUNT_OF(values), values);
}

static void special_values_follow_c99(void **state)
{
    FOR_EACH_REAL (type) {
        fill_special_values(type, *state);
        for (int f = 0; f < COUNT_OF(FUNCTIONS); f++)
            check_function(&FUNCTIONS[f], type, *state);
    }
}

static void short_forms_for_constant_operands_are_right(void **state)
{
    static const double VALUES[] = {0,   -0.0, 1,   -1,    2,    3,        0.5,       -0.5,
                                    1.5, -2.7, 7.1, 1e-30, 1e30, INFINITY, -INFINITY, NAN};
    FOR_EACH_REAL (type) {
        fill_real_pairs(*state, type, COUNT_OF(VALUES), VALUES);
        for (int f = 0; f < COUNT_OF(FUNCTIONS); f++) {
            if (!FUNCTIONS[f].binary)
                continue;
            Operation operation = {FUNCTIONS[f].code, type, .to = type};
            check_results(&FUNCTIONS[f], operation, *state,
                          run_with_constant(operation, *state, 1));
        }
    }
}

/* Any bit pattern, or a number of one of the sizes at which the reductions change. */
static uint64_t random_real(ElementType type, uint64_t *seed)
{
    static const double RADII[] = {0.1, 1, 1, 2, 4, 20, 110, 750, 1e6, 1e13};
    uint64_t choice = next_sample(seed) % (COUNT_OF(RADII) + 3);
    if (choice >= COUNT_OF(RADII))
        return next_sample(seed) >> (64 - element_info[type].bits);
    return real_bits(type, sample_between(seed, -RADII[choice], RADII[choice]));
}

static void errors_stay_within_their_bounds(void **state)
{
    Operands *in = *state;
    uint64_t seed = 2;
    FOR_EACH_REAL (type) {
        in->count = 20011;
        for (int i = 0; i < in->count; i++) {
            in->at[0][i] = (Element){{random_real(type, &seed)}};
            in->at[1][i] = (Element){{random_real(type, &seed)}};
        }
        for (int f = 0; f < COUNT_OF(FUNCTIONS); f++)
            check_function(&FUNCTIONS[f], type, in);
    }
}

static const RealFunction *function_of(Opcode code)
{
    const RealFunction *function = FUNCTIONS;
    while (function->code != code)
        function++;
    return function;
}

/* The error of the logarithm is magnified most where the result is near the end of the range. */
static void large_powers_stay_within_the_bound(void **state)
{
    Operands *in = *state;
    uint64_t seed = 3;
    FOR_EACH_REAL (type) {
        double reach = type == ELEMENT_F32 ? 105 : 750;
        in->count = 20011;
        for (int i = 0; i < in->count; i++) {
            double base = sample_between(&seed, 0.5, 2);
            in->at[0][i] = (Element){{real_bits(type, base)}};
            in->at[1][i] =
                (Element){{real_bits(type, sample_between(&seed, -reach, reach) / log(base))}};
        }
        check_function(function_of(OP_POWER), type, in);
    }
}

static void angles_near_multiples_of_half_pi_keep_their_bits(void **state)
{
    /* The f32 and the f64 that come closest of all. */
    static const double CLOSEST[] = {16367173 * 0x1p72, 6381956970095103 * 0x1p797};
    Operands *in = *state;
    uint64_t seed = 4;
    FOR_EACH_REAL (type) {
        in->count = 20011;
        for (int i = 0; i < in->count; i++) {
            long double multiple = i < 5000 ? i : floor(exp2(sample_between(&seed, 10, 50)));
            in->at[0][i] = (Element){{real_bits(type, multiple * acosl(0))}};
        }
        in->at[0][0] = (Element){{real_bits(type, CLOSEST[type == ELEMENT_F64])}};
        check_function(function_of(OP_SIN), type, in);
        check_function(function_of(OP_COS), type, in);
        check_function(function_of(OP_TAN), type, in);
    }
}

static void exact_powers_and_roots_come_out_exactly(void **state)
{
    Operands *in = *state;
    FOR_EACH_REAL (type) {
        in->count = 250;
        for (int i = 0; i < in->count; i++)
            in->at[0][i] = (Element){{real_bits(type, i * i * i)}};
        Operation operation = {OP_CBRT, type, .to = type};
        const Element *got = run_on_scalars(operation, in);
        for (int i = 0; i < in->count; i++)
            expect(real_value(type, got[i].parts[0]) == i, operation, in, i, got[i]);

        /* The powers of two, and then small powers of small numbers. */
        in->count = 400;
        for (int i = 0; i < in->count; i++) {
            int base = i < 250 ? 2 : 1 + (i - 250) / 6;
            in->at[0][i] = (Element){{real_bits(type, base)}};
            in->at[1][i] = (Element){{real_bits(type, i < 250 ? i - 125 : i % 6)}};
        }
        Operation power = {OP_POWER, type, .to = type};
        check_results(&(RealFunction){OP_POWER, 0, .binary = powl}, power, in,
                      run_on_scalars(power, in));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(special_values_follow_c99),
        cmocka_unit_test(short_forms_for_constant_operands_are_right),
        cmocka_unit_test(errors_stay_within_their_bounds),
        cmocka_unit_test(large_powers_stay_within_the_bound),
        cmocka_unit_test(angles_near_multiples_of_half_pi_keep_their_bits),
        cmocka_unit_test(exact_powers_and_roots_come_out_exactly),
    };
    return RUN_ON_EACH_TARGET(tests, make_operands, free_operands);
}
