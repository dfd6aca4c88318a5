/* Writes a sharding as XLA's OpSharding message, in the form that JAX itself would give it. */
#include "pjrt/sharding.h"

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
} Message;

static void put_field(Message *message, int field, int64_t value)
{
    uint8_t discarded[1 + PROTO_VARINT_BYTES];
    uint8_t *to = message->to ? message->to + message->size : discarded;
    *to = PROTO_VARINT_KEY(field);
    message->size += 1 + proto_put_varint(to + 1, value);
}

/* XLA counts the copies before the addends. */
static void put_devices(Message *message, const Sharding *sharding, int64_t tiles, int64_t copies)
{
    for (int64_t tile = 0; tile < tiles; tile++)
        for (int64_t copy = 0; copy < copies; copy++)
            for (int64_t addend = 0; addend < sharding->addends; addend++)
                put_field(message, FIELD_DEVICES,
                          sharding->devices[(tile * sharding->addends + addend) * copies + copy]);
}

size_t put_op_sharding(const Sharding *sharding, int rank, int device_count, uint8_t *to)
{
    int64_t tiles = 1;
    for (int i = 0; i < rank; i++)
        tiles *= sharding->tiles[i];
    int64_t addends = sharding->addends, copies = device_count / tiles / addends;
    Message message = {0};
    message.to = to;
    if (copies == device_count || addends == device_count) {
        put_field(&message, FIELD_TYPE, addends > 1 ? TYPE_UNREDUCED : TYPE_REPLICATED);
        return message.size;
    }
    put_field(&message, FIELD_TYPE, TYPE_TILED);
    for (int i = 0; i < rank; i++)
        put_field(&message, FIELD_TILES, sharding->tiles[i]);
    if (copies > 1) {
        put_field(&message, FIELD_TILES, copies);
        if (addends > 1)
            put_field(&message, FIELD_LAST_TYPES, TYPE_REPLICATED);
        else
            put_field(&message, FIELD_LAST_COUNTS_COPIES, true);
    }
    if (addends > 1) {
        put_field(&message, FIELD_TILES, addends);
        put_field(&message, FIELD_LAST_TYPES, TYPE_UNREDUCED);
    }
    put_devices(&message, sharding, tiles, copies);
    return message.size;
}
