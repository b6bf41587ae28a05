/* Only a leader that has just verified its own files decides that a damaged member may fail, and for one at a time, so
 * two that find damage at once never cost the majority. A damaged leader first hands over. */
#include "replica/damage.h"

#include "replica/internal.h"
#include "runtime/log.h"

void ny_replica_set_data_root(ny_replica *replica, ny_root *root) {
    replica->data_root = root;
}

static void note_damage_locked(ny_replica *replica, const ny_status *damage, bool was_writing) {
    ny_root *root = replica->data_root;
    bool has_peers = replica->membership.count > 1;
    if (root && ny_root_number(root) > 0 && was_writing) (void)ny_root_note_error(root, damage);
    if (replica->damage || !ny_replica_is_active_locked(replica)) return;
    replica->damage = ny_memdup(damage, sizeof *damage);
    if (!replica->env->groups) return;
    ny_log(NY_LOG_ERROR, "tablet %s is damaged, and %s: %s", replica->tablet_id.text,
           has_peers ? "is replaced as soon as its other replicas can spare it" : "has no other replica",
           damage->message);
    if (!has_peers) return;
    if (NY_PLANTED("damaged_replicas_fail_at_once")) (void)ny_replica_fail_locked(replica, damage);
    if (!ny_replica_leads_locked(replica) && replica->status.leader != 0 && replica->leader_peer)
        ny_replica_tell_locked(replica, replica->leader_peer, replica->status.leader, NY_MESSAGE_ASK, 0);
    ny_replica_rouse_locked(replica);
    ny_replica_list_locked(replica);
}

void ny_replica_note_damage(ny_replica *replica, const ny_status *damage, bool was_writing) {
    ny_mutex_lock(&replica->mutex);
    note_damage_locked(replica, damage, was_writing);
    ny_replica_unlock(replica);
}

bool ny_replica_may_have_sound_peer(ny_replica *replica) {
    ny_mutex_lock(&replica->mutex);
    bool may = !ny_replica_leads_locked(replica) && !replica->is_sole_voter;
    for (uint32_t i = 0; !may && i < replica->membership.count; i++)
        may = replica->membership.members[i].is_voter && ny_link_is_reachable(&replica->links[i]) &&
              !replica->links[i].is_damaged;
    ny_mutex_unlock(&replica->mutex);
    return may;
}

/* Those that are damaged count: their logs are good. */
static bool can_spare_locked(const ny_replica *replica, const ny_link *damaged) {
    uint32_t count = 1;
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        const ny_link *link = &replica->links[i];
        count += link != damaged && replica->membership.members[i].is_voter && ny_link_is_reachable(link) &&
                 link->health == NY_MEMBER_HEALTHY && !link->lacks_room;
    }
    return !replica->membership.members[damaged - replica->links].is_voter ||
           2 * count > ny_membership_voter_count(&replica->membership);
}

static void verify_next(void *context) {
    ny_replica *replica = context;
    ny_status status;
    uint64_t cost_bytes = 0;
    ny_code code = ny_tablet_scrub(replica->tablet, &replica->verified_place, replica->verified_end_number, NY_MIB,
                                   &cost_bytes, &status);
    bool is_damage = code != NY_OK && ny_tablet_explain_damage(replica->tablet, &status);
    ny_mutex_lock(&replica->mutex);
    if (is_damage) note_damage_locked(replica, &status, false);
    bool is_good = code == NY_OK && ny_replica_leads_locked(replica);
    if (is_good && !replica->verified_place.is_at_end) {
        ny_pool_post(replica->env->job_threads, verify_next, replica);
    } else {
        replica->is_verifying = false;
        replica->timing.is_verified = is_good;
        ny_replica_rouse_locked(replica);
        ny_replica_list_locked(replica);
        ny_condition_wake_all(&replica->progress);
    }
    ny_replica_unlock(replica);
}

/* Were its own files damaged too, the member might have the only good copy of a page. */
static bool is_verified_locked(ny_replica *replica) {
    if (replica->timing.is_verified || replica->is_verifying) return replica->timing.is_verified;
    replica->is_verifying = true;
    replica->verified_place = (ny_tablet_place){0};
    replica->verified_end_number = ny_tablet_next_file_number(replica->tablet);
    ny_pool_post(replica->env->job_threads, verify_next, replica);
    return false;
}

void ny_replica_condemn_damaged_locked(ny_replica *replica) {
    if (replica->damage || replica->later_memberships.count > 0 || replica->status.successor != 0) return;
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        ny_link *link = &replica->links[i];
        if (!link->is_damaged || !ny_link_is_reachable(link) || !can_spare_locked(replica, link)) continue;
        if (!is_verified_locked(replica)) return;
        link->is_condemned = true;
        link->health = NY_MEMBER_FAILED;
        replica->has_changed = replica->has_chores = true;
        ny_raft_send_heartbeats(replica->raft);
    }
    replica->timing.is_verified = false;
}

ny_code ny_replica_check_keeps_sound_locked(const ny_replica *replica, const ny_membership *next, ny_status *status) {
    for (uint32_t i = 0; replica->damage && i < replica->membership.count; i++) {
        const ny_link *link = &replica->links[i];
        if (!link->peer || link->is_damaged || ny_link_is_lost(link) || !replica->membership.members[i].is_voter ||
            ny_membership_find_raft_id(next, link->raft_id))
            continue;
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "its leader is damaged, so the replica on server %s must stay",
                       replica->membership.members[i].server_id.text);
    }
    return NY_OK;
}

/* Nobody else has the entry, and its client has not been answered, so a no-op may take its place. Left in the log, it
 * would fail every start. The entries after it are written again, since an entry replaces all that follow. */
static bool void_entry_locked(ny_replica *replica, ny_proposal *proposal, const ny_status *damage) {
    ny_tail *tail = &replica->tail;
    uint64_t reserved_bytes = 0;
    ny_status ignored;
    ny_mutex_unlock(&replica->mutex);
    ny_code code = ny_wal_reserve(replica->wal, sizeof(ny_entry_head), true, &reserved_bytes, &ignored);
    ny_mutex_lock(&replica->mutex);
    if (code != NY_OK || replica->membership.count > 1 || !ny_replica_is_active_locked(replica)) {
        ny_wal_unreserve(replica->wal, reserved_bytes);
        return false;
    }
    ny_tail_entry *entry = ny_tail_at(tail, proposal->index);
    ny_shared_bytes_release(entry->body);
    entry->body = ny_shared_bytes_take(&(ny_buffer){0});
    ny_tail_count(tail, entry->kind, -1);
    if (entry->kind == NY_ENTRY_COMMIT) ny_replica_stall_locked(replica, damage);
    entry->kind = NY_ENTRY_NOOP;
    entry->head = ny_entry_encode_head(NY_ENTRY_NOOP, 0, entry->timestamp);
    ny_replica_write_locked(replica, proposal->index, ny_tail_last_index(tail) + 1 - proposal->index, reserved_bytes);
    replica->log.void_number = replica->log.started_count;
    if (!replica->void_reason) replica->void_reason = NY_NEW(ny_status);
    *replica->void_reason = *damage;
    ny_status_prefix(replica->void_reason, "nothing was written");
    proposal->failure = replica->void_reason;
    return true;
}

/* It still logs and votes. Its clients are sent to another leader, which answers them. */
static void cease_to_apply_locked(ny_replica *replica) {
    replica->cannot_apply = replica->has_chores = true;
    ny_proposal **end = &replica->orphans;
    while (*end) end = &(*end)->next;
    *end = replica->oldest;
    replica->oldest = replica->newest = NULL;
}

void ny_replica_survive_apply_locked(ny_replica *replica, ny_proposal *proposal, ny_status *failure) {
    ny_mutex_unlock(&replica->mutex);
    bool is_damage = ny_tablet_explain_damage(replica->tablet, failure);
    ny_mutex_lock(&replica->mutex);
    if (is_damage) note_damage_locked(replica, failure, false);
    if (is_damage && !replica->is_sole_voter) cease_to_apply_locked(replica);
    else if (!is_damage || !proposal || replica->oldest != proposal || !void_entry_locked(replica, proposal, failure))
        (void)ny_replica_fail_locked(replica, failure);
}
