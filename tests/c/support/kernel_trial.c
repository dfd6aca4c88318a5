/* Builds a kernel IR function, and runs it if this machine can. */
#include "kernel_trial.h"

#include <string.h>

#include "jit.h"

typedef struct {
    const Trial *trial;
    const Target *target;
    Jit *jit;
} Job;

static void build(Arena *arena, void *context)
{
    Job *job = context;
    KBuilder *k = k_builder(arena, job->target);
    KValue arguments[TRIAL_ARGUMENTS];
    int entry = k_begin_function(k, "trial", TRIAL_ARGUMENTS, arguments);
    job->trial->build(k, arguments, job->trial->context);
    k_end_function(k);
    job->jit = jit_finish(k, entry);
}

bool trial_run(Trial *trial)
{
    Job job = {trial, tested_target(), NULL};
    jit_in_arena(build, &job);
    bool runs = jit_can_run(job.target);
    if (runs) {
        void *const *arguments = trial->arguments;
        job.jit->run.worker_scratch = trial->worker_scratch;
        job.jit->run.stop = trial->stop;
        trial->status = jit_call(job.jit, arguments[0], arguments[1], arguments[2]);
    }
    jit_free(job.jit);
    return runs;
}

uint64_t trial_random(uint64_t *seed)
{
    *seed += 1;
    return hash_mix(hash_mix(hash_mix(0, *seed), 1), 2);
}

int64_t trial_read(const void *array, KKind kind, int index)
{
    int size = k_kind_bytes(kind);
    uint64_t bits = 0;
    memcpy(&bits, (const char *)array + index * size, (size_t)size);
    return (int64_t)(bits << (64 - 8 * size)) >> (64 - 8 * size);
}

void trial_write(void *array, KKind kind, int index, int64_t bits)
{
    memcpy((char *)array + index * k_kind_bytes(kind), &bits, (size_t)k_kind_bytes(kind));
}

KAccess trial_elements(KValue base, KValue index, KKind kind, int lanes)
{
    int size = k_kind_bytes(kind);
    return (KAccess){.base = base,
                     .index = index,
                     .scale = size,
                     .stride = size,
                     .lanes = lanes,
                     .active = lanes};
}
