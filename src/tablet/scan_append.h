/* Decoding straight into a caller's vectors, which saves a copy. */
#pragma once

#include "tablet/tablet.h"

/* Like ny_scan_reader_next, for an unordered scan of rows that allows no dictionaries. But it appends at most
 * NY_BLOCK_ROWS rows to `columns`, which are of no use after a failure. */
NY_MUST_USE ny_code ny_scan_reader_append(ny_scan_reader *reader, ny_vector *columns, ny_rows *rows, ny_status *status);
bool ny_scan_reader_can_append(const ny_scan_reader *reader);
