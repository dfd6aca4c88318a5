/* Counts the uses of each value, and lets the machine choose for each instruction. */
#include "emit/selector.h"

#include "emit/regalloc/allocator.h"
#include "emit/regalloc/liveness.h"

static bool is_control(KOp op)
{
    return op == K_FOR || op == K_WHILE || op == K_IF;
}

static void count_all(Selector *s, KValues values)
{
    for (int i = 0; i < values.count; i++)
        s->usage.at[values.at[i]].uses++;
}

static void count_uses(Selector *s, const KBlock *block)
{
    int number = ++s->blocks;
    s->stretches++;
    for (int i = 0; i < block->insts.count; i++) {
        KValue value = block->insts.at[i];
        const KInst *inst = &s->insts[value];
        s->usage.at[value].block = number;
        s->usage.at[value].stretch = s->stretches;
        for (int j = 0; j < k_op_info[inst->op].arg_count; j++)
            s->usage.at[inst->args[j]].uses++;
        if (inst->op == K_CALL || is_control(inst->op))
            count_all(s, inst->control->inputs);
        for (int j = 0; j < 2 && is_control(inst->op); j++)
            count_uses(s, &inst->control->blocks[j]);
        if (is_control(inst->op) || k_op_info[inst->op].traits & K_EFFECT)
            s->stretches++;
    }
    count_all(s, block->yields);
}

void absorb(Selector *s, KValue user, KValue arg)
{
    UseCounts *usage = &s->usage.at[arg];
    usage->absorbed++;
    usage->stretch = usage->uses == 1 ? s->usage.at[user].stretch : 0;
}

static bool is_test(const KInst *inst)
{
    return inst->op == K_COMPARE || inst->op == K_ANY;
}

static bool sets_flags(const Selector *s, KValue value)
{
    const KInst *inst = &s->insts[value];
    if (inst->op != K_XOR)
        return is_test(inst);
    const KInst *one = &s->insts[inst->args[1]];
    return is_test(&s->insts[inst->args[0]]) && one->op == K_CONSTANT && one->imm == 1;
}

void absorb_condition(Selector *s, KValue user, KValue condition)
{
    if (s->usage.at[condition].block == s->usage.at[user].block && sets_flags(s, condition))
        absorb(s, user, condition);
}

int64_t private_shift(const Selector *s, KValue user, KValue arg, KOp op)
{
    if (!is_only_for(s, user, arg, op))
        return 0;
    const KInst *count = &s->insts[s->insts[arg].args[1]];
    return is_uniform(count) && count->imm > 0 && count->imm < 64 ? count->imm : 0;
}

bool absorb_rotation(Selector *s, KValue user)
{
    const KInst *inst = &s->insts[user];
    for (int i = 0; i < 2; i++) {
        KValue left = inst->args[i], right = inst->args[1 - i];
        int64_t up = private_shift(s, user, left, K_SHL);
        int64_t down = private_shift(s, user, right, K_SHR);
        if (up && down && up + down == 8 * (int64_t)k_kind_bytes(inst->type.kind) &&
            s->insts[left].args[0] == s->insts[right].args[0]) {
            absorb(s, user, left);
            absorb(s, user, right);
            return true;
        }
    }
    return false;
}

bool absorb_narrowings(Selector *s, KValue user)
{
    const KInst *join = &s->insts[user];
    for (int i = 0; i < 2; i++) {
        const KInst *half = &s->insts[join->args[i]];
        if ((half->op != K_NARROW && half->op != K_MASK_RESIZE) ||
            !is_only_for(s, user, join->args[i], half->op) ||
            k_type_bytes(s->insts[half->args[0]].type) != k_type_bytes(join->type) ||
            k_type_bytes(join->type) < K_BLOCK_BYTES)
            return false;
    }
    absorb(s, user, join->args[0]);
    absorb(s, user, join->args[1]);
    return true;
}

/* Addresses that are known outright serve from any block. */
static void absorb_address(Selector *s, KValue user, KOp op)
{
    KValue address = s->insts[user].args[0];
    if (s->insts[address].op == op && s->insts[user].imm < INT32_MAX - MAX_FRAME_BYTES) {
        s->usage.at[address].absorbed++;
        s->selection.at[user].immediates |= ARG0;
    }
}

/* A while tests its condition at the end of the block, which may be in a later stretch. */
static void absorb_while_test(Selector *s, const KBlock *test)
{
    if (!test->insts.count)
        return;
    KValue condition = test->yields.at[0], last = test->insts.at[test->insts.count - 1];
    UseCounts *usage = &s->usage.at[condition];
    if (usage->block != s->usage.at[last].block || !sets_flags(s, condition))
        return;
    usage->absorbed++;
    if (condition != last)
        usage->stretch = 0;
}

static void choose(Selector *s, KValue user)
{
    const KInst *inst = &s->insts[user];
    if (inst->op == K_IF || (inst->op == K_XOR && s->selection.at[user].folded))
        absorb_condition(s, user, inst->args[0]);
    else if (inst->op == K_CALL)
        absorb_address(s, user, K_FUNCTION);
    else if (inst->op == K_LOAD || inst->op == K_LOAD_SPLAT || inst->op == K_STORE)
        absorb_address(s, user, K_FRAME);
    s->choose(s, user);
}

/* Backwards, so that the users of an instruction have all had their say before it. */
static void select_block(Selector *s, const KBlock *block)
{
    for (int i = block->insts.count - 1; i >= 0; i--) {
        KValue value = block->insts.at[i];
        const KInst *inst = &s->insts[value];
        const UseCounts *usage = &s->usage.at[value];
        s->selection.at[value].folded = usage->absorbed && usage->absorbed == usage->uses;
        if (inst->op == K_WHILE)
            absorb_while_test(s, &inst->control->blocks[0]);
        for (int j = 0; j < 2 && is_control(inst->op); j++)
            select_block(s, &inst->control->blocks[j]);
        choose(s, value);
    }
}

const Selection *select_function(Arena *arena, Selector *s, const KFunction *function)
{
    REFILL(arena, s->selection, function->insts.count);
    REFILL(arena, s->usage, function->insts.count);
    s->insts = function->insts.at;
    s->blocks = s->stretches = 0;
    count_uses(s, &function->body);
    select_block(s, &function->body);
    return s->selection.at;
}
