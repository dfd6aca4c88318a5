/* Vectors as registers: splatting a number, and taking a vector apart into halves or putting it
 * together. A vector wider than a register is a pair of narrower ones. Tuples are here too. */
#include "kernel/build/graph.h"

KValue k_tuple(KBuilder *k, KValue first, KValue second)
{
    int lanes = MAX(k_type(k, first).lanes, k_type(k, second).lanes);
    KInst inst = {.op = K_TUPLE, .type = k_type_of(K_VOID, lanes), .args = {first, second}};
    return k_new_node(k, &inst, NULL);
}

KValue k_field(KBuilder *k, KValue tuple, int field)
{
    assert(k_inst(k, tuple)->op == K_TUPLE && (field == 0 || field == 1));
    return k_inst(k, tuple)->args[field];
}

/* Adds a lane operation. Those are folded here, and only a shuffle may need expanding. */
KValue k_add_lane_op(KBuilder *k, KOp op, KType type, KValue a, KValue b, int64_t imm)
{
    KInst inst = {.op = op, .type = type, .args = {a, b}, .imm = imm};
    return k_number(k, &inst, b ? k_union(k_range(k, a), k_range(k, b)) : k_range(k, a));
}

KValue k_splat_source(KBuilder *k, KValue x)
{
    const KInst *inst = k_inst(k, x);
    switch (inst->op) {
    case K_SPLAT:
        return inst->args[0];
    case K_LOAD_SPLAT:
        return inst->args[K_ORIGIN];
    case K_CONSTANT:
        return inst->lanes ? 0 : k_bits(k, inst->type.kind, inst->imm);
    case K_PAIR:
        return inst->args[0] == inst->args[1] ? k_splat_source(k, inst->args[0]) : 0;
    default:
        return 0;
    }
}

/* Loads a value again, in another form and from `skip` bytes on; or else gives 0. The memory may
 * have changed since, so the new load goes right beside the old one. */
static KValue reload(KBuilder *k, KValue loaded, KOp op, KType type, int skip)
{
    const KNode *node = k_node(k, loaded);
    if (node->inst.op != K_LOAD || node->scope->depth < k->scope->floor->depth ||
        node->inst.imm > INT32_MAX - skip)
        return 0;
    KInst inst = node->inst;
    inst.op = op;
    inst.type = type;
    inst.imm += skip;
    inst.args[K_ORIGIN] = loaded;
    return k_takes(k, &inst) ? k_number_before(k, &inst, loaded) : 0;
}

KValue k_reload_part(KBuilder *k, KValue x, int lanes, int first)
{
    KKind kind = k_type(k, x).kind;
    if (!k->target->can.has_full_addresses)
        return 0;
    return reload(k, x, K_LOAD, k_type_of(kind, lanes), first * k_kind_bytes(kind));
}

KValue k_splat_number(KBuilder *k, KValue x, int lanes)
{
    const KInst *inst = k_inst(k, x);
    if (inst->type.lanes == lanes)
        return x;
    assert(inst->type.lanes == 1);
    KType type = k_type_of(inst->type.kind, lanes);
    if (inst->op == K_CONSTANT)
        return k_uniform(k, type, inst->imm);
    if (k_is_wide(k, type)) {
        KValue half = k_splat_number(k, x, lanes / 2);
        return k_pair(k, half, half);
    }
    x = k_use(k, x);
    KValue loaded = reload(k, x, K_LOAD_SPLAT, type, 0);
    return loaded ? loaded : k_add_lane_op(k, K_SPLAT, type, x, 0, 0);
}

KValue k_half(KBuilder *k, KValue x, bool high)
{
    const KInst *inst = k_inst(k, x);
    if (inst->op == K_PAIR)
        return k_use(k, inst->args[high]);
    if (inst->type.lanes == 1)
        return x;
    if (inst->op == K_TUPLE) {
        KValue first = k_half(k, inst->args[0], high);
        return k_tuple(k, first, k_half(k, inst->args[1], high));
    }
    KType type = k_type_of(inst->type.kind, inst->type.lanes / 2);
    assert(type.lanes > 1);
    x = k_use(k, x);
    if (inst->op == K_JOIN)
        return inst->args[high];
    if (inst->op == K_CONSTANT && inst->lanes)
        return k_vector(k, type.kind, type.lanes, inst->lanes + (high ? type.lanes : 0));
    if (inst->op == K_CONSTANT)
        return k_uniform(k, type, inst->imm);
    KValue source = k_splat_source(k, x);
    if (source)
        return k_splat_number(k, source, type.lanes);
    KValue loaded = k_reload_part(k, x, type.lanes, high ? type.lanes : 0);
    return loaded ? loaded : k_add_lane_op(k, high ? K_HIGH : K_LOW, type, x, 0, 0);
}

static KValue join_constants(KBuilder *k, const KInst *low, const KInst *high)
{
    int64_t bits[K_MAX_LANES];
    int half = low->type.lanes;
    for (int i = 0; i < half; i++) {
        bits[i] = k_constant_lane(low, i);
        bits[half + i] = k_constant_lane(high, i);
    }
    return k_vector(k, low->type.kind, 2 * half, bits);
}

/* The vector that `x` is the low or the high half of, or 0. */
static KValue whole_of(const KBuilder *k, const KInst *x, bool high)
{
    if (x->op == (high ? K_HIGH : K_LOW))
        return x->args[0];
    const KInst *origin =
        x->op == K_LOAD && x->args[K_ORIGIN] ? k_inst(k, x->args[K_ORIGIN]) : NULL;
    return origin && origin->op == K_LOAD && (origin->imm != x->imm) == high ? x->args[K_ORIGIN]
                                                                             : 0;
}

bool k_joins_freely(KBuilder *k, KValue low, KValue high)
{
    const KInst *a = k_inst(k, low);
    const KInst *b = k_inst(k, high);
    KValue whole = whole_of(k, a, false);
    return (whole && whole == whole_of(k, b, true)) || (low == high && k_splat_source(k, low)) ||
           (a->op == K_CONSTANT && b->op == K_CONSTANT);
}

KValue k_join_alike(KBuilder *k, KValue low, KValue high)
{
    KType half = k_type(k, low);
    KType type = k_type_of(half.kind, 2 * half.lanes);
    if (k_is_wide(k, type))
        return k_pair(k, low, high);
    const KInst *a = k_inst(k, low);
    const KInst *b = k_inst(k, high);
    KValue whole = whole_of(k, a, false);
    if (whole && whole == whole_of(k, b, true))
        return whole;
    if (a->op == K_CONSTANT && b->op == K_CONSTANT)
        return join_constants(k, a, b);
    KValue source = low == high ? k_splat_source(k, low) : 0;
    return source ? k_splat_number(k, source, type.lanes)
                  : k_add_lane_op(k, K_JOIN, type, low, high, 0);
}
