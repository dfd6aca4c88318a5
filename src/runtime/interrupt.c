/* Cancels runs from a signal handler, with no lock, no system call and no thread. */
#include "runtime/interrupt.h"

#include <stdlib.h>
#include <xmmintrin.h>

#include "sprat.h"

/* One for each thread that has accepted interrupts. It is on the heap, and never freed, because a
 * signal handler can safely read neither another thread's locals nor those of one that has ended.
 */
struct Listener {
    InterruptScope *_Atomic innermost;
    atomic_int visitors; /* interrupts that are walking the scopes */
};

static _Thread_local Listener *own;
static Listener *_Atomic chosen;

void sprat_accept_interrupts(void)
{
    if (!own)
        own = calloc(1, sizeof *own);
    chosen = own;
}

void sprat_interrupt(void)
{
    Listener *listener = chosen;
    if (!listener)
        return;
    listener->visitors++;
    for (const InterruptScope *scope = listener->innermost; scope; scope = scope->outer)
        scope->run->stop = STATUS_CANCELLED;
    listener->visitors--;
}

void interrupt_scope_enter(InterruptScope *scope, RunContext *run)
{
    Listener *listener = scope->listener = own;
    if (!listener)
        return;
    scope->run = run;
    scope->outer = listener->innermost;
    atomic_store_explicit(&listener->innermost, scope, memory_order_release);
}

void interrupt_scope_leave(const InterruptScope *scope)
{
    Listener *listener = scope->listener;
    if (!listener)
        return;
    listener->innermost = scope->outer;
    while (listener->visitors) /* one on another thread may still hold this scope */
        _mm_pause();
}
