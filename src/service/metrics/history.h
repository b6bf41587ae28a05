/* The recent past of a server's metrics, for charts: an hour at the usual step, for the server and for each table. */
#pragma once

#include "cluster/id_map.h"
#include "runtime/timeline.h"
#include "service/metrics/state.h"

/* The series of a histogram, each over one step. */
enum { NY_FIELD_RATE, NY_FIELD_MEAN, NY_FIRST_QUANTILE_FIELD, NY_FIELD_COUNT = 9 };
typedef struct {
    const char *name;
    double quantile;
} ny_histogram_field;
extern const ny_histogram_field ny_histogram_fields[NY_FIELD_COUNT];

enum { NY_TABLET_COLUMNS = sizeof(ny_tablet_metrics) / sizeof(int64_t) };

/* A metric of the server's row. That begins with the sums of the tablets' metrics, in their order, and then `up`. */
typedef struct {
    const char *name;
    const ny_metric *metric;
    const void *values;          /* Its group's struct... */
    const ny_histogram *latency; /* ...or else the times of a method. */
    uint32_t column;
    int64_t last_count;
    ny_distribution *last_distribution;
} ny_history_source;
enum { NY_UP_COLUMN = NY_TABLET_COLUMNS };

typedef struct {
    ny_id id;
    char *name;
    uint32_t row;
    bool is_seen;
    ny_tablet_metrics sums, last_sums; /* Of its replicas here. */
    float values[NY_TABLET_COLUMNS];
} ny_table_history;

struct ny_history_state {
    const ny_metrics *metrics;
    ny_timer *timer;
    int64_t step_sec;
    NY_ARRAY(ny_history_source) sources;
    size_t column_count;

    ny_mutex mutex; /* Guards the rest, and what changes in the sources. */
    bool is_stopped;
    int64_t last_step;
    uint64_t last_micros; /* Monotonic. */
    ny_server_metrics server;
    ny_catalog_survey catalog;
    uint64_t activity;
    unsigned steps_until_walk;
    float *values;
    ny_id_map tables;
    uint32_t row_count;
    ny_timeline of_server, of_tables; /* Apart, so that many busy tables shorten only their own past. */
};

/* charts.c. Of two metrics with one name, a server's comes before a tablet's, and a tablet server's before a master's.
 * NULL if there is none. */
const ny_metric *ny_history_find_metric(const char *name);
