/* A group with full disks. Members tell their leader that they lack room. It hands over if only it does, and if too
 * many do, it refuses writes with the reason rather than let them wait. */
#include <errno.h>

#include "disk/room.h"
#include "replica/internal.h"

enum { PATIENCE_TICKS = 1000 / NY_TICK_MS };

static const ny_status stranded = {
    .code = NY_IO_ERROR,
    .posix_code = ENOSPC,
    .message = "the disk is full on too many of the tablet's servers; the write may take effect once there is room"};

static ny_room worst_room(const ny_replica *replica) {
    const ny_root *data = replica->data_root, *log = replica->shared_log->root;
    ny_room of_log = log ? ny_root_get_room(log) : NY_ROOM_ENOUGH;
    return NY_MAX(of_log, data ? ny_root_get_room(data) : NY_ROOM_ENOUGH);
}

bool ny_replica_lacks_room(const ny_replica *replica) {
    return replica->wal && (ny_wal_lacks_room(replica->wal) || worst_room(replica) != NY_ROOM_ENOUGH);
}

/* The catalog's entries are small, and a drop is one of them. */
static bool is_catalog(const ny_replica *replica) {
    return replica->tablet_id.text[strspn(replica->tablet_id.text, "0")] == '\0';
}

bool ny_replica_holds_user_rows(const ny_replica *replica, const ny_sent_entry *entries, size_t count) {
    for (size_t i = 0; i < count && !is_catalog(replica); i++) {
        ny_entry_kind kind;
        ny_timestamp timestamp;
        ny_entry_head_fields(&entries[i].head, &kind, &timestamp);
        if (ny_entry_has_batch(kind)) return true;
    }
    return false;
}

/* The first half of the reserve is for what the leader had accepted before it heard. */
bool ny_replica_takes_no_rows(const ny_replica *replica) {
    return worst_room(replica) == NY_ROOM_HALF_RESERVE;
}

static uint32_t count_followers_with_room_locked(const ny_replica *replica, const ny_link **full) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        const ny_link *link = &replica->links[i];
        if (!replica->membership.members[i].is_voter || !ny_link_is_reachable(link)) continue;
        if (link->lacks_room) *full = link;
        else count++;
    }
    return count;
}

const ny_link *ny_replica_find_blocker_locked(const ny_replica *replica) {
    const ny_link *full = NULL;
    uint32_t count = 1 + count_followers_with_room_locked(replica, &full);
    return full && 2 * count <= ny_membership_voter_count(&replica->membership) ? full : NULL;
}

bool ny_replica_should_yield_room_locked(const ny_replica *replica) {
    const ny_link *full = NULL;
    return ny_replica_lacks_room(replica) &&
           2 * count_followers_with_room_locked(replica, &full) > ny_membership_voter_count(&replica->membership);
}

static bool is_users_write(const ny_replica *replica, const ny_proposal *proposal) {
    bool takes_room = ny_entry_has_batch(proposal->kind) || proposal->kind == NY_ENTRY_FENCE;
    return takes_room && !proposal->essential && !is_catalog(replica);
}

ny_code ny_replica_check_room_locked(const ny_replica *replica, const ny_proposal *proposal, ny_status *status) {
    if (!is_users_write(replica, proposal)) return NY_OK;
    const ny_root *data = replica->data_root, *log = replica->shared_log->root;
    if ((log && ny_root_check_reserve(log, status) != NY_OK) || (data && ny_root_check_reserve(data, status) != NY_OK))
        return NY_IO_ERROR;
    const ny_link *full = ny_replica_find_blocker_locked(replica);
    if (!full) return NY_OK;
    ny_status_set(status, NY_IO_ERROR,
                  "cannot write to tablet %s: the disk is full on server %s, which its majority needs",
                  replica->tablet_id.text, ny_peer_id(full->peer).text);
    status->posix_code = ENOSPC;
    return NY_IO_ERROR;
}

ny_code ny_replica_refuse_write(ny_replica *replica, ny_status *status) {
    if (status->posix_code != ENOSPC || !replica->env->groups) return status->code;
    ny_mutex_lock(&replica->mutex);
    bool yields = false;
    if (ny_replica_is_active_locked(replica) && ny_replica_leads_locked(replica) && replica->membership.count > 1) {
        yields = ny_replica_yield_if_unfit_locked(replica);
        ny_replica_rouse_locked(replica); /* What it knows of the others' room may be old. */
        ny_replica_drive_locked(replica, NULL);
    }
    ny_replica_unlock(replica);
    if (!yields) return status->code;
    ny_status_prefix(status, "the replica of tablet %s hands its leadership over", replica->tablet_id.text);
    return status->code = NY_ILLEGAL_STATE;
}

/* No entry can commit behind rows that the others have no room for, not even the one that a snapshot read needs. If
 * they are a majority, they can elect one of themselves, which discards those rows. */
static bool is_better_gone_locked(const ny_replica *replica) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        const ny_link *link = &replica->links[i];
        if (!replica->membership.members[i].is_voter || !ny_link_is_reachable(link) || !link->lacks_room) continue;
        ny_raft_progress progress;
        ny_raft_get_progress(replica->raft, link->raft_id, &progress);
        count += progress.matched_index < replica->status.last_index;
    }
    return 2 * count > ny_membership_voter_count(&replica->membership);
}

bool ny_replica_tick_room_locked(ny_replica *replica) {
    ny_timing *timing = &replica->timing;
    bool is_stuck = replica->settled_index == timing->blocked_index && ny_replica_find_blocker_locked(replica);
    timing->blocked_ticks = is_stuck ? timing->blocked_ticks + 1 : 0;
    timing->blocked_index = replica->settled_index;
    if (!is_stuck) timing->stranded_ticks = 0;
    if (timing->blocked_ticks < PATIENCE_TICKS || NY_PLANTED("full_followers_hang_writers")) return true;
    replica->newest = NULL;
    for (ny_proposal **link = &replica->oldest, *proposal; (proposal = *link);) {
        if (proposal->index <= replica->settled_index || !is_users_write(replica, proposal)) {
            replica->newest = proposal;
            link = &proposal->next;
            continue;
        }
        *link = proposal->next;
        proposal->failure = &stranded;
        proposal->next = replica->orphans;
        replica->orphans = proposal;
        replica->has_chores = true;
    }
    /* Counted apart, since an idle group has been "stuck" for long by the time that an entry comes. */
    timing->stranded_ticks = is_better_gone_locked(replica) ? timing->stranded_ticks + 1 : 0;
    return timing->stranded_ticks < PATIENCE_TICKS;
}
