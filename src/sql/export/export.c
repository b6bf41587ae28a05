/* The query engine sorts and writes Parquet. Text is sorted here, since the engine holds thousands of rows at a time
 * however large they are, and there must be a way out for every table. */
#include "sql/export/export.h"

#include <inttypes.h>
#include <strings.h>

#include "column/key.h"
#include "sql/export/output.h"
#include "sql/export/records.h"
#include "sql/export/sorter.h"
#include "sql/table_name.h"

#define WRITE_BYTES (256 * NY_KIB)

typedef struct {
    const ny_export_options *options;
    ny_client *client;
    ny_engine *engine;
    const ny_table *table;
    ny_timestamp snapshot;
    ny_output *output;
    uint64_t row_count;
    bool is_unsorted;
} export_job;

static bool strip_extension(const char *name, size_t *size, const char *extension) {
    size_t length = strlen(extension);
    if (*size <= length || strncasecmp(name + *size - length, extension, length) != 0) return false;
    *size -= length;
    return true;
}

bool ny_export_read_extension(ny_export_options *options) {
    static const struct {
        const char *extension;
        ny_export_format format;
    } known[] = {
        {".csv", NY_EXPORT_CSV},    {".txt", NY_EXPORT_CSV},         {".tsv", NY_EXPORT_TSV},
        {".tab", NY_EXPORT_TSV},    {".jsonl", NY_EXPORT_JSONL},     {".ndjson", NY_EXPORT_JSONL},
        {".json", NY_EXPORT_JSONL}, {".parquet", NY_EXPORT_PARQUET}, {".pq", NY_EXPORT_PARQUET},
    };
    const char *slash = strrchr(options->path, '/');
    const char *name = slash ? slash + 1 : options->path;
    size_t size = strlen(name);
    options->gzip = strip_extension(name, &size, ".gz");
    options->format = NY_EXPORT_CSV;
    for (size_t i = 0; i < NY_COUNT(known); i++) {
        if (!strip_extension(name, &size, known[i].extension)) continue;
        options->format = known[i].format;
        return true;
    }
    return !memchr(name, '.', size);
}

static bool is_interrupted(const export_job *job) {
    return job->options->interrupted && atomic_load(job->options->interrupted);
}

static void show_progress(const export_job *job, const char *activity, double fraction) {
    if (job->options->progress) job->options->progress(job->options->context, activity, fraction);
}

static void on_engine_progress(void *context, double fraction) {
    export_job *job = context;
    if (is_interrupted(job)) ny_engine_interrupt(job->engine);
    show_progress(job, "Sorting", fraction);
}

/* Columns go by position, since names may differ only in case. An automatic id has none, and a star would hide it. */
void ny_export_put_select(ny_buffer *sql, const ny_table *table, ny_timestamp snapshot) {
    for (uint32_t i = 0, position = 0; i < table->schema->column_count; i++) {
        ny_put_text(sql, i ? ", " : "SELECT ");
        if (!table->schema->columns[i].auto_incrementing) ny_put_format(sql, "#%u AS ", ++position);
        ny_sql_put_name(sql, table->schema->columns[i].name);
    }
    ny_put_text(sql, " FROM ");
    ny_sql_put_table_at(sql, table->name, snapshot);
}

ny_code ny_export_run_copy(ny_engine *engine, const char *sql, uint64_t *row_count, ny_status *status) {
    ny_result *result = NULL;
    ny_rows rows = {0};
    ny_code code = ny_engine_query(engine, sql, 0, &result, status);
    if (code == NY_OK) code = ny_result_next(result, NY_FETCH_VALUES, &rows, status);
    *row_count = code == NY_OK && rows.count > 0 ? (uint64_t)ny_vector_get(&rows.columns[0], 0).integer : 0;
    if (code == NY_OK && rows.count > 0) code = ny_result_next(result, NY_FETCH_VALUES, &rows, status);
    ny_result_close(result);
    return code;
}

static void put_query(ny_buffer *sql, const export_job *job) {
    ny_export_put_select(sql, job->table, job->snapshot);
    for (uint32_t i = 0; !job->is_unsorted && i < job->table->schema->key_count; i++)
        ny_put_format(sql, "%s%u", i ? ", " : " ORDER BY ", i + 1);
}

typedef struct {
    export_job *job;
    ny_sorter *sorter;
    ny_vector keys;
    ny_buffer text, scratch;
    uint64_t read_rows;
} text_export;

static ny_code add_records(text_export *self, const ny_rows *rows, ny_status *status) {
    const ny_schema *schema = self->job->table->schema;
    const ny_vector **key_columns = NY_NEW_ARRAY(const ny_vector *, schema->key_count);
    for (uint32_t i = 0; i < schema->key_count; i++) key_columns[i] = &rows->columns[i];
    ny_keys_encode(key_columns, schema->key_count, &self->keys);
    free((void *)key_columns);
    ny_code code = NY_OK;
    for (uint32_t row = 0; code == NY_OK && row < rows->count; row++) {
        ny_records_put_row(&self->text, self->job->options->format, schema, rows->columns, row, &self->scratch);
        code = ny_sorter_add(self->sorter, ny_vector_bytes(&self->keys, row), ny_buffer_slice(&self->text), status);
        self->text.size = 0;
    }
    self->read_rows += rows->count;
    return code;
}

static ny_code read_table(text_export *self, ny_status *status) {
    const export_job *job = self->job;
    const ny_schema *schema = job->table->schema;
    uint32_t *ids = NY_NEW_ARRAY(uint32_t, schema->column_count);
    for (uint32_t i = 0; i < schema->column_count; i++) ids[i] = schema->columns[i].id;
    ny_scan_spec spec = {.snapshot = job->snapshot, .column_ids = ids, .column_count = schema->column_count};
    ny_table_scan *scan = NULL;
    ny_code code = ny_table_scan_open(job->client, job->table, &spec, &scan, status);
    free(ids);
    if (code != NY_OK) return code;
    ny_table_reader *reader = ny_table_reader_open(scan);
    for (ny_rows rows; code == NY_OK;) {
        code = ny_table_reader_next(reader, &rows, status);
        if (code != NY_OK || rows.count == 0) break;
        code = is_interrupted(job) ? ny_fail(status, NY_ABORTED, "interrupted") : add_records(self, &rows, status);
        show_progress(job, "Sorting", (double)self->read_rows / (double)ny_table_scan_row_bound(scan));
    }
    ny_table_reader_close(reader);
    ny_table_scan_close(scan);
    return code;
}

static ny_code write_record(void *context, ny_slice key, ny_slice record, ny_status *status) {
    (void)key;
    text_export *self = context;
    ny_put_bytes(&self->text, record.data, record.size);
    self->job->row_count++;
    if (self->text.size < WRITE_BYTES) return NY_OK;
    show_progress(self->job, "Writing", (double)self->job->row_count / (double)self->read_rows);
    ny_code code = ny_output_write(self->job->output, ny_buffer_slice(&self->text), status);
    self->text.size = 0;
    return code;
}

static ny_code export_text(export_job *job, ny_status *status) {
    text_export self = {
        .job = job,
        .sorter = ny_sorter_open(ny_client_temp_directory(job->client), ny_client_query_memory_bytes(job->client)),
        .keys.physical = NY_BYTES,
    };
    ny_code code = read_table(&self, status);
    ny_records_put_header(&self.text, job->options->format, job->table->schema);
    if (code == NY_OK) code = ny_sorter_drain(self.sorter, write_record, &self, job->options->interrupted, status);
    if (code == NY_OK) code = ny_output_write(job->output, ny_buffer_slice(&self.text), status);
    ny_sorter_close(self.sorter);
    ny_vector_free(&self.keys);
    ny_buffer_free(&self.text);
    ny_buffer_free(&self.scratch);
    return code;
}

static ny_code write_parquet(export_job *job, const char *path, ny_status *status) {
    ny_buffer sql = {0};
    ny_put_text(&sql, "COPY (");
    put_query(&sql, job);
    ny_put_text(&sql, ") TO ");
    ny_sql_put_string(&sql, ny_slice_of(path));
    ny_put_text(&sql, " (FORMAT parquet, COMPRESSION snappy, USE_TMP_FILE false, ");
    ny_put_text(&sql, job->is_unsorted ? "ROW_GROUP_SIZE 2048)" : "PRESERVE_ORDER true)");
    ny_code code = ny_export_run_copy(job->engine, ny_buffer_text(&sql), &job->row_count, status);
    ny_buffer_free(&sql);
    return code;
}

static ny_code copy_to_output(export_job *job, const char *path, ny_status *status) {
    ny_file *file = NULL;
    uint64_t size = 0;
    uint8_t *bytes = ny_alloc(WRITE_BYTES);
    ny_code code = ny_file_open(ny_os_real(), path, NY_FILE_READ, &file, status);
    if (code == NY_OK) code = ny_file_size(file, &size, status);
    for (uint64_t offset = 0; code == NY_OK && offset < size; offset += WRITE_BYTES) {
        size_t step = (size_t)NY_MIN(size - offset, WRITE_BYTES);
        show_progress(job, "Writing", (double)offset / (double)size);
        code = ny_file_read(file, offset, bytes, step, status);
        if (code == NY_OK) code = ny_output_write(job->output, (ny_slice){bytes, step}, status);
        if (is_interrupted(job)) code = ny_fail(status, NY_ABORTED, "interrupted");
    }
    ny_file_close(file);
    free(bytes);
    return code;
}

static ny_code try_parquet(export_job *job, ny_status *status) {
    const char *direct_path = ny_output_direct_path(job->output);
    if (direct_path) return write_parquet(job, direct_path, status);
    uint64_t nonce;
    ny_os_random_bytes(ny_os_real(), &nonce, sizeof nonce);
    char *path = ny_format("%s/export-%016" PRIx64, ny_client_temp_directory(job->client), nonce);
    ny_code code = write_parquet(job, path, status);
    if (code == NY_OK) code = copy_to_output(job, path, status);
    ny_status later;
    ny_code removed = ny_path_remove(ny_os_real(), path, code == NY_OK ? status : &later);
    free(path);
    return code == NY_OK ? removed : code;
}

/* The engine's sort and its usual row groups each hold 122,880 rows. Without them far wider rows fit. */
static ny_code export_parquet(export_job *job, ny_status *status) {
    ny_code code = try_parquet(job, status);
    if (code != NY_RUNTIME_ERROR) return code;
    job->is_unsorted = true;
    if (ny_output_direct_path(job->output)) { /* The engine may have removed the file, and with it its permissions. */
        ny_output_close(job->output);
        code = ny_output_open(job->options->path, job->options->gzip, &job->output, status);
        if (code != NY_OK) return code;
    }
    return try_parquet(job, status);
}

ny_code ny_export_run(ny_client *client, const ny_export_options *options, ny_export_report *report,
                      ny_status *status) {
    export_job job = {.options = options, .client = client, .engine = ny_engine_open(client)};
    job.snapshot = options->snapshot ? options->snapshot : ny_client_snapshot(client);
    ny_engine_on_progress(job.engine, on_engine_progress, &job);
    ny_arena arena = {0};
    ny_table_name name;
    ny_code code = ny_table_name_parse(options->table, &arena, &name, status);
    if (code == NY_OK) code = ny_table_name_open(client, name, &job.table, status);
    if (code == NY_OK) code = ny_output_open(options->path, options->gzip, &job.output, status);
    if (code == NY_OK)
        code = options->format == NY_EXPORT_PARQUET ? export_parquet(&job, status) : export_text(&job, status);
    if (code == NY_OK) code = ny_output_commit(job.output, status);
    if (code != NY_OK && job.output && ny_output_is_replacing(job.output))
        ny_status_prefix(status, "%s was not written", options->path);
    *report = (ny_export_report){job.row_count, job.is_unsorted};
    ny_output_close(job.output);
    ny_engine_close(job.engine);
    ny_table_release(job.table);
    ny_arena_free(&arena);
    return code;
}
