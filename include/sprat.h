/* Sprat's C interface. Every function may be called from any thread. */
#ifndef SPRAT_H
#define SPRAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPRAT_API __attribute__((visibility("default")))

/* A function that can fail returns NULL, or an error that the caller must free. */
typedef struct SpratError SpratError;

/* For a callback to return. It copies the message, and is never NULL. A code that is not from
 * 1 to 16 becomes 2, which is unknown. */
SPRAT_API SpratError *sprat_error_create(int code, const char *message);

/* A canonical status code, as in XLA's FFI: 3 is an invalid argument and 5 is not found. */
SPRAT_API int sprat_error_code(const SpratError *error);

/* The text lasts as long as the error. */
SPRAT_API const char *sprat_error_message(const SpratError *error);

/* Accepts NULL. */
SPRAT_API void sprat_error_free(SpratError *error);

/* Any function, cast to this type. Its real type follows from the convention. */
typedef void (*SpratFunction)(void);

typedef enum {
    SPRAT_UNTYPED = 0, /* `execute` takes bare pointers, as in StableHLO's API versions 0 to 3 */
    SPRAT_TYPED = 1,   /* each stage is an XLA_FFI_Handler */
} SpratConvention;

/* What a custom call runs. Only `execute` is required, and an untyped handler has nothing else. */
typedef struct {
    SpratConvention convention; /* numbered as JAX's `api_version` of a registration */
    uint32_t traits;            /* XLA_FFI_Handler_Traits */
    SpratFunction instantiate, prepare, initialize, execute;
} SpratHandler;

/* Makes `handler` the one that programs loaded from now on call for the target `name`. Case does
 * not matter in `platform`; "cpu" and "host" are one, and so are "sycl" and "oneapi".
 *
 * A typed handler is called once here, to ask which version of the FFI it was built for.
 * Registering the same handler again succeeds, and a different one of the same convention is an
 * error. The functions must stay loaded until the process ends. */
SPRAT_API SpratError *sprat_register_handler(const char *name, const char *platform,
                                             const SpratHandler *handler);

/* Registers a type of handlers' state or of user data. If `*id` is 0 it receives the type's id;
 * otherwise it proposes one. `destroy` frees a state of this type, and may be NULL. */
SPRAT_API SpratError *sprat_register_type(const char *name, int64_t *id, void (*destroy)(void *));

/* Elements on the host, dense and row-major. One of less than a byte has the low bits of its own.
 */
typedef struct {
    const char *type; /* "bool", "i4", "u8", "bf16", "f32", "c64", "f8e5m2" and so on, or "token" */
    int rank;
    const int64_t *dims;
    void *data;
    size_t size; /* in bytes, and 0 for a token */
} SpratArray;

/* A callback reads the operands and fills the results. All are valid only until it returns. */
typedef struct {
    const SpratArray *operands, *results;
    int operand_count, result_count;
    bool in_place; /* JAX's buffer_callback: a result that aliases an operand starts as that */
} SpratCallbackCall;

/* Runs on the thread that runs the program, and may itself run programs. An error ends the run. */
typedef SpratError *(*SpratCallbackFunction)(void *context, const SpratCallbackCall *call);

typedef struct {
    SpratCallbackFunction function;
    void *context;
} SpratCallback;

/* A run's callbacks, which it is given as user data of this type. A program names one by index. */
#define SPRAT_CALLBACKS_TYPE INT64_C(0x7370726174636231)
typedef struct {
    const SpratCallback *callbacks;
    size_t count;
} SpratCallbacks;

/* Registers the handler of the custom calls that JAX emits for callbacks. It may be repeated.
 *
 * `call_object` serves the runs that jaxlib starts, and gets a Python callable as its context.
 * A program without Python passes NULL. */
SPRAT_API SpratError *sprat_register_callbacks(SpratCallbackFunction call_object);

/* Makes the calling thread the one whose runs `sprat_interrupt` cancels, in place of any other.
 * Until this is called there is none. */
SPRAT_API void sprat_accept_interrupts(void);

/* Cancels the runs in progress on that thread, nested ones too. Later runs are not affected.
 * It is safe in a signal handler, whichever thread that runs on.
 *
 * A run stops when it next goes round a loop or returns from a handler. It fails with code 1.
 * Through PJRT the call itself succeeds, with results that are deleted and an event that carries
 * the error: that lets Python raise its pending KeyboardInterrupt, and no other exception. */
SPRAT_API void sprat_interrupt(void);

/* Lets `should_cancel` decide on interrupts; NULL undoes this. A run of the accepting thread then
 * pauses where it would have stopped, calls the function, and goes on unless it returns true. Each
 * run also does so at the first such point that it comes to. The function may run programs. */
SPRAT_API void sprat_set_interrupt_check(bool (*should_cancel)(void));

#ifdef __cplusplus
}
#endif

#endif
