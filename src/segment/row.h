/* Finds and reads one row of several streams of a segment. Their waits for memory overlap, and what the cache has needs
 * no cursor and no pin. */
#pragma once

#include "segment/segment.h"

enum { NY_STREAMS_AT_ONCE = 16 };

typedef struct {
    uint64_t stream_id;
    ny_physical physical;
    ny_value value;
} ny_sought_cell;

typedef struct {
    uint32_t row_count, block;
    uint32_t likely;             /* A guess at the row in the block. */
    const ny_sought_cell *cells; /* At most NY_STREAMS_AT_ONCE. */
    size_t cell_count;
    const uint64_t *next_stream_ids; /* Those in which the block will be read next. They are only prefetched. */
    size_t next_count;
} ny_row_search;
/* As ny_cursor_narrow on each stream in turn. False, with the offsets as they were, if that takes cursors. */
bool ny_segment_narrow_cached(ny_segment *segment, const ny_row_search *search, uint32_t *first, uint32_t *end);

/* Asks the CPU for the two ends of rows [first, end) of up to NY_STREAMS_AT_ONCE streams, as far as they are cached. */
void ny_segment_prefetch_rows(ny_segment *segment, uint32_t first, uint32_t end, uint32_t row_count,
                              const uint64_t *stream_ids, size_t count);

/* Appends each stream's cell to its vector, several of which may be the same. It is NY_CORRUPTION unless each stream
 * exists, and has `row_count` rows of its vector's physical form. */
NY_MUST_USE ny_code ny_segment_read_row(ny_segment *segment, uint32_t row, uint32_t row_count,
                                        const uint64_t *stream_ids, ny_vector *const *outs, size_t count,
                                        ny_status *status);
