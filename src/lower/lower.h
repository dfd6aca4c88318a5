/* Lowers planned tensor IR to kernel IR. */
#ifndef SPRAT_LOWER_LOWER_H
#define SPRAT_LOWER_LOWER_H

#include "base/bytes.h"
#include "kernel/ir.h"
#include "plan/plan.h"

typedef struct {
    Bytes bytes;
    uint64_t offset; /* of their copy among the constants */
} PooledConstant;

typedef VEC(PooledConstant) PooledConstants;
typedef VEC(CallSite) CallSites;

typedef struct {
    KModule *kernels;
    Bytes constants;
    PooledConstants pooled;
    CallSites call_sites;
    int64_t scratch_size, worker_scratch_size;
} Lowered;

extern const Schedules cpu_schedules, gpu_schedules, plain_c_schedules;

/* `plans` has one for each function of the module. Without `vectorize`, only matrix products use
 * vectors. */
Lowered lower(Arena *arena, const Module *module, Plan *const *plans, bool vectorize);

#endif
