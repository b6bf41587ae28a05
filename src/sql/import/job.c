/* What every step of an import shares: progress, notes, and the account of bad and repeated rows. */
#include "sql/import/job.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "column/format.h"

ny_code ny_job_advance(ny_import_job *job, uint64_t done, uint64_t total, ny_status *status) {
    const ny_import_options *options = job->options;
    if (options->interrupted && atomic_load(options->interrupted)) return ny_fail(status, NY_ABORTED, "interrupted");
    if (options->progress)
        options->progress(options->context, job->activity, total ? (double)NY_MIN(done, total) / (double)total : -1);
    return NY_OK;
}

void ny_job_note(ny_import_job *job, const char *format, ...) {
    char note[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    NY_PUSH(job->report->notes, ny_strdup(note));
}

ny_code ny_job_reject_line(ny_import_job *job, const ny_input *input, const ny_text_reject *reject, ny_status *status) {
    const ny_import_options *options = job->options;
    job->report->rejected++;
    job->last_bad_line = reject->line;
    if (options->max_rejects == 0)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "%s: %s\nTo import the good rows, pass --max-rejects N or --rejects FILE.", input->name,
                       reject->message);
    if (options->reject) {
        ny_import_reject shown = {input->name, reject->line, reject->message, reject->text};
        ny_code code = options->reject(options->context, &shown, status);
        if (code != NY_OK) return code;
    }
    if (job->report->rejected <= options->max_rejects) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "%s: %s\nThat is one bad row more than --max-rejects %" PRIu64 " allows.", input->name,
                   reject->message, options->max_rejects);
}

static const ny_input *input_of(const ny_import_job *job, uint64_t origin) {
    return &job->inputs[origin >> NY_ORIGIN_LINE_BITS];
}

static uint64_t line_of(uint64_t origin) {
    return origin & (((uint64_t)1 << NY_ORIGIN_LINE_BITS) - 1);
}

static void put_cell(ny_buffer *out, const ny_import_job *job, const ny_import_rows *rows, uint32_t row,
                     uint32_t cell) {
    ny_put_text(out, ny_quote_value(job->cells.items[cell].type, ny_vector_get(&rows->vectors[cell], row)).text);
}

static void put_key(ny_buffer *out, const ny_import_job *job, const ny_import_rows *rows, uint32_t row) {
    for (uint32_t cell = 0; cell < job->key_count; cell++) {
        ny_put_format(out, "%s%s = ", cell ? ", " : "", job->cells.items[cell].name);
        put_cell(out, job, rows, row, cell);
    }
}

static const char *cell_fault_text(ny_row_fault fault) {
    switch (fault) {
    case NY_ROW_KEY_MISSING: return "the key needs a value";
    case NY_ROW_REQUIRED_MISSING: return "a new row needs a value, as the column is NOT NULL and has no default";
    case NY_ROW_NULL_IN_NOT_NULL: return "the column cannot be NULL";
    case NY_ROW_IMMUTABLE: return "the column is immutable and holds another value";
    case NY_ROW_CELL_TOO_LARGE: return "the value is over the limit of 1 MiB";
    case NY_ROW_VALUE_OUT_OF_RANGE: return "the value is outside the column's type";
    case NY_ROW_MISFITS_GUARD: return "the value does not fit the change of the column that is under way";
    default: return NULL;
    }
}

static void put_fault(ny_buffer *out, const ny_import_job *job, const ny_import_rows *rows, uint32_t row,
                      ny_row_error error) {
    int column = error.column_id < 0 ? -1 : ny_schema_find_id(job->schema, (uint32_t)error.column_id);
    if (column >= 0 && cell_fault_text(error.fault)) {
        ny_put_format(out, ", column %s: ", ny_quote_text(job->schema->columns[column].name).text);
        for (uint32_t cell = 0; cell < rows->width; cell++) {
            if (job->cells.items[cell].id != (uint32_t)error.column_id) continue;
            if (ny_mask_has(ny_rows_omitted(rows, row), cell)) continue;
            put_cell(out, job, rows, row, cell);
            ny_put_text(out, ": ");
        }
        ny_put_text(out, cell_fault_text(error.fault));
        return;
    }
    ny_status described;
    ny_row_error_describe(error, job->schema, &described);
    ny_put_text(out, ", key ");
    put_key(out, job, rows, row);
    ny_put_format(out, ": %s", described.message);
    if (error.fault == NY_ROW_ALREADY_PRESENT) ny_put_text(out, "; --mode upsert or --mode ignore would accept it");
}

ny_code ny_job_reject_row(ny_import_job *job, const ny_import_rows *rows, uint32_t row, ny_row_fault fault,
                          int32_t column_id, ny_status *status) {
    uint64_t origin = ny_rows_origin(rows, row);
    const ny_input *input = input_of(job, origin);
    ny_buffer message = {0};
    ny_put_format(&message, "%s %" PRIu64, ny_input_unit(input), line_of(origin));
    put_fault(&message, job, rows, row, (ny_row_error){row, fault, column_id});
    ny_text_reject reject = {.line = line_of(origin), .message = ny_buffer_text(&message)};
    ny_code code = ny_job_reject_line(job, input, &reject, status);
    ny_buffer_free(&message);
    return code;
}

ny_code ny_job_count_repeat(ny_import_job *job, const ny_import_rows *rows, uint32_t row, ny_status *status) {
    ny_import_mode mode = job->options->mode;
    if (mode == NY_IMPORT_INSERT) return ny_job_reject_row(job, rows, row, NY_ROW_ALREADY_PRESENT, -1, status);
    if (job->report->duplicates++ > 0) return NY_OK;
    uint64_t origin = ny_rows_origin(rows, row);
    const ny_input *input = input_of(job, origin);
    ny_buffer key = {0};
    put_key(&key, job, rows, row);
    const char *winner = mode == NY_IMPORT_IGNORE ? "first" : job->sequence_cell ? "highest-sequence" : "last";
    ny_job_note(
        job, "the key is not unique in the input, and the %s row of each key counts: %s %" PRIu64 " of %s repeats %s",
        winner, ny_input_unit(input), line_of(origin), input->name, ny_buffer_text(&key));
    ny_buffer_free(&key);
    return NY_OK;
}

const ny_batch *ny_job_batch(const ny_import_job *job, const ny_import_rows *rows, ny_op op, ny_rows_batch *view) {
    /* Only an upsert may bring its own automatic id. */
    bool gives_ids = job->key_count > 0 && job->cells.items[job->key_count - 1].auto_incrementing;
    if (op == NY_OP_INSERT && gives_ids) op = NY_OP_UPSERT;
    return ny_rows_as_batch(rows, job->cells.items, (job->table ? job->table->schema : job->schema)->version, op, view);
}

ny_code ny_job_finish_writer(ny_import_job *job, ny_writer *writer, ny_code code, ny_status *status) {
    ny_write_summary summary;
    ny_status later;
    ny_code waited = ny_writer_wait(writer, &summary, code == NY_OK ? status : &later);
    ny_writer_close(writer);
    job->written.counts.inserted += summary.counts.inserted;
    job->written.counts.updated += summary.counts.updated;
    job->written.counts.deleted += summary.counts.deleted;
    job->written.doubtful_rows += summary.doubtful_rows;
    job->written.failed_rows += summary.failed_rows;
    job->written.last_timestamp = NY_MAX(job->written.last_timestamp, summary.last_timestamp);
    return code == NY_OK ? waited : code;
}
