/* What a scan asks for, and what it gives. */
#pragma once

#include "column/predicate.h"
#include "column/vector.h"
#include "runtime/timestamp.h"

enum { NY_SCAN_ROWS_MAX = 2 * NY_BLOCK_ROWS };

/* Copied when the scan opens. */
typedef struct {
    ny_timestamp snapshot;
    const uint32_t *column_ids; /* The projection. With none, only rows are counted. */
    uint32_t column_count;
    const ny_predicate *predicates; /* ANDed, and exact. Their columns need not be projected. */
    uint32_t predicate_count;
    bool allow_dictionaries;      /* String vectors may come as codes. */
    ny_slice start_key, stop_key; /* Encoded, inclusive and exclusive; exact. Empty is unbounded. */
    bool ordered;                 /* By key, within a tablet. One reader then does all the work. */
    /* A diff scan is ordered, and gives each key that changed in [diff_start, snapshot) once, as of the snapshot. A key
     * that lost its row comes with the cells that it had at diff_start. */
    bool is_diff;
    ny_timestamp diff_start;
    /* A scan of changes reads the table's companion (column/changes.h): the projection, predicates and keys, here and
     * in the rows, are the companion's. It reads the window that the predicates give, from the horizon if they give no
     * start, and never past the snapshot. It cannot be a diff scan. */
    bool is_changes;
    bool may_pause; /* A reader that finds no row for long returns without one. */
    /* NULL, or the schema that the caller goes by. The scan then fails if a column that it names has another type. */
    const ny_schema *schema;
    /* 0, or a transaction whose batches, as staged when the scan opens, lie over the snapshot. Only a leader is sure to
     * have them all. Diff scans and scans of changes ignore it. */
    int64_t transaction;
    /* For a client: each tablet is read as it is when it is asked, whatever `snapshot` says. That spares a read of one
     * tablet all calls but one. While a tablet changes its leader, it may give older rows. */
    bool is_of_the_present;
    /* 0, or how many rows the caller wants of each tablet at most. Less is then read ahead, and a tablet may end there.
     */
    uint64_t rows_wanted;
} ny_scan_spec;

/* What a reply's layout needs to know of a projected column. */
typedef struct {
    ny_type type;
    bool nullable;
} ny_reply_column;

/* Borrowed from a reader until its next call. A count of 0 is the end, unless it has only paused. */
typedef struct {
    uint32_t count; /* At most NY_SCAN_ROWS_MAX. */
    const ny_vector *columns;
    const ny_vector *keys;       /* Of an ordered scan: encoded, whether or not they are projected. */
    const ny_vector *is_deleted; /* Of a diff scan: NY_I8. */
    bool is_paused;
} ny_rows;

typedef struct {
    uint64_t blocks_read, blocks_pruned, rows_returned;
} ny_scan_counts;

typedef struct {
    uint64_t live_rows, disk_bytes, history_bytes;
    ny_timestamp horizon;
} ny_table_stats;

/* Bounds on a column's values, for query planners. They hold for every cell that any snapshot so far can see. */
typedef struct {
    bool never_null;
    bool has_range; /* Of integers, or of the first bytes of strings (0 if empty); floats have none. */
    ny_int128 min, max;
    uint32_t longest_cell;      /* Of strings, if has_range. */
    uint64_t distinct_estimate; /* 0 when unknown. */
} ny_column_stats;
