/* A replica's health, and the start of an entry's path: proposing it. */
#include "replica/internal.h"
#include "runtime/log.h"

enum { ENTRY_OVERHEAD_BYTES = 128 }; /* Its head, and the no-op that may go before it. */

void ny_replica_unlock(ny_replica *replica) {
    const ny_groups *groups = replica->env->groups;
    ny_mutex_unlock(&replica->mutex);
    if (groups) ny_peers_flush(groups->peers);
}

/* Its proposals and waiters are answered on the queue. */
static void withdraw_locked(ny_replica *replica) {
    ny_replica_abdicate_locked(replica);
    replica->log.held.count = 0;
    replica->has_chores = true;
    ny_condition_wake_all(&replica->progress);
    ny_replica_publish_locked(replica);
    ny_replica_post_chores_locked(replica);
}

const ny_status *ny_replica_fail_locked(ny_replica *replica, const ny_status *cause) {
    if (replica->failure) return replica->failure;
    ny_log(NY_LOG_ERROR, "tablet %s has failed: %s", replica->path, cause->message);
    replica->failure = ny_memdup(cause, sizeof *cause);
    if (replica->raft) withdraw_locked(replica);
    return replica->failure;
}

const ny_status *ny_replica_fail(ny_replica *replica, const ny_status *cause) {
    ny_mutex_lock(&replica->mutex);
    const ny_status *failure = ny_replica_fail_locked(replica, cause);
    ny_replica_unlock(replica);
    return failure;
}

void ny_replica_stop(ny_replica *replica) {
    static const ny_status stopping = {.code = NY_ILLEGAL_STATE, .message = "the replica is stopping"};
    ny_mutex_lock(&replica->mutex);
    ny_replica_end_waits_locked(replica, &stopping);
    bool is_lone = replica->membership.count == 1 && replica->is_sole_voter; /* The one member may be another. */
    if (replica->raft && !is_lone && !replica->is_stopped) {
        replica->is_stopped = true;
        withdraw_locked(replica);
    }
    if (replica->wal) ny_wal_give_up(replica->wal, &replica->log.patience);
    ny_replica_unlock(replica);
}

ny_code ny_replica_health_locked(const ny_replica *replica, ny_status *status) {
    if (!replica->failure) return NY_OK;
    *status = *replica->failure;
    return status->code;
}

ny_code ny_replica_health(ny_replica *replica, ny_status *status) {
    ny_mutex_lock(&replica->mutex);
    ny_code code = ny_replica_health_locked(replica, status);
    ny_mutex_unlock(&replica->mutex);
    return code;
}

ny_shared_log *ny_replica_shared_log(const ny_replica *replica) {
    return replica->shared_log;
}

ny_id ny_replica_tablet_id(const ny_replica *replica) {
    return replica->tablet_id;
}

ny_member ny_replica_self(const ny_replica *replica) {
    return replica->self;
}

uint64_t ny_replica_raft_id(const ny_replica *replica) {
    return replica->self.raft_id;
}

uint64_t ny_replica_leading_term(const ny_replica *replica) {
    return atomic_load(&replica->leading_term);
}

ny_tablet *ny_replica_tablet(const ny_replica *replica) {
    return replica->tablet;
}

uint32_t ny_replica_schema_version(ny_replica *replica) {
    ny_mutex_lock(&replica->mutex);
    uint32_t version = replica->schema_version;
    ny_mutex_unlock(&replica->mutex);
    return version;
}

bool ny_replica_is_dormant_locked(const ny_replica *replica) {
    return !ny_replica_leads_locked(replica) && replica->membership.count == 1 && replica->is_sole_voter &&
           replica->tail.applied_index == replica->status.last_index;
}

static ny_replica_role role_locked(const ny_replica *replica) {
    const ny_member *self = ny_membership_find_raft_id(&replica->membership, replica->self.raft_id);
    if (!self) return NY_OUTSIDER;
    if (!self->is_voter) return NY_LEARNER;
    bool leads = ny_replica_leads_locked(replica) || replica->is_sole_voter;
    return leads && ny_replica_is_active_locked(replica) ? NY_LEADER : NY_FOLLOWER;
}

void ny_replica_get_state(ny_replica *replica, ny_replica_state *out) {
    ny_mutex_lock(&replica->mutex);
    const ny_raft_status *status = &replica->status;
    bool is_dormant = ny_replica_is_dormant_locked(replica);
    *out = (ny_replica_state){
        .role = role_locked(replica),
        .has_failed = replica->failure != NULL,
        .has_caught_up = is_dormant || ny_replica_has_caught_up_locked(replica),
        .term = status->vote.term + is_dormant,
        .membership = replica->membership,
        .is_changing = replica->later_memberships.count > 0,
        .last_index = status->last_index,
        .last_term = status->last_term,
        .commit_index = replica->settled_index,
    };
    if (out->role == NY_LEADER) out->leader = replica->self.server_id;
    else if (status->leader != 0 && replica->leader_peer && ny_replica_is_active_locked(replica))
        out->leader = ny_peer_id(replica->leader_peer);
    for (uint32_t i = 0; out->role == NY_LEADER && i < replica->membership.count; i++) {
        const ny_link *link = &replica->links[i];
        if (link->raft_id == replica->self.raft_id) out->health[i] = NY_MEMBER_HEALTHY;
        else if (link->peer && ny_peer_is_up(link->peer))
            out->health[i] = link->failed_copy_count < NY_FAILED_COPIES_MAX ? link->health : NY_MEMBER_FAILED;
    }
    ny_mutex_unlock(&replica->mutex);
    if (!replica->tablet) return;
    const ny_schema *schema = ny_tablet_schema(replica->tablet);
    out->schema_version = schema->version;
    ny_schema_release(schema);
}

ny_code ny_replica_refuse_as_follower(const ny_replica *replica, ny_status *status) {
    return ny_fail(status, NY_ILLEGAL_STATE, "the replica of tablet %s on server %s is not the leader",
                   replica->tablet_id.text, replica->self.server_id.text);
}

static ny_code check_leadership(const ny_replica *replica, const ny_proposal *proposal, ny_status *status) {
    uint64_t term = ny_replica_leading_term(replica);
    bool leads = term != 0 && (proposal->required_term == 0 || proposal->required_term == term);
    return leads ? NY_OK : ny_replica_refuse_as_follower(replica, status);
}

static ny_code check_schema_version(const ny_replica *replica, const ny_proposal *proposal, ny_status *status) {
    bool is_stale = (ny_entry_has_batch(proposal->kind) && proposal->schema_version != replica->schema_version) ||
                    (proposal->kind == NY_ENTRY_SCHEMA && proposal->schema_version <= replica->schema_version) ||
                    (proposal->kind == NY_ENTRY_HORIZON && proposal->schema_version < replica->schema_version);
    if (!is_stale) return NY_OK;
    return ny_fail(status, NY_ABORTED, "tablet %s has schema version %u, and the request has %u", replica->path,
                   replica->schema_version, proposal->schema_version);
}

bool ny_replica_has_room(const ny_replica *replica, size_t body_bytes) {
    return ny_replica_leading_term(replica) == 0 || ny_wal_has_room(replica->wal, ENTRY_OVERHEAD_BYTES + body_bytes);
}

uint64_t ny_replica_log_backlog_micros(const ny_replica *replica) {
    return replica->wal ? ny_wal_backlog_micros(replica->wal) : 0;
}

ny_code ny_replica_propose(ny_replica *replica, ny_proposal *proposal, ny_status *status) {
    ny_cause cause = {0};
    if (check_leadership(replica, proposal, status) != NY_OK) {
        ny_replica_wake(replica); /* Whoever took it for the leader may know better than it does. */
        return ny_replica_health(replica, status) != NY_OK ? status->code : NY_ILLEGAL_STATE;
    }
    ny_code code = ny_wal_reserve(replica->wal, ENTRY_OVERHEAD_BYTES + proposal->body.size, proposal->essential,
                                  &cause.reserved_bytes, status);
    if (code != NY_OK) return ny_entry_has_batch(proposal->kind) ? ny_replica_refuse_write(replica, status) : code;

    ny_mutex_lock(&replica->mutex);
    code = ny_replica_health_locked(replica, status);
    if (code == NY_OK) code = check_leadership(replica, proposal, status);
    ny_repeat repeat = code == NY_OK ? ny_replica_find_repeat_locked(replica, proposal) : NY_REPEAT_NONE;
    if (code == NY_OK && repeat == NY_REPEAT_NONE) code = check_schema_version(replica, proposal, status);
    if (code == NY_OK && repeat == NY_REPEAT_NONE) code = ny_replica_pass_fence_locked(replica, proposal, status);
    if (code == NY_OK && repeat == NY_REPEAT_NONE) code = ny_replica_check_room_locked(replica, proposal, status);
    if (code == NY_OK && repeat == NY_REPEAT_NONE) {
        if (ny_replica_is_dormant_locked(replica)) ny_raft_campaign(replica->raft);
        NY_ASSERT(ny_raft_propose(replica->raft, false));
        cause.proposal = proposal;
    }
    ny_replica_drive_locked(replica, &cause);
    ny_replica_unlock(replica);
    if (repeat == NY_REPEAT_ANSWERED) {
        ny_buffer_free(&proposal->body);
        proposal->done(proposal);
    }
    return code == NY_IO_ERROR ? ny_replica_refuse_write(replica, status) : code;
}
