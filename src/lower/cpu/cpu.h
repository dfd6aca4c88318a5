/* The loop schedules of a CPU, with its vectors and threads. */
#ifndef SPRAT_LOWER_CPU_CPU_H
#define SPRAT_LOWER_CPU_CPU_H

#include "lower/loops/loop_nest.h"

/* How many steps of a loop make one task, if each costs `step_cost`; 0 if threads would not pay. */
int64_t grain_for(const Lowering *l, int64_t steps, double step_cost);

void cpu_independent(Lowering *l, const LoopNest *nest, Space *space, const Probe *probe);
void cpu_side_by_side(Lowering *l, const LoopNest *nest, Piece *pieces, int count);
bool cpu_contraction(Lowering *l, const Step *step);
/* A loop whose steps threads share out in tasks of `grain`; a plain one if that is 0. */
KValue begin_tasks(Lowering *l, int64_t count, int64_t grain);
void end_tasks(Lowering *l, int64_t grain);

StepLowering cpu_band, cpu_parallel, cpu_put, cpu_sort, cpu_order;

#endif
