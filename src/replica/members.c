/* Changes of membership: proposed, put into effect, or forced. */
#include <inttypes.h>

#include "replica/internal.h"
#include "runtime/log.h"

enum { ENTRY_BYTES_MAX = 1024 };

size_t ny_membership_for_raft(const ny_membership *membership, ny_raft_member out[NY_MEMBERS_MAX]) {
    for (uint32_t i = 0; i < membership->count; i++)
        out[i] = (ny_raft_member){membership->members[i].raft_id, membership->members[i].is_voter};
    return membership->count;
}

ny_link *ny_replica_find_link_locked(const ny_replica *replica, uint64_t raft_id) {
    for (uint32_t i = 0; replica->links && i < replica->membership.count; i++)
        if (replica->links[i].raft_id == raft_id) return &replica->links[i];
    return NULL;
}

void ny_replica_free_links(ny_replica *replica) {
    for (uint32_t i = 0; replica->links && i < replica->membership.count; i++) {
        ny_link_clear_window(&replica->links[i]);
        if (replica->links[i].peer) ny_peer_unwatch(replica->links[i].peer);
    }
    free(replica->links);
    replica->links = NULL;
}

static void relink_locked(ny_replica *replica, const ny_membership *membership) {
    const ny_groups *groups = replica->env->groups;
    ny_link *links = NY_NEW_ARRAY(ny_link, membership->count);
    for (uint32_t i = 0; i < membership->count; i++) {
        const ny_member *member = &membership->members[i];
        ny_link *old = ny_replica_find_link_locked(replica, member->raft_id);
        links[i] = old ? *old : (ny_link){.raft_id = member->raft_id};
        if (old) old->window.bytes = old->window.shared_bytes = 0; /* They go with the copy. */
        /* A later incarnation on this very server is nobody to talk to. */
        if (!old && groups && !ny_id_equal(&member->server_id, &replica->self.server_id))
            links[i].peer = ny_peers_get(groups->peers, &member->server_id);
        if (links[i].peer) ny_peer_watch(links[i].peer);
    }
    ny_replica_free_links(replica);
    replica->links = links;
    replica->membership = *membership;
}

void ny_replica_set_membership_locked(ny_replica *replica, const ny_membership *membership) {
    relink_locked(replica, membership);
    const ny_member *self = ny_membership_find_raft_id(membership, replica->self.raft_id);
    bool is_voter = self && self->is_voter;
    atomic_store(&replica->is_sole_voter, is_voter && ny_membership_voter_count(membership) == 1);
    if (!replica->raft) return;
    ny_raft_member members[NY_MEMBERS_MAX];
    ny_raft_set_members(replica->raft, members, ny_membership_for_raft(membership, members));
    /* It proposed none such, but may have been elected with another leader's entry in its log. */
    if (!is_voter && ny_replica_leads_locked(replica)) ny_raft_forget_leader(replica->raft);
    if (ny_replica_leads_locked(replica)) ny_raft_send_heartbeats(replica->raft);
    ny_replica_rouse_locked(replica);
    replica->has_changed = replica->has_chores = true;
}

static ny_code check_changeable_locked(const ny_replica *replica, uint64_t base_index, ny_status *status) {
    if (ny_replica_health_locked(replica, status) != NY_OK) return status->code;
    if (ny_replica_leading_term(replica) == 0) return ny_replica_refuse_as_follower(replica, status);
    const char *tablet = replica->tablet_id.text;
    if (base_index != 0 && base_index != replica->membership.index)
        return ny_fail(status, NY_ABORTED, "the membership of tablet %s is that of entry %" PRIu64 ", not %" PRIu64,
                       tablet, replica->membership.index, base_index);
    if (replica->later_memberships.count > 0)
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "another change to the members of tablet %s is pending", tablet);
    if (!ny_replica_is_dormant_locked(replica) && replica->settled_index < replica->first_own_index)
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "the leader of tablet %s has yet to commit an entry", tablet);
    return NY_OK;
}

static void free_proposal(ny_proposal *proposal) {
    free(proposal);
}

/* `next` has the index that its entry gets. */
static void propose_locked(ny_replica *replica, const ny_membership *next, ny_proposal *proposal, ny_cause *cause) {
    cause->proposal = proposal ? proposal : NY_NEW(ny_proposal);
    if (!proposal) cause->proposal->done = free_proposal;
    cause->proposal->kind = NY_ENTRY_MEMBERSHIP;
    ny_membership_encode(next, &cause->proposal->body);
    NY_ASSERT(ny_raft_propose(replica->raft, true));
}

static ny_code make_change_locked(const ny_replica *replica, const ny_member_step *steps, size_t step_count,
                                  ny_membership *next, ny_status *status) {
    *next = replica->membership;
    ny_code code =
        ny_membership_change(next, &replica->tablet_id, replica->status.last_index + 1, steps, step_count, status);
    const ny_member *self = ny_membership_find_raft_id(next, replica->self.raft_id);
    if (code == NY_OK && !(self && self->is_voter))
        code = ny_fail(status, NY_INVALID_ARGUMENT, "the leader must hand over before it can be removed or demoted");
    if (code == NY_OK) code = ny_replica_check_keeps_sound_locked(replica, next, status);
    if (code != NY_OK) ny_status_prefix(status, "tablet %s", replica->tablet_id.text);
    return code;
}

ny_code ny_replica_change_members(ny_replica *replica, uint64_t base_index, const ny_member_step *steps,
                                  size_t step_count, ny_proposal *proposal, ny_status *status) {
    ny_cause cause = {0};
    ny_membership next;
    ny_code code = ny_replica_health(replica, status);
    if (code == NY_OK) code = ny_wal_reserve(replica->wal, ENTRY_BYTES_MAX, true, &cause.reserved_bytes, status);
    if (code != NY_OK) return code;
    ny_mutex_lock(&replica->mutex);
    code = check_changeable_locked(replica, base_index, status);
    if (code == NY_OK && ny_replica_is_dormant_locked(replica)) {
        ny_raft_campaign(replica->raft);
        ny_replica_drive_locked(replica, NULL);
    }
    if (code == NY_OK) code = make_change_locked(replica, steps, step_count, &next, status);
    if (code == NY_OK) propose_locked(replica, &next, proposal, &cause);
    ny_replica_drive_locked(replica, &cause);
    ny_replica_unlock(replica);
    return code;
}

static const ny_link *find_promotable_locked(const ny_replica *replica) {
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        const ny_link *link = &replica->links[i];
        bool is_fit = link->health == NY_MEMBER_HEALTHY && !link->is_full && ny_peer_is_up(link->peer);
        if (is_fit && replica->membership.members[i].will_vote) return link;
    }
    return NULL;
}

bool ny_replica_has_member_chore_locked(const ny_replica *replica) {
    if (!ny_replica_leads_locked(replica) || (replica->membership.count == 1 && !replica->is_forced)) return false;
    return ny_replica_leading_term(replica) != 0 && replica->later_memberships.count == 0 &&
           replica->settled_index >= replica->first_own_index &&
           (replica->is_forced || find_promotable_locked(replica));
}

void ny_replica_do_member_chore(ny_replica *replica) {
    ny_cause cause = {0};
    ny_status ignored;
    if (ny_wal_reserve(replica->wal, ENTRY_BYTES_MAX, true, &cause.reserved_bytes, &ignored) != NY_OK) return;
    ny_mutex_lock(&replica->mutex);
    if (ny_replica_has_member_chore_locked(replica)) {
        ny_membership next = replica->membership;
        next.index = replica->status.last_index + 1;
        if (!replica->is_forced) {
            ny_member *learner = &next.members[find_promotable_locked(replica) - replica->links];
            learner->is_voter = true;
            learner->will_vote = false;
        }
        propose_locked(replica, &next, NULL, &cause);
    }
    ny_replica_drive_locked(replica, &cause);
    ny_replica_unlock(replica);
}

static ny_code check_survivors(const ny_replica *replica, const ny_membership *old, const ny_id *server_ids,
                               size_t count, ny_status *status) {
    bool has_self = false;
    for (size_t i = 0; i < count; i++) {
        const ny_member *member = ny_membership_find_server(old, &server_ids[i]);
        if (!member)
            return ny_fail(status, NY_INVALID_ARGUMENT, "server %s has no replica of tablet %s", server_ids[i].text,
                           replica->tablet_id.text);
        has_self |= member->raft_id == replica->self.raft_id;
    }
    if (has_self) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "this server, %s, must be among the members of tablet %s",
                   replica->self.server_id.text, replica->tablet_id.text);
}

ny_code ny_replica_force_members(ny_replica *replica, const ny_id *server_ids, size_t count, ny_status *status) {
    ny_replica_state state;
    ny_replica_get_state(replica, &state);
    ny_membership forced = state.membership;
    ny_code code = ny_replica_can_read(replica, status);
    if (code == NY_OK) code = check_survivors(replica, &forced, server_ids, count, status);
    if (code == NY_OK) code = ny_membership_force(&forced, &replica->tablet_id, server_ids, count, status);
    if (code == NY_OK)
        code = ny_replica_write_members_file(replica->env->tablet.os, replica->path, NY_FORCED_MEMBERS_NAME, &forced,
                                             status);
    if (code != NY_OK) return code;
    ny_log(NY_LOG_WARNING, "tablet %s has been forced to %zu of its %u members", replica->tablet_id.text, count,
           state.membership.count);
    ny_mutex_lock(&replica->mutex);
    if (ny_replica_is_active_locked(replica) && ny_membership_is_newer(&forced, &replica->membership)) {
        replica->is_forced = true;
        ny_replica_set_membership_locked(replica, &forced);
        if (!ny_replica_leads_locked(replica)) ny_replica_lose_leader_locked(replica);
        ny_replica_campaign_if_due_locked(replica);
        ny_replica_drive_locked(replica, NULL);
    }
    ny_replica_unlock(replica);
    return NY_OK;
}
