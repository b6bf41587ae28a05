/* Where each replica is. The roster names the root of its folder, and the manifest in that folder the root of its log.
 * Nothing is found by searching, so what is left of it on any other root is never taken for it. */
#include "node/internal.h"
#include "runtime/log.h"

ny_root *ny_node_metadata_root(const ny_node *node) {
    return ny_disk_root(node->disk, 0);
}

ny_root *ny_node_find_data_root(const ny_node *node, uint64_t raft_id) {
    ny_uuid uuid;
    if (!ny_roster_find_place(node->roster_log, raft_id, &uuid)) return ny_node_metadata_root(node);
    ny_root *root = ny_disk_find_root(node->disk, uuid);
    return root && ny_root_holds(root, NY_ROOT_DATA) ? root : NULL;
}

ny_replica *ny_node_open_replica(ny_node *node, const ny_id *tablet_id, const ny_root *data) {
    ny_status status;
    ny_code code = data ? ny_root_health(data, &status)
                        : ny_fail(&status, NY_IO_ERROR, "tablet %s was lost with a directory that has been removed",
                                  tablet_id->text);
    const char *parent = data ? ny_root_tablets_path(data) : "(removed)";
    if (code != NY_OK) return ny_replica_open_failed(&node->env, parent, tablet_id->text, &status);
    return ny_replica_open(&node->env, parent, tablet_id->text);
}

void ny_node_add_place_seat(const ny_node *node, uint64_t raft_id, const ny_root *data, ny_seats *seats) {
    if (ny_disk_is_spread(node->disk)) NY_PUSH(*seats, ny_seat_of_place(raft_id, ny_root_uuid(data)));
}

/* While the replica itself has failed, any other folder of its tablet may be an operator's last resort. */
static bool is_stale(ny_node *node, const ny_root *root, const ny_id *id) {
    ny_status ignored;
    ny_mutex_lock(&node->mutex);
    const ny_slot *slot = ny_slot_find_locked(node, *id);
    bool is_stale = slot ? slot->place.data != root && ny_replica_health(slot->replica, &ignored) == NY_OK
                         : ny_root_number(root) > 0;
    ny_mutex_unlock(&node->mutex);
    return is_stale;
}

static void sweep_folders(ny_node *node, ny_root *root) {
    if (!ny_root_holds(root, NY_ROOT_DATA) || ny_root_get_state(root) == NY_ROOT_FAILED) return;
    ny_status status;
    ny_ids folders = {0};
    if (ny_node_list_folders(node, root, "", &folders, &status) != NY_OK) ny_root_fail(root, &status);
    for (size_t i = 0; i < folders.count; i++) {
        if (!is_stale(node, root, &folders.items[i])) continue;
        ny_log(NY_LOG_INFO, "removing the stale folder of tablet %s from %s", folders.items[i].text,
               ny_root_path(root));
        ny_node_remove_folder(node, root, &folders.items[i], "");
    }
    free(folders.items);
}

/* A replica whose manifest cannot be read may have logged anywhere. */
static void sweep_log(ny_node *node, const ny_shared_log *log) {
    ny_wal_groups kept = {0}, groups = {0};
    ny_mutex_lock(&node->mutex);
    for (size_t i = 0; i < node->slots.count; i++) {
        const ny_slot *slot = node->slots.items[i];
        if (slot->place.log == log || (!slot->place.log && !NY_PLANTED("forget_logs_of_absent_folders")))
            NY_PUSH(kept, slot->self.raft_id);
    }
    ny_mutex_unlock(&node->mutex);
    ny_groups_sort(&kept);
    ny_wal_list_groups(log->wal, &groups);
    for (size_t i = groups.count; i-- > 0;)
        if (groups.items[i] % 2 == 1 && !ny_groups_contain(&kept, groups.items[i]))
            ny_wal_forget(log->wal, groups.items[i]);
    free(groups.items);
    free(kept.items);
}

void ny_node_sweep_roots(ny_node *node) {
    if (!ny_disk_is_spread(node->disk)) return;
    for (size_t i = 0; i < ny_disk_root_count(node->disk); i++) sweep_folders(node, ny_disk_root(node->disk, i));
    for (size_t i = 0; i < node->env.log_count; i++)
        if (node->env.logs[i].wal) sweep_log(node, &node->env.logs[i]);
}

void ny_slot_destroy(ny_slot *slot) {
    ny_node *node = slot->node;
    uint64_t raft_id = slot->self.raft_id;
    bool can_reach_files = slot->place.data && ny_root_get_state(slot->place.data) != NY_ROOT_FAILED;
    ny_replica *replica = ny_slot_remove(slot);
    if (can_reach_files) ny_replica_drop(replica);
    else ny_replica_close(replica);
    ny_node_forget_logged(node, raft_id); /* A replica without a manifest does not know its group. */
    if (ny_disk_is_spread(node->disk)) ny_roster_forget_place(node->roster_log, raft_id);
}
