/* Asks Python about the rules of custom_partitioning, on behalf of a compile. */
#include "native.h"

#include <stdlib.h>
#include <string.h>

static bool copy_artifact(PyObject *answer, void **artifact, size_t *size)
{
    char *data;
    Py_ssize_t length;
    if (PyBytes_AsStringAndSize(answer, &data, &length) != 0)
        return false;
    *size = (size_t)length;
    *artifact = malloc(*size);
    return *artifact ? memcpy(*artifact, data, *size) != NULL : PyErr_NoMemory() != NULL;
}

static SpratError *ask_python(const SpratRuleCall *call, void **artifact, size_t *size)
{
    PyGILState_STATE gil = enter_python();
    PyObject *ports = list_ports(call->ports, call->operand_count + call->result_count);
    PyObject *answer =
        ports ? call_in_module("sprat._partition_rules", "answer", "(iyiiN)", (int)call->rule,
                               call->key, call->device_count, call->operand_count, ports)
              : NULL;
    SpratError *error = NULL;
    if (!answer || (answer != Py_None && !copy_artifact(answer, artifact, size)))
        error = error_from_exception(take_exception(), "a rule failed");
    Py_XDECREF(answer);
    leave_python(gil);
    return error;
}

PyObject *native_register_partition_rules(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    sprat_register_partition_rules(ask_python);
    return Py_NewRef(Py_None);
}
