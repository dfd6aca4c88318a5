/* Arithmetic in vector registers: on vectors, and on scalar floats. */
#include "emit/aarch64/emitter.h"

/* clang-format off */
static const struct {
    uint8_t scalar, floats, integers;
} forms[K_OP_COUNT] = {
    [K_ADD]     = {A64_FADD,   A64_V_FADD,   A64_V_ADD},
    [K_SUB]     = {A64_FSUB,   A64_V_FSUB,   A64_V_SUB},
    [K_MUL]     = {A64_FMUL,   A64_V_FMUL,   A64_V_MUL},
    [K_NEG]     = {A64_FNEG,   A64_V_FNEG,   A64_V_NEG},
    [K_ABS]     = {A64_FABS,   A64_V_FABS,   A64_V_ABS},
    [K_AND]     = {A64_V_AND,  A64_V_AND,    A64_V_AND},
    [K_OR]      = {A64_V_ORR,  A64_V_ORR,    A64_V_ORR},
    [K_XOR]     = {A64_V_EOR,  A64_V_EOR,    A64_V_EOR},
    [K_AND_NOT] = {A64_V_BIC,  A64_V_BIC,    A64_V_BIC},
    [K_DIV]     = {A64_FDIV,   A64_V_FDIV,   0},
    [K_SQRT]    = {A64_FSQRT,  A64_V_FSQRT,  0},
    [K_FLOOR]   = {A64_FRINTM, A64_V_FRINTM, 0},
    [K_CEIL]    = {A64_FRINTP, A64_V_FRINTP, 0},
    [K_TRUNC]   = {A64_FRINTZ, A64_V_FRINTZ, 0},
    [K_ROUND]   = {A64_FRINTN, A64_V_FRINTN, 0},
    [K_MIN]     = {A64_FMIN,   A64_V_FMIN,   A64_V_SMIN},
    [K_MAX]     = {A64_FMAX,   A64_V_FMAX,   A64_V_SMAX},
    [K_UMIN]    = {0,          0,            A64_V_UMIN},
    [K_UMAX]    = {0,          0,            A64_V_UMAX},
    [K_CLZ]     = {0,          0,            A64_V_CLZ},
};
/* clang-format on */

static void plain(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    A64Op op = inst->type.lanes == 1              ? forms[inst->op].scalar
               : k_kind_is_float(inst->type.kind) ? forms[inst->op].floats
                                                  : forms[inst->op].integers;
    bool complements = a64_has_immediate(e, value, 1);
    int a = a64_arg(e, value, 0);
    int b = k_op_info[inst->op].arg_count > 1 && !complements ? a64_arg(e, value, 1) : 0;
    a64_emit(e, complements ? A64_V_MVN : op, a64_shape(inst->type), ra_result(e->allocator, value),
             a, b);
}

/* ---- The least and the greatest of floats ---- */

/* FMIN and FMAX differ from the IR's only for two zeros, and for a NaN that comes first. */
static bool is_normal_constant(const KInst *inst)
{
    int64_t exponent = inst->type.kind == K_F32 ? 0x7f800000 : 0x7ff0000000000000;
    return is_uniform(inst) && inst->imm & exponent && ~inst->imm & exponent;
}

static void extreme(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    A64Shape shape = a64_shape(inst->type);
    bool is_scalar = inst->type.lanes == 1, least = inst->op == K_MIN;
    int a = a64_arg(e, value, 0);
    int b = a64_arg(e, value, 1);
    int result = (is_scalar ? ra_result : ra_result_apart)(e->allocator, value);
    if (is_scalar) {
        a64_emit(e, A64_FCMP, shape, 0, a, b);
        a64_emit_with(e, A64_FCSEL, shape, result, a, b, least ? MI : GT);
    } else {
        a64_emit(e, A64_V_FCMGT, shape, result, least ? b : a, least ? a : b);
        a64_emit(e, A64_V_BSL, shape, result, a, b);
    }
    /* This flushes a denormal, if the mode says so. */
    a64_emit(e, is_scalar ? A64_FMIN : A64_V_FMIN, shape, result, result, result);
}

/* ---- Products ---- */

/* The register of the value, or of what it negates. */
static int use_signed(Emitter *e, KValue x, bool *negated)
{
    bool folded = a64_is_folded(e, x, K_NEG);
    *negated ^= folded;
    return ra_use(e->allocator, folded ? e->insts[x].args[0] : x);
}

typedef struct {
    int a, b;
    bool negated, by_scalar;
} Factors;

static Factors use_factors(Emitter *e, const KInst *inst)
{
    int second = !a64_is_folded(e, inst->args[0], K_SPLAT);
    KValue b = inst->args[second];
    Factors factors = {.by_scalar = a64_is_folded(e, b, K_SPLAT)};
    factors.a = use_signed(e, inst->args[!second], &factors.negated);
    factors.b = factors.by_scalar ? a64_arg(e, b, 0) : use_signed(e, b, &factors.negated);
    return factors;
}

static void multiply_add(Emitter *e, KValue value)
{
    static const uint8_t scalar_ops[2][2] = {{A64_FMADD, A64_FMSUB}, {A64_FNMSUB, A64_FNMADD}};
    static const uint8_t vector_ops[2][2] = {{A64_V_FMLA, A64_V_FMLS},
                                             {A64_V_FMLA_BY, A64_V_FMLS_BY}};
    const KInst *inst = &e->insts[value];
    A64Shape shape = a64_shape(inst->type);
    Factors f = use_factors(e, inst);
    if (inst->type.lanes > 1) {
        int result = ra_result_over(e->allocator, value, inst->args[2]);
        a64_emit(e, vector_ops[f.by_scalar][f.negated], shape, result, f.a, f.b);
        return;
    }
    bool subtracts = false;
    int c = use_signed(e, inst->args[2], &subtracts);
    a64_emit_with(e, scalar_ops[subtracts][f.negated], shape, ra_result(e->allocator, value), f.a,
                  f.b, c);
}

static void multiply_by_scalar(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    Factors f = use_factors(e, inst);
    a64_emit(e, A64_V_FMUL_BY, a64_shape(inst->type), ra_result(e->allocator, value), f.a, f.b);
}

static void multiply_halves(Emitter *e, KValue value)
{
    int halves[2];
    for (int i = 0; i < 2; i++) {
        int x = a64_arg(e, value, i);
        halves[i] = ra_temporary(e->allocator, BANK_VECTOR);
        a64_emit(e, A64_V_XTN, A64_W, halves[i], x, 0);
    }
    a64_emit(e, A64_V_UMULL, A64_W, ra_result(e->allocator, value), halves[0], halves[1]);
}

static void multiply_pairs(Emitter *e, KValue value)
{
    bool whole = a64_shape(e->insts[value].type).whole;
    int a = a64_arg(e, value, 0);
    int b = a64_arg(e, value, 1);
    int low = ra_temporary(e->allocator, BANK_VECTOR);
    int result = ra_result(e->allocator, value);
    a64_emit(e, A64_V_SMULL, (A64Shape){2, false}, low, a, b);
    if (whole)
        a64_emit(e, A64_V_SMULL, (A64Shape){2, true}, result, a, b);
    a64_emit(e, A64_V_ADDP, A64_4S, result, low, whole ? result : low);
}

static void dot(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    int a = a64_arg(e, value, 0);
    int b = a64_arg(e, value, 1);
    a64_emit(e, inst->op == K_DOT_SIGNED ? A64_V_SDOT : A64_V_UDOT, a64_shape(inst->type),
             ra_result_over(e->allocator, value, inst->args[2]), a, b);
}

/* ---- Bits ---- */

static void shift(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    A64Shape shape = a64_shape(inst->type);
    int x = a64_arg(e, value, 0);
    if (a64_has_immediate(e, value, 1)) {
        int64_t count = e->insts[inst->args[1]].imm & (8 * shape.lane - 1);
        A64Op op = inst->op == K_SHL || !count ? A64_V_SHL
                   : inst->op == K_SHR         ? A64_V_USHR
                                               : A64_V_SSHR;
        a64_emit_with(e, op, shape, ra_result(e->allocator, value), x, 0, count);
        return;
    }
    int counts = a64_arg(e, value, 1);
    if (inst->op != K_SHL) {
        int negated = ra_temporary(e->allocator, BANK_VECTOR);
        a64_emit(e, A64_V_NEG, shape, negated, counts, 0);
        counts = negated;
    }
    a64_emit(e, inst->op == K_SAR ? A64_V_SSHL : A64_V_USHL, shape, ra_result(e->allocator, value),
             x, counts);
}

static void rotate(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    KValue right = inst->args[a64_is_folded(e, inst->args[1], K_SHR)];
    A64Shape shape = a64_shape(inst->type);
    int64_t count = e->insts[e->insts[right].args[1]].imm;
    int x = a64_arg(e, right, 0);
    int result = ra_result_apart(e->allocator, value);
    a64_emit_with(e, A64_V_SHL, shape, result, x, 0, 8 * (int64_t)shape.lane - count);
    a64_emit_with(e, A64_V_SRI, shape, result, x, 0, count);
}

static void count_ones(Emitter *e, KValue value)
{
    A64Shape shape = a64_shape(e->insts[value].type);
    int x = a64_arg(e, value, 0);
    int result = ra_result(e->allocator, value);
    a64_emit(e, A64_V_CNT, shape, result, x, 0);
    for (A64Shape part = {1, shape.whole}; part.lane < shape.lane; part.lane *= 2)
        a64_emit(e, A64_V_UADDLP, part, result, result, 0);
}

void a64_arithmetic(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    bool absorbs = e->selection[inst->args[0]].folded || e->selection[inst->args[1]].folded;
    if (inst->op == K_FMA)
        multiply_add(e, value);
    else if (absorbs && inst->op == K_MUL)
        multiply_by_scalar(e, value);
    else if (absorbs)
        rotate(e, value);
    else if (is_shift(inst->op))
        shift(e, value);
    else if ((inst->op == K_MIN || inst->op == K_MAX) && k_kind_is_float(inst->type.kind) &&
             !is_normal_constant(&e->insts[inst->args[0]]))
        extreme(e, value);
    else if (inst->op == K_UMUL_HALVES)
        multiply_halves(e, value);
    else if (k_op_is(inst->op, K_DOTS))
        dot(e, value);
    else if (inst->op == K_MUL_PAIRS)
        multiply_pairs(e, value);
    else if (inst->op == K_POPCOUNT)
        count_ones(e, value);
    else
        plain(e, value);
}
