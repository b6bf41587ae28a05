/* One tablet's replicas on simulated machines, with no node around them, so that a test can steer every step. */
#pragma once

#include "os/simulated.h"
#include "replica/group.h"

enum { RIG_SERVERS = 3, RIG_ELECTION_MS = 1500, RIG_FLUSH_BYTES = 64 << 10 };

typedef struct {
    ny_os *os;
    ny_address address;
    ny_budget budget;
    ny_replica_env env;
    ny_shared_log log;
    ny_queue *loop;
    ny_peers *peers;
    ny_replica *replica; /* NULL while it is down. */
    bool blocks_apply;
    unsigned copies_asked;
} rig_server;

typedef struct {
    ny_sim_network *network;
    ny_id tablet_id, server_ids[RIG_SERVERS];
    rig_server servers[RIG_SERVERS];
} rig;

/* The first `founder_count` servers hold the tablet, and have elected the first of them. The others run without it. */
rig *rig_create(uint64_t seed, uint32_t founder_count);
void rig_free(rig *group);
void rig_run(rig *group, uint64_t duration_ms);
void rig_crash(rig_server *server); /* Its connections close, and all that it has not synced is lost. */
void rig_restart(rig *group, rig_server *server);
void rig_isolate(rig *group, const rig_server *server, bool is_isolated);
rig_server *rig_leader(rig *group); /* Of the highest term, or NULL. */
ny_replica_state rig_state(const rig_server *server);
uint64_t rig_rows(const rig_server *server); /* As applied. */

typedef struct {
    ny_proposal proposal;
    ny_code code; /* Of a refusal or a failure. */
    bool is_done;
} rig_write;
void rig_put_row(int64_t key, size_t text_bytes, ny_buffer *body);
/* Proposes one row. `write` stays where it is until it is done. */
void rig_start_write(const rig_server *server, int64_t key, size_t text_bytes, rig_write *write);
ny_code rig_write_row(rig *group, const rig_server *server, int64_t key); /* Runs until it is done. */
void rig_flush(rig *group, const rig_server *server);
