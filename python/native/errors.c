/* Turns Sprat's errors into Python's exceptions, and back. */
#include "native.h"

PyObject *none_or_raise(SpratError *error)
{
    if (!error)
        return Py_NewRef(Py_None);
    PyErr_Format(PyExc_RuntimeError, "%s", sprat_error_message(error));
    sprat_error_free(error);
    return NULL;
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
    SpratError *error = sprat_error_create(CODE_INTERNAL, text ? PyBytes_AsString(text) : heading);
    Py_XDECREF(text);
    Py_DECREF(exception);
    return error;
}
