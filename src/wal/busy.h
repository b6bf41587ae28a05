/* Whether a log's disk keeps it waiting. Any thread may ask. */
#pragma once

#include "wal/wal.h"

uint64_t ny_wal_busy_micros(const ny_wal *wal); /* How long the frame under way has taken so far, or 0. */
