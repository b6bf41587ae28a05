#include "sql/import/changes.h"

#include <inttypes.h>
#include <math.h>

#include "sql/spool.h"

typedef struct {
    ny_op op;
    ny_import_rows rows; /* Not yet in the spool. */
    ny_spool *spool;
    uint64_t *reported;
} write_queue;

/* By where the key is: only in the input, in both, again in the input, only in the table. */
enum { NEW, MATCHED, REPEATED, MISSING, QUEUE_COUNT };

struct ny_changes {
    ny_import_job *job;
    write_queue queues[QUEUE_COUNT];
    ny_rows_batch view;
    ny_buffer masks; /* Of the rows being compared: a bit for each cell that differs. */
    NY_ARRAY(uint32_t) selection;
    ny_column *delete_columns; /* Of the missing rows: the key, and the sequence if their deletes carry one. */
    uint64_t withheld_deletes, late_deletes;
};

static bool is_deleting(const ny_import_job *job) {
    return job->options->mode == NY_IMPORT_DELETE;
}

static uint32_t plan_delete_columns(ny_changes *changes) {
    ny_import_job *job = changes->job;
    changes->delete_columns = ny_arena_alloc(&job->arena, (job->key_count + 1) * sizeof(ny_column));
    memcpy(changes->delete_columns, job->cells.items, job->key_count * sizeof(ny_column));
    if (!job->sequence_cell && !job->options->delete_sequence) return job->key_count;
    changes->delete_columns[job->key_count] = *job->sequence;
    return job->key_count + 1;
}

ny_changes *ny_changes_create(ny_import_job *job) {
    ny_changes *changes = NY_NEW(ny_changes);
    changes->job = job;
    ny_import_report *report = job->report;
    ny_op repeat_op = job->options->mode == NY_IMPORT_IGNORE ? NY_OP_INSERT_IGNORE : NY_OP_UPSERT_IGNORE;
    const ny_op ops[] = {NY_OP_INSERT, NY_OP_UPDATE, repeat_op, NY_OP_DELETE};
    uint64_t *counts[] = {is_deleting(job) ? &report->unchanged : &report->inserted,
                          is_deleting(job) ? &report->deleted : &report->updated, &report->duplicates,
                          &report->deleted};
    uint32_t delete_width = plan_delete_columns(changes);
    for (int i = 0; i < QUEUE_COUNT; i++) {
        ny_import_rows rows = i == MISSING ? ny_rows_create(changes->delete_columns, delete_width)
                                           : ny_rows_create(job->cells.items, (uint32_t)job->cells.count);
        changes->queues[i] = (write_queue){is_deleting(job) ? NY_OP_DELETE_IGNORE : ops[i], rows,
                                           ny_spool_open(NULL, job->temp_directory, job->memory_bytes / 8), counts[i]};
    }
    return changes;
}

void ny_changes_free(ny_changes *changes) {
    for (int i = 0; i < QUEUE_COUNT; i++) {
        ny_rows_free(&changes->queues[i].rows);
        ny_spool_close(changes->queues[i].spool);
    }
    ny_rows_batch_free(&changes->view);
    ny_buffer_free(&changes->masks);
    free(changes->selection.items);
    free(changes);
}

/* A repeat that omits a column which a new row needs can only update. */
static ny_code weaken_partial_rows(ny_changes *changes, ny_op op, ny_status *status) {
    ny_row_errors errors = {0};
    ny_code code = ny_batch_check(&changes->view.batch, changes->job->schema, &errors, status);
    for (size_t i = 0; i < errors.count; i++) changes->view.ops.data[errors.items[i].row] = (uint8_t)op;
    free(errors.items);
    return code;
}

static ny_code spool_rows(ny_changes *changes, write_queue *queue, ny_status *status) {
    ny_import_job *job = changes->job;
    const ny_batch *batch =
        queue == &changes->queues[MISSING]
            ? ny_rows_as_batch(&queue->rows, changes->delete_columns, job->schema->version, queue->op, &changes->view)
            : ny_job_batch(job, &queue->rows, queue->op, &changes->view);
    ny_code code = NY_OK;
    if (queue == &changes->queues[REPEATED]) {
        if (queue->op == NY_OP_UPSERT_IGNORE) code = weaken_partial_rows(changes, NY_OP_UPDATE_IGNORE, status);
        if (code == NY_OK) code = weaken_partial_rows(changes, NY_OP_SKIP, status);
    }
    return code != NY_OK ? code : ny_spool_append(queue->spool, batch, NULL, batch->row_count, status);
}

static ny_code flush(ny_changes *changes, write_queue *queue, ny_status *status) {
    ny_import_job *job = changes->job;
    ny_code code = NY_OK;
    if (queue->op == NY_OP_INSERT) code = ny_job_drop_bad_rows(job, &queue->rows, NY_OP_INSERT, false, status);
    uint32_t count = ny_rows_count(&queue->rows);
    if (queue != &changes->queues[REPEATED]) *queue->reported += count; /* Those were counted when they were found. */
    if (code == NY_OK && count > 0 && !job->options->dry_run) code = spool_rows(changes, queue, status);
    ny_rows_clear(&queue->rows);
    return code;
}

static ny_code flush_if_full(ny_changes *changes, write_queue *queue, ny_status *status) {
    return ny_rows_size_bytes(&queue->rows) < NY_IMPORT_BATCH_BYTES ? NY_OK : flush(changes, queue, status);
}

ny_code ny_changes_add_new(ny_changes *changes, const ny_import_rows *input, const uint32_t *selection, uint32_t count,
                           ny_status *status) {
    if (is_deleting(changes->job) && !changes->job->sequence_cell) {
        changes->job->report->unchanged += count; /* There is nothing to delete, and nothing to remember. */
        return NY_OK;
    }
    ny_rows_append(&changes->queues[NEW].rows, input, selection, count);
    return flush_if_full(changes, &changes->queues[NEW], status);
}

ny_code ny_changes_add_repeat(ny_changes *changes, const ny_import_rows *input, uint32_t row, ny_status *status) {
    ny_rows_append(&changes->queues[REPEATED].rows, input, &row, 1);
    return flush_if_full(changes, &changes->queues[REPEATED], status);
}

/* A delete carries the sequence that was compared, so it loses to what another client has written since. */
static void append_deletes(ny_changes *changes, const ny_import_rows *stored, const uint32_t *rows, uint32_t count) {
    const ny_import_job *job = changes->job;
    ny_import_rows *deletes = &changes->queues[MISSING].rows;
    for (uint32_t cell = 0; cell < job->key_count; cell++)
        ny_vector_append_rows(&deletes->vectors[cell], &stored->vectors[cell], rows, count);
    ny_vector *sequences = &deletes->vectors[job->key_count];
    if (job->options->delete_sequence) ny_vector_append_repeated(sequences, job->delete_sequence, count);
    else if (job->sequence_cell) ny_vector_append_rows(sequences, &stored->vectors[job->sequence_cell], rows, count);
    ny_rows_complete(deletes, deletes->width, count);
}

ny_code ny_changes_add_missing(ny_changes *changes, const ny_import_rows *stored, const uint32_t *selection,
                               uint32_t count, ny_status *status) {
    if (changes->job->has_unreadable_keys) {
        changes->withheld_deletes += count;
        return NY_OK;
    }
    changes->selection.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t row = selection ? selection[i] : i;
        if (ny_job_delete_is_late(changes->job, stored, row)) changes->late_deletes++;
        else NY_PUSH(changes->selection, row);
    }
    if (changes->selection.count == 0) return NY_OK;
    append_deletes(changes, stored, changes->selection.items, (uint32_t)changes->selection.count);
    return flush_if_full(changes, &changes->queues[MISSING], status);
}

static inline bool same_bits(const ny_vector *a, uint32_t a_row, const ny_vector *b, uint32_t b_row, size_t width) {
    return memcmp((const uint8_t *)a->values + a_row * width, (const uint8_t *)b->values + b_row * width, width) == 0;
}

/* By bits, so that 0.0 differs from -0.0. Text cannot tell one NaN from another, so they are all the same. */
static inline bool same_cell(const ny_vector *a, uint32_t a_row, const ny_vector *b, uint32_t b_row) {
    bool a_is_null = ny_vector_is_null(a, a_row), b_is_null = ny_vector_is_null(b, b_row);
    if (a_is_null || b_is_null) return a_is_null == b_is_null;
    switch (a->physical) {
    case NY_I8: return same_bits(a, a_row, b, b_row, 1);
    case NY_I16: return same_bits(a, a_row, b, b_row, 2);
    case NY_I32: return same_bits(a, a_row, b, b_row, 4);
    case NY_I64: return same_bits(a, a_row, b, b_row, 8);
    case NY_I128: return same_bits(a, a_row, b, b_row, 16);
    case NY_F32:
        return same_bits(a, a_row, b, b_row, 4) ||
               (isnan(((const float *)a->values)[a_row]) && isnan(((const float *)b->values)[b_row]));
    case NY_F64:
        return same_bits(a, a_row, b, b_row, 8) ||
               (isnan(((const double *)a->values)[a_row]) && isnan(((const double *)b->values)[b_row]));
    default: return ny_slice_equal(ny_vector_bytes(a, a_row), ny_vector_bytes(b, b_row));
    }
}

static void mark_differences(ny_changes *changes, const ny_import_rows *input, const uint32_t *input_rows,
                             const ny_import_rows *stored, const uint32_t *stored_rows, uint32_t count) {
    size_t mask_bytes = ny_mask_bytes(input->width);
    changes->masks.size = 0;
    uint8_t *masks = memset(ny_buffer_extend(&changes->masks, count * mask_bytes), 0, count * mask_bytes);
    for (uint32_t cell = changes->job->key_count; cell < input->width; cell++) {
        const ny_vector given = input->vectors[cell], held = stored->vectors[cell];
        for (uint32_t i = 0; i < count; i++) {
            if (same_cell(&given, input_rows[i], &held, stored_rows[i])) continue;
            if (!ny_mask_has(ny_rows_omitted(input, input_rows[i]), cell)) ny_mask_add(masks + i * mask_bytes, cell);
        }
    }
}

static bool is_empty_mask(ny_slice mask) {
    for (size_t i = 0; i < mask.size; i++)
        if (mask.data[i]) return false;
    return true;
}

static int32_t changed_immutable_column(const ny_import_job *job, ny_slice differences) {
    for (uint32_t cell = job->key_count; cell < job->cells.count; cell++)
        if (job->cells.items[cell].immutable && ny_mask_has(differences, cell))
            return (int32_t)job->cells.items[cell].id;
    return -1;
}

/* An update gives the key and the cells that differ, and omits the rest. With a sequence it gives all that it can: the
 * row must come out whole even if another client's older event has changed it since it was compared. */
static void append_update_mask(ny_changes *changes, ny_slice omitted, uint8_t *differences) {
    const ny_import_job *job = changes->job;
    ny_import_rows *updates = &changes->queues[MATCHED].rows;
    size_t size = ny_mask_bytes(updates->width);
    for (uint32_t cell = 0; job->sequence_cell && cell < updates->width; cell++)
        if (!job->cells.items[cell].immutable && !ny_mask_has(omitted, cell)) ny_mask_add(differences, cell);
    for (uint32_t cell = 0; cell < changes->job->key_count; cell++) ny_mask_add(differences, cell);
    for (size_t i = 0; i < size; i++) differences[i] = (uint8_t)~differences[i];
    ny_vector_append_value(ny_rows_extra(updates, NY_ROWS_OMITTED), (ny_value){.bytes = {differences, size}});
}

static ny_code judge_row(ny_changes *changes, const ny_import_rows *input, uint32_t row, uint8_t *differences,
                         ny_status *status) {
    ny_import_job *job = changes->job;
    ny_slice mask = {differences, ny_mask_bytes(input->width)};
    if (job->options->mode == NY_IMPORT_INSERT)
        return ny_job_reject_row(job, input, row, NY_ROW_ALREADY_PRESENT, -1, status);
    if (is_empty_mask(mask) && !is_deleting(job)) {
        job->report->unchanged++;
    } else if (job->options->mode == NY_IMPORT_IGNORE) {
        job->report->ignored++;
    } else {
        int32_t immutable = changed_immutable_column(job, mask);
        if (immutable >= 0) return ny_job_reject_row(job, input, row, NY_ROW_IMMUTABLE, immutable, status);
        NY_PUSH(changes->selection, row);
        append_update_mask(changes, ny_rows_omitted(input, row), differences);
    }
    return NY_OK;
}

ny_code ny_changes_add_matched(ny_changes *changes, const ny_import_rows *input, const uint32_t *input_rows,
                               const ny_import_rows *stored, const uint32_t *stored_rows, uint32_t count,
                               ny_status *status) {
    mark_differences(changes, input, input_rows, stored, stored_rows, count);
    changes->selection.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (ny_job_row_is_late(changes->job, input, input_rows[i], stored, stored_rows[i])) {
            changes->job->report->late++;
            continue;
        }
        uint8_t *differences = changes->masks.data + i * ny_mask_bytes(input->width);
        ny_code code = judge_row(changes, input, input_rows[i], differences, status);
        if (code != NY_OK) return code;
    }
    if (changes->selection.count == 0) return NY_OK;
    write_queue *updates = &changes->queues[MATCHED];
    for (uint32_t i = 0; i <= input->width + NY_ROWS_ORIGIN; i++)
        ny_vector_append_rows(&updates->rows.vectors[i], &input->vectors[i], changes->selection.items,
                              (uint32_t)changes->selection.count);
    return flush_if_full(changes, updates, status);
}

ny_code ny_changes_seal(ny_changes *changes, ny_status *status) {
    ny_code code = NY_OK;
    for (int i = 0; code == NY_OK && i < QUEUE_COUNT; i++) code = flush(changes, &changes->queues[i], status);
    if (changes->job->spared_rows > 0)
        ny_job_note(changes->job,
                    "stored rows whose key is on a skipped or rejected line were neither changed nor deleted (%" PRIu64
                    ")",
                    changes->job->spared_rows);
    if (changes->withheld_deletes > 0)
        ny_job_note(
            changes->job,
            "no rows were deleted, because a rejected line has no readable key and could be one of those that the "
            "input seems to lack (%" PRIu64 ")",
            changes->withheld_deletes);
    return code;
}

static void keep_first_error(void *context, uint64_t first_row, ny_row_error error) {
    (void)first_row;
    ny_row_error *first = context;
    if (!first->fault) *first = error;
}

/* Columns may have been added since the batch was made, with other ids than were planned for them. */
static void fit_to_table(const ny_import_job *job, ny_batch *batch) {
    const ny_schema *schema = job->table->schema;
    batch->schema_version = schema->version;
    for (uint32_t i = 0; i < batch->column_count; i++)
        batch->columns[i].id = schema->columns[ny_schema_find_id(job->schema, batch->columns[i].id)].id;
}

/* Waits for a queue's rows, and moves those that lost out of its count. *seen is how many had lost before. */
static ny_code count_late_rows(ny_changes *changes, int queue, ny_writer *writer, uint64_t *seen, ny_status *status) {
    ny_write_summary summary;
    ny_code code = ny_writer_wait(writer, &summary, status);
    uint64_t late = summary.counts.late - *seen;
    *seen = summary.counts.late;
    *changes->queues[queue].reported -= late;
    *(queue == MISSING ? &changes->late_deletes : &changes->job->report->late) += late;
    return code;
}

void ny_changes_note_kept_rows(const ny_changes *changes) {
    if (changes->late_deletes > 0)
        ny_job_note(changes->job,
                    "stored rows that the input lacks were kept where their sequence is above the delete's (%" PRIu64
                    ")",
                    changes->late_deletes);
}

ny_code ny_changes_write(ny_changes *changes, ny_status *status) {
    ny_import_job *job = changes->job;
    uint64_t done = 0, total = 0, late = 0;
    for (int i = 0; i < QUEUE_COUNT; i++) total += ny_spool_row_count(changes->queues[i].spool);
    job->activity = "Writing";
    ny_row_error error = {0};
    ny_writer *writer = ny_writer_open(job->client, job->table, keep_first_error, &error);
    ny_code code = NY_OK;
    for (int i = 0; i < QUEUE_COUNT; i++) {
        ny_spool *spool = changes->queues[i].spool;
        for (size_t number = 0; code == NY_OK && number < ny_spool_batch_count(spool); number++) {
            ny_batch batch = {0};
            code = ny_job_advance(job, done, total, status);
            if (code == NY_OK) code = ny_spool_read(spool, number, &batch, status);
            fit_to_table(job, &batch);
            if (code == NY_OK) code = ny_writer_send(writer, &batch, status);
            done += batch.row_count;
        }
        if (code == NY_OK && job->sequence) code = count_late_rows(changes, i, writer, &late, status);
    }
    code = ny_job_finish_writer(job, writer, code, status);
    if (code != NY_OK || !error.fault) return code;
    ny_row_error_describe(error, job->schema, status);
    ny_status_prefix(status, "the table refused %" PRIu64 " rows", job->written.failed_rows);
    return status->code;
}
