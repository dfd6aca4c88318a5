/* The host's side of the FFI: what a handler may ask for, and how a stage is called. */
#ifndef SPRAT_RUNTIME_FFI_HOST_H
#define SPRAT_RUNTIME_FFI_HOST_H

#include "runtime/ffi/registry.h"
#include "runtime/imports.h"

/* What one stage leaves for later ones. `type` is 0 until it is set. */
typedef struct {
    int64_t type;
    void *object;
    Destructor destroy;
} HandlerState;

/* What a call site keeps for one run, if its handler has a prepare or an initialize stage. */
struct SiteRun {
    bool initialized;
    HandlerState states[FFI_INITIALIZE - FFI_PREPARE + 1];
};

struct FfiContext {
    HandlerState *instance; /* from the instantiate stage */
    Run *run;               /* NULL in that stage */
    SiteRun *site_run;      /* may be NULL */
    FfiStage stage;
    const Gpu *gpu; /* if the handler is one for a device, during a run */
};

/* As `sprat_register_handler`, for names that need not end in NUL. */
Error *ffi_register_handler(FfiString name, FfiString platform, const SpratHandler *handler);

void ffi_destroy_state(const HandlerState *state);

/* A frame with no context, buffers or attributes. */
FfiCallFrame ffi_empty_frame(FfiStage stage);

/* For Sprat's own handlers: whether the frame only asks for metadata, which it then has. */
bool ffi_answer_metadata(const FfiCallFrame *frame);

/* Waits for the future and frees it. Returns `error` if there is one, or else the future's. */
Error *ffi_await(FfiFuture *future, Error *error);

/* Runs one stage to its end. */
static inline Error *ffi_run_stage(SpratFunction handler, FfiCallFrame *frame, FfiStage stage)
{
    frame->stage = frame->context->stage = stage;
    frame->future = NULL;
    Error *error = ((FfiHandler)handler)(frame);
    return frame->future ? ffi_await(frame->future, error) : error;
}

#endif
