/* Turns side effects into data, so that no later pass needs to know of them.
 *
 * One extra bool, always true, is threaded through every op that has or contains an effect, in
 * program order, and is the last thing that a function yields. That keeps those ops alive, in order
 * and in their loops. The entry's extra result is not in its signature. */
#include "passes/passes.h"
#include "passes/rewrite.h"

typedef struct {
    Rewriter rewriter;
    bool *has_effects; /* by function index */
    Value *order;      /* the latest */
} Threader;

static bool op_has_effects(const Threader *t, const Op *op);

static bool block_has_effects(const Threader *t, const Block *block)
{
    for (int i = 0; i < block->ops.count; i++)
        if (op_has_effects(t, block->ops.at[i]))
            return true;
    return false;
}

static bool op_has_effects(const Threader *t, const Op *op)
{
    if (op->code == OP_CUSTOM_CALL)
        return op_number(op, CUSTOM_CALL_HAS_EFFECTS);
    for (int i = 0; i < op->region_count; i++)
        if (block_has_effects(t, op->regions[i]))
            return true;
    return op->callee && t->has_effects[op->callee->index];
}

static Value **mapped_with_order(const Threader *t, int count, Value *const *old)
{
    Value **values = NEW_ARRAY(t->rewriter.builder.arena, Value *, count + 1);
    for (int i = 0; i < count; i++)
        values[i] = mapped(&t->rewriter, old[i]);
    values[count] = t->order;
    return values;
}

static TensorType *types_with_order(Arena *arena, const Block *old)
{
    TensorType *types = NEW_ARRAY(arena, TensorType, old->argument_count + 1);
    for (int i = 0; i < old->argument_count; i++)
        types[i] = old->arguments[i].type;
    types[old->argument_count] = scalar_type(ELEMENT_BOOL);
    return types;
}

/* Rewrites the ops of `old` into the current block, which may take the order as a last argument. */
static void thread_ops(Threader *t, const Block *old)
{
    Block *block = t->rewriter.builder.block;
    for (int i = 0; i < old->argument_count; i++)
        bind_value(&t->rewriter, &old->arguments[i], &block->arguments[i]);
    if (block->argument_count > old->argument_count)
        t->order = &block->arguments[old->argument_count];
    rewrite_ops(&t->rewriter, old);
}

static void yield_with_order(Threader *t, const Block *old)
{
    Builder *builder = &t->rewriter.builder;
    set_yields(builder, builder->block, old->yield_count + 1,
               mapped_with_order(t, old->yield_count, old->yields));
}

static Block *thread_region(Threader *t, const Op *op, int index)
{
    Builder *builder = &t->rewriter.builder;
    const Block *old = op->regions[index];
    Block *outer = builder->block;
    Value *order = t->order;
    int count = old->argument_count + (op->code != OP_CASE);
    Block *region = builder->block =
        new_region(builder, count, types_with_order(builder->arena, old));
    thread_ops(t, old);
    if (op->code == OP_WHILE && index == 0) {
        Value *test = mapped(&t->rewriter, old->yields[0]);
        if (t->order->op)
            test = build_binary(builder, OP_AND, test, t->order);
        set_yields(builder, region, 1, &test);
    } else {
        /* With effects in its test, a loop must not seem to leave the order unchanged. */
        if (op->code == OP_WHILE && block_has_effects(t, op->regions[0]))
            t->order = build_unary(builder, OP_STORE, t->order);
        yield_with_order(t, old);
    }
    builder->block = outer;
    t->order = order;
    return region;
}

static void thread_op(Rewriter *rewriter, const Op *op)
{
    Threader *t = (Threader *)rewriter;
    Arena *arena = rewriter->builder.arena;
    if (!op_has_effects(t, op)) {
        copy_op(rewriter, op);
        return;
    }
    if (!op_is(op, OP_CONTROL))
        op_fail(arena, op, ERROR_UNIMPLEMENTED, "a side effect in its body is not supported");
    OpSpec spec = mapped_spec(rewriter, op);
    if (op->code != OP_CASE)
        spec.operands = mapped_with_order(t, spec.operand_count++, op->operands);
    Block **regions = NEW_ARRAY(arena, Block *, op->region_count);
    for (int i = 0; i < op->region_count; i++)
        regions[i] = thread_region(t, op, i);
    spec.regions = regions;
    Op *built = build_op(&rewriter->builder, &spec);
    bind_results(rewriter, op, built);
    t->order = &built->results[op->result_count];
}

static Function *thread_function(Threader *t, Arena *arena, const Function *old, bool is_entry)
{
    Rewriter *rewriter = &t->rewriter;
    if (!t->has_effects[old->index]) {
        begin_rewrite(rewriter, old);
        return finish_rewrite(rewriter, old);
    }
    rewriter->builder = begin_function(arena, old->name, old->body->argument_count + !is_entry,
                                       types_with_order(arena, old->body));
    rewriter->values = NEW_ARRAY(arena, Value *, old->value_count);
    if (is_entry)
        t->order = build_integer(&rewriter->builder, ELEMENT_BOOL, true);
    thread_ops(t, old->body);
    yield_with_order(t, old->body);
    return rewriter->builder.function;
}

const Module *order_effects(Arena *arena, const Module *module, const Target *target)
{
    int count = module->functions.count;
    Threader t = {begin_pass(arena, module, target, thread_op),
                  .has_effects = NEW_ARRAY(arena, bool, count)};
    for (int i = 0; i < count; i++)
        t.has_effects[i] = block_has_effects(&t, module->functions.at[i]->body);
    if (!t.has_effects[count - 1])
        return module;

    Module *result = t.rewriter.module;
    for (int i = 0; i < count; i++)
        module_add(arena, result,
                   thread_function(&t, arena, module->functions.at[i], i == count - 1));
    return result;
}
