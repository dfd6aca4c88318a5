/* Loads, stores and lane moves of every pattern, run next to pages that fault if touched. */
#include "kernel_trial.h"

#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, AREA = 4 * PAGE, MAX_LANES = 64 };

static const int lane_counts[] = {1, 4, 8, 16, 32, 64};
static uint64_t seed = 1;
static uint8_t *area;

typedef struct {
    KKind kind;
    KStorage storage;
    int size;
} Format;

static const Format formats[] = {
    {K_I32, K_AS_IS, 4}, {K_I64, K_AS_IS, 8}, {K_F32, K_AS_IS, 4},  {K_F64, K_AS_IS, 8},
    {K_I32, K_AS_I8, 1}, {K_I32, K_AS_U8, 1}, {K_I32, K_AS_I16, 2}, {K_I32, K_AS_U16, 2},
};

static int pick(int count)
{
    return (int)(trial_random(&seed) % (uint64_t)count);
}

static void fill_randomly(void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = trial_random(&seed);
        memcpy((uint8_t *)bytes + at, &word, 8);
    }
}

static int map_area(void **state)
{
    (void)state;
    uint8_t *pages = mmap(NULL, AREA + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    area = pages + PAGE;
    return mprotect(area, AREA, PROT_READ | PROT_WRITE);
}

/* ---- Accesses ---- */

typedef struct {
    Format format;
    KAccess access;
    KKind index_kind; /* K_VOID for no index */
    bool index_vector, stores, pure;
    int64_t indices[MAX_LANES];
} Pattern;

static void build_pattern(KBuilder *k, const KValue *arguments, void *context)
{
    const Pattern *p = context;
    KAccess access = p->access;
    access.base = arguments[0];
    access.snapshot = p->pure ? k_snapshot(k) : 0;
    if (p->index_kind) {
        int lanes = p->index_vector ? access.lanes : 1;
        KValue wide = k_load(k, K_I64, trial_elements(arguments[2], 0, K_I64, lanes));
        access.index = k_convert(k, K_NARROW, p->index_kind, wide);
    }
    KAccess plain = trial_elements(arguments[1], 0, p->format.kind, access.lanes);
    if (p->stores)
        k_store(k, access, k_load(k, p->format.kind, plain));
    else
        k_store(k, plain, k_load(k, p->format.kind, access));
}

static int64_t lane_offset(const Pattern *p, int lane)
{
    int64_t index = p->index_kind ? p->indices[p->index_vector ? lane : 0] : 0;
    return index * p->access.scale + p->access.offset + lane * p->access.stride;
}

/* The offset in the area of the base that puts the access flush against one guard page. */
static int64_t place_at_edge(const Pattern *p, bool at_end)
{
    int64_t edge = lane_offset(p, 0);
    for (int lane = 1; lane < p->access.active; lane++)
        edge = at_end ? MAX(edge, lane_offset(p, lane)) : MIN(edge, lane_offset(p, lane));
    return (at_end ? AREA - p->format.size : 0) - edge;
}

static void assert_loaded(const Pattern *p, const uint8_t *element, const uint8_t *lane)
{
    bool is_signed = p->format.storage == K_AS_I8 || p->format.storage == K_AS_I16;
    uint8_t expected[8];
    memset(expected, is_signed && element[p->format.size - 1] & 0x80 ? 0xff : 0, sizeof expected);
    memcpy(expected, element, p->format.size);
    assert_memory_equal(lane, expected, k_kind_bytes(p->format.kind));
}

static void try_at_edge(Pattern *p, bool at_end)
{
    static uint8_t expected[AREA];
    uint8_t lanes[MAX_LANES * 8];
    fill_randomly(lanes, sizeof lanes);
    memcpy(expected, area, AREA);
    int64_t base = place_at_edge(p, at_end);
    void *address = (void *)((uintptr_t)area + (uintptr_t)base);
    if (!trial_run(&(Trial){build_pattern, p, .arguments = {address, lanes, p->indices}}))
        return;
    for (int lane = 0; lane < p->access.active; lane++) {
        uint8_t *element = &expected[base + lane_offset(p, lane)];
        const uint8_t *value = &lanes[lane * k_kind_bytes(p->format.kind)];
        if (p->stores)
            memcpy(element, value, p->format.size);
        else
            assert_loaded(p, element, value);
    }
    assert_int_equal(memcmp(area, expected, AREA), 0);
}

static void try_pattern(Format format, int lanes, int active, int64_t stride, bool index_vector)
{
    static const int64_t scales[] = {1, 2, 4, 8, 12, 32, -8};
    static const int64_t offsets[] = {0, -24, 1000, INT32_MAX - 9, -0x123456789a};
    Pattern p = {.format = format,
                 .access = {.stride = stride, .storage = format.storage, .lanes = lanes},
                 .index_vector = index_vector};
    p.access.active = active;
    p.access.scale = scales[pick(COUNT_OF(scales))];
    p.access.offset = offsets[pick(COUNT_OF(offsets))];
    static const KKind index_kinds[] = {K_I32, K_I64, K_VOID}; /* the last is for no index */
    p.index_kind = index_kinds[pick(index_vector ? 2 : 3)];
    p.pure = pick(2);
    for (int lane = 0; lane < lanes; lane++)
        p.indices[lane] = lane < MAX(active, 1) ? pick(100) - 50 : INT32_MAX;
    fill_randomly(area, AREA);
    for (int stores = 0; stores < 2; stores++) {
        p.stores = stores;
        try_at_edge(&p, false);
        try_at_edge(&p, true);
    }
}

static void try_strides(Format format, int lanes, int active)
{
    static const int steps[] = {1, -1, 2, 3, 4, -2, -3, 0, 7};
    for (int i = 0; i < COUNT_OF(steps); i++)
        if (i < 2 || active == lanes || pick(3) == 0)
            try_pattern(format, lanes, active, steps[i] * format.size, false);
}

static void strided_accesses_touch_only_their_span(void **state)
{
    (void)state;
    for (int f = 0; f < COUNT_OF(formats); f++)
        for (int i = 0; i < COUNT_OF(lane_counts); i++) {
            int lanes = lane_counts[i];
            for (int active = lanes; active >= 0; active -= lanes > 8 ? 1 + pick(lanes / 2) : 1)
                try_strides(formats[f], lanes, active);
            try_pattern(formats[f], lanes, lanes, formats[f].size + 1, false);
        }
}

static void gathers_and_scatters_skip_inactive_lanes(void **state)
{
    (void)state;
    for (int f = 0; f < COUNT_OF(formats); f++)
        for (int i = 0; i < COUNT_OF(lane_counts); i++) {
            int lanes = lane_counts[i];
            try_pattern(formats[f], lanes, lanes, 0, true);
            try_pattern(formats[f], lanes, 1 + pick(lanes), 0, true);
            try_pattern(formats[f], lanes, 1 + pick(lanes), formats[f].size, true);
        }
}

/* ---- Lane moves ---- */

typedef enum { BY_SHUFFLE, BY_EXTRACTS, BY_HALVES, WAY_COUNT } Way;

typedef struct {
    KKind kind;
    int lanes;
    Way way;
    int64_t picks[MAX_LANES];
} Move;

static KValue move_lanes(KBuilder *k, const Move *move, KValue a, KValue b)
{
    if (move->way == BY_SHUFFLE)
        return k_shuffle(k, a, b, move->picks);
    if (move->way == BY_HALVES)
        return k_join(k, k_half(k, a, true), k_half(k, b, false));
    KValue scalars[MAX_LANES];
    for (int i = 0; i < move->lanes; i++) {
        int from = (int)move->picks[i];
        scalars[i] = k_extract(k, from < move->lanes ? a : b, from % move->lanes);
    }
    return k_from_lanes(k, move->lanes, scalars);
}

/* Moves tuples of a value and the mask of its sign, and stores the values, signs and any sign. */
static void build_move(KBuilder *k, const KValue *arguments, void *context)
{
    const Move *move = context;
    KKind integer = k_kind_bytes(move->kind) == 4 ? K_I32 : K_I64;
    KValue sides[2];
    for (int i = 0; i < 2; i++) {
        KValue index = k_int(k, i * move->lanes);
        KValue x = k_load(k, move->kind, trial_elements(arguments[0], index, integer, move->lanes));
        KValue bits = k_convert(k, K_BITCAST, integer, x);
        sides[i] = k_tuple(k, x, k_compare(k, K_LT, bits, k_bits(k, integer, 0)));
    }
    KValue moved = move_lanes(k, move, sides[0], sides[1]);
    k_store(k, trial_elements(arguments[1], 0, integer, move->lanes), k_field(k, moved, 0));
    KValue signs = k_select(k, k_field(k, moved, 1), k_int(k, 1), k_int(k, 0));
    k_store(k, trial_elements(arguments[2], k_int(k, 1), K_I64, move->lanes), signs);
    KValue any = k_any(k, k_field(k, moved, 1));
    k_store(k, k_at(arguments[2], 0), k_select(k, any, k_int(k, 1), k_int(k, 0)));
}

static void try_move(Move *move)
{
    uint8_t input[2 * MAX_LANES * 8];
    uint8_t output[MAX_LANES * 8];
    int64_t signs[1 + MAX_LANES];
    int size = k_kind_bytes(move->kind);
    fill_randomly(input, sizeof input);
    for (int i = 0; i < 2 * move->lanes; i++)
        input[i * size + size - 1] &= pick(move->lanes) ? 0x7f : 0xff;
    if (!trial_run(&(Trial){build_move, move, .arguments = {input, output, signs}}))
        return;
    int64_t any = 0;
    for (int i = 0; i < move->lanes; i++) {
        const uint8_t *source = &input[move->picks[i] * size];
        assert_memory_equal(&output[i * size], source, size);
        assert_int_equal(signs[1 + i], source[size - 1] >> 7);
        any |= signs[1 + i];
    }
    assert_int_equal(signs[0], any);
}

static void lanes_move_where_they_are_told(void **state)
{
    (void)state;
    static const KKind kinds[] = {K_I32, K_I64, K_F32, K_F64};
    for (int round = 0; round < 400; round++) {
        Move move = {.kind = kinds[round % COUNT_OF(kinds)], .lanes = 4 << round % 5};
        move.way = (Way)pick(move.lanes > 4 ? WAY_COUNT : BY_HALVES);
        int choices = 1 + pick(2 * move.lanes);
        for (int i = 0; i < move.lanes; i++)
            move.picks[i] = move.way == BY_HALVES ? i + move.lanes / 2 : pick(choices);
        try_move(&move);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strided_accesses_touch_only_their_span),
        cmocka_unit_test(gathers_and_scatters_skip_inactive_lanes),
        cmocka_unit_test(lanes_move_where_they_are_told),
    };
    return RUN_ON_EACH_TARGET(tests, map_area, NULL);
}
