/* Reads the row of one key, for a scan that tests nothing else and needs no history rowset. It finds the row as a write
 * would and fetches its cells, without the masks and filters that pay off only for many rows. */
#pragma once

#include "tablet/scan.h"

bool ny_lookup_can_serve(const ny_scan *scan); /* Once it has its morsels. */

typedef struct ny_lookup ny_lookup;
ny_lookup *ny_lookup_open(ny_scan *scan);
NY_MUST_USE ny_code ny_lookup_next(ny_lookup *lookup, ny_rows *rows, ny_status *status);
size_t ny_lookup_memory_bytes(const ny_lookup *lookup);
void ny_lookup_close(ny_lookup *lookup);
