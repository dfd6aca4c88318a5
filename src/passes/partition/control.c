/* Partitions loops, branches, calls and manual regions. What crosses their borders is spread as
 * propagation wished. */
#include "passes/partition/partitioner.h"

static Spread *whole_spreads(Arena *arena, const Value *values, int count)
{
    Spread *spreads = NEW_ARRAY(arena, Spread, count);
    for (int i = 0; i < count; i++)
        spreads[i] = whole_spread(arena, values[i].type.rank);
    return spreads;
}

/* Leaves the builder in the new region. */
static Block *begin_region(Partitioner *p, const Block *old, const Spread *spreads)
{
    TensorType *types = NEW_ARRAY(p->builder.arena, TensorType, old->argument_count);
    for (int i = 0; i < old->argument_count; i++)
        types[i] = shard_type(p->numbering, old->arguments[i].type, spreads[i]);
    Block *region = p->builder.block = new_region(&p->builder, old->argument_count, types);
    for (int i = 0; i < old->argument_count; i++)
        bind_shard(p, &old->arguments[i], &region->arguments[i], spreads[i]);
    return region;
}

/* Without spreads, it yields whole values. */
static void fill_region(Partitioner *p, const Block *old, const Spread *spreads)
{
    partition_ops(p, old);
    Value **yields = NEW_ARRAY(p->builder.arena, Value *, old->yield_count);
    for (int i = 0; i < old->yield_count; i++)
        yields[i] =
            spreads ? shard_as(p, old->yields[i], spreads[i]) : whole_value(p, old->yields[i]);
    set_yields(&p->builder, p->builder.block, old->yield_count, yields);
}

Block *partition_scalar_region(Partitioner *p, const Op *op, int index)
{
    const Block *old = op->regions[index];
    Block *outer = p->builder.block;
    Scope scope = p->scope;
    p->scope = region_scope(p->wishes, op, scope);
    Block *region =
        begin_region(p, old, whole_spreads(p->builder.arena, old->arguments, old->argument_count));
    fill_region(p, old, NULL);
    p->builder.block = outer;
    p->scope = scope;
    return region;
}

static void build_control(Partitioner *p, const Op *op, OpSpec spec, const Spread *spreads)
{
    Op *built = build_op(&p->builder, &spec);
    for (int i = 0; i < op->result_count; i++)
        bind_shard(p, &op->results[i], &built->results[i], spreads[i]);
}

typedef struct {
    int first_carry; /* among the arguments of a region */
    Spread *spreads; /* of those arguments */
    /* For a carry that never changes, its value outside: if it must move, it then moves once. */
    Shard **invariants;
} Loop;

static Block *partition_loop_region(Partitioner *p, const Op *op, int index, const Loop *loop)
{
    const Block *old = op->regions[index];
    Block *outer = p->builder.block, *region = begin_region(p, old, loop->spreads);
    bool is_body = index == op->region_count - 1;
    for (int i = 0; i < op->result_count; i++)
        if (loop->invariants[i])
            p->shards[old->arguments[loop->first_carry + i].id] = loop->invariants[i];
    fill_region(p, old, is_body ? loop->spreads + loop->first_carry : NULL);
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
    Loop loop = {body->argument_count - op->result_count,
                 whole_spreads(arena, body->arguments, body->argument_count),
                 NEW_ARRAY(arena, Shard *, op->result_count)};
    Spread *carried = loop.spreads + loop.first_carry;
    Value **operands = NEW_ARRAY(arena, Value *, op->operand_count);
    for (int i = 0; i < bounds; i++)
        operands[i] = whole_value(p, op->operands[i]);
    for (int i = 0; i < op->result_count; i++) {
        const Value *carry = &body->arguments[loop.first_carry + i];
        if (body->yields[i] == carry)
            loop.invariants[i] = p->shards[op->operands[bounds + i]->id];
        carried[i] = loop.invariants[i] ? loop.invariants[i]->spread : wished(p, carry);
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
    Spread *spreads = NEW_ARRAY(p->builder.arena, Spread, op->result_count);
    for (int i = 0; i < op->result_count; i++)
        spreads[i] = wished(p, &op->results[i]);
    Block **regions = NEW_ARRAY(p->builder.arena, Block *, op->region_count);
    Block *outer = p->builder.block;
    for (int r = 0; r < op->region_count; r++) {
        regions[r] = p->builder.block = new_region(&p->builder, 0, NULL);
        fill_region(p, op->regions[r], spreads);
        p->builder.block = outer;
    }
    Value *index = whole_value(p, op->operands[0]);
    OpSpec spec = spec_of(op);
    spec.operands = &index;
    spec.regions = regions;
    build_control(p, op, spec, spreads);
}

void partition_call(Partitioner *p, const Op *op)
{
    const Instance *callee = find_instance(p->wishes, op->callee, p->scope);
    Value **operands = NEW_ARRAY(p->builder.arena, Value *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++)
        operands[i] = shard_as(p, op->operands[i], port_wish(callee, i)->spread);
    Spread *spreads = NEW_ARRAY(p->builder.arena, Spread, op->result_count);
    for (int i = 0; i < op->result_count; i++)
        spreads[i] = callee->results[i].spread;
    OpSpec spec = spec_of(op);
    spec.operands = operands;
    spec.callee = callee->rewritten;
    build_control(p, op, spec, spreads);
}

/* A shard of the whole array is a shard of the region's part too, so the region just dissolves. */
void partition_manual(Partitioner *p, const Op *op)
{
    Arena *arena = p->builder.arena;
    const Block *body = op->regions[0];
    Scope outer = p->scope, inner = region_scope(p->wishes, op, outer);
    for (int i = 0; i < op->operand_count; i++) {
        Spread spread = p->instance->wishes[body->arguments[i].id].outside->spread;
        Value *x =
            reorder(p, shard_as(p, op->operands[i], spread), spread, outer.order, inner.order);
        bind_shard(p, &body->arguments[i], x, spread_without(arena, spread, inner.manual));
    }
    p->scope = inner;
    partition_ops(p, body);
    for (int i = 0; i < op->result_count; i++) {
        Spread spread = wished(p, &op->results[i]);
        Value *x = shard_as(p, body->yields[i], spread_without(arena, spread, inner.manual));
        bind_shard(p, &op->results[i], reorder(p, x, spread, inner.order, outer.order), spread);
    }
    p->scope = outer;
}
