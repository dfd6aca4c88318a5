/* The places of a line's keys in their stable order. Each item is a key with its place below it.
 *
 * Where both do not fit, the key's last bits are left out. Few items then share the rest, and each
 * run of those is sorted again by the bits that were missing. If only a few places are wanted, most
 * keys are sifted out first. */
#include "base/numbers.h"
#include "lower/cpu/sort/sorter.h"

enum { GROUP_LANES = 16, MAX_INSERTED_RUN = 12 };

int place_bits(int64_t length)
{
    return length > 1 ? 64 - __builtin_clzll((uint64_t)length - 1) : 1;
}

/* ---- Packing ---- */

typedef struct {
    const Sorter *of_keys;
    Line keys;
    int place_bits;
    KValue least, range_bits; /* no key is less, or differs from that by more bits */
    KValue memory;            /* for the items, of either size */
    Sorter sorter;
    KValue dropped; /* the number of bits that the items leave out */
} Packing;

static KValue over_lanes(KBuilder *k, KOp op, KValue x)
{
    while (k_type(k, x).lanes > 2) {
        KValue low = k_half(k, x, false);
        x = k_binary(k, op, low, k_half(k, x, true));
    }
    KValue first = k_extract(k, x, 0);
    return k_binary(k, op, first, k_extract(k, x, 1));
}

static void measure_keys(Packing *p)
{
    const Sorter *s = p->of_keys;
    KBuilder *k = s->k;
    KValue first = k_splat(k, load_items(s, p->keys.items, 0, 1), s->lanes);
    KValue bounds[] = {first, first};
    for (Sweep loop = {s, p->keys.count, 2, .carries = bounds}; sweep(&loop);) {
        KValue keys = load_items(s, p->keys.items, loop.at, loop.lanes);
        bounds[0] = k_binary(k, K_MIN, bounds[0], keys);
        bounds[1] = k_binary(k, K_MAX, bounds[1], keys);
    }
    p->least = over_lanes(k, K_MIN, bounds[0]);
    KValue range = k_binary(k, K_SUB, over_lanes(k, K_MAX, bounds[1]), p->least);
    KValue zeros = k_unary(k, K_CLZ, k_resize(k, K_I64, range, false));
    p->range_bits = k_binary(k, K_SUB, k_int(k, 64), zeros);
}

/* The places of `lanes` items from `at` on. */
static KValue places_from(const Sorter *s, KValue at, int lanes)
{
    int64_t numbers[K_MAX_LANES];
    for (int i = 0; i < lanes; i++)
        numbers[i] = i;
    at = k_resize(s->k, s->kind, at, false);
    return lanes == 1 ? at : k_binary(s->k, K_ADD, at, k_vector(s->k, s->kind, lanes, numbers));
}

static KValue make_item(const Packing *p, KValue bits, KValue place)
{
    const Sorter *s = &p->sorter;
    KBuilder *k = s->k;
    bits = k_resize(k, s->kind, bits, false);
    bits = k_binary(k, K_SHL, bits, k_bits(k, s->kind, p->place_bits));
    bits = k_binary(k, K_OR, bits, place);
    return k_binary(k, K_XOR, bits, k_not(k, greatest_item(s)));
}

static KValue place_of_item(const Packing *p, KValue item)
{
    KBuilder *k = p->sorter.k;
    return k_binary(k, K_AND, item, k_bits(k, p->sorter.kind, ((int64_t)1 << p->place_bits) - 1));
}

static void pack_keys(const Packing *p)
{
    const Sorter *s = &p->sorter;
    KBuilder *k = s->k;
    KValue dropped = k_resize(k, p->of_keys->kind, p->dropped, false);
    for (Sweep loop = {s, .count = p->keys.count}; sweep(&loop);) {
        KValue bits = load_items(p->of_keys, p->keys.items, loop.at, loop.lanes);
        bits = k_binary(k, K_SHR, k_binary(k, K_SUB, bits, p->least), dropped);
        KValue item = make_item(p, bits, places_from(s, loop.at, loop.lanes));
        store_items(s, p->memory, loop.at, item);
    }
}

/* ---- The bits that were left out ---- */

static KValue have_same_key(const Packing *p, KValue a, KValue b)
{
    KBuilder *k = p->sorter.k;
    KValue differences = k_binary(k, K_XOR, a, b);
    differences = k_binary(k, K_SHR, differences, k_bits(k, p->sorter.kind, p->place_bits));
    return k_compare(k, K_EQ, differences, k_bits(k, p->sorter.kind, 0));
}

static void sort_by_insertion(const Sorter *s, KValue items, KValue count)
{
    KBuilder *k = s->k;
    KValue end = k_begin_for(k, k_int(k, 1), count, 1, 0, NULL);
    KValue moved = load_items(s, items, end, 1);
    KValue at = k_begin_for(k, k_int(k, 0), end, 1, 1, &moved);
    KValue item = load_items(s, items, at, 1);
    store_items(s, items, at, k_binary(k, K_MIN, item, moved));
    moved = k_binary(k, K_MAX, item, moved);
    k_end_for(k, &moved);
    store_items(s, items, end, moved);
    k_end_for(k, NULL);
}

static void sort_run(const Packing *p, KValue first, KValue end)
{
    const Sorter *s = &p->sorter;
    KBuilder *k = s->k;
    Line run = {item_address(s, p->memory, first), .most = p->keys.most};
    run.count = k_binary(k, K_SUB, end, first);
    k_begin_if(k, k_compare(k, K_GT, run.count, k_int(k, MAX_INSERTED_RUN)), true);
    sort_line(s, run);
    k_else(k, 0, NULL);
    sort_by_insertion(s, run.items, run.count);
    k_end_if(k, NULL);
}

/* Gives the items of the run at `first` the last bits of their keys, and sorts them if those are
 * out of order. Returns the end of the run. */
static KValue settle_run(const Packing *p, KValue first)
{
    enum { AT, PREVIOUS, INVERSIONS, CARRIES };
    const Sorter *s = &p->sorter;
    KBuilder *k = s->k;
    KValue model = load_items(s, p->memory, first, 1);
    KValue last = plus(k, p->keys.count, -1);
    KValue state[] = {first, k_not(k, greatest_item(s)), k_int(k, 0)};
    k_begin_while(k, CARRIES, state);
    KValue item = load_items(s, p->memory, k_binary(k, K_MIN, state[AT], last), 1);
    KValue is_inside = k_compare(k, K_LE, state[AT], last);
    k_while_test(k, k_binary(k, K_AND, is_inside, have_same_key(p, item, model)));
    KValue place = place_of_item(p, item);
    KValue key = load_items(p->of_keys, p->keys.items, place, 1);
    key = k_resize(k, s->kind, k_binary(k, K_SUB, key, p->least), false);
    item = make_item(p, place_of_item(p, key), place); /* no more bits than a place has */
    store_items(s, p->memory, state[AT], item);
    KValue inverted = count_lanes(k, k_compare(k, K_LT, item, state[PREVIOUS]));
    state[INVERSIONS] = k_binary(k, K_OR, state[INVERSIONS], inverted);
    state[PREVIOUS] = item;
    state[AT] = plus(k, state[AT], 1);
    k_end_while(k, state);
    k_begin_if(k, k_compare(k, K_NE, state[INVERSIONS], k_int(k, 0)), false);
    sort_run(p, first, state[AT]);
    k_end_if(k, NULL);
    return state[AT];
}

/* The last vector reads past the items. A run that it finds there has the last item alone. */
static void settle_runs(const Packing *p)
{
    const Sorter *s = &p->sorter;
    KBuilder *k = s->k;
    KValue last = plus(k, p->keys.count, -1);
    KValue at = k_int(k, 0);
    k_begin_while(k, 1, &at);
    k_while_test(k, k_compare(k, K_LT, at, last));
    KValue items = load_items(s, p->memory, at, s->lanes);
    KValue later = load_items(s, p->memory, plus(k, at, 1), s->lanes);
    KValue ties = k_mask_bits(k, have_same_key(p, items, later));
    k_begin_if(k, k_compare(k, K_NE, ties, k_int(k, 0)), true);
    KValue lowest = k_binary(k, K_AND, ties, k_unary(k, K_NEG, ties));
    KValue first = k_binary(k, K_SUB, plus(k, at, 63), k_unary(k, K_CLZ, lowest));
    KValue next = settle_run(p, k_binary(k, K_MIN, first, last));
    k_else(k, 1, &next);
    next = plus(k, at, s->lanes);
    k_end_if(k, &next);
    k_end_while(k, &next);
}

/* ---- Ordering ---- */

/* `most_bits` is the most that `range_bits` can be here. */
static void order_as(Packing p, KKind kind, int most_bits, int64_t count)
{
    const Sorter *s = &p.sorter;
    KBuilder *k = p.of_keys->k;
    p.sorter = sorter_for(p.of_keys->l, kind);
    int room = 8 * s->size - p.place_bits;
    bool is_exact = most_bits <= room;
    p.dropped = k_int(k, 0);
    if (!is_exact)
        p.dropped = k_binary(k, K_MAX, plus(k, p.range_bits, -room), k_int(k, 0));
    pack_keys(&p);
    Line items = p.keys;
    items.items = p.memory;
    items.wanted.count = is_exact ? items.wanted.count : 0;
    sort_line(s, items);
    if (!is_exact) {
        k_begin_if(k, k_compare(k, K_GT, p.dropped, k_int(k, 0)), false);
        settle_runs(&p);
        k_end_if(k, NULL);
    }
    for (Sweep loop = {s, .count = k_int(k, count)}; sweep(&loop);) {
        KValue places = place_of_item(&p, load_items(s, p.memory, loop.at, loop.lanes));
        store_items(p.of_keys, p.keys.items, loop.at, k_resize(k, p.of_keys->kind, places, false));
    }
}

/* Items of 32 bits sort more than twice as fast, and serve if they leave few ties. */
static void order_keys(const Sorter *s, Line keys, int key_bits, int64_t count, bool is_sifted)
{
    KBuilder *k = s->k;
    Packing p = {s, keys, .place_bits = place_bits(keys.most)};
    int room = 32 - p.place_bits;
    bool is_short = keys.most <= s->l->tuning->sort.max_truncated_length;
    bool is_narrow = key_bits <= room || (key_bits <= 32 && is_short);
    Sorter widest = sorter_for(s->l, is_narrow ? K_I32 : K_I64);
    int64_t items = 2 * round_up(keys.most, K_MAX_LANES) + widest.lanes;
    p.memory = sort_workspace(s->l, items * widest.size);
    measure_keys(&p);
    if (is_narrow || is_short || is_sifted) {
        order_as(p, widest.kind, key_bits, count);
        return;
    }
    k_begin_if(k, k_compare(k, K_LE, p.range_bits, k_int(k, room)), false);
    order_as(p, K_I32, room, count);
    k_else(k, 0, NULL);
    order_as(p, K_I64, key_bits, count);
    k_end_if(k, NULL);
}

/* ---- The sieve ---- */

int64_t sieve_groups(const Tuning *tuning, int64_t length, int64_t count)
{
    int64_t groups = round_up(2 * count, GROUP_LANES);
    return length >= MAX(tuning->sort.min_group_length * groups, tuning->sort.min_sifted_length)
               ? groups
               : 0;
}

/* A key that at least `count` keys do not exceed: so many groups have a minimum up to it. Keys go
 * to the groups in turn, which keeps the bound tight on a sorted line too. */
static KValue find_bound(const Sorter *s, Line keys, int64_t count, int64_t groups)
{
    KBuilder *k = s->k;
    int lanes = s->lanes > 1 ? GROUP_LANES : 1;
    Span wanted = {k_int(k, count - 1), k_int(k, count - 1)};
    Line minima = {sort_workspace(s->l, line_room(s, groups) * s->size), k_int(k, groups),
                   .most = groups};
    minima.wanted = (Spans){&wanted, 1};
    KValue group = k_begin_for(k, k_int(k, 0), minima.count, lanes, 0, NULL);
    KValue least = k_splat(k, greatest_item(s), lanes);
    KValue at = k_begin_for(k, group, k_int(k, keys.most / groups * groups), groups, 1, &least);
    least = k_binary(k, K_MIN, least, load_items(s, keys.items, at, lanes));
    k_end_for(k, &least);
    store_items(s, minima.items, group, least);
    k_end_for(k, NULL);
    sort_line(s, minima);
    return load_items(s, minima.items, wanted.first, 1);
}

/* Moves the keys that may be among the least to the front, and returns how many they are. */
static KValue sift_keys(const Sorter *s, Line keys, KValue places, int64_t count, KValue bound)
{
    enum { KEPT, BOUNDS, CARRIES };
    KBuilder *k = s->k;
    /* Once there are enough keys, a later one that only ties with the bound cannot count. */
    KValue above_least = plus(k, k_not(k, greatest_item(s)), 1);
    KValue tighter = plus(k, k_binary(k, K_MAX, bound, above_least), -1);
    KValue state[] = {[KEPT] = k_int(k, 0), [BOUNDS] = k_splat(k, bound, s->lanes)};
    for (Sweep loop = {s, keys.count, CARRIES, .carries = state}; sweep(&loop);) {
        KValue kept[2] = {load_items(s, keys.items, loop.at, loop.lanes)};
        KValue passes = k_compare(k, K_LE, kept[0], loop.lanes > 1 ? state[BOUNDS] : bound);
        k_begin_if(k, k_any(k, passes), true);
        kept[1] = places_from(s, loop.at, loop.lanes);
        for (int i = 0; i < 2; i++)
            store_items(s, i ? places : keys.items, state[KEPT],
                        loop.lanes > 1 ? k_compress(k, kept[i], passes) : kept[i]);
        KValue total = k_binary(k, K_ADD, state[KEPT], count_lanes(k, passes));
        KValue enough = k_compare(k, K_GE, total, k_int(k, count));
        KValue bounds = k_splat(k, k_select(k, enough, tighter, bound), s->lanes);
        k_else(k, CARRIES, (KValue[]){total, bounds});
        k_end_if(k, state);
    }
    return state[KEPT];
}

void find_places(const Sorter *s, Line keys, int key_bits, int64_t count)
{
    KBuilder *k = s->k;
    int64_t groups = sieve_groups(s->l->tuning, keys.most, count);
    if (!groups) {
        order_keys(s, keys, key_bits, count, false);
        return;
    }
    KValue places = sort_workspace(s->l, keys.most * s->size);
    KValue kept = sift_keys(s, keys, places, count, find_bound(s, keys, count, groups));
    order_keys(s, (Line){keys.items, kept, .most = keys.most}, key_bits, count, true);
    KValue at = k_begin_for(k, k_int(k, 0), k_int(k, count), 1, 0, NULL);
    store_items(s, keys.items, at, load_items(s, places, load_items(s, keys.items, at, 1), 1));
    k_end_for(k, NULL);
}
