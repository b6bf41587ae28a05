#include "reader.h"

#include <pthread.h>

#include "batches.h"
#include "cells.h"

struct reader {
    atomic_size_t references;
    handle *owner;
    shared *schema;
    atomic_bool is_closed, has_ended;
    pthread_mutex_t mutex;          /* Guards the two fields below, and is held while reading. */
    struct ArrowArrayStream stream; /* Released at its end, so that it holds no snapshot for longer than it must. */
    nyala_error failure;            /* Sticks, so that no reader takes the rows before it for all of them. */
    _Atomic(char *) new_cursor;     /* Passes from the thread that reads to the Python object. */
};

static void note_cursor(reader *self) {
    const char *cursor = nyala_changes_cursor(&self->stream);
    if (cursor) free(atomic_exchange(&self->new_cursor, copy_text(cursor)));
}

static void release_stream(reader *self) {
    if (self->stream.release) self->stream.release(&self->stream);
}

nyala_code reader_open(handle *owner, struct ArrowArrayStream *stream, reader **out, nyala_error *error) {
    *out = NULL;
    struct ArrowSchema schema;
    if (stream->get_schema(stream, &schema) != 0) {
        describe_failure(error, NYALA_FAILED, stream->get_last_error(stream));
        stream->release(stream);
        return error->code;
    }
    reader *self = *out = allocate(1, sizeof *self);
    *self = (reader){.references = 1,
                     .owner = handle_retain(owner),
                     .schema = shared_from_schema(&schema),
                     .mutex = PTHREAD_MUTEX_INITIALIZER,
                     .stream = *stream};
    stream->release = NULL;
    note_cursor(self);
    return NYALA_OK;
}

static void reader_release(reader *self) {
    if (atomic_fetch_sub(&self->references, 1) != 1) return;
    if (!handle_is_inherited(self->owner)) release_stream(self);
    shared_release(self->schema);
    handle_release(self->owner);
    free(atomic_load(&self->new_cursor));
    free(self);
}

/* Skips empty arrays, which a followed feed gives while it is idle. `out` is released at the end, or on failure. */
static void read_locked(reader *self, struct ArrowArray *out) {
    *out = (struct ArrowArray){0};
    while (!out->release && self->stream.release && !atomic_load(&self->is_closed)) {
        if (self->stream.get_next(&self->stream, out) != 0) {
            *out = (struct ArrowArray){0};
            if (nyala_stream_error(&self->stream, &self->failure) == NYALA_OK)
                describe_failure(&self->failure, NYALA_FAILED, "the stream failed");
            release_stream(self);
            return;
        }
        note_cursor(self);
        if (!out->release) {
            atomic_store(&self->has_ended, true);
            release_stream(self);
        } else if (out->length == 0) out->release(out);
    }
    if (!out->release && !atomic_load(&self->has_ended) && self->failure.code == NYALA_OK)
        describe_failure(&self->failure, NYALA_WRONG_STATE, "the stream is closed");
}

/* Adds the next array to `rows`, or all that are left. */
static nyala_code read_into(reader *self, bool to_the_end, batches *rows, nyala_error *error) {
    call running;
    if (call_enter(&running, self->owner, error) != NYALA_OK) return error->code;
    pthread_mutex_lock(&self->mutex);
    for (bool wants_more = true; wants_more; wants_more = to_the_end) {
        struct ArrowArray array;
        read_locked(self, &array);
        if (!array.release) break;
        batches_add(rows, &array);
    }
    *error = self->failure;
    pthread_mutex_unlock(&self->mutex);
    call_leave(&running);
    return error->code;
}

/* Exports share the reader's place: some consumers export once for the schema, and again for the rows. */
typedef struct {
    reader *source;
    nyala_error error;
} exported;

static int exported_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    shared_view_schema(((exported *)stream->private_data)->source->schema, out);
    return 0;
}

static int exported_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    exported *self = stream->private_data;
    batches rows = {0};
    nyala_code code = read_into(self->source, false, &rows, &self->error);
    *out = (struct ArrowArray){0};
    if (rows.count) shared_view_array(rows.arrays[0], out);
    batches_clear(&rows);
    return code == NYALA_OK ? 0 : EIO;
}

static const char *exported_error(struct ArrowArrayStream *stream) {
    const exported *self = stream->private_data;
    return self->error.code == NYALA_OK ? NULL : self->error.message;
}

static void exported_release(struct ArrowArrayStream *stream) {
    exported *self = stream->private_data;
    reader_release(self->source);
    free(self);
    stream->release = NULL;
}

typedef struct {
    PyObject base;
    reader *source;
    char *cursor;
} reader_object;

PyTypeObject *reader_type;

static reader *source_of(PyObject *self) {
    return ((reader_object *)self)->source;
}

PyObject *reader_wrap(reader *self) {
    reader_object *object = PyObject_New(reader_object, reader_type);
    if (!object) {
        reader_release(self);
        return NULL;
    }
    object->source = self;
    object->cursor = NULL;
    return (PyObject *)object;
}

static void dealloc(PyObject *self) {
    PyThreadState *thread = PyEval_SaveThread();
    reader_release(source_of(self));
    PyEval_RestoreThread(thread);
    free(((reader_object *)self)->cursor);
    free_instance(self);
}

/* A second reading must not pass for an empty one. */
static bool check_unread(reader *source) {
    if (!atomic_load(&source->has_ended)) return true;
    nyala_error error;
    describe_failure(&error, NYALA_WRONG_STATE, "the stream has been read to its end already");
    raise_failure(&error, NULL);
    return false;
}

static PyObject *read_batches(reader *source, bool to_the_end) {
    batches rows = {.schema = shared_retain(source->schema)};
    nyala_error error;
    PyThreadState *thread = PyEval_SaveThread();
    nyala_code code = read_into(source, to_the_end, &rows, &error);
    PyEval_RestoreThread(thread);
    if (code == NYALA_OK && (to_the_end || rows.count)) return batches_wrap(&rows);
    batches_clear(&rows);
    return code == NYALA_OK ? Py_NewRef(Py_None) : raise_failure(&error, NULL);
}

static PyObject *read_next(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    return read_batches(source_of(self), false);
}

static PyObject *read_all(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    return check_unread(source_of(self)) ? read_batches(source_of(self), true) : NULL;
}

static PyObject *export_schema(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    return schema_capsule(source_of(self)->schema);
}

static PyObject *export_stream(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    if (!check_unread(source_of(self))) return NULL;
    exported *state = allocate(1, sizeof *state);
    state->source = source_of(self);
    atomic_fetch_add(&state->source->references, 1);
    return stream_capsule(
        (struct ArrowArrayStream){exported_schema, exported_next, exported_error, exported_release, state});
}

static PyObject *list_fields(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    return fields_of(&source_of(self)->schema->schema);
}

static PyObject *get_cursor(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    reader_object *object = (reader_object *)self;
    char *newer = atomic_exchange(&object->source->new_cursor, NULL);
    if (newer) {
        free(object->cursor);
        object->cursor = newer;
    }
    return Py_BuildValue("z", object->cursor);
}

static PyObject *close_reader(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    reader *source = source_of(self);
    if (handle_is_inherited(source->owner)) Py_RETURN_NONE;
    atomic_store(&source->is_closed, true);
    PyThreadState *thread = PyEval_SaveThread();
    pthread_mutex_lock(&source->mutex);
    release_stream(source);
    pthread_mutex_unlock(&source->mutex);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"read_next", read_next, METH_NOARGS, NULL},         {"read_all", read_all, METH_NOARGS, NULL},
    {"export_schema", export_schema, METH_NOARGS, NULL}, {"export_stream", export_stream, METH_NOARGS, NULL},
    {"fields", list_fields, METH_NOARGS, NULL},          {"cursor", get_cursor, METH_NOARGS, NULL},
    {"close", close_reader, METH_NOARGS, NULL},          {0},
};
static PyType_Slot slots[] = {{Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
PyType_Spec reader_spec = {"nyala._native.Reader", sizeof(reader_object), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
