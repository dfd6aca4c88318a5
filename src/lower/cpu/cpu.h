/* The loop schedules of a CPU, with its vectors and threads. */
#ifndef SPRAT_LOWER_CPU_CPU_H
#define SPRAT_LOWER_CPU_CPU_H

#include "lower/loops/sweep.h"

/* The grain for a loop of `steps` that cost `step_cost` each; 0 if threads would not pay. */
int64_t grain_for(const Lowering *l, int64_t steps, double step_cost);

void cpu_matmul(Lowering *l, const Step *step);
void cpu_sort(Lowering *l, const Step *step);
void cpu_order(Lowering *l, const Step *step);
bool fold_in_memory(Lowering *l, const Step *step);

#endif
