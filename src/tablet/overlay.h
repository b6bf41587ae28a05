/* A scan that sees a transaction's staged rows: an ordered scan of the snapshot, merged with one of those rows. */
#pragma once

#include "tablet/scan.h"

typedef struct ny_overlay ny_overlay;
typedef struct ny_overlay_reader ny_overlay_reader;

/* Once the scan has its columns and bounds. Sets scan->overlay, unless the transaction has staged nothing here. */
NY_MUST_USE ny_code ny_overlay_prepare(ny_scan *scan, ny_tablet *tablet, int64_t transaction, ny_status *status);
void ny_overlay_free(ny_overlay *overlay); /* Accepts NULL. */

/* The scan's first reader gets all its rows. */
ny_overlay_reader *ny_overlay_reader_open(ny_scan *scan);
NY_MUST_USE ny_code ny_overlay_reader_next(ny_overlay_reader *reader, ny_rows *rows, ny_status *status);
size_t ny_overlay_reader_memory_bytes(const ny_overlay_reader *reader);
void ny_overlay_reader_close(ny_overlay_reader *reader);
