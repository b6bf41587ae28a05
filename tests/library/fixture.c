#include "library/fixture.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/bitmap.h"
#include "column/format.h"
#include "library/arrow/field.h"
#include "os/file.h"

_Thread_local nyala_error failure;
static char shown[4096];

void expect_code(nyala_code code, nyala_code wanted, const char *part, const char *call, int line) {
    if (code == wanted && failure.code == code && strstr(failure.message, part)) return;
    fail_msg("line %d: %s gave %d, \"%s\", and not %d, \"%s\"", line, call, code, failure.message, wanted, part);
    abort();
}

nyala_connection *connect_to(const char *target) {
    nyala_connection *db = nyala_new();
    assert_works(nyala_open(db, target, &failure));
    return db;
}

int open_fixture(void **state) {
    fixture *self = NY_NEW(fixture);
    (void)snprintf(self->folder, sizeof self->folder, "/tmp/nyala-library-XXXXXX");
    assert_non_null(mkdtemp(self->folder));
    (void)snprintf(self->path, sizeof self->path, "%s/db", self->folder);
    self->db = connect_to(self->path);
    *state = self;
    return 0;
}

int close_fixture(void **state) {
    fixture *self = *state;
    nyala_close(self->db);
    ny_status status;
    assert_ok(ny_dir_clear(ny_os_real(), self->folder, &status));
    assert_ok(ny_path_remove(ny_os_real(), self->folder, &status));
    free(self);
    assert_int_equal(unreleased_count, 0);
    return 0;
}

nyala_code run(nyala_connection *db, const char *sql) {
    return nyala_sql(db, sql, NULL, 0, NULL, NULL, &failure);
}

nyala_code write_rows(nyala_connection *db, nyala_operation operation, named_rows rows, nyala_counts *counts) {
    struct ArrowArrayStream stream = stream_named_rows(rows);
    nyala_code code = nyala_write(db, "t", operation, &stream, counts, &failure);
    assert_null(stream.release);
    return code;
}

static ny_value cell_of(const struct ArrowArray *array, const ny_arrow_field *field, size_t row) {
    if (array->null_count && !ny_arrow_bit(array->buffers[0], row)) return (ny_value){.is_null = true};
    const uint8_t *values = array->buffers[1];
    if (field->type.kind == NY_BOOL) return (ny_value){.integer = ny_arrow_bit(values, row)};
    ny_physical physical = ny_type_is_decimal(field->type) ? NY_I128 : ny_type_physical(field->type);
    if (physical != NY_BYTES) return ny_value_load(physical, values + row * field->cells.width);
    const int32_t *offsets = array->buffers[1];
    return (ny_value){
        .bytes = {(const uint8_t *)array->buffers[2] + offsets[row], (size_t)(offsets[row + 1] - offsets[row])}};
}

static void put_row(ny_buffer *text, const struct ArrowSchema *schema, const struct ArrowArray *array, size_t row) {
    for (int64_t i = 0; i < schema->n_children; i++) {
        ny_status status;
        ny_arrow_field field;
        assert_ok(ny_arrow_field_parse(schema->children[i], &field, &status));
        if (strcmp(field.name, "_ts") == 0) continue;
        if (i) ny_put_u8(text, ' ');
        ny_put_value(text, field.type, cell_of(array->children[i], &field, row));
    }
    ny_put_u8(text, '\n');
}

static const char *show(ny_buffer *text) {
    (void)snprintf(shown, sizeof shown, "%s", ny_buffer_text(text));
    ny_buffer_free(text);
    return shown;
}

static bool next_array(struct ArrowArrayStream *rows, struct ArrowArray *array) {
    if (array->release) array->release(array);
    if (rows->get_next(rows, array) != 0) fail_msg("%s", rows->get_last_error(rows));
    if (!array->release) rows->release(rows);
    return array->release != NULL;
}

const char *text_of(struct ArrowArrayStream *rows) {
    struct ArrowSchema schema;
    assert_int_equal(rows->get_schema(rows, &schema), 0);
    ny_buffer text = {0};
    for (struct ArrowArray array = {0}; next_array(rows, &array);)
        for (size_t row = 0; row < (size_t)array.length; row++) put_row(&text, &schema, &array, row);
    schema.release(&schema);
    return show(&text);
}

int64_t count_of(struct ArrowArrayStream *rows) {
    int64_t count = 0;
    for (struct ArrowArray array = {0}; next_array(rows, &array);) count += array.length;
    return count;
}

const char *query(nyala_connection *db, const char *sql) {
    struct ArrowArrayStream rows;
    assert_works(nyala_sql(db, sql, NULL, 0, NULL, &rows, &failure));
    return text_of(&rows);
}

const char *formats_of(struct ArrowSchema *schema) {
    ny_buffer text = {0};
    for (int64_t i = 0; i < schema->n_children; i++) {
        const struct ArrowSchema *field = schema->children[i];
        ny_put_format(&text, "%s%s:%s%s", i ? " " : "", field->name, field->format,
                      field->flags & ARROW_FLAG_NULLABLE ? "" : "!");
    }
    schema->release(schema);
    return show(&text);
}

int64_t count_rows(nyala_connection *db, const char *table) {
    struct ArrowArrayStream rows;
    assert_works(nyala_scan(db, table, &(nyala_read_options){.columns = (const char *[]){NULL}}, &rows, &failure));
    return count_of(&rows);
}

void assert_named_rows(struct ArrowArrayStream *stream, named_rows rows) {
    uint64_t *seen = NY_NEW_ARRAY(uint64_t, ny_bitmap_words((size_t)rows.count));
    const ny_arrow_field strings = {.type.kind = NY_STRING};
    for (struct ArrowArray array = {0}; next_array(stream, &array);) {
        for (size_t row = 0; row < (size_t)array.length; row++) {
            int64_t id = ((const int64_t *)array.children[0]->buffers[1])[row];
            char wanted[64];
            size_t size = (size_t)snprintf(wanted, sizeof wanted, "%s%" PRId64, rows.prefix ? rows.prefix : "n", id);
            ny_value name = cell_of(array.children[1], &strings, row);
            bool is_right = name.is_null
                                ? id % 10 == 7
                                : name.bytes.size == size + rows.padding && memcmp(name.bytes.data, wanted, size) == 0;
            if (id < rows.first || id >= rows.first + rows.count || ny_bit(seen, (size_t)(id - rows.first)) ||
                !is_right)
                fail_msg("the row of %" PRId64 " is wrong or repeated", id);
            ny_bit_set(seen, (size_t)(id - rows.first));
        }
    }
    assert_int_equal(ny_bitmap_count(seen, (size_t)rows.count), rows.count);
    free(seen);
}
