/* Whether the calling thread has the stack that a program needs. */
#include <inttypes.h>
#include <pthread.h>

#include "runtime/program.h"

enum {
    UNCHECKED_BYTES = 32 << 10, /* as much as any C function might take */
    IMPORT_BYTES = 64 << 10,    /* left for what the program calls */
};

/* Asking is slow on the main thread, so each thread asks once. 0 if it cannot be told. */
static uintptr_t lowest_stack_address(void)
{
    static _Thread_local void *lowest;
    pthread_attr_t attributes;
    if (!lowest && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        size_t size = 0;
        pthread_attr_getstack(&attributes, &lowest, &size);
        pthread_attr_destroy(&attributes);
    }
    return (uintptr_t)lowest;
}

Error *check_stack(const ExecutableParts *parts)
{
    if (parts->stack_size <= UNCHECKED_BYTES)
        return NULL;
    uint64_t room = (uintptr_t)__builtin_frame_address(0) - lowest_stack_address();
    if (room > IMPORT_BYTES && parts->stack_size <= room - IMPORT_BYTES)
        return NULL;
    return errorf(ERROR_RESOURCE_EXHAUSTED,
                  "%s needs %" PRIu64 " KiB of stack, but this thread has %" PRIu64 " KiB left",
                  parts->name, (parts->stack_size >> 10) + (IMPORT_BYTES >> 10), room >> 10);
}
