/* Samples the metrics at each step. Steps end at multiples of their length, so that all servers' line up. */
#include "service/metrics/history.h"

#include <math.h>

enum { MICROS_PER_SEC = 1000000, SERVER_BYTES_MAX = 2 << 20, TABLES_BYTES_MAX = 4 << 20 };
enum { STEPS_BETWEEN_WALKS = 60 }; /* While nothing happens to any tablet. */

const ny_histogram_field ny_histogram_fields[] = {{"rate", 0},     {"mean", 0},       {"p50", 0.5},
                                                  {"p75", 0.75},   {"p95", 0.95},     {"p99", 0.99},
                                                  {"p999", 0.999}, {"p9999", 0.9999}, {"max", 1}};

static void fill_with_none(float *values, size_t count) {
    for (size_t i = 0; i < count; i++) values[i] = NAN;
}

static void set(ny_history_state *self, uint32_t column, double value) {
    ny_timeline_set(&self->of_server, 0, self->values, column, (float)value);
}

static void sample_histogram(ny_history_state *self, ny_history_source *source, double seconds) {
    const ny_histogram *histogram =
        source->values ? ny_metric_histogram(source->metric, source->values) : source->latency;
    ny_distribution recent;
    recent.count = 0;
    if (histogram->buckets) {
        if (!source->last_distribution) source->last_distribution = NY_NEW(ny_distribution);
        ny_histogram_read(histogram, &recent);
        ny_distribution whole = recent;
        ny_distribution_subtract(&recent, source->last_distribution);
        *source->last_distribution = whole;
    }
    set(self, source->column + NY_FIELD_RATE, (double)recent.count / seconds);
    set(self, source->column + NY_FIELD_MEAN, recent.count ? (double)recent.sum / (double)recent.count : NAN);
    for (uint32_t i = NY_FIRST_QUANTILE_FIELD; i < NY_FIELD_COUNT; i++)
        set(self, source->column + i,
            recent.count ? (double)ny_distribution_quantile(&recent, ny_histogram_fields[i].quantile) : NAN);
}

/* A counter falls when a replica leaves. */
static double value_of(const ny_metric *metric, int64_t now, int64_t before, double seconds) {
    return metric->kind == NY_METRIC_COUNTER ? (double)NY_MAX(now - before, 0) / seconds : (double)now;
}

static void sample_sources(ny_history_state *self, double seconds) {
    set(self, NY_UP_COLUMN, 1);
    for (size_t i = 0; i < self->sources.count; i++) {
        ny_history_source *source = &self->sources.items[i];
        if (source->metric->kind == NY_METRIC_HISTOGRAM) {
            sample_histogram(self, source, seconds);
            continue;
        }
        int64_t number = ny_metric_number(source->metric, source->values);
        set(self, source->column, value_of(source->metric, number, source->last_count, seconds));
        source->last_count = number;
    }
}

static void add_replica(void *context, const ny_id *tablet_id, const ny_table *table, uint32_t number,
                        const ny_tablet_metrics *metrics) {
    (void)tablet_id, (void)number;
    ny_history_state *self = context;
    if (!table || table->dropped_micros) return;
    ny_table_history *history = ny_id_map_find(&self->tables, &table->id);
    if (!history) {
        history = NY_NEW(ny_table_history);
        *history = (ny_table_history){.id = table->id, .row = self->row_count++};
        fill_with_none(history->values, NY_TABLET_COLUMNS);
        ny_id_map_add(&self->tables, history);
    }
    if (!history->is_seen && (!history->name || strcmp(history->name, table->name) != 0)) {
        free(history->name);
        history->name = ny_strdup(table->name);
    }
    history->is_seen = true;
    ny_metrics_merge(NY_OF_TABLET, &history->sums, metrics);
}

/* Adds to the totals too. True if it may differ at the next step, even if nothing more happens. */
static bool sample_table(ny_history_state *self, ny_table_history *table, double seconds, double *totals) {
    const ny_tablet_metrics *sums = &table->sums;
    bool is_restless = sums->all_transactions_inflight || sums->tablet_active_scanners || sums->replica_lag_entries;
    for (uint32_t i = 0; i < NY_TABLET_COLUMNS; i++) {
        const ny_metric *metric = &ny_metric_groups[NY_OF_TABLET].metrics[i];
        if (metric->kind == NY_METRIC_TEXT) continue;
        double value =
            value_of(metric, ny_metric_number(metric, sums), ny_metric_number(metric, &table->last_sums), seconds);
        ny_timeline_set(&self->of_tables, table->row, table->values, i, (float)value);
        totals[i] = metric->traits & NY_METRIC_MAX ? NY_MAX(totals[i], value) : totals[i] + value;
        is_restless |= metric->kind == NY_METRIC_COUNTER && value > 0;
    }
    table->last_sums = table->sums;
    table->sums = (ny_tablet_metrics){0};
    table->is_seen = false;
    return is_restless;
}

static void free_table(ny_table_history *table) {
    free(table->name);
    free(table);
}

static void walk(ny_history_state *self, double seconds) {
    const ny_server *server = self->metrics->server;
    ny_node_measure_replicas(server->node, add_replica, self, &self->server.tablet_server);
    self->catalog = ny_survey_catalog(server, &self->server.master, NULL);
    double totals[NY_TABLET_COLUMNS] = {0};
    bool is_restless = self->server.master.tablets_unavailable > 0;
    for (size_t i = self->tables.count; i-- > 0;) {
        ny_table_history *table = self->tables.items[i];
        if (table->is_seen) {
            is_restless |= sample_table(self, table, seconds, totals);
            continue;
        }
        ny_id_map_remove(&self->tables, table);
        free_table(table);
    }
    for (uint32_t i = 0; server->roles[NY_TABLET_SERVER_ROLE].is_played && i < NY_TABLET_COLUMNS; i++)
        set(self, i, totals[i]);
    self->steps_until_walk = is_restless ? 0 : STEPS_BETWEEN_WALKS;
}

static void sample(ny_history_state *self, int64_t step) {
    const ny_server *server = self->metrics->server;
    uint64_t now = ny_os_monotonic_micros(server->os), activity = ny_measure_server(self->metrics, &self->server);
    double seconds = (double)NY_MAX(now - self->last_micros, 1) / MICROS_PER_SEC;
    if (activity != self->activity || self->steps_until_walk-- == 0) walk(self, seconds);
    self->server.master.consumer_lag_seconds = ny_consumer_lag_seconds(server, self->catalog.slowest_consumer_micros);
    sample_sources(self, seconds);
    ny_timeline_end_step(&self->of_server, step);
    ny_timeline_end_step(&self->of_tables, step);
    self->activity = activity;
    self->last_micros = now;
    self->last_step = step;
}

static void wait_for_next_step(const ny_history_state *self) {
    int64_t step_ms = self->step_sec * 1000, now_ms = NY_MAX(ny_os_wall_micros(self->metrics->server->os), 0) / 1000;
    ny_timer_start(self->timer, (uint64_t)(step_ms - now_ms % step_ms) + 1);
}

static void on_timer(void *context) {
    ny_history_state *self = context;
    int64_t step = ny_os_wall_micros(self->metrics->server->os) / MICROS_PER_SEC / self->step_sec;
    ny_mutex_lock(&self->mutex);
    if (!self->is_stopped && step != self->last_step && ny_metrics_are_on()) sample(self, step);
    if (!self->is_stopped) wait_for_next_step(self);
    ny_mutex_unlock(&self->mutex);
}

static void add_source(ny_history_state *self, ny_history_source source) {
    source.column = (uint32_t)self->column_count;
    self->column_count += source.metric->kind == NY_METRIC_HISTOGRAM ? NY_FIELD_COUNT : 1;
    NY_PUSH(self->sources, source);
}

static void list_sources(ny_history_state *self) {
    const ny_server *server = self->metrics->server;
    (void)ny_measure_server(self->metrics, &self->server);
    self->column_count = NY_UP_COLUMN + 1;
    for (ny_metric_group_id group = 0; group <= NY_OF_MASTER; group++) {
        const void *values = ny_server_metrics_of(server, &self->server, group);
        for (size_t i = 0; values && i < ny_metric_groups[group].count; i++) {
            const ny_metric *metric = &ny_metric_groups[group].metrics[i];
            if (ny_history_find_metric(metric->name) != metric) continue;
            ny_history_source source = {.name = metric->name, .metric = metric, .values = values};
            if (metric->kind == NY_METRIC_COUNTER) source.last_count = ny_metric_number(metric, values);
            add_source(self, source);
        }
    }
    for (size_t i = 0; i < self->metrics->methods.count; i++) {
        const ny_timed_method *method = &self->metrics->methods.items[i];
        add_source(self, (ny_history_source){
                             .name = method->name, .metric = &ny_call_latency_metric, .latency = method->latency});
    }
}

ny_history_state *ny_history_start(const ny_metrics *metrics) {
    const ny_server *server = metrics->server;
    if (server->flags->metrics_history_step_sec == 0) return NULL;
    ny_history_state *self = NY_NEW(ny_history_state);
    *self = (ny_history_state){.metrics = metrics,
                               .step_sec = server->flags->metrics_history_step_sec,
                               .last_micros = ny_os_monotonic_micros(server->os),
                               .of_server.bytes_max = SERVER_BYTES_MAX,
                               .of_tables.bytes_max = TABLES_BYTES_MAX};
    ny_mutex_init(&self->mutex);
    list_sources(self);
    self->values = NY_NEW_ARRAY(float, self->column_count);
    fill_with_none(self->values, self->column_count);
    self->timer = ny_timer_create(server->timer_loop, on_timer, self);
    wait_for_next_step(self);
    return self;
}

void ny_history_stop(ny_history_state *history) {
    ny_mutex_lock(&history->mutex);
    history->is_stopped = true;
    ny_mutex_unlock(&history->mutex);
}

void ny_history_state_free(ny_history_state *history) {
    for (size_t i = 0; i < history->sources.count; i++) free(history->sources.items[i].last_distribution);
    for (size_t i = 0; i < history->tables.count; i++) free_table(history->tables.items[i]);
    ny_id_map_free(&history->tables);
    ny_timeline_free(&history->of_server);
    ny_timeline_free(&history->of_tables);
    ny_mutex_destroy(&history->mutex);
    free(history->sources.items);
    free(history->values);
    free(history);
}
