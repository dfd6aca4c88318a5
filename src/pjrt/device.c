/* Devices and their memories. */
#include <stdio.h>

#include "pjrt/objects.h"

const char *const memory_kind_names[MEMORY_KIND_COUNT] = {
    [MEMORY_DEVICE] = "device",
    [MEMORY_PINNED_HOST] = "pinned_host",
    [MEMORY_UNPINNED_HOST] = "unpinned_host",
};

/* Devices have the names that XLA:CPU gives them, which users' doctests and logs already show. */
void device_describe(PjrtDevice *device, PjrtMemory **memory_list)
{
    device->memory_list = memory_list;
    snprintf(device->name, sizeof device->name, "CpuDevice(id=%d)", device->id);
    snprintf(device->short_name, sizeof device->short_name, "cpu:%d", device->id);
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        PjrtMemory *memory = memory_list[kind] = &device->memories[kind];
        *memory = (PjrtMemory){.device = device, .kind = (MemoryKind)kind};
        snprintf(memory->name, sizeof memory->name, "CpuMemory(device=%d, kind=%s)", device->id,
                 memory_kind_names[kind]);
    }
}

Error *pjrt_device_process(IntQuery *call)
{
    call->answer = ((const PjrtDevice *)call->object)->process;
    return NULL;
}

Error *pjrt_device_is_local(BoolQuery *call)
{
    call->answer = ((const PjrtDevice *)call->object)->local_id != NOT_LOCAL;
    return NULL;
}

Error *pjrt_device_local_id(IntQuery *call)
{
    call->answer = ((const PjrtDevice *)call->object)->local_id;
    return NULL;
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
