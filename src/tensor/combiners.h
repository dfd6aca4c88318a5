/* Recognises and builds the ways in which reductions combine their elements. */
#ifndef SPRAT_TENSOR_COMBINERS_H
#define SPRAT_TENSOR_COMBINERS_H

#include "tensor/builder.h"

/* Whether a region is the one that JAX writes for argmax or argmin. */
bool match_index_search(const Block *region, Combiner *combiner);

/* Makes the current block a region that combines two lists of scalars like `initials`. */
Block *open_combiner(Builder *builder, int count, Value *const *initials);

/* A region for an op of the current block, which applies a combiner of one op. */
Block *combiner_region(Builder *builder, Combiner combiner, ElementType element);

/* A body may have no identity. It gets one if each side's `count` values are followed by a bool
 * that says whether they are present: an absent side leaves the other as it is. This ends such a
 * region, given what the body makes of both sides. */
void yield_optional(Builder *builder, int count, Value *const *both);

#endif
