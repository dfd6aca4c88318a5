/* Names, layouts, memory kinds, donation and shardings, from the attributes that JAX puts on the
 * entry. */
#include "reader/signature.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

/* Parses a permutation such as "{0,1}". */
static bool parse_layout(const char *text, int rank, int64_t *minor_to_major)
{
    if (*text++ != '{')
        return false;
    for (int i = 0; i < rank; i++) {
        if (i > 0 && *text++ != ',')
            return false;
        char *end = NULL;
        int64_t dim = strtol(text, &end, 10);
        if (end == text || dim < 0 || dim >= rank || ints_contain((Ints){minor_to_major, i}, dim))
            return false;
        minor_to_major[i] = dim;
        text = end;
    }
    return strcmp(text, "}") == 0;
}

static const char *find_string(Decoder *d, int dictionary, const char *key, const char *otherwise)
{
    int attribute = find_attribute(d, dictionary, key);
    return attribute == NO_ENTRY ? otherwise : decode_string(d, attribute);
}

static const int64_t *read_layout(Decoder *d, int dictionary, TensorType type)
{
    int64_t *minor_to_major = NEW_ARRAY(d->file->arena, int64_t, type.rank);
    const char *mode = find_string(d, dictionary, "mhlo.layout_mode", "default");
    if (type.element == ELEMENT_TOKEN || strcmp(mode, "default") == 0 || strcmp(mode, "auto") == 0)
        for (int i = 0; i < type.rank; i++)
            minor_to_major[i] = type.rank - 1 - i;
    else if (!parse_layout(mode, type.rank, minor_to_major))
        bytecode_fail(d->file, ERROR_UNIMPLEMENTED,
                      "the layout %s is not supported; expected an order of the dimensions of %s",
                      mode, type_string(d->file->arena, type));
    return minor_to_major;
}

static MemoryKind read_memory_kind(Decoder *d, int dictionary)
{
    static const char *const names[] = {[MEMORY_DEVICE] = "device",
                                        [MEMORY_PINNED_HOST] = "pinned_host",
                                        [MEMORY_UNPINNED_HOST] = "unpinned_host"};
    const char *name = find_string(d, dictionary, "mhlo.memory_kind", "device");
    for (int kind = 0; kind < COUNT_OF(names); kind++)
        if (strcmp(name, names[kind]) == 0)
            return kind;
    bytecode_fail(d->file, ERROR_UNIMPLEMENTED, "the memory kind %s is not supported", name);
}

static Port read_port(Decoder *d, int dictionary, TensorType type)
{
    return (Port){.element = type.element,
                  .rank = type.rank,
                  .dims = type.dims,
                  .minor_to_major = read_layout(d, dictionary, type),
                  .memory = read_memory_kind(d, dictionary),
                  .alias = NO_ALIAS};
}

static void read_donation(Decoder *d, int dictionary, const Block *body, Signature *signature,
                          int argument)
{
    int output = find_attribute(d, dictionary, "tf.aliasing_output");
    int donor = find_attribute(d, dictionary, "jax.buffer_donor");
    signature->arguments[argument].donated =
        output != NO_ENTRY || (donor != NO_ENTRY && decode_number(d, donor));
    if (output == NO_ENTRY)
        return;
    int result = checked_index(d->file, (uint64_t)decode_number(d, output), body->yield_count);
    require_well_formed(d->file,
                        signature->results[result].alias == NO_ALIAS &&
                            type_bytes(body->yields[result]->type) ==
                                type_bytes(body->arguments[argument].type),
                        "a result cannot take the memory of the argument that is donated to it");
    signature->results[result].alias = argument;
}

/* The free results of one size and memory kind, in order. Empty slots have a size of 0. */
typedef struct {
    int64_t bytes;
    MemoryKind memory;
    int first;
} FreeResults;

static FreeResults *find_free_results(FreeResults *table, size_t slots, int64_t bytes,
                                      MemoryKind memory)
{
    size_t slot = hash_mix(memory, (uint64_t)bytes) % slots;
    while (table[slot].bytes && (table[slot].bytes != bytes || table[slot].memory != memory))
        slot = (slot + 1) % slots;
    return &table[slot];
}

/* Gives each donor that names no result the first free one that it fits. */
static void match_donors(Arena *arena, const Block *body, Signature *signature)
{
    size_t slots = 2 * (size_t)signature->result_count + 1;
    FreeResults *table = NEW_ARRAY(arena, FreeResults, slots);
    int *next = NEW_ARRAY(arena, int, signature->result_count);
    bool *is_matched = NEW_ARRAY(arena, bool, signature->argument_count);
    for (int i = signature->result_count - 1; i >= 0; i--) {
        const Port *result = &signature->results[i];
        int64_t bytes = type_bytes(body->yields[i]->type);
        if (result->alias != NO_ALIAS) {
            is_matched[result->alias] = true;
        } else if (bytes > 0) {
            FreeResults *list = find_free_results(table, slots, bytes, result->memory);
            next[i] = list->bytes ? list->first : NO_ENTRY;
            *list = (FreeResults){bytes, result->memory, i};
        }
    }
    for (int i = 0; i < signature->argument_count; i++) {
        const Port *argument = &signature->arguments[i];
        if (!argument->donated || is_matched[i])
            continue;
        int64_t bytes = type_bytes(body->arguments[i].type);
        FreeResults *list = find_free_results(table, slots, bytes, argument->memory);
        if (list->bytes && list->first != NO_ENTRY) {
            signature->results[list->first].alias = i;
            list->first = next[list->first];
        }
    }
}

/* The names of the last `count` arguments. Returns whether it found any. */
static bool read_location_names(Decoder *d, const SourceFunction *source, int count,
                                const char **names)
{
    Cursor c = source->header.region_bytes;
    Run arguments = take_region_header(&c).arguments;
    bool is_named = false;
    for (int i = count - arguments.count; arguments.count >= count && i < count; i++) {
        const char *name = decode_location_name(d, take_argument_location(&arguments.cursor));
        if (i >= 0) {
            names[i] = name;
            is_named |= name[0] != '\0';
        }
    }
    return is_named;
}

/* An export's entry leaves the names to the function that it wraps, which takes the sizes first.
 * The index of the platform, in an export for several, is named by an attribute. */
static void read_argument_names(Decoder *d, const SourceFunction *entry, int count,
                                const char **names)
{
    if (!read_location_names(d, entry, count, names) && entry->wrapped)
        read_location_names(d, entry->wrapped, count, names);
    const int *dictionaries = port_dictionaries(d, entry, FUNC_ARGUMENT_ATTRIBUTES, count);
    for (int i = 0; i < count; i++)
        names[i] = find_string(d, dictionaries[i], "jax.global_constant", names[i] ? names[i] : "");
}

static const char **read_names(Decoder *d, const SourceFunction *entry, const int *results)
{
    const Block *body = entry->function->body;
    int count = body->argument_count + body->yield_count;
    const char **names = NEW_ARRAY(d->file->arena, const char *, count);
    read_argument_names(d, entry, body->argument_count, names);
    for (int i = 0; i < body->yield_count; i++)
        names[body->argument_count + i] = find_string(d, results[i], "jax.result_info", "");
    for (int i = 0; i < count; i++)
        if (names[i][0] != '\0')
            return names;
    return NULL;
}

/* As in "argument 1 (x)". */
static const char *describe_argument(Decoder *d, const SourceFunction *entry, int count, int index)
{
    const char **names = NEW_ARRAY(d->file->arena, const char *, count);
    read_argument_names(d, entry, count, names);
    Text text = {.arena = d->file->arena};
    text_printf(&text, "argument %d", index);
    if (names[index][0] != '\0')
        text_printf(&text, " (%s)", names[index]);
    return text_string(&text);
}

static TensorType fit_argument(Decoder *d, const SourceFunction *entry, FunctionType type,
                               const Port *arguments, int index)
{
    Arena *arena = d->file->arena;
    TensorType declared = type.arguments[index], given = declared;
    if (arguments)
        given = tensor_type(arena, arguments[index].element, arguments[index].rank,
                            arguments[index].dims);
    if (given.count == SYMBOLIC)
        arena_failf(arena, ERROR_INVALID_ARGUMENT,
                    "%s has the symbolic shape %s; give the shapes of the arguments to compile for",
                    describe_argument(d, entry, type.argument_count, index),
                    declared_type_string(arena, declared));
    if (!fits_declared(given, declared))
        arena_failf(arena, ERROR_INVALID_ARGUMENT, "%s is %s, expected %s",
                    describe_argument(d, entry, type.argument_count, index),
                    type_string(arena, given), declared_type_string(arena, declared));
    return given;
}

void declare_entry(FunctionTable *functions, SourceFunction *entry, const Port *arguments,
                   int count)
{
    Decoder *d = functions->decoder;
    FunctionType type = function_type(d, entry);
    if (arguments && count != type.argument_count)
        arena_failf(d->file->arena, ERROR_INVALID_ARGUMENT,
                    "the program takes %d argument%s, but got %d", type.argument_count,
                    type.argument_count == 1 ? "" : "s", count);
    for (int i = 0; i < type.argument_count; i++)
        type.arguments[i] = fit_argument(d, entry, type, arguments, i);
    declare_function(functions, entry, type.argument_count, type.arguments);
}

Signature read_signature(Decoder *decoder, const SourceFunction *entry)
{
    Arena *arena = decoder->file->arena;
    const Block *body = entry->function->body;
    Signature signature = {body->argument_count, body->yield_count,
                           NEW_ARRAY(arena, Port, body->argument_count),
                           .results = NEW_ARRAY(arena, Port, body->yield_count)};

    const int *dictionaries =
        port_dictionaries(decoder, entry, FUNC_RESULT_ATTRIBUTES, body->yield_count);
    for (int i = 0; i < body->yield_count; i++)
        signature.results[i] = read_port(decoder, dictionaries[i], body->yields[i]->type);
    signature.names = read_names(decoder, entry, dictionaries);

    dictionaries =
        port_dictionaries(decoder, entry, FUNC_ARGUMENT_ATTRIBUTES, body->argument_count);
    for (int i = 0; i < body->argument_count; i++) {
        signature.arguments[i] = read_port(decoder, dictionaries[i], body->arguments[i].type);
        read_donation(decoder, dictionaries[i], body, &signature, i);
    }
    match_donors(arena, body, &signature);
    return signature;
}

/* Each replica takes and gives whole arrays. */
static const MeshSharding *read_port_sharding(Devices *devices, int dictionary, TensorType type)
{
    if (devices->replicas > 1)
        return replicated_sharding(devices->decoder->file->arena, type.rank);
    Shardings list = find_shardings(devices, dictionary);
    return list.count == 0 ? NULL : sharding_for(devices, list, 0, type);
}

const MeshSharding **read_port_shardings(Devices *devices, const SourceFunction *entry)
{
    Decoder *d = devices->decoder;
    const Block *body = entry->function->body;
    const int *arguments =
        port_dictionaries(d, entry, FUNC_ARGUMENT_ATTRIBUTES, body->argument_count);
    const int *results = port_dictionaries(d, entry, FUNC_RESULT_ATTRIBUTES, body->yield_count);
    const MeshSharding **shardings =
        NEW_ARRAY(d->file->arena, const MeshSharding *, body->argument_count + body->yield_count);
    for (int i = 0; i < body->argument_count; i++)
        shardings[i] = read_port_sharding(devices, arguments[i], body->arguments[i].type);
    for (int i = 0; i < body->yield_count; i++)
        shardings[body->argument_count + i] =
            read_port_sharding(devices, results[i], body->yields[i]->type);
    return shardings;
}
