#include "library/arrays.h"

#include <errno.h>
#include <inttypes.h>

#include "base/bitmap.h"
#include "base/bytes.h"

atomic_int unreleased_count;

static void mark_schema(struct ArrowSchema *schema) {
    schema->release = NULL;
}

static void mark_array(struct ArrowArray *array) {
    array->release = NULL;
}

struct ArrowSchema field_of(const char *name, const char *format) {
    return (struct ArrowSchema){.format = format, .name = name, .flags = ARROW_FLAG_NULLABLE, .release = mark_schema};
}

struct ArrowArray array_of(int64_t length, int64_t buffer_count, const void **buffers) {
    return (struct ArrowArray){
        .length = length, .null_count = -1, .n_buffers = buffer_count, .buffers = buffers, .release = mark_array};
}

typedef struct {
    named_rows left;
    struct ArrowSchema fields[2], *children[2];
} producer;

typedef struct {
    ny_buffer ids, offsets, names;
    uint64_t *validity;
    const void *buffers[6];
    struct ArrowArray columns[2], *children[2];
} made_array;

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    producer *self = stream->private_data;
    self->fields[0] = field_of("id", "l");
    self->fields[1] = field_of("name", "u");
    for (size_t i = 0; i < 2; i++) self->children[i] = &self->fields[i];
    *out = field_of("", "+s");
    out->n_children = 2;
    out->children = self->children;
    return 0;
}

static void release_array(struct ArrowArray *array) {
    made_array *made = array->private_data;
    ny_buffer_free(&made->ids);
    ny_buffer_free(&made->offsets);
    ny_buffer_free(&made->names);
    free(made->validity);
    free(made);
    array->release = NULL;
    unreleased_count--;
}

static void fill(made_array *made, const named_rows *rows, int64_t count) {
    made->validity = NY_NEW_ARRAY(uint64_t, ny_bitmap_words((size_t)count));
    ny_put_u32(&made->offsets, 0);
    for (int64_t row = 0; row < count; row++) {
        int64_t id = rows->first + row;
        ny_put_u64(&made->ids, (uint64_t)id);
        if (id % 10 != 7) {
            ny_bit_set(made->validity, (size_t)row);
            ny_put_format(&made->names, "%s%" PRId64, id && id == rows->broken_id ? "\xff" : rows->prefix, id);
            memset(ny_buffer_extend(&made->names, rows->padding), ' ', rows->padding);
        }
        ny_put_u32(&made->offsets, (uint32_t)made->names.size);
    }
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    named_rows *left = &((producer *)stream->private_data)->left;
    out->release = NULL;
    if (left->failing_from && left->first == left->failing_from) return EIO;
    if (left->count == 0) return 0;
    int64_t count = left->array_rows ? NY_MIN(left->array_rows, left->count) : left->count;
    made_array *made = NY_NEW(made_array);
    fill(made, left, count);
    left->first += count;
    left->count -= count;
    const void *buffers[] = {NULL, NULL, made->ids.data, made->validity, made->offsets.data, made->names.data};
    memcpy(made->buffers, buffers, sizeof buffers);
    made->columns[0] = array_of(count, 2, made->buffers + 1);
    made->columns[1] = array_of(count, 3, made->buffers + 3);
    for (size_t i = 0; i < 2; i++) made->children[i] = &made->columns[i];
    *out = array_of(count, 1, made->buffers);
    out->n_children = 2;
    out->children = made->children;
    out->release = release_array;
    out->private_data = made;
    unreleased_count++;
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return "the tape snapped";
}

static void release_stream(struct ArrowArrayStream *stream) {
    free(stream->private_data);
    stream->release = NULL;
    unreleased_count--;
}

struct ArrowArrayStream stream_named_rows(named_rows rows) {
    producer *self = NY_NEW(producer);
    self->left = rows;
    if (!rows.prefix) self->left.prefix = "n";
    unreleased_count++;
    return (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, self};
}
