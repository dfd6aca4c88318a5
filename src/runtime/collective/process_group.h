/* The processes that take part in one run, and the steps that they take together.
 *
 * A process is in one span at a time, and one thread at a time uses it. Waits heed the `stop` of
 * the context that they are given. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_PROCESS_GROUP_H
#define SPRAT_RUNTIME_COLLECTIVE_PROCESS_GROUP_H

#include "runtime/collective/team.h"
#include "runtime/collective/transport.h"

typedef struct {
    Message *message; /* its latest */
    size_t read;      /* how much of the contents */
    bool has_ended;   /* its last letter of the run has been taken */
} Peer;

struct ProcessGroup {
    Transport *transport;
    const char *name; /* of the work, for errors */
    int own_rank;
    int most_devices; /* that any one process has */
    int count;        /* of the others */
    int *ranks;
    Peer *peers;            /* by rank */
    bool has_ended;         /* its own last letter has been sent */
    bool has_heard_failure; /* of a failure in another process */

    MpiHandle *transfers; /* under way */
    size_t transfer_count, transfer_capacity;
    int transfer_code; /* MPI's first error in starting one */
};

/* `processes` has the rank of each device, or is NULL for one in each. This process has some. */
Error *process_group_begin(ProcessGroup *group, const char *name, const int *processes,
                           int device_count);

/* From now until `process_group_watch(group, NULL)`, the team fails soon after another process
 * does. */
void process_group_watch(const ProcessGroup *group, Team *team);

/* Waits until every other process has finished too. */
Error *process_group_finish(ProcessGroup *group, RunContext *context);

/* Tells the others of `error`, if it is not NULL, and frees the span. It waits for nobody. */
void process_group_end(ProcessGroup *group, const Error *error);

/* Gives `own` to every other process, and waits until each has taken the same step. */
Error *process_group_step(ProcessGroup *group, RunContext *context, uint64_t step, Bytes own);

/* The next bytes that a process gave in the latest step. They last until the next one. */
Error *process_group_read(ProcessGroup *group, int rank, size_t size, const char **out);

/* A step that succeeds in all processes or in none. All must then make the moves that they have in
 * mind: up to `transfers` between waits, of up to `size` bytes each. */
Error *process_group_commit(ProcessGroup *group, RunContext *context, uint64_t step,
                            size_t transfers, size_t size);

/* Moves between two processes pair up in order. The bytes are in use until `process_group_wait`
 * returns. */
void process_group_send(ProcessGroup *group, int rank, const char *bytes, size_t size);
void process_group_receive(ProcessGroup *group, int rank, char *bytes, size_t size);
Error *process_group_wait(ProcessGroup *group);

#endif
