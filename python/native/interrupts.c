/* Lets Ctrl-C reach Python's main thread while that thread is in compiled code.
 *
 * Python's C handler of SIGINT only notes the signal. Sprat's goes in front of it, and also asks
 * the run to pause, in which the user's Python handler is called. If that raises, the run is
 * cancelled and the exception is raised again as soon as the interpreter has control. */
#include "native.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

typedef void (*SignalHandler)(int);

static _Atomic(SignalHandler) python_handler;
static atomic_bool signalled;
static SpratCanceller *_Atomic canceller; /* the main thread's */
static PyObject *interruption; /* from a callback, until the run asks whether to cancel */

static void handle_signal(int number)
{
    SignalHandler next = python_handler;
    next(number);
    signalled = true;
    sprat_interrupt(canceller);
}

/* Only Python's handler may be wrapped, since another may itself pass the signal on to Sprat's.
 * The one in Python's `faulthandler` does, and is known by SA_NODEFER. */
static bool is_pythons(const struct sigaction *action)
{
    SignalHandler handler = action->sa_handler;
    if (handler == SIG_DFL || handler == handle_signal || action->sa_flags & SA_NODEFER)
        return false;
    Dl_info owner, python;
    return handler == python_handler || (dladdr((void *)(uintptr_t)handler, &owner) &&
                                         dladdr((void *)(uintptr_t)PyErr_CheckSignals, &python) &&
                                         owner.dli_fbase == python.dli_fbase);
}

/* Every `signal.signal` displaces Sprat's handler. Returns whether it had to be put back. */
static bool restore_handler(void)
{
    struct sigaction action;
    sigaction(SIGINT, NULL, &action);
    if (!is_pythons(&action))
        return false;
    python_handler = action.sa_handler;
    action.sa_handler = handle_signal;
    sigaction(SIGINT, &action, NULL);
    return true;
}

static int raise_again(void *exception)
{
    PyErr_Restore(PyObject_Type(exception), exception, PyException_GetTraceback(exception));
    return -1;
}

/* jaxlib can raise only its own errors, so the exception waits in the interpreter's queue. */
static bool should_cancel(void *unused)
{
    (void)unused;
    bool was_displaced = restore_handler();
    if (!atomic_exchange(&signalled, false) && !was_displaced && !interruption)
        return false;

    PyGILState_STATE gil = enter_python();
    PyObject *exception = interruption;
    interruption = NULL;
    if (!exception && PyErr_CheckSignals() != 0)
        exception = take_exception();
    if (!exception)
        restore_handler(); /* the user's handler may have installed another */
    else if (Py_AddPendingCall(raise_again, exception) != 0)
        Py_DECREF(exception);
    leave_python(gil);
    return exception != NULL;
}

void watch_for_interrupts(void)
{
    if (on_main_thread())
        sprat_interrupt(canceller);
}

bool interrupt_with(PyObject *exception)
{
    bool stops = PyErr_GivenExceptionMatches(exception, PyExc_KeyboardInterrupt) ||
                 PyErr_GivenExceptionMatches(exception, PyExc_SystemExit);
    if (!stops || !on_main_thread())
        return false;
    interruption = exception;
    return true;
}

/* The child of a fork needs a new canceller: the old one may list the runs of other threads. */
static int accept_on_this_thread(void *unused)
{
    (void)unused;
    static pid_t accepting_process;
    if (accepting_process == getpid())
        return 0;
    SpratCanceller *created = NULL;
    SpratError *error = sprat_canceller_create(&created);
    if (error) {
        sprat_error_free(error);
        PyErr_NoMemory();
        return -1;
    }
    accepting_process = getpid();
    canceller = created;
    become_main_thread();
    sprat_set_canceller(created);
    sprat_set_interrupt_check(should_cancel, NULL);
    return 0;
}

/* A pending call is made on the main thread, whichever thread asks for it. */
PyObject *native_accept_interrupts(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    if (Py_AddPendingCall(accept_on_this_thread, NULL) != 0)
        return PyErr_Format(PyExc_RuntimeError, "Python's queue of pending calls is full");
    return Py_NewRef(Py_None);
}
