/* Arithmetic on scalar integers and truth values. */
#include <assert.h>

#include "emit/x86_64/emitter.h"

/* An operation's instruction, and its form with an immediate. */
static const struct {
    uint16_t plain, immediate;
} forms[K_OP_COUNT] = {
    [K_ADD] = {X86_ADD, X86_ADD_IMM},
    [K_SUB] = {X86_SUB, X86_SUB_IMM},
    [K_MUL] = {X86_IMUL, X86_IMUL_IMM},
    [K_AND] = {X86_AND, X86_AND_IMM},
    [K_OR] = {X86_OR, X86_OR_IMM},
    [K_XOR] = {X86_XOR, X86_XOR_IMM},
    [K_SHL] = {X86_SHLX, X86_SHL_IMM},
    [K_SHR] = {X86_SHRX, X86_SHR_IMM},
    [K_SAR] = {X86_SARX, X86_SAR_IMM},
    [K_POPCOUNT] = {X86_POPCNT, X86_NONE},
    [K_CLZ] = {X86_LZCNT, X86_NONE},
    [K_MUL_HIGH] = {X86_IMUL_WIDE, X86_NONE},
    [K_UMUL_HIGH] = {X86_MUL_WIDE, X86_NONE},
    [K_SDIV] = {X86_IDIV, X86_NONE},
    [K_SREM] = {X86_IDIV, X86_NONE},
    [K_UDIV] = {X86_DIV, X86_NONE},
    [K_UREM] = {X86_DIV, X86_NONE},
};

typedef struct {
    KValue value, a, b;
    KOp op;
    int size;
} Operation;

static X86Operand scaled(int base, int index, int scale)
{
    return (X86Operand){.base = (uint8_t)base, .index = (uint8_t)index, .scale = (uint8_t)scale};
}

static int32_t immediate_of(const Emitter *e, KValue constant)
{
    return (int32_t)e->insts[constant].imm;
}

/* An immediate or memory goes second, and else a register that the result can take goes first. */
static void order_args(const Emitter *e, Operation *o)
{
    KValue a = o->a, b = o->b;
    if (x86_is_immediate(&e->insts[b]))
        return;
    int first = ra_reusability(e->allocator, o->value, a);
    int second = ra_reusability(e->allocator, o->value, b);
    if (x86_is_immediate(&e->insts[a]) || second > first || (!first && x86_prefers_swap(e, b, a))) {
        o->a = b;
        o->b = a;
    }
}

static void two_address(Emitter *e, Operation o)
{
    if (x86_is_immediate(&e->insts[o.b])) {
        X86Operand result = x86_direct(x86_result_over(e, o.value, o.a));
        x86_emit(e, forms[o.op].immediate, o.size, 0, 0, result)->imm = immediate_of(e, o.b);
        return;
    }
    X86Operand source = x86_source(e, o.b, forms[o.op].plain, o.size);
    x86_emit(e, forms[o.op].plain, o.size, x86_result_over(e, o.value, o.a), 0, source);
}

static void load_address(Emitter *e, Operation o, X86Operand address)
{
    x86_emit(e, X86_LEA, o.size, ra_result(e->allocator, o.value), 0, address);
}

static void add_scaled(Emitter *e, Operation o, KValue term, const KInst *shift)
{
    int base = x86_use(e, term), index = x86_use(e, shift->args[0]);
    load_address(e, o, scaled(base, index, 1 << immediate_of(e, shift->args[1])));
}

static void add(Emitter *e, Operation o)
{
    bool keeps_a = ra_in_register(e->allocator, o.a) && !ra_reusability(e->allocator, o.value, o.a);
    if (x86_is_folded(e, o.a, K_SHL)) {
        add_scaled(e, o, o.b, &e->insts[o.a]);
    } else if (x86_is_folded(e, o.b, K_SHL)) {
        add_scaled(e, o, o.a, &e->insts[o.b]);
    } else if (keeps_a && x86_is_immediate(&e->insts[o.b])) {
        load_address(e, o, x86_at(x86_use(e, o.a), immediate_of(e, o.b)));
    } else if (keeps_a && ra_in_register(e->allocator, o.b)) {
        int base = x86_use(e, o.a), index = x86_use(e, o.b);
        load_address(e, o, scaled(base, index, 1));
    } else {
        two_address(e, o);
    }
}

static void multiply(Emitter *e, Operation o)
{
    int32_t factor = immediate_of(e, o.b);
    if (!x86_is_immediate(&e->insts[o.b])) {
        two_address(e, o);
    } else if (factor == 2 || factor == 3 || factor == 5 || factor == 9) {
        int reg = x86_use(e, o.a);
        load_address(e, o, scaled(reg, reg, factor - 1));
    } else {
        x86_unary(e, X86_IMUL_IMM, o.size, o.value, o.a)->imm = factor;
    }
}

static void bitwise(Emitter *e, Operation o)
{
    KValue down = x86_is_folded(e, o.a, K_SHR) ? o.a : o.b;
    const KInst *shift = &e->insts[down];
    if (x86_is_folded(e, down, K_SHR))
        x86_unary(e, X86_RORX, o.size, o.value, shift->args[0])->imm =
            immediate_of(e, shift->args[1]);
    else
        two_address(e, o);
}

static void shift(Emitter *e, Operation o)
{
    if (e->insts[o.b].op != K_CONSTANT) {
        x86_binary(e, forms[o.op].plain, o.size, o.value, o.b, o.a);
        return;
    }
    X86Operand result = x86_direct(x86_result_over(e, o.value, o.a));
    x86_emit(e, forms[o.op].immediate, o.size, 0, 0, result)->imm = immediate_of(e, o.b) & 63;
}

/* Takes `b` in place of `a` if a compares to it so. */
static void extreme(Emitter *e, Operation o, X86Condition takes_b)
{
    order_args(e, &o);
    X86Operand other = x86_direct(x86_use(e, o.b));
    int result = x86_result_over(e, o.value, o.a);
    x86_emit(e, X86_CMP, o.size, result, 0, other);
    x86_emit(e, X86_CMOV, o.size, result, 0, other)->imm = takes_b;
}

static void absolute(Emitter *e, Operation o)
{
    X86Operand x = x86_direct(x86_use(e, o.a));
    int result = ra_result_apart(e->allocator, o.value);
    x86_emit(e, X86_MOV, o.size, result, 0, x);
    x86_emit(e, X86_NEG, o.size, 0, 0, x86_direct(result));
    x86_emit(e, X86_CMOV, o.size, result, 0, x)->imm = CC_SIGN;
}

static void multiply_halves(Emitter *e, Operation o)
{
    int low = ra_temporary(e->allocator, BANK_GENERAL);
    x86_emit(e, X86_MOV, 4, low, 0, x86_source(e, o.b, X86_MOV, 4));
    int result = x86_unary(e, X86_MOV, 4, o.value, o.a)->reg;
    x86_emit(e, X86_IMUL, 8, result, 0, x86_direct(low));
}

/* Multiplies or divides in RDX:RAX. */
static void double_width(Emitter *e, Operation o)
{
    X86Op op = forms[o.op].plain;
    ra_claim(e->allocator, e->machine.claims[o.op]);
    X86Operand source = x86_source(e, o.b, op, o.size);
    x86_move(e, e->insts[o.a].type, RAX, ra_place(e->allocator, o.a));
    if (op == X86_IDIV)
        x86_emit(e, o.size == 8 ? X86_CQO : X86_CDQ, 0, 0, 0, x86_direct(RAX));
    else if (op == X86_DIV)
        x86_emit(e, X86_XOR, 4, RDX, 0, x86_direct(RDX));
    x86_emit(e, op, o.size, 0, 0, source);
    ra_result_in(e->allocator, o.op == K_SDIV || o.op == K_UDIV ? RAX : RDX);
}

/* In place, since some processors wait for the old value of these instructions' result. */
static void count_bits(Emitter *e, Operation o)
{
    int result = x86_result_over(e, o.value, o.a);
    x86_emit(e, forms[o.op].plain, o.size, result, 0, x86_direct(result));
}

void x86_integer(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    Operation o = {value, inst->args[0], inst->args[1], inst->op, x86_size(inst->type)};
    if (k_op_info[o.op].traits & K_COMMUTES)
        order_args(e, &o);
    switch (o.op) {
    case K_ADD:
        add(e, o);
        break;
    case K_SUB:
        two_address(e, o);
        break;
    case K_MUL:
        multiply(e, o);
        break;
    case K_AND:
    case K_OR:
    case K_XOR:
        bitwise(e, o);
        break;
    case K_AND_NOT:
        x86_binary(e, X86_ANDN, o.size, value, o.b, o.a);
        break;
    case K_NEG:
        x86_emit(e, X86_NEG, o.size, 0, 0, x86_direct(x86_result_over(e, value, o.a)));
        break;
    case K_ABS:
        absolute(e, o);
        break;
    case K_MIN:
    case K_MAX:
        extreme(e, o, o.op == K_MIN ? CC_GT : CC_LT);
        break;
    case K_UMIN:
    case K_UMAX:
        extreme(e, o, o.op == K_UMIN ? CC_ABOVE : CC_BELOW);
        break;
    case K_SHL:
    case K_SHR:
    case K_SAR:
        shift(e, o);
        break;
    case K_UMUL_HALVES:
        multiply_halves(e, o);
        break;
    case K_POPCOUNT:
    case K_CLZ:
        count_bits(e, o);
        break;
    default:
        assert(e->machine.claims[o.op]);
        double_width(e, o);
    }
}
