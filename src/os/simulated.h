/* A machine in memory: one seed, one run. */
#pragma once

#include "os/os.h"

ny_os *ny_sim_create(uint64_t seed); /* Starts with an empty directory "/". */
void ny_sim_free(ny_os *sim);
