/* Gathers bytes from every process, as a run of one step that a canceller can stop. */
#include "runtime/collective/gather.h"

#include <string.h>

#include "runtime/collective/process_group.h"
#include "runtime/interrupt.h"
#include "runtime/processor.h"

static Error *gather(ProcessGroup *group, RunContext *context, Bytes own, char *all)
{
    Error *error = process_group_step(group, context, own.size, own);
    for (int rank = 0; !error && own.size && rank < group->transport->world.size; rank++) {
        const char *bytes = (const char *)own.at;
        if (rank != group->own_rank)
            error = process_group_read(group, rank, own.size, &bytes);
        if (!error)
            memmove(all + rank * own.size, bytes, own.size);
    }
    return error ? error : process_group_finish(group, context);
}

Error *world_gather(const void *own, size_t size, void *all)
{
    World world;
    Error *error = world_join(&world);
    if (error)
        return error;
    ProcessGroup group;
    error = process_group_begin(&group, "a gather", NULL, world.size);
    if (error)
        return error;
    Run run = {.float_mode = get_float_mode(), .caller_float_mode = get_float_mode()};
    InterruptScope scope;
    interrupt_scope_enter(&scope, &run, 1);
    error = gather(&group, &run.context, (Bytes){own, size}, all);
    interrupt_scope_leave(&scope);
    process_group_end(&group, error);
    return error;
}
