/* Translates calls. With symbolic shapes, what a function returns depends on what it is given. So
 * it is read when it is called, once for each set of argument types and of sizes passed to it. */
#include "base/numbers.h"
#include "reader/bodies.h"
#include "reader/translators.h"

enum { INSTANCE_BUCKETS = 1 << 10, MAX_INSTANCES = 1 << 16 };

typedef struct {
    int count;
    TensorType *types;
    const int64_t **sizes; /* the number in each argument that is a size; else NULL */
} Arguments;

static const int64_t *known_scalar(const Translation *t, const Value *value)
{
    return value->type.rank == 0 ? known_numbers(t->function, value) : NULL;
}

/* JAX marks the arguments that are sizes, except in the functions that compute nothing else and in
 * those that it means to inline. Other constants must not multiply the copies of a function. */
static const int64_t **find_sizes(const Translation *t, const SourceFunction *callee,
                                  Value *const *operands, int count)
{
    Arena *arena = t->builder->arena;
    Run attributes =
        decode_array(t->decoder, op_property(&callee->header, FUNC_ARGUMENT_ATTRIBUTES));
    bool *is_marked = NEW_ARRAY(arena, bool, count), has_marks = false, has_data = false;
    for (int i = 0; i < count; i++) {
        int dictionary = attributes.count == count ? take_attribute(&attributes.cursor) : NO_ENTRY;
        is_marked[i] = find_attribute(t->decoder, dictionary, "jax.global_constant") != NO_ENTRY;
        has_marks |= is_marked[i];
        has_data |= !is_marked[i] && !known_scalar(t, operands[i]);
    }
    const int64_t **sizes = NEW_ARRAY(arena, const int64_t *, count);
    for (int i = 0; i < count; i++)
        if (is_marked[i] || !has_marks || !has_data)
            sizes[i] = known_scalar(t, operands[i]);
    return sizes;
}

static uint64_t hash_call(int name, Arguments arguments)
{
    uint64_t hash = (uint64_t)name;
    for (int i = 0; i < arguments.count; i++) {
        hash = hash_mix(hash, arguments.sizes[i] ? (uint64_t)*arguments.sizes[i] : 0);
        for (int d = 0; d < arguments.types[i].rank; d++)
            hash = hash_mix(hash, (uint64_t)arguments.types[i].dims[d]);
    }
    return hash;
}

static bool was_read_for(const SourceFunction *instance, Arguments arguments)
{
    const Block *body = instance->function->body;
    bool is_same = body->argument_count == arguments.count;
    for (int i = 0; is_same && i < arguments.count; i++) {
        const Value *argument = &body->arguments[i];
        const int64_t *size = argument->type.rank == 0 ? known_numbers(instance, argument) : NULL;
        is_same = same_type(argument->type, arguments.types[i]) &&
                  (size && arguments.sizes[i] ? *size == *arguments.sizes[i]
                                              : size == arguments.sizes[i]);
    }
    return is_same;
}

static SourceFunction *read_instance(Translation *t, SourceFunction *source, Arguments arguments)
{
    Bytecode *file = t->decoder->file;
    if (source->is_being_read)
        refuse_recursion(t->decoder, source);
    if (t->depth >= MAX_NESTING || t->functions->reached.count >= MAX_INSTANCES)
        bytecode_fail(file, ERROR_RESOURCE_EXHAUSTED,
                      "with symbolic shapes, calls may nest %d deep and make %d functions",
                      MAX_NESTING, MAX_INSTANCES);
    SourceFunction *instance = NEW(file->arena, SourceFunction);
    instance->header = source->header;
    declare_function(t->functions, instance, arguments.count, arguments.types);
    for (int i = 0; i < arguments.count; i++)
        set_known(file->arena, instance, &instance->function->body->arguments[i],
                  arguments.sizes[i]);
    source->is_being_read = true;
    read_callee(t, instance);
    source->is_being_read = false;
    return instance;
}

static SourceFunction *find_instance(Translation *t, int name, Value *const *operands, int count)
{
    Arena *arena = t->builder->arena;
    FunctionTable *table = t->functions;
    SourceFunction *source = function_named(table, name);
    Arguments arguments = {count, NEW_ARRAY(arena, TensorType, count),
                           find_sizes(t, source, operands, count)};
    for (int i = 0; i < count; i++)
        arguments.types[i] = operands[i]->type;
    if (!table->instances)
        table->instances = NEW_ARRAY(arena, SourceFunction *, INSTANCE_BUCKETS);

    SourceFunction **bucket = &table->instances[hash_call(name, arguments) % INSTANCE_BUCKETS];
    for (SourceFunction *instance = *bucket; instance; instance = instance->next_instance)
        if (op_property(&instance->header, FUNC_NAME) == name && was_read_for(instance, arguments))
            return instance;
    SourceFunction *instance = read_instance(t, source, arguments);
    instance->next_instance = *bucket;
    return *bucket = instance;
}

static Op *build_call(Translation *t, int name, Value *const *operands, int count)
{
    Arena *arena = t->builder->arena;
    SourceFunction *callee = t->decoder->has_symbolic_shapes
                                 ? find_instance(t, name, operands, count)
                                 : reach_function(t->functions, name);
    PUSH(arena, t->function->callees, callee);
    OpSpec spec = {
        .code = OP_CALL, .operand_count = count, .operands = operands, .callee = callee->function};
    Op *call = build_op(t->builder, &spec);
    for (int i = 0; t->decoder->has_symbolic_shapes && i < call->result_count; i++)
        set_known(arena, t->function, &call->results[i],
                  known_numbers(callee, callee->function->body->yields[i]));
    return call;
}

static void call_function_named_by(Translation *t, int property)
{
    add_results(t,
                build_call(t, op_property(t->header, property), t->operands.at, t->operands.count));
}

void translate_call(Translation *t)
{
    enum { CALLEE };
    call_function_named_by(t, CALLEE);
}

void translate_composite(Translation *t)
{
    enum { ATTRIBUTES, DECOMPOSITION };
    call_function_named_by(t, DECOMPOSITION);
}

Block *build_calling_region(Translation *t)
{
    Builder *builder = t->builder;
    Run names = decode_array(t->decoder, op_property(t->header, CUSTOM_CALLED_COMPUTATIONS));
    require_well_formed(t->decoder->file, names.count == 1, "a call does not name one function");
    int name = take_attribute(&names.cursor);
    FunctionType type = function_type(t->decoder, function_named(t->functions, name));
    for (int i = 0; i < type.argument_count; i++)
        require_static(t->decoder, type.arguments[i]);

    Block *outer = builder->block;
    Block *region = builder->block = new_region(builder, type.argument_count, type.arguments);
    int count = region->argument_count;
    Op *call = build_call(t, name, addresses_of(builder->arena, region->arguments, count), count);
    set_yields(builder, region, call->result_count,
               addresses_of(builder->arena, call->results, call->result_count));
    builder->block = outer;
    return region;
}
