/* The locations of hosts, by the operator's --location_mapping_cmd. Any thread may call. */
#pragma once

#include "cluster/cluster.h"

typedef struct ny_locator ny_locator;

/* Words separated by spaces, to which the host is added. NULL if there are none. */
ny_locator *ny_locator_create(const char *command);
void ny_locator_free(ny_locator *locator); /* Accepts NULL. */
/* Blocks the first time for each host. After a failure, which is logged, the location is empty for a while. */
ny_location ny_locator_find(ny_locator *locator, const char *host);
