/* Alters that change a column to a type which may not hold all its values. Private to this folder. */
#pragma once

#include "client/client.h"

bool ny_steps_change_types(const ny_alter_step *steps, uint32_t step_count);
/* ny_client_alter_table for such steps. It checks the values if it must, and alters through the call below. */
NY_MUST_USE ny_code ny_client_retype(ny_client *client, const char *name, const ny_alter_step *steps,
                                     uint32_t step_count, ny_status *status);
NY_MUST_USE ny_code ny_client_send_alter(ny_client *client, const char *name, const ny_alter_step *steps,
                                         uint32_t step_count, ny_status *status);

/* An ny_id_source for changes that are tried on a copy of a table. `count` is a uint64_t. */
void ny_next_trial_id(void *count, uint8_t bytes[NY_ID_BYTES]);
