/* The devices of OpenCL, SYCL and CUDA that this process has opened, and their memory. */
#include "runtime/gpu/gpu.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "runtime/memory.h"

enum { CACHE_SLOTS = 256, SMALLEST_BLOCK = 256, CACHED_SHARE = 8 };

/* A driver's allocations are slow, so the latest freed blocks are kept, oldest first. The one
 * stream orders a block's next use after its last. */
struct BlockCache {
    pthread_mutex_t lock;
    Error *unreported; /* what the stream said when a release waited for it */
    int count;
    size_t bytes;
    struct {
        void *memory;
        size_t size;
    } slots[CACHE_SLOTS];
};

typedef struct {
    const Driver *driver;
    atomic_int count; /* 0 until it has started */
    const Accelerator *_Atomic opened[MAX_ACCELERATORS];
} PlatformState;

static PlatformState platforms[] = {
    [PLATFORM_OPENCL] = {.driver = &opencl_driver},
    [PLATFORM_SYCL] = {.driver = &sycl_driver},
    [PLATFORM_CUDA] = {.driver = &cuda_driver},
};

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

const char *platform_name(Platform platform)
{
    static const char *const names[] = {[PLATFORM_HOST] = "cpu",
                                        [PLATFORM_OPENCL] = "opencl",
                                        [PLATFORM_SYCL] = "sycl",
                                        [PLATFORM_CUDA] = "cuda"};
    return names[platform];
}

/* The LLVM in some drivers, such as PoCL, takes SIGINT over. No run would hear of Ctrl-C then. */
static Error *start_keeping_sigint(const Driver *driver, int *count)
{
    struct sigaction before;
    sigaction(SIGINT, NULL, &before);
    Error *error = driver->start(count);
    sigaction(SIGINT, &before, NULL);
    return error;
}

Error *accelerator_count(Platform platform, int *out)
{
    PlatformState *state = &platforms[platform];
    Error *error = NULL;
    if (!state->count) {
        pthread_mutex_lock(&opening);
        int count = state->count;
        error = count ? NULL : start_keeping_sigint(state->driver, &count);
        state->count = error ? 0 : MIN(count, MAX_ACCELERATORS);
        pthread_mutex_unlock(&opening);
    }
    *out = state->count;
    return error;
}

static Error *open_once(PlatformState *state, int index)
{
    if (state->opened[index])
        return NULL;
    struct {
        Accelerator accelerator;
        BlockCache cache;
    } *both = calloc(1, sizeof *both);
    if (!both)
        return error_out_of_memory();
    both->accelerator = (Accelerator){state->driver, index, .cache = &both->cache};
    pthread_mutex_init(&both->cache.lock, NULL);
    Error *error = state->driver->open(index, &both->accelerator.device);
    if (error)
        free(both);
    else
        state->opened[index] = &both->accelerator;
    return error;
}

Error *accelerator_find(Platform platform, int ordinal, const Accelerator **out)
{
    *out = NULL;
    int count = 0;
    Error *error = platform == PLATFORM_HOST ? NULL : accelerator_count(platform, &count);
    if (error || !count)
        return error;
    PlatformState *state = &platforms[platform];
    if (!state->opened[ordinal % count]) {
        pthread_mutex_lock(&opening);
        error = open_once(state, ordinal % count);
        pthread_mutex_unlock(&opening);
    }
    *out = state->opened[ordinal % count];
    return error;
}

Error *accelerator_check(const Accelerator *accelerator, const TargetId *target)
{
    const OpenDevice *device = &accelerator->device;
    if (target->cuda_architecture <= device->cuda_architecture)
        return NULL;
    return errorf(ERROR_FAILED_PRECONDITION, "code for %s cannot run on %s, which is sm%d",
                  target->name, device->name, device->cuda_architecture);
}

const Accelerator *accelerator_of_stream(const void *stream)
{
    for (int p = 0; p < COUNT_OF(platforms); p++) {
        for (int i = 0; i < platforms[p].count; i++) {
            const Accelerator *accelerator = platforms[p].opened[i];
            if (accelerator && accelerator->device.stream == stream)
                return accelerator;
        }
    }
    return NULL;
}

Error *accelerator_wait(const Accelerator *accelerator, Error *error)
{
    if (!accelerator)
        return error;
    Error *latest = accelerator->driver->wait(accelerator->device.handle);
    pthread_mutex_lock(&accelerator->cache->lock);
    error = error_first(error, error_first(accelerator->cache->unreported, latest));
    accelerator->cache->unreported = NULL;
    pthread_mutex_unlock(&accelerator->cache->lock);
    return error;
}

/* ---- Memory ---- */

/* Sizes go in steps of an eighth at most, so that a block serves more than one. */
static size_t block_size(size_t size)
{
    size_t step = SMALLEST_BLOCK;
    while (size / step > 16)
        step *= 2;
    return MAX(size + (step - 1) - (size + (step - 1)) % step, MAX(size, step));
}

static void *remove_slot(BlockCache *cache, int slot)
{
    void *memory = cache->slots[slot].memory;
    cache->bytes -= cache->slots[slot].size;
    cache->count--;
    memmove(cache->slots + slot, cache->slots + slot + 1,
            (size_t)(cache->count - slot) * sizeof *cache->slots);
    return memory;
}

static bool is_too_large_to_keep(const Accelerator *accelerator, size_t size)
{
    return size > accelerator->device.memory_size / CACHED_SHARE;
}

/* The cache is locked. A platform may report a failure only once, so the next wait gets it. */
static void wait_to_release(const Accelerator *accelerator)
{
    BlockCache *cache = accelerator->cache;
    cache->unreported =
        error_first(cache->unreported, accelerator->driver->wait(accelerator->device.handle));
}

/* The cache is locked. */
static void shrink_cache(const Accelerator *accelerator, int count, size_t bytes)
{
    BlockCache *cache = accelerator->cache;
    if (cache->count > count || cache->bytes > bytes)
        wait_to_release(accelerator);
    while (cache->count > count || cache->bytes > bytes)
        accelerator->driver->release(accelerator->device.handle, remove_slot(cache, 0));
}

static Error *allocate_block(const Accelerator *accelerator, size_t size, void **out)
{
    BlockCache *cache = accelerator->cache;
    for (int i = cache->count - 1; i >= 0; i--) {
        if (cache->slots[i].size == size) {
            *out = remove_slot(cache, i);
            return NULL;
        }
    }
    Error *error = accelerator->driver->allocate(accelerator->device.handle, size, out);
    if (!error || !cache->count)
        return error;
    error_free(error);
    shrink_cache(accelerator, 0, 0);
    return accelerator->driver->allocate(accelerator->device.handle, size, out);
}

static void keep_block(const Accelerator *accelerator, void *memory, size_t size)
{
    BlockCache *cache = accelerator->cache;
    cache->slots[cache->count].memory = memory;
    cache->bytes += cache->slots[cache->count++].size = size;
    shrink_cache(accelerator, cache->count == CACHE_SLOTS ? CACHE_SLOTS / 2 : CACHE_SLOTS,
                 accelerator->device.memory_size / CACHED_SHARE);
}

Error *accelerator_allocate(const Accelerator *accelerator, size_t size, void **out)
{
    if (!accelerator)
        return memory_allocate(size, out);
    pthread_mutex_lock(&accelerator->cache->lock);
    Error *error = allocate_block(
        accelerator, is_too_large_to_keep(accelerator, size) ? size : block_size(size), out);
    pthread_mutex_unlock(&accelerator->cache->lock);
    return error;
}

void accelerator_free(const Accelerator *accelerator, void *memory, size_t size)
{
    if (!accelerator || !memory) {
        memory_free(memory);
        return;
    }
    pthread_mutex_lock(&accelerator->cache->lock);
    if (is_too_large_to_keep(accelerator, size)) {
        wait_to_release(accelerator);
        accelerator->driver->release(accelerator->device.handle, memory);
    } else {
        keep_block(accelerator, memory, block_size(size));
    }
    pthread_mutex_unlock(&accelerator->cache->lock);
}

static Error *copy_through_host(Address to, Address from, size_t size)
{
    Address between = {0};
    Error *error = memory_allocate(size, &between.at);
    if (!error)
        error = accelerator_copy(between, from, size);
    if (!error)
        error = accelerator_copy(to, between, size);
    memory_free(between.at);
    return error;
}

Error *accelerator_copy(Address to, Address from, size_t size)
{
    if (!size)
        return NULL;
    const Accelerator *accelerator = to.accelerator ? to.accelerator : from.accelerator;
    if (!accelerator) {
        memcpy(to.at, from.at, size);
        return NULL;
    }
    if (from.accelerator && from.accelerator != accelerator)
        return copy_through_host(to, from, size);
    CopyDirection direction = !to.accelerator    ? COPY_TO_HOST
                              : from.accelerator ? COPY_WITHIN_DEVICE
                                                 : COPY_TO_DEVICE;
    return accelerator_wait(
        accelerator,
        accelerator->driver->copy(accelerator->device.handle, to.at, from.at, size, direction));
}
