/* Finding and opening a directory's replicas: by its catalog if it is alone, and by its roster if it is a member. */
#include "node/internal.h"
#include "runtime/log.h"

enum {
    PARALLEL_TABLETS_MIN = 64,
    LONG_LOG_BYTES = 1 << 20, /* Replaying more may fill memory, so such tablets take turns. */
};

typedef struct {
    ny_node *node;
    const ny_seats *seats;
    ny_replica **replicas;
    atomic_size_t next;
    atomic_uint task_count;
    ny_event finished;
} opening;

static ny_replica *open_seated(ny_node *node, const ny_seat *seat) {
    return ny_node_open_replica(node, &seat->tablet_id, ny_node_find_data_root(node, seat->raft_id));
}

static bool has_long_log(const ny_node *node, uint64_t raft_id) {
    for (size_t i = 0; i < node->env.log_count; i++) {
        ny_wal *wal = node->env.logs[i].wal;
        if (wal && ny_wal_get_group(wal, raft_id).payload_bytes > LONG_LOG_BYTES) return true;
    }
    return false;
}

static void open_the_rest(void *context) {
    opening *all = context;
    for (size_t i; (i = atomic_fetch_add(&all->next, 1)) < all->seats->count;)
        if (!all->replicas[i]) all->replicas[i] = open_seated(all->node, &all->seats->items[i]);
    if (atomic_fetch_sub(&all->task_count, 1) == 1) ny_event_set(&all->finished);
}

/* Returns them in the seats' order. The caller frees the array. */
static ny_replica **open_replicas(ny_node *node, const ny_seats *seats) {
    opening all = {.node = node, .seats = seats, .replicas = NY_NEW_ARRAY(ny_replica *, seats->count)};
    bool is_parallel = seats->count >= PARALLEL_TABLETS_MIN;
    for (size_t i = 0; i < seats->count; i++)
        if (!is_parallel || has_long_log(node, seats->items[i].raft_id))
            all.replicas[i] = open_seated(node, &seats->items[i]);
    if (!is_parallel) return all.replicas;
    all.task_count = node->plan.job_count;
    ny_event_init(&all.finished, node->os);
    for (unsigned i = 0; i < node->plan.job_count; i++) ny_pool_post(node->env.job_threads, open_the_rest, &all);
    ny_event_wait(&all.finished);
    return all.replicas;
}

static void add_slot(ny_node *node, const ny_seat *seat, ny_replica *replica) {
    ny_mutex_lock(&node->mutex);
    ny_slot *slot = ny_slot_add_locked(node, seat->tablet_id, replica, ny_node_find_data_root(node, seat->raft_id));
    slot->self.raft_id = seat->raft_id;
    slot->self.joined_index = seat->joined_index;
    ny_mutex_unlock(&node->mutex);
}

static void assign_tables(ny_node *node) {
    ny_mutex_lock(&node->mutex);
    for (size_t i = 0; i < node->catalog.tables.count; i++) ny_slots_assign_locked(node, node->catalog.tables.items[i]);
    ny_mutex_unlock(&node->mutex);
}

void ny_node_catch_up_all(ny_node *node) {
    for (size_t i = 0; i < node->catalog.tables.count; i++) ny_node_catch_up_table(node, node->catalog.tables.items[i]);
}

ny_seat ny_seat_of_founder(const ny_id *tablet_id, ny_seat_state state) {
    return (ny_seat){*tablet_id, ny_replica_founder_id(tablet_id->text), 1, state};
}

/* A catalog that is missing from a directory with any sign of use is lost, not new. */
bool ny_node_is_unused(const ny_node *node, const ny_ids *folders) {
    ny_wal_groups groups = {0};
    ny_wal_list_groups(node->roster_log, &groups);
    free(groups.items);
    if (groups.count > 0) return false;
    return folders->count == 0 || (folders->count == 1 && ny_id_equal(&folders->items[0], &ny_catalog_id));
}

static ny_code create_catalog(ny_node *node, ny_replica **out, ny_status *status) {
    /* From now on a missing log is damage, and a process that was killed may have made it without syncing its name. */
    *out = NULL;
    ny_code code = ny_dir_sync(node->os, ny_disk_log_path(node->disk), status);
    if (code != NY_OK) return code;
    const ny_schema *schema = ny_catalog_schema();
    code = ny_replica_create(&node->env, &node->env.logs[0], ny_disk_tablets_path(node->disk), ny_catalog_id.text,
                             schema, NULL, out, status);
    ny_schema_release(schema);
    return code;
}

/* To take a member for a node that is alone would remove the replicas that its catalog does not explain. */
static ny_code refuse_as_member(const ny_node *node, ny_status *status) {
    return ny_fail(status, NY_CORRUPTION, "%s/member is missing, though the directory has been in a cluster",
                   ny_disk_path(node->disk));
}

static bool has_had_shared_tablets(const ny_node *node) {
    ny_seats roster = {0};
    ny_roster_load(node->roster_log, &roster);
    bool has_had = false;
    for (size_t i = 0; i < roster.count && !has_had; i++)
        has_had = roster.items[i].raft_id != ny_replica_founder_id(roster.items[i].tablet_id.text);
    free(roster.items);
    return has_had;
}

static bool has_shared_catalog(const ny_node *node) {
    ny_replica_state state;
    ny_replica_get_state(node->catalog_slot->replica, &state);
    bool is_shared = state.membership.index > 1 || state.membership.count > 1 || state.is_changing;
    for (size_t i = 0; i < node->catalog.tables.count; i++)
        is_shared |= node->catalog.tables.items[i]->revision > 0 && !node->catalog.tables.items[i]->server_ids;
    return is_shared;
}

ny_code ny_node_load_catalog(ny_node *node, const ny_ids *folders, bool *is_new, ny_status *status) {
    if (has_had_shared_tablets(node)) return refuse_as_member(node, status);
    ny_replica *replica = NULL; /* A new directory has none to try, and its log should not begin with an error. */
    if (folders->count > 0 || !ny_node_is_unused(node, folders))
        replica = ny_node_open_replica(node, &ny_catalog_id, ny_node_metadata_root(node));
    ny_code code = replica ? ny_replica_health(replica, status) : NY_NOT_FOUND;
    *is_new = code == NY_NOT_FOUND && ny_node_is_unused(node, folders);
    if (*is_new) {
        ny_replica_close(replica);
        if (node->env.tablet.read_only) return NY_OK;
        code = create_catalog(node, &replica, status);
    }
    ny_mutex_lock(&node->mutex);
    if (replica) node->catalog_slot = ny_slot_add_locked(node, ny_catalog_id, replica, ny_node_metadata_root(node));
    ny_mutex_unlock(&node->mutex);
    if (code == NY_OK)
        code = ny_catalog_load(&node->catalog, ny_replica_tablet(replica), ny_node_snapshot(node), status);
    if (code == NY_OK) {
        ny_safe_time_recover(node);
        return has_shared_catalog(node) ? refuse_as_member(node, status) : NY_OK;
    }
    ny_status_prefix(status, "the catalog");
    return status->code = code == NY_NOT_FOUND ? NY_CORRUPTION : code;
}

ny_code ny_node_list_own_tablets(const ny_node *node, ny_seats *out, ny_status *status) {
    for (size_t i = 0; i < node->catalog.tables.count; i++) {
        const ny_table *table = node->catalog.tables.items[i];
        for (uint32_t j = 0; j < table->partitioning.tablet_count; j++)
            if (!table->server_ids || ny_id_equal(&table->server_ids[j], &node->server_id))
                NY_PUSH(*out, ny_seat_of_founder(&table->tablet_ids[j], NY_SEAT_HELD));
    }
    ny_seats_sort(out);
    for (size_t i = 0; i < out->count; i++) {
        const ny_id *id = &out->items[i].tablet_id;
        if (ny_id_equal(id, i > 0 ? &out->items[i - 1].tablet_id : &ny_catalog_id))
            return ny_fail(status, NY_CORRUPTION, "the catalog names tablet %s twice", id->text);
    }
    return NY_OK;
}

/* Removes what a crash left of tablets that were being created or dropped. */
static void remove_orphans(ny_node *node, const ny_ids *folders, const ny_seats *tablets) {
    for (size_t i = 0; i < folders->count && !NY_PLANTED("keep_orphans"); i++)
        if (!ny_seats_find(tablets, &folders->items[i]) && !ny_id_equal(&folders->items[i], &ny_catalog_id))
            ny_node_remove_folder(node, ny_node_metadata_root(node), &folders->items[i], "");
    /* A node that failed to enter a cluster has left seats, which the next attempt must find to overrule them. */
    ny_seats kept = {0};
    ny_roster_load(node->roster_log, &kept);
    for (size_t i = 0; i < kept.count; i++) kept.items[i].state = NY_SEAT_DROPPED;
    for (size_t i = 0; i < tablets->count; i++) NY_PUSH(kept, tablets->items[i]);
    NY_PUSH(kept, ny_seat_of_founder(&ny_catalog_id, NY_SEAT_HELD));
    ny_roster_forget_others(node->roster_log, &kept);
    free(kept.items);
}

static ny_code sync_folder(const ny_node *node, const ny_id *id, ny_status *status) {
    char *path = ny_node_folder_path(ny_node_metadata_root(node), id, "");
    ny_code code = ny_dir_sync(node->os, path, status);
    free(path);
    return code;
}

/* A catalog that has logged nothing may be from a process that was killed before it synced the names. */
static ny_code sync_unused_catalog(const ny_node *node, ny_status *status) {
    if (ny_wal_get_group(node->roster_log, node->catalog_slot->self.raft_id).hard_state.term != 0) return NY_OK;
    ny_code code = sync_folder(node, &ny_catalog_id, status);
    return code == NY_OK ? ny_dir_sync(node->os, ny_disk_tablets_path(node->disk), status) : code;
}

ny_code ny_node_recover_alone(ny_node *node, const ny_ids *folders, ny_status *status) {
    bool is_new = false;
    ny_seats tablets = {0};
    ny_code code = ny_node_load_catalog(node, folders, &is_new, status);
    if (code == NY_OK && !is_new) code = sync_unused_catalog(node, status);
    if (code == NY_OK && node->catalog.role != NY_ROLE_BOTH)
        code = ny_node_refuse_role(node, node->catalog.role, status);
    if (code == NY_OK) code = ny_node_list_own_tablets(node, &tablets, status);
    if (code == NY_OK) {
        ny_replica **replicas = open_replicas(node, &tablets);
        for (size_t i = 0; i < tablets.count; i++) add_slot(node, &tablets.items[i], replicas[i]);
        free((void *)replicas);
        assign_tables(node);
        remove_orphans(node, folders, &tablets);
        ny_node_sweep_roots(node);
    }
    free(tablets.items);
    return code;
}

/* A folder that is not of the seat's incarnation has no votes in the log, so it must not take part. It is kept aside,
 * and the replica fails for lack of it. */
static ny_code check_incarnation(ny_node *node, const ny_seat *seat, ny_replica **replica, ny_status *status) {
    if (ny_replica_health(*replica, status) != NY_OK || ny_replica_raft_id(*replica) == seat->raft_id) return NY_OK;
    ny_replica_close(*replica);
    const ny_root *data = ny_node_find_data_root(node, seat->raft_id);
    char *path = ny_node_folder_path(data, &seat->tablet_id, "");
    char *aside = ny_node_folder_path(data, &seat->tablet_id, ".stray");
    ny_log(NY_LOG_ERROR, "%s is not of the replica that the log names, and becomes %s", path, aside);
    ny_code code = ny_path_rename(node->os, path, aside, status);
    *replica = code == NY_OK ? open_seated(node, seat) : NULL;
    free(path);
    free(aside);
    return code;
}

static ny_code open_held(ny_node *node, const ny_seats *roster, ny_status *status) {
    ny_seats held = {0};
    for (size_t i = 0; i < roster->count; i++)
        if (roster->items[i].state == NY_SEAT_HELD) NY_PUSH(held, roster->items[i]);
    ny_replica **replicas = open_replicas(node, &held);
    ny_code code = NY_OK;
    for (size_t i = 0; i < held.count; i++) {
        if (code == NY_OK) code = check_incarnation(node, &held.items[i], &replicas[i], status);
        if (replicas[i]) add_slot(node, &held.items[i], replicas[i]);
    }
    free((void *)replicas);
    free(held.items);
    return code;
}

/* A folder is made before its seat, and a founder may have voted in between. */
static ny_code adopt(ny_node *node, const ny_id *id, ny_seats *adopted, ny_status *status) {
    ny_code code = sync_folder(node, id, status);
    if (code != NY_OK) return code;
    ny_replica *replica = ny_node_open_replica(node, id, ny_node_metadata_root(node));
    ny_member self = ny_replica_self(replica);
    ny_seat seat = {*id, self.raft_id, self.joined_index, NY_SEAT_HELD};
    code = ny_replica_health(replica, status);
    if (code == NY_OK) {
        code = ny_node_store_seat(node, id, &self, ny_node_metadata_root(node), status);
        add_slot(node, &seat, replica);
        NY_PUSH(*adopted, seat);
        return code;
    }
    /* With its log on another root, it has not voted yet. */
    bool is_unused = ny_replica_shared_log(replica) && ny_replica_shared_log(replica) != &node->env.logs[0];
    ny_replica_close(replica);
    if (code != NY_NOT_FOUND && !is_unused)
        return code; /* Its votes must not be forgotten, and cannot be told from others. */
    ny_node_remove_folder(node, ny_node_metadata_root(node), id, "");
    return NY_OK;
}

/* Opens or removes the folders that no seat holds, and leaves in `roster` the seats that still matter. */
static ny_code sort_out(ny_node *node, const ny_ids *folders, ny_seats *roster, ny_status *status) {
    ny_seats kept = {0};
    ny_code code = NY_OK;
    bool has_removed = false;
    for (size_t i = 0; code == NY_OK && i < folders->count; i++) {
        const ny_seat *seat = ny_seats_find(roster, &folders->items[i]);
        if (!seat) code = adopt(node, &folders->items[i], &kept, status);
        if (!seat || seat->state == NY_SEAT_HELD) continue;
        ny_node_remove_folder(node, ny_node_metadata_root(node), &seat->tablet_id, "");
        has_removed = true;
    }
    if (code == NY_OK && has_removed) code = ny_dir_sync(node->os, ny_disk_tablets_path(node->disk), status);
    for (size_t i = 0; i < roster->count; i++) {
        const ny_seat *seat = &roster->items[i];
        if (seat->state == NY_SEAT_REMOVED && !NY_PLANTED("forget_tombstones")) NY_PUSH(node->server.tombstones, *seat);
        if (seat->state != NY_SEAT_DROPPED || ny_ids_contain(folders, &seat->tablet_id)) NY_PUSH(kept, *seat);
    }
    free(roster->items);
    *roster = kept;
    return code;
}

static void settle_other_roots(ny_node *node) {
    for (size_t i = 1; i < ny_disk_root_count(node->disk); i++) {
        ny_root *root = ny_disk_root(node->disk, i);
        if (!ny_root_holds(root, NY_ROOT_DATA) || ny_root_get_state(root) == NY_ROOT_FAILED) continue;
        ny_status status;
        ny_ids folders = {0};
        if (ny_node_settle_folders(node, root, &folders, &status) != NY_OK) ny_root_fail(root, &status);
        free(folders.items);
    }
}

ny_code ny_node_recover_member(ny_node *node, ny_status *status) {
    ny_ids folders = {0};
    ny_seats roster = {0};
    ny_roster_load(node->roster_log, &roster);
    settle_other_roots(node);
    ny_code code = ny_node_settle_folders(node, ny_node_metadata_root(node), &folders, status);
    if (code == NY_OK) code = ny_definitions_load(node, NULL, NULL, status);
    if (code == NY_OK) code = open_held(node, &roster, status);
    if (code == NY_OK) code = sort_out(node, &folders, &roster, status);
    if (code == NY_OK) {
        ny_roster_forget_others(node->roster_log, &roster);
        ny_node_sweep_roots(node);
        assign_tables(node);
        ny_definitions_remove_unused(node);
    }
    free(roster.items);
    free(folders.items);
    return code;
}
