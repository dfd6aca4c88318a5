/* Loads and runs executables, and calls Sprat's own jit. */
#include "native.h"

DEFINE_CAPSULE(loaded, SpratLoadedExecutable, sprat_unload)
DEFINE_CAPSULE(jit, SpratJit, sprat_jit_free)

static PyObject *native_load(PyObject *module, PyObject *arguments)
{
    (void)module;
    SpratClient *client;
    SpratExecutable *executable;
    PyObject *entries;
    if (!PyArg_ParseTuple(arguments, "O&O&O", to_client, &client, to_executable, &executable,
                          &entries))
        return NULL;
    SpratCallbacks callbacks;
    SpratCallback *memory = callbacks_borrow(entries, &callbacks);
    if (!memory)
        return NULL;
    SpratLoadedExecutable *loaded = NULL;
    SpratError *error;
    WITHOUT_GIL(error, sprat_client_load(client, executable, &callbacks, &loaded));
    PyMem_Free(memory);
    return succeeded(error) ? wrap_loaded(loaded) : NULL;
}

static PyObject *native_run(PyObject *module, PyObject *arguments)
{
    (void)module;
    SpratLoadedExecutable *loaded;
    PyObject *inputs, *outputs;
    if (!PyArg_ParseTuple(arguments, "O&OO", to_loaded, &loaded, &inputs, &outputs))
        return NULL;
    BorrowedArrays in = {0}, out = {0};
    PyObject *none = NULL;
    if (arrays_borrow(inputs, PyBUF_CONTIG_RO, &in) && arrays_borrow(outputs, PyBUF_CONTIG, &out)) {
        SpratError *error;
        WITHOUT_GIL(error, sprat_run(loaded, in.arrays, in.count, out.arrays, out.count));
        none = none_or_raise(error);
    }
    arrays_release(&out);
    arrays_release(&in);
    return none;
}

/* ---- Results in the library's memory ---- */

/* The buffer of one result, which keeps all those of its call alive. */
typedef struct {
    PyObject head;
    PyObject *owner;
    const SpratArray *array;
} ResultMemory;

static int lend_memory(PyObject *self, Py_buffer *view, int flags)
{
    const SpratArray *array = ((ResultMemory *)self)->array;
    return PyBuffer_FillInfo(view, self, array->data, (Py_ssize_t)array->size, false, flags);
}

static void release_memory(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    Py_DECREF(((ResultMemory *)self)->owner);
    PyObject_Free(self);
    Py_DECREF((PyObject *)type);
}

static PyObject *result_memory(PyObject *owner, const SpratArray *array)
{
    static PyObject *type;
    if (!type) {
        PyType_Slot slots[] = {{Py_bf_getbuffer, (void *)(uintptr_t)lend_memory},
                               {Py_tp_dealloc, (void *)(uintptr_t)release_memory},
                               {0}};
        type = PyType_FromSpec(&(PyType_Spec){"sprat._native.ResultMemory", sizeof(ResultMemory), 0,
                                              Py_TPFLAGS_DISALLOW_INSTANTIATION, slots});
    }
    ResultMemory *memory = type ? PyObject_New(ResultMemory, (PyTypeObject *)type) : NULL;
    if (memory) {
        memory->owner = Py_NewRef(owner);
        memory->array = array;
    }
    return (PyObject *)memory;
}

static void release_results(PyObject *capsule)
{
    sprat_results_free(PyCapsule_GetPointer(capsule, NULL));
}

/* Consumes `results`, which can only be freed together. A result that is a small share of their
 * size is copied, so that keeping a loss does not keep the weights alive. */
static PyObject *list_results(SpratResults *results)
{
    enum { LARGEST_WASTE = 8 };
    PyObject *owner = PyCapsule_New(results, NULL, release_results);
    if (!owner)
        sprat_results_free(results);
    PyObject *list = owner ? PyList_New(0) : NULL;
    size_t total = 0;
    for (int i = 0; list && i < results->count; i++)
        total += results->arrays[i].size;
    for (int i = 0; list && i < results->count; i++) {
        const SpratArray *array = &results->arrays[i];
        append_or_clear(&list, array->size > total / LARGEST_WASTE
                                   ? array_over(array, result_memory(owner, array), 0)
                                   : array_writable_copy(array));
    }
    Py_XDECREF(owner);
    return list;
}

/* ---- The jit ---- */

static PyObject *native_create_jit(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *data;
    Py_ssize_t size;
    PyObject *entries;
    if (!PyArg_ParseTuple(arguments, "y#O", &data, &size, &entries))
        return NULL;
    SpratCallbacks callbacks;
    SpratCallback *memory = callbacks_borrow(entries, &callbacks);
    if (!memory)
        return NULL;
    SpratJit *jit = NULL;
    SpratError *error = sprat_jit_create(data, (size_t)size, &callbacks, &jit);
    PyMem_Free(memory);
    return succeeded(error) ? wrap_jit(jit) : NULL;
}

static PyObject *native_call_jit(PyObject *module, PyObject *arguments)
{
    (void)module;
    SpratJit *jit;
    PyObject *inputs;
    if (!PyArg_ParseTuple(arguments, "O&O", to_jit, &jit, &inputs))
        return NULL;
    BorrowedArrays in = {0};
    PyObject *list = NULL;
    if (arrays_borrow(inputs, PyBUF_CONTIG_RO, &in)) {
        SpratResults *results = NULL;
        SpratError *error;
        WITHOUT_GIL(error, sprat_jit_call(jit, in.arrays, in.count, &results));
        list = succeeded(error) ? list_results(results) : NULL;
    }
    arrays_release(&in);
    return list;
}

static PyObject *native_jit_counters(PyObject *module, PyObject *capsule)
{
    (void)module;
    SpratJit *jit;
    if (!to_jit(capsule, (void *)&jit))
        return NULL;
    SpratJitCounters counters = sprat_jit_counters(jit);
    return Py_BuildValue("kkk", counters.hits, counters.misses, counters.size);
}

static PyObject *native_clear_jit(PyObject *module, PyObject *capsule)
{
    (void)module;
    SpratJit *jit;
    if (!to_jit(capsule, (void *)&jit))
        return NULL;
    sprat_jit_clear(jit);
    return Py_NewRef(Py_None);
}

PyMethodDef run_functions[] = {
    {"call_jit", native_call_jit, METH_VARARGS, NULL},
    {"clear_jit", native_clear_jit, METH_O, NULL},
    {"create_jit", native_create_jit, METH_VARARGS, NULL},
    {"jit_counters", native_jit_counters, METH_O, NULL},
    {"load", native_load, METH_VARARGS, NULL},
    {"run", native_run, METH_VARARGS, NULL},
    {0},
};
