/* What a scan's readers share. */
#pragma once

#include "column/restriction.h"
#include "tablet/window.h"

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
    ny_buffer start_key, stop_key; /* Those that were given, narrowed by what the predicates imply. */
    bool checks_keys;              /* The predicates alone would let rows outside them through. */
    bool is_point;
    bool is_lookup;       /* See lookup.h. */
    uint64_t rows_wanted; /* As in the spec. */
    bool ordered, is_diff, may_pause;
    ny_timestamp diff_start;
    const ny_schema *companion; /* These two of a scan of changes, whose columns and keys are the companion's. */
    ny_window window;
    ny_conjunction row_filter;  /* These two of a restricted scan that compares versions: see restricted.h. */
    const ny_restriction *seen; /* Its columns only. NULL if the reader sees all. */
    struct ny_overlay *overlay; /* NULL unless it sees rows that a transaction has staged. */
    NY_ARRAY(ny_morsel) morsels;
    bool goes_backwards; /* Through the morsels, and through the blocks of each. */
    uint64_t row_bound;
    bool knows_row_count;
    uint64_t row_count;

    atomic_size_t next_morsel;
    _Atomic uint64_t blocks_read, blocks_pruned, rows_returned;
};

/* Of the view, whose reference it takes over, with no columns, morsels or bounds yet. */
ny_scan *ny_scan_create(ny_tablet_home *home, ny_view *view, ny_timestamp snapshot);
/* The rows of a part that can match, found without I/O. */
ny_morsel ny_scan_rows_of(const ny_scan *scan, const ny_part *part);
/* How many of a part's rows to decode at a time: a block, unless its strings or their defaults are long. */
uint32_t ny_scan_step_rows(const ny_scan *scan, const ny_part *part);
bool ny_scan_key_in_bounds(const ny_scan *scan, ny_slice key);
/* An unordered scan of the same view and keys that has no morsels of its own. The original outlives it. */
ny_scan *ny_scan_derive(const ny_scan *scan, ny_timestamp snapshot, const ny_column **projection,
                        uint32_t projection_count, ny_conjunction conjunction);
/* Gives a derived scan's reader its next rows. `only`, unless NULL, has a bit for each row of the part, in whole
 * blocks, and leaves out those that are clear. */
void ny_scan_reader_aim(ny_scan_reader *reader, ny_morsel morsel, const uint64_t *only);
