/* The imports, which are the functions that generated code can call, and the state of the run that
 * calls them. */
#ifndef SPRAT_RUNTIME_IMPORTS_H
#define SPRAT_RUNTIME_IMPORTS_H

#include <stddef.h>

#include "runtime/gpu/mirror.h"
#include "runtime/program.h"

typedef struct GpuRun GpuRun;
typedef struct Member Member;
typedef struct SiteRun SiteRun;

/* The state of one device during one run. Generated code knows only `context`, and passes its
 * address to each import, which casts it back to a Run. */
typedef struct {
    RunContext context;
    int threads, pool;
    void *scratch, *own_scratch; /* `own_scratch` is NULL if the caller lent the scratch */
    size_t scratch_size;
    size_t slice_size; /* of each worker's scratch; the slices lie end to end */
    unsigned float_mode, caller_float_mode;

    /* These are for a program on a GPU. */
    const Gpu *gpu;
    GpuRun *gpu_run;
    /* The host's copies of the buffers of a handler that failed. They stay until the run is
     * released, since other devices may still be reading them. */
    Mirror abandoned;

    /* These are for calls to handlers. */
    const RunOptions *options;
    int64_t id;
    Member *member; /* NULL if the program has one device */
    BoundSite *sites;
    int site_count;
    SiteRun *site_runs; /* one for each site; allocated when first needed */
    Error *error;       /* why an import failed */
} Run;

/* The threads that a run from this thread may use, over all its devices. */
int threads_allowed(void);

/* The three stages of one device's run. `sharers` is the number of devices that run at the same
 * time, and so share out the threads. `run_enter` may be called on another thread than
 * `run_prepare`, and inside an interrupt scope if the run is to be cancellable. `run_release` also
 * accepts a run that is all zeros, or that could not be prepared. */
Error *run_prepare(const LoadedProgram *program, const RunOptions *options, int sharers, Run *out);
Error *run_enter(const LoadedProgram *program, Run *run, void *const *addresses);
void run_release(const Run *run);

/* Returns the import of that name, or NULL. */
ImportFunction import_find(const char *name);

#endif
