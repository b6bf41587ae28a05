/* What the operator of a server may set and see, beyond tables. These never wait for a disk. */
#pragma once

#include "node/node.h"

#define NY_HISTORY_AGE_MICROS_DEFAULT (INT64_C(1000000) * 7 * 24 * 3600)

typedef struct {
    /* A tablet is flushed when its unflushed changes reach either. Its share of memory may call for it sooner. */
    uint64_t flush_bytes, flush_age_micros;
    int64_t history_age_micros; /* For tables that do not say. */
    /* For one tablet's writes between admission and apply. 0 for no limit of its own. */
    uint64_t tablet_in_flight_bytes;
    uint64_t scrub_bytes_per_sec, scrub_period_micros; /* A rate of 0 turns it off. */
    int64_t log_reserve_bytes, data_reserve_bytes;     /* As for ny_root_set_reserves. */
} ny_node_tuning;
/* Takes effect within a second. From then on the node does upkeep even if it is only read. */
void ny_node_tune(ny_node *node, const ny_node_tuning *tuning);

/* A root whose disk does not answer for this long fails, if the node has others. 0 for never. */
enum { NY_STALL_MS_DEFAULT = 20000 };
void ny_node_limit_stalls(ny_node *node, uint64_t stall_ms);
