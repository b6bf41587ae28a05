/* Opening and closing a directory. */
#include "node/coordinator/host.h"
#include "node/dropped.h"
#include "node/internal.h"
#include "node/member_file.h"
#include "runtime/log.h"

const ny_id ny_catalog_id = {NY_CATALOG_TABLET_ID};

ny_code ny_node_begin(ny_os *os, const ny_disk_layout *layout, ny_disk_mode mode, size_t memory_limit_bytes,
                      ny_node **out, ny_status *status) {
    ny_node *node = *out = NY_NEW(ny_node);
    node->os = os;
    node->catalog_version = 1;
    ny_gate_init(&node->ddl_gate, os);
    ny_mutex_init(&node->mutex);
    ny_condition_init(&node->changed, os);
    ny_admission_init(&node->admission);

    memory_limit_bytes = ny_memory_limit(os, memory_limit_bytes);
    if (memory_limit_bytes < NY_MEMORY_LIMIT_MIN)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a memory limit of %zu bytes is too small; the least is 1 MiB",
                       memory_limit_bytes);
    ny_code code = ny_disk_open_layout(os, layout, mode, &node->disk, status);
    if (code != NY_OK) return code;

    node->plan = ny_memory_plan_for(memory_limit_bytes, ny_os_core_count(os));
    if (os == ny_os_real()) ny_memory_tune_allocator(&node->plan);
    node->admission.waiting.bytes_max = node->plan.waiting_bytes;
    node->memtables.name = "unflushed rows";
    node->memtables.limit_bytes = node->plan.memtable_bytes;
    node->env.tablet = (ny_tablet_env){
        .os = os,
        .cache = ny_cache_create(ny_memory_cache_bytes(&node->plan, 0)),
        .budget = &node->memtables,
        .rowset_bytes = node->plan.rowset_bytes,
        .read_only = mode == NY_DISK_INSPECT,
    };
    node->server_id = ny_id_from_bytes(ny_disk_uuid(node->disk).bytes);
    node->env.server_id = node->server_id;
    node->env.workers = ny_pool_create(os, "apply", ny_os_core_count(os));
    node->env.job_threads = ny_pool_create(os, "job", node->plan.job_count);
    node->env.flush_bytes = node->plan.flush_bytes;
    node->env.clock.os = os;
    node->env.hooks = (ny_replica_hooks){.on_fence = ny_participant_follow_fence, .context = node};
    node->timer_loop = ny_queue_create_loop(os, "timers");
    ny_scanners_start(node);
    ny_change_waits_start(node);
    node->transactions = ny_txn_hub_create(node);
    return NY_OK;
}

static void close_replicas(ny_node *node) {
    ny_mutex_lock(&node->mutex); /* Timers and hooks still run. */
    ny_slots slots = node->slots;
    node->slots = (ny_slots){0};
    node->listed.count = 0;
    ny_mutex_unlock(&node->mutex);
    for (size_t i = 0; i < slots.count; i++) {
        ny_replica_close(slots.items[i]->replica);
        ny_slot_free(slots.items[i]);
    }
    free(slots.items);
}

static void free_server_side(ny_node *node) {
    ny_server_side *server = &node->server;
    ny_copier_free(server->copier);
    ny_groups_free(node->env.groups);
    ny_pool_free(server->file_threads);
    ny_peers_free(server->peers);
    free(server->claimed.items);
    free(server->tombstones.items);
}

void ny_node_free(ny_node *node) {
    ny_roots_finish(node);
    close_replicas(node);
    ny_queue_free(node->timer_loop);
    if (node->timer_loop) ny_scanners_finish(node);
    ny_txn_hub_free(node->transactions);
    ny_node_close_logs(node);
    ny_pool_free(node->env.job_threads);
    ny_pool_free(node->env.workers);
    free_server_side(node); /* Only now: a closed replica's last task may still be flushing the peers. */
    ny_file_close(node->clock_file.file);
    ny_cache_free(node->env.tablet.cache);
    ny_disk_close(node->disk);
    ny_catalog_free(&node->catalog);
    ny_condition_destroy(&node->changed);
    ny_mutex_destroy(&node->mutex);
    ny_gate_destroy(&node->ddl_gate);
    ny_turns_destroy(&node->admission.waiting);
    ny_replica_times_free(&node->env.times);
    ny_histogram_free(&node->counts.admission_waits);
    free(node->listed.items);
    free(node->put_off.items);
    free(node);
}

ny_code ny_node_refuse_role(const ny_node *node, ny_role found, ny_status *status) {
    static const char *const owners[] = {
        [NY_ROLE_BOTH] = "a whole database: serve it with `nyala serve`",
        [NY_ROLE_MASTER] = "a master's directory: run kudu-master on it, and reach its tables as kudu://HOST:PORT",
        [NY_ROLE_TABLET_SERVER] =
            "a tablet server's directory: run kudu-tserver on it, and reach its tables through its master",
    };
    return ny_fail(status, NY_INVALID_ARGUMENT, "%s: this is %s", ny_disk_path(node->disk), owners[found]);
}

static ny_code refuse_members(const ny_node *node, ny_status *status) {
    ny_member_file file;
    ny_code code = ny_member_file_read(node->os, ny_disk_path(node->disk), &file, status);
    if (code != NY_OK) return code == NY_NOT_FOUND ? NY_OK : code;
    if (file.role != NY_ROLE_BOTH) return ny_node_refuse_role(node, file.role, status);
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "%s: this directory is one node of a cluster, and may hold only part of its tables: start it with "
                   "`nyala serve`, and reach the tables as kudu://HOST:PORT",
                   ny_disk_path(node->disk));
}

static ny_code recover(ny_node *node, ny_status *status) {
    ny_ids folders = {0};
    ny_code code = refuse_members(node, status);
    if (code == NY_OK) code = ny_node_list_folders(node, ny_node_metadata_root(node), "", &folders, status);
    if (code == NY_OK) code = ny_node_open_logs(node, folders.count == 0, status);
    if (code == NY_OK) code = ny_node_recover_alone(node, &folders, status);
    free(folders.items);
    return code;
}

ny_code ny_node_open(ny_os *os, const char *path, bool create, size_t memory_limit_bytes, ny_node **out,
                     ny_status *status) {
    ny_node *node = *out = NULL;
    ny_code code = ny_node_begin(os, &(ny_disk_layout){.directory = path}, create ? NY_DISK_CREATE : NY_DISK_OPEN,
                                 memory_limit_bytes, &node, status);
    if (code == NY_OK) code = recover(node, status);
    if (code != NY_OK) {
        ny_node_free(node);
        return code;
    }
    ny_node_catch_up_all(node);
    ny_roots_start(node);
    ny_upkeep_start(node);
    ny_txn_recover(node);
    ny_expiry_open_embedded(node);
    *out = node;
    return NY_OK;
}

void ny_node_close(ny_node *node) {
    if (!node) return;
    ny_status status;
    if (node->server.peers) ny_node_stop(node);
    else if (ny_node_purge_overdue(node, false, &status) != NY_OK) ny_log(NY_LOG_WARNING, "%s", status.message);
    ny_expiry_finish(node);
    ny_txn_stop(node);
    ny_safe_time_finish(node);
    ny_upkeep_finish(node);
    ny_node_free(node);
}

ny_role ny_node_role(const ny_node *node) {
    return node->role;
}

ny_id ny_node_server_id(const ny_node *node) {
    return node->server_id;
}

ny_id ny_node_cluster_id(ny_node *node) {
    ny_mutex_lock(&node->mutex);
    ny_id id = node->is_member ? node->cluster_id : node->server_id;
    ny_mutex_unlock(&node->mutex);
    return id;
}

void ny_node_fit_cache(ny_node *node) {
    size_t limit_bytes = ny_memory_cache_bytes(&node->plan, atomic_load(&node->scanners.budget.used_bytes));
    if (!node->runs_queries) ny_cache_set_limit(node->env.tablet.cache, limit_bytes);
    if (node->runs_queries) ny_cache_set_limit(node->env.tablet.cache, node->plan.cache_bytes); /* Also in a race. */
}

size_t ny_node_claim_query_memory(ny_node *node) {
    node->runs_queries = true;
    ny_node_fit_cache(node);
    return node->plan.query_bytes;
}

size_t ny_node_batch_bytes(const ny_node *node) {
    return NY_MIN(node->plan.in_flight_bytes / 4, 4 * NY_MIB);
}

ny_disk *ny_node_disk(const ny_node *node) {
    return node->disk;
}

const char *ny_node_temp_directory(const ny_node *node) {
    return ny_disk_temp_path(node->disk);
}
