/* Loads and stores of any pattern, in terms of the target's address modes and accesses. */
#include "kernel/build/graph.h"

#include <stdlib.h>

/* Addresses wrap like the machine's, so that a term may be large if the sum is not. */
static int64_t advance(int64_t offset, int64_t count, int64_t stride)
{
    return (int64_t)((uint64_t)offset + (uint64_t)count * (uint64_t)stride);
}

static bool is_address_scale(int64_t scale)
{
    return scale == 1 || scale == 2 || scale == 4 || scale == 8;
}

static KRange storage_range(KKind kind, KStorage storage)
{
    static const KRange narrow[] = {
        [K_AS_I8] = {INT8_MIN, INT8_MAX},
        [K_AS_U8] = {0, UINT8_MAX},
        [K_AS_I16] = {INT16_MIN, INT16_MAX},
        [K_AS_U16] = {0, UINT16_MAX},
    };
    return storage == K_AS_IS ? k_full_range(kind) : narrow[storage];
}

/* ---- Addresses ---- */

static bool has_index_vector(const KBuilder *k, const KAccess *access)
{
    return access->index && k_type(k, access->index).lanes > 1;
}

/* Moves the constant term of a scalar into `offset`, and returns the rest, which may be 0. */
static KValue take_offset(const KBuilder *k, KValue x, int64_t scale, int64_t *offset)
{
    const KInst *inst = k_inst(k, x);
    int64_t term = 0;
    if (k_is_constant(k, x, &term))
        x = 0;
    else if (inst->op == K_ADD && k_is_constant(k, inst->args[1], &term))
        x = inst->args[0];
    *offset = advance(*offset, term, scale);
    return x;
}

/* Makes a scalar index one that an address mode takes. */
static void fit_index(KBuilder *k, KAccess *access)
{
    access->index = take_offset(k, k_widen(k, access->index), access->scale, &access->offset);
    if (!access->index)
        return;
    const KInst *inst = k_inst(k, access->index);
    int64_t shift;
    if (inst->op == K_SHL && k_is_constant(k, inst->args[1], &shift) && shift > 0 && shift <= 3 &&
        is_address_scale(advance(0, access->scale, 1 << shift))) {
        access->index = inst->args[0];
        access->scale = advance(0, access->scale, 1 << shift);
    }
    if (!is_address_scale(access->scale)) {
        access->index = k_with(k, K_MUL, access->index, access->scale);
        access->scale = 1;
    }
}

static KAccess prepare(KBuilder *k, KAccess access)
{
    assert(access.lanes >= 1 && access.active >= 0);
    access.active = MIN(access.active, access.lanes);
    access.base = k_widen(k, access.base);
    if (!k_is_constant(k, access.base, NULL))
        access.base = take_offset(k, access.base, 1, &access.offset);
    if (access.scale == 0)
        access.index = 0;
    if (has_index_vector(k, &access)) {
        assert(k_type(k, access.index).lanes == access.lanes);
        KValue scalar = k_splat_source(k, k_use(k, access.index));
        access.index = scalar ? scalar : access.index;
    }
    if (access.index && !has_index_vector(k, &access))
        fit_index(k, &access);
    return access;
}

/* A snapshot that cannot be seen from here says nothing, and the load stays in order. */
static KValue local_snapshot(const KBuilder *k, KValue snapshot)
{
    if (!snapshot || !k_is_visible(k, snapshot))
        return 0;
    return k_node(k, snapshot)->scope->routine == k->routine ? snapshot : k->routine->snapshot;
}

static KAccess half_of(KBuilder *k, KAccess access, bool high)
{
    access.lanes /= 2;
    if (has_index_vector(k, &access))
        access.index = k_half(k, access.index, high);
    if (high)
        access.offset = advance(access.offset, access.lanes, access.stride);
    access.active = high ? MAX(access.active - access.lanes, 0) : MIN(access.active, access.lanes);
    return access;
}

static KAccess lane_of(KBuilder *k, KAccess access, int lane)
{
    access.offset = advance(access.offset, lane, access.stride);
    access.lanes = access.active = 1;
    if (has_index_vector(k, &access)) {
        access.index = k_extract(k, access.index, lane);
        fit_index(k, &access);
    }
    return access;
}

/* Without full addresses, there is an offset or else an index that is scaled by the size of the
 * whole access. Neighbours then do best to share one sum. */
static bool sums_address_first(const KBuilder *k, const KAccess *access)
{
    return !k->target->can.has_full_addresses && access->index &&
           (access->offset || access->lanes > 1);
}

static KInst memory_inst(KBuilder *k, KOp op, KType type, const KAccess *access)
{
    KInst inst = {.op = op,
                  .type = type,
                  .storage = access->storage,
                  .scale = access->index ? (uint8_t)access->scale : 1,
                  .args = {access->base, access->index},
                  .imm = access->offset};
    if (sums_address_first(k, access)) {
        KValue distance = k_with(k, K_MUL, access->index, access->scale);
        inst.args[0] = k_binary(k, K_ADD, access->base, distance);
        inst.args[1] = 0;
        inst.scale = 1;
    }
    if (inst.imm != (int32_t)inst.imm) {
        /* Neighbours share the far part of their offsets. */
        inst.imm = access->offset & ((1 << 30) - 1);
        inst.args[0] = k_with(k, K_ADD, inst.args[0], access->offset - inst.imm);
    }
    return inst;
}

static bool target_has(const KBuilder *k, KOp op, KType type, KStorage storage)
{
    bool stores = op == K_STORE || op == K_STORE_MASKED;
    KInst inst = {
        .op = op, .type = stores ? k_type_of(K_VOID, 1) : type, .storage = storage, .scale = 1};
    return k_is_native(k->target, &inst, type);
}

static KValue active_mask(KBuilder *k, KType type, int active)
{
    int64_t bits[K_MAX_REGISTER_LANES];
    for (int i = 0; i < type.lanes; i++)
        bits[i] = i < active;
    return k_vector(k, k_mask_type(type).kind, type.lanes, bits);
}

KValue k_snapshot(KBuilder *k)
{
    return k_new_node(k, &(KInst){.op = K_SNAPSHOT, .type = k_type_of(K_VOID, 1)}, k->scope);
}

/* ---- Loads ---- */

static KValue add_load(KBuilder *k, KOp op, KType type, const KAccess *access)
{
    KInst inst = memory_inst(k, op, type, access);
    if (op != K_LOAD)
        inst.args[2] = active_mask(k, type, access->active);
    inst.args[K_ORIGIN] = access->snapshot;
    KRange range = storage_range(type.kind, access->storage);
    if (access->snapshot)
        return k_number(k, &inst, range);
    KValue value = k_append(k, &inst);
    k_node(k, value)->range = range;
    return value;
}

/* Loads the lanes from `first` on. It goes by 16-byte pieces, so that few scalars are live. */
static KValue load_by_lanes(KBuilder *k, KType type, const KAccess *access, int first)
{
    if (first >= access->active)
        return k_uniform(k, type, 0);
    if (k_type_bytes(type) > K_SEGMENT_BYTES) {
        KType half = k_type_of(type.kind, type.lanes / 2);
        KValue low = load_by_lanes(k, half, access, first);
        return k_join(k, low, load_by_lanes(k, half, access, first + half.lanes));
    }
    KValue scalars[K_SEGMENT_BYTES / 4] = {0};
    for (int i = 0; i < type.lanes; i++) {
        if (first + i < access->active) {
            KAccess one = lane_of(k, *access, first + i);
            scalars[i] = add_load(k, K_LOAD, k_type_of(type.kind, 1), &one);
        } else {
            scalars[i] = scalars[0];
        }
    }
    return k_from_lanes(k, type.lanes, scalars);
}

static KValue load_contiguous(KBuilder *k, KType type, const KAccess *access)
{
    KOp op = access->active == type.lanes ? K_LOAD : K_LOAD_MASKED;
    if (target_has(k, op, type, access->storage))
        return add_load(k, op, type, access);
    return load_by_lanes(k, type, access, 0);
}

/* Covers the span of the elements with whole vectors, the last of which overlaps the one before
 * so as not to pass the end. `step` is the stride in elements. */
static KValue load_by_shuffles(KBuilder *k, KType type, const KAccess *access, int step)
{
    int lanes = type.lanes;
    int size = k_stored_bytes(type.kind, access->storage);
    int reach = (access->active - 1) * step;
    int lowest = MIN(reach, 0);
    int span = MAX(reach, -reach) + 1;
    int last = (span - 1) / lanes;
    int last_start = MAX(span - lanes, 0);
    if (last >= MAX(access->active / 2, 1) ||
        !target_has(k, span < lanes ? K_LOAD_MASKED : K_LOAD, type, access->storage))
        return 0;
    KValue sources[K_MAX_REGISTER_LANES / 2];
    for (int i = 0; i <= last; i++) {
        KAccess piece = *access;
        piece.offset = advance(access->offset, lowest + MIN(i * lanes, last_start), size);
        piece.stride = size;
        piece.active = MIN(span, lanes);
        sources[i] = load_contiguous(k, type, &piece);
    }
    int64_t picks[K_MAX_REGISTER_LANES];
    for (int lane = 0; lane < lanes; lane++) {
        int at = MIN(lane, access->active - 1) * step - lowest;
        picks[lane] = at / lanes == last ? last * lanes + at - last_start : at;
    }
    return k_pick_lanes(k, sources, picks);
}

static KValue load_by_gather(KBuilder *k, KType type, KAccess access)
{
    if (access.stride != 0 || !target_has(k, K_GATHER, type, access.storage))
        return 0;
    int64_t factor = is_address_scale(access.scale) ? 1 : access.scale;
    KKind kind = k_integer_kind(type.kind);
    if (kind == K_I32) {
        if (factor < 0 || !k_range_within(k_range(k, access.index),
                                          (KRange){INT32_MIN / factor, INT32_MAX / factor}))
            return 0;
    }
    access.index = k_convert(k, kind == K_I32 ? K_NARROW : K_SEXT, kind, access.index);
    access.index = k_with(k, K_MUL, access.index, factor);
    access.scale /= factor;
    return add_load(k, K_GATHER, type, &access);
}

static KValue load_vector(KBuilder *k, KKind kind, KAccess access)
{
    KType type = k_type_of(kind, access.lanes);
    if (access.active == 0)
        return k_uniform(k, type, 0);
    if (k_is_wide(k, type)) {
        KValue low = load_vector(k, kind, half_of(k, access, false));
        return k_pair(k, low, load_vector(k, kind, half_of(k, access, true)));
    }
    if (access.active == 1 || (access.stride == 0 && !has_index_vector(k, &access))) {
        KAccess one = lane_of(k, access, 0);
        return k_splat(k, add_load(k, K_LOAD, k_type_of(kind, 1), &one), type.lanes);
    }
    int size = k_stored_bytes(kind, access.storage);
    int64_t step = access.stride / size;
    KValue value = 0;
    if (has_index_vector(k, &access))
        value = load_by_gather(k, type, access);
    else if (access.stride == size)
        value = load_contiguous(k, type, &access);
    else if (access.stride % size == 0 &&
             llabs(step) <= k->target->tuning->nest.max_shuffled_stride)
        value = load_by_shuffles(k, type, &access, (int)step);
    return value ? value : load_by_lanes(k, type, &access, 0);
}

KValue k_load(KBuilder *k, KKind kind, KAccess access)
{
    assert(!k_kind_is_mask(kind) && (access.storage == K_AS_IS || kind == K_I32));
    if (access.stride == 0 && !has_index_vector(k, &access))
        access.lanes = 1;
    access = prepare(k, access);
    access.snapshot = local_snapshot(k, access.snapshot);
    return load_vector(k, kind, access);
}

/* ---- Stores ---- */

static void add_store(KBuilder *k, KOp op, const KAccess *access, KValue value)
{
    KInst inst = memory_inst(k, op, k_type_of(K_VOID, 1), access);
    inst.args[2] = k_use(k, value);
    if (op == K_STORE_MASKED)
        inst.args[3] = active_mask(k, k_type(k, value), access->active);
    k_append(k, &inst);
}

static void store_by_lanes(KBuilder *k, const KAccess *access, KValue value)
{
    for (int lane = 0; lane < access->active; lane++) {
        KAccess one = lane_of(k, *access, lane);
        add_store(k, K_STORE, &one, k_extract(k, value, lane));
    }
}

static void store_contiguous(KBuilder *k, KAccess access, KValue value)
{
    KType type = k_type(k, value);
    bool fits = !k_is_wide(k, type);
    if (access.active == type.lanes && fits && target_has(k, K_STORE, type, access.storage)) {
        add_store(k, K_STORE, &access, value);
    } else if (access.active > 1 && fits && target_has(k, K_STORE_MASKED, type, access.storage)) {
        add_store(k, K_STORE_MASKED, &access, value);
    } else if (access.active > 1 && k_type_bytes(type) > K_SEGMENT_BYTES) {
        for (int high = 0; high < 2; high++) {
            KAccess half = half_of(k, access, high);
            store_contiguous(k, half, k_half(k, value, high));
        }
    } else {
        store_by_lanes(k, &access, value);
    }
}

static void store_reversed(KBuilder *k, KAccess access, KValue value)
{
    int64_t picks[K_MAX_LANES];
    for (int lane = 0; lane < access.lanes; lane++)
        picks[lane] = lane < access.active ? access.active - 1 - lane : lane;
    access.offset = advance(access.offset, access.active - 1, access.stride);
    access.stride = -access.stride;
    store_contiguous(k, access, k_shuffle(k, value, value, picks));
}

void k_store(KBuilder *k, KAccess access, KValue value)
{
    KKind kind = k_type(k, value).kind;
    assert(kind != K_VOID && !k_kind_is_mask(kind) && (access.storage == K_AS_IS || kind == K_I32));
    access = prepare(k, access);
    int size = k_stored_bytes(kind, access.storage);
    bool adjacent = !has_index_vector(k, &access) && access.active > 1;
    KType type = k_type_of(kind, access.lanes);
    if (adjacent && access.stride == size)
        store_contiguous(k, access, k_coerce(k, value, type));
    else if (adjacent && access.stride == -size)
        store_reversed(k, access, k_coerce(k, value, type));
    else
        store_by_lanes(k, &access, value);
}

KValue k_compare_swap(KBuilder *k, KAccess access, KValue value, KValue expected)
{
    access = prepare(k, access);
    KInst inst = memory_inst(k, K_COMPARE_SWAP, k_type(k, value), &access);
    inst.args[2] = k_use(k, value);
    inst.args[3] = k_use(k, expected);
    return k_append(k, &inst);
}

void k_prefetch(KBuilder *k, KAccess access)
{
    if (!target_has(k, K_PREFETCH, k_type_of(K_I32, 1), K_AS_IS))
        return;
    access.lanes = MAX(access.lanes, 1);
    access.storage = K_AS_IS;
    access = lane_of(k, prepare(k, access), 0);
    KInst inst = memory_inst(k, K_PREFETCH, k_type_of(K_VOID, 1), &access);
    k_append(k, &inst);
}
