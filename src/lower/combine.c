/* The meaning of each known combiner. */
#include "lower/lowering.h"

KValue neutral_element(Lowering *l, Combiner combiner, ElementType type, KValue initial)
{
    switch (combiner) {
    case COMBINE_MULTIPLY:
        return convert_element(l->k, ELEMENT_I32, type, k_bits(l->k, K_I32, 1));
    case COMBINE_ADD:
    case COMBINE_DOT:
    case COMBINE_XOR: {
        KValue zero = convert_element(l->k, ELEMENT_I32, type, k_bits(l->k, K_I32, 0));
        return element_is_inexact(type) ? apply_elementwise(l->k, OP_NEGATE, type, &zero) : zero;
    }
    default:
        return initial; /* combining it again changes nothing */
    }
}

static KValue add_product(KBuilder *k, ElementType type, KValue total, const KValue *factors)
{
    if (element_is(type, CLASS_FLOAT))
        return k_multiply_add(k, factors[0], factors[1], total);
    KValue terms[] = {total, apply_elementwise(k, OP_MULTIPLY, type, factors)};
    return apply_elementwise(k, OP_ADD, type, terms);
}

static KValue extreme_of(KBuilder *k, Direction better, ElementType type, KValue a, KValue b)
{
    return apply_elementwise(k, better == DIRECTION_GT ? OP_MAXIMUM : OP_MINIMUM, type,
                             (KValue[]){a, b});
}

/* Both pairs are (value, index). */
static void keep_best(KBuilder *k, Direction better, const ElementType *types, KValue *best,
                      const KValue *other)
{
    Direction no_worse = better == DIRECTION_GT ? DIRECTION_GE : DIRECTION_LE;
    KValue wins = compare_elements(k, types[0], better, false, other[0], best[0]);
    KValue holds = compare_elements(k, types[0], no_worse, false, other[0], best[0]);
    if (element_is(types[0], CLASS_FLOAT)) {
        KValue is_nan = k_compare(k, K_NE, other[0], other[0]);
        KValue was_nan = k_compare(k, K_NE, best[0], best[0]);
        wins = k_binary(k, K_OR, wins, k_binary(k, K_AND_NOT, is_nan, was_nan));
        holds = k_binary(k, K_OR, holds, is_nan);
    }
    KValue earlier = compare_elements(k, types[1], DIRECTION_LT, false, other[1], best[1]);
    KValue take = k_binary(k, K_OR, wins, k_binary(k, K_AND, holds, earlier));
    best[1] = k_select(k, take, other[1], best[1]);
    best[0] = extreme_of(k, better, types[0], best[0], other[0]);
}

void combine_later(Lowering *l, Combiner combiner, const ElementType *types, KValue *totals,
                   const KValue *inputs)
{
    KBuilder *k = l->k;
    if (combiner != COMBINE_ARGMAX && combiner != COMBINE_ARGMIN) {
        combine(l, combiner, types, totals, inputs);
        return;
    }
    /* The index changes just when the value does, so the value need not wait for a test. */
    KValue before = totals[0];
    Direction better = combiner == COMBINE_ARGMAX ? DIRECTION_GT : DIRECTION_LT;
    totals[0] = extreme_of(k, better, types[0], before, inputs[0]);
    KValue take = compare_elements(k, types[0], DIRECTION_NE, false, totals[0], before);
    if (element_is(types[0], CLASS_FLOAT))
        take = k_binary(k, K_AND, take, k_compare(k, K_EQ, before, before));
    totals[1] = k_select(k, take, inputs[1], totals[1]);
}

void combine(Lowering *l, Combiner combiner, const ElementType *types, KValue *totals,
             const KValue *inputs)
{
    if (combiner == COMBINE_DOT)
        totals[0] = add_product(l->k, types[0], totals[0], inputs);
    else if (combiner == COMBINE_ARGMAX || combiner == COMBINE_ARGMIN)
        keep_best(l->k, combiner == COMBINE_ARGMAX ? DIRECTION_GT : DIRECTION_LT, types, totals,
                  inputs);
    else
        totals[0] = apply_elementwise(l->k, combiner_ops[combiner], types[0],
                                      (KValue[]){totals[0], inputs[0]});
}
