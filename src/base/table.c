/* The hash table. */
#include "base/table.h"

#include <string.h>

#include "base/bytes.h"
#include "base/numbers.h"

enum { FIRST_CAPACITY = 16, GROWTH = 4 };

/* Returns the entry for `sought`, or else the free one at which the search ended. */
static inline TableEntry *probe(const Table *table, uint64_t hash, const void *sought,
                                KeyMatches matches)
{
    for (uint64_t at = hash;; at++) {
        TableEntry *entry = &table->entries[at & (uint64_t)(table->capacity - 1)];
        if (!entry->key || (matches && entry->hash == hash && matches(entry->key, sought)))
            return entry;
    }
}

void table_move(Table *table, TableEntry *entries, int capacity)
{
    Table old = *table;
    *table = (Table){entries, old.count, capacity};
    for (int i = 0; i < old.capacity; i++)
        if (old.entries[i].key)
            *probe(table, old.entries[i].hash, NULL, NULL) = old.entries[i];
}

TableEntry *table_lookup(const Table *table, uint64_t hash, const void *sought, KeyMatches matches)
{
    TableEntry *entry = table->count ? probe(table, hash, sought, matches) : NULL;
    return entry && entry->key ? entry : NULL;
}

TableEntry *table_insert(Table *table, uint64_t hash, const void *key)
{
    TableEntry *entry = probe(table, hash, NULL, NULL);
    *entry = (TableEntry){.hash = hash, .key = key};
    table->count++;
    return entry;
}

/* A search stops at a free entry. So each entry after the gap, up to the next free one, is taken
 * out and put back, which brings it to the first place where its search now looks. */
void table_remove(Table *table, TableEntry *entry)
{
    *entry = (TableEntry){0};
    table->count--;
    for (int at = (int)(entry - table->entries) + 1;; at++) {
        TableEntry *next = &table->entries[at & (table->capacity - 1)], moved = *next;
        if (!moved.key)
            return;
        *next = (TableEntry){0};
        *probe(table, moved.hash, NULL, NULL) = moved;
    }
}

static void grow(Arena *arena, Table *table)
{
    size_t capacity = MAX((size_t)FIRST_CAPACITY, (size_t)GROWTH * table->capacity);
    if (capacity > INT32_MAX)
        arena_fail(arena, error_out_of_memory());
    table_move(table, NEW_ARRAY(arena, TableEntry, capacity), (int)capacity);
}

TableEntry *table_entry(Arena *arena, Table *table, uint64_t hash, const void *sought,
                        KeyMatches matches)
{
    if (table_is_full(table))
        grow(arena, table);
    TableEntry *entry = probe(table, hash, sought, matches);
    if (!entry->key) {
        entry->hash = hash;
        table->count++;
    }
    return entry;
}

static bool same_bytes(const void *stored, const void *sought)
{
    const Bytes *a = stored, *b = sought;
    return a->size == b->size && memcmp(a->at, b->at, a->size) == 0;
}

TableEntry *table_entry_for(Arena *arena, Table *table, const void *key, size_t size)
{
    Bytes sought = {key, size};
    TableEntry *entry = table_entry(arena, table, hash_bytes(size, key, size), &sought, same_bytes);
    if (!entry->key) {
        sought.at = arena_copy(arena, key, size, 1);
        entry->key = arena_copy(arena, &sought, 1, sizeof sought);
    }
    return entry;
}
