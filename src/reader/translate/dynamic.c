/* Translates the ops that take their sizes as operands.
 *
 * In a program with symbolic shapes these operands are known, and the op becomes its static twin.
 * Otherwise the result's shape is the one declared, which a valid program's operands agree with.
 * What else they say, such as where a slice starts, is worked out as the program runs. */
#include "reader/translate/translators.h"

/* The last operand is the shape of the result. */
void translate_shaped(Translation *t)
{
    first_operand(t);
    t->spec.type = resolved_type(t, t->spec.type, t->operands.at[--t->spec.operand_count]);
    build_as_is(t);
}

/* Works out the sizes of a gather's slices from its declared result. */
static Ints declared_slice_sizes(const Translation *t)
{
    int rank = t->operands.at[0]->type.rank;
    TensorType result = require_static(t->mlir, t->spec.type);
    Ints window_dims = t->attrs[INDEXING_WINDOW_DIMS];
    int64_t sizes[MAX_RANK];
    for (int d = 0, next = 0; d < rank; d++) {
        sizes[d] = t->operands.at[0]->type.dims[d] > 0;
        if (ints_contain(t->attrs[INDEXING_COLLAPSED_DIMS], d) ||
            ints_contain(t->attrs[INDEXING_OPERAND_BATCHING], d))
            continue;
        int64_t dim = window_dims.at[checked_index(t->mlir, next++, window_dims.count)];
        sizes[d] = result.dims[checked_index(t->mlir, dim, result.rank)];
    }
    return (Ints){arena_copy(t->builder->arena, sizes, rank, sizeof *sizes), rank};
}

void translate_dynamic_gather(Translation *t)
{
    if (!find_known(t, require_arrays(t, 3)[2], &t->attrs[GATHER_SIZES]))
        t->attrs[GATHER_SIZES] = declared_slice_sizes(t);
    t->spec.operand_count--;
    build_as_is(t);
}

Value *gather_along(Translation *t, Value *x, Value *indices, int dim, int batch_rank)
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
    Value **operands = require_arrays(t, 2);
    int rank = operands[0]->type.rank, index_rank = operands[1]->type.rank;
    int64_t dim = attribute_number(t, NAME_DIM), batch_rank = attribute_number(t, NAME_BATCH_DIMS);
    dim += dim < 0 ? rank : 0;
    batch_rank += batch_rank < 0 ? index_rank : 0;
    require_well_formed(
        t->mlir, batch_rank >= 0 && batch_rank <= index_rank && batch_rank <= dim && dim < rank,
        "a dimension is out of range");
    add_result(t, gather_along(t, operands[0], operands[1], (int)dim, (int)batch_rank));
}

Value *build_component(Translation *t, Value *vector, int64_t index)
{
    require_well_formed(t->mlir,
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
    return build_select(builder, build_broadcast_along(t, inside, dim, x->type), x, fill);
}

static TensorType result_of_same_rank(const Translation *t, const Value *x)
{
    TensorType result = require_static(t->mlir, declared_type(t, 0));
    require_well_formed(t->mlir, result.rank == x->type.rank, "a result has the wrong rank");
    return result;
}

/* Builds `code` if the three operands from `first` on, which are its attributes, are known. */
static bool build_static_twin(Translation *t, Opcode code, int first)
{
    enum { ATTR_COUNT = 3 };
    for (int i = 0; i < ATTR_COUNT; i++)
        if (!find_known(t, t->operands.at[first + i], &t->attrs[i]))
            return false;
    t->spec.code = code;
    t->spec.operand_count = first;
    t->spec.attr_count = ATTR_COUNT;
    (code == OP_SLICE ? translate_slice : build_as_is)(t);
    return true;
}

void translate_dynamic_pad(Translation *t)
{
    enum { OPERAND, FILL, LOW, HIGH, INTERIOR, COUNT };
    Value **operands = require_arrays(t, COUNT);
    if (build_static_twin(t, OP_PAD, LOW))
        return;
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

/* Gives an element of a vector as an i64 scalar. If it is plain to see which scalar the element was
 * made from, that is used. */
static Value *find_component(Translation *t, Value *vector, int index)
{
    if (defined_by(vector, OP_CONCATENATE) && vector->op->operand_count == vector->type.count &&
        vector->op->operands[index]->type.count == 1) {
        vector = vector->op->operands[index];
        index = 0;
    }
    if (defined_by(vector, OP_RESHAPE) && vector->op->operands[0]->type.rank == 0)
        return build_convert(t->builder, vector->op->operands[0], ELEMENT_I64);
    Ints numbers;
    return find_known(t, vector, &numbers)
               ? build_integer(t->builder, ELEMENT_I64, numbers.at[index])
               : build_component(t, vector, index);
}

/* Returns `starts` without its clamp, if all that the clamp does is to keep a slice of these sizes
 * inside `operand`. A dynamic slice does that itself. */
static Value *unclamped(const Translation *t, Value *starts, TensorType operand, Ints sizes)
{
    Ints low, high;
    if (!defined_by(starts, OP_CLAMP) || !find_known(t, starts->op->operands[0], &low) ||
        !find_known(t, starts->op->operands[2], &high) || low.count != sizes.count ||
        high.count != sizes.count || !same_type(starts->op->operands[1]->type, starts->type))
        return starts;
    for (int d = 0; d < sizes.count; d++)
        if (low.at[d] != 0 || sizes.at[d] < 0 || high.at[d] != operand.dims[d] - sizes.at[d])
            return starts;
    return starts->op->operands[1];
}

/* JAX writes a dynamic slice of symbolic sizes as a slice from `starts` to `starts + sizes`. This
 * builds the dynamic slice, or returns false if the op is not of that form. */
static bool build_moving_slice(Translation *t, Value *x, Value *starts, const Value *limits,
                               const Value *strides)
{
    int rank = x->type.rank;
    Ints sizes, steps;
    if (!defined_by(limits, OP_ADD) || limits->op->operands[0] != starts ||
        starts->type.rank != 1 || starts->type.count != rank ||
        !find_known(t, limits->op->operands[1], &sizes) || sizes.count != rank ||
        !find_known(t, strides, &steps))
        return false;
    for (int d = 0; d < steps.count; d++)
        if (steps.at[d] != 1)
            return false;

    starts = unclamped(t, starts, x->type, sizes);
    Value *operands[1 + MAX_RANK] = {x};
    for (int d = 0; d < rank; d++)
        operands[1 + d] = find_component(t, starts, d);
    OpSpec spec = {.code = OP_DYNAMIC_SLICE,
                   .operand_count = 1 + rank,
                   .operands = operands,
                   .attr_count = 1,
                   .attrs = &sizes};
    add_results(t, build_op(t->builder, &spec));
    return true;
}

void translate_real_dynamic_slice(Translation *t)
{
    enum { OPERAND, STARTS, LIMITS, STRIDES, COUNT };
    Value **operands = require_arrays(t, COUNT);
    Value *x = operands[OPERAND];
    if (build_static_twin(t, OP_SLICE, STARTS) ||
        build_moving_slice(t, x, operands[STARTS], operands[LIMITS], operands[STRIDES]))
        return;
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
