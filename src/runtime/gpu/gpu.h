/* The devices of OpenCL, SYCL and CUDA that this process has opened, and their memory. */
#ifndef SPRAT_RUNTIME_GPU_GPU_H
#define SPRAT_RUNTIME_GPU_GPU_H

#include "format/convention.h"
#include "runtime/gpu/driver.h"

enum { MAX_ACCELERATORS = 64 }; /* of one platform */

typedef struct BlockCache BlockCache;

typedef struct Accelerator {
    const Driver *driver;
    int index; /* within its platform */
    OpenDevice device;
    BlockCache *cache;
} Accelerator;

/* The name under which handlers are registered for it. */
const char *platform_name(Platform platform);

/* Starts the platform if need be. */
Error *accelerator_count(Platform platform, int *out);

/* The one that serves a device of Sprat's. If those outnumber them, they go round again. For the
 * host it is NULL. */
Error *accelerator_find(Platform platform, int ordinal, const Accelerator **out);

/* Fails if the target asks for a later device. */
Error *accelerator_check(const Accelerator *accelerator, const TargetId *target);

/* `stream` is one that a handler was given. */
const Accelerator *accelerator_of_stream(const void *stream);

/* These take NULL for the host's memory. Work in the stream may still be using what is freed. */
Error *accelerator_allocate(const Accelerator *accelerator, size_t size, void **out);
void accelerator_free(const Accelerator *accelerator, void *memory, size_t size);

typedef struct {
    const Accelerator *accelerator; /* NULL for the host */
    void *at;
} Address;

/* Copies between any two places, in stream order. On return, the host's side is done with. */
Error *accelerator_copy(Address to, Address from, size_t size);

/* Returns `error` if there is one, and otherwise what the stream has to report. */
Error *accelerator_wait(const Accelerator *accelerator, Error *error);

#endif
