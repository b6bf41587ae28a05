/* An import into a table with a sequence column. The comparison finds the rows that are late beside stored ones. Only
 * the table knows its remembered deletes, so it has the last word on every row that is written. */
#include "column/format.h"
#include "sql/import/job.h"
#include "sql/text/value.h"

static ny_code read_delete_sequence(ny_import_job *job, ny_status *status) {
    if (job->options->mode != NY_IMPORT_SYNC || !job->sequence)
        return ny_fail(
            status, NY_INVALID_ARGUMENT,
            "--delete-sequence needs --mode sync, and a table with the property " NY_PROPERTY_SEQUENCE_COLUMN);
    ny_slice text = ny_slice_of(job->options->delete_sequence);
    ny_text_rules rules = ny_text_rules_for(job->sequence->type);
    rules.iso_only = true;
    ny_text_fault fault = ny_text_convert(text, &rules, &job->arena, &job->delete_sequence);
    if (fault == NY_TEXT_CONVERTED) return NY_OK;
    ny_buffer problem = {0};
    ny_text_describe_fault(fault, text, &rules, &problem);
    ny_status_set(status, NY_INVALID_ARGUMENT, "--delete-sequence for column %s: %s",
                  ny_quote_text(job->sequence->name).text, ny_buffer_text(&problem));
    ny_buffer_free(&problem);
    return NY_INVALID_ARGUMENT;
}

ny_code ny_job_plan_sequence(ny_import_job *job, ny_status *status) {
    job->sequence = ny_schema_sequence(job->schema);
    for (uint32_t cell = 0; cell < job->cells.count; cell++)
        if (job->cells.items[cell].is_sequence) job->sequence_cell = cell;
    return job->options->delete_sequence ? read_delete_sequence(job, status) : NY_OK;
}

static bool is_below_stored(const ny_import_job *job, ny_value sequence, const ny_import_rows *stored, uint32_t row) {
    ny_value held = ny_vector_get(&stored->vectors[job->sequence_cell], row);
    return !held.is_null && (sequence.is_null || sequence.integer < held.integer);
}

bool ny_job_row_is_late(const ny_import_job *job, const ny_import_rows *input, uint32_t row,
                        const ny_import_rows *stored, uint32_t stored_row) {
    return job->sequence_cell && !ny_mask_has(ny_rows_omitted(input, row), job->sequence_cell) &&
           is_below_stored(job, ny_vector_get(&input->vectors[job->sequence_cell], row), stored, stored_row);
}

bool ny_job_delete_is_late(const ny_import_job *job, const ny_import_rows *stored, uint32_t stored_row) {
    return job->sequence_cell && job->options->delete_sequence &&
           is_below_stored(job, job->delete_sequence, stored, stored_row);
}

/* To merge them first would let the cells of a late row through, under the sequence of a later one that omits them. */
bool ny_job_replays_repeats(const ny_import_job *job) {
    return job->sequence_cell && job->options->mode != NY_IMPORT_INSERT;
}
