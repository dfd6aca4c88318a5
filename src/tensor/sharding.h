/* What a program says about how its arrays are sharded over devices.
 *
 * Meshes and the names of their axes are gone here. The positions of a mesh are numbered in
 * row-major order, and an axis, or a part of one, is known by its size and its stride among them.
 */
#ifndef SPRAT_TENSOR_SHARDING_H
#define SPRAT_TENSOR_SHARDING_H

#include <string.h>

#include "format/call_site.h"
#include "tensor/ir.h"

/* The coordinate of a position along it is position / stride % size. The size is at least 2. */
typedef struct {
    int stride, size;
} MeshAxis;

/* From major to minor. */
typedef struct {
    const MeshAxis *at;
    int count;
} MeshAxes;

/* A sharding has at most this many axes, since each has a size of 2 or more and none overlap. */
enum { MAX_CUTS = 16 };
_Static_assert(1 << MAX_CUTS >= MAX_DEVICES, "a mesh cannot be cut more often");

enum { EVERY_DEVICE = -1 };

struct MeshSharding {
    int rank;
    const MeshAxes *dims; /* the axes that cut each dimension; they need not divide it */
    uint64_t open_dims;   /* a bit for each dimension that the compiler may cut further */
    MeshAxes replicated;  /* axes that it may not use for that */
    MeshAxes unreduced;   /* axes along which the shards are yet to be summed */
    const int64_t *order; /* the device at each position; NULL if that is its own number */
    int only_device;      /* the one that holds the whole array, or EVERY_DEVICE */
};

/* Inside the region, the `axes` are the program's own business, and shardings name only others. */
typedef struct {
    MeshAxes axes;
    const int64_t *order;
    const MeshSharding *operands, *results;
    const TensorType *result_types;
    int result_count;
    bool takes_all_axes; /* those of every mesh; `axes` and `order` are then not used */
} ManualRegion;

/* Dimensions of operands and results that move together, as Shardy's rules give them. */
typedef struct {
    Ints factor_sizes;
    /* For each operand and then each result, and each of its dimensions: factors, major first. */
    const Ints *const *factors;
    Ints reduced, replicated; /* factors that are summed over; and that must not be cut */
} FactorRule;

/* What a custom call says of itself. Either part may be NULL. */
struct CallSharding {
    const MeshSharding *results; /* at least one, even if the call has no results */
    const FactorRule *rule;
};

/* The rules of a call of `custom_partitioning`: the function for a device's shards, and two that
 * propagate shardings if the call has no FactorRule. */
typedef enum { RULE_PARTITION, RULE_INFER_FROM_OPERANDS, RULE_PROPAGATE_FROM_USERS } RuleKind;

static inline bool calls_target(const Op *op, const char *target)
{
    return op->code == OP_CUSTOM_CALL && strcmp(((const CallSite *)op->data)->target, target) == 0;
}

static inline bool has_partition_rules(const Op *op)
{
    return calls_target(op, TARGET_CUSTOM_PARTITIONING);
}

typedef struct {
    /* The site has whole arrays, and their shardings so far. The answer is as sprat.h describes it
     * for SpratRuleFunction. A failure ends the compile. */
    const Module *(*ask)(void *context, RuleKind kind, const CallSite *site);
    void *context;
} PartitionRules;

/* What the caller of a compile for several devices asks, beyond what the program states. */
typedef struct {
    /* The ports without a sharding that the compiler may shard as it likes, rather than
     * replicate: a flag for each, or one for all, or none. */
    Bytes free_arguments, free_results;
    /* If set, it is told the sharding at each call of TARGET_INSPECT_SHARDING. */
    Error *(*inspect)(const CallSite *site, const Sharding *sharding, int device_count);
} ShardingOptions;

#endif
