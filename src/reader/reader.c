/* Reads the module of an artifact: its attributes, and the functions that its entry reaches. */
#include "reader/reader.h"

#include <inttypes.h>
#include <string.h>

#include "reader/bodies.h"
#include "reader/signature.h"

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
    uint64_t flagged = take_varint(&module.properties);
    if (!(flagged & 1))
        return "main";
    const Bytecode *file = decoder->file;
    return decode_string(decoder, checked_index(file, flagged >> 1, file->attribute_count));
}

static void require_one_device(Decoder *decoder, const OpHeader *module, const char *key)
{
    int attribute = find_attribute(decoder, module->dictionary, key);
    int64_t count = attribute == NO_ENTRY ? 1 : decode_number(decoder, attribute);
    if (count != 1)
        bytecode_fail(decoder->file, ERROR_UNIMPLEMENTED,
                      "programs on several devices are not supported (%s is %" PRId64 ")", key,
                      count);
}

/* Returns the attribute that names the entry. */
static int list_functions(FunctionTable *functions, OpHeader module)
{
    Bytecode *file = functions->decoder->file;
    int entry = NO_ENTRY, count = take_region_header(&module.region_bytes).op_count;
    for (int i = 0; i < count; i++) {
        OpHeader op;
        take_op_header(&module.region_bytes, &op);
        if (is_named(file, &op, DIALECT_SDY, "mesh") && op.region_count == 0)
            continue;
        if (!is_named(file, &op, DIALECT_VHLO, "func_v1")) {
            file->current_op = &file->op_names[op.name];
            bytecode_fail(file, ERROR_INVALID_ARGUMENT,
                          "expected a function of a portable StableHLO artifact");
        }
        list_function(functions, &op);
        int name = op_property(&op, FUNC_NAME);
        if (strcmp(decode_string(functions->decoder, name), "main") == 0)
            entry = name;
    }
    if (entry == NO_ENTRY)
        bytecode_fail(file, ERROR_INVALID_ARGUMENT, "the program has no function named main");
    return entry;
}

Module *read_artifact(Arena *arena, Bytes artifact, const Port *arguments, int argument_count)
{
    if (arguments)
        arena_failf(arena, ERROR_UNIMPLEMENTED, "cannot specialise to %d shapes", argument_count);
    Decoder decoder = new_decoder(open_bytecode(arena, artifact));
    OpHeader header = read_module_header(decoder.file);
    require_one_device(&decoder, &header, "mhlo.num_partitions");
    require_one_device(&decoder, &header, "mhlo.num_replicas");

    FunctionTable functions = new_function_table(&decoder);
    SourceFunction *entry = reach_function(&functions, list_functions(&functions, header), NULL);
    read_reached_functions(&functions);

    Module *module = NEW(arena, Module);
    module->device_count = 1;
    module->name = read_module_name(&decoder, header);
    module->signature = read_signature(&decoder, entry);
    add_in_call_order(&functions, entry, module);
    return module;
}
