/* Calls the function of a `buffer_callback`, which works on the program's buffers in place.
 *
 * The function may keep a NumPy view of a buffer, which nothing can revoke, and the run's memory is
 * reused or freed. So the function normally gets copies. Large arrays are lent as they are, but
 * only once its earlier calls have shown that it keeps no view of them. Each array has one Python
 * object for its memory, whose count of references shows whether a view is left. */
#include "native.h"

#include <string.h>

enum { LARGEST_COPY = 256 << 10 }; /* copying this many bytes takes about as long as the call */

static PyObject *caller, *gives_back;

bool set_up_in_place(PyObject *arguments)
{
    if (!PyArg_ParseTuple(arguments, "OO", &caller, &gives_back))
        return false;
    Py_INCREF(arguments); /* it keeps the two alive */
    return true;
}

typedef struct {
    const SpratCallbackCall *call;
    int count;           /* of the operands, then the results */
    PyObject **memories; /* NULL for a result that has an operand's */
    bool lends;
} Loan;

static const SpratArray *array_at(const Loan *loan, int index)
{
    int result = index - loan->call->operand_count;
    return result < 0 ? &loan->call->operands[index] : &loan->call->results[result];
}

static bool is_large(const Loan *loan, int index)
{
    return array_at(loan, index)->size > LARGEST_COPY;
}

/* The operand that a result is an alias of, or else the array itself. */
static int owner_of(const Loan *loan, int index)
{
    const SpratArray *array = array_at(loan, index), *operands = loan->call->operands;
    int count = loan->call->operand_count;
    for (int i = 0; index >= count && i < count; i++)
        if (operands[i].data == array->data && operands[i].size == array->size)
            return i;
    return index;
}

static PyObject *tuple_of_views(const Loan *loan, int first, int count)
{
    PyObject *tuple = PyTuple_New(count);
    for (int i = first; tuple && i < first + count; i++) {
        const SpratArray *array = array_at(loan, i);
        int owner = owner_of(loan, i);
        if (owner == i)
            loan->memories[i] =
                loan->lends && is_large(loan, i)
                    ? PyMemoryView_FromMemory(array->data, (Py_ssize_t)array->size, PyBUF_WRITE)
                    : PyByteArray_FromStringAndSize(array->data, (Py_ssize_t)array->size);
        PyObject *view = array_over(array, Py_XNewRef(loan->memories[owner]), 0);
        if (view)
            PyTuple_SetItem(tuple, i - first, view);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* The frames of the raised exception must not keep views, whose memory goes with the run. */
static void clear_frames(void)
{
    PyObject *exception = take_exception();
    PyObject *traceback = PyException_GetTraceback(exception);
    Py_XDECREF(traceback ? call_in_module("traceback", "clear_frames", "(N)", traceback) : NULL);
    raise_again(exception);
}

static bool call_with_views(PyObject *function, const Loan *loan)
{
    int count = loan->call->operand_count;
    PyObject *operands = tuple_of_views(loan, 0, count);
    PyObject *results = operands ? tuple_of_views(loan, count, loan->count - count) : NULL;
    PyObject *returned =
        results ? PyObject_CallFunctionObjArgs(caller, function, operands, results, NULL) : NULL;
    if (!returned && loan->lends)
        clear_frames();
    Py_XDECREF(returned);
    Py_XDECREF(results);
    Py_XDECREF(operands);
    return returned != NULL;
}

static void copy_results_back(const Loan *loan)
{
    for (int i = loan->call->operand_count; i < loan->count; i++) {
        const SpratArray *result = array_at(loan, i);
        PyObject *memory = loan->memories[owner_of(loan, i)];
        if (result->size && PyByteArray_Check(memory) &&
            (size_t)PyByteArray_Size(memory) == result->size)
            memcpy(result->data, PyByteArray_AsString(memory), result->size);
    }
}

static bool is_large_view_kept(const Loan *loan)
{
    for (int i = 0; i < loan->count; i++)
        if (is_large(loan, i) && loan->memories[i] && Py_REFCNT(loan->memories[i]) > 1)
            return true;
    return false;
}

/* `record` is True if the function's earlier calls kept no view, False if one did, and None if that
 * is not yet known. */
static bool check_views(PyObject *function, const Loan *loan, const PyObject *record)
{
    bool is_kept = is_large_view_kept(loan);
    if ((is_kept || record == Py_None) &&
        PyObject_SetItem(gives_back, function, is_kept ? Py_False : Py_True) != 0)
        return false;
    if (!is_kept || !loan->lends)
        return true;
    PyObject *collected = call_in_module("gc", "collect", "()"); /* jaxlib then lets go too */
    Py_XDECREF(collected);
    if (collected && is_large_view_kept(loan))
        PyErr_SetString(PyExc_BufferError,
                        "a buffer_callback has kept a view of the program's memory, which is about "
                        "to be freed: drop that array unread, and keep np.array(buffer) instead");
    return !PyErr_Occurred();
}

bool call_in_place(PyObject *function, const SpratCallbackCall *call)
{
    Loan loan = {call, .count = call->operand_count + call->result_count};
    bool has_large = false;
    for (int i = 0; i < loan.count; i++)
        has_large |= is_large(&loan, i);
    PyObject *record =
        has_large ? PyObject_CallMethod(gives_back, "get", "(O)", function) : Py_NewRef(Py_False);
    loan.lends = record == Py_True;
    loan.memories = record ? PyMem_Calloc((size_t)loan.count, sizeof(PyObject *)) : NULL;
    if (record && !loan.memories)
        PyErr_NoMemory();

    bool is_done = loan.memories && call_with_views(function, &loan);
    if (is_done)
        copy_results_back(&loan);
    is_done = is_done && check_views(function, &loan, record);
    for (int i = 0; loan.memories && i < loan.count; i++)
        Py_XDECREF(loan.memories[i]);
    PyMem_Free((void *)loan.memories);
    Py_XDECREF(record);
    return is_done;
}
