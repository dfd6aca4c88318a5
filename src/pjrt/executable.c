/* Executables that are not loaded: compiling, saving, restoring and questions. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "client/partition_rules.h"
#include "pjrt/objects.h"
#include "pjrt/options.h"
#include "pjrt/sharding.h"

/* An executable's own bytes name no devices. So PJRT's serialized form is those bytes, then the ids
 * of the devices, and then this trailer. */
typedef struct {
    uint32_t device_count, checksum;
} Trailer;

static const ExecutableParts *parts_of(const void *handle)
{
    return ((const PjrtExecutable *)handle)->parts;
}

void release_executable(PjrtExecutable *handle)
{
    if (!handle || atomic_fetch_sub(&handle->references, 1) > 1)
        return;
    executable_release(handle->executable);
    value_release(handle->collective_table);
    free(handle->sharding_bytes);
    free(handle);
}

static TextList carve_text_list(char **room, int count)
{
    TextList list = {(const char **)*room, (size_t *)(*room + count * sizeof *list.at)};
    *room = (char *)(list.sizes + count);
    return list;
}

static Error *list_shardings(PjrtExecutable *handle, int port_count)
{
    const Sharding *shardings = handle->parts->signature.shardings;
    int device_count = handle->parts->device_count;
    size_t size = 1;
    for (int i = 0; i < port_count; i++)
        size += put_op_sharding(&shardings[i], handle->layouts[i]->rank, device_count, NULL);
    uint8_t *to = handle->sharding_bytes = malloc(size);
    if (!to)
        return error_out_of_memory();
    for (int i = 0; i < port_count; i++) {
        handle->shardings.at[i] = (const char *)to;
        handle->shardings.sizes[i] =
            put_op_sharding(&shardings[i], handle->layouts[i]->rank, device_count, to);
        to += handle->shardings.sizes[i];
    }
    return NULL;
}

static Error *describe_ports(PjrtExecutable *handle, int port_count)
{
    const Signature *signature = &handle->parts->signature;
    int arguments = signature->argument_count;
    for (int i = 0; i < port_count; i++) {
        const Port *port =
            i < arguments ? &signature->arguments[i] : &signature->results[i - arguments];
        handle->layouts[i] = port;
        handle->memories.at[i] = memory_kind_names[port->memory];
        handle->memories.sizes[i] = strlen(handle->memories.at[i]);
    }
    return signature->shardings ? list_shardings(handle, port_count) : NULL;
}

/* Takes over the executable. The caller releases *out, even on failure, and sets its devices. */
static Error *create_handle(Executable *executable, PjrtExecutable **out)
{
    const ExecutableParts *parts = executable_parts(executable);
    int ports = parts->signature.argument_count + parts->signature.result_count;
    size_t per_port = sizeof(Port *) + 2 * (sizeof(char *) + sizeof(size_t));
    PjrtExecutable *handle = *out =
        malloc(sizeof *handle + ports * per_port + parts->device_count * sizeof(int));
    if (!handle) {
        executable_release(executable);
        return error_out_of_memory();
    }
    *handle = (PjrtExecutable){.references = 1, .executable = executable, .parts = parts};
    handle->layouts = (const Port **)(handle + 1);
    char *room = (char *)(handle->layouts + ports);
    handle->memories = carve_text_list(&room, ports);
    handle->shardings = carve_text_list(&room, ports);
    handle->device_ids = (int *)room;
    snprintf(handle->fingerprint, sizeof handle->fingerprint, "%016" PRIx64,
             executable_checksum(executable));
    return describe_ports(handle, ports);
}

static Error *check_devices(const PjrtExecutable *handle, int available)
{
    const ExecutableParts *parts = handle->parts;
    if (parts->device_count > available)
        return errorf(ERROR_INVALID_ARGUMENT, "%s needs %d devices, but there are only %d",
                      parts->name, parts->device_count, available);
    bool *taken = calloc(available, sizeof *taken);
    Error *error = taken ? NULL : error_out_of_memory();
    for (int i = 0; taken && !error && i < parts->device_count; i++) {
        int id = handle->device_ids[i];
        if (id < 0 || id >= available)
            error = errorf(ERROR_INVALID_ARGUMENT, "%s is for device %d, but the last is %d",
                           parts->name, id, available - 1);
        else if (taken[id])
            error =
                errorf(ERROR_INVALID_ARGUMENT, "%s is assigned device %d twice", parts->name, id);
        else
            taken[id] = true;
    }
    free(taken);
    return error;
}

/* Takes over the executable, even on failure. Its devices are those of the options, or else
 * `earlier_ids`, which need not be aligned, or else the first ones. */
static Error *assign_devices(const PjrtClient *topology, Executable *executable,
                             const PjrtOptions *options, const void *earlier_ids,
                             PjrtExecutable **out)
{
    int count = executable_parts(executable)->device_count;
    PjrtExecutable *handle = NULL;
    Error *error = create_handle(executable, &handle);
    if (handle && !error) {
        for (int i = 0; i < count; i++)
            handle->device_ids[i] = count == 1 ? topology->first_local : i;
        if (earlier_ids)
            memcpy(handle->device_ids, earlier_ids, count * sizeof *handle->device_ids);
        handle->collective_table = value_retain(options->settings.at[SETTING_collective_table]);
        error = assignment_read(options->assignment, count, handle->device_ids);
        if (!error)
            error = check_devices(handle, topology->client.device_count);
    }
    if (error)
        release_executable(handle);
    else
        *out = handle;
    return error;
}

Error *compile_for_topology(const PjrtClient *topology, const PjrtProgram *source,
                            PjrtText option_bytes, bool may_call_python, PjrtExecutable **out)
{
    if (!pjrt_text_is(source->format, "mlir"))
        return errorf(ERROR_UNIMPLEMENTED, "Sprat compiles programs of format mlir, not %.*s",
                      (int)source->format.size, source->format.at);
    PjrtOptions options;
    Error *error = options_parse(pjrt_bytes(option_bytes), &options);
    if (error)
        return error;
    may_call_python |= options.python_is_free;
    Program program = {.artifact = pjrt_bytes(source->code),
                       .sharding = {options.free_arguments, options.free_results,
                                    may_call_python ? report_sharding : NULL},
                       .ask_rule = may_call_python ? registered_rules() : NULL};
    Executable *executable = NULL;
    error = client_compile(&topology->client, &program, &options.settings, &executable);
    if (!error)
        error = assign_devices(topology, executable, &options, NULL, out);
    settings_release(&options.settings);
    return error;
}

/* The caller may hold Python's GIL during this call, so it must not call Python unless the options
 * allow that. */
Error *pjrt_compile(CompileOnlyCall *call)
{
    PjrtExecutable *handle = NULL;
    Error *error =
        compile_for_topology(call->topology, call->program, call->options, false, &handle);
    call->executable = handle;
    return error;
}

Error *assign_to_topology(const PjrtClient *topology, Executable *executable,
                          const void *device_ids, PjrtText option_bytes, PjrtExecutable **out)
{
    PjrtOptions options;
    Error *error = options_parse(pjrt_bytes(option_bytes), &options);
    if (error)
        return error;
    error = assign_devices(topology, executable_retain(executable), &options, device_ids, out);
    settings_release(&options.settings);
    return error;
}

static uint32_t checksum_of(const uint8_t *ids, size_t size)
{
    uint64_t hash = hash_mix(1, size);
    for (size_t i = 0; i < size; i++)
        hash = hash_mix(hash, ids[i]);
    return (uint32_t)hash;
}

Error *pjrt_executable_serialize(OwnedListQuery *call)
{
    const PjrtExecutable *handle = call->object;
    Bytes bytes = executable_bytes(handle->executable);
    size_t ids_size = handle->parts->device_count * sizeof *handle->device_ids;
    size_t size = bytes.size + ids_size + sizeof(Trailer);
    uint8_t *copy = malloc(size);
    if (!copy)
        return error_out_of_memory();
    memcpy(copy, bytes.at, bytes.size);
    uint8_t *ids = memcpy(copy + bytes.size, handle->device_ids, ids_size);
    Trailer trailer = {handle->parts->device_count, checksum_of(ids, ids_size)};
    memcpy(ids + ids_size, &trailer, sizeof trailer);
    *call = (OwnedListQuery){call->header, call->object, {copy, size}, copy, free};
    return NULL;
}

/* Cuts the ids and the trailer off `bytes`. Returns the number of ids, or 0 if they are damaged. */
static uint32_t take_device_ids(Bytes *bytes)
{
    Trailer trailer;
    if (bytes->size < sizeof trailer)
        return 0;
    bytes->size -= sizeof trailer;
    memcpy(&trailer, bytes->at + bytes->size, sizeof trailer);
    size_t ids_size = trailer.device_count * sizeof(int);
    if (bytes->size < ids_size)
        return 0;
    bytes->size -= ids_size;
    bool intact = trailer.checksum == checksum_of(bytes->at + bytes->size, ids_size);
    return intact ? trailer.device_count : 0;
}

static Error *damaged(void)
{
    return errorf(ERROR_DATA_LOSS, "the executable is damaged, or is not Sprat's");
}

Error *deserialize_for_topology(const PjrtClient *topology, PjrtText serialized,
                                PjrtText option_bytes, PjrtExecutable **out)
{
    Bytes bytes = pjrt_bytes(serialized);
    uint32_t id_count = take_device_ids(&bytes);
    Executable *executable = NULL;
    Error *error = id_count ? executable_decode(bytes, &executable) : damaged();
    if (error)
        return error;
    error = id_count == (uint32_t)executable_parts(executable)->device_count
                ? assign_to_topology(topology, executable, bytes.at + bytes.size, option_bytes, out)
                : damaged();
    executable_release(executable);
    return error;
}

Error *pjrt_executable_destroy(ObjectCall *call)
{
    release_executable(call->object);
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

Error *pjrt_executable_device_count(SizeQuery *call)
{
    call->answer = parts_of(call->object)->device_count;
    return NULL;
}

Error *pjrt_executable_result_count(SizeQuery *call)
{
    call->answer = parts_of(call->object)->signature.result_count;
    return NULL;
}

/* A part of the lists that have an entry for each port. */
typedef struct {
    int first, count;
} PortRange;

static PortRange arguments_of(const void *handle)
{
    return (PortRange){0, parts_of(handle)->signature.argument_count};
}

static PortRange results_of(const void *handle)
{
    const Signature *signature = &parts_of(handle)->signature;
    return (PortRange){signature->argument_count, signature->result_count};
}

static Error *answer_texts(TextListQuery *call, TextList list, PortRange ports)
{
    call->count = ports.count;
    call->texts = list.at + ports.first;
    call->sizes = list.sizes + ports.first;
    return NULL;
}

Error *pjrt_executable_argument_memories(TextListQuery *call)
{
    const PjrtExecutable *handle = call->object;
    return answer_texts(call, handle->memories, arguments_of(handle));
}

Error *pjrt_executable_result_memories(TextListQuery *call)
{
    const PjrtExecutable *handle = call->object;
    return answer_texts(call, handle->memories, results_of(handle));
}

/* A null list says that there are none. jaxlib refuses an empty list of result shardings. */
static Error *answer_shardings(TextListQuery *call, PortRange ports)
{
    const PjrtExecutable *handle = call->object;
    if (handle->parts->signature.shardings && ports.count > 0)
        return answer_texts(call, handle->shardings, ports);
    *call = (TextListQuery){call->header, call->object, .count = 0};
    return NULL;
}

Error *pjrt_executable_argument_shardings(TextListQuery *call)
{
    return answer_shardings(call, arguments_of(call->object));
}

Error *pjrt_executable_result_shardings(TextListQuery *call)
{
    return answer_shardings(call, results_of(call->object));
}

static Error *answer_layouts(CountedListQuery *call, PortRange ports)
{
    call->count = ports.count;
    call->items = ((const PjrtExecutable *)call->object)->layouts + ports.first;
    return NULL;
}

Error *pjrt_executable_argument_layouts(CountedListQuery *call)
{
    return answer_layouts(call, arguments_of(call->object));
}

Error *pjrt_executable_result_layouts(CountedListQuery *call)
{
    return answer_layouts(call, results_of(call->object));
}
