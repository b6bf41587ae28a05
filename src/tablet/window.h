/* Which rows of a part were touched between two snapshots. */
#pragma once

#include "tablet/view.h"

typedef struct {
    ny_timestamp start, end; /* Inclusive and exclusive. */
} ny_window;
static inline bool ny_window_holds(ny_window window, ny_timestamp timestamp) {
    return timestamp >= window.start && timestamp < window.end;
}

/* Both set bits for rows below `row_end`, and leave the others. */
NY_MUST_USE ny_code ny_window_mark_written(ny_window window, ny_tablet_home *home, const ny_schema *schema,
                                           const ny_part *part, uint32_t row_end, uint64_t *rows, ny_status *status);
NY_MUST_USE ny_code ny_window_mark_ended(ny_window window, ny_tablet_home *home, const ny_part *part, uint32_t row_end,
                                         uint64_t *rows, ny_status *status);
