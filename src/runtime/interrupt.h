/* Lets `sprat_interrupt` find the runs in progress on the thread that accepts interrupts. */
#ifndef SPRAT_RUNTIME_INTERRUPT_H
#define SPRAT_RUNTIME_INTERRUPT_H

#include "format/convention.h"

typedef struct Listener Listener;

typedef struct InterruptScope {
    RunContext *run;
    struct InterruptScope *outer;
    Listener *listener;
} InterruptScope;

/* RunContext's `attend`: settles a `stop` that is undecided, and returns what the run is to do. */
int32_t interrupt_attend(RunContext *context);

/* Between these two, an interrupt sets the run's `stop`. A thread's scopes nest. */
void interrupt_scope_enter(InterruptScope *scope, RunContext *run);
void interrupt_scope_leave(const InterruptScope *scope);

#endif
