#include "runtime/metrics.h"

#define DEFINE(name, kind, unit, level, traits, description)                                                           \
    {#name, unit, description, NY_METRIC_##kind, NY_METRIC_##level, traits, offsetof(VALUES, name)},

#define VALUES ny_process_metrics
static const ny_metric of_process[] = {NY_PROCESS_METRICS(DEFINE)};
#undef VALUES
#define VALUES ny_tablet_server_metrics
static const ny_metric of_tablet_server[] = {NY_TABLET_SERVER_METRICS(DEFINE)};
#undef VALUES
#define VALUES ny_master_metrics
static const ny_metric of_master[] = {NY_MASTER_METRICS(DEFINE)};
#undef VALUES
#define VALUES ny_tablet_metrics
static const ny_metric of_tablet[] = {NY_TABLET_METRICS(DEFINE)};
#undef VALUES
#define VALUES ny_table_metrics
static const ny_metric of_table[] = {NY_TABLE_METRICS(DEFINE)};
#undef VALUES
#define VALUES ny_directory_metrics
static const ny_metric of_directory[] = {NY_DIRECTORY_METRICS(DEFINE)};
#undef VALUES
#define VALUES ny_consumer_metrics
static const ny_metric of_consumer[] = {NY_CONSUMER_METRICS(DEFINE)};

#define GROUP(name, entity)                                                                                            \
    { #name, entity, of_##name, NY_COUNT(of_##name), sizeof(ny_##name##_metrics) }
const ny_metric_group ny_metric_groups[] = {
    [NY_OF_PROCESS] = GROUP(process, "server"),     [NY_OF_TABLET_SERVER] = GROUP(tablet_server, "server"),
    [NY_OF_MASTER] = GROUP(master, "server"),       [NY_OF_TABLET] = GROUP(tablet, "tablet"),
    [NY_OF_TABLE] = GROUP(table, "table"),          [NY_OF_DIRECTORY] = GROUP(directory, "directory"),
    [NY_OF_CONSUMER] = GROUP(consumer, "consumer"),
};

const ny_metric ny_call_latency_metric = {.name = "handler_latency_",
                                          .unit = "microseconds",
                                          .description = "From the arrival of a call to its answer, with all its waits",
                                          .kind = NY_METRIC_HISTOGRAM,
                                          .level = NY_METRIC_INFO};

static const void *field_of(const ny_metric *metric, const void *values) {
    return (const char *)values + metric->offset;
}

static bool is_number(const ny_metric *metric) {
    return metric->kind == NY_METRIC_COUNTER || metric->kind == NY_METRIC_GAUGE;
}

int64_t ny_metric_number(const ny_metric *metric, const void *values) {
    return *(const int64_t *)field_of(metric, values);
}

const ny_histogram *ny_metric_histogram(const ny_metric *metric, const void *values) {
    return *(const ny_metric_HISTOGRAM *)field_of(metric, values);
}

const char *ny_metric_text(const ny_metric *metric, const void *values) {
    return *(const ny_metric_TEXT *)field_of(metric, values);
}

bool ny_metric_is_known(const ny_metric *metric, const void *values) {
    if (is_number(metric)) return ny_metric_number(metric, values) != NY_METRIC_UNKNOWN;
    if (metric->kind == NY_METRIC_TEXT) return ny_metric_text(metric, values) != NULL;
    return ny_metric_histogram(metric, values) != NULL;
}

void ny_metrics_merge(ny_metric_group_id group, void *total, const void *values) {
    for (size_t i = 0; i < ny_metric_groups[group].count; i++) {
        const ny_metric *metric = &ny_metric_groups[group].metrics[i];
        void *field = (char *)total + metric->offset;
        if (!is_number(metric)) {
            memset(field, 0, sizeof(void *));
            continue;
        }
        int64_t *sum = field, value = ny_metric_number(metric, values);
        bool takes_max = metric->traits & NY_METRIC_MAX || *sum == NY_METRIC_UNKNOWN || value == NY_METRIC_UNKNOWN;
        *sum = takes_max ? NY_MAX(*sum, value) : *sum + value;
    }
}

const char *ny_metric_kind_name(ny_metric_kind kind) {
    if (kind == NY_METRIC_HISTOGRAM) return "histogram";
    return kind == NY_METRIC_COUNTER ? "counter" : "gauge";
}

const char *ny_metric_level_name(ny_metric_level level) {
    static const char *const names[] = {
        [NY_METRIC_DEBUG] = "debug", [NY_METRIC_INFO] = "info", [NY_METRIC_WARN] = "warn"};
    return names[level];
}
