/* The step that flush, fold and merge share: a column's patches go into its cells, and the old cells become undo. */
#pragma once

#include "tablet/patch_writer.h"

/* Rows [first, end) of a part. */
typedef struct {
    const ny_part *part;
    uint32_t first, end;
} ny_source;

/* A job's input rows are those of its sources, end to end. */
typedef struct {
    ny_tablet_job *job;
    const ny_source *sources;
    uint32_t source_count, row_count;
    const uint64_t *destinations; /* Each row's new position, or 0 if it is dropped. */
    bool carries_undo;            /* The positions change, so the undo that exists must be written again. */
    ny_patch_writer *undo;
} ny_input;

/* Input row i has the cell slots[i] of `pool`, or cell i if there are no slots. */
typedef struct {
    const ny_vector *pool;
    uint32_t *slots;
    size_t unpatched_bytes;
    ny_vector owned;
} ny_latest_cells;

/* Free *cells even after a failure. */
NY_MUST_USE ny_code ny_latest_cells_read(const ny_input *input, const ny_column *column, ny_latest_cells *cells,
                                         ny_status *status);
void ny_latest_cells_free(ny_latest_cells *cells);
/* The cells of some input rows (of the first `count` if NULL): the pool itself if they are just that, else `scratch`.
 */
const ny_vector *ny_latest_cells_pick(const ny_latest_cells *cells, const uint32_t *rows, uint32_t count,
                                      ny_vector *scratch);
/* Writes each dead row's time of death, and leaves the others. */
NY_MUST_USE ny_code ny_input_deaths(const ny_input *input, ny_timestamp *died, ny_status *status);

static inline ny_stream_hints ny_hints_for(const ny_column *column, bool searched) {
    return (ny_stream_hints){.encoding = column->encoding, .compression = column->compression, .searched = searched};
}
