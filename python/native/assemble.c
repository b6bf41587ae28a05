#include "assemble.h"

#include "batches.h"

/* Only views of these structures are handed out, so the root can own all of the tree, and a half-built one too. */

static void release_schema(struct ArrowSchema *root) {
    for (int64_t i = 0; i < root->n_children; i++) {
        free((char *)root->children[i]->name);
        free((char *)root->children[i]->format);
        free(root->children[i]);
    }
    free(root->children);
    root->release = NULL;
}

static void release_array(struct ArrowArray *root) {
    for (int64_t i = 0; i < root->n_children; i++) {
        struct ArrowArray *child = root->children[i];
        for (int64_t j = 0; j < child->n_buffers; j++) free((void *)child->buffers[j]);
        free(child->buffers);
        free(child);
    }
    free(root->children);
    root->release = NULL;
}

static bool copy_buffers(PyObject *buffers, struct ArrowArray *array) {
    array->n_buffers = PyList_Size(buffers);
    array->buffers = allocate((size_t)array->n_buffers, sizeof(void *));
    for (int64_t i = array->null_count ? 0 : 1; i < array->n_buffers; i++) {
        char *data;
        Py_ssize_t size;
        if (PyBytes_AsStringAndSize(PyList_GetItem(buffers, i), &data, &size) < 0) return false;
        array->buffers[i] = memcpy(allocate((size_t)size, 1), data, (size_t)size);
    }
    return true;
}

static bool add_column(PyObject *column, struct ArrowSchema *schema, struct ArrowArray *array) {
    const char *name, *format;
    Py_ssize_t null_count;
    PyObject *buffers;
    if (!PyArg_ParseTuple(column, "ssnO!", &name, &format, &null_count, &PyList_Type, &buffers)) return false;
    struct ArrowSchema *field = schema->children[schema->n_children++] = allocate(1, sizeof *field);
    *field = (struct ArrowSchema){.format = copy_text(format), .name = copy_text(name), .flags = ARROW_FLAG_NULLABLE};
    struct ArrowArray *cells = array->children[array->n_children++] = allocate(1, sizeof *cells);
    *cells = (struct ArrowArray){.length = array->length, .null_count = null_count};
    return copy_buffers(buffers, cells);
}

PyObject *assemble_batches(PyObject *Py_UNUSED(module), PyObject *arguments) {
    static const void *no_validity[1];
    Py_ssize_t length;
    PyObject *columns;
    if (!PyArg_ParseTuple(arguments, "nO!", &length, &PyList_Type, &columns)) return NULL;
    size_t count = (size_t)PyList_Size(columns);
    struct ArrowSchema schema = {
        .format = "+s", .name = "", .children = allocate(count, sizeof(void *)), .release = release_schema};
    struct ArrowArray array = {.length = length,
                               .n_buffers = 1,
                               .buffers = no_validity,
                               .children = allocate(count, sizeof(void *)),
                               .release = release_array};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) ok = add_column(PyList_GetItem(columns, (Py_ssize_t)i), &schema, &array);
    batches rows = {.schema = shared_from_schema(&schema)};
    batches_add(&rows, &array);
    if (ok) return batches_wrap(&rows);
    batches_clear(&rows);
    return NULL;
}
