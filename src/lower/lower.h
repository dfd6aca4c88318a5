/* Lowers planned tensor IR to kernel IR. */
#ifndef SPRAT_LOWER_LOWER_H
#define SPRAT_LOWER_LOWER_H

#include "base/bytes.h"
#include "kernel/ir.h"
#include "passes/plan.h"

typedef struct {
    KModule *kernels;
    Bytes constants;
    int64_t scratch_size, worker_scratch_size;
} Lowered;

/* `plans` has one for each function of the module. */
Lowered lower(Arena *arena, const Module *module, Plan *const *plans, const Target *target);

#endif
