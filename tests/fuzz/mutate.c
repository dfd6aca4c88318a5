/* Random bytes seldom get past the container, and a new size seldom past the declared types. So
 * this changes one number of a type, an attribute or an op, mends the lengths around it, and may
 * make the sizes of a type symbolic, which leaves them to the reader to infer. */
#include "mutate.h"

#include "base/numbers.h"
#include "base/proto_message.h"
#include "fuzz.h"
#include "reader/entries.h"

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
    require_well_formed(m->file, count > 0, "there is nothing to pick");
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
    Text sizes = {.arena = file->arena}, data = {.arena = file->arena};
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
    Text to = {.arena = m->file->arena};
    Cursor c = cursor_over(m->file, (Bytes){m->data + MAGIC_SIZE, m->size - MAGIC_SIZE});
    while (take_byte(&c))
        continue;
    put_between(&to, m->data, c.at);
    Bytes sizes = {c.at, 0};
    while (c.at < c.end) {
        uint8_t id = take_byte(&c);
        Bytes section = take_blob(&c);
        if (id == SECTION_ENTRY_SIZES) {
            require_well_formed(m->file, !sizes.size, "a section comes twice");
            sizes = section;
        }
        if (id == SECTION_ENTRY_SIZES || id == SECTION_ENTRY_DATA)
            section = entries_section(m->file, id, sizes);
        proto_write_raw(&to, (Bytes){&id, 1});
        put_varint(&to, section.size);
        proto_write_raw(&to, section);
    }
    require_well_formed(m->file, (size_t)to.chars.count <= m->room, "there is no room");
    memcpy(m->data, to.chars.at, m->size = to.chars.count);
}

/* One whose first number is the code of this kind. The cursor is left after that. */
static Entry *pick_entry(Mutation *m, Entry *entries, int count, int kind, Cursor *c)
{
    Decoder decoder = {.file = m->file};
    for (int tries = 0; tries < 4 * count; tries++) {
        Entry *entry = &entries[pick(m, count)];
        if (open_entry(&decoder, entry, c) == kind)
            return entry;
    }
    fail_malformed(m->file, "there is no such entry");
}

static void change_sizes(Mutation *m, bool to_symbolic)
{
    Cursor c;
    Entry *type = pick_entry(m, m->file->types, m->file->type_count, TYPE_TENSOR, &c);
    Text to = {.arena = m->file->arena};
    int rank = take_count(&c), changed = (int)pick(m, MAX(rank, 1));
    put_between(&to, type->bytes.at, c.at);
    for (int d = 0; d < rank; d++) {
        int64_t size = take_signed(&c);
        put_signed(&to, to_symbolic ? INT64_MIN : d == changed ? near(m, size) : size);
    }
    put_between(&to, c.at, c.end);
    type->bytes = proto_written(&to);
}

static void forget_sizes(Mutation *m)
{
    change_sizes(m, true);
}

static void change_size(Mutation *m)
{
    change_sizes(m, false);
}

/* An axis of one size is likely to be in several types. */
static void change_size_everywhere(Mutation *m)
{
    Cursor c;
    pick_entry(m, m->file->types, m->file->type_count, TYPE_TENSOR, &c);
    Ints picked = take_ints(&c);
    int64_t old = picked.at[pick(m, picked.count)], new = near(m, old);
    for (int i = 0; i < m->file->type_count; i++) {
        Entry *type = &m->file->types[i];
        if (open_entry(&(Decoder){.file = m->file}, type, &c) != TYPE_TENSOR)
            continue;
        Text to = {.arena = m->file->arena};
        int rank = take_count(&c);
        for (put_between(&to, type->bytes.at, c.at); rank > 0; rank--) {
            int64_t size = take_signed(&c);
            put_signed(&to, size == old ? new : size);
        }
        put_between(&to, c.at, c.end);
        type->bytes = proto_written(&to);
    }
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
    Text to = {.arena = file->arena};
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
        change_size,     change_size_everywhere, change_constant,
        change_constant, change_entry,           change_op,
        change_op,
    };
    Mutation *m = context;
    m->file = open_bytecode(arena, (Bytes){m->data, m->size});
    changes[pick(m, COUNT_OF(changes))](m);
    while (pick(m, 3) == 0)
        forget_sizes(m);
    rewrite(m);
}

size_t mutate_artifact(uint8_t *data, size_t size, size_t room, unsigned seed, Bytes choices)
{
    Mutation m = {data, size, room, .random = hash_mix(1, seed)};
    if (seed % 5 == 0 || !accepted(arena_run(mutate, &m)))
        return LLVMFuzzerMutate(data, size, room);
    if (seed % 5 == 1 && choices.at + choices.size <= data + m.size)
        data[choices.at - data + m.random % choices.size] = (uint8_t)(m.random >> 16 | 0x80);
    return m.size;
}
