/* Passes signals on to Python, and runs Python's handlers in the middle of a run. */
#include "native.h"

#include <signal.h>
#include <stdatomic.h>

static _Atomic(SignalHandler) python_handler; /* one function serves every signal */
static atomic_bool signalled;
static SpratCanceller *_Atomic canceller; /* the main thread's */

void forward_signals_to(SignalHandler handler)
{
    python_handler = handler;
}

void pause_runs_through(SpratCanceller *of_main_thread)
{
    canceller = of_main_thread;
}

void forward_signal(int number)
{
    SignalHandler next = python_handler;
    if (next)
        next(number);
    signalled = true;
    if (number == SIGINT)
        pause_run();
}

void pause_run(void)
{
    sprat_interrupt(canceller);
}

bool has_forwarded(void)
{
    return signalled;
}

PyObject *run_handlers(void)
{
    if (!signalled)
        return NULL;
    signalled = false;
    PyGILState_STATE gil = enter_python();
    PyObject *exception = PyErr_CheckSignals() != 0 ? take_exception() : NULL;
    leave_python(gil);
    return exception;
}

/* jaxlib can raise only its own errors, so the exception waits in the interpreter's queue. */
void raise_soon(PyObject *exception)
{
    PyGILState_STATE gil = enter_python();
    if (Py_AddPendingCall(raise_again, exception) != 0)
        Py_DECREF(exception);
    leave_python(gil);
}
