/* The routes that give metrics. Each takes a snapshot, and writes it out as fast as the client reads. */
#pragma once

#include "service/metrics.h"
#include "web/web.h"

extern const ny_http_route ny_metric_routes[];

/* What the files of this folder share. */

ny_http_handler ny_serve_kudu_json, ny_serve_kudu_prometheus, ny_serve_prometheus;

enum { NY_PIECE_BYTES = 24 << 10 };

/* The first member of a format's state, which is freed with the stream. */
typedef struct {
    const ny_server *server;
    ny_snapshot snapshot;
} ny_scrape;
NY_RETURNS_MEMORY void *ny_scrape_begin(const ny_web *web, size_t state_bytes);
ny_http_stream ny_scrape_stream(ny_scrape *scrape, bool (*produce)(void *state, ny_buffer *out));

/* One metric of an entity. */
typedef struct {
    const char *name;
    const ny_metric *metric;
    int64_t number;
    const char *text;
    const ny_histogram *histogram;
} ny_reading;
bool ny_reading_of(const ny_metric *metric, const void *values, ny_reading *out); /* False if it is unknown. */
typedef NY_ARRAY(ny_reading) ny_readings;
/* These append all that are known. A role has its own metrics, those of the process, and its methods' times. */
void ny_read_entity(const ny_entity *entity, ny_readings *out);
void ny_read_role(const ny_scrape *scrape, ny_server_role role, ny_readings *out);

typedef struct {
    const char *kudu_name, *quantile;
    double fraction;
} ny_percentile;
enum { NY_PERCENTILE_COUNT = 5 };
extern const ny_percentile ny_percentiles[NY_PERCENTILE_COUNT];

/* The name under which /prometheus has a metric. */
void ny_put_prometheus_name(ny_buffer *out, ny_metric_group_id group, const ny_metric *metric);
