/* The record that a server keeps in its directory: which start this is, and where its master listens. */
#pragma once

#include "os/address.h"
#include "os/file.h"

/* For the holder of the directory. `master` is its own, or one that it reports to. The record is true until *out is
 * closed or the process dies. *seqno is above that of the last record, and is set after a failure too. */
NY_MUST_USE ny_code ny_served_announce(ny_os *os, const char *directory, const ny_address *master, int64_t *seqno,
                                       ny_file **out, ny_status *status);

/* Whether a running server holds the directory, and if so where its master listens. */
bool ny_served_find_master(ny_os *os, const char *directory, ny_address *out);
