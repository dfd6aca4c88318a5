/* Enters generated code, with its scratch memory and its floating-point mode. */
#include <xmmintrin.h>

#include "base/settings.h"
#include "runtime/imports.h"
#include "runtime/machine.h"
#include "runtime/memory.h"
#include "runtime/program.h"

/* MXCSR: round to nearest with no traps; and denormal inputs and results taken as zero. */
enum { FLOAT_MODE = 0x1f80, FLUSH_DENORMALS = 0x8040 };

/* A size past any memory stays so, without overflow in the sums that follow. */
static size_t aligned_size(uint64_t size)
{
    const size_t largest = SIZE_MAX / 2 / MAX_THREADS;
    return ((size < largest ? size : largest) + BLOCK_ALIGNMENT - 1) & -(size_t)BLOCK_ALIGNMENT;
}

static int thread_count(const ExecutableParts *parts)
{
    int threads = parts->import_count ? setting_threads() : 1; /* a launch is an import */
    return threads ? threads : machine_cpu_count();
}

size_t program_scratch_size(const LoadedProgram *program)
{
    const ExecutableParts *parts = program->parts;
    return aligned_size(parts->scratch_size) +
           thread_count(parts) * aligned_size(parts->worker_scratch_size);
}

Error *program_call(const LoadedProgram *program, void *const *addresses)
{
    const ExecutableParts *parts = program->parts;
    Run run = {
        .context = {.imports = program->imports, .constants = parts->constants.at},
        .threads = thread_count(parts),
        .slice_size = aligned_size(parts->worker_scratch_size),
    };
    size_t shared_size = aligned_size(parts->scratch_size);
    void *scratch = NULL;
    Error *error = memory_allocate(shared_size + run.threads * run.slice_size, &scratch);
    if (error)
        return error_context(error, "the temporaries of %s", parts->name);
    run.context.worker_scratch = (char *)scratch + shared_size;

    unsigned caller_mode = _mm_getcsr();
    _mm_setcsr(FLOAT_MODE | (parts->flushes_denormals ? FLUSH_DENORMALS : 0));
    int32_t status = program->entry(&run.context, addresses, scratch);
    _mm_setcsr(caller_mode);

    memory_free(scratch);
    if (status == STATUS_OK)
        return NULL;
    if (status == STATUS_CANCELLED)
        return errorf(ERROR_CANCELLED, "%s was cancelled", parts->name);
    return errorf(ERROR_INTERNAL, "%s failed with status %d", parts->name, status);
}
