/* docs/metrics.md is what the definitions say. With NYALA_REWRITE set, this writes it. */
#include "os/file.h"
#include "testing.h"
#include "web/metrics/metrics.h"

static const char *const introductions[NY_METRIC_GROUP_COUNT] = {
    [NY_OF_PROCESS] =
        "## Every server\n\nOn the `server` entity of each role that the process plays. Each method has a "
        "`handler_latency_`,\nsuch as `handler_latency_kudu_tserver_TabletServerService_Write`, or the "
        "labels `role`, `service` and `method`.",
    [NY_OF_TABLET_SERVER] = "## Tablet servers\n\nOn `kudu.tabletserver`. The catalog's replica is not counted.",
    [NY_OF_MASTER] =
        "## Masters\n\nOn `kudu.master`. Only the leader counts servers, tables and tablets; the others give 0.",
    [NY_OF_TABLET] = "## Tablets\n\nOne for each replica, labelled `table` and `tablet`. Followers count rows too. A "
                     "counter starts from 0 with\nthe server, and when a copy replaces its replica.",
    [NY_OF_TABLE] = "## Tables\n\nOn the leading master, labelled `table`.",
    [NY_OF_DIRECTORY] = "## Directories\n\nLabelled `directory`. Only a WAL directory has the last three.",
    [NY_OF_CONSUMER] = "## Consumers\n\nOf change feeds. On the leading master, labelled `table` and `consumer`.",
};

static void put_row(ny_buffer *out, ny_metric_group_id group, const ny_metric *metric) {
    bool is_text = metric->kind == NY_METRIC_TEXT;
    ny_put_format(out, "| `%s` | %s", metric->name, is_text ? "" : "`");
    if (!is_text) ny_put_prometheus_name(out, group, metric);
    ny_put_format(out, "%s | %s | %s | %s | %s |\n", is_text ? "" : "`", ny_metric_kind_name(metric->kind),
                  metric->unit, ny_metric_level_name(metric->level), metric->description);
}

static void put_manual(ny_buffer *out) {
    ny_put_text(out,
                "# Metrics\n\n[monitoring.md](monitoring.md) says how to collect these. Under its Prometheus name, a "
                "time is in seconds.\n\n<!-- Generated from src/runtime/metrics.h: NYALA_REWRITE=1 "
                "build/tests/web_manual_test -->\n");
    for (ny_metric_group_id group = 0; group < NY_METRIC_GROUP_COUNT; group++) {
        ny_put_format(out,
                      "\n%s\n\n| Name | For Prometheus | Kind | Unit | Level | Meaning |\n|---|---|---|---|---|---|\n",
                      introductions[group]);
        for (size_t i = 0; i < ny_metric_groups[group].count; i++)
            put_row(out, group, &ny_metric_groups[group].metrics[i]);
        if (group == NY_OF_PROCESS) put_row(out, group, &ny_call_latency_metric);
    }
}

static void the_manual_lists_every_metric(void **state) {
    (void)state;
    ny_status status;
    ny_buffer wanted = {0}, found = {0};
    put_manual(&wanted);
    bool in_doubt = false;
    if (getenv("NYALA_REWRITE"))
        assert_ok(
            ny_dir_replace_file(ny_os_real(), NY_DOCS, "metrics.md", ny_buffer_slice(&wanted), &in_doubt, &status));
    assert_ok(ny_path_read_all(ny_os_real(), NY_DOCS "/metrics.md", NY_MIB, &found, &status));
    if (!ny_slice_equal(ny_buffer_slice(&found), ny_buffer_slice(&wanted)))
        fail_msg("docs/metrics.md is out of date: run this with NYALA_REWRITE=1");
    ny_buffer_free(&wanted);
    ny_buffer_free(&found);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_manual_lists_every_metric)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
