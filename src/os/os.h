/* Everything Nyala asks of the machine goes through an ny_os, which is real or simulated. */
#pragma once

#include "base/common.h"

typedef struct ny_os ny_os;

ny_os *ny_os_real(void); /* One for the process; never freed. */

int64_t ny_os_wall_micros(ny_os *os); /* Since 1970 UTC. May jump either way. */
uint64_t ny_os_monotonic_micros(ny_os *os);
void ny_os_random_bytes(ny_os *os, void *bytes, size_t size);
unsigned ny_os_core_count(ny_os *os);
size_t ny_os_memory_bytes(ny_os *os); /* Of the machine, or of the container if that is less. */
