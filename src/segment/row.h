/* Reads one row of several streams of a segment. Their waits for memory overlap, and no cursor is opened. */
#pragma once

#include "segment/segment.h"

typedef struct {
    uint64_t stream_id;
    ny_vector *out; /* Gets the cell appended. Several may be the same. */
} ny_wanted_cell;

/* It is NY_CORRUPTION unless each stream exists, and has `row_count` rows of its vector's physical form. */
NY_MUST_USE ny_code ny_segment_read_row(ny_segment *segment, uint32_t row, uint32_t row_count,
                                        const ny_wanted_cell *cells, size_t count, ny_status *status);
