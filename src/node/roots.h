/* How a node uses its roots: a log on each WAL root, a place for each replica, and what the failure of a root takes
 * with it. See docs/disks.md. */
#pragma once

#include "node/copy/host.h"
#include "node/roster.h"

typedef struct {
    ny_id tablet_id;
    ny_placement place;
} ny_promised_place;

typedef struct ny_root_watch ny_root_watch;

/* The node's mutex guards these. */
typedef struct {
    ny_pool *failer; /* Fails the replicas of roots that have failed. */
    ny_pool *probers;
    ny_root_watch *watches; /* By root. NULL if there is only one. */
    _Atomic uint64_t stall_ms;
    NY_ARRAY(ny_promised_place) promised; /* To replicas that are being made or copied. */
    uint64_t *logged_bytes, *busy_bytes;  /* By log: as of the last tick, and what it lately takes in one. */
    bool has_stragglers;                  /* Some were fenced when their root failed. */
} ny_roots_state;

/* logs.c */

ny_wal_options ny_node_log_options(const ny_node *node, ny_root *root, bool may_be_new);
/* `may_be_new` is for the metadata root's, and only that one's failure is the caller's: any other fails its root. */
NY_MUST_USE ny_code ny_node_open_logs(ny_node *node, bool may_be_new, ny_status *status);
void ny_node_close_logs(ny_node *node);
bool ny_node_has_logged(const ny_node *node, uint64_t raft_id); /* In any log that is open. */
void ny_node_forget_logged(const ny_node *node, uint64_t raft_id);

/* places.c */

ny_root *ny_node_metadata_root(const ny_node *node);
ny_root *ny_node_find_data_root(const ny_node *node, uint64_t raft_id); /* NULL if it has been removed by force. */
/* One whose root is missing or has failed is a replica that has failed, and no file is touched. */
ny_replica *ny_node_open_replica(ny_node *node, const ny_id *tablet_id, const ny_root *data);
/* The seats that say where these replicas' folders are. A node that has only ever had one root needs none. */
void ny_node_add_place_seat(const ny_node *node, uint64_t raft_id, const ny_root *data, ny_seats *seats);
/* Once the replicas are open: removes folders and log groups that other roots, or later replicas, have replaced. */
void ny_node_sweep_roots(ny_node *node);
/* It is fenced. Removes the slot, and its replica with all that can be reached of its files and its log. */
void ny_slot_destroy(ny_slot *slot);

/* placement.c. These fail only if no root of a kind is left. */

/* For a node that is alone, under its gate. */
NY_MUST_USE ny_code ny_node_place_tablets(ny_node *node, const ny_id *table_id, ny_placement *places, size_t count,
                                          ny_status *status);
/* Counts against its roots until ny_node_unplace. */
NY_MUST_USE ny_code ny_node_place(ny_node *node, const ny_id *tablet_id, ny_placement *out, ny_status *status);
void ny_placement_tick_locked(ny_node *node);

/* root_watch.c */

void ny_root_watch_start(ny_node *node);
void ny_root_watch_tick_locked(ny_node *node, uint64_t tick_ms);

/* root_failure.c */

void ny_roots_start(ny_node *node);
void ny_roots_finish(ny_node *node);
void ny_roots_tick_locked(ny_node *node, uint64_t tick_ms);
NY_MUST_USE ny_code ny_placement_health(const ny_placement *place, ny_status *status); /* The failure of either root. */
void ny_slot_check_roots_locked(ny_slot *slot); /* Sees to it that a new slot fails if one of its roots has. */
