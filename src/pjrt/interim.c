/* Refusals that stand in, as weak symbols, until the runtime and the table define these. */
#include "format/collective_table.h"
#include "runtime/devices.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define WEAK __attribute__((weak))
#define MISSING errorf(ERROR_UNIMPLEMENTED, "this build lacks %s", __func__)

WEAK Error *program_run_devices(const LoadedProgram *program, const Placement *placement,
                                Buffer *const *const *arguments, const RunArguments *given,
                                Buffer **const *results)
{
    RunArguments one = *given;
    one.arguments = arguments[0];
    one.options.device_ordinal = placement->ordinals[0];
    return program->parts->device_count > 1 ? MISSING : program_run(program, &one, results[0]);
}

WEAK bool world_is_launched(void)
{
    return false;
}
WEAK Error *world_join(World *out)
{
    return MISSING;
}
WEAK Error *world_gather(const void *own, size_t size, void *all)
{
    return MISSING;
}
WEAK Error *collective_table_read(const char *path, CollectiveTable **out)
{
    return MISSING;
}
WEAK void collective_table_free(CollectiveTable *table)
{
}
WEAK Error *collective_table_predict(const CollectiveTable *table, const ExecutableParts *parts,
                                     double *seconds)
{
    return MISSING;
}
