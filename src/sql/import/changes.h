/* Decides what becomes of each input row, and holds the writes back until the whole input is known to be good. */
#pragma once

#include "sql/import/job.h"

ny_changes *ny_changes_create(ny_import_job *job);
void ny_changes_free(ny_changes *changes);

/* These take the selected rows, or with a NULL selection the first `count`. No key comes twice. */
NY_MUST_USE ny_code ny_changes_add_new(ny_changes *changes, const ny_import_rows *input, const uint32_t *selection,
                                       uint32_t count, ny_status *status);
/* Input rows, each with the stored row of the same key. */
NY_MUST_USE ny_code ny_changes_add_matched(ny_changes *changes, const ny_import_rows *input, const uint32_t *input_rows,
                                           const ny_import_rows *stored, const uint32_t *stored_rows, uint32_t count,
                                           ny_status *status);
NY_MUST_USE ny_code ny_changes_add_missing(ny_changes *changes, const ny_import_rows *stored, const uint32_t *selection,
                                           uint32_t count, ny_status *status);
/* A row that is written after the first of its key. */
NY_MUST_USE ny_code ny_changes_add_repeat(ny_changes *changes, const ny_import_rows *input, uint32_t row,
                                          ny_status *status);
/* Ends the adding. The report's counts are then final, except for rows that the table will find late. */
NY_MUST_USE ny_code ny_changes_seal(ny_changes *changes, ny_status *status);
/* Deletes go last, so that an import that is cut short has removed as little as possible. */
NY_MUST_USE ny_code ny_changes_write(ny_changes *changes, ny_status *status);
void ny_changes_note_kept_rows(const ny_changes *changes); /* Last: those that a late delete of sync has left. */
