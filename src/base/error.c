/* Errors as values. The message lives in the same allocation as its error. */
#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>

static Error out_of_memory = {ERROR_RESOURCE_EXHAUSTED, "out of memory"};

Error *error_out_of_memory(void)
{
    return &out_of_memory;
}

Error *verrorf(ErrorCode code, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);

    Error *error = malloc(sizeof *error + size);
    if (!error)
        return &out_of_memory;
    char *message = (char *)(error + 1);
    vsnprintf(message, size, format, arguments);
    *error = (Error){code, message};
    return error;
}

Error *errorf(ErrorCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Error *error = verrorf(code, format, arguments);
    va_end(arguments);
    return error;
}

Error *error_context(Error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Error *context = verrorf(error->code, format, arguments);
    va_end(arguments);
    if (context == &out_of_memory)
        return error;

    Error *joined = errorf(error->code, "%s: %s", context->message, error->message);
    error_free(context);
    error_free(error);
    return joined;
}

void error_free(Error *error)
{
    if (error != &out_of_memory)
        free(error);
}

Error *error_from_outside(int code, const char *message)
{
    enum { LAST_CODE = 16 };
    return errorf(code >= 1 && code <= LAST_CODE ? (ErrorCode)code : ERROR_UNKNOWN, "%s",
                  message ? message : "");
}
