/* Creating, recovering and ending a replica. */
#include <inttypes.h>

#include "base/hash.h"
#include "replica/internal.h"
#include "runtime/log.h"

uint64_t ny_replica_founder_id(const char *tablet_id) {
    return ny_hash(ny_slice_of(tablet_id)) | 1;
}

static ny_replica *replica_new(ny_replica_env *env, const char *parent, const char *tablet_id) {
    ny_replica *replica = NY_NEW(ny_replica);
    replica->env = env;
    replica->path = ny_format("%s/%s", parent, tablet_id);
    replica->raft_id = ny_replica_founder_id(tablet_id);
    replica->queue = ny_queue_create(env->workers);
    ny_mutex_init(&replica->mutex);
    ny_condition_init(&replica->progress, env->tablet.os);
    replica->replies = ny_replies_create();
    ny_replica_set_identity(replica, tablet_id);
    return replica;
}

/* Starts Raft at the end of the log, and makes every later stamp lie above it. */
static ny_code start(ny_replica *replica, ny_status *status) {
    ny_log_position last = ny_tablet_get_stats(replica->tablet).applied;
    ny_hard_state logged = ny_wal_get_group(replica->env->wal, replica->raft_id).hard_state;
    ny_raft_state state = {
        .id = replica->raft_id,
        .voters = &replica->raft_id,
        .voter_count = 1,
        .vote = logged.term >= last.term ? (ny_raft_vote){logged.term, logged.vote} : (ny_raft_vote){last.term, 0},
        .last = {last.index, last.term},
    };
    replica->raft = ny_raft_create(&state);
    if (!replica->raft) return ny_fail(status, NY_CORRUPTION, "tablet %s: impossible Raft state", replica->path);
    replica->commit_index = last.index;

    const ny_schema *schema = ny_tablet_schema(replica->tablet);
    replica->schema_version = schema->version;
    ny_schema_release(schema);

    ny_replica_note_durable(replica->env, last.timestamp);
    if (!NY_PLANTED("trust_wall_clock"))
        ny_clock_observe(&replica->env->clock, ny_timestamp_from_micros(ny_timestamp_micros(last.timestamp) + 1));
    return NY_OK;
}

ny_code ny_replica_create(ny_replica_env *env, const char *parent, const char *tablet_id, const ny_schema *schema,
                          const ny_membership *founders, ny_replica **out, ny_status *status) {
    NY_ASSERT(!founders);
    *out = NULL;
    ny_replica *replica = replica_new(env, parent, tablet_id);
    ny_buffer state = ny_replica_save_state(replica);
    /* The manifest stands for entry 1, so no log starts at 0 and a replica added later must copy the tablet. */
    ny_code code = ny_tablet_create(&env->tablet, replica->path, schema, (ny_log_position){.index = 1, .term = 1},
                                    ny_buffer_slice(&state), &replica->tablet, status);
    ny_buffer_free(&state);
    if (code == NY_OK) code = start(replica, status);
    if (code == NY_OK) *out = replica;
    else ny_replica_drop(replica);
    return code;
}

static ny_code replay_entry(ny_replica *replica, ny_log_position *position, ny_buffer *payload, ny_status *status) {
    ny_wal *wal = replica->env->wal;
    ny_entry entry = {0};
    ny_outcome outcome = {0};
    const ny_schema *schema = ny_tablet_schema(replica->tablet);
    uint64_t index = position->index + 1;

    ny_code code = ny_wal_read(wal, replica->raft_id, index, payload, status);
    if (code == NY_OK) code = ny_entry_decode(ny_buffer_slice(payload), &entry, status);
    if (code == NY_OK) code = ny_entry_check(&entry, position->timestamp, schema, status);
    if (code == NY_OK) {
        *position = (ny_log_position){index, ny_wal_term(wal, replica->raft_id, index), entry.timestamp};
        code = ny_replica_apply(replica, *position, &entry, &outcome, status);
    }
    if (code != NY_OK) ny_status_prefix(status, "tablet %s: log entry %" PRIu64, replica->path, index);
    ny_schema_release(schema);
    free(outcome.reply.errors.items);
    ny_entry_free(&entry);
    return code;
}

/* A process that was killed may have renamed the manifest without syncing it, and then the log still has what it
 * covers. Only then is a sync needed, so that a start does not pay one for every tablet. */
static ny_code release_flushed(ny_replica *replica, uint64_t flushed_index, ny_status *status) {
    ny_replica_env *env = replica->env;
    ny_wal_group_state log = ny_wal_get_group(env->wal, replica->raft_id);
    bool must_sync = log.entry_count > 0 && log.first_index <= flushed_index && !env->tablet.read_only;
    ny_code code = NY_OK;
    if (must_sync && !NY_PLANTED("trust_unsynced_manifest")) code = ny_dir_sync(env->tablet.os, replica->path, status);
    if (code == NY_OK) ny_wal_release(env->wal, replica->raft_id, flushed_index);
    return code;
}

/* All that a sole voter has logged is committed. A flush that fails here, on a full disk say, only costs memory. */
static ny_code replay(ny_replica *replica, ny_status *status) {
    ny_replica_env *env = replica->env;
    ny_log_position position = ny_tablet_get_stats(replica->tablet).flushed;
    ny_code code = release_flushed(replica, position.index, status);
    ny_wal_group_state log = ny_wal_get_group(env->wal, replica->raft_id);
    if (code != NY_OK || log.entry_count == 0) return code;
    if (log.first_index != position.index + 1)
        return ny_fail(status, NY_CORRUPTION,
                       "tablet %s: the manifest ends at entry %" PRIu64 ", but the log starts at entry %" PRIu64,
                       replica->path, position.index, log.first_index);

    ny_budget *budget = env->tablet.budget;
    bool may_flush = !env->tablet.read_only;
    ny_buffer payload = {0};
    for (uint64_t left = log.entry_count - NY_PLANTED("replay_skips_last_entry"); left > 0 && code == NY_OK; left--) {
        code = replay_entry(replica, &position, &payload, status);
        if (code != NY_OK || !may_flush) continue;
        /* What stays in memory after the last entry must leave room for the tablets that are replayed next. */
        bool crowds_others = left == 1 && atomic_load(&budget->used_bytes) > budget->limit_bytes / 2;
        if (!crowds_others && ny_tablet_get_stats(replica->tablet).memory_bytes < env->flush_bytes) continue;
        ny_replica_flush_now(replica);
        may_flush = ny_tablet_get_stats(replica->tablet).flushed.index == position.index;
        code = ny_replica_health(replica, status);
    }
    ny_buffer_free(&payload);
    return code;
}

ny_replica *ny_replica_open(ny_replica_env *env, const char *parent, const char *tablet_id) {
    ny_status status;
    ny_replica *replica = replica_new(env, parent, tablet_id);
    ny_code code = ny_tablet_open(&env->tablet, replica->path, &replica->tablet, &status);
    if (code == NY_OK) code = ny_replica_load_state(replica, &status);
    if (code == NY_OK) code = replay(replica, &status);
    if (code == NY_OK) code = start(replica, &status);
    if (code != NY_OK) ny_replica_fail(replica, &status);
    return replica;
}

static void do_nothing(void *context) {
    (void)context;
}

/* Waits for a leader's no-op that no proposal followed, and for the apply queue to let go of the replica. */
static void drain(ny_replica *replica) {
    ny_mutex_lock(&replica->mutex);
    while (replica->oldest) ny_condition_wait(&replica->progress, &replica->mutex);
    bool used_queue = replica->leads || replica->job_done;
    ny_mutex_unlock(&replica->mutex);
    if (used_queue) ny_queue_call(replica->queue, do_nothing, NULL);
}

static void replica_free(ny_replica *replica) {
    ny_queue_free(replica->queue);
    ny_raft_free(replica->raft);
    ny_condition_destroy(&replica->progress);
    ny_mutex_destroy(&replica->mutex);
    ny_buffer_free(&replica->identity);
    ny_replies_free(replica->replies);
    ny_budget_release(replica->env->tablet.budget, replica->reply_bytes);
    free(replica->failure);
    free(replica->path);
    free(replica);
}

void ny_replica_close(ny_replica *replica) {
    if (!replica) return;
    drain(replica);
    ny_tablet_close(replica->tablet);
    replica_free(replica);
}

void ny_replica_drop(ny_replica *replica) {
    ny_status status;
    drain(replica);
    if (replica->tablet) ny_tablet_drop(replica->tablet);
    else if (ny_tablet_remove_files(replica->env->tablet.os, replica->path, &status) != NY_OK)
        ny_log(NY_LOG_WARNING, "left for the next start to remove: %s", status.message);
    ny_wal_forget(replica->env->wal, replica->raft_id);
    replica_free(replica);
}
