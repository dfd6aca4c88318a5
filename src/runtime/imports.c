/* The functions that generated code can call. */
#include "runtime/imports.h"

#include <string.h>

#include "base/numbers.h"
#include "runtime/ffi/site.h"
#include "runtime/gpu/kernels.h"
#include "runtime/pool.h"

typedef struct {
    Run *run;
    KernelFunction kernel;
    const void *parameters;
} Launch;

static int32_t run_range(void *context, int64_t begin, int64_t end, int worker)
{
    const Launch *launch = context;
    Run *run = launch->run;
    if (run->context.stop == STATUS_CANCELLED)
        return STATUS_CANCELLED;
    char *slice = (char *)run->context.worker_scratch + worker * run->slice_size;
    return launch->kernel(&run->context, launch->parameters, begin, end, slice);
}

/* Another thread may be in an endless loop, which only this one can decide to stop. */
static void attend_to_launch(void *context)
{
    RunContext *run = &((const Launch *)context)->run->context;
    if (run->stop != STATUS_OK)
        run->attend(run);
}

static int32_t parallel_for(RunContext *context, KernelFunction kernel, const void *parameters,
                            int64_t grid, int64_t grain)
{
    Run *run = (Run *)context;
    Launch launch = {run, kernel, parameters};
    return pool_run_in(run->pool, &(ParallelLoop){run_range, &launch, grid, grain, run->threads,
                                                  attend_to_launch});
}

static const struct {
    const char *name;
    ImportFunction function;
} imports[] = {
    {IMPORT_PARALLEL_FOR, (ImportFunction)parallel_for},
    {IMPORT_CUSTOM_CALL, (ImportFunction)site_call},
    {IMPORT_LAUNCH, (ImportFunction)launch_kernel},
    {IMPORT_READ_WORD, (ImportFunction)read_word},
};

ImportFunction import_find(const char *name)
{
    for (int i = 0; i < COUNT_OF(imports); i++)
        if (strcmp(name, imports[i].name) == 0)
            return imports[i].function;
    return NULL;
}
