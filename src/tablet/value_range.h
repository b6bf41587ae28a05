/* What ny_column_stats reports, gathered over some cells. */
#pragma once

#include "column/type.h"

/* All zeros is no cells. */
typedef struct {
    bool has_nulls, has_bounds;
    ny_int128 min, max; /* Of integers, or of the first bytes of strings. */
    uint32_t longest_cell;
} ny_value_range;

static inline void ny_range_widen(ny_value_range *range, ny_int128 min, ny_int128 max) {
    if (!range->has_bounds || min < range->min) range->min = min;
    if (!range->has_bounds || max > range->max) range->max = max;
    range->has_bounds = true;
}

static inline uint8_t ny_first_byte(ny_slice string) {
    return string.size ? string.data[0] : 0;
}

static inline void ny_range_add_strings(ny_value_range *range, uint8_t min, uint8_t max, size_t longest_cell) {
    ny_range_widen(range, min, max);
    range->longest_cell = NY_MAX(range->longest_cell, (uint32_t)longest_cell);
}

static inline void ny_range_add_value(ny_value_range *range, ny_physical physical, ny_value value) {
    if (value.is_null) range->has_nulls = true;
    else if (physical == NY_BYTES)
        ny_range_add_strings(range, ny_first_byte(value.bytes), ny_first_byte(value.bytes), value.bytes.size);
    else if (ny_physical_is_integer(physical)) ny_range_widen(range, value.integer, value.integer);
}
