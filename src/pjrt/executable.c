/* Executables: compiling, saving, loading and questions. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "pjrt/objects.h"
#include "pjrt/options.h"

/* An executable's bytes know no device, so PJRT's serialized form adds this after them. */
typedef struct {
    uint32_t device, inverted_device;
} Trailer;

static Bytes as_bytes(PjrtText text)
{
    return (Bytes){(const uint8_t *)text.at, text.size};
}

static const ExecutableParts *parts_of(const void *handle)
{
    return ((const PjrtExecutable *)handle)->program->parts;
}

static void release(PjrtExecutable *executable)
{
    if (!executable || atomic_fetch_sub(&executable->references, 1) > 1)
        return;
    program_unload(executable->program);
    free(executable);
}

/* Takes over the program, even on failure. */
static Error *create_handle(LoadedProgram *program, PjrtDevice *device, void **out)
{
    const Signature *signature = &program->parts->signature;
    int arguments = signature->argument_count, ports = arguments + signature->result_count;
    size_t per_port = sizeof(Port *) + sizeof(char *) + sizeof(size_t);
    PjrtExecutable *handle = malloc(sizeof *handle + ports * per_port);
    if (!handle) {
        program_unload(program);
        return error_out_of_memory();
    }
    *handle = (PjrtExecutable){.references = 1, .program = program, .device = device};
    handle->layouts = (const Port **)(handle + 1);
    handle->memory_names = (const char **)(handle->layouts + ports);
    handle->memory_name_sizes = (size_t *)(handle->memory_names + ports);
    for (int i = 0; i < ports; i++) {
        const Port *port =
            i < arguments ? &signature->arguments[i] : &signature->results[i - arguments];
        handle->layouts[i] = port;
        handle->memory_names[i] = memory_kind_names[port->memory];
        handle->memory_name_sizes[i] = strlen(handle->memory_names[i]);
    }
    list_costs(program->parts->cost, handle->costs);
    snprintf(handle->fingerprint, sizeof handle->fingerprint, "%016" PRIx64,
             executable_checksum(program->executable));
    *out = handle;
    return NULL;
}

static Error *choose_device(PjrtClient *client, PjrtText options, int64_t id, PjrtDevice **out)
{
    Error *error = options_device(as_bytes(options), &id);
    return error ? error : find_device(client, id, out);
}

/* Takes over the executable, even on failure. */
static Error *load(const PjrtClient *client, Executable *executable, PjrtDevice *device, void **out)
{
    LoadedProgram *program = NULL;
    Error *error = client_load(&client->client, executable, &program);
    executable_release(executable);
    return error ? error : create_handle(program, device, out);
}

Error *pjrt_compile(CompileCall *call)
{
    PjrtText format = call->program->format;
    if (!pjrt_text_is(format, "mlir"))
        return errorf(ERROR_UNIMPLEMENTED, "Sprat compiles programs of format mlir, not %.*s",
                      (int)format.size, format.at);
    PjrtClient *client = call->client;
    PjrtDevice *device = NULL;
    Executable *executable = NULL;
    Program program = {.artifact = as_bytes(call->program->code)};
    Settings settings = settings_snapshot();
    Error *error = choose_device(client, call->options, 0, &device);
    if (!error)
        error = client_compile(&client->client, &program, &settings, &executable);
    return error ? error : load(client, executable, device, &call->loaded);
}

Error *pjrt_executable_serialize(OwnedListQuery *call)
{
    const PjrtExecutable *executable = call->object;
    Bytes bytes = executable_bytes(executable->program->executable);
    Trailer trailer = {executable->device->id, ~(uint32_t)executable->device->id};
    size_t size = bytes.size + sizeof trailer;
    char *copy = malloc(size);
    if (!copy)
        return error_out_of_memory();
    memcpy(copy, bytes.at, bytes.size);
    memcpy(copy + bytes.size, &trailer, sizeof trailer);
    *call = (OwnedListQuery){call->header, call->object, {copy, size}, copy, free};
    return NULL;
}

Error *pjrt_executable_deserialize(DeserializeCall *call)
{
    Bytes bytes = as_bytes(call->bytes);
    Trailer trailer = {0};
    if (bytes.size >= sizeof trailer) {
        bytes.size -= sizeof trailer;
        memcpy(&trailer, bytes.at + bytes.size, sizeof trailer);
    }
    if (trailer.device != ~trailer.inverted_device)
        return errorf(ERROR_DATA_LOSS, "the executable is damaged, or is not Sprat's");

    PjrtDevice *device = NULL;
    Executable *executable = NULL;
    Error *error = choose_device(call->client, call->options, trailer.device, &device);
    if (!error)
        error = executable_decode(bytes, &executable);
    return error ? error : load(call->client, executable, device, &call->loaded);
}

Error *pjrt_executable_share(ObjectQuery *call)
{
    atomic_fetch_add(&((PjrtExecutable *)call->object)->references, 1);
    return pjrt_itself(call);
}

Error *pjrt_executable_destroy(ObjectCall *call)
{
    release(call->object);
    return NULL;
}

/* The code stays mapped until the last handle goes, since a run may be in progress. */
Error *pjrt_executable_delete(ObjectCall *call)
{
    ((PjrtExecutable *)call->object)->deleted = true;
    return NULL;
}

Error *pjrt_executable_is_deleted(BoolQuery *call)
{
    call->answer = ((const PjrtExecutable *)call->object)->deleted;
    return NULL;
}

Error *pjrt_executable_name(TextQuery *call)
{
    call->answer = pjrt_text(parts_of(call->object)->name);
    return NULL;
}

Error *pjrt_executable_fingerprint(TextQuery *call)
{
    call->answer = pjrt_text(((const PjrtExecutable *)call->object)->fingerprint);
    return NULL;
}

Error *pjrt_executable_code_size(SizeQuery *call)
{
    call->answer = parts_of(call->object)->code.size;
    return NULL;
}

Error *pjrt_executable_result_count(SizeQuery *call)
{
    call->answer = parts_of(call->object)->signature.result_count;
    return NULL;
}

Error *pjrt_executable_devices(ListQuery *call)
{
    call->answer = (PjrtList){&((const PjrtExecutable *)call->object)->device, 1};
    return NULL;
}

Error *pjrt_executable_logical_ids(ListQuery *call)
{
    static const int replica_and_partition[2] = {0, 0};
    call->answer = (PjrtList){replica_and_partition, 1};
    return NULL;
}

Error *pjrt_executable_assignment(OwnedListQuery *call)
{
    uint8_t *bytes = malloc(ASSIGNMENT_BYTES);
    if (!bytes)
        return error_out_of_memory();
    size_t size = options_put_assignment(bytes, ((const PjrtExecutable *)call->object)->device->id);
    *call = (OwnedListQuery){call->header, call->object, {bytes, size}, bytes, free};
    return NULL;
}

static Error *list_memories(TextListQuery *call, int first, int count)
{
    const PjrtExecutable *executable = call->object;
    call->count = count;
    call->texts = executable->memory_names + first;
    call->sizes = executable->memory_name_sizes + first;
    return NULL;
}

Error *pjrt_executable_argument_memories(TextListQuery *call)
{
    return list_memories(call, 0, parts_of(call->object)->signature.argument_count);
}

Error *pjrt_executable_result_memories(TextListQuery *call)
{
    const Signature *signature = &parts_of(call->object)->signature;
    return list_memories(call, signature->argument_count, signature->result_count);
}

static Error *list_layouts(CountedListQuery *call, int first, int count)
{
    call->count = count;
    call->items = ((const PjrtExecutable *)call->object)->layouts + first;
    return NULL;
}

Error *pjrt_executable_argument_layouts(CountedListQuery *call)
{
    return list_layouts(call, 0, parts_of(call->object)->signature.argument_count);
}

Error *pjrt_executable_result_layouts(CountedListQuery *call)
{
    const Signature *signature = &parts_of(call->object)->signature;
    return list_layouts(call, signature->argument_count, signature->result_count);
}
