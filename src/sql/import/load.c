/* The direct path into an empty table: rows are inserted as they are read, and the table itself finds repeated keys.
 * Only if there are any is the input read again, to apply those rows in order. */
#include "client/transaction.h"
#include "sql/import/job.h"
#include "sql/spool.h"

typedef struct {
    ny_import_job *job;
    ny_writer *writer;
    ny_rows_batch view;
    ny_spool *undo; /* Deletes of the rows sent, or NULL. */
    uint64_t sent_rows;
    NY_ARRAY(uint64_t) repeats; /* A bit for each row sent, up to the last whose key was present. */
    uint64_t repeat_count;
    ny_row_error refusal; /* The first other error, if its fault is not 0. */
    uint64_t passed_rows; /* In the second pass. */
    bool has_enough;      /* The pass was stopped on purpose. */
} loader;

static void on_row_error(void *context, uint64_t first_row, ny_row_error error) {
    loader *self = context;
    if (error.fault != NY_ROW_ALREADY_PRESENT) {
        if (!self->refusal.fault) self->refusal = error;
        return;
    }
    uint64_t row = first_row + error.row;
    while (self->repeats.count <= row / 64) NY_PUSH(self->repeats, 0);
    ny_bit_set(self->repeats.items, row);
    self->repeat_count++;
}

static ny_code stop_pass(loader *self, ny_status *status) {
    self->has_enough = true;
    return ny_fail(status, NY_ABORTED, "stopped");
}

static ny_code run_pass(loader *self, ny_feed_pass pass, ny_feed_sink *sink, ny_status *status) {
    self->writer = ny_writer_open(self->job->client, self->job->table, on_row_error, self);
    self->has_enough = false;
    ny_code code = ny_job_feed(self->job, pass, true, sink, self, status);
    code = ny_job_finish_writer(self->job, self->writer, self->has_enough ? NY_OK : code, status);
    if (code != NY_OK || !self->refusal.fault) return code;
    ny_row_error_describe(self->refusal, self->job->schema, status);
    return status->code;
}

static ny_code remember_keys(loader *self, const ny_import_rows *rows, ny_status *status) {
    ny_batch deletes = *ny_job_batch(self->job, rows, NY_OP_DELETE_IGNORE, &self->view);
    deletes.column_count = self->job->key_count;
    return ny_spool_append(self->undo, &deletes, NULL, deletes.row_count, status);
}

static ny_code insert_rows(void *context, ny_import_rows *rows, ny_status *status) {
    loader *self = context;
    const ny_import_options *options = self->job->options;
    if (options->mode == NY_IMPORT_INSERT && self->repeat_count > options->max_rejects) return stop_pass(self, status);
    ny_code code = self->undo ? remember_keys(self, rows, status) : NY_OK;
    if (code != NY_OK) return code;
    self->sent_rows += ny_rows_count(rows);
    return ny_writer_send(self->writer, ny_job_batch(self->job, rows, NY_OP_INSERT, &self->view), status);
}

static ny_code apply_repeats(void *context, ny_import_rows *rows, ny_status *status) {
    loader *self = context;
    ny_import_job *job = self->job;
    uint64_t end = self->repeats.count * 64;
    NY_ARRAY(uint32_t) selection = {0};
    ny_code code = NY_OK;
    for (uint32_t row = 0; code == NY_OK && row < ny_rows_count(rows) && self->passed_rows < end; row++) {
        if (!ny_bit(self->repeats.items, self->passed_rows++)) continue;
        NY_PUSH(selection, row);
        code = ny_job_count_repeat(job, rows, row, status);
    }
    bool last_wins = job->options->mode == NY_IMPORT_UPSERT || job->options->mode == NY_IMPORT_SYNC;
    if (code == NY_OK && last_wins && selection.count > 0) {
        ny_import_rows repeated = ny_rows_create(job->cells.items, rows->width);
        ny_rows_append(&repeated, rows, selection.items, (uint32_t)selection.count);
        code = ny_writer_send(self->writer, ny_job_batch(job, &repeated, NY_OP_UPSERT, &self->view), status);
        ny_rows_free(&repeated);
    }
    free(selection.items);
    return code == NY_OK && self->passed_rows == end ? stop_pass(self, status) : code;
}

/* Afterwards job->written says what is left, which is nothing unless this fails too. */
static void take_rows_out(loader *self) {
    ny_import_job *job = self->job;
    ny_status ignored;
    ny_writer *writer = ny_writer_open(job->client, job->table, NULL, NULL);
    ny_code code = ny_spool_send(self->undo, writer, job->options->interrupted, &ignored);
    code = ny_job_finish_writer(job, writer, code, &ignored);
    ny_write_counts *counts = &job->written.counts;
    uint64_t left = code == NY_OK ? 0 : counts->inserted - NY_MIN(counts->deleted, counts->inserted);
    *counts = (ny_write_counts){.inserted = left};
}

ny_code ny_job_load(ny_import_job *job, bool undo, ny_status *status) {
    ny_code code = ny_job_begin_writes(job, status);
    if (code != NY_OK) return code;
    loader self = {.job = job};
    undo = undo && !ny_client_in_transaction(job->client);
    if (undo) self.undo = ny_spool_open(NULL, job->temp_directory, 0);
    job->activity = "Loading";
    code = run_pass(&self, NY_FEED_FIRST, insert_rows, status);
    job->report->inserted = self.sent_rows - self.repeat_count;
    if (code == NY_OK && self.repeat_count > 0) {
        job->activity = "Applying repeated keys";
        code = run_pass(&self, NY_FEED_AGAIN, apply_repeats, status);
    }
    bool input_is_bad = code != NY_OK && code != NY_ABORTED && status->posix_code == 0;
    if (undo && input_is_bad) take_rows_out(&self);
    ny_spool_close(self.undo);
    ny_rows_batch_free(&self.view);
    free(self.repeats.items);
    return ny_job_end_writes(job, code, status);
}
