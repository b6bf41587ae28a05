/* The replica's part of the shared log: writing it, reading it and letting go of it. */
#include <inttypes.h>

#include "replica/internal.h"

typedef struct {
    ny_entry_head head;
    ny_shared_bytes *body;
} written_entry;

/* Keeps its own hold on the payloads, which a new leader may cut from the tail meanwhile. */
typedef struct {
    ny_replica *replica;
    uint64_t ready_number, commit_index, first_index;
    size_t foreign_bytes, count;
    ny_peers *peers;  /* Or NULL. */
    bool owes_chores; /* Else the replica may be gone once the write is done. */
    written_entry entries[];
} log_write;

/* Entries that wait for apply are read again later, rather than kept. */
static void evict_if_crowded_locked(ny_replica *replica, const log_write *write) {
    ny_groups *groups = replica->env->groups;
    if (write->foreign_bytes == 0 || groups->cached_bytes <= replica->env->flush_bytes / 2) return;
    for (size_t i = 0; i < write->count; i++) {
        ny_tail_entry *entry = ny_tail_at(&replica->tail, write->first_index + i);
        if (entry && entry->body == write->entries[i].body) ny_tail_evict(entry, groups);
    }
}

static void release_held_locked(ny_replica *replica) {
    ny_log_writes *log = &replica->log;
    size_t kept = 0;
    for (size_t i = 0; i < log->held.count; i++) {
        const ny_held_message *held = &log->held.items[i];
        if (held->write_number > log->durable_count) log->held.items[kept++] = *held;
        else ny_replica_post(held->to, &held->message);
    }
    log->held.count = kept;
}

static void on_logged(void *context, const ny_status *failure) {
    log_write *write = context;
    ny_replica *replica = write->replica;
    ny_log_writes *log = &replica->log;
    ny_mutex_lock(&replica->mutex);
    log->durable_count++;
    if (write->foreign_bytes) replica->shared_log->unsynced_bytes -= write->foreign_bytes;
    if (failure && !replica->is_stopped) ny_replica_fail_locked(replica, failure);
    replica->has_chores |= log->durable_count == log->void_number;
    if (ny_replica_is_active_locked(replica)) {
        log->durable_commit_index = write->commit_index;
        ny_replica_time_entries_locked(replica, NY_STAGE_LOG, write->first_index, write->first_index + write->count);
        /* An entry may be replaced and come back. It is durable only once the last of those writes is. */
        if (log->durable_count >= log->cut_number) ny_raft_persisted(replica->raft, write->ready_number);
        evict_if_crowded_locked(replica, write);
        release_held_locked(replica);
        write->owes_chores = ny_replica_drive_and_claim_chores_locked(replica);
    }
    if (!ny_replica_is_writing_locked(replica)) ny_condition_wake_all(&replica->progress);
    ny_mutex_unlock(&replica->mutex);
}

/* By now the acknowledgements of all the groups that shared the sync are posted, so they share a packet too. */
static void follow_up(void *context, bool has_time) {
    log_write *write = context;
    if (write->peers) ny_peers_flush(write->peers);
    for (size_t i = 0; i < write->count; i++) ny_shared_bytes_release(write->entries[i].body);
    if (write->owes_chores) ny_replica_start_chores(write->replica, has_time);
    free(write);
}

static log_write *begin_write(ny_replica *replica, uint64_t first_index, size_t count) {
    log_write *write = ny_alloc(sizeof *write + count * sizeof(written_entry));
    *write = (log_write){replica, replica->log.ready_number, replica->status.commit_index, first_index, .count = count};
    if (replica->env->groups) write->peers = replica->env->groups->peers;
    return write;
}

static void append(log_write *write, const ny_wal_entry *entries, uint64_t reserved_bytes) {
    ny_replica *replica = write->replica;
    ny_log_writes *log = &replica->log;
    ny_raft_vote vote = replica->status.vote;
    log->started_count++;
    if (vote.term != log->vote.term || vote.candidate != log->vote.candidate) log->vote_number = log->started_count;
    /* A lone member's log is all committed, so it has only its vote to record. */
    bool has_hard_state = log->vote_number == log->started_count || write->count == 0 || replica->membership.count > 1;
    if (!has_hard_state) write->commit_index = log->commit_index;
    log->vote = vote;
    log->commit_index = write->commit_index;
    if (write->foreign_bytes) replica->shared_log->unsynced_bytes += write->foreign_bytes;
    ny_wal_append(replica->wal,
                  &(ny_wal_write){
                      .group = replica->self.raft_id,
                      .entries = entries,
                      .entry_count = (uint32_t)write->count,
                      .has_hard_state = has_hard_state,
                      .hard_state = {vote.term, NY_PLANTED("forget_vote") ? 0 : vote.candidate, write->commit_index},
                      .reserved_bytes = reserved_bytes,
                      .patience = &log->patience,
                      .done = on_logged,
                      .context = write,
                      .then = follow_up,
                  });
}

static ny_slice head_slice(const ny_entry_head *head) {
    return (ny_slice){head->bytes, sizeof head->bytes};
}

void ny_replica_write_locked(ny_replica *replica, uint64_t first_index, uint64_t count, uint64_t reserved_bytes) {
    log_write *write = begin_write(replica, first_index, count);
    ny_wal_entry one, *entries = count <= 1 ? &one : NY_NEW_ARRAY(ny_wal_entry, count);
    for (size_t i = 0; i < count; i++) {
        const ny_tail_entry *entry = ny_tail_at(&replica->tail, first_index + i);
        write->entries[i] = (written_entry){entry->head, ny_shared_bytes_retain(entry->body)};
        ny_slice body = ny_buffer_slice(&entry->body->buffer);
        if (entry->is_foreign) write->foreign_bytes += sizeof entry->head + body.size;
        entries[i] = (ny_wal_entry){first_index + i, entry->term, head_slice(&write->entries[i].head), body};
    }
    append(write, entries, reserved_bytes);
    if (entries != &one) free(entries);
}

void ny_replica_write_marker(ny_replica *replica, ny_log_position position) {
    log_write *write = begin_write(replica, position.index, 1);
    write->entries[0] = (written_entry){ny_entry_encode_head(NY_ENTRY_NOOP, 0, position.timestamp), NULL};
    append(write, &(ny_wal_entry){position.index, position.term, head_slice(&write->entries[0].head), {0}}, 0);
    replica->log.cut_number = replica->log.started_count;
}

static void release_flushed_locked(ny_replica *replica) {
    ny_log_writes *log = &replica->log;
    /* Until a cut is durable, the entry at the flushed index may be all that discredits those after it. */
    if (log->released_index >= log->flushed_index || log->durable_count < log->cut_number) return;
    log->released_index = log->flushed_index;
    ny_raft_forget_entries(replica->raft, NY_MIN(log->released_index, replica->settled_index));
    ny_wal_release(replica->wal, replica->self.raft_id, log->released_index);
}

void ny_replica_trim_log_locked(ny_replica *replica) {
    const ny_log_writes *log = &replica->log;
    if (log->released_index >= log->flushed_index) return;
    if (replica->membership.count == 1 || ny_replica_kept_index_locked(replica) >= log->flushed_index)
        release_flushed_locked(replica);
}

void ny_replica_release_log(ny_replica *replica) {
    ny_mutex_lock(&replica->mutex);
    if (replica->raft) release_flushed_locked(replica);
    ny_mutex_unlock(&replica->mutex);
}

/* Entries that are not committed do not count, since it may take more entries to commit them. */
bool ny_replica_is_full_locked(const ny_replica *replica) {
    const ny_replica_env *env = replica->env;
    bool lags = ny_tail_bytes_through(&replica->tail, replica->settled_index) > env->flush_bytes;
    return (lags && !replica->cannot_apply && !NY_PLANTED("unbounded_apply_lag")) ||
           replica->shared_log->unsynced_bytes > env->flush_bytes / 2 / env->log_count;
}

ny_code ny_replica_read_entry(const ny_replica *replica, uint64_t index, ny_entry_head *head, ny_shared_bytes **body,
                              ny_status *status) {
    ny_buffer payload = {0};
    *body = NULL;
    ny_code code = ny_wal_read(replica->wal, replica->self.raft_id, index, &payload, status);
    if (code == NY_OK && payload.size < sizeof *head)
        code = ny_fail(status, NY_CORRUPTION, "the entry is shorter than its head");
    if (code != NY_OK) {
        ny_status_prefix(status, "tablet %s: log entry %" PRIu64, replica->path, index);
        ny_buffer_free(&payload);
        return code;
    }
    memcpy(head, payload.data, sizeof *head);
    payload.size -= sizeof *head;
    memmove(payload.data, payload.data + sizeof *head, payload.size);
    *body = ny_shared_bytes_take(&payload);
    return NY_OK;
}
