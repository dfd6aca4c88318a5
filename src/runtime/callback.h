/* Callbacks, such as those of `jax.pure_callback` and `jax.debug.print`.
 *
 * To the program, a callback is a custom call with an index among its attributes. One FFI handler
 * serves them all: it finds that index in the run's table of functions, and calls the function with
 * arrays in the host's memory. Each platform registers handlers that pass their frame to
 * `callback_execute`, together with its way of copying to and from the host. */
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

/* How to reach a GPU's memory. A copy is queued on the stream, and may still be going on until
 * `wait` returns, whether or not that succeeds. */
typedef struct {
    Error *(*to_host)(void *stream, void *to, const void *from, size_t size);
    Error *(*to_gpu)(void *stream, void *to, const void *from, size_t size);
    Error *(*wait)(void *stream);
} GpuCopies;

/* Calls the callback that the frame names. `copies` is NULL on the host, where only arrays of
 * packed elements need a copy. */
Error *callback_execute(FfiCallFrame *frame, const GpuCopies *copies, bool in_place);

/* Whether this thread is inside a callback. */
bool callback_is_running(void);

/* How many callbacks a run of the executable must be given. */
int callbacks_needed(const ExecutableParts *parts);

/* Fails unless `count` is just the number needed. Even a longer list is refused, since its
 * functions may be at the wrong indices. */
Error *callbacks_check(const ExecutableParts *parts, size_t count);

/* Registers a platform's handlers under the targets that JAX emits for "cpu". `in_place` serves
 * `buffer_callback`. If it is NULL, those calls go to the host's handler, on copies in which
 * aliased arrays stay aliased. */
Error *callback_register(const char *platform, FfiHandler by_value, FfiHandler in_place);

#endif
