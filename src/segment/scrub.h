/* Looking for rot in a segment a little at a time, and telling what it has taken. */
#pragma once

#include "segment/segment.h"

/* All zeros is the start of the file. */
typedef struct {
    uint32_t part, page;
    bool is_at_end;
} ny_segment_place;

/* Checks checksums from *place on, reading the disk and no cache, until it has added about `bytes_max` to *cost_bytes.
 * A small read costs as much as one of NY_SEEK_BYTES. After a failure *place is past the damage. */
enum { NY_SEEK_BYTES = 32 << 10 };
NY_MUST_USE ny_code ny_segment_scrub(ny_segment *segment, ny_segment_place *place, uint64_t bytes_max,
                                     uint64_t *cost_bytes, ny_status *status);

typedef struct {
    enum { NY_LOST_FILE, NY_LOST_BLOB, NY_LOST_STREAM } kind;
    uint64_t stream;
    uint32_t first_row, row_count; /* Of that stream. None stands for all. */
} ny_segment_loss;
/* What the segment's latest failed read was for. May read an index. */
ny_segment_loss ny_segment_find_loss(ny_segment *segment);
