/* The hash table. It uses open addressing with linear probing, and is never more than half full.
 * A table of all zeros is empty.
 *
 * Most tables live in an arena, and need only `table_entry` or `table_entry_for`. One that outlives
 * any arena owns its array of entries, and uses the functions after those. */
#ifndef SPRAT_BASE_TABLE_H
#define SPRAT_BASE_TABLE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

typedef struct {
    uint64_t hash;
    const void *key; /* NULL until the caller has filled in a new entry */
    union {
        void *pointer;
        int64_t number;
    };
} TableEntry;

typedef struct {
    TableEntry *entries;
    int count, capacity;
} Table;

/* Whether an entry's key is the one that is being looked for. The two may be of different types. */
typedef bool (*KeyMatches)(const void *stored, const void *sought);

/* Returns the entry for `sought`. If there is none, it returns a zeroed one, whose `key` the caller
 * must set before it uses the table again. An entry's address holds only until then. */
TableEntry *table_entry(Arena *arena, Table *table, uint64_t hash, const void *sought,
                        KeyMatches matches);

/* The same for a table whose keys are runs of bytes, such as strings or structs without padding.
 * The table copies the key itself, so a new entry shows only by its value of zero. */
TableEntry *table_entry_for(Arena *arena, Table *table, const void *key, size_t size);

/* ---- Tables outside an arena ---- */

/* Whether the table must move to a larger array before it gets another entry. */
static inline bool table_is_full(const Table *table)
{
    return table->count >= table->capacity / 2;
}

/* Moves the entries into `entries`, which is zeroed and has a power of two of them. */
void table_move(Table *table, TableEntry *entries, int capacity);

/* Returns the entry for `sought`, or NULL. */
TableEntry *table_lookup(const Table *table, uint64_t hash, const void *sought, KeyMatches matches);

/* Adds a key that the table lacks. The table must not be full. */
TableEntry *table_insert(Table *table, uint64_t hash, const void *key);

/* Other entries may move into the gap. */
void table_remove(Table *table, TableEntry *entry);

#endif
