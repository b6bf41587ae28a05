/* A rowset's flushed deaths as a bitmap, which spares each scan the reading of its redo files. It lives in the cache.
 */
#pragma once

#include "tablet/rowset.h"

typedef struct {
    ny_cache_entry *pin;
    const uint64_t *bitmap; /* Of whole blocks. */
} ny_dead_rows;

/* Whether the snapshot comes after all the flushed deaths, so that the bitmap holds for it. */
bool ny_dead_rows_hold_for(const ny_rowset *rowset, ny_timestamp snapshot);
ny_dead_rows ny_dead_rows_find(const ny_rowset *rowset); /* All zeros if it is not cached. */
NY_MUST_USE ny_code ny_dead_rows_make(const ny_rowset *rowset, ny_dead_rows *out, ny_status *status);
