/* Writes a job's patches, a column at a time, and attaches them to their rowsets. */
#pragma once

#include "tablet/job.h"
#include "tablet/patches.h"

typedef struct {
    uint32_t rowset_id;
    ny_attachment attachment;
} ny_new_attachment;

/* Set the first two fields, or three, and leave the rest zero. */
typedef struct {
    ny_tablet_job *job;
    ny_file_kind kind;
    uint64_t order; /* For a file that takes the place of others. */
    ny_new_file file;
    uint32_t last_column_id;
    NY_ARRAY(ny_new_attachment) attachments;
    ny_file_list finished;
} ny_patch_writer;

/* Sorts and writes the list, then clears it. Adding to the same column again starts another file. */
NY_MUST_USE ny_code ny_patch_writer_add(ny_patch_writer *writer, ny_patch_list *list, ny_status *status);
/* The rowsets are in the job's manifest by now. */
NY_MUST_USE ny_code ny_patch_writer_finish(ny_patch_writer *writer, ny_status *status);
void ny_patch_writer_free(ny_patch_writer *writer);
