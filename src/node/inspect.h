/* What a node is doing, for operators. Any thread may call, and nothing waits for a disk. */
#pragma once

#include "node/member.h"

typedef struct {
    ny_replica_report report;
    const ny_table *table; /* The caller releases it. NULL for the catalog, and while it has no definition. */
    uint32_t number;       /* In that table. */
    ny_tablet_stats stats; /* Zeros if it has failed. */
    const char *job;       /* What upkeep does now: "flush", "merge", "compact" or "expire". Or NULL. */
    bool is_damaged;
    size_t in_flight_bytes;
    ny_status failure; /* Of the replica, or else of its last job. NY_OK if there is none. */
} ny_replica_details;
bool ny_node_inspect_replica(ny_node *node, const ny_id *tablet_id, ny_replica_details *out); /* False if absent. */

typedef struct {
    const char *user; /* In the arena. */
    ny_id tablet_id;
    uint32_t call_count, column_count;
    bool is_idle;                      /* Between calls... */
    uint64_t idle_micros, left_micros; /* ...for this long, and it expires after this much more. */
    size_t memory_bytes;
} ny_scanner_details;
typedef NY_ARRAY(ny_scanner_details) ny_scanner_list;
void ny_node_inspect_scanners(ny_node *node, ny_arena *arena, ny_scanner_list *out); /* Those that have had a call. */

typedef struct {
    const char *name;
    size_t used_bytes, limit_bytes;
} ny_memory_use;
enum { NY_MEMORY_USE_COUNT = 5 };

typedef struct {
    size_t memory_limit_bytes;
    ny_memory_use memory[NY_MEMORY_USE_COUNT];
    unsigned job_count, job_count_max;
} ny_node_details;
ny_node_details ny_node_inspect(ny_node *node);

typedef struct {
    size_t log_count, tablet_count; /* Of the replicas whose log, and whose folder, it has. */
    uint64_t log_bytes, log_backlog_micros;
} ny_root_details;
void ny_node_inspect_roots(ny_node *node, ny_root_details by_number[NY_ROOTS_MAX]); /* Arrives as zeros. */
