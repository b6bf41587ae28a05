/* Converters for PyArg_ParseTuple's "O&". They take tuples, which no other thread can change while the GIL is released,
 * and borrow their items' bytes. The caller starts with zeros, and frees `items` whether or not parsing succeeded. */
#pragma once

#include "support.h"

typedef struct {
    const char **items; /* Ends with NULL. Stays NULL for None. */
} name_list;
int convert_names(PyObject *names, void *out);

typedef struct {
    nyala_value *items;
    size_t count;
} value_list;
/* Each item is a nyala_kind and its int, float or bytes. */
int convert_values(PyObject *values, void *out);
