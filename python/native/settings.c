/* Lists, reads and changes the settings. */
#include "native.h"

#include <stdatomic.h>
#include <stdlib.h>

/* The context of a hook that is a Python callable. */
typedef struct Hook {
    PyObject *callable;
    struct Hook *next;
} Hook;

static Hook *_Atomic released_hooks;

/* A thread that exits has no GIL and cannot wait for it, so the reference is dropped later. */
static void release_hook(void *context)
{
    Hook *hook = context;
    hook->next = released_hooks;
    while (!atomic_compare_exchange_weak(&released_hooks, &hook->next, hook))
        continue;
}

static void drop_released_hooks(void)
{
    Hook *hook = released_hooks ? atomic_exchange(&released_hooks, NULL) : NULL;
    while (hook) {
        Hook *next = hook->next;
        Py_DECREF(hook->callable);
        free(hook);
        hook = next;
    }
}

/* The Python side calls the hook, once the results are NumPy arrays that it may keep. */
static SpratError *leave_to_python(void *context, const SpratJitCall *call)
{
    (void)context, (void)call;
    return NULL;
}

static PyObject *value_of(const SpratSettingValue *value)
{
    const SpratSetting *setting = value->setting;
    if (setting->kind == SPRAT_FLAG)
        return PyBool_FromLong(value->number);
    if (setting->kind == SPRAT_NUMBER && value->number >= setting->least)
        return PyLong_FromLong(value->number);
    if (setting->kind == SPRAT_TEXT && value->text)
        return PyUnicode_DecodeFSDefault(value->text);
    if (setting->kind == SPRAT_HOOK && value->hook.function == leave_to_python)
        return Py_NewRef(((Hook *)value->hook.context)->callable);
    return Py_NewRef(Py_None);
}

static PyObject *native_list_settings(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    PyObject *list = PyList_New(0);
    for (int i = 0; list && sprat_setting_at(i); i++) {
        const SpratSetting *setting = sprat_setting_at(i);
        PyObject *initial =
            value_of(&(SpratSettingValue){.setting = setting, .number = setting->initial});
        append_or_clear(&list, Py_BuildValue("siiNN", setting->name, setting->kind, setting->use,
                                             PyBool_FromLong(setting->choice != NULL), initial));
    }
    return list;
}

static PyObject *native_get_setting(PyObject *module, PyObject *arguments)
{
    (void)module;
    int scope;
    const char *name;
    if (!PyArg_ParseTuple(arguments, "is", &scope, &name))
        return NULL;
    const SpratSettingValue *value = NULL;
    if (!succeeded(sprat_get_setting(scope, name, &value)))
        return NULL;
    SpratOrigin origin = value->origin;
    PyObject *pair = Py_BuildValue("Ni", value_of(value), origin);
    drop_released_hooks();
    return pair;
}

static bool set_hook(SpratOrigin scope, const char *name, PyObject *callable)
{
    Hook *hook = malloc(sizeof *hook);
    if (!hook)
        return PyErr_NoMemory();
    hook->callable = Py_NewRef(callable);
    SpratError *error =
        sprat_set_hook(scope, name, &(SpratHook){leave_to_python, hook, release_hook});
    if (error)
        release_hook(hook);
    return succeeded(error);
}

static bool set_setting(SpratOrigin scope, const char *name, PyObject *value)
{
    if (PyCallable_Check(value))
        return set_hook(scope, name, value);
    const char *text = NULL;
    if (value != Py_None && !PyArg_Parse(value, "y", &text))
        return false;
    return succeeded(sprat_set_setting(scope, name, text));
}

static PyObject *native_set_setting(PyObject *module, PyObject *arguments)
{
    (void)module;
    int scope;
    const char *name;
    PyObject *value;
    if (!PyArg_ParseTuple(arguments, "isO", &scope, &name, &value) ||
        !set_setting(scope, name, value))
        return NULL;
    /* Looking again is what makes this thread let go of the old value. */
    const SpratSettingValue *seen;
    sprat_error_free(sprat_get_setting(scope, name, &seen));
    drop_released_hooks();
    return Py_NewRef(Py_None);
}

static PyObject *native_check_setting(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *name;
    PyObject *value;
    SpratSavedSettings *saved = NULL;
    if (!PyArg_ParseTuple(arguments, "sO", &name, &value) ||
        !succeeded(sprat_save_settings(&saved)))
        return NULL;
    bool is_valid = set_setting(SPRAT_THREAD, name, value);
    sprat_restore_settings(saved);
    return is_valid ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef setting_functions[] = {
    {"check_setting", native_check_setting, METH_VARARGS, NULL},
    {"get_setting", native_get_setting, METH_VARARGS, NULL},
    {"list_settings", native_list_settings, METH_NOARGS, NULL},
    {"set_setting", native_set_setting, METH_VARARGS, NULL},
    {0},
};
