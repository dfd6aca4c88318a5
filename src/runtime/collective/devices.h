/* Runs a program on several devices at once: those of this process, each on a thread of its own,
 * and those of other processes, which make the same call. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_DEVICES_H
#define SPRAT_RUNTIME_COLLECTIVE_DEVICES_H

#include "runtime/program.h"

/* Where each of a program's devices is. All zeros puts them all in this process. */
typedef struct {
    const int *ordinals;  /* what handlers are told; NULL for the program's own numbers */
    const int *processes; /* the rank of each one's process; NULL if all are here */
} Placement;

/* As `program_call`, with a list for each device of this process, in the
 * program's order. It serves programs for one device too. If one device fails, all do. */
Error *program_call_devices(const LoadedProgram *program, const Placement *placement,
                            void *const *const *addresses, const RunOptions *options);

/* How many of the program's devices are in this process. */
Error *placement_count(const LoadedProgram *program, const Placement *placement, int *out);

/* Stands in for a run that cannot start on this process's `count` devices, so that it fails in the
 * other processes too. Returns `error`. */
Error *placement_fail(const LoadedProgram *program, const Placement *placement, int count,
                      Error *error);

/* Moves `*device`, which starts as -1, to the next of this process, and finds its accelerator. */
Error *next_gpu(const LoadedProgram *program, const Placement *placement, int *device,
                const Gpu **out);

#endif
