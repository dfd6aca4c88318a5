/* Arithmetic in general registers. */
#include "emit/aarch64/emitter.h"

/* By K op: the instruction on registers, and that with an immediate. */
static const struct {
    uint8_t plain, immediate;
} forms[K_OP_COUNT] = {
    [K_ADD] = {A64_ADD, A64_ADD_IMM}, [K_SUB] = {A64_SUB, 0},
    [K_MUL] = {A64_MUL, 0},           [K_AND] = {A64_AND, A64_AND_IMM},
    [K_OR] = {A64_ORR, A64_ORR_IMM},  [K_XOR] = {A64_EOR, A64_EOR_IMM},
    [K_AND_NOT] = {A64_BIC, 0},       [K_SHL] = {A64_LSL, A64_LSL_IMM},
    [K_SHR] = {A64_LSR, A64_LSR_IMM}, [K_SAR] = {A64_ASR, A64_ASR_IMM},
    [K_MUL_HIGH] = {A64_SMULH, 0},    [K_UMUL_HIGH] = {A64_UMULH, 0},
    [K_UMUL_HALVES] = {A64_UMULL, 0}, [K_SDIV] = {A64_SDIV, 0},
    [K_UDIV] = {A64_UDIV, 0},         [K_SREM] = {A64_SDIV, 0},
    [K_UREM] = {A64_UDIV, 0},
};

static int64_t shift_count(const Emitter *e, const KInst *shift)
{
    return e->insts[shift->args[1]].imm & (8 * k_kind_bytes(shift->type.kind) - 1);
}

static void with_immediate(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    A64Op op = forms[inst->op].immediate;
    int64_t imm = is_shift(inst->op) ? shift_count(e, inst) : e->insts[inst->args[1]].imm;
    if (inst->op == K_ADD && imm < 0) {
        op = A64_SUB_IMM;
        imm = -imm;
    }
    int a = a64_arg(e, value, 0);
    a64_emit_with(e, op, a64_shape(inst->type), ra_result(e->allocator, value), a, 0, imm);
}

/* If both args are folded shifts, they are a rotation. */
static void with_shift(Emitter *e, KValue value)
{
    static const uint8_t kinds[K_OP_COUNT] = {[K_SHL] = BY_LSL, [K_SHR] = BY_LSR, [K_SAR] = BY_ASR};
    const KInst *inst = &e->insts[value];
    int which = e->selection[inst->args[1]].folded && !a64_is_folded(e, inst->args[0], K_SHR);
    const KInst *shift = &e->insts[inst->args[which]];
    A64Shape shape = a64_shape(inst->type);
    int b = ra_use(e->allocator, shift->args[0]);
    if (e->selection[inst->args[!which]].folded) {
        a64_emit_with(e, A64_EXTR, shape, ra_result(e->allocator, value), b, b,
                      shift_count(e, shift));
        return;
    }
    int a = a64_arg(e, value, !which);
    a64_emit_with(e, forms[inst->op].plain, shape, ra_result(e->allocator, value), a, b,
                  kinds[shift->op] + shift_count(e, shift));
}

static void count_ones(Emitter *e, KValue value, A64Shape shape, int x)
{
    int bytes = ra_temporary(e->allocator, BANK_VECTOR);
    a64_emit(e, A64_FMOV_IN, shape, bytes, x, 0);
    a64_emit(e, A64_V_CNT, A64_W, bytes, bytes, 0);
    a64_emit(e, A64_V_ADDV, (A64Shape){.lane = 1}, bytes, bytes, 0);
    a64_emit(e, A64_FMOV_OUT, A64_W, ra_result(e->allocator, value), bytes, 0);
}

static void unary(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    A64Shape shape = a64_shape(inst->type);
    int x = a64_arg(e, value, 0);
    switch (inst->op) {
    case K_NEG:
        a64_emit(e, A64_SUB, shape, ra_result(e->allocator, value), ZR, x);
        break;
    case K_ABS:
        a64_compare_number(e, shape, x, 0);
        a64_emit_with(e, A64_CSNEG, shape, ra_result(e->allocator, value), x, x, GE);
        break;
    case K_CLZ:
        a64_emit(e, A64_CLZ, shape, ra_result(e->allocator, value), x, 0);
        break;
    default:
        count_ones(e, value, shape, x);
    }
}

static void binary(Emitter *e, KValue value)
{
    static const uint8_t keeps_first[K_OP_COUNT] = {
        [K_MIN] = LT, [K_MAX] = GT, [K_UMIN] = LO, [K_UMAX] = HI};
    KOp op = e->insts[value].op;
    A64Shape shape = a64_shape(e->insts[value].type);
    int a = a64_arg(e, value, 0);
    int b = a64_arg(e, value, 1);
    int result = ra_result(e->allocator, value);
    if (keeps_first[op]) {
        a64_emit(e, A64_SUBS, shape, ZR, a, b);
        a64_emit_with(e, A64_CSEL, shape, result, a, b, keeps_first[op]);
    } else if (op == K_SREM || op == K_UREM) {
        a64_emit(e, forms[op].plain, shape, X16, a, b);
        a64_emit_with(e, A64_MSUB, shape, result, X16, b, a);
    } else if ((op == K_MUL_HIGH || op == K_UMUL_HIGH) && shape.lane == 4) {
        a64_emit(e, op == K_MUL_HIGH ? A64_SMULL : A64_UMULL, shape, result, a, b);
        a64_emit_with(e, A64_LSR_IMM, A64_X, result, result, 0, 32);
    } else {
        a64_emit(e, forms[op].plain, shape, result, a, b);
    }
}

void a64_integer(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    if (k_op_info[inst->op].arg_count == 1)
        unary(e, value);
    else if (a64_has_immediate(e, value, 1))
        with_immediate(e, value);
    else if (e->selection[inst->args[0]].folded || e->selection[inst->args[1]].folded)
        with_shift(e, value);
    else
        binary(e, value);
}
