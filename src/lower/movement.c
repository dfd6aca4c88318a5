/* The operations that only move elements: where each element of the result comes from. */
#include "base/numbers.h"
#include "lower/lowering.h"

static const Condition always = {.when = ALWAYS};

Index strided_index(Lowering *l, const Op *op, TensorType shape, Index index)
{
    index = index_strided(l->x, index, shape.rank, shape.dims, op->attrs[VIEW_STRIDES].at);
    return index_offset(index, op_number(op, VIEW_OFFSET));
}

Index iota_index(Lowering *l, const Op *op, Index index)
{
    TensorType type = op->results[0].type;
    int64_t strides[MAX_RANK] = {0};
    strides[op_number(op, ATTR_DIM)] = 1;
    return index_strided(l->x, index, type.rank, type.dims, strides);
}

static const int64_t *piece_starts(Lowering *l, const Op *op)
{
    Binding *binding = binding_of(l, op->results);
    if (!binding->piece_starts) {
        int64_t *starts = NEW_ARRAY(l->arena, int64_t, op->operand_count + 1);
        for (int i = 0; i < op->operand_count; i++)
            starts[i + 1] = starts[i] + dims_product(op->operands[i]->type, op_number(op, ATTR_DIM),
                                                     op->results->type.rank);
        binding->piece_starts = starts;
    }
    return binding->piece_starts;
}

static int piece_at(const int64_t *starts, int count, int64_t column)
{
    int first = 0;
    while (count - first > 1) {
        int middle = (first + count) / 2;
        if (starts[middle] <= column)
            first = middle;
        else
            count = middle;
    }
    return first;
}

/* Seen as a matrix, a concatenation has its pieces side by side in each row. */
static void find_pieces(Lowering *l, const Op *op, Index index, ElementSources *sources)
{
    const int64_t *starts = piece_starts(l, op);
    Index column = index;
    Index row = index_constant(0);
    if (starts[op->operand_count] < op->results[0].type.count)
        row = index_divide(l->x, index, starts[op->operand_count], &column);

    KRange range = index_range(column);
    int first = piece_at(starts, op->operand_count, range.low);
    int last = piece_at(starts, op->operand_count, range.high);
    for (int i = first; i <= last && l->x->split.kind == SPLIT_NONE; i++) {
        int64_t width = starts[i + 1] - starts[i];
        Condition condition = i == first ? always : index_at_least(l->x, column, starts[i]);
        Index within = index_clamp(l->x, index_offset(column, -starts[i]), 0, width - 1);
        ElementSource source = {op->operands[i], index_add(l->x, within, row, width), condition};
        PUSH(l->arena, *sources, source);
    }
}

/* One dimension of an overlay, with the whole dimensions after it merged in where they can be. */
typedef struct {
    int64_t size, start, step, extent;
    Index at;
} Side;

static int find_sides(Lowering *l, const Op *op, Index index, Side *sides)
{
    TensorType type = op->results[0].type;
    int count = 0;
    int64_t whole = 1;
    for (int d = type.rank - 1; d >= 0; d--) {
        int64_t extent = op->operands[1]->type.dims[d];
        if (extent == type.dims[d]) {
            whole *= extent;
            continue;
        }
        int64_t step = extent > 1 ? op->attrs[OVERLAY_STEPS].at[d] : 1;
        if (step > 1 && whole > 1) {
            sides[count++] = (Side){whole, 0, 1, whole, {0}};
            whole = 1;
        }
        int64_t start = op->attrs[OVERLAY_STARTS].at[d];
        sides[count++] = (Side){type.dims[d] * whole, start * whole, step, extent * whole, {0}};
        whole = 1;
    }
    if (whole > 1 || count == 0)
        sides[count++] = (Side){whole, 0, 1, whole, {0}};
    for (int i = 0; i < count - 1; i++)
        index = index_divide(l->x, index, sides[i].size, &sides[i].at);
    sides[count - 1].at = index;
    return count;
}

/* Narrows `inside` by one side, and returns the patch's coordinate along it. */
static Index enter_side(Indexer *x, Side side, Condition *inside)
{
    int64_t last = (side.extent - 1) * side.step;
    Index at = index_offset(side.at, -side.start);
    if (side.extent == side.size)
        return at;
    *inside = condition_and(x, *inside, index_at_least(x, at, 0));
    *inside = condition_and(x, *inside, condition_not(x, index_at_least(x, at, last + 1)));
    at = index_clamp(x, at, 0, last);
    if (side.step == 1 || inside->when == NEVER)
        return at;
    Index between;
    at = index_divide(x, at, side.step, &between);
    *inside = condition_and(x, *inside, condition_not(x, index_at_least(x, between, 1)));
    return at;
}

static void find_layers(Lowering *l, const Op *op, Index index, ElementSources *sources)
{
    Side *sides = NEW_ARRAY(l->arena, Side, op->results[0].type.rank + 1);
    Condition inside = always;
    Index patch = index_constant(0);
    for (int i = find_sides(l, op, index, sides) - 1; i >= 0 && inside.when != NEVER; i--)
        patch = index_add(l->x, enter_side(l->x, sides[i], &inside), patch, sides[i].extent);
    if (inside.when != ALWAYS)
        PUSH(l->arena, *sources, (ElementSource){op->operands[0], index, always});
    if (inside.when != NEVER)
        PUSH(l->arena, *sources, (ElementSource){op->operands[1], patch, inside});
}

ElementSources find_sources(Lowering *l, const Op *op, Index index, Index starts)
{
    ElementSources sources = {0};
    if (op->code == OP_CONCATENATE) {
        find_pieces(l, op, index, &sources);
    } else if (op->code == OP_OVERLAY) {
        find_layers(l, op, index, &sources);
    } else {
        if (op->code == OP_VIEW || op->code == OP_TAKE)
            index = index_add(l->x, strided_index(l, op, op->results[0].type, index), starts, 1);
        sources.at = NEW(l->arena, ElementSource);
        sources.at[sources.count++] = (ElementSource){op->operands[0], index, always};
    }
    return sources;
}
