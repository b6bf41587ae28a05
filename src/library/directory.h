/* A process can hold a directory only once, so its connections share the client that does. */
#pragma once

#include "client/client.h"

/* Like ny_client_open. The options of the first to open a directory hold until the last has left it. */
NY_MUST_USE ny_code ny_target_join(const char *target, const ny_client_options *options, ny_client **out,
                                   ny_status *status);
void ny_target_leave(ny_client *client); /* Accepts NULL. */
