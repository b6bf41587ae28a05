/* The replica's part of the manifest, and the file of a forced membership. See docs/formats/entries.md. */
#include "base/envelope.h"
#include "replica/internal.h"

/* The first two are of lone founders, without replies and with them. Before the last, no reply counts late rows. */
enum { VERSION_PLAIN = 1, VERSION_WITH_REPLIES = 2, VERSION_WITH_MEMBERS = 3, VERSION = 4 };
enum { MEMBERS_FILE_VERSION = 1, MEMBERS_FILE_BYTES_MAX = 4096 };
#define MEMBERS_MAGIC "NYMB"

typedef struct {
    ny_slice tablet_id, wal_uuid;
    ny_member self;
    ny_membership membership;
} identity;

static void put_state(const ny_shared_log *log, const ny_id *tablet_id, const ny_member *self,
                      const ny_membership *membership, const ny_replies *replies, ny_buffer *out) {
    ny_put_u32(out, VERSION);
    ny_put_sized(out, ny_slice_of(tablet_id->text));
    ny_put_bytes(out, log->uuid.bytes, sizeof log->uuid);
    ny_member_encode(self, out);
    ny_membership_encode(membership, out);
    if (!ny_replies_is_empty(replies) && !NY_PLANTED("flush_forgets_replies")) ny_replies_encode(replies, out);
}

static ny_code read_state(ny_slice state, const ny_id *tablet_id, const ny_id *server_id, identity *out,
                          ny_replies *replies, ny_status *status) {
    ny_reader reader = {.rest = state};
    uint32_t version = ny_read_u32(&reader);
    if (version < VERSION_PLAIN || version > VERSION)
        return ny_fail(status, NY_NOT_SUPPORTED, "replica format %u; this build reads 1 to %d", version, VERSION);
    out->tablet_id = ny_read_sized(&reader);
    out->wal_uuid = ny_read_bytes(&reader, sizeof(ny_uuid));
    if (version >= VERSION_WITH_MEMBERS) {
        out->self = ny_member_decode(&reader);
        ny_membership_decode(&reader, &out->membership);
    } else {
        out->membership = ny_membership_of_founders(tablet_id, server_id, 1);
        out->self = out->membership.members[0];
        (void)ny_read_bytes(&reader, 2 * sizeof(uint64_t) + sizeof(uint32_t)); /* Which say just that. */
    }
    if (!reader.failed && reader.rest.size > 0 && version != VERSION_PLAIN) ny_replies_decode(&reader, replies);
    if (reader.failed || reader.rest.size != 0)
        return ny_fail(status, NY_CORRUPTION, "the members or the replies in the manifest are malformed");
    if (ny_slice_equal(out->tablet_id, ny_slice_of(tablet_id->text))) return NY_OK;
    return ny_fail(status, NY_CORRUPTION, "the manifest belongs to another tablet or database");
}

ny_buffer ny_replica_save_state(ny_replica *replica) {
    ny_mutex_lock(&replica->mutex);
    ny_membership membership = replica->membership;
    ny_mutex_unlock(&replica->mutex);
    ny_buffer state = {0};
    put_state(replica->shared_log, &replica->tablet_id, &replica->self, &membership, replica->replies, &state);
    return state;
}

/* All versions have it at the same place. */
ny_buffer ny_replica_state_with_log(ny_slice loaded_state, const ny_shared_log *log) {
    ny_reader reader = {.rest = loaded_state};
    (void)ny_read_u32(&reader);
    (void)ny_read_sized(&reader);
    ny_buffer state = {0};
    ny_put_bytes(&state, loaded_state.data, loaded_state.size - reader.rest.size);
    ny_put_bytes(&state, log->uuid.bytes, sizeof log->uuid);
    (void)ny_read_bytes(&reader, sizeof log->uuid);
    ny_put_bytes(&state, reader.rest.data, reader.rest.size);
    return state;
}

ny_code ny_replica_write_members_file(ny_os *os, const char *path, const char *name, const ny_membership *membership,
                                      ny_status *status) {
    ny_buffer file = {0};
    bool in_doubt = false;
    ny_envelope_begin(&file, MEMBERS_MAGIC, MEMBERS_FILE_VERSION);
    ny_membership_encode(membership, &file);
    ny_envelope_end(&file);
    ny_code code = ny_dir_replace_file(os, path, name, ny_buffer_slice(&file), &in_doubt, status);
    ny_buffer_free(&file);
    return code;
}

static ny_code load_forced(ny_replica *replica, ny_status *status) {
    char *path = ny_format("%s/" NY_FORCED_MEMBERS_NAME, replica->path);
    ny_buffer file = {0};
    ny_reader reader = {0};
    uint32_t version = 0;
    ny_membership forced = {0};
    ny_code code = ny_path_read_all(replica->env->tablet.os, path, MEMBERS_FILE_BYTES_MAX, &file, status);
    if (code == NY_OK) {
        code = ny_envelope_open(ny_buffer_slice(&file), MEMBERS_MAGIC, MEMBERS_FILE_VERSION, &version, &reader.rest,
                                status);
        ny_membership_decode(&reader, &forced);
        if (code == NY_OK && (reader.failed || reader.rest.size != 0))
            code = ny_fail(status, NY_CORRUPTION, "the members are malformed");
        if (code != NY_OK) ny_status_prefix(status, "%s", path);
    }
    replica->is_forced = code == NY_OK && !ny_membership_is_newer(&replica->membership, &forced);
    if (replica->is_forced) replica->membership = forced;
    ny_buffer_free(&file);
    free(path);
    return code == NY_NOT_FOUND ? NY_OK : code;
}

/* Only the log that the manifest names has the replica's votes. */
static ny_code find_log(ny_replica *replica, ny_slice uuid, ny_status *status) {
    const ny_replica_env *env = replica->env;
    for (size_t i = 0; i < env->log_count; i++) {
        ny_shared_log *log = &env->logs[i];
        if (!ny_slice_equal(uuid, (ny_slice){log->uuid.bytes, sizeof log->uuid})) continue;
        replica->shared_log = log;
        replica->wal = log->wal;
        return log->root ? ny_root_health(log->root, status) : NY_OK;
    }
    return ny_fail(status, NY_CORRUPTION,
                   "its log is in directory %s, which has been removed, or the manifest belongs to another database",
                   ny_id_from_bytes(uuid.data).text);
}

ny_code ny_replica_load_state(ny_replica *replica, ny_slice state, ny_status *status) {
    const ny_replica_env *env = replica->env;
    identity found;
    ny_code code = read_state(state, &replica->tablet_id, &env->server_id, &found, replica->replies, status);
    ny_replica_charge_replies(replica);
    if (code == NY_OK) replica->self = found.self;
    if (code == NY_OK) code = find_log(replica, found.wal_uuid, status);
    if (code != NY_OK) {
        ny_status_prefix(status, "tablet %s", replica->path);
        return code;
    }
    replica->membership = found.membership;
    return load_forced(replica, status);
}

ny_code ny_replica_adopt_state(const ny_replica_env *env, const ny_shared_log *log, const ny_id *tablet_id,
                               ny_slice source_state, const ny_member *member, const ny_membership *membership,
                               ny_buffer *out, ny_status *status) {
    identity source;
    ny_replies *replies = ny_replies_create();
    ny_code code = read_state(source_state, tablet_id, &env->server_id, &source, replies, status);
    /* A sole voter would take its whole log for committed. */
    bool is_sole_voter = member->is_voter && ny_membership_voter_count(membership) == 1;
    if (code == NY_OK && (is_sole_voter || !ny_id_equal(&member->server_id, &env->server_id) ||
                          !ny_membership_find_raft_id(membership, member->raft_id)))
        code = ny_fail(status, NY_CORRUPTION, "the copy's members do not have this server as a follower");
    if (code == NY_OK) put_state(log, tablet_id, member, membership, replies, out);
    ny_replies_free(replies);
    return code;
}
