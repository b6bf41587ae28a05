/* The metrics of the server as a whole. */
#include "cluster/measure.h"
#include "disk/room.h"
#include "os/usage.h"
#include "service/metrics/state.h"

ny_metrics *ny_metrics_create(ny_server *server) {
    ny_metrics *metrics = NY_NEW(ny_metrics);
    const ny_disk *disk = ny_node_disk(server->node);
    uint64_t age_micros = (uint64_t)NY_MAX(ny_os_wall_micros(server->os) - server->started_micros, 0);
    *metrics = (ny_metrics){.server = server,
                            .started_micros = ny_os_monotonic_micros(server->os) - age_micros,
                            .volumes = NY_NEW_ARRAY(uint64_t, ny_disk_root_count(disk))};
    for (size_t i = 0; i < ny_disk_root_count(disk); i++) {
        const ny_root *root = ny_disk_root(disk, i);
        if (ny_root_get_state(root) != NY_ROOT_FAILED) metrics->volumes[i] = ny_volume_of(ny_root_path(root));
    }
    return metrics;
}

void ny_metrics_time_calls(ny_metrics *metrics, ny_server_role role, ny_rpc_service *service) {
    service->latencies = NY_NEW_ARRAY(ny_histogram, service->method_count);
    NY_PUSH(metrics->services, *service);
    for (size_t i = 0; i < service->method_count; i++) {
        const char *method = service->methods[i].name;
        char *name = ny_format("%s%s.%s", ny_call_latency_metric.name, service->name, method);
        for (char *dot = strchr(name, '.'); dot; dot = strchr(dot, '.')) *dot = '_';
        NY_PUSH(metrics->methods, (ny_timed_method){name, service->name, method, role, &service->latencies[i]});
    }
}

const ny_timed_methods *ny_metrics_methods(const ny_metrics *metrics) {
    return &metrics->methods;
}

void ny_metrics_start(ny_metrics *metrics, const ny_rpc_server *rpc) {
    metrics->rpc = rpc;
    metrics->history = ny_history_start(metrics);
}

void ny_metrics_stop(ny_metrics *metrics) {
    if (metrics && metrics->history) ny_history_stop(metrics->history);
}

void ny_metrics_free(ny_metrics *metrics) {
    if (!metrics) return;
    if (metrics->history) ny_history_state_free(metrics->history);
    for (size_t i = 0; i < metrics->services.count; i++) {
        const ny_rpc_service *service = &metrics->services.items[i];
        for (size_t j = 0; j < service->method_count; j++) ny_histogram_free(&service->latencies[j]);
        free(service->latencies);
    }
    for (size_t i = 0; i < metrics->methods.count; i++) free(metrics->methods.items[i].name);
    free(metrics->methods.items);
    free(metrics->services.items);
    free(metrics->volumes);
    free(metrics);
}

const void *ny_server_metrics_of(const ny_server *server, const ny_server_metrics *all, ny_metric_group_id group) {
    if (group == NY_OF_PROCESS) return &all->process;
    if (group == NY_OF_MASTER) return server->roles[NY_MASTER_ROLE].is_played ? &all->master : NULL;
    return server->roles[NY_TABLET_SERVER_ROLE].is_played ? &all->tablet_server : NULL;
}

static void measure_machine(ny_process_metrics *out) {
    ny_usage usage = ny_usage_read();
    out->cpu_utime = (int64_t)usage.user_ms;
    out->cpu_stime = (int64_t)usage.system_ms;
    out->voluntary_context_switches = (int64_t)usage.voluntary_switches;
    out->involuntary_context_switches = (int64_t)usage.involuntary_switches;
    out->threads_running = (int64_t)usage.thread_count;
    out->memory_usage = (int64_t)usage.resident_bytes;
    out->host_cpu_busy_time = (int64_t)usage.host_busy_ms;
    out->host_cpu_total_time = (int64_t)usage.host_total_ms;
    out->host_memory_total_bytes = (int64_t)usage.host_memory_bytes;
    out->host_memory_used_bytes = (int64_t)usage.host_memory_bytes - (int64_t)usage.host_available_bytes;
}

static void measure_sql(const ny_server *server, ny_process_metrics *out) {
    const ny_sql_counts *counts = &server->sql_counts;
    out->sql_ready = counts->is_ready;
    out->sql_sessions_open = counts->sessions_open;
    out->sql_engines_open = counts->engines_open;
    out->sql_queries = (int64_t)counts->queries;
    out->sql_queries_failed = (int64_t)counts->queries_failed;
    out->sql_queries_rejected = (int64_t)counts->queries_rejected;
    out->sql_queries_spilled = (int64_t)counts->queries_spilled;
    out->sql_queries_running = counts->queries_running;
    out->sql_queries_queued = counts->queries_queued;
    out->sql_query_duration = &counts->query_duration;
    out->sql_queue_wait_time = &counts->queue_wait_time;
    out->sql_memory_usage = counts->memory_usage;
    out->sql_memory_limit = (int64_t)server->sql_bytes;
    out->sql_bytes_spilled = (int64_t)counts->bytes_spilled;
    out->sql_bytes_scanned = (int64_t)counts->bytes_scanned;
    out->memory_limit += out->sql_memory_limit;
    out->memory_outside_queries = NY_MAX(out->memory_usage - out->sql_memory_usage, 0);
}

/* Whether no earlier root of these kinds, of those that work, shares its volume. */
static bool is_first_on_volume(const ny_metrics *metrics, const ny_disk *disk, size_t number, ny_root_kind kind) {
    for (size_t i = 0; i < number; i++) {
        const ny_root *root = ny_disk_root(disk, i);
        if (metrics->volumes[i] == metrics->volumes[number] && (!kind || ny_root_holds(root, kind)) &&
            ny_root_get_state(root) != NY_ROOT_FAILED)
            return false;
    }
    return true;
}

static void add_root(const ny_metrics *metrics, size_t number, ny_process_metrics *out) {
    const ny_disk *disk = ny_node_disk(metrics->server->node);
    const ny_root *root = ny_disk_root(disk, number);
    ny_directory_metrics own;
    ny_node_measure_root(metrics->server->node, root, &own);
    int64_t room = NY_MAX(own.space_available_bytes, 0);
    if (ny_root_holds(root, NY_ROOT_DATA) || ny_root_takes(root, NY_ROOT_DATA)) {
        out->data_dirs_full += own.is_full;
        out->data_dirs_failed += own.is_failed;
        if (is_first_on_volume(metrics, disk, number, NY_ROOT_DATA)) out->data_dirs_space_available_bytes += room;
    }
    if (ny_root_holds(root, NY_ROOT_WAL) || ny_root_takes(root, NY_ROOT_WAL)) {
        out->wal_dirs_full += own.is_full;
        out->wal_dirs_failed += own.is_failed;
        if (is_first_on_volume(metrics, disk, number, NY_ROOT_WAL)) out->wal_dir_space_available_bytes += room;
    }
    out->log_bytes_logged += NY_MAX(own.log_bytes_logged, 0);
    if (own.volume_bytes == NY_METRIC_UNKNOWN || !is_first_on_volume(metrics, disk, number, 0)) return;
    out->host_disk_total_bytes += own.volume_bytes;
    out->host_disk_used_bytes += NY_MAX(own.volume_bytes - (int64_t)ny_root_available_bytes(root), 0);
}

uint64_t ny_measure_server(const ny_metrics *metrics, ny_server_metrics *out) {
    const ny_server *server = metrics->server;
    ny_rpc_counts calls = ny_rpc_server_counts(metrics->rpc);
    out->process = (ny_process_metrics){
        .uptime = (int64_t)(ny_os_monotonic_micros(server->os) - metrics->started_micros),
        .wall_clock = ny_os_wall_micros(server->os),
        .rpc_connections_accepted = (int64_t)calls.accepted,
        .rpc_connections_open = (int64_t)calls.open,
        .rpcs_queue_overflow = (int64_t)calls.too_busy,
        .rpcs_timed_out_in_queue = (int64_t)calls.expired,
        .heartbeat_round_trip = ny_cluster_round_trips(server->cluster),
    };
    measure_machine(&out->process);
    ny_node_measure(server->node, &out->process, &out->tablet_server);
    measure_sql(server, &out->process);
    for (size_t i = 0; i < ny_disk_root_count(ny_node_disk(server->node)); i++) add_root(metrics, i, &out->process);
    ny_master *master = ny_cluster_master(server->cluster);
    return ny_node_activity(server->node) + (master ? ny_master_measure(master, &out->master) : 0);
}
