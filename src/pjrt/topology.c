/* The client, with its devices and their memories. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/settings.h"
#include "pjrt/objects.h"

const char *const memory_kind_names[MEMORY_KIND_COUNT] = {
    [MEMORY_DEVICE] = "device",
    [MEMORY_PINNED_HOST] = "pinned_host",
    [MEMORY_UNPINNED_HOST] = "unpinned_host",
};

static int64_t option_or(const CreateClientCall *call, const char *name, int64_t otherwise)
{
    for (size_t i = 0; i < call->option_count; i++)
        if (call->options[i].type == NAMED_INT64 && pjrt_text_is(call->options[i].name, name))
            return call->options[i].number;
    return otherwise;
}

/* Devices have the names that XLA:CPU gives them, which users' doctests and logs already show. */
static void add_device(PjrtClient *client, int id)
{
    PjrtDevice *device = client->device_list[id] = &client->devices[id];
    device->id = id;
    device->memory_list = client->memory_list + id * MEMORY_KIND_COUNT;
    snprintf(device->name, sizeof device->name, "CpuDevice(id=%d)", id);
    snprintf(device->short_name, sizeof device->short_name, "cpu:%d", id);
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        PjrtMemory *memory = device->memory_list[kind] = &device->memories[kind];
        *memory = (PjrtMemory){.device = device, .kind = (MemoryKind)kind};
        snprintf(memory->name, sizeof memory->name, "CpuMemory(device=%d, kind=%s)", id,
                 memory_kind_names[kind]);
    }
}

extern const char build_id[]; /* from cmake/build_id.cmake */

/* JAX's persistent cache has this text in its key, so it names all that changes the code. */
static void describe_version(PjrtClient *client)
{
    snprintf(client->version, sizeof client->version, "sprat %s+%s (%s%s%s%s%s)", SPRAT_VERSION,
             build_id, client->client.target->name,
             setting_flush_denormals() ? "" : ", no flush_denormals",
             setting_fuse_multiply_add() ? "" : ", no fuse_multiply_add",
             setting_fuse_loops() ? "" : ", no fuse_loops",
             setting_vectorize() ? "" : ", no vectorize");
}

Error *pjrt_client_create(CreateClientCall *call)
{
    if (option_or(call, "num_nodes", 1) > 1)
        return errorf(ERROR_UNIMPLEMENTED, "Sprat does not run across several processes yet");
    int64_t count = option_or(call, "device_count", 1);
    if (count < 1 || count > MAX_DEVICES)
        return errorf(ERROR_INVALID_ARGUMENT,
                      "the number of devices must be from 1 to %d, not %" PRId64, MAX_DEVICES,
                      count);
    Client core;
    Error *error = client_init(&core, (int)count);
    if (error)
        return error;

    size_t per_device = sizeof(PjrtDevice) + (1 + MEMORY_KIND_COUNT) * sizeof(void *);
    PjrtClient *client = malloc(sizeof *client + count * per_device);
    if (!client)
        return error_out_of_memory();
    *client = (PjrtClient){.client = core, .device_count = (int)count};
    client->device_list = (PjrtDevice **)(client->devices + count);
    client->memory_list = (PjrtMemory **)(client->device_list + count);
    describe_version(client);
    for (int id = 0; id < count; id++)
        add_device(client, id);
    call->client = client;
    return NULL;
}

Error *pjrt_platform_version(TextQuery *call)
{
    call->answer = pjrt_text(((const PjrtClient *)call->object)->version);
    return NULL;
}

Error *pjrt_topology_fingerprint(SizeQuery *call)
{
    const PjrtClient *client = call->object;
    call->answer = hash_mix(hash_mix(0, client->client.target->features), client->device_count);
    return NULL;
}

Error *pjrt_client_devices(ListQuery *call)
{
    const PjrtClient *client = call->object;
    call->answer = (PjrtList){client->device_list, client->device_count};
    return NULL;
}

Error *pjrt_client_memories(ListQuery *call)
{
    const PjrtClient *client = call->object;
    call->answer = (PjrtList){client->memory_list, client->device_count * MEMORY_KIND_COUNT};
    return NULL;
}

Error *find_device(PjrtClient *client, int64_t id, PjrtDevice **out)
{
    if (id < 0 || id >= client->device_count)
        return errorf(ERROR_INVALID_ARGUMENT, "there is no device %" PRId64 "; the last is %d", id,
                      client->device_count - 1);
    *out = &client->devices[id];
    return NULL;
}

Error *pjrt_client_find_device(LookupDeviceCall *call)
{
    PjrtDevice *device = NULL;
    Error *error = find_device(call->client, call->id, &device);
    call->device = device;
    return error;
}

Error *pjrt_device_id(IntQuery *call)
{
    call->answer = ((const PjrtDevice *)call->object)->id;
    return NULL;
}

Error *pjrt_device_name(TextQuery *call)
{
    call->answer = pjrt_text(((const PjrtDevice *)call->object)->name);
    return NULL;
}

Error *pjrt_device_short_name(TextQuery *call)
{
    call->answer = pjrt_text(((const PjrtDevice *)call->object)->short_name);
    return NULL;
}

Error *pjrt_device_memories(ListQuery *call)
{
    call->answer = (PjrtList){((const PjrtDevice *)call->object)->memory_list, MEMORY_KIND_COUNT};
    return NULL;
}

Error *pjrt_device_default_memory(ObjectQuery *call)
{
    call->answer = &((const PjrtDevice *)call->object)->memories[MEMORY_DEVICE];
    return NULL;
}

Error *pjrt_memory_id(IntQuery *call)
{
    const PjrtMemory *memory = call->object;
    call->answer = memory->device->id * MEMORY_KIND_COUNT + (int)memory->kind;
    return NULL;
}

Error *pjrt_memory_kind(TextQuery *call)
{
    call->answer = pjrt_text(memory_kind_names[((const PjrtMemory *)call->object)->kind]);
    return NULL;
}

Error *pjrt_memory_kind_id(IntQuery *call)
{
    call->answer = (int)((const PjrtMemory *)call->object)->kind;
    return NULL;
}

Error *pjrt_memory_name(TextQuery *call)
{
    call->answer = pjrt_text(((const PjrtMemory *)call->object)->name);
    return NULL;
}

Error *pjrt_memory_devices(ListQuery *call)
{
    call->answer = (PjrtList){&((const PjrtMemory *)call->object)->device, 1};
    return NULL;
}
