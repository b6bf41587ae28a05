/* Rows in memory, as Arrow arrays of one schema, and the Python type `Batches` that holds them. */
#pragma once

#include "shared.h"

/* Zeros are empty. Needs no GIL. */
typedef struct {
    shared *schema;
    shared **arrays;
    size_t count, capacity;
} batches;

void batches_add(batches *self, struct ArrowArray *array); /* Moves from `array`. Drops one that has no rows. */
void batches_clear(batches *self);
/* Reads one of the library's streams to its end, and releases it. After a failure `self` is empty. */
nyala_code batches_drain(batches *self, struct ArrowArrayStream *stream, nyala_error *error);

extern PyType_Spec batches_spec;
extern PyTypeObject *batches_type;
PyObject *batches_wrap(batches *self); /* Moves from `self`, also if it fails. */

PyObject *batches_from_capsules(PyObject *module, PyObject *arguments);
