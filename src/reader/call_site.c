/* Translates a custom call that goes to a handler, and describes it as a CallSite. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format/call_site.h"
#include "format/port.h"
#include "reader/translators.h"

/* Splats and shared dictionaries let a small artifact describe attributes of any size. */
enum { MAX_ATTRIBUTE_BYTES = 1 << 28 };

typedef struct {
    Decoder *decoder;
    int64_t bytes_left;
} AttributeReader;

static uint8_t *reserve_bytes(AttributeReader *reader, int64_t size)
{
    if (size > reader->bytes_left)
        bytecode_fail(reader->decoder->file, ERROR_RESOURCE_EXHAUSTED,
                      "its attributes take more than %d bytes; pass large arrays as operands",
                      MAX_ATTRIBUTE_BYTES);
    reader->bytes_left -= size;
    return arena_uninitialized(reader->decoder->file->arena, (size_t)size);
}

static Bytes encode_attributes(AttributeReader *reader, CallAttribute *attributes, int count)
{
    if (count == 0)
        return (Bytes){0};
    qsort(attributes, (size_t)count, sizeof *attributes, call_attribute_compare);
    size_t size = 0;
    for (int i = 0; i < count; i++) {
        require_well_formed(reader->decoder->file,
                            i == 0 || call_attribute_compare(&attributes[i - 1], &attributes[i]),
                            "two attributes have the same name");
        size += call_attribute_size(&attributes[i]);
    }
    uint8_t *bytes = reserve_bytes(reader, (int64_t)size), *to = bytes;
    for (int i = 0; i < count; i++)
        to = call_attribute_put(to, &attributes[i]);
    return (Bytes){bytes, size};
}

static void read_elements(AttributeReader *reader, TensorAttribute tensor, CallAttribute *out)
{
    out->element = tensor.type.element;
    if (!call_attribute_allows(out->element))
        bytecode_fail(reader->decoder->file, ERROR_INVALID_ARGUMENT,
                      "the attribute %s has the type %s, which a handler cannot take",
                      (const char *)out->name.at, element_info[out->element].name);
    out->value = (Bytes){tensor.data, (size_t)type_bytes(tensor.type)};
    if (!tensor.is_splat)
        return;
    uint8_t *elements = reserve_bytes(reader, type_bytes(tensor.type));
    size_t each = (size_t)element_bytes(out->element);
    for (size_t at = 0; at < out->value.size; at += each)
        memcpy(elements + at, tensor.data, each);
    out->value.at = elements;
}

static Bytes read_dictionary(AttributeReader *reader, int dictionary, int depth);

static void read_value(AttributeReader *reader, int value, int depth, CallAttribute *out)
{
    Decoder *decoder = reader->decoder;
    switch (attribute_class(decoder, value)) {
    case IS_SCALAR:
        out->kind = ATTRIBUTE_SCALAR;
        read_elements(reader, decode_scalar(decoder, value), out);
        break;
    case IS_TENSOR:
        out->kind = ATTRIBUTE_ARRAY;
        read_elements(reader, decode_tensor(decoder, value), out);
        break;
    case IS_STRING:
        out->kind = ATTRIBUTE_STRING;
        out->value = decode_sized_string(decoder, value);
        break;
    case IS_DICTIONARY:
        out->kind = ATTRIBUTE_DICTIONARY;
        out->value = read_dictionary(reader, value, depth + 1);
        break;
    default:
        bytecode_fail(decoder->file, ERROR_INVALID_ARGUMENT,
                      "the attribute %s must be a number, a string, a dictionary or an array of "
                      "numbers (from NumPy, not a list or a tuple)",
                      (const char *)out->name.at);
    }
}

static Bytes read_dictionary(AttributeReader *reader, int dictionary, int depth)
{
    Decoder *decoder = reader->decoder;
    if (depth >= MAX_ATTRIBUTE_DEPTH)
        bytecode_fail(decoder->file, ERROR_RESOURCE_EXHAUSTED,
                      "its attributes nest more than %d deep", MAX_ATTRIBUTE_DEPTH);
    Run entries = decode_dictionary(decoder, dictionary);
    CallAttribute *attributes = NEW_ARRAY(decoder->file->arena, CallAttribute, entries.count);
    for (int i = 0; i < entries.count; i++) {
        attributes[i].name = decode_sized_string(decoder, take_attribute(&entries.cursor));
        read_value(reader, take_attribute(&entries.cursor), depth, &attributes[i]);
    }
    return encode_attributes(reader, attributes, entries.count);
}

/* JAX marks a typed call by the dictionary `mhlo.backend_config`, whatever its version says. */
static void read_config(Translation *t, CallSite *site)
{
    Decoder *decoder = t->decoder;
    int config = find_attribute(decoder, t->header->dictionary, "mhlo.backend_config");
    int64_t version = config == NO_ENTRY ? property_number(t, CUSTOM_API_VERSION) : API_TYPED;
    require_well_formed(decoder->file, version >= 0 && version <= API_TYPED,
                        "a custom call has an unknown API version");
    site->api_version = (int)version;
    if (config == NO_ENTRY)
        config = op_property(t->header, CUSTOM_BACKEND_CONFIG);

    AttributeReader reader = {decoder, MAX_ATTRIBUTE_BYTES};
    if (version == API_TYPED && attribute_class(decoder, config) == IS_DICTIONARY) {
        site->attributes = read_dictionary(&reader, config, 0);
        return;
    }
    CallAttribute text = {.kind = ATTRIBUTE_STRING, .value = decode_sized_string(decoder, config)};
    if (version != API_TYPED)
        site->attributes = encode_attributes(&reader, &text, 1);
    else if (text.value.size && strcmp((const char *)text.value.at, "{}") != 0)
        bytecode_fail(decoder->file, ERROR_UNIMPLEMENTED,
                      "the attributes of %s must be a dictionary, not text", site->target);
}

static Port port_of(TensorType type)
{
    return (Port){.element = type.element,
                  .rank = type.rank,
                  .dims = type.dims,
                  .minor_to_major = port_row_major(type.rank),
                  .alias = NO_ALIAS};
}

static void read_ports(Translation *t, CallSite *site)
{
    Arena *arena = t->builder->arena;
    Run types = t->header->result_types;
    Run first = types, items;
    site->returns_tuple =
        types.count == 1 && decode_tuple_type(t->decoder, take_type(&first.cursor), &items);
    if (site->returns_tuple)
        types = items;
    Signature *signature = &site->signature;
    *signature =
        (Signature){t->operands.count, types.count, NEW_ARRAY(arena, Port, t->operands.count),
                    .results = NEW_ARRAY(arena, Port, types.count)};
    for (int i = 0; i < t->operands.count; i++)
        signature->arguments[i] = port_of(t->operands.at[i]->type);
    for (int i = 0; i < types.count; i++) {
        TensorType declared = *decode_type(t->decoder, take_type(&types.cursor));
        const Value *shape = t->result_shapes && !site->returns_tuple ? t->result_shapes[i] : NULL;
        signature->results[i] = port_of(resolved_type(t, declared, shape));
    }
}

static void read_layouts(Translation *t, int property, Port *ports, int count)
{
    const Bytecode *file = t->decoder->file;
    Run layouts = decode_array(t->decoder, op_property(t->header, property));
    if (property == CUSTOM_OPERAND_LAYOUTS && layouts.count == t->header->operands.count)
        layouts.count = count; /* less those of the result shapes */
    require_well_formed(file, layouts.count == 0 || layouts.count == count,
                        "a custom call has the wrong number of layouts");
    for (int i = 0; i < layouts.count; i++) {
        Ints order = decode_numbers(t->decoder, take_attribute(&layouts.cursor));
        if (ports[i].element == ELEMENT_TOKEN)
            continue;
        require_well_formed(file, order.count == ports[i].rank, "a layout has the wrong rank");
        uint64_t seen = 0;
        for (int d = 0; d < order.count; d++)
            seen |= UINT64_C(1) << checked_index(file, (uint64_t)order.at[d], order.count);
        require_well_formed(file, __builtin_popcountll(seen) == order.count,
                            "a layout names a dimension twice");
        ports[i].minor_to_major = order.at;
    }
}

static void read_aliases(Translation *t, Signature *signature)
{
    const Bytecode *file = t->decoder->file;
    Run aliases = decode_array(t->decoder, op_property(t->header, CUSTOM_ALIASES));
    for (int i = 0; i < aliases.count; i++) {
        AliasAttribute alias = decode_alias(t->decoder, take_attribute(&aliases.cursor));
        int operand = checked_index(file, (uint64_t)alias.operand, signature->argument_count);
        Port *result =
            &signature
                 ->results[checked_index(file, (uint64_t)alias.result, signature->result_count)];
        require_well_formed(file, result->alias == NO_ALIAS, "a result has two aliases");
        result->alias = operand;
        signature->arguments[operand].donated = true;
    }
}

static bool has_token(const Port *ports, int count)
{
    for (int i = 0; i < count; i++)
        if (ports[i].element == ELEMENT_TOKEN)
            return true;
    return false;
}

static const char *origin_of(const Bytecode *file)
{
    const Location *location = file->current_location;
    if (!location)
        return "";
    size_t size = strlen(location->file) + sizeof ":2147483647";
    char *origin = arena_uninitialized(file->arena, size);
    snprintf(origin, size, "%s:%d", location->file, location->line);
    return origin;
}

static void refuse_unusable(Translation *t, const char *target)
{
    const Bytecode *file = t->decoder->file;
    if (strcmp(target, TARGET_CUSTOM_PARTITIONING) == 0 && t->devices->partitions == 1)
        bytecode_fail(file, ERROR_UNIMPLEMENTED, "the target %s needs several partitions", target);
    if (decode_array(t->decoder, op_property(t->header, CUSTOM_CALLED_COMPUTATIONS)).count > 0)
        bytecode_fail(file, ERROR_UNIMPLEMENTED,
                      "the call to %s has called computations, which a handler cannot run", target);
}

void translate_handler_call(Translation *t, const char *target)
{
    refuse_unusable(t, target);
    CallSite *site = NEW(t->builder->arena, CallSite);
    Signature *signature = &site->signature;
    site->target = target;
    site->origin = origin_of(t->decoder->file);
    read_config(t, site);
    read_ports(t, site);
    read_layouts(t, CUSTOM_OPERAND_LAYOUTS, signature->arguments, signature->argument_count);
    read_layouts(t, CUSTOM_RESULT_LAYOUTS, signature->results, signature->result_count);
    read_aliases(t, signature);

    int64_t has_effects = property_number(t, CUSTOM_HAS_SIDE_EFFECT) ||
                          has_token(signature->arguments, signature->argument_count) ||
                          has_token(signature->results, signature->result_count);
    OpSpec spec = {.code = OP_CUSTOM_CALL,
                   .operand_count = t->operands.count,
                   .operands = t->operands.at,
                   .attr_count = 1,
                   .attrs = &(Ints){&has_effects, 1},
                   .data = site,
                   .sharding = read_call_sharding(t, site, has_effects)};
    add_results(t, build_op(t->builder, &spec));
}
