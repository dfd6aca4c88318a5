/* Operations on bools and on integers of every width. None of them traps. */
#include "lower/scalar/integer.h"

static int register_bits(ElementType element)
{
    return 8 * k_kind_bytes(element_kind(element));
}

KValue integer_constant(KBuilder *k, ElementType element, int64_t number)
{
    return k_bits(k, element_kind(element), number);
}

KValue low_bits(KBuilder *k, ElementType element, KValue x)
{
    int bits = element_info[element].bits;
    return bits >= 8 ? x : k_binary(k, K_AND, x, k_bits(k, K_I8, (1 << bits) - 1));
}

KValue wrap_integer(KBuilder *k, ElementType element, KValue x)
{
    int bits = element_info[element].bits;
    if (bits >= 8 || element_is(element, CLASS_UNSIGNED))
        return low_bits(k, element, x);
    KRange range = k_range(k, x);
    if (range.low >= -(1 << (bits - 1)) && range.high < 1 << (bits - 1))
        return x;
    KValue sign = k_bits(k, K_I8, 1 << (bits - 1));
    return k_binary(k, K_SUB, k_binary(k, K_XOR, low_bits(k, element, x), sign), sign);
}

KValue widen_integer(KBuilder *k, ElementType element, KValue x)
{
    return element_bytes(element) < 4 ? k_resize(k, K_I32, x, element_is(element, CLASS_SIGNED))
                                      : x;
}

static KValue equals(KBuilder *k, ElementType element, KValue x, int64_t number)
{
    return k_compare(k, K_EQ, x, integer_constant(k, element, number));
}

/* No target divides vectors of integers, but a float quotient with bits to spare truncates to the
 * same number. */
static KValue quotient_by_floats(KBuilder *k, ElementType element, KValue a, KValue b)
{
    bool full_unsigned = element == ELEMENT_U32;
    KKind kind = element_info[element].bits == 32 ? K_F64 : K_F32;
    KOp to_float = full_unsigned ? K_UINT_TO_FLOAT : K_INT_TO_FLOAT;
    KValue dividend = k_convert(k, to_float, kind, widen_integer(k, element, a));
    KValue divisor = k_convert(k, to_float, kind, widen_integer(k, element, b));
    KValue quotient = k_convert(k, full_unsigned ? K_FLOAT_TO_UINT : K_FLOAT_TO_INT, K_I32,
                                k_binary(k, K_DIV, dividend, divisor));
    return k_convert(k, K_NARROW, element_kind(element), quotient);
}

/* The divisor is not 0, and the quotient fits the register. */
static KValue safe_division(KBuilder *k, Opcode code, ElementType element, KValue a, KValue b)
{
    int64_t known = 0;
    bool is_vector = k_type(k, a).lanes > 1 || k_type(k, b).lanes > 1;
    if (is_vector && register_bits(element) <= 32 && !k_is_constant(k, b, &known)) {
        KValue quotient = quotient_by_floats(k, element, a, b);
        return code == OP_DIVIDE ? quotient
                                 : k_binary(k, K_SUB, a, k_binary(k, K_MUL, quotient, b));
    }
    if (element_is(element, CLASS_SIGNED))
        return k_binary(k, code == OP_DIVIDE ? K_SDIV : K_SREM, a, b);
    return k_binary(k, code == OP_DIVIDE ? K_UDIV : K_UREM, a, b);
}

/* x / 0 has all bits set, x % 0 is x, and the lowest number divided by -1 wraps. */
static KValue division(KBuilder *k, Opcode code, ElementType element, KValue a, KValue b)
{
    KValue by_zero = equals(k, element, b, 0);
    KValue by_minus_one = k_bits(k, K_MASK32, 0);
    if (element_is(element, CLASS_SIGNED))
        by_minus_one = equals(k, element, b, -1);
    KValue replaced = k_binary(k, K_OR, by_zero, by_minus_one);
    KValue divisor = k_select(k, replaced, integer_constant(k, element, 1), b);
    KValue result = safe_division(k, code, element, a, divisor);
    if (code == OP_REMAINDER)
        return k_select(k, by_zero, a, result);
    result = k_select(k, by_minus_one, k_unary(k, K_NEG, a), result);
    return wrap_integer(k, element, k_select(k, by_zero, integer_constant(k, element, -1), result));
}

/* The count is read as unsigned, and a large one shifts everything out. */
static KValue shift(KBuilder *k, Opcode code, ElementType element, KValue x, KValue count)
{
    int bits = element_info[element].bits;
    if (code == OP_SAR) {
        KValue unused = integer_constant(k, element, register_bits(element) - bits);
        if (element_is(element, CLASS_UNSIGNED))
            x = k_binary(k, K_SAR, k_binary(k, K_SHL, x, unused), unused);
        count = k_binary(k, K_UMIN, count, integer_constant(k, element, bits - 1));
        return wrap_integer(k, element, k_binary(k, K_SAR, x, count));
    }
    KValue fits = k_compare(k, K_BELOW, count, integer_constant(k, element, bits));
    KValue moved = code == OP_SHL ? k_binary(k, K_SHL, x, count)
                                  : k_binary(k, K_SHR, low_bits(k, element, x), count);
    return k_select(k, fits, wrap_integer(k, element, moved), integer_constant(k, element, 0));
}

/* By repeated squaring, with the exponent read as unsigned. */
static KValue natural_power(KBuilder *k, ElementType element, KValue base, KValue exponent)
{
    KValue zero = integer_constant(k, element, 0);
    KValue one = integer_constant(k, element, 1);
    int64_t known = 0;
    if (k_is_constant(k, exponent, &known) && known >= 0) {
        KValue product = one;
        for (; known; known >>= 1, base = k_binary(k, K_MUL, base, base))
            product = known & 1 ? k_binary(k, K_MUL, product, base) : product;
        return product;
    }

    enum { PRODUCT, SQUARE, BITS, COUNT };
    int lanes = k_type(k, base).lanes > 1 ? k_type(k, base).lanes : k_type(k, exponent).lanes;
    KValue state[COUNT] = {k_splat(k, one, lanes), k_splat(k, base, lanes), exponent};
    k_begin_while(k, COUNT, state);
    k_while_test(k, k_any(k, k_compare(k, K_NE, state[BITS], zero)));
    KValue even = equals(k, element, k_binary(k, K_AND, state[BITS], one), 0);
    state[PRODUCT] = k_binary(k, K_MUL, state[PRODUCT], k_select(k, even, one, state[SQUARE]));
    state[SQUARE] = k_binary(k, K_MUL, state[SQUARE], state[SQUARE]);
    state[BITS] = k_binary(k, K_SHR, state[BITS], one);
    k_end_while(k, state);
    return state[PRODUCT];
}

/* With a negative exponent, only 1 and -1 do not give 0. */
static KValue power(KBuilder *k, ElementType element, KValue base, KValue exponent)
{
    if (element_is(element, CLASS_UNSIGNED))
        return wrap_integer(k, element, natural_power(k, element, base, exponent));
    KValue zero = integer_constant(k, element, 0);
    KValue negative = k_compare(k, K_LT, exponent, zero);
    KValue parity = k_binary(k, K_AND, exponent, integer_constant(k, element, 1));
    KValue result = natural_power(k, element, base, k_select(k, negative, parity, exponent));
    KValue unit = equals(k, element, k_unary(k, K_ABS, base), 1);
    KValue vanishes = k_binary(k, K_AND_NOT, negative, unit);
    return k_select(k, vanishes, zero, wrap_integer(k, element, result));
}

static KValue sign(KBuilder *k, ElementType element, KValue x)
{
    KValue one = integer_constant(k, element, 1);
    if (element_is(element, CLASS_UNSIGNED))
        return k_binary(k, K_UMIN, x, one);
    return k_binary(k, K_MAX, k_binary(k, K_MIN, x, one), integer_constant(k, element, -1));
}

static KValue leading_zeros(KBuilder *k, ElementType element, KValue x)
{
    int unused = register_bits(element) - element_info[element].bits;
    KValue count = k_unary(k, K_CLZ, low_bits(k, element, x));
    return k_binary(k, K_SUB, count, integer_constant(k, element, unused));
}

KValue integer_operation(KBuilder *k, Opcode code, ElementType element, const KValue *operands)
{
    bool is_signed = element_is(element, CLASS_SIGNED);
    KValue a = operands[0];
    KValue b = op_info[code].operand_count > 1 ? operands[1] : 0;
    switch (code) {
    case OP_ABS:
        return is_signed ? wrap_integer(k, element, k_unary(k, K_ABS, a)) : a;
    case OP_NEGATE:
        return wrap_integer(k, element, k_unary(k, K_NEG, a));
    case OP_SIGN:
        return sign(k, element, a);
    case OP_NOT:
        return k_binary(k, K_XOR, a, wrap_integer(k, element, integer_constant(k, element, -1)));
    case OP_POPCOUNT:
        return wrap_integer(k, element, k_unary(k, K_POPCOUNT, low_bits(k, element, a)));
    case OP_CLZ:
        return wrap_integer(k, element, leading_zeros(k, element, a));
    case OP_ADD:
        return wrap_integer(k, element, k_binary(k, K_ADD, a, b));
    case OP_SUBTRACT:
        return wrap_integer(k, element, k_binary(k, K_SUB, a, b));
    case OP_MULTIPLY:
        return wrap_integer(k, element, k_binary(k, K_MUL, a, b));
    case OP_DIVIDE:
    case OP_REMAINDER:
        return division(k, code, element, a, b);
    case OP_MAXIMUM:
        return k_binary(k, is_signed ? K_MAX : K_UMAX, a, b);
    case OP_MINIMUM:
        return k_binary(k, is_signed ? K_MIN : K_UMIN, a, b);
    case OP_AND:
        return k_binary(k, K_AND, a, b);
    case OP_OR:
        return k_binary(k, K_OR, a, b);
    case OP_XOR:
        return k_binary(k, K_XOR, a, b);
    case OP_SHL:
    case OP_SHR:
    case OP_SAR:
        return shift(k, code, element, a, b);
    case OP_POWER:
        return power(k, element, a, b);
    default:
        return 0;
    }
}

KValue bool_operation(KBuilder *k, Opcode code, const KValue *operands)
{
    switch (code) {
    case OP_NOT:
        return k_not(k, operands[0]);
    case OP_AND:
    case OP_MULTIPLY:
    case OP_MINIMUM:
        return k_binary(k, K_AND, operands[0], operands[1]);
    case OP_OR:
    case OP_ADD:
    case OP_MAXIMUM:
        return k_binary(k, K_OR, operands[0], operands[1]);
    case OP_XOR:
        return k_binary(k, K_XOR, operands[0], operands[1]);
    default:
        return 0;
    }
}
