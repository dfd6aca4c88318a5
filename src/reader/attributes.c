/* Decodes types, attributes and locations. */
#include "reader/attributes.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/numbers.h"

/* A kind joins a dialect with the code that starts an entry. */
#define KIND(dialect, code) ((code) << 2 | (dialect))
#define BUILTIN(code) KIND(DIALECT_BUILTIN, code)
#define VHLO(code) KIND(DIALECT_VHLO, code)

enum {
    KIND_OTHER = KIND(DIALECT_OTHER, 0),
    MAX_CODE = 255,

    BUILTIN_DICTIONARY = BUILTIN(1),
    BUILTIN_STRING = BUILTIN(2),
    BUILTIN_SYMBOL = BUILTIN(4),
    BUILTIN_INTEGER = BUILTIN(8),
    LOCATION_CALL = BUILTIN(10),
    LOCATION_POINT = BUILTIN(11),
    LOCATION_FUSED = BUILTIN(12),
    LOCATION_FUSED_WITH_DATA = BUILTIN(13),
    LOCATION_NAME = BUILTIN(14),
    LOCATION_RANGE = BUILTIN(22),

    VHLO_ARRAY = VHLO(1),
    VHLO_BOOLEAN = VHLO(2),
    VHLO_COMPARISON_DIRECTION = VHLO(3),
    VHLO_COMPARISON_TYPE = VHLO(4),
    VHLO_API_VERSION = VHLO(5),
    VHLO_DICTIONARY = VHLO(6),
    VHLO_FFT_TYPE = VHLO(7),
    VHLO_FLOAT = VHLO(8),
    VHLO_INTEGER = VHLO(9),
    VHLO_ALIAS = VHLO(10),
    VHLO_RNG_ALGORITHM = VHLO(12),
    VHLO_RNG_DISTRIBUTION = VHLO(13),
    VHLO_STRING = VHLO(14),
    VHLO_TENSOR = VHLO(15),
    VHLO_TRANSPOSE = VHLO(16),
    VHLO_TYPE = VHLO(17),
};

enum {
    TYPE_BUILTIN_INTEGER = BUILTIN(0),
    TYPE_COMPLEX = VHLO(1),
    TYPE_FUNCTION = VHLO(8),
    TYPE_TENSOR = VHLO(20),
    TYPE_BOUNDED_TENSOR = VHLO(21),
    TYPE_TOKEN = VHLO(22),
    TYPE_TUPLE = VHLO(23),
    TYPE_QUANTIZED = VHLO(24),
    TYPE_UNRANKED_TENSOR = VHLO(25),
    TYPE_QUANTIZED_PER_AXIS = VHLO(30),
    TYPE_BUFFER = VHLO(41),
};

/* A dictionary may be shared, and searched once for each sharer. */
enum { MAX_DICTIONARY_SIZE = 1024 };

enum { MAX_TUPLE_ITEMS = 1024 };

/* By vhlo's code. The gaps, which read as ELEMENT_TOKEN, are not element types.
 * 9 is `index`, in which layouts are written. */
static const ElementType elements_by_code[] = {
    [0] = ELEMENT_BOOL,        [2] = ELEMENT_BF16,        [3] = ELEMENT_F16,
    [4] = ELEMENT_F32,         [5] = ELEMENT_F64,         [6] = ELEMENT_F8E4M3FN,
    [7] = ELEMENT_F8E5M2,      [9] = ELEMENT_I64,         [10] = ELEMENT_I4,
    [11] = ELEMENT_I8,         [12] = ELEMENT_I16,        [13] = ELEMENT_I32,
    [14] = ELEMENT_I64,        [15] = ELEMENT_U4,         [16] = ELEMENT_U8,
    [17] = ELEMENT_U16,        [18] = ELEMENT_U32,        [19] = ELEMENT_U64,
    [27] = ELEMENT_F8E4M3FNUZ, [28] = ELEMENT_F8E5M2FNUZ, [29] = ELEMENT_F8E4M3B11FNUZ,
    [31] = ELEMENT_I2,         [32] = ELEMENT_U2,         [35] = ELEMENT_F8E4M3,
    [36] = ELEMENT_F8E3M4,     [37] = ELEMENT_F4E2M1FN,   [38] = ELEMENT_F6E2M3FN,
    [39] = ELEMENT_F6E3M2FN,   [40] = ELEMENT_F8E8M0FNU,
};

/* Returns the entry's kind, and leaves the cursor at its fields. */
static int open_entry(Decoder *d, const Entry *entry, Cursor *c)
{
    *c = cursor_over(d->file, entry->bytes);
    if (entry->dialect == DIALECT_OTHER)
        return KIND_OTHER;
    uint64_t code = take_varint(c);
    return code > MAX_CODE ? KIND_OTHER : KIND((int)entry->dialect, (int)code);
}

static int open_type(Decoder *d, int type, Cursor *c)
{
    return open_entry(d, &d->file->types[type], c);
}

static int open_attribute(Decoder *d, int attribute, Cursor *c)
{
    return open_entry(d, &d->file->attributes[attribute], c);
}

static const int64_t ENCODED_SYMBOLIC = INT64_MIN;

static bool is_symbolic(Decoder *d, int type)
{
    Cursor c;
    if (d->file->types[type].dialect != DIALECT_VHLO || open_type(d, type, &c) != TYPE_TENSOR)
        return false;
    for (int left = take_count(&c); left > 0; left--)
        if (take_signed(&c) == ENCODED_SYMBOLIC)
            return true;
    return false;
}

Decoder new_decoder(Bytecode *file)
{
    Decoder d = {file, NEW_ARRAY(file->arena, TensorType, file->type_count),
                 NEW_ARRAY(file->arena, DecodedAttribute, file->attribute_count), false};
    for (int type = 0; type < file->type_count && !d.has_symbolic_shapes; type++)
        d.has_symbolic_shapes = is_symbolic(&d, type);
    return d;
}

static _Noreturn void refuse_type(const Decoder *d, int kind)
{
    const char *what = "one of its types is";
    if (kind == TYPE_QUANTIZED || kind == TYPE_QUANTIZED_PER_AXIS)
        what = "quantized types are";
    else if (kind == TYPE_BOUNDED_TENSOR || kind == TYPE_UNRANKED_TENSOR)
        what = "bounded and unranked shapes are";
    else if (kind == TYPE_TUPLE)
        what = "tuples in this place are";
    else if (kind == TYPE_BUFFER)
        what = "buffer types are";
    bytecode_fail(d->file, ERROR_UNIMPLEMENTED, "%s not supported", what);
}

static ElementType real_element(const Decoder *d, int kind)
{
    int code = kind >> 2;
    if (kind != VHLO(code) || code >= COUNT_OF(elements_by_code) ||
        elements_by_code[code] == ELEMENT_TOKEN)
        refuse_type(d, kind);
    return elements_by_code[code];
}

static ElementType decode_element(Decoder *d, int type)
{
    Cursor c;
    int kind = open_type(d, type, &c);
    if (kind != TYPE_COMPLEX)
        return real_element(d, kind);
    ElementType part = real_element(d, open_type(d, take_type(&c), &c));
    if (part != ELEMENT_F32 && part != ELEMENT_F64)
        refuse_type(d, kind);
    return part == ELEMENT_F32 ? ELEMENT_C64 : ELEMENT_C128;
}

static TensorType decode_new_type(Decoder *d, int type)
{
    Cursor c;
    int kind = open_type(d, type, &c);
    if (kind == TYPE_TOKEN)
        return tensor_type(d->file->arena, ELEMENT_TOKEN, 1, (int64_t[]){0});
    if (kind != TYPE_TENSOR)
        refuse_type(d, kind);

    int rank = take_count(&c);
    if (rank > MAX_RANK)
        bytecode_fail(d->file, ERROR_UNIMPLEMENTED, "an array has %d dimensions; the limit is %d",
                      rank, MAX_RANK);
    int64_t dims[MAX_RANK], declared[MAX_RANK];
    bool is_static = true;
    for (int i = 0; i < rank; i++) {
        int64_t size = take_signed(&c);
        is_static &= size != ENCODED_SYMBOLIC;
        dims[i] = size == ENCODED_SYMBOLIC ? 1 : size;
        declared[i] = size == ENCODED_SYMBOLIC ? SYMBOLIC : size;
    }
    TensorType checked = tensor_type(d->file->arena, decode_element(d, take_type(&c)), rank, dims);
    if (is_static)
        return checked;
    return (TensorType){checked.element, rank,
                        arena_copy(d->file->arena, declared, (size_t)rank, sizeof *declared),
                        SYMBOLIC};
}

const TensorType *decode_type(Decoder *d, int type)
{
    if (!d->types[type].dims)
        d->types[type] = decode_new_type(d, type);
    return &d->types[type];
}

TensorType require_static(const Decoder *d, TensorType declared)
{
    if (declared.count == SYMBOLIC)
        bytecode_fail(d->file, ERROR_UNIMPLEMENTED,
                      "the sizes of %s do not follow from the shapes of the arguments",
                      declared_type_string(d->file->arena, declared));
    return declared;
}

bool fits_declared(TensorType type, TensorType declared)
{
    if (type.element != declared.element || type.rank != declared.rank)
        return false;
    for (int d = 0; d < type.rank; d++)
        if (type.dims[d] != declared.dims[d] && declared.dims[d] != SYMBOLIC)
            return false;
    return true;
}

const char *declared_type_string(Arena *arena, TensorType declared)
{
    if (declared.count != SYMBOLIC)
        return type_string(arena, declared);
    Text text = {.arena = arena};
    text_printf(&text, "%s[", element_info[declared.element].name);
    for (int d = 0; d < declared.rank; d++) {
        if (declared.dims[d] == SYMBOLIC)
            text_printf(&text, "?");
        else
            text_printf(&text, "%" PRId64, declared.dims[d]);
        text_printf(&text, d + 1 < declared.rank ? "," : "]");
    }
    return text_string(&text);
}

static Cursor open_expected(Decoder *d, int attribute, int expected_kind)
{
    Cursor c;
    require_well_formed(d->file, open_attribute(d, attribute, &c) == expected_kind,
                        "an attribute is of the wrong kind");
    return c;
}

bool decode_tuple_type(Decoder *d, int type, Run *items)
{
    if (d->types[type].dims || open_type(d, type, &items->cursor) != TYPE_TUPLE)
        return false;
    items->count = take_count(&items->cursor);
    return true;
}

void count_tuple_item(const Decoder *d, int *count)
{
    if (++*count > MAX_TUPLE_ITEMS)
        bytecode_fail(d->file, ERROR_RESOURCE_EXHAUSTED, "a tuple holds more than %d values",
                      MAX_TUPLE_ITEMS);
}

typedef VEC(TensorType) Types;

static void append_flat_types(Decoder *d, int type, Types *types, int *item_count)
{
    Run items = {0};
    if (!decode_tuple_type(d, type, &items))
        PUSH(d->file->arena, *types, *decode_type(d, type));
    for (int i = 0; i < items.count; i++) {
        count_tuple_item(d, item_count);
        append_flat_types(d, take_type(&items.cursor), types, item_count);
    }
}

static TensorType *take_types(Decoder *d, Cursor *c, int *count)
{
    Types types = {0};
    for (int left = take_count(c); left > 0; left--)
        append_flat_types(d, take_type(c), &types, &(int){0});
    *count = types.count;
    return types.at;
}

FunctionType decode_function_type(Decoder *d, int attribute)
{
    Cursor c = open_expected(d, attribute, VHLO_TYPE);
    require_well_formed(d->file, open_type(d, take_type(&c), &c) == TYPE_FUNCTION,
                        "a function's type is of the wrong kind");
    FunctionType type = {0};
    type.arguments = take_types(d, &c, &type.argument_count);
    type.results = take_types(d, &c, &type.result_count);
    return type;
}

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
    int kind = open_attribute(d, attribute, c), code = kind >> 2;
    require_well_formed(d->file, kind == KIND(DIALECT_SDY, code), "an attribute is not Shardy's");
    return code;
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
