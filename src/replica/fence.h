/* A replica's fence, which a transaction raises to commit (node/participant.h). From the moment that it is logged until
 * its end is applied, the leader takes no batch, schema or horizon, and no replica serves a later snapshot. */
#pragma once

#include "replica/replica.h"

/* Whether a write had better wait. If not, it may still be refused, with NY_VERDICT_BUSY. It takes no lock. */
bool ny_replica_holds_writes(const ny_replica *replica);
/* While `why` is not NULL, nobody waits for a fence or a large commit here, but fails with that. It is borrowed. */
void ny_replica_end_waits(ny_replica *replica, const ny_status *why);
/* After ny_replica_is_ready has said yes: the reason, if that was only because the fence cannot be waited for. */
NY_MUST_USE ny_code ny_replica_check_fence(ny_replica *replica, const ny_replica_waiter *waiter, ny_status *status);
