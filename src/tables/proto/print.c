/* Prints messages in protobuf's text format. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tables/proto/message.h"

static void print_string(Text *text, Bytes string)
{
    text_printf(text, "\"");
    for (size_t i = 0; i < string.size; i++) {
        int c = string.at[i];
        if (c == '"' || c == '\\')
            text_printf(text, "\\%c", c);
        else if (c < ' ' || c > '~')
            text_printf(text, "\\%03o", c);
        else
            proto_write_raw(text, (Bytes){string.at + i, 1});
    }
    text_printf(text, "\"");
}

/* Prints few digits if they read back as the same number, and otherwise all of them. */
static void print_double(Text *text, double number)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", number);
    text_printf(text, "%.*g", strtod(digits, NULL) == number ? 15 : 17, number);
}

static void print_scalar(Text *text, const ProtoSchemaField *known, ProtoValue value, int depth)
{
    text_printf(text, "%*s%s: ", 2 * depth, "", known->name);
    const ProtoSchemaField *named =
        known->type == PROTO_ENUM ? proto_field_by_id(known->schema, value.number) : NULL;
    if (named)
        text_printf(text, "%s", named->name);
    else if (known->type == PROTO_BOOL)
        text_printf(text, "%s", value.number ? "true" : "false");
    else if (known->type == PROTO_STRING)
        print_string(text, value.bytes);
    else if (known->type == PROTO_DOUBLE)
        print_double(text, proto_double(value.bytes));
    else
        text_printf(text, "%" PRId64, (int64_t)value.number);
    text_printf(text, "\n");
}

static void print_message(Text *text, Bytes message, const ProtoSchema *schema, const char *name,
                          int depth)
{
    for (ProtoField field; proto_take_field(&message, &field);) {
        const ProtoSchemaField *known = proto_field_by_id(schema, field.id);
        Bytes bytes = field.value.bytes;
        if (field.id == PROTO_UNKNOWN_TEXT) {
            text_printf(text, "%*s%.*s\n", 2 * depth, "", (int)bytes.size, bytes.at);
        } else if (!known) {
            arena_failf(text->arena, ERROR_INVALID_ARGUMENT,
                        "Sprat knows no name for field %" PRIu64
                        " of %s, so only the binary format can hold it",
                        field.id, name);
        } else if (known->type == PROTO_MESSAGE) {
            text_printf(text, "%*s%s {%s", 2 * depth, "", known->name, bytes.size ? "\n" : "");
            print_message(text, bytes, known->schema, known->name, depth + 1);
            text_printf(text, "%*s}\n", bytes.size ? 2 * depth : 0, "");
        } else if (field.wire == WIRE_BYTES && known->type != PROTO_STRING) {
            for (ProtoValue packed = {0}; proto_take_varint(&bytes, &packed.number);)
                print_scalar(text, known, packed, depth);
        } else {
            print_scalar(text, known, field.value, depth);
        }
    }
}

void proto_print_text(Text *text, Bytes message, const ProtoSchema *schema)
{
    print_message(text, message, schema, "the message", 0);
}
