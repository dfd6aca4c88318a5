/* The process's pools of threads, for parallel loops. */
#ifndef SPRAT_RUNTIME_POOL_H
#define SPRAT_RUNTIME_POOL_H

#include <stdint.h>

typedef struct {
    /* Computes the points `begin` to `end - 1`. `worker` numbers the thread: it is less than
     * `threads`, and is 0 for the caller. A status other than 0 ends the loop early. */
    int32_t (*body)(void *context, int64_t begin, int64_t end, int worker);
    void *context;
    int64_t grid;
    int64_t grain; /* ranges start at multiples of this */
    int threads;   /* at most this many take part, with the caller; no more than MAX_THREADS */
    /* The calling thread calls this now and then while it waits for the others. It may be NULL. */
    void (*attend)(void *context);
} ParallelLoop;

/* Runs the loop on pool number `index`, and returns 0 or a status that the body gave. The workers
 * adopt the caller's floating-point mode. If the pool is busy, the caller does all the work itself.
 *
 * Devices that run at the same time use different pools. For a loop with several threads, `index`
 * must be less than MAX_THREADS. */
int32_t pool_run_in(int index, const ParallelLoop *loop);

static inline int32_t pool_run(const ParallelLoop *loop)
{
    return pool_run_in(0, loop);
}

#endif
