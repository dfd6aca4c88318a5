/* Floats narrower than f32: the value of every code, and rounding at every tie. */
#include <math.h>

#include "base/numbers.h"
#include "elements.h"

typedef struct {
    ElementType type;
    int mantissa_bits;
    double least;       /* above zero */
    double largest;     /* finite */
    double on_overflow; /* what a larger number becomes */
    bool has_minus_zero;
} Narrow;

static const Narrow FORMATS[] = {
    {ELEMENT_F16, 10, 0x1p-24, 65504, INFINITY, true},
    {ELEMENT_BF16, 7, 0x1p-133, 0x1.fep127, INFINITY, true},
    {ELEMENT_F4E2M1FN, 1, 0.5, 6, 6, true},
    {ELEMENT_F6E2M3FN, 3, 0.125, 7.5, 7.5, true},
    {ELEMENT_F6E3M2FN, 2, 0.0625, 28, 28, true},
    {ELEMENT_F8E3M4, 4, 0x1p-6, 15.5, INFINITY, true},
    {ELEMENT_F8E4M3, 3, 0x1p-9, 240, INFINITY, true},
    {ELEMENT_F8E4M3FN, 3, 0x1p-9, 448, NAN, true},
    {ELEMENT_F8E4M3FNUZ, 3, 0x1p-10, 240, NAN, false},
    {ELEMENT_F8E4M3B11FNUZ, 3, 0x1p-13, 30, NAN, false},
    {ELEMENT_F8E5M2, 2, 0x1p-16, 57344, INFINITY, true},
    {ELEMENT_F8E5M2FNUZ, 2, 0x1p-17, 57344, NAN, false},
};

static uint64_t sign_code(const Narrow *format)
{
    return 1 << (element_info[format->type].bits - 1);
}

/* The value of a code without its sign, as if the format had no end. */
static double size_of(const Narrow *format, uint64_t code)
{
    uint64_t unit = 1 << format->mantissa_bits;
    if (code < unit)
        return (double)code * format->least;
    return ldexp((double)(unit + code % unit) * format->least, (int)(code / unit) - 1);
}

static double value_of(const Narrow *format, uint64_t code)
{
    uint64_t rest = code % sign_code(format);
    double size = size_of(format, rest);
    if (size > format->largest)
        size = size_of(format, rest - 1) == format->largest ? format->on_overflow : NAN;
    if (code == sign_code(format) && !format->has_minus_zero)
        return NAN;
    return code & sign_code(format) ? -size : size;
}

static double nearest(const Narrow *format, long double x)
{
    if (isnan(x))
        return isfinite(format->on_overflow) ? 0 : NAN;
    long double size = fabsl(x);
    if (isfinite(x) && x != 0) {
        long double step = fmaxl(ldexpl(1, ilogbl(x) - format->mantissa_bits), format->least);
        size = nearbyintl(size / step) * step;
    }
    size = size > format->largest ? format->on_overflow : size;
    return size == 0 && !format->has_minus_zero ? 0 : (double)copysignl(size, x);
}

static bool same_value(long double a, long double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static void fill_codes(const Narrow *format, Operands *in)
{
    in->count = 2 * (int)sign_code(format);
    for (int i = 0; i < in->count; i++)
        in->at[0][i] = (Element){{i}};
}

static void every_code_has_its_value(void **state)
{
    Operands *in = *state;
    for (const Narrow *format = FORMATS; format < FORMATS + COUNT_OF(FORMATS); format++) {
        fill_codes(format, in);
        Operation operation = {OP_CONVERT, format->type, ELEMENT_F32, .flushing = true};
        const Element *got = run_every_way(operation, in);
        for (int i = 0; i < in->count; i++)
            expect(same_value(real_value(ELEMENT_F32, got[i].parts[0]), value_of(format, i)),
                   operation, in, i, got[i]);
    }
}

/* Each midpoint between neighbours, and the numbers next to it, with signs that vary. */
static void fill_ties(const Narrow *format, ElementType type, Operands *in)
{
    static const double OTHERS[] = {0, -0.0, 1e-38, 3.4e38, -1e300, INFINITY, -INFINITY};
    in->count = 0;
    for (uint64_t code = 0; size_of(format, code) <= format->largest; code++) {
        double tie = (size_of(format, code) + size_of(format, code + 1)) / 2;
        for (int step = -1; step <= 1; step++)
            in->at[0][in->count++] = (Element){{real_bits(type, code % 3 ? tie : -tie) + step}};
    }
    for (int i = 0; i < COUNT_OF(OTHERS); i++)
        in->at[0][in->count++] = (Element){{real_bits(type, OTHERS[i])}};
    if (!isfinite(format->on_overflow)) {
        in->at[0][in->count++] = (Element){{real_bits(type, INFINITY) + 1}};
        in->at[0][in->count++] = (Element){{UINT64_MAX >> (64 - element_info[type].bits)}};
    }
}

static void floats_round_once_to_even(void **state)
{
    Operands *in = *state;
    for (const Narrow *format = FORMATS; format < FORMATS + COUNT_OF(FORMATS); format++) {
        FOR_EACH_REAL (from) {
            fill_ties(format, from, in);
            Operation operation = {OP_CONVERT, from, .to = format->type};
            const Element *got = run_every_way(operation, in);
            for (int i = 0; i < in->count; i++) {
                double want = nearest(format, real_value(from, in->at[0][i].parts[0]));
                expect(same_value(value_of(format, got[i].parts[0]), want), operation, in, i,
                       got[i]);
            }
        }
    }
}

static void integers_round_once_to_even(void **state)
{
    static const ElementType SOURCES[] = {ELEMENT_I32, ELEMENT_U32, ELEMENT_I64, ELEMENT_U64};
    Operands *in = *state;
    for (int variant = 0; variant < COUNT_OF(FORMATS) * COUNT_OF(SOURCES); variant++) {
        const Narrow *format = &FORMATS[variant / COUNT_OF(SOURCES)];
        ElementType from = SOURCES[variant % COUNT_OF(SOURCES)];
        int unused = 64 - element_info[from].bits;
        in->count = 6 * element_info[from].bits;
        for (int i = 0; i < in->count; i++) {
            uint64_t top = (uint64_t)1 << i / 6;
            uint64_t near_tie = top + (top >> (format->mantissa_bits + 1)) + i % 3 - 1;
            in->at[0][i] = (Element){{(i % 2 ? -near_tie : near_tie) << unused >> unused}};
        }
        Operation operation = {OP_CONVERT, from, .to = format->type};
        const Element *got = run_every_way(operation, in);
        for (int i = 0; i < in->count; i++) {
            uint64_t bits = in->at[0][i].parts[0];
            long double x = element_is(from, CLASS_UNSIGNED)
                                ? (long double)bits
                                : (long double)((int64_t)(bits << unused) >> unused);
            expect(same_value(value_of(format, got[i].parts[0]), nearest(format, x)), operation, in,
                   i, got[i]);
        }
    }
}

static long double exact_result(Opcode code, long double a, long double b)
{
    switch (code) {
    case OP_NEGATE:
        return -a;
    case OP_CEIL:
        return ceill(a);
    case OP_ADD:
        return a + b;
    case OP_MULTIPLY:
        return a * b;
    default:
        return a / b;
    }
}

static void arithmetic_is_correctly_rounded(void **state)
{
    static const Opcode CODES[] = {OP_NEGATE, OP_CEIL, OP_ADD, OP_MULTIPLY, OP_DIVIDE};
    Operands *in = *state;
    uint64_t seed = 7;
    for (const Narrow *format = FORMATS; format < FORMATS + COUNT_OF(FORMATS); format++) {
        in->count = 4001;
        for (int i = 0; i < 2 * in->count; i++)
            in->at[i % 2][i / 2] = (Element){{next_sample(&seed) % (2 * sign_code(format))}};
        for (int c = 0; c < COUNT_OF(CODES); c++) {
            Operation operation = {CODES[c], format->type, format->type, .widened = true};
            const Element *got = run_every_way(operation, in);
            for (int i = 0; i < in->count; i++) {
                long double exact = exact_result(CODES[c], value_of(format, in->at[0][i].parts[0]),
                                                 value_of(format, in->at[1][i].parts[0]));
                long double value = real_value(ELEMENT_F32, got[i].parts[0]);
                double want = nearest(format, exact);
                expect(same_value(value, want) || (isnan(exact) && value == want), operation, in, i,
                       got[i]);
            }
        }
    }
}

static void the_format_of_powers_rounds_ties_up(void **state)
{
    static const struct {
        double x;
        uint64_t code;
    } CASES[] = {{1, 127},      {1.49, 127},   {1.5, 128},       {3, 129},
                 {0x1p-127, 0}, {0x1p-135, 0}, {0x1.7p127, 254}, {0x1.8p127, 255},
                 {0, 255},      {-1, 255},     {INFINITY, 255},  {NAN, 255}};
    Operands *in = *state;
    in->count = COUNT_OF(CASES);
    for (int i = 0; i < in->count; i++)
        in->at[0][i] = (Element){{real_bits(ELEMENT_F32, CASES[i].x)}};
    Operation operation = {OP_CONVERT, ELEMENT_F32, .to = ELEMENT_F8E8M0FNU};
    const Element *got = run_every_way(operation, in);
    for (int i = 0; i < in->count; i++)
        expect(got[i].parts[0] == CASES[i].code, operation, in, i, got[i]);
}

/* Reducing to the bits of f16 is converting to it, but that subnormals become zero. */
static void reduce_precision_rounds_and_then_limits_the_exponent(void **state)
{
    Operands *in = *state;
    Narrow unbounded = FORMATS[0];
    unbounded.least = 0;
    FOR_EACH_REAL (type) {
        fill_ties(&FORMATS[0], type, in);
        Operation operation = {OP_REDUCE_PRECISION, type, type, .attributes = {5, 10}};
        const Element *got = run_every_way(operation, in);
        for (int i = 0; i < in->count; i++) {
            double want = nearest(&unbounded, real_value(type, in->at[0][i].parts[0]));
            want = fabs(want) < 0x1p-14 ? copysign(0, want) : want;
            expect(same_value(real_value(type, got[i].parts[0]), want), operation, in, i, got[i]);
        }
    }
}

static void reduce_precision_rounds_narrow_subnormals_in_fixed_steps(void **state)
{
    Operands *in = *state;
    const Narrow shorter = {ELEMENT_F16, 2, 0x1p-16, 57344, INFINITY, true};
    fill_codes(&FORMATS[0], in);
    Operation operation = {OP_REDUCE_PRECISION, ELEMENT_F16, ELEMENT_F16, .attributes = {8, 2}};
    const Element *got = run_every_way(operation, in);
    for (int i = 0; i < in->count; i++) {
        double want = nearest(&shorter, value_of(&FORMATS[0], i));
        expect(same_value(value_of(&FORMATS[0], got[i].parts[0]), want), operation, in, i, got[i]);
    }
}

static void reduce_precision_without_a_mantissa_has_no_nan(void **state)
{
    Operands *in = *state;
    in->count = 1;
    in->at[0][0] = (Element){{real_bits(ELEMENT_F32, NAN)}};
    Operation operation = {OP_REDUCE_PRECISION, ELEMENT_F32, ELEMENT_F32, .attributes = {5, 0}};
    Element got = *run_every_way(operation, in);
    expect(real_value(ELEMENT_F32, got.parts[0]) == INFINITY, operation, in, 0, got);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_has_its_value),
        cmocka_unit_test(floats_round_once_to_even),
        cmocka_unit_test(integers_round_once_to_even),
        cmocka_unit_test(arithmetic_is_correctly_rounded),
        cmocka_unit_test(the_format_of_powers_rounds_ties_up),
        cmocka_unit_test(reduce_precision_rounds_and_then_limits_the_exponent),
        cmocka_unit_test(reduce_precision_rounds_narrow_subnormals_in_fixed_steps),
        cmocka_unit_test(reduce_precision_without_a_mantissa_has_no_nan),
    };
    return RUN_ON_EACH_TARGET(tests, make_operands, free_operands);
}
