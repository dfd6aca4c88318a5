/* The profiler that jaxlib creates for each trace. If that fails, it goes on with a null one. */
#include "pjrt/profiler.h"

#include <stdlib.h>
#include <string.h>

#include "pjrt/xspace.h"

struct Profiler {
    Timeline *timeline; /* of the latest start */
    uint8_t *message;   /* of the latest collection */
};

static void destroy_error(ObjectCall *call)
{
    error_free(call->object);
}

static void error_message(TextQuery *call)
{
    const Error *error = call->object;
    call->answer = (PjrtText){error->message, strlen(error->message)};
}

static Error *error_code(IntQuery *call)
{
    call->answer = (int)((const Error *)call->object)->code;
    return NULL;
}

static Error *create(ProfilerCreateCall *call)
{
    call->profiler = calloc(1, sizeof *call->profiler);
    return call->profiler ? NULL : error_out_of_memory();
}

static Error *destroy(ProfilerCall *call)
{
    if (call->profiler) {
        timeline_free(call->profiler->timeline);
        free(call->profiler->message);
    }
    free(call->profiler);
    return NULL;
}

static Error *start(ProfilerCall *call)
{
    if (!call->profiler)
        return error_out_of_memory();
    timeline_free(call->profiler->timeline);
    call->profiler->timeline = NULL;
    return timeline_start(&call->profiler->timeline);
}

static Error *stop(ProfilerCall *call)
{
    if (call->profiler)
        timeline_stop(call->profiler->timeline);
    return NULL;
}

static Error *collect(ProfilerCollectCall *call)
{
    Profiler *profiler = call->profiler;
    call->size = 0;
    if (!profiler || !profiler->timeline)
        return NULL;
    timeline_stop(profiler->timeline);
    uint8_t *message = NULL;
    Error *error = xspace_write(profiler->timeline, &message, &call->size);
    if (error)
        return error;
    if (call->buffer)
        memcpy(call->buffer, message, call->size);
    else
        call->buffer = message;
    free(profiler->message);
    profiler->message = message;
    return NULL;
}

const ProfilerApi profiler_api = {
    .struct_size = sizeof profiler_api,
    .destroy_error = destroy_error,
    .error_message = error_message,
    .error_code = error_code,
    .create = create,
    .destroy = destroy,
    .start = start,
    .stop = stop,
    .collect = collect,
};
