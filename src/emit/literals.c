/* Keeps the pool of literals. */
#include "emit/literals.h"

#include <string.h>

#include "base/numbers.h"

int literal_offset(Arena *arena, LiteralPool *pool, const void *bytes, int size)
{
    TableEntry *entry = table_entry_for(arena, &pool->ends, bytes, (size_t)size);
    if (!entry->number) {
        unsigned in_line = (unsigned)MIN(size, (int)LITERAL_LINE);
        int *next = &pool->line_next[__builtin_ctz(in_line / SMALLEST_LITERAL)];
        if (*next % LITERAL_LINE == 0) {
            *next = pool->bytes.count;
            int room = MAX(size, (int)LITERAL_LINE);
            RESERVE(arena, pool->bytes, pool->bytes.count + room);
            pool->bytes.count += room;
        }
        memcpy(pool->bytes.at + *next, bytes, (size_t)size);
        entry->number = *next += size;
    }
    return (int)entry->number - size;
}

void constant_bytes(const KInst *constant, uint8_t *bytes)
{
    for (int lane = 0; lane < constant->type.lanes; lane++)
        for (int i = 0; i < k_kind_bytes(constant->type.kind); i++)
            *bytes++ = (uint8_t)((uint64_t)lane_bits(constant, lane) >> 8 * i);
}
