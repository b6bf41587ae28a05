/* The library's Arrow arrays as Python lists, so that rows can be read without pyarrow. This part knows how values are
 * laid out; nyala/_decode.py knows what they mean. */
#pragma once

#include "support.h"

/* A list of (name, format, is nullable) for the children of a struct. A dictionary has the format of its values. */
PyObject *fields_of(const struct ArrowSchema *schema);

/* A list of (name, format, cells, children, dictionary), where the last two are more of the same. A cell is None or:
 * - for numbers, booleans, text and bytes, the value; for decimals and times, an integer; for intervals, bytes;
 * - for lists and maps, the slice of the child; for structs, the row of the children;
 * - for unions, that row and the member's id; for a dictionary, the index. */
PyObject *cells_of_children(const struct ArrowSchema *schema, const struct ArrowArray *array);

/* Fills a place of a new list with `item`, or frees the list and sets it to NULL if there is no item. */
static inline void set_or_clear(PyObject **list, Py_ssize_t index, PyObject *item) {
    if (!item || PyList_SetItem(*list, index, item) < 0) Py_CLEAR(*list);
}
