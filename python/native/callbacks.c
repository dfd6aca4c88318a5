/* Calls a Python function on behalf of the runtime's callback handler. */
#include "native.h"

static PyObject *tuple_of(const SpratArray *arrays, int count,
                          PyObject *(*convert)(const SpratArray *))
{
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *item = convert(&arrays[i]);
        if (item)
            PyTuple_SetItem(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

static bool fill_results(const SpratCallbackCall *call, PyObject *values)
{
    if (!PyTuple_Check(values) || PyTuple_Size(values) != call->result_count) {
        PyErr_Format(PyExc_TypeError, "the callback must return a tuple of %d results",
                     call->result_count);
        return false;
    }
    for (int i = 0; i < call->result_count; i++)
        if (!array_fill(&call->results[i], i, PyTuple_GetItem(values, i)))
            return false;
    return true;
}

/* The function gets copies, because it may keep them and the run reuses its memory. */
static bool call_by_value(PyObject *function, const SpratCallbackCall *call)
{
    PyObject *operands = tuple_of(call->operands, call->operand_count, array_copy);
    PyObject *values = operands ? PyObject_CallObject(function, operands) : NULL;
    bool is_filled = values && fill_results(call, values);
    Py_XDECREF(values);
    Py_XDECREF(operands);
    return is_filled;
}

/* The first argument of the function is the shapes and types that its results must have. */
static bool call_with_types(PyObject *function, const SpratCallbackCall *call)
{
    PyObject *types = tuple_of(call->results, call->result_count, array_type);
    PyObject *operands = types ? tuple_of(call->operands, call->operand_count, array_copy) : NULL;
    PyObject *values =
        operands ? PyObject_CallFunctionObjArgs(function, types, operands, NULL) : NULL;
    bool is_filled = values && fill_results(call, values);
    Py_XDECREF(values);
    Py_XDECREF(operands);
    Py_XDECREF(types);
    return is_filled;
}

static bool has_results(const SpratCallbackCall *call)
{
    for (int i = 0; i < call->result_count; i++)
        if (call->results[i].size)
            return true;
    return false;
}

/* A device's thread has its caller's settings, and JAX's keys on that thread must follow them. */
static bool share_settings(void)
{
    PyObject *none =
        is_visiting() ? call_in_module("sprat._settings", "announce", "()") : Py_NewRef(Py_None);
    Py_XDECREF(none);
    return none != NULL;
}

/* Serves jaxlib's runs, which can carry only the text of an exception. */
static SpratError *call_python(void *function, const SpratCallbackCall *call)
{
    PyGILState_STATE gil = enter_python();
    SpratError *error = NULL;
    if (!share_settings() || !(call->in_place ? call_in_place : call_by_value)(function, call)) {
        PyObject *exception = take_exception();
        if (has_results(call) || !hold_interrupt(exception))
            error =
                interrupt_with(exception)
                    ? sprat_error_create(SPRAT_ERROR_CANCELLED, "a Python callback was interrupted")
                    : error_from_exception(exception, "a Python callback failed");
    }
    if (has_results(call))
        hurry_held_signals();
    leave_python(gil);
    return error;
}

/* Adds the raised exception to the list `failures`. It may have been raised on a device's thread,
 * so the error's message has its address, by which the caller finds it again. */
static SpratError *keep_exception(PyObject *failures)
{
    PyObject *exception = take_exception();
    char message[64];
    PyOS_snprintf(message, sizeof message, "a Python callback raised %p.", (void *)exception);
    Py_XDECREF(PyObject_CallMethod(failures, "append", "(N)", exception));
    PyErr_Clear();
    return sprat_error_create(SPRAT_ERROR_INTERNAL, message);
}

static SpratError *call_loaded(void *entry, const SpratCallbackCall *call)
{
    PyGILState_STATE gil = enter_python();
    PyObject *function = PyTuple_GetItem(entry, 0), *failures = PyTuple_GetItem(entry, 2);
    bool is_jaxs = PyTuple_GetItem(entry, 1) == Py_True, in_place = is_jaxs && call->in_place;
    SpratError *error = NULL;
    if (!share_settings() || !(in_place  ? call_in_place
                               : is_jaxs ? call_by_value
                                         : call_with_types)(function, call))
        error = keep_exception(failures);
    leave_python(gil);
    return error;
}

SpratCallback *callbacks_borrow(PyObject *entries, SpratCallbacks *out)
{
    Py_ssize_t count = PyTuple_Size(entries);
    SpratCallback *callbacks = count < 0 ? NULL : PyMem_Calloc((size_t)count, sizeof *callbacks);
    if (!callbacks && count >= 0)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; callbacks && i < count; i++)
        callbacks[i] = (SpratCallback){call_loaded, PyTuple_GetItem(entries, i)};
    *out = (SpratCallbacks){callbacks, (size_t)count};
    return callbacks;
}

PyObject *native_register_callbacks(PyObject *module, PyObject *arguments)
{
    (void)module;
    return set_up_in_place(arguments) ? none_or_raise(sprat_register_callbacks(call_python)) : NULL;
}
