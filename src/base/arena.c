/* A bump allocator over a list of chunks that double in size. */
#include "base/arena.h"

#include <limits.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

#if defined(__SANITIZE_ADDRESS__)
/* A chunk for each allocation lets the sanitizer see where it ends. */
enum { FIRST_CHUNK = 4, LARGEST_CHUNK = 4 };
#else
enum { FIRST_CHUNK = 32 << 10, LARGEST_CHUNK = 1 << 20 };
#endif

typedef struct Chunk {
    struct Chunk *previous;
    uint64_t bytes[];
} Chunk;

struct Arena {
    Chunk *chunks;
    char *next;
    size_t room, chunk_size;
    Error *error;
    jmp_buf escape;
};

/* This is a function of its own so that no local variable changes between setjmp and longjmp. */
static void run_job(Arena *arena, void (*job)(Arena *, void *), void *context)
{
    if (!setjmp(arena->escape))
        job(arena, context);
}

Error *arena_run(void (*job)(Arena *arena, void *context), void *context)
{
    Arena arena = {.chunk_size = FIRST_CHUNK};
    run_job(&arena, job, context);
    while (arena.chunks) {
        Chunk *chunk = arena.chunks;
        arena.chunks = chunk->previous;
        free(chunk);
    }
    return arena.error;
}

void arena_fail(Arena *arena, Error *error)
{
    arena->error = error;
    longjmp(arena->escape, 1);
}

void arena_failf(Arena *arena, ErrorCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Error *error = verrorf(code, format, arguments);
    va_end(arguments);
    arena_fail(arena, error);
}

static char *add_chunk(Arena *arena, size_t size)
{
    Chunk *chunk = malloc(sizeof *chunk + size);
    if (!chunk)
        arena_fail(arena, error_out_of_memory());
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    return (char *)chunk->bytes;
}

static void *take(Arena *arena, size_t count, size_t size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4)
        arena_fail(arena, error_out_of_memory());
    if (bytes >= arena->chunk_size / 4)
        return add_chunk(arena, bytes);

    bytes = (bytes + 7) & ~(size_t)7;
    if (bytes >= arena->room) {
        arena->next = add_chunk(arena, arena->chunk_size);
        arena->room = arena->chunk_size;
        arena->chunk_size = MIN(2 * arena->chunk_size, (size_t)LARGEST_CHUNK);
    }
    arena->next += bytes;
    arena->room -= bytes;
    return arena->next - bytes;
}

void *arena_alloc(Arena *arena, size_t count, size_t size)
{
    return memset(take(arena, count, size), 0, count * size);
}

void *arena_uninitialized(Arena *arena, size_t size)
{
    return take(arena, size, 1);
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = take(arena, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

void *arena_reserve(Arena *arena, void *items, size_t needed, int *capacity, size_t size)
{
    size_t old = (size_t)*capacity;
    if (needed <= old)
        return items;
    if (needed > INT_MAX)
        arena_fail(arena, error_out_of_memory());
    size_t grown = MIN(MAX(MAX(needed, 2 * old), 4), (size_t)INT_MAX);
    void *larger = arena_alloc(arena, grown, size);
    *capacity = (int)grown;
    return old ? memcpy(larger, items, old * size) : larger;
}
