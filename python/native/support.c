#include "support.h"

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) Py_FatalError("out of memory");
    return memory;
}

char *copy_text(const char *text) {
    if (!text) return NULL;
    size_t size = strlen(text) + 1;
    return memcpy(allocate(size, 1), text, size);
}

nyala_code describe_failure(nyala_error *error, nyala_code code, const char *message) {
    (void)snprintf(error->message, sizeof error->message, "%s", message);
    return error->code = code;
}

static PyObject *make_exception(const nyala_error *error, PyObject *counts) {
    PyObject *errors = PyImport_ImportModule("nyala.errors");
    if (!errors) return NULL;
    PyObject *exception = PyObject_CallMethod(errors, "_from_library", "iyO", (int)error->code, error->message,
                                              counts ? counts : Py_None);
    Py_DECREF(errors);
    return exception;
}

/* The pending exception keeps `cause`, which may say how much of an interrupted write was done. */
static void set_cause(PyObject *cause) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyException_SetCause(value, Py_NewRef(cause));
    PyErr_Restore(type, value, traceback);
}

PyObject *raise_failure(const nyala_error *error, PyObject *counts) {
    bool handler_raised = PyErr_CheckSignals() < 0;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *exception = make_exception(error, counts);
    if (handler_raised) PyErr_Restore(type, value, traceback);
    if (!exception) return NULL;
    if (!handler_raised) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    else if (counts) set_cause(exception);
    Py_DECREF(exception);
    return NULL;
}

void free_instance(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}
