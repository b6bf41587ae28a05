#include "batches.h"

#include "cells.h"

void batches_add(batches *self, struct ArrowArray *array) {
    if (array->length == 0) {
        array->release(array);
        return;
    }
    if (self->count == self->capacity) {
        self->capacity = 2 * self->capacity + 1;
        shared **larger = allocate(self->capacity, sizeof(shared *));
        if (self->count) memcpy(larger, self->arrays, self->count * sizeof(shared *));
        free(self->arrays);
        self->arrays = larger;
    }
    self->arrays[self->count++] = shared_from_array(array);
}

void batches_clear(batches *self) {
    for (size_t i = 0; i < self->count; i++) shared_release(self->arrays[i]);
    free(self->arrays);
    shared_release(self->schema);
    *self = (batches){0};
}

nyala_code batches_drain(batches *self, struct ArrowArrayStream *stream, nyala_error *error) {
    struct ArrowSchema schema;
    struct ArrowArray array;
    int failure = stream->get_schema(stream, &schema);
    if (!failure) self->schema = shared_from_schema(&schema);
    while (!failure && !(failure = stream->get_next(stream, &array)) && array.release) batches_add(self, &array);
    if (failure && nyala_stream_error(stream, error) == NYALA_OK)
        describe_failure(error, NYALA_FAILED, strerror(failure));
    stream->release(stream);
    if (failure) batches_clear(self);
    return failure ? error->code : NYALA_OK;
}

/* An exported stream, which has references of its own to everything that it has not yet handed over. */
typedef struct {
    shared *schema;
    size_t next, count;
    shared *arrays[];
} replay;

static int replay_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    shared_view_schema(((replay *)stream->private_data)->schema, out);
    return 0;
}

static int replay_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    replay *self = stream->private_data;
    *out = (struct ArrowArray){0};
    if (self->next == self->count) return 0;
    shared_view_array(self->arrays[self->next], out);
    shared_release(self->arrays[self->next++]);
    return 0;
}

static const char *replay_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return NULL;
}

static void replay_release(struct ArrowArrayStream *stream) {
    replay *self = stream->private_data;
    while (self->next < self->count) shared_release(self->arrays[self->next++]);
    shared_release(self->schema);
    free(self);
    stream->release = NULL;
}

typedef struct {
    PyObject base;
    batches rows;
} batches_object;

PyTypeObject *batches_type;

static batches *rows_of(PyObject *self) {
    return &((batches_object *)self)->rows;
}

PyObject *batches_wrap(batches *self) {
    batches_object *object = PyObject_New(batches_object, batches_type);
    if (object) object->rows = *self;
    else batches_clear(self);
    *self = (batches){0};
    return (PyObject *)object;
}

static void dealloc(PyObject *self) {
    batches_clear(rows_of(self));
    free_instance(self);
}

static PyObject *export_schema(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    return schema_capsule(rows_of(self)->schema);
}

static PyObject *export_stream(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    const batches *rows = rows_of(self);
    replay *state = allocate(1, sizeof *state + rows->count * sizeof(shared *));
    state->schema = shared_retain(rows->schema);
    state->count = rows->count;
    for (size_t i = 0; i < rows->count; i++) state->arrays[i] = shared_retain(rows->arrays[i]);
    return stream_capsule((struct ArrowArrayStream){replay_schema, replay_next, replay_error, replay_release, state});
}

static PyObject *list_fields(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    return fields_of(&rows_of(self)->schema->schema);
}

static PyObject *list_lengths(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    const batches *rows = rows_of(self);
    PyObject *lengths = PyList_New((Py_ssize_t)rows->count);
    for (size_t i = 0; lengths && i < rows->count; i++)
        set_or_clear(&lengths, (Py_ssize_t)i, PyLong_FromLongLong(rows->arrays[i]->array.length));
    return lengths;
}

static PyObject *read_cells(PyObject *self, PyObject *arguments) {
    const batches *rows = rows_of(self);
    Py_ssize_t index;
    if (!PyArg_ParseTuple(arguments, "n", &index)) return NULL;
    if ((size_t)index >= rows->count) return PyErr_Format(PyExc_IndexError, "there is no batch %zd", index);
    return cells_of_children(&rows->schema->schema, &rows->arrays[index]->array);
}

PyObject *batches_from_capsules(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *schema_object, *array_object = NULL;
    if (!PyArg_ParseTuple(arguments, "O|O", &schema_object, &array_object)) return NULL;
    struct ArrowSchema *schema = PyCapsule_GetPointer(schema_object, SCHEMA_CAPSULE);
    if (!schema) return NULL;
    struct ArrowArray *array = array_object ? PyCapsule_GetPointer(array_object, ARRAY_CAPSULE) : NULL;
    if (array_object && !array) return NULL;
    if (!schema->release || (array && !array->release))
        return PyErr_Format(PyExc_ValueError, "the Arrow data has been released");
    batches rows = {.schema = shared_from_schema(schema)};
    if (array) batches_add(&rows, array);
    return batches_wrap(&rows);
}

static PyMethodDef methods[] = {
    {"export_schema", export_schema, METH_NOARGS, NULL}, {"export_stream", export_stream, METH_NOARGS, NULL},
    {"fields", list_fields, METH_NOARGS, NULL},          {"lengths", list_lengths, METH_NOARGS, NULL},
    {"cells", read_cells, METH_VARARGS, NULL},           {0},
};
static PyType_Slot slots[] = {{Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
PyType_Spec batches_spec = {"nyala._native.Batches", sizeof(batches_object), 0,
                            Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
