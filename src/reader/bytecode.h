/* The container of MLIR bytecode: its numbers, tables and op headers, with every bound checked.
 * It knows nothing of what an attribute, a type or an op means. */
#ifndef SPRAT_READER_BYTECODE_H
#define SPRAT_READER_BYTECODE_H

#include "base/bytes.h"
#include "tensor/ir.h"

enum { NO_ENTRY = -1 };

typedef enum {
    DIALECT_OTHER,
    DIALECT_BUILTIN,
    DIALECT_VHLO,
    DIALECT_SDY,
    DIALECT_STABLEHLO,
    DIALECT_COUNT,
} Dialect;

/* An attribute or a type, still encoded. One that is stored as text is of DIALECT_OTHER. */
typedef struct {
    Bytes bytes;
    Dialect dialect;
} Entry;

typedef struct {
    const char *dialect_name, *name;
    Dialect dialect;
} OpName;

typedef struct {
    Arena *arena;
    Bytes whole; /* less than INT_MAX */
    int string_count, op_name_count, attribute_count, type_count, properties_count;
    const char **strings; /* adjacent in memory; one more entry marks the end of the last */
    OpName *op_names;
    Entry *attributes, *types;
    Bytes *properties;
    Bytes ir;

    /* What is being read, for errors. Either may be NULL. */
    const OpName *current_op;
    const Location *current_location;
} Bytecode;

typedef struct {
    Bytecode *file;
    const uint8_t *at, *end;
} Cursor;

/* Numbers that have been skipped, to be read later. */
typedef struct {
    Cursor cursor;
    int count;
} Run;

/* An op up to its regions. Its numbers are indices into the tables of the file. */
typedef struct {
    int name, location, dictionary;
    Cursor properties;
    Run result_types, operands;
    int region_count;
    bool isolated;       /* its regions number their values from 0, */
    Cursor region_bytes; /* and are here; other regions follow the header */
} OpHeader;

/* A region of one block, up to its ops. */
typedef struct {
    int value_count, op_count;
    Run arguments; /* for take_argument_type */
} RegionHeader;

Bytecode *open_bytecode(Arena *arena, Bytes bytes);

/* Ends the compile with "file:line: op: message". */
_Noreturn void bytecode_fail(const Bytecode *file, ErrorCode code, const char *format, ...)
    PRINTF_LIKE(3, 4);
_Noreturn void fail_malformed(const Bytecode *file, const char *fault);

static inline void require_well_formed(const Bytecode *file, bool condition, const char *fault)
{
    if (!condition)
        fail_malformed(file, fault);
}

static inline Cursor cursor_over(Bytecode *file, Bytes bytes)
{
    return (Cursor){file, bytes.at, bytes.at + bytes.size};
}

static inline uint8_t take_byte(Cursor *c)
{
    require_well_formed(c->file, c->at < c->end, "it ends too soon");
    return *c->at++;
}

uint64_t take_long_varint(Cursor *c, uint8_t first);

static inline uint64_t take_varint(Cursor *c)
{
    uint8_t first = take_byte(c);
    if (first & 1)
        return first >> 1;
    return first & 2 ? (uint64_t)take_byte(c) << 6 | first >> 2 : take_long_varint(c, first);
}

static inline int checked_index(const Bytecode *file, uint64_t index, int count)
{
    require_well_formed(file, index < (uint64_t)count, "an index is out of range");
    return (int)index;
}

static inline int take_attribute(Cursor *c)
{
    return checked_index(c->file, take_varint(c), c->file->attribute_count);
}

static inline int take_type(Cursor *c)
{
    return checked_index(c->file, take_varint(c), c->file->type_count);
}

int take_optional_attribute(Cursor *c); /* or NO_ENTRY */
int64_t take_signed(Cursor *c);
Ints take_ints(Cursor *c); /* a counted list of signed numbers */
const char *take_string(Cursor *c);
Bytes take_sized_string(Cursor *c); /* it may hold NULs, and one follows it */
Bytes take_blob(Cursor *c);

/* The number of items that follow, each of which takes at least a byte. */
int take_count(Cursor *c);

void take_op_header(Cursor *c, OpHeader *op);
RegionHeader take_region_header(Cursor *c);
int take_argument_type(Cursor *c);
int take_argument_location(Cursor *c); /* or NO_ENTRY */

/* The attribute at `position` among the op's declared ones, in the order of their names. */
int op_property(const OpHeader *op, int position);

#endif
