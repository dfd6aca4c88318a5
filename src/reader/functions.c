/* Declares functions as calls reach them, and orders them. */
#include "reader/functions.h"

#include "tensor/builder.h"

FunctionTable new_function_table(Decoder *decoder)
{
    const Bytecode *file = decoder->file;
    return (FunctionTable){.decoder = decoder,
                           .by_name =
                               NEW_ARRAY(file->arena, SourceFunction *, file->attribute_count)};
}

SourceFunction *list_function(FunctionTable *table, const OpHeader *header)
{
    const Bytecode *file = table->decoder->file;
    SourceFunction **source = &table->by_name[op_property(header, FUNC_NAME)];
    require_well_formed(file, !*source, "two functions have one name");
    require_well_formed(file, header->isolated && header->region_count == 1,
                        "a function does not have one body");
    *source = NEW(file->arena, SourceFunction);
    (*source)->header = *header;
    return *source;
}

SourceFunction *function_named(const FunctionTable *table, int name)
{
    if (!table->by_name[name])
        bytecode_fail(table->decoder->file, ERROR_INVALID_ARGUMENT,
                      "the program has no function named %s", decode_string(table->decoder, name));
    return table->by_name[name];
}

FunctionType function_type(Decoder *decoder, const SourceFunction *source)
{
    return decode_function_type(decoder, op_property(&source->header, FUNC_TYPE));
}

const char *function_name(Decoder *decoder, const SourceFunction *source)
{
    return decode_string(decoder, op_property(&source->header, FUNC_NAME));
}

static void declare_with_type(FunctionTable *table, SourceFunction *source, FunctionType type)
{
    const Bytecode *file = table->decoder->file;
    const char *name = function_name(table->decoder, source);
    source->function =
        begin_function(file->arena, name, type.argument_count, type.arguments).function;
    source->call_site = file->current_location;
    PUSH(file->arena, table->reached, source);

    Block *body = source->function->body;
    Value *stand_ins = NEW_ARRAY(file->arena, Value, type.result_count);
    body->yield_count = type.result_count;
    body->yields = NEW_ARRAY(file->arena, Value *, type.result_count);
    for (int i = 0; i < type.result_count; i++) {
        stand_ins[i].type = type.results[i];
        body->yields[i] = &stand_ins[i];
    }
}

void declare_function(FunctionTable *table, SourceFunction *source, int count,
                      const TensorType *arguments)
{
    FunctionType type = function_type(table->decoder, source);
    require_well_formed(table->decoder->file, count == type.argument_count,
                        "a call has the wrong number of arguments");
    for (int i = 0; i < count; i++)
        type.arguments[i] = arguments[i];
    declare_with_type(table, source, type);
}

SourceFunction *reach_function(FunctionTable *table, int name)
{
    SourceFunction *source = function_named(table, name);
    if (!source->function)
        declare_with_type(table, source, function_type(table->decoder, source));
    return source;
}

void refuse_recursion(Decoder *decoder, const SourceFunction *source)
{
    arena_failf(decoder->file->arena, ERROR_UNIMPLEMENTED,
                "function %s calls itself; recursion is not supported",
                function_name(decoder, source));
}

int *port_dictionaries(Decoder *d, const SourceFunction *source, int property, int count)
{
    Run array = decode_array(d, op_property(&source->header, property));
    require_well_formed(d->file, array.count == 0 || array.count == count,
                        "a function's attributes do not fit its type");
    int *dictionaries = NEW_ARRAY(d->file->arena, int, count);
    for (int i = 0; i < count; i++)
        dictionaries[i] = array.count ? take_attribute(&array.cursor) : NO_ENTRY;
    return dictionaries;
}

void add_in_call_order(const FunctionTable *table, SourceFunction *entry, Module *module)
{
    Arena *arena = table->decoder->file->arena;
    SourceFunction **path = NEW_ARRAY(arena, SourceFunction *, table->reached.count);
    int depth = 0;
    path[depth++] = entry;
    entry->state = ORDER_OPEN;
    while (depth > 0) {
        SourceFunction *caller = path[depth - 1];
        if (caller->callees_placed == caller->callees.count) {
            caller->state = ORDER_PLACED;
            module_add(arena, module, caller->function);
            depth--;
            continue;
        }
        SourceFunction *callee = caller->callees.at[caller->callees_placed++];
        if (callee->state == ORDER_OPEN)
            refuse_recursion(table->decoder, callee);
        if (callee->state == ORDER_UNSEEN) {
            callee->state = ORDER_OPEN;
            path[depth++] = callee;
        }
    }
}
