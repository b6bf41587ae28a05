/* Ordered and diff scans: the parts are read as sorted streams, and merged a batch at a time. */
#pragma once

#include "tablet/scan.h"

typedef struct ny_ordered_reader ny_ordered_reader;

ny_ordered_reader *ny_ordered_reader_open(ny_scan *scan); /* A scan's later readers find no rows. */
NY_MUST_USE ny_code ny_ordered_reader_next(ny_ordered_reader *reader, ny_rows *rows, ny_status *status);
size_t ny_ordered_reader_memory_bytes(const ny_ordered_reader *reader);
void ny_ordered_reader_close(ny_ordered_reader *reader);
