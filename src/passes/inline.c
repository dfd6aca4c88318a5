/* Inlines calls within a growth budget.
 *
 * Whether a function is worth inlining is decided callees first, from sizes alone. The code is
 * then copied callers first, straight from the old functions, so that an op is built once for
 * each place where it ends up, however long the chain of calls that leads to it. */
#include "base/numbers.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

enum {
    TINY_SIZE = 16,      /* a function of so few ops is always inlined */
    SHARED_SIZE = 32768, /* past this, even a copy of its arguments costs little next to a call */
    SCALAR_SIZE = 65536, /* the most that a call in a region of scalars may expand to */
    BASE_GROWTH = 50000, /* the budget, in ops, is this plus a multiple of the program */
    GROWTH_FACTOR = 4,
    MAX_GROWTH = 1 << 20, /* more copies than this would take gigabytes to compile */
    C_BASE_GROWTH = 2000, /* C must be built and fit in flash, so it gets this plus the program */
    MAX_CALL_DEPTH = 256, /* of the calls that remain, which use the machine's stack */
};

typedef struct {
    VEC(const Function *) callees; /* one for each call */
    int sites;                     /* calls to it, from functions that can run */
    int nesting;                   /* the depth of its deepest region */
    int64_t size;                  /* in ops; once planned, with the calls that it inlines */
    int64_t full_size;             /* with every call inlined; it saturates */
    bool has_rules; /* of `custom_partitioning`, which must see each call's own shardings */
    bool inlined;
    int call_depth; /* the longest chain of remaining calls that ends in it; 0 if none does */
    Value **values; /* the call graph has no cycle, so one copy is under way at a time */
    Function *rebuilt;
} Plan;

/* A call whose callee is being copied. */
typedef struct {
    const Op *call;
    int next_op;
    Value **caller_values;
    const Location *location; /* for the ops that name no file */
} Frame;

typedef struct {
    Rewriter rewriter;
    Plan *plans;
    VEC(Frame) frames;
    VEC(Op *) calls;  /* that remain, still to the old functions */
    int call_depth;   /* of the function being rebuilt */
    int scalar_depth; /* how many regions of scalars are open */
} Inliner;

static void survey(Arena *arena, const Block *block, Plan *plan)
{
    plan->nesting = MAX(plan->nesting, block->depth);
    plan->size += block->ops.count;
    for (int i = 0; i < block->ops.count; i++) {
        const Op *op = block->ops.at[i];
        plan->has_rules |= has_partition_rules(op);
        if (op->code == OP_CALL)
            PUSH(arena, plan->callees, op->callee);
        for (int j = 0; j < op->region_count; j++)
            survey(arena, op->regions[j], plan);
    }
}

/* Surveys the functions that the entry reaches, and returns their total size. */
static int64_t survey_module(Arena *arena, const Module *module, Plan *plans)
{
    int64_t total = 0;
    int entry = module->functions.count - 1;
    for (int i = entry; i >= 0; i--) {
        if (i != entry && plans[i].sites == 0)
            continue;
        survey(arena, module->functions.at[i]->body, &plans[i]);
        total += plans[i].size;
        for (int j = 0; j < plans[i].callees.count; j++)
            plans[plans[i].callees.at[j]->index].sites++;
    }
    return total;
}

static Plan *plan_inlining(Arena *arena, const Module *module, const Target *target)
{
    Plan *plans = NEW_ARRAY(arena, Plan, module->functions.count);
    int64_t total = survey_module(arena, module, plans);
    int64_t budget =
        target_is_c(target) ? C_BASE_GROWTH + total : BASE_GROWTH + GROWTH_FACTOR * total;
    budget = MIN(budget, MAX_GROWTH);
    for (int i = 0; i < module->functions.count; i++) {
        Plan *plan = &plans[i];
        plan->full_size = plan->size;
        for (int j = 0; j < plan->callees.count; j++) {
            const Plan *callee = &plans[plan->callees.at[j]->index];
            plan->has_rules |= callee->has_rules;
            plan->size = MIN(plan->size + (callee->inlined ? callee->size : 0), MAX_OPS);
            plan->full_size = MIN(plan->full_size + callee->full_size, SCALAR_SIZE + 1);
        }
        plan->inlined = plan->sites <= 1 || plan->size <= TINY_SIZE || plan->has_rules;
        if (!plan->inlined && plan->size <= SHARED_SIZE) {
            int64_t growth = (plan->sites - 1) * plan->size;
            plan->inlined = growth <= budget;
            budget -= plan->inlined ? growth : 0;
        }
    }
    return plans;
}

static bool should_inline(const Inliner *inliner, const Function *callee)
{
    const Plan *plan = &inliner->plans[callee->index];
    if (inliner->rewriter.builder.block->depth + plan->nesting >= MAX_NESTING)
        return false;
    return plan->inlined || (inliner->scalar_depth > 0 && plan->full_size <= SCALAR_SIZE);
}

static void keep_call(Inliner *inliner, const Op *call)
{
    Rewriter *rewriter = &inliner->rewriter;
    Arena *arena = rewriter->builder.arena;
    if (inliner->call_depth >= MAX_CALL_DEPTH)
        op_fail(arena, call, ERROR_RESOURCE_EXHAUSTED, "calls nest more than %d deep",
                MAX_CALL_DEPTH);
    Plan *plan = &inliner->plans[call->callee->index];
    plan->call_depth = MAX(plan->call_depth, inliner->call_depth + 1);

    OpSpec spec = spec_of(call);
    spec.operands = mapped_list(rewriter, call->operand_count, call->operands);
    Op *kept = build_op(&rewriter->builder, &spec);
    bind_results(rewriter, call, kept);
    PUSH(arena, inliner->calls, kept);
}

static void enter_call(Inliner *inliner, const Op *call)
{
    Rewriter *rewriter = &inliner->rewriter;
    Arena *arena = rewriter->builder.arena;
    Plan *plan = &inliner->plans[call->callee->index];
    if (!plan->values)
        plan->values = NEW_ARRAY(arena, Value *, call->callee->value_count);
    for (int i = 0; i < call->operand_count; i++)
        plan->values[call->callee->body->arguments[i].id] = mapped(rewriter, call->operands[i]);
    PUSH(arena, inliner->frames, (Frame){call, 0, rewriter->values, rewriter->builder.location});
    rewriter->values = plan->values;
}

static void leave_call(Inliner *inliner)
{
    Rewriter *rewriter = &inliner->rewriter;
    const Frame *frame = &inliner->frames.at[--inliner->frames.count];
    Value *const *yields = frame->call->callee->body->yields;
    for (int i = 0; i < frame->call->result_count; i++)
        frame->caller_values[frame->call->results[i].id] = mapped(rewriter, yields[i]);
    rewriter->values = frame->caller_values;
}

/* Copies `op`, or pushes a frame if it is a call to inline. */
static void visit_op(Inliner *inliner, const Op *op)
{
    const Location *location = op->location;
    if ((!location || !location->file) && inliner->frames.count > 0)
        location = inliner->frames.at[inliner->frames.count - 1].location;
    inliner->rewriter.builder.location = location;

    if (op->code != OP_CALL) {
        bool takes_scalars = !op_is(op, OP_CONTROL);
        inliner->scalar_depth += takes_scalars;
        copy_op(&inliner->rewriter, op);
        inliner->scalar_depth -= takes_scalars;
    } else if (should_inline(inliner, op->callee)) {
        enter_call(inliner, op);
    } else {
        keep_call(inliner, op);
    }
}

static void inline_op(Rewriter *rewriter, const Op *op)
{
    Inliner *inliner = (Inliner *)rewriter;
    int outer_frames = inliner->frames.count;
    visit_op(inliner, op);
    while (inliner->frames.count > outer_frames) {
        Frame *frame = &inliner->frames.at[inliner->frames.count - 1];
        const Block *body = frame->call->callee->body;
        if (frame->next_op < body->ops.count)
            visit_op(inliner, body->ops.at[frame->next_op++]);
        else
            leave_call(inliner);
    }
}

Module *inline_calls(Arena *arena, const Module *module, const Target *target)
{
    Module *result = empty_module_like(arena, module);
    if (module->functions.count == 1) {
        module_add(arena, result, module->functions.at[0]);
        return result;
    }
    Plan *plans = plan_inlining(arena, module, target);
    Inliner inliner = {.rewriter = {.module = result, .rewrite_op = inline_op}, .plans = plans};
    int entry = module->functions.count - 1;
    for (int i = entry; i >= 0; i--) {
        if (i != entry && plans[i].call_depth == 0)
            continue;
        inliner.call_depth = plans[i].call_depth;
        begin_rewrite(&inliner.rewriter, arena, module->functions.at[i]);
        plans[i].rebuilt = finish_rewrite(&inliner.rewriter, module->functions.at[i]);
    }
    for (int i = 0; i <= entry; i++)
        if (plans[i].rebuilt)
            module_add(arena, result, plans[i].rebuilt);
    for (int i = 0; i < inliner.calls.count; i++)
        inliner.calls.at[i]->callee = plans[inliner.calls.at[i]->callee->index].rebuilt;
    return result;
}
