/* tablet/scan_shortcuts.h for whole tables. On servers they have no effect. */
#pragma once

#include "client/client.h"

/* Sets *is_known to whether that can be told without reading rows. */
NY_MUST_USE ny_code ny_table_count_rows(ny_client *client, const ny_table *table, ny_timestamp snapshot, bool *is_known,
                                        uint64_t *count, ny_status *status);
void ny_table_scan_turn_round(ny_table_scan *scan);
void ny_table_reader_may_skip(ny_table_reader *reader, const ny_predicate *unless);
