/* A replica's metrics. Any thread may call. */
#pragma once

#include "replica/replica.h"
#include "runtime/metrics.h"

#define NY_STATE_RUNNING "RUNNING"
#define NY_STATE_FAILED "FAILED"

void ny_replica_measure(ny_replica *replica, ny_tablet_metrics *out); /* Those of scanners are zeros. */
