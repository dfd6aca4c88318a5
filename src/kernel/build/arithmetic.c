/* Arithmetic on any type: brings operands to one type, and splits them into registers. */
#include "kernel/build/graph.h"

static KPredicate swap_predicate(KPredicate predicate)
{
    static const KPredicate swapped[] = {
        [K_EQ] = K_EQ,
        [K_NE] = K_NE,
        [K_LT] = K_GT,
        [K_LE] = K_GE,
        [K_GT] = K_LT,
        [K_GE] = K_LE,
        [K_BELOW] = K_ABOVE,
        [K_BELOW_EQ] = K_ABOVE_EQ,
        [K_ABOVE] = K_BELOW,
        [K_ABOVE_EQ] = K_BELOW_EQ,
        [K_UNORDERED] = K_UNORDERED,
    };
    return swapped[predicate];
}

/* A constant goes right. Otherwise the older operand goes left, so that a + b meets b + a. */
static void order_operands(const KBuilder *k, KInst *inst)
{
    bool extremum = (inst->op == K_MIN || inst->op == K_MAX) && k_kind_is_integer(inst->type.kind);
    bool commutes = k_op_info[inst->op].traits & K_COMMUTES || extremum;
    if (!commutes && inst->op != K_COMPARE)
        return;
    KValue a = inst->args[0];
    KValue b = inst->args[1];
    if (k_is_any_constant(k, b) || !(k_is_any_constant(k, a) || (commutes && a > b)))
        return;
    inst->args[0] = b;
    inst->args[1] = a;
    if (inst->op == K_COMPARE)
        inst->imm = swap_predicate((KPredicate)inst->imm);
}

/* Says in `imm` what the choice of instructions depends on. */
static void describe_operands(const KBuilder *k, KInst *inst)
{
    if (k_op_is(inst->op, K_SHIFTS))
        inst->imm = k_is_constant(k, inst->args[1], NULL);
    if (inst->op != K_NARROW)
        return;
    KRange range = k_range(k, inst->args[0]);
    inst->imm = k_range_within(range, k_full_range(inst->type.kind))       ? K_FITS_SIGNED
                : k_range_within(range, k_unsigned_range(inst->type.kind)) ? K_FITS_UNSIGNED
                                                                           : K_MAY_WRAP;
}

KValue k_build(KBuilder *k, KInst inst)
{
    KValue value = k_fold(k, &inst);
    if (value)
        return value;
    order_operands(k, &inst);
    if (inst.type.lanes > 1)
        describe_operands(k, &inst);
    KRange range = k_infer_range(k, &inst);
    if (range.low == range.high)
        return k_uniform(k, inst.type, range.low);
    value = k->simplify(k, &inst);
    if (!value && k_takes(k, &inst))
        return k_number(k, &inst, range);
    if (!value)
        value = k->expand(k, &inst);

    /* The steps of a rewrite may lose what was plain from the whole. */
    KNode *node = k_node(k, value);
    assert(k_same_type(node->inst.type, inst.type));
    node->range = (KRange){MAX(node->range.low, range.low), MIN(node->range.high, range.high)};
    return value;
}

/* Whether two halves are the same arithmetic on the halves of some vectors. */
static bool are_twins(KBuilder *k, KValue low, KValue high, int depth)
{
    const KInst *a = k_inst(k, low);
    const KInst *b = k_inst(k, high);
    if (k_joins_freely(k, low, high))
        return true;
    if (depth == 0 || a->op != b->op || !k_same_type(a->type, b->type) ||
        !(k_op_is(a->op, K_ON_INTEGERS) || a->op == K_SEXT || a->op == K_ZEXT))
        return false;
    for (int i = 0; i < k_op_info[a->op].arg_count; i++)
        if (!k_same_type(k_type(k, a->args[i]), k_type(k, b->args[i])) ||
            !are_twins(k, a->args[i], b->args[i], depth - 1))
            return false;
    return true;
}

static KValue join_twins(KBuilder *k, KValue low, KValue high)
{
    if (k_joins_freely(k, low, high))
        return k_join_alike(k, low, high);
    KInst inst = *k_inst(k, low);
    inst.type.lanes *= 2;
    for (int i = 0; i < k_op_info[inst.op].arg_count; i++)
        inst.args[i] = join_twins(k, inst.args[i], k_inst(k, high)->args[i]);
    return k_build(k, inst);
}

/* Builds an op that works lane by lane, on operands with the result's number of lanes. */
static KValue build_lanewise(KBuilder *k, KInst inst)
{
    if (inst.type.lanes == 1 ||
        (!k_is_wide(k, inst.type) && !k_is_wide(k, k_type(k, inst.args[0]))))
        return k_build(k, inst);
    KValue halves[2];
    for (int high = 0; high < 2; high++) {
        KInst half = inst;
        half.type.lanes /= 2;
        for (int i = 0; i < k_op_info[inst.op].arg_count; i++)
            half.args[i] = k_half(k, inst.args[i], high);
        halves[high] = build_lanewise(k, half);
    }
    /* Narrowing may have moved arithmetic into half a register, and now there is a whole one. */
    if (inst.op == K_NARROW && !k_is_wide(k, inst.type) &&
        are_twins(k, halves[0], halves[1], K_NARROWING_DEPTH))
        return join_twins(k, halves[0], halves[1]);
    return k_join_alike(k, halves[0], halves[1]);
}

/* ---- Bringing operands to one type ---- */

KValue k_mask_to_integer(KBuilder *k, KValue mask)
{
    KKind kind = k_integer_kind(k_type(k, mask).kind);
    KValue ones = k_bits(k, kind, -1);
    return k_select(k, mask, ones, k_bits(k, kind, 0));
}

KValue k_integer_to_mask(KBuilder *k, KValue x)
{
    return k_compare(k, K_LT, x, k_bits(k, k_type(k, x).kind, 0));
}

KValue k_coerce(KBuilder *k, KValue x, KType type)
{
    KType from = k_type(k, x);
    if (k_same_type(from, type))
        return k_use(k, x);
    bool masks = k_kind_is_mask(from.kind) && k_kind_is_mask(type.kind);
    if ((from.kind != type.kind && !masks) || (from.lanes != type.lanes && from.lanes != 1))
        arena_failf(k->arena, ERROR_INTERNAL,
                    "a kernel value of kind %d and %d lanes is used as kind %d and %d lanes",
                    from.kind, from.lanes, type.kind, type.lanes);
    if (!masks)
        return k_splat_number(k, x, type.lanes);
    if (from.lanes > 1)
        return k_convert(k, K_MASK_RESIZE, type.kind, x);
    KValue integer = k_resize(k, k_integer_kind(type.kind), k_mask_to_integer(k, x), true);
    return k_integer_to_mask(k, k_splat_number(k, integer, type.lanes));
}

KType k_common_type(const KBuilder *k, KValue a, KValue b)
{
    KType first = k_type(k, a);
    KType second = k_type(k, b);
    if (first.lanes != second.lanes)
        return first.lanes > second.lanes ? first : second;
    if (first.kind == second.kind || !k_kind_is_mask(first.kind))
        return first;
    /* Of two masks, a constant resizes for nothing, and otherwise the narrow one is less work. */
    if (k_is_constant(k, a, NULL) || k_is_constant(k, b, NULL))
        return k_is_constant(k, a, NULL) ? second : first;
    return k_kind_bytes(first.kind) < k_kind_bytes(second.kind) ? first : second;
}

/* ---- The operations ---- */

KValue k_unary(KBuilder *k, KOp op, KValue x)
{
    return build_lanewise(k, (KInst){.op = op, .type = k_type(k, x), .args = {k_use(k, x)}});
}

KValue k_binary(KBuilder *k, KOp op, KValue a, KValue b)
{
    KInst inst = {.op = op, .type = k_common_type(k, a, b)};
    inst.args[0] = k_coerce(k, a, inst.type);
    inst.args[1] = k_coerce(k, b, inst.type);
    return build_lanewise(k, inst);
}

KValue k_with(KBuilder *k, KOp op, KValue x, int64_t bits)
{
    return k_binary(k, op, x, k_uniform(k, k_type(k, x), bits));
}

KValue k_ternary(KBuilder *k, KOp op, KValue a, KValue b, KValue c)
{
    KInst inst = {.op = op, .type = k_common_type(k, a, b)};
    inst.type.lanes = MAX(inst.type.lanes, k_type(k, c).lanes);
    inst.args[0] = k_coerce(k, a, inst.type);
    inst.args[1] = k_coerce(k, b, inst.type);
    inst.args[2] = k_coerce(k, c, inst.type);
    return build_lanewise(k, inst);
}

KValue k_fma(KBuilder *k, KValue a, KValue b, KValue c)
{
    return k_ternary(k, K_FMA, a, b, c);
}

/* In C it is not folded, since the machine might round another copy of it differently. */
KValue k_multiply_add(KBuilder *k, KValue a, KValue b, KValue c)
{
    if (!k->target->can.may_split_fma)
        return k_fma(k, a, b, c);
    KInst inst = {.op = K_FMA, .type = k_type(k, a), .args = {a, b, c}, .imm = true};
    for (int i = 0; i < k_op_info[K_FMA].arg_count; i++)
        inst.args[i] = k_coerce(k, inst.args[i], inst.type);
    return k_number(k, &inst, k_full_range(inst.type.kind));
}

KValue k_not(KBuilder *k, KValue x)
{
    return k_with(k, K_XOR, x, -1);
}

KValue k_compare(KBuilder *k, KPredicate predicate, KValue a, KValue b)
{
    KType type = k_common_type(k, a, b);
    a = k_coerce(k, a, type);
    b = k_coerce(k, b, type);
    if (k_kind_is_mask(type.kind)) {
        a = k_unary(k, K_NEG, k_mask_to_integer(k, a));
        b = k_unary(k, K_NEG, k_mask_to_integer(k, b));
    }
    return build_lanewise(
        k, (KInst){.op = K_COMPARE, .type = k_mask_type(type), .args = {a, b}, .imm = predicate});
}

KValue k_select(KBuilder *k, KValue mask, KValue a, KValue b)
{
    if (k_inst(k, a)->op == K_TUPLE) {
        KValue first = k_select(k, mask, k_field(k, a, 0), k_field(k, b, 0));
        return k_tuple(k, first, k_select(k, mask, k_field(k, a, 1), k_field(k, b, 1)));
    }
    KInst inst = {.op = K_SELECT, .type = k_common_type(k, a, b)};
    if (k_kind_is_mask(inst.type.kind)) {
        KValue taken = k_binary(k, K_AND, a, mask);
        return k_binary(k, K_OR, taken, k_binary(k, K_AND_NOT, b, mask));
    }
    inst.type.lanes = MAX(inst.type.lanes, k_type(k, mask).lanes);
    inst.args[0] = k_coerce(k, mask, k_mask_type(inst.type));
    inst.args[1] = k_coerce(k, a, inst.type);
    inst.args[2] = k_coerce(k, b, inst.type);
    return build_lanewise(k, inst);
}

/* A vector whose width must change by steps takes each step whole, so that two registers at a time
 * are packed into one. */
static KValue take_first_step(KBuilder *k, const KInst *resize)
{
    KType from = k_type(k, resize->args[0]);
    int bytes = k_kind_bytes(from.kind), to = k_kind_bytes(resize->type.kind);
    if ((to <= 2 * bytes && bytes <= 2 * to) || k_takes(k, resize))
        return 0;
    KKind next = k_integer_of_size(to > bytes ? 2 * bytes : bytes / 2);
    return k_convert(k, resize->op, k_kind_is_mask(from.kind) ? k_mask_kind(next) : next,
                     resize->args[0]);
}

KValue k_convert(KBuilder *k, KOp op, KKind to, KValue x)
{
    KType from = k_type(k, x);
    if (op == K_MASK_RESIZE && from.lanes == 1)
        return x;
    if (from.kind == to)
        return x;
    KInst inst = {.op = op, .type = k_type_of(to, from.lanes), .args = {k_use(k, x)}};
    KValue nearer = from.lanes > 1 ? take_first_step(k, &inst) : 0;
    return nearer ? k_convert(k, op, to, nearer) : build_lanewise(k, inst);
}

KValue k_resize(KBuilder *k, KKind to, KValue x, bool is_signed)
{
    bool narrows = k_kind_bytes(to) < k_kind_bytes(k_type(k, x).kind);
    return k_convert(k, narrows ? K_NARROW : is_signed ? K_SEXT : K_ZEXT, to, x);
}

KValue k_widen(KBuilder *k, KValue x)
{
    return k_coerce(k, k_convert(k, K_SEXT, K_I64, x), k_type_of(K_I64, 1));
}
