/* Reads the inputs in order, gathers their rows into batches, and takes out the rows that the table would refuse. */
#include "sql/import/job.h"

typedef struct {
    ny_import_job *job;
    ny_feed_pass pass;
    ny_op checked_as;
    ny_feed_sink *sink;
    void *context;
    uint32_t read_width; /* The cells that this pass reads. */
    ny_import_rows rows;
    size_t input_number;
    int32_t *columns; /* For each cell, the current input's column, or -1. */
    uint8_t *mask;
    uint64_t done_rows;
} feed;

static bool reads_only_keys(ny_feed_pass pass) {
    return pass == NY_FEED_KEYS || pass == NY_FEED_SKIPPED_KEYS;
}

/* Adds an error for each row that lies in no range partition, where it has none yet. Both lists ascend. */
static void add_partition_errors(const ny_table *table, const ny_batch *batch, ny_row_errors *errors) {
    uint32_t *tablets = NY_NEW_ARRAY(uint32_t, batch->row_count);
    ny_partitioning_route(&table->partitioning, batch, tablets);
    ny_row_errors all = {0};
    for (uint32_t row = 0, next = 0; row < batch->row_count; row++) {
        if (next < errors->count && errors->items[next].row == row) NY_PUSH(all, errors->items[next++]);
        else if (tablets[row] == NY_NO_TABLET) NY_PUSH(all, (ny_row_error){row, NY_ROW_NO_PARTITION, -1});
    }
    free(errors->items);
    *errors = all;
    free(tablets);
}

static ny_code find_errors(const ny_import_job *job, const ny_import_rows *rows, ny_op op, ny_row_errors *errors,
                           ny_status *status) {
    ny_rows_batch view = {0};
    const ny_batch *batch = ny_job_batch(job, rows, op, &view);
    ny_code code = ny_batch_check(batch, job->schema, errors, status);
    size_t kept = 0;
    for (size_t i = 0; i < errors->count; i++) /* A row may give only its key. */
        if (errors->items[i].fault != NY_ROW_NOTHING_UPDATED) errors->items[kept++] = errors->items[i];
    errors->count = kept;
    if (code == NY_OK && job->table && job->table->partitioning.range_column_count > 0)
        add_partition_errors(job->table, batch, errors);
    ny_rows_batch_free(&view);
    return code;
}

static void remove_rows(const ny_import_job *job, ny_import_rows *rows, const ny_row_errors *errors) {
    uint32_t *good = NY_NEW_ARRAY(uint32_t, ny_rows_count(rows));
    uint32_t good_count = 0;
    for (uint32_t row = 0, next = 0; row < ny_rows_count(rows); row++) {
        if (next < errors->count && errors->items[next].row == row) next++;
        else good[good_count++] = row;
    }
    ny_import_rows kept = ny_rows_create(job->cells.items, rows->width);
    ny_rows_append(&kept, rows, good, good_count);
    ny_rows_free(rows);
    *rows = kept;
    free(good);
}

ny_code ny_job_drop_bad_rows(ny_import_job *job, ny_import_rows *rows, ny_op op, bool silent, ny_status *status) {
    if (ny_rows_count(rows) == 0) return NY_OK;
    ny_row_errors errors = {0};
    ny_code code = find_errors(job, rows, op, &errors, status);
    for (size_t i = 0; code == NY_OK && !silent && i < errors.count; i++) {
        ny_row_error error = errors.items[i];
        code = ny_job_reject_row(job, rows, error.row, error.fault, error.column_id, status);
    }
    if (code == NY_OK && errors.count > 0) remove_rows(job, rows, &errors);
    free(errors.items);
    return code;
}

static ny_code deliver(feed *self, ny_status *status) {
    ny_code code = NY_OK;
    if (!reads_only_keys(self->pass))
        code = ny_job_drop_bad_rows(self->job, &self->rows, self->checked_as, self->pass == NY_FEED_AGAIN, status);
    if (code == NY_OK && ny_rows_count(&self->rows) > 0) code = self->sink(self->context, &self->rows, status);
    ny_rows_clear(&self->rows);
    return code;
}

/* The mask of one row, or an empty one if it gives every cell. */
static ny_value omitted_cells(feed *self, const ny_text_rows *read, uint32_t row) {
    size_t size = ny_mask_bytes(self->rows.width);
    memset(self->mask, 0, size);
    bool omits = false;
    for (uint32_t cell = 0; cell < self->rows.width; cell++) {
        int32_t column = self->columns[cell];
        if (column >= 0 && (!read->columns[column].set || ny_bit(read->columns[column].set, row))) continue;
        ny_mask_add(self->mask, cell);
        omits = true;
    }
    return (ny_value){.bytes = {self->mask, omits ? size : 0}};
}

static void append_origins_and_masks(feed *self, const ny_text_rows *read, uint32_t first, uint32_t count,
                                     bool masks_vary) {
    ny_vector *origins = ny_rows_extra(&self->rows, NY_ROWS_ORIGIN);
    ny_vector_reserve(origins, count, 0);
    uint64_t *next = (uint64_t *)origins->values + origins->count;
    for (uint32_t i = 0; i < count; i++) next[i] = ny_origin(self->input_number, read->lines[first + i]);
    origins->count += count;

    ny_vector *omitted = ny_rows_extra(&self->rows, NY_ROWS_OMITTED);
    if (!masks_vary) ny_vector_append_repeated(omitted, omitted_cells(self, read, first), count);
    for (uint32_t i = 0; masks_vary && i < count; i++)
        ny_vector_append_value(omitted, omitted_cells(self, read, first + i));
}

static void append_rows(feed *self, const ny_text_rows *read, uint32_t first, uint32_t count) {
    bool masks_vary = false;
    for (uint32_t cell = 0; cell < self->read_width; cell++) {
        ny_vector *vector = &self->rows.vectors[cell];
        if (self->columns[cell] < 0) {
            ny_vector_append_repeated(vector, (ny_value){.is_null = true}, count);
            continue;
        }
        const ny_text_cells *cells = &read->columns[self->columns[cell]];
        ny_vector_append_range(vector, &cells->values, first, count);
        masks_vary |= cells->set != NULL;
        for (uint32_t i = 0; self->pass == NY_FEED_KEYS && i < count; i++)
            self->job->has_unreadable_keys |= ny_vector_is_null(&cells->values, first + i);
    }
    if (reads_only_keys(self->pass)) ny_rows_complete(&self->rows, self->read_width, count);
    else append_origins_and_masks(self, read, first, count, masks_vary);
}

static ny_code take_rows(feed *self, const ny_text_rows *read, ny_status *status) {
    size_t bytes = 0;
    for (uint32_t cell = 0; read->row_count > 0 && cell < self->read_width; cell++)
        if (self->columns[cell] >= 0) bytes += ny_vector_size_bytes(&read->columns[self->columns[cell]].values);
    ny_code code = NY_OK;
    for (uint32_t first = 0, count; code == NY_OK && first < read->row_count; first += count) {
        count = NY_MIN(read->row_count - first, ny_rows_per_batch(read->row_count, bytes));
        append_rows(self, read, first, count);
        if (ny_rows_size_bytes(&self->rows) >= NY_IMPORT_BATCH_BYTES) code = deliver(self, status);
    }
    return code;
}

static ny_code bind_input(feed *self, ny_input *input, ny_status *status) {
    for (uint32_t cell = 0; cell < self->rows.width; cell++) self->columns[cell] = -1;
    ny_input_rewind(input);
    for (uint32_t column = 0; column < input->column_count; column++) {
        int32_t cell = input->columns[column].cell;
        if (cell < 0 || (uint32_t)cell >= self->read_width) continue;
        self->columns[cell] = (int32_t)column;
        const ny_column *target = &self->job->cells.items[cell];
        ny_code code = ny_input_bind(input, column, target->type, !target->nullable, status);
        if (code != NY_OK) return code;
    }
    return NY_OK;
}

static ny_code take_rejects(feed *self, const ny_input *input, const ny_text_rows *read, ny_status *status) {
    if (self->pass == NY_FEED_KEYS && read->reject_count > 0) self->job->has_unreadable_keys = true;
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && self->pass == NY_FEED_FIRST && i < read->reject_count; i++)
        code = ny_job_reject_line(self->job, input, &read->rejects[i], status);
    return code;
}

static void count_lines(ny_text_lines *total, const ny_input *input) {
    if (input->parquet) return;
    ny_text_lines lines = ny_text_line_counts(input->file);
    total->header += lines.header;
    total->data += lines.data;
    total->skipped += lines.skipped;
    total->rejected += lines.rejected;
}

static ny_code read_input(feed *self, ny_status *status) {
    ny_import_job *job = self->job;
    ny_input *input = &job->inputs[self->input_number];
    if (self->pass == NY_FEED_SKIPPED_KEYS && !ny_text_has_doubtful_lines(input->file)) return NY_OK;
    ny_code code = bind_input(self, input, status);
    if (self->pass == NY_FEED_SKIPPED_KEYS) ny_text_select_doubtful_lines(input->file);
    while (code == NY_OK) {
        ny_text_rows read;
        code = ny_input_read(input, &read, status);
        if (code != NY_OK || read.at_end) break;
        self->done_rows += read.row_count + read.reject_count;
        code = take_rejects(self, input, &read, status);
        if (code == NY_OK) code = ny_job_advance(job, self->done_rows, job->input_rows, status);
        if (code == NY_OK) code = take_rows(self, &read, status);
    }
    if (code == NY_OK && self->pass == NY_FEED_FIRST) count_lines(&job->report->lines, input);
    ny_input_rewind(input);
    return code;
}

ny_code ny_job_feed(ny_import_job *job, ny_feed_pass pass, bool as_inserts, ny_feed_sink *sink, void *context,
                    ny_status *status) {
    uint32_t width = (uint32_t)job->cells.count;
    feed self = {
        .job = job,
        .pass = pass,
        .checked_as = as_inserts ? NY_OP_INSERT : NY_OP_UPDATE_IGNORE,
        .sink = sink,
        .context = context,
        .read_width = reads_only_keys(pass) ? job->key_count : width,
        .rows = ny_rows_create(job->cells.items, width),
        .columns = NY_NEW_ARRAY(int32_t, width),
        .mask = ny_alloc(ny_mask_bytes(width)),
    };
    ny_code code = NY_OK;
    for (; code == NY_OK && self.input_number < job->input_count; self.input_number++) code = read_input(&self, status);
    if (code == NY_OK) code = deliver(&self, status);
    if (pass == NY_FEED_FIRST) job->report->rows = self.done_rows;
    ny_rows_free(&self.rows);
    free(self.columns);
    free(self.mask);
    return code;
}
