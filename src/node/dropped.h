/* Dropped tables that can still be recalled, on a node that is alone and has no master. Calls block. */
#pragma once

#include "node/node.h"

int64_t ny_node_history_age_micros(ny_node *node); /* Of tables that do not say. On any node; it never blocks. */

/* *purge_micros is when the table goes for good, or 0 if it keeps no history and so has gone already. */
NY_MUST_USE ny_code ny_node_drop_and_keep(ny_node *node, const char *name, int64_t *purge_micros, ny_status *status);
/* These fail with NY_NOT_FOUND unless the table with that id is soft-deleted. With a NULL name it gets its own. */
NY_MUST_USE ny_code ny_node_recall_table(ny_node *node, const ny_id *id, const char *name, ny_status *status);
NY_MUST_USE ny_code ny_node_purge_table(ny_node *node, const ny_id *id, ny_status *status);

/* Purges those whose time is up, by the clock that expires history. Unless `is_asked`, a process that has only read
 * changes nothing. */
NY_MUST_USE ny_code ny_node_purge_overdue(ny_node *node, bool is_asked, ny_status *status);
