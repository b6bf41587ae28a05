/* What the files of this folder share. */
#pragma once

#include "node/measure.h"
#include "service/metrics.h"

typedef struct ny_history_state ny_history_state;

struct ny_metrics {
    ny_server *server;
    const ny_rpc_server *rpc;
    ny_timed_methods methods;
    NY_ARRAY(ny_rpc_service) services; /* Their `latencies` are owned here. */
    uint64_t started_micros;           /* Monotonic. */
    uint64_t *volumes;                 /* By root. */
    ny_history_state *history;         /* NULL if none is kept. */
};

/* What takes time in proportion to the catalog. */
typedef struct {
    int64_t slowest_consumer_micros; /* Its position. INT64_MAX if there is none. */
} ny_catalog_survey;

/* server.c. Sets all that needs no look at each tablet, and returns a number that stays the same for as long as such a
 * look would find nothing new. */
uint64_t ny_measure_server(const ny_metrics *metrics, ny_server_metrics *out);

/* catalog.c. `snapshot` gets the tables and consumers, and may be NULL. */
ny_catalog_survey ny_survey_catalog(const ny_server *server, ny_master_metrics *out, ny_snapshot *snapshot);
int64_t ny_consumer_lag_seconds(const ny_server *server, int64_t position_micros);

/* snapshot.c. Copies the id and the values. The attributes' values are to be in the snapshot's arena. */
ny_entity *ny_snapshot_add(ny_snapshot *snapshot, ny_metric_group_id group, const char *id, const void *values);
const char *ny_snapshot_keep(ny_snapshot *snapshot, const char *text);

/* history.c */
ny_history_state *ny_history_start(const ny_metrics *metrics); /* NULL if the flags ask for none. */
void ny_history_stop(ny_history_state *history);
void ny_history_state_free(ny_history_state *history);
