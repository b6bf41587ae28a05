#include <inttypes.h>

#include "catalog/companion.h"
#include "column/changes.h"
#include "sql/backup/piece.h"
#include "sql/export/export.h"

static void on_progress(void *context, double fraction) {
    ny_backup_engine *self = context;
    ny_status stopped;
    if (ny_backup_advance(self->options, "Copying", fraction, &stopped) != NY_OK) ny_engine_interrupt(self->engine);
}

void ny_backup_engine_open(ny_backup_engine *out, ny_client *client, const ny_backup_options *options) {
    *out = (ny_backup_engine){options, client, ny_engine_open(client)};
    ny_engine_on_progress(out->engine, on_progress, out);
}

/* The feed's window, with its columns named c0, c1 and so on, as far as `count`. */
static void put_window(ny_buffer *sql, const ny_table *table, uint32_t count, ny_timestamp since,
                       ny_timestamp snapshot) {
    char *feed = ny_companion_name(table->name);
    uint32_t time = table->schema->key_count;
    for (uint32_t i = 0; i < count; i++) ny_put_format(sql, "%s#%u AS c%u", i ? ", " : "(SELECT ", i + 1, i);
    ny_put_text(sql, " FROM ");
    ny_sql_put_table_at(sql, feed, snapshot);
    ny_put_format(sql, " WHERE #%u >= %" PRIu64 " AND #%u <> %d)", time + 1, since, time + 2, NY_CHANGE_BEFORE);
    free(feed);
}

/* Only keys are held to find each one's last change, so rows may be of any width. */
static void put_last_changes(ny_buffer *sql, const ny_table *table, const ny_schema *feed, ny_timestamp since,
                             ny_timestamp snapshot) {
    uint32_t time = table->schema->key_count;
    for (uint32_t i = 0; i < feed->column_count; i++) {
        ny_put_format(sql, "%schange.c%u AS ", i ? ", " : "SELECT ", i);
        ny_sql_put_name(sql, feed->columns[i].name);
    }
    ny_put_text(sql, " FROM ");
    put_window(sql, table, feed->column_count, since, snapshot);
    ny_put_text(sql, " change SEMI JOIN (SELECT ");
    for (uint32_t i = 0; i < time; i++) ny_put_format(sql, "c%u, ", i);
    ny_put_format(sql, "max(c%u) AS c%u FROM ", time, time);
    put_window(sql, table, time + 1, since, snapshot);
    ny_put_text(sql, " GROUP BY ALL) latest ON true");
    for (uint32_t i = 0; i <= time; i++) ny_put_format(sql, " AND change.c%u = latest.c%u", i, i);
}

typedef struct {
    ny_engine *engine;
    ny_buffer query;
    const char *path;
    bool has_nan;  /* Parquet's dictionaries would make all NaNs one. */
    bool as_blobs; /* Its strings must be UTF-8, and a table's need not be. */
    bool is_lean;  /* The usual row groups are too large for very wide rows. */
} copy;

/* `rows_sql` gives the rows of the piece, or more. */
static ny_code look_for_nan(copy *self, const char *rows_sql, const ny_schema *schema, ny_status *status) {
    ny_buffer tests = {0};
    for (uint32_t i = 0; i < schema->column_count; i++)
        if (schema->columns[i].type.kind == NY_FLOAT || schema->columns[i].type.kind == NY_DOUBLE)
            ny_put_format(&tests, "%sisnan(#%u)", tests.size ? " OR " : "", i + 1);
    if (tests.size == 0) return NY_OK;
    char *sql = ny_format("SELECT 1 FROM (%s) WHERE %s LIMIT 1", rows_sql, ny_buffer_text(&tests));
    ny_result *result = NULL;
    ny_rows rows = {0};
    ny_code code = ny_engine_query(self->engine, sql, 0, &result, status);
    if (code == NY_OK) code = ny_result_next(result, NY_FETCH_VALUES, &rows, status);
    self->has_nan = rows.count > 0;
    ny_result_close(result);
    ny_buffer_free(&tests);
    free(sql);
    return code;
}

static ny_code try_copy(copy *self, uint64_t *row_count, ny_status *status) {
    const char *setting = self->as_blobs ? "SET strings_as_blobs = true" : "SET strings_as_blobs = false";
    ny_code code = ny_engine_execute(self->engine, setting, 0, status);
    if (code != NY_OK) return code;
    ny_buffer sql = {0};
    ny_put_format(&sql, "COPY (SELECT * FROM (%s)) TO ", ny_buffer_text(&self->query));
    ny_sql_put_string(&sql, ny_slice_of(self->path));
    ny_put_text(&sql,
                " (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, USE_TMP_FILE false, PRESERVE_ORDER false");
    ny_put_format(&sql, "%s%s)", self->is_lean ? ", ROW_GROUP_SIZE 2048" : "",
                  self->has_nan ? ", DICTIONARY_SIZE_LIMIT 0" : "");
    code = ny_export_run_copy(self->engine, ny_buffer_text(&sql), row_count, status);
    ny_buffer_free(&sql);
    return code;
}

static ny_code copy_rows(copy *self, uint64_t *row_count, ny_status *status) {
    for (;;) {
        ny_code code = try_copy(self, row_count, status);
        if (code == NY_INVALID_ARGUMENT && !self->as_blobs && strstr(status->message, "not UTF-8"))
            self->as_blobs = true;
        else if (code == NY_RUNTIME_ERROR && !self->is_lean) self->is_lean = true;
        else return code;
    }
}

ny_code ny_backup_write_piece(ny_backup_engine *engine, const char *directory, ny_timestamp since,
                              ny_timestamp snapshot, ny_backup_piece *piece, ny_status *status) {
    char *name = ny_backup_piece_file_name(piece), *path = ny_format("%s/%s", directory, name);
    copy self = {.engine = engine->engine, .path = path};
    const ny_schema *feed = NULL;
    ny_code code = piece->after ? ny_changes_schema(piece->table->schema, &feed, status) : NY_OK;
    if (feed) put_last_changes(&self.query, piece->table, feed, since, snapshot);
    else ny_export_put_select(&self.query, piece->table, snapshot);
    ny_buffer window = {0};
    if (feed) put_window(&window, piece->table, feed->column_count, since, snapshot);
    if (code == NY_OK)
        code = look_for_nan(&self, ny_buffer_text(feed ? &window : &self.query), feed ? feed : piece->table->schema,
                            status);
    ny_buffer_free(&window);
    if (code == NY_OK) code = copy_rows(&self, &piece->rows, status);
    ny_schema_release(feed);
    piece->bytes = piece->checksum = 0;
    ny_status absent;
    if (code == NY_OK && ny_backup_piece_has_file(piece))
        code = ny_backup_measure_file(engine->options, path, piece, status);
    else absent.code = ny_path_remove(ny_os_real(), path, &absent);
    ny_buffer_free(&self.query);
    free(name);
    free(path);
    return code;
}
