/* Turns input rows into at most one rowset of live rows, one of history, and their undo: what flush and merge both do.
 */
#pragma once

#include "tablet/latest_cells.h"

typedef struct {
    const ny_source *sources;
    uint32_t *const *new_rows; /* For each source, its part's array from ny_job_track_move. */
    uint32_t source_count;
    const uint32_t *order; /* All input rows, by key. */
    uint32_t row_count;
    const ny_vector *keys;
    bool keys_are_sorted; /* They follow `order`, and not the input rows. */
} ny_rewrite;

NY_MUST_USE ny_code ny_rewrite_run(ny_tablet_job *job, const ny_rewrite *rewrite, ny_status *status);
