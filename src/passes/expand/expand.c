/* Rewrites source operations into core ones: the pass itself, views, padding and entry layouts. */
#include "base/numbers.h"
#include "format/call_site.h"
#include "passes/expand/expander.h"
#include "passes/passes.h"

typedef struct {
    Rewriter rewriter;
    const int *uses;
    SortSurvey sorts;
    IndexSearches *searches;
} Expander;

/* A product that is used only transposed is made in that order. */
static Value *expand_transpose(Expander *expander, const Op *op)
{
    const Value *x = op->operands[0];
    if (defined_by(x, OP_DOT) && expander->uses[x->id] == 1 && x->block == op->results[0].block)
        return expand_dot(&expander->rewriter, x->op, op->attrs[ATTR_DIMS].at, op->results->type);
    return array_transposed(&expander->rewriter.builder, mapped(&expander->rewriter, x),
                            op->attrs[ATTR_DIMS].at);
}

static Value *expand_broadcast(Builder *builder, const Op *op, Value *x)
{
    Strided whole;
    Strided pattern;
    strided_whole(&whole, x->type);
    strided_point(&pattern, 0);
    for (int d = 0; d < op->results[0].type.rank; d++)
        strided_append(&pattern, op->results[0].type.dims[d], 0);
    for (int d = 0; d < whole.rank; d++)
        pattern.strides[op->attrs[ATTR_DIMS].at[d]] = whole.strides[d];
    return build_strided_view(builder, x, &pattern);
}

static Value *expand_reverse(Builder *builder, const Op *op, Value *x)
{
    Strided pattern;
    strided_whole(&pattern, x->type);
    for (int i = 0; i < op->attrs[ATTR_DIMS].count; i++) {
        int64_t d = op->attrs[ATTR_DIMS].at[i];
        pattern.offset += (pattern.dims[d] - 1) * pattern.strides[d];
        pattern.strides[d] = -pattern.strides[d];
    }
    return build_strided_view(builder, x, &pattern);
}

static Value *expand_slice(Builder *builder, const Op *op, Value *x)
{
    Strided pattern;
    strided_whole(&pattern, x->type);
    for (int d = 0; d < pattern.rank; d++) {
        pattern.offset += op->attrs[SLICE_STARTS].at[d] * pattern.strides[d];
        pattern.dims[d] = op->results[0].type.dims[d];
        pattern.strides[d] *= pattern.dims[d] == 1 ? 0 : op->attrs[SLICE_STRIDES].at[d];
    }
    return build_strided_view(builder, x, &pattern);
}

static Value *expand_concatenate(Rewriter *rewriter, const Op *op)
{
    Value **pieces = NEW_ARRAY(rewriter->builder.arena, Value *, op->operand_count);
    OpSpec spec = spec_of(op);
    spec.operands = pieces;
    spec.operand_count = 0;
    for (int i = 0; i < op->operand_count; i++)
        if (op->operands[i]->type.count > 0)
            pieces[spec.operand_count++] = mapped(rewriter, op->operands[i]);
    return spec.operand_count == 1 ? pieces[0] : build_op(&rewriter->builder, &spec)->results;
}

/* The new value for an op that only moves elements or depends on the target; else NULL. */
static Value *expand_to_value(Expander *expander, const Op *op)
{
    Rewriter *rewriter = &expander->rewriter;
    Builder *builder = &rewriter->builder;
    if (op->operand_count == 0)
        return NULL;
    Value *x = mapped(rewriter, op->operands[0]);
    switch (op->code) {
    case OP_BROADCAST:
        return expand_broadcast(builder, op, x);
    case OP_TRANSPOSE:
        return expand_transpose(expander, op);
    case OP_REVERSE:
        return expand_reverse(builder, op, x);
    case OP_SLICE:
        return expand_slice(builder, op, x);
    case OP_PAD:
        return array_padded(builder, x, mapped(rewriter, op->operands[1]), op->results[0].type,
                            op->attrs[PAD_LOW].at, op->attrs[PAD_INTERIOR].at);
    case OP_CONCATENATE:
        return expand_concatenate(rewriter, op);
    case OP_DOT:
        return expand_dot(rewriter, op, NULL, op->results->type);
    case OP_CONVOLUTION:
        return expand_convolution(rewriter, op);
    case OP_FFT:
        return expand_fft(rewriter, op);
    case OP_CHOLESKY:
        return expand_cholesky(rewriter, op);
    case OP_TRIANGULAR_SOLVE:
        return expand_triangular_solve(rewriter, op);
    default:
        return NULL;
    }
}

static void expand_custom_call(Rewriter *rewriter, const Op *op);

static void expand_op(Rewriter *rewriter, const Op *op)
{
    static void (*const rules[OP_COUNT])(Rewriter *, const Op *) = {
        [OP_CUSTOM_CALL] = expand_custom_call,
        [OP_REINTERPRET] = expand_reinterpret,
        [OP_DYNAMIC_SLICE] = expand_dynamic_slice,
        [OP_UPDATE_SLICE] = expand_update_slice,
        [OP_GATHER] = expand_gather,
        [OP_SCATTER] = expand_scatter,
        [OP_REDUCE_WINDOW] = expand_reduce_window,
        [OP_SELECT_AND_SCATTER] = expand_select_and_scatter,
        [OP_MAP] = expand_map,
        [OP_RANDOM_BITS] = expand_random_bits,
        [OP_RANDOM] = expand_random,
        [OP_SHAPE_ASSERTION] = expand_shape_assertion,
    };
    /* If the first result of any op but a control is empty, so are the others. */
    if (!op_is(op, OP_CONTROL) && op->results[0].type.count == 0) {
        for (int i = 0; i < op->result_count; i++)
            bind_value(rewriter, &op->results[i],
                       array_empty(&rewriter->builder, op->results[i].type));
        return;
    }
    bool *went_early = ((Expander *)rewriter)->sorts.went_early;
    if (went_early && op->result_count == 1 && went_early[op->results->id]) {
        went_early[op->results->id] = false;
        return;
    }
    Value *value = expand_to_value((Expander *)rewriter, op);
    if (value)
        bind_value(rewriter, &op->results[0], value);
    else if (op->code == OP_SORT)
        expand_sort(rewriter, op, ((Expander *)rewriter)->sorts);
    else if (op->code == OP_REDUCE)
        expand_reduce(rewriter, op, ((Expander *)rewriter)->searches);
    else if (rules[op->code])
        rules[op->code](rewriter, op);
    else
        copy_op(rewriter, op);
}

/* Gives the dimensions of a port from major to minor. False if that is their usual order. */
static bool memory_order(const Port *ports, int count, int index, int64_t *order)
{
    if (index >= count || !ports[index].minor_to_major)
        return false;
    const Port *port = &ports[index];
    bool permuted = false;
    for (int d = 0; d < port->rank; d++) {
        order[d] = port->minor_to_major[port->rank - 1 - d];
        permuted |= order[d] != d;
    }
    return permuted;
}

static TensorType permuted_type(Arena *arena, TensorType type, const int64_t *order)
{
    int64_t dims[MAX_RANK];
    for (int d = 0; d < type.rank; d++)
        dims[d] = type.dims[order[d]];
    return tensor_type(arena, type.element, type.rank, dims);
}

static Value *permuted(Builder *builder, Value *x, const int64_t *order)
{
    if (x->type.count == 0)
        return array_empty(builder, permuted_type(builder->arena, x->type, order));
    return array_transposed(builder, x, order);
}

/* The array whose elements `x` has in the order of memory, with its dimensions in that order. */
static Value *unpermuted(Builder *builder, Value *x, const int64_t *order)
{
    int64_t inverse[MAX_RANK] = {0};
    for (int d = 0; d < x->type.rank; d++)
        inverse[order[d]] = d;
    return permuted(builder, x, inverse);
}

static void expand_custom_call(Rewriter *rewriter, const Op *op)
{
    if (expand_lapack_call(rewriter, op, ((Expander *)rewriter)->uses) ||
        expand_sparse_call(rewriter, op))
        return;
    Builder *builder = &rewriter->builder;
    const Signature *signature = &((const CallSite *)op->data)->signature;
    int64_t order[MAX_RANK] = {0};
    Value **operands = mapped_list(rewriter, op->operand_count, op->operands);
    for (int i = 0; i < op->operand_count; i++) {
        Value *x = operands[i];
        if (x->type.count > 0 &&
            memory_order(signature->arguments, signature->argument_count, i, order))
            operands[i] = array_reshaped(builder, array_transposed(builder, x, order), x->type);
    }
    OpSpec spec = spec_of(op);
    spec.operands = operands;
    Op *call = build_op(builder, &spec);
    for (int i = 0; i < op->result_count; i++) {
        Value *x = &call->results[i];
        if (x->type.count > 0 &&
            memory_order(signature->results, signature->result_count, i, order))
            x = unpermuted(
                builder, array_reshaped(builder, x, permuted_type(builder->arena, x->type, order)),
                order);
        bind_value(rewriter, &op->results[i], x);
    }
}

static void begin_entry(Rewriter *rewriter, Arena *arena, const Function *old)
{
    const Signature *signature = &rewriter->module->signature;
    int count = old->body->argument_count;
    int64_t order[MAX_RANK] = {0};
    TensorType *types = argument_types(arena, old->body);
    for (int i = 0; i < count; i++)
        if (memory_order(signature->arguments, signature->argument_count, i, order))
            types[i] = permuted_type(arena, types[i], order);
    rewriter->builder = begin_function(arena, old->name, count, types);
    rewriter->values = NEW_ARRAY(arena, Value *, old->value_count);

    for (int i = 0; i < count; i++) {
        Value *argument = &rewriter->builder.block->arguments[i];
        if (memory_order(signature->arguments, signature->argument_count, i, order))
            argument = unpermuted(&rewriter->builder, argument, order);
        bind_value(rewriter, &old->body->arguments[i], argument);
    }
}

static Function *expand_entry(Rewriter *rewriter, Arena *arena, const Function *old)
{
    const Signature *signature = &rewriter->module->signature;
    begin_entry(rewriter, arena, old);
    rewrite_ops(rewriter, old->body);
    int64_t order[MAX_RANK] = {0};
    Value **yields = mapped_list(rewriter, old->body->yield_count, old->body->yields);
    for (int i = 0; i < old->body->yield_count; i++)
        if (memory_order(signature->results, signature->result_count, i, order))
            yields[i] = permuted(&rewriter->builder, yields[i], order);
    set_yields(&rewriter->builder, rewriter->builder.block, old->body->yield_count, yields);
    return rewriter->builder.function;
}

const Module *expand(Arena *arena, const Module *module, const Target *target)
{
    Expander expander = {.rewriter = begin_pass(arena, module, target, expand_op)};
    Rewriter *rewriter = &expander.rewriter;
    for (int i = 0; i < module->functions.count; i++) {
        const Function *old = module->functions.at[i];
        expander.uses = count_uses(arena, old);
        expander.sorts = survey_sorts(arena, old, expander.uses);
        expander.searches = find_index_searches(arena, old);
        if (i == module->functions.count - 1)
            module_add(arena, rewriter->module, expand_entry(rewriter, arena, old));
        else
            rewrite_function(rewriter, old);
    }
    return rewriter->module;
}
