/* Small helpers for Python objects. */
#include "native.h"

#include <stdarg.h>
#include <string.h>

PyObject *call_in_module(const char *module, const char *function, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);

    PyObject *imported = arguments ? PyImport_ImportModule(module) : NULL;
    PyObject *callable = imported ? PyObject_GetAttrString(imported, function) : NULL;
    PyObject *result = callable ? PyObject_CallObject(callable, arguments) : NULL;
    Py_XDECREF(callable);
    Py_XDECREF(imported);
    Py_XDECREF(arguments);
    return result;
}

PyObject *decode_text(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

void append_or_clear(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) != 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}
