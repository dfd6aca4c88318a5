/* Enters Python from whichever thread runs a program, even while the interpreter exits.
 *
 * At exit Python ends a daemon thread by unwinding its stack, which aborts the process if the
 * thread is inside jaxlib, as it often is in a callback. So such threads are stopped between
 * callbacks. */
#include "native.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* Neither side waits longer for the other, since an exit handler may need the thread's result. */
enum { PATIENCE_MILLISECONDS = 1000 };

static _Atomic(pthread_t) main_thread;
static atomic_bool exiting;
static atomic_int visitors; /* the threads but the main one that have entered and not left */
static _Thread_local int depth;
static _Thread_local bool is_foreign; /* Python did not start it */

void become_main_thread(void)
{
    static pid_t process;
    if (process && process != getpid())
        visitors = 0; /* this is the child of a fork */
    process = getpid();
    main_thread = pthread_self();
}

bool on_main_thread(void)
{
    return pthread_equal(pthread_self(), main_thread);
}

static void wait_out_exit(void)
{
    visitors--;
    for (int waited = 0; exiting && waited < PATIENCE_MILLISECONDS; waited++)
        usleep(1000);
    while (!Py_IsInitialized())
        pause();
    exiting = false;
    visitors++;
}

PyGILState_STATE enter_python(void)
{
    if (depth++ == 0 && !on_main_thread()) {
        visitors++;
        if (exiting || !Py_IsInitialized())
            wait_out_exit();
        is_foreign = !PyGILState_GetThisThreadState();
    }
    return PyGILState_Ensure();
}

bool is_visiting(void)
{
    return is_foreign && depth == 1;
}

void leave_python(PyGILState_STATE gil)
{
    PyGILState_Release(gil);
    if (--depth == 0 && !on_main_thread())
        visitors--;
}

PyObject *native_hold_back_threads(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    exiting = true;
    PyThreadState *state = PyEval_SaveThread();
    for (int waited = 0; visitors > 0 && waited < PATIENCE_MILLISECONDS; waited++)
        usleep(1000);
    PyEval_RestoreThread(state);
    return Py_NewRef(Py_None);
}
