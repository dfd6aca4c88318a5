/* The stable order of integer keys in memory. A few are ranked by comparing all pairs, in vectors;
 * more go through a radix sort. Long keys are mostly told apart by their upper words alone. */
#include "base/numbers.h"
#include "lower/cpu/sort.h"

enum {
    MAX_RANKED_BYTES = 6 * KEY_PADDING * 4, /* of keys; also where the ranks lie among counters */
    BATCH = 4,
    PREFETCHED_BYTES = 64,
    WORD_BITS = 32,
    NARROW_DIGIT = 8,
    WIDE_DIGIT = 11,
};

static int64_t most_ranked(KKind kind)
{
    return MAX_RANKED_BYTES / k_kind_bytes(kind);
}

static int digit_bits(const KeySorter *sorter)
{
    return sorter->usual_count < sorter->tuning->sort.min_wide_digits ? NARROW_DIGIT : WIDE_DIGIT;
}

int64_t sorter_counter_bytes(const KeySorter *sorter)
{
    int bits = digit_bits(sorter);
    return (int64_t)sizeof(int32_t) * ceil_div(WORD_BITS, bits) << bits;
}

int sorter_cost(const Tuning *tuning, KKind kind, int64_t count)
{
    return (int)MIN(10 + count / 4, tuning->sort.radix_cost) * k_kind_bytes(kind) / 4;
}

static KValue plus(KBuilder *k, KValue x, int64_t number)
{
    return k_binary(k, K_ADD, x, k_bits(k, k_type(k, x).kind, number));
}

/* Adds one to a counter, and returns what it was. */
static KValue count_up(KBuilder *k, KValue counters, KValue at)
{
    KValue count = array_load(k, counters, K_I32, at);
    array_store(k, counters, at, plus(k, count, 1));
    return count;
}

static void clear_counters(const KeySorter *sorter, KValue count)
{
    KBuilder *k = sorter->k;
    int lanes = sorter->vectorize ? KEY_PADDING : 1;
    KValue at = k_begin_for(k, k_int(k, 0), count, lanes, 0, NULL);
    array_store(k, sorter->counters, at, k_splat(k, k_bits(k, K_I32, 0), lanes));
    k_end_for(k, NULL);
}

/* Keys go in batches, each with its loads ahead of its stores. On some machines a load waits for
 * the addresses of all earlier stores, and here those come from loads in turn. */
typedef void BatchBody(const void *context, KValue first, int size);

static void for_batches(KBuilder *k, KValue count, BatchBody *body, const void *context)
{
    KValue whole = k_binary(k, K_AND, count, k_int(k, -BATCH));
    body(context, k_begin_for(k, k_int(k, 0), whole, BATCH, 0, NULL), BATCH);
    k_end_for(k, NULL);
    body(context, k_begin_for(k, whole, count, 1, 0, NULL), 1);
    k_end_for(k, NULL);
}

/* ---- Ranking ---- */

/* For each key, how many are less. */
static void rank_keys(const KeySorter *sorter, KValue keys, KValue count, KValue ranks)
{
    KBuilder *k = sorter->k;
    KKind kind = sorter->kind;
    int lanes = sorter->vectorize ? KEY_PADDING * 4 / k_kind_bytes(kind) : 1;
    while (lanes > 8 && lanes >= 2 * sorter->usual_count)
        lanes /= 2;
    KValue first = k_begin_for(k, k_int(k, 0), count, lanes, 0, NULL);
    KValue own = k_load(k, kind, array_access(keys, kind, first, lanes));
    KValue rank = k_splat(k, k_bits(k, kind, 0), lanes);
    KValue at = k_begin_for(k, k_int(k, 0), count, 1, 1, &rank);
    KValue less = k_compare(k, K_GT, own, array_load(k, keys, kind, at));
    rank = k_binary(k, K_SUB, rank, k_select(k, less, k_bits(k, kind, -1), k_bits(k, kind, 0)));
    k_end_for(k, &rank);
    array_store(k, ranks, first, k_convert(k, K_NARROW, K_I32, rank));
    k_end_for(k, NULL);
}

static KValue ranks_of(const KeySorter *sorter)
{
    return plus(sorter->k, sorter->counters, MAX_RANKED_BYTES);
}

/* Keys that tie have one rank, and take the slots from there on in turn. */
static void place_by_rank(const void *context, KValue first, int size)
{
    const KeySorter *sorter = context;
    KBuilder *k = sorter->k;
    KValue slots[BATCH];
    for (int i = 0; i < size; i++) {
        KValue at = plus(k, first, i);
        slots[i] = array_load(k, ranks_of(sorter), K_I32, at);
    }
    for (int i = 0; i < size; i++)
        slots[i] = k_binary(k, K_ADD, slots[i], count_up(k, sorter->counters, slots[i]));
    for (int i = 0; i < size; i++)
        array_store(k, sorter->items, slots[i], plus(k, first, i));
}

static KValue sort_by_ranks(const KeySorter *sorter, KValue keys, KValue count)
{
    clear_counters(sorter, count);
    rank_keys(sorter, keys, count, ranks_of(sorter));
    for_batches(sorter->k, count, place_by_rank, sorter);
    return sorter->items;
}

/* ---- Radix sort, of items whose upper half is one word of the key ---- */

typedef struct {
    const KeySorter *sorter;
    KValue keys, count;
    int digit_bits, digit_count;
    KValue copies[2]; /* the items are in the first */
    int word;
    bool keeps_order; /* of the items, among ties; else they start afresh, in that of the keys */
    KValue digit;
} Radix;

static KValue digit_of(const Radix *radix, KValue item, KValue digit)
{
    KBuilder *k = radix->sorter->k;
    KValue shift = plus(k, k_binary(k, K_MUL, digit, k_int(k, radix->digit_bits)), WORD_BITS);
    return k_binary(k, K_AND, k_binary(k, K_SHR, item, shift),
                    k_int(k, (1 << radix->digit_bits) - 1));
}

static KValue counters_of(const Radix *radix, KValue digit)
{
    KBuilder *k = radix->sorter->k;
    KValue size = k_int(k, (int64_t)sizeof(int32_t) << radix->digit_bits);
    return k_binary(k, K_ADD, radix->sorter->counters, k_binary(k, K_MUL, digit, size));
}

/* Puts a word of its key in each item, and counts the values of each digit. */
static void load_items(const void *context, KValue first, int size)
{
    const Radix *radix = context;
    KBuilder *k = radix->sorter->k;
    KKind kind = radix->sorter->kind;
    bool has_sign = kind == K_I32 || radix->word == 1;
    KValue items[BATCH];
    for (int i = 0; i < size; i++) {
        KValue place = plus(k, first, i);
        if (radix->keeps_order)
            place = k_convert(k, K_ZEXT, K_I64, item_place(k, radix->copies[0], place));
        KAccess access = array_access(radix->keys, kind, place, 1);
        access.offset = (int64_t)radix->word * WORD_BITS / 8;
        KValue bits = k_load(k, K_I32, access);
        bits = k_binary(k, K_XOR, bits, k_bits(k, K_I32, has_sign ? INT32_MIN : 0));
        KValue upper = k_binary(k, K_SHL, k_convert(k, K_ZEXT, K_I64, bits), k_int(k, WORD_BITS));
        items[i] = k_binary(k, K_OR, upper, place);
    }
    for (int i = 0; i < size; i++) {
        array_store(k, radix->copies[0], plus(k, first, i), items[i]);
        for (int digit = 0; digit < radix->digit_count; digit++) {
            KValue bucket = digit_of(radix, items[i], k_int(k, digit));
            count_up(k, counters_of(radix, k_int(k, digit)), bucket);
        }
    }
}

/* Turns the count of each value of the digit into the first slot for it. */
static void accumulate_counts(const Radix *radix)
{
    KBuilder *k = radix->sorter->k;
    KValue counters = counters_of(radix, radix->digit);
    KValue total = k_bits(k, K_I32, 0);
    KValue first = k_begin_for(k, k_int(k, 0), k_int(k, 1 << radix->digit_bits), BATCH, 1, &total);
    for (int i = 0; i < BATCH; i++) {
        KValue count = array_load(k, counters, K_I32, plus(k, first, i));
        array_store(k, counters, plus(k, first, i), total);
        total = k_binary(k, K_ADD, total, count);
    }
    k_end_for(k, &total);
}

/* Moves items to the other copy, in the order of the digit. */
static void distribute_items(const void *context, KValue first, int size)
{
    const Radix *radix = context;
    KBuilder *k = radix->sorter->k;
    KValue items[BATCH];
    KValue slots[BATCH];
    for (int i = 0; i < size; i++)
        items[i] = array_load(k, radix->copies[0], K_I64, plus(k, first, i));
    for (int i = 0; i < size; i++) {
        KValue bucket = digit_of(radix, items[i], radix->digit);
        slots[i] = count_up(k, counters_of(radix, radix->digit), bucket);
    }
    for (int i = 0; i < size; i++)
        array_store(k, radix->copies[1], slots[i], items[i]);
    for (int i = 0;
         i < size && radix->sorter->usual_count >= radix->sorter->tuning->sort.min_prefetched;
         i++) {
        KAccess ahead = array_access(radix->copies[1], K_I64, slots[i], 1);
        ahead.offset = PREFETCHED_BYTES;
        k_prefetch(k, ahead);
    }
}

/* A digit on which all keys agree is skipped. */
static void sort_by_word(Radix *radix, int word, bool keeps_order)
{
    KBuilder *k = radix->sorter->k;
    radix->word = word;
    radix->keeps_order = keeps_order;
    clear_counters(radix->sorter, k_int(k, radix->digit_count << radix->digit_bits));
    for_batches(k, radix->count, load_items, radix);

    radix->digit = k_begin_for(k, k_int(k, 0), k_int(k, radix->digit_count), 1, 2, radix->copies);
    KValue first =
        digit_of(radix, array_load(k, radix->copies[0], K_I64, k_int(k, 0)), radix->digit);
    KValue agreeing = array_load(k, counters_of(radix, radix->digit), K_I32, first);
    k_begin_if(k, k_compare(k, K_LT, k_convert(k, K_SEXT, K_I64, agreeing), radix->count), false);
    accumulate_counts(radix);
    for_batches(k, radix->count, distribute_items, radix);
    k_else(k, 2, (KValue[]){radix->copies[1], radix->copies[0]});
    k_end_if(k, radix->copies);
    k_end_for(k, radix->copies);
}

static KValue long_key_of(const Radix *radix, KValue item)
{
    KBuilder *k = radix->sorter->k;
    return array_load(k, radix->keys, K_I64, k_convert(k, K_NARROW, K_I32, item));
}

/* Moves an item back past those with greater keys, and returns how many they were. */
static KValue insert_item(const Radix *radix, KValue at, KValue item)
{
    KBuilder *k = radix->sorter->k;
    KValue items = radix->copies[0];
    KValue key = long_key_of(radix, item);
    KValue slot = at;
    k_begin_while(k, 1, &slot);
    KValue before = array_load(k, items, K_I64, plus(k, k_binary(k, K_MAX, slot, k_int(k, 1)), -1));
    KValue is_after = k_compare(k, K_GT, long_key_of(radix, before), key);
    k_while_test(k, k_binary(k, K_AND, k_compare(k, K_GT, slot, k_int(k, 0)), is_after));
    array_store(k, items, slot, before);
    slot = plus(k, slot, -1);
    k_end_while(k, &slot);
    array_store(k, items, slot, item);
    return k_binary(k, K_SUB, at, slot);
}

/* Finishes a sort by the upper words with insertions, if one move for each key is enough for that.
 * Returns whether it gave up. */
static KValue settle_ties(const Radix *radix)
{
    KBuilder *k = radix->sorter->k;
    KValue allowed = radix->count;
    KValue at = k_begin_for(k, k_int(k, 1), radix->count, 1, 1, &allowed);
    KValue item = array_load(k, radix->copies[0], K_I64, at);
    KValue before = array_load(k, radix->copies[0], K_I64, plus(k, at, -1));
    KValue difference = k_binary(k, K_SHR, k_binary(k, K_XOR, item, before), k_int(k, WORD_BITS));
    KValue is_allowed = k_compare(k, K_GE, allowed, k_int(k, 0));
    k_begin_if(k, k_binary(k, K_AND, k_compare(k, K_EQ, difference, k_int(k, 0)), is_allowed),
               true);
    KValue left = k_binary(k, K_SUB, allowed, insert_item(radix, at, item));
    k_else(k, 1, &left);
    k_end_if(k, &allowed);
    k_end_for(k, &allowed);
    return k_compare(k, K_LT, allowed, k_int(k, 0));
}

static KValue sort_by_digits(const KeySorter *sorter, KValue keys, KValue count)
{
    KBuilder *k = sorter->k;
    int bits = digit_bits(sorter);
    Radix radix = {sorter,
                   keys,
                   count,
                   bits,
                   (int)ceil_div(WORD_BITS, bits),
                   .copies = {sorter->items, sorter->spare}};
    sort_by_word(&radix, sorter->kind == K_I64, false);
    KValue sorted = radix.copies[0];
    if (sorter->kind == K_I32)
        return sorted;
    k_begin_if(k, settle_ties(&radix), false);
    sort_by_word(&radix, 0, false);
    sort_by_word(&radix, 1, true);
    k_else(k, 1, radix.copies);
    k_end_if(k, &sorted);
    return sorted;
}

KValue sort_keys(const KeySorter *sorter, KValue keys, KValue count)
{
    KBuilder *k = sorter->k;
    KValue is_few = k_compare(k, K_LE, count, k_int(k, most_ranked(sorter->kind)));
    int64_t known = 0;
    if (k_is_constant(k, is_few, &known))
        return (known ? sort_by_ranks : sort_by_digits)(sorter, keys, count);
    k_begin_if(k, is_few, false);
    KValue items = sort_by_ranks(sorter, keys, count);
    k_else(k, 1, &items);
    items = sort_by_digits(sorter, keys, count);
    k_end_if(k, &items);
    return items;
}
