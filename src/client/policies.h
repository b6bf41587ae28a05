/* What access policies do to this client's reads. */
#pragma once

#include "client/client.h"

/* Whether its scans of the table, as last opened, succeed but leave out rows or mask values. */
bool ny_client_is_filtered_or_masked(const ny_client *client, const ny_table *table);
