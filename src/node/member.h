/* A node as a server, and as a member of a cluster.
 *
 * A node starts out alone: its catalog is a group of one, it holds every tablet, and node.h changes both at once. Once
 * it has entered a cluster it holds whichever replicas it is told to, perhaps one of the catalog among them, and keeps
 * copies of their tables' definitions, so that it restarts and serves without a master. A replica takes part in its
 * group with or without a definition, but serves clients only with one. There is no way back.
 *
 * Any thread may call. Calls marked "blocks" are for outside callers and for pools whose tasks may wait. */
#pragma once

#include "catalog/rules.h"
#include "node/node.h"
#include "replica/group.h"

#define NY_CATALOG_TABLET_ID "00000000000000000000000000000000"

typedef struct {
    ny_role role; /* A new directory in a role other than both starts with no catalog and no cluster. */
    bool joins;   /* Likewise for both roles. A directory that has been used alone is then NY_INVALID_ARGUMENT. */
    ny_disk_layout layout; /* Its `directory` is the path that is opened, which may be NULL. */
    size_t memory_limit_bytes;
    ny_transport *transport;
    ny_address address; /* Where peers reach it. */
    uint64_t election_ms;
    uint64_t copy_bytes_per_sec; /* For all the copies that it sends; 0 for no limit. */
} ny_member_options;

/* Blocks. Opens or creates the directory. Its peers hear nothing until ny_node_start. */
NY_MUST_USE ny_code ny_node_open_member(ny_os *os, const char *path, const ny_member_options *options, ny_node **out,
                                        ny_status *status);
ny_peers *ny_node_peers(ny_node *node);
ny_groups *ny_node_groups(ny_node *node);
ny_queue *ny_node_timer_loop(ny_node *node);
/* Runs with no lock held, and must be brief: a replica has come or gone, or its state or its definition has changed. */
typedef void ny_replica_watcher(void *context, const ny_id *tablet_id);
void ny_node_start(ny_node *node, ny_replica_watcher *watcher, void *context);
/* Blocks. Hands leaderships over if that is quick, then stops the replicas and the peers, so that all that waits for
 * them ends. The watcher is not called again. ny_node_close follows, once the node's users have let go. */
void ny_node_stop(ny_node *node);

/* The wall clock, less any jump ahead that it has made while the node was open. */
int64_t ny_node_steady_micros(const ny_node *node);

/* The time for the rules of tables. Unless a user has asked, it doubts the clock of a process that has just begun. */
ny_rule_moment ny_node_rule_moment(ny_node *node, bool is_asked);
ny_id_source ny_node_id_source(const ny_node *node);

bool ny_node_can_take_replicas(const ny_node *node); /* False once its metadata root, or all of a kind, have failed. */
bool ny_node_is_alone(ny_node *node);
/* Blocks. For a node that is alone: creates, alters or drops a table. Either may be NULL, and `after` is retained.
 * NY_ABORTED if `before` is not the latest definition, and NY_SERVICE_UNAVAILABLE once it has entered a cluster. */
NY_MUST_USE ny_code ny_node_replace_table(ny_node *node, const ny_table *before, const ny_table *after,
                                          ny_status *status);
/* Blocks. Durably makes it a member. A node that was alone keeps all its replicas and definitions, and goes on serving;
 * from now on the calls in node.h that change or list the catalog are not for it. Another cluster's id than the one
 * that it has is NY_INVALID_ARGUMENT. A node that is alone has its server id as its cluster's. */
NY_MUST_USE ny_code ny_node_enter_cluster(ny_node *node, const ny_id *cluster_id, ny_status *status);

/* Blocks. Durably keeps a definition, unless it has that revision or a later one. Tablets that lead get its schema. */
NY_MUST_USE ny_code ny_node_put_definition(ny_node *node, const ny_table *table, ny_status *status);
/* Blocks. Creates a founder, or does nothing if the node has the replica. Refuses if it has had one before. `schema`
 * is the same for all founders. */
NY_MUST_USE ny_code ny_node_create_replica(ny_node *node, const ny_id *tablet_id, const ny_schema *schema,
                                           const ny_membership *founders, ny_status *status);
/* Blocks. Deletes a replica that `proof` has removed (ny_membership_has_removed), and remembers that incarnation for
 * good. With NULL the tablet has been dropped, and nothing need be remembered. A definition goes with the last of its
 * tablets. Does nothing if the replica is absent or the proof is none. */
NY_MUST_USE ny_code ny_node_delete_replica(ny_node *node, const ny_id *tablet_id, const ny_membership *proof,
                                           ny_status *status);

typedef struct {
    ny_id tablet_id;
    ny_id table_id;    /* Not set while it has no definition. */
    uint64_t revision; /* Of that definition. */
    ny_member self;
    ny_replica_state state;
    uint64_t live_rows, size_bytes;
    const ny_root *wal_root, *data_root; /* On this server only. NULL where a failed replica does not know. */
} ny_replica_report;
void ny_node_list_replicas(ny_node *node, ny_ids *sorted);                                    /* Appends. */
bool ny_node_describe_replica(ny_node *node, const ny_id *tablet_id, ny_replica_report *out); /* False if absent. */

/* Keeps a replica from being deleted or replaced by a copy, so let go soon. Fails as ny_scanner_open does. */
typedef struct ny_slot ny_slot;
NY_MUST_USE ny_code ny_node_use_replica(ny_node *node, const ny_id *tablet_id, ny_slot **out, ny_status *status);
ny_replica *ny_slot_replica(const ny_slot *slot);
void ny_slot_release(ny_slot *slot);
/* Blocks. True if the error is damage to one of the tablet's files. Its message then says what is lost, and the replica
 * is replaced if it can be. */
bool ny_slot_note_read_error(ny_slot *slot, ny_status *error);
