/* /prometheus, by Prometheus's own conventions: labels, seconds, and histograms that can be summed over servers. */
#include <inttypes.h>

#include "column/format.h"
#include "column/utf8.h"
#include "web/json.h"
#include "web/metrics/metrics.h"

enum { FIRST_BOUND_BITS = 4, LAST_BOUND_BITS = 26 }; /* From 16 microseconds to 67 seconds, doubling. */

/* The format wants each metric's samples together, so it goes through a group's entities once for each metric. */
typedef struct {
    ny_scrape scrape;
    bool has_put_server;
    size_t first, end; /* The entities of one group. */
    size_t metric, next;
    bool has_put_help;
    const char **labels; /* Of each entity. */
} listing;

static bool ends_with(const ny_buffer *name, const char *suffix) {
    size_t size = strlen(suffix);
    return name->size >= size && memcmp(name->data + name->size - size, suffix, size) == 0;
}

/* How many of its unit make a second, or 0 if it is no time. */
static int64_t per_second(const ny_metric *metric) {
    if (strcmp(metric->unit, "microseconds") == 0) return 1000000;
    if (strcmp(metric->unit, "milliseconds") == 0) return 1000;
    return strcmp(metric->unit, "seconds") == 0;
}

void ny_put_prometheus_name(ny_buffer *out, ny_metric_group_id group, const ny_metric *metric) {
    static const char *const prefixes[] = {
        [NY_OF_PROCESS] = "",          [NY_OF_TABLET_SERVER] = "", [NY_OF_MASTER] = "master_",
        [NY_OF_TABLET] = "tablet_",    [NY_OF_TABLE] = "table_",   [NY_OF_DIRECTORY] = "directory_",
        [NY_OF_CONSUMER] = "consumer_"};
    const char *name = metric->name, *prefix = prefixes[group];
    if (strncmp(name, prefix, strlen(prefix)) == 0) name += strlen(prefix);
    if (metric == &ny_call_latency_metric) name = "rpc_latency";
    else if (strstr(name, "TSHeartbeat")) name = "heartbeat_latency";
    ny_put_format(out, "nyala_%s%s", prefix, name);
    if (ends_with(out, "_count")) { /* That ending is for histograms. */
        out->size -= strlen("_count");
        ny_put_u8(out, 's');
    }
    const char *unit = per_second(metric) ? "_seconds" : strcmp(metric->unit, "bytes") == 0 ? "_bytes" : NULL;
    if (unit && !strstr(name, unit)) ny_put_text(out, unit);
    if (metric->kind == NY_METRIC_COUNTER) ny_put_text(out, "_total");
}

static void put_label(ny_buffer *out, const char *name, const char *value) {
    ny_put_format(out, "%s%s=\"", out->size ? "," : "", name);
    for (ny_slice rest = ny_slice_of(value ? value : ""); rest.size > 0;) {
        size_t size = ny_utf8_char_bytes(rest);
        if (size == 0) ny_put_text(out, "\xef\xbf\xbd");
        else if (rest.data[0] == '\n') ny_put_text(out, "\\n");
        else if (rest.data[0] == '"' || rest.data[0] == '\\') ny_put_format(out, "\\%c", rest.data[0]);
        else ny_put_bytes(out, rest.data, size);
        size = NY_MAX(size, 1);
        rest = (ny_slice){rest.data + size, rest.size - size};
    }
    ny_put_u8(out, '"');
}

static const char *label_entity(const ny_entity *entity, ny_buffer *scratch, ny_arena *arena) {
    scratch->size = 0;
    if (entity->group == NY_OF_DIRECTORY) put_label(scratch, "directory", ny_entity_attribute(entity, "path"));
    else put_label(scratch, "table", ny_entity_attribute(entity, "table_name"));
    if (entity->group == NY_OF_TABLET && !entity->merged_count) put_label(scratch, "tablet", entity->id);
    if (entity->group == NY_OF_CONSUMER) put_label(scratch, "consumer", ny_entity_attribute(entity, "consumer"));
    return ny_arena_text(arena, scratch->data, scratch->size);
}

static void put_sample_name(ny_buffer *out, const char *name, const char *suffix, const char *labels) {
    ny_put_text(out, name);
    ny_put_text(out, suffix);
    if (labels[0]) ny_put_u8(out, '{');
    ny_put_text(out, labels);
    ny_put_text(out, labels[0] ? "} " : " ");
}

static void put_number(ny_buffer *out, int64_t number, int64_t per_second) {
    if (per_second > 1) ny_put_format(out, "%.*f", per_second == 1000 ? 3 : 6, (double)number / (double)per_second);
    else ny_put_integer(out, number);
    ny_put_u8(out, '\n');
}

static void put_histogram(ny_buffer *out, const char *name, const char *labels, const ny_reading *reading) {
    ny_distribution all;
    ny_histogram_read(reading->histogram, &all);
    const char *comma = labels[0] ? "," : "";
    int64_t scale = per_second(reading->metric);
    uint64_t below = 0;
    size_t bucket = 0;
    for (unsigned bits = FIRST_BOUND_BITS; bits <= LAST_BOUND_BITS; bits++) {
        for (size_t end = ny_bucket_of(UINT64_C(1) << bits); bucket < end; bucket++) below += all.buckets[bucket];
        ny_put_format(out, "%s_bucket{%s%sle=\"%.9g\"} %" PRIu64 "\n", name, labels, comma,
                      (double)(UINT64_C(1) << bits) / (double)scale, below);
    }
    ny_put_format(out, "%s_bucket{%s%sle=\"+Inf\"} %" PRIu64 "\n", name, labels, comma, all.count);
    put_sample_name(out, name, "_sum", labels);
    put_number(out, (int64_t)all.sum, scale);
    put_sample_name(out, name, "_count", labels);
    put_number(out, (int64_t)all.count, 0);
}

static void put_help(ny_buffer *out, const char *name, const ny_metric *metric) {
    ny_put_format(out, "# HELP %s %s\n# TYPE %s %s\n", name, metric->description, name,
                  ny_metric_kind_name(metric->kind));
}

static void put_reading(ny_buffer *out, const char *name, const char *labels, const ny_reading *reading) {
    if (reading->histogram) {
        put_histogram(out, name, labels, reading);
        return;
    }
    put_sample_name(out, name, "", labels);
    put_number(out, reading->number, per_second(reading->metric));
}

static const char *name_in(ny_buffer *name, ny_metric_group_id group, const ny_metric *metric) {
    name->size = 0;
    ny_put_prometheus_name(name, group, metric);
    return ny_buffer_text(name);
}

static const char *role_label(ny_server_role role) {
    return role == NY_MASTER_ROLE ? "master" : "tserver";
}

static void put_identity(const ny_server *server, ny_buffer *out) {
    ny_put_text(out, "# HELP nyala_role_info 1 for each role that the server plays\n# TYPE nyala_role_info gauge\n");
    for (ny_server_role role = 0; role < NY_SERVER_ROLE_COUNT; role++)
        if (server->roles[role].is_played)
            ny_put_format(out, "nyala_role_info{role=\"%s\",uuid=\"%s\",version=\"%s\"} 1\n", role_label(role),
                          server->roles[role].uuid.text, server->version);
}

static void put_methods(const ny_server *server, ny_buffer *name, ny_buffer *out) {
    put_help(out, name_in(name, NY_OF_PROCESS, &ny_call_latency_metric), &ny_call_latency_metric);
    const ny_timed_methods *methods = ny_metrics_methods(server->metrics);
    for (const ny_timed_method *method = methods->items; method < methods->items + methods->count; method++) {
        char *labels = ny_format("role=\"%s\",service=\"%s\",method=\"%s\"", role_label(method->role), method->service,
                                 method->method);
        put_histogram(out, ny_buffer_text(name), labels,
                      &(ny_reading){.metric = &ny_call_latency_metric, .histogram = method->latency});
        free(labels);
    }
}

static void put_server(const ny_scrape *scrape, ny_buffer *name, ny_buffer *out) {
    put_identity(scrape->server, out);
    for (ny_metric_group_id group = 0; group <= NY_OF_MASTER; group++) {
        const void *values = ny_server_metrics_of(scrape->server, &scrape->snapshot.server, group);
        for (size_t i = 0; values && i < ny_metric_groups[group].count; i++) {
            ny_reading reading;
            if (!ny_reading_of(&ny_metric_groups[group].metrics[i], values, &reading)) continue;
            put_help(out, name_in(name, group, reading.metric), reading.metric);
            put_reading(out, ny_buffer_text(name), "", &reading);
        }
    }
    put_methods(scrape->server, name, out);
}

static void begin_group(listing *self) {
    const ny_entity *all = self->scrape.snapshot.entities.items;
    self->first = self->next = self->end;
    self->metric = 0;
    while (self->end < self->scrape.snapshot.entities.count && all[self->end].group == all[self->first].group)
        self->end++;
}

/* Goes on with the current metric, until the piece is full. */
static void put_samples(listing *self, ny_buffer *scratch, ny_buffer *out) {
    const ny_entity *all = self->scrape.snapshot.entities.items;
    const ny_metric_group *group = &ny_metric_groups[all[self->first].group];
    const ny_metric *metric = &group->metrics[self->metric];
    const char *name = name_in(scratch, all[self->first].group, metric);
    for (; self->next < self->end && out->size < NY_PIECE_BYTES; self->next++) {
        ny_reading reading;
        if (!ny_reading_of(metric, all[self->next].values, &reading) || reading.text) continue;
        if (!self->has_put_help) put_help(out, name, metric);
        self->has_put_help = true;
        put_reading(out, name, self->labels[self->next], &reading);
    }
    if (self->next < self->end) return;
    self->has_put_help = false;
    self->next = self->first;
    if (++self->metric == group->count) begin_group(self);
}

static bool produce(void *state, ny_buffer *out) {
    listing *self = state;
    ny_buffer scratch = {0};
    if (!self->has_put_server) put_server(&self->scrape, &scratch, out);
    self->has_put_server = true;
    while (self->first < self->end && out->size < NY_PIECE_BYTES) put_samples(self, &scratch, out);
    ny_buffer_free(&scratch);
    return self->first < self->end;
}

ny_code ny_serve_prometheus(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    const char *by = ny_http_parameter(request, "by");
    if (by && strcmp(by, "table") != 0 && strcmp(by, "tablet") != 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "by must be table or tablet, not %s", ny_quote_text(by).text);
    listing *self = ny_scrape_begin(context, sizeof *self);
    ny_snapshot *snapshot = &self->scrape.snapshot;
    if (by && strcmp(by, "table") == 0) ny_snapshot_merge(snapshot, "tablet", "table", "table_name");
    ny_buffer scratch = {0};
    self->labels = (const char **)ny_arena_alloc(&snapshot->arena, snapshot->entities.count * sizeof(char *));
    for (size_t i = 0; i < snapshot->entities.count; i++)
        self->labels[i] = label_entity(&snapshot->entities.items[i], &scratch, &snapshot->arena);
    ny_buffer_free(&scratch);
    begin_group(self);
    reply->content_type = "text/plain; version=0.0.4; charset=utf-8";
    reply->stream = ny_scrape_stream(&self->scrape, produce);
    return NY_OK;
}
