/* Rewrites the heavily patched columns of one rowset. Its rows keep their positions. */
#include "tablet/latest_cells.h"

static ny_code fold_column(const ny_input *input, const ny_column *column, ny_new_file *file, ny_rowset *rowset,
                           ny_status *status) {
    ny_latest_cells cells;
    ny_vector scratch = {.physical = ny_type_physical(column->type)};
    ny_code code = ny_latest_cells_read(input, column, &cells, status);
    if (code == NY_OK) {
        const ny_vector *latest = ny_latest_cells_pick(&cells, NULL, input->row_count, &scratch);
        rowset->facts.decoded_bytes += ny_vector_size_bytes(latest);
        if (column->id < rowset->facts.column_id_end)
            rowset->facts.decoded_bytes -= NY_MIN(cells.unpatched_bytes, rowset->facts.decoded_bytes);
        code = ny_segment_writer_add_stream(file->writer, ny_cells_stream(column), latest, ny_hints_for(column, false),
                                            status);
    }
    ny_vector_free(&scratch);
    ny_latest_cells_free(&cells);
    return code;
}

static void replace_column(ny_rowset *rowset, uint32_t column_id, ny_tablet_file *file) {
    for (size_t a = rowset->attachments.count; a-- > 0;) {
        const ny_attachment *attachment = &rowset->attachments.items[a];
        if (attachment->column_id == column_id && attachment->file->facts.kind != NY_FILE_UNDO)
            ny_rowset_detach(rowset, a);
    }
    ny_rowset_attach(rowset, (ny_attachment){.column_id = column_id, .count = rowset->facts.row_count, .file = file});
}

ny_code ny_job_fold(ny_tablet_job *job, ny_status *status) {
    const ny_schema *schema = job->manifest->schema;
    const ny_rowset *old = job->plan.rowsets[0];
    ny_rowset *rowset = ny_manifest_edit(job->manifest, old->facts.id);
    uint32_t row_count = old->facts.row_count;
    uint64_t *positions = ny_alloc(row_count * sizeof *positions);
    for (uint32_t row = 0; row < row_count; row++) positions[row] = ny_position(old->facts.id, row);
    ny_patch_writer undo = {.job = job, .kind = NY_FILE_UNDO};
    ny_source source = {ny_view_find_rowset(job->view, old->facts.id), 0, row_count};
    ny_input input = {job, &source, 1, row_count, positions, false, &undo};

    ny_new_file new_file;
    ny_tablet_file *file = NULL;
    ny_code code = ny_job_begin_file(job, NY_FILE_FOLDED, &new_file, status);
    for (uint32_t c = schema->key_count; c < schema->column_count && code == NY_OK; c++)
        if (ny_policy_wants_fold(old, schema->columns[c].id))
            code = fold_column(&input, &schema->columns[c], &new_file, rowset, status);
    if (code == NY_OK) code = ny_new_file_finish(&new_file, &file, status);
    for (uint32_t c = schema->key_count; c < schema->column_count && code == NY_OK; c++)
        if (ny_policy_wants_fold(old, schema->columns[c].id)) replace_column(rowset, schema->columns[c].id, file);
    if (code == NY_OK) code = ny_patch_writer_finish(&undo, status);

    ny_tablet_file_release(file);
    ny_new_file_abandon(&new_file);
    ny_patch_writer_free(&undo);
    free(positions);
    return code;
}
