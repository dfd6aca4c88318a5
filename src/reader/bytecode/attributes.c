/* Decodes attributes, one level at a time: what a list or a dictionary holds stays pending. */
#include "base/numbers.h"
#include "reader/bytecode/decoders.h"

/* Bools come eight to a byte, or from some writers a byte each. */
static const uint8_t *unpack_bools(const Decoder *d, Bytes blob, int64_t count)
{
    bool is_packed = (int64_t)blob.size == ceil_div(count, 8);
    require_well_formed(&d->mlir, is_packed || (int64_t)blob.size == count,
                        "a constant's data does not fit its type");
    uint8_t *bools = NEW_ARRAY(d->mlir.arena, uint8_t, count);
    for (int64_t i = 0; i < count; i++)
        bools[i] = is_packed ? blob.at[i / 8] >> i % 8 & 1 : blob.at[i] != 0;
    return bools;
}

static MlirTensor take_tensor(Decoder *d, Cursor *c)
{
    TensorType type = require_static(&d->mlir, mlir_array_type(&d->mlir, &d->types[take_type(c)]));
    Bytes blob = take_blob(c);
    if (type.count == 0)
        return (MlirTensor){type, blob.at, false};

    if (type.element != ELEMENT_BOOL) {
        bool is_whole = (int64_t)blob.size == type_bytes(type);
        require_well_formed(&d->mlir, is_whole || blob.size == (size_t)element_bytes(type.element),
                            "a constant's data does not fit its type");
        return (MlirTensor){type, blob.at, !is_whole};
    }

    static const uint8_t truths[] = {false, true};
    if (blob.size == 1 && (type.count > 8 || blob.at[0] == 0 || blob.at[0] == UINT8_MAX))
        return (MlirTensor){type, &truths[blob.at[0] != 0], type.count > 1};
    return (MlirTensor){type, unpack_bools(d, blob, type.count), false};
}

/* Every target is little-endian, so the element is the first bytes of `bits`. */
static MlirTensor scalar_of(const Decoder *d, ElementType element, int64_t bits)
{
    return (MlirTensor){scalar_type(element), arena_copy(d->mlir.arena, &bits, 1, sizeof bits),
                        false};
}

static MlirTensor take_scalar(const Decoder *d, Cursor *c)
{
    ElementType element = decode_scalar_type(d, take_type(c));
    return scalar_of(d, element, element_bytes(element) == 1 ? take_byte(c) : take_signed(c));
}

static MlirList take_list(Decoder *d, Cursor *c)
{
    int count = take_count(c);
    MlirAttribute **items =
        arena_uninitialized(d->mlir.arena, (size_t)count * sizeof(MlirAttribute *));
    for (int i = 0; i < count; i++)
        items[i] = attribute_at(d, take_attribute(c));
    return (MlirList){items, count};
}

static MlirDictionary take_dictionary(Decoder *d, Cursor *c)
{
    int count = take_count(c);
    require_well_formed(&d->mlir, count <= MAX_DICTIONARY_SIZE, "a dictionary is too large");
    MlirEntry *entries = arena_uninitialized(d->mlir.arena, (size_t)count * sizeof *entries);
    for (int i = 0; i < count; i++) {
        entries[i].key = string_attribute(d, take_attribute(c));
        entries[i].value = attribute_at(d, take_attribute(c));
    }
    return (MlirDictionary){entries, count};
}

/* An alias is a path into the tuple of results, an operand, and a path into that operand. */
static MlirAlias take_alias(const Decoder *d, Cursor *c)
{
    int depth = take_count(c);
    MlirAlias alias = {.result = depth ? take_signed(c) : 0};
    alias.operand = take_signed(c);
    require_well_formed(&d->mlir, depth <= 1 && take_count(c) == 0, "an alias is inside a tuple");
    return alias;
}

/* Fills in the attribute from its fields, and returns its kind. */
static MlirAttributeKind take_fields(Decoder *d, int kind, Cursor *c, MlirAttribute *attribute)
{
    switch (kind) {
    case VHLO_BOOLEAN:
        attribute->tensor = scalar_of(d, ELEMENT_BOOL, take_varint(c) != 0);
        return MLIR_SCALAR;
    case BUILTIN_INTEGER:
    case VHLO_INTEGER:
    case VHLO_FLOAT:
        attribute->tensor = take_scalar(d, c);
        return MLIR_SCALAR;
    case VHLO_API_VERSION:
    case VHLO_COMPARISON_DIRECTION:
    case VHLO_COMPARISON_TYPE:
    case VHLO_FFT_TYPE:
    case VHLO_RNG_ALGORITHM:
    case VHLO_RNG_DISTRIBUTION:
    case VHLO_TRANSPOSE:
        attribute->tensor = scalar_of(d, ELEMENT_I64, (int64_t)take_varint(c));
        return MLIR_ENUMERATOR;
    case VHLO_TENSOR:
        attribute->tensor = take_tensor(d, c);
        return MLIR_TENSOR;
    case BUILTIN_STRING:
    case VHLO_STRING:
        attribute->string = take_sized_string(c);
        return MLIR_STRING;
    case BUILTIN_SYMBOL:
        attribute->string = string_attribute(d, take_attribute(c));
        return MLIR_STRING;
    case VHLO_ARRAY:
    case SDY_MANUAL_AXES:
    case SDY_SHARDINGS:
    case SDY_UNREDUCED_SHARDINGS:
        attribute->list = take_list(d, c);
        return MLIR_LIST;
    case BUILTIN_DICTIONARY:
    case VHLO_DICTIONARY:
        attribute->dictionary = take_dictionary(d, c);
        return MLIR_DICTIONARY;
    case VHLO_TYPE:
        return take_function_type(d, c, &attribute->function_type) ? MLIR_FUNCTION_TYPE
                                                                   : MLIR_OTHER;
    case VHLO_ALIAS:
        attribute->alias = take_alias(d, c);
        return MLIR_ALIAS;
    default:
        return take_mesh_fields(d, kind, c, attribute);
    }
}

void decode_attribute(MlirModule *mlir, MlirAttribute *attribute)
{
    Decoder *d = decoder_of(mlir);
    Cursor c;
    int kind = open_attribute(d, attribute->index, &c);
    attribute->kind = take_fields(d, kind, &c, attribute);
}
