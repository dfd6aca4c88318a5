/* Runs a GPU's program on arrays that are in the host's memory, by copying them there and back. */
#include "runtime/api/from_host.h"

#include <stdlib.h>

#include "runtime/gpu/mirror.h"

static Error *call_mirrored(const LoadedProgram *program, const Placement *placement, int count,
                            Mirror *mirrors, void *const **copies, const RunOptions *options)
{
    Error *error = NULL;
    for (int i = 0, device = -1; !error && i < count; i++) {
        error = next_gpu(program, placement, &device, &mirrors[i].callee);
        if (!error)
            error = mirror_open(&mirrors[i]);
        copies[i] = mirrors[i].copies;
    }
    if (error)
        return placement_fail(program, placement, count, error);
    error = program_call_devices(program, placement, copies, options);
    for (int i = 0; !error && i < count; i++)
        error = mirror_return_results(&mirrors[i]);
    return error;
}

Error *program_call_from_host(const LoadedProgram *program, const Placement *placement,
                              void *const *const *addresses, const RunOptions *options)
{
    if (!program->gpu_code)
        return program_call_devices(program, placement, addresses, options);
    int count = 0;
    Error *error = placement_count(program, placement, &count);
    if (error || !count)
        return error;
    Mirror *mirrors = malloc((size_t)count * (sizeof(Mirror) + sizeof(void **)));
    if (!mirrors)
        return placement_fail(program, placement, count, error_out_of_memory());
    for (int i = 0; i < count; i++)
        mirrors[i] = (Mirror){&program->parts->signature, .originals = addresses[i]};
    error = call_mirrored(program, placement, count, mirrors, (void *const **)(mirrors + count),
                          options);
    for (int i = 0; i < count; i++)
        mirror_close(&mirrors[i]);
    free(mirrors);
    return error;
}
