/* Calls a Python function on behalf of the runtime's callback handler. */
#include "native.h"

static PyObject *in_place_caller;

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

static bool call_in_place(PyObject *function, const SpratCallbackCall *call)
{
    PyObject *operands = tuple_of(call->operands, call->operand_count, array_view);
    PyObject *results = operands ? tuple_of(call->results, call->result_count, array_view) : NULL;
    PyObject *returned =
        results ? PyObject_CallFunctionObjArgs(in_place_caller, function, operands, results, NULL)
                : NULL;
    Py_XDECREF(returned);
    Py_XDECREF(results);
    Py_XDECREF(operands);
    return returned != NULL;
}

static SpratError *call_python(void *function, const SpratCallbackCall *call)
{
    PyGILState_STATE gil = enter_python();
    SpratError *error = NULL;
    if (!(call->in_place ? call_in_place : call_by_value)(function, call)) {
        PyObject *exception = take_exception();
        error = interrupt_with(exception)
                    ? sprat_error_create(CODE_CANCELLED, "a Python callback was interrupted")
                    : error_from_exception(exception, "a Python callback failed");
    }
    watch_for_interrupts();
    leave_python(gil);
    return error;
}

PyObject *native_register_callbacks(PyObject *module, PyObject *caller)
{
    (void)module;
    Py_XDECREF(in_place_caller);
    in_place_caller = Py_NewRef(caller);
    return none_or_raise(sprat_register_callbacks(call_python));
}
