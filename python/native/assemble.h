/* Arrow arrays from the buffers that nyala/_encode.py fills, so that rows can be written without pyarrow. */
#pragma once

#include "support.h"

/* Takes a count of rows and a list of (name, format, count of NULLs, list of bytes), and copies them into Batches. */
PyObject *assemble_batches(PyObject *module, PyObject *arguments);
