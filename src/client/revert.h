/* Puts a table's rows back as they were, in one transaction. History is only added to, so a revert can be reverted. */
#pragma once

#include <stdatomic.h>

#include "client/net_changes.h"

typedef struct {
    ny_timestamp to;
    bool is_dry_run;                /* Checks and counts, and writes nothing. */
    const atomic_bool *interrupted; /* May be NULL. */
    /* NULL, or shown each batch of changes before it is staged, and again if the revert starts over. */
    ny_code (*observe)(void *context, const ny_net_rows *rows, ny_net_counts so_far, ny_status *status);
    void *context;
} ny_revert_options;

typedef struct {
    ny_net_counts counts;
    ny_timestamp from; /* The snapshot that was taken back. Reverting to it undoes the revert. */
} ny_revert_report;

/* It starts over a few times if others change the same keys meanwhile; their changes to other keys stay. After a
 * failure nothing is written, unless ny_commit_is_in_doubt. */
NY_MUST_USE ny_code ny_revert_run(ny_client *client, const ny_table *table, const ny_revert_options *options,
                                  ny_revert_report *report, ny_status *status);
