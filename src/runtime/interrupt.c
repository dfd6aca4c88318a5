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

typedef bool (*Check)(void);
static _Atomic(Check) check;

void sprat_set_interrupt_check(Check should_cancel)
{
    check = should_cancel;
}

/* Returns whether any run had the first. */
static bool change_stop(const InterruptScope *scope, int32_t from, int32_t to)
{
    bool changed = false;
    for (int i = 0; i < scope->count; i++)
        changed |=
            atomic_compare_exchange_strong(&scope->runs[i].context.stop, &(int32_t){from}, to);
    return changed;
}

static bool has_run(const InterruptScope *scope, const Run *run)
{
    return (uintptr_t)run - (uintptr_t)scope->runs < scope->count * sizeof *run;
}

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
        change_stop(scope, STATUS_OK, check ? STOP_UNDECIDED : STATUS_CANCELLED);
    listener->visitors--;
}

/* A thread of the pool goes on, and leaves the decision to the run's own. */
int32_t interrupt_attend(RunContext *context)
{
    const InterruptScope *scope = own ? own->innermost : NULL;
    const Run *run = (const Run *)context;
    if (scope && has_run(scope, run) && change_stop(scope, STOP_UNDECIDED, STATUS_OK)) {
        unsigned float_mode = _mm_getcsr();
        Check should_cancel = check;
        _mm_setcsr(run->caller_float_mode);
        if (should_cancel && should_cancel())
            context->stop = STATUS_CANCELLED;
        _mm_setcsr(float_mode);
    }
    int32_t stop = context->stop;
    return stop == STOP_UNDECIDED ? STATUS_OK : stop;
}

void interrupt_scope_enter(InterruptScope *scope, Run *runs, int count)
{
    Listener *listener = scope->listener = own;
    if (!listener)
        return;
    if (listener == chosen && check)
        atomic_store_explicit(&runs->context.stop, STOP_UNDECIDED, memory_order_relaxed);
    scope->runs = runs;
    scope->count = count;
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
