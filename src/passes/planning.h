/* The passes that make a function's plan, in the order in which they run. */
#ifndef SPRAT_PASSES_PLANNING_H
#define SPRAT_PASSES_PLANNING_H

#include "tensor/plan.h"

/* Without `fuse_loops`, every op but a view is a step of its own. */
Plan *fuse(Arena *arena, const Function *function, const Signature *signature, bool fuse_loops);
void schedule(Arena *arena, Plan *plan);
void plan_memory(Arena *arena, Plan *plan);
/* Of the last of a module's functions. It also notes how often each control runs. */
Cost count_cost(Arena *arena, Plan *const *plans, int count);

/* The parts of those passes that have files of their own. */
void find_reads(Arena *arena, Plan *plan);
void form_bands(Arena *arena, const Plan *plan, Sequence *sequence);
void assign_offsets(Arena *arena, Plan *plan, int clock);

#endif
