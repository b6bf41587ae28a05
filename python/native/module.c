/* nyala._native: the bridge from Python to libnyala. nyala/_native.pyi describes it; users see only the package. */
#include "assemble.h"
#include "batches.h"
#include "connection.h"
#include "reader.h"

static PyMethodDef functions[] = {
    {"connect", connection_open, METH_VARARGS, NULL},
    {"assemble", assemble_batches, METH_VARARGS, NULL},
    {"from_capsules", batches_from_capsules, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "nyala._native", .m_size = -1,
                                 .m_methods = functions};

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type) {
    *type = (PyTypeObject *)PyType_FromSpec(spec);
    return *type && PyModule_AddType(module, *type) == 0;
}

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    if (!module) return NULL;
    if (!add_type(module, &connection_spec, &connection_type) || !add_type(module, &batches_spec, &batches_type) ||
        !add_type(module, &reader_spec, &reader_type) ||
        PyModule_AddStringConstant(module, "version", nyala_version()) < 0) {
        Py_DECREF(module);
        return NULL;
    }
    /* The library's threads must stop before its static objects are destroyed, and Python need not free everything. */
    Py_AtExit(handle_close_all);
    return module;
}
