/* Decodes types. */
#include <inttypes.h>

#include "base/numbers.h"
#include "reader/entries.h"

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

ElementType real_element(const Decoder *d, int kind)
{
    int code = CODE_OF(kind);
    if (kind != VHLO(code) || code >= COUNT_OF(elements_by_code) ||
        elements_by_code[code] == ELEMENT_TOKEN)
        refuse_type(d, kind);
    return elements_by_code[code];
}

ElementType decode_element(Decoder *d, int type)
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
    if (kind == TYPE_TOKEN || kind == TYPE_UNVERSIONED_TOKEN)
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
