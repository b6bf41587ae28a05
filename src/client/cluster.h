/* What an operator asks of a cluster of Nyala's. Calls block, and fail on a directory that no server holds. */
#pragma once

#include "base/id.h"
#include "client/client.h"

typedef enum { NY_HOLDS_NO_CATALOG, NY_CATALOG_LEARNER, NY_CATALOG_FOLLOWER, NY_CATALOG_LEADER } ny_catalog_part;
typedef enum { NY_IN_SERVICE, NY_IN_MAINTENANCE, NY_DECOMMISSIONING } ny_service_state;

typedef struct {
    ny_id id;
    ny_address master, tablet_server; /* The host is empty for a role that it does not play. */
    ny_address web;                   /* Likewise. */
    ny_catalog_part catalog;
    ny_service_state state;
    bool is_live;
    uint64_t silent_ms, replica_count, leader_count;
    const char *location, *version;
} ny_server_summary;

typedef struct {
    ny_slice name;
    uint32_t replication_factor, tablet_count;
    uint32_t unavailable_count, under_replicated_count, moving_count; /* A tablet counts under one at most. */
} ny_table_summary;

typedef struct {
    ny_id cluster_id;
    NY_ARRAY(ny_server_summary) servers;
    NY_ARRAY(ny_table_summary) tables;
    ny_arena texts;
} ny_cluster_summary;

/* The caller frees *out, also after a failure. */
NY_MUST_USE ny_code ny_client_describe_cluster(ny_client *client, ny_cluster_summary *out, ny_status *status);
void ny_cluster_summary_free(ny_cluster_summary *summary);
/* Only starts the moves, or calls them off. */
NY_MUST_USE ny_code ny_client_decommission(ny_client *client, const ny_id *server_id, bool cancel, ny_status *status);
NY_MUST_USE ny_code ny_client_forget_server(ny_client *client, const ny_id *server_id, bool force, ny_status *status);
