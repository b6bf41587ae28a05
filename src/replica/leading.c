/* What a leader does besides sending entries: heartbeats, judging its members, copies and handing over. */
#include "replica/internal.h"

enum { BEAT_TICKS = NY_PING_MS / NY_TICK_MS, COPY_PAUSE_MICROS = 500 * 1000 };

static ny_raft_progress progress_of(const ny_replica *replica, const ny_link *link) {
    ny_raft_progress progress;
    ny_raft_get_progress(replica->raft, link->raft_id, &progress);
    return progress;
}

static bool is_voter(const ny_replica *replica, const ny_link *link) {
    return replica->membership.members[link - replica->links].is_voter;
}

void ny_replica_begin_leading_locked(ny_replica *replica) {
    replica->led_term = replica->status.vote.term;
    replica->first_own_index = ny_tail_last_index(&replica->tail) + 1;
    replica->timing = (ny_timing){.is_listed = replica->timing.is_listed, .has_heard_leader = true};
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        ny_link *link = &replica->links[i];
        *link = (ny_link){.raft_id = link->raft_id, .peer = link->peer, .is_copying = link->is_copying};
    }
    const ny_schema *schema = ny_tablet_schema(replica->tablet);
    replica->schema_version = schema->version;
    ny_schema_release(schema);
    replica->schema_index = 0;
    for (uint64_t index = replica->tail.applied_index + 1; index < replica->first_own_index; index++)
        if (ny_tail_at(&replica->tail, index)->kind == NY_ENTRY_SCHEMA) replica->schema_index = index;
    ny_replica_ask_for_stamp_locked(replica);
}

static void set_health_locked(ny_replica *replica, ny_link *link, ny_member_health health) {
    if (link->health != health) replica->has_changed = replica->has_chores = true;
    link->health = health;
    if (health == NY_MEMBER_HEALTHY) link->failed_copy_count = 0;
}

static void want_copy_locked(ny_replica *replica, ny_link *link) {
    set_health_locked(replica, link, NY_MEMBER_BEHIND);
    if (link->wants_copy || link->is_copying) return;
    if (ny_os_monotonic_micros(replica->env->tablet.os) < link->next_copy_micros) return;
    link->wants_copy = replica->has_chores = true;
    link->copy_index = replica->log.flushed_index;
    link->unsent_index = link->unsent_end;
    ny_raft_begin_copy(replica->raft, link->raft_id);
}

void ny_link_note_reply_locked(ny_replica *replica, ny_link *link, const ny_group_message *reply) {
    ny_raft_progress progress = progress_of(replica, link);
    link->is_condemned &= reply->is_damaged || reply->raft.kind == NY_MESSAGE_FAILED;
    if (reply->raft.kind == NY_MESSAGE_FAILED || link->is_condemned) {
        set_health_locked(replica, link, NY_MEMBER_FAILED);
    } else if (reply->raft.kind == NY_MESSAGE_ABSENT) {
        /* A member that may have voted or acknowledged, and has forgotten it, must never come back. */
        if (is_voter(replica, link) || progress.matched_index > 0) set_health_locked(replica, link, NY_MEMBER_ABSENT);
        else want_copy_locked(replica, link);
    } else {
        link->is_full = reply->is_full;
        link->is_quiescing = reply->is_quiescing;
        if (reply->is_damaged && !link->is_damaged) ny_replica_rouse_locked(replica);
        link->is_damaged = reply->is_damaged;
        link->lacks_room = reply->lacks_room;
        link->promise = NY_MAX(link->promise, reply->timestamp);
        ny_replica_count_promises_locked(replica);
        bool is_close = progress.matched_index > 0 && progress.matched_index >= replica->timing.recent_commit_index;
        if (ny_raft_term_at(replica->raft, progress.next_index - 1) == 0) want_copy_locked(replica, link);
        else if (is_close && !link->is_copying) set_health_locked(replica, link, NY_MEMBER_HEALTHY);
        else if (link->health != NY_MEMBER_HEALTHY) set_health_locked(replica, link, NY_MEMBER_BEHIND);
    }
}

void ny_replica_request_copies(ny_replica *replica) {
    const ny_replica_hooks *hooks = &replica->env->hooks;
    ny_member wanting[NY_MEMBERS_MAX];
    size_t count = 0;
    ny_mutex_lock(&replica->mutex);
    for (uint32_t i = 0; hooks->send_copy && ny_replica_leads_locked(replica) && i < replica->membership.count; i++) {
        ny_link *link = &replica->links[i];
        if (!link->wants_copy) continue;
        link->wants_copy = false;
        link->is_copying = true;
        wanting[count++] = replica->membership.members[i];
    }
    ny_mutex_unlock(&replica->mutex);
    for (size_t i = 0; i < count; i++) hooks->send_copy(hooks->context, replica, &wanting[i]);
}

void ny_replica_end_copy(ny_replica *replica, uint64_t raft_id, uint64_t copied_index) {
    ny_mutex_lock(&replica->mutex);
    ny_link *link = replica->raft ? ny_replica_find_link_locked(replica, raft_id) : NULL;
    if (link && link->is_copying && !NY_PLANTED("copy_never_reported")) {
        link->is_copying = false;
        link->failed_copy_count = copied_index ? 0 : link->failed_copy_count + 1;
        if (link->failed_copy_count == NY_FAILED_COPIES_MAX) replica->has_changed = replica->has_chores = true;
        /* Also after a success, since answers from before it may still come. */
        link->next_copy_micros = ny_os_monotonic_micros(replica->env->tablet.os) + COPY_PAUSE_MICROS;
        if (ny_replica_leads_locked(replica)) {
            ny_raft_end_copy(replica->raft, raft_id, copied_index);
            ny_replica_rouse_locked(replica);
            if (copied_index != 0) ny_raft_send_heartbeats(replica->raft);
        }
        ny_replica_drive_locked(replica, NULL);
    }
    ny_replica_unlock(replica);
}

uint64_t ny_replica_kept_index_locked(const ny_replica *replica) {
    if (!ny_replica_leads_locked(replica)) return replica->log.kept_index;
    uint64_t index = replica->status.last_index;
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        const ny_link *link = &replica->links[i];
        if (!link->peer || ny_link_is_lost(link)) continue;
        uint64_t matched_index = progress_of(replica, link).matched_index;
        index = NY_MIN(index, NY_MAX(matched_index, link->copy_index));
    }
    return index;
}

void ny_replica_announce_commits_locked(ny_replica *replica) {
    bool is_awaited = false;
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        ny_link *link = &replica->links[i];
        ny_link_send_unsent_locked(replica, link);
        if (link->awaited_index == 0 || link->awaited_index > replica->settled_index) continue;
        if (progress_of(replica, link).matched_index < link->awaited_index) continue;
        link->awaited_index = 0;
        is_awaited = true;
    }
    if (is_awaited) ny_raft_send_heartbeats(replica->raft);
}

/* Whether every member that can be reached knows that the entries up to `index` are committed, as far as it has them.
 */
static bool is_commit_known_locked(const ny_replica *replica, uint64_t index, bool must_have_them) {
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        if (!ny_link_is_reachable(&replica->links[i])) continue;
        ny_raft_progress progress = progress_of(replica, &replica->links[i]);
        if (progress.commit_index < (must_have_them ? index : NY_MIN(index, progress.matched_index))) return false;
    }
    return true;
}

bool ny_replica_is_level_locked(const ny_replica *replica) {
    return replica->settled_index == replica->status.last_index && replica->status.successor == 0 &&
           is_commit_known_locked(replica, replica->settled_index, true);
}

static bool is_fit(const ny_link *link) {
    return !link->is_damaged && !link->lacks_room;
}

static const ny_link *pick_successor_locked(const ny_replica *replica) {
    const ny_link *best = NULL;
    uint64_t best_rank = 0;
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        const ny_link *link = &replica->links[i];
        const ny_member *member = &replica->membership.members[i];
        if (!ny_link_is_reachable(link) || !member->is_voter || link->health != NY_MEMBER_HEALTHY || link->is_quiescing)
            continue;
        uint64_t rank = progress_of(replica, link).matched_index | (uint64_t)!member->will_leave << 62 |
                        (uint64_t)is_fit(link) << 63;
        /* Ties go different ways for different tablets. */
        if (best && (rank < best_rank || (rank == best_rank && link->raft_id < best->raft_id))) continue;
        best = link;
        best_rank = rank;
    }
    return best;
}

bool ny_replica_yield_if_unfit_locked(ny_replica *replica) {
    if (!replica->damage && !ny_replica_should_yield_room_locked(replica)) return false;
    const ny_link *successor = pick_successor_locked(replica);
    if (!successor || !is_fit(successor)) return false;
    if (replica->status.successor == 0) ny_raft_hand_over(replica->raft, successor->raft_id);
    return true;
}

/* Lost members cannot be told from quiet ones by Raft's own check, which is also slower. */
static bool has_majority_locked(const ny_replica *replica) {
    uint32_t count = 1;
    for (uint32_t i = 0; i < replica->membership.count; i++)
        count += is_voter(replica, &replica->links[i]) && ny_link_is_reachable(&replica->links[i]);
    return 2 * count > ny_membership_voter_count(&replica->membership);
}

void ny_replica_tick_leader_locked(ny_replica *replica) {
    ny_timing *timing = &replica->timing;
    if (!ny_replica_reaches_majority_locked(replica)) {
        ny_raft_forget_leader(replica->raft);
        return;
    }
    ny_raft_tick(replica->raft);
    ny_replica_tick_windows_locked(replica);
    bool wants_out = replica->env->groups->is_quiescing && !replica->is_sole_voter;
    const ny_link *successor = wants_out && replica->status.successor == 0 ? pick_successor_locked(replica) : NULL;
    if (successor) ny_raft_hand_over(replica->raft, successor->raft_id);
    else wants_out |= ny_replica_yield_if_unfit_locked(replica);
    ny_replica_condemn_damaged_locked(replica);
    if (!ny_replica_tick_room_locked(replica)) {
        ny_raft_forget_leader(replica->raft);
        return;
    }
    bool has_member_chore = ny_replica_has_member_chore_locked(replica);
    replica->has_chores |= has_member_chore || ny_replica_lacks_stamp_locked(replica);

    bool is_beat_due = timing->beat_in == 0;
    timing->beat_in =
        is_beat_due ? NY_MIN(BEAT_TICKS, replica->env->groups->election_ticks / 3) - 1 : timing->beat_in - 1;
    if (is_beat_due) {
        timing->is_quiet = timing->recent_commit_index == replica->settled_index && !wants_out && !has_member_chore &&
                           ny_replica_is_level_locked(replica) && has_majority_locked(replica) &&
                           !ny_replica_find_blocker_locked(replica);
        timing->recent_commit_index = replica->settled_index;
    }
    if (is_beat_due || !is_commit_known_locked(replica, replica->settled_index, false))
        ny_raft_send_heartbeats(replica->raft);
}

static ny_code choose_successor_locked(ny_replica *replica, const ny_id *server_id, const ny_link **out,
                                       ny_status *status) {
    ny_code code = ny_replica_health_locked(replica, status);
    if (code != NY_OK) return code;
    if (!ny_replica_leads_locked(replica) && !ny_replica_is_dormant_locked(replica))
        return ny_replica_refuse_as_follower(replica, status);
    const char *tablet = replica->tablet_id.text;
    if (!server_id) {
        *out = pick_successor_locked(replica);
        return *out ? NY_OK
                    : ny_fail(status, NY_SERVICE_UNAVAILABLE, "no other replica of tablet %s is fit to lead", tablet);
    }
    const ny_member *member = ny_membership_find_server(&replica->membership, server_id);
    if (!member || !member->is_voter)
        return ny_fail(status, NY_INVALID_ARGUMENT, "server %s is not a voter of tablet %s", server_id->text, tablet);
    *out = ny_replica_find_link_locked(replica, member->raft_id);
    if (!is_fit(*out) && !replica->damage && !ny_replica_lacks_room(replica)) {
        ny_replica_rouse_locked(replica); /* That may be over. */
        ny_replica_list_locked(replica);
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "the replica of tablet %s on server %s %s", tablet,
                       server_id->text, (*out)->is_damaged ? "is damaged" : "has a full disk");
    }
    if (member->raft_id == replica->self.raft_id || ny_link_is_reachable(*out)) return NY_OK;
    return ny_fail(status, NY_SERVICE_UNAVAILABLE, "the replica of tablet %s on server %s cannot be reached", tablet,
                   server_id->text);
}

ny_code ny_replica_hand_over(ny_replica *replica, const ny_id *server_id, ny_status *status) {
    const ny_link *successor = NULL;
    ny_mutex_lock(&replica->mutex);
    ny_code code = choose_successor_locked(replica, server_id, &successor, status);
    if (code == NY_OK) {
        NY_ASSERT(successor);
        ny_raft_hand_over(replica->raft, successor->raft_id);
        ny_replica_drive_locked(replica, NULL);
    }
    ny_replica_unlock(replica);
    return code;
}

ny_code ny_replica_step_down(ny_replica *replica, ny_status *status) {
    ny_mutex_lock(&replica->mutex);
    ny_code code = ny_replica_health_locked(replica, status);
    bool must_lead = replica->is_sole_voter;
    if (code == NY_OK && !must_lead && !ny_replica_leads_locked(replica))
        code = ny_replica_refuse_as_follower(replica, status);
    if (code == NY_OK && !must_lead) {
        ny_raft_forget_leader(replica->raft);
        ny_replica_drive_locked(replica, NULL);
        replica->timing.campaign_in = 2 * replica->env->groups->election_ticks;
    }
    ny_replica_unlock(replica);
    return code;
}
