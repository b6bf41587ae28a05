/* Snapshots without a log entry, for a group whose disks are full.
 *
 * A member promises a timestamp by having its clock, and the bound that its server keeps in place, at or above it.
 * Every packet carries its sender's clock, so whoever gets its vote afterwards stamps above that. Once a majority has
 * promised in the leader's term, so does every later leader. Heartbeats ask for promises, and tell of the result. */
#include "replica/internal.h"

#define HINT_MAX ((uint64_t)1 << 60) /* Raft takes no number as large as a timestamp, so the hint is a distance. */

static ny_timestamp own_promise(const ny_replica *replica) {
    return NY_MIN(atomic_load(&replica->env->stored_bound), atomic_load(&replica->env->clock.latest));
}

static ny_timestamp promise_of(const ny_replica *replica, uint32_t member) {
    if (!replica->membership.members[member].is_voter) return 0;
    const ny_link *link = &replica->links[member];
    return link->raft_id == replica->self.raft_id ? own_promise(replica) : link->promise;
}

/* The highest that the leader and a majority have promised. 0 if too few are able to. */
static ny_timestamp majority_promise(const ny_replica *replica) {
    if (NY_PLANTED("leader_promises_alone")) return own_promise(replica);
    ny_timestamp best = 0;
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        ny_timestamp stamp = promise_of(replica, i);
        uint32_t count = 0;
        for (uint32_t j = 0; j < replica->membership.count; j++) count += promise_of(replica, j) >= stamp;
        if (2 * count > ny_membership_voter_count(&replica->membership)) best = NY_MAX(best, stamp);
    }
    return NY_MIN(best, own_promise(replica));
}

bool ny_replica_needs_promises_locked(const ny_replica *replica) {
    return ny_replica_lacks_stamp_locked(replica) && ny_replica_leads_locked(replica) &&
           replica->env->hooks.raise_bound &&
           (ny_wal_lacks_room(replica->wal) || ny_replica_find_blocker_locked(replica)) &&
           majority_promise(replica) > 0;
}

static void learn(ny_replica *replica, ny_timestamp stamp, uint64_t index) {
    if (stamp <= replica->promised.stamp) return;
    replica->promised = (ny_promised){stamp, index};
    replica->has_chores |= replica->waiters != NULL;
}

/* With its whole log applied, the leader has every entry that can commit below its clock, and the voters are settled.
 */
void ny_replica_count_promises_locked(ny_replica *replica) {
    if (!ny_replica_needs_promises_locked(replica) || !ny_replica_has_caught_up_locked(replica)) return;
    if (replica->tail.applied_index < ny_tail_last_index(&replica->tail)) return;
    learn(replica, majority_promise(replica), replica->tail.applied_index);
    if (!ny_replica_lacks_stamp_locked(replica)) replica->timing.beat_in = 0;
}

void ny_replica_put_promises_locked(const ny_replica *replica, ny_group_message *message) {
    ny_raft_message *raft = &message->raft;
    if (raft->kind == NY_RAFT_HEARTBEAT_REPLY || raft->kind == NY_RAFT_APPEND_REPLY)
        message->timestamp = own_promise(replica);
    if (raft->kind != NY_RAFT_HEARTBEAT) return;
    ny_timestamp promised = raft->commit_index >= replica->promised.index ? replica->promised.stamp : 0;
    message->timestamp = ny_replica_needs_promises_locked(replica) ? replica->wanted_stamp : promised;
    if (promised && message->timestamp - promised < HINT_MAX) raft->hint = 1 + message->timestamp - promised;
}

void ny_replica_take_promises_locked(ny_replica *replica, const ny_group_message *heartbeat) {
    uint64_t hint = heartbeat->raft.hint;
    if (hint > 0 && hint <= heartbeat->timestamp)
        learn(replica, heartbeat->timestamp + 1 - hint, heartbeat->raft.commit_index);
    if (heartbeat->timestamp <= atomic_load(&replica->env->stored_bound)) return;
    replica->owed_promise = heartbeat->timestamp;
    replica->has_chores = true;
}

void ny_replica_make_promise(ny_replica *replica, ny_timestamp wanted) {
    const ny_replica_hooks *hooks = &replica->env->hooks;
    if (hooks->raise_bound && wanted > atomic_load(&replica->env->stored_bound)) hooks->raise_bound(hooks->context);
    ny_mutex_lock(&replica->mutex);
    if (ny_replica_is_active_locked(replica) && ny_replica_needs_promises_locked(replica)) {
        ny_replica_rouse_locked(replica);
        ny_replica_count_promises_locked(replica);
        ny_raft_send_heartbeats(replica->raft);
        ny_replica_drive_locked(replica, NULL);
    }
    ny_replica_unlock(replica);
}
