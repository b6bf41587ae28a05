/* /metrics_prometheus as Kudu has it: the entity is part of each name, and histograms are summaries. */
#include <inttypes.h>

#include "web/metrics/metrics.h"

typedef struct {
    ny_scrape scrape;
    size_t next; /* The roles, and then the snapshot's entities. */
} listing;

static void put_quantile(ny_buffer *out, const char *name, const char *unit, const char *quantile, uint64_t value) {
    ny_put_format(out, "%s{unit_type=\"%s\", quantile=\"%s\"} %" PRIu64 "\n", name, unit, quantile, value);
}

static void put_summary(ny_buffer *out, const char *name, const char *unit, const ny_histogram *histogram) {
    ny_distribution all;
    ny_histogram_read(histogram, &all);
    put_quantile(out, name, unit, "0", all.min);
    for (const ny_percentile *each = ny_percentiles; each < ny_percentiles + NY_PERCENTILE_COUNT; each++)
        put_quantile(out, name, unit, each->quantile, ny_distribution_quantile(&all, each->fraction));
    put_quantile(out, name, unit, "1", all.max);
    ny_put_format(out, "%s_sum %" PRIu64 "\n%s_count %" PRIu64 "\n", name, all.sum, name, all.count);
}

static void put_readings(ny_buffer *out, ny_buffer *prefix, const ny_readings *readings) {
    size_t prefix_bytes = prefix->size;
    for (const ny_reading *reading = readings->items; reading < readings->items + readings->count; reading++) {
        if (reading->text) continue;
        const ny_metric *metric = reading->metric;
        prefix->size = prefix_bytes;
        ny_put_text(prefix, reading->name);
        const char *name = ny_buffer_text(prefix);
        ny_put_format(out, "# HELP %s %s\n# TYPE %s %s\n", name, metric->description, name,
                      reading->histogram ? "summary" : ny_metric_kind_name(metric->kind));
        if (reading->histogram) put_summary(out, name, metric->unit, reading->histogram);
        else ny_put_format(out, "%s{unit_type=\"%s\"} %" PRId64 "\n", name, metric->unit, reading->number);
    }
}

/* Directories and consumers are not Kudu's, and their ids make no names. */
static void read_next(const listing *self, ny_buffer *prefix, ny_readings *readings) {
    if (self->next >= NY_SERVER_ROLE_COUNT) {
        const ny_entity *entity = &self->scrape.snapshot.entities.items[self->next - NY_SERVER_ROLE_COUNT];
        if (entity->group != NY_OF_TABLET && entity->group != NY_OF_TABLE) return;
        ny_put_format(prefix, "kudu_%s_%s_", entity->type, entity->id);
        ny_read_entity(entity, readings);
    } else if (self->scrape.server->roles[self->next].is_played) {
        ny_put_text(prefix, self->next == NY_MASTER_ROLE ? "kudu_master_" : "kudu_tserver_");
        ny_read_role(&self->scrape, (ny_server_role)self->next, readings);
    }
}

static bool produce(void *state, ny_buffer *out) {
    listing *self = state;
    size_t end = NY_SERVER_ROLE_COUNT + self->scrape.snapshot.entities.count;
    ny_buffer prefix = {0};
    ny_readings readings = {0};
    for (; self->next < end && out->size < NY_PIECE_BYTES; self->next++) {
        prefix.size = readings.count = 0;
        read_next(self, &prefix, &readings);
        if (readings.count > 0) put_readings(out, &prefix, &readings);
    }
    free(readings.items);
    ny_buffer_free(&prefix);
    return self->next < end;
}

ny_code ny_serve_kudu_prometheus(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    (void)request, (void)status;
    reply->stream = ny_scrape_stream(ny_scrape_begin(context, sizeof(listing)), produce);
    return NY_OK;
}
