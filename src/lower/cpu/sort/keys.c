/* Elements as items, and back. No two elements have the same item, so nothing is lost.
 *
 * In JAX's order of floats all zeros tie, as do all NaNs. Their items lie side by side, but come
 * out by their bits. So in the rare tile that has unusual ones, they are put back as they came. */
#include "lower/cpu/sort/sorter.h"

/* Maps the bits of an element to an integer in its total order, or back. */
static KValue flip_bits(KBuilder *k, ElementType element, KValue bits)
{
    KKind kind = k_type(k, bits).kind;
    int width = element_info[element].bits;
    if (element_is(element, CLASS_UNSIGNED))
        return k_binary(k, K_XOR, bits, k_bits(k, kind, INT64_MIN >> (64 - width)));
    if (!element_is(element, CLASS_FLOAT))
        return bits;
    KValue negative = k_compare(k, K_LT, bits, k_bits(k, kind, 0));
    KValue magnitude = k_bits(k, kind, INT64_MAX >> (64 - width));
    return k_binary(k, K_XOR, bits, k_select(k, negative, magnitude, k_bits(k, kind, 0)));
}

/* Taking away the number of negative NaNs wraps those around, to beyond the positive ones. */
static int64_t wrapped_items(KeyOrder order)
{
    return order.gives == GIVES_NUMERIC ? (int64_t)least_normal_bits(order.element) - 1 : 0;
}

KValue item_of_element(const Sorter *s, KeyOrder order, KValue x)
{
    KBuilder *k = s->k;
    KValue bits = k_convert(k, K_BITCAST, k_integer_kind(element_kind(order.element)), x);
    KValue item = plus(k, flip_bits(k, order.element, bits), -wrapped_items(order));
    return k_resize(k, s->kind, order.gives == GIVES_FALLING ? k_not(k, item) : item, true);
}

KValue element_of_item(const Sorter *s, KeyOrder order, KValue item)
{
    KBuilder *k = s->k;
    KKind kind = element_kind(order.element);
    item = k_resize(k, k_integer_kind(kind), item, true);
    item = plus(k, order.gives == GIVES_FALLING ? k_not(k, item) : item, wrapped_items(order));
    return k_convert(k, K_BITCAST, kind, flip_bits(k, order.element, item));
}

/* ---- Zeros and NaNs ---- */

/* The item of a float whose sign bit is clear, plus `offset`. */
static KValue item_near(const Sorter *s, KeyOrder order, uint64_t bits, int64_t offset)
{
    return k_bits(s->k, s->kind, (int64_t)bits - wrapped_items(order) + offset);
}

static KValue is_nan(const Sorter *s, KeyOrder order, KValue item)
{
    return k_compare(s->k, K_GT, item, item_near(s, order, infinity_bits(order.element), 0));
}

/* Whether it is a zero, a subnormal or a NaN, other than +0 and the usual NaN. */
static KValue is_unusual(const Sorter *s, KeyOrder order, KValue item)
{
    KBuilder *k = s->k;
    int64_t normal = (int64_t)least_normal_bits(order.element);
    KValue above = k_compare(k, K_GT, item, item_near(s, order, 0, -normal - 1));
    KValue below = k_compare(k, K_LT, item, item_near(s, order, 0, normal));
    KValue tiny = k_binary(k, K_AND, above, below);
    KValue ties = k_binary(k, K_OR, tiny, is_nan(s, order, item));
    ties = k_binary(k, K_AND_NOT, ties, k_compare(k, K_EQ, item, item_near(s, order, 0, 0)));
    KValue usual_nan = item_near(s, order, infinity_bits(order.element), normal / 2);
    return k_binary(k, K_AND_NOT, ties, k_compare(k, K_EQ, item, usual_nan));
}

SavedTies save_ties(const Sorter *s, KeyOrder order, Tile tile)
{
    KBuilder *k = s->k;
    if (order.gives != GIVES_NUMERIC)
        return (SavedTies){0};
    KValue count = k_int(k, tile.length * tile.lines);
    KValue none = k_bits(k, s->kind, 0), found = k_splat(k, none, s->lanes);
    for (Sweep loop = {s, count, 1, .carries = &found}; sweep(&loop);) {
        KValue unusual = is_unusual(s, order, load_items(s, tile.items, loop.at, loop.lanes));
        found = k_binary(k, K_OR, found, k_select(k, unusual, k_bits(k, s->kind, -1), none));
    }
    SavedTies saved = {.any = k_any(k, k_compare(k, K_LT, found, none))};
    saved.copy = sort_workspace(s->l, tile.length * tile.lines * s->size);
    k_begin_if(k, saved.any, true);
    for (Sweep loop = {s, .count = count}; sweep(&loop);)
        store_items(s, saved.copy, loop.at, load_items(s, tile.items, loop.at, loop.lanes));
    k_end_if(k, NULL);
    return saved;
}

enum { TIES, FIRST_ZERO, FIRST_NAN, COUNTS };

/* Moves the zeros and NaNs of a line to its front. Whether a subnormal is a zero depends on the
 * floating-point mode, so this compares floats. */
static void gather_ties(const Sorter *s, KeyOrder order, Tile line, KValue *counts)
{
    KBuilder *k = s->k;
    KValue stride = k_int(k, line.lines);
    KValue zero = k_bits(k, element_kind(order.element), 0);
    for (Sweep loop = {s, k_int(k, line.length), COUNTS, .carries = counts}; sweep(&loop);) {
        KValue item = load_items(s, line.items, k_binary(k, K_MUL, loop.at, stride), loop.lanes);
        KValue x = element_of_item(s, order, item);
        KValue zeros = compare_elements(k, order.element, DIRECTION_EQ, false, x, zero);
        KValue nans = is_nan(s, order, item), ties = k_binary(k, K_OR, nans, zeros);
        KValue negative = k_compare(k, K_LT, item, item_near(s, order, 0, 0));
        KValue kept = loop.lanes > 1 ? k_compress(k, item, ties) : item;
        store_items(s, line.items, k_binary(k, K_MUL, counts[TIES], stride), kept);
        counts[TIES] = k_binary(k, K_ADD, counts[TIES], count_lanes(k, ties));
        negative = count_lanes(k, k_binary(k, K_AND_NOT, negative, zeros));
        counts[FIRST_ZERO] = k_binary(k, K_ADD, counts[FIRST_ZERO], negative);
        counts[FIRST_NAN] = k_binary(k, K_SUB, counts[FIRST_NAN], count_lanes(k, nans));
    }
}

void restore_ties(const Sorter *s, KeyOrder order, Tile tile, SavedTies saved)
{
    KBuilder *k = s->k;
    if (order.gives != GIVES_NUMERIC)
        return;
    Sorter along = *s;
    along.lanes = tile.lines == 1 ? s->lanes : 1;
    KValue stride = k_int(k, tile.lines);
    k_begin_if(k, saved.any, true);
    KValue number = k_begin_for(k, k_int(k, 0), stride, 1, 0, NULL);
    KValue sorted = item_address(s, tile.items, number);
    Tile line = {item_address(s, saved.copy, number), tile.length, tile.lines};
    KValue counts[COUNTS] = {k_int(k, 0), k_int(k, 0), k_int(k, tile.length)};
    gather_ties(&along, order, line, counts);

    KValue at = k_begin_for(k, k_int(k, 0), counts[TIES], 1, 2, counts + FIRST_ZERO);
    KValue item = load_items(s, line.items, k_binary(k, K_MUL, at, stride), 1);
    KValue nan = is_nan(s, order, item), nans = count_lanes(k, nan);
    KValue place = k_select(k, nan, counts[FIRST_NAN], counts[FIRST_ZERO]);
    store_items(s, sorted, k_binary(k, K_MUL, place, stride), item);
    counts[FIRST_ZERO] = k_binary(k, K_SUB, plus(k, counts[FIRST_ZERO], 1), nans);
    counts[FIRST_NAN] = k_binary(k, K_ADD, counts[FIRST_NAN], nans);
    k_end_for(k, counts + FIRST_ZERO);
    k_end_for(k, NULL);
    k_end_if(k, NULL);
}
