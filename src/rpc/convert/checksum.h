/* The sum over rows by which `kudu cluster ksck` compares replicas. */
#pragma once

#include "column/scan_spec.h"

/* Of at most NY_SCAN_ROWS_MAX rows from `first` on, in vectors without dictionaries. */
uint64_t ny_rows_checksum(const ny_reply_column *columns, const ny_vector *vectors, uint32_t column_count,
                          uint32_t first, uint32_t count);
