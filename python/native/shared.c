#include "shared.h"

static shared *shared_new(void) {
    shared *self = allocate(1, sizeof *self);
    atomic_init(&self->references, 1);
    return self;
}

shared *shared_from_schema(struct ArrowSchema *schema) {
    shared *self = shared_new();
    self->schema = *schema;
    schema->release = NULL;
    return self;
}

shared *shared_from_array(struct ArrowArray *array) {
    shared *self = shared_new();
    self->array = *array;
    array->release = NULL;
    return self;
}

shared *shared_retain(shared *self) {
    atomic_fetch_add(&self->references, 1);
    return self;
}

void shared_release(shared *self) {
    if (!self || atomic_fetch_sub(&self->references, 1) != 1) return;
    if (self->schema.release) self->schema.release(&self->schema);
    if (self->array.release) self->array.release(&self->array);
    free(self);
}

/* Defines view_KIND, for schemas and for arrays, whose trees have the same members. A consumer may move a child out of
 * its parent, so every node of a view holds a reference of its own. A node's children are one allocation: the pointers,
 * and then what they point to. */
#define DEFINE_VIEW(kind, Node)                                                                                        \
    static void release_##kind##_view(struct Node *view) {                                                             \
        for (int64_t i = 0; i < view->n_children; i++)                                                                 \
            if (view->children[i]->release) view->children[i]->release(view->children[i]);                             \
        if (view->dictionary && view->dictionary->release) view->dictionary->release(view->dictionary);                \
        free(view->children);                                                                                          \
        free(view->dictionary);                                                                                        \
        shared_release(view->private_data);                                                                            \
        view->release = NULL;                                                                                          \
    }                                                                                                                  \
                                                                                                                       \
    static void view_##kind(shared *owner, const struct Node *source, struct Node *view) {                             \
        size_t count = (size_t)source->n_children;                                                                     \
        *view = *source;                                                                                               \
        view->release = release_##kind##_view;                                                                         \
        view->private_data = shared_retain(owner);                                                                     \
        view->children = count ? allocate(count, sizeof(void *) + sizeof *view) : NULL;                                \
        for (size_t i = 0; i < count; i++) {                                                                           \
            view->children[i] = (struct Node *)(view->children + count) + i;                                           \
            view_##kind(owner, source->children[i], view->children[i]);                                                \
        }                                                                                                              \
        if (!source->dictionary) return;                                                                               \
        view->dictionary = allocate(1, sizeof *view);                                                                  \
        view_##kind(owner, source->dictionary, view->dictionary);                                                      \
    }

DEFINE_VIEW(schema, ArrowSchema)
DEFINE_VIEW(array, ArrowArray)

void shared_view_schema(shared *self, struct ArrowSchema *out) {
    view_schema(self, &self->schema, out);
}

void shared_view_array(shared *self, struct ArrowArray *out) {
    view_array(self, &self->array, out);
}

static void free_schema(struct ArrowSchema *schema) {
    if (schema->release) schema->release(schema);
    free(schema);
}

static void free_stream(struct ArrowArrayStream *stream) {
    if (stream->release) stream->release(stream);
    free(stream);
}

static void destroy_schema_capsule(PyObject *capsule) {
    free_schema(PyCapsule_GetPointer(capsule, SCHEMA_CAPSULE));
}

static void destroy_stream_capsule(PyObject *capsule) {
    free_stream(PyCapsule_GetPointer(capsule, STREAM_CAPSULE));
}

PyObject *schema_capsule(shared *schema) {
    struct ArrowSchema *view = allocate(1, sizeof *view);
    shared_view_schema(schema, view);
    PyObject *capsule = PyCapsule_New(view, SCHEMA_CAPSULE, destroy_schema_capsule);
    if (!capsule) free_schema(view);
    return capsule;
}

PyObject *stream_capsule(struct ArrowArrayStream stream) {
    struct ArrowArrayStream *moved = allocate(1, sizeof *moved);
    *moved = stream;
    PyObject *capsule = PyCapsule_New(moved, STREAM_CAPSULE, destroy_stream_capsule);
    if (!capsule) free_stream(moved);
    return capsule;
}
