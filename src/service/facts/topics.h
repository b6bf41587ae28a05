/* The topics, and what they share. To add one, write its function and list it in topics.c. */
#pragma once

#include "cluster/master.h"
#include "service/facts.h"

/* Fills `out`, an empty object. */
typedef ny_code ny_topic_fn(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status);

typedef enum {
    NY_TOPIC_OF_SERVER,  /* Any server answers for itself, and waits for nothing. */
    NY_TOPIC_OF_CLUSTER, /* The leading master answers, and waits for nothing. */
    NY_TOPIC_CHANGE,     /* The leading master changes its catalog. */
    NY_TOPIC_ORDER,      /* Any server does something itself, and waits for nothing. */
    NY_TOPIC_GATHERED,   /* From other servers, so it is not answered by RPC. */
} ny_topic_kind;

typedef struct {
    const char *name;
    ny_topic_fn *describe;
    ny_topic_kind kind;
} ny_topic;
const ny_topic *ny_topic_find(const char *name); /* Or NULL. */

struct ny_facts {
    ny_server *server;
    unsigned role_count;
    ny_rpc_client *client;
    ny_pool *thread;  /* Its own, so that a server which is swamped with scans can still say so. */
    ny_pool *changes; /* One thread, so that a change finds the catalog as the one before left it. */

    ny_mutex mutex;            /* Guards the rest. */
    json_t *servers;           /* As last had from a leader, or NULL. */
    json_t *vitals, *slowness; /* The last reading of slowness.c and its findings, or NULL. */
};

ny_topic_fn ny_describe_server, ny_describe_disks, ny_describe_scans, ny_describe_memory;    /* process.c */
ny_topic_fn ny_describe_flags, ny_describe_logs, ny_describe_threads;                        /* process.c */
ny_topic_fn ny_describe_tablets, ny_describe_tablet, ny_describe_maintenance;                /* replicas.c */
ny_topic_fn ny_describe_servers, ny_describe_cluster, ny_describe_tables, ny_describe_table; /* catalog.c */
ny_topic_fn ny_describe_dashboards, ny_save_dashboard;                                       /* dashboards.c */
ny_topic_fn ny_describe_health;                                                              /* health.c */
ny_topic_fn ny_describe_own_history, ny_describe_history, ny_describe_metric_definitions;    /* metrics/charts.c */
ny_topic_fn ny_describe_vitals, ny_describe_holds, ny_describe_contact;                      /* vitals.c */
ny_topic_fn ny_start_trace, ny_take_trace;                                                   /* trace.c */

json_t *ny_facts_recall_servers(const ny_server *server); /* ny_facts_list_servers, as if no master led. */
json_t *ny_facts_find_slowness(const ny_server *server, const char *name); /* Findings, a few seconds old at most. */
/* The argument "id". NY_INVALID_ARGUMENT unless it is one. */
NY_MUST_USE ny_code ny_topic_read_id(const json_t *arguments, ny_id *out, ny_status *status);
const char *ny_role_name(ny_replica_role role);
void ny_json_set_identity(json_t *row, const ny_server_info *info);
ny_server_info ny_server_own_info(const ny_server *server);
void ny_json_set_partition(json_t *row, const ny_table *table, uint32_t tablet);
