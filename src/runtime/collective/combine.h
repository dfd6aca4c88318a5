/* The arithmetic of reductions. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_COMBINE_H
#define SPRAT_RUNTIME_COLLECTIVE_COMBINE_H

#include "format/collective.h"

/* Combines each element of `total` with that of `next`, over `size` bytes that do not overlap. */
typedef void (*CombineFunction)(void *restrict total, const void *restrict next, size_t size);

/* For any pair that `reduction_is_native` accepts. */
CombineFunction combine_function(Reduction reduction, ElementType element);

#endif
