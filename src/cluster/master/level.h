/* Whether every server of a cluster can read what a feature logs, stores or sends. A server's level is the newest
 * version of packets that it reads, which each of its packets states. */
#pragma once

#include "cluster/cluster.h"

typedef enum {
    NY_LEVEL_ATOMIC = 4, /* Transactions, tags, changes of type and rules of expiry. */
} ny_level;

/* For the leader of the masters, and fails on others as master.h says. It never blocks. NY_NOT_SUPPORTED names a server
 * that is of an earlier release, or that has been down since before the others were upgraded. `what` begins the
 * message: "transactions need ...". A node that is alone always passes. */
NY_MUST_USE ny_code ny_master_check_level(ny_master *master, ny_level level, const char *what, ny_status *status);
