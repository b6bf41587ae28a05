#include "sql/statement/sink.h"

#include <inttypes.h>

#include "column/format.h"
#include "sql/key_text.h"
#include "sql/spool.h"
#include "sql/statement/convert.h"

enum { BATCH_ROWS = 64 << 10, BATCH_BYTES = 2 << 20 };

typedef struct {
    uint64_t count;
    uint64_t first_row;
    int32_t first_column_id;
} skipped_rows;

struct ny_sink {
    ny_run *run;
    const ny_schema *schema;
    ny_op op;
    const ny_sink_column *columns;
    ny_batch batch; /* The rows that are not in the spool yet; constants are filled in last. */
    size_t batch_bytes;
    size_t constant_row_bytes;
    ny_buffer ops;
    ny_spool *spool;
    skipped_rows skipped[NY_ROW_FAULT_END];
};

static size_t value_bytes(ny_physical physical, ny_value value) {
    if (physical != NY_BYTES) return ny_physical_width(physical);
    return sizeof(uint32_t) + (value.is_null ? 0 : value.bytes.size);
}

ny_sink *ny_sink_open(ny_run *run, const ny_schema *schema, ny_op op, const ny_sink_column *columns,
                      uint32_t column_count) {
    ny_sink *sink = NY_NEW(ny_sink);
    *sink = (ny_sink){.run = run, .schema = schema, .op = op, .columns = columns};
    sink->batch = (ny_batch){.schema_version = schema->version,
                             .column_count = column_count,
                             .columns = NY_NEW_ARRAY(ny_batch_column, column_count)};
    for (uint32_t i = 0; i < column_count; i++) {
        const ny_column *column = &schema->columns[columns[i].index];
        ny_physical physical = ny_type_physical(column->type);
        sink->batch.columns[i] = (ny_batch_column){.id = column->id, .values.physical = physical};
        if (columns[i].is_constant) sink->constant_row_bytes += value_bytes(physical, columns[i].constant);
    }
    ny_client_watch(run->client, run->table, run->snapshot);
    sink->spool = ny_spool_open(NULL, ny_client_temp_directory(run->client), ny_run_spool_bytes(run->client));
    return sink;
}

void ny_sink_close(ny_sink *sink) {
    if (!sink) return;
    for (uint32_t i = 0; i < sink->batch.column_count; i++) ny_vector_free(&sink->batch.columns[i].values);
    free(sink->batch.columns);
    ny_buffer_free(&sink->ops);
    ny_spool_close(sink->spool);
    free(sink);
}

static const char *describe_key(ny_sink *sink, const ny_batch *batch, uint32_t row) {
    ny_buffer text = {0};
    ny_batch_put_key(&text, batch, sink->schema, row);
    return ny_run_keep(sink->run, &text);
}

/* As in Impala, NULL in a NOT NULL column only skips the row. A row that breaks a limit fails the statement. */
static ny_code check_batch(ny_sink *sink) {
    ny_status *status = sink->run->status;
    ny_row_errors errors = {0};
    ny_code code = ny_batch_check(&sink->batch, sink->schema, &errors, status);
    for (size_t i = 0; code == NY_OK && i < errors.count; i++) {
        ny_row_error error = errors.items[i];
        if (error.fault == NY_ROW_NULL_IN_NOT_NULL) continue;
        ny_row_error_describe(error, sink->schema, status);
        const char *key = describe_key(sink, &sink->batch, error.row);
        ny_status_prefix(status, "row %" PRIu64 "%s%s", ny_spool_row_count(sink->spool) + error.row + 1,
                         *key ? ", with " : "", key);
        code = status->code;
    }
    free(errors.items);
    return code;
}

static ny_code spool_batch(ny_sink *sink) {
    ny_batch *batch = &sink->batch;
    if (batch->row_count == 0) return NY_OK;
    if (atomic_load(sink->run->interrupted)) return ny_fail(sink->run->status, NY_ABORTED, "interrupted");
    sink->ops.size = 0;
    batch->ops = memset(ny_buffer_extend(&sink->ops, batch->row_count), (int)sink->op, batch->row_count);
    for (uint32_t i = 0; i < batch->column_count; i++)
        if (sink->columns[i].is_constant)
            ny_vector_append_repeated(&batch->columns[i].values, sink->columns[i].constant, batch->row_count);
    ny_code code = check_batch(sink);
    if (code == NY_OK) code = ny_spool_append(sink->spool, batch, NULL, batch->row_count, sink->run->status);
    for (uint32_t i = 0; i < batch->column_count; i++) ny_vector_clear(&batch->columns[i].values);
    batch->row_count = 0;
    sink->batch_bytes = 0;
    return code;
}

static ny_code count_rows(ny_sink *sink, uint32_t count) {
    sink->batch.row_count += count;
    sink->batch_bytes += count * sink->constant_row_bytes;
    return sink->batch.row_count >= BATCH_ROWS || sink->batch_bytes >= BATCH_BYTES ? spool_batch(sink) : NY_OK;
}

ny_code ny_sink_add_row(ny_sink *sink, const ny_value *inputs) {
    for (uint32_t i = 0; i < sink->batch.column_count; i++) {
        if (sink->columns[i].is_constant) continue;
        ny_vector *cells = &sink->batch.columns[i].values;
        sink->batch_bytes += value_bytes(cells->physical, *inputs);
        ny_vector_append_value(cells, *inputs++);
    }
    return count_rows(sink, 1);
}

static ny_code add_rows(ny_sink *sink, const ny_result_column *types, ny_rows rows, uint32_t first, uint32_t count) {
    for (uint32_t i = 0, input = 0; i < sink->batch.column_count; i++) {
        if (sink->columns[i].is_constant) continue;
        const ny_column *column = &sink->schema->columns[sink->columns[i].index];
        ny_vector *cells = &sink->batch.columns[i].values;
        size_t bytes_before = ny_vector_size_bytes(cells);
        ny_code code = ny_convert_cells(types[input].type, &rows.columns[input], first, count, column->type, cells,
                                        sink->run->status);
        if (code != NY_OK) {
            ny_engine_set_fault(sink->run->engine, NY_FAULT_CONVERSION);
            ny_status_prefix(sink->run->status, "row %" PRIu64 ", value for %s",
                             ny_spool_row_count(sink->spool) + cells->count + 1, ny_quote_text(column->name).text);
            return code;
        }
        sink->batch_bytes += ny_vector_size_bytes(cells) - bytes_before;
        input++;
    }
    return count_rows(sink, count);
}

/* How many of the rows to take at once, so that wide ones do not swell a batch. */
static uint32_t rows_per_step(const ny_sink *sink, ny_rows rows, uint32_t input_count) {
    size_t bytes = rows.count * sink->constant_row_bytes;
    for (uint32_t i = 0; i < input_count; i++) bytes += ny_vector_size_bytes(&rows.columns[i]);
    return (uint32_t)NY_MAX(rows.count / (bytes / BATCH_BYTES + 1), 1);
}

ny_code ny_sink_add_result(ny_sink *sink, ny_result *result) {
    for (;;) {
        ny_rows rows;
        ny_code code = ny_result_next(result, NY_FETCH_VALUES, &rows, sink->run->status);
        if (code != NY_OK || rows.count == 0) return code;
        uint32_t step = rows_per_step(sink, rows, ny_result_column_count(result));
        for (uint32_t first = 0; code == NY_OK && first < rows.count; first += step)
            code = add_rows(sink, ny_result_columns(result), rows, first, NY_MIN(step, rows.count - first));
        if (code != NY_OK) return code;
    }
}

ny_code ny_sink_end_input(ny_sink *sink) {
    return spool_batch(sink);
}

static void count_skipped(void *context, uint64_t first_row, ny_row_error error) {
    skipped_rows *skipped = &((ny_sink *)context)->skipped[error.fault];
    uint64_t row = first_row + error.row;
    if (skipped->count++ > 0 && row > skipped->first_row) return;
    skipped->first_row = row;
    skipped->first_column_id = error.column_id;
}

static const char *describe_fault(ny_sink *sink, ny_row_fault fault) {
    ny_status other;
    switch (fault) {
    case NY_ROW_ALREADY_PRESENT: return "the key is already present (UPSERT would update the row)";
    case NY_ROW_NOT_FOUND: return "the key was not found";
    case NY_ROW_NULL_IN_NOT_NULL: return "NULL in a NOT NULL column";
    case NY_ROW_NO_PARTITION: return "no range partition covers the key";
    default:
        ny_row_error_describe((ny_row_error){0, fault, sink->skipped[fault].first_column_id}, sink->schema, &other);
        return ny_run_format(sink->run, "%s", other.message);
    }
}

static const char *rows_text(ny_run *run, uint64_t count) {
    return ny_run_format(run, "%" PRIu64 " row%s", count, count == 1 ? "" : "s");
}

static void explain_skipped(ny_sink *sink, ny_row_fault fault) {
    const skipped_rows *skipped = &sink->skipped[fault];
    ny_buffer text = {0};
    ny_put_format(&text, "skipped %s: %s; %srow %" PRIu64, rows_text(sink->run, skipped->count),
                  describe_fault(sink, fault), skipped->count > 1 ? "first at " : "at ", skipped->first_row + 1);
    uint32_t row;
    size_t number = ny_spool_locate(sink->spool, skipped->first_row, &row);
    ny_batch batch;
    ny_status unread; /* The rows are written, so losing the example is no reason to fail. */
    const char *key =
        ny_spool_read(sink->spool, number, &batch, &unread) == NY_OK ? describe_key(sink, &batch, row) : "";
    if (*key) ny_put_format(&text, ", with %s", key);
    int column =
        skipped->first_column_id < 0 ? -1 : ny_schema_find_id(sink->schema, (uint32_t)skipped->first_column_id);
    if (column >= 0) ny_put_format(&text, ", in column %s", ny_quote_text(sink->schema->columns[column].name).text);
    ny_run_warn(sink->run, ny_run_keep(sink->run, &text));
}

static const char *summarize(ny_sink *sink, const ny_write_summary *done) {
    ny_write_counts counts = done->counts;
    const char *verb = sink->op == NY_OP_INSERT   ? "Inserted"
                       : sink->op == NY_OP_UPSERT ? "Upserted"
                       : sink->op == NY_OP_UPDATE ? "Updated"
                                                  : "Deleted";
    ny_buffer text = {0};
    ny_put_format(&text, "%s %s", verb, rows_text(sink->run, counts.inserted + counts.updated + counts.deleted));
    if (sink->op == NY_OP_UPSERT && !done->lumps_upserts)
        ny_put_format(&text, " (%" PRIu64 " inserted, %" PRIu64 " updated)", counts.inserted, counts.updated);
    if (counts.ignored && sink->run->statement->write.lists_keys)
        ny_put_format(&text, ", %" PRIu64 " absent", counts.ignored);
    if (counts.late) ny_put_format(&text, ", %" PRIu64 " late", counts.late);
    if (done->failed_rows) ny_put_format(&text, ", skipped %" PRIu64, done->failed_rows);
    return ny_run_keep(sink->run, &text);
}

/* Rows that were computed from the table, and keys that are said to be new, must still be so at the commit. */
static ny_code begin_writes(ny_sink *sink, const ny_table *table) {
    ny_run *run = sink->run;
    bool has_read = ny_client_has_scanned_watched(run->client),
         is_one = ny_spool_is_one_write(sink->spool, run->client, table);
    bool claims_keys = sink->op == NY_OP_INSERT && run->statement->kind != NY_SQL_CREATE_TABLE;
    ny_transaction_options alone = {.is_blind = !has_read && !claims_keys, .is_brief = true, .snapshot = run->snapshot};
    ny_code code = ny_sql_transaction_begin_writes(run->transaction, run->client, is_one && !has_read ? NULL : &alone,
                                                   run->status);
    if (code == NY_OK && run->status->code == NY_NOT_SUPPORTED && !is_one)
        ny_run_warn(run, ny_run_format(run, "this statement was not atomic: %s", run->status->message));
    return code;
}

static ny_code write_rows(ny_sink *sink, const ny_table *table, ny_write_summary *done) {
    ny_run *run = sink->run;
    ny_code code = begin_writes(sink, table);
    if (code != NY_OK) return code;
    bool is_atomic = ny_client_in_transaction(run->client);
    ny_writer *writer = ny_writer_open(run->client, table, count_skipped, sink);
    code = ny_spool_send(sink->spool, writer, run->interrupted, run->status);
    ny_status later;
    ny_code waited = ny_writer_wait(writer, done, code == NY_OK ? run->status : &later);
    ny_writer_close(writer);
    if (code == NY_OK) code = waited;
    if (code == NY_OK && is_atomic && atomic_load(run->interrupted))
        code = ny_fail(run->status, NY_ABORTED, "interrupted");
    if (code != NY_OK && is_atomic) ny_status_prefix(run->status, "stopped with nothing written");
    else if (code != NY_OK)
        ny_status_prefix(run->status, "stopped with %" PRIu64 " of %s written",
                         done->counts.inserted + done->counts.updated + done->counts.deleted,
                         rows_text(run, ny_spool_row_count(sink->spool)));
    return ny_sql_transaction_end_writes(run->transaction, run->client, code, run->status);
}

ny_code ny_sink_write(ny_sink *sink, const ny_table *table) {
    ny_run *run = sink->run;
    ny_write_summary done = {0};
    ny_code code = ny_spool_row_count(sink->spool) ? write_rows(sink, table, &done) : NY_OK;
    if (code != NY_OK) return code;
    run->outcome.summary = summarize(sink, &done);
    run->outcome.counts_rows = true;
    run->outcome.changed_rows = done.counts.inserted + done.counts.updated + done.counts.deleted;
    for (ny_row_fault fault = NY_ROW_ALREADY_PRESENT; fault < NY_ROW_FAULT_END; fault++)
        if (sink->skipped[fault].count) explain_skipped(sink, fault);
    return NY_OK;
}
