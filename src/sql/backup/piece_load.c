/* A changed key is deleted and then inserted, which gives the row exactly as it was, immutable cells too. */
#include <inttypes.h>

#include "column/changes.h"
#include "sql/backup/piece.h"
#include "sql/import/parquet.h"

typedef struct {
    const ny_table *source, *wanted, *target;
    bool is_changes;
    bool *is_kept; /* By tablet of the source. A range that was dropped later took its rows along. */
    ny_writer *writer;
    ny_row_error refusal;
    ny_batch_column *columns;
    ny_vector *defaults; /* By column of the target, for those that were added later. */
    uint8_t ops[NY_SCAN_ROWS_MAX];
    uint32_t tablets[NY_SCAN_ROWS_MAX];
} loader;

static uint32_t place_in_file(const loader *self, uint32_t index) {
    return self->is_changes && index >= self->source->schema->key_count ? index + 2 : index;
}

/* The engine takes the two largest timestamps for infinities, so they are read as numbers. */
static void put_query(ny_buffer *sql, const loader *self, const char *path) {
    const ny_schema *schema = self->source->schema;
    for (uint32_t i = 0; i < schema->column_count; i++) {
        uint32_t place = place_in_file(self, i) + 1;
        ny_put_text(sql, i ? ", " : "SELECT ");
        if (schema->columns[i].type.kind != NY_UNIXTIME_MICROS) ny_put_format(sql, "#%u", place);
        else
            ny_put_format(sql,
                          "CASE #%u WHEN 'infinity' THEN %" PRId64 " WHEN '-infinity' THEN -%" PRId64
                          " ELSE epoch_us(#%u) END",
                          place, INT64_MAX, INT64_MAX, place);
    }
    if (self->is_changes) ny_put_format(sql, ", #%u", schema->key_count + 2);
    ny_put_text(sql, " FROM read_parquet(");
    ny_parquet_put_path(sql, path);
    ny_put_text(sql, ", hive_partitioning = false)");
}

static bool has_planned_columns(const loader *self, const ny_result *result) {
    const ny_schema *schema = self->source->schema;
    const ny_result_column *columns = ny_result_columns(result);
    bool has = !self->is_changes || ny_type_physical(columns[schema->column_count].type) == NY_I8;
    for (uint32_t i = 0; has && i < schema->column_count; i++) {
        int later = ny_schema_find_id(self->wanted->schema, schema->columns[i].id);
        ny_physical physical = ny_type_physical(schema->columns[i].type);
        has = ny_type_physical(columns[i].type) == physical &&
              (later < 0 || ny_type_physical(self->wanted->schema->columns[later].type) == physical);
    }
    return has;
}

static void route_as_stored(loader *self, const ny_rows *rows) {
    const ny_schema *schema = self->source->schema;
    ny_batch_column *keys = NY_NEW_ARRAY(ny_batch_column, schema->key_count);
    for (uint32_t i = 0; i < schema->key_count; i++)
        keys[i] = (ny_batch_column){.id = schema->columns[i].id, .values = rows->columns[i]};
    ny_batch batch = {.row_count = rows->count, .ops = self->ops, .column_count = schema->key_count, .columns = keys};
    ny_partitioning_route(&self->source->partitioning, &batch, self->tablets);
    free(keys);
}

static ny_code send(loader *self, const ny_rows *rows, ny_op op, ny_status *status) {
    const ny_schema *schema = self->target->schema;
    const int8_t *changes = self->is_changes ? rows->columns[self->source->schema->column_count].values : NULL;
    for (uint32_t row = 0; row < rows->count; row++) {
        bool is_kept = self->tablets[row] == NY_NO_TABLET || self->is_kept[self->tablets[row]];
        bool is_gone = changes && changes[row] == NY_CHANGE_DELETE && op != NY_OP_DELETE_IGNORE;
        self->ops[row] = (uint8_t)(is_kept && !is_gone ? op : NY_OP_SKIP);
    }
    uint32_t count = op == NY_OP_DELETE_IGNORE ? schema->key_count : schema->column_count;
    ny_batch batch = {.schema_version = schema->version,
                      .row_count = rows->count,
                      .ops = self->ops,
                      .column_count = count,
                      .columns = self->columns};
    return ny_writer_send(self->writer, &batch, status);
}

static ny_code load_rows(loader *self, const ny_rows *rows, ny_status *status) {
    const ny_schema *wanted = self->wanted->schema;
    for (uint32_t i = 0; i < wanted->column_count; i++) {
        int stored = ny_schema_find_id(self->source->schema, wanted->columns[i].id);
        ny_vector *filler = &self->defaults[i];
        if (stored < 0 && filler->count < rows->count) {
            filler->physical = ny_type_physical(wanted->columns[i].type);
            ny_vector_append_repeated(filler, ny_column_read_default(&wanted->columns[i]), rows->count - filler->count);
        }
        self->columns[i] = (ny_batch_column){
            .id = self->target->schema->columns[i].id,
            .values = stored < 0 ? ny_vector_view(filler, 0, rows->count) : rows->columns[stored],
        };
    }
    route_as_stored(self, rows);
    ny_code code = self->is_changes ? send(self, rows, NY_OP_DELETE_IGNORE, status) : NY_OK;
    bool brings_ids = wanted->columns[wanted->key_count - 1].auto_incrementing; /* Only an upsert may. */
    return code == NY_OK ? send(self, rows, brings_ids ? NY_OP_UPSERT : NY_OP_INSERT, status) : code;
}

static void on_row_error(void *context, uint64_t first_row, ny_row_error error) {
    (void)first_row;
    ((loader *)context)->refusal = error;
}

static ny_code load_result(loader *self, const ny_backup_options *options, ny_result *result, uint64_t row_count,
                           ny_status *status) {
    if (!has_planned_columns(self, result)) return ny_fail(status, NY_CORRUPTION, "its columns are not the table's");
    uint64_t done = 0;
    ny_code code = NY_OK;
    for (ny_rows rows = {.count = 1}; code == NY_OK && rows.count > 0; done += rows.count) {
        code = ny_backup_advance(options, "Restoring", (double)done / (double)(row_count + 1), status);
        if (code == NY_OK) code = ny_result_next(result, NY_FETCH_VALUES, &rows, status);
        if (code == NY_OK && rows.count > 0) code = load_rows(self, &rows, status);
    }
    ny_write_summary summary;
    if (code == NY_OK) code = ny_writer_wait(self->writer, &summary, status);
    if (code == NY_OK && done != row_count)
        return ny_fail(status, NY_CORRUPTION, "it has %" PRIu64 " rows, not %" PRIu64, done, row_count);
    if (code != NY_OK || !self->refusal.fault) return code;
    ny_row_error_describe(self->refusal, self->target->schema, status);
    return status->code;
}

static bool *find_kept_tablets(const ny_table *source, const ny_table *wanted) {
    bool *is_kept = NY_NEW_ARRAY(bool, source->partitioning.tablet_count);
    uint32_t count = wanted->partitioning.tablet_count;
    /* Tablets keep their order, so each search starts where the last one ended. */
    for (uint32_t i = 0, next = 0; i < source->partitioning.tablet_count; i++) {
        uint32_t at = next;
        while (at < count && !ny_id_equal(&source->tablet_ids[i], &wanted->tablet_ids[at])) at++;
        is_kept[i] = at < count;
        if (is_kept[i]) next = at + 1;
    }
    return is_kept;
}

ny_code ny_backup_load_piece(ny_backup_engine *engine, ny_backup_link link, const ny_table *wanted,
                             const ny_table *target, ny_status *status) {
    if (link.piece->rows == 0) return NY_OK;
    uint32_t column_count = wanted->schema->column_count;
    loader *self = NY_NEW(loader);
    *self = (loader){.source = link.piece->table,
                     .wanted = wanted,
                     .target = target,
                     .is_changes = link.piece->after != 0,
                     .is_kept = find_kept_tablets(link.piece->table, wanted),
                     .writer = ny_writer_open(engine->client, target, on_row_error, self),
                     .columns = NY_NEW_ARRAY(ny_batch_column, column_count),
                     .defaults = NY_NEW_ARRAY(ny_vector, column_count)};
    char *path = ny_backup_link_path(engine->options, link);
    ny_buffer sql = {0};
    put_query(&sql, self, path);
    ny_result *result = NULL;
    ny_code code = ny_engine_query(engine->engine, ny_buffer_text(&sql), 0, &result, status);
    if (code == NY_OK) code = load_result(self, engine->options, result, link.piece->rows, status);
    if (code != NY_OK && code != NY_ABORTED) ny_status_prefix(status, "%s", path);
    ny_result_close(result);
    ny_writer_close(self->writer);
    for (uint32_t i = 0; i < column_count; i++) ny_vector_free(&self->defaults[i]);
    ny_buffer_free(&sql);
    free(path);
    free(self->defaults);
    free(self->columns);
    free(self->is_kept);
    free(self);
    return code;
}
