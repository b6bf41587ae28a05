/* How a cluster whose masters have access policies makes sure that its tablet servers enforce them. */
#pragma once

#include "cluster/cluster.h"

typedef enum {
    NY_POLICIES_UNKNOWN, /* The masters have not answered since this server started. */
    NY_POLICIES_ABSENT,
    NY_POLICIES_PRESENT, /* Some master has them, though perhaps not the leader. */
} ny_policy_presence;

/* Any thread may call, at the cost of one atomic load. A server that is alone knows only of its own. */
ny_policy_presence ny_cluster_policies(const ny_cluster *cluster);
