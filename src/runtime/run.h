/* Runs a program on buffers, as PJRT does: the run creates its results, and may take over the
 * memory of the arguments that are donated to it. */
#ifndef SPRAT_RUNTIME_RUN_H
#define SPRAT_RUNTIME_RUN_H

#include "runtime/collective/devices.h"

typedef struct {
    Buffer *const *arguments;
    size_t argument_count;
    const int64_t *kept; /* the indices of the arguments that must not be donated this time */
    size_t kept_count;
    RunOptions options;
} RunArguments;

/* Checks the arguments, creates the results, runs, and deletes the donated arguments, except those
 * that are exported. On failure there are no results. */
Error *program_run(const LoadedProgram *program, const RunArguments *given, Buffer **results);

/* The same, with a list of arguments and of results for each device of this process. */
Error *program_run_devices(const LoadedProgram *program, const Placement *placement,
                           Buffer *const *const *arguments, const RunArguments *given,
                           Buffer **const *results);

#endif
