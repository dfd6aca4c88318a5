/* The hash table of all code that runs in an arena. */
#include "base/table.h"

#include <string.h>

#include "base/bytes.h"
#include "base/numbers.h"

enum { FIRST_CAPACITY = 16, GROWTH = 4 };

static void grow(Arena *arena, Table *table)
{
    Table old = *table;
    size_t capacity = MAX((size_t)FIRST_CAPACITY, (size_t)GROWTH * old.capacity);
    if (capacity > INT32_MAX)
        arena_fail(arena, error_out_of_memory());
    table->entries = NEW_ARRAY(arena, TableEntry, capacity);
    table->capacity = (int)capacity;
    for (int i = 0; i < old.capacity; i++) {
        if (!old.entries[i].key)
            continue;
        uint64_t at = old.entries[i].hash;
        while (table->entries[at & (capacity - 1)].key)
            at++;
        table->entries[at & (capacity - 1)] = old.entries[i];
    }
}

TableEntry *table_entry(Arena *arena, Table *table, uint64_t hash, const void *sought,
                        KeyMatches matches)
{
    if (table->count >= table->capacity / 2)
        grow(arena, table);
    for (uint64_t at = hash;; at++) {
        TableEntry *entry = &table->entries[at & (uint64_t)(table->capacity - 1)];
        if (!entry->key) {
            entry->hash = hash;
            table->count++;
            return entry;
        }
        if (entry->hash == hash && matches(entry->key, sought))
            return entry;
    }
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
