/* Arrow data with many owners. Arrow's own structures have one, but a result may be handed to pyarrow, Polars and
 * DuckDB in turn: each gets a view of the same buffers. Nothing here needs the GIL, except the capsules. */
#pragma once

#include <stdatomic.h>

#include "support.h"

/* Holds a schema or an array; the other is released. */
typedef struct {
    atomic_size_t references;
    struct ArrowSchema schema;
    struct ArrowArray array;
} shared;

/* These move from their argument, and leave it released. */
shared *shared_from_schema(struct ArrowSchema *schema);
shared *shared_from_array(struct ArrowArray *array);
shared *shared_retain(shared *self);
void shared_release(shared *self); /* Accepts NULL. */

void shared_view_schema(shared *self, struct ArrowSchema *out);
void shared_view_array(shared *self, struct ArrowArray *out);

/* Arrow's PyCapsule protocol. */
#define SCHEMA_CAPSULE "arrow_schema"
#define ARRAY_CAPSULE "arrow_array"
#define STREAM_CAPSULE "arrow_array_stream"
PyObject *schema_capsule(shared *schema);
PyObject *stream_capsule(struct ArrowArrayStream stream); /* Owns the stream, also if it fails. */
