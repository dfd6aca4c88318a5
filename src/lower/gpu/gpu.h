/* The loop schedules of a GPU: many work-items, in groups that share a small memory. */
#ifndef SPRAT_LOWER_GPU_GPU_H
#define SPRAT_LOWER_GPU_GPU_H

#include "lower/loops/loop_nest.h"

void gpu_independent(Lowering *l, const LoopNest *nest, Space *space, const Probe *probe);
bool reduce_in_groups(Lowering *l, const Step *step);
void update_atomically(Lowering *l, const Sequence *region, Place place, ElementType type,
                       Index index, KValue update);
bool gpu_contraction(Lowering *l, const Step *step);
void gpu_sort(Lowering *l, const Step *step); /* and orders */

#endif
