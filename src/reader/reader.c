/* Reads the module of an artifact: its attributes, and the functions that its entry reaches. */
#include "reader/reader.h"

#include <string.h>

#include "reader/bodies.h"
#include "reader/signature.h"
#include "reader/translators.h"

static bool is_named(const Bytecode *file, const OpHeader *op, Dialect dialect, const char *name)
{
    const OpName *op_name = &file->op_names[op->name];
    return op_name->dialect == dialect && strcmp(op_name->name, name) == 0;
}

static OpHeader read_module_header(Bytecode *file)
{
    enum { ONE_OP_AND_NO_ARGUMENTS = 1 << 1 };
    Cursor c = cursor_over(file, file->ir);
    require_well_formed(file, take_varint(&c) == ONE_OP_AND_NO_ARGUMENTS, "it is not one module");
    OpHeader op;
    take_op_header(&c, &op);
    require_well_formed(
        file, is_named(file, &op, DIALECT_BUILTIN, "module") && op.isolated && op.region_count == 1,
        "it is not one module");
    return op;
}

/* The name is the first property, and is optional. */
static const char *read_module_name(Decoder *decoder, OpHeader module)
{
    int name = take_optional_attribute(&module.properties);
    return name == NO_ENTRY ? "main" : decode_string(decoder, name);
}

/* Returns the entry. */
static SourceFunction *list_functions(FunctionTable *functions, Devices *devices, OpHeader module)
{
    Bytecode *file = functions->decoder->file;
    static const char wrapped_name[] = "_wrapped_jax_export_main"; /* a number may follow */
    SourceFunction *entry = NULL, *wrapped = NULL;
    int count = take_region_header(&module.region_bytes).op_count;
    for (int i = 0; i < count; i++) {
        OpHeader op;
        take_op_header(&module.region_bytes, &op);
        if (is_named(file, &op, DIALECT_SDY, "mesh") && op.region_count == 0) {
            list_mesh(devices, &op);
            continue;
        }
        if (!is_named(file, &op, DIALECT_VHLO, "func_v1")) {
            file->current_op = &file->op_names[op.name];
            bytecode_fail(file, ERROR_INVALID_ARGUMENT,
                          "expected a function of a portable StableHLO artifact");
        }
        SourceFunction *source = list_function(functions, &op);
        const char *name = function_name(functions->decoder, source);
        if (strcmp(name, "main") == 0)
            entry = source;
        else if (!wrapped && strncmp(name, wrapped_name, sizeof wrapped_name - 1) == 0)
            wrapped = source;
    }
    if (!entry)
        bytecode_fail(file, ERROR_INVALID_ARGUMENT, "the program has no function named main");
    entry->wrapped = wrapped;
    return entry;
}

/* A program for replicas is what one device runs: a manual region over them all. */
static void add_entry_for_replicas(Arena *arena, Module *module, Function *replica)
{
    const Block *body = replica->body;
    int count = body->argument_count, port_count = count + body->yield_count;
    TensorType *types = NEW_ARRAY(arena, TensorType, port_count);
    MeshSharding *shardings = NEW_ARRAY(arena, MeshSharding, port_count);
    for (int i = 0; i < port_count; i++) {
        types[i] = i < count ? body->arguments[i].type : body->yields[i - count]->type;
        shardings[i] = *module->port_shardings[i];
    }
    ManualRegion *manual = NEW(arena, ManualRegion);
    *manual = (ManualRegion){.operands = shardings,
                             .results = shardings + count,
                             .result_types = types + count,
                             .result_count = body->yield_count,
                             .takes_all_axes = true};

    Builder builder = begin_function(arena, replica->name, count, types);
    Block *region = builder.block = new_region(&builder, count, types);
    build_whole_block(&builder, (OpSpec){.code = OP_CALL, .callee = replica});
    builder.block = builder.function->body;
    build_whole_block(
        &builder,
        (OpSpec){.code = OP_MANUAL, .region_count = 1, .regions = &region, .data = manual});
    replica->name = "replica";
    module_add(arena, module, builder.function);
}

Module *read_artifact(Arena *arena, Bytes artifact, const Port *arguments, int argument_count)
{
    Decoder decoder = new_decoder(open_bytecode(arena, artifact));
    OpHeader header = read_module_header(decoder.file);
    Devices devices = read_devices(&decoder, &header);

    FunctionTable functions = new_function_table(&decoder);
    SourceFunction *entry = list_functions(&functions, &devices, header);
    declare_entry(&functions, entry, arguments, argument_count);
    read_reached_functions(&functions, &devices);

    Module *module = NEW(arena, Module);
    module->device_count = devices.count;
    module->name = read_module_name(&decoder, header);
    module->signature = read_signature(&decoder, entry);
    add_in_call_order(&functions, entry, module);
    if (devices.count > 1)
        module->port_shardings = read_port_shardings(&devices, entry);
    if (devices.replicas > 1)
        add_entry_for_replicas(arena, module, entry->function);
    return module;
}
