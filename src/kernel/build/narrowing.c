/* Moves a narrowing of vectors ahead of the arithmetic that it follows, if the operands of that
 * were widened in the first place. Narrow lanes then do the work, and more of them fit a register:
 *
 *     narrow(shr(add(zext a, zext b), 1))    ->    shr(add(a, b), 1)    if the sum fits
 */
#include "kernel/build/graph.h"

static bool fits(const KBuilder *k, KValue x, KRange bounds)
{
    return k_range_within(k_range(k, x), bounds);
}

/* Whether the operation gives the low bits of its result from the low bits of its operands. */
static bool commutes_with_narrowing(const KBuilder *k, const KInst *inst, KKind kind)
{
    KRange counts = {0, k_kind_bits(kind) - 1};
    switch (inst->op) {
    case K_ADD:
    case K_SUB:
    case K_MUL:
    case K_NEG:
    case K_AND:
    case K_OR:
    case K_XOR:
    case K_AND_NOT:
        return true;
    case K_SHL:
        return fits(k, inst->args[1], counts);
    case K_SHR:
        return fits(k, inst->args[1], counts) && fits(k, inst->args[0], k_unsigned_range(kind));
    case K_SAR:
        return fits(k, inst->args[1], counts) && fits(k, inst->args[0], k_full_range(kind));
    case K_ABS:
    case K_MIN:
    case K_MAX:
        return fits(k, inst->args[0], k_full_range(kind)) &&
               (!inst->args[1] || fits(k, inst->args[1], k_full_range(kind)));
    default:
        return false;
    }
}

static bool narrows_freely(KBuilder *k, KValue x, KKind kind, int depth)
{
    const KInst *inst = k_inst(k, x);
    if (inst->op == K_CONSTANT || k_splat_source(k, x))
        return true;
    if (inst->op == K_SEXT || inst->op == K_ZEXT)
        return k_kind_bytes(k_type(k, inst->args[0]).kind) <= k_kind_bytes(kind);
    if (depth == 0 || !commutes_with_narrowing(k, inst, kind))
        return false;
    KInst narrow = *inst;
    narrow.type.kind = kind;
    return k_takes(k, &narrow) && narrows_freely(k, inst->args[0], kind, depth - 1) &&
           (!inst->args[1] || narrows_freely(k, inst->args[1], kind, depth - 1));
}

static KValue narrowed(KBuilder *k, KValue x, KType type)
{
    KInst inst = *k_inst(k, x);
    KValue scalar = k_splat_source(k, x);
    if (scalar)
        return k_splat(k, k_convert(k, K_NARROW, type.kind, scalar), type.lanes);
    if (inst.op == K_CONSTANT)
        return k_convert(k, K_NARROW, type.kind, x);
    if (inst.op == K_SEXT || inst.op == K_ZEXT)
        return k_convert(k, inst.op, type.kind, inst.args[0]);
    inst.type = type;
    for (int i = 0; i < k_op_info[inst.op].arg_count; i++)
        inst.args[i] = narrowed(k, inst.args[i], type);
    return k_build(k, inst);
}

KValue k_narrow_operands(KBuilder *k, const KInst *inst)
{
    bool pays = inst->type.lanes > 1 &&
                narrows_freely(k, inst->args[0], inst->type.kind, K_NARROWING_DEPTH - 1);
    return pays ? narrowed(k, inst->args[0], inst->type) : 0;
}
