#include "service/facts.h"
#include "web/metrics/metrics.h"

const ny_percentile ny_percentiles[] = {{"percentile_75", "0.75", 0.75},
                                        {"percentile_95", "0.95", 0.95},
                                        {"percentile_99", "0.99", 0.99},
                                        {"percentile_99_9", "0.999", 0.999},
                                        {"percentile_99_99", "0.9999", 0.9999}};

void *ny_scrape_begin(const ny_web *web, size_t state_bytes) {
    ny_scrape *scrape = ny_alloc_zeroed(state_bytes);
    scrape->server = web->server;
    ny_snapshot_take(web->server, &scrape->snapshot);
    return scrape;
}

static void end_scrape(void *state) {
    ny_snapshot_free(&((ny_scrape *)state)->snapshot);
    free(state);
}

ny_http_stream ny_scrape_stream(ny_scrape *scrape, bool (*produce)(void *state, ny_buffer *out)) {
    return (ny_http_stream){produce, end_scrape, scrape, ny_snapshot_bytes(&scrape->snapshot)};
}

bool ny_reading_of(const ny_metric *metric, const void *values, ny_reading *out) {
    *out = (ny_reading){.name = metric->name, .metric = metric};
    if (metric->kind == NY_METRIC_HISTOGRAM) out->histogram = ny_metric_histogram(metric, values);
    else if (metric->kind == NY_METRIC_TEXT) out->text = ny_metric_text(metric, values);
    else out->number = ny_metric_number(metric, values);
    return ny_metric_is_known(metric, values);
}

static void read_group(ny_metric_group_id group, const void *values, ny_readings *out) {
    NY_RESERVE(*out, out->count + ny_metric_groups[group].count);
    for (size_t i = 0; i < ny_metric_groups[group].count; i++)
        out->count += ny_reading_of(&ny_metric_groups[group].metrics[i], values, &out->items[out->count]);
}

void ny_read_entity(const ny_entity *entity, ny_readings *out) {
    static const ny_metric merged = {.name = "merged_entities_count_of_tablet",
                                     .unit = "entries",
                                     .description = "The replicas that have been summed",
                                     .kind = NY_METRIC_GAUGE,
                                     .level = NY_METRIC_INFO};
    read_group(entity->group, entity->values, out);
    if (entity->merged_count && entity->group == NY_OF_TABLET)
        NY_PUSH(*out, (ny_reading){.name = merged.name, .metric = &merged, .number = (int64_t)entity->merged_count});
}

void ny_read_role(const ny_scrape *scrape, ny_server_role role, ny_readings *out) {
    const ny_server_metrics *all = &scrape->snapshot.server;
    read_group(NY_OF_PROCESS, &all->process, out);
    if (role == NY_MASTER_ROLE) read_group(NY_OF_MASTER, &all->master, out);
    else read_group(NY_OF_TABLET_SERVER, &all->tablet_server, out);
    const ny_timed_methods *methods = ny_metrics_methods(scrape->server->metrics);
    for (const ny_timed_method *method = methods->items; method < methods->items + methods->count; method++)
        if (method->role == role)
            NY_PUSH(*out, (ny_reading){
                              .name = method->name, .metric = &ny_call_latency_metric, .histogram = method->latency});
}

static int put_piece(const char *text, size_t size, void *out) {
    ny_put_bytes(out, text, size);
    return 0;
}

static ny_code serve_history(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    static const char *const names[] = {"series", "server", "table", "seconds"};
    enum { FLOAT_DIGITS = 6 };
    json_t *arguments = json_object(), *history = NULL;
    for (size_t i = 0; i < NY_COUNT(names); i++)
        ny_json_set_text(arguments, names[i], ny_http_parameter(request, names[i]));
    ny_code code = ny_facts_get(((const ny_web *)context)->server, "history", arguments, &history, status);
    reply->content_type = NY_HTTP_JSON;
    if (code == NY_OK)
        json_dump_callback(history, put_piece, &reply->body, JSON_COMPACT | JSON_REAL_PRECISION(FLOAT_DIGITS));
    json_decref(history);
    json_decref(arguments);
    return code;
}

static ny_code serve_definitions(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    (void)request;
    json_t *facts = NULL;
    ny_code code = ny_facts_get(((const ny_web *)context)->server, "metric-definitions", NULL, &facts, status);
    reply->content_type = NY_HTTP_JSON;
    if (code == NY_OK) ny_json_put(&reply->body, json_object_get(facts, "metrics"));
    json_decref(facts);
    return code;
}

const ny_http_route ny_metric_routes[] = {
    {"/metrics", ny_serve_kudu_json, NY_HTTP_METRICS},
    {"/jsonmetricz", ny_serve_kudu_json, NY_HTTP_METRICS},
    {"/metrics_prometheus", ny_serve_kudu_prometheus, NY_HTTP_METRICS},
    {"/prometheus", ny_serve_prometheus, NY_HTTP_METRICS},
    {"/api/history", serve_history, 0},
    {"/api/metric-definitions", serve_definitions, 0},
    {0},
};
