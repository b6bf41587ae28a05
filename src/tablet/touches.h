/* When each row of a part was born, patched or ended within a window. No cell is read. */
#pragma once

#include "tablet/sort.h"
#include "tablet/window.h"

enum { NY_TOUCH_PATCH = 0, NY_TOUCH_BIRTH = 1, NY_TOUCH_DEATH = 2 };

/* All that happened to one row at one timestamp. Touches are ordered by row, then by time. */
typedef struct {
    ny_timestamp timestamp;
    uint32_t row;
    uint32_t kinds;
} ny_touch;
typedef NY_ARRAY(ny_touch) ny_touch_list;

static inline bool ny_touch_precedes(ny_touch a, ny_touch b) {
    return a.row != b.row ? a.row < b.row : a.timestamp < b.timestamp;
}

/* Set the first three fields, and leave the rest zero. */
typedef struct {
    ny_tablet_home *home;
    const ny_schema *schema; /* Patches of other columns do not count. */
    ny_window window;        /* Not empty. */

    ny_touch_list found;
    ny_touch from, cutoff; /* Both inclusive. */
    uint32_t limit;
    ny_touch_list fresh, merged;
    NY_ARRAY(ny_sort_entry) order;
    ny_vector timestamps, positions;
} ny_touch_finder;

/* At least as many as the part has. No I/O. */
uint64_t ny_touches_bound(const ny_touch_finder *finder, const ny_part *part);
/* Replaces `found` by the first `limit` touches from `from` on, or by all of them if there are fewer. */
NY_MUST_USE ny_code ny_touches_find(ny_touch_finder *finder, const ny_part *part, ny_touch from, uint32_t limit,
                                    ny_status *status);
size_t ny_touch_finder_memory_bytes(const ny_touch_finder *finder);
void ny_touch_finder_free(ny_touch_finder *finder);
