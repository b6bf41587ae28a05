/* What lets a query planner read less than its scan would give. */
#pragma once

#include "tablet/tablet.h"

/* True if the number of rows is known without reading any. That takes a scan with no columns and no conditions, of a
 * tablet that has not changed since the snapshot. */
bool ny_scan_knows_row_count(const ny_scan *scan, uint64_t *count);
/* Before any reader opens. An unordered scan then starts with the newest parts, and with the highest keys of each. */
void ny_scan_turn_round(ny_scan *scan);
/* From now on the reader may leave out rows that fail this predicate, which takes the place of any that was given
 * before. It is on a projected column, is in normal form, and outlives the reader unchanged. */
void ny_scan_reader_may_skip(ny_scan_reader *reader, const ny_predicate *unless);
