/* What the files of this folder share. */
#pragma once

#include "client/client.h"
#include "node/node.h"

struct ny_client {
    ny_node *node;
};

/* Runs `action` on the table as it is now, and again for as long as it fails because the table changed under it.
 * An error gains the table's name. */
typedef ny_code ny_table_action(ny_node *node, const ny_table *table, void *context, ny_status *status);
NY_MUST_USE ny_code ny_client_with_table(ny_client *client, const ny_table *table, ny_table_action *action,
                                         void *context, ny_status *status);
