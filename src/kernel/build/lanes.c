/* Moves lanes between scalars and vectors of any kind and width. */
#include "kernel/build/graph.h"

enum { MAX_PIECES = K_MAX_LANES * 8 / K_BLOCK_BYTES };

KValue k_splat(KBuilder *k, KValue x, int lanes)
{
    const KInst *inst = k_inst(k, x);
    if (inst->op == K_TUPLE) {
        KValue first = k_splat(k, inst->args[0], lanes);
        return k_tuple(k, first, k_splat(k, inst->args[1], lanes));
    }
    bool is_truth = k_kind_is_mask(inst->type.kind) && inst->op != K_CONSTANT;
    if (is_truth && inst->type.lanes != lanes)
        return k_coerce(k, x, k_type_of(inst->type.kind, lanes));
    return k_splat_number(k, x, lanes);
}

/* A lane of a load, or of its extension, is loaded by itself; or else this gives 0. */
static KValue extract_from_memory(KBuilder *k, KValue x, int lane)
{
    const KInst *inst = k_inst(k, x);
    if (inst->op != K_SEXT && inst->op != K_ZEXT)
        return k_reload_part(k, x, 1, lane);
    KValue narrow = k_reload_part(k, inst->args[0], 1, lane);
    return narrow ? k_convert(k, inst->op, inst->type.kind, narrow) : 0;
}

KValue k_extract(KBuilder *k, KValue x, int lane)
{
    const KInst *inst = k_inst(k, x);
    if (inst->type.lanes == 1)
        return x;
    if (inst->op == K_TUPLE) {
        KValue first = k_extract(k, inst->args[0], lane);
        return k_tuple(k, first, k_extract(k, inst->args[1], lane));
    }
    assert(lane >= 0 && lane < inst->type.lanes);
    int half = inst->type.lanes / 2;
    if (inst->op == K_CONSTANT)
        return k_bits(k, inst->type.kind, k_constant_lane(inst, lane));
    if (inst->op == K_PAIR)
        return k_extract(k, inst->args[lane >= half], lane % half);
    x = k_use(k, x);
    if (k_kind_is_mask(inst->type.kind))
        return k_integer_to_mask(k, k_extract(k, k_mask_to_integer(k, x), lane));
    KValue source = k_splat_source(k, x);
    if (source)
        return source;
    if (inst->op == K_INSERT)
        return inst->imm == lane ? inst->args[1] : k_extract(k, inst->args[0], lane);
    KValue loaded = extract_from_memory(k, x, lane);
    if (loaded)
        return loaded;
    /* Going through the half lets all of its lanes share the one costly move. */
    if (k_type_bytes(inst->type) > K_BLOCK_BYTES)
        return k_extract(k, k_half(k, x, lane >= half), lane % half);
    return k_add_lane_op(k, K_EXTRACT, k_type_of(inst->type.kind, 1), x, 0, lane);
}

/* The vector that `scalars` are the lanes of, in order, or 0. */
static KValue extracted_from(const KBuilder *k, int lanes, const KValue *scalars)
{
    KValue vector = k_inst(k, scalars[0])->args[0];
    for (int i = 0; i < lanes; i++) {
        const KInst *inst = k_inst(k, scalars[i]);
        if (inst->op != K_EXTRACT || inst->args[0] != vector || inst->imm != i)
            return 0;
    }
    return k_type(k, vector).lanes == lanes && k_is_visible(k, vector) ? vector : 0;
}

static KValue insert_lanes(KBuilder *k, KType type, const KValue *scalars)
{
    KValue vector = extracted_from(k, type.lanes, scalars);
    if (vector)
        return vector;
    vector = k_splat(k, scalars[0], type.lanes);
    for (int i = 1; i < type.lanes; i++)
        if (scalars[i] != scalars[0])
            vector = k_add_lane_op(k, K_INSERT, type, vector, k_use(k, scalars[i]), i);
    return vector;
}

static KValue tuple_from_lanes(KBuilder *k, int lanes, const KValue *tuples)
{
    KValue fields[2];
    for (int field = 0; field < 2; field++) {
        KValue scalars[K_MAX_LANES] = {0};
        for (int i = 0; i < lanes; i++)
            scalars[i] = k_field(k, tuples[i], field);
        fields[field] = k_from_lanes(k, lanes, scalars);
    }
    return k_tuple(k, fields[0], fields[1]);
}

static KValue mask_from_lanes(KBuilder *k, int lanes, const KValue *truths)
{
    KValue scalars[K_MAX_LANES] = {0};
    for (int i = 0; i < lanes; i++)
        scalars[i] = k_mask_to_integer(k, truths[i]);
    return k_integer_to_mask(k, k_from_lanes(k, lanes, scalars));
}

KValue k_from_lanes(KBuilder *k, int lanes, const KValue *scalars)
{
    int64_t bits[K_MAX_LANES];
    bool same = true;
    bool constant = true;
    for (int i = 0; i < lanes; i++) {
        assert(k_type(k, scalars[i]).lanes == 1);
        same &= scalars[i] == scalars[0];
        constant = constant && k_is_constant(k, scalars[i], &bits[i]);
    }
    KType type = k_type_of(k_type(k, scalars[0]).kind, lanes);
    if (same)
        return k_splat(k, scalars[0], lanes);
    if (constant)
        return k_vector(k, type.kind, lanes, bits);
    if (type.kind == K_VOID)
        return tuple_from_lanes(k, lanes, scalars);
    if (k_kind_is_mask(type.kind))
        return mask_from_lanes(k, lanes, scalars);
    if (k_type_bytes(type) <= K_BLOCK_BYTES)
        return insert_lanes(k, type, scalars);
    KValue low = k_from_lanes(k, lanes / 2, scalars);
    return k_join(k, low, k_from_lanes(k, lanes / 2, scalars + lanes / 2));
}

KValue k_join(KBuilder *k, KValue low, KValue high)
{
    if (k_inst(k, low)->op == K_TUPLE) {
        int lanes = k_common_type(k, low, high).lanes;
        low = k_splat(k, low, lanes);
        high = k_splat(k, high, lanes);
        KValue first = k_join(k, k_field(k, low, 0), k_field(k, high, 0));
        return k_tuple(k, first, k_join(k, k_field(k, low, 1), k_field(k, high, 1)));
    }
    KType half = k_common_type(k, low, high);
    assert(half.lanes > 1);
    low = k_coerce(k, low, half);
    return k_join_alike(k, low, k_coerce(k, high, half));
}

/* ---- Shuffles ---- */

static KValue shuffle_registers(KBuilder *k, KValue a, KValue b, const int64_t *picks)
{
    KInst inst = {.op = K_SHUFFLE, .type = k_type(k, a), .args = {a, b}, .lanes = picks};
    int lanes = inst.type.lanes;
    bool identity = true;
    for (int i = 0; i < lanes; i++)
        identity &= picks[i] == i;
    if (identity || (a == b && k_splat_source(k, a)))
        return a;
    const KInst *inner = k_inst(k, a);
    if (a == b && inner->op == K_SHUFFLE && inner->args[0] == inner->args[1]) {
        int64_t both[K_MAX_LANES] = {0};
        for (int i = 0; i < lanes; i++)
            both[i] = inner->lanes[picks[i]];
        return shuffle_registers(k, inner->args[0], inner->args[0], both);
    }
    bool constant = k_inst(k, a)->op == K_CONSTANT && k_inst(k, b)->op == K_CONSTANT;
    if (!constant && k_takes(k, &inst))
        return k_number(k, &inst, k_union(k_range(k, a), k_range(k, b)));
    KValue scalars[K_MAX_LANES] = {0};
    for (int i = 0; i < lanes; i++)
        scalars[i] = k_extract(k, picks[i] < lanes ? a : b, (int)(picks[i] % lanes));
    return k_from_lanes(k, lanes, scalars);
}

KValue k_pick_lanes(KBuilder *k, const KValue *sources, const int64_t *picks)
{
    int lanes = k_type(k, sources[0]).lanes;
    KValue from[K_MAX_LANES] = {0};
    for (int i = 0; i < lanes; i++)
        from[i] = sources[picks[i] / lanes];

    /* Each round merges one more source into `result`. Lanes not yet filled stay in place. */
    KValue result = from[0];
    int64_t step[K_MAX_LANES] = {0};
    for (int i = 0; i < lanes; i++) {
        step[i] = from[i] == result ? picks[i] % lanes : i;
        from[i] = from[i] == result ? 0 : from[i];
    }
    for (int first = 1; first < lanes; first++) {
        KValue source = from[first];
        if (!source)
            continue;
        for (int i = first; i < lanes; i++) {
            step[i] = from[i] == source ? lanes + picks[i] % lanes : step[i];
            from[i] = from[i] == source ? 0 : from[i];
        }
        result = shuffle_registers(k, result, source, step);
        for (int i = 0; i < lanes; i++)
            step[i] = i;
    }
    return shuffle_registers(k, result, result, step);
}

static int list_registers(KBuilder *k, KValue x, KValue *out)
{
    const KInst *inst = k_inst(k, x);
    if (inst->op != K_PAIR) {
        *out = k_use(k, x);
        return 1;
    }
    int count = list_registers(k, inst->args[0], out);
    return count + list_registers(k, inst->args[1], out + count);
}

static KValue pick_wide(KBuilder *k, int lanes, const KValue *sources, const int64_t *picks)
{
    if (lanes == k_type(k, sources[0]).lanes)
        return k_pick_lanes(k, sources, picks);
    KValue low = pick_wide(k, lanes / 2, sources, picks);
    return k_pair(k, low, pick_wide(k, lanes / 2, sources, picks + lanes / 2));
}

KValue k_shuffle(KBuilder *k, KValue a, KValue b, const int64_t *lanes)
{
    KType type = k_common_type(k, a, b);
    if (type.kind == K_VOID) {
        a = k_splat(k, a, type.lanes);
        b = k_splat(k, b, type.lanes);
        KValue first = k_shuffle(k, k_field(k, a, 0), k_field(k, b, 0), lanes);
        return k_tuple(k, first, k_shuffle(k, k_field(k, a, 1), k_field(k, b, 1), lanes));
    }
    if (type.lanes == 1)
        return lanes[0] ? b : a;
    a = k_coerce(k, a, type);
    b = k_coerce(k, b, type);
    if (k_kind_is_mask(type.kind)) {
        a = k_mask_to_integer(k, a);
        return k_integer_to_mask(k, k_shuffle(k, a, k_mask_to_integer(k, b), lanes));
    }
    KValue sources[2 * MAX_PIECES];
    int count = list_registers(k, a, sources);
    list_registers(k, b, sources + count);
    return pick_wide(k, type.lanes, sources, lanes);
}

KValue k_recast(KBuilder *k, KKind kind, KValue x)
{
    const KInst *inst = k_inst(k, x);
    int bytes = k_kind_bytes(inst->type.kind);
    if (bytes == k_kind_bytes(kind))
        return k_convert(k, K_BITCAST, kind, x);
    int lanes = k_type_bytes(inst->type) / k_kind_bytes(kind);
    assert(inst->type.lanes > 1 && lanes > 1 && lanes <= K_MAX_LANES);
    if (inst->op == K_PAIR) {
        KValue low = k_recast(k, kind, inst->args[0]);
        return k_pair(k, low, k_recast(k, kind, inst->args[1]));
    }
    if (inst->op == K_RECAST)
        return k_recast(k, kind, inst->args[0]);
    KInst recast = {.op = K_RECAST, .type = k_type_of(kind, lanes), .args = {k_use(k, x)}};
    if (inst->op != K_CONSTANT)
        return k_number(k, &recast, k_full_range(kind));
    int64_t bits[K_MAX_LANES] = {0};
    for (int i = 0; i < k_type_bytes(inst->type); i++) {
        uint64_t byte = (uint64_t)k_constant_lane(inst, i / bytes) >> 8 * (i % bytes) & 0xff;
        bits[i / k_kind_bytes(kind)] |= (int64_t)(byte << 8 * (i % k_kind_bytes(kind)));
    }
    return k_vector(k, kind, lanes, bits);
}

/* ---- Tests of masks ---- */

/* The same mask with lanes so wide that it fills a block. */
static KValue fill_block(KBuilder *k, KValue mask)
{
    KType type = k_type(k, mask);
    if (k_type_bytes(type) >= K_BLOCK_BYTES)
        return mask;
    return k_convert(k, K_MASK_RESIZE, k_mask_kind(k_integer_of_size(K_BLOCK_BYTES / type.lanes)),
                     mask);
}

KValue k_any(KBuilder *k, KValue mask)
{
    const KInst *inst = k_inst(k, mask);
    if (inst->type.lanes == 1)
        return mask;
    mask = k_use(k, mask);
    if (inst->op == K_PAIR || inst->op == K_JOIN)
        return k_any(k, k_binary(k, K_OR, inst->args[0], inst->args[1]));
    if (inst->op == K_CONSTANT)
        return k_bits(k, K_MASK32, k_range(k, mask).high);
    if (inst->op == K_MASK_RESIZE)
        return k_any(k, inst->args[0]);
    return k_add_lane_op(k, K_ANY, k_type_of(K_MASK32, 1), fill_block(k, mask), 0, 0);
}

/* Each of up to eight lanes gets its own bit, and the lanes are combined. */
static KValue weigh_lanes(KBuilder *k, KValue mask)
{
    static const int64_t weights[] = {1, 2, 4, 8, 16, 32, 64, 128};
    KType type = k_type(k, mask);
    KKind kind = k_integer_kind(type.kind);
    KValue bits = k_vector(k, kind, type.lanes, weights);
    bits = k_select(k, mask, bits, k_bits(k, kind, 0));
    while (k_type(k, bits).lanes > 2) {
        KValue low = k_half(k, bits, false);
        bits = k_binary(k, K_OR, low, k_half(k, bits, true));
    }
    KValue first = k_extract(k, bits, 0);
    return k_resize(k, K_I64, k_binary(k, K_OR, first, k_extract(k, bits, 1)), false);
}

KValue k_mask_bits(KBuilder *k, KValue mask)
{
    KType type = k_type(k, mask);
    if (type.lanes == 1)
        return k_resize(k, K_I64, k_unary(k, K_NEG, k_mask_to_integer(k, mask)), false);
    if (type.kind == K_MASK16 && type.lanes >= K_BLOCK_BYTES)
        return k_mask_bits(k, k_convert(k, K_MASK_RESIZE, K_MASK8, mask));
    KInst inst = {.op = K_MASK_BITS, .type = k_type_of(K_I64, 1)};
    inst.args[0] = fill_block(k, k_use(k, mask));
    if (!k_is_wide(k, type) && k_is_native(k->target, &inst, k_type(k, inst.args[0])))
        return k_number(k, &inst, k_full_range(K_I64));
    if (!k_is_wide(k, type) && type.lanes <= 8)
        return weigh_lanes(k, mask);
    KValue low = k_mask_bits(k, k_half(k, mask, false));
    KValue high = k_mask_bits(k, k_half(k, mask, true));
    return k_binary(k, K_OR, low, k_with(k, K_SHL, high, type.lanes / 2));
}
