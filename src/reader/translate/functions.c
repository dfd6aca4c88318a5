/* Declares functions as calls reach them, and orders them. */
#include "reader/translate/functions.h"

#include <string.h>

#include "base/numbers.h"
#include "tensor/builder.h"

enum { MAX_TUPLE_ITEMS = 1024 };

static bool same_name(const void *stored, const void *sought)
{
    return strcmp(stored, sought) == 0;
}

static TableEntry *name_entry(FunctionTable *table, const char *name)
{
    return table_entry(table->mlir->arena, &table->by_name, hash_string(0, name), name, same_name);
}

FunctionTable list_functions(MlirModule *mlir)
{
    FunctionTable table = {.mlir = mlir};
    FunctionInstance *instances = NEW_ARRAY(mlir->arena, FunctionInstance, mlir->functions.count);
    for (int i = 0; i < mlir->functions.count; i++) {
        instances[i].written = &mlir->functions.at[i];
        TableEntry *entry = name_entry(&table, instances[i].written->name);
        require_well_formed(mlir, !entry->key, "two functions have one name");
        entry->key = instances[i].written->name;
        entry->pointer = &instances[i];
    }
    return table;
}

FunctionInstance *function_named(FunctionTable *table, const char *name)
{
    const TableEntry *entry = name_entry(table, name);
    if (!entry->key)
        mlir_fail(table->mlir, ERROR_INVALID_ARGUMENT, "the program has no function named %s",
                  name);
    return entry->pointer;
}

void count_tuple_item(const MlirModule *mlir, int *count)
{
    if (++*count > MAX_TUPLE_ITEMS)
        mlir_fail(mlir, ERROR_RESOURCE_EXHAUSTED, "a tuple holds more than %d values",
                  MAX_TUPLE_ITEMS);
}

typedef VEC(TensorType) Types;

static void append_flat_types(MlirModule *mlir, MlirType *type, Types *types, int *item_count)
{
    if (mlir_type_kind(mlir, type) != MLIR_TYPE_TUPLE) {
        PUSH(mlir->arena, *types, mlir_array_type(mlir, type));
        return;
    }
    for (int i = 0; i < type->items.count; i++) {
        count_tuple_item(mlir, item_count);
        append_flat_types(mlir, type->items.at[i], types, item_count);
    }
}

static TensorType *flat_types(MlirModule *mlir, MlirTypes written, int *count)
{
    Types types = {arena_uninitialized(mlir->arena, (size_t)written.count * sizeof(TensorType)), 0,
                   written.count};
    for (int i = 0; i < written.count; i++)
        append_flat_types(mlir, written.at[i], &types, &(int){0});
    *count = types.count;
    return types.at;
}

FunctionType function_type(MlirModule *mlir, const MlirFunction *written)
{
    MlirFunctionType declared = mlir_expect(mlir, written->type, MLIR_FUNCTION_TYPE)->function_type;
    FunctionType type = {0};
    type.arguments = flat_types(mlir, declared.arguments, &type.argument_count);
    type.results = flat_types(mlir, declared.results, &type.result_count);
    return type;
}

void declare_function(FunctionTable *table, FunctionInstance *instance, FunctionType type)
{
    Arena *arena = table->mlir->arena;
    instance->function =
        begin_function(arena, instance->written->name, type.argument_count, type.arguments)
            .function;
    instance->call_site = table->mlir->current_location;
    PUSH(arena, table->reached, instance);

    Block *body = instance->function->body;
    Value *stand_ins = NEW_ARRAY(arena, Value, type.result_count);
    body->yield_count = type.result_count;
    body->yields = NEW_ARRAY(arena, Value *, type.result_count);
    for (int i = 0; i < type.result_count; i++) {
        stand_ins[i].type = type.results[i];
        body->yields[i] = &stand_ins[i];
    }
}

FunctionInstance *reach_function(FunctionTable *table, const char *name)
{
    FunctionInstance *instance = function_named(table, name);
    if (!instance->function)
        declare_function(table, instance, function_type(table->mlir, instance->written));
    return instance;
}

void refuse_recursion(const MlirModule *mlir, const FunctionInstance *instance)
{
    arena_failf(mlir->arena, ERROR_UNIMPLEMENTED,
                "function %s calls itself; recursion is not supported", instance->written->name);
}

MlirAttribute *port_dictionary(MlirModule *mlir, MlirAttribute *list, int index, int count)
{
    MlirList dictionaries = mlir_list(mlir, list);
    require_well_formed(mlir, dictionaries.count == 0 || dictionaries.count == count,
                        "a function's attributes do not fit its type");
    return dictionaries.count > 0 ? dictionaries.at[index] : NULL;
}

/* This is a depth-first search that keeps its own stack, since a chain of calls may be very
 * long. */
void add_in_call_order(const FunctionTable *table, FunctionInstance *entry, Module *module)
{
    Arena *arena = table->mlir->arena;
    FunctionInstance **path = NEW_ARRAY(arena, FunctionInstance *, table->reached.count);
    int depth = 0;
    path[depth++] = entry;
    entry->state = ORDER_OPEN;
    while (depth > 0) {
        FunctionInstance *caller = path[depth - 1];
        if (caller->callees_placed == caller->callees.count) {
            caller->state = ORDER_PLACED;
            module_add(arena, module, caller->function);
            depth--;
            continue;
        }
        FunctionInstance *callee = caller->callees.at[caller->callees_placed++];
        if (callee->state == ORDER_OPEN)
            refuse_recursion(table->mlir, callee);
        if (callee->state == ORDER_UNSEEN) {
            callee->state = ORDER_OPEN;
            path[depth++] = callee;
        }
    }
}
