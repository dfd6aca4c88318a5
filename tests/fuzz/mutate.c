/* Random bytes seldom get past the container, and a new size seldom past the declared types. So
 * this changes one number of a type, an attribute or an op, and mends the lengths around it. A
 * declared type that no longer fits gets symbolic sizes, which the reader infers. */
#include "mutate.h"

#include "base/numbers.h"
#include "base/proto_writer.h"
#include "fuzz.h"
#include "reader/bytecode/bytecode.h"
#include "reader/bytecode/entries.h"

enum { SECTION_ENTRY_DATA = 2, SECTION_ENTRY_SIZES = 3, MAGIC_SIZE = 4 };

typedef struct {
    uint8_t *data;
    size_t size, room;
    uint64_t random;
    Bytecode *file;
} Mutation;

static uint64_t pick(Mutation *m, uint64_t count)
{
    m->random = hash_mix(m->random, 0x51ed);
    require_well_formed(m->file->mlir, count > 0, "there is nothing to pick");
    return (m->random >> 8) % count;
}

static int64_t near(Mutation *m, int64_t old)
{
    int64_t step = (int64_t)pick(m, 5) - 2;
    uint64_t power = UINT64_C(1) << pick(m, pick(m, 3) ? 12 : 64);
    const uint64_t kinds[] = {(uint64_t)old + step, pick(m, 6), pick(m, 70), power + step, -power};
    return (int64_t)kinds[pick(m, pick(m, 4) ? COUNT_OF(kinds) - 1 : COUNT_OF(kinds))];
}

static void put_varint(Text *to, uint64_t value)
{
    int size = 1;
    while (size <= 8 && value >> 7 * size)
        size++;
    uint64_t word = size > 8 ? value : (2 * value + 1) << (size - 1);
    proto_write_raw(to, (Bytes){(const uint8_t *)"", size > 8});
    proto_write_raw(to, (Bytes){(const uint8_t *)&word, MIN(size, 8)});
}

static void put_signed(Text *to, int64_t value)
{
    put_varint(to, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

static void put_between(Text *to, const uint8_t *start, const uint8_t *end)
{
    proto_write_raw(to, (Bytes){start, (size_t)(end - start)});
}

/* The attributes, and then the types. */
static Entry *entry_at(const Bytecode *file, int index)
{
    int type = index - file->attribute_count;
    return type < 0 ? &file->attributes[index] : &file->types[type];
}

static Bytes entries_section(Bytecode *file, int id, Bytes old_sizes)
{
    Text sizes = {.arena = file->mlir->arena}, data = {.arena = file->mlir->arena};
    Cursor c = cursor_over(file, old_sizes);
    for (int i = 0; i < 2; i++)
        put_varint(&sizes, take_varint(&c));
    for (int index = 0; index < file->attribute_count + file->type_count;) {
        put_varint(&sizes, take_varint(&c)); /* the dialect of a group */
        uint64_t count = take_varint(&c);
        for (put_varint(&sizes, count); count > 0; count--) {
            Bytes entry = entry_at(file, index++)->bytes;
            put_varint(&sizes, entry.size << 1 | (take_varint(&c) & 1));
            proto_write_raw(&data, entry);
        }
    }
    return proto_written(id == SECTION_ENTRY_SIZES ? &sizes : &data);
}

/* Writes the artifact again, with the entries that the file has now. */
static void rewrite(Mutation *m)
{
    Text to = {.arena = m->file->mlir->arena};
    Cursor c = cursor_over(m->file, (Bytes){m->data + MAGIC_SIZE, m->size - MAGIC_SIZE});
    while (take_byte(&c))
        continue;
    put_between(&to, m->data, c.at);
    Bytes sizes = {c.at, 0};
    while (c.at < c.end) {
        uint8_t id = take_byte(&c);
        Bytes section = take_blob(&c);
        if (id == SECTION_ENTRY_SIZES) {
            require_well_formed(m->file->mlir, !sizes.size, "a section comes twice");
            sizes = section;
        }
        if (id == SECTION_ENTRY_SIZES || id == SECTION_ENTRY_DATA)
            section = entries_section(m->file, id, sizes);
        proto_write_raw(&to, (Bytes){&id, 1});
        put_varint(&to, section.size);
        proto_write_raw(&to, section);
    }
    require_well_formed(m->file->mlir, (size_t)to.chars.count <= m->room, "there is no room");
    memcpy(m->data, to.chars.at, m->size = to.chars.count);
}

/* One whose first number is the code of this kind. The cursor is left after that. */
static Entry *pick_entry(Mutation *m, Entry *entries, int count, int kind, Cursor *c)
{
    for (int tries = 0; tries < 4 * count; tries++) {
        Entry *entry = &entries[pick(m, count)];
        if (open_entry(m->file, entry, c) == kind)
            return entry;
    }
    fail_malformed(m->file->mlir, "there is no such entry");
}

/* The sizes of an array's type, and the cursor after them. None for any other type. */
static Ints sizes_of(Mutation *m, const Entry *type, Cursor *c)
{
    bool is_array = open_entry(m->file, type, c) == TYPE_TENSOR;
    return is_array ? take_ints(c) : (Ints){0};
}

enum { EVERY_AXIS = -1 };

/* Where the size along `axis` is `*old`, or wherever if that is NULL. */
static void replace_size(Mutation *m, Entry *type, int axis, const int64_t *old, int64_t new)
{
    Cursor c;
    Ints sizes = sizes_of(m, type, &c);
    if (!sizes.count)
        return;
    Text to = {.arena = m->file->mlir->arena};
    put_varint(&to, TYPE_TENSOR >> 2);
    put_varint(&to, sizes.count);
    for (int d = 0; d < sizes.count; d++)
        put_signed(&to, (axis == EVERY_AXIS || axis == d) && (!old || *old == sizes.at[d])
                            ? new
                            : sizes.at[d]);
    put_between(&to, c.at, c.end);
    type->bytes = proto_written(&to);
}

/* In one type, or in all that have an axis of that size. */
static void change_size(Mutation *m)
{
    Cursor c;
    Entry *type = pick_entry(m, m->file->types, m->file->type_count, TYPE_TENSOR, &c);
    Ints sizes = take_ints(&c);
    int axis = (int)pick(m, sizes.count);
    int64_t new = near(m, sizes.at[axis]);
    if (pick(m, 3) == 0)
        replace_size(m, type, axis, NULL, new);
    else
        for (int i = 0; i < m->file->type_count; i++)
            replace_size(m, &m->file->types[i], EVERY_AXIS, &sizes.at[axis], new);
}

static void change_element(Mutation *m)
{
    Cursor c;
    pick_entry(m, m->file->types, m->file->type_count, TYPE_TENSOR, &c);
    take_ints(&c);
    Text to = {.arena = m->file->mlir->arena};
    put_varint(&to, pick(m, TYPE_BUFFER >> 2));
    m->file->types[take_type(&c)].bytes = proto_written(&to);
}

/* Strides, paddings and the like are constants of i64. */
static void change_constant(Mutation *m)
{
    Cursor c;
    pick_entry(m, m->file->attributes, m->file->attribute_count, VHLO_TENSOR, &c);
    take_type(&c);
    Bytes blob = take_blob(&c);
    size_t width = MIN(blob.size, sizeof(int64_t));
    uint8_t *at = (uint8_t *)blob.at + width * pick(m, blob.size / MAX(width, 1));
    int64_t number = 0;
    memcpy(&number, at, width);
    number = near(m, number);
    memcpy(at, &number, width);
}

static void change_entry(Mutation *m)
{
    const Bytecode *file = m->file;
    int index = (int)pick(m, file->attribute_count + file->type_count);
    Entry *entry =
        entry_at(file, pick(m, 2) ? index : file->attribute_count + (int)pick(m, file->type_count));
    Cursor c = cursor_over(m->file, entry->bytes);
    c.at += pick(m, entry->bytes.size);
    Text to = {.arena = file->mlir->arena};
    put_between(&to, entry->bytes.at, c.at);
    put_varint(&to, (uint64_t)near(m, (int64_t)take_varint(&c)));
    put_between(&to, c.at, c.end);
    entry->bytes = proto_written(&to);
}

/* An op's name, type, operand or attribute becomes one that is near it in its table. */
static void change_op(Mutation *m)
{
    const Bytecode *file = m->file;
    Bytes bytes = pick(m, 4) ? file->ir : file->properties[pick(m, file->properties_count)];
    uint8_t *at = (uint8_t *)bytes.at + pick(m, bytes.size);
    *at += 2 * (pick(m, 9) - 4);
}

static void mutate(Arena *arena, void *context)
{
    static void (*const changes[])(Mutation *) = {
        change_size,     change_size,  change_element, change_constant,
        change_constant, change_entry, change_op,      change_op,
    };
    Mutation *m = context;
    m->file = &decoder_of(decode_bytecode(arena, (Bytes){m->data, m->size}))->file;
    changes[pick(m, COUNT_OF(changes))](m);
    rewrite(m);
}

/* libFuzzer tries each mutation and then mutates it again, several times over. */
static struct {
    Bytes parent;   /* of the last mutation */
    uint64_t hash;  /* of that mutation */
    Error *refusal; /* of it, if it was refused */
} last;

static uint64_t hash_of(const uint8_t *data, size_t size)
{
    uint64_t hash = size;
    for (size_t i = 0; i < size; i++)
        hash = hash_mix(hash, data[i]);
    return hash;
}

void note_outcome(Error *refusal)
{
    error_free(last.refusal);
    last.refusal = refusal;
    if (refusal && refusal->code == ERROR_INTERNAL)
        report_fault(refusal->message);
}

/* Makes the sizes symbolic in the declared type that the refusal names. */
static void repair(Arena *arena, void *context)
{
    static const char lead[] = "is declared as ";
    Mutation *m = context;
    Decoder *d = decoder_of(decode_bytecode(arena, (Bytes){m->data, m->size}));
    m->file = &d->file;
    const char *named = strstr(last.refusal->message, lead);
    for (int i = 0; named && i < m->file->type_count; i++) {
        Entry *type = &m->file->types[i];
        Ints sizes = sizes_of(m, type, &(Cursor){0});
        if (!sizes.count || sizes.at[0] == INT64_MIN ||
            strcmp(type_string(arena, mlir_array_type(&d->mlir, &d->types[i])),
                   named + strlen(lead)) != 0)
            continue;
        replace_size(m, type, EVERY_AXIS, NULL, INT64_MIN);
        rewrite(m);
        return;
    }
    fail_malformed(m->file->mlir, "it is past repair");
}

static void change(Mutation *m, Bytes choices)
{
    uint64_t kind = m->random % 8;
    free((void *)last.parent.at);
    last.parent = (Bytes){memcpy(malloc(m->size + 1), m->data, m->size), m->size};
    if (kind == 0 || !accepted(arena_run(mutate, m)))
        m->size = LLVMFuzzerMutate(m->data, m->size, m->room);
    else if (kind == 1 && choices.at + choices.size <= m->data + m->size)
        m->data[choices.at - m->data + m->random % choices.size] =
            (uint8_t)(m->random >> 16 | 0x80);
}

/* To go on from what was refused would only be refused again. */
size_t mutate_artifact(uint8_t *data, size_t size, size_t room, unsigned seed, Bytes choices)
{
    Mutation m = {data, size, room, .random = hash_mix(1, seed)};
    bool was_refused = last.refusal && last.hash == hash_of(data, size) && last.parent.size <= room;
    if (!was_refused || !accepted(arena_run(repair, &m))) {
        if (was_refused)
            memcpy(data, last.parent.at, m.size = last.parent.size);
        change(&m, choices);
    }
    last.hash = hash_of(data, m.size);
    return m.size;
}
