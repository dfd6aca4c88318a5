/* Partitions blocks, loops, branches, calls and manual regions. Whatever crosses their borders is
 * sharded as its hint says. */
#include "passes/partition/partitioner.h"

void partition_ops(Partitioner *p, const Block *old)
{
    const Location *outer = p->builder.location;
    for (int i = 0; i < old->ops.count; i++) {
        p->builder.location = old->ops.at[i]->location;
        p->partition_op(p, old->ops.at[i]);
    }
    p->builder.location = outer;
}

static ArraySharding *all_unsharded(Arena *arena, const Value *values, int count)
{
    ArraySharding *shardings = NEW_ARRAY(arena, ArraySharding, count);
    for (int i = 0; i < count; i++)
        shardings[i] = unsharded(arena, values[i].type.rank);
    return shardings;
}

/* Starts a region that takes shards of the old arguments, and leaves the builder in it. */
static Block *begin_region(Partitioner *p, const Block *old, const ArraySharding *shardings)
{
    TensorType *types = NEW_ARRAY(p->builder.arena, TensorType, old->argument_count);
    for (int i = 0; i < old->argument_count; i++)
        types[i] = shard_type(p->table, old->arguments[i].type, shardings[i]);
    Block *region = p->builder.block = new_region(&p->builder, old->argument_count, types);
    for (int i = 0; i < old->argument_count; i++)
        bind_shard(p, &old->arguments[i], &region->arguments[i], shardings[i]);
    return region;
}

/* Fills the current block from an old one. If `shardings` is NULL, it yields whole values. */
static void fill_region(Partitioner *p, const Block *old, const ArraySharding *shardings)
{
    partition_ops(p, old);
    Value **yields = NEW_ARRAY(p->builder.arena, Value *, old->yield_count);
    for (int i = 0; i < old->yield_count; i++)
        yields[i] =
            shardings ? shard_as(p, old->yields[i], shardings[i]) : whole_value(p, old->yields[i]);
    set_yields(&p->builder, p->builder.block, old->yield_count, yields);
}

Block *partition_scalar_region(Partitioner *p, const Op *op, int index)
{
    const Block *old = op->regions[index];
    Block *outer = p->builder.block;
    Scope scope = p->scope;
    p->scope = region_scope(p->propagation, op, scope);
    Block *region =
        begin_region(p, old, all_unsharded(p->builder.arena, old->arguments, old->argument_count));
    fill_region(p, old, NULL);
    p->builder.block = outer;
    p->scope = scope;
    return region;
}

static void build_control(Partitioner *p, const Op *op, OpSpec spec, const ArraySharding *shardings)
{
    Op *built = build_op(&p->builder, &spec);
    for (int i = 0; i < op->result_count; i++)
        bind_shard(p, &op->results[i], &built->results[i], shardings[i]);
}

typedef struct {
    int first_carry;          /* among the arguments of a region */
    ArraySharding *shardings; /* of those arguments */
    /* For a carry that never changes, its shards outside the loop. The body uses those, so that any
     * resharding happens once, before the loop. */
    Shard **invariants;
} ShardedLoop;

static Block *partition_loop_region(Partitioner *p, const Op *op, int index,
                                    const ShardedLoop *loop)
{
    const Block *old = op->regions[index];
    Block *outer = p->builder.block, *region = begin_region(p, old, loop->shardings);
    bool is_body = index == op->region_count - 1;
    for (int i = 0; i < op->result_count; i++)
        if (loop->invariants[i])
            p->shards[old->arguments[loop->first_carry + i].id] = loop->invariants[i];
    fill_region(p, old, is_body ? loop->shardings + loop->first_carry : NULL);
    for (int i = 0; is_body && i < op->result_count; i++)
        if (loop->invariants[i])
            region->yields[i] = &region->arguments[loop->first_carry + i];
    p->builder.block = outer;
    return region;
}

void partition_loop(Partitioner *p, const Op *op)
{
    Arena *arena = p->builder.arena;
    const Block *body = op->regions[op->region_count - 1];
    int bounds = op->operand_count - op->result_count;
    ShardedLoop loop = {body->argument_count - op->result_count,
                        all_unsharded(arena, body->arguments, body->argument_count),
                        NEW_ARRAY(arena, Shard *, op->result_count)};
    ArraySharding *carried = loop.shardings + loop.first_carry;
    Value **operands = NEW_ARRAY(arena, Value *, op->operand_count);
    for (int i = 0; i < bounds; i++)
        operands[i] = whole_value(p, op->operands[i]);
    for (int i = 0; i < op->result_count; i++) {
        const Value *carry = &body->arguments[loop.first_carry + i];
        if (body->yields[i] == carry)
            loop.invariants[i] = p->shards[op->operands[bounds + i]->id];
        carried[i] = loop.invariants[i] ? loop.invariants[i]->sharding : hinted(p, carry);
        operands[bounds + i] = shard_as(p, op->operands[bounds + i], carried[i]);
    }
    Block *regions[2];
    for (int r = 0; r < op->region_count; r++)
        regions[r] = partition_loop_region(p, op, r, &loop);
    OpSpec spec = spec_of(op);
    spec.operands = operands;
    spec.regions = regions;
    build_control(p, op, spec, carried);
}

void partition_case(Partitioner *p, const Op *op)
{
    ArraySharding *shardings = NEW_ARRAY(p->builder.arena, ArraySharding, op->result_count);
    for (int i = 0; i < op->result_count; i++)
        shardings[i] = hinted(p, &op->results[i]);
    Block **regions = NEW_ARRAY(p->builder.arena, Block *, op->region_count);
    Block *outer = p->builder.block;
    for (int r = 0; r < op->region_count; r++) {
        regions[r] = p->builder.block = new_region(&p->builder, 0, NULL);
        fill_region(p, op->regions[r], shardings);
        p->builder.block = outer;
    }
    Value *index = whole_value(p, op->operands[0]);
    OpSpec spec = spec_of(op);
    spec.operands = &index;
    spec.regions = regions;
    build_control(p, op, spec, shardings);
}

void partition_call(Partitioner *p, const Op *op)
{
    const Instance *callee = find_instance(p->propagation, op->callee, p->scope);
    Value **operands = NEW_ARRAY(p->builder.arena, Value *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++)
        operands[i] = shard_as(p, op->operands[i], port_hint(callee, i)->sharding);
    ArraySharding *shardings = NEW_ARRAY(p->builder.arena, ArraySharding, op->result_count);
    for (int i = 0; i < op->result_count; i++)
        shardings[i] = callee->results[i].sharding;
    OpSpec spec = spec_of(op);
    spec.operands = operands;
    spec.callee = callee->rewritten;
    build_control(p, op, spec, shardings);
}

/* A device's shard of the whole array is also its shard of the part that the region sees. So the
 * region simply dissolves: its ops join the block around it, and may not use the manual
 * sub-axes. */
void partition_manual(Partitioner *p, const Op *op)
{
    Arena *arena = p->builder.arena;
    const Block *body = op->regions[0];
    Scope outer = p->scope, inner = region_scope(p->propagation, op, outer);
    for (int i = 0; i < op->operand_count; i++) {
        ArraySharding sharding = p->instance->hints[body->arguments[i].id].outside->sharding;
        Value *x =
            reorder(p, shard_as(p, op->operands[i], sharding), sharding, outer.order, inner.order);
        bind_shard(p, &body->arguments[i], x, sharding_without(arena, sharding, inner.manual));
    }
    p->scope = inner;
    partition_ops(p, body);
    for (int i = 0; i < op->result_count; i++) {
        ArraySharding sharding = hinted(p, &op->results[i]);
        Value *x = shard_as(p, body->yields[i], sharding_without(arena, sharding, inner.manual));
        bind_shard(p, &op->results[i], reorder(p, x, sharding, inner.order, outer.order), sharding);
    }
    p->scope = outer;
}
