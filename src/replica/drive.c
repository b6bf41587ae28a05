/* Does what Raft asks for after each event, by the rules that keep it safe:
 * - no message leaves before the vote that it rests on is durable, and no acknowledgement before its entries are;
 * - a membership takes effect, and is announced as committed, only once the log holds a commit index that covers it. */
#include <inttypes.h>

#include "base/hash.h"
#include "replica/internal.h"
#include "runtime/log.h"

ny_group_message ny_replica_message_locked(const ny_replica *replica, ny_raft_message raft) {
    raft.from = replica->self.raft_id;
    /* A member that is removed must not know it before the leader does for good, or it could be deleted while the
     * leader, restarted, still needs its vote. */
    const ny_membership *next = replica->later_memberships.count ? replica->later_memberships.items : NULL;
    if (next && raft.commit_index >= next->index && !NY_PLANTED("membership_before_durable_commit")) {
        raft.commit_index = next->index - 1;
        raft.commit_term = 0;
    }
    bool leads = ny_replica_leads_locked(replica);
    const ny_link *link = leads ? ny_replica_find_link_locked(replica, raft.to) : NULL;
    bool is_reply = raft.kind == NY_RAFT_APPEND_REPLY || raft.kind == NY_RAFT_HEARTBEAT_REPLY;
    ny_group_message message = {
        .tablet_id = replica->tablet_id,
        .raft = raft,
        .sender_joined_index = replica->self.joined_index,
        .is_quiet = leads && replica->timing.is_quiet && raft.kind == NY_RAFT_HEARTBEAT,
        .is_full = !leads && ny_replica_is_full_locked(replica),
        .is_quiescing = replica->env->groups->is_quiescing,
        .is_damaged = is_reply ? replica->damage != NULL : link && link->is_condemned,
        .lacks_room = is_reply ? ny_replica_lacks_room(replica) : leads && ny_replica_find_blocker_locked(replica),
        .kept_index = leads ? ny_replica_kept_index_locked(replica) : 0,
    };
    ny_replica_put_promises_locked(replica, &message);
    return message;
}

void ny_replica_post(ny_peer *to, const ny_group_message *message) {
    if (!ny_peer_is_up(to) && message->raft.kind != NY_MESSAGE_RESIGN) return;
    ny_buffer bytes = {0};
    ny_group_message_encode(message, NULL, &bytes);
    ny_peer_post(to, NY_CHANNEL_RAFT, ny_buffer_slice(&bytes), NULL, 0);
    ny_buffer_free(&bytes);
}

void ny_replica_tell_locked(ny_replica *replica, ny_peer *to, uint64_t raft_id, uint8_t kind, ny_timestamp timestamp) {
    ny_raft_message raft = {.kind = kind, .to = raft_id, .term = replica->status.vote.term};
    if (kind == NY_MESSAGE_RESIGN) raft.term = replica->led_term;
    ny_group_message message = ny_replica_message_locked(replica, raft);
    message.timestamp = timestamp;
    ny_replica_post(to, &message);
}

static uint64_t writes_awaited_by(const ny_replica *replica, const ny_raft_message *message) {
    /* A slow disk must not make a follower look dead. */
    bool needs_only_vote = ny_replica_leads_locked(replica) || message->kind == NY_RAFT_HEARTBEAT_REPLY;
    if (message->kind == NY_RAFT_APPEND_REPLY && NY_PLANTED("ack_before_sync")) return 0;
    if (message->kind == NY_RAFT_VOTE_REPLY && NY_PLANTED("vote_before_sync")) return 0;
    return needs_only_vote ? replica->log.vote_number : replica->log.started_count;
}

static void route_locked(ny_replica *replica, const ny_raft_message *raft, const ny_cause *cause) {
    ny_link *link = ny_replica_find_link_locked(replica, raft->to);
    if (raft->kind == NY_RAFT_APPEND) {
        if (link && raft->term == replica->led_term) ny_link_queue_append_locked(replica, link, raft);
        return;
    }
    bool is_reply = cause && cause->message && cause->message->raft.from == raft->to;
    ny_peer *to = is_reply ? cause->sender : link ? link->peer : NULL;
    if (!to) return;
    ny_held_message held = {to, ny_replica_message_locked(replica, *raft), writes_awaited_by(replica, raft)};
    if (held.write_number > replica->log.durable_count) NY_PUSH(replica->log.held, held);
    else ny_replica_post(to, &held.message);
}

static void cut_locked(ny_replica *replica, uint64_t first_gone) {
    ny_tail_cut(&replica->tail, replica->env->groups, first_gone);
    while (replica->later_memberships.count > 0 &&
           replica->later_memberships.items[replica->later_memberships.count - 1].index >= first_gone)
        replica->later_memberships.count--;
    replica->log.cut_number = replica->log.started_count + 1;
}

static void push_locked(ny_replica *replica, ny_tail_entry entry, ny_buffer *body) {
    if (entry.kind == NY_ENTRY_MEMBERSHIP) {
        ny_membership membership;
        ny_membership_decode(&(ny_reader){.rest = ny_buffer_slice(body)}, &membership);
        NY_PUSH(replica->later_memberships, membership);
    }
    entry.body = ny_shared_bytes_take(body);
    ny_tail_push(&replica->tail, replica->env->groups, entry, entry.body->buffer.size);
}

static void take_sent_locked(ny_replica *replica, const ny_sent_entry *sent) {
    ny_tail_entry entry = {.term = sent->term, .head = sent->head, .is_foreign = true};
    ny_entry_head_fields(&sent->head, &entry.kind, &entry.timestamp);
    ny_clock_observe(&replica->env->clock, entry.timestamp);
    size_t size = sent->body.size;
    push_locked(replica, entry, &(ny_buffer){ny_memdup(sent->body.data, size), size, size});
}

/* Stamping, appending and logging under one mutex keeps the three in one order. */
static void take_own_locked(ny_replica *replica, uint64_t index, ny_proposal *proposal) {
    ny_proposal noop = {.kind = NY_ENTRY_NOOP}, *made = proposal ? proposal : &noop;
    made->replica = replica;
    made->index = index;
    made->timestamp = ny_clock_now(&replica->env->clock);
    if (NY_PLANTED("stamp_below_log"))
        made->timestamp = ny_timestamp_from_micros(ny_os_wall_micros(replica->env->clock.os));
    ny_tail_entry entry = {.term = replica->status.vote.term,
                           .timestamp = made->timestamp,
                           .kind = made->kind,
                           .head = ny_entry_encode_head(made->kind, made->flags, made->timestamp)};
    push_locked(replica, entry, &made->body);
    if (!proposal) return;
    if (proposal->kind == NY_ENTRY_SCHEMA) {
        replica->schema_version = proposal->schema_version;
        replica->schema_index = index;
    }
    *(replica->newest ? &replica->newest->next : &replica->oldest) = proposal;
    replica->newest = proposal;
}

static void log_ready_locked(ny_replica *replica, const ny_raft_ready *ready, ny_cause *cause) {
    if (ready->entry_count > 0 && ready->first_index <= ny_tail_last_index(&replica->tail))
        cut_locked(replica, ready->first_index);
    bool is_sent = cause && cause->message && cause->message->raft.kind == NY_RAFT_APPEND;
    for (uint64_t index = ready->first_index, end = index + ready->entry_count; index < end; index++) {
        if (is_sent) take_sent_locked(replica, &cause->entries[index - cause->message->raft.index - 1]);
        else take_own_locked(replica, index, cause && index + 1 == end ? cause->proposal : NULL);
        ny_replica_time_append_locked(replica, index);
    }
    ny_raft_vote vote = replica->status.vote, logged = replica->log.vote;
    if (ready->entry_count == 0 && vote.term == logged.term && vote.candidate == logged.candidate) return;
    ny_replica_write_locked(replica, ready->first_index, ready->entry_count, cause ? cause->reserved_bytes : 0);
    if (cause) cause->reserved_bytes = 0;
}

void ny_replica_abdicate_locked(ny_replica *replica) {
    if (!ny_replica_leads_locked(replica)) return;
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        ny_link *link = &replica->links[i];
        if (link->peer) ny_replica_tell_locked(replica, link->peer, link->raft_id, NY_MESSAGE_RESIGN, 0);
        ny_link_clear_window(link);
    }
    atomic_store(&replica->lag_entries, 0);
    replica->led_term = replica->first_own_index = 0;
    replica->timing.is_quiet = false;
    /* What was committed in its own term is still applied, and answered. */
    ny_proposal **link = &replica->oldest;
    for (replica->newest = NULL; *link && (*link)->index <= replica->settled_index; link = &(*link)->next)
        replica->newest = *link;
    ny_proposal **end = &replica->orphans;
    while (*end) end = &(*end)->next;
    *end = *link;
    *link = NULL;
    replica->has_chores = true;
}

static void note_role_locked(ny_replica *replica) {
    const ny_raft_status *status = &replica->status;
    uint64_t term = status->leader == replica->self.raft_id ? status->vote.term : 0;
    if (term == replica->led_term) return;
    if (replica->membership.count > 1)
        ny_log(NY_LOG_DEBUG, "tablet %s %s in term %" PRIu64, replica->tablet_id.text, term ? "leads" : "steps down",
               status->vote.term);
    ny_replica_abdicate_locked(replica);
    if (term != 0) ny_replica_begin_leading_locked(replica);
    else replica->timing.campaign_in = replica->env->groups ? replica->env->groups->election_ticks / 2 : 0;
}

static bool take_ready_locked(ny_replica *replica, ny_cause *cause) {
    ny_raft_ready ready;
    bool is_ready = ny_raft_take_ready(replica->raft, &ready);
    ny_raft_get_status(replica->raft, &replica->status);
    note_role_locked(replica);
    if (is_ready) {
        replica->log.ready_number = ready.number;
        log_ready_locked(replica, &ready, cause);
        for (size_t i = 0; i < ready.message_count; i++) route_locked(replica, &ready.messages[i], cause);
    }
    if (!ny_replica_is_writing_locked(replica)) ny_raft_persisted(replica->raft, replica->log.ready_number);
    return is_ready;
}

/* Raises settled_index as far as it may. True if a membership took effect. */
static bool settle_locked(ny_replica *replica) {
    const ny_raft_status *status = &replica->status;
    uint64_t index = NY_MIN(status->commit_index, status->persisted_index);
    bool has_changed = false;
    while (replica->later_memberships.count > 0 && replica->later_memberships.items[0].index <= index) {
        ny_membership next = replica->later_memberships.items[0];
        if (replica->log.durable_commit_index < next.index && !NY_PLANTED("membership_before_durable_commit")) {
            if (replica->log.commit_index < next.index) ny_replica_write_locked(replica, 0, 0, 0);
            index = next.index - 1;
            break;
        }
        memmove(replica->later_memberships.items, replica->later_memberships.items + 1,
                --replica->later_memberships.count * sizeof next);
        if (!ny_membership_is_newer(&next, &replica->membership)) continue;
        replica->is_forced = false;
        ny_replica_set_membership_locked(replica, &next);
        has_changed = true;
    }
    if (index > replica->settled_index) {
        ny_replica_time_entries_locked(replica, NY_STAGE_REPLICATION, replica->settled_index + 1, index + 1);
        replica->settled_index = index;
        ny_raft_settled(replica->raft, index);
        replica->has_chores = true;
    }
    return has_changed;
}

/* A leader learns the latest schema only by applying it. */
static bool may_propose_locked(const ny_replica *replica) {
    bool knows_schema =
        replica->schema_index >= replica->first_own_index || replica->schema_index <= replica->tail.applied_index;
    return ny_replica_leads_locked(replica) && replica->status.successor == 0 && knows_schema && !replica->cannot_apply;
}

void ny_replica_publish_locked(ny_replica *replica) {
    uint64_t term = may_propose_locked(replica) ? replica->led_term : 0;
    if (ny_replica_is_dormant_locked(replica)) term = replica->status.vote.term + 1;
    atomic_store(&replica->leading_term, ny_replica_is_active_locked(replica) ? term : 0);
    ny_replica_publish_fence_locked(replica);
    const uint64_t state[] = {term,
                              replica->status.vote.term,
                              replica->status.leader,
                              ny_replica_has_caught_up_locked(replica),
                              replica->later_memberships.count,
                              replica->failure != NULL};
    uint64_t digest = ny_hash((ny_slice){(const uint8_t *)state, sizeof state});
    if (digest != replica->state_digest) replica->has_changed = replica->has_chores = true;
    replica->state_digest = digest;
}

static void drive_locked(ny_replica *replica, ny_cause *cause) {
    if (ny_replica_is_active_locked(replica)) {
        (void)take_ready_locked(replica, cause);
        while (settle_locked(replica)) (void)take_ready_locked(replica, NULL);
        if (ny_replica_leads_locked(replica) && replica->membership.count > 1) {
            if (replica->timing.is_quiet && !ny_replica_is_level_locked(replica)) replica->timing.is_quiet = false;
            ny_replica_announce_commits_locked(replica);
            (void)take_ready_locked(replica, NULL);
        }
        ny_replica_trim_log_locked(replica);
        ny_replica_list_locked(replica);
    }
    if (cause && cause->reserved_bytes) ny_wal_unreserve(replica->wal, cause->reserved_bytes);
    ny_replica_publish_locked(replica);
}

void ny_replica_drive_locked(ny_replica *replica, ny_cause *cause) {
    uint64_t write_count = replica->log.started_count;
    drive_locked(replica, cause);
    /* An append tells of the commit before it. Nobody waits for that to be applied, so it can follow the sync. */
    bool can_wait = cause && cause->message && replica->log.started_count > write_count && !replica->waiters &&
                    !replica->has_changed && !replica->oldest && !replica->orphans && !ny_replica_leads_locked(replica);
    if (!can_wait) ny_replica_post_chores_locked(replica);
}

bool ny_replica_drive_and_claim_chores_locked(ny_replica *replica) {
    drive_locked(replica, NULL);
    return ny_replica_claim_chores_locked(replica);
}
