/* Finds the place of one encoded key in a rowset that is not history. Writes use probe.h, which takes many at once. */
#pragma once

#include "tablet/rowset.h"

typedef struct {
    const uint64_t *ids;
    size_t count;
} ny_stream_ids;

/* No row before *row has this key or a higher one. The key may be cut short, or have bytes to spare. If it is whole,
 * *is_found says whether that row has it, dead or alive.
 * `next` has the streams of the rowset's own file in which that row will be read, which are prefetched. */
NY_MUST_USE ny_code ny_rowset_seek(const ny_rowset *rowset, const ny_schema *schema, ny_slice key, ny_stream_ids next,
                                   uint32_t *row, bool *is_found, ny_status *status);
