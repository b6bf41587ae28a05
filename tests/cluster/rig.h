/* A few simulated servers with their agents, for scripted tests of joining and of the master. Server i is host "hi". */
#pragma once

#include "cluster/master.h"
#include "os/simulated.h"
#include "testing.h"

enum { RIG_SERVERS_MAX = 8, RIG_MASTER_PORT = 7051, RIG_PORT = 7050 };

typedef struct {
    ny_os *os;
    ny_role role;
    const char *path;
    char host[16];
    const char *seeds; /* A digit for each, or NULL. */
    bool auto_joins;
    ny_node *node; /* These two are NULL while it is down. */
    ny_cluster *cluster;
    ny_id id; /* As of its last start. */
} rig_server;

typedef struct {
    ny_sim_network *network;
    rig_server servers[RIG_SERVERS_MAX];
    int count;
    int64_t start_count;
    ny_cluster_tuning tuning;
    ny_location (*locate)(void *context, const char *host);
} rig;

rig *rig_create(uint64_t seed);
void rig_free(rig *self);
int rig_add(rig *self, ny_role role, const char *seeds); /* Without starting it. Returns its number. */
NY_MUST_USE ny_code rig_try_start(rig *self, int which, ny_status *status);
void rig_start(rig *self, int which);
void rig_stop(rig *self, int which);
void rig_crash(rig *self, int which, ny_sim_loss loss); /* It stays down, with the power on. */
void rig_run(rig *self, uint64_t duration_ms);
void rig_join(rig *self, ny_role role, const char *seeds); /* Adds and starts one, and waits until it has joined. */
/* These return once the masters all vote. The first has both roles on each; the second has its masters first. */
rig *rig_of_nodes(uint64_t seed, int count);
rig *rig_of_roles(uint64_t seed, int master_count, int tablet_server_count);

#define RIG_AWAIT_FOR(self, most_ms, condition)                                                                        \
    for (int waited_ms = 0; !(condition); waited_ms += 20, rig_run(self, 20))                                          \
        if (waited_ms > (most_ms)) fail_msg("this never came true: %s", #condition)
#define RIG_AWAIT(self, condition) RIG_AWAIT_FOR(self, 30000, condition)

int rig_find_leader(rig *self);   /* Of the masters, or -1. */
ny_master *rig_master(rig *self); /* Waits for a leader. */
ny_address rig_master_address(const rig *self, int which);
/* The servers that vote on the catalog as the leader lists them, such as "012"; learners are "+". */
const char *rig_masters(rig *self);
bool rig_find_server(rig *self, const ny_id *id, ny_server_state *out); /* As the leader lists it. */

/* Tables have the key `id`, a range of ten ids from 0, and `bucket_count` tablets in each range. These go to the
 * leader, and try again only while it is not ready. */
ny_range_spec rig_range(int tens); /* 0 or 1. */
extern const ny_alter_step rig_add_column;
ny_code rig_try_create(rig *self, const char *name, uint32_t bucket_count, uint32_t replica_count, ny_status *status);
ny_code rig_try_alter(rig *self, const char *name, ny_alter_step step, ny_status *status);
ny_code rig_try_drop(rig *self, const char *name, uint32_t reserve_sec, ny_status *status);
const ny_table *rig_table(rig *self, const char *name); /* Borrowed until it changes or time passes. Or NULL. */
bool rig_is_settled(rig *self, const char *name);
/* Creates a table, and waits until the master counts one row in each tablet. */
void rig_create_filled(rig *self, const char *name, uint32_t bucket_count, uint32_t replica_count);
void rig_insert(rig *self, ny_id tablet_id, int64_t key);         /* Through whichever replica leads. */
int64_t rig_row_count(rig *self, const char *name);               /* As the master says, or -1. */
size_t rig_held_by(rig *self, int which);                         /* Replicas, without the catalog. */
size_t rig_held(rig *self);                                       /* By all that run. */
bool rig_has_voters(rig *self, const char *name, uint32_t count); /* Each tablet just so many members, and a leader. */
