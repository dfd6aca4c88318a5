/* Translates collectives, and the ops by which a device learns its number. */
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "reader/translators.h"

/* A collective's row gives these as its attributes. The last is empty for ops that lack it. */
enum { ROW_CHANNEL, ROW_DIM, ROW_CONCAT_DIM, ROW_GLOBAL_IDS };

enum { PADDING = -1 };

/* A table of replicas, partitions or devices, a group to a row, less its padding. */
typedef struct {
    int64_t *ids;
    int count, size;
    bool is_ragged;
} Groups;

/* How many of the things that the op's groups name there are. Since the replicas or the partitions
 * number one, this is 1, or else they are the devices. */
static int id_count(const Translation *t)
{
    Ints global = t->attrs[ROW_GLOBAL_IDS];
    if (t->attrs[ROW_CHANNEL].count != 1 || t->attrs[ROW_CHANNEL].at[0] <= 0)
        return t->devices->replicas;
    if (global.count == 0)
        return t->devices->partitions;
    return global.at[0] ? t->devices->count : t->devices->replicas;
}

/* Whether a group of replicas takes in all their partitions. */
static bool spans_partitions(const Translation *t)
{
    Ints channel = t->attrs[ROW_CHANNEL], global = t->attrs[ROW_GLOBAL_IDS];
    return channel.count == 1 && channel.at[0] > 0 && global.count == 1 && !global.at[0];
}

static int groups_property(Opcode code)
{
    return code == OP_ALL_GATHER || code == OP_ALL_TO_ALL ? 2 : 1;
}

static Groups read_groups(Translation *t)
{
    const Bytecode *file = t->decoder->file;
    TensorAttribute table =
        decode_tensor(t->decoder, op_property(t->header, groups_property(t->spec.code)));
    require_well_formed(file,
                        table.type.element == ELEMENT_I64 &&
                            (table.type.rank == 2 || table.type.count == 0) &&
                            table.type.count <= 2 * (int64_t)MAX_DEVICES,
                        "its groups are not a table of devices");
    int limit = id_count(t), width = table.type.count ? (int)table.type.dims[1] : 0;
    Groups groups = {NEW_ARRAY(file->arena, int64_t, table.type.count), 0, 0, false};
    for (int at = 0; at < table.type.count;) {
        int first = groups.count;
        for (int end = at + width; at < end; at++) {
            int64_t id = 0;
            memcpy(&id, (const char *)table.data + (table.is_splat ? 0 : at * sizeof id),
                   sizeof id);
            if (id < PADDING || id >= limit)
                bytecode_fail(file, ERROR_INVALID_ARGUMENT,
                              "it names device %" PRId64 ", but there are only %d to choose from",
                              id, limit);
            if (id != PADDING)
                groups.ids[groups.count++] = id;
        }
        groups.is_ragged |= groups.size > 0 && groups.count - first != groups.size;
        groups.size = MAX(groups.size, groups.count - first);
    }
    return groups;
}

static Groups all_devices(Translation *t)
{
    int count = t->devices->count;
    Groups groups = {NEW_ARRAY(t->builder->arena, int64_t, count), count, count, false};
    for (int i = 0; i < count; i++)
        groups.ids[i] = i;
    return groups;
}

/* Among every `step`th of the ids from `first` on. */
static void require_distinct(const Translation *t, Groups groups, int first, int step)
{
    bool *is_named = NEW_ARRAY(t->builder->arena, bool, t->devices->count);
    for (int i = first; i < groups.count; i += step) {
        if (is_named[groups.ids[i]])
            bytecode_fail(t->decoder->file, ERROR_INVALID_ARGUMENT,
                          "it names device %" PRId64 " twice", groups.ids[i]);
        is_named[groups.ids[i]] = true;
    }
}

static void check_groups(const Translation *t, Groups groups)
{
    const Bytecode *file = t->decoder->file;
    if (t->spec.code == OP_PERMUTE) {
        require_well_formed(file, groups.size == 2 && !groups.is_ragged,
                            "its sources and targets are not in pairs");
        require_distinct(t, groups, 0, 2);
        require_distinct(t, groups, 1, 2);
        return;
    }
    if (groups.is_ragged)
        bytecode_fail(file, ERROR_UNIMPLEMENTED, "groups of different sizes are not supported");
    require_distinct(t, groups, 0, 1);
    if (t->spec.code != OP_COLLECTIVE_BROADCAST && groups.count != t->devices->count)
        bytecode_fail(file, ERROR_INVALID_ARGUMENT, "its groups hold %d of the %d devices",
                      groups.count, t->devices->count);
}

/* A reduction may give a wider type than it takes. */
static Value *widened_operand(Translation *t, int index)
{
    Value *x = t->operands.at[index];
    if (t->region_count == 0)
        return x;
    return build_convert(t->builder, x, declared_type(t, index).element);
}

static void build_collectives(Translation *t, Groups groups)
{
    check_groups(t, groups);
    int64_t size = groups.size;
    const Ints attrs[] = {[COLLECTIVE_GROUPS] = {groups.ids, groups.count},
                          [COLLECTIVE_GROUP_SIZE] = {&size, 1},
                          [COLLECTIVE_DIM] = t->attrs[ROW_DIM],
                          [COLLECTIVE_CONCAT_DIM] = t->attrs[ROW_CONCAT_DIM]};
    for (int i = 0; i < t->operands.count; i++) {
        Value *x = widened_operand(t, i);
        OpSpec spec = {.code = t->spec.code,
                       .operand_count = 1,
                       .operands = &x,
                       .region_count = t->region_count > 0,
                       .regions = t->region_count > 0 ? &t->regions[i] : NULL,
                       .attr_count = COLLECTIVE_DIM + (attrs[COLLECTIVE_DIM].count > 0) +
                                     (attrs[COLLECTIVE_CONCAT_DIM].count > 0),
                       .attrs = attrs};
        add_result(t, build_op(t->builder, &spec)->results);
    }
}

void translate_collective(Translation *t)
{
    require_arrays(t, t->operands.count);
    Groups groups = read_groups(t);
    bool is_alone = id_count(t) == 1 && !(spans_partitions(t) && t->devices->count > 1);
    if (is_alone)
        for (int i = 0; i < t->operands.count; i++)
            add_result(t, widened_operand(t, i));
    else
        build_collectives(t, groups.count == 0 || id_count(t) == 1 ? all_devices(t) : groups);
}

/* A device that nothing is sent to gets zeros. */
void translate_collective_transfer(Translation *t)
{
    Value *x = require_arrays(t, 1)[0];
    Groups groups = read_groups(t);
    if (groups.count == 0)
        add_result(t, build_spread(t, build_zero(t, x->type.element), 0, x->type));
    else if (id_count(t) == 1)
        add_result(t, x);
    else
        build_collectives(t, groups);
}

static void add_number_among(Translation *t, int count)
{
    add_result(t, count == 1 ? build_integer(t->builder, ELEMENT_U32, 0)
                             : build_op(t->builder, &(OpSpec){.code = OP_PARTITION_ID})->results);
}

void translate_partition_id(Translation *t)
{
    add_number_among(t, t->devices->partitions);
}

void translate_replica_id(Translation *t)
{
    add_number_among(t, t->devices->replicas);
}
