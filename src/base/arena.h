/* The memory of one compile, and the one way out of it on failure.
 *
 * Code that runs in an arena owns nothing else, so a failure anywhere may jump straight back to
 * `arena_run`, which frees everything. Such code must hold no lock and no other resource. */
#ifndef SPRAT_BASE_ARENA_H
#define SPRAT_BASE_ARENA_H

#include <stddef.h>

#include "base/error.h"

typedef struct Arena Arena;

/* Calls `job` with a fresh arena and frees it. Returns the error that ended the job, if any. */
Error *arena_run(void (*job)(Arena *arena, void *context), void *context);

_Noreturn void arena_fail(Arena *arena, Error *error);
_Noreturn void arena_failf(Arena *arena, ErrorCode code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Zeroed memory, aligned to 8 bytes. Never NULL: running out ends the job. */
void *arena_alloc(Arena *arena, size_t count, size_t size);
void *arena_uninitialized(Arena *arena, size_t size);
void *arena_copy(Arena *arena, const void *items, size_t count, size_t size);

#define NEW(arena, Type) ((Type *)arena_alloc(arena, 1, sizeof(Type)))
#define NEW_ARRAY(arena, Type, count) ((Type *)arena_alloc(arena, count, sizeof(Type)))

/* A growable array in an arena. All zeros is the empty one. */
#define VEC(Type)            \
    struct {                 \
        Type *at;            \
        int count, capacity; \
    }

/* Returns `items`, or a larger copy of them if there is no room for `needed` in all. */
void *arena_reserve(Arena *arena, void *items, size_t needed, int *capacity, size_t size);

#define RESERVE(arena, vec, needed)                                                              \
    ((size_t)(needed) > (size_t)(vec).capacity                                                   \
         ? (void)((vec).at =                                                                     \
                      arena_reserve(arena, (vec).at, needed, &(vec).capacity, sizeof *(vec).at)) \
         : (void)0)

/* The item must not be an expression that itself pushes onto `vec`. */
#define PUSH(arena, vec, ...) \
    (RESERVE(arena, vec, (vec).count + 1), (vec).at[(vec).count] = __VA_ARGS__, (void)(vec).count++)

#endif
