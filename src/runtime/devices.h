/* Runs a program on several devices at once: those of this process, each on a thread of its own,
 * and those of other processes, which make the same call. */
#ifndef SPRAT_RUNTIME_DEVICES_H
#define SPRAT_RUNTIME_DEVICES_H

#include "runtime/program.h"

/* Where each of a program's devices is. All zeros puts them all in this process. */
typedef struct {
    const int *ordinals;  /* what handlers are told; NULL for the program's own numbers */
    const int *processes; /* the rank of each one's process; NULL if all are here */
} Placement;

/* As `program_call` and `program_run`, with a list for each device of this process, in the
 * program's order. They serve programs for one device too. If one device fails, all do. */
Error *program_call_devices(const LoadedProgram *program, const Placement *placement,
                            void *const *const *addresses, const RunOptions *options);
Error *program_run_devices(const LoadedProgram *program, const Placement *placement,
                           Buffer *const *const *arguments, const RunArguments *given,
                           Buffer **const *results);

/* How many of the program's devices are in this process. */
Error *placement_count(const LoadedProgram *program, const Placement *placement, int *out);

/* Stands in for a run that cannot start on this process's `count` devices, so that it fails in the
 * other processes too. Returns `error`. */
Error *placement_fail(const LoadedProgram *program, const Placement *placement, int count,
                      Error *error);

/* As `program_call_devices`, but on memory of the host, whatever the program's target. */
Error *program_call_from_host(const LoadedProgram *program, const Placement *placement,
                              void *const *const *addresses, const RunOptions *options);

/* Moves `*device`, which starts as -1, to the next of this process, and finds its accelerator. */
Error *next_accelerator(const LoadedProgram *program, const Placement *placement, int *device,
                        const Accelerator **out);

/* The processes that one `mpirun` started. */
typedef struct {
    int rank, size;
} World;

/* Whether an MPI launcher started this process. It loads nothing. */
bool world_is_launched(void);

/* Loads and starts MPI, once. Every process must call it before a run that spans several. */
Error *world_join(World *out);

/* Tells the other processes that this one will make no more runs with them, so that none waits for
 * it. It does nothing if there are none. Finalising MPI does it too. */
void world_leave(void);

/* Every process of the world calls this with the same `size`. `all` gets each one's, by rank. */
Error *world_gather(const void *own, size_t size, void *all);

#endif
