/* The passes from tensor IR to tensor IR, in the order in which they run. Each returns a new
 * module, and takes time linear in the program. */
#ifndef SPRAT_PASSES_PASSES_H
#define SPRAT_PASSES_PASSES_H

#include "format/target.h"
#include "tensor/sharding.h"

/* Inlines calls within a growth budget, and drops the functions that nothing calls any more. */
Module *inline_calls(Arena *arena, const Module *module, const Target *target);

/* Turns each product with a converted bool into a select. Without any, it returns the same module.
 */
const Module *select_masked_products(Arena *arena, const Module *module);

/* Replaces each call of `custom_partitioning` by a call of the function that its rule gives. */
bool needs_partition_rules(const Module *module);
Module *apply_partition_rules(Arena *arena, const Module *module, const ShardingOptions *options,
                              const PartitionRules *rules);

/* Adds what fails a run that makes a NaN and uses it. The pipeline has it only on request. */
Module *check_nans(Arena *arena, const Module *module);

/* Turns a program for several devices into the one that each runs on its shards, with collectives
 * as custom calls. */
const Module *partition(Arena *arena, const Module *module, const ShardingOptions *options);

/* Threads a value through the ops with side effects. Without any, it returns the same module. */
const Module *order_effects(Arena *arena, const Module *module);

/* Rewrites source operations into core ones. The entry then takes and yields each array in the
 * order of its layout, as if row-major. Afterwards no operation but a control has an empty operand
 * or result, other than the empty constant. */
Module *expand(Arena *arena, const Module *module, const Target *target);

/* Numbers values, composes views, simplifies loops and removes dead code. */
Module *simplify(Arena *arena, const Module *module);

/* Transposes arrays that are read many times along an axis whose elements lie apart. */
Module *choose_layouts(Arena *arena, const Module *module);

/* Removes barriers. If `fuses`, it fuses each f32 or f64 multiply that has one user, an add or a
 * subtract, into it. */
Module *contract_multiply_adds(Arena *arena, const Module *module, bool fuses);

#endif
