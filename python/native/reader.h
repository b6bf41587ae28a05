/* One of the library's streams, read on demand: the Python type `Reader`, and the Arrow streams that it exports. */
#pragma once

#include "handle.h"

typedef struct reader reader;

/* Moves from `stream`. Needs no GIL. On failure, which releases the stream, *out is NULL. */
nyala_code reader_open(handle *owner, struct ArrowArrayStream *stream, reader **out, nyala_error *error);
PyObject *reader_wrap(reader *self); /* Takes the reference, also if it fails. */

extern PyType_Spec reader_spec;
extern PyTypeObject *reader_type;
