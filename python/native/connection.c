#include "connection.h"

#include "arguments.h"
#include "batches.h"
#include "cells.h"
#include "reader.h"

typedef struct {
    PyObject base;
    handle *handle;
} connection_object;

PyTypeObject *connection_type;

static handle *handle_of(PyObject *self) {
    return ((connection_object *)self)->handle;
}

/* The connection closes when its last stream has gone too. */
static void dealloc(PyObject *self) {
    PyThreadState *thread = PyEval_SaveThread();
    handle_release(handle_of(self));
    PyEval_RestoreThread(thread);
    free_instance(self);
}

static PyObject *none_or_raise(nyala_code code, const nyala_error *error) {
    return code == NYALA_OK ? Py_NewRef(Py_None) : raise_failure(error, NULL);
}

static PyObject *open_with(const char *target, const char **options) {
    connection_object *self = PyObject_New(connection_object, connection_type);
    if (!self) return NULL;
    self->handle = handle_new();
    call running;
    if (call_begin(&running, self->handle)) {
        nyala_error error;
        nyala_code code = NYALA_OK;
        for (; code == NYALA_OK && options && options[0] && options[1]; options += 2)
            code = nyala_set_option(running.connection, options[0], options[1], &error);
        if (code == NYALA_OK) code = nyala_open(running.connection, target, &error);
        call_end(&running);
        if (code == NYALA_OK) return (PyObject *)self;
        raise_failure(&error, NULL);
    }
    Py_DECREF(self);
    return NULL;
}

PyObject *connection_open(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *target;
    name_list options = {0};
    PyObject *self = NULL;
    if (PyArg_ParseTuple(arguments, "yO&", &target, convert_names, &options)) self = open_with(target, options.items);
    free(options.items);
    return self;
}

static PyObject *close_connection(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    nyala_error error;
    PyThreadState *thread = PyEval_SaveThread();
    nyala_code code = handle_close(handle_of(self), &error);
    PyEval_RestoreThread(thread);
    return none_or_raise(code, &error);
}

static PyObject *interrupt(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    PyThreadState *thread = PyEval_SaveThread();
    handle_interrupt(handle_of(self));
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

static PyObject *transaction_state(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    call running;
    if (!call_begin(&running, handle_of(self))) return NULL;
    nyala_transaction_state state = nyala_get_transaction_state(running.connection);
    call_end(&running);
    return PyLong_FromLong(state);
}

/* A call that gives a stream. */
typedef struct {
    call running;
    int is_lazy;
    struct ArrowArrayStream stream;
    nyala_error error;
} query;

/* Ends the call, whose own result was `code`. Gives a Reader if the query is lazy, and else all its rows as Batches. */
static PyObject *query_end(query *self, nyala_code code) {
    reader *source = NULL;
    batches rows = {0};
    if (code == NYALA_OK && self->is_lazy)
        code = reader_open(self->running.handle, &self->stream, &source, &self->error);
    else if (code == NYALA_OK) code = batches_drain(&rows, &self->stream, &self->error);
    call_end(&self->running);
    if (code != NYALA_OK) return raise_failure(&self->error, NULL);
    return source ? reader_wrap(source) : batches_wrap(&rows);
}

/* The summary and then the warnings, which must be copied before another thread has its turn. */
typedef struct {
    char **items;
    size_t count;
} remarks;

static remarks copy_remarks(const nyala_outcome *outcome) {
    remarks copy = {allocate(outcome->warning_count + 1, sizeof(char *)), outcome->warning_count + 1};
    copy.items[0] = copy_text(outcome->summary ? outcome->summary : "");
    for (size_t i = 1; i < copy.count; i++) copy.items[i] = copy_text(outcome->warnings[i - 1]);
    return copy;
}

static PyObject *list_remarks(remarks texts) {
    PyObject *list = PyList_New((Py_ssize_t)texts.count);
    for (size_t i = 0; list && i < texts.count; i++) {
        const char *text = texts.items[i];
        set_or_clear(&list, (Py_ssize_t)i, PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace"));
    }
    return list;
}

static PyObject *run_statements(query *asked, const char *sql, value_list parameters) {
    nyala_outcome outcome = {0};
    nyala_code code = nyala_sql(asked->running.connection, sql, parameters.items, parameters.count, &outcome,
                                &asked->stream, &asked->error);
    remarks texts = code == NYALA_OK ? copy_remarks(&outcome) : (remarks){0};
    PyObject *answer = query_end(asked, code);
    if (answer) answer = Py_BuildValue("NLN", answer, (long long)outcome.changed_rows, list_remarks(texts));
    for (size_t i = 0; i < texts.count; i++) free(texts.items[i]);
    free(texts.items);
    return answer;
}

static PyObject *run_sql(PyObject *self, PyObject *arguments) {
    query asked;
    const char *sql;
    value_list parameters = {0};
    PyObject *answer = NULL;
    if (PyArg_ParseTuple(arguments, "sO&p", &sql, convert_values, &parameters, &asked.is_lazy) &&
        call_begin(&asked.running, handle_of(self)))
        answer = run_statements(&asked, sql, parameters);
    free(parameters.items);
    return answer;
}

static PyObject *scan(PyObject *self, PyObject *arguments) {
    query asked;
    const char *table;
    name_list columns = {0};
    value_list parameters = {0};
    nyala_read_options options = {0};
    PyObject *rows = NULL;
    if (PyArg_ParseTuple(arguments, "sO&zO&zp", &table, convert_names, &columns, &options.filter, convert_values,
                         &parameters, &options.as_of, &asked.is_lazy) &&
        call_begin(&asked.running, handle_of(self))) {
        options.columns = columns.items;
        options.parameters = parameters.items;
        options.parameter_count = parameters.count;
        rows = query_end(&asked, nyala_scan(asked.running.connection, table, &options, &asked.stream, &asked.error));
    }
    free(columns.items);
    free(parameters.items);
    return rows;
}

static PyObject *get(PyObject *self, PyObject *arguments) {
    query asked = {.is_lazy = false};
    const char *table;
    value_list keys = {0};
    name_list columns = {0};
    nyala_read_options options = {0};
    PyObject *rows = NULL;
    if (PyArg_ParseTuple(arguments, "sO&O&z", &table, convert_values, &keys, convert_names, &columns, &options.as_of) &&
        call_begin(&asked.running, handle_of(self))) {
        options.columns = columns.items;
        rows = query_end(&asked, nyala_get(asked.running.connection, table, keys.items, keys.count, &options,
                                           &asked.stream, &asked.error));
    }
    free(keys.items);
    free(columns.items);
    return rows;
}

static PyObject *changes(PyObject *self, PyObject *arguments) {
    query asked = {.is_lazy = true};
    const char *table;
    nyala_changes_options options = {0};
    if (!PyArg_ParseTuple(arguments, "szzzp", &table, &options.from, &options.to, &options.consumer, &options.follow) ||
        !call_begin(&asked.running, handle_of(self)))
        return NULL;
    return query_end(&asked, nyala_changes(asked.running.connection, table, &options, &asked.stream, &asked.error));
}

static PyObject *describe(PyObject *self, PyObject *arguments) {
    const char *table;
    call running;
    if (!PyArg_ParseTuple(arguments, "s", &table) || !call_begin(&running, handle_of(self))) return NULL;
    struct ArrowSchema schema;
    size_t key_count;
    nyala_error error;
    nyala_code code = nyala_describe_table(running.connection, table, &schema, &key_count, &error);
    call_end(&running);
    if (code != NYALA_OK) return raise_failure(&error, NULL);
    batches no_rows = {.schema = shared_from_schema(&schema)};
    return Py_BuildValue("Nn", batches_wrap(&no_rows), (Py_ssize_t)key_count);
}

static int convert_stream(PyObject *capsule, void *out) {
    struct ArrowArrayStream *stream = *(struct ArrowArrayStream **)out = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    if (stream && !stream->release) PyErr_SetString(PyExc_ValueError, "the Arrow stream has been released");
    return stream && stream->release;
}

static nyala_code create_for_stream(nyala_connection *connection, const char *table, struct ArrowArrayStream *rows,
                                    const char **key, const char *clauses, nyala_error *error) {
    struct ArrowSchema schema;
    if (rows->get_schema(rows, &schema) != 0) {
        const char *cause = rows->get_last_error(rows);
        return describe_failure(error, NYALA_INVALID, cause ? cause : "the Arrow stream gave no schema");
    }
    nyala_code code = nyala_create_table(connection, table, &schema, key, clauses, error);
    if (schema.release) schema.release(&schema);
    return code;
}

static PyObject *create_table(PyObject *self, PyObject *arguments) {
    const char *table, *clauses;
    struct ArrowArrayStream *rows;
    name_list key = {0};
    call running;
    PyObject *done = NULL;
    if (PyArg_ParseTuple(arguments, "sO&O&z", &table, convert_stream, &rows, convert_names, &key, &clauses) &&
        call_begin(&running, handle_of(self))) {
        nyala_error error;
        nyala_code code = create_for_stream(running.connection, table, rows, key.items, clauses, &error);
        call_end(&running);
        done = none_or_raise(code, &error);
    }
    free(key.items);
    return done;
}

static PyObject *write_rows(PyObject *self, PyObject *arguments) {
    const char *table;
    int operation;
    struct ArrowArrayStream *rows;
    call running;
    if (!PyArg_ParseTuple(arguments, "siO&", &table, &operation, convert_stream, &rows) ||
        !call_begin(&running, handle_of(self)))
        return NULL;
    nyala_counts done = {0};
    nyala_error error;
    nyala_code code = nyala_write(running.connection, table, (nyala_operation)operation, rows, &done, &error);
    call_end(&running);
    typedef unsigned long long wide;
    PyObject *counts = Py_BuildValue("KKKKKK", (wide)done.inserted, (wide)done.updated, (wide)done.deleted,
                                     (wide)done.ignored, (wide)done.late, (wide)done.failed);
    if (!counts || code == NYALA_OK) return counts;
    raise_failure(&error, counts);
    Py_DECREF(counts);
    return NULL;
}

static PyMethodDef methods[] = {
    {"close", close_connection, METH_NOARGS, NULL},
    {"interrupt", interrupt, METH_NOARGS, NULL},
    {"transaction_state", transaction_state, METH_NOARGS, NULL},
    {"sql", run_sql, METH_VARARGS, NULL},
    {"scan", scan, METH_VARARGS, NULL},
    {"get", get, METH_VARARGS, NULL},
    {"changes", changes, METH_VARARGS, NULL},
    {"describe", describe, METH_VARARGS, NULL},
    {"create_table", create_table, METH_VARARGS, NULL},
    {"write", write_rows, METH_VARARGS, NULL},
    {0},
};
static PyType_Slot slots[] = {{Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
PyType_Spec connection_spec = {"nyala._native.Connection", sizeof(connection_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
