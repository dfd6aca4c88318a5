/* Comparisons of elements. */
#include "lower/scalar/narrow.h"

static const struct {
    KPredicate ordinary, of_unsigned;
    Direction strict;
} DIRECTIONS[] = {
    [DIRECTION_EQ] = {K_EQ, K_EQ, DIRECTION_EQ},
    [DIRECTION_NE] = {K_NE, K_NE, DIRECTION_NE},
    [DIRECTION_GE] = {K_GE, K_ABOVE_EQ, DIRECTION_GT},
    [DIRECTION_GT] = {K_GT, K_ABOVE, DIRECTION_GT},
    [DIRECTION_LE] = {K_LE, K_BELOW_EQ, DIRECTION_LT},
    [DIRECTION_LT] = {K_LT, K_BELOW, DIRECTION_LT},
};

/* A signed integer that orders as IEEE 754's totalOrder does. Floats of 16 bits have their signs
 * where an integer has, so those need no decoding. */
static KValue total_order_key(KBuilder *k, ElementType element, KValue x)
{
    x = element_bytes(element) == 1 ? decode_narrow(k, element, x) : x;
    KKind kind = k_integer_kind(k_type(k, x).kind);
    KValue bits = k_convert(k, K_BITCAST, kind, x);
    KValue all_signs = k_binary(k, K_SAR, bits, k_bits(k, kind, 8 * k_kind_bytes(kind) - 1));
    return k_binary(k, K_XOR, bits, k_binary(k, K_SHR, all_signs, k_bits(k, kind, 1)));
}

/* By the real parts, and then by the imaginary ones. */
static KValue compare_complex(KBuilder *k, ElementType part, Direction direction, bool total_order,
                              KValue a, KValue b)
{
    KValue a_real = k_field(k, a, 0);
    KValue b_real = k_field(k, b, 0);
    KValue tied = compare_elements(k, part, DIRECTION_EQ, total_order, a_real, b_real);
    KValue second =
        compare_elements(k, part, direction, total_order, k_field(k, a, 1), k_field(k, b, 1));
    KValue by_second = k_binary(k, K_AND, tied, second);
    if (direction == DIRECTION_EQ)
        return by_second;
    Direction strict = DIRECTIONS[direction].strict;
    return k_binary(k, K_OR, compare_elements(k, part, strict, total_order, a_real, b_real),
                    by_second);
}

static KValue compare_bools(KBuilder *k, Direction direction, KValue a, KValue b)
{
    switch (direction) {
    case DIRECTION_EQ:
        return k_not(k, k_binary(k, K_XOR, a, b));
    case DIRECTION_NE:
        return k_binary(k, K_XOR, a, b);
    case DIRECTION_GE:
        return k_not(k, k_binary(k, K_AND_NOT, b, a));
    case DIRECTION_GT:
        return k_binary(k, K_AND_NOT, a, b);
    case DIRECTION_LE:
        return k_not(k, k_binary(k, K_AND_NOT, a, b));
    default:
        return k_binary(k, K_AND_NOT, b, a);
    }
}

KValue compare_elements(KBuilder *k, ElementType element, Direction direction, bool total_order,
                        KValue a, KValue b)
{
    if (element == ELEMENT_BOOL)
        return compare_bools(k, direction, a, b);
    if (element_is(element, CLASS_COMPLEX))
        return compare_complex(k, part_element(element), direction, total_order, a, b);
    if (element_is(element, CLASS_UNSIGNED))
        return k_compare(k, DIRECTIONS[direction].of_unsigned, a, b);
    if (element_is(element, CLASS_FLOAT)) {
        a = (total_order ? total_order_key : float_of)(k, element, a);
        b = (total_order ? total_order_key : float_of)(k, element, b);
    }
    return k_compare(k, DIRECTIONS[direction].ordinary, a, b);
}
