/* Moving a replica that is not running from one log to another. These block, and read no rows. */
#pragma once

#include "replica/replica.h"

typedef struct {
    ny_shared_log *log; /* NULL if the manifest names none of the environment's. */
    ny_timestamp last_timestamp;
} ny_replica_traces;
/* Fails only if the manifest cannot be read. */
NY_MUST_USE ny_code ny_replica_locate(ny_replica_env *env, const char *parent, const ny_id *tablet_id,
                                      ny_replica_traces *out, ny_status *status);
/* Writes its vote and the entries after its manifest to `to`, and then names that log in the manifest. Until then the
 * old one counts, and it is left as it is. */
NY_MUST_USE ny_code ny_replica_move_log(ny_replica_env *env, const char *parent, const ny_id *tablet_id,
                                        ny_shared_log *to, ny_status *status);
