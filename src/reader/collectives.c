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
    int count, size; /* of all the ids, and of the largest group */
    int64_t *sizes;  /* if the groups differ in size, that of each device's; else NULL */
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

static Groups read_groups(Translation *t, int property)
{
    const Bytecode *file = t->decoder->file;
    TensorAttribute table = decode_groups(t->devices, op_property(t->header, property));
    require_well_formed(file,
                        table.type.element == ELEMENT_I64 &&
                            (table.type.rank == 2 || table.type.count == 0) &&
                            table.type.count <= 2 * (int64_t)MAX_DEVICES,
                        "its groups are not a table of devices");
    int limit = id_count(t), width = table.type.count ? (int)table.type.dims[1] : 0;
    Groups groups = {NEW_ARRAY(file->arena, int64_t, table.type.count), 0, 0, NULL};
    int64_t *sizes = NEW_ARRAY(file->arena, int64_t, limit);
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
        for (int i = first; i < groups.count; i++)
            sizes[groups.ids[i]] = groups.count - first;
        if (groups.size > 0 && groups.count - first != groups.size)
            groups.sizes = sizes;
        groups.size = MAX(groups.size, groups.count - first);
    }
    return groups;
}

static Groups all_devices(Translation *t)
{
    int count = t->devices->count;
    Groups groups = {NEW_ARRAY(t->builder->arena, int64_t, count), count, count, NULL};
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
        require_well_formed(file, groups.size == 2 && !groups.sizes,
                            "its sources and targets are not in pairs");
        require_distinct(t, groups, 0, 2);
        require_distinct(t, groups, 1, 2);
        return;
    }
    if (groups.sizes && t->spec.code != OP_ALL_REDUCE)
        bytecode_fail(file, ERROR_INVALID_ARGUMENT, "its groups differ in size");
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

static Value *copy_of(Value *value, const Block *original, Value *const *copies)
{
    return value->block == original ? copies[value->id - original->arguments[0].id] : value;
}

/* The op's region, which combines two scalars. Each op that it becomes needs its own. */
static Block *copy_combiner(Translation *t)
{
    Builder *builder = t->builder;
    const Block *original = t->regions[0];
    require_well_formed(t->decoder->file,
                        original->argument_count == 2 && original->yield_count == 1,
                        "its region does not combine two values");
    const Value *first = original->arguments;
    Value **copies = NEW_ARRAY(builder->arena, Value *, builder->function->value_count - first->id);
    Block *outer = builder->block;
    Block *region = builder->block =
        new_region(builder, 2, (TensorType[]){first[0].type, first[1].type});
    copies[0] = &region->arguments[0];
    copies[1] = &region->arguments[1];
    for (int i = 0; i < original->ops.count; i++) {
        const Op *op = original->ops.at[i];
        if (op->region_count > 0)
            bytecode_fail(t->decoder->file, ERROR_UNIMPLEMENTED,
                          "a region inside that of a reduction over several arrays or uneven "
                          "groups is not supported");
        Value **operands = NEW_ARRAY(builder->arena, Value *, op->operand_count);
        for (int k = 0; k < op->operand_count; k++)
            operands[k] = copy_of(op->operands[k], original, copies);
        OpSpec spec = spec_of(op);
        spec.operands = operands;
        Op *copy = build_op(builder, &spec);
        for (int k = 0; k < op->result_count; k++)
            copies[op->results[k].id - first->id] = &copy->results[k];
    }
    set_yields(builder, region, 1, (Value *[]){copy_of(original->yields[0], original, copies)});
    builder->block = outer;
    return region;
}

static Value *build_collective(Translation *t, Value *x, Ints ids, int64_t size, bool is_first)
{
    const Ints attrs[] = {[COLLECTIVE_GROUPS] = ids,
                          [COLLECTIVE_GROUP_SIZE] = {&size, 1},
                          [COLLECTIVE_DIM] = t->attrs[ROW_DIM],
                          [COLLECTIVE_CONCAT_DIM] = t->attrs[ROW_CONCAT_DIM]};
    bool is_copy = t->region_count == 1 && !is_first;
    OpSpec spec = {.code = t->spec.code,
                   .operand_count = 1,
                   .operands = &x,
                   .region_count = t->region_count,
                   .regions = is_copy ? (Block *[]){copy_combiner(t)} : t->regions,
                   .attr_count = COLLECTIVE_DIM + (attrs[COLLECTIVE_DIM].count > 0) +
                                 (attrs[COLLECTIVE_CONCAT_DIM].count > 0),
                   .attrs = attrs};
    return build_op(t->builder, &spec)->results;
}

static Value *build_device_number(Translation *t)
{
    return build_op(t->builder, &(OpSpec){.code = OP_PARTITION_ID})->results;
}

static Value *build_own_group_size(Translation *t, Groups groups)
{
    int64_t count = t->devices->count;
    OpSpec table = {.code = OP_CONSTANT,
                    .data = groups.sizes,
                    .type = tensor_type(t->builder->arena, ELEMENT_I64, 1, &count)};
    Value *sizes = build_op(t->builder, &table)->results;
    return gather_along(t, sizes, build_device_number(t), 0, 0);
}

/* An all-reduce for each size of group, of which a device keeps the one that it is in. */
static Value *build_uneven_reduction(Translation *t, Value *x, Groups groups, bool is_first)
{
    Builder *builder = t->builder;
    Value *own_size = build_own_group_size(t, groups), *result = x;
    int64_t *ids = NEW_ARRAY(builder->arena, int64_t, groups.count);
    bool *is_done = NEW_ARRAY(builder->arena, bool, groups.size + 1);
    for (int first = 0; first < groups.count; first++) {
        int64_t size = groups.sizes[groups.ids[first]];
        if (is_done[size])
            continue;
        is_done[size] = true;
        int count = 0;
        for (int i = first; i < groups.count; i++)
            if (groups.sizes[groups.ids[i]] == size)
                ids[count++] = groups.ids[i];
        Value *reduced = build_collective(t, x, (Ints){ids, count}, size, is_first && first == 0);
        Value *is_own = build_compare(builder, DIRECTION_EQ, own_size,
                                      build_integer(builder, ELEMENT_I64, size));
        result = build_select(builder, is_own, reduced, result);
    }
    return result;
}

static void build_collectives(Translation *t, Groups groups)
{
    check_groups(t, groups);
    for (int i = 0; i < t->operands.count; i++) {
        Value *x = widened_operand(t, i);
        add_result(t, groups.sizes ? build_uneven_reduction(t, x, groups, i == 0)
                                   : build_collective(t, x, (Ints){groups.ids, groups.count},
                                                      groups.size, i == 0));
    }
}

void translate_collective(Translation *t)
{
    require_arrays(t, t->operands.count);
    Groups groups = read_groups(t, groups_property(t->spec.code));
    bool is_alone = id_count(t) == 1 && !(spans_partitions(t) && t->devices->count > 1);
    if (is_alone)
        for (int i = 0; i < t->operands.count; i++)
            add_result(t, widened_operand(t, i));
    else
        build_collectives(t, groups.count == 0 || id_count(t) == 1 ? all_devices(t) : groups);
}

/* A device that nothing is sent to gets zeros. */
static void build_transfers(Translation *t, Groups groups)
{
    Value **operands = require_arrays(t, t->operands.count);
    if (groups.count > 0 && id_count(t) > 1) {
        build_collectives(t, groups);
        return;
    }
    for (int i = 0; i < t->operands.count; i++) {
        Value *x = operands[i];
        add_result(t,
                   groups.count ? x : build_spread(t, build_zero(t, x->type.element), 0, x->type));
    }
}

void translate_collective_transfer(Translation *t)
{
    require_arrays(t, 1);
    build_transfers(t, read_groups(t, groups_property(t->spec.code)));
}

/* Version 2 takes several arrays. */
void translate_collective_broadcast(Translation *t)
{
    enum { CHANNEL, HAS_DYNAMIC_ROOT, GROUPS };
    if (property_number(t, HAS_DYNAMIC_ROOT))
        bytecode_fail(t->decoder->file, ERROR_UNIMPLEMENTED, "a dynamic root is not supported");
    build_transfers(t, read_groups(t, GROUPS));
}

static void add_number_among(Translation *t, int count)
{
    add_result(t, count == 1 ? build_integer(t->builder, ELEMENT_U32, 0) : build_device_number(t));
}

void translate_partition_id(Translation *t)
{
    add_number_among(t, t->devices->partitions);
}

void translate_replica_id(Translation *t)
{
    add_number_among(t, t->devices->replicas);
}
