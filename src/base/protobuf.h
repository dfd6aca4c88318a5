/* Reads and writes the protobuf wire format. */
#ifndef SPRAT_BASE_PROTOBUF_H
#define SPRAT_BASE_PROTOBUF_H

#include <stdbool.h>

#include "base/bytes.h"

enum { PROTO_VARINT_BYTES = 10 };

typedef enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 } WireType;

typedef struct {
    uint64_t number; /* of a varint field, and otherwise 0 */
    Bytes bytes;     /* of any other field, and otherwise empty */
} ProtoValue;

/* Takes a varint off the front of `bytes`. False if there is no whole one. */
bool proto_take_varint(Bytes *bytes, uint64_t *out);

typedef struct {
    uint64_t id;
    WireType wire;
    ProtoValue value;
} ProtoField;

/* Takes a field off the front of `message`. False if there is no whole one, which changes nothing.
 */
bool proto_take_field(Bytes *message, ProtoField *out);

/* The last value of a field, or zeros if it is absent. False if the message is malformed. */
bool proto_find(Bytes message, uint64_t field, ProtoValue *out);

/* Writes at most PROTO_VARINT_BYTES at `to`, and returns how many. */
size_t proto_put_varint(uint8_t *to, uint64_t value);

/* The keys that start a field, as varints. */
#define PROTO_VARINT_KEY(field) ((field) << 3)
#define PROTO_BYTES_KEY(field) ((field) << 3 | 2)

#endif
