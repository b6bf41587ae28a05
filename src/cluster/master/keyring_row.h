/* Where a cluster keeps its keyring (auth/keyring.h). Both calls block. */
#pragma once

#include "cluster/master.h"

/* On any master: appends what its own replica of the catalog has applied, which may be nothing. NY_ILLEGAL_STATE if it
 * has no replica. */
NY_MUST_USE ny_code ny_master_read_keyring(ny_master *master, ny_buffer *out, ny_status *status);
/* On the leader. NY_ABORTED if `before` is not what is stored. */
NY_MUST_USE ny_code ny_master_replace_keyring(ny_master *master, ny_slice before, ny_slice after, ny_status *status);
