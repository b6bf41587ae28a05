/* What this process and the real machine use. Whatever cannot be found out is 0. */
#pragma once

#include "base/common.h"

typedef struct {
    uint64_t user_ms, system_ms, voluntary_switches, involuntary_switches;
    uint64_t resident_bytes, thread_count;
    uint64_t host_busy_ms, host_total_ms; /* Summed over the cores. */
    uint64_t host_memory_bytes, host_available_bytes;
} ny_usage;
ny_usage ny_usage_read(void); /* Touches no disk. */

uint64_t ny_volume_of(const char *path); /* The same for all paths on one file system. Blocks. */
