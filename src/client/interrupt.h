#pragma once

#include "client/client.h"

/* Gives a session's handle the flag that stops its long work, as ny_client_options.interrupted does for the first. */
void ny_client_heed(ny_client *client, const atomic_bool *interrupted);
