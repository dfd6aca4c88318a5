/* What JAX shows of a compiled function: its text, its cost and its memory. */
#include "format/port.h"
#include "pjrt/objects.h"
#include "pjrt/outline.h"
#include "tables/collective_table.h"

static NamedValue named_float(const char *name, double number)
{
    return (NamedValue){.header = {.struct_size = sizeof(NamedValue)},
                        .name = pjrt_text(name),
                        .type = NAMED_FLOAT,
                        .real = (float)number,
                        .count = 1};
}

static Error *predict_communication(const char *path, const ExecutableParts *parts, double *seconds)
{
    CollectiveTable *table = NULL;
    Error *error = collective_table_read(path, &table);
    if (!error)
        error = collective_table_predict(table, parts, seconds);
    collective_table_free(table);
    return error ? error_context(error, "the setting collective_table") : NULL;
}

Error *pjrt_executable_cost(CountedListQuery *call)
{
    /* The answer depends on the settings, so each thread has its own. It lasts until the thread
     * asks again. */
    static _Thread_local NamedValue costs[4];
    const PjrtExecutable *handle = call->object;
    const ExecutableParts *parts = handle->parts;
    call->items = costs;
    call->count = 0;
    costs[call->count++] = named_float("flops", parts->cost.flops);
    costs[call->count++] = named_float("transcendentals", parts->cost.transcendentals);
    costs[call->count++] = named_float("bytes accessed", parts->cost.bytes_accessed);
    const char *table =
        handle->collective_table ? handle->collective_table->is.text : setting_collective_table();
    if (!table)
        return NULL;
    double seconds = 0;
    Error *error = predict_communication(table, parts, &seconds);
    costs[call->count++] = named_float("communication seconds", seconds);
    return error;
}

/* The figures are for one device. */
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

/* jaxlib converts the program to HLO to print it, which fails if it has Shardy's operations. Each
 * of those comes after a cast, so this looks for the cast's name in the artifact. */
static bool can_show_source(const ExecutableParts *parts)
{
    static const char cast[] = "unrealized_conversion_cast";
    Bytes source = parts->source.rest;
    return parts->device_count == 1 && source.size &&
           !memmem(source.at, source.size, cast, sizeof cast);
}

static void answer_program(Arena *arena, void *context)
{
    const ProgramQuery *call = context;
    const ExecutableParts *parts = ((const PjrtExecutable *)call->object)->parts;
    PjrtText *code = &call->program->code;
    bool shows_source = can_show_source(parts);
    Text outline = {.arena = arena};
    if (!shows_source)
        write_outline(&outline, parts);
    size_t size = shows_source ? source_size(&parts->source) : strlen(text_string(&outline));
    if (code->at && code->size < size)
        arena_failf(arena, ERROR_INVALID_ARGUMENT,
                    "the program has %zu bytes, but there is room for %zu", size, code->size);
    if (code->at && shows_source)
        source_restore(&parts->source, parts->constants, (uint8_t *)code->at);
    else if (code->at)
        memcpy((char *)code->at, text_string(&outline), size);
    code->size = size;
}

Error *pjrt_executable_program(ProgramQuery *call)
{
    call->program->format = pjrt_text("mlir");
    return arena_run(answer_program, call);
}
