/* Applies the entries of transactions, and keeps others' entries and reads from passing a fence. */
#include "replica/fence.h"

#include "replica/internal.h"
#include "tablet/transactions.h"

/* Beyond these, a fence or a commit may take too long for the log's thread. */
enum { QUICK_STAGED_BYTES = 128 << 10, QUICK_CHECK_MICROS = 50 * 1000 };

static bool is_fenced_locked(const ny_replica *replica) {
    return replica->fence.raised_at != 0 || (replica->tail.fence_count > 0 && !NY_PLANTED("writes_pass_a_new_fence"));
}

/* Why the fence is not worth waiting for, or NULL. */
static const ny_status *obstacle_locked(const ny_replica *replica) {
    return replica->fence.is_stalled ? replica->fence.stall : replica->fence.no_waits;
}

bool ny_replica_holds_writes(const ny_replica *replica) {
    return atomic_load(&replica->fence.holds_writes);
}

void ny_replica_publish_fence_locked(ny_replica *replica) {
    bool holds = is_fenced_locked(replica) && !obstacle_locked(replica) && ny_replica_leading_term(replica) != 0;
    if (holds == atomic_load(&replica->fence.holds_writes)) return;
    atomic_store(&replica->fence.holds_writes, holds);
    if (!holds) replica->fence.has_news = replica->has_chores = true;
}

static bool waits_for_fence(ny_entry_kind kind) {
    return kind != NY_ENTRY_NOOP && kind != NY_ENTRY_MEMBERSHIP && !ny_entry_is_step(kind);
}

ny_code ny_replica_pass_fence_locked(const ny_replica *replica, ny_proposal *proposal, ny_status *status) {
    if (!is_fenced_locked(replica) || proposal->kind == NY_ENTRY_NOOP || proposal->kind == NY_ENTRY_MEMBERSHIP)
        return NY_OK;
    const ny_status *obstacle = obstacle_locked(replica);
    bool is_held = waits_for_fence(proposal->kind);
    /* The entry may be upkeep's, which looks again once the fence has fallen. */
    if (proposal->kind == NY_ENTRY_HORIZON || proposal->kind == NY_ENTRY_FORGET)
        return ny_fail(status, NY_ABORTED, "tablet %s is committing a transaction", replica->tablet_id.text);
    if (obstacle && (is_held || replica->fence.is_deferred)) return (*status = *obstacle).code;
    if (!is_held) return NY_OK;
    proposal->outcome.verdict = NY_VERDICT_BUSY;
    return ny_fail(status, NY_SERVICE_UNAVAILABLE, "tablet %s is committing a transaction; try again",
                   replica->tablet_id.text);
}

/* A commit is stamped above its fence. Another tablet may have shown it already, so a read of the latest waits too, but
 * only for the fence that it met. */
ny_fence_effect ny_replica_fence_effect_locked(const ny_replica *replica, ny_replica_waiter *waiter) {
    ny_timestamp raised_at = replica->fence.raised_at;
    if (!waiter->met_fence) waiter->met_fence = raised_at;
    bool wants_latest = waiter->reads_latest && !NY_PLANTED("latest_passes_the_fence");
    bool is_above = waiter->bound > raised_at + 1 && !NY_PLANTED("snapshots_pass_the_fence");
    if (raised_at == 0 || !(is_above || (wants_latest && waiter->met_fence == raised_at))) return NY_FENCE_PASSES;
    return obstacle_locked(replica) ? NY_FENCE_REFUSES : NY_FENCE_HOLDS;
}

ny_code ny_replica_check_fence(ny_replica *replica, const ny_replica_waiter *waiter, ny_status *status) {
    if (!waiter->is_refused) return NY_OK;
    ny_mutex_lock(&replica->mutex);
    const ny_status *obstacle = obstacle_locked(replica);
    if (obstacle) *status = *obstacle;
    else ny_status_set(status, NY_SERVICE_UNAVAILABLE, "tablet %s was fenced; try again", replica->tablet_id.text);
    ny_mutex_unlock(&replica->mutex);
    return status->code;
}

/* The proposals behind a deferred commit would wait as long as it does. Their entries stay in the log. */
static void turn_away_locked(ny_replica *replica) {
    const ny_status *obstacle = obstacle_locked(replica);
    if (obstacle && replica->fence.is_deferred) {
        ny_proposal **end = &replica->orphans;
        while (*end) end = &(*end)->next;
        for (ny_proposal *proposal = *end = replica->oldest; proposal; proposal = proposal->next)
            proposal->failure = obstacle;
        replica->oldest = replica->newest = NULL;
    }
    replica->has_chores |= is_fenced_locked(replica);
    ny_replica_publish_fence_locked(replica);
}

void ny_replica_end_waits_locked(ny_replica *replica, const ny_status *why) {
    replica->fence.no_waits = why;
    if (!replica->raft) return;
    turn_away_locked(replica);
    ny_replica_post_chores_locked(replica);
}

void ny_replica_end_waits(ny_replica *replica, const ny_status *why) {
    ny_mutex_lock(&replica->mutex);
    ny_replica_end_waits_locked(replica, why);
    ny_mutex_unlock(&replica->mutex);
}

void ny_replica_stall_locked(ny_replica *replica, const ny_status *cause) {
    if (!replica->fence.stall) replica->fence.stall = NY_NEW(ny_status);
    if (!replica->fence.is_stalled) {
        *replica->fence.stall = *cause;
        ny_status_prefix(replica->fence.stall, "tablet %s has yet to apply a transaction that is committed",
                         replica->tablet_id.text);
    }
    replica->fence.is_stalled = true;
    turn_away_locked(replica);
}

void ny_replica_note_deferral_locked(ny_replica *replica) {
    if (replica->fence.is_deferred) return;
    replica->fence.is_deferred = replica->fence.has_news = true;
    turn_away_locked(replica);
}

void ny_replica_resume_commit(ny_replica *replica, const ny_status *failure) {
    ny_mutex_lock(&replica->mutex);
    if (replica->fence.is_deferred) {
        if (failure && failure->code != NY_ABORTED) ny_replica_stall_locked(replica, failure);
        replica->has_chores = true;
        ny_replica_post_chores_locked(replica);
    }
    ny_mutex_unlock(&replica->mutex);
}

void ny_replica_note_fence_locked(ny_replica *replica) {
    ny_tablet_stats stats = ny_tablet_get_stats(replica->tablet);
    replica->fence.raised_at = stats.fenced_at;
    replica->fence.is_deferred = false;
    replica->fence.is_stalled &= stats.fenced_at != 0;
    replica->fence.has_news |= stats.wants_flush;
    ny_replica_publish_fence_locked(replica);
}

bool ny_replica_has_slow_step_locked(const ny_replica *replica) {
    if (replica->tail.step_count == 0) return false;
    ny_tablet_stats stats = ny_tablet_get_stats(replica->tablet);
    return stats.staged_bytes > QUICK_STAGED_BYTES ||
           ny_timestamp_micros(replica->last_change) - ny_timestamp_micros(stats.checked_from) > QUICK_CHECK_MICROS;
}

bool ny_replica_defers(ny_replica *replica, const ny_entry *entry) {
    return entry->kind == NY_ENTRY_COMMIT &&
           ny_tablet_defer_commit(replica->tablet, entry->staging.id, entry->committed_at);
}

ny_code ny_replica_check_unfenced(const ny_replica *replica, ny_entry_kind kind, ny_status *status) {
    if (replica->fence.raised_at == 0 || !waits_for_fence(kind)) return NY_OK;
    return ny_fail(status, NY_CORRUPTION, "an entry of kind %d lies behind a transaction's fence", (int)kind);
}

static ny_code apply_fence(ny_replica *replica, ny_log_position position, int64_t transaction, ny_outcome *outcome,
                           ny_status *status) {
    bool has_conflict = false;
    if (outcome->is_awaited && ny_tablet_find_conflict(replica->tablet, transaction, &has_conflict, status) != NY_OK)
        return status->code;
    outcome->verdict = ny_tablet_apply_fence(replica->tablet, position, transaction);
    outcome->reply.timestamp = ny_tablet_get_stats(replica->tablet).fenced_at;
    if (outcome->verdict == NY_VERDICT_OK && has_conflict && !NY_PLANTED("last_committer_wins"))
        outcome->verdict = NY_VERDICT_CONFLICT;
    return NY_OK;
}

ny_code ny_replica_apply_step(ny_replica *replica, ny_log_position position, const ny_entry *entry, ny_outcome *outcome,
                              ny_status *status) {
    int64_t transaction = entry->staging.id;
    if (entry->kind == NY_ENTRY_FENCE) return apply_fence(replica, position, transaction, outcome, status);
    if (entry->kind == NY_ENTRY_COMMIT)
        return ny_tablet_apply_commit(replica->tablet, position, transaction, entry->committed_at, status);
    ny_tablet_apply_abort(replica->tablet, position, transaction);
    return NY_OK;
}
