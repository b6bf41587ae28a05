/* A scan of changes: turns moments into the rows of the companion. */
#pragma once

#include "tablet/scan.h"

typedef struct ny_changes_reader ny_changes_reader;

/* Gives a scan whose view is pinned its companion and its window. */
NY_MUST_USE ny_code ny_changes_prepare(ny_scan *scan, const ny_scan_spec *spec, ny_timestamp horizon,
                                       ny_status *status);
uint64_t ny_changes_row_bound(const ny_scan *scan); /* No I/O. */

ny_changes_reader *ny_changes_reader_open(ny_scan *scan); /* A scan's later readers find no rows. */
NY_MUST_USE ny_code ny_changes_reader_next(ny_changes_reader *reader, ny_rows *rows, ny_status *status);
size_t ny_changes_reader_memory_bytes(const ny_changes_reader *reader);
void ny_changes_reader_close(ny_changes_reader *reader);
