/* Call sites that are bound to their handlers, and the calls that generated code makes to them. */
#ifndef SPRAT_RUNTIME_FFI_SITE_H
#define SPRAT_RUNTIME_FFI_SITE_H

#include "format/call_site.h"
#include "runtime/ffi/host.h"

/* Runs only read it, so any number may use it at once. */
struct BoundSite {
    const CallSite *site;
    const SpratHandler *handler;
    int buffer_count;   /* the operands, then the results */
    bool is_on_gpu;     /* the handler is one for the program's platform, which is a device */
    bool has_packed;    /* some buffer has several elements to a byte */
    FfiCallFrame frame; /* lacks only the context and the lists of buffers */
    FfiBuffer *buffers; /* lack only their addresses */
    HandlerState instance;
    void *attribute_memory;
};

/* Finds each site's handler, the platform's or else the host's, builds its frame and instantiates
 * it. On failure too, *out is for `sites_unbind`. */
Error *sites_bind(const ExecutableParts *parts, Platform platform, BoundSite **out);
void sites_unbind(BoundSite *sites, int count);

/* Consumes `error`, and returns it with the site's origin and target. */
Error *site_error(const CallSite *site, Error *error);

static inline const Port *site_port(const CallSite *site, int buffer)
{
    const Signature *signature = &site->signature;
    int result = buffer - signature->argument_count;
    return result < 0 ? &signature->arguments[buffer] : &signature->results[result];
}

/* `type` is that of a buffer in a frame. */
ElementType element_from_ffi(FfiType type);

/* How many elements a handler expects in a byte. 1 for all but the 2-bit and 4-bit types. */
static inline int elements_per_byte(ElementType element)
{
    int bits = element_info[element].bits;
    return bits == 2 || bits == 4 ? 8 / bits : 1;
}

/* IMPORT_CUSTOM_CALL. On failure it leaves the error in the run. */
int32_t site_call(RunContext *context, int64_t index, void *const *addresses);

int64_t new_run_id(void);

/* Destroys the state that handlers kept for the run. */
void sites_end_run(const Run *run);

#endif
