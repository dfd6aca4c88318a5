/* The stage that applies the rules of `custom_partitioning`, which answer with programs. */
#ifndef SPRAT_COMPILER_CUSTOM_PARTITIONING_H
#define SPRAT_COMPILER_CUSTOM_PARTITIONING_H

#include "compiler/compiler.h"

/* The module then has calls to inline. `*pending` is where an answer waits to be copied into the
 * arena: the caller frees it, even if the compile fails. */
Module *follow_partition_rules(Arena *arena, const Module *module, const Target *target,
                               const Program *program, void **pending);

#endif
