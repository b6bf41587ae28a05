/* Users' dashboards. Each is a note in the catalog, so every server shows it and it lasts as tables do. */
#include "column/format.h"
#include "column/utf8.h"
#include "service/facts/topics.h"

#define NOTE_PREFIX "dashboard/"
#define SERIES_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

enum { FORMAT_VERSION = 1 };
enum { DASHBOARDS_MAX = 32, DASHBOARD_BYTES_MAX = 32 << 10, CHARTS_MAX = 64, SERIES_MAX = 8, LABEL_BYTES_MAX = 200 };

ny_code ny_describe_dashboards(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments;
    ny_names keys = {0}, values = {0};
    ny_code code = ny_master_list_notes(ny_cluster_master(server->cluster), NOTE_PREFIX, &keys, &values, status);
    json_t *rows = ny_json_add_array(out, "dashboards");
    for (size_t i = 0; i < keys.count; i++) {
        json_t *stored = json_loads(values.items[i], 0, NULL);
        if (ny_json_get_count(stored, "version") == FORMAT_VERSION) {
            json_t *row = ny_json_add_row(rows);
            ny_json_set_text(row, "name", keys.items[i] + strlen(NOTE_PREFIX));
            json_object_set(row, "charts", json_object_get(stored, "charts"));
        }
        json_decref(stored);
    }
    ny_names_free(&keys);
    ny_names_free(&values);
    return code;
}

static ny_code check_label(const char *what, const json_t *label, ny_status *status) {
    const char *text = json_string_value(label);
    if (!text || !*text || strlen(text) != json_string_length(label))
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s must be a text that is not empty", what);
    return ny_utf8_check(what, text, LABEL_BYTES_MAX, status);
}

static ny_code check_series(const json_t *series, ny_status *status) {
    if (json_array_size(series) == 0 || json_array_size(series) > SERIES_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a chart has 1 to %d series", SERIES_MAX);
    for (size_t i = 0; i < json_array_size(series); i++) {
        const json_t *name = json_object_get(json_array_get(series, i), "name");
        ny_code code = check_label("a series' name", name, status);
        if (code != NY_OK) return code;
        if (strspn(json_string_value(name), SERIES_CHARACTERS) != json_string_length(name))
            return ny_fail(status, NY_INVALID_ARGUMENT, "%s is no metric", ny_quote_text(json_string_value(name)).text);
    }
    return NY_OK;
}

static ny_code check_charts(const json_t *charts, ny_status *status) {
    if (!json_is_array(charts) || json_array_size(charts) > CHARTS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "charts must be a list of %d at most, or null to delete",
                       CHARTS_MAX);
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < json_array_size(charts); i++) {
        const json_t *chart = json_array_get(charts, i);
        code = check_label("a title", json_object_get(chart, "title"), status);
        if (code == NY_OK) code = check_series(json_object_get(chart, "series"), status);
        if (code != NY_OK) ny_status_prefix(status, "chart %zu", i + 1);
    }
    return code;
}

static ny_code encode(json_t *charts, ny_buffer *out, ny_status *status) {
    ny_code code = check_charts(charts, status);
    if (code != NY_OK) return code;
    json_t *stored = json_pack("{s:i,s:O}", "version", FORMAT_VERSION, "charts", charts);
    ny_json_put(out, stored);
    json_decref(stored);
    if (out->size > DASHBOARD_BYTES_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a dashboard may take %d bytes, and this takes %zu",
                       DASHBOARD_BYTES_MAX, out->size);
    /* A text with a NUL, for one, could be stored but not read back. */
    json_error_t error;
    stored = json_loads(ny_buffer_text(out), 0, &error);
    code = stored ? NY_OK : ny_fail(status, NY_INVALID_ARGUMENT, "the dashboard cannot be stored: %s", error.text);
    json_decref(stored);
    return code;
}

static ny_code check_room(ny_master *master, const char *key, ny_status *status) {
    ny_names keys = {0}, values = {0};
    ny_code code = ny_master_list_notes(master, NOTE_PREFIX, &keys, &values, status);
    size_t other_count = 0;
    for (size_t i = 0; i < keys.count; i++) other_count += strcmp(keys.items[i], key) != 0;
    ny_names_free(&keys);
    ny_names_free(&values);
    if (code != NY_OK || other_count < DASHBOARDS_MAX) return code;
    return ny_fail(status, NY_INVALID_ARGUMENT, "a cluster keeps %d dashboards at most: delete one", DASHBOARDS_MAX);
}

ny_code ny_save_dashboard(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)out;
    ny_code code = check_label("a dashboard's name", json_object_get(arguments, "name"), status);
    if (code != NY_OK) return code;
    ny_master *master = ny_cluster_master(server->cluster);
    json_t *charts = json_object_get(arguments, "charts");
    char *key = ny_format(NOTE_PREFIX "%s", ny_json_get_text(arguments, "name"));
    ny_buffer value = {0};
    if (!json_is_null(charts)) {
        code = encode(charts, &value, status);
        if (code == NY_OK) code = check_room(master, key, status);
    }
    if (code == NY_OK) code = ny_master_put_note(master, key, value.size ? ny_buffer_text(&value) : NULL, status);
    ny_buffer_free(&value);
    free(key);
    return code;
}
