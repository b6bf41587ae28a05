/* Rewrites patch files of one kind that are neighbours in their order as one, without what no rowset needs any more. */
#include "tablet/patch_writer.h"

static bool is_input(const ny_job_plan *plan, const ny_tablet_file *file) {
    for (uint32_t i = 0; i < plan->count; i++)
        if (plan->files[i] == file) return true;
    return false;
}

static ny_code combine_column(ny_patch_writer *writer, const ny_column *column, ny_status *status) {
    const ny_tablet_job *job = writer->job;
    const ny_manifest *old = job->view->manifest;
    ny_patch_list patches = ny_patch_list_empty(column);
    ny_code code = ny_job_go_on(job, status);
    for (size_t r = 0; r < old->rowsets.count && code == NY_OK; r++) {
        const ny_rowset_facts *facts = &old->rowsets.items[r]->facts;
        ny_attachments files = ny_rowset_attachments(old->rowsets.items[r], column->id);
        for (size_t i = 0; i < files.count && code == NY_OK; i++)
            if (is_input(&job->plan, files.items[i].file))
                code = ny_patch_list_add_file(&patches, files.items[i].file, ny_position(facts->id, 0),
                                              ny_position(facts->id, facts->row_count), status);
    }
    if (code == NY_OK) code = ny_patch_writer_add(writer, &patches, status);
    ny_patch_list_free(&patches);
    return code;
}

static void detach_inputs(ny_tablet_job *job) {
    const ny_manifest *old = job->view->manifest;
    for (size_t r = 0; r < old->rowsets.count; r++) {
        const ny_rowset *rowset = old->rowsets.items[r];
        for (size_t a = rowset->attachments.count; a-- > 0;)
            if (is_input(&job->plan, rowset->attachments.items[a].file))
                ny_rowset_detach(ny_manifest_edit(job->manifest, rowset->facts.id), a);
    }
}

ny_code ny_job_combine(ny_tablet_job *job, ny_status *status) {
    const ny_schema *schema = job->manifest->schema;
    const ny_file_facts *first = &job->plan.files[0]->facts;
    ny_patch_writer writer = {.job = job, .kind = first->kind, .order = first->order};
    detach_inputs(job);
    ny_code code = combine_column(&writer, &ny_died_column, status);
    for (uint32_t c = schema->key_count; c < schema->column_count && code == NY_OK; c++)
        code = combine_column(&writer, &schema->columns[c], status);
    if (code == NY_OK) code = ny_patch_writer_finish(&writer, status);
    ny_patch_writer_free(&writer);
    return code;
}
