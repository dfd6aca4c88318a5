/* Decodes types. */
#include "base/numbers.h"
#include "reader/bytecode/decoders.h"

/* The element types, by their codes in VHLO. A gap reads as ELEMENT_TOKEN, and is no element type.
 * Code 9 is `index`, in which layouts are written. */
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

static bool is_symbolic(const Decoder *d, int type)
{
    Cursor c;
    if (d->file.types[type].dialect != DIALECT_VHLO || open_type(d, type, &c) != TYPE_TENSOR)
        return false;
    for (int left = take_count(&c); left > 0; left--)
        if (take_signed(&c) == ENCODED_SYMBOLIC)
            return true;
    return false;
}

/* Only the values of Shardy's ops have builtin types. A cast to one of VHLO's lies on each side of
 * such an op, and is checked in its place. */
void list_types(Decoder *d)
{
    d->types = arena_uninitialized(d->mlir.arena, (size_t)d->file.type_count * sizeof *d->types);
    for (int type = 0; type < d->file.type_count; type++) {
        bool is_builtin = d->file.types[type].dialect == DIALECT_BUILTIN;
        d->types[type] = (MlirType){.kind = is_builtin ? MLIR_TYPE_UNSTATED : MLIR_TYPE_PENDING};
        d->mlir.has_symbolic_shapes = d->mlir.has_symbolic_shapes || is_symbolic(d, type);
    }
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
    mlir_fail(&d->mlir, ERROR_UNIMPLEMENTED, "%s not supported", what);
}

/* Fails unless the kind is that of a bool, an integer or a float. */
static ElementType real_element(const Decoder *d, int kind)
{
    int code = CODE_OF(kind);
    if (kind != VHLO(code) || code >= COUNT_OF(elements_by_code) ||
        elements_by_code[code] == ELEMENT_TOKEN)
        refuse_type(d, kind);
    return elements_by_code[code];
}

ElementType decode_scalar_type(const Decoder *d, int type)
{
    Cursor c;
    int kind = open_type(d, type, &c);
    if (kind != TYPE_BUILTIN_INTEGER)
        return real_element(d, kind);
    /* Two bits below the width say whether it is signless, signed or unsigned. */
    enum { UNSIGNED = 2 };
    uint64_t code = take_varint(&c), bits = code >> 2;
    ElementClass class = bits == 1                ? CLASS_BOOL
                         : (code & 3) == UNSIGNED ? CLASS_UNSIGNED
                                                  : CLASS_SIGNED;
    for (int element = 0; element < ELEMENT_COUNT; element++)
        if (element_is(element, class) && (uint64_t)element_info[element].bits == bits)
            return element;
    fail_malformed(&d->mlir, "an integer has a strange width");
}

static ElementType decode_element(const Decoder *d, int type)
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

/* A symbolic dimension counts as 1 while the size of the array is checked. */
static TensorType take_array_type(const Decoder *d, Cursor *c)
{
    Arena *arena = d->mlir.arena;
    int rank = take_count(c);
    if (rank > MAX_RANK)
        mlir_fail(&d->mlir, ERROR_UNIMPLEMENTED, "an array has %d dimensions; the limit is %d",
                  rank, MAX_RANK);
    int64_t dims[MAX_RANK], declared[MAX_RANK];
    bool is_static = true;
    for (int i = 0; i < rank; i++) {
        int64_t size = take_signed(c);
        is_static &= size != ENCODED_SYMBOLIC;
        dims[i] = size == ENCODED_SYMBOLIC ? 1 : size;
        declared[i] = size == ENCODED_SYMBOLIC ? SYMBOLIC : size;
    }
    TensorType checked = tensor_type(arena, decode_element(d, take_type(c)), rank, dims);
    if (is_static)
        return checked;
    return (TensorType){checked.element, rank,
                        arena_copy(arena, declared, (size_t)rank, sizeof *declared), SYMBOLIC};
}

static MlirTypes take_types(Decoder *d, Cursor *c)
{
    int count = take_count(c);
    MlirType **types = arena_uninitialized(d->mlir.arena, (size_t)count * sizeof(MlirType *));
    for (int i = 0; i < count; i++)
        types[i] = &d->types[take_type(c)];
    return (MlirTypes){types, count};
}

void decode_type(MlirModule *mlir, MlirType *type)
{
    Decoder *d = decoder_of(mlir);
    Cursor c;
    int kind = open_type(d, (int)(type - d->types), &c);
    if (kind == TYPE_TENSOR)
        type->array = take_array_type(d, &c);
    else if (kind == TYPE_TOKEN || kind == TYPE_UNVERSIONED_TOKEN)
        type->array = tensor_type(mlir->arena, ELEMENT_TOKEN, 1, (int64_t[]){0});
    else if (kind == TYPE_TUPLE)
        type->items = take_types(d, &c);
    else
        refuse_type(d, kind);
    type->kind = kind == TYPE_TUPLE ? MLIR_TYPE_TUPLE : MLIR_TYPE_ARRAY;
}

bool take_function_type(Decoder *d, Cursor *c, MlirFunctionType *type)
{
    if (open_type(d, take_type(c), c) != TYPE_FUNCTION)
        return false;
    type->arguments = take_types(d, c);
    type->results = take_types(d, c);
    return true;
}
