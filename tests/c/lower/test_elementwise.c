/* Integer and bool operations, comparisons, conversions and storage, on edge values. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "elements.h"

static const ElementType INTEGERS[] = {
    ELEMENT_I2, ELEMENT_I4, ELEMENT_I8, ELEMENT_I16, ELEMENT_I32, ELEMENT_I64,
    ELEMENT_U2, ELEMENT_U4, ELEMENT_U8, ELEMENT_U16, ELEMENT_U32, ELEMENT_U64,
};

enum { EDGES = 16, PAIRS = EDGES * EDGES };

static uint64_t all_bits(ElementType type)
{
    return UINT64_MAX >> (64 - element_info[type].bits);
}

static int64_t sign_extended(ElementType type, uint64_t bits)
{
    uint64_t sign = all_bits(type) / 2 + 1;
    return (int64_t)(((bits & all_bits(type)) ^ sign) - sign);
}

/* Exact, since long double has 64 bits of mantissa. */
static long double integer_value(ElementType type, uint64_t bits)
{
    return element_is(type, CLASS_SIGNED) ? (long double)sign_extended(type, bits)
                                          : (long double)(bits & all_bits(type));
}

static uint64_t edge_integer(ElementType type, int index)
{
    uint64_t width = element_info[type].bits;
    uint64_t top = all_bits(type) / 2 + 1;
    uint64_t edges[EDGES] = {
        0,     1,       2,   3,       7,     93,    width - 1,  width,
        -1ULL, top - 1, top, top + 1, -2ULL, -7ULL, 1ULL << 32, 0x9e3779b97f4a7c15};
    return edges[index] & all_bits(type);
}

static void fill_edge_pairs(ElementType type, Operands *operands)
{
    operands->count = PAIRS;
    for (int i = 0; i < PAIRS; i++) {
        operands->at[0][i] = (Element){{edge_integer(type, i / EDGES)}};
        operands->at[1][i] = (Element){{edge_integer(type, i % EDGES)}};
        operands->at[2][i] = (Element){{edge_integer(type, i * 7 / 5 % EDGES)}};
    }
}

static uint64_t expected_division(Opcode code, ElementType type, uint64_t a, uint64_t b)
{
    int64_t x = sign_extended(type, a);
    int64_t y = sign_extended(type, b);
    if (b == 0)
        return code == OP_DIVIDE ? UINT64_MAX : a;
    if (element_is(type, CLASS_UNSIGNED))
        return code == OP_DIVIDE ? a / b : a % b;
    if (y == -1)
        return code == OP_DIVIDE ? -a : 0;
    return code == OP_DIVIDE ? x / y : x % y;
}

static uint64_t expected_power(ElementType type, uint64_t a, uint64_t b)
{
    if (integer_value(type, b) < 0 && fabsl(integer_value(type, a)) != 1)
        return 0;
    uint64_t product = 1;
    for (int bit = 63; bit >= 0; bit--)
        product *= product * (b >> bit & 1 ? a : 1);
    return product;
}

static uint64_t expected_integer(Opcode code, ElementType type, uint64_t a, uint64_t b, uint64_t c)
{
    uint64_t width = element_info[type].bits;
    long double x = integer_value(type, a);
    long double y = integer_value(type, b);
    switch (code) {
    case OP_ABS:
        return x < 0 ? -a : a;
    case OP_NEGATE:
        return -a;
    case OP_SIGN:
        return (x > 0) - (x < 0);
    case OP_NOT:
        return ~a;
    case OP_POPCOUNT:
        return __builtin_popcountll(a);
    case OP_CLZ:
        return a ? __builtin_clzll(a) - (64 - width) : width;
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_MAXIMUM:
        return x > y ? a : b;
    case OP_MINIMUM:
        return x < y ? a : b;
    case OP_AND:
        return a & b;
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    case OP_SHL:
        return b < width ? a << b : 0;
    case OP_SHR:
        return b < width ? a >> b : 0;
    case OP_SAR:
        return sign_extended(type, a) >> MIN(b, width - 1);
    case OP_POWER:
        return expected_power(type, a, b);
    case OP_CLAMP:
        return integer_value(type, c) < fmaxl(x, y) ? c : x > y ? a : b;
    default:
        return expected_division(code, type, a, b);
    }
}

static void integer_operations_wrap_and_never_trap(void **state)
{
    static const Opcode CODES[] = {
        OP_ABS,      OP_NEGATE,   OP_SIGN,   OP_NOT,       OP_POPCOUNT, OP_CLZ,     OP_ADD,
        OP_SUBTRACT, OP_MULTIPLY, OP_DIVIDE, OP_REMAINDER, OP_MAXIMUM,  OP_MINIMUM, OP_AND,
        OP_OR,       OP_XOR,      OP_SHL,    OP_SHR,       OP_SAR,      OP_POWER,   OP_CLAMP,
    };
    Operands *in = *state;
    for (int t = 0; t < COUNT_OF(INTEGERS); t++) {
        ElementType type = INTEGERS[t];
        fill_edge_pairs(type, in);
        for (int c = 0; c < COUNT_OF(CODES); c++) {
            Operation operation = {CODES[c], type, type, .widened = true};
            const Element *got = run_every_way(operation, in);
            for (int i = 0; i < in->count; i++) {
                uint64_t want = expected_integer(CODES[c], type, in->at[0][i].parts[0],
                                                 in->at[1][i].parts[0], in->at[2][i].parts[0]);
                want = element_is(type, CLASS_SIGNED) ? (uint64_t)sign_extended(type, want)
                                                      : want & all_bits(type);
                expect(got[i].parts[0] == want, operation, in, i, got[i]);
            }
        }
    }
}

static void any_byte_but_zero_is_true(void **state)
{
    static const uint64_t BYTES[] = {0, 1, 2, 0x80, 0xff};
    static const struct {
        Opcode code;
        int truth_table; /* bit 2 a + b */
    } CASES[] = {{OP_NOT, 3}, {OP_AND, 8},  {OP_MULTIPLY, 8}, {OP_MINIMUM, 8},
                 {OP_OR, 14}, {OP_ADD, 14}, {OP_MAXIMUM, 14}, {OP_XOR, 6}};
    Operands *in = *state;
    in->count = 25;
    for (int i = 0; i < in->count; i++) {
        in->at[0][i] = (Element){{BYTES[i / 5]}};
        in->at[1][i] = (Element){{BYTES[i % 5]}};
    }
    for (int c = 0; c < COUNT_OF(CASES); c++) {
        Operation operation = {CASES[c].code, ELEMENT_BOOL, .to = ELEMENT_BOOL};
        const Element *got = run_every_way(operation, in);
        for (int i = 0; i < in->count; i++) {
            uint64_t want = CASES[c].truth_table >> (2 * (i / 5 > 0) + (i % 5 > 0)) & 1;
            expect(got[i].parts[0] == want, operation, in, i, got[i]);
        }
    }
}

static const Direction DIRECTIONS[] = {DIRECTION_EQ, DIRECTION_NE, DIRECTION_GE,
                                       DIRECTION_GT, DIRECTION_LE, DIRECTION_LT};

static bool holds(Direction direction, long double a, long double b)
{
    bool answers[] = {[DIRECTION_EQ] = a == b, [DIRECTION_NE] = a != b, [DIRECTION_GE] = a >= b,
                      [DIRECTION_GT] = a > b,  [DIRECTION_LE] = a <= b, [DIRECTION_LT] = a < b};
    return answers[direction];
}

static void integers_and_bools_compare_by_value(void **state)
{
    Operands *in = *state;
    for (int t = 0; t <= COUNT_OF(INTEGERS); t++) {
        ElementType type = t < COUNT_OF(INTEGERS) ? INTEGERS[t] : ELEMENT_BOOL;
        fill_edge_pairs(type, in);
        for (int d = 0; d < COUNT_OF(DIRECTIONS); d++) {
            Direction direction = DIRECTIONS[d];
            Operation operation = {OP_COMPARE, type, ELEMENT_BOOL, .attributes = {direction}};
            const Element *got = run_every_way(operation, in);
            for (int i = 0; i < in->count; i++) {
                bool want = holds(direction, integer_value(type, in->at[0][i].parts[0]),
                                  integer_value(type, in->at[1][i].parts[0]));
                expect(got[i].parts[0] == want, operation, in, i, got[i]);
            }
        }
    }
}

static void floats_compare_by_value_or_in_total_order(void **state)
{
    static const double ASCENDING[] = {-NAN, -INFINITY, -2, -0.5, -0.0, 0, 0.5, 2, INFINITY, NAN};
    Operands *in = *state;
    FOR_EACH_REAL (type) {
        fill_real_pairs(in, type, COUNT_OF(ASCENDING), ASCENDING);
        for (int variant = 0; variant < 2 * COUNT_OF(DIRECTIONS); variant++) {
            Direction direction = DIRECTIONS[variant / 2];
            bool total = variant % 2;
            Operation operation = {OP_COMPARE, type, ELEMENT_BOOL,
                                   .attributes = {direction, total}};
            const Element *got = run_every_way(operation, in);
            for (int i = 0; i < in->count; i++) {
                int a = i / COUNT_OF(ASCENDING);
                int b = i % COUNT_OF(ASCENDING);
                bool want =
                    total ? holds(direction, a, b) : holds(direction, ASCENDING[a], ASCENDING[b]);
                expect(got[i].parts[0] == want, operation, in, i, got[i]);
            }
        }
    }
}

static void integers_convert_to_everything(void **state)
{
    Operands *in = *state;
    for (int t = 0; t < COUNT_OF(INTEGERS); t++) {
        ElementType from = INTEGERS[t];
        in->count = EDGES + 2;
        for (int i = 0; i < EDGES; i++)
            in->at[0][i] = (Element){{edge_integer(from, i)}};
        /* Just past a tie of f32, by less than f64 can tell. */
        in->at[0][EDGES] = (Element){{0x4000004000000001 & all_bits(from)}};
        in->at[0][EDGES + 1] = (Element){{0x8000008000000001 & all_bits(from)}};

        for (ElementType to = 0; to < ELEMENT_COUNT; to++) {
            if (to == ELEMENT_TOKEN || is_narrow_float(to))
                continue;
            Operation operation = {OP_CONVERT, from, .to = to};
            const Element *got = run_every_way(operation, in);
            for (int i = 0; i < in->count; i++) {
                long double x = integer_value(from, in->at[0][i].parts[0]);
                uint64_t want = x != 0;
                if (element_is_integer(to))
                    want = (x < 0 ? (uint64_t)(int64_t)x : (uint64_t)x) & all_bits(to);
                else if (to != ELEMENT_BOOL)
                    want = real_bits(to, x);
                expect(got[i].parts[0] == want && !got[i].parts[1], operation, in, i, got[i]);
            }
        }
    }
}

static void fill_conversion_edges(ElementType type, Operands *in)
{
    static const double SIZES[] = {0,      0.5,  1,      2,      2.5,    8,       16,
                                   128,    256,  0x1p15, 0x1p16, 0x1p31, 3e9,     0x1p32,
                                   0x1p63, 1e19, 0x1p64, 1e30,   NAN,    INFINITY};
    in->count = 0;
    for (int i = 0; i < 2 * COUNT_OF(SIZES); i++) {
        uint64_t bits = real_bits(type, i % 2 ? -SIZES[i / 2] : SIZES[i / 2]);
        in->at[0][in->count++] = (Element){{bits}};
        if (SIZES[i / 2] > 0)
            in->at[0][in->count++] = (Element){{bits - 1}};
    }
}

static void floats_saturate_to_integers(void **state)
{
    Operands *in = *state;
    FOR_EACH_REAL (from) {
        fill_conversion_edges(from, in);
        for (ElementType to = 0; to < ELEMENT_COUNT; to++) {
            if (to != ELEMENT_BOOL && !element_is_integer(to))
                continue;
            Operation operation = {OP_CONVERT, from, .to = to};
            const Element *got = run_every_way(operation, in);
            long double high = all_bits(to) >> element_is(to, CLASS_SIGNED);
            long double low = element_is(to, CLASS_SIGNED) ? -high - 1 : 0;
            for (int i = 0; i < in->count; i++) {
                long double x = real_value(from, in->at[0][i].parts[0]);
                long double want = isnan(x) ? 0 : fminl(fmaxl(truncl(x), low), high);
                if (to == ELEMENT_BOOL)
                    want = x != 0;
                expect(integer_value(to, got[i].parts[0]) == want, operation, in, i, got[i]);
            }
        }
    }
}

static void bitcasts_and_copies_keep_every_bit(void **state)
{
    Operands *in = *state;
    uint64_t seed = 1;
    for (ElementType from = 0; from < ELEMENT_COUNT; from++) {
        if (from == ELEMENT_TOKEN)
            continue;
        int bits = element_info[from].bits;
        int parts = element_is(from, CLASS_COMPLEX) ? 2 : 1;
        uint64_t mask = UINT64_MAX >> (64 - bits / parts);
        in->count = bits <= 16 ? 1 << bits : 301;
        for (int i = 0; i < in->count; i++) {
            in->at[0][i] = (Element){{i}};
            /* Every other one has its top bits set, and so is often a NaN. */
            for (int part = 0; bits > 16 && part < parts; part++)
                in->at[0][i].parts[part] =
                    (next_sample(&seed) | (i % 2 ? ~(mask >> 12) : 0)) & mask;
        }
        for (ElementType to = 0; to < ELEMENT_COUNT; to++) {
            if (to == ELEMENT_TOKEN || element_info[to].bits != bits)
                continue;
            Operation operation = {OP_BITCAST, from, .to = to};
            const Element *got = run_every_way(operation, in);
            for (int i = 0; i < in->count; i++) {
                char before[16], after[16];
                pack_element(from, in->at[0][i], before);
                pack_element(to, got[i], after);
                expect(!memcmp(before, after, element_bytes(to)), operation, in, i, got[i]);
            }
        }
    }
}

static void a_missing_operation_names_the_type(void **state)
{
    (void)state;
    Error *error = lowering_error((Operation){OP_SQRT, ELEMENT_I16, .to = ELEMENT_I16});
    assert_non_null(error);
    assert_int_equal(error->code, ERROR_UNIMPLEMENTED);
    assert_non_null(strstr(error->message, "sqrt"));
    assert_non_null(strstr(error->message, "i16"));
    error_free(error);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integer_operations_wrap_and_never_trap),
        cmocka_unit_test(any_byte_but_zero_is_true),
        cmocka_unit_test(integers_and_bools_compare_by_value),
        cmocka_unit_test(floats_compare_by_value_or_in_total_order),
        cmocka_unit_test(integers_convert_to_everything),
        cmocka_unit_test(floats_saturate_to_integers),
        cmocka_unit_test(bitcasts_and_copies_keep_every_bit),
        cmocka_unit_test(a_missing_operation_names_the_type),
    };
    return RUN_ON_EACH_TARGET(tests, make_operands, free_operands);
}
