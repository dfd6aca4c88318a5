/* What generated code can call, and the state of the run that calls it. */
#ifndef SPRAT_RUNTIME_IMPORTS_H
#define SPRAT_RUNTIME_IMPORTS_H

#include <stddef.h>

#include "runtime/gpu/mirror.h"
#include "runtime/program.h"

typedef struct GpuRun GpuRun;
typedef struct Member Member;
typedef struct SiteRun SiteRun;

/* An import gets the address of `context`, and so of the whole. */
typedef struct {
    RunContext context;
    int threads, pool;
    void *scratch, *own_scratch; /* the second is NULL if the caller lent the first */
    size_t scratch_size;
    size_t slice_size; /* each worker's scratch follows that of the one before */
    unsigned float_mode, caller_float_mode;

    /* For a device. */
    const Gpu *gpu;
    GpuRun *gpu_run;
    Mirror abandoned; /* of a handler that failed: other devices may still be reading it */

    /* For calls to handlers. */
    const RunOptions *options;
    int64_t id;
    Member *member; /* NULL if the program has one device */
    BoundSite *sites;
    int site_count;
    SiteRun *site_runs; /* one for each site, from when the first is needed */
    Error *error;       /* why an import failed */
} Run;

/* The threads that a run from this thread may use, over all its devices. */
int threads_allowed(void);

/* The stages of one device's run, which `sharers` devices make at the same time. It may be entered
 * on another thread, in an interrupt scope if it is to have one. Even if it could not be prepared,
 * or is all zeros, it may be released. */
Error *run_prepare(const LoadedProgram *program, const RunOptions *options, int sharers, Run *out);
Error *run_enter(const LoadedProgram *program, Run *run, void *const *addresses);
void run_release(const Run *run);

/* NULL if there is none of that name. */
ImportFunction import_find(const char *name);

#endif
