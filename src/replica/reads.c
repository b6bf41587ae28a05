/* Safe time: a replica serves a snapshot only when no entry below it can still commit. */
#include "replica/fence.h"
#include "replica/internal.h"

bool ny_replica_is_sole_voter(const ny_replica *replica) {
    return atomic_load(&replica->is_sole_voter);
}

static uint64_t now_micros(const ny_replica *replica) {
    return ny_os_monotonic_micros(replica->env->tablet.os);
}

/* The entry that lets another replica vote, and so perhaps lead, is stamped above all that was promised before it. */
static bool goes_by_promise_locked(const ny_replica *replica, const ny_replica_waiter *waiter) {
    return waiter->has_promise && replica->is_sole_voter && replica->later_memberships.count == 0;
}

static bool has_snapshot_locked(const ny_replica *replica, const ny_replica_waiter *waiter) {
    if (replica->tail.applied_timestamp + 1 >= waiter->bound) return true;
    if (replica->promised.stamp + 1 >= waiter->bound && replica->tail.applied_index >= replica->promised.index)
        return true;
    if (!goes_by_promise_locked(replica, waiter) && !NY_PLANTED("snapshot_before_safe_time")) return false;
    const ny_tail_entry *next = ny_tail_at(&replica->tail, replica->tail.applied_index + 1);
    return !next || next->timestamp >= waiter->bound;
}

/* A read of the latest may be stale. But a replica first waits a little for what it can tell that it lacks: the entries
 * of the leader before it, the end of its own log, or any word from a leader since it started. */
static bool has_latest_locked(const ny_replica *replica, const ny_replica_waiter *waiter) {
    if (replica->is_sole_voter || ny_replica_has_caught_up_locked(replica)) return true;
    bool is_fresh = !ny_replica_leads_locked(replica) && replica->timing.has_heard_leader &&
                    replica->tail.applied_index >= NY_MIN(waiter->index, replica->status.last_index);
    return is_fresh || now_micros(replica) >= waiter->stale_at_micros;
}

static bool is_served_locked(const ny_replica *replica, ny_replica_waiter *waiter) {
    waiter->is_refused = false;
    if (!ny_replica_is_active_locked(replica) || replica->cannot_apply || NY_PLANTED("read_too_early")) return true;
    ny_fence_effect effect = ny_replica_fence_effect_locked(replica, waiter);
    if (effect != NY_FENCE_PASSES) return waiter->is_refused = effect == NY_FENCE_REFUSES;
    if (ny_replica_leads_locked(replica) && replica->schema_index > replica->tail.applied_index) return false;
    if (waiter->reads_staged && ny_replica_leads_locked(replica) && !ny_replica_has_caught_up_locked(replica))
        return false;
    return waiter->bound ? has_snapshot_locked(replica, waiter) : has_latest_locked(replica, waiter);
}

ny_replica_waiter *ny_replica_take_ready_waiters_locked(ny_replica *replica) {
    ny_replica_waiter *ready = NULL;
    for (ny_replica_waiter **link = &replica->waiters, *waiter; (waiter = *link);) {
        bool is_late = waiter->give_up_micros != 0 && now_micros(replica) >= waiter->give_up_micros;
        if (!is_late && !is_served_locked(replica, waiter)) {
            link = &waiter->next;
            continue;
        }
        *link = waiter->next;
        waiter->next = ready;
        ready = waiter;
    }
    return ready;
}

bool ny_replica_lacks_stamp_locked(const ny_replica *replica) {
    return replica->wanted_stamp > NY_MAX(ny_tail_last_timestamp(&replica->tail), replica->promised.stamp) &&
           ny_replica_leading_term(replica) != 0;
}

void ny_replica_ask_for_stamp_locked(ny_replica *replica) {
    if (!replica->waiters) return;
    ny_timestamp stamp = 0;
    for (const ny_replica_waiter *waiter = replica->waiters; waiter; waiter = waiter->next)
        if (waiter->bound && !goes_by_promise_locked(replica, waiter)) stamp = NY_MAX(stamp, waiter->bound - 1);
    replica->wanted_stamp = NY_MAX(replica->wanted_stamp, stamp);
    replica->has_chores |= ny_replica_lacks_stamp_locked(replica);
    if (replica->is_sole_voter || ny_replica_leads_locked(replica)) return;
    ny_replica_rouse_locked(replica);
    if (replica->status.leader != 0 && replica->leader_peer)
        ny_replica_tell_locked(replica, replica->leader_peer, replica->status.leader, NY_MESSAGE_ASK, stamp);
}

bool ny_replica_is_ready(ny_replica *replica, ny_timestamp snapshot, ny_replica_waiter *waiter) {
    const ny_groups *groups = replica->env->groups;
    ny_mutex_lock(&replica->mutex);
    waiter->bound = snapshot;
    if (snapshot == 0 && waiter->index == 0 && !replica->is_sole_voter && groups) {
        waiter->index = replica->status.last_index;
        waiter->stale_at_micros = now_micros(replica) + (uint64_t)2 * groups->election_ticks * NY_TICK_MS * 1000;
    }
    if (is_served_locked(replica, waiter)) {
        ny_mutex_unlock(&replica->mutex);
        return true;
    }
    waiter->next = replica->waiters;
    replica->waiters = waiter;
    ny_replica_ask_for_stamp_locked(replica);
    ny_replica_drive_locked(replica, NULL);
    ny_replica_unlock(replica);
    return false;
}

ny_code ny_replica_can_read(ny_replica *replica, ny_status *status) {
    ny_mutex_lock(&replica->mutex);
    ny_code code = ny_replica_health_locked(replica, status);
    if (code == NY_OK && replica->cannot_apply) code = (*status = *replica->damage).code;
    if (code == NY_OK && replica->is_stopped)
        code = ny_fail(status, NY_SERVICE_UNAVAILABLE, "the replica of tablet %s has stopped", replica->tablet_id.text);
    ny_mutex_unlock(&replica->mutex);
    return code;
}

static void set_event(void *event) {
    ny_event_set(event);
}

ny_code ny_replica_await(ny_replica *replica, ny_timestamp snapshot, ny_status *status) {
    ny_event woken;
    ny_replica_waiter waiter = {.wake = set_event, .context = &woken, .has_promise = true};
    for (bool is_ready = false; !is_ready;) {
        ny_event_init(&woken, replica->env->tablet.os);
        is_ready = ny_replica_is_ready(replica, snapshot, &waiter);
        if (is_ready) ny_event_set(&woken);
        ny_event_wait(&woken);
    }
    ny_code code = ny_replica_can_read(replica, status);
    return code != NY_OK ? code : ny_replica_check_fence(replica, &waiter, status);
}
