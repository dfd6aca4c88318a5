/* Callbacks: one FFI handler that calls a function from the run's table, with arrays on the host.
 *
 * A platform registers handlers that pass their frame to `callback_execute`, with its own copies.
 */
#ifndef SPRAT_RUNTIME_CALLBACK_H
#define SPRAT_RUNTIME_CALLBACK_H

#include "format/executable.h"
#include "runtime/ffi/abi.h"
#include "sprat.h"

/* The user data that jaxlib gives every run of a program with callbacks. */
#define JAX_CALLBACKS_TYPE INT64_C(7357244197867843242)
typedef struct {
    void *const *objects;
    uint32_t count;
} JaxCallbacks;

/* How to reach memory that the host cannot address. A copy joins the stream, and may go on until
 * `wait` returns, whether or not that succeeds. */
typedef struct {
    Error *(*to_host)(void *stream, void *to, const void *from, size_t size);
    Error *(*to_gpu)(void *stream, void *to, const void *from, size_t size);
    Error *(*wait)(void *stream);
} GpuCopies;

/* `copies` is NULL on the host, where only packed elements are copied. */
Error *callback_execute(FfiCallFrame *frame, const GpuCopies *copies, bool in_place);

/* Whether this thread is inside one. */
bool callback_is_running(void);

/* How many callbacks a run of the executable must be given. */
int callbacks_needed(const ExecutableParts *parts);

/* Refuses any other count. In a list that is too long, the functions may be in the wrong places. */
Error *callbacks_check(const ExecutableParts *parts, size_t count);

/* Registers a platform's handlers under the targets that JAX emits for "cpu". The second is for
 * callbacks in place. Without it they go to the host's, through copies that keep their aliases. */
Error *callback_register(const char *platform, FfiHandler by_value, FfiHandler in_place);

#endif
