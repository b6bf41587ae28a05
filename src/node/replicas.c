/* A member's replicas come and go. A seat is stored after its folder is made, and ended before that is removed. */
#include "node/internal.h"
#include "runtime/log.h"

static size_t claim_position(const ny_node *node, const ny_id *tablet_id) {
    const ny_ids *claimed = &node->server.claimed;
    size_t at = 0;
    while (at < claimed->count && !ny_id_equal(&claimed->items[at], tablet_id)) at++;
    return at;
}

ny_code ny_node_claim(ny_node *node, const ny_id *tablet_id, ny_slot **slot_or_null, ny_status *status) {
    *slot_or_null = NULL;
    if (!node->is_member) return ny_fail(status, NY_ILLEGAL_STATE, "this node is not in a cluster");
    ny_server_side *server = &node->server;
    ny_mutex_lock(&node->mutex);
    while (claim_position(node, tablet_id) < server->claimed.count) ny_condition_wait(&node->changed, &node->mutex);
    bool is_stopped = server->is_stopped;
    if (!is_stopped) {
        NY_PUSH(server->claimed, *tablet_id);
        *slot_or_null = ny_slot_find_locked(node, *tablet_id);
    }
    ny_mutex_unlock(&node->mutex);
    return is_stopped ? ny_fail(status, NY_SERVICE_UNAVAILABLE, "the server is stopping") : NY_OK;
}

void ny_node_unclaim(ny_node *node, const ny_id *tablet_id) {
    ny_ids *claimed = &node->server.claimed;
    ny_mutex_lock(&node->mutex);
    size_t at = claim_position(node, tablet_id);
    claimed->items[at] = claimed->items[--claimed->count];
    ny_condition_wake_all(&node->changed);
    ny_mutex_unlock(&node->mutex);
}

void ny_node_put_tombstone(ny_node *node, const ny_seat *seat) {
    ny_seats *tombstones = &node->server.tombstones;
    ny_mutex_lock(&node->mutex);
    const ny_seat *older = ny_seats_find(tombstones, &seat->tablet_id);
    size_t at = older ? (size_t)(older - tombstones->items) : tombstones->count;
    if (!older) NY_PUSH(*tombstones, *seat);
    else if (older->state == NY_SEAT_REMOVED) ny_roster_forget(node->roster_log, older);
    for (; at > 0 && ny_id_order(&tombstones->items[at - 1], seat) > 0; at--)
        tombstones->items[at] = tombstones->items[at - 1];
    tombstones->items[at] = *seat;
    ny_mutex_unlock(&node->mutex);
}

void ny_node_add_replica(ny_node *node, const ny_id *tablet_id, ny_replica *replica, const ny_member *self,
                         ny_root *data) {
    ny_mutex_lock(&node->mutex);
    ny_slot *slot = ny_slot_add_locked(node, *tablet_id, replica, data);
    slot->self = *self;
    ny_definitions_link_locked(slot);
    ny_mutex_unlock(&node->mutex);
    ny_node_follow_change(node, tablet_id);
}

ny_code ny_node_store_seat(ny_node *node, const ny_id *tablet_id, const ny_member *self, const ny_root *data,
                           ny_status *status) {
    ny_seats seats = {0};
    ny_node_add_place_seat(node, self->raft_id, data, &seats);
    ny_code code = ny_roster_store(node->os, node->roster_log, seats.items, seats.count, status);
    free(seats.items);
    /* Only now, since the log keeps no order among groups. */
    ny_seat seat = {*tablet_id, self->raft_id, self->joined_index, NY_SEAT_HELD};
    return code == NY_OK ? ny_roster_store(node->os, node->roster_log, &seat, 1, status) : code;
}

/* A start that finds a folder without a seat gives it one. Where the folder or the log may be absent at that start,
 * the seat must come before the first vote. */
static ny_code create_at(ny_node *node, const ny_placement *place, const ny_id *id, const ny_schema *schema,
                         const ny_membership *founders, ny_status *status) {
    const ny_member *self = ny_membership_find_server(founders, &node->server_id);
    const char *parent = ny_root_tablets_path(place->data);
    ny_replica *replica = NULL;
    ny_code code =
        ny_disk_is_spread(node->disk)
            ? ny_replica_create_files(&node->env, place->log, parent, id->text, schema, founders, status)
            : ny_replica_create(&node->env, place->log, parent, id->text, schema, founders, &replica, status);
    if (code != NY_OK && ny_disk_is_spread(node->disk)) (void)ny_root_note_error(place->data, status);
    if (code != NY_OK) return code;
    code = ny_node_store_seat(node, id, self, place->data, status);
    if (code == NY_OK && !replica) replica = ny_node_open_replica(node, id, place->data);
    if (replica)
        ny_node_add_replica(node, id, replica, self, place->data); /* Even without its seat: it may have voted. */
    return code;
}

static ny_code create(ny_node *node, const ny_id *id, const ny_schema *schema, const ny_membership *founders,
                      ny_status *status) {
    const ny_member *self = ny_membership_find_server(founders, &node->server_id);
    if (!self || self->joined_index != 1 || !ny_roster_can_hold(self->raft_id, self->joined_index))
        return ny_fail(status, NY_INVALID_ARGUMENT, "this server is not among the founders of tablet %s", id->text);
    ny_mutex_lock(&node->mutex);
    bool has_had = ny_seats_find(&node->server.tombstones, id) != NULL;
    ny_mutex_unlock(&node->mutex);
    if (has_had || ny_node_has_logged(node, self->raft_id))
        return ny_fail(status, NY_ILLEGAL_STATE, "this server has had tablet %s before, so it cannot found it",
                       id->text);
    ny_placement place;
    ny_code code = ny_node_place(node, id, &place, status);
    if (code != NY_OK) return code;
    code = create_at(node, &place, id, schema, founders, status);
    ny_node_unplace(node, id);
    return code;
}

ny_code ny_node_create_replica(ny_node *node, const ny_id *tablet_id, const ny_schema *schema,
                               const ny_membership *founders, ny_status *status) {
    ny_slot *slot = NULL;
    ny_code code = ny_node_claim(node, tablet_id, &slot, status);
    if (code != NY_OK) return code;
    if (!slot) code = create(node, tablet_id, schema, founders, status);
    ny_node_unclaim(node, tablet_id);
    return code;
}

void ny_slot_halt(ny_slot *slot) {
    ny_node *node = slot->node;
    ny_mutex_lock(&node->mutex);
    slot->is_fenced = true;
    ny_mutex_unlock(&node->mutex);
    ny_replica_stop(slot->replica);
    ny_copier_cancel(node->server.copier, &slot->id);
    ny_slots_fence(node, &(ny_ids){.items = &slot->id, .count = 1});
}

/* Scans may keep the folder, but not its manifest. Only in the metadata root would a start adopt it. */
static void forget_dropped(ny_node *node, const ny_seat *seat, bool was_in_metadata_root) {
    ny_status status;
    char *path = ny_node_folder_path(ny_node_metadata_root(node), &seat->tablet_id, "");
    ny_code code = ny_dir_sync(node->os, path, &status);
    if (code == NY_OK && (!was_in_metadata_root || ny_root_get_state(ny_node_metadata_root(node)) == NY_ROOT_FAILED))
        code = NY_ABORTED;
    if (code == NY_NOT_FOUND) code = ny_dir_sync(node->os, ny_disk_tablets_path(node->disk), &status);
    if (code == NY_OK) ny_roster_forget(node->roster_log, seat);
    free(path);
}

ny_code ny_slot_delete(ny_slot *slot, ny_seat_state why, ny_status *status) {
    ny_node *node = slot->node;
    ny_seat seat = {slot->id, slot->self.raft_id, slot->self.joined_index, why};
    /* Its entries may be all that keeps the clock above a snapshot that was served. */
    ny_code code = ny_safe_time_cover(node, status);
    if (code == NY_OK) code = ny_roster_store(node->os, node->roster_log, &seat, 1, status);
    if (code != NY_OK) return code;
    ny_node_put_tombstone(node, &seat);
    ny_slot_halt(slot);
    bool is_in_metadata_root = slot->place.data == ny_node_metadata_root(node);
    ny_slot_destroy(slot);
    if (why == NY_SEAT_DROPPED) forget_dropped(node, &seat, is_in_metadata_root);
    ny_mutex_lock(&node->mutex);
    ny_upkeep_retry_locked(node);
    ny_mutex_unlock(&node->mutex);
    return NY_OK;
}

ny_code ny_node_delete_replica(ny_node *node, const ny_id *tablet_id, const ny_membership *proof, ny_status *status) {
    ny_slot *slot = NULL;
    ny_code code = ny_node_claim(node, tablet_id, &slot, status);
    if (code != NY_OK) return code;
    ny_mutex_lock(&node->mutex);
    ny_id table_id = slot ? slot->table_id : (ny_id){0};
    ny_mutex_unlock(&node->mutex);
    bool deletes =
        slot && (!proof || ny_membership_has_removed(proof, &slot->self) || NY_PLANTED("delete_without_proof"));
    if (deletes) code = ny_slot_delete(slot, proof ? NY_SEAT_REMOVED : NY_SEAT_DROPPED, status);
    /* An order to create it, or a copy, may still be on its way. */
    else if (!proof) ny_node_put_tombstone(node, &(ny_seat){.tablet_id = *tablet_id, .state = NY_SEAT_DROPPED});
    ny_node_unclaim(node, tablet_id);
    if (!deletes || code != NY_OK) return code;
    if (ny_id_is_set(&table_id)) ny_definitions_remove_if_unused(node, &table_id);
    ny_node_tell_watcher(node, tablet_id);
    return NY_OK;
}

void ny_node_list_replicas(ny_node *node, ny_ids *sorted) {
    ny_mutex_lock(&node->mutex);
    for (size_t i = 0; i < node->slots.count; i++) NY_PUSH(*sorted, node->slots.items[i]->id);
    ny_mutex_unlock(&node->mutex);
}

static void describe_locked(const ny_slot *slot, ny_replica_report *out) {
    *out = (ny_replica_report){.tablet_id = slot->id, .self = slot->self, .data_root = slot->place.data};
    if (slot->place.log) out->wal_root = slot->place.log->root;
    if (slot->table) {
        out->table_id = slot->table->id;
        out->revision = slot->table->revision;
    }
    ny_replica_get_state(slot->replica, &out->state);
    if (out->state.has_failed) return;
    ny_tablet_stats stats = ny_tablet_get_stats(ny_replica_tablet(slot->replica));
    out->live_rows = stats.live_rows;
    /* Query planners take the size for that of the data, so what is still in memory counts. */
    out->size_bytes = stats.disk_bytes + stats.memory_bytes;
}

bool ny_node_describe_replica(ny_node *node, const ny_id *tablet_id, ny_replica_report *out) {
    ny_mutex_lock(&node->mutex);
    const ny_slot *slot = ny_slot_find_locked(node, *tablet_id);
    if (slot) describe_locked(slot, out);
    ny_mutex_unlock(&node->mutex);
    return slot != NULL;
}
