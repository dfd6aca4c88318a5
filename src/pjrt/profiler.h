/* The functions of PJRT's profiler extension, and the layouts of their arguments. */
#ifndef SPRAT_PJRT_PROFILER_H
#define SPRAT_PJRT_PROFILER_H

#include "base/error.h"
#include "pjrt/abi.h"

typedef struct Profiler Profiler;

/* XLA leaves `struct_size` unset in the calls that are not about errors. */
typedef struct {
    size_t struct_size;
    PjrtText options;
    Profiler *profiler;
} ProfilerCreateCall;

typedef struct {
    size_t struct_size;
    Profiler *profiler;
} ProfilerCall;

typedef struct {
    size_t struct_size;
    Profiler *profiler;
    uint8_t *buffer; /* if NULL, it is set to the profiler's own; else it gets a copy */
    size_t size;
} ProfilerCollectCall;

/* Its errors are plain `Error`s. */
typedef struct {
    size_t struct_size;
    void *unused;
    void (*destroy_error)(ObjectCall *call);
    void (*error_message)(TextQuery *call);
    Error *(*error_code)(IntQuery *call);
    Error *(*create)(ProfilerCreateCall *call);
    Error *(*destroy)(ProfilerCall *call);
    Error *(*start)(ProfilerCall *call);
    Error *(*stop)(ProfilerCall *call);
    Error *(*collect)(ProfilerCollectCall *call);
} ProfilerApi;

typedef struct {
    ExtensionHeader header;
    const ProfilerApi *api;
    int64_t unused;
} ProfilerExtension;

extern const ProfilerApi profiler_api;

#endif
