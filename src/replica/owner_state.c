/* The replica's part of the manifest. See docs/formats/entries.md. */
#include "replica/internal.h"

/* A tablet that remembers no client is still written in the first form. */
enum { VERSION_PLAIN = 1, VERSION_WITH_REPLIES = 2 };

void ny_replica_set_identity(ny_replica *replica, const char *tablet_id) {
    ny_buffer *identity = &replica->identity;
    ny_put_sized(identity, ny_slice_of(tablet_id));
    ny_put_bytes(identity, replica->env->wal_uuid.bytes, sizeof replica->env->wal_uuid.bytes);
    ny_put_u64(identity, replica->raft_id);
    ny_put_u32(identity, 1); /* The voters: itself. */
    ny_put_u64(identity, replica->raft_id);
}

ny_buffer ny_replica_save_state(const ny_replica *replica) {
    bool has_replies = !ny_replies_is_empty(replica->replies) && !NY_PLANTED("flush_forgets_replies");
    ny_buffer state = {0};
    ny_put_u32(&state, has_replies ? VERSION_WITH_REPLIES : VERSION_PLAIN);
    ny_put_bytes(&state, replica->identity.data, replica->identity.size);
    if (has_replies) ny_replies_encode(replica->replies, &state);
    return state;
}

ny_code ny_replica_load_state(ny_replica *replica, ny_status *status) {
    ny_reader reader = {.rest = ny_tablet_owner_state(replica->tablet)};
    uint32_t version = ny_read_u32(&reader);
    if (version != VERSION_PLAIN && version != VERSION_WITH_REPLIES)
        return ny_fail(status, NY_NOT_SUPPORTED, "tablet %s: replica format %u; this build reads %d and %d",
                       replica->path, version, VERSION_PLAIN, VERSION_WITH_REPLIES);
    if (!ny_slice_equal(ny_read_bytes(&reader, replica->identity.size), ny_buffer_slice(&replica->identity)))
        return ny_fail(status, NY_CORRUPTION, "tablet %s: the manifest belongs to another tablet or database",
                       replica->path);
    if (version == VERSION_WITH_REPLIES) ny_replies_decode(&reader, replica->replies);
    ny_replica_charge_replies(replica);
    if (!reader.failed && reader.rest.size == 0) return NY_OK;
    return ny_fail(status, NY_CORRUPTION, "tablet %s: the replies in the manifest are malformed", replica->path);
}
