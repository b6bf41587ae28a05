#include "replica/relocate.h"

#include "replica/internal.h"

enum { BATCH_ENTRIES_MAX = 4096, BATCH_BYTES = 8 << 20 };

static ny_code open_untouched(ny_replica *replica, ny_status *status) {
    ny_tablet_env untouched = replica->env->tablet;
    untouched.read_only = true;
    return ny_tablet_open(&untouched, replica->path, &replica->tablet, status);
}

static void close_untouched(ny_replica *replica) {
    ny_tablet_close(replica->tablet);
    ny_replica_free(replica);
}

static ny_timestamp find_last_timestamp(const ny_replica *replica, ny_log_position flushed) {
    ny_status ignored;
    uint64_t last_index = 0;
    ny_entry_head head;
    ny_shared_bytes *body = NULL;
    ny_entry entry = {0};
    bool is_found = ny_replica_find_log_end(replica, flushed, &last_index, &ignored) == NY_OK &&
                    last_index > flushed.index &&
                    ny_replica_read_entry(replica, last_index, &head, &body, &ignored) == NY_OK &&
                    ny_entry_decode_head(&head, &entry, &ignored) == NY_OK;
    ny_shared_bytes_release(body);
    return is_found ? entry.timestamp : flushed.timestamp;
}

ny_code ny_replica_locate(ny_replica_env *env, const char *parent, const ny_id *tablet_id, ny_replica_traces *out,
                          ny_status *status) {
    *out = (ny_replica_traces){0};
    ny_replica *replica = ny_replica_new(env, parent, tablet_id->text);
    ny_code code = open_untouched(replica, status);
    if (code == NY_OK) {
        ny_log_position flushed = ny_tablet_get_stats(replica->tablet).flushed;
        bool has_log = ny_replica_load_state(replica, ny_tablet_owner_state(replica->tablet), status) == NY_OK;
        *out = (ny_replica_traces){replica->shared_log,
                                   has_log ? find_last_timestamp(replica, flushed) : flushed.timestamp};
    }
    close_untouched(replica);
    return code;
}

typedef struct {
    NY_ARRAY(ny_wal_entry) entries;
    size_t size_bytes;
    ny_arena payloads;
} batch;

static void add_entry(batch *pending, uint64_t index, uint64_t term, ny_slice payload) {
    ny_slice body = {ny_arena_copy(&pending->payloads, payload.data, payload.size), payload.size};
    NY_PUSH(pending->entries, (ny_wal_entry){.index = index, .term = term, .body = body});
    pending->size_bytes += payload.size;
}

static ny_code write_batch(const ny_replica *replica, batch *pending, ny_wal *to, ny_status *status) {
    ny_wal_write write = {.group = replica->self.raft_id,
                          .entries = pending->entries.items,
                          .entry_count = (uint32_t)pending->entries.count,
                          .has_hard_state = !NY_PLANTED("move_forgets_votes"),
                          .hard_state = ny_wal_get_group(replica->wal, replica->self.raft_id).hard_state};
    ny_code code =
        ny_wal_reserve(to, NY_MIN(pending->size_bytes, NY_WAL_BODY_BYTES_MAX), false, &write.reserved_bytes, status);
    if (code == NY_OK) code = ny_replica_append_and_wait(replica->env, to, write, status);
    ny_arena_free(&pending->payloads);
    *pending = (batch){.entries = {pending->entries.items, 0, pending->entries.capacity}};
    return code;
}

/* It begins with the manifest's own entry, which ends whatever an earlier stay has left in that log. */
static ny_code copy_tail(const ny_replica *replica, ny_wal *to, ny_status *status) {
    ny_log_position flushed = ny_tablet_get_stats(replica->tablet).flushed;
    uint64_t last_index = 0, group = replica->self.raft_id;
    ny_code code = ny_replica_find_log_end(replica, flushed, &last_index, status);
    batch pending = {0};
    ny_buffer payload = {0};
    ny_entry_head marker = ny_entry_encode_head(NY_ENTRY_NOOP, 0, flushed.timestamp);
    add_entry(&pending, flushed.index, flushed.term, (ny_slice){marker.bytes, sizeof marker.bytes});
    for (uint64_t index = flushed.index + 1; code == NY_OK && index <= last_index; index++) {
        if (pending.entries.count == BATCH_ENTRIES_MAX || pending.size_bytes >= BATCH_BYTES)
            code = write_batch(replica, &pending, to, status);
        if (code == NY_OK) code = ny_wal_read(replica->wal, group, index, &payload, status);
        if (code == NY_OK)
            add_entry(&pending, index, ny_wal_term(replica->wal, group, index), ny_buffer_slice(&payload));
    }
    if (code == NY_OK) code = write_batch(replica, &pending, to, status);
    ny_arena_free(&pending.payloads);
    free(pending.entries.items);
    ny_buffer_free(&payload);
    return code;
}

ny_code ny_replica_move_log(ny_replica_env *env, const char *parent, const ny_id *tablet_id, ny_shared_log *to,
                            ny_status *status) {
    ny_replica *replica = ny_replica_new(env, parent, tablet_id->text);
    ny_code code = open_untouched(replica, status);
    if (code == NY_OK) code = ny_replica_load_state(replica, ny_tablet_owner_state(replica->tablet), status);
    if (code == NY_OK) code = copy_tail(replica, to->wal, status);
    if (code == NY_OK) {
        ny_buffer state = ny_replica_state_with_log(ny_tablet_owner_state(replica->tablet), to);
        code = ny_tablet_replace_owner_state(&env->tablet, replica->path, ny_buffer_slice(&state), status);
        ny_buffer_free(&state);
    }
    close_untouched(replica);
    return code;
}
