/* The range of an instruction, from those of its operands. A range holds wherever its value is
 * defined: none comes from a branch's condition, so none can leak out of the branch. */
#include "kernel/build/graph.h"

static KRange between(int64_t a, int64_t b)
{
    return (KRange){MIN(a, b), MAX(a, b)};
}

static bool multiply(KRange a, KRange b, KRange *out)
{
    int64_t corner[4];
    if (__builtin_mul_overflow(a.low, b.low, &corner[0]) ||
        __builtin_mul_overflow(a.low, b.high, &corner[1]) ||
        __builtin_mul_overflow(a.high, b.low, &corner[2]) ||
        __builtin_mul_overflow(a.high, b.high, &corner[3]))
        return false;
    *out = k_union(between(corner[0], corner[1]), between(corner[2], corner[3]));
    return true;
}

static bool is_shift_count(KKind kind, KRange count)
{
    return count.low >= 0 && count.high < k_kind_bits(kind);
}

/* The range without wrapping, if that fits the kind. */
static bool exact_range(KOp op, KKind kind, KRange a, KRange b, KRange *out)
{
    bool fits = false;
    if (op == K_ADD)
        fits = !__builtin_add_overflow(a.low, b.low, &out->low) &&
               !__builtin_add_overflow(a.high, b.high, &out->high);
    else if (op == K_SUB)
        fits = !__builtin_sub_overflow(a.low, b.high, &out->low) &&
               !__builtin_sub_overflow(a.high, b.low, &out->high);
    else if (op == K_MUL)
        fits = multiply(a, b, out);
    else if (op == K_SHL && is_shift_count(kind, b) && b.high < 63)
        fits = multiply(a, (KRange){(int64_t)1 << b.low, (int64_t)1 << b.high}, out);
    return fits && k_range_within(*out, k_full_range(kind));
}

bool k_cannot_wrap(const KBuilder *k, const KInst *inst)
{
    KRange range;
    return exact_range(inst->op, inst->type.kind, k_range(k, inst->args[0]),
                       k_range(k, inst->args[1]), &range);
}

static KRange shift_right_range(KOp op, KKind kind, KRange a, KRange b)
{
    if (!is_shift_count(kind, b))
        return k_full_range(kind);
    if (op == K_SAR || a.low >= 0)
        return k_union(between(a.low >> b.low, a.low >> b.high),
                       between(a.high >> b.low, a.high >> b.high));
    return b.low ? (KRange){0, (int64_t)(k_unsigned(kind, -1) >> b.low)} : k_full_range(kind);
}

static KRange bitwise_range(KOp op, KKind kind, KRange a, KRange b)
{
    if (op == K_AND || op == K_UMIN) {
        if (a.low >= 0 && b.low >= 0)
            return (KRange){op == K_UMIN ? MIN(a.low, b.low) : 0, MIN(a.high, b.high)};
        if (a.low >= 0 || b.low >= 0)
            return (KRange){0, a.low >= 0 ? a.high : b.high};
    } else if (op == K_AND_NOT && a.low >= 0) {
        return (KRange){0, a.high};
    } else if (a.low >= 0 && b.low >= 0) {
        if (op == K_UMAX)
            return (KRange){MAX(a.low, b.low), MAX(a.high, b.high)};
        uint64_t limit = (uint64_t)1 << k_bit_length((uint64_t)(a.high | b.high));
        return (KRange){0, (int64_t)(limit - 1)};
    }
    return k_full_range(kind);
}

static KRange division_range(KOp op, KKind kind, KRange a, KRange b)
{
    bool is_signed = op == K_SDIV || op == K_SREM;
    bool remainder = op == K_SREM || op == K_UREM;
    if (b.low < 0 || b.high == 0)
        return k_full_range(kind);
    if (!is_signed && a.low < 0)
        return remainder ? (KRange){0, b.high - 1} : k_full_range(kind);
    if (remainder)
        return (KRange){a.low < 0 ? MAX(a.low, 1 - b.high) : 0,
                        a.high > 0 ? MIN(a.high, b.high - 1) : 0};
    int64_t least = MAX(b.low, 1);
    return k_union(between(a.low / least, a.low / b.high),
                   between(a.high / least, a.high / b.high));
}

static KRange truth(bool always, bool never)
{
    return (KRange){always, !never};
}

/* The range as unsigned numbers, moved down so that they compare as signed ones. */
static KRange unsigned_order(KRange range)
{
    if (range.low < 0 && range.high >= 0)
        return k_full_range(K_I64);
    return (KRange){range.low ^ INT64_MIN, range.high ^ INT64_MIN};
}

static KRange compare_range(KPredicate predicate, KRange a, KRange b)
{
    if (k_is_unsigned(predicate)) {
        a = unsigned_order(a);
        b = unsigned_order(b);
    }
    bool apart = a.high < b.low || b.high < a.low;
    switch (predicate) {
    case K_EQ:
        return truth(false, apart);
    case K_NE:
        return truth(apart, false);
    case K_LT:
    case K_BELOW:
        return truth(a.high < b.low, a.low >= b.high);
    case K_LE:
    case K_BELOW_EQ:
        return truth(a.high <= b.low, a.low > b.high);
    case K_GT:
    case K_ABOVE:
        return truth(a.low > b.high, a.high <= b.low);
    case K_GE:
    case K_ABOVE_EQ:
        return truth(a.low >= b.high, a.high < b.low);
    default:
        return truth(false, true);
    }
}

static KRange unary_range(KOp op, KKind from, KKind kind, KRange a)
{
    KRange full = k_full_range(kind);
    switch (op) {
    case K_NEG:
        return a.low > full.low ? (KRange){-a.high, -a.low} : full;
    case K_ABS:
        return a.low > full.low ? (KRange){MAX(MAX(a.low, -a.high), 0), MAX(a.high, -a.low)} : full;
    case K_POPCOUNT:
    case K_CLZ:
        return (KRange){0, k_kind_bits(kind)};
    case K_SEXT:
        return a;
    case K_ZEXT:
        return a.low >= 0 ? a : k_unsigned_range(from);
    case K_NARROW:
        return k_range_within(a, full) ? a : full;
    default:
        return full;
    }
}

static KRange binary_range(KOp op, KKind kind, KRange a, KRange b)
{
    KRange range;
    switch (op) {
    case K_MIN:
        return (KRange){MIN(a.low, b.low), MIN(a.high, b.high)};
    case K_MAX:
        return (KRange){MAX(a.low, b.low), MAX(a.high, b.high)};
    case K_AND:
    case K_OR:
    case K_XOR:
    case K_AND_NOT:
    case K_UMIN:
    case K_UMAX:
        return bitwise_range(op, kind, a, b);
    case K_SHR:
    case K_SAR:
        return shift_right_range(op, kind, a, b);
    case K_SDIV:
    case K_UDIV:
    case K_SREM:
    case K_UREM:
        return division_range(op, kind, a, b);
    default:
        return exact_range(op, kind, a, b, &range) ? range : k_full_range(kind);
    }
}

KRange k_infer_range(const KBuilder *k, const KInst *inst)
{
    KKind kind = inst->type.kind;
    const KValue *args = inst->args;
    if (inst->op == K_COMPARE && k_kind_is_integer(k_type(k, args[0]).kind))
        return compare_range((KPredicate)inst->imm, k_range(k, args[0]), k_range(k, args[1]));
    if (!k_kind_is_integer(kind))
        return k_full_range(kind);
    if (inst->op == K_SELECT)
        return k_union(k_range(k, args[1]), k_range(k, args[2]));
    if (!args[1])
        return unary_range(inst->op, k_type(k, args[0]).kind, kind, k_range(k, args[0]));
    return binary_range(inst->op, kind, k_range(k, args[0]), k_range(k, args[1]));
}

/* Returns `rest` such that value == rest + *term, perhaps with wrapping. */
static KValue without_term(const KBuilder *k, KValue value, int64_t *term)
{
    const KInst *sum = k_inst(k, value);
    return sum->op == K_ADD && k_is_constant(k, sum->args[1], term) ? sum->args[0] : value;
}

KValue k_split_wrap(const KBuilder *k, KValue value, int64_t *size)
{
    const KInst *select = k_inst(k, value);
    select = select->op == K_SEXT ? k_inst(k, select->args[0]) : select;
    *size = 0;
    if (select->op != K_SELECT)
        return value;
    KValue x = select->args[2];
    const KInst *test = k_inst(k, select->args[0]);
    int64_t bound = 1, term = 0, wrapped_term = 0;
    if (test->op != K_COMPARE || test->imm != K_LT || test->args[0] != x ||
        !k_is_constant(k, test->args[1], &bound) || bound != 0 || k_type_bytes(select->type) < 4 ||
        without_term(k, x, &term) != without_term(k, select->args[1], &wrapped_term))
        return value;
    int64_t added =
        k_normalize(select->type.kind, (int64_t)((uint64_t)wrapped_term - (uint64_t)term));
    *size = MAX(added, 0);
    return added > 0 ? x : value;
}

KValue k_split_offset(const KBuilder *k, KValue value, int64_t *offset)
{
    const KNode *node = k_node(k, value);
    const KInst *inst = &node->inst;
    *offset = 0;
    if (inst->type.lanes != 1 || (inst->type.kind != K_I32 && inst->type.kind != K_I64))
        return value;
    if (k_is_constant(k, value, offset))
        return inst->type.kind == K_I32 ? k->zero32 : k->zero64;
    /* A kernel takes its host's values whole, so that it does not depend on their offsets. */
    if (inst->op == K_ADD && node->scope->routine == k->routine && k_cannot_wrap(k, inst) &&
        k_is_constant(k, inst->args[1], offset))
        return inst->args[0];
    return value;
}
