/* The layouts of XLA's hlo_op_profile.proto, hlo.proto and xla_data.proto, as far as the
 * instruction of a collective, or of an operand of one, has them. */
#include "tables/schema.h"

#include "base/numbers.h"

#define ONE(name, id, type)                 \
    {                                       \
        name, id, PROTO_##type, false, NULL \
    }
#define MANY(name, id, type)               \
    {                                      \
        name, id, PROTO_##type, true, NULL \
    }
#define ONE_OF(name, id, schema)                \
    {                                           \
        name, id, PROTO_MESSAGE, false, &schema \
    }
#define MANY_OF(name, id, schema)              \
    {                                          \
        name, id, PROTO_MESSAGE, true, &schema \
    }
#define TYPE(name, id)                               \
    {                                                \
        name, id, PROTO_ENUM, false, &primitive_type \
    }
#define VALUE(name, id)                   \
    {                                     \
        name, id, PROTO_ENUM, false, NULL \
    }

#define SCHEMA(name, partial, ...)                                 \
    static const ProtoSchemaField name##_fields[] = {__VA_ARGS__}; \
    static const ProtoSchema name = {name##_fields, COUNT_OF(name##_fields), partial}
#define WHOLE(name, ...) SCHEMA(name, false, __VA_ARGS__)
#define PARTIAL(name, ...) SCHEMA(name, true, __VA_ARGS__)

/* clang-format off */
WHOLE(primitive_type,
    [ELEMENT_TOKEN] = VALUE("TOKEN", 17),       [ELEMENT_BOOL] = VALUE("PRED", 1),
    [ELEMENT_I2] = VALUE("S2", 26),             [ELEMENT_U2] = VALUE("U2", 27),
    [ELEMENT_I4] = VALUE("S4", 21),             [ELEMENT_U4] = VALUE("U4", 22),
    [ELEMENT_I8] = VALUE("S8", 2),              [ELEMENT_U8] = VALUE("U8", 6),
    [ELEMENT_I16] = VALUE("S16", 3),            [ELEMENT_U16] = VALUE("U16", 7),
    [ELEMENT_I32] = VALUE("S32", 4),            [ELEMENT_U32] = VALUE("U32", 8),
    [ELEMENT_I64] = VALUE("S64", 5),            [ELEMENT_U64] = VALUE("U64", 9),
    [ELEMENT_F16] = VALUE("F16", 10),           [ELEMENT_BF16] = VALUE("BF16", 16),
    [ELEMENT_F32] = VALUE("F32", 11),           [ELEMENT_F64] = VALUE("F64", 12),
    [ELEMENT_C64] = VALUE("C64", 15),           [ELEMENT_C128] = VALUE("C128", 18),
    [ELEMENT_F4E2M1FN] = VALUE("F4E2M1FN", 32), [ELEMENT_F6E2M3FN] = VALUE("F6E2M3FN", 36),
    [ELEMENT_F6E3M2FN] = VALUE("F6E3M2FN", 35), [ELEMENT_F8E3M4] = VALUE("F8E3M4", 29),
    [ELEMENT_F8E4M3] = VALUE("F8E4M3", 28),     [ELEMENT_F8E4M3FN] = VALUE("F8E4M3FN", 20),
    [ELEMENT_F8E5M2] = VALUE("F8E5M2", 19),     [ELEMENT_F8E5M2FNUZ] = VALUE("F8E5M2FNUZ", 24),
    [ELEMENT_F8E4M3FNUZ] = VALUE("F8E4M3FNUZ", 25),
    [ELEMENT_F8E4M3B11FNUZ] = VALUE("F8E4M3B11FNUZ", 23),
    [ELEMENT_F8E8M0FNU] = VALUE("F8E8M0FNU", 33),
    [ELEMENT_COUNT] = VALUE("PRIMITIVE_TYPE_INVALID", 0),
    VALUE("TUPLE", 13), VALUE("OPAQUE_TYPE", 14), VALUE("S1", 30), VALUE("U1", 31),
    VALUE("BUFFER", 34));

static const ProtoSchema shape;

WHOLE(tile, MANY("dimensions", 1, INTEGER));
PARTIAL(layout,
    MANY("minor_to_major", LAYOUT_ORDER, INTEGER),
    MANY_OF("tiles", 6, tile),
    ONE("element_size_in_bits", LAYOUT_ELEMENT_BITS, INTEGER),
    ONE("memory_space", 8, INTEGER),
    ONE_OF("physical_shape", 10, shape),
    TYPE("index_primitive_type", 11),
    TYPE("pointer_primitive_type", 12),
    ONE("dynamic_shape_metadata_prefix_bytes", 15, INTEGER),
    ONE("tail_padding_alignment_in_elements", LAYOUT_TAIL_ALIGNMENT, INTEGER));
WHOLE(shape,
    TYPE("element_type", SHAPE_ELEMENT),
    MANY("dimensions", SHAPE_DIMS, INTEGER),
    MANY_OF("tuple_shapes", 4, shape),
    ONE_OF("layout", SHAPE_LAYOUT, layout),
    MANY("is_dynamic_dimension", SHAPE_IS_DYNAMIC, BOOL));

PARTIAL(metadata,
    ONE("op_type", 1, STRING),
    ONE("op_name", 2, STRING),
    ONE("source_file", 3, STRING),
    ONE("source_line", 4, INTEGER),
    ONE("size_of_generated_code_in_bytes", 8, INTEGER),
    ONE("size_of_memory_working_set_in_bytes", 9, INTEGER),
    ONE("deduplicated_name", 12, STRING),
    ONE("stack_frame_id", 15, INTEGER),
    ONE("scheduling_name", 16, STRING),
    ONE("source_end_line", 17, INTEGER),
    ONE("source_column", 18, INTEGER),
    ONE("source_end_column", 19, INTEGER));
WHOLE(attribute, ONE("key", MAP_KEY, STRING), ONE("value", MAP_VALUE, STRING));
WHOLE(attributes, MANY_OF("map", 1, attribute));
WHOLE(statistic, ONE("stat_name", STATISTIC_NAME, STRING), ONE("stat_val", STATISTIC_VALUE, DOUBLE));
WHOLE(statistics,
    ONE("stat_index_to_visualize", 1, INTEGER),
    MANY_OF("statistics", STATISTICS_LIST, statistic));

WHOLE(pair, ONE("source", PAIR_SOURCE, INTEGER), ONE("target", PAIR_TARGET, INTEGER));
WHOLE(group, MANY("replica_ids", GROUP_DEVICES, INTEGER));
WHOLE(iota,
    ONE("num_replica_groups", IOTA_COUNT, INTEGER),
    ONE("num_devices_per_group", IOTA_SIZE, INTEGER),
    MANY("iota_reshape_dims", IOTA_DIMS, INTEGER),
    MANY("iota_transpose_perm", IOTA_AXES, INTEGER));
WHOLE(device_list,
    MANY_OF("replica_groups", DEVICE_LIST_GROUPS, group),
    ONE_OF("iota_replica_group_list", DEVICE_LIST_IOTA, iota));

WHOLE(mesh_axis, ONE("name", 1, STRING), ONE("size", 2, INTEGER));
WHOLE(mesh_order, MANY("reshape_dims", 1, INTEGER), MANY("transpose_perm", 2, INTEGER));
WHOLE(mesh,
    MANY_OF("axes", 1, mesh_axis),
    MANY("device_ids", 2, INTEGER),
    ONE_OF("iota_transform", 3, mesh_order));
WHOLE(sub_axis, ONE("pre_size", 1, INTEGER), ONE("size", 2, INTEGER));
WHOLE(axis, ONE("mesh_axis_index", 1, INTEGER), ONE_OF("sub_axis_info", 2, sub_axis));
WHOLE(mesh_groups, ONE_OF("mesh", 1, mesh), MANY_OF("axes", 2, axis));

PARTIAL(instruction,
    ONE("name", HLO_NAME, STRING),
    ONE("opcode", HLO_OPCODE, STRING),
    ONE_OF("shape", HLO_SHAPE, shape),
    ONE_OF("metadata", HLO_METADATA, metadata),
    ONE("parameter_number", 9, INTEGER),
    ONE("tuple_index", 13, INTEGER),
    MANY("dimensions", HLO_DIMENSIONS, INTEGER),
    MANY("dynamic_slice_sizes", 20, INTEGER),
    ONE("channel_id", HLO_CHANNEL_ID, INTEGER),
    ONE("custom_call_target", 28, STRING),
    ONE("id", HLO_ID, INTEGER),
    MANY("operand_ids", HLO_OPERAND_IDS, INTEGER),
    MANY("control_predecessor_ids", 37, INTEGER),
    MANY("called_computation_ids", HLO_CALLED_IDS, INTEGER),
    ONE("backend_config", 43, STRING),
    ONE("all_reduce_id", 45, INTEGER),
    MANY_OF("replica_groups", HLO_REPLICA_GROUPS, group),
    MANY_OF("source_target_pairs", HLO_PAIRS, pair),
    ONE("constrain_layout", 56, BOOL),
    MANY_OF("operand_shapes_with_layout", 57, shape),
    ONE_OF("frontend_attributes", HLO_FRONTEND_ATTRIBUTES, attributes),
    ONE("use_global_device_ids", HLO_GLOBAL_IDS, BOOL),
    ONE("async_execution_thread", 79, STRING),
    ONE_OF("statistics_viz", HLO_STATISTICS, statistics),
    ONE_OF("collective_device_list", HLO_DEVICE_LIST, device_list),
    ONE_OF("iota_collective_device_list", HLO_IOTA, iota),
    ONE_OF("mesh_axes_replica_group_list", 93, mesh_groups));

WHOLE(entry,
    ONE_OF("instruction", ENTRY_INSTRUCTION, instruction),
    ONE("clock_cycles", 2, INTEGER),
    ONE("fingerprint", ENTRY_FINGERPRINT, STRING),
    ONE("flops", 4, INTEGER),
    MANY_OF("operands", 5, instruction),
    ONE("network_throughput_bytes_per_sec", ENTRY_THROUGHPUT, INTEGER));
WHOLE(list, MANY_OF("entries", LIST_ENTRIES, entry));
WHOLE(device, ONE("key", MAP_KEY, STRING), ONE_OF("value", MAP_VALUE, list));
/* clang-format on */

static const ProtoSchemaField devices = MANY_OF("entries", FILE_DEVICES, device);
const ProtoSchema table_schema = {&devices, 1, false};

const ProtoSchemaField *primitive_of(ElementType element)
{
    return &primitive_type_fields[element];
}

ElementType element_of_primitive(int64_t id)
{
    for (int element = 0; element < ELEMENT_COUNT; element++)
        if (primitive_type_fields[element].id == id)
            return (ElementType)element;
    return ELEMENT_TOKEN;
}
