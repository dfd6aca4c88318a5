/* Protobuf messages by a schema, in the wire format and the text format.
 *
 * A message is held as its wire bytes. A field that the schema lacks survives in the format in
 * which it came, since only a schema ties a name to a number. All of this fails through the arena,
 * and reads and prints numbers in the thread's locale. */
#ifndef SPRAT_TABLES_PROTO_MESSAGE_H
#define SPRAT_TABLES_PROTO_MESSAGE_H

#include "base/proto_writer.h"

enum {
    PROTO_MAX_DEPTH = 64,
    /* The id, which protobuf reserves, of a field that holds the text of an unknown one. */
    PROTO_UNKNOWN_TEXT = 19000,
};

typedef enum {
    PROTO_INTEGER,
    PROTO_BOOL,
    PROTO_ENUM,
    PROTO_DOUBLE,
    PROTO_STRING,
    PROTO_MESSAGE,
} ProtoType;

typedef struct ProtoSchema ProtoSchema;

typedef struct {
    const char *name;
    int id;
    ProtoType type;
    bool repeated;
    const ProtoSchema *schema; /* of a message, or of an enum, whose fields are its values */
} ProtoSchemaField;

struct ProtoSchema {
    const ProtoSchemaField *fields;
    int count;    /* at most 64 */
    bool partial; /* if not, an unknown name in text is a mistake */
};

/* These return NULL if there is none. */
const ProtoSchemaField *proto_field_by_id(const ProtoSchema *schema, uint64_t id);
const ProtoSchemaField *proto_field_by_name(const ProtoSchema *schema, Bytes name);

/* Fails unless these are wire bytes that fit the schema and hold no unknown text. */
void proto_check(Arena *arena, Bytes message, const ProtoSchema *schema);

/* Wire bytes for text. A fault gives its line and column. */
Bytes proto_parse_text(Arena *arena, Bytes text, const ProtoSchema *schema);

/* Takes a message that was checked or parsed. Fails on a field that the schema cannot name. */
void proto_print_text(Text *text, Bytes message, const ProtoSchema *schema);

/* Reading a message that was checked or parsed. An absent field is zero or empty. */
int64_t proto_integer(Bytes message, int id);
Bytes proto_bytes(Bytes message, int id);
double proto_double(Bytes value);

/* Takes fields off the front of `message`, up to the next with this id. */
bool proto_take_bytes(Bytes *message, int id, Bytes *out);

typedef VEC(int64_t) ProtoIntegers;

/* Adds the values of a repeated field, packed or not. */
void proto_collect(Arena *arena, Bytes message, int id, ProtoIntegers *values);

#endif
