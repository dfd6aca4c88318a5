/* Gives an op its name in StableHLO, and each of its properties the name of its attribute.
 *
 * VHLO never changes an op. It adds a version, as in `vhlo.gather_v2`. Bytecode stores the
 * attributes that an op declares as its *properties*: a bare list, in the alphabetical order of
 * their names. So each version of an op has a layout here, and no other file knows of either. */
#include <string.h>

#include "base/numbers.h"
#include "reader/bytecode/decoders.h"

enum { UNVERSIONED = 1 << 0, V1 = 1 << 1, V2 = 1 << 2, V3 = 1 << 3 };

typedef struct {
    const char *name;
    unsigned versions;
    const AttributeName *properties;
    int count;
} OpLayout;

/* UNREAD stands for an attribute that no translator reads. A layout may leave out those at its
 * end. */
#define UNREAD NAME_NONE
#define LAYOUT(...) (const AttributeName[]){__VA_ARGS__}, COUNT_OF(((AttributeName[]){__VA_ARGS__}))
#define NO_LAYOUT NULL, 0

/* An op needs no row if it has only version 1, and no attribute that is read. Version 2 of a math
 * function adds the accuracy that is asked for, and Sprat always gives the best. */
static const OpLayout vhlo_layouts[] = {
    {"all_gather", V1 | V2,
     LAYOUT(NAME_ALL_GATHER_DIM, NAME_CHANNEL_ID, NAME_REPLICA_GROUPS, NAME_USE_GLOBAL_DEVICE_IDS)},
    {"all_reduce", V1 | V2,
     LAYOUT(NAME_CHANNEL_ID, NAME_REPLICA_GROUPS, NAME_USE_GLOBAL_DEVICE_IDS)},
    {"all_to_all", V1 | V2,
     LAYOUT(NAME_CHANNEL_ID, NAME_CONCAT_DIMENSION, NAME_REPLICA_GROUPS, UNREAD,
            NAME_SPLIT_DIMENSION)},
    {"batch_norm_grad", V1, LAYOUT(NAME_EPSILON, NAME_FEATURE_INDEX)},
    {"batch_norm_inference", V1, LAYOUT(NAME_EPSILON, NAME_FEATURE_INDEX)},
    {"batch_norm_training", V1, LAYOUT(NAME_EPSILON, NAME_FEATURE_INDEX)},
    {"broadcast", V1, LAYOUT(NAME_BROADCAST_SIZES)},
    {"broadcast_in_dim", V1, LAYOUT(NAME_BROADCAST_DIMENSIONS)},
    {"call", V1, LAYOUT(NAME_CALLEE)},
    {"cbrt", V1 | V2, NO_LAYOUT},
    {"cholesky", V1, LAYOUT(NAME_LOWER)},
    {"collective_broadcast", V1, LAYOUT(NAME_CHANNEL_ID, NAME_REPLICA_GROUPS)},
    {"collective_broadcast", V2,
     LAYOUT(NAME_CHANNEL_ID, NAME_HAS_DYNAMIC_ROOT, NAME_REPLICA_GROUPS)},
    {"collective_permute", V1, LAYOUT(NAME_CHANNEL_ID, NAME_SOURCE_TARGET_PAIRS)},
    {"compare", V1, LAYOUT(NAME_COMPARE_TYPE, NAME_COMPARISON_DIRECTION)},
    {"composite", V1 | V2, LAYOUT(UNREAD, NAME_DECOMPOSITION)},
    {"concatenate", V1, LAYOUT(NAME_DIMENSION)},
    {"constant", V1, LAYOUT(NAME_VALUE)},
    {"convolution", V1,
     LAYOUT(NAME_BATCH_GROUP_COUNT, NAME_FEATURE_GROUP_COUNT, NAME_INPUT_BATCH_DIMENSION,
            NAME_INPUT_FEATURE_DIMENSION, NAME_INPUT_SPATIAL_DIMENSIONS,
            NAME_KERNEL_INPUT_FEATURE_DIMENSION, NAME_KERNEL_OUTPUT_FEATURE_DIMENSION,
            NAME_KERNEL_SPATIAL_DIMENSIONS, NAME_LHS_DILATION, NAME_OUTPUT_BATCH_DIMENSION,
            NAME_OUTPUT_FEATURE_DIMENSION, NAME_OUTPUT_SPATIAL_DIMENSIONS, NAME_PADDING, UNREAD,
            NAME_RHS_DILATION, NAME_WINDOW_REVERSAL, NAME_WINDOW_STRIDES)},
    {"cosine", V1 | V2, NO_LAYOUT},
    {"custom_call", V1 | V2,
     LAYOUT(NAME_API_VERSION, NAME_BACKEND_CONFIG, NAME_CALL_TARGET_NAME, NAME_CALLED_COMPUTATIONS,
            NAME_HAS_SIDE_EFFECT, NAME_OPERAND_LAYOUTS, NAME_OUTPUT_OPERAND_ALIASES,
            NAME_RESULT_LAYOUTS)},
    {"dot_general", V1,
     LAYOUT(NAME_LHS_BATCHING_DIMENSIONS, NAME_LHS_CONTRACTING_DIMENSIONS, UNREAD,
            NAME_RHS_BATCHING_DIMENSIONS, NAME_RHS_CONTRACTING_DIMENSIONS)},
    {"dot_general", V2,
     LAYOUT(UNREAD, UNREAD, NAME_LHS_BATCHING_DIMENSIONS, UNREAD, NAME_LHS_CONTRACTING_DIMENSIONS,
            UNREAD, UNREAD, UNREAD, NAME_RHS_BATCHING_DIMENSIONS, UNREAD,
            NAME_RHS_CONTRACTING_DIMENSIONS)},
    {"dot_general", V3,
     LAYOUT(UNREAD, UNREAD, UNREAD, NAME_LHS_BATCHING_DIMENSIONS, UNREAD,
            NAME_LHS_CONTRACTING_DIMENSIONS, UNREAD, UNREAD, UNREAD, NAME_RHS_BATCHING_DIMENSIONS,
            UNREAD, NAME_RHS_CONTRACTING_DIMENSIONS)},
    {"dynamic_broadcast_in_dim", V1, LAYOUT(NAME_BROADCAST_DIMENSIONS)},
    {"dynamic_conv", V2,
     LAYOUT(NAME_BATCH_GROUP_COUNT, NAME_FEATURE_GROUP_COUNT, NAME_INPUT_BATCH_DIMENSION,
            NAME_INPUT_FEATURE_DIMENSION, NAME_INPUT_SPATIAL_DIMENSIONS,
            NAME_KERNEL_INPUT_FEATURE_DIMENSION, NAME_KERNEL_OUTPUT_FEATURE_DIMENSION,
            NAME_KERNEL_SPATIAL_DIMENSIONS, NAME_LHS_DILATION, NAME_OUTPUT_BATCH_DIMENSION,
            NAME_OUTPUT_FEATURE_DIMENSION, NAME_OUTPUT_SPATIAL_DIMENSIONS, UNREAD,
            NAME_RHS_DILATION, NAME_WINDOW_REVERSAL, NAME_WINDOW_STRIDES)},
    {"dynamic_gather", V1,
     LAYOUT(NAME_COLLAPSED_SLICE_DIMS, NAME_INDEX_VECTOR_DIM, UNREAD, NAME_OFFSET_DIMS,
            NAME_START_INDEX_MAP)},
    {"dynamic_gather", V2,
     LAYOUT(NAME_COLLAPSED_SLICE_DIMS, NAME_INDEX_VECTOR_DIM, UNREAD, NAME_OFFSET_DIMS,
            NAME_OPERAND_BATCHING_DIMS, NAME_START_INDEX_MAP, NAME_START_INDICES_BATCHING_DIMS)},
    {"dynamic_iota", V1, LAYOUT(NAME_IOTA_DIMENSION)},
    {"dynamic_slice", V1, LAYOUT(NAME_SLICE_SIZES)},
    {"einsum", V1, LAYOUT(NAME_EINSUM_CONFIG)},
    {"exponential", V1 | V2, NO_LAYOUT},
    {"exponential_minus_one", V1 | V2, NO_LAYOUT},
    {"fft", V1, LAYOUT(NAME_FFT_LENGTH, NAME_FFT_TYPE)},
    {"gather", V1,
     LAYOUT(NAME_COLLAPSED_SLICE_DIMS, NAME_INDEX_VECTOR_DIM, UNREAD, NAME_OFFSET_DIMS,
            NAME_SLICE_SIZES, NAME_START_INDEX_MAP)},
    {"gather", V2,
     LAYOUT(NAME_COLLAPSED_SLICE_DIMS, NAME_INDEX_VECTOR_DIM, UNREAD, NAME_OFFSET_DIMS,
            NAME_OPERAND_BATCHING_DIMS, NAME_SLICE_SIZES, NAME_START_INDEX_MAP,
            NAME_START_INDICES_BATCHING_DIMS)},
    {"get_dimension_size", V1, LAYOUT(NAME_DIMENSION)},
    {"get_tuple_element", V1, LAYOUT(NAME_INDEX)},
    {"iota", V1, LAYOUT(NAME_IOTA_DIMENSION)},
    {"log", V1 | V2, NO_LAYOUT},
    {"log_plus_one", V1 | V2, NO_LAYOUT},
    {"logistic", V1 | V2, NO_LAYOUT},
    {"pad", V1, LAYOUT(NAME_EDGE_PADDING_HIGH, NAME_EDGE_PADDING_LOW, NAME_INTERIOR_PADDING)},
    {"reduce", V1, LAYOUT(NAME_DIMENSIONS)},
    {"reduce_precision", V1, LAYOUT(NAME_EXPONENT_BITS, NAME_MANTISSA_BITS)},
    {"reduce_scatter", V1,
     LAYOUT(NAME_CHANNEL_ID, NAME_REPLICA_GROUPS, NAME_SCATTER_DIMENSION,
            NAME_USE_GLOBAL_DEVICE_IDS)},
    {"reduce_window", V1,
     LAYOUT(NAME_BASE_DILATIONS, NAME_PADDING, NAME_WINDOW_DILATIONS, NAME_WINDOW_DIMENSIONS,
            NAME_WINDOW_STRIDES)},
    {"reverse", V1, LAYOUT(NAME_DIMENSIONS)},
    {"rng", V1, LAYOUT(NAME_RNG_DISTRIBUTION)},
    {"rng_bit_generator", V1, LAYOUT(NAME_RNG_ALGORITHM)},
    {"rsqrt", V1 | V2, NO_LAYOUT},
    {"scatter", V1,
     LAYOUT(NAME_INDEX_VECTOR_DIM, UNREAD, NAME_INSERTED_WINDOW_DIMS,
            NAME_SCATTER_DIMS_TO_OPERAND_DIMS, UNREAD, NAME_UPDATE_WINDOW_DIMS)},
    {"scatter", V2,
     LAYOUT(NAME_INDEX_VECTOR_DIM, UNREAD, NAME_INPUT_BATCHING_DIMS, NAME_INSERTED_WINDOW_DIMS,
            NAME_SCATTER_DIMS_TO_OPERAND_DIMS, NAME_SCATTER_INDICES_BATCHING_DIMS, UNREAD,
            NAME_UPDATE_WINDOW_DIMS)},
    {"select_and_scatter", V1, LAYOUT(NAME_PADDING, NAME_WINDOW_DIMENSIONS, NAME_WINDOW_STRIDES)},
    {"sine", V1 | V2, NO_LAYOUT},
    {"slice", V1, LAYOUT(NAME_LIMIT_INDICES, NAME_START_INDICES, NAME_STRIDES)},
    {"sort", V1, LAYOUT(NAME_DIMENSION)},
    {"sqrt", V1 | V2, NO_LAYOUT},
    {"tan", V1 | V2, NO_LAYOUT},
    {"tanh", V1 | V2, NO_LAYOUT},
    {"torch_index_select", V1, LAYOUT(NAME_BATCH_DIMS, NAME_DIM)},
    {"transpose", V1, LAYOUT(NAME_PERMUTATION)},
    {"triangular_solve", V1,
     LAYOUT(NAME_LEFT_SIDE, NAME_LOWER, NAME_TRANSPOSE_A, NAME_UNIT_DIAGONAL)},
    {"unary_einsum", V1, LAYOUT(NAME_EINSUM_CONFIG)},
};

static const OpLayout sdy_layouts[] = {
    {"manual_computation", UNVERSIONED,
     LAYOUT(NAME_IN_SHARDINGS, NAME_MANUAL_AXES, NAME_OUT_SHARDINGS)},
    {"reshard", UNVERSIONED, LAYOUT(NAME_SHARDING)},
    {"sharding_constraint", UNVERSIONED, LAYOUT(NAME_SHARDING)},
    {"sharding_group", UNVERSIONED, LAYOUT(NAME_GROUP_ID)},
};

/* The rows are in alphabetical order. An op that has any is known in their versions alone. */
static void find_layout(DecodedName *decoded, unsigned version, const OpLayout *rows, int count)
{
    const char *name = decoded->name.name;
    decoded->name.is_unknown = version != V1 && version != UNVERSIONED;
    for (const OpLayout *row = rows; row < rows + count && row->name[0] <= name[0]; row++) {
        if (row->name[0] != name[0] || strcmp(row->name, name) != 0)
            continue;
        decoded->name.is_unknown = !(row->versions & version);
        if (!decoded->name.is_unknown) {
            decoded->layout = row->properties;
            decoded->property_count = row->count;
            return;
        }
    }
}

/* Turns `vhlo.add_v1` into `stablehlo.add`, and returns the bit for its version, or 0. */
static unsigned drop_version(Arena *arena, MlirOpName *name)
{
    const char *suffix = strrchr(name->name, '_');
    if (!suffix)
        return 0;
    size_t size = (size_t)(suffix - name->name);
    char *plain = arena_copy(arena, name->name, size + 1, 1);
    plain[size] = '\0';
    name->dialect = "stablehlo";
    name->name = plain;
    bool is_version = suffix[1] == 'v' && suffix[2] >= '1' && suffix[2] <= '9' && suffix[3] == '\0';
    return is_version ? 1U << (suffix[2] - '0') : 0;
}

const DecodedName *decode_op_name(Decoder *d, int name)
{
    const OpName *encoded = &d->file.op_names[name];
    DecodedName *decoded = arena_uninitialized(d->mlir.arena, sizeof *decoded);
    *decoded = (DecodedName){.name = {encoded->dialect_name, encoded->name, name,
                                      .is_unknown = encoded->dialect != DIALECT_BUILTIN}};
    if (encoded->dialect == DIALECT_VHLO)
        find_layout(decoded, drop_version(d->mlir.arena, &decoded->name), vhlo_layouts,
                    COUNT_OF(vhlo_layouts));
    else if (encoded->dialect == DIALECT_SDY)
        find_layout(decoded, UNVERSIONED, sdy_layouts, COUNT_OF(sdy_layouts));
    return d->names[name] = decoded;
}

const NamedAttribute *decode_properties(Decoder *d, const DecodedName *name, int properties)
{
    if (properties != NO_ENTRY && d->properties[properties].reader == name)
        return d->properties[properties].attributes;
    Cursor c = open_properties(&d->file, properties);
    NamedAttribute *attributes =
        arena_uninitialized(d->mlir.arena, (size_t)(name->property_count + 1) * sizeof *attributes);
    int count = 0;
    for (int i = 0; i < name->property_count; i++) {
        if (name->layout[i] == UNREAD)
            take_varint(&c);
        else
            attributes[count++] =
                (NamedAttribute){name->layout[i], attribute_at(d, take_attribute(&c))};
    }
    attributes[count].name = NAME_NONE;
    d->properties[properties] = (DecodedProperties){name, attributes};
    return attributes;
}
