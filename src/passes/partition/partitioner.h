/* What the files of `partition` share.
 *
 * Each op is rewritten to work on the shards that the devices hold. Its results stay as it leaves
 * them, and move only when a user needs them spread otherwise. */
#ifndef SPRAT_PASSES_PARTITION_PARTITIONER_H
#define SPRAT_PASSES_PARTITION_PARTITIONER_H

#include "passes/partition/collectives.h"
#include "passes/partition/wishes.h"

/* What a device holds of an array of the old program. */
typedef struct Shard Shard;
struct Shard {
    Value *value;
    Spread spread;
    Shard *next; /* the same array, spread otherwise */
};

typedef struct {
    Builder builder;
    Wishes *wishes;
    const Numbering *numbering;
    const Instance *instance;
    Scope scope;
    Shard **shards;       /* by old value id */
    Value *device_number; /* NULL until the function needs it */
} Partitioner;

/* An op as each device runs it. */
typedef struct {
    const Op *op;
    Spread *spreads;   /* of the operands, then the results */
    TensorType *types; /* of their shards */
    Digits reduced;    /* along these, the results are partial */
    Value **operands, **results;
} LocalOp;

static inline Spread wished(const Partitioner *p, const Value *old)
{
    return p->instance->wishes[old->id].spread;
}

/* partition.c */

void partition_ops(Partitioner *p, const Block *old);
void bind_shard(Partitioner *p, const Value *old, Value *value, Spread spread);

/* The shard of `old` under `spread`. It is made once, in the block that defines the value. */
Value *shard_as(Partitioner *p, const Value *old, Spread spread);
Value *whole_value(Partitioner *p, const Value *old);

/* position.c */

Value *device_number(Partitioner *p);

/* The i64 number that these digits of the device's position form. */
Value *own_part(Partitioner *p, Digits digits);

/* Devices that differ only in these digits, in the order of that number. */
Groups groups_along(const Partitioner *p, Digits digits);

/* Permutes. Each list has every device, or is NULL for all in order. */
Value *send_between(Partitioner *p, Value *x, const int64_t *sources, const int64_t *targets);

/* Moves each shard from the device that one order has at its position to that of another. */
Value *reorder(Partitioner *p, Value *x, Spread spread, const int64_t *from, const int64_t *to);

/* reshard.c */

Value *reshard(Partitioner *p, Value *x, Spread from, Spread to);

/* control.c */

void partition_loop(Partitioner *p, const Op *op);
void partition_case(Partitioner *p, const Op *op);
void partition_call(Partitioner *p, const Op *op);
void partition_manual(Partitioner *p, const Op *op);

/* A region of scalars, such as a combiner. */
Block *partition_scalar_region(Partitioner *p, const Op *op, int index);

/* local.c */

void partition_by_map(Partitioner *p, const Op *op);

/* For an op that takes and gives the shards of these spreads, whatever its map says. */
void partition_as_spread(Partitioner *p, const Op *op, Spread *spreads);

/* The op on its shards, with the old attributes and regions. */
OpSpec local_spec(const LocalOp *local);
Ints *copied_attrs(Arena *arena, const Op *op);

/* Builds such a spec, and sets the results. */
void build_local(Partitioner *p, LocalOp *local, OpSpec spec);

/* local_indexing.c and local_calls.c: the ops that take more than that. */

void local_slice(Partitioner *p, LocalOp *local);
void local_update_slice(Partitioner *p, LocalOp *local);
void local_gather(Partitioner *p, LocalOp *local);
void local_scatter(Partitioner *p, LocalOp *local);
void local_reduction_across(Partitioner *p, LocalOp *local);
void local_exchange(Partitioner *p, LocalOp *local);
void local_custom_call(Partitioner *p, LocalOp *local);
void partition_custom_call(Partitioner *p, const Op *op);

/* As `reshard`, for addends that are all zeros but one. It keeps that one's bits. */
Value *join_fetched(Partitioner *p, Value *x, Spread from, Spread to);

#endif
