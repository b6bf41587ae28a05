/* Reads all of a server's metrics (runtime/metrics.h). Any thread may call, and nothing waits for a disk. */
#pragma once

#include "runtime/metrics.h"
#include "service/server.h"

/* The server makes it before its services, and has it time each one's calls. It samples its history from the start to
 * the stop, and is freed after the timers. The last two accept NULL. */
ny_metrics *ny_metrics_create(ny_server *server);
void ny_metrics_time_calls(ny_metrics *metrics, ny_server_role role, ny_rpc_service *service);
void ny_metrics_start(ny_metrics *metrics, const ny_rpc_server *rpc);
void ny_metrics_stop(ny_metrics *metrics);
void ny_metrics_free(ny_metrics *metrics);

typedef struct {
    char *name; /* As in Kudu: handler_latency_kudu_tserver_TabletServerService_Write. */
    const char *service, *method;
    ny_server_role role;
    const ny_histogram *latency;
} ny_timed_method;
typedef NY_ARRAY(ny_timed_method) ny_timed_methods;
const ny_timed_methods *ny_metrics_methods(const ny_metrics *metrics);

typedef struct {
    ny_process_metrics process;
    ny_tablet_server_metrics tablet_server;
    ny_master_metrics master;
} ny_server_metrics;
/* The struct of one of those three groups, or NULL if the server does not play its role. */
const void *ny_server_metrics_of(const ny_server *server, const ny_server_metrics *all, ny_metric_group_id group);

enum { NY_ATTRIBUTES_MAX = 3 };
typedef struct {
    const char *name, *value;
} ny_attribute;

/* A tablet, table, directory or consumer. Its texts need not be UTF-8. */
typedef struct {
    ny_metric_group_id group;
    const char *type, *id;
    ny_attribute attributes[NY_ATTRIBUTES_MAX]; /* Those that it has come first. */
    void *values;
    size_t merged_count; /* 0 unless it stands for several. */
} ny_entity;
const char *ny_entity_attribute(const ny_entity *entity, const char *name); /* Or NULL. */

/* Its histograms are the server's own, and go on changing. */
typedef struct {
    ny_server_metrics server;
    char hostname[256];
    NY_ARRAY(ny_entity) entities; /* Those of one group are together. */
    ny_arena arena;
} ny_snapshot;
void ny_snapshot_take(const ny_server *server, ny_snapshot *out);
size_t ny_snapshot_bytes(const ny_snapshot *snapshot);
/* Replaces the entities of one type by one for each value of an attribute, which becomes its id. One that lacks the
 * attribute is dropped. Borrows `new_type`. */
void ny_snapshot_merge(ny_snapshot *snapshot, const char *type, const char *new_type, const char *attribute);
void ny_snapshot_free(ny_snapshot *snapshot);
