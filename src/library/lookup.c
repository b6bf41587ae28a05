/* Reads by key. Each key is a scan that can match one row, which storage answers from its key index. */
#include "column/format.h"
#include "library/read.h"
#include "library/value.h"

typedef struct {
    ny_read read;
    ny_arena arena;
    NY_ARRAY(ny_value) keys; /* Their cells, one key after another. */
    size_t next;
    ny_predicate *predicates;
    ny_arrow_builder builder;
} lookup;

static ny_code read_key(lookup *self, ny_status *status) {
    const ny_schema *schema = self->read.table->schema;
    for (uint32_t i = 0; i < schema->key_count; i++) {
        ny_bound bound = {NY_INCLUSIVE, self->keys.items[self->next++]};
        self->predicates[i] = (ny_predicate){schema->columns[i].id, NY_IN_RANGE, bound, .upper = bound};
    }
    ny_scan_spec spec = ny_read_spec(&self->read);
    spec.predicates = self->predicates;
    spec.predicate_count = schema->key_count;
    ny_table_scan *scan = NULL;
    ny_code code = ny_table_scan_open(self->read.client, self->read.table, &spec, &scan, status);
    if (code != NY_OK) return code;
    ny_table_reader *reader = ny_table_reader_open(scan);
    ny_rows rows;
    code = ny_table_reader_next(reader, &rows, status);
    if (code == NY_OK) ny_arrow_builder_add(&self->builder, rows);
    ny_table_reader_close(reader);
    ny_table_scan_close(scan);
    return code;
}

static ny_code fill(lookup *self, ny_status *status) {
    ny_code code = NY_OK;
    while (code == NY_OK && self->next < self->keys.count && !ny_arrow_builder_is_full(&self->builder)) {
        code = ny_handle_check_interrupt(self->read.connection, status);
        if (code == NY_OK) code = read_key(self, status);
    }
    return code;
}

static ny_code next_array(ny_source *source, struct ArrowArray *out, ny_status *status) {
    lookup *self = (lookup *)source;
    if (fill(self, status) != NY_OK) return status->code;
    return self->builder.row_count ? ny_arrow_builder_finish(&self->builder, out, status) : NY_OK;
}

static void close_lookup(ny_source *source) {
    lookup *self = (lookup *)source;
    ny_arrow_builder_free(&self->builder);
    ny_read_free(&self->read);
    ny_arena_free(&self->arena);
    free(self->keys.items);
    free(self->predicates);
    free(self);
}

static ny_code convert_keys(lookup *self, const nyala_value *keys, size_t value_count, ny_status *status) {
    const ny_schema *schema = self->read.table->schema;
    if (value_count && !keys) return ny_fail(status, NY_INVALID_ARGUMENT, "the keys have a count, but are NULL");
    if (value_count % schema->key_count != 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a key of table %s has %u values, but %zu were given",
                       self->read.table->name, schema->key_count, value_count);
    for (size_t i = 0; i < value_count; i++) {
        const ny_column *column = &schema->columns[i % schema->key_count];
        ny_value value;
        ny_code code = keys[i].kind == NYALA_NULL
                           ? ny_fail(status, NY_BAD_VALUE, "no key is NULL")
                           : ny_value_for_column(&keys[i], column->type, &self->arena, &value, status);
        if (code != NY_OK) {
            ny_status_prefix(status, "key %zu, value for %s", i / schema->key_count + 1,
                             ny_quote_text(column->name).text);
            return code;
        }
        NY_PUSH(self->keys, value);
    }
    return NY_OK;
}

/* The first array is read at once, so that the call itself reports a snapshot that is gone. */
ny_code ny_lookups_open(ny_call *call, const ny_read *read, const nyala_value *keys, size_t value_count,
                        ny_source **out) {
    lookup *self = NY_NEW(lookup);
    *self = (lookup){.read = *read, .predicates = NY_NEW_ARRAY(ny_predicate, read->table->schema->key_count)};
    self->read.source.next = next_array;
    self->read.source.close = close_lookup;
    ny_read_init_builder(&self->read, &self->builder);
    *out = &self->read.source;
    ny_code code = convert_keys(self, keys, value_count, &call->status);
    return code == NY_OK ? fill(self, &call->status) : code;
}
