/* The topics that give history: "own-history" of one server, "history" of all, and "metric-definitions". */
#include <math.h>

#include "column/format.h"
#include "service/facts/topics.h"
#include "service/metrics/history.h"

enum { SERIES_MAX = 64, NAME_BYTES_MAX = 200, USUAL_SECONDS = 900 };
enum { SETTLE_MICROS = 300 * 1000 }; /* By then every server has taken the step. */

typedef struct {
    char name[NAME_BYTES_MAX], metric_name[NAME_BYTES_MAX];
    const ny_metric *metric; /* NULL for `up`. */
    uint32_t field;
} series;

typedef struct {
    series items[SERIES_MAX];
    size_t count;
} series_list;

const ny_metric *ny_history_find_metric(const char *name) {
    for (ny_metric_group_id group = 0; group <= NY_OF_TABLET; group++)
        for (size_t i = 0; i < ny_metric_groups[group].count; i++) {
            const ny_metric *metric = &ny_metric_groups[group].metrics[i];
            if (metric->kind != NY_METRIC_TEXT && strcmp(metric->name, name) == 0) return metric;
        }
    /* Another server may have methods that this one lacks. */
    const char *prefix = ny_call_latency_metric.name;
    return strncmp(name, prefix, strlen(prefix)) == 0 ? &ny_call_latency_metric : NULL;
}

static ny_code parse_series(ny_slice text, series *out, ny_status *status) {
    *out = (series){0};
    if (text.size < NAME_BYTES_MAX) memcpy(out->name, text.data, text.size);
    size_t size = strcspn(out->name, ".");
    memcpy(out->metric_name, out->name, size);
    if (strcmp(out->name, "up") == 0) return NY_OK;
    out->metric = ny_history_find_metric(out->metric_name);
    if (!out->metric) return ny_fail(status, NY_INVALID_ARGUMENT, "there is no metric %s", ny_quote(text).text);
    bool has_field = out->name[size] != '\0';
    if (out->metric->kind != NY_METRIC_HISTOGRAM)
        return has_field ? ny_fail(status, NY_INVALID_ARGUMENT, "%s is no histogram", out->metric_name) : NY_OK;
    for (; has_field && out->field < NY_FIELD_COUNT; out->field++)
        if (strcmp(ny_histogram_fields[out->field].name, out->name + size + 1) == 0) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "%s must end in .rate, .mean, .p50, .p75, .p95, .p99, .p999, .p9999 or .max", ny_quote(text).text);
}

static ny_code parse_list(const json_t *arguments, series_list *out, ny_status *status) {
    out->count = 0;
    for (const char *list = ny_json_get_text(arguments, "series"); *list; list += *list == ',') {
        size_t size = strcspn(list, ",");
        if (out->count == SERIES_MAX)
            return ny_fail(status, NY_INVALID_ARGUMENT, "ask for %d series at most", SERIES_MAX);
        if (parse_series((ny_slice){(const uint8_t *)list, size}, &out->items[out->count++], status) != NY_OK)
            return status->code;
        list += size;
    }
    return out->count > 0 ? NY_OK : ny_fail(status, NY_INVALID_ARGUMENT, "give series=NAME,...");
}

static bool is_of_tablets(const series *wanted, uint32_t *column) {
    for (*column = 0; *column < NY_TABLET_COLUMNS; ++*column)
        if (&ny_metric_groups[NY_OF_TABLET].metrics[*column] == wanted->metric) return true;
    return false;
}

static bool find_column(const ny_history_state *history, const series *wanted, uint32_t *column) {
    if (is_of_tablets(wanted, column)) return true;
    *column = NY_UP_COLUMN;
    for (size_t i = 0; wanted->metric && i < history->sources.count; i++) {
        if (strcmp(history->sources.items[i].name, wanted->metric_name) != 0) continue;
        *column = history->sources.items[i].column + wanted->field;
        return true;
    }
    return !wanted->metric;
}

static const ny_table_history *find_table(const ny_history_state *history, const char *name_or_id) {
    const ny_table_history *by_id = NULL;
    for (size_t i = 0; i < history->tables.count; i++) {
        const ny_table_history *table = history->tables.items[i];
        if (strcmp(table->name, name_or_id) == 0) return table;
        if (strcmp(table->id.text, name_or_id) == 0) by_id = table;
    }
    return by_id;
}

/* The series that come from one row. */
typedef struct {
    uint32_t columns[SERIES_MAX];
    const char *names[SERIES_MAX];
    size_t count;
    float *points;
} selection;

static void put_selection(const selection *chosen, size_t step_count, json_t *out) {
    for (size_t i = 0; chosen->points && i < chosen->count; i++) {
        json_t *points = json_array();
        for (const float *point = chosen->points + i * step_count; json_array_size(points) < step_count; point++)
            json_array_append_new(points, isnan(*point)              ? json_null()
                                          : *point == truncf(*point) ? json_integer((json_int_t)*point)
                                                                     : json_real(*point));
        json_object_set_new(out, chosen->names[i], points);
    }
    free(chosen->points);
}

static void read_history(ny_history_state *history, const series_list *list, const char *table_name, int64_t first,
                         size_t step_count, json_t *out) {
    selection of_server = {0}, of_table = {0};
    for (const series *wanted = list->items; wanted < list->items + list->count; wanted++) {
        uint32_t column = 0;
        selection *chosen = table_name[0] && is_of_tablets(wanted, &column) ? &of_table : &of_server;
        if (!find_column(history, wanted, &column)) continue;
        chosen->columns[chosen->count] = column;
        chosen->names[chosen->count++] = wanted->name;
    }
    of_server.points = NY_NEW_ARRAY(float, of_server.count *step_count);
    ny_mutex_lock(&history->mutex);
    ny_timeline_read(&history->of_server, 0, history->values, history->column_count, of_server.columns, of_server.count,
                     first, step_count, of_server.points);
    const ny_table_history *table = of_table.count ? find_table(history, table_name) : NULL;
    if (table) {
        of_table.points = NY_NEW_ARRAY(float, of_table.count *step_count);
        ny_timeline_read(&history->of_tables, table->row, table->values, NY_TABLET_COLUMNS, of_table.columns,
                         of_table.count, first, step_count, of_table.points);
    }
    ny_mutex_unlock(&history->mutex);
    put_selection(&of_server, step_count, out);
    put_selection(&of_table, step_count, out);
}

/* Leaves out the series that it does not have. */
ny_code ny_describe_own_history(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    ny_history_state *history = server->metrics->history;
    if (!history || (uint64_t)history->step_sec != ny_json_get_count(arguments, "step_sec"))
        return ny_fail(status, NY_NOT_SUPPORTED, "it has another --metrics_history_step_sec");
    uint64_t first = ny_json_get_count(arguments, "first_step"),
             step_count = ny_json_get_count(arguments, "step_count");
    if (step_count > NY_TIMELINE_STEPS || first > INT64_MAX / 2)
        return ny_fail(status, NY_INVALID_ARGUMENT, "there are no such steps");
    series_list list;
    ny_code code = parse_list(arguments, &list, status);
    if (code == NY_OK)
        read_history(history, &list, ny_json_get_text(arguments, "table"), (int64_t)first, step_count, out);
    return code;
}

/* What each server is asked. */
static ny_code plan_question(const ny_server *server, const json_t *arguments, json_t *question, ny_status *status) {
    const char *text = ny_json_get_text(arguments, "seconds");
    char *end = NULL;
    int64_t seconds = text[0] ? strtoll(text, &end, 10) : USUAL_SECONDS,
            step_sec = server->flags->metrics_history_step_sec;
    if (seconds < 1 || (end && *end))
        return ny_fail(status, NY_INVALID_ARGUMENT, "seconds must be a number above 0, not %s",
                       ny_quote_text(text).text);
    if (step_sec == 0) return ny_fail(status, NY_NOT_FOUND, "no history is kept: --metrics_history_step_sec is 0");
    int64_t last = (ny_os_wall_micros(server->os) - SETTLE_MICROS) / 1000000 / step_sec;
    int64_t step_count = NY_MIN(NY_MAX(seconds / step_sec, 1), NY_TIMELINE_STEPS);
    ny_json_set_text(question, "series", ny_json_get_text(arguments, "series"));
    ny_json_set_text(question, "table", ny_json_get_text(arguments, "table"));
    ny_json_set_count(question, "step_sec", (uint64_t)step_sec);
    ny_json_set_count(question, "first_step", (uint64_t)NY_MAX(last + 1 - step_count, 0));
    ny_json_set_count(question, "step_count", (uint64_t)step_count);
    return NY_OK;
}

static json_t *add_server(const json_t *server, json_t *rows) {
    json_t *row = ny_json_add_row(rows);
    ny_json_set_text(row, "id", ny_json_get_text(server, "id"));
    ny_json_set_text(row, "name", ny_json_get_text(server, "name"));
    ny_json_set_flag(row, "is_master", ny_json_get_text(server, "master_address")[0]);
    ny_json_set_flag(row, "is_tablet_server", ny_json_get_text(server, "tablet_server_address")[0]);
    return row;
}

/* Takes the answer's facts. */
static void set_answer(json_t *row, const series_list *list, size_t step_count, ny_facts_question *answer) {
    json_t *all = json_object(), *nothing = json_array();
    while (json_array_size(nothing) < step_count) json_array_append_new(nothing, json_null());
    for (size_t i = 0; i < list->count; i++) {
        json_t *points = json_object_get(answer->facts, list->items[i].name);
        json_object_set(all, list->items[i].name, json_array_size(points) == step_count ? points : nothing);
    }
    ny_json_set_text(row, "error", answer->facts ? NULL : answer->status.message);
    json_object_set_new(row, "series", all);
    json_decref(nothing);
    json_decref(answer->facts);
}

static void ask_servers(const ny_server *self, const json_t *servers, const char *only_id, const series_list *list,
                        const json_t *question, json_t *rows) {
    size_t step_count = ny_json_get_count(question, "step_count");
    NY_ARRAY(ny_facts_question) asked = {0};
    NY_ARRAY(json_t *) asked_rows = {0};
    for (size_t i = 0; i < json_array_size(servers); i++) {
        const json_t *server = json_array_get(servers, i);
        const char *id = ny_json_get_text(server, "id");
        if (only_id[0] && strcmp(id, only_id) != 0) continue;
        json_t *row = add_server(server, rows);
        ny_facts_question answer = {0};
        if (strcmp(id, ny_node_server_id(self->node).text) == 0) {
            answer.status.code = ny_facts_get(self, "own-history", question, &answer.facts, &answer.status);
        } else if (!ny_json_get_flag(server, "is_up") && !ny_json_get_flag(server, "is_stale")) {
            ny_status_set(&answer.status, NY_NETWORK_ERROR, "it is down");
        } else if (ny_address_parse(ny_json_get_text(server, "name"), 0, &answer.address, &answer.status) == NY_OK) {
            NY_PUSH(asked, answer);
            NY_PUSH(asked_rows, row);
            continue;
        }
        set_answer(row, list, step_count, &answer);
    }
    ny_facts_ask_all(ny_facts_client(self), "own-history", question, asked.items, asked.count);
    for (size_t i = 0; i < asked.count; i++) set_answer(asked_rows.items[i], list, step_count, &asked.items[i]);
    free((void *)asked_rows.items);
    free(asked.items);
}

static void set_times(const json_t *question, json_t *out) {
    uint64_t step_sec = ny_json_get_count(question, "step_sec"), first = ny_json_get_count(question, "first_step");
    ny_json_set_count(out, "step_sec", step_sec);
    json_t *times = ny_json_add_array(out, "times");
    for (uint64_t i = 0; i < ny_json_get_count(question, "step_count"); i++)
        json_array_append_new(times, json_integer(((json_int_t)first + (json_int_t)i) * (json_int_t)step_sec));
}

ny_code ny_describe_history(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    series_list list;
    json_t *question = json_object();
    ny_code code = parse_list(arguments, &list, status);
    if (code == NY_OK) code = plan_question(server, arguments, question, status);
    json_t *servers = code == NY_OK ? ny_facts_list_servers(server) : NULL;
    const char *only_id = ny_json_get_text(arguments, "server");
    if (code == NY_OK && only_id[0] && !ny_facts_find_server(servers, only_id))
        code = ny_fail(status, NY_NOT_FOUND, "the cluster has no server %s", ny_quote_text(only_id).text);
    if (code == NY_OK) {
        set_times(question, out);
        ask_servers(server, servers, only_id, &list, question, ny_json_add_array(out, "servers"));
    }
    json_decref(servers);
    json_decref(question);
    return code;
}

static void add_definition(json_t *rows, const char *name, const ny_metric *metric, const char *entity) {
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (strcmp(ny_json_get_text(json_array_get(rows, i), "name"), name) == 0) return;
    json_t *row = ny_json_add_row(rows);
    ny_json_set_text(row, "name", name);
    ny_json_set_text(row, "entity", entity);
    ny_json_set_text(row, "kind", ny_metric_kind_name(metric->kind));
    ny_json_set_text(row, "unit", metric->unit);
    ny_json_set_text(row, "description", metric->description);
}

ny_code ny_describe_metric_definitions(const ny_server *server, const json_t *arguments, json_t *out,
                                       ny_status *status) {
    (void)arguments, (void)status;
    json_t *rows = ny_json_add_array(out, "metrics");
    for (ny_metric_group_id id = 0; id <= NY_OF_TABLET; id++) {
        const ny_metric_group *group = &ny_metric_groups[id];
        for (const ny_metric *metric = group->metrics; metric < group->metrics + group->count; metric++)
            if (metric->kind != NY_METRIC_TEXT) add_definition(rows, metric->name, metric, group->entity);
    }
    /* A master's dashboard charts these two as well. */
    add_definition(rows, "handler_latency_kudu_tserver_TabletServerService_Write", &ny_call_latency_metric, "server");
    add_definition(rows, "handler_latency_kudu_tserver_TabletServerService_Scan", &ny_call_latency_metric, "server");
    const ny_timed_methods *methods = ny_metrics_methods(server->metrics);
    for (size_t i = 0; i < methods->count; i++)
        add_definition(rows, methods->items[i].name, &ny_call_latency_metric, "server");
    return NY_OK;
}
