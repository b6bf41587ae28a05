/* Work on all tablets of a table, for a node that holds them all. Each call takes the table as it is now, and an error
 * gains its name. */
#pragma once

#include "node/node.h"

/* Runs `action`, and again for as long as it fails because the table changed under it. */
typedef ny_code ny_table_action(ny_node *node, const ny_table *table, void *context, ny_status *status);
NY_MUST_USE ny_code ny_node_with_table(ny_node *node, const ny_table *table, ny_table_action *action, void *context,
                                       ny_status *status);

NY_MUST_USE ny_code ny_node_table_stats(ny_node *node, const ny_table *table, ny_table_stats *out, ny_status *status);
NY_MUST_USE ny_code ny_node_table_column_stats(ny_node *node, const ny_table *table, uint32_t column_id,
                                               ny_column_stats *out, ny_status *status);
NY_MUST_USE ny_code ny_node_maintain_table(ny_node *node, const ny_table *table, bool compact, ny_status *status);
