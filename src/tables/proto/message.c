/* Checks and reads the wire bytes of messages. */
#include "tables/proto/message.h"

#include <string.h>

const ProtoSchemaField *proto_field_by_id(const ProtoSchema *schema, uint64_t id)
{
    for (int i = 0; i < schema->count; i++)
        if ((uint64_t)schema->fields[i].id == id)
            return &schema->fields[i];
    return NULL;
}

const ProtoSchemaField *proto_field_by_name(const ProtoSchema *schema, Bytes name)
{
    for (int i = 0; i < schema->count; i++)
        if (bytes_equal(name, bytes_of_string(schema->fields[i].name)))
            return &schema->fields[i];
    return NULL;
}

static bool is_packed(Bytes bytes)
{
    for (uint64_t value = 0; bytes.size;)
        if (!proto_take_varint(&bytes, &value))
            return false;
    return true;
}

static bool has_type(const ProtoField *field, const ProtoSchemaField *known)
{
    if (known->type == PROTO_STRING || known->type == PROTO_MESSAGE)
        return field->wire == WIRE_BYTES;
    if (known->type == PROTO_DOUBLE)
        return field->wire == WIRE_FIXED64;
    return field->wire == WIRE_VARINT ||
           (known->repeated && field->wire == WIRE_BYTES && is_packed(field->value.bytes));
}

static void check(Arena *arena, Bytes message, const ProtoSchema *schema, int depth)
{
    enum { LAST_ID = (1 << 29) - 1, SHOWN = 60 };
    if (depth > PROTO_MAX_DEPTH)
        arena_failf(arena, ERROR_INVALID_ARGUMENT, "messages nest more than %d deep",
                    PROTO_MAX_DEPTH);
    uint64_t seen = 0;
    for (ProtoField field; message.size;) {
        if (!proto_take_field(&message, &field) || field.id == 0 || field.id > LAST_ID)
            arena_failf(arena, ERROR_INVALID_ARGUMENT, "the binary data is cut short or damaged");
        Bytes bytes = field.value.bytes;
        if (field.id == PROTO_UNKNOWN_TEXT)
            arena_failf(arena, ERROR_INVALID_ARGUMENT,
                        "Sprat knows no number for the field `%.*s`, so only text can hold it",
                        bytes.size < SHOWN ? (int)bytes.size : SHOWN,
                        bytes.size ? (const char *)bytes.at : "");
        const ProtoSchemaField *known = proto_field_by_id(schema, field.id);
        if (!known)
            continue;
        uint64_t bit = (uint64_t)1 << (known - schema->fields);
        if (!has_type(&field, known) || (seen & bit && !known->repeated))
            arena_failf(arena, ERROR_INVALID_ARGUMENT,
                        "the field %s has the wrong type or is given twice", known->name);
        seen |= bit;
        if (known->type == PROTO_MESSAGE)
            check(arena, bytes, known->schema, depth + 1);
    }
}

void proto_check(Arena *arena, Bytes message, const ProtoSchema *schema)
{
    check(arena, message, schema, 0);
}

int64_t proto_integer(Bytes message, int id)
{
    ProtoValue value;
    proto_find(message, id, &value);
    return (int64_t)value.number;
}

Bytes proto_bytes(Bytes message, int id)
{
    ProtoValue value;
    proto_find(message, id, &value);
    return value.bytes;
}

double proto_double(Bytes value)
{
    double number = 0;
    if (value.size == sizeof number)
        memcpy(&number, value.at, sizeof number);
    return number;
}

bool proto_take_bytes(Bytes *message, int id, Bytes *out)
{
    for (ProtoField field; proto_take_field(message, &field);)
        if (field.id == (uint64_t)id) {
            *out = field.value.bytes;
            return true;
        }
    return false;
}

void proto_collect(Arena *arena, Bytes message, int id, ProtoIntegers *values)
{
    for (ProtoField field; proto_take_field(&message, &field);) {
        if (field.id != (uint64_t)id)
            continue;
        if (field.wire == WIRE_VARINT)
            PUSH(arena, *values, (int64_t)field.value.number);
        for (uint64_t value = 0; proto_take_varint(&field.value.bytes, &value);)
            PUSH(arena, *values, (int64_t)value);
    }
}
