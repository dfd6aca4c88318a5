/* The process's handlers and types. Entries are never changed or removed. */
#ifndef SPRAT_RUNTIME_FFI_REGISTRY_H
#define SPRAT_RUNTIME_FFI_REGISTRY_H

#include <string.h>

#include "base/error.h"
#include "runtime/ffi/abi.h"
#include "sprat.h"

#define HOST_PLATFORM "cpu"

typedef void (*Destructor)(void *object);

static inline FfiString ffi_string_of(const char *text)
{
    return (FfiString){text, text ? strlen(text) : 0};
}

/* Adds a handler that `ffi_register_handler` has checked. Adding the same one again succeeds. */
Error *ffi_add_handler(FfiString name, FfiString platform, SpratHandler handler);

/* As `sprat_register_type`, for a name that need not end in NUL. */
Error *ffi_register_type(FfiString name, int64_t *id, Destructor destroy);

/* NULL if there is none. */
const SpratHandler *ffi_find_handler(const char *name, const char *platform,
                                     SpratConvention convention);

/* Fails if no type has this id. */
Error *ffi_find_destructor(int64_t id, Destructor *out);

#endif
