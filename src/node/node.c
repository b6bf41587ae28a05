/* Opening and closing a directory. */
#include "node/internal.h"
#include "runtime/log.h"

static const ny_id catalog_id = {NY_CATALOG_TABLET_ID};

ny_code ny_node_begin(ny_os *os, const char *path, ny_disk_mode mode, size_t memory_limit_bytes, ny_node **out,
                      ny_status *status) {
    ny_node *node = *out = NY_NEW(ny_node);
    node->os = os;
    node->catalog_version = 1;
    ny_mutex_init(&node->ddl_mutex);
    ny_mutex_init(&node->mutex);
    ny_condition_init(&node->changed, os);
    ny_admission_init(&node->admission);

    if (memory_limit_bytes == 0) memory_limit_bytes = NY_MAX(ny_os_memory_bytes(os) / 5 * 3, NY_MEMORY_LIMIT_MIN);
    if (memory_limit_bytes < NY_MEMORY_LIMIT_MIN)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a memory limit of %zu bytes is too small; the least is 1 MiB",
                       memory_limit_bytes);
    ny_code code = ny_disk_open(os, path, mode, &node->disk, status);
    if (code != NY_OK) return code;

    node->plan = ny_memory_plan_for(memory_limit_bytes, ny_os_core_count(os));
    if (os == ny_os_real()) ny_memory_tune_allocator(&node->plan);
    node->memtables.name = "unflushed rows";
    node->memtables.limit_bytes = node->plan.memtable_bytes;
    node->env.tablet = (ny_tablet_env){
        .os = os,
        .cache = ny_cache_create(node->plan.cache_bytes),
        .budget = &node->memtables,
        .rowset_bytes = node->plan.rowset_bytes,
        .read_only = mode == NY_DISK_INSPECT,
    };
    node->env.wal_uuid = ny_disk_uuid(node->disk);
    node->server_id = ny_id_from_bytes(node->env.wal_uuid.bytes);
    node->env.server_id = node->server_id;
    node->env.workers = ny_pool_create(os, "apply", ny_os_core_count(os));
    node->env.job_threads = ny_pool_create(os, "job", node->plan.job_count);
    node->env.flush_bytes = node->plan.flush_bytes;
    node->env.clock.os = os;
    return NY_OK;
}

void ny_node_free(ny_node *node) {
    for (size_t i = 0; i < node->slots.count; i++) {
        ny_replica_close(node->slots.items[i]->replica);
        ny_slot_free(node->slots.items[i]);
    }
    ny_wal_close(node->env.wal);
    ny_pool_free(node->env.job_threads);
    ny_pool_free(node->env.workers);
    ny_cache_free(node->env.tablet.cache);
    ny_disk_close(node->disk);
    ny_catalog_free(&node->catalog);
    ny_condition_destroy(&node->changed);
    ny_mutex_destroy(&node->mutex);
    ny_mutex_destroy(&node->ddl_mutex);
    free(node->slots.items);
    free(node);
}

uint64_t ny_node_free_disk_bytes(const ny_node *node) {
    ny_status status;
    uint64_t bytes = 0;
    return ny_dir_free_bytes(node->os, ny_disk_tablets_path(node->disk), &bytes, &status) == NY_OK ? bytes : UINT64_MAX;
}

ny_wal_options ny_node_log_options(const ny_node *node, bool may_be_new) {
    size_t segment_bytes = NY_MIN(node->plan.log_segment_bytes, ny_node_free_disk_bytes(node) / 32);
    return (ny_wal_options){
        .os = node->os,
        .path = ny_disk_log_path(node->disk),
        .uuid = node->env.wal_uuid,
        .may_be_new = may_be_new,
        .segment_bytes = NY_MAX(segment_bytes, 64 * NY_KIB),
        .read_only = node->env.tablet.read_only,
    };
}

ny_code ny_node_list_folders(const ny_node *node, ny_ids *ids, ny_status *status) {
    ny_names names = {0};
    ny_code code = ny_dir_list(node->os, ny_disk_tablets_path(node->disk), &names, status);
    for (size_t i = 0; code == NY_OK && i < names.count; i++) {
        ny_id id;
        if (ny_id_parse(ny_slice_of(names.items[i]), &id)) NY_PUSH(*ids, id);
    }
    ny_names_free(&names);
    return code;
}

/* A catalog that is missing from a directory with any sign of use is lost, not new. */
static bool is_unused(const ny_node *node, const ny_ids *folders) {
    ny_wal_groups groups = {0};
    ny_wal_list_groups(node->env.wal, &groups);
    free(groups.items);
    if (groups.count > 0) return false;
    return folders->count == 0 || (folders->count == 1 && ny_id_order(&folders->items[0], &catalog_id) == 0);
}

static ny_code create_catalog(ny_node *node, ny_replica **out, ny_status *status) {
    /* From now on a missing log is damage, and a process that was killed may have made it without syncing its name. */
    *out = NULL;
    ny_code code = ny_dir_sync(node->os, ny_disk_log_path(node->disk), status);
    if (code != NY_OK) return code;
    const ny_schema *schema = ny_catalog_schema();
    code = ny_replica_create(&node->env, ny_disk_tablets_path(node->disk), catalog_id.text, schema, NULL, out, status);
    ny_schema_release(schema);
    return code;
}

ny_code ny_node_load_catalog(ny_node *node, const ny_ids *folders, bool *is_new, ny_status *status) {
    ny_wal_options options = ny_node_log_options(node, folders->count == 0);
    ny_code code = ny_wal_open(&options, &node->env.wal, status);
    if (code != NY_OK) return code;

    ny_replica *replica = NULL; /* A new directory has none to try, and its log should not begin with an error. */
    if (folders->count > 0 || !is_unused(node, folders))
        replica = ny_replica_open(&node->env, ny_disk_tablets_path(node->disk), catalog_id.text);
    code = replica ? ny_replica_health(replica, status) : NY_NOT_FOUND;
    *is_new = code == NY_NOT_FOUND && is_unused(node, folders);
    if (*is_new) {
        ny_replica_close(replica);
        if (options.read_only) return NY_OK;
        code = create_catalog(node, &replica, status);
    }
    if (replica) node->catalog_slot = ny_slot_add_locked(node, catalog_id, replica, ny_retention_of_catalog());
    if (code == NY_OK)
        code = ny_catalog_load(&node->catalog, ny_replica_tablet(replica), ny_node_snapshot(node), status);
    if (code == NY_OK) return NY_OK;
    ny_status_prefix(status, "the catalog");
    return status->code = code == NY_NOT_FOUND ? NY_CORRUPTION : code;
}

static ny_code open_tablets(ny_node *node, const ny_table *table, ny_status *status) {
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) {
        if (!ny_node_holds_tablet(node, table, i)) continue;
        ny_id id = table->tablet_ids[i];
        if (ny_slot_find_locked(node, id))
            return ny_fail(status, NY_CORRUPTION, "the catalog names tablet %s twice", id.text);
        ny_replica *replica = ny_replica_open(&node->env, ny_disk_tablets_path(node->disk), id.text);
        ny_slot_add_locked(node, id, replica, (ny_retention){0});
    }
    ny_slots_assign_locked(node, table);
    return NY_OK;
}

static int number_order(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Removes what a crash left of tablets that were being created or dropped. */
static void remove_orphans(ny_node *node, const ny_ids *folders) {
    for (size_t i = 0; i < folders->count; i++) {
        if (ny_slot_find_locked(node, folders->items[i]) || NY_PLANTED("keep_orphans")) continue;
        ny_status status;
        char *path = ny_format("%s/%s", ny_disk_tablets_path(node->disk), folders->items[i].text);
        if (ny_tablet_remove_files(node->os, path, &status) != NY_OK)
            ny_log(NY_LOG_WARNING, "left for the next start to remove: %s", status.message);
        free(path);
    }
    uint64_t *live = NY_NEW_ARRAY(uint64_t, node->slots.count);
    for (size_t i = 0; i < node->slots.count; i++) live[i] = ny_replica_raft_id(node->slots.items[i]->replica);
    qsort(live, node->slots.count, sizeof *live, number_order);
    ny_wal_groups groups = {0};
    ny_wal_list_groups(node->env.wal, &groups);
    for (size_t i = 0; i < groups.count; i++)
        if (!bsearch(&groups.items[i], live, node->slots.count, sizeof *live, number_order))
            ny_wal_forget(node->env.wal, groups.items[i]);
    free(groups.items);
    free(live);
}

/* A catalog that has logged nothing may be from a process that was killed before it synced the names. */
static ny_code sync_unused_catalog(const ny_node *node, ny_status *status) {
    if (ny_wal_get_group(node->env.wal, ny_replica_raft_id(node->catalog_slot->replica)).hard_state.term != 0)
        return NY_OK;
    char *path = ny_format("%s/%s", ny_disk_tablets_path(node->disk), catalog_id.text);
    ny_code code = ny_dir_sync(node->os, path, status);
    free(path);
    return code == NY_OK ? ny_dir_sync(node->os, ny_disk_tablets_path(node->disk), status) : code;
}

/* No other thread knows the node yet, so its mutex is not needed. */
static ny_code recover(ny_node *node, const char *path, ny_role role, ny_status *status) {
    ny_ids folders = {0};
    bool is_new = false;
    ny_code code = ny_node_list_folders(node, &folders, status);
    if (code == NY_OK) code = ny_node_load_catalog(node, &folders, &is_new, status);
    if (code == NY_OK && !is_new) code = sync_unused_catalog(node, status);
    if (code == NY_OK && (code = ny_node_take_role(node, role, status)) != NY_OK) ny_status_prefix(status, "%s", path);
    for (size_t i = 0; code == NY_OK && i < node->catalog.tables.count; i++)
        code = open_tablets(node, node->catalog.tables.items[i], status);
    if (code == NY_OK) remove_orphans(node, &folders);
    if (code == NY_OK) ny_safe_time_recover(node);
    /* Only now has the clock seen every timestamp. */
    for (size_t i = 0; code == NY_OK && i < node->catalog.tables.count; i++)
        ny_node_catch_up_table(node, node->catalog.tables.items[i]);
    free(folders.items);
    return code;
}

static ny_code open_node(ny_os *os, const char *path, ny_disk_mode mode, ny_role role, size_t memory_limit_bytes,
                         ny_node **out, ny_status *status) {
    ny_node *node = *out = NULL;
    ny_code code = ny_node_begin(os, path, mode, memory_limit_bytes, &node, status);
    if (code == NY_OK) code = recover(node, path, role, status);
    if (code != NY_OK) {
        ny_node_free(node);
        return code;
    }
    ny_upkeep_start(node);
    ny_scanners_start(node);
    *out = node;
    return NY_OK;
}

ny_code ny_node_open(ny_os *os, const char *path, bool create, size_t memory_limit_bytes, ny_node **out,
                     ny_status *status) {
    return open_node(os, path, create ? NY_DISK_CREATE : NY_DISK_OPEN, NY_ROLE_BOTH, memory_limit_bytes, out, status);
}

ny_code ny_node_open_as(ny_os *os, const char *path, ny_role role, size_t memory_limit_bytes, ny_node **out,
                        ny_status *status) {
    return open_node(os, path, NY_DISK_CREATE, role, memory_limit_bytes, out, status);
}

void ny_node_close(ny_node *node) {
    if (!node) return;
    ny_safe_time_finish(node);
    ny_upkeep_finish(node);
    ny_scanners_finish(node);
    ny_node_free(node);
}

size_t ny_node_query_memory_bytes(const ny_node *node) {
    return node->plan.query_bytes;
}

size_t ny_node_batch_bytes(const ny_node *node) {
    return NY_MIN(node->plan.in_flight_bytes / 4, 4 * NY_MIB);
}

const char *ny_node_temp_directory(const ny_node *node) {
    return ny_disk_temp_path(node->disk);
}
