#include "service/vitals.h"

#include "node/measure.h"
#include "service/facts/topics.h"

static void add_log(const ny_node *node, const ny_root *root, const ny_directory_metrics *metrics, json_t *row) {
    ny_distribution syncs;
    ny_histogram_read(metrics->log_sync_latency, &syncs);
    ny_json_set_count(row, "syncs", syncs.count);
    ny_json_set_count(row, "sync_micros", syncs.sum);
    ny_json_set_count(row, "logged_bytes", (uint64_t)metrics->log_bytes_logged);
    ny_json_set_count(row, "busy_micros", ny_node_log_busy_micros(node, root));
}

static void add_disks(const ny_node *node, json_t *rows) {
    const ny_disk *disk = ny_node_disk(node);
    for (size_t i = 0; i < ny_disk_root_count(disk); i++) {
        const ny_root *root = ny_disk_root(disk, i);
        ny_directory_metrics metrics;
        ny_node_measure_root(node, root, &metrics);
        ny_status failure;
        json_t *row = ny_json_add_row(rows);
        ny_json_set_text(row, "path", ny_root_path(root));
        ny_json_set_flag(row, "is_full", metrics.is_full);
        ny_json_set_count(row, "probe_micros", ny_node_probe_micros(node, root));
        if (ny_root_health(root, &failure) != NY_OK) ny_json_set_text(row, "error", failure.message);
        if (metrics.log_sync_latency) add_log(node, root, &metrics, row);
    }
}

/* The number of the first tablet of its range. */
static uint32_t first_sibling(const ny_partitioning *partitioning, uint32_t tablet) {
    const ny_range *range = partitioning->ranges;
    for (uint32_t count = partitioning->range_count; count > 1; count -= count / 2)
        if (range[count / 2].first_tablet <= tablet) range += count / 2;
    return range->first_tablet;
}

/* Zeros are left out, since most tablets are idle. */
static void set_if_any(json_t *row, const char *key, int64_t count) {
    if (count > 0) ny_json_set_count(row, key, (uint64_t)count);
}

static void add_tablet(void *rows, const ny_id *tablet_id, const ny_table *table, uint32_t number,
                       const ny_tablet_metrics *metrics) {
    if (!table || table->purge_micros) return;
    json_t *row = ny_json_add_row(rows);
    ny_json_set_text(row, "id", tablet_id->text);
    ny_json_set_text(row, "table", table->name);
    set_if_any(row, "range", first_sibling(&table->partitioning, number));
    set_if_any(row, "rows", metrics->live_row_count);
    set_if_any(row, "rows_written",
               metrics->rows_inserted + metrics->rows_upserted + metrics->rows_updated + metrics->rows_deleted);
    set_if_any(row, "scans", metrics->scans_started);
    set_if_any(row, "overlap", metrics->rowset_overlap);
    set_if_any(row, "debt_bytes", metrics->merge_debt_bytes);
    if (metrics->live_row_count || metrics->scans_started || metrics->rows_deleted)
        ny_json_set_partition(row, table, number);
    if (table->settings.disable_compaction) ny_json_set_flag(row, "never_merges", true);
    if (strcmp(metrics->state, NY_STATE_FAILED) == 0) ny_json_set_flag(row, "has_failed", true);
}

static void add_admission(ny_node *node, json_t *out) {
    ny_process_metrics process;
    ny_tablet_server_metrics metrics;
    ny_node_measure(node, &process, &metrics);
    ny_json_set_count(out, "admission_wait_micros", metrics.admission_wait_time->sum);
    ny_json_set_count(out, "admission_rejections", (uint64_t)metrics.admission_rejections);
    ny_json_set_count(out, "writes_waiting", (uint64_t)metrics.writes_waiting);
    ny_json_set_count(out, "memtable_bytes", (uint64_t)process.memtable_usage);
    ny_json_set_count(out, "memtable_limit_bytes", (uint64_t)process.memtable_limit);
}

void ny_vitals_add(ny_node *node, json_t *out) {
    ny_tablet_server_metrics totals;
    add_admission(node, out);
    add_disks(node, ny_json_add_array(out, "disks"));
    ny_node_measure_replicas(node, add_tablet, ny_json_add_array(out, "tablets"), &totals);
}

void ny_vitals_add_holds(const ny_tables *tables, int64_t age_sec, int64_t now_micros, json_t *out) {
    json_t *rows = ny_json_add_array(out, "holds");
    for (size_t i = 0; i < tables->count; i++) {
        const ny_table *table = tables->items[i];
        int64_t own_age_sec = table->settings.history_max_age_sec;
        for (uint32_t at = 0; at < table->hold_count && !table->purge_micros; at++) {
            int64_t lag_micros = now_micros - ny_timestamp_micros(table->holds[at].position);
            json_t *row = ny_json_add_row(rows);
            ny_json_set_text(row, "table", table->name);
            ny_json_set_text(row, "consumer", table->holds[at].consumer);
            ny_json_set_count(row, "lag_sec", (uint64_t)NY_MAX(lag_micros, 0) / 1000000);
            ny_json_set_count(row, "history_age_sec", (uint64_t)(own_age_sec < 0 ? age_sec : own_age_sec));
        }
    }
}

ny_code ny_describe_vitals(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments, (void)status;
    ny_json_set_count(out, "monotonic_micros", ny_os_monotonic_micros(server->os));
    ny_vitals_add(server->node, out);
    return NY_OK;
}

ny_code ny_describe_holds(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments;
    ny_tables tables = {0};
    ny_code code = ny_master_get_tables(ny_cluster_master(server->cluster), &tables, status);
    ny_vitals_add_holds(&tables, server->flags->tablet_history_max_age_sec, ny_os_wall_micros(server->os), out);
    ny_tables_free(&tables);
    return code;
}

/* Quick, so that its clocks can be compared with the asker's. */
ny_code ny_describe_contact(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments, (void)status;
    ny_server_info info = ny_server_own_info(server);
    ny_json_set_identity(out, &info);
    ny_json_set_count(out, "wall_micros", (uint64_t)ny_os_wall_micros(server->os));
    ny_json_set_count(out, "monotonic_micros", ny_os_monotonic_micros(server->os));
    ny_master_list masters;
    ny_cluster_list_masters(server->cluster, &masters);
    json_t *rows = ny_json_add_array(out, "masters");
    for (const ny_master_entry *each = masters.items; each < masters.items + masters.count; each++) {
        if (!*each->address.host) continue;
        json_t *row = ny_json_add_row(rows);
        ny_json_set_text(row, "id", each->id.text);
        ny_json_set_text(row, "name", ny_address_format(&each->address).text);
    }
    return NY_OK;
}
