/* Registers FFI handlers and types, which Python holds in capsules. */
#include "native.h"

#include <stdatomic.h>
#include <string.h>

#include "runtime/ffi/abi.h"

/* A converter for PyArg_ParseTuple, from a capsule of any name, an address or None. */
static int to_pointer(PyObject *capsule, void *out)
{
    void *pointer = NULL;
    if (PyLong_CheckExact(capsule))
        pointer = PyLong_AsVoidPtr(capsule);
    else if (capsule != Py_None && !PyCapsule_CheckExact(capsule))
        PyErr_Format(PyExc_TypeError, "expected a capsule, but got %R", capsule);
    else if (capsule != Py_None)
        pointer = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
    memcpy(out, &pointer, sizeof pointer);
    return !PyErr_Occurred();
}

PyObject *native_register_handler(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *name, *platform;
    int convention;
    SpratHandler handler = {0};
    if (!PyArg_ParseTuple(arguments, "ssiIO&O&O&O&", &name, &platform, &convention, &handler.traits,
                          to_pointer, &handler.instantiate, to_pointer, &handler.prepare,
                          to_pointer, &handler.initialize, to_pointer, &handler.execute))
        return NULL;
    handler.convention = convention;
    return none_or_raise(sprat_register_handler(name, platform, &handler));
}

PyObject *native_register_type(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *name;
    int64_t *id;
    const FfiTypeInfo *info;
    if (!PyArg_ParseTuple(arguments, "sO&O&", &name, to_pointer, &id, to_pointer, &info))
        return NULL;
    if (!id)
        return PyErr_Format(PyExc_TypeError, "the type %s has no type_id", name);
    return none_or_raise(sprat_register_type(name, id, info ? info->destroy : NULL));
}

static PyObject *set_up_function;
static atomic_bool is_set_up;

static SpratError *set_up(FfiCallFrame *frame)
{
    (void)frame;
    if (is_set_up)
        return NULL;
    PyGILState_STATE gil = enter_python();
    PyObject *result = PyObject_CallNoArgs(set_up_function);
    SpratError *error = NULL;
    if (result)
        is_set_up = true;
    else
        error = error_from_exception(take_exception(), "the handler could not be set up");
    Py_XDECREF(result);
    leave_python(gil);
    return error;
}

PyObject *native_set_up_stage(PyObject *module, PyObject *function)
{
    (void)module;
    if (set_up_function && set_up_function != function)
        return PyErr_Format(PyExc_RuntimeError, "there is already a function that sets up");
    set_up_function = Py_NewRef(function);
    return PyCapsule_New((void *)(uintptr_t)set_up, NULL, NULL);
}
