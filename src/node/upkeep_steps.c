/* Runs a tablet's steps of upkeep, one at a time, and takes note of how they end. */
#include "node/upkeep.h"
#include "runtime/log.h"

enum {
    FLUSH_REST_MICROS = 1000 * 1000,
    UPKEEP_REST_MICROS = 30 * 1000 * 1000,
    TRIM_REST_FACTOR = 30,
    TRIM_REST_MICROS_MAX = 500 * 1000,
};

bool ny_upkeep_is_resting(const ny_slot *slot, bool from_flushing) {
    if (!slot->failure || (slot->failed_step == NY_STEP_FLUSH) < from_flushing) return false;
    return slot->node->is_closing || ny_os_monotonic_micros(slot->node->os) < slot->resting_until;
}

bool ny_slot_cannot_flush_locked(const ny_slot *slot) {
    return slot->running == NY_STEP_NONE && ny_upkeep_is_resting(slot, true);
}

void ny_upkeep_forget_failure(ny_slot *slot) {
    free(slot->failure);
    slot->failure = NULL;
}

static void note_failure(ny_slot *slot, const ny_status *failure) {
    ny_log(NY_LOG_WARNING, "upkeep of tablet %s failed: %s", slot->id.text, failure->message);
    slot->failure = ny_memdup(failure, sizeof *failure);
    slot->failed_step = slot->running;
    slot->resting_until = ny_os_monotonic_micros(slot->node->os) +
                          (slot->running == NY_STEP_FLUSH ? FLUSH_REST_MICROS : UPKEEP_REST_MICROS);
    slot->wants_compaction = false;
}

static void count_step(ny_slot *slot, int change) {
    ny_node *node = slot->node;
    node->running_count += (unsigned)change;
    if (slot->running == NY_STEP_FLUSH) node->flushing_count += (unsigned)change;
    if (slot->running == NY_STEP_EXPIRE) node->expiring_count += (unsigned)change;
}

void ny_upkeep_write_off_locked(ny_slot *slot) {
    count_step(slot, -1);
    slot->is_written_off = true;
    slot->node->written_off_count++;
}

/* Asking the allocator takes as long as it has free blocks, which with many tablets is far longer than a small step. */
static void trim_memory(ny_node *node) {
    uint64_t start = ny_os_monotonic_micros(node->os);
    if (start < atomic_load(&node->next_trim_micros)) return;
    ny_memory_trim(&node->plan);
    uint64_t end = ny_os_monotonic_micros(node->os);
    atomic_store(&node->next_trim_micros, end + NY_MIN((end - start) * TRIM_REST_FACTOR, TRIM_REST_MICROS_MAX));
}

static void on_step_done(void *context, bool worked, const ny_status *failure) {
    ny_slot *slot = context;
    ny_node *node = slot->node;
    if (worked) trim_memory(node);
    if (failure) ny_slot_note_job_error(slot, failure);
    ny_mutex_lock(&node->mutex);
    ny_upkeep_forget_failure(slot);
    if (failure) {
        bool was_deposed = slot->running == NY_STEP_EXPIRE && failure->code == NY_ILLEGAL_STATE && !ny_slot_leads(slot);
        if (failure->code != NY_ABORTED && !was_deposed) note_failure(slot, failure);
    } else if (slot->running == NY_STEP_FLUSH) {
        slot->may_need_upkeep = slot->is_owed_upkeep = true;
        slot->dirty_since = 0;
        slot->has_bad_manifest = false;
        /* Flushes do not use up a close's time for upkeep, or short processes would never merge. */
        node->close_deadline_micros = ny_os_monotonic_micros(node->os) + node->close_allowance_micros;
    } else if (slot->running == NY_STEP_EXPIRE) {
        slot->flush_through = slot->expiry.index; /* Jobs go by the flushed horizon. */
        slot->has_expired_at_close = node->is_closing;
    } else {
        slot->is_owed_upkeep = false;
        slot->may_need_upkeep = worked;
        if (slot->running == NY_STEP_COMPACT && !worked) slot->wants_compaction = false;
    }
    ny_pace_note_job_locked(slot);
    if (slot->is_written_off) node->written_off_count--;
    else count_step(slot, -1);
    slot->is_written_off = false;
    slot->running = NY_STEP_NONE;
    ny_upkeep_list_locked(slot);
    ny_upkeep_plan_locked(node);
    ny_admission_wake_locked(node);
    ny_condition_wake_all(&node->changed);
    ny_mutex_unlock(&node->mutex);
}

static void on_horizon_applied(ny_proposal *proposal) {
    on_step_done(proposal->context, false, proposal->failure);
}

/* On a job thread, because claiming room in the log may touch the disk. */
static void propose_horizon(void *context) {
    ny_slot *slot = context;
    ny_status status;
    if (ny_replica_propose(slot->replica, &slot->expiry, &status) == NY_OK) return;
    ny_buffer_free(&slot->expiry.body);
    on_step_done(slot, false, &status);
}

void ny_upkeep_start_step(const ny_candidate *chosen) {
    ny_slot *slot = chosen->slot;
    slot->running = chosen->step;
    count_step(slot, 1);
    switch (chosen->step) {
    case NY_STEP_FLUSH: ny_replica_start_job(slot->replica, NY_JOB_FLUSH, on_step_done, slot); break;
    case NY_STEP_UPKEEP: ny_replica_start_job(slot->replica, NY_JOB_UPKEEP, on_step_done, slot); break;
    case NY_STEP_COMPACT: ny_replica_start_job(slot->replica, NY_JOB_COMPACT, on_step_done, slot); break;
    case NY_STEP_EXPIRE:
        slot->expiry = (ny_proposal){.kind = chosen->expiry, .done = on_horizon_applied, .context = slot};
        slot->expiry.schema_version = slot->table ? slot->table->schema->version : UINT32_MAX;
        ny_put_u64(&slot->expiry.body, chosen->horizon);
        ny_pool_post(slot->node->env.job_threads, propose_horizon, slot);
        break;
    case NY_STEP_NONE: NY_ASSERT(false);
    }
}
