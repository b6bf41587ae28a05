/* Bringing a replica back from its manifest and its log. No other thread knows it yet. */
#include <inttypes.h>

#include "replica/internal.h"

/* A copy may have replaced the tablet under a log that went another way, which shows at the manifest's own entry. */
static bool log_has_diverged(const ny_replica *replica, ny_log_position flushed) {
    uint64_t term = ny_wal_term(replica->wal, replica->self.raft_id, flushed.index);
    return term != 0 && term != flushed.term;
}

ny_code ny_replica_find_log_end(const ny_replica *replica, ny_log_position flushed, uint64_t *last_index,
                                ny_status *status) {
    ny_wal_group_state log = ny_wal_get_group(replica->wal, replica->self.raft_id);
    *last_index = flushed.index;
    if (log.entry_count == 0 || log_has_diverged(replica, flushed)) return NY_OK;
    if (log.first_index > flushed.index + 1)
        return ny_fail(status, NY_CORRUPTION,
                       "tablet %s: the manifest ends at entry %" PRIu64 ", but the log starts at entry %" PRIu64,
                       replica->path, flushed.index, log.first_index);
    *last_index = NY_MAX(flushed.index, log.first_index + log.entry_count - 1);
    return NY_OK;
}

/* A process that was killed may have renamed the manifest without syncing it, and then the log still has what it
 * covers. Only then is a sync needed, so that a start does not pay one for every tablet. */
static ny_code settle_manifest(const ny_replica *replica, uint64_t flushed_index, ny_status *status) {
    const ny_replica_env *env = replica->env;
    ny_wal_group_state log = ny_wal_get_group(replica->wal, replica->self.raft_id);
    bool must_sync = log.entry_count > 0 && log.first_index <= flushed_index && !env->tablet.read_only;
    if (!must_sync || NY_PLANTED("trust_unsynced_manifest")) return NY_OK;
    return ny_dir_sync(env->tablet.os, replica->path, status);
}

/* A flush that fails here, on a full disk say, only costs memory. */
static ny_code flush_if_large(ny_replica *replica, bool is_last, bool *may_flush, ny_status *status) {
    const ny_replica_env *env = replica->env;
    /* What stays in memory after the last entry must leave room for the tablets that are replayed next. */
    bool crowds_others = is_last && atomic_load(&env->tablet.budget->used_bytes) > env->tablet.budget->limit_bytes / 2;
    size_t memory_bytes = ny_tablet_get_stats(replica->tablet).memory_bytes;
    if (!*may_flush || memory_bytes == 0 || (!crowds_others && memory_bytes < env->flush_bytes)) return NY_OK;
    *may_flush = ny_replica_flush_now(replica, status) == NY_OK;
    replica->log.released_index = replica->log.flushed_index;
    ny_wal_release(replica->wal, replica->self.raft_id, replica->log.released_index);
    return ny_replica_health(replica, status);
}

/* Runs the jobs that a large commit needs. If they fail, on a full disk say, memory must do, as far as it can. */
static ny_code prepare_commit(ny_replica *replica, const ny_entry *entry, ny_status *status) {
    ny_code code = NY_OK;
    while (code == NY_OK && ny_replica_defers(replica, entry)) code = ny_replica_flush_now(replica, status);
    if (code == NY_OK || ny_replica_health(replica, status) != NY_OK) return code;
    if (ny_tablet_get_stats(replica->tablet).staged_bytes <= replica->env->tablet.budget->limit_bytes) return NY_OK;
    ny_status_prefix(status, "a committed transaction is yet to be applied, at the next start");
    return code;
}

/* All that a sole voter has logged is committed. */
static ny_code take_entry(ny_replica *replica, uint64_t index, uint64_t commit_index, ny_slice payload,
                          ny_status *status) {
    ny_tail *tail = &replica->tail;
    ny_entry entry;
    ny_code code = ny_entry_decode(payload, &entry, status);
    ny_log_position position = {index, ny_wal_term(replica->wal, replica->self.raft_id, index), entry.timestamp};
    if (code == NY_OK && entry.membership && entry.membership->index != index)
        code = ny_fail(status, NY_CORRUPTION, "its membership names another entry");
    bool is_committed = index <= commit_index || replica->is_sole_voter;
    bool is_due = code == NY_OK && is_committed && tail->applied_index + 1 == index;
    if (is_due && !(replica->env->tablet.read_only && ny_replica_defers(replica, &entry))) {
        code = prepare_commit(replica, &entry, status);
        if (code == NY_OK) code = ny_replica_apply_foreign(replica, position, tail->applied_timestamp, &entry, status);
        if (ny_entry_is_step(entry.kind)) replica->fence.raised_at = ny_tablet_get_stats(replica->tablet).fenced_at;
        tail->applied_index = index;
        tail->applied_timestamp = entry.timestamp;
        if (code == NY_OK && entry.membership && ny_membership_is_newer(entry.membership, &replica->membership)) {
            replica->is_forced = false;
            ny_replica_set_membership_locked(replica, entry.membership);
        }
    } else if (code == NY_OK) {
        ny_tail_entry pending = {
            .term = position.term, .timestamp = entry.timestamp, .kind = entry.kind, .is_foreign = true};
        ny_tail_push(tail, replica->env->groups, pending, payload.size);
        if (entry.membership) NY_PUSH(replica->later_memberships, *entry.membership);
    }
    if (code != NY_OK) ny_status_prefix(status, "tablet %s: log entry %" PRIu64, replica->path, index);
    ny_entry_free(&entry);
    return code;
}

static ny_code replay(ny_replica *replica, uint64_t last_index, uint64_t commit_index, ny_status *status) {
    bool may_flush = !replica->env->tablet.read_only;
    ny_buffer payload = {0};
    ny_code code = NY_OK;
    for (uint64_t index = replica->tail.applied_index + 1; index <= last_index && code == NY_OK; index++) {
        code = ny_wal_read(replica->wal, replica->self.raft_id, index, &payload, status);
        if (code == NY_OK) code = take_entry(replica, index, commit_index, ny_buffer_slice(&payload), status);
        if (code == NY_OK) code = flush_if_large(replica, index == last_index, &may_flush, status);
    }
    ny_buffer_free(&payload);
    return code;
}

/* Raft is given the entries after the last flush, which replay may have made. */
static ny_code start_raft(ny_replica *replica, ny_hard_state logged, ny_status *status) {
    ny_log_position base = ny_tablet_get_stats(replica->tablet).flushed;
    size_t count = ny_tail_last_index(&replica->tail) - base.index;
    ny_raft_entry *entries = NY_NEW_ARRAY(ny_raft_entry, count);
    for (size_t i = 0; i < count; i++) {
        const ny_tail_entry *pending = ny_tail_at(&replica->tail, base.index + 1 + i);
        entries[i].term = ny_wal_term(replica->wal, replica->self.raft_id, base.index + 1 + i);
        entries[i].is_membership = pending && pending->kind == NY_ENTRY_MEMBERSHIP;
    }
    uint64_t last_term = count ? entries[count - 1].term : base.term;
    ny_raft_member members[NY_MEMBERS_MAX];
    ny_raft_state state = {
        .id = replica->self.raft_id,
        .members = members,
        .member_count = ny_membership_for_raft(&replica->membership, members),
        .vote = logged.term >= last_term ? (ny_raft_vote){logged.term, logged.vote} : (ny_raft_vote){last_term, 0},
        .base_index = base.index,
        .base_term = base.term,
        .entries = entries,
        .entry_count = count,
        .commit_index = replica->tail.applied_index,
        .election_ticks = replica->env->groups ? replica->env->groups->election_ticks : 2,
    };
    replica->raft = ny_raft_create(&state);
    free(entries);
    if (!replica->raft) return ny_fail(status, NY_CORRUPTION, "tablet %s: impossible Raft state", replica->path);
    ny_raft_get_status(replica->raft, &replica->status);
    replica->settled_index = state.commit_index;
    replica->log.vote = state.vote;
    replica->log.commit_index = replica->log.durable_commit_index = logged.commit;
    return NY_OK;
}

/* Every later stamp lies above the whole log. */
static void restore_clock(ny_replica *replica) {
    ny_replica_note_durable(replica->env, replica->tail.applied_timestamp);
    int64_t last_micros = ny_timestamp_micros(ny_tail_last_timestamp(&replica->tail));
    if (!NY_PLANTED("trust_wall_clock"))
        ny_clock_observe(&replica->env->clock, ny_timestamp_from_micros(last_micros + 1));
}

ny_code ny_replica_recover(ny_replica *replica, ny_status *status) {
    ny_replica_env *env = replica->env;
    ny_log_position flushed = ny_tablet_get_stats(replica->tablet).flushed;
    ny_hard_state logged = ny_wal_get_group(replica->wal, replica->self.raft_id).hard_state;
    bool has_diverged = log_has_diverged(replica, flushed);
    uint64_t last_index = 0;
    ny_code code = ny_replica_find_log_end(replica, flushed, &last_index, status);
    if (code == NY_OK) code = settle_manifest(replica, flushed.index, status);
    if (code != NY_OK) return code;
    replica->log.flushed_index = flushed.index;
    if (!has_diverged) {
        replica->log.released_index = flushed.index;
        ny_wal_release(replica->wal, replica->self.raft_id, flushed.index);
    }

    replica->tail.applied_index = flushed.index;
    replica->tail.applied_timestamp = flushed.timestamp;
    if (!NY_PLANTED("restart_lifts_the_fence"))
        replica->fence.raised_at = ny_tablet_get_stats(replica->tablet).fenced_at;
    ny_membership membership = replica->membership;
    ny_replica_set_membership_locked(replica, &membership);
    code = replay(replica, last_index - NY_PLANTED("replay_skips_last_entry"), logged.commit, status);
    replica->last_change = replica->tail.applied_timestamp;
    if (code == NY_OK) code = start_raft(replica, logged, status);
    if (code != NY_OK) return code;

    const ny_schema *schema = ny_tablet_schema(replica->tablet);
    replica->schema_version = schema->version;
    ny_schema_release(schema);
    restore_clock(replica);
    ny_mutex_lock(&replica->mutex);
    if (has_diverged && !env->tablet.read_only) ny_replica_write_marker(replica, flushed);
    ny_mutex_unlock(&replica->mutex);
    return NY_OK;
}
