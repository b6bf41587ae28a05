/* /metrics, in Kudu's shape and with its parameters. */
#include <strings.h>

#include "base/list.h"
#include "web/json.h"
#include "web/metrics/metrics.h"

enum { LIST_ITEMS_MAX = 256, METRICS_MAX = 64 };

typedef struct {
    const char **items;
    size_t count;
} text_list;

typedef struct {
    ny_scrape scrape;
    text_list metrics, types, ids, attributes;
    ny_metric_level level;
    bool has_attributes, has_schema, has_buckets;
    uint64_t wanted[NY_METRIC_GROUP_COUNT]; /* A bit for each metric, so that names are matched once. */
    size_t next;                            /* The roles, and then the snapshot's entities. */
    ny_json_writer json;
} listing;
_Static_assert(sizeof(ny_process_metrics) <= METRICS_MAX * sizeof(int64_t), "the largest group fits a mask");

static ny_code read_list(const ny_http_request *request, const char *name, ny_arena *arena, text_list *out,
                         ny_status *status) {
    const char *list = ny_http_parameter(request, name);
    *out = (text_list){.items = (const char **)ny_arena_alloc(arena, LIST_ITEMS_MAX * sizeof(char *))};
    for (ny_slice item; list && ny_list_next(&list, ",", &item);) {
        if (out->count == LIST_ITEMS_MAX)
            return ny_fail(status, NY_INVALID_ARGUMENT, "%s has more than %d items", name, LIST_ITEMS_MAX);
        out->items[out->count++] = ny_arena_text(arena, item.data, item.size);
    }
    return NY_OK;
}

static bool is_set(const ny_http_request *request, const char *name) {
    static const char *const yes[] = {"1", "t", "true", "y", "yes"};
    const char *value = ny_http_parameter(request, name);
    for (size_t i = 0; value && i < NY_COUNT(yes); i++)
        if (strcasecmp(value, yes[i]) == 0) return true;
    return false;
}

static bool lets_through(const text_list *filter, const char *text) {
    for (size_t i = 0; i < filter->count; i++)
        if (strcasestr(text, filter->items[i])) return true;
    return filter->count == 0;
}

static bool wants_entity(const listing *self, const ny_entity *entity) {
    if (!lets_through(&self->types, entity->type) || !lets_through(&self->ids, entity->id)) return false;
    for (size_t i = 0; i < self->attributes.count; i += 2) {
        const char *value = ny_entity_attribute(entity, self->attributes.items[i]);
        if (value && strcasestr(value, self->attributes.items[i + 1])) return true;
    }
    return self->attributes.count == 0;
}

static bool wants_metric(const listing *self, const char *name, const ny_metric *metric) {
    return metric->level >= self->level && lets_through(&self->metrics, name);
}

static bool wants_reading(const listing *self, const ny_entity *entity, const ny_reading *reading) {
    if (!entity->values || entity->merged_count) return wants_metric(self, reading->name, reading->metric);
    return self->wanted[entity->group] >> (reading->metric - ny_metric_groups[entity->group].metrics) & 1;
}

static void put_schema(ny_json_writer *json, const ny_reading *reading) {
    const ny_metric *metric = reading->metric;
    char *label = ny_strdup(reading->name);
    for (char *gap = strchr(label, '_'); gap; gap = strchr(gap, '_')) *gap = ' ';
    ny_json_write_text(json, "label", label);
    free(label);
    ny_json_write_text(json, "type", ny_metric_kind_name(metric->kind));
    ny_json_write_text(json, "unit", metric->unit);
    ny_json_write_text(json, "description", metric->description);
    ny_json_write_text(json, "level", ny_metric_level_name(metric->level));
    if (!reading->histogram) return;
    ny_json_write_integer(json, "max_trackable_value", NY_HISTOGRAM_VALUE_MAX);
    ny_json_write_integer(json, "num_significant_digits", 2);
}

static void put_buckets(ny_json_writer *json, const char *key, const ny_distribution *all, bool puts_counts) {
    ny_json_open(json, key, '[');
    for (size_t i = 0; i < NY_BUCKET_COUNT; i++)
        if (all->buckets[i])
            ny_json_write_integer(json, NULL, (int64_t)(puts_counts ? all->buckets[i] : ny_bucket_middle(i)));
    ny_json_close(json, ']');
}

static void put_histogram(ny_json_writer *json, const ny_histogram *histogram, bool has_buckets) {
    ny_distribution all;
    ny_histogram_read(histogram, &all);
    ny_json_write_integer(json, "total_count", (int64_t)all.count);
    ny_json_write_integer(json, "min", (int64_t)all.min);
    ny_json_write_real(json, "mean", all.count ? (double)all.sum / (double)all.count : 0);
    for (const ny_percentile *each = ny_percentiles; each < ny_percentiles + NY_PERCENTILE_COUNT; each++)
        ny_json_write_integer(json, each->kudu_name, (int64_t)ny_distribution_quantile(&all, each->fraction));
    ny_json_write_integer(json, "max", (int64_t)all.max);
    ny_json_write_integer(json, "total_sum", (int64_t)all.sum);
    ny_json_write_integer(json, "last", (int64_t)all.last);
    if (!has_buckets || all.count == 0) return;
    put_buckets(json, "values", &all, false);
    put_buckets(json, "counts", &all, true);
}

static void put_reading(listing *self, const ny_reading *reading) {
    ny_json_writer *json = &self->json;
    ny_json_open(json, NULL, '{');
    ny_json_write_text(json, "name", reading->name);
    if (self->has_schema) put_schema(json, reading);
    if (reading->histogram) put_histogram(json, reading->histogram, self->has_buckets);
    else if (reading->text) ny_json_write_text(json, "value", reading->text);
    else ny_json_write_integer(json, "value", reading->number);
    ny_json_close(json, '}');
}

/* An entity of which no metric is wanted is left out. */
static void put_entity(listing *self, const ny_entity *entity, ny_readings *readings) {
    size_t count = 0;
    for (size_t i = 0; i < readings->count; i++)
        if (wants_reading(self, entity, &readings->items[i])) readings->items[count++] = readings->items[i];
    if (count == 0) return;
    ny_json_writer *json = &self->json;
    ny_json_open(json, NULL, '{');
    ny_json_write_text(json, "type", entity->type);
    ny_json_write_text(json, "id", entity->id);
    if (self->has_attributes) {
        ny_json_open(json, "attributes", '{');
        for (size_t i = 0; i < NY_ATTRIBUTES_MAX && entity->attributes[i].name; i++)
            ny_json_write_text(json, entity->attributes[i].name, entity->attributes[i].value);
        ny_json_close(json, '}');
    }
    ny_json_open(json, "metrics", '[');
    for (size_t i = 0; i < count; i++) put_reading(self, &readings->items[i]);
    ny_json_close(json, ']');
    ny_json_close(json, '}');
}

static void put_role(listing *self, ny_server_role role, ny_readings *readings) {
    const ny_server_identity *identity = &self->scrape.server->roles[role];
    ny_entity entity = {.type = "server",
                        .id = role == NY_MASTER_ROLE ? "kudu.master" : "kudu.tabletserver",
                        .attributes = {{"hostname", self->scrape.snapshot.hostname}, {"uuid", identity->uuid.text}}};
    if (!identity->is_played || !wants_entity(self, &entity)) return;
    ny_read_role(&self->scrape, role, readings);
    put_entity(self, &entity, readings);
}

static bool produce(void *state, ny_buffer *out) {
    listing *self = state;
    const ny_snapshot *snapshot = &self->scrape.snapshot;
    size_t end = NY_SERVER_ROLE_COUNT + snapshot->entities.count;
    ny_readings readings = {0};
    self->json.out = out;
    if (self->next == 0) ny_json_open(&self->json, NULL, '[');
    for (; self->next < end && out->size < NY_PIECE_BYTES; self->next++) {
        readings.count = 0;
        if (self->next < NY_SERVER_ROLE_COUNT) {
            put_role(self, (ny_server_role)self->next, &readings);
            continue;
        }
        const ny_entity *entity = &snapshot->entities.items[self->next - NY_SERVER_ROLE_COUNT];
        ny_read_entity(entity, &readings);
        put_entity(self, entity, &readings);
    }
    free(readings.items);
    if (self->next == end) ny_json_close(&self->json, ']');
    return self->next < end;
}

static ny_code read_filters(listing *self, const ny_http_request *request, ny_status *status) {
    ny_arena *arena = &self->scrape.snapshot.arena;
    ny_code code = read_list(request, "metrics", arena, &self->metrics, status);
    if (code == NY_OK) code = read_list(request, "types", arena, &self->types, status);
    if (code == NY_OK) code = read_list(request, "ids", arena, &self->ids, status);
    if (code == NY_OK) code = read_list(request, "attributes", arena, &self->attributes, status);
    if (code != NY_OK) return code;
    if (self->attributes.count % 2 != 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "attributes must be pairs: NAME,VALUE,...");
    const char *level = ny_http_parameter(request, "level");
    for (int each = NY_METRIC_WARN; level && each >= NY_METRIC_DEBUG; each--)
        if (strcasestr(ny_metric_level_name((ny_metric_level)each), level)) self->level = (ny_metric_level)each;
    for (ny_metric_group_id group = 0; group < NY_METRIC_GROUP_COUNT; group++)
        for (size_t i = 0; i < ny_metric_groups[group].count; i++) {
            const ny_metric *metric = &ny_metric_groups[group].metrics[i];
            self->wanted[group] |= (uint64_t)wants_metric(self, metric->name, metric) << i;
        }
    return NY_OK;
}

static void drop_unwanted_entities(listing *self) {
    ny_snapshot *snapshot = &self->scrape.snapshot;
    size_t count = 0;
    for (size_t i = 0; i < snapshot->entities.count; i++)
        if (wants_entity(self, &snapshot->entities.items[i]))
            snapshot->entities.items[count++] = snapshot->entities.items[i];
    snapshot->entities.count = count;
}

/* A rule is TYPE|NEW_TYPE|ATTRIBUTE. As in Kudu, any other is ignored, and with one no entity shows its attributes. */
static ny_code merge(listing *self, const ny_http_request *request, ny_status *status) {
    ny_snapshot *snapshot = &self->scrape.snapshot;
    text_list rules;
    ny_code code = read_list(request, "merge_rules", &snapshot->arena, &rules, status);
    for (size_t i = 0; code == NY_OK && i < rules.count; i++) {
        char *type = (char *)rules.items[i], *new_type = strchr(type, '|');
        char *attribute = new_type ? strchr(new_type + 1, '|') : NULL;
        if (!attribute || strchr(attribute + 1, '|')) continue;
        *new_type++ = *attribute++ = '\0';
        ny_snapshot_merge(snapshot, type, new_type, attribute);
        self->has_attributes = false;
    }
    return code;
}

ny_code ny_serve_kudu_json(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    listing *self = ny_scrape_begin(context, sizeof *self);
    reply->stream = ny_scrape_stream(&self->scrape, produce);
    reply->content_type = NY_HTTP_JSON;
    self->json.is_compact = is_set(request, "compact");
    self->has_schema = is_set(request, "include_schema");
    self->has_buckets = is_set(request, "include_raw_histograms");
    self->has_attributes = true;
    ny_code code = read_filters(self, request, status);
    if (code != NY_OK) return code;
    drop_unwanted_entities(self);
    return merge(self, request, status);
}
