/* Moves lanes to places that are known only at run time. */
#include "kernel/build/graph.h"

/* ---- Permuting ---- */

static bool target_has(const KBuilder *k, KOp op, KType type)
{
    return !k_is_wide(k, type) && k_takes(k, &(KInst){.op = op, .type = type});
}

static KValue add_move(KBuilder *k, KOp op, KValue x, KValue control)
{
    KInst inst = {.op = op, .type = k_type(k, x), .args = {k_use(k, x), k_use(k, control)}};
    return k_number(k, &inst, k_full_range(inst.type.kind));
}

/* Repeats a vector, or cuts it short, so that it has this many lanes. */
static KValue with_lanes(KBuilder *k, KValue x, int lanes)
{
    while (k_type(k, x).lanes < lanes)
        x = k_join(k, x, x);
    while (k_type(k, x).lanes > lanes)
        x = k_half(k, x, false);
    return x;
}

/* The indices of the parts of each lane, if those are of the narrower kind `part`. */
static KValue indices_of_parts(KBuilder *k, KKind part, KValue indices)
{
    KType type = k_type(k, indices);
    int parts = k_kind_bytes(type.kind) / k_kind_bytes(part);
    int64_t lowest[K_MAX_LANES], places[K_MAX_LANES];
    for (int i = 0; i < type.lanes * parts; i++) {
        places[i] = i % parts;
        lowest[i] = i - places[i];
    }
    KValue first = k_recast(k, part, k_with(k, K_MUL, indices, parts));
    first = k_shuffle(k, first, first, lowest);
    return k_binary(k, K_ADD, first, k_vector(k, part, type.lanes * parts, places));
}

/* The table fits a block, and is repeated in each block of the indices. */
static KValue look_up_bytes(KBuilder *k, KValue table, KValue indices)
{
    KType type = k_type(k, table);
    int lanes = k_type(k, indices).lanes;
    indices = with_lanes(k, k_with(k, K_AND, indices, type.lanes - 1), MAX(lanes, type.lanes));
    table = k_recast(k, K_I8, with_lanes(k, table, MAX(lanes, type.lanes)));
    KValue bytes = add_move(k, K_LOOK_UP, table, indices_of_parts(k, K_I8, indices));
    return with_lanes(k, k_recast(k, type.kind, bytes), lanes);
}

/* Gives 0 if the target has no instruction for lanes of this width, or of half of it. */
static KValue permute_register(KBuilder *k, KValue table, KValue indices)
{
    KType type = k_type(k, table);
    int lanes = k_type(k, indices).lanes;
    type.lanes = (uint8_t)MAX(lanes, type.lanes);
    bool whole = target_has(k, K_PERMUTE, type);
    if (!whole && (k_kind_bytes(type.kind) != 8 ||
                   !target_has(k, K_PERMUTE, k_type_of(K_I32, 2 * type.lanes))))
        return 0;
    table = with_lanes(k, table, type.lanes);
    indices = with_lanes(k, indices, type.lanes);
    if (!whole) {
        table = k_recast(k, K_I32, table);
        indices = indices_of_parts(k, K_I32, indices);
    }
    return with_lanes(k, k_recast(k, type.kind, add_move(k, K_PERMUTE, table, indices)), lanes);
}

static KValue permute_halves(KBuilder *k, KValue table, KValue indices)
{
    KType type = k_type(k, table);
    KValue low = k_permute(k, k_half(k, table, false), indices);
    KValue high = k_permute(k, k_half(k, table, true), indices);
    KValue bit = k_with(k, K_AND, indices, type.lanes / 2);
    return k_select(k, k_compare(k, K_EQ, bit, k_bits(k, k_integer_kind(type.kind), 0)), low, high);
}

KValue k_permute(KBuilder *k, KValue table, KValue indices)
{
    KType type = k_type(k, table);
    assert(type.lanes > 1 && k_type(k, indices).lanes > 1);
    indices = k_resize(k, k_integer_kind(type.kind), indices, true);
    if (k_is_wide(k, k_type(k, indices))) {
        KValue low = k_permute(k, table, k_half(k, indices, false));
        return k_join(k, low, k_permute(k, table, k_half(k, indices, true)));
    }
    KValue result = k_is_wide(k, type) ? 0 : permute_register(k, table, indices);
    if (result)
        return result;
    return k_type_bytes(type) > K_BLOCK_BYTES ? permute_halves(k, table, indices)
                                              : look_up_bytes(k, table, indices);
}

/* ---- Compressing ---- */

/* Lane i is lane i + `distance` of `x`, or 0 where there is none. */
static KValue slide(KBuilder *k, KValue x, int distance)
{
    KType type = k_type(k, x);
    int64_t picks[K_MAX_LANES];
    for (int i = 0; i < type.lanes; i++)
        picks[i] = (i + distance + 2 * type.lanes) % (2 * type.lanes);
    return k_shuffle(k, x, k_uniform(k, type, 0), picks);
}

/* Each kept lane must move down by the number of dropped lanes before it. It does so one bit of
 * that number at a time, from the lowest, and in that order no two kept lanes ever meet. */
static KValue compress_by_steps(KBuilder *k, KValue x, KValue mask)
{
    KType type = k_type(k, x);
    KValue zero = k_bits(k, k_integer_kind(type.kind), 0);
    KValue distances = k_select(k, mask, zero, k_bits(k, k_integer_kind(type.kind), 1));
    for (int step = 1; step < type.lanes; step *= 2)
        distances = k_binary(k, K_ADD, distances, slide(k, distances, -step));
    distances = k_select(k, mask, distances, zero);
    for (int step = 1; step < type.lanes; step *= 2) {
        KValue stays = k_compare(k, K_EQ, k_with(k, K_AND, distances, step), zero);
        KValue arriving = slide(k, k_select(k, stays, zero, distances), step);
        KValue kept = k_compare(k, K_EQ, arriving, zero);
        x = k_select(k, kept, x, slide(k, x, step));
        distances = k_binary(k, K_OR, k_select(k, stays, distances, zero), arriving);
    }
    return x;
}

KValue k_compress(KBuilder *k, KValue x, KValue mask)
{
    KType type = k_type(k, x);
    assert(type.lanes > 1);
    mask = k_coerce(k, mask, k_mask_type(type));
    return target_has(k, K_COMPRESS, type) ? add_move(k, K_COMPRESS, x, mask)
                                           : compress_by_steps(k, x, mask);
}
