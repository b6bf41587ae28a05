/* Saves frozen memory: each memtable as a rowset, and the deltas of all rowsets as one redo file, or as several if
 * sorting them at once would take more memory than a job has. */
#include "tablet/markers.h"
#include "tablet/rewrite.h"
#include "tablet/sort.h"

static ny_code flush_memtable(ny_tablet_job *job, const ny_part *part, ny_status *status) {
    const ny_memtable *memtable = part->memtable;
    uint32_t count = memtable->keys.count;
    uint32_t *order = ny_alloc(count * sizeof *order);
    for (uint32_t row = 0; row < count; row++) order[row] = row;
    if (!memtable->ascending) ny_sort_by_key(&memtable->keys, order, count);
    ny_source source = {part, 0, count};
    uint32_t *new_rows = ny_job_track_move(job, part, count);
    ny_code code =
        ny_rewrite_run(job, &(ny_rewrite){&source, &new_rows, 1, order, count, &memtable->keys, false}, status);
    free(order);
    return code;
}

static ny_code flush_column(ny_patch_writer *redo, const ny_column *column, ny_status *status) {
    const ny_view *view = redo->job->view;
    ny_patch_list patches = ny_patch_list_empty(column);
    ny_code code = NY_OK;
    for (size_t i = 0; i < view->parts.count && view->parts.items[i].active; i++) {
        const ny_part *part = &view->parts.items[i];
        ny_delta_place at = {0};
        while (code == NY_OK && part->rowset &&
               ny_patch_list_add_some_deltas(&patches, part->frozen, part->rowset->facts.id, &at))
            if (ny_patch_list_bytes(&patches) >= redo->job->home->env.rowset_bytes)
                code = ny_patch_writer_add(redo, &patches, status);
    }
    if (code == NY_OK) code = ny_patch_writer_add(redo, &patches, status);
    ny_patch_list_free(&patches);
    return code;
}

ny_code ny_job_flush(ny_tablet_job *job, ny_status *status) {
    const ny_schema *schema = job->manifest->schema;
    ny_patch_writer redo = {.job = job, .kind = NY_FILE_REDO};
    ny_code code = flush_column(&redo, &ny_died_column, status);
    for (uint32_t c = schema->key_count; c < schema->column_count && code == NY_OK; c++)
        code = flush_column(&redo, &schema->columns[c], status);
    if (code == NY_OK) code = ny_patch_writer_finish(&redo, status);
    ny_patch_writer_free(&redo);
    for (size_t i = job->view->parts.count; i-- > 0 && code == NY_OK;) {
        const ny_part *part = &job->view->parts.items[i];
        if (part->memtable && part->frozen) code = flush_memtable(job, part, status);
    }
    return code == NY_OK ? ny_markers_flush(job, status) : code;
}
