/* The hash table of all code that runs in an arena. It uses open addressing, and never forgets an
 * entry. A table of all zeros is empty. */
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

#endif
