/* Each function does what its namesake in client/dropped.h does. */
#pragma once

#include "client/dropped.h"
#include "client/remote/remote.h"

NY_MUST_USE ny_code ny_remote_drop_and_keep(ny_remote *remote, const char *name, ny_drop_outcome *out,
                                            ny_status *status);
NY_MUST_USE ny_code ny_remote_list_dropped(ny_remote *remote, ny_dropped_tables *unsorted, ny_status *status);
NY_MUST_USE ny_code ny_remote_recall_table(ny_remote *remote, const ny_id *id, const char *name, ny_status *status);
NY_MUST_USE ny_code ny_remote_purge_table(ny_remote *remote, const ny_id *id, ny_status *status);
