/* Whether a copy of a tablet may be taken, and how it becomes the node's replica. */
#include <inttypes.h>

#include "node/internal.h"
#include "runtime/log.h"

static ny_code refuse(const ny_copy_offer *offer, const char *why, ny_status *status) {
    return ny_fail(status, NY_ILLEGAL_STATE,
                   "a copy of tablet %s for the member that joined at %" PRIu64 " is refused: %s",
                   offer->tablet_id.text, offer->member.joined_index, why);
}

static ny_code judge_locked(const ny_node *node, const ny_copy_offer *offer, ny_status *status) {
    const ny_member *member = &offer->member;
    const ny_slot *slot = ny_slot_find_locked(node, offer->tablet_id);
    const ny_seat *tombstone = ny_seats_find(&node->server.tombstones, &offer->tablet_id);
    if (!node->is_member || node->server.is_stopped) return refuse(offer, "this server takes none now", status);
    if (!ny_id_equal(&member->server_id, &node->server_id) ||
        !ny_roster_can_hold(member->raft_id, member->joined_index))
        return refuse(offer, "that is no member of this server", status);
    if (tombstone && tombstone->state == NY_SEAT_DROPPED) return refuse(offer, "the tablet has been dropped", status);
    if (tombstone && member->joined_index <= tombstone->joined_index)
        return refuse(offer, "it has been removed from this server", status);
    if (slot && slot->self.raft_id == member->raft_id)
        return ny_replica_health(slot->replica, status) == NY_OK ? NY_OK : refuse(offer, "it has failed here", status);
    if (slot && member->joined_index <= slot->self.joined_index)
        return refuse(offer, "this server holds a later one", status);
    if (member->is_voter || ny_node_has_logged(node, member->raft_id))
        return refuse(offer, "it may have voted, and is lost here", status);
    return NY_OK;
}

ny_code ny_node_may_receive(ny_node *node, const ny_copy_offer *offer, ny_status *status) {
    ny_mutex_lock(&node->mutex);
    ny_code code = judge_locked(node, offer, status);
    ny_mutex_unlock(&node->mutex);
    return code;
}

static void open_folder(ny_node *node, const ny_id *id, const ny_member *self, ny_root *data) {
    ny_node_add_replica(node, id, ny_node_open_replica(node, id, data), self, data);
}

/* Its log may be gone up to there, so an older tablet could not catch up. */
static bool has_reached(const ny_slot *slot, uint64_t index) {
    ny_replica_state state;
    ny_replica_get_state(slot->replica, &state);
    return state.commit_index >= index && !NY_PLANTED("install_older_copy");
}

static ny_code discard(const ny_node *node, const char *folder, ny_status *status) {
    return ny_tablet_remove_files(node->os, folder, status);
}

static ny_code refresh(ny_slot *slot, const char *folder, uint64_t copied_index, ny_status *status) {
    ny_node *node = slot->node;
    if (has_reached(slot, copied_index)) return discard(node, folder, status);
    ny_id id = slot->id;
    ny_member self = slot->self;
    ny_root *data = slot->place.data;
    ny_slot_halt(slot);
    bool is_needless = has_reached(slot, copied_index);
    ny_replica_close(ny_slot_remove(slot));
    ny_scanners_evict(node, &id);
    ny_code code = is_needless ? discard(node, folder, status) : ny_node_swap_folder(node, data, &id, folder, status);
    ny_status doubt;
    if (code == NY_OK || is_needless || ny_node_settle_folder(node, data, &id, &doubt) == NY_OK) {
        open_folder(node, &id, &self, data);
        return code;
    }
    /* Opening it would let go of log entries that the folder which survives a crash may need. */
    ny_log(NY_LOG_ERROR, "tablet %s stays closed until the next start: %s", id.text, doubt.message);
    ny_node_put_tombstone(node, &(ny_seat){id, self.raft_id, self.joined_index, NY_SEAT_HELD});
    return code;
}

/* It is seated before it opens, since a start removes the folders of those that have only a tombstone. */
static ny_code seat_newcomer(ny_node *node, const ny_copy_offer *offer, ny_root *data, const char *folder,
                             ny_status *status) {
    ny_scanners_evict(node, &offer->tablet_id);
    ny_code code = ny_node_swap_folder(node, data, &offer->tablet_id, folder, status);
    if (code == NY_OK) code = ny_node_store_seat(node, &offer->tablet_id, &offer->member, data, status);
    if (code == NY_OK) open_folder(node, &offer->tablet_id, &offer->member, data);
    return code;
}

ny_code ny_node_install_copy(ny_node *node, const ny_copy_offer *offer, const ny_placement *place, const char *folder,
                             uint64_t copied_index, ny_status *status) {
    ny_slot *slot = NULL;
    ny_code code = ny_node_claim(node, &offer->tablet_id, &slot, status);
    if (code != NY_OK) return code;
    code = ny_node_may_receive(node, offer, status);
    if (code == NY_OK) code = ny_placement_health(place, status);
    if (code == NY_OK && slot && slot->self.raft_id == offer->member.raft_id) {
        bool is_in_place = slot->place.log == place->log && slot->place.data == place->data;
        code = is_in_place ? refresh(slot, folder, copied_index, status)
                           : refuse(offer, "it has been founded here meanwhile", status);
    } else {
        if (code == NY_OK && slot) code = ny_slot_delete(slot, NY_SEAT_REMOVED, status);
        if (code == NY_OK) code = seat_newcomer(node, offer, place->data, folder, status);
    }
    ny_node_unclaim(node, &offer->tablet_id);
    if (code != NY_OK) ny_node_tell_watcher(node, &offer->tablet_id);
    return code;
}
