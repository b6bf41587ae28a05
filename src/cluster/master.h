/* What a master does: it changes tables, places their tablets, and knows the servers. Any thread may call. Calls marked
 * "blocks" wait for the catalog's log, and are for outside callers and waiting pools; the others suit an event loop.
 * The caller releases the tables that it gets.
 *
 * Only the leader of the masters serves. A call with a status fails with NY_ILLEGAL_STATE on any other, and with
 * NY_SERVICE_UNAVAILABLE on a leader that is not ready; both are worth a retry. A change that fails with the first
 * may take effect all the same. A node that is alone always leads, and its changes are complete when they return. */
#pragma once

#include "cluster/cluster.h"

NY_MUST_USE ny_code ny_master_check_leader(ny_master *master, ny_status *status);

/* By id, name or both, which must then agree; the other is NULL. Soft-deleted tables are found too, those that SQL has
 * dropped only by id. So are companions, without their state, and every call about a table takes one. */
NY_MUST_USE ny_code ny_master_find_table(ny_master *master, const ny_id *id, const char *name, const ny_table **out,
                                         ny_status *status);
NY_MUST_USE ny_code ny_master_get_tables(ny_master *master, ny_tables *by_name, ny_status *status); /* Likewise. */
NY_MUST_USE ny_code ny_master_find_tablet(ny_master *master, const ny_id *tablet_id, const ny_table **table,
                                          uint32_t *tablet, ny_status *status);

/* Blocks. A timestamp at which a window may end: a range that a lookup after this call does not show has no change
 * below it. */
NY_MUST_USE ny_code ny_master_feed_now(ny_master *master, ny_timestamp *out, ny_status *status);

/* These block. They fail with NY_ABORTED if `table` is not the latest definition, and with NY_TOO_FEW_SERVERS if new
 * tablets, or a replica count that has risen (NY_SET_REPLICA_COUNT), need more live tablet servers than there are.
 * Tablet servers follow a moment later. An alter of a companion sets holds, and gives the stored table. */
#define NY_TOO_FEW_SERVERS NY_RUNTIME_ERROR
NY_MUST_USE ny_code ny_master_create_table(ny_master *master, const ny_table_spec *spec, const ny_table **out,
                                           ny_status *status);
NY_MUST_USE ny_code ny_master_alter_table(ny_master *master, const ny_table *table, const ny_alter_step *steps,
                                          uint32_t step_count, const ny_table **out, ny_status *status);
/* With a reserve, the table is only marked, and can be recalled for that long. The master purges it by itself. */
NY_MUST_USE ny_code ny_master_drop_table(ny_master *master, const ny_table *table, uint32_t reserve_sec,
                                         ny_status *status);
/* SQL's DROP: see catalog/dropped.h. *purge_micros is 0 if the table has gone at once. NY_NOT_SUPPORTED while some
 * server is too old. */
NY_MUST_USE ny_code ny_master_drop_and_keep(ny_master *master, const ny_table *table, int64_t *purge_micros,
                                            ny_status *status);
NY_MUST_USE ny_code ny_master_recall_table(ny_master *master, const ny_table *table, const char *name,
                                           ny_status *status);
NY_MUST_USE ny_code ny_master_put_note(ny_master *master, const char *key, const char *value, ny_status *status);
NY_MUST_USE ny_code ny_master_list_notes(ny_master *master, const char *prefix, ny_names *keys, ny_names *values,
                                         ny_status *status); /* It does not block. */

typedef struct {
    ny_id server_id;
    ny_replica_role role; /* There may be no leader. */
    bool has_failed;
} ny_replica_location;
typedef struct {
    uint32_t count;
    ny_replica_location replicas[NY_MEMBERS_MAX]; /* ny_master_list_servers has each, with its address. */
} ny_replica_locations;
/* NY_SERVICE_UNAVAILABLE also for a tablet that is not ready for clients, or has just been dropped. */
NY_MUST_USE ny_code ny_master_locate(ny_master *master, const ny_table *table, uint32_t tablet,
                                     ny_replica_locations *out, ny_status *status);

/* These say no on a master that does not lead. */
bool ny_master_is_created(ny_master *master, const ny_table *table); /* Every tablet can be located. */
/* Its leaders have this schema too, and its live servers this definition. It does not wait for a new replica count,
 * nor for holds that keep no more history than before. */
bool ny_master_is_settled(ny_master *master, const ny_table *table);
/* The schema to give clients: during an alter the one before, which every tablet has. The caller releases it. */
const ny_schema *ny_master_settled_schema(ny_master *master, const ny_table *table);
/* False if the figures of some tablet are unknown. */
bool ny_master_table_size(ny_master *master, const ny_table *table, uint64_t *live_rows, uint64_t *size_bytes);

/* The catalog stores these numbers. */
typedef enum {
    NY_MODE_NORMAL = 0,
    NY_MODE_MAINTENANCE = 1,     /* It gets no new replicas, and its own are not replaced while it is down. */
    NY_MODE_DECOMMISSIONING = 2, /* Its replicas move away, also that of the catalog. */
} ny_server_mode;

typedef struct {
    ny_server_info info;
    ny_location location;
    ny_server_mode mode;
    int64_t mode_since_sec;
    bool has_reported;      /* Since this master started. Else it is known from the catalog. */
    uint64_t silent_micros; /* Since its last report, or since this master learned of it. */
    bool is_live;
    uint32_t replica_count, leader_count; /* Without the catalog. Only the leader knows these, and the mode. */
    bool is_up; /* Live, and not found down: that takes a moment, where `is_live` lasts for `unresponsive_ms`. */
} ny_server_state;
typedef NY_ARRAY(ny_server_state) ny_server_states;
/* On any master: the servers of every role, by id. The caller frees the items. */
void ny_master_list_servers(ny_master *master, ny_server_states *out);

/* These block. */

/* Any id may be put in maintenance, as in Kudu. Decommissioning an unknown server is NY_NOT_FOUND. */
NY_MUST_USE ny_code ny_master_set_mode(ny_master *master, const ny_id *server_id, ny_server_mode mode,
                                       ny_status *status);
/* Gives a server up: its replicas are replaced now, and another server may have its address. It is listed again if it
 * comes back. NY_NOT_FOUND if it is unknown; NY_INVALID_ARGUMENT if it is up, unless `is_forced`. With `keeps_mode`
 * its maintenance goes on. */
NY_MUST_USE ny_code ny_master_forget_server(ny_master *master, const ny_id *server_id, bool is_forced, bool keeps_mode,
                                            ny_status *status);
/* Makes the running server with that `master_address` a learner of the catalog, which votes once it has caught up.
 * NY_ALREADY_PRESENT if it is a master; NY_NOT_FOUND if no such server has reported. */
NY_MUST_USE ny_code ny_master_add_master(ny_master *master, const ny_address *address, ny_status *status);
/* `id` may be NULL, and must otherwise agree with the address. NY_NOT_FOUND if there is no such master;
 * NY_INVALID_ARGUMENT if it is this one. */
NY_MUST_USE ny_code ny_master_remove_master(ny_master *master, const ny_address *address, const ny_id *id,
                                            ny_status *status);
