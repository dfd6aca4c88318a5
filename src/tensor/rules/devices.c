/* Type rules of the ops that only programs for several devices have. */
#include <inttypes.h>

#include "tensor/rules/rules.h"
#include "tensor/sharding.h"

void infer_partition_id(const Typing *t)
{
    typing_result(t, scalar_type(ELEMENT_U32));
}

void infer_manual(const Typing *t)
{
    const ManualRegion *manual = t->op->data;
    require_region_counts(t, t->op->regions[0], t->op->operand_count, manual->result_count);
    Value *results = typing_results(t, manual->result_count);
    for (int i = 0; i < manual->result_count; i++)
        results[i].type = manual->result_types[i];
}

static void split_dim(const Typing *t, int64_t *dims, int attr, int64_t parts)
{
    int64_t dim = require_number(t, attr, 0, typing_operand(t, 0).rank - 1);
    REQUIRE(t, dims[dim] % parts == 0, "%" PRId64 " elements do not split into %" PRId64 " parts",
            dims[dim], parts);
    dims[dim] /= parts;
}

static void join_dim(const Typing *t, int64_t *dims, int attr, int64_t parts)
{
    int64_t dim = require_number(t, attr, 0, typing_operand(t, 0).rank - 1);
    dims[dim] = typing_multiply(t, dims[dim], parts);
}

void infer_collective(const Typing *t)
{
    const Op *op = t->op;
    TensorType type = typing_operand(t, 0);
    require_class(t, type.element, NON_TOKENS);
    int64_t size = require_number(t, COLLECTIVE_GROUP_SIZE, 1, MAX_DEVICES);
    int listed = op->attrs[COLLECTIVE_GROUPS].count;
    require_list(t, COLLECTIVE_GROUPS, listed, 0);
    REQUIRE(t, listed % size == 0, "its groups differ in size");
    if (op->region_count)
        require_combining_region(t, 1);

    int64_t dims[MAX_RANK];
    for (int d = 0; d < type.rank; d++)
        dims[d] = type.dims[d];
    if (op->code == OP_REDUCE_SCATTER || op->code == OP_ALL_TO_ALL)
        split_dim(t, dims, COLLECTIVE_DIM, size);
    if (op->code == OP_ALL_GATHER)
        join_dim(t, dims, COLLECTIVE_DIM, size);
    if (op->code == OP_ALL_TO_ALL)
        join_dim(t, dims, COLLECTIVE_CONCAT_DIM, size);
    typing_result(t, tensor_type(t->arena, type.element, type.rank, dims));
}
