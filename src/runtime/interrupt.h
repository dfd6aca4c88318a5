/* Lets `sprat_interrupt` find the runs in progress on the thread that accepts interrupts. */
#ifndef SPRAT_RUNTIME_INTERRUPT_H
#define SPRAT_RUNTIME_INTERRUPT_H

#include "runtime/imports.h"

typedef struct Listener Listener;

typedef struct InterruptScope {
    Run *runs;
    int count;
    struct InterruptScope *outer;
    Listener *listener;
} InterruptScope;

/* RunContext's `attend`: settles a `stop` that is undecided, and returns what the run is to do. */
int32_t interrupt_attend(RunContext *context);

/* Between these two, an interrupt sets the `stop` of each run, and one decision settles them all. A
 * thread's scopes nest. */
void interrupt_scope_enter(InterruptScope *scope, Run *runs, int count);
void interrupt_scope_leave(const InterruptScope *scope);

#endif
