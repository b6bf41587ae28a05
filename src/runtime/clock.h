/* The hybrid clock: it follows the wall clock, but never repeats itself or goes back. Any thread may call. */
#pragma once

#include <stdatomic.h>

#include "os/os.h"
#include "runtime/timestamp.h"

/* Set `os` and leave the rest zero. */
typedef struct {
    ny_os *os;
    _Atomic ny_timestamp latest;
} ny_clock;

ny_timestamp ny_clock_now(ny_clock *clock); /* Above all that it has returned or observed. */
/* For timestamps found in logs and manifests, and for snapshots that have been served. */
void ny_clock_observe(ny_clock *clock, ny_timestamp timestamp);
