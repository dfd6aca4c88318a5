/* What a reduction combines for one of its results, whichever loops or vectors then do that. */
#include "lower/loops/reduction.h"

ReductionLoop reduction_of(Lowering *l, const Op *op)
{
    ReductionLoop r = {op, .input_count = op->operand_count - op->result_count};
    if (op->code == OP_REDUCE) {
        r.region = l->step->regions[0];
        return r;
    }
    r.combiner = (Combiner)op_number(op, REDUCE_COMBINER);
    for (int i = 0; i < op->result_count; i++)
        r.types[i] = accumulation_element(op->results[i].type.element);
    return r;
}

KValue reduction_operand(Lowering *l, const ReductionLoop *r, int i, Index position)
{
    ElementType type = r->op->operands[i]->type.element;
    KValue value = element(l, r->op->operands[i], position);
    if (r->region)
        return value;
    value = convert_element(l->k, type, accumulation_element(type), value);
    return r->negates && element_is(type, CLASS_FLOAT) ? k_unary(l->k, K_NEG, value) : value;
}

Space reduced_space(Lowering *l, const Op *op, Index index)
{
    TensorType input = op->operands[0]->type;
    TensorType result = op->results[0].type;
    int64_t strides[MAX_RANK];
    row_major_strides(input, strides);
    Space space = {.rank = 0};
    int kept = 0;
    for (int d = 0; d < input.rank; d++) {
        if (ints_contain(op->attrs[ATTR_DIMS], d))
            space_add(&space, input.dims[d], strides[d]);
        else
            strides[kept++] = strides[d];
    }
    space.origin = index_strided(l->x, index, result.rank, result.dims, strides);
    return space;
}

Index position_in(const Space *space, int64_t number)
{
    Index position = space->origin;
    for (int a = space->rank - 1; a >= 0; a--) {
        position.constant += number % space->axes[a].extent * space->axes[a].stride;
        number /= space->axes[a].extent;
    }
    return position;
}
