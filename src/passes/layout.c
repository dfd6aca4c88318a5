/* Gives an array another order in memory where that lets its readers use whole vectors.
 *
 * A layout is a stored transposition and a view that undoes it, so nothing after this pass needs to
 * know of layouts. The copy pays only if the array is read many times over: through a broadcast, or
 * by a loop that it does not change in. */
#include <stdlib.h>

#include "passes/passes.h"
#include "passes/rewrite.h"
#include "passes/strided.h"

enum {
    MIN_REREADS = 16,
    LONG_AXIS = 16,
    SHORT_AXIS = 7,  /* too short for vectors of its own */
    SHORT_FOLD = 16, /* combining the lanes would cost more than the fold itself */
};

typedef struct {
    Rewriter rewriter;
    int loop_depth; /* of the innermost loop's body; 0 outside loops */
} Arranger;

/* The long dimension that only short ones follow, if its elements lie apart; or else -1. */
static int scattered_axis(const Strided *pattern, int64_t most_after)
{
    int64_t after = 1;
    for (int d = pattern->rank - 1; d >= 0 && after <= most_after; d--) {
        if (after > 1 && pattern->dims[d] >= LONG_AXIS)
            return llabs(pattern->strides[d]) > 1 ? d : -1;
        after *= pattern->dims[d];
    }
    return -1;
}

static int64_t distinct_count(const Strided *pattern)
{
    int64_t count = 1;
    for (int d = 0; d < pattern->rank; d++)
        count *= pattern->strides[d] ? pattern->dims[d] : 1;
    return count;
}

/* A copy of overlapping windows would be larger than the array. */
static bool overlaps(const Strided *pattern, const Value *source)
{
    return distinct_count(pattern) > source->type.count;
}

/* The same view of `source`, read from a copy in which `axis` is contiguous. */
static Value *view_of_copy(Builder *builder, Value *source, const Strided *pattern, int axis)
{
    Strided copy;
    strided_point(&copy, pattern->offset);
    for (int d = 0; d < pattern->rank; d++)
        if (d != axis && pattern->strides[d] != 0)
            strided_append(&copy, pattern->dims[d], pattern->strides[d]);
    strided_append(&copy, pattern->dims[axis], pattern->strides[axis]);

    Strided view = *pattern;
    view.offset = 0;
    view.strides[axis] = 1;
    int64_t stride = pattern->dims[axis];
    for (int d = pattern->rank - 1; d >= 0; d--) {
        if (d != axis && pattern->strides[d] != 0) {
            view.strides[d] = stride;
            stride *= pattern->dims[d];
        }
    }
    Value *stored = build_unary(builder, OP_STORE, build_strided_view(builder, source, &copy));
    return build_strided_view(builder, stored, &view);
}

/* Sets `pattern` to that by which `value` reads the value returned. */
static Value *source_of(Value *value, Strided *pattern)
{
    if (!defined_by(value, OP_VIEW)) {
        strided_whole(pattern, value->type);
        return value;
    }
    strided_from_op(pattern, value->op, value->type);
    return value->op->operands[0];
}

static void arrange_broadcast(Rewriter *rewriter, Value *old)
{
    Strided pattern;
    Value *source = source_of(mapped(rewriter, old), &pattern);
    int axis = scattered_axis(&pattern, SHORT_AXIS);
    if (axis >= 0 && !overlaps(&pattern, source) &&
        old->type.count / distinct_count(&pattern) >= MIN_REREADS)
        bind_value(rewriter, old, view_of_copy(&rewriter->builder, source, &pattern, axis));
}

/* An input that a loop folds along short rows again and again is transposed ahead of the loop. */
static Value *arranged_input(Arranger *arranger, Value *input)
{
    Strided pattern;
    Value *source = source_of(input, &pattern);
    int axis = scattered_axis(&pattern, SHORT_FOLD);
    if (axis < 0 || overlaps(&pattern, source) || source->block->depth >= arranger->loop_depth)
        return input;
    Builder *builder = &arranger->rewriter.builder;
    Block *block = builder->block;
    builder->block = source->block;
    input = view_of_copy(builder, source, &pattern, axis);
    builder->block = block;
    return input;
}

static bool folds_short_rows(const Op *op)
{
    TensorType input = op->operands[0]->type;
    Ints dims = op->attrs[FOLD_DIMS];
    return dims.count == 1 && dims.at[0] == input.rank - 1 && input.rank > 1 &&
           input.dims[input.rank - 2] >= LONG_AXIS;
}

static void arrange_fold(Arranger *arranger, const Op *op)
{
    Rewriter *rewriter = &arranger->rewriter;
    Value **operands = mapped_list(rewriter, op->operand_count, op->operands);
    for (int i = 0; i < op->operand_count - op->result_count; i++)
        operands[i] = arranged_input(arranger, operands[i]);
    OpSpec spec = spec_of(op);
    spec.operands = operands;
    bind_results(rewriter, op, build_op(&rewriter->builder, &spec));
}

static void arrange_op(Rewriter *rewriter, const Op *op)
{
    Arranger *arranger = (Arranger *)rewriter;
    int loop_depth = arranger->loop_depth;
    if (op->code == OP_FOR || op->code == OP_WHILE)
        arranger->loop_depth = op->regions[0]->depth;
    else if (op->region_count > 0)
        arranger->loop_depth = 0; /* a branch may never run */

    if (op->code == OP_FOLD && loop_depth > 0 && folds_short_rows(op))
        arrange_fold(arranger, op);
    else
        copy_op(rewriter, op);
    if (op->code == OP_VIEW)
        arrange_broadcast(rewriter, op->results);
    arranger->loop_depth = loop_depth;
}

Module *choose_layouts(Arena *arena, const Module *module)
{
    Module *result = empty_module_like(arena, module);
    Arranger arranger = {.rewriter = {.module = result, .rewrite_op = arrange_op}};
    for (int i = 0; i < module->functions.count; i++) {
        begin_rewrite(&arranger.rewriter, arena, module->functions.at[i]);
        Function *function = finish_rewrite(&arranger.rewriter, module->functions.at[i]);
        remove_dead_ops(arena, function);
        module_add(arena, result, function);
    }
    return result;
}
