/* How much stack the calling thread has, and running a job that needs more. */
#ifndef SPRAT_BASE_OS_STACK_H
#define SPRAT_BASE_OS_STACK_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Gives the bytes left below the caller's frame. False if that cannot be told, as on a coroutine.
 */
bool stack_room(size_t *bytes);

/* Calls `job` with enough stack for the compiler's deepest recursion: on this thread if it has that
 * much, and otherwise on a new one, for which it waits. */
Error *call_with_deep_stack(Error *(*job)(void *context), void *context);

#endif
