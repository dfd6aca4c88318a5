/* Lets Ctrl-C reach Python's main thread while that thread is in compiled code.
 *
 * Python's C handler of a signal only notes it, and the user's Python handler runs when the
 * interpreter next has control. So Sprat puts a handler of its own in front of Python's. For
 * SIGINT, that also asks the run to pause, and the user's handler is called during the pause. If it
 * raises, the run is cancelled, and the exception is raised again as soon as the interpreter has
 * control.
 *
 * While a handler could lose donated arrays, donations.c holds signals back instead. */
#include "native.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <unistd.h>

static PyObject *interruption; /* from a callback, until the run asks whether to cancel */

static void handle_signal(int number)
{
    int saved = errno;
    if (!hold_signal(number))
        forward_signal(number);
    errno = saved;
}

/* Only Python's handler may be wrapped, since another may itself pass the signal on to Sprat's.
 * The one in Python's `faulthandler` does, and is known by SA_NODEFER. */
static bool is_pythons(const struct sigaction *action)
{
    SignalHandler handler = action->sa_handler;
    if (handler == SIG_DFL || handler == handle_signal || action->sa_flags & SA_NODEFER)
        return false;
    Dl_info owner, python;
    return dladdr((void *)(uintptr_t)handler, &owner) &&
           dladdr((void *)(uintptr_t)PyErr_CheckSignals, &python) &&
           owner.dli_fbase == python.dli_fbase;
}

static void wrap_handler(int number)
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0 || !is_pythons(&action))
        return;
    forward_signals_to(action.sa_handler);
    action.sa_handler = handle_signal;
    sigaction(number, &action, NULL);
}

PyObject *native_wrap_handler(PyObject *module, PyObject *number)
{
    (void)module;
    int value;
    if (!PyArg_Parse(number, "i", &value))
        return NULL;
    wrap_handler(value);
    return Py_NewRef(Py_None);
}

static bool should_cancel(void *unused)
{
    (void)unused;
    PyObject *exception = interruption;
    interruption = NULL;
    if (!exception)
        exception = run_handlers();
    if (!exception)
        exception = run_hurried_handlers();
    if (exception)
        raise_soon(exception);
    return exception != NULL;
}

bool interrupt_with(PyObject *exception)
{
    bool stops = PyErr_GivenExceptionMatches(exception, PyExc_KeyboardInterrupt) ||
                 PyErr_GivenExceptionMatches(exception, PyExc_SystemExit);
    if (!stops || !on_main_thread())
        return false;
    interruption = exception;
    pause_run();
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
    pause_runs_through(created);
    become_main_thread();
    sprat_set_canceller(created);
    sprat_set_interrupt_check(should_cancel, NULL);
    watch_donations();
    for (int number = 1; number < NSIG; number++)
        wrap_handler(number);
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
