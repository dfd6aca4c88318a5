/* Keeps the pool of literals. */
#include "emit/literals.h"

#include <string.h>

#include "base/numbers.h"

static Literal *find(const LiteralPool *pool, const uint8_t *bytes, int size)
{
    uint64_t hash = 0;
    for (int i = 0; i < size; i += SMALLEST_LITERAL) {
        uint64_t word = 0;
        memcpy(&word, bytes + i, sizeof word);
        hash = hash_mix(hash, word);
    }
    for (hash = hash_mix(hash, (uint64_t)size);; hash++) {
        Literal *entry = &pool->table[hash & (uint64_t)(pool->capacity - 1)];
        if (!entry->size || (entry->size == size &&
                             memcmp(pool->bytes.at + entry->offset, bytes, (size_t)size) == 0))
            return entry;
    }
}

static void grow_table(Arena *arena, LiteralPool *pool)
{
    const Literal *old = pool->table;
    int old_capacity = pool->capacity;
    pool->capacity = MAX(64, 4 * old_capacity);
    pool->table = NEW_ARRAY(arena, Literal, (size_t)pool->capacity);
    for (int i = 0; i < old_capacity; i++)
        if (old[i].size)
            *find(pool, pool->bytes.at + old[i].offset, old[i].size) = old[i];
}

int literal_offset(Arena *arena, LiteralPool *pool, const void *bytes, int size)
{
    if (2 * pool->count >= pool->capacity)
        grow_table(arena, pool);
    Literal *entry = find(pool, bytes, size);
    if (!entry->size) {
        int *next = &pool->line_next[__builtin_ctz((unsigned)size / SMALLEST_LITERAL)];
        if (*next % LITERAL_LINE == 0) {
            *next = pool->bytes.count;
            RESERVE(arena, pool->bytes, pool->bytes.count + LITERAL_LINE);
            pool->bytes.count += LITERAL_LINE;
        }
        memcpy(pool->bytes.at + *next, bytes, (size_t)size);
        *entry = (Literal){*next, size};
        *next += size;
        pool->count++;
    }
    return entry->offset;
}

void constant_bytes(const KInst *constant, uint8_t *bytes)
{
    for (int lane = 0; lane < constant->type.lanes; lane++)
        for (int i = 0; i < k_kind_bytes(constant->type.kind); i++)
            *bytes++ = (uint8_t)((uint64_t)lane_bits(constant, lane) >> 8 * i);
}
