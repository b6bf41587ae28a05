/* Verifies a database directory that no process has open, changing nothing. */
#pragma once

#include "disk/disk.h"

/* Called for each file, and for each disagreement between catalog, log and tablets. `problem` is NULL for a sound
 * file; otherwise its message names the path. `table` names the table concerned, or is NULL. */
typedef void ny_check_report(void *context, const char *path, const char *table, uint64_t size_bytes,
                             const ny_status *problem);

typedef struct {
    uint64_t root_count, table_count, tablet_count, file_count, size_bytes;
    uint64_t problem_count;
} ny_check_summary;

/* Reads every checksum of every file, the log included. Damage is reported and counted, and is not a failure: the call
 * fails only if `path` is no database or is in use. */
NY_MUST_USE ny_code ny_node_check_layout(ny_os *os, const ny_disk_layout *layout, ny_check_report *report,
                                         void *context, ny_check_summary *summary, ny_status *status);
NY_MUST_USE ny_code ny_node_check(ny_os *os, const char *path, ny_check_report *report, void *context,
                                  ny_check_summary *summary, ny_status *status);
