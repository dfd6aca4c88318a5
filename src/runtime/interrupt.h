/* Lets a canceller find the runs that it covers. */
#ifndef SPRAT_RUNTIME_INTERRUPT_H
#define SPRAT_RUNTIME_INTERRUPT_H

#include <sys/queue.h>
#include <time.h>

#include "runtime/imports.h"
#include "sprat.h"

/* How long a thread that must notice interrupts may sleep: the signal may go to another thread. */
#define INTERRUPT_POLL (&(struct timespec){.tv_nsec = 20000000})

typedef struct InterruptScope {
    Run *runs;
    int count;
    bool has_check;
    SpratCanceller *canceller;
    struct InterruptScope *outer; /* on the same thread */
    LIST_ENTRY(InterruptScope) siblings;
} InterruptScope;

/* The calling thread's, or NULL. */
SpratCanceller *current_canceller(void);

/* RunContext's `attend`: settles a `stop` that is undecided, and returns what the run is to do. */
int32_t interrupt_attend(RunContext *context);

/* Between these two, the thread's canceller sets the `stop` of each run, and one decision settles
 * them all. A thread's scopes nest. */
void interrupt_scope_enter(InterruptScope *scope, Run *runs, int count);
void interrupt_scope_leave(InterruptScope *scope);

#endif
