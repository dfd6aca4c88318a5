/* Builds collectives as calls to the runtime, which moves only whole, consecutive blocks. */
#ifndef SPRAT_PASSES_PARTITION_COLLECTIVES_H
#define SPRAT_PASSES_PARTITION_COLLECTIVES_H

#include "format/collective.h"
#include "tensor/builder.h"

typedef struct {
    const int64_t *devices; /* group by group */
    int count, size;
} Groups;

/* The u32 number of the device. */
Value *build_device_number(Builder *builder);

/* Whether the two reductions below can combine such elements. They can always add. */
bool can_reduce_across(Combiner combiner, ElementType element);

Value *build_all_reduce(Builder *builder, Value *x, Groups groups, Combiner combiner);
Value *build_reduce_scatter(Builder *builder, Value *x, Groups groups, Combiner combiner, int dim);
Value *build_all_gather(Builder *builder, Value *x, Groups groups, int dim);
Value *build_all_to_all(Builder *builder, Value *x, Groups groups, int split_dim, int concat_dim);

/* A permute or a broadcast. */
Value *build_transfer(Builder *builder, CollectiveKind kind, Value *x, Groups groups);

/* The elements of `x`, in its own shape, with each of the `parts` of `dim` consecutive. */
Value *parts_first(Builder *builder, Value *x, int dim, int64_t parts);

#endif
