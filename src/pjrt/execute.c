/* Runs an executable, and keeps the user data that the FFI extension attaches to a run. */
#include <stdlib.h>

#include "pjrt/objects.h"

enum { MAX_USER_DATA = 15 };

typedef struct {
    int count;
    UserData user_data[MAX_USER_DATA];
} ExecuteContext;

Error *pjrt_context_create(ObjectCall *call)
{
    ExecuteContext *context = malloc(sizeof *context);
    if (!context)
        return error_out_of_memory();
    context->count = 0;
    call->object = context;
    return NULL;
}

Error *pjrt_context_add_user_data(AddUserDataCall *call)
{
    ExecuteContext *context = call->context;
    if (context->count == MAX_USER_DATA)
        return errorf(ERROR_RESOURCE_EXHAUSTED, "a run may have at most %d items of user data",
                      MAX_USER_DATA);
    context->user_data[context->count++] = call->user_data;
    return NULL;
}

Error *pjrt_execute(ExecuteCall *call)
{
    const PjrtExecutable *executable = call->loaded;
    const ExecutableParts *parts = executable->program->parts;
    if (executable->deleted)
        return errorf(ERROR_FAILED_PRECONDITION, "%s has been deleted", parts->name);
    if (call->device_count != 1)
        return errorf(ERROR_INVALID_ARGUMENT, "%s runs on one device, but got arguments for %zu",
                      parts->name, call->device_count);

    PjrtNumbers kept = call->options->not_donatable;
    RunArguments given = {call->arguments[0], call->argument_count, kept.at, kept.count};
    Buffer **results = call->results[0];
    Error *error = program_run(executable->program, &given, results);
    if (error)
        return error;

    PjrtDevice *device = call->device ? call->device : executable->device;
    for (int i = 0; i < parts->signature.result_count; i++)
        results[i]->place = &device->memories[results[i]->port.memory];
    if (call->events)
        call->events[0] = event_ready();
    return NULL;
}
