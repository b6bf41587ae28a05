/* The least and greatest of some integer cells. */
#pragma once

#include "column/scan_spec.h"

static inline void ny_range_widen(ny_column_stats *range, ny_int128 min, ny_int128 max) {
    if (!range->has_range || min < range->min) range->min = min;
    if (!range->has_range || max > range->max) range->max = max;
    range->has_range = true;
}
