/* The processes that take part in one run, and the steps that they take together.
 *
 * A process is in one span at a time, and one thread at a time uses it. Waits heed the `stop` of
 * the context that they are given. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_PROCESS_GROUP_H
#define SPRAT_RUNTIME_COLLECTIVE_PROCESS_GROUP_H

#include "runtime/collective/team.h"
#include "runtime/collective/transport.h"

typedef struct {
    Letter *letter; /* its latest */
    size_t read;    /* how much of the contents */
    bool has_ended; /* its last letter of the run has been taken */
} Partner;

struct Span {
    Post *post;
    const char *name; /* of the work, for errors */
    int own_rank;
    int most_devices; /* that any one process has */
    int count;        /* of the others */
    int *ranks;
    Partner *partners; /* by rank */
    bool has_ended;    /* its own last letter has been sent */
    bool has_heard;    /* of a failure in another process */

    MpiHandle *moves; /* under way */
    size_t move_count, move_capacity;
    int move_code; /* MPI's first error in starting one */
};

/* `processes` has the rank of each device, or is NULL for one in each. This process has some. */
Error *span_begin(Span *span, const char *name, const int *processes, int device_count);

/* From now until `span_watch(span, NULL)`, the team fails soon after another process does. */
void span_watch(const Span *span, Team *team);

/* Waits until every other process has finished too. */
Error *span_finish(Span *span, RunContext *context);

/* Tells the others of `error`, if it is not NULL, and frees the span. It waits for nobody. */
void span_end(Span *span, const Error *error);

/* Gives `own` to every other process, and waits until each has taken the same step. */
Error *span_step(Span *span, RunContext *context, uint64_t step, Bytes own);

/* The next bytes that a process gave in the latest step. They last until the next one. */
Error *span_read(Span *span, int rank, size_t size, const char **out);

/* A step that succeeds in all processes or in none. All must then make the moves that they have in
 * mind: up to `moves` between waits, of up to `size` bytes each. */
Error *span_commit(Span *span, RunContext *context, uint64_t step, size_t moves, size_t size);

/* Moves between two processes pair up in order. The bytes are in use until `span_wait` returns. */
void span_send(Span *span, int rank, const char *bytes, size_t size);
void span_receive(Span *span, int rank, char *bytes, size_t size);
Error *span_wait(Span *span);

#endif
