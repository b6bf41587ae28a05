/* Messages from other replicas. They arrive on an event loop. */
#include <errno.h>
#include <inttypes.h>

#include "replica/internal.h"
#include "runtime/log.h"

enum { RECORD_BYTES = 64 };
enum { STRANDED_BYTES_MAX = 32 << 10 };   /* More would leave too little of the log's own reserve for a drop. */
#define UNSYNCED_BYTES_MAX (256 * NY_MIB) /* Only a leader that ignores its window gets this far. */

typedef struct {
    ny_peer *from;
    ny_group_message message;
    ny_sent_entry *entries;
} arrival;

/* A write's batch is checked when it is applied, against the schema of that time. */
static ny_code check_entry(const ny_sent_entry *sent, uint64_t index, ny_raft_entry *out, ny_status *status) {
    ny_entry entry;
    ny_code code = ny_entry_decode_head(&sent->head, &entry, status);
    *out = (ny_raft_entry){sent->term, entry.kind == NY_ENTRY_MEMBERSHIP};
    if (code != NY_OK || ny_entry_has_batch(entry.kind)) return code;
    void *aligned = ny_memdup(sent->body.data, sent->body.size);
    code = ny_entry_decode_parts(&sent->head, (ny_slice){aligned, sent->body.size}, &entry, status);
    if (code == NY_OK && entry.membership && entry.membership->index != index)
        code = ny_fail(status, NY_CORRUPTION, "its membership names another entry");
    ny_entry_free(&entry);
    free(aligned);
    return code;
}

static ny_code step_locked(ny_replica *replica, const arrival *got, ny_status *status) {
    const ny_raft_message *raft = &got->message.raft;
    ny_raft_entry entries[NY_MESSAGE_ENTRIES_MAX];
    for (size_t i = 0; i < raft->entry_count; i++) {
        if (check_entry(&got->entries[i], raft->index + 1 + i, &entries[i], status) == NY_OK) continue;
        ny_status_prefix(status, "entry %" PRIu64, raft->index + 1 + i);
        return status->code;
    }
    if (ny_raft_step(replica->raft, raft, entries)) return NY_OK;
    return ny_fail(status, NY_CORRUPTION,
                   "a Raft message of kind %d in term %" PRIu64 " contradicts this replica's log", raft->kind,
                   raft->term);
}

static void answer_ask_locked(ny_replica *replica, const arrival *got) {
    ny_link *link = ny_replica_find_link_locked(replica, got->message.raft.from);
    if (!link) return;
    ny_replica_rouse_locked(replica);
    if (!ny_replica_leads_locked(replica)) {
        if (replica->status.vote.term == 1 && replica->links[0].raft_id == replica->self.raft_id) {
            replica->timing.campaign_in = 0;
            ny_replica_campaign_if_due_locked(replica);
        }
        return;
    }
    ny_clock_observe(&replica->env->clock, got->message.timestamp);
    replica->wanted_stamp = NY_MAX(replica->wanted_stamp, got->message.timestamp);
    bool lacks_stamp = ny_replica_lacks_stamp_locked(replica);
    replica->has_chores |= lacks_stamp;
    if (link->awaited_index == 0) link->awaited_index = replica->status.last_index + lacks_stamp;
}

/* Whether the message shows that the leader has gone: it says so, stands for election, or its server lacks it. */
static bool is_leaders_farewell(const ny_replica *replica, const ny_raft_message *raft) {
    if (raft->from != replica->status.leader) return false;
    if (raft->kind == NY_RAFT_PRE_VOTE) return raft->term > replica->status.vote.term;
    return raft->kind > NY_MESSAGE_ASK && raft->term == replica->status.vote.term;
}

static void note_candidate_locked(ny_replica *replica) {
    bool was_quiet = replica->timing.is_quiet;
    ny_replica_rouse_locked(replica);
    if (ny_replica_leads_locked(replica)) replica->timing.beat_in = 0;
    else if (was_quiet && replica->status.leader != 0 && replica->leader_peer)
        ny_replica_tell_locked(replica, replica->leader_peer, replica->status.leader, NY_MESSAGE_ASK, 0);
}

/* Raft's own status is fresh, but what it asks for has not been done yet. */
static void note_outcome_locked(ny_replica *replica, const arrival *got) {
    const ny_raft_message *raft = &got->message.raft;
    ny_raft_vote before = replica->status.vote;
    ny_raft_get_status(replica->raft, &replica->status);
    const ny_raft_status *status = &replica->status;
    if (status->vote.term != before.term || status->vote.candidate != before.candidate) {
        /* Whoever is being elected needs time. */
        replica->timing.campaign_in = NY_MAX(replica->timing.campaign_in, replica->env->groups->election_ticks / 4);
        replica->timing.is_quiet = false;
    }
    if (raft->term != status->vote.term) return;
    ny_link *link = ny_replica_find_link_locked(replica, raft->from);
    bool is_reply = raft->kind == NY_RAFT_APPEND_REPLY || raft->kind == NY_RAFT_HEARTBEAT_REPLY ||
                    raft->kind == NY_MESSAGE_ABSENT || raft->kind == NY_MESSAGE_FAILED;
    if (is_reply && link && replica->led_term == raft->term && status->leader == replica->self.raft_id)
        ny_link_note_reply_locked(replica, link, &got->message);
    if ((raft->kind == NY_RAFT_APPEND || raft->kind == NY_RAFT_HEARTBEAT) && status->leader == raft->from) {
        ny_replica_note_leader_locked(replica, got->from, &got->message);
        if (raft->kind == NY_RAFT_HEARTBEAT) ny_replica_take_promises_locked(replica, &got->message);
        if (got->message.is_damaged && replica->damage) (void)ny_replica_fail_locked(replica, replica->damage);
    }
}

/* A heartbeat commits only what this member has acknowledged. If that is gone, so may its votes be, and it fails. */
static bool has_forgotten_locked(ny_replica *replica, const ny_raft_message *raft) {
    const ny_raft_status *status = &replica->status;
    if (raft->kind != NY_RAFT_HEARTBEAT || raft->term < status->vote.term || raft->commit_index <= status->last_index)
        return false;
    ny_status cause;
    ny_status_set(&cause, NY_CORRUPTION,
                  "its log ends at entry %" PRIu64 ", but it had acknowledged entry %" PRIu64
                  ": the directory is a copy or a backup, or its disk has lost synced writes",
                  status->last_index, raft->commit_index);
    (void)ny_replica_fail_locked(replica, &cause);
    return true;
}

static ny_code take_locked(ny_replica *replica, const arrival *got, ny_status *status) {
    const ny_raft_message *raft = &got->message.raft;
    const ny_member sender = {.raft_id = raft->from, .joined_index = got->message.sender_joined_index};
    const ny_link *link = ny_replica_find_link_locked(replica, raft->from);
    if (link && link->peer != got->from)
        return ny_fail(status, NY_CORRUPTION, "the sender is not the server of the member that it speaks for");
    /* A member that has been removed may not know it, and must not disturb those that stay. */
    if (ny_membership_has_removed(&replica->membership, &sender) || (!link && replica->is_sole_voter)) return NY_OK;

    if (link && has_forgotten_locked(replica, raft)) return NY_OK;

    bool is_farewell = is_leaders_farewell(replica, raft);
    if (is_farewell) ny_replica_lose_leader_locked(replica);
    if (is_farewell && raft->kind == NY_RAFT_PRE_VOTE)
        replica->timing.campaign_in += replica->env->groups->election_ticks / 4;
    else if (is_farewell) ny_replica_campaign_if_due_locked(replica);
    if (raft->kind == NY_RAFT_PRE_VOTE || raft->kind == NY_RAFT_VOTE) note_candidate_locked(replica);
    if (raft->kind == NY_MESSAGE_ASK) answer_ask_locked(replica, got);
    if (raft->kind < NY_MESSAGE_ASK && step_locked(replica, got, status) != NY_OK) return status->code;
    note_outcome_locked(replica, got);
    return NY_OK;
}

static ny_code deliver_locked(ny_replica *replica, const arrival *got, uint64_t reserved_bytes, ny_status *status) {
    ny_code code = ny_replica_is_active_locked(replica) ? take_locked(replica, got, status) : NY_OK;
    if (code != NY_OK) ny_status_prefix(status, "tablet %s", replica->tablet_id.text);
    ny_cause cause = {NULL, &got->message, got->entries, got->from, reserved_bytes};
    ny_replica_drive_locked(replica, &cause);
    return code;
}

static size_t log_bytes_of(const arrival *got) {
    size_t bytes = 0;
    for (size_t i = 0; i < got->message.raft.entry_count; i++) bytes += RECORD_BYTES + got->entries[i].body.size;
    return bytes;
}

static bool holds_user_rows(const ny_replica *replica, const arrival *got) {
    return ny_replica_holds_user_rows(replica, got->entries, got->message.raft.entry_count);
}

/* The last rows of a leader that takes no more. Until they commit, nothing else can, not even a snapshot's no-op. */
static bool is_stranded(const arrival *got) {
    return got->message.lacks_room && got->message.raft.index >= got->message.raft.commit_index;
}

/* An append that waits on the queue while the log's file grows. Those after it follow it there, to keep their order. */
typedef struct {
    ny_replica *replica;
    ny_peer *from;
    size_t size;
    uint8_t bytes[];
} deferred_append;

/* On a full disk the append is dropped, and the leader sends it again. */
static void deliver_deferred(void *context) {
    deferred_append *deferred = context;
    ny_replica *replica = deferred->replica;
    ny_status status;
    arrival got = {.from = deferred->from};
    uint64_t reserved_bytes = 0;
    ny_code code =
        ny_group_message_decode((ny_slice){deferred->bytes, deferred->size}, &got.message, &got.entries, &status);
    size_t bytes = log_bytes_of(&got);
    if (code == NY_OK)
        code = ny_wal_reserve(replica->wal, NY_MIN(bytes, NY_WAL_BODY_BYTES_MAX),
                              !holds_user_rows(replica, &got) || (is_stranded(&got) && bytes <= STRANDED_BYTES_MAX),
                              &reserved_bytes, &status);
    ny_mutex_lock(&replica->mutex);
    replica->deferred_count--;
    replica->shared_log->unsynced_bytes -= deferred->size;
    if (code != NY_OK && status.posix_code != ENOSPC) (void)ny_replica_fail_locked(replica, &status);
    else if (code == NY_OK && deliver_locked(replica, &got, reserved_bytes, &status) != NY_OK)
        ny_log(NY_LOG_WARNING, "refused a message from server %s: %s", ny_peer_id(got.from).text, status.message);
    ny_condition_wake_all(&replica->progress);
    ny_replica_unlock(replica);
    free(got.entries);
    free(deferred);
}

static void defer_locked(ny_replica *replica, ny_peer *from, ny_slice bytes) {
    deferred_append *deferred = ny_alloc(sizeof *deferred + bytes.size);
    *deferred = (deferred_append){replica, from, bytes.size};
    memcpy(deferred->bytes, bytes.data, bytes.size);
    replica->deferred_count++;
    replica->shared_log->unsynced_bytes += bytes.size;
    ny_queue_post(replica->queue, deliver_deferred, deferred);
}

/* Only to those who wait for an answer, so that two servers without the tablet never keep each other busy. */
static void decline(const arrival *got, uint8_t kind) {
    const ny_raft_message *raft = &got->message.raft;
    if (raft->kind != NY_RAFT_APPEND && raft->kind != NY_RAFT_HEARTBEAT && raft->kind != NY_MESSAGE_ASK) return;
    ny_group_message answer = {.tablet_id = got->message.tablet_id,
                               .raft = {.kind = kind, .from = raft->to, .to = raft->from, .term = raft->term}};
    ny_replica_post(got->from, &answer);
}

static ny_code receive(ny_replica *replica, const arrival *got, ny_slice bytes, ny_status *status) {
    ny_code code = NY_OK;
    uint64_t reserved_bytes = 0;
    bool is_append = got->message.raft.kind == NY_RAFT_APPEND;
    size_t log_bytes = log_bytes_of(got);
    ny_mutex_lock(&replica->mutex);
    if (replica->failure) decline(got, NY_MESSAGE_FAILED);
    else if (replica->is_stopped ||
             (ny_replica_takes_no_rows(replica) && holds_user_rows(replica, got) && !is_stranded(got)))
        code = NY_OK;
    else if (log_bytes > 0 && replica->shared_log->unsynced_bytes > UNSYNCED_BYTES_MAX / replica->env->log_count)
        ny_log(NY_LOG_WARNING, "dropped entries of tablet %s: too many wait for the log", replica->tablet_id.text);
    else if ((is_append && replica->deferred_count > 0) ||
             (log_bytes > 0 && !ny_wal_try_reserve(replica->wal, log_bytes, &reserved_bytes)))
        defer_locked(replica, got->from, bytes);
    else code = deliver_locked(replica, got, reserved_bytes, status);
    ny_mutex_unlock(&replica->mutex);
    return code;
}

ny_code ny_groups_receive(void *context, ny_peer *from, ny_slice bytes, ny_status *status) {
    ny_groups *groups = context;
    arrival got = {.from = from};
    ny_code code = ny_group_message_decode(bytes, &got.message, &got.entries, status);
    ny_replica *replica = code == NY_OK ? ny_groups_pin(groups, &got.message.tablet_id) : NULL;
    /* One whose manifest cannot be read does not know which member it is. */
    if (replica && (replica->self.raft_id == got.message.raft.to || !replica->tablet))
        code = receive(replica, &got, bytes, status);
    else if (code == NY_OK && groups->is_started) decline(&got, NY_MESSAGE_ABSENT);
    if (replica) ny_groups_unpin(groups, replica);
    free(got.entries);
    return code;
}
