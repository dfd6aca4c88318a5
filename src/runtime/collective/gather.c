/* Gathers bytes from every process, as a run of one step that a canceller can stop. */
#include "runtime/collective/gather.h"

#include <string.h>

#include "runtime/collective/process_group.h"
#include "runtime/interrupt.h"
#include "runtime/processor.h"

static Error *gather(Span *span, RunContext *context, Bytes own, char *all)
{
    Error *error = span_step(span, context, own.size, own);
    for (int rank = 0; !error && own.size && rank < span->post->world.size; rank++) {
        const char *bytes = (const char *)own.at;
        if (rank != span->own_rank)
            error = span_read(span, rank, own.size, &bytes);
        if (!error)
            memmove(all + rank * own.size, bytes, own.size);
    }
    return error ? error : span_finish(span, context);
}

Error *world_gather(const void *own, size_t size, void *all)
{
    World world;
    Error *error = world_join(&world);
    if (error)
        return error;
    Span span;
    error = span_begin(&span, "a gather", NULL, world.size);
    if (error)
        return error;
    Run run = {.float_mode = get_float_mode(), .caller_float_mode = get_float_mode()};
    InterruptScope scope;
    interrupt_scope_enter(&scope, &run, 1);
    error = gather(&span, &run.context, (Bytes){own, size}, all);
    interrupt_scope_leave(&scope);
    span_end(&span, error);
    return error;
}
