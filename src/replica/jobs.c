/* A tablet's jobs begin and finish on the apply queue, and run on a job thread in between. */
#include "replica/internal.h"

/* Installs the result, and lets the log forget what is flushed now. */
static void finish(ny_replica *replica, ny_tablet_job *job, ny_status *status) {
    if (ny_tablet_job_finish(job)) {
        ny_tablet_stats stats = ny_tablet_get_stats(replica->tablet);
        uint64_t index = NY_PLANTED("release_unflushed_log") ? stats.applied.index : stats.flushed.index;
        ny_mutex_lock(&replica->mutex);
        replica->log.flushed_index = index;
        if (replica->raft) ny_replica_trim_log_locked(replica);
        ny_mutex_unlock(&replica->mutex);
        return;
    }
    if (status->code == NY_OK) ny_status_set(status, NY_IO_ERROR, "%s", replica->path);
    ny_status_prefix(status, "the tablet's manifest is in doubt until the database is opened again");
    ny_replica_fail(replica, status);
}

static ny_tablet_job *begin_flush(ny_replica *replica) {
    ny_buffer state = ny_replica_save_state(replica);
    ny_tablet_job *job = ny_tablet_begin_flush(replica->tablet, ny_buffer_slice(&state));
    ny_buffer_free(&state);
    return job;
}

ny_code ny_replica_flush_now(ny_replica *replica, ny_status *status) {
    ny_tablet_job *job = begin_flush(replica);
    status->code = ny_tablet_job_run(job, status);
    finish(replica, job, status);
    return status->code;
}

static void set_job(ny_replica *replica, ny_tablet_job *job) {
    ny_mutex_lock(&replica->mutex);
    replica->job = job;
    ny_mutex_unlock(&replica->mutex);
}

static void finish_job(void *context) {
    ny_replica *replica = context;
    ny_tablet_job *job = replica->job;
    set_job(replica, NULL);
    ny_status status = replica->job_status;
    finish(replica, job, &status);
    if (replica->job_kind == NY_JOB_FLUSH) ny_replica_resume_commit(replica, status.code == NY_OK ? NULL : &status);
    ny_count(&replica->env->times.turn_count, 1);
    replica->job_done(replica->job_context, true, status.code == NY_OK ? NULL : &status);
}

static void run_job(void *context) {
    ny_replica *replica = context;
    ny_replica_env *env = replica->env;
    uint64_t start_micros = ny_os_monotonic_micros(env->tablet.os);
    ny_span span = ny_span_begin(NY_TRACE_MAINTENANCE);
    replica->job_status.code = ny_tablet_job_run(replica->job, &replica->job_status);
    if (ny_span_is_traced(span))
        ny_span_end(span, (ny_trace_event){.name = replica->job_kind == NY_JOB_FLUSH ? "flush" : "merge",
                                           .category = NY_TRACE_MAINTENANCE,
                                           .tablet_id = replica->tablet_id});
    ny_histogram_add(replica->job_kind == NY_JOB_FLUSH ? &env->times.flushes : &env->times.merges,
                     ny_os_monotonic_micros(env->tablet.os) - start_micros);
    ny_queue_post(replica->queue, finish_job, replica);
}

static void begin_job(void *context) {
    ny_replica *replica = context;
    ny_status status;
    if (ny_replica_health(replica, &status) != NY_OK) {
        replica->job_done(replica->job_context, false, &status);
        return;
    }
    ny_tablet_job *job = replica->job_kind == NY_JOB_FLUSH
                             ? begin_flush(replica)
                             : ny_tablet_begin_upkeep(replica->tablet, replica->job_kind == NY_JOB_COMPACT);
    set_job(replica, job);
    if (job) ny_pool_post(replica->env->job_threads, run_job, replica);
    else replica->job_done(replica->job_context, false, NULL);
}

void ny_replica_start_job(ny_replica *replica, ny_job_kind kind, ny_job_done *done, void *context) {
    replica->job_kind = kind;
    replica->job_done = done;
    replica->job_context = context;
    ny_queue_post(replica->queue, begin_job, replica);
}

void ny_replica_cancel_job(ny_replica *replica) {
    ny_mutex_lock(&replica->mutex);
    if (replica->job) ny_tablet_job_cancel(replica->job);
    ny_mutex_unlock(&replica->mutex);
}
