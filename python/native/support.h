/* What all parts of the extension share: Python's stable ABI, memory, and raising Nyala's errors. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nyala.h"

/* Zeroed, and freed with free(), so neither needs the GIL. Like the library, it aborts rather than return NULL. */
void *allocate(size_t count, size_t size);
char *copy_text(const char *text); /* NULL stays NULL. */

nyala_code describe_failure(nyala_error *error, nyala_code code, const char *message); /* Returns `code`. */

/* Raises the class of nyala.errors that fits, or the KeyboardInterrupt that was the cause. `counts` may be NULL.
 * Returns NULL. */
PyObject *raise_failure(const nyala_error *error, PyObject *counts);

/* Frees an instance of one of this module's types, once its fields are dealt with. */
void free_instance(PyObject *self);
