/* The process's pools of threads.
 *
 * A parallel loop may last only microseconds, and waking a thread can take longer than that. So the
 * caller always works too, and never waits for a worker that has not started.
 *
 * The grid is cut into one share for each thread, so that a thread meets the same data in loop
 * after loop. Each thread takes ever smaller ranges from its own share, and then helps with the
 * others'.
 *
 * Each worker has a mailbox, which goes through these states:
 *
 *   IDLE -> OFFERED      the caller, or another worker, offers it the loop
 *   OFFERED -> WORKING   the worker accepts
 *   WORKING -> IDLE      the worker has found no more to do
 *   OFFERED -> IDLE      the work ran out first, and the caller withdraws the offer
 *
 * A side that has spun for long enough marks the mailbox ASLEEP or AWAITED, and sleeps on it. */
#include "runtime/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/os/futex.h"
#include "base/os/pages.h"
#include "base/os/thread.h"
#include "base/settings.h"
#include "runtime/interrupt.h"
#include "runtime/processor.h"

enum {
    CACHE_LINE = 64,
    FAN_OUT = 8, /* each thread passes the offer on to this many */
    SPIN_NANOSECONDS = 100000,
    YIELD_AFTER_NANOSECONDS = 20000,
};

typedef enum {
    MAILBOX_IDLE,
    MAILBOX_ASLEEP, /* idle, and the worker must be woken */
    MAILBOX_OFFERED,
    MAILBOX_WORKING,
    MAILBOX_AWAITED, /* working, and the caller must be woken */
} MailboxState;

typedef struct Pool Pool;

typedef struct {
    _Alignas(CACHE_LINE) _Atomic uint32_t mailbox;
    Pool *pool;
    _Alignas(CACHE_LINE) _Atomic int64_t next; /* this and `end` count grains */
    int64_t end;
} Worker;

/* Whoever sets `busy` owns the plain fields. Workers read them between accepting and finishing. */
struct Pool {
    atomic_bool busy;
    int helpers; /* the threads started: workers 1 to `helpers` */
    _Alignas(CACHE_LINE) ParallelLoop loop;
    int64_t smallest_range;
    unsigned float_mode;
    _Atomic int32_t status;
    Worker workers[MAX_THREADS];
};

/* Each pool is made when it is first needed, and is never freed. */
static Pool *_Atomic pools[MAX_THREADS];

/* Spins for a short while, and returns whether the mailbox has left `state`. */
static bool spin_while(const Worker *worker, MailboxState state)
{
    int64_t start = 0, waited = 0;
    while (waited < SPIN_NANOSECONDS) {
        for (int i = 0; i < 64; i++) {
            if (worker->mailbox != state)
                return true;
            spin_pause();
        }
        int64_t now = now_in_nanoseconds();
        start = start ? start : now;
        waited = now - start;
        if (waited > YIELD_AFTER_NANOSECONDS)
            sched_yield(); /* the other thread may be waiting for this very CPU */
    }
    return false;
}

static bool change_state(Worker *worker, uint32_t from, MailboxState to)
{
    return atomic_compare_exchange_strong(&worker->mailbox, &from, to);
}

/* Returns once the other side has posted to a mailbox that was in `state`. */
static void wait_while(Worker *worker, MailboxState state, MailboxState sleeping,
                       const ParallelLoop *attended)
{
    if (spin_while(worker, state) || !change_state(worker, state, sleeping))
        return;
    while (worker->mailbox == sleeping) {
        futex_wait(&worker->mailbox, sleeping, attended ? INTERRUPT_POLL : NULL);
        if (attended)
            attended->attend(attended->context);
    }
}

static void post(Worker *worker, MailboxState state)
{
    uint32_t before = atomic_exchange(&worker->mailbox, state);
    /* This wakes every sleeper, since the thread that posts one state may already be asleep waiting
     * for the next. */
    if (before == MAILBOX_ASLEEP || before == MAILBOX_AWAITED)
        futex_wake(&worker->mailbox);
}

static void work_through(Pool *pool, Worker *share, int self)
{
    const ParallelLoop *loop = &pool->loop;
    int64_t first = share->next;
    while (first < share->end && !pool->status) {
        int64_t grains = MAX((share->end - first) / 3, pool->smallest_range);
        int64_t last = MIN(first + grains, share->end);
        if (!atomic_compare_exchange_weak(&share->next, &first, last))
            continue;
        int32_t status = loop->body(loop->context, first * loop->grain,
                                    MIN(last * loop->grain, loop->grid), self);
        if (status)
            pool->status = status;
        first = share->next;
    }
}

static void take_part(Pool *pool, int self)
{
    int threads = pool->loop.threads;
    for (int i = self * FAN_OUT + 1; i <= (self + 1) * FAN_OUT && i < threads; i++)
        post(&pool->workers[i], MAILBOX_OFFERED);
    for (int i = 0; i < threads; i++)
        work_through(pool, &pool->workers[(self + i) % threads], self);
}

static void *serve(void *argument)
{
    Worker *worker = argument;
    Pool *pool = worker->pool;
    for (;;) {
        wait_while(worker, MAILBOX_IDLE, MAILBOX_ASLEEP, NULL);
        if (!change_state(worker, MAILBOX_OFFERED, MAILBOX_WORKING))
            continue;
        notice_new_code();
        set_float_mode(pool->float_mode);
        take_part(pool, (int)(worker - pool->workers));
        post(worker, MAILBOX_IDLE);
    }
    return NULL;
}

/* The child of a fork has none of the threads. */
static void forget_threads(void)
{
    for (int i = 0; i < MAX_THREADS; i++)
        pools[i] = NULL;
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, forget_threads);
}

/* Starts threads until the pool has `wanted` helpers, or the system refuses one. */
static void start_helpers(Pool *pool, int wanted)
{
    for (; pool->helpers < wanted; pool->helpers++) {
        Worker *worker = &pool->workers[pool->helpers + 1];
        worker->pool = pool;
        if (!start_quiet_thread("sprat-worker", serve, worker))
            return;
    }
}

static void deal_shares(Pool *pool, int64_t grains, int threads)
{
    int64_t each = grains / threads, extra = grains % threads, next = 0;
    for (int i = 0; i < threads; i++) {
        atomic_store_explicit(&pool->workers[i].next, next, memory_order_relaxed);
        next += each + (i < extra);
        pool->workers[i].end = next;
    }
    pool->smallest_range = ceil_div(each, 24);
}

/* Returns the pool, which it makes if need be, or NULL if there is no memory. A pool is large, but
 * only the pages of the workers in use are ever touched. */
static Pool *find_pool(int index)
{
    Pool *known = pools[index];
    if (known)
        return known;
    Pool *made = pages_map(sizeof *made);
    if (made && !atomic_compare_exchange_strong(&pools[index], &known, made))
        pages_unmap(made, sizeof *made);
    return pools[index];
}

int32_t pool_run_in(int index, const ParallelLoop *loop)
{
    if (loop->grid <= 0)
        return 0;
    int64_t grain = MAX(loop->grain, 1), grains = ceil_div(loop->grid, grain);
    int threads = (int)MIN(loop->threads, grains);
    Pool *pool = threads > 1 ? find_pool(index) : NULL;
    if (!pool || atomic_exchange(&pool->busy, true))
        return loop->body(loop->context, 0, loop->grid, 0);

    if (pool->helpers < threads - 1)
        start_helpers(pool, threads - 1);
    threads = MIN(threads, pool->helpers + 1);
    pool->loop = (ParallelLoop){loop->body, loop->context, loop->grid, grain, threads, NULL};
    pool->float_mode = get_float_mode();
    atomic_store_explicit(&pool->status, 0, memory_order_relaxed);
    deal_shares(pool, grains, threads);
    take_part(pool, 0);

    /* A worker gets its offer from one with a lower number. So in this order, no offer can still
     * arrive at a mailbox that has been checked. */
    for (int i = 1; i < threads; i++)
        if (!change_state(&pool->workers[i], MAILBOX_OFFERED, MAILBOX_IDLE))
            wait_while(&pool->workers[i], MAILBOX_WORKING, MAILBOX_AWAITED,
                       loop->attend ? loop : NULL);
    int32_t status = pool->status;
    atomic_store_explicit(&pool->busy, false, memory_order_release);
    return status;
}
