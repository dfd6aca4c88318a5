/* What the passes and the planner know of a contraction: a `reduce_unordered` with the combiner
 * `dot`, whose operands are views that repeat their elements. */
#ifndef SPRAT_TENSOR_CONTRACTIONS_H
#define SPRAT_TENSOR_CONTRACTIONS_H

#include "target/tuning.h"
#include "tensor/ir.h"

static inline bool is_contraction(const Op *op)
{
    return op->code == OP_REDUCE_UNORDERED && op_number(op, REDUCE_COMBINER) == COMBINE_DOT;
}

/* The types whose contractions can be summed in register tiles. */
static inline bool is_tiled_element(ElementType element)
{
    return element_bytes(element) >= 4 && !element_is(element, CLASS_COMPLEX);
}

/* How many results share each element of an operand of a contraction, by the view that repeats it
 * along its first `free_rank` dimensions. */
int64_t operand_reuse(const Value *operand, int free_rank);

/* Whether both operands are used for at least so many results. */
bool reuses_both(const Op *contraction, int64_t times);

/* The number of rows in the result, where a *row* is as many of its last dimensions as reuse just
 * one of the operands. A part of the result needs several rows to reuse both. */
int64_t product_rows(const Op *contraction);

/* The size of an operand of any reduction, where an element that is reused counts once. */
int64_t distinct_bytes(const Op *reduction, int operand);

/* Whether the op is a contraction with enough work and reuse for register tiles. */
bool suits_tiles(const Tuning *tuning, const Op *op);

/* Whether the op only widens a narrower type, which is cheaper to repeat than to store. */
bool widens(const Op *op);

#endif
