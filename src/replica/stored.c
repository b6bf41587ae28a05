/* An operator's view of a replica that is not running, and changes to it. No rows are read. */
#include <inttypes.h>

#include "replica/internal.h"

static ny_code read_membership(const ny_replica *replica, uint64_t index, ny_membership *latest, ny_status *status) {
    ny_entry_head head;
    ny_shared_bytes *body = NULL;
    ny_entry entry = {0};
    ny_code code = ny_replica_read_entry(replica, index, &head, &body, status);
    if (code == NY_OK) code = ny_entry_decode_head(&head, &entry, status);
    if (code == NY_OK && entry.kind == NY_ENTRY_MEMBERSHIP)
        code = ny_entry_decode_parts(&head, ny_buffer_slice(&body->buffer), &entry, status);
    if (code == NY_OK && entry.membership && ny_membership_is_newer(entry.membership, latest))
        *latest = *entry.membership;
    ny_entry_free(&entry);
    ny_shared_bytes_release(body);
    return code;
}

static ny_code read_log(const ny_replica *replica, ny_stored_replica *out, ny_status *status) {
    ny_log_position flushed = ny_tablet_get_stats(replica->tablet).flushed;
    ny_hard_state logged = ny_wal_get_group(replica->wal, replica->self.raft_id).hard_state;
    *out =
        (ny_stored_replica){replica->self, replica->membership, NY_MAX(logged.term, flushed.term), replica->shared_log};
    uint64_t last_index = 0;
    ny_code code = ny_replica_find_log_end(replica, flushed, &last_index, status);
    for (uint64_t index = flushed.index + 1; code == NY_OK && index <= last_index; index++) {
        const ny_member *self = ny_membership_find_raft_id(&out->membership, out->self.raft_id);
        if (index > logged.commit && !(self && self->is_voter && ny_membership_voter_count(&out->membership) == 1))
            break;
        code = read_membership(replica, index, &out->membership, status);
    }
    return code;
}

ny_code ny_replica_read_stored(ny_replica_env *env, const char *parent, const ny_id *tablet_id, ny_stored_replica *out,
                               ny_status *status) {
    ny_replica *replica = ny_replica_new(env, parent, tablet_id->text);
    ny_tablet_env untouched = env->tablet;
    untouched.read_only = true;
    ny_code code = ny_tablet_open(&untouched, replica->path, &replica->tablet, status);
    if (code == NY_OK) code = ny_replica_load_state(replica, ny_tablet_owner_state(replica->tablet), status);
    if (code == NY_OK) code = read_log(replica, out, status);
    ny_tablet_close(replica->tablet);
    ny_replica_free(replica);
    return code;
}

ny_code ny_replica_store_forced(ny_replica_env *env, const char *parent, const ny_id *tablet_id,
                                const ny_membership *old, const ny_membership *forced, ny_status *status) {
    ny_os *os = env->tablet.os;
    char *path = ny_format("%s/%s", parent, tablet_id->text);
    char *backup = ny_format(NY_FORCED_MEMBERS_NAME ".pre_rewrite.%" PRId64, ny_os_wall_micros(os));
    ny_code code = ny_replica_write_members_file(os, path, backup, old, status);
    if (code == NY_OK) code = ny_replica_write_members_file(os, path, NY_FORCED_MEMBERS_NAME, forced, status);
    free(backup);
    free(path);
    return code;
}

typedef struct {
    ny_event done;
    ny_status *status;
} awaited_write;

static void on_written(void *context, const ny_status *failure) {
    awaited_write *write = context;
    if (failure) *write->status = *failure;
    ny_event_set(&write->done);
}

ny_code ny_replica_append_and_wait(const ny_replica_env *env, ny_wal *wal, ny_wal_write write, ny_status *status) {
    awaited_write awaited = {.status = status};
    status->code = NY_OK;
    ny_event_init(&awaited.done, env->tablet.os);
    write.done = on_written;
    write.context = &awaited;
    ny_wal_append(wal, &write);
    ny_event_wait(&awaited.done);
    return status->code;
}

ny_code ny_replica_store_term(ny_replica_env *env, const ny_stored_replica *stored, uint64_t term, ny_status *status) {
    if (term <= stored->term || term >= (uint64_t)1 << 61)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "the term must be above the current one, %" PRIu64 ", and below 2^61", stored->term);
    uint64_t group = stored->self.raft_id;
    ny_wal *wal = stored->log->wal;
    ny_hard_state raised = {term, 0, ny_wal_get_group(wal, group).hard_state.commit};
    return ny_replica_append_and_wait(
        env, wal, (ny_wal_write){.group = group, .has_hard_state = true, .hard_state = raised}, status);
}
