/* The parts of XLA's messages that a table of collectives uses. */
#ifndef SPRAT_TABLES_SCHEMA_H
#define SPRAT_TABLES_SCHEMA_H

#include "base/element.h"
#include "tables/proto/message.h"

/* The ids of the fields that Sprat reads or fills, a line for each message. */
enum { FILE_DEVICES = 2 };
enum { MAP_KEY = 1, MAP_VALUE };
enum { LIST_ENTRIES = 1 };
enum { ENTRY_INSTRUCTION = 1, ENTRY_FINGERPRINT = 3, ENTRY_THROUGHPUT = 6 };
enum {
    HLO_NAME = 1,
    HLO_OPCODE = 2,
    HLO_SHAPE = 3,
    HLO_METADATA = 7,
    HLO_DIMENSIONS = 14,
    HLO_CHANNEL_ID = 26,
    HLO_ID = 35,
    HLO_OPERAND_IDS = 36,
    HLO_CALLED_IDS = 38,
    HLO_REPLICA_GROUPS = 49,
    HLO_PAIRS = 52,
    HLO_FRONTEND_ATTRIBUTES = 68,
    HLO_GLOBAL_IDS = 71,
    HLO_STATISTICS = 82,
    HLO_DEVICE_LIST = 87,
    HLO_IOTA = 92,
};
enum { SHAPE_ELEMENT = 2, SHAPE_DIMS, SHAPE_LAYOUT = 5, SHAPE_IS_DYNAMIC };
enum { LAYOUT_ORDER = 1, LAYOUT_ELEMENT_BITS = 7, LAYOUT_TAIL_ALIGNMENT = 16 };
enum { IOTA_COUNT = 1, IOTA_SIZE, IOTA_DIMS, IOTA_AXES };
enum { DEVICE_LIST_GROUPS = 1, DEVICE_LIST_IOTA };
enum { GROUP_DEVICES = 1 };
enum { PAIR_SOURCE = 1, PAIR_TARGET };
enum { STATISTICS_LIST = 2 };
enum { STATISTIC_NAME = 1, STATISTIC_VALUE };

/* xla.gpu.DeviceHloInstructionProfiles */
extern const ProtoSchema table_schema;

/* XLA's PrimitiveType. The name is the enum's, as in "S32". */
const ProtoSchemaField *primitive_of(ElementType element);

/* ELEMENT_TOKEN if Sprat has no such type of array. */
ElementType element_of_primitive(int64_t id);

#endif
