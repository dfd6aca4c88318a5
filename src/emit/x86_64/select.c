/* Decides which instructions become part of their users, and which constants are immediates.
 * An instruction is folded if every one of its users absorbs it. */
#include "emit/liveness.h"
#include "emit/x86_64/emitter.h"

enum { ARG0 = 1, ARG1 = 2, ARG2 = 4, EITHER = ARG0 | ARG1 };

/* The args that may be read from memory, though only one at a time. */
static const uint8_t memory_args[K_OP_COUNT] = {
    [K_ADD] = EITHER,        [K_SUB] = ARG1,          [K_MUL] = EITHER,  [K_MIN] = ARG1,
    [K_MAX] = ARG1,          [K_AND] = EITHER,        [K_OR] = EITHER,   [K_XOR] = EITHER,
    [K_AND_NOT] = ARG0,      [K_UMIN] = EITHER,       [K_UMAX] = EITHER, [K_DIV] = ARG1,
    [K_COMPARE] = EITHER,    [K_FMA] = EITHER | ARG2, [K_SEXT] = ARG0,   [K_ZEXT] = ARG0,
    [K_INT_TO_FLOAT] = ARG0, [K_FLOAT_TO_INT] = ARG0, [K_SPLAT] = ARG0,  [K_FLOAT_RESIZE] = ARG0,
    [K_INSERT] = ARG1,
};

static const uint8_t immediate_args[K_OP_COUNT] = {
    [K_ADD] = EITHER, [K_SUB] = EITHER,     [K_MUL] = EITHER, [K_AND] = EITHER,
    [K_OR] = EITHER,  [K_XOR] = EITHER,     [K_SHL] = ARG1,   [K_SHR] = ARG1,
    [K_SAR] = ARG1,   [K_COMPARE] = EITHER, [K_STORE] = ARG2, [K_FOR] = EITHER,
};

typedef struct {
    Emitter *e;
    const KInst *insts;
    X86Usage *usage;
    Selection *selection;
    int blocks, stretches;
} Selector;

bool x86_is_immediate(const Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    return inst->op == K_CONSTANT && x86_is_general(inst->type) && inst->imm >= INT32_MIN &&
           inst->imm <= INT32_MAX;
}

static bool is_control(KOp op)
{
    return op == K_FOR || op == K_WHILE || op == K_IF;
}

static bool is_shift(KOp op)
{
    return op == K_SHL || op == K_SHR || op == K_SAR;
}

static void count_all(Selector *s, KValues values)
{
    for (int i = 0; i < values.count; i++)
        s->usage[values.at[i]].uses++;
}

static void count_uses(Selector *s, const KBlock *block)
{
    int number = ++s->blocks;
    s->stretches++;
    for (int i = 0; i < block->insts.count; i++) {
        KValue value = block->insts.at[i];
        const KInst *inst = &s->insts[value];
        s->usage[value].block = number;
        s->usage[value].stretch = s->stretches;
        for (int j = 0; j < k_op_info[inst->op].arg_count; j++)
            s->usage[inst->args[j]].uses++;
        if (inst->op == K_CALL || is_control(inst->op))
            count_all(s, inst->control->inputs);
        for (int j = 0; j < 2 && is_control(inst->op); j++)
            count_uses(s, &inst->control->blocks[j]);
        if (is_control(inst->op) || k_op_info[inst->op].traits & K_EFFECT)
            s->stretches++;
    }
    count_all(s, block->yields);
}

static bool is_beside(const Selector *s, KValue user, KValue arg, KOp op)
{
    return s->insts[arg].op == op && s->usage[arg].block == s->usage[user].block;
}

static bool is_only_for(const Selector *s, KValue user, KValue arg, KOp op)
{
    return is_beside(s, user, arg, op) && s->usage[arg].uses == 1;
}

static void absorb(Selector *s, KValue user, KValue arg)
{
    s->usage[arg].absorbed++;
    s->usage[arg].stretch = s->usage[arg].uses == 1 ? s->usage[user].stretch : 0;
}

static bool is_test(const KInst *inst)
{
    return inst->op == K_COMPARE || inst->op == K_ANY;
}

/* Whether the value can be had as condition flags: a test, or the negation of one. */
static bool sets_flags(const Selector *s, KValue value)
{
    const KInst *inst = &s->insts[value];
    if (inst->op != K_XOR)
        return is_test(inst);
    const KInst *one = &s->insts[inst->args[1]];
    return is_test(&s->insts[inst->args[0]]) && one->op == K_CONSTANT && one->imm == 1;
}

static void absorb_condition(Selector *s, KValue user, KValue condition)
{
    if (s->usage[condition].block == s->usage[user].block && sets_flags(s, condition))
        absorb(s, user, condition);
}

static void absorb_choice(Selector *s, KValue user)
{
    const KInst *inst = &s->insts[user];
    KValue mask = inst->args[0];
    if (x86_is_general(inst->type)) {
        absorb_condition(s, user, mask);
    } else if (inst->type.lanes == 1 && is_beside(s, user, mask, K_COMPARE)) {
        KKind compared = s->insts[s->insts[mask].args[0]].type.kind;
        if (compared == K_F64 || compared == inst->type.kind)
            absorb(s, user, mask);
    }
}

/* The count of a shift by a constant that only `user` needs, or 0. */
static int64_t private_shift(const Selector *s, KValue user, KValue arg, KOp op)
{
    if (!is_only_for(s, user, arg, op))
        return 0;
    const KInst *count = &s->insts[s->insts[arg].args[1]];
    return x86_is_uniform(count) && count->imm > 0 && count->imm < 64 ? count->imm : 0;
}

static bool absorb_scaled_term(Selector *s, KValue user)
{
    const KInst *inst = &s->insts[user];
    for (int i = 0; i < 2 && x86_is_general(inst->type); i++) {
        int64_t count = private_shift(s, user, inst->args[i], K_SHL);
        if (count && count <= 3 && !x86_is_immediate(s->e, inst->args[1 - i])) {
            absorb(s, user, inst->args[i]);
            return true;
        }
    }
    return false;
}

static bool absorb_rotation(Selector *s, KValue user)
{
    const KInst *inst = &s->insts[user];
    for (int i = 0; i < 2 && (inst->type.lanes == 1 || s->e->has_avx512); i++) {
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

static void absorb_load(Selector *s, KValue user)
{
    const KInst *inst = &s->insts[user];
    for (int i = 2; i >= 0; i--) {
        if (!(memory_args[inst->op] >> i & 1))
            continue;
        KValue arg = inst->args[i];
        const KInst *load = &s->insts[arg];
        bool fits = load->op == K_LOAD ? load->storage == K_AS_IS
                                       : load->op == K_LOAD_SPLAT && s->e->has_avx512;
        if (fits && s->usage[arg].uses == 1 && s->usage[arg].stretch == s->usage[user].stretch) {
            absorb(s, user, arg);
            return;
        }
    }
}

/* Addresses that are known outright serve from any block. */
static void absorb_address(Selector *s, KValue user, KOp op)
{
    KValue address = s->insts[user].args[0];
    if (s->insts[address].op == op && s->insts[user].imm < INT32_MAX - MAX_FRAME_BYTES) {
        s->usage[address].absorbed++;
        s->selection[user].immediates |= ARG0;
    }
}

static void absorb_args(Selector *s, KValue user)
{
    const KInst *inst = &s->insts[user];
    switch (inst->op) {
    case K_IF:
        absorb_condition(s, user, inst->args[0]);
        return;
    case K_SELECT:
        absorb_choice(s, user);
        return;
    case K_CALL:
        absorb_address(s, user, K_FUNCTION);
        return;
    case K_LOAD:
    case K_LOAD_SPLAT:
        absorb_address(s, user, K_FRAME);
        return;
    case K_STORE:
        absorb_address(s, user, K_FRAME);
        if (inst->storage == K_AS_IS && is_only_for(s, user, inst->args[2], K_EXTRACT))
            absorb(s, user, inst->args[2]);
        return;
    case K_FMA:
        for (int i = 0; i < 3; i++)
            if (is_beside(s, user, inst->args[i], K_NEG))
                absorb(s, user, inst->args[i]);
        break;
    default:
        break;
    }
    if (inst->op == K_XOR && s->selection[user].folded)
        absorb_condition(s, user, inst->args[0]);
    else if (!(inst->op == K_ADD && absorb_scaled_term(s, user)) &&
             !(inst->op == K_OR && absorb_rotation(s, user)))
        absorb_load(s, user);
}

static void mark_immediates(Selector *s, KValue user)
{
    const KInst *inst = &s->insts[user];
    unsigned allowed = k_kind_is_float(inst->type.kind) ? 0 : immediate_args[inst->op];
    for (int i = 0; allowed >> i; i++)
        if (allowed >> i & 1 && x86_is_immediate(s->e, inst->args[i]))
            s->selection[user].immediates |= (uint8_t)(1 << i);
    if (is_shift(inst->op) && x86_is_uniform(&s->insts[inst->args[1]]))
        s->selection[user].immediates |= ARG1;
    for (int i = 1; i < 3 && inst->op == K_SELECT && inst->type.lanes > 1; i++)
        if (x86_is_zero(s->e, inst->args[i]))
            s->selection[user].immediates |= (uint8_t)(1 << i);
}

/* A while tests its condition at the end of the block, which may be in a later stretch. */
static void absorb_while_test(Selector *s, const KBlock *test)
{
    if (!test->insts.count)
        return;
    KValue condition = test->yields.at[0], last = test->insts.at[test->insts.count - 1];
    if (s->usage[condition].block != s->usage[last].block || !sets_flags(s, condition))
        return;
    s->usage[condition].absorbed++;
    if (condition != last)
        s->usage[condition].stretch = 0;
}

/* Backwards, so that the users of an instruction have all had their say before it. */
static void select_block(Selector *s, const KBlock *block)
{
    for (int i = block->insts.count - 1; i >= 0; i--) {
        KValue value = block->insts.at[i];
        const KInst *inst = &s->insts[value];
        const X86Usage *usage = &s->usage[value];
        s->selection[value].folded = usage->absorbed && usage->absorbed == usage->uses;
        if (inst->op == K_WHILE)
            absorb_while_test(s, &inst->control->blocks[0]);
        for (int j = 0; j < 2 && is_control(inst->op); j++)
            select_block(s, &inst->control->blocks[j]);
        mark_immediates(s, value);
        absorb_args(s, value);
    }
}

void x86_select(Emitter *e, const KFunction *function)
{
    REFILL(e->arena, e->selection, function->insts.count);
    REFILL(e->arena, e->usage, function->insts.count);
    Selector s = {.e = e, .insts = e->insts, .usage = e->usage.at, .selection = e->selection.at};
    count_uses(&s, &function->body);
    select_block(&s, &function->body);
}
