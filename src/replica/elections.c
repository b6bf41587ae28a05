/* When a replica stands for election, and when it keeps quiet.
 *
 * A leader whose members have all that it has sends a last heartbeat, and then nobody counts time. The pings between
 * their servers stand in for heartbeats: a server that goes down, comes up or restarts rouses the groups that it is in.
 */
#include "base/hash.h"
#include "replica/internal.h"

enum {
    TURN_TICKS = 2,     /* Between the followers of a lost leader, so that they do not split the vote. */
    RETRY_TICKS = 4,    /* Doubles with each campaign, up to the election time-out. */
    RESTART_TICKS = 10, /* For a live leader to be heard, or the last one to stand. */
};

static uint32_t election_ticks(const ny_replica *replica) {
    return replica->env->groups->election_ticks;
}

static bool is_voter_locked(const ny_replica *replica) {
    const ny_member *self = ny_membership_find_raft_id(&replica->membership, replica->self.raft_id);
    return self && self->is_voter;
}

bool ny_replica_reaches_majority_locked(const ny_replica *replica) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        const ny_link *link = &replica->links[i];
        bool is_up = link->peer ? ny_peer_is_up(link->peer) : link->raft_id == replica->self.raft_id;
        count += is_up && replica->membership.members[i].is_voter;
    }
    return 2 * count > ny_membership_voter_count(&replica->membership);
}

/* Its place among the voters, less the lost leader. Raft ids are hashes, so each tablet has an order of its own. */
static uint32_t turn_locked(const ny_replica *replica) {
    uint32_t turn = 0;
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        const ny_member *member = &replica->membership.members[i];
        turn +=
            member->is_voter && member->raft_id != replica->status.leader && member->raft_id < replica->self.raft_id;
    }
    return turn;
}

void ny_replica_schedule_first_campaign_locked(ny_replica *replica) {
    const ny_link *first = &replica->links[0];
    bool is_new = replica->status.vote.term == 1;
    uint64_t favourite = is_new ? first->raft_id : replica->status.vote.candidate;
    if (favourite != replica->self.raft_id && !replica->is_sole_voter)
        replica->timing.campaign_in =
            (is_new ? election_ticks(replica) : RESTART_TICKS) + turn_locked(replica) * TURN_TICKS;
    /* The first founder may have stood already, and found too few of the others. */
    if (is_new && first->peer) ny_replica_tell_locked(replica, first->peer, first->raft_id, NY_MESSAGE_ASK, 0);
    ny_replica_campaign_if_due_locked(replica);
}

static bool needs_no_election_locked(const ny_replica *replica) {
    return ny_replica_is_dormant_locked(replica) && !replica->is_forced;
}

static uint32_t retry_ticks_locked(const ny_replica *replica) {
    const uint64_t seed[] = {replica->self.raft_id, replica->status.vote.term, replica->timing.campaign_count};
    uint64_t chance = ny_hash((ny_slice){(const uint8_t *)seed, sizeof seed});
    uint32_t ticks =
        NY_MIN((uint32_t)RETRY_TICKS << NY_MIN(replica->timing.campaign_count, 8), election_ticks(replica));
    return ticks + (uint32_t)(chance % ticks);
}

void ny_replica_campaign_if_due_locked(ny_replica *replica) {
    ny_timing *timing = &replica->timing;
    if (replica->status.leader != 0 || timing->campaign_in > 0 || needs_no_election_locked(replica)) return;
    if (!is_voter_locked(replica) || !ny_replica_reaches_majority_locked(replica)) return;
    if (ny_replica_is_writing_locked(replica) && !NY_PLANTED("campaign_while_unpersisted")) return;
    bool holds_back = replica->env->groups->is_quiescing && !replica->is_sole_voter;
    if (holds_back && timing->silent_ticks < 2 * election_ticks(replica)) return;
    ny_raft_campaign(replica->raft);
    timing->campaign_in = retry_ticks_locked(replica);
    timing->campaign_count++;
}

void ny_replica_lose_leader_locked(ny_replica *replica) {
    ny_timing *timing = &replica->timing;
    timing->campaign_in = turn_locked(replica) * TURN_TICKS;
    timing->campaign_count = timing->silent_ticks = 0;
    timing->is_quiet = false;
    ny_raft_forget_leader(replica->raft);
    replica->status.leader = 0;
}

void ny_replica_note_leader_locked(ny_replica *replica, ny_peer *peer, const ny_group_message *message) {
    ny_timing *timing = &replica->timing;
    bool is_new = !timing->has_heard_leader || timing->campaign_count > 0 || replica->leader_peer != peer;
    replica->leader_peer = peer;
    replica->log.kept_index = message->kept_index;
    replica->heard_commit_index = NY_MAX(replica->heard_commit_index, message->raft.commit_index);
    timing->silent_ticks = timing->campaign_count = 0;
    timing->campaign_in = election_ticks(replica) / 2; /* Should a candidate's term depose this leader. */
    timing->has_heard_leader = true;
    /* Only the servers of members are watched. */
    timing->is_quiet = message->is_quiet && message->raft.commit_index == replica->status.last_index &&
                       ny_replica_find_link_locked(replica, message->raft.from);
    if (!is_new || !replica->waiters) return;
    ny_replica_ask_for_stamp_locked(replica);
    replica->has_chores = true;
}

void ny_replica_rouse_locked(ny_replica *replica) {
    if (replica->timing.is_quiet) replica->timing.beat_in = 0;
    replica->timing.is_quiet = false;
}

void ny_replica_list_locked(ny_replica *replica) {
    ny_timing *timing = &replica->timing;
    if (timing->is_listed || !replica->env->groups || !ny_replica_is_active_locked(replica)) return;
    bool is_lone = replica->membership.count == 1 && replica->is_sole_voter;
    bool counts_time =
        is_lone ? !ny_replica_leads_locked(replica) && !needs_no_election_locked(replica) : !timing->is_quiet;
    bool waiters_may_give_up = replica->waiters && (!is_lone || replica->fence.raised_at);
    if (!counts_time && !replica->is_apply_blocked && !waiters_may_give_up) return;
    timing->is_listed = true;
    ny_groups_list_awake(replica->env->groups, replica);
}

static void ask_leader_locked(ny_replica *replica) {
    if (replica->leader_peer)
        ny_replica_tell_locked(replica, replica->leader_peer, replica->status.leader, NY_MESSAGE_ASK, 0);
}

static void tick_follower_locked(ny_replica *replica) {
    ny_timing *timing = &replica->timing;
    timing->silent_ticks++;
    if (replica->status.leader != 0) {
        /* The heartbeat that was to quieten it may have been lost. */
        if (timing->silent_ticks == election_ticks(replica) / 2) ask_leader_locked(replica);
        if (timing->silent_ticks < election_ticks(replica)) return;
        ny_replica_lose_leader_locked(replica);
    } else if (!is_voter_locked(replica) || !ny_replica_reaches_majority_locked(replica)) {
        timing->is_quiet = true; /* It can do nothing until it is spoken to, or a server comes up. */
    } else if (timing->campaign_in > 0 && !ny_replica_is_writing_locked(replica)) {
        timing->campaign_in--;
    }
    ny_replica_campaign_if_due_locked(replica);
}

void ny_replica_tick(ny_replica *replica) {
    ny_mutex_lock(&replica->mutex);
    replica->timing.is_listed = false;
    if (ny_replica_is_active_locked(replica)) {
        if (!replica->timing.is_quiet && ny_replica_leads_locked(replica)) ny_replica_tick_leader_locked(replica);
        else if (!replica->timing.is_quiet) tick_follower_locked(replica);
        ny_replica_ask_for_stamp_locked(replica);
        replica->has_chores |= replica->waiters || replica->is_apply_blocked;
        ny_replica_drive_locked(replica, NULL);
    }
    ny_mutex_unlock(&replica->mutex);
}

static ny_link *find_peer_locked(const ny_replica *replica, const ny_peer *peer) {
    for (uint32_t i = 0; i < replica->membership.count; i++)
        if (replica->links[i].peer == peer) return &replica->links[i];
    return NULL;
}

static void note_member_locked(ny_replica *replica, ny_link *link, ny_peer_event event) {
    if (ny_replica_leads_locked(replica)) {
        ny_raft_note_unreachable(replica->raft, link->raft_id);
        link->health = NY_MEMBER_UNKNOWN;
        link->is_full = false;
        ny_link_clear_window(link);
        link->unsent_index = link->unsent_end;
        replica->has_changed = replica->has_chores = true;
        ny_replica_rouse_locked(replica);
    } else if (replica->status.leader == link->raft_id && event != NY_PEER_UP) {
        ny_replica_lose_leader_locked(replica);
        ny_replica_campaign_if_due_locked(replica);
    } else if (replica->status.leader == 0 && event != NY_PEER_DOWN) {
        ny_replica_rouse_locked(replica);
        replica->timing.campaign_count = 0;
        ny_replica_campaign_if_due_locked(replica);
    }
}

void ny_replica_note_peer(ny_replica *replica, ny_peer *peer, ny_peer_event event) {
    ny_mutex_lock(&replica->mutex);
    ny_link *link = ny_replica_is_active_locked(replica) ? find_peer_locked(replica, peer) : NULL;
    if (link) {
        note_member_locked(replica, link, event);
        ny_replica_drive_locked(replica, NULL);
    }
    ny_mutex_unlock(&replica->mutex);
}

void ny_replica_wake(ny_replica *replica) {
    ny_mutex_lock(&replica->mutex);
    bool is_due = replica->env->groups && ny_replica_is_active_locked(replica) && replica->membership.count > 1;
    if (is_due && replica->timing.is_quiet) {
        if (!ny_replica_leads_locked(replica) && replica->status.leader != 0) ask_leader_locked(replica);
        ny_replica_rouse_locked(replica);
        ny_replica_list_locked(replica);
    }
    ny_replica_unlock(replica);
}
