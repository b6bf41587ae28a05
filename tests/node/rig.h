/* Members on a simulated network, with the test as their master. */
#pragma once

#include "node/copy/host.h"
#include "node/scanner.h"
#include "node/write.h"
#include "os/simulated.h"
#include "testing.h"

enum { SERVER_COUNT = 3, ELECTION_MS = 500, PAYLOAD_ID = 1 };
#define DIRECTORY "/db"

typedef struct {
    ny_os *os;
    ny_member_options options; /* For the next start. */
    ny_node *node;             /* NULL while it is down. */
    ny_id id;
} server;

typedef struct {
    ny_sim_network *network;
    server servers[SERVER_COUNT];
    uint64_t id_count;
} rig;

extern const ny_id cluster_id;

rig *rig_create_stopped(uint64_t seed);
rig *rig_create(uint64_t seed); /* Tablet servers that have entered the cluster. */
void rig_free(rig *self);
void rig_run(rig *self, uint64_t ms);
NY_MUST_USE ny_code rig_try_start(rig *self, int which, ny_status *status);
void rig_start(rig *self, int which);
void rig_stop(rig *self, int which);
void rig_restart_with_memory(rig *self, int which, size_t limit_bytes);
void rig_crash(rig *self, int which, ny_sim_loss loss); /* Leaves it down. */
void rig_isolate(rig *self, int which, bool is_isolated);
uint64_t rig_count_problems(rig *self, int which); /* By the check, while it is down. */

/* One tablet of (id INT64, payload STRING). The caller releases it. */
const ny_table *rig_define(rig *self, const char *name);
const ny_table *rig_alter(const ny_table *table, ny_alter_step step); /* The next revision. */
ny_membership rig_founders(const rig *self, const ny_table *table, uint32_t count);
/* Defines a table on the first `count` servers, and waits for its leader. */
const ny_table *rig_found(rig *self, const char *name, uint32_t count);
void rig_put_everywhere(rig *self, const ny_table *table);

ny_replica_report rig_describe(rig *self, int which, const ny_table *table);
ny_tablet_stats rig_stats(rig *self, int which, const ny_table *table);
int rig_leader(rig *self, const ny_table *table); /* Waits for one that has caught up. */
void rig_hand_over(rig *self, const ny_table *table, int to);
ny_membership rig_change(rig *self, const ny_table *table, ny_member_step_kind kind, int which);

/* Upserts `count` rows from `first` on, each with that many bytes. */
void rig_prepare(ny_node_write *write, const ny_table *table, int64_t first, uint32_t count, size_t bytes);
void rig_prepare_noise(ny_node_write *write, const ny_table *table, int64_t first, uint32_t count, size_t bytes);
NY_MUST_USE ny_code rig_try_write(rig *self, int which, const ny_table *table, int64_t first, uint32_t count,
                                  size_t bytes, ny_status *status);
void rig_write(rig *self, const ny_table *table, int64_t first, uint32_t count, size_t bytes); /* At the leader. */

/* Of one column, and the latest with a snapshot of 0. It gives up after two seconds. */
NY_MUST_USE ny_code rig_open_scanner(rig *self, int which, const ny_table *table, ny_timestamp snapshot,
                                     uint32_t column_id, ny_scanner **out, ny_status *status);
uint64_t rig_count(rig *self, int which, const ny_table *table, ny_timestamp snapshot);
