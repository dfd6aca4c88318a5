/* Translates calls.
 *
 * With symbolic shapes, the types that a function returns depend on what it is given. So its body
 * is translated in the middle of its caller, once for each set of argument types and of sizes that
 * are passed to it. Each such copy is a FunctionInstance. */
#include "reader/translate/translators.h"

enum { MAX_INSTANCES = 1 << 16 };

static const int64_t *known_scalar(const Translation *t, const Value *value)
{
    return value->type.rank == 0 ? known_numbers(t->function, value) : NULL;
}

/* Returns, for each operand, the number in it if it is a size, and otherwise NULL. Other constants
 * must not multiply the copies of a function. JAX marks the arguments that are sizes, except in the
 * functions that compute nothing else and in those that it means to inline. */
static const int64_t **find_sizes(const Translation *t, const MlirFunction *callee,
                                  Value *const *operands, int count)
{
    Arena *arena = t->builder->arena;
    MlirList dictionaries = mlir_list(t->mlir, callee->argument_attributes);
    bool *is_marked = NEW_ARRAY(arena, bool, count), has_marks = false, has_data = false;
    for (int i = 0; i < count; i++) {
        is_marked[i] = dictionaries.count == count &&
                       mlir_find(t->mlir, dictionaries.at[i], "jax.global_constant");
        has_marks |= is_marked[i];
        has_data |= !is_marked[i] && !known_scalar(t, operands[i]);
    }
    const int64_t **sizes = NEW_ARRAY(arena, const int64_t *, count);
    for (int i = 0; i < count; i++)
        if (is_marked[i] || !has_marks || !has_data)
            sizes[i] = known_scalar(t, operands[i]);
    return sizes;
}

/* Lists everything that tells one instance from another. */
static Bytes instance_key(const Translation *t, const MlirFunction *callee, Value *const *operands,
                          const int64_t *const *sizes, int count)
{
    Arena *arena = t->builder->arena;
    VEC(int64_t) key = {0};
    PUSH(arena, key, callee - t->mlir->functions.at);
    for (int i = 0; i < count; i++) {
        TensorType type = operands[i]->type;
        PUSH(arena, key, type.element);
        PUSH(arena, key, sizes[i] ? -1 : type.rank);
        if (sizes[i])
            PUSH(arena, key, *sizes[i]);
        for (int d = 0; d < type.rank; d++)
            PUSH(arena, key, type.dims[d]);
    }
    return (Bytes){(const uint8_t *)key.at, (size_t)key.count * sizeof *key.at};
}

/* Declares the instance with the types of the operands, and translates it. */
static void specialise(Translation *t, FunctionInstance *instance, Value *const *operands,
                       const int64_t *const *sizes, int count)
{
    if (t->depth >= MAX_NESTING || t->functions->reached.count >= MAX_INSTANCES)
        mlir_fail(t->mlir, ERROR_RESOURCE_EXHAUSTED,
                  "with symbolic shapes, calls may nest %d deep and make %d functions", MAX_NESTING,
                  MAX_INSTANCES);
    FunctionType type = function_type(t->mlir, instance->written);
    require_well_formed(t->mlir, count == type.argument_count,
                        "a call has the wrong number of arguments");
    for (int i = 0; i < count; i++)
        type.arguments[i] = operands[i]->type;
    declare_function(t->functions, instance, type);
    for (int i = 0; i < count; i++)
        set_known(t->mlir->arena, instance, &instance->function->body->arguments[i], sizes[i]);
    t->translate_callee(t, instance);
}

static FunctionInstance *find_instance(Translation *t, const char *name, Value *const *operands,
                                       int count)
{
    Arena *arena = t->builder->arena;
    FunctionInstance *named = function_named(t->functions, name);
    if (named->is_being_translated)
        refuse_recursion(t->mlir, named);
    const int64_t **sizes = find_sizes(t, named->written, operands, count);
    Bytes key = instance_key(t, named->written, operands, sizes, count);
    TableEntry *entry = table_entry_for(arena, &t->functions->by_arguments, key.at, key.size);
    if (entry->pointer)
        return entry->pointer;

    FunctionInstance *instance = entry->pointer = NEW(arena, FunctionInstance);
    instance->written = named->written;
    named->is_being_translated = true;
    specialise(t, instance, operands, sizes, count);
    named->is_being_translated = false;
    return instance;
}

static Op *build_call(Translation *t, const char *name, Value *const *operands, int count)
{
    Arena *arena = t->builder->arena;
    FunctionInstance *callee = t->mlir->has_symbolic_shapes
                                   ? find_instance(t, name, operands, count)
                                   : reach_function(t->functions, name);
    PUSH(arena, t->function->callees, callee);
    OpSpec spec = {
        .code = OP_CALL, .operand_count = count, .operands = operands, .callee = callee->function};
    Op *call = build_op(t->builder, &spec);
    for (int i = 0; t->mlir->has_symbolic_shapes && i < call->result_count; i++)
        set_known(arena, t->function, &call->results[i],
                  known_numbers(callee, callee->function->body->yields[i]));
    return call;
}

static void call_function_named_by(Translation *t, AttributeName attribute)
{
    const char *name = mlir_string(t->mlir, require_attribute(t, attribute));
    add_results(t, build_call(t, name, t->operands.at, t->operands.count));
}

void translate_call(Translation *t)
{
    call_function_named_by(t, NAME_CALLEE);
}

void translate_composite(Translation *t)
{
    call_function_named_by(t, NAME_DECOMPOSITION);
}

Block *build_calling_region(Translation *t)
{
    Builder *builder = t->builder;
    MlirList names = attribute_list(t, NAME_CALLED_COMPUTATIONS);
    require_well_formed(t->mlir, names.count == 1, "a call does not name one function");
    const char *name = mlir_string(t->mlir, names.at[0]);
    FunctionType type = function_type(t->mlir, function_named(t->functions, name)->written);
    for (int i = 0; i < type.argument_count; i++)
        require_static(t->mlir, type.arguments[i]);

    Block *outer = builder->block;
    Block *region = builder->block = new_region(builder, type.argument_count, type.arguments);
    int count = region->argument_count;
    Op *call = build_call(t, name, addresses_of(builder->arena, region->arguments, count), count);
    set_yields(builder, region, call->result_count,
               addresses_of(builder->arena, call->results, call->result_count));
    builder->block = outer;
    return region;
}
