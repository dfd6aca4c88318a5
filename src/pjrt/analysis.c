/* What JAX shows of a compiled function: its text, its cost and its memory. */
#include "format/port.h"
#include "pjrt/objects.h"

static NamedValue named_float(const char *name, double number)
{
    return (NamedValue){.header = {.struct_size = sizeof(NamedValue)},
                        .name = pjrt_text(name),
                        .type = NAMED_FLOAT,
                        .real = (float)number,
                        .count = 1};
}

Error *pjrt_executable_cost(CountedListQuery *call)
{
    /* The answer follows the settings, so it is this thread's, and lasts until it asks again. */
    static _Thread_local NamedValue costs[4];
    const ExecutableParts *parts = ((const PjrtExecutable *)call->object)->parts;
    call->items = costs;
    call->count = 0;
    costs[call->count++] = named_float("flops", parts->cost.flops);
    costs[call->count++] = named_float("transcendentals", parts->cost.transcendentals);
    costs[call->count++] = named_float("bytes accessed", parts->cost.bytes_accessed);
    return NULL;
}

/* Of one device. */
Error *pjrt_executable_memory(MemoryStatsCall *call)
{
    const ExecutableParts *parts = ((const PjrtExecutable *)call->object)->parts;
    const Signature *signature = &parts->signature;
    MemoryStats *device = &call->device;
    *device = (MemoryStats){.code = parts->code.size + parts->constants.size,
                            .temporaries = program_scratch_size(&(LoadedProgram){.parts = parts})};
    call->host = (MemoryStats){0};
    for (int i = 0; i < signature->argument_count; i++) {
        const Port *port = &signature->arguments[i];
        (port->memory == MEMORY_DEVICE ? device : &call->host)->arguments += port_size(port);
    }
    for (int i = 0; i < signature->result_count; i++) {
        const Port *port = &signature->results[i];
        MemoryStats *stats = port->memory == MEMORY_DEVICE ? device : &call->host;
        stats->results += port_size(port);
        stats->aliased += port->alias == NO_ALIAS ? 0 : port_size(port);
    }
    call->indefinite = device->arguments + device->results - device->aliased;
    call->peak = call->total = call->allocated = call->indefinite + device->temporaries;
    call->peak_heap = device->temporaries;
    return NULL;
}

/* jaxlib parses the answer, so it is the program as it was given. */
Error *pjrt_executable_program(ProgramQuery *call)
{
    const ExecutableParts *parts = ((const PjrtExecutable *)call->object)->parts;
    PjrtProgram *program = call->program;
    size_t size = source_size(&parts->source);
    if (program->code.at && program->code.size < size)
        return errorf(ERROR_INVALID_ARGUMENT,
                      "the program has %zu bytes, but there is room for %zu", size,
                      program->code.size);
    if (program->code.at)
        source_restore(&parts->source, parts->constants, (uint8_t *)program->code.at);
    program->code.size = size;
    program->format = pjrt_text("mlir");
    return NULL;
}
