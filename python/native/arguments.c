#include "arguments.h"

int convert_names(PyObject *names, void *out) {
    if (names == Py_None) return 1;
    Py_ssize_t count = PyTuple_Size(names);
    if (count < 0) return 0;
    const char **items = ((name_list *)out)->items = allocate((size_t)count + 1, sizeof *items);
    for (Py_ssize_t i = 0; i < count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(names, i), "s", &items[i])) return 0;
    return 1;
}

static bool convert_value(PyObject *pair, nyala_value *value) {
    int kind;
    PyObject *content;
    if (!PyArg_ParseTuple(pair, "iO", &kind, &content)) return false;
    value->kind = (nyala_kind)kind;
    if (PyBytes_Check(content)) {
        value->data = PyBytes_AsString(content);
        value->size = (size_t)PyBytes_Size(content);
    } else if (PyFloat_Check(content)) value->real = PyFloat_AsDouble(content);
    else value->integer = PyLong_AsLongLong(content);
    return !PyErr_Occurred();
}

int convert_values(PyObject *values, void *out) {
    Py_ssize_t count = PyTuple_Size(values);
    if (count < 0) return 0;
    value_list *list = out;
    *list = (value_list){allocate((size_t)count, sizeof *list->items), (size_t)count};
    for (Py_ssize_t i = 0; i < count; i++)
        if (!convert_value(PyTuple_GetItem(values, i), &list->items[i])) return 0;
    return 1;
}
