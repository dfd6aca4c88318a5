/* Comparisons of elements. */
#include "lower/scalar/math/real.h"
#include "lower/scalar/scalar.h"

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

/* A signed integer of the float's width, which orders as IEEE 754's totalOrder does. */
static KValue total_order_key(KBuilder *k, KValue x)
{
    const Real real = real_format(k, k_type(k, x).kind), *m = &real;
    KValue bits = bits_of(m, x);
    KValue all_signs = k_binary(k, K_SAR, bits, integer(m, m->width - 1));
    return toggled(m, bits, shifted_right(m, all_signs, 1));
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
    if (element == ELEMENT_U32 || element == ELEMENT_U64)
        return k_compare(k, DIRECTIONS[direction].of_unsigned, a, b);
    if (total_order && element_is(element, CLASS_FLOAT)) {
        a = total_order_key(k, a);
        b = total_order_key(k, b);
    }
    return k_compare(k, DIRECTIONS[direction].ordinary, a, b);
}
