/* Writes protobuf messages in the wire format. */
#include "base/proto_writer.h"

#include <string.h>

void proto_write_raw(Text *to, Bytes bytes)
{
    RESERVE(to->arena, to->chars, to->chars.count + bytes.size + 1);
    if (bytes.size)
        memcpy(to->chars.at + to->chars.count, bytes.at, bytes.size);
    to->chars.count += (int)bytes.size;
    to->chars.at[to->chars.count] = 0;
}

static void write_varint(Text *to, uint64_t value)
{
    uint8_t bytes[PROTO_VARINT_BYTES];
    proto_write_raw(to, (Bytes){bytes, proto_put_varint(bytes, value)});
}

void proto_write_integer(Text *to, int id, int64_t value)
{
    write_varint(to, PROTO_VARINT_KEY(id));
    write_varint(to, (uint64_t)value);
}

void proto_write_double(Text *to, int id, double value)
{
    write_varint(to, id << 3 | WIRE_FIXED64);
    proto_write_raw(to, (Bytes){(const uint8_t *)&value, sizeof value});
}

void proto_write_bytes(Text *to, int id, Bytes value)
{
    write_varint(to, PROTO_BYTES_KEY(id));
    write_varint(to, value.size);
    proto_write_raw(to, value);
}

int proto_begin(Text *to, int id)
{
    write_varint(to, PROTO_BYTES_KEY(id));
    return to->chars.count;
}

void proto_end(Text *to, int begun)
{
    size_t size = to->chars.count - begun;
    uint8_t length[PROTO_VARINT_BYTES];
    size_t length_size = proto_put_varint(length, size);
    proto_write_raw(to, (Bytes){length, length_size});
    memmove(to->chars.at + begun + length_size, to->chars.at + begun, size);
    memcpy(to->chars.at + begun, length, length_size);
}

Bytes proto_written(const Text *text)
{
    return (Bytes){(const uint8_t *)text_string(text), text->chars.count};
}
