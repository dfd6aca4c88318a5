/* Events. Only one carries an error, since a call that fails returns its error itself. */
#include <stdlib.h>

#include "pjrt/objects.h"

typedef struct Waiter {
    EventCallback callback;
    void *context;
    struct Waiter *next;
} Waiter;

struct Event {
    Waiter *_Atomic waiters; /* `&fired` once it has */
    atomic_int references;
};

static Waiter fired;
static Event always_ready = {.waiters = &fired}, cancelled = {.waiters = &fired};

Event *event_ready(void)
{
    return &always_ready;
}

Event *event_cancelled(void)
{
    return &cancelled;
}

static Error *error_of(const Event *event)
{
    return event == &cancelled ? errorf(ERROR_CANCELLED, "the caller cancelled the run") : NULL;
}

Event *event_create(void)
{
    Event *event = malloc(sizeof *event);
    if (event)
        *event = (Event){.references = 2}; /* the handle's, and that of whoever fires it */
    return event;
}

void event_release(Event *event)
{
    if (event && event != &always_ready && event != &cancelled &&
        atomic_fetch_sub(&event->references, 1) == 1)
        free(event);
}

void event_fire(Event *event)
{
    Waiter *waiter = atomic_exchange(&event->waiters, &fired);
    while (waiter) {
        Waiter *next = waiter->next;
        waiter->callback(NULL, waiter->context);
        free(waiter);
        waiter = next;
    }
    event_release(event);
}

static bool has_fired(const Event *event)
{
    return event->waiters == &fired;
}

Error *pjrt_event_destroy(ObjectCall *call)
{
    event_release(call->object);
    return NULL;
}

Error *pjrt_event_is_ready(BoolQuery *call)
{
    call->answer = has_fired(call->object);
    return NULL;
}

Error *pjrt_event_error(ObjectCall *call)
{
    return error_of(call->object);
}

Error *pjrt_event_await(ObjectCall *call)
{
    if (has_fired(call->object))
        return error_of(call->object);
    return errorf(ERROR_UNIMPLEMENTED,
                  "cannot wait for a zero-copy buffer to be deleted; use PJRT_Event_OnReady");
}

Error *pjrt_event_on_ready(OnReadyCall *call)
{
    Event *event = call->event;
    if (!has_fired(event)) {
        Waiter *waiter = malloc(sizeof *waiter);
        if (!waiter)
            return error_out_of_memory();
        *waiter = (Waiter){call->callback, call->context, event->waiters};
        while (waiter->next != &fired)
            if (atomic_compare_exchange_weak(&event->waiters, &waiter->next, waiter))
                return NULL;
        free(waiter);
    }
    call->callback(pjrt_wrap_error(error_of(event)), call->context);
    return NULL;
}
