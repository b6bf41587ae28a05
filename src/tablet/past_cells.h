/* Reads one column for a list of rows, each as of a snapshot of its own. */
#pragma once

#include "column/scan_spec.h"
#include "tablet/view.h"

typedef struct {
    ny_timestamp snapshot;
    uint32_t row;
} ny_row_version;

/* Versions of one part's rows: at least one and at most NY_SCAN_ROWS_MAX, which ascend by row and then snapshot. Set
 * the first five fields, of which `rows` and `ranks` are room for `count` numbers, and have the rest worked out. */
typedef struct {
    const ny_part *part;
    const ny_row_version *items;
    uint32_t count;
    uint32_t *rows;  /* Each row once. */
    uint32_t *ranks; /* Where among those each version's row is. */
    uint32_t row_count;
    ny_timestamp earliest, latest; /* Of the snapshots. */
} ny_row_versions;
void ny_row_versions_summarize(ny_row_versions *versions);

/* Set the first field, and leave the rest zero. */
typedef struct {
    ny_tablet_home *home;

    const ny_column *column;
    size_t bytes_max;
    bool is_too_large;             /* The cells take more than that, and were not read: ask for fewer. */
    ny_vector pools[NY_BYTES + 1]; /* The cells found, by physical form. */
    ny_vector timestamps;
    uint16_t open_ends[NY_BLOCK_ROWS]; /* Zeros between calls. */
} ny_past_cells;

void ny_past_cells_begin(ny_past_cells *cells, const ny_column *column, size_t bytes_max);
/* Finds the cell of each version, and gives it a slot. */
NY_MUST_USE ny_code ny_past_cells_find(ny_past_cells *cells, const ny_row_versions *versions, uint32_t *slots,
                                       ny_status *status);
/* Replaces the contents of `out` by the cells in those slots. */
void ny_past_cells_gather(ny_past_cells *cells, const uint32_t *slots, uint32_t count, ny_vector *out);
size_t ny_past_cells_memory_bytes(const ny_past_cells *cells);
void ny_past_cells_free(ny_past_cells *cells);
