/* One log on each root that has one. The metadata root's is the first, and also keeps the roster and the clock. */
#include "node/internal.h"

ny_wal_options ny_node_log_options(const ny_node *node, ny_root *root, bool may_be_new) {
    size_t segment_bytes = NY_MIN(node->plan.log_segment_bytes, ny_root_measure(root) / 32);
    if (!ny_root_takes(root, NY_ROOT_WAL)) segment_bytes = NY_MIN(segment_bytes, 4 * NY_MIB);
    return (ny_wal_options){
        .os = node->os,
        .path = ny_root_log_path(root),
        .uuid = ny_root_uuid(root),
        .root = root,
        .may_be_new = ny_disk_log_may_be_new(root) && (may_be_new || ny_root_number(root) > 0),
        .segment_bytes = NY_MAX(segment_bytes, 64 * NY_KIB),
        .read_only = node->env.tablet.read_only,
    };
}

typedef struct {
    ny_node *node;
    ny_shared_log *log;
} opening;

static void open_log(void *context) {
    const opening *each = context;
    ny_status status;
    ny_root *root = each->log->root;
    if (ny_root_get_state(root) == NY_ROOT_FAILED) return;
    ny_wal_options options = ny_node_log_options(each->node, root, false);
    options.all_sync_times = &each->node->env.times.syncs;
    if (ny_wal_open(&options, &each->log->wal, &status) != NY_OK) ny_root_fail(root, &status);
}

/* Each is read in full, and on a disk of its own. */
static void open_other_logs(ny_node *node) {
    size_t count = node->env.log_count;
    if (count == 1) return;
    opening *all = NY_NEW_ARRAY(opening, count);
    ny_pool *threads = ny_pool_create(node->os, "open-logs", (unsigned)count - 1);
    for (size_t i = 1; i < count; i++) {
        all[i] = (opening){node, &node->env.logs[i]};
        ny_pool_post(threads, open_log, &all[i]);
    }
    ny_pool_free(threads);
    free(all);
}

ny_code ny_node_open_logs(ny_node *node, bool may_be_new, ny_status *status) {
    ny_replica_env *env = &node->env;
    ny_wal_options options = ny_node_log_options(node, ny_node_metadata_root(node), may_be_new);
    options.all_sync_times = &env->times.syncs;
    ny_code code = ny_clock_file_load(node, status);
    if (code == NY_OK) code = ny_wal_open(&options, &node->roster_log, status);
    if (code != NY_OK) return code;
    env->logs = NY_NEW_ARRAY(ny_shared_log, ny_disk_root_count(node->disk));
    for (size_t i = 0; i < ny_disk_root_count(node->disk); i++) {
        ny_root *root = ny_disk_root(node->disk, i);
        if (ny_root_holds(root, NY_ROOT_WAL))
            env->logs[env->log_count++] = (ny_shared_log){.uuid = ny_root_uuid(root), .root = root};
    }
    env->logs[0].wal = node->roster_log;
    open_other_logs(node);
    ny_disk_record(node->disk);
    ny_safe_time_recover(node);
    return NY_OK;
}

void ny_node_close_logs(ny_node *node) {
    for (size_t i = node->env.log_count; i-- > 0;) ny_wal_close(node->env.logs[i].wal);
    free(node->env.logs);
    node->env.logs = NULL;
    node->env.log_count = 0;
}

bool ny_node_has_logged(const ny_node *node, uint64_t raft_id) {
    for (size_t i = 0; i < node->env.log_count; i++) {
        if (!node->env.logs[i].wal) continue;
        ny_wal_group_state log = ny_wal_get_group(node->env.logs[i].wal, raft_id);
        if (log.hard_state.term != 0 || log.entry_count > 0) return true;
    }
    return false;
}

void ny_node_forget_logged(const ny_node *node, uint64_t raft_id) {
    for (size_t i = 0; i < node->env.log_count; i++)
        if (node->env.logs[i].wal) ny_wal_forget(node->env.logs[i].wal, raft_id);
}
