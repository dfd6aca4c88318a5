/* The devices of OpenCL, SYCL and CUDA that this process has opened, and their memory. */
#ifndef SPRAT_RUNTIME_GPU_GPU_H
#define SPRAT_RUNTIME_GPU_GPU_H

#include "format/convention.h"
#include "runtime/gpu/driver.h"

enum { MAX_GPUS = 64 }; /* of one platform */

typedef struct BlockCache BlockCache;

typedef struct Gpu {
    const GpuDriver *driver;
    int index; /* within its platform */
    GpuInfo info;
    BlockCache *cache;
} Gpu;

/* The name under which handlers are registered for it. */
const char *platform_name(Platform platform);

/* Starts the platform if need be. */
Error *gpu_count(Platform platform, int *out);

/* The one that serves a device of Sprat's. If those outnumber them, they go round again. For the
 * host it is NULL. */
Error *gpu_find(Platform platform, int ordinal, const Gpu **out);

/* Fails if the target asks for a later device. */
Error *gpu_check(const Gpu *gpu, const TargetId *target);

/* `stream` is one that a handler was given. */
const Gpu *gpu_of_stream(const void *stream);

/* These take NULL for the host's memory. Work in the stream may still be using what is freed. */
Error *gpu_allocate(const Gpu *gpu, size_t size, void **out);
void gpu_free(const Gpu *gpu, void *memory, size_t size);

typedef struct {
    const Gpu *gpu; /* NULL for the host */
    void *at;
} MemoryAddress;

/* Copies between any two places, in stream order. On return, the host's side is done with. */
Error *gpu_copy(MemoryAddress to, MemoryAddress from, size_t size);

/* Returns `error` if there is one, and otherwise what the stream has to report. */
Error *gpu_wait(const Gpu *gpu, Error *error);

#endif
