/* The keys whose rows differ between two snapshots of a table, with both rows. It reads the change feed, so the cost
 * follows the changes and not the table. Tablets come one after another, each in key order. */
#pragma once

#include "client/client.h"

#define NY_NO_ROW UINT32_MAX

/* Borrowed until the next call. A count of 0 is the end. */
typedef struct {
    uint32_t count;
    const ny_vector *columns;       /* The table's, in its order. */
    const uint32_t *before, *after; /* For each key, its rows in `columns`. One of them may be NY_NO_ROW. */
} ny_net_rows;

typedef struct {
    uint64_t inserted, updated, deleted;
} ny_net_counts;

typedef struct ny_net_changes ny_net_changes;

/* From the snapshot `from` to the snapshot `to`, which may be the earlier one. Borrows the table. */
NY_MUST_USE ny_code ny_net_changes_open(ny_client *client, const ny_table *table, ny_timestamp from, ny_timestamp to,
                                        ny_net_changes **out, ny_status *status);
NY_MUST_USE ny_code ny_net_changes_next(ny_net_changes *changes, ny_net_rows *rows, ny_status *status);
ny_net_counts ny_net_changes_get_counts(const ny_net_changes *changes); /* Of the rows so far. */
void ny_net_changes_close(ny_net_changes *changes);                     /* Accepts NULL. */

/* Compares bits, as the feed does. */
static inline bool ny_cells_differ(const ny_vector *cells, uint32_t a, uint32_t b) {
    bool is_null = ny_vector_is_null(cells, a);
    if (is_null || ny_vector_is_null(cells, b)) return is_null != ny_vector_is_null(cells, b);
    if (cells->physical == NY_BYTES) return !ny_slice_equal(ny_vector_bytes(cells, a), ny_vector_bytes(cells, b));
    size_t width = ny_physical_width(cells->physical);
    const uint8_t *values = cells->values;
    return memcmp(values + a * width, values + b * width, width) != 0;
}
