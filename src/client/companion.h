/* What consumers, tags and net changes do with a table's companion. */
#pragma once

#include "client/client.h"

/* `table_name` is that of the table or of its companion. Where the table has none, as on Kudu, this fails with
 * NY_NOT_SUPPORTED and says that only Nyala keeps `feature`. The caller releases *out. */
NY_MUST_USE ny_code ny_client_open_companion(ny_client *client, const char *table_name, const char *feature,
                                             const ny_table **out, ny_status *status);
/* Alters this very companion, whichever table has its name by now. */
NY_MUST_USE ny_code ny_client_alter_companion(ny_client *client, const ny_table *companion, const ny_alter_step *steps,
                                              uint32_t step_count, ny_status *status);
bool ny_history_has_expired(ny_code code, const ny_status *status); /* Whether a scan of changes failed for that. */
/* Finds out whether some tablet has lost changes from `position` on. */
NY_MUST_USE ny_code ny_client_probe_history(ny_client *client, const ny_table *companion, ny_timestamp position,
                                            ny_timestamp snapshot, bool *has_expired, ny_status *status);
