/* Splits MLIR bytecode into its tables, and reads the headers of ops and regions. */
#include "reader/bytecode/container.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/numbers.h"

enum { BYTECODE_VERSION = 6 };

enum {
    SECTION_STRINGS,
    SECTION_DIALECTS,
    SECTION_ENTRY_DATA,
    SECTION_ENTRY_SIZES,
    SECTION_IR,
    SECTION_RESOURCES,
    SECTION_RESOURCE_OFFSETS,
    SECTION_DIALECT_VERSION,
    SECTION_PROPERTIES,
    SECTION_COUNT,
    SECTION_IS_ALIGNED = 0x80,
};

static Bytes take_bytes(Cursor *c, uint64_t size)
{
    require_well_formed(c->file->mlir, size <= (uint64_t)(c->end - c->at), "it ends too soon");
    c->at += size;
    return (Bytes){c->at - size, size};
}

uint64_t take_long_varint(Cursor *c, uint8_t first)
{
    int more = first ? __builtin_ctz(first) : 8;
    Bytes bytes = take_bytes(c, (uint64_t)more);
    uint64_t rest = 0;
    for (int i = 0; i < more; i++)
        rest |= (uint64_t)bytes.at[i] << 8 * i;
    return first ? rest << (7 - more) | first >> (more + 1) : rest;
}

int64_t take_signed(Cursor *c)
{
    uint64_t zigzag = take_varint(c);
    return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

static uint64_t take_flagged(Cursor *c, bool *flag)
{
    uint64_t number = take_varint(c);
    *flag = number & 1;
    return number >> 1;
}

int take_optional_attribute(Cursor *c)
{
    bool is_present = false;
    uint64_t index = take_flagged(c, &is_present);
    return is_present ? checked_index(c->file->mlir, index, c->file->attribute_count) : NO_ENTRY;
}

static int checked_count(const Cursor *c, uint64_t count)
{
    require_well_formed(c->file->mlir, count <= (uint64_t)(c->end - c->at),
                        "a list is longer than its bytes");
    return (int)count;
}

Ints take_ints(Cursor *c)
{
    int count = take_count(c);
    int64_t *numbers = NEW_ARRAY(c->file->mlir->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        numbers[i] = take_signed(c);
    return (Ints){numbers, count};
}

static const char *string_at(const Bytecode *file, uint64_t index)
{
    return file->strings[checked_index(file->mlir, index, file->string_count)];
}

const char *take_string(Cursor *c)
{
    return string_at(c->file, take_varint(c));
}

Bytes take_sized_string(Cursor *c)
{
    const char **string =
        &c->file->strings[checked_index(c->file->mlir, take_varint(c), c->file->string_count)];
    return (Bytes){(const uint8_t *)string[0], (size_t)(string[1] - string[0]) - 1};
}

Bytes take_blob(Cursor *c)
{
    uint64_t size = take_varint(c);
    return take_bytes(c, size);
}

static Cursor take_section(Cursor *c, int *id)
{
    uint8_t first = take_byte(c);
    uint64_t size = take_varint(c);
    if (first & SECTION_IS_ALIGNED) {
        uint64_t alignment = take_varint(c);
        require_well_formed(c->file->mlir, alignment > 0, "a section has no alignment");
        take_bytes(c, -(uint64_t)(c->at - c->file->whole.at) % alignment);
    }
    *id = first & ~SECTION_IS_ALIGNED;
    return cursor_over(c->file, take_bytes(c, size));
}

static Cursor take_nested_section(Cursor *c, int expected_id)
{
    int id = 0;
    Cursor section = take_section(c, &id);
    require_well_formed(c->file->mlir, id == expected_id, "a section is out of place");
    return section;
}

/* The sizes come last string first, so the strings are cut off the end. */
static void read_strings(Bytecode *file, Cursor c)
{
    file->string_count = take_count(&c);
    file->strings = NEW_ARRAY(file->mlir->arena, const char *, file->string_count + 1);
    file->strings[file->string_count] = (const char *)c.end;
    for (int i = file->string_count - 1; i >= 0; i--) {
        int size = take_count(&c);
        require_well_formed(file->mlir, size > 0 && c.end[-1] == '\0', "a string has no end");
        c.end -= size;
        file->strings[i] = (const char *)c.end;
    }
}

static Dialect dialect_named(const char *name)
{
    static const char *const names[] = {[DIALECT_BUILTIN] = "builtin",
                                        [DIALECT_VHLO] = "vhlo",
                                        [DIALECT_SDY] = "sdy",
                                        [DIALECT_STABLEHLO] = "stablehlo"};
    for (int dialect = DIALECT_BUILTIN; dialect < COUNT_OF(names); dialect++)
        if (strcmp(name, names[dialect]) == 0)
            return dialect;
    return DIALECT_OTHER;
}

typedef struct {
    const char **names;
    int count;
} Dialects;

static Dialects take_dialects(Cursor *c)
{
    Dialects dialects = {.count = take_count(c)};
    dialects.names = NEW_ARRAY(c->file->mlir->arena, const char *, dialects.count);
    for (int i = 0; i < dialects.count; i++) {
        bool has_version = false;
        dialects.names[i] = string_at(c->file, take_flagged(c, &has_version));
        if (has_version)
            take_nested_section(c, SECTION_DIALECT_VERSION);
    }
    return dialects;
}

/* Op names and entries come in groups of one dialect. Returns the size of the group. */
static int take_group(Cursor *c, Dialects dialects, int room, const char **dialect_name)
{
    *dialect_name = dialects.names[checked_index(c->file->mlir, take_varint(c), dialects.count)];
    return checked_index(c->file->mlir, take_varint(c), room + 1);
}

static void read_op_names(Bytecode *file, Cursor c, Dialects dialects)
{
    file->op_name_count = take_count(&c);
    file->op_names = NEW_ARRAY(file->mlir->arena, OpName, file->op_name_count);
    for (int i = 0; i < file->op_name_count;) {
        const char *dialect_name = NULL;
        int end = i + take_group(&c, dialects, file->op_name_count - i, &dialect_name);
        Dialect dialect = dialect_named(dialect_name);
        for (; i < end; i++)
            file->op_names[i] =
                (OpName){dialect_name, string_at(file, take_varint(&c) >> 1), dialect};
    }
}

static Entry *take_entries(Cursor *sizes, Cursor *data, Dialects dialects, int count)
{
    Entry *entries = arena_uninitialized(sizes->file->mlir->arena, (size_t)count * sizeof *entries);
    for (int i = 0; i < count;) {
        const char *dialect_name = NULL;
        int end = i + take_group(sizes, dialects, count - i, &dialect_name);
        Dialect dialect = dialect_named(dialect_name);
        for (; i < end; i++) {
            bool is_binary = false;
            entries[i].bytes = take_bytes(data, take_flagged(sizes, &is_binary));
            entries[i].dialect = is_binary ? dialect : DIALECT_OTHER;
        }
    }
    return entries;
}

static void read_entries(Bytecode *file, Cursor sizes, Cursor data, Dialects dialects)
{
    file->attribute_count = take_count(&sizes);
    file->type_count = take_count(&sizes);
    file->attributes = take_entries(&sizes, &data, dialects, file->attribute_count);
    file->types = take_entries(&sizes, &data, dialects, file->type_count);
}

static void read_properties(Bytecode *file, Cursor c)
{
    file->properties_count = take_count(&c);
    file->properties = NEW_ARRAY(file->mlir->arena, Bytes, file->properties_count);
    for (int i = 0; i < file->properties_count; i++)
        file->properties[i] = take_blob(&c);
}

static Cursor skip_preamble(const Bytecode *file, Bytes bytes)
{
    static const uint8_t magic[] = {'M', 'L', 0xef, 'R'};
    if (bytes.size == 0)
        mlir_fail(file->mlir, ERROR_INVALID_ARGUMENT, "the program is empty");
    if (bytes.size < sizeof magic || memcmp(bytes.at, magic, sizeof magic) != 0)
        mlir_fail(file->mlir, ERROR_INVALID_ARGUMENT,
                  "the program is not MLIR bytecode; expected a portable StableHLO artifact");
    if (bytes.size >= INT_MAX)
        mlir_fail(file->mlir, ERROR_RESOURCE_EXHAUSTED,
                  "the program takes 2 GiB or more; pass its large arrays as arguments");
    Cursor c = cursor_over(file, bytes);
    take_bytes(&c, sizeof magic);
    uint64_t version = take_varint(&c);
    if (version != BYTECODE_VERSION)
        mlir_fail(file->mlir, ERROR_UNIMPLEMENTED,
                  "the program is MLIR bytecode of version %" PRIu64 ", expected %d", version,
                  BYTECODE_VERSION);
    while (take_byte(&c) != '\0') /* the producer's name */
        continue;
    return c;
}

void open_bytecode(Bytecode *file, MlirModule *mlir, Bytes bytes)
{
    *file = (Bytecode){mlir, .whole = bytes};
    Cursor c = skip_preamble(file, bytes);

    /* A missing section is an empty one, which fails when it is read. */
    Cursor sections[SECTION_COUNT];
    for (int id = 0; id < SECTION_COUNT; id++)
        sections[id] = (Cursor){file, c.end, c.end};
    while (c.at < c.end) {
        int id = 0;
        Cursor section = take_section(&c, &id);
        sections[checked_index(file->mlir, (uint64_t)id, SECTION_COUNT)] = section;
    }

    read_strings(file, sections[SECTION_STRINGS]);
    Dialects dialects = take_dialects(&sections[SECTION_DIALECTS]);
    read_op_names(file, sections[SECTION_DIALECTS], dialects);
    read_entries(file, sections[SECTION_ENTRY_SIZES], sections[SECTION_ENTRY_DATA], dialects);
    read_properties(file, sections[SECTION_PROPERTIES]);
    Cursor ir = sections[SECTION_IR];
    file->ir = (Bytes){ir.at, (size_t)(ir.end - ir.at)};
}

static void skip_varints(Cursor *c, int count)
{
    for (int i = 0; i < count; i++)
        take_varint(c);
}

/* Skips a counted list, and returns its length. */
static int skip_list(Cursor *c)
{
    int count = take_count(c);
    skip_varints(c, count);
    return count;
}

/* The order of a value's uses has no bearing on what the program computes. */
static void skip_use_orders(Cursor *c, int value_count)
{
    int count = value_count > 1 ? take_count(c) : 1;
    for (int i = 0; i < count; i++) {
        if (value_count > 1)
            take_varint(c);
        uint64_t length = take_varint(c) >> 1;
        skip_varints(c, checked_count(c, length));
    }
}

void take_op_end(Cursor *c, OpHeader *op, int result_count)
{
    require_well_formed(c->file->mlir, !(op->flags & HAS_SUCCESSORS), "an op branches to a block");
    if (op->flags & HAS_USE_ORDERS)
        skip_use_orders(c, result_count);
    if (op->flags & HAS_REGIONS) {
        uint64_t count = take_flagged(c, &op->is_isolated);
        op->region_count = checked_count(c, count);
    }
    if (op->is_isolated)
        op->region_bytes = take_nested_section(c, SECTION_IR);
}

OpHeader take_op_header(Cursor *c)
{
    OpHeader op;
    take_op_start(c, &op);
    int result_count = op.flags & HAS_RESULTS ? skip_list(c) : 0;
    if (op.flags & HAS_OPERANDS)
        skip_list(c);
    take_op_end(c, &op, result_count);
    return op;
}

Cursor open_properties(const Bytecode *file, int properties)
{
    return cursor_over(file, properties == NO_ENTRY ? (Bytes){file->ir.at, 0}
                                                    : file->properties[properties]);
}

int take_argument(Cursor *c, int *location)
{
    bool has_location = false;
    uint64_t type = take_flagged(c, &has_location);
    *location = has_location ? take_attribute(c) : NO_ENTRY;
    return checked_index(c->file->mlir, type, c->file->type_count);
}

RegionHeader take_region_header(Cursor *c)
{
    require_well_formed(c->file->mlir, take_varint(c) == 1,
                        "a region does not have exactly one block");
    RegionHeader region = {.value_count = take_count(c)};
    bool has_arguments = false;
    uint64_t op_count = take_flagged(c, &has_arguments);
    region.op_count = checked_count(c, op_count);
    if (!has_arguments)
        return region;

    region.argument_count = take_count(c);
    region.arguments = *c;
    for (int i = 0; i < region.argument_count; i++)
        if (take_varint(c) & 1) /* a location follows the type */
            take_varint(c);
    if (take_byte(c))
        skip_use_orders(c, region.argument_count);
    return region;
}
