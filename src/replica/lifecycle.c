/* Creating, opening and ending a replica. */
#include "replica/internal.h"
#include "runtime/log.h"

static ny_id id_of(const char *tablet_id) {
    ny_id id = {0};
    memcpy(id.text, tablet_id, NY_MIN(strlen(tablet_id), NY_ID_CHARS));
    return id;
}

uint64_t ny_replica_founder_id(const char *tablet_id) {
    ny_id id = id_of(tablet_id);
    return ny_membership_of_founders(&id, &id, 1).members[0].raft_id;
}

ny_replica *ny_replica_new(ny_replica_env *env, const char *parent, const char *tablet_id) {
    ny_replica *replica = NY_NEW(ny_replica);
    replica->env = env;
    replica->tablet_id = id_of(tablet_id);
    replica->path = ny_format("%s/%s", parent, tablet_id);
    replica->self = ny_membership_of_founders(&replica->tablet_id, &env->server_id, 1).members[0];
    replica->queue = ny_queue_create(env->workers);
    ny_mutex_init(&replica->mutex);
    ny_condition_init(&replica->progress, env->tablet.os);
    replica->replies = ny_replies_create();
    return replica;
}

void ny_replica_free(ny_replica *replica) {
    ny_queue_free(replica->queue);
    ny_raft_free(replica->raft);
    ny_replica_free_links(replica);
    ny_tail_cut(&replica->tail, replica->env->groups, replica->tail.applied_index + 1);
    free(replica->tail.entries.items);
    free(replica->log.held.items);
    free(replica->later_memberships.items);
    ny_condition_destroy(&replica->progress);
    ny_mutex_destroy(&replica->mutex);
    ny_replies_free(replica->replies);
    ny_budget_release(replica->env->tablet.budget, replica->reply_bytes);
    free(replica->failure);
    free(replica->damage);
    free(replica->void_reason);
    free(replica->fence.stall);
    free(replica->path);
    free(replica);
}

/* The node reports a new replica anyway, so it is not told of a change. */
static void go_live(ny_replica *replica) {
    ny_groups *groups = replica->env->groups;
    ny_mutex_lock(&replica->mutex);
    if (groups) ny_groups_add(groups, replica);
    if (!replica->failure) {
        ny_replica_publish_locked(replica);
        replica->has_changed = replica->has_chores = false;
        if (groups) ny_replica_schedule_first_campaign_locked(replica);
        if (groups) ny_replica_drive_locked(replica, NULL);
    }
    ny_replica_unlock(replica);
}

/* After a failure too, the caller ends *out if it is set. */
static ny_code found(ny_replica_env *env, ny_shared_log *log, const char *parent, const char *tablet_id,
                     const ny_schema *schema, const ny_membership *founders, ny_replica **out, ny_status *status) {
    const ny_member *self = founders ? ny_membership_find_server(founders, &env->server_id) : NULL;
    if (founders && !self)
        return ny_fail(status, NY_INVALID_ARGUMENT, "this server is no founder of tablet %s", tablet_id);
    ny_replica *replica = *out = ny_replica_new(env, parent, tablet_id);
    replica->shared_log = log;
    replica->wal = log->wal;
    replica->membership = founders ? *founders : ny_membership_of_founders(&replica->tablet_id, &env->server_id, 1);
    if (self) replica->self = *self;
    ny_buffer state = ny_replica_save_state(replica);
    /* The manifest stands for entry 1, so no log starts at 0 and a replica added later must copy the tablet. */
    ny_code code = ny_tablet_create(&env->tablet, replica->path, schema, (ny_log_position){.index = 1, .term = 1},
                                    ny_buffer_slice(&state), &replica->tablet, status);
    ny_buffer_free(&state);
    return code;
}

ny_code ny_replica_create(ny_replica_env *env, ny_shared_log *log, const char *parent, const char *tablet_id,
                          const ny_schema *schema, const ny_membership *founders, ny_replica **out, ny_status *status) {
    ny_replica *replica = NULL;
    ny_code code = found(env, log, parent, tablet_id, schema, founders, &replica, status);
    if (code == NY_OK) code = ny_replica_recover(replica, status);
    if (code == NY_OK) go_live(replica);
    else if (replica) ny_replica_drop(replica);
    *out = code == NY_OK ? replica : NULL;
    return code;
}

ny_code ny_replica_create_files(ny_replica_env *env, ny_shared_log *log, const char *parent, const char *tablet_id,
                                const ny_schema *schema, const ny_membership *founders, ny_status *status) {
    ny_replica *replica = NULL;
    ny_code code = found(env, log, parent, tablet_id, schema, founders, &replica, status);
    if (code == NY_OK) ny_replica_close(replica);
    else if (replica) ny_replica_drop(replica);
    return code;
}

ny_replica *ny_replica_open_failed(ny_replica_env *env, const char *parent, const char *tablet_id,
                                   const ny_status *cause) {
    ny_replica *replica = ny_replica_new(env, parent, tablet_id);
    ny_replica_fail(replica, cause);
    go_live(replica);
    return replica;
}

ny_replica *ny_replica_open(ny_replica_env *env, const char *parent, const char *tablet_id) {
    ny_status status;
    ny_replica *replica = ny_replica_new(env, parent, tablet_id);
    ny_code code = ny_tablet_open(&env->tablet, replica->path, &replica->tablet, &status);
    if (code == NY_OK) code = ny_replica_load_state(replica, ny_tablet_owner_state(replica->tablet), &status);
    if (code == NY_OK) code = ny_replica_recover(replica, &status);
    if (code != NY_OK) ny_replica_fail(replica, &status);
    go_live(replica);
    return replica;
}

static void do_nothing(void *context) {
    (void)context;
}

static void await_idle_locked(ny_replica *replica) {
    while (ny_replica_is_writing_locked(replica) || replica->are_chores_posted || replica->deferred_count > 0 ||
           replica->is_verifying)
        ny_condition_wait(&replica->progress, &replica->mutex);
}

/* A lone member first applies all that it has logged. */
static void drain(ny_replica *replica) {
    ny_replica_stop(replica);
    ny_mutex_lock(&replica->mutex);
    await_idle_locked(replica);
    replica->is_stopped = true;
    ny_mutex_unlock(&replica->mutex);
    if (replica->env->groups) ny_groups_remove(replica->env->groups, replica);
    ny_mutex_lock(&replica->mutex);
    await_idle_locked(replica);
    bool has_run_jobs = replica->job_done != NULL;
    ny_mutex_unlock(&replica->mutex);
    if (has_run_jobs) ny_queue_call(replica->queue, do_nothing, NULL);
}

void ny_replica_close(ny_replica *replica) {
    if (!replica) return;
    drain(replica);
    ny_tablet_close(replica->tablet);
    ny_replica_free(replica);
}

/* The tablet knows only its own files, and leaves a folder that holds others. */
static void remove_forced_members(const ny_replica *replica) {
    ny_os *os = replica->env->tablet.os;
    ny_status ignored;
    ny_names names = {0};
    if (replica->membership.epoch == 0 || ny_dir_list(os, replica->path, &names, &ignored) != NY_OK) return;
    for (size_t i = 0; i < names.count; i++) {
        if (strncmp(names.items[i], NY_FORCED_MEMBERS_NAME, strlen(NY_FORCED_MEMBERS_NAME)) != 0) continue;
        char *path = ny_format("%s/%s", replica->path, names.items[i]);
        if (ny_path_remove(os, path, &ignored) != NY_OK) ny_log(NY_LOG_WARNING, "%s", ignored.message);
        free(path);
    }
    ny_names_free(&names);
}

void ny_replica_drop(ny_replica *replica) {
    ny_status status;
    drain(replica);
    remove_forced_members(replica);
    if (replica->tablet) ny_tablet_drop(replica->tablet);
    else if (ny_tablet_remove_files(replica->env->tablet.os, replica->path, &status) != NY_OK)
        ny_log(NY_LOG_WARNING, "left for the next start to remove: %s", status.message);
    if (replica->wal) ny_wal_forget(replica->wal, replica->self.raft_id);
    ny_replica_free(replica);
}
