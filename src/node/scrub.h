/* Reads all that a server has on disk, slowly and over and over, so that rot is found while other copies are good.
 * A pass takes the logs, then the tablets in the order of their ids. See docs/disks.md. */
#pragma once

#include "node/node.h"
#include "tablet/damage.h"

#define NY_SCRUB_FILE "scrub"

/* What that file keeps, so that a server which restarts often still gets to its last tablet. */
typedef struct {
    int64_t begun_wall_micros;
    bool is_under_way;
    ny_id tablet_id; /* Not set until the logs are done. */
    ny_tablet_place place;
} ny_scrub_progress;
void ny_scrub_progress_encode(const ny_scrub_progress *progress, ny_buffer *empty);
NY_MUST_USE ny_code ny_scrub_progress_decode(ny_slice bytes, ny_scrub_progress *out, ny_status *status);

/* The node's mutex guards the first group. The rest belong to the task while it runs. */
typedef struct {
    bool is_running;
    int64_t credit_bytes;
    uint64_t ticked_micros;

    bool is_loaded;
    ny_scrub_progress progress;
    uint64_t next_store_micros;
    size_t log_number;
    ny_wal_place log_place;
    uint64_t end_number; /* Of the tablet's files. 0 until its manifest has been checked. */
    uint64_t read_bytes, damage_count;
} ny_scrub;

void ny_scrub_tick_locked(ny_node *node);
