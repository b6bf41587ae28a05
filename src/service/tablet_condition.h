/* How well a tablet is, by what the leading master knows. Any thread may call. */
#pragma once

#include "cluster/master.h"

typedef enum {
    NY_TABLET_HEALTHY,
    NY_TABLET_STARTING,         /* It is being created, for half a minute at most, or has just been dropped. */
    NY_TABLET_MOVING,           /* It has more members than its replication factor. */
    NY_TABLET_UNDER_REPLICATED, /* It has fewer voters than that on servers that are up. */
    NY_TABLET_UNAVAILABLE,      /* It has no leader, or no majority on those. */
    NY_TABLET_CONDITION_COUNT,
} ny_tablet_condition;

/* The worst that fits. `node` is the master's, and `servers` are from ny_master_list_servers. */
ny_tablet_condition ny_tablet_find_condition(ny_master *master, ny_node *node, const ny_server_states *servers,
                                             const ny_table *table, uint32_t tablet, ny_replica_locations *location);
/* Adds each of the table's tablets to the count of its condition. */
void ny_table_count_conditions(ny_master *master, ny_node *node, const ny_server_states *servers, const ny_table *table,
                               uint32_t counts[NY_TABLET_CONDITION_COUNT]);
