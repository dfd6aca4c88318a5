/* How much stack the calling thread has, and running a job that needs more. */
#include "base/os/stack.h"

#include <pthread.h>
#include <stdint.h>

/* The limits on nesting and on the size of a fused loop keep the compiler well within ENOUGH_STACK.
 * NEW_STACK also leaves room for the callbacks that it may call. */
enum { ENOUGH_STACK = 4 << 20, NEW_STACK = 8 << 20 };

bool stack_room(size_t *bytes)
{
    /* Asking is slow on the main thread, so each thread asks once. */
    static _Thread_local void *lowest;
    static _Thread_local size_t size;
    pthread_attr_t attributes;
    if (!lowest && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &lowest, &size);
        pthread_attr_destroy(&attributes);
    }
    *bytes = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
    return *bytes < size;
}

typedef struct {
    Error *(*job)(void *context);
    void *context;
} DeferredJob;

static void *run_call(void *call)
{
    return ((DeferredJob *)call)->job(((DeferredJob *)call)->context);
}

Error *call_with_deep_stack(Error *(*job)(void *context), void *context)
{
    size_t room = 0;
    if (stack_room(&room) && room >= ENOUGH_STACK)
        return job(context);

    DeferredJob call = {job, context};
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, NEW_STACK);
    int status = pthread_create(&thread, &attributes, run_call, &call);
    pthread_attr_destroy(&attributes);
    if (status != 0)
        return errorf(ERROR_RESOURCE_EXHAUSTED,
                      "this thread has too little stack to compile on, and no other could start");
    void *error = NULL;
    pthread_join(thread, &error);
    return error;
}
