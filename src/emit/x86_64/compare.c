/* Comparisons, into the flags or into masks, and the selects that use them. */
#include "emit/x86_64/emitter.h"

/* What each predicate is to the instructions that compare. */
static const struct {
    uint8_t mirrored; /* KPredicate, with the sides swapped */
    uint8_t flags;    /* X86Condition after CMP */
    uint8_t floats;   /* VCMPPS's immediate */
    uint8_t integers; /* VPCMPD's */
    bool is_unsigned;
} predicates[] = {
    [K_EQ] = {K_EQ, CC_EQ, 0x00, 0, false},
    [K_NE] = {K_NE, CC_NE, 0x04, 4, false},
    [K_LT] = {K_GT, CC_LT, 0x11, 1, false},
    [K_LE] = {K_GE, CC_LE, 0x12, 2, false},
    [K_GT] = {K_LT, CC_GT, 0x1e, 6, false},
    [K_GE] = {K_LE, CC_GE, 0x1d, 5, false},
    [K_BELOW] = {K_ABOVE, CC_BELOW, 0, 1, true},
    [K_BELOW_EQ] = {K_ABOVE_EQ, CC_BELOW_EQ, 0, 2, true},
    [K_ABOVE] = {K_BELOW, CC_ABOVE, 0, 6, true},
    [K_ABOVE_EQ] = {K_BELOW_EQ, CC_ABOVE_EQ, 0, 5, true},
    [K_UNORDERED] = {K_UNORDERED, CC_PARITY, 0x03, 0, false},
};

typedef struct {
    KValue a, b;
    KPredicate predicate;
    KType type; /* of the sides */
} Comparison;

static Comparison mirror(Comparison c)
{
    return (Comparison){c.b, c.a, predicates[c.predicate].mirrored, c.type};
}

/* With an immediate or memory on the right. */
static Comparison comparison_of(const Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    Comparison c = {inst->args[0], inst->args[1], (KPredicate)inst->imm,
                    e->insts[inst->args[0]].type};
    if (x86_is_immediate(&e->insts[c.b]))
        return c;
    return x86_is_immediate(&e->insts[c.a]) || x86_prefers_swap(e, c.a, c.b) ? mirror(c) : c;
}

/* ---- Into masks ---- */

static X86Op float_compare_op(const Emitter *e, KType type)
{
    /* By mask registers, by vector, and by F64. */
    static const uint16_t ops[2][2][2] = {
        {{X86_VCMPSS, X86_VCMPSD}, {X86_VCMPPS, X86_VCMPPD}},
        {{X86_VCMPSS_K, X86_VCMPSD_K}, {X86_VCMPPS_K, X86_VCMPPD_K}},
    };
    return ops[e->has_avx512][type.lanes > 1][type.kind == K_F64];
}

static int temporary_mask(Emitter *e)
{
    return ra_temporary(e->allocator, e->has_avx512 ? BANK_MASK : BANK_VECTOR);
}

/* Compares scalar floats into the first lane of a temporary mask. */
static int compare_to_lane(Emitter *e, Comparison c)
{
    X86Op op = float_compare_op(e, c.type);
    int a = x86_use(e, c.a);
    X86Operand b = x86_source(e, c.b, op, 16);
    int mask = temporary_mask(e);
    x86_emit(e, op, 16, mask, a, b)->imm = predicates[c.predicate].floats;
    return mask;
}

/* AVX2 has only "equal" and "greater". */
static void compare_integers_avx2(Emitter *e, KValue value, Comparison c)
{
    static const ByWidth ops[] = {{X86_VPCMPGTB, X86_VPCMPGTW, X86_VPCMPGTD, X86_VPCMPGTQ},
                                  {X86_VPCMPEQB, X86_VPCMPEQW, X86_VPCMPEQD, X86_VPCMPEQQ}};
    if (c.predicate == K_LT)
        c = mirror(c);
    x86_binary(e, ops[c.predicate == K_EQ][x86_width(c.type.kind)], x86_size(c.type), value, c.a,
               c.b);
}

static void compare_vectors(Emitter *e, KValue value)
{
    static const ByWidth ops[] = {{X86_VPCMPB, X86_VPCMPW, X86_VPCMPD, X86_VPCMPQ},
                                  {X86_VPCMPUB, X86_VPCMPUW, X86_VPCMPUD, X86_VPCMPUQ}};
    Comparison c = comparison_of(e, value);
    bool is_float = k_kind_is_float(c.type.kind);
    if (!is_float && !e->has_avx512) {
        compare_integers_avx2(e, value, c);
        return;
    }
    X86Op op = is_float ? float_compare_op(e, c.type)
                        : ops[predicates[c.predicate].is_unsigned][x86_width(c.type.kind)];
    X86Inst *made = x86_binary(e, op, x86_size(c.type), value, c.a, c.b);
    made->imm = is_float ? predicates[c.predicate].floats : predicates[c.predicate].integers;
    if (e->has_avx512 && k_type_bytes(c.type) < K_BLOCK_BYTES)
        x86_trim_mask(e, made->reg, made->reg, c.type.lanes);
}

/* ---- Into the flags ---- */

static X86Condition test_register(Emitter *e, int reg)
{
    if (reg >= K0)
        x86_emit(e, X86_KORTESTQ, 0, reg, 0, x86_direct(reg));
    else
        x86_emit(e, X86_TEST, 4, reg, 0, x86_direct(reg));
    return CC_NE;
}

static X86Condition test_integers(Emitter *e, Comparison c)
{
    int size = x86_size(c.type);
    if (is_zero(&e->insts[c.b]) && ra_in_register(e->allocator, c.a)) {
        int reg = x86_use(e, c.a);
        x86_emit(e, X86_TEST, size, reg, 0, x86_direct(reg));
    } else if (x86_is_immediate(&e->insts[c.b])) {
        X86Operand a = x86_source(e, c.a, X86_CMP_IMM, size);
        x86_emit(e, X86_CMP_IMM, size, 0, 0, a)->imm = (int32_t)e->insts[c.b].imm;
    } else {
        int a = x86_use(e, c.a);
        x86_emit(e, X86_CMP, size, a, 0, x86_source(e, c.b, X86_CMP, size));
    }
    return predicates[c.predicate].flags;
}

/* VUCOMISS says "below and equal" of a NaN, so only "above" and "not below" can be read off it. */
static X86Condition test_floats(Emitter *e, Comparison c)
{
    if (c.predicate == K_EQ || c.predicate == K_NE) {
        int mask = compare_to_lane(e, c);
        if (e->has_avx512)
            return test_register(e, mask);
        int bits = ra_temporary(e->allocator, BANK_GENERAL);
        x86_emit(e, X86_VMOVD_STORE, 16, mask, 0, x86_direct(bits));
        return test_register(e, bits);
    }
    if (c.predicate == K_LT || c.predicate == K_LE)
        c = mirror(c);
    X86Op op = c.type.kind == K_F64 ? X86_VUCOMISD : X86_VUCOMISS;
    int a = x86_use(e, c.a);
    x86_emit(e, op, 16, a, 0, x86_source(e, c.b, op, 16));
    if (c.predicate == K_UNORDERED)
        return CC_PARITY;
    return c.predicate == K_GT ? CC_ABOVE : CC_ABOVE_EQ;
}

/* Evaluates a K_COMPARE or a K_ANY. */
static X86Condition evaluate(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    if (inst->op == K_COMPARE) {
        Comparison c = comparison_of(e, value);
        return k_kind_is_float(c.type.kind) ? test_floats(e, c) : test_integers(e, c);
    }
    int mask = x86_use(e, inst->args[0]);
    if (e->has_avx512)
        return test_register(e, mask);
    x86_emit(e, X86_VPTEST, x86_size(e->insts[inst->args[0]].type), mask, 0, x86_direct(mask));
    return CC_NE;
}

X86Condition x86_test(Emitter *e, KValue condition)
{
    unsigned negated = x86_is_folded(e, condition, K_XOR);
    if (negated)
        condition = e->insts[condition].args[0];
    if (e->selection[condition].folded)
        return evaluate(e, condition) ^ negated;
    return test_register(e, x86_use(e, condition)) ^ negated;
}

void x86_compare(Emitter *e, KValue value)
{
    if (e->insts[value].type.lanes > 1) {
        compare_vectors(e, value);
        return;
    }
    X86Condition condition = evaluate(e, value);
    int result = ra_result(e->allocator, value);
    x86_set_general(e, result, 0);
    x86_emit(e, X86_SET, 1, 0, 0, x86_direct(result))->imm = condition;
}

/* ---- Selects ---- */

static void choose_general(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    unsigned swap = ra_reusability(e->allocator, value, inst->args[1]) >
                    ra_reusability(e->allocator, value, inst->args[2]);
    KValue kept = inst->args[2 - swap];
    int size = x86_size(inst->type);
    X86Operand other = x86_direct(x86_use(e, inst->args[1 + swap]));
    X86Condition condition = x86_test(e, inst->args[0]) ^ swap;
    int result = 0;
    if (is_zero(&e->insts[kept])) { /* the usual idiom would spoil the flags */
        result = ra_result_apart(e->allocator, value);
        x86_set_general(e, result, 0);
    } else {
        result = x86_result_over(e, value, kept);
    }
    x86_emit(e, X86_CMOV, size, result, 0, other)->imm = condition;
}

/* A scalar truth value as the first lane of a temporary mask. */
static int lane_mask(Emitter *e, KValue condition, KKind kind)
{
    if (e->selection[condition].folded)
        return compare_to_lane(e, comparison_of(e, condition));
    X86Operand truth = x86_direct(x86_use(e, condition));
    int mask = temporary_mask(e);
    if (e->has_avx512) {
        x86_emit(e, X86_KMOVW_GENERAL, 0, mask, 0, truth);
    } else {
        x86_emit(e, X86_VMOVD, 16, mask, 0, truth);
        x86_emit(e, X86_VPSLLQ, 16, 0, mask, x86_direct(mask))->imm = 8 * k_kind_bytes(kind) - 1;
    }
    return mask;
}

static void blend(Emitter *e, KValue value, int mask)
{
    static const ByWidth ops[] = {{X86_VPBLENDVB, X86_VPBLENDVB, X86_VBLENDVPS, X86_VBLENDVPD},
                                  {X86_VPBLENDMB, X86_VPBLENDMW, X86_VBLENDMPS, X86_VBLENDMPD}};
    const KInst *inst = &e->insts[value];
    X86Op op = ops[e->has_avx512][x86_width(inst->type.kind)];
    X86Inst *made = x86_binary(e, op, x86_size(inst->type), value, inst->args[2], inst->args[1]);
    if (e->has_avx512)
        made->mask = (uint8_t)mask;
    else
        made->imm = mask;
}

static void choose_mask_register(Emitter *e, KValue value, int mask)
{
    const KInst *inst = &e->insts[value];
    int chosen = temporary_mask(e);
    x86_emit(e, X86_KANDQ, 0, chosen, mask, x86_direct(x86_use(e, inst->args[1])));
    int result = x86_binary(e, X86_KANDNQ, 0, value, inst->args[0], inst->args[2])->reg;
    x86_emit(e, X86_KORQ, 0, result, result, x86_direct(chosen));
}

static void blend_by_constant(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    int imm = 0;
    for (int word = 0; word < k_type_bytes(inst->type) / 4; word++)
        imm |=
            (int)(lane_bits(&e->insts[inst->args[0]], 4 * word / k_kind_bytes(inst->type.kind)) & 1)
            << word;
    x86_binary(e, X86_VBLENDPS, x86_size(inst->type), value, inst->args[2], inst->args[1])->imm =
        imm;
}

static void choose_vector(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    KValue yes = inst->args[1], no = inst->args[2];
    int size = x86_size(inst->type), mask = x86_use(e, inst->args[0]);
    if (bank_of(&e->machine, inst->type) == BANK_MASK) {
        choose_mask_register(e, value, mask);
    } else if (e->has_avx512 && is_zero(&e->insts[no])) {
        X86Inst *made = x86_unary(e, x86_masked_move_op(inst->type.kind), size, value, yes);
        made->mask = (uint8_t)mask;
        made->zeroing = true;
    } else if (is_zero(&e->insts[no])) {
        x86_binary(e, X86_VANDPS, size, value, inst->args[0], yes);
    } else if (!e->has_avx512 && is_zero(&e->insts[yes])) {
        x86_binary(e, X86_VANDNPS, size, value, inst->args[0], no);
    } else {
        blend(e, value, mask);
    }
}

void x86_choose(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    if (is_general(inst->type))
        choose_general(e, value);
    else if (inst->type.lanes == 1)
        blend(e, value, lane_mask(e, inst->args[0], inst->type.kind));
    else if (e->selection[value].immediates & ARG0)
        blend_by_constant(e, value);
    else
        choose_vector(e, value);
}
