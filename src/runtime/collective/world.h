/* The processes that one `mpirun` started, which MPI calls the world. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_WORLD_H
#define SPRAT_RUNTIME_COLLECTIVE_WORLD_H

#include <stdbool.h>

#include "base/error.h"

typedef struct {
    int rank, size;
} World;

/* Whether `mpirun` started this process. It does not load MPI. */
bool started_by_mpirun(void);

/* Loads and starts MPI, once. Every process must call it before a run that spans several. */
Error *world_join(World *out);

/* Tells the other processes that this one will make no more runs with them, so that none waits for
 * it. It does nothing if there are none. Finalising MPI does it too. */
void world_leave(void);

/* Returns the world that this process has joined. If there is none, it is rank 0 of 1. */
World world_joined(void);

#endif
