/* The protobuf wire format, with every read checked against the end of its message. */
#include "base/protobuf.h"

static bool take_bytes(Bytes *bytes, uint64_t size, Bytes *out)
{
    if (size > bytes->size)
        return false;
    *out = (Bytes){bytes->at, size};
    *bytes = (Bytes){bytes->at + size, bytes->size - size};
    return true;
}

bool proto_take_varint(Bytes *bytes, uint64_t *out)
{
    *out = 0;
    Bytes byte;
    for (int i = 0; i < PROTO_VARINT_BYTES && take_bytes(bytes, 1, &byte); i++) {
        *out |= (uint64_t)(*byte.at & 0x7f) << 7 * i;
        if (*byte.at < 0x80)
            return true;
    }
    return false;
}

static bool take_value(Bytes *message, uint64_t wire_type, ProtoValue *out)
{
    uint64_t size = 0;
    switch (wire_type) {
    case WIRE_VARINT:
        return proto_take_varint(message, &out->number);
    case WIRE_FIXED64:
        return take_bytes(message, 8, &out->bytes);
    case WIRE_BYTES:
        return proto_take_varint(message, &size) && take_bytes(message, size, &out->bytes);
    case WIRE_FIXED32:
        return take_bytes(message, 4, &out->bytes);
    default:
        return false;
    }
}

bool proto_take_field(Bytes *message, ProtoField *out)
{
    Bytes rest = *message;
    uint64_t key = 0;
    ProtoValue value = {0};
    if (!proto_take_varint(&rest, &key) || !take_value(&rest, key & 7, &value))
        return false;
    *out = (ProtoField){key >> 3, (WireType)(key & 7), value};
    *message = rest;
    return true;
}

bool proto_find(Bytes message, uint64_t field, ProtoValue *out)
{
    *out = (ProtoValue){0};
    for (ProtoField next; proto_take_field(&message, &next);)
        if (next.id == field)
            *out = next.value;
    return message.size == 0;
}

size_t proto_put_varint(uint8_t *to, uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        to[size++] = (uint8_t)(value | 0x80);
    to[size++] = (uint8_t)value;
    return size;
}
