/* What the files that sort share. */
#ifndef SPRAT_LOWER_CPU_SORT_H
#define SPRAT_LOWER_CPU_SORT_H

#include "lower/cpu/cpu.h"
#include "lower/loops/lines.h"

/* ---- sort.c ---- */

/* The address of memory for one line, which belongs to the thread that sorts it. */
KValue line_workspace(Lowering *l, int64_t bytes);

/* ---- sort_keys.c ---- */

/* An array of keys has room for a multiple of this many. */
enum { KEY_PADDING = 32 };

/* Orders signed keys that lie in memory. It works on items: 8 bytes, of which the first 4 are the
 * place of a key. */
typedef struct {
    KBuilder *k;
    const Tuning *tuning;
    KKind kind; /* of the keys */
    bool vectorize;
    int64_t usual_count;
    KValue items, spare; /* each with room for an item for each key; K_I32 keys may be in `spare` */
    KValue counters;
} KeySorter;

int64_t sorter_counter_bytes(const KeySorter *sorter);
/* Instructions for each key, roughly. */
int sorter_cost(const Tuning *tuning, KKind kind, int64_t count);
/* Returns the address of the items in stable order. `count` is at least 1. */
KValue sort_keys(const KeySorter *sorter, KValue keys, KValue count);

/* `lanes` neighbours in an array of `kind`. */
static inline KAccess array_access(KValue array, KKind kind, KValue at, int lanes)
{
    int size = k_kind_bytes(kind);
    return (KAccess){array, at, size, .stride = size, .lanes = lanes, .active = lanes};
}

static inline KValue array_load(KBuilder *k, KValue array, KKind kind, KValue at)
{
    return k_load(k, kind, array_access(array, kind, at, 1));
}

static inline void array_store(KBuilder *k, KValue array, KValue at, KValue value)
{
    KType type = k_type(k, value);
    k_store(k, array_access(array, type.kind, at, type.lanes), value);
}

static inline KValue item_place(KBuilder *k, KValue items, KValue at)
{
    return k_load(k, K_I32, array_access(items, K_I64, at, 1));
}

#endif
