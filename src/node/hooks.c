/* What a server's node does when its replicas call. */
#include "node/internal.h"
#include "runtime/log.h"

void ny_node_tell_watcher(ny_node *node, const ny_id *tablet_id) {
    ny_server_side *server = &node->server;
    ny_count(&node->counts.activity, 1);
    ny_mutex_lock(&node->mutex);
    ny_replica_watcher *watcher = server->watcher;
    if (watcher) server->watcher_call_count++;
    ny_mutex_unlock(&node->mutex);
    if (!watcher) return;
    watcher(server->watcher_context, tablet_id);
    ny_mutex_lock(&node->mutex);
    if (--server->watcher_call_count == 0 && !server->watcher) ny_condition_wake_all(&node->changed);
    ny_mutex_unlock(&node->mutex);
}

/* NULL for a replica that is not in the registry, or is about to leave it. */
static ny_slot *find_working_locked(const ny_node *node, const ny_id *tablet_id) {
    ny_slot *slot = node->server.is_open && !node->server.is_stopped ? ny_slot_find_locked(node, *tablet_id) : NULL;
    return slot && !slot->is_fenced ? slot : NULL;
}

void ny_node_follow_change(ny_node *node, const ny_id *tablet_id) {
    ny_mutex_lock(&node->mutex);
    ny_slot *slot = find_working_locked(node, tablet_id);
    const ny_table *table = slot && slot->table && ny_slot_leads(slot) ? ny_table_retain(slot->table) : NULL;
    if (table) slot->user_count++;
    ny_mutex_unlock(&node->mutex);
    ny_status status;
    if (table && ny_replica_health(slot->replica, &status) == NY_OK && !NY_PLANTED("new_leaders_miss_alters") &&
        ny_slot_catch_up(slot, table->schema, &status) != NY_OK)
        ny_log(NY_LOG_WARNING, "tablet %s is altered when it is next used: %s", tablet_id->text, status.message);
    if (table) ny_slot_release(slot);
    ny_table_release(table);
    ny_node_tell_watcher(node, tablet_id);
}

static void on_change(void *node, ny_replica *replica) {
    ny_id id = ny_replica_tablet_id(replica);
    ny_node_follow_change(node, &id);
}

/* A replica that is yet to be registered waits, since upkeep could not flush it. */
static bool may_apply(void *context, ny_replica *replica, size_t bytes) {
    ny_node *node = context;
    ny_id id = ny_replica_tablet_id(replica);
    ny_mutex_lock(&node->mutex);
    ny_slot *slot = find_working_locked(node, &id);
    bool may = slot && ny_admission_may_apply_locked(slot, bytes);
    ny_mutex_unlock(&node->mutex);
    return may;
}

static void send_copy(void *context, ny_replica *replica, const ny_member *to) {
    ny_node *node = context;
    ny_id id = ny_replica_tablet_id(replica);
    ny_mutex_lock(&node->mutex);
    ny_slot *slot = find_working_locked(node, &id);
    if (slot) slot->user_count += 2; /* The copier's, and this call's. */
    ny_mutex_unlock(&node->mutex);
    if (!slot) {
        ny_replica_end_copy(replica, to->raft_id, 0);
        return;
    }
    ny_copier_send(node->server.copier, slot, to);
    ny_mutex_lock(&node->mutex);
    bool has_slipped_past = slot->is_fenced;
    ny_mutex_unlock(&node->mutex);
    if (has_slipped_past) ny_copier_cancel(node->server.copier, &id);
    ny_slot_release(slot);
}

static void raise_bound(void *node) {
    ny_status status;
    if (ny_clock_file_raise(node, ny_safe_time_next_bound(node), &status) != NY_OK)
        ny_log(NY_LOG_DEBUG, "%s", status.message);
}

ny_replica_hooks ny_node_hooks(ny_node *node) {
    return (ny_replica_hooks){.on_change = on_change,
                              .may_apply = may_apply,
                              .send_copy = send_copy,
                              .on_write = ny_change_waits_wake,
                              .on_fence = ny_participant_follow_fence,
                              .raise_bound = raise_bound,
                              .context = node};
}
