/* What a server's SQL service counts, for the metrics of the same names. Any thread may add to it or read it. */
#pragma once

#include "runtime/histogram.h"

typedef struct {
    ny_counter queries, queries_failed, queries_rejected, queries_spilled;
    ny_counter bytes_spilled, bytes_scanned;
    ny_histogram query_duration, queue_wait_time;
    /* These are kept while metrics are off, too. */
    _Atomic int64_t is_ready, sessions_open, engines_open, queries_running, queries_queued, memory_usage;
} ny_sql_counts;
