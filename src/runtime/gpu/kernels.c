/* The device's half of a loaded program, and the imports through which the host's half uses it. */
#include "runtime/gpu/kernels.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/numbers.h"

/* What a program has on one accelerator. */
typedef struct {
    const Accelerator *_Atomic accelerator; /* set once the rest is there */
    void *kernels, *constants;
} Resident;

struct DeviceCode {
    const ExecutableParts *parts;
    pthread_mutex_t lock;
    Resident residents[MAX_ACCELERATORS];
};

static Error *build_kernels(const ExecutableParts *parts, const Accelerator *accelerator,
                            void **out)
{
    KernelSource source = {parts->kernel_source, 0, parts->flushes_denormals};
    for (int i = 0; i < parts->launch_count; i++)
        source.kernel_count = MAX(source.kernel_count, (int)parts->launches[i].kernel + 1);
    return source.kernel_count
               ? accelerator->driver->build(accelerator->device.handle, &source, out)
               : NULL;
}

static void evict(const ExecutableParts *parts, const Accelerator *accelerator, Resident *resident)
{
    if (resident->kernels)
        accelerator->driver->discard(accelerator->device.handle, resident->kernels);
    accelerator_free(accelerator, resident->constants, parts->constants.size);
    resident->kernels = resident->constants = NULL;
}

static Error *move_in(const LoadedProgram *program, const Accelerator *accelerator,
                      Resident *resident)
{
    Bytes constants = program->parts->constants;
    Error *error = accelerator_check(accelerator, program->target);
    if (!error)
        error = build_kernels(program->parts, accelerator, &resident->kernels);
    if (!error)
        error = accelerator_allocate(accelerator, constants.size, &resident->constants);
    if (!error)
        error = accelerator_copy((Address){accelerator, resident->constants},
                                 (Address){NULL, (void *)constants.at}, constants.size);
    if (error)
        evict(program->parts, accelerator, resident);
    else
        resident->accelerator = accelerator;
    return error;
}

static Error *find_resident(const LoadedProgram *program, const Accelerator *accelerator,
                            const Resident **out)
{
    DeviceCode *code = program->device_code;
    Resident *resident = &code->residents[accelerator->index];
    *out = resident;
    if (resident->accelerator)
        return NULL;
    pthread_mutex_lock(&code->lock);
    Error *error = resident->accelerator ? NULL : move_in(program, accelerator, resident);
    pthread_mutex_unlock(&code->lock);
    return error;
}

Error *kernels_load(LoadedProgram *program)
{
    DeviceCode *code = program->device_code = calloc(1, sizeof *code);
    if (!code)
        return error_out_of_memory();
    code->parts = program->parts;
    pthread_mutex_init(&code->lock, NULL);
    const Accelerator *first = NULL;
    const Resident *resident = NULL;
    Error *error = accelerator_find(program->target->platform, 0, &first);
    return error ? error : find_resident(program, first, &resident);
}

void kernels_unload(DeviceCode *code)
{
    if (!code)
        return;
    for (Resident *at = code->residents; at < code->residents + MAX_ACCELERATORS; at++)
        if (at->accelerator)
            evict(code->parts, at->accelerator, at);
    pthread_mutex_destroy(&code->lock);
    free(code);
}

Error *kernels_prepare(const LoadedProgram *program, Run *run)
{
    const Resident *resident = NULL;
    Error *error = find_resident(program, run->accelerator, &resident);
    if (!error)
        run->context.constants = resident->constants;
    return error;
}

struct DeviceRun {
    const KernelLaunch *launches;
    void *kernels;
    int64_t launch_count;
    int reachable_count;
    void *reachable[]; /* with room for one more */
};

static int32_t status_of(Run *run, Error *error)
{
    if (!error)
        return STATUS_OK;
    run->error = error;
    return STATUS_IMPORT_FAILED;
}

int32_t kernels_enter(const LoadedProgram *program, Run *run, void *const *addresses)
{
    int ports = signature_port_count(&program->parts->signature);
    DeviceRun *own = run->device_run = malloc(sizeof *own + (ports + 3) * sizeof(void *));
    if (!own)
        return status_of(run, error_out_of_memory());
    *own = (DeviceRun){program->parts->launches,
                       program->device_code->residents[run->accelerator->index].kernels, 0, 0};
    for (int i = 0; i < ports; i++)
        own->reachable[own->reachable_count++] = addresses[i];
    own->reachable[own->reachable_count++] = run->scratch;
    own->reachable[own->reachable_count++] = (void *)run->context.constants;

    int32_t status = program->entry(&run->context, addresses, run->scratch);
    free(own);
    Error *late = accelerator_wait(run->accelerator, NULL);
    if (status == STATUS_OK)
        return status_of(run, late);
    error_free(late);
    return status;
}

/* The kernel takes the address of its words. */
static Error *launch_with_block(const Run *run, LaunchRequest request)
{
    const Accelerator *accelerator = run->accelerator;
    size_t size = (size_t)request.shape.word_count * sizeof(uint64_t);
    void *block = NULL;
    Error *error = accelerator_allocate(accelerator, size, &block);
    if (!error)
        error = accelerator_copy((Address){accelerator, block},
                                 (Address){NULL, (void *)request.words}, size);
    run->device_run->reachable[request.reachable_count++] = block;
    request.words = &(uint64_t){(uintptr_t)block};
    request.shape.word_count = 1;
    if (!error)
        error = accelerator->driver->launch(accelerator->device.handle, run->device_run->kernels,
                                            &request);
    accelerator_free(accelerator, block, size);
    return error;
}

int32_t launch_kernel(RunContext *context, int64_t launch, const uint64_t *words)
{
    enum { MAX_QUEUED = 1024 };
    Run *run = (Run *)context;
    const Accelerator *accelerator = run->accelerator;
    DeviceRun *own = run->device_run;
    LaunchRequest request = {own->launches[launch], words, own->reachable, own->reachable_count};
    Error *error =
        request.shape.word_count > MAX_KERNEL_PARAMETERS
            ? launch_with_block(run, request)
            : accelerator->driver->launch(accelerator->device.handle, own->kernels, &request);
    /* A long loop would otherwise fill memory with launches, and outrun any interrupt. */
    if (++own->launch_count % MAX_QUEUED == 0)
        error = accelerator_wait(accelerator, error);
    return status_of(run, error);
}

int32_t read_word(RunContext *context, const void *from, uint64_t *to)
{
    Run *run = (Run *)context;
    return status_of(run, accelerator_copy((Address){NULL, to},
                                           (Address){run->accelerator, (void *)from}, sizeof *to));
}
