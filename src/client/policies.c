#include "client/policies.h"

#include "client/internal.h"

bool ny_client_is_filtered_or_masked(const ny_client *client, const ny_table *table) {
    return client->remote && ny_remote_filters_or_masks(client->remote, table);
}
