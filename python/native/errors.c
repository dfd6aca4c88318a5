/* Turns Sprat's errors into Python's exceptions, and back. */
#include "native.h"

static void raise_error(const SpratError *error)
{
    int code = sprat_error_code(error);
    /* What interrupted a run waits in the interpreter's queue, and is the real cause. */
    if (code == SPRAT_ERROR_CANCELLED && Py_MakePendingCalls() != 0)
        return;
    PyObject *exception =
        call_in_module("sprat._errors", "from_status", "(iy)", code, sprat_error_message(error));
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
}

bool succeeded(SpratError *error)
{
    if (!error)
        return true;
    raise_error(error);
    sprat_error_free(error);
    return false;
}

PyObject *none_or_raise(SpratError *error)
{
    return succeeded(error) ? Py_NewRef(Py_None) : NULL;
}

PyObject *take_exception(void)
{
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback)
        PyException_SetTraceback(exception, traceback);
    Py_XDECREF(traceback);
    Py_XDECREF(type);
    return exception;
}

int raise_again(void *exception)
{
    PyErr_Restore(PyObject_Type(exception), exception, PyException_GetTraceback(exception));
    return -1;
}

/* As UTF-8, with escapes for whatever a C string of that cannot hold. */
static PyObject *describe(PyObject *exception, const char *heading)
{
    PyObject *lines = call_in_module("traceback", "format_exception", "(O)", exception);
    PyObject *nothing = lines ? PyUnicode_FromString("") : NULL;
    PyObject *joined = nothing ? PyUnicode_Join(nothing, lines) : NULL;
    PyObject *text = joined ? PyUnicode_FromFormat("%s: %U", heading, joined) : NULL;
    PyObject *plain = text ? PyObject_CallMethod(text, "replace", "Cs", 0, "\\x00") : NULL;
    PyObject *bytes = plain ? PyUnicode_AsEncodedString(plain, "utf-8", "backslashreplace") : NULL;
    Py_XDECREF(plain);
    Py_XDECREF(text);
    Py_XDECREF(joined);
    Py_XDECREF(nothing);
    Py_XDECREF(lines);
    return bytes;
}

SpratError *error_from_exception(PyObject *exception, const char *heading)
{
    PyObject *text = describe(exception, heading);
    if (!text)
        PyErr_Clear(); /* out of memory, or of stack */
    SpratError *error =
        sprat_error_create(SPRAT_ERROR_INTERNAL, text ? PyBytes_AsString(text) : heading);
    Py_XDECREF(text);
    Py_DECREF(exception);
    return error;
}
