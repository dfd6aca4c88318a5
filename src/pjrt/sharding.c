/* Tells JAX of a sharding, as XLA's OpSharding message in the form that JAX itself would give it.
 */
#include "pjrt/sharding.h"

#include <stdlib.h>
#include <string.h>

#include "base/protobuf.h"

enum {
    FIELD_TYPE = 1,
    FIELD_TILES = 3,
    FIELD_DEVICES = 4,
    FIELD_LAST_COUNTS_COPIES = 6,
    FIELD_LAST_TYPES = 8,
};
enum { TYPE_REPLICATED = 0, TYPE_TILED = 3, TYPE_UNREDUCED = 6 };

typedef struct {
    uint8_t *to;
    size_t size;
} OpSharding;

static void put_field(OpSharding *message, int field, int64_t value)
{
    uint8_t discarded[1 + PROTO_VARINT_BYTES];
    uint8_t *to = message->to ? message->to + message->size : discarded;
    *to = PROTO_VARINT_KEY(field);
    message->size += 1 + proto_put_varint(to + 1, value);
}

/* Lists the devices in XLA's order, in which copies come before partial sums. Sprat has them the
 * other way round. */
static void put_devices(OpSharding *message, const Sharding *sharding, int64_t tiles,
                        int64_t copies)
{
    for (int64_t tile = 0; tile < tiles; tile++)
        for (int64_t copy = 0; copy < copies; copy++)
            for (int64_t term = 0; term < sharding->partial_sums; term++)
                put_field(
                    message, FIELD_DEVICES,
                    sharding->devices[(tile * sharding->partial_sums + term) * copies + copy]);
}

size_t put_op_sharding(const Sharding *sharding, int rank, int device_count, uint8_t *to)
{
    int64_t tiles = 1;
    for (int i = 0; i < rank; i++)
        tiles *= sharding->tiles[i];
    int64_t partial_sums = sharding->partial_sums, copies = device_count / tiles / partial_sums;
    OpSharding message = {0};
    message.to = to;
    if (copies == device_count || partial_sums == device_count) {
        put_field(&message, FIELD_TYPE, partial_sums > 1 ? TYPE_UNREDUCED : TYPE_REPLICATED);
        return message.size;
    }
    put_field(&message, FIELD_TYPE, TYPE_TILED);
    for (int i = 0; i < rank; i++)
        put_field(&message, FIELD_TILES, sharding->tiles[i]);
    if (copies > 1) {
        put_field(&message, FIELD_TILES, copies);
        if (partial_sums > 1)
            put_field(&message, FIELD_LAST_TYPES, TYPE_REPLICATED);
        else
            put_field(&message, FIELD_LAST_COUNTS_COPIES, true);
    }
    if (partial_sums > 1) {
        put_field(&message, FIELD_TILES, partial_sums);
        put_field(&message, FIELD_LAST_TYPES, TYPE_UNREDUCED);
    }
    put_devices(&message, sharding, tiles, copies);
    return message.size;
}

/* These two structs are laid out as jaxlib lays them out. */
typedef struct Inspection {
    uint8_t *message;
    size_t size;
    const char *error;
    void *error_state;
    void (*free_error)(struct Inspection *inspection);
} Inspection;

typedef struct {
    void (*call)(void *state, Inspection *inspection);
    void *state;
} Inspector;

Error *report_sharding(const CallSite *site, const Sharding *sharding, int device_count)
{
    Bytes attributes = site->attributes;
    CallAttribute config;
    Inspector inspector;
    if (!call_attribute_take(&attributes, &config) || config.value.size != sizeof inspector)
        return errorf(ERROR_INVALID_ARGUMENT, "the call to %s names no function", site->target);
    memcpy(&inspector, config.value.at, sizeof inspector);

    int rank = site->signature.arguments->rank;
    Inspection inspection = {.size = put_op_sharding(sharding, rank, device_count, NULL)};
    inspection.message = malloc(inspection.size);
    if (!inspection.message)
        return error_out_of_memory();
    put_op_sharding(sharding, rank, device_count, inspection.message);
    inspector.call(inspector.state, &inspection);
    free(inspection.message);
    if (!inspection.error)
        return NULL;
    Error *error =
        errorf(ERROR_INTERNAL, "%s: inspect_array_sharding: %s", site->origin, inspection.error);
    inspection.free_error(&inspection);
    return error;
}
