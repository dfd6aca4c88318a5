/* Which instructions AArch64 folds into their users, and which constants are immediates. */
#include "emit/aarch64/emitter.h"

/* Whether `user` can hold the constant that is its arg. */
static bool holds(const KInst *user, int arg, const KInst *constant)
{
    bool general = is_general(constant->type);
    int64_t bits = lane_bits(constant, 0);
    switch (user->op) {
    case K_ADD:
    case K_FOR:
        return arg == 1 && general && a64_is_addend(bits);
    case K_COMPARE:
        return arg == 1 && (general ? a64_is_addend(bits) : constant->type.lanes == 1 && !bits);
    case K_AND:
    case K_OR:
    case K_XOR:
        return arg == 1 && (general ? a64_is_bitmask(bits, k_kind_bytes(user->type.kind))
                                    : user->op == K_XOR && bits == -1);
    case K_SHL:
    case K_SHR:
    case K_SAR:
        return arg == 1;
    case K_SELECT:
        return arg > 0 && !bits && (general || (constant->type.lanes > 1 && arg == 2));
    case K_STORE:
        return arg == 2 && general && !bits;
    default:
        return false;
    }
}

static void mark_immediates(Selector *s, KValue user)
{
    const KInst *inst = &s->insts[user];
    for (int i = 1; i < k_op_info[inst->op].arg_count; i++) {
        const KInst *arg = &s->insts[inst->args[i]];
        if (inst->args[i] && is_uniform(arg) && holds(inst, i, arg))
            s->selection.at[user].immediates |= (uint8_t)(1 << i);
    }
}

/* A general instruction can shift its second operand. Up to 3 places to the left, the step from an
 * index to an address, that is free, and so is worth repeating in each user. */
static void absorb_shift(Selector *s, KValue user)
{
    const KInst *inst = &s->insts[user];
    int first = k_op_info[inst->op].traits & K_COMMUTES ? 0 : 1;
    if (!is_general(inst->type) || s->selection.at[user].immediates)
        return;
    for (int i = 1; i >= first; i--) {
        KValue arg = inst->args[i];
        const KInst *shift = &s->insts[arg];
        if (!is_shift(shift->op) || !is_beside(s, user, arg, shift->op) ||
            inst->args[0] == inst->args[1])
            continue;
        const KInst *count = &s->insts[shift->args[1]];
        if (is_uniform(count) &&
            (s->usage.at[arg].uses == 1 || (shift->op == K_SHL && count->imm <= 3))) {
            absorb(s, user, arg);
            return;
        }
    }
}

/* A product of vectors can take its second factor from a scalar. If both are splats, one stays. */
static void absorb_factors(Selector *s, KValue user)
{
    const KInst *inst = &s->insts[user];
    int negatable = inst->op != K_FMA ? 0 : inst->type.lanes == 1 ? 3 : 2;
    for (int i = 0; i < negatable; i++)
        if (is_beside(s, user, inst->args[i], K_NEG))
            absorb(s, user, inst->args[i]);
    for (int i = 1; i >= 0 && k_kind_is_float(inst->type.kind); i--) {
        if (s->insts[inst->args[i]].op == K_SPLAT) {
            absorb(s, user, inst->args[i]);
            return;
        }
    }
}

/* Widening takes either half of a register, and narrowing gives either. */
static void absorb_half(Selector *s, KValue user)
{
    KValue arg = s->insts[user].args[0];
    if (2 * k_type_bytes(s->insts[arg].type) == K_BLOCK_BYTES &&
        k_type_bytes(s->insts[user].type) == K_BLOCK_BYTES &&
        (is_beside(s, user, arg, K_LOW) || is_beside(s, user, arg, K_HIGH)))
        absorb(s, user, arg);
}

/* A load extends a scalar by zeros to any width, and by its sign to 32 bits. */
static void absorb_load(Selector *s, KValue user)
{
    const KInst *inst = &s->insts[user];
    KValue arg = inst->args[0];
    if ((inst->op == K_ZEXT || inst->type.kind != K_I64) && is_only_for(s, user, arg, K_LOAD) &&
        s->usage.at[arg].stretch == s->usage.at[user].stretch)
        absorb(s, user, arg);
}

static void absorb_narrowing(Selector *s, KValue user)
{
    KValue high = s->insts[user].args[1];
    if (s->insts[user].type.kind == K_F32 && is_only_for(s, user, high, K_FLOAT_RESIZE))
        absorb(s, user, high);
    else
        absorb_narrowings(s, user);
}

void a64_choose_args(Selector *s, KValue user)
{
    const KInst *inst = &s->insts[user];
    mark_immediates(s, user);
    switch (inst->op) {
    case K_OR:
        if (!absorb_rotation(s, user))
            absorb_shift(s, user);
        break;
    case K_ADD:
    case K_SUB:
    case K_AND:
    case K_XOR:
    case K_AND_NOT:
        absorb_shift(s, user);
        break;
    case K_MUL:
    case K_FMA:
        absorb_factors(s, user);
        break;
    case K_SELECT:
        if (inst->type.lanes == 1)
            absorb_condition(s, user, inst->args[0]);
        break;
    case K_SEXT:
    case K_ZEXT:
        (inst->type.lanes == 1 ? absorb_load : absorb_half)(s, user);
        break;
    case K_HALF_TO_FLOAT:
    case K_FLOAT_RESIZE:
    case K_MASK_RESIZE:
        absorb_half(s, user);
        break;
    case K_JOIN:
        absorb_narrowing(s, user);
        break;
    default:
        break;
    }
}
