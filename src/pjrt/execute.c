/* Runs an executable, and serves the FFI extension: handlers, types and the user data of a run. */
#include <stdlib.h>

#include "pjrt/objects.h"
#include "runtime/ffi/registry.h"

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
    for (int i = 0; i < context->count; i++)
        if (context->user_data[i].type_id == call->type_id)
            return errorf(ERROR_INVALID_ARGUMENT, "the run already has user data of this type");
    if (context->count == MAX_USER_DATA)
        return errorf(ERROR_RESOURCE_EXHAUSTED, "a run may have at most %d items of user data",
                      MAX_USER_DATA);
    context->user_data[context->count++] = (UserData){call->type_id, call->data};
    return NULL;
}

static FfiString ffi_string(PjrtText text)
{
    return (FfiString){text.at, text.size};
}

Error *pjrt_register_type(RegisterTypeCall *call)
{
    return ffi_register_type(ffi_string(call->name), &call->type_id,
                             call->info ? call->info->destroy : NULL);
}

Error *pjrt_register_handler(RegisterHandlerCall *call)
{
    SpratHandler handler = {SPRAT_TYPED, call->traits, .execute = call->execute};
    return ffi_register_handler(ffi_string(call->name), ffi_string(call->platform), &handler);
}

/* The results of a cancelled run. Tokens hold nothing, so they stay usable. */
static Error *create_deleted_results(const Signature *signature, Buffer **results)
{
    for (int i = 0; i < signature->result_count; i++) {
        Error *error = buffer_create(&signature->results[i], &results[i]);
        if (error) {
            while (i-- > 0)
                buffer_destroy(results[i]);
            return error;
        }
        if (signature->results[i].element != ELEMENT_TOKEN)
            buffer_delete(results[i]);
    }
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
    PjrtDevice *device = call->device ? call->device : executable->device;
    const ExecuteContext *context = call->options->context;
    RunOptions options = {context ? context->user_data : NULL, context ? context->count : 0,
                          .device_ordinal = device->id};
    RunArguments given = {call->arguments[0], call->argument_count, kept.at, kept.count, options};
    Buffer **results = call->results[0];
    Error *error = program_run(executable->program, &given, results);
    /* Were the call to fail, jaxlib's exception would take the place of KeyboardInterrupt. */
    bool interrupted = error && call->events && error_is_interrupt(error);
    if (interrupted) {
        error_free(error);
        error = create_deleted_results(&parts->signature, results);
    }
    if (error)
        return error;

    for (int i = 0; i < parts->signature.result_count; i++)
        results[i]->place = &device->memories[results[i]->port.memory];
    if (call->events)
        call->events[0] = interrupted ? event_cancelled() : event_ready();
    return NULL;
}
