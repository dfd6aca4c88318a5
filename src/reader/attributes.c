/* Decodes attributes and locations. */
#include "reader/attributes.h"

#include <limits.h>
#include <string.h>

#include "base/numbers.h"
#include "reader/entries.h"

/* A dictionary may be shared, and searched once for each sharer. */
enum { MAX_DICTIONARY_SIZE = 1024 };

/* Bools come eight to a byte, or from some writers a byte each. */
static const uint8_t *unpack_bools(Decoder *d, Bytes blob, int64_t count)
{
    bool is_packed = (int64_t)blob.size == ceil_div(count, 8);
    require_well_formed(d->file, is_packed || (int64_t)blob.size == count,
                        "a constant's data does not fit its type");
    uint8_t *bools = NEW_ARRAY(d->file->arena, uint8_t, count);
    for (int64_t i = 0; i < count; i++)
        bools[i] = is_packed ? blob.at[i / 8] >> i % 8 & 1 : blob.at[i] != 0;
    return bools;
}

TensorAttribute decode_tensor(Decoder *d, int attribute)
{
    Cursor c = open_expected(d, attribute, VHLO_TENSOR);
    TensorType type = require_static(d, *decode_type(d, take_type(&c)));
    Bytes blob = take_blob(&c);
    if (type.count == 0)
        return (TensorAttribute){type, blob.at, false};

    if (type.element != ELEMENT_BOOL) {
        bool is_whole = (int64_t)blob.size == type_bytes(type);
        require_well_formed(d->file, is_whole || blob.size == (size_t)element_bytes(type.element),
                            "a constant's data does not fit its type");
        return (TensorAttribute){type, blob.at, !is_whole};
    }

    static const uint8_t truths[] = {false, true};
    if (blob.size == 1 && (type.count > 8 || blob.at[0] == 0 || blob.at[0] == UINT8_MAX))
        return (TensorAttribute){type, &truths[blob.at[0] != 0], type.count > 1};
    DecodedAttribute *decoded = &d->attributes[attribute];
    if (!decoded->bools)
        decoded->bools = unpack_bools(d, blob, type.count);
    return (TensorAttribute){type, decoded->bools, false};
}

TensorAttribute decode_float(Decoder *d, int attribute)
{
    Cursor c = open_expected(d, attribute, VHLO_FLOAT);
    ElementType element = decode_element(d, take_type(&c));
    require_well_formed(d->file, element == ELEMENT_F32 || element == ELEMENT_F64,
                        "an attribute is not an f32 or an f64");
    int64_t bits = take_signed(&c);
    return (TensorAttribute){scalar_type(element),
                             arena_copy(d->file->arena, &bits, 1, sizeof bits), false};
}

TensorAttribute decode_scalar(Decoder *d, int attribute)
{
    Cursor c;
    ElementType element = ELEMENT_BOOL;
    int64_t bits = 0;
    if (open_attribute(d, attribute, &c) == VHLO_BOOLEAN) {
        bits = take_varint(&c) != 0;
    } else {
        element = real_element(d, open_type(d, take_type(&c), &(Cursor){0}));
        bits = element_bytes(element) == 1 ? take_byte(&c) : take_signed(&c);
    }
    return (TensorAttribute){scalar_type(element),
                             arena_copy(d->file->arena, &bits, 1, sizeof bits), false};
}

Bytes decode_sized_string(Decoder *d, int attribute)
{
    Cursor c;
    int kind = open_attribute(d, attribute, &c);
    require_well_formed(d->file, kind == VHLO_STRING || kind == BUILTIN_STRING,
                        "an attribute is not a string");
    return take_sized_string(&c);
}

const char *decode_string(Decoder *d, int attribute)
{
    return (const char *)decode_sized_string(d, attribute).at;
}

AttributeClass attribute_class(Decoder *d, int attribute)
{
    switch (open_attribute(d, attribute, &(Cursor){0})) {
    case VHLO_BOOLEAN:
    case VHLO_FLOAT:
    case VHLO_INTEGER:
        return IS_SCALAR;
    case VHLO_TENSOR:
        return IS_TENSOR;
    case BUILTIN_STRING:
    case VHLO_STRING:
        return IS_STRING;
    case BUILTIN_DICTIONARY:
    case VHLO_DICTIONARY:
        return IS_DICTIONARY;
    default:
        return IS_OTHER;
    }
}

AliasAttribute decode_alias(Decoder *d, int attribute)
{
    Cursor c = open_expected(d, attribute, VHLO_ALIAS);
    int depth = take_count(&c);
    AliasAttribute alias = {.result = depth ? take_signed(&c) : 0};
    alias.operand = take_signed(&c);
    require_well_formed(d->file, depth <= 1 && take_count(&c) == 0, "an alias is inside a tuple");
    return alias;
}

/* Every integer that is read is signed, or a builtin i1. */
static int64_t take_integer(Decoder *d, Cursor *c)
{
    Cursor type;
    int kind = open_type(d, take_type(c), &type);
    uint64_t bits = kind == TYPE_BUILTIN_INTEGER
                        ? take_varint(&type) >> 2
                        : (uint64_t)element_info[real_element(d, kind)].bits;
    require_well_formed(d->file, bits >= 1 && bits <= 64, "an integer has a strange width");
    uint64_t number = bits <= 8 ? take_byte(c) : (uint64_t)take_signed(c);
    return (int64_t)(number << (64 - bits)) >> (64 - bits);
}

static Ints tensor_numbers(Decoder *d, int attribute)
{
    TensorAttribute tensor = decode_tensor(d, attribute);
    ElementType element = tensor.type.element;
    require_well_formed(d->file,
                        (element == ELEMENT_I64 || element == ELEMENT_BOOL) &&
                            tensor.type.count <= MAX_NUMBERS,
                        "an attribute is not a short list of i64 or bool");
    size_t size = (size_t)element_bytes(element);
    int count = (int)tensor.type.count;
    int64_t *numbers = NEW_ARRAY(d->file->arena, int64_t, count);
    const uint8_t *data = tensor.data;
    for (int i = 0; i < count; i++)
        memcpy(&numbers[i], data + (tensor.is_splat ? 0 : i * size), size);
    return (Ints){numbers, count};
}

static Ints decode_new_numbers(Decoder *d, int attribute)
{
    Cursor c;
    int64_t number = 0;
    switch (open_attribute(d, attribute, &c)) {
    case BUILTIN_INTEGER:
    case VHLO_INTEGER:
        number = take_integer(d, &c);
        break;
    case VHLO_API_VERSION:
    case VHLO_BOOLEAN:
    case VHLO_COMPARISON_DIRECTION:
    case VHLO_COMPARISON_TYPE:
    case VHLO_FFT_TYPE:
    case VHLO_RNG_ALGORITHM:
    case VHLO_RNG_DISTRIBUTION:
    case VHLO_TRANSPOSE:
        number = (int64_t)take_varint(&c);
        break;
    default:
        return tensor_numbers(d, attribute);
    }
    return (Ints){arena_copy(d->file->arena, &number, 1, sizeof number), 1};
}

Ints decode_numbers(Decoder *d, int attribute)
{
    Ints *numbers = &d->attributes[attribute].numbers;
    if (!numbers->at)
        *numbers = decode_new_numbers(d, attribute);
    return *numbers;
}

int64_t decode_number(Decoder *d, int attribute)
{
    Ints numbers = decode_numbers(d, attribute);
    require_well_formed(d->file, numbers.count == 1, "an attribute is not one number");
    return numbers.at[0];
}

Run decode_array(Decoder *d, int attribute)
{
    Cursor c = open_expected(d, attribute, VHLO_ARRAY);
    int count = take_count(&c);
    return (Run){c, count};
}

Run decode_dictionary(Decoder *d, int attribute)
{
    Cursor c;
    int kind = open_attribute(d, attribute, &c);
    require_well_formed(d->file, kind == VHLO_DICTIONARY || kind == BUILTIN_DICTIONARY,
                        "an attribute is not a dictionary");
    int count = take_count(&c);
    require_well_formed(d->file, count <= MAX_DICTIONARY_SIZE, "a dictionary is too large");
    return (Run){c, count};
}

int find_attribute(Decoder *d, int dictionary, const char *key)
{
    if (dictionary == NO_ENTRY)
        return NO_ENTRY;
    Run entries = decode_dictionary(d, dictionary);
    for (int i = 0; i < entries.count; i++) {
        const char *name = decode_string(d, take_attribute(&entries.cursor));
        int value = take_attribute(&entries.cursor);
        if (strcmp(name, key) == 0)
            return value;
    }
    return NO_ENTRY;
}

int decode_symbol(Decoder *d, int attribute)
{
    Cursor c;
    return open_attribute(d, attribute, &c) == BUILTIN_SYMBOL ? take_attribute(&c) : NO_ENTRY;
}

int open_sdy_attribute(Decoder *d, int attribute, Cursor *c)
{
    int kind = open_attribute(d, attribute, c), code = CODE_OF(kind);
    require_well_formed(d->file, kind == KIND(DIALECT_SDY, code), "an attribute is not Shardy's");
    return code;
}

Cursor open_sdy_expected(Decoder *d, int attribute, int code)
{
    return open_expected(d, attribute, KIND(DIALECT_SDY, code));
}

const char *decode_location_name(Decoder *d, int attribute)
{
    Cursor c;
    if (attribute == NO_ENTRY || open_attribute(d, attribute, &c) != LOCATION_NAME)
        return "";
    return decode_string(d, take_attribute(&c));
}

static const Location nowhere;

static const Location *take_file_and_line(Decoder *d, Cursor *c, bool is_range)
{
    Location *location = NEW(d->file->arena, Location);
    location->file = decode_string(d, take_attribute(c));
    uint64_t line = is_range && take_varint(c) == 0 ? 0 : take_varint(c);
    location->line = (int)MIN(line, INT_MAX);
    return location;
}

/* The limit on depth is what ends a cycle. */
static const Location *locate(Decoder *d, int attribute, int depth)
{
    DecodedAttribute *decoded = &d->attributes[attribute];
    if (decoded->location)
        return decoded->location;
    require_well_formed(d->file, depth < MAX_NESTING, "a location contains itself, or is too deep");

    Cursor c;
    const Location *location = &nowhere;
    int kind = open_attribute(d, attribute, &c), children = 0;
    if (kind == LOCATION_POINT || kind == LOCATION_RANGE) {
        location = take_file_and_line(d, &c, kind == LOCATION_RANGE);
    } else if (kind == LOCATION_NAME) {
        take_attribute(&c);
        children = 1;
    } else if (kind == LOCATION_CALL) {
        children = 2; /* the callee, then its caller */
    } else if (kind == LOCATION_FUSED || kind == LOCATION_FUSED_WITH_DATA) {
        children = take_count(&c);
    }
    for (int i = 0; i < children && !location->file; i++)
        location = locate(d, take_attribute(&c), depth + 1);
    return decoded->location = location;
}

const Location *decode_location(Decoder *d, int attribute)
{
    const Location *location = locate(d, attribute, 0);
    return location->file ? location : NULL;
}
