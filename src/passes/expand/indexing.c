/* Expands dynamic slices and gathers into takes, and dynamic updates and scatters into puts. */
#include "passes/expand/expander.h"

/* Where the elements of a take's result, or of a put's updates, lie in the indexed tensor. */
typedef struct {
    Strided pattern;
    int start_count;
    Value *starts[MAX_RANK];
    int64_t start_strides[MAX_RANK], start_limits[MAX_RANK];
} IndexedElements;

static void add_start(IndexedElements *access, Value *start, int64_t stride, int64_t limit)
{
    access->starts[access->start_count] = start;
    access->start_strides[access->start_count] = stride;
    access->start_limits[access->start_count++] = limit;
}

/* Completes `spec` with the starts and the attributes of `access`, and builds it. */
static Op *build_access(Rewriter *rewriter, OpSpec spec, const IndexedElements *access, bool drop)
{
    Value **operands =
        NEW_ARRAY(rewriter->builder.arena, Value *, spec.operand_count + access->start_count);
    for (int i = 0; i < spec.operand_count; i++)
        operands[i] = spec.operands[i];
    for (int i = 0; i < access->start_count; i++)
        operands[spec.operand_count++] = access->starts[i];
    int64_t drop_number = drop;
    Ints attrs[] = {
        [VIEW_STRIDES] = {access->pattern.strides, access->pattern.rank},
        [VIEW_OFFSET] = one_int(&access->pattern.offset),
        [START_STRIDES] = {access->start_strides, access->start_count},
        [START_LIMITS] = {access->start_limits, access->start_count},
        [PUT_DROP] = one_int(&drop_number),
    };
    spec.operands = operands;
    spec.attrs = attrs;
    spec.attr_count = spec.code == OP_PUT ? PUT_DROP + 1 : START_LIMITS + 1;
    return build_rewriting_regions(rewriter, &spec);
}

static void bind_take(Rewriter *rewriter, const Op *op, const IndexedElements *access)
{
    Value *x = mapped(rewriter, op->operands[0]);
    OpSpec spec = {.code = OP_TAKE, .operand_count = 1, .operands = &x, .type = op->results->type};
    bind_results(rewriter, op, build_access(rewriter, spec, access, false));
}

/* A box of the shape `window` in a `tensor`, with a scalar start for each dimension. */
static void box_access(IndexedElements *access, Rewriter *rewriter, TensorType tensor,
                       TensorType window, Value *const *old_starts)
{
    Strided whole;
    strided_whole(&whole, tensor);
    strided_point(&access->pattern, 0);
    access->start_count = 0;
    for (int d = 0; d < tensor.rank; d++) {
        strided_append(&access->pattern, window.dims[d], whole.strides[d]);
        if (window.dims[d] < tensor.dims[d])
            add_start(access, mapped(rewriter, old_starts[d]), whole.strides[d],
                      tensor.dims[d] - window.dims[d]);
    }
}

void expand_dynamic_slice(Rewriter *rewriter, const Op *op)
{
    IndexedElements access;
    box_access(&access, rewriter, op->operands[0]->type, op->results[0].type, op->operands + 1);
    bind_take(rewriter, op, &access);
}

void expand_update_slice(Rewriter *rewriter, const Op *op)
{
    Value **operands = mapped_list(rewriter, 2, op->operands);
    if (operands[1]->type.count == 0) {
        bind_value(rewriter, &op->results[0], operands[0]);
        return;
    }
    IndexedElements access;
    box_access(&access, rewriter, operands[0]->type, operands[1]->type, op->operands + 2);
    OpSpec spec = {.code = OP_PUT, .operand_count = 2, .operands = operands};
    bind_results(rewriter, op, build_access(rewriter, spec, &access, false));
}

/* How a gather's result, or a scatter's updates, relate to the indexed tensor and the indices. */
typedef struct {
    int64_t tensor_strides[MAX_RANK]; /* by dimension of the result or the updates */
    int64_t index_strides[MAX_RANK];  /* likewise */
    int64_t window[MAX_RANK];         /* by dimension of the indexed tensor */
    int64_t component_stride;         /* between the numbers of one index */
} IndexingStrides;

static bool in_window(const Op *op, int64_t tensor_dim)
{
    return !ints_contain(op->attrs[INDEXING_COLLAPSED_DIMS], tensor_dim) &&
           !ints_contain(op->attrs[INDEXING_OPERAND_BATCHING], tensor_dim);
}

/* The stride in the indexed tensor of a dimension of the indices: 0 unless it is a batching one. */
static int64_t batching_stride(const Op *op, const Strided *tensor, int64_t index_dim)
{
    Ints batching = op->attrs[INDEXING_INDEX_BATCHING];
    for (int i = 0; i < batching.count; i++)
        if (batching.at[i] == index_dim)
            return tensor->strides[op->attrs[INDEXING_OPERAND_BATCHING].at[i]];
    return 0;
}

static void relate_dims(IndexingStrides *indexing, const Op *op, const Strided *tensor,
                        TensorType indices, TensorType shape)
{
    int64_t strides[MAX_RANK];
    row_major_strides(indices, strides);
    int64_t component_dim = op_number(op, INDEXING_INDEX_DIM);
    indexing->component_stride = component_dim < indices.rank ? strides[component_dim] : 0;
    for (int d = 0; d < tensor->rank; d++)
        indexing->window[d] = 1;

    int tensor_dim = 0;
    int index_dim = 0;
    for (int d = 0; d < shape.rank; d++) {
        if (ints_contain(op->attrs[INDEXING_WINDOW_DIMS], d)) {
            while (!in_window(op, tensor_dim))
                tensor_dim++;
            indexing->window[tensor_dim] = shape.dims[d];
            indexing->tensor_strides[d] = tensor->strides[tensor_dim++];
            indexing->index_strides[d] = 0;
        } else {
            index_dim += index_dim == component_dim;
            indexing->tensor_strides[d] = batching_stride(op, tensor, index_dim);
            indexing->index_strides[d] = strides[index_dim++];
        }
    }
}

/* Whether windows at different indices can overlap without being the same. */
static bool windows_can_straddle(const Op *op, const IndexingStrides *indexing,
                                 const Strided *tensor)
{
    Ints map = op->attrs[INDEXING_INDEX_MAP];
    for (int i = 0; i < map.count; i++)
        if (indexing->window[map.at[i]] > 1 &&
            indexing->window[map.at[i]] < tensor->dims[map.at[i]])
            return true;
    return false;
}

/* Gives the order in which to visit the dimensions of `shape`. A put goes through its updates in
 * order, so windows that can straddle each other have to be finished one by one. */
static void visiting_order(const Op *op, bool windows_last, int rank, int *order)
{
    int count = 0;
    for (int late = 0; late < 2; late++)
        for (int d = 0; d < rank; d++)
            if (late == (windows_last && ints_contain(op->attrs[INDEXING_WINDOW_DIMS], d)))
                order[count++] = d;
}

/* The access of a gather or a scatter over `shape`, whose dimensions it visits in `order`. */
static void indexed_access(IndexedElements *access, Rewriter *rewriter, const Op *op,
                           Value *indices, TensorType shape, int *order)
{
    Strided tensor;
    strided_whole(&tensor, op->operands[0]->type);
    IndexingStrides indexing;
    relate_dims(&indexing, op, &tensor, indices->type, shape);
    bool windows_last = op->code == OP_SCATTER && windows_can_straddle(op, &indexing, &tensor);
    visiting_order(op, windows_last, shape.rank, order);

    Strided component;
    strided_point(&component, 0);
    strided_point(&access->pattern, 0);
    Ints map = op->attrs[INDEXING_INDEX_MAP];
    for (int i = 0; i < shape.rank; i++) {
        int d = order[i];
        strided_append(&access->pattern, shape.dims[d], indexing.tensor_strides[d]);
        if (indices->type.count > map.count)
            strided_append(&component, shape.dims[d], indexing.index_strides[d]);
    }
    access->start_count = 0;
    for (int i = 0; i < map.count; i++) {
        int64_t d = map.at[i];
        component.offset = i * indexing.component_stride;
        add_start(access, build_strided_view(&rewriter->builder, indices, &component),
                  tensor.strides[d], tensor.dims[d] - indexing.window[d]);
    }
}

void expand_gather(Rewriter *rewriter, const Op *op)
{
    TensorType shape = op->results[0].type;
    if (op->operands[0]->type.count == 0) { /* the specification leaves these elements open */
        Value *zero = array_number(&rewriter->builder, shape.element, 0);
        bind_value(rewriter, &op->results[0], array_splat(&rewriter->builder, zero, shape));
        return;
    }
    IndexedElements access;
    int order[MAX_RANK];
    indexed_access(&access, rewriter, op, mapped(rewriter, op->operands[1]), shape, order);
    bind_take(rewriter, op, &access);
}

static bool yields_new_values(const Block *region)
{
    for (int i = 0; i < region->yield_count; i++)
        if (region->yields[i] != &region->arguments[region->yield_count + i])
            return false;
    return true;
}

void expand_scatter(Rewriter *rewriter, const Op *op)
{
    Builder *builder = &rewriter->builder;
    int count = op->result_count;
    Value **operands = NEW_ARRAY(builder->arena, Value *, 2 * (size_t)count);
    for (int i = 0; i < count; i++) {
        Value *target = mapped(rewriter, op->operands[i]);
        operands[i] = build_convert(builder, target, op->results[i].type.element);
        bind_value(rewriter, &op->results[i], operands[i]);
    }
    TensorType shape = op->operands[count + 1]->type;
    if (shape.count == 0)
        return;

    IndexedElements access;
    int order[MAX_RANK];
    indexed_access(&access, rewriter, op, mapped(rewriter, op->operands[count]), shape, order);
    Strided whole;
    Strided visited;
    strided_whole(&whole, shape);
    strided_point(&visited, 0);
    for (int d = 0; d < shape.rank; d++)
        strided_append(&visited, whole.dims[order[d]], whole.strides[order[d]]);
    for (int i = 0; i < count; i++) {
        Value *update = mapped(rewriter, op->operands[count + 1 + i]);
        update = build_strided_view(builder, update, &visited);
        operands[count + i] = build_convert(builder, update, op->results[i].type.element);
    }
    OpSpec spec = {
        .code = OP_PUT,
        .operand_count = 2 * count,
        .operands = operands,
        .region_count = !yields_new_values(op->regions[0]),
        .regions = op->regions,
    };
    bind_results(rewriter, op, build_access(rewriter, spec, &access, true));
}
