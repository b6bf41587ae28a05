/* A scan's predicates, to and from the wire. */
#pragma once

#include "column/bloom.h"
#include "column/predicate.h"
#include "proto/tserver.pb-c.h"
#include "rpc/message.h"

/* ANDed. */
typedef struct {
    ny_predicate *predicates;
    uint32_t predicate_count;
    ny_bloom *blooms;
    uint32_t bloom_count;
} ny_scan_filters;

/* Both kinds of predicate in the request. *out lives in the arena and borrows from the request. Fails with
 * NY_INVALID_ARGUMENT. */
NY_MUST_USE ny_code ny_filters_from_wire(const Kudu__Tserver__NewScanRequestPB *request, const ny_schema *schema,
                                         ny_arena *arena, ny_scan_filters *out, ny_status *status);

/* Takes normal form, and gives a predicate that passes at least the same rows, on Kudu too. Unless *is_exact, the
 * caller must test the rows that come back: the wire has no NY_NOT_IN_LIST, and Kudu orders NaN differently. The result
 * lives in the arena and borrows nothing. */
NY_RETURNS_MEMORY Kudu__ColumnPredicatePB *ny_predicate_to_wire(const ny_predicate *predicate, const ny_column *column,
                                                                ny_arena *arena, bool *is_exact);
