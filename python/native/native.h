/* What the files of the extension module share. They use only sprat.h and Python's limited API.
 *
 * Unless it says otherwise, a function needs the GIL and fails by raising, as Python's own do. */
#ifndef SPRAT_NATIVE_H
#define SPRAT_NATIVE_H

#include <Python.h>
#include <stdbool.h>

#include "sprat.h"

enum { CODE_CANCELLED = 1, CODE_INTERNAL = 13 };

/* Calls a function of a module, with a format of Py_BuildValue's that makes a tuple. */
PyObject *call_in_module(const char *module, const char *function, const char *format, ...);

/* Consumes `item`, which may be NULL after a failure. On any failure `*list` becomes NULL. */
void append_or_clear(PyObject **list, PyObject *item);

/* ---- errors.c ---- */

/* These consume `error`, and unless it is NULL raise it as a `sprat.Error`. */
bool succeeded(SpratError *error);
PyObject *none_or_raise(SpratError *error);

/* Clears the raised exception and returns it, with its traceback. */
PyObject *take_exception(void);

/* Consumes `exception`, and returns an error that holds its traceback. */
SpratError *error_from_exception(PyObject *exception, const char *heading);

/* ---- arrays.c ---- */

bool import_numpy(void);

/* A read-only NumPy array that owns a copy of the elements. A token is None. */
PyObject *array_copy(const SpratArray *array);

/* A writable NumPy array over the same memory, which it does not keep alive. A token is None. */
PyObject *array_view(const SpratArray *array);

/* Fills result `index` from anything that NumPy reads as an array of its shape and type. */
bool array_fill(const SpratArray *result, int index, PyObject *value);

PyObject *native_retype_dlpack(PyObject *module, PyObject *arguments);

/* ---- callbacks.c ---- */

PyObject *native_register_callbacks(PyObject *module, PyObject *caller);

/* ---- handlers.c ---- */

PyObject *native_register_handler(PyObject *module, PyObject *arguments);
PyObject *native_register_type(PyObject *module, PyObject *arguments);
PyObject *native_set_up_stage(PyObject *module, PyObject *function);

/* ---- interrupts.c ---- */

PyObject *native_accept_interrupts(PyObject *module, PyObject *unused);

/* To follow Python code that a run has called, which may have installed a signal handler. */
void watch_for_interrupts(void);

/* If `exception` asks the main thread to stop, consumes it and returns true. The run in progress
 * must then fail, and its caller gets the exception itself. */
bool interrupt_with(PyObject *exception);

/* ---- settings.c ---- */

PyObject *native_list_settings(PyObject *module, PyObject *unused);
PyObject *native_get_setting(PyObject *module, PyObject *arguments);
PyObject *native_set_setting(PyObject *module, PyObject *arguments);
PyObject *native_check_setting(PyObject *module, PyObject *arguments);

/* ---- threads.c: only the last of these needs the GIL ---- */

void become_main_thread(void);
bool on_main_thread(void);

/* These take and release the GIL on any thread. Once the interpreter is shutting down, the first
 * returns only on the main thread. */
PyGILState_STATE enter_python(void);
void leave_python(PyGILState_STATE gil);

PyObject *native_hold_back_threads(PyObject *module, PyObject *unused);

#endif
