/* Translates the ops that take their sizes as operands.
 *
 * The result's shape is the one declared, which a valid program's operands agree with. What else
 * they say, such as where a slice starts, is worked out as the program runs. */
#include "reader/translators.h"

void translate_shaped(Translation *t)
{
    first_operand(t);
    t->spec.operand_count--;
    build_as_is(t);
}

void translate_dynamic_gather(Translation *t)
{
    int rank = require_arrays(t, 3)[0]->type.rank;
    Ints window_dims = t->attrs[INDEXING_WINDOW_DIMS];
    int64_t sizes[MAX_RANK];
    for (int d = 0, next = 0; d < rank; d++) {
        sizes[d] = t->operands.at[0]->type.dims[d] > 0;
        if (ints_contain(t->attrs[INDEXING_COLLAPSED_DIMS], d) ||
            ints_contain(t->attrs[INDEXING_OPERAND_BATCHING], d))
            continue;
        int64_t dim = window_dims.at[checked_index(t->decoder->file, next++, window_dims.count)];
        sizes[d] = t->spec.type.dims[checked_index(t->decoder->file, dim, t->spec.type.rank)];
    }
    t->attrs[GATHER_SIZES].at = arena_copy(t->builder->arena, sizes, rank, sizeof *sizes);
    t->attrs[GATHER_SIZES].count = rank;
    translate_shaped(t);
}

/* `x`, with `dim` replaced by the dimensions of `indices` after the first `batch_rank`, which the
 * two share. */
static Value *gather_along(Translation *t, Value *x, Value *indices, int dim, int batch_rank)
{
    int rank = x->type.rank, added = indices->type.rank - batch_rank;
    int64_t sizes[MAX_RANK], window_dims[MAX_RANK];
    Ints window = {window_dims, 0};
    for (int d = 0; d < rank; d++) {
        bool in_window = d >= batch_rank && d != dim;
        sizes[d] = in_window ? x->type.dims[d] : x->type.dims[d] > 0;
        if (in_window)
            window_dims[window.count++] = d < dim ? d : d - 1 + added;
    }
    const Ints attrs[] = {
        [INDEXING_WINDOW_DIMS] = window,
        [INDEXING_COLLAPSED_DIMS] = dims_from(t, dim, 1),
        [INDEXING_OPERAND_BATCHING] = dims_from(t, 0, batch_rank),
        [INDEXING_INDEX_BATCHING] = dims_from(t, 0, batch_rank),
        [INDEXING_INDEX_MAP] = dims_from(t, dim, 1),
        [INDEXING_INDEX_DIM] = dims_from(t, indices->type.rank, 1),
        [GATHER_SIZES] = {sizes, rank},
    };
    OpSpec spec = {.code = OP_GATHER,
                   .operand_count = 2,
                   .operands = (Value *[]){x, indices},
                   .attr_count = GATHER_SIZES + 1,
                   .attrs = attrs};
    return build_op(t->builder, &spec)->results;
}

void translate_index_select(Translation *t)
{
    enum { BATCH_DIMS, DIM };
    Value **operands = require_arrays(t, 2);
    int rank = operands[0]->type.rank, index_rank = operands[1]->type.rank;
    int64_t dim = property_number(t, DIM), batch_rank = property_number(t, BATCH_DIMS);
    dim += dim < 0 ? rank : 0;
    batch_rank += batch_rank < 0 ? index_rank : 0;
    require_well_formed(t->decoder->file,
                        batch_rank >= 0 && batch_rank <= index_rank && batch_rank <= dim &&
                            dim < rank,
                        "a dimension is out of range");
    add_result(t, gather_along(t, operands[0], operands[1], (int)dim, (int)batch_rank));
}

Value *build_component(Translation *t, Value *vector, int64_t index)
{
    require_well_formed(t->decoder->file,
                        vector->type.rank == 1 && element_is_integer(vector->type.element) &&
                            index < vector->type.count,
                        "an operand is not an integer for each dimension");
    Value *place = build_integer(t->builder, ELEMENT_I64, index);
    return build_convert(t->builder, gather_along(t, vector, place, 0, 0), ELEMENT_I64);
}

static Value *count_to(Translation *t, int64_t size)
{
    TensorType type = tensor_type(t->builder->arena, ELEMENT_I64, 1, &size);
    return build_with_dims(t, OP_IOTA, NULL, dims_from(t, 0, 1), type);
}

Value *build_dynamic_pad(Translation *t, Value *x, Value *fill, int dim, int64_t size, Value *low,
                         Value *step)
{
    Builder *builder = t->builder;
    Value *place = build_binary(builder, OP_SUBTRACT, count_to(t, size), low);
    Value *index = build_binary(builder, OP_DIVIDE, place, step);
    Value *zero = build_integer(builder, ELEMENT_I64, 0);
    Value *end = build_integer(builder, ELEMENT_I64, x->type.dims[dim]);
    Value *inside = build_compare(builder, DIRECTION_EQ,
                                  build_binary(builder, OP_MULTIPLY, index, step), place);
    inside =
        build_binary(builder, OP_AND, inside, build_compare(builder, DIRECTION_GE, index, zero));
    inside =
        build_binary(builder, OP_AND, inside, build_compare(builder, DIRECTION_LT, index, end));
    x = gather_along(t, x, index, dim, 0);
    return build_select(builder, build_spread(t, inside, dim, x->type), x, fill);
}

static TensorType result_of_same_rank(const Translation *t, const Value *x)
{
    TensorType result = declared_type(t, 0);
    require_well_formed(t->decoder->file, result.rank == x->type.rank,
                        "a result has the wrong rank");
    return result;
}

void translate_dynamic_pad(Translation *t)
{
    enum { OPERAND, FILL, LOW, HIGH, INTERIOR, COUNT };
    Value **operands = require_arrays(t, COUNT);
    Value *x = operands[OPERAND];
    TensorType result = result_of_same_rank(t, x);
    for (int d = 0; d < result.rank; d++) {
        Value *interior = build_component(t, operands[INTERIOR], d);
        Value *step =
            build_binary(t->builder, OP_ADD, interior, build_integer(t->builder, ELEMENT_I64, 1));
        x = build_dynamic_pad(t, x, operands[FILL], d, result.dims[d],
                              build_component(t, operands[LOW], d), step);
    }
    add_result(t, x);
}

void translate_real_dynamic_slice(Translation *t)
{
    enum { OPERAND, STARTS, LIMITS, STRIDES, COUNT };
    Value **operands = require_arrays(t, COUNT);
    Value *x = operands[OPERAND];
    TensorType result = result_of_same_rank(t, x);
    for (int d = 0; d < result.rank; d++) {
        Value *stride = build_component(t, operands[STRIDES], d);
        Value *indices = build_binary(t->builder, OP_MULTIPLY, count_to(t, result.dims[d]), stride);
        indices =
            build_binary(t->builder, OP_ADD, indices, build_component(t, operands[STARTS], d));
        x = gather_along(t, x, indices, d, 0);
    }
    add_result(t, x);
}
