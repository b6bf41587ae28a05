/* What a scan's readers share. */
#pragma once

#include "tablet/view.h"

/* Rows [first, end) of one part: what a reader takes at a time. */
typedef struct {
    const ny_part *part;
    uint32_t first, end;
} ny_morsel;

struct ny_scan {
    ny_tablet_home *home;
    ny_view *view;
    ny_arena arena;
    ny_timestamp snapshot;
    bool allow_dictionaries;
    const ny_column **projection;
    uint32_t projection_count;
    ny_conjunction conjunction;
    ny_buffer start_key, stop_key; /* Implied by the predicates, so they only save work. */
    bool is_point;
    NY_ARRAY(ny_morsel) morsels;
    uint64_t row_bound;

    atomic_size_t next_morsel;
    _Atomic uint64_t blocks_read, blocks_pruned, rows_returned;
};
