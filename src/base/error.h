/* Errors as values: NULL is success, and whoever receives an error owns it. */
#ifndef SPRAT_BASE_ERROR_H
#define SPRAT_BASE_ERROR_H

#include <stdarg.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* The numbers are the canonical status codes that PJRT and the FFI use. */
typedef enum {
    ERROR_CANCELLED = 1,
    ERROR_UNKNOWN = 2,
    ERROR_INVALID_ARGUMENT = 3,
    ERROR_NOT_FOUND = 5,
    ERROR_RESOURCE_EXHAUSTED = 8,
    ERROR_FAILED_PRECONDITION = 9,
    ERROR_UNIMPLEMENTED = 12,
    ERROR_INTERNAL = 13,
    ERROR_DATA_LOSS = 15,
} ErrorCode;

typedef struct SpratError {
    ErrorCode code;
    const char *message;
} Error;

/* These never return NULL: without memory they return the out-of-memory error. */
Error *errorf(ErrorCode code, const char *format, ...) PRINTF_LIKE(2, 3);
Error *verrorf(ErrorCode code, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
Error *error_out_of_memory(void);

/* For a handler or a callback, whose code may be any number and whose message may be NULL. */
Error *error_from_outside(int code, const char *message);

/* Consumes `error`, and returns it as "context: message". */
Error *error_context(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);

void error_free(Error *error);

/* Consumes both, and returns the earlier if it is an error, or else the later. */
static inline Error *error_first(Error *earlier, Error *later)
{
    if (!earlier)
        return later;
    error_free(later);
    return earlier;
}

#endif
