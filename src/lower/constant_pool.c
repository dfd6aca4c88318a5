/* The executable's constants. Bytes that several ops share are pooled once. */
#include <string.h>

#include "base/numbers.h"
#include "format/convention.h"
#include "lower/lowering.h"

/* The slot that has the place in `pooled`, plus one, of these very bytes; or else 0. */
static int *find_slot(const ConstantPool *pool, Bytes bytes)
{
    for (uint64_t at = hash_mix((uintptr_t)bytes.at, bytes.size);; at++) {
        int *slot = &pool->slots[at % pool->slot_count];
        if (*slot == 0)
            return slot;
        Bytes known = pool->pooled.at[*slot - 1].bytes;
        if (known.at == bytes.at && known.size == bytes.size)
            return slot;
    }
}

static void grow_slots(Arena *arena, ConstantPool *pool)
{
    pool->slot_count = MAX(16, 4 * pool->slot_count);
    pool->slots = NEW_ARRAY(arena, int, pool->slot_count);
    for (int i = 0; i < pool->pooled.count; i++)
        *find_slot(pool, pool->pooled.at[i].bytes) = i + 1;
}

int64_t pool_constant(Arena *arena, ConstantPool *pool, Bytes bytes)
{
    if (2 * (size_t)pool->pooled.count >= pool->slot_count)
        grow_slots(arena, pool);
    int *slot = find_slot(pool, bytes);
    if (*slot == 0) {
        int64_t offset = round_up(pool->size, bytes.size < BLOCK_ALIGNMENT ? 16 : BLOCK_ALIGNMENT);
        pool->size = offset + (int64_t)bytes.size;
        PUSH(arena, pool->pooled, (PooledConstant){bytes, (uint64_t)offset});
        *slot = pool->pooled.count;
    }
    return (int64_t)pool->pooled.at[*slot - 1].offset;
}

Bytes pool_contents(Arena *arena, const ConstantPool *pool)
{
    uint8_t *contents = arena_alloc(arena, (size_t)pool->size, 1);
    for (int i = 0; i < pool->pooled.count; i++) {
        PooledConstant constant = pool->pooled.at[i];
        memcpy(contents + constant.offset, constant.bytes.at, constant.bytes.size);
    }
    return (Bytes){contents, (size_t)pool->size};
}
