/* The Python type `Connection`: a method for each of the library's calls, all without the GIL. */
#pragma once

#include "support.h"

extern PyType_Spec connection_spec;
extern PyTypeObject *connection_type;

/* Takes a target, and a tuple of options' names, each followed by its value. */
PyObject *connection_open(PyObject *module, PyObject *arguments);
