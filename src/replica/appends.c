/* How a leader sends entries. Raft says which each member is to get, and they leave in order, in messages of bounded
 * size, when the member and the connection have room. What is no longer in memory is read on the queue. */
#include "replica/internal.h"

enum { CHUNK_BYTES = 1 << 20, CHUNK_ENTRIES = 256, BACKLOG_BYTES_MAX = 4 << 20 };

typedef struct {
    ny_sent_entry entries[CHUNK_ENTRIES];
    ny_shared_bytes *bodies[CHUNK_ENTRIES];
    size_t count, bytes;
} chunk;

static bool add(chunk *sent, uint64_t term, ny_entry_head head, ny_shared_bytes *body) {
    sent->entries[sent->count] = (ny_sent_entry){term, head, ny_buffer_slice(&body->buffer)};
    sent->bodies[sent->count++] = body;
    sent->bytes += body->buffer.size;
    return sent->count < CHUNK_ENTRIES && sent->bytes < CHUNK_BYTES;
}

static void post_locked(ny_replica *replica, ny_link *link, uint64_t first_index, const chunk *sent) {
    ny_raft_message append = {.kind = NY_RAFT_APPEND,
                              .to = link->raft_id,
                              .term = replica->led_term,
                              .index = first_index - 1,
                              .log_term = ny_raft_term_at(replica->raft, first_index - 1),
                              .commit_index = replica->status.commit_index,
                              .entry_count = sent->count};
    if (append.log_term == 0) return; /* The log has been let go of meanwhile. */
    ny_group_message message = ny_replica_message_locked(replica, append);
    ny_buffer head = {0};
    ny_group_message_encode(&message, sent->entries, &head);
    if (ny_is_traced(NY_TRACE_CONSENSUS)) ny_replica_trace_sends(replica, link->raft_id, first_index, sent->count);
    ny_peer_post(link->peer, NY_CHANNEL_RAFT, ny_buffer_slice(&head), sent->bodies, sent->count);
    ny_buffer_free(&head);
    if (sent->count > 0) ny_link_note_sent(link, first_index, sent->count, sent->bytes);
}

static void post_empty_locked(ny_replica *replica, ny_link *link, uint64_t next_index) {
    if (!ny_peer_is_up(link->peer) || replica->log.vote_number > replica->log.durable_count) return;
    chunk none;
    none.count = 0;
    post_locked(replica, link, next_index, &none);
}

void ny_link_probe_locked(ny_replica *replica, ny_link *link) {
    if (link->unsent_index < link->unsent_end) post_empty_locked(replica, link, link->window.end_index);
}

/* Until the logs are known to agree, one message is enough. */
static void note_sent_locked(const ny_replica *replica, ny_link *link, size_t count) {
    ny_raft_progress progress;
    ny_raft_get_progress(replica->raft, link->raft_id, &progress);
    link->unsent_index = progress.is_pipelined ? link->unsent_index + count : link->unsent_end;
}

static bool may_send_locked(const ny_replica *replica, const ny_link *link) {
    return link->unsent_index < link->unsent_end && link->peer && !link->is_full && ny_replica_leads_locked(replica) &&
           replica->log.vote_number <= replica->log.durable_count && ny_peer_is_up(link->peer) &&
           ny_link_has_window_locked(replica, link) && ny_peer_backlog_bytes(link->peer) < BACKLOG_BYTES_MAX;
}

static const ny_tail_entry *cached_locked(const ny_replica *replica, uint64_t index) {
    const ny_tail_entry *entry = ny_tail_at(&replica->tail, index);
    return entry && entry->body ? entry : NULL;
}

void ny_link_send_unsent_locked(ny_replica *replica, ny_link *link) {
    ny_link_slide_window_locked(replica, link);
    while (may_send_locked(replica, link)) {
        chunk sent;
        sent.count = sent.bytes = 0;
        const ny_tail_entry *entry = NULL;
        for (uint64_t index = link->unsent_index; index < link->unsent_end && (entry = cached_locked(replica, index));
             index++)
            if (!add(&sent, entry->term, entry->head, entry->body)) break;
        if (sent.count == 0) {
            replica->has_chores = true;
            return;
        }
        post_locked(replica, link, link->unsent_index, &sent);
        note_sent_locked(replica, link, sent.count);
    }
}

void ny_link_queue_append_locked(ny_replica *replica, ny_link *link, const ny_raft_message *append) {
    if (!link->peer) return;
    uint64_t first_index = append->index + 1;
    bool is_waiting = link->unsent_index < link->unsent_end;
    if (!is_waiting || first_index != link->unsent_end) link->unsent_index = first_index;
    link->unsent_end = first_index + append->entry_count;
    if (link->unsent_index < link->window.end_index) ny_link_clear_window(link); /* Raft starts over. */
    if (link->unsent_index < link->unsent_end) ny_link_send_unsent_locked(replica, link);
    else post_empty_locked(replica, link, first_index);
}

static ny_link *find_reader_locked(const ny_replica *replica) {
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        ny_link *link = &replica->links[i];
        if (may_send_locked(replica, link) && !cached_locked(replica, link->unsent_index)) return link;
    }
    return NULL;
}

/* A leader's entries never change, and those that are not in memory are durable. */
static void read_chunk(ny_replica *replica, uint64_t first_index, uint64_t end_index, chunk *read) {
    ny_status status;
    ny_entry_head head;
    ny_shared_bytes *body = NULL;
    for (uint64_t index = first_index; index < end_index; index++) {
        ny_code code = ny_replica_read_entry(replica, index, &head, &body, &status);
        /* The log gets rid of a damaged entry that is applied, and the member is then sent a copy. */
        if (code != NY_OK && code != NY_NOT_FOUND && index > ny_tablet_get_stats(replica->tablet).applied.index)
            (void)ny_replica_fail(replica, &status);
        if (code != NY_OK || !add(read, 0, head, body)) return;
    }
}

bool ny_replica_send_from_disk(ny_replica *replica) {
    ny_mutex_lock(&replica->mutex);
    ny_link *link = find_reader_locked(replica);
    if (!link) {
        ny_mutex_unlock(&replica->mutex);
        return false;
    }
    uint64_t raft_id = link->raft_id, term = replica->led_term, first_index = link->unsent_index,
             end_index = first_index;
    while (end_index < NY_MIN(link->unsent_end, first_index + CHUNK_ENTRIES) && !cached_locked(replica, end_index))
        end_index++;
    ny_mutex_unlock(&replica->mutex);

    chunk read = {0};
    read_chunk(replica, first_index, end_index, &read);

    ny_mutex_lock(&replica->mutex);
    link = ny_replica_find_link_locked(replica, raft_id);
    if (link && replica->led_term == term && link->unsent_index == first_index) {
        for (size_t i = 0; i < read.count; i++) read.entries[i].term = ny_raft_term_at(replica->raft, first_index + i);
        if (read.count > 0) post_locked(replica, link, first_index, &read);
        note_sent_locked(replica, link, read.count > 0 ? read.count : link->unsent_end - first_index);
        ny_link_send_unsent_locked(replica, link);
    }
    ny_replica_unlock(replica);
    for (size_t i = 0; i < read.count; i++) ny_shared_bytes_release(read.bodies[i]);
    return true;
}
