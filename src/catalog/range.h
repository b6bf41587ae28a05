/* Range bounds as values, as keys and as text. Private to this folder. */
#pragma once

#include "catalog/table.h"
#include "column/format.h"

/* The range columns, in range order. */
typedef struct {
    const ny_column *columns;
    uint32_t count;
} ny_range_columns;

/* Picks the columns with these ids from among the key's. They must all be there. */
ny_range_columns ny_range_columns_pick(const ny_column *key_columns, const uint32_t *ids, uint32_t count,
                                       ny_arena *arena);
/* Encodes a request's bounds as Kudu does: an inclusive start and an exclusive stop, in `arena`. */
NY_MUST_USE ny_code ny_range_normalize(ny_range_columns key, const ny_range_spec *spec, ny_arena *arena,
                                       ny_slice *start, ny_slice *stop, ny_status *status);
bool ny_range_bound_is_valid(ny_range_columns key, ny_slice bound);
/* Whether no row can lie between two valid bounds. Their bytes may differ if one leaves a decimal column unset. */
bool ny_range_bounds_alike(ny_range_columns key, ny_slice left, ny_slice right);
/* Whether a range that stops at `stop` ends at or before one that starts at `start`. */
static inline bool ny_range_precedes(ny_slice stop, ny_slice start) {
    return stop.size != 0 && ny_slice_compare(stop, start) <= 0;
}
ny_label ny_range_quote(ny_range_columns key, ny_slice start, ny_slice stop); /* For messages. */
