/* All that a replica does on its queue: it applies entries and answers those who wait, and does for its group whatever
 * needs the disk or the node. */
#include <inttypes.h>

#include "replica/internal.h"

/* Then the tablet's jobs, its laggards and other tablets have theirs. A laggard must be served faster than that. */
enum { ENTRIES_PER_TURN = 32, BYTES_PER_TURN = 1 << 20, CHUNKS_PER_TURN = 4 };

enum { QUICK_BYTES = 128 << 10, QUICK_MICROS = 1000 };

static const ny_status lost_leadership = {
    .code = NY_ILLEGAL_STATE,
    .message = "the replica is not the leader any more, and the write may or may not take effect"};

void ny_replica_note_durable(ny_replica_env *env, ny_timestamp timestamp) {
    ny_timestamp seen = atomic_load(&env->durable_timestamp);
    while (seen < timestamp && !atomic_compare_exchange_weak(&env->durable_timestamp, &seen, timestamp)) continue;
}

ny_code ny_replica_apply(ny_replica *replica, ny_log_position position, const ny_entry *entry, ny_outcome *outcome,
                         ny_status *status) {
    ny_code code = NY_OK;
    outcome->reply.timestamp = position.timestamp;
    /* Only the writer reads how long clients have been idle. */
    if (!NY_PLANTED("expire_replies_by_jump"))
        ny_replies_pass_time(replica->replies, replica->tail.applied_timestamp, position.timestamp);
    switch (entry->kind) {
    case NY_ENTRY_FENCE:
    case NY_ENTRY_COMMIT:
    case NY_ENTRY_ABORT: code = ny_replica_apply_step(replica, position, entry, outcome, status); break;
    case NY_ENTRY_STAGE:
    case NY_ENTRY_WRITE: code = ny_replica_apply_write(replica, position, entry, outcome, status); break;
    case NY_ENTRY_SCHEMA: ny_tablet_apply_schema(replica->tablet, position, entry->schema); break;
    case NY_ENTRY_HORIZON: ny_tablet_apply_horizon(replica->tablet, position, entry->horizon); break;
    case NY_ENTRY_FORGET: ny_tablet_apply_forget(replica->tablet, position, entry->horizon); break;
    case NY_ENTRY_MEMBERSHIP:
    case NY_ENTRY_NOOP: ny_tablet_apply_noop(replica->tablet, position); break;
    }
    ny_replica_expire_replies(replica, position.timestamp);
    return code;
}

ny_code ny_replica_apply_foreign(ny_replica *replica, ny_log_position position, ny_timestamp previous,
                                 const ny_entry *entry, ny_status *status) {
    ny_outcome outcome = {0};
    const ny_schema *schema = ny_tablet_schema(replica->tablet);
    ny_code code = ny_entry_check(entry, previous, schema, status);
    ny_schema_release(schema);
    if (code == NY_OK) code = ny_replica_check_unfenced(replica, entry->kind, status);
    if (code == NY_OK) code = ny_replica_apply(replica, position, entry, &outcome, status);
    free(outcome.reply.errors.items);
    return code;
}

ny_timestamp ny_replica_last_change(const ny_replica *replica) {
    return replica->last_change;
}

static void note_change(ny_replica *replica, ny_timestamp timestamp) {
    const ny_replica_hooks *hooks = &replica->env->hooks;
    replica->last_change = timestamp;
    if (hooks->on_write) hooks->on_write(hooks->context, replica);
}

/* `next` has its own hold on any body. `proposal` may be NULL. */
static ny_code apply_entry(ny_replica *replica, uint64_t index, ny_tail_entry *next, ny_proposal *proposal,
                           uint32_t *schema_version, bool *is_deferred, ny_status *status) {
    if (!next->body && ny_replica_read_entry(replica, index, &next->head, &next->body, status) != NY_OK)
        return status->code;
    ny_entry entry;
    ny_outcome unheard = {0};
    ny_log_position position = {index, next->term, next->timestamp};
    ny_code code = ny_entry_decode_parts(&next->head, ny_buffer_slice(&next->body->buffer), &entry, status);
    *is_deferred = code == NY_OK && ny_replica_defers(replica, &entry);
    if (*is_deferred) {
        ny_shared_bytes_release(next->body);
        return NY_OK;
    }
    if (proposal) proposal->outcome.is_awaited = true;
    ny_span span = ny_replica_time_apply_start(replica, next);
    if (code == NY_OK && next->is_foreign)
        code = ny_replica_apply_foreign(replica, position, replica->tail.applied_timestamp, &entry, status);
    else if (code == NY_OK)
        code = ny_replica_apply(replica, position, &entry, proposal ? &proposal->outcome : &unheard, status);
    ny_replica_time_apply_end(replica, next, index, span);
    if (code == NY_OK && entry.schema) *schema_version = entry.schema->version;
    if (code == NY_OK) ny_replica_note_durable(replica->env, next->timestamp);
    else if (next->is_foreign) ny_status_prefix(status, "tablet %s: log entry %" PRIu64, replica->path, index);
    if (code == NY_OK &&
        (entry.kind == NY_ENTRY_WRITE || entry.kind == NY_ENTRY_SCHEMA || entry.kind == NY_ENTRY_COMMIT))
        note_change(replica, next->timestamp);
    free(unheard.reply.errors.items);
    ny_entry_free(&entry);
    ny_shared_bytes_release(next->body);
    return code;
}

static void answer(ny_proposal *proposal) {
    ny_replica_answer_retries(proposal);
    if (proposal->done) proposal->done(proposal);
}

static ny_proposal *take_oldest_locked(ny_replica *replica) {
    ny_proposal *oldest = replica->oldest;
    replica->oldest = oldest->next;
    if (!replica->oldest) replica->newest = NULL;
    return oldest;
}

/* Asks the proposal, or for a foreign entry the node, with the mutex let go. */
static bool may_apply(ny_replica *replica, const ny_tail_entry *next, size_t bytes, ny_proposal *proposal) {
    const ny_replica_hooks *hooks = &replica->env->hooks;
    if (proposal) return !proposal->hold || !(proposal->is_held = proposal->hold(proposal));
    return !next->is_foreign || !ny_entry_has_batch(next->kind) || !hooks->may_apply ||
           hooks->may_apply(hooks->context, replica, bytes);
}

/* Lets go of the mutex meanwhile. False if no entry can be applied now. */
static bool apply_next_locked(ny_replica *replica) {
    uint64_t index = replica->tail.applied_index + 1;
    if (index > replica->settled_index || !ny_replica_is_active_locked(replica)) return false;
    if (replica->cannot_apply || replica->log.durable_count < replica->log.void_number) return false;
    ny_proposal *proposal = replica->oldest && replica->oldest->index == index ? replica->oldest : NULL;
    if (proposal && proposal->is_held) return false;
    ny_tail_entry next = *ny_tail_at(&replica->tail, index);
    size_t bytes = ny_tail_bytes_through(&replica->tail, index);
    if (next.body) ny_shared_bytes_retain(next.body);
    ny_mutex_unlock(&replica->mutex);

    ny_status status;
    uint32_t schema_version = 0;
    bool is_allowed = may_apply(replica, &next, bytes, proposal), is_deferred = false;
    ny_code code =
        is_allowed ? apply_entry(replica, index, &next, proposal, &schema_version, &is_deferred, &status) : NY_OK;
    if (!is_allowed) ny_shared_bytes_release(next.body);

    ny_mutex_lock(&replica->mutex);
    replica->is_apply_blocked = !is_allowed && !proposal;
    if (code != NY_OK) ny_replica_survive_apply_locked(replica, proposal, &status);
    if (is_deferred) ny_replica_note_deferral_locked(replica);
    if (!is_allowed || code != NY_OK || is_deferred) return false;
    ny_tail_pop_applied(&replica->tail, replica->env->groups);
    if (ny_entry_is_step(next.kind) || next.kind == NY_ENTRY_SCHEMA) ny_replica_note_fence_locked(replica);
    replica->schema_version = NY_MAX(replica->schema_version, schema_version);
    replica->has_changed |= next.kind == NY_ENTRY_SCHEMA;
    ny_condition_wake_all(&replica->progress);
    if (!proposal) return true;
    (void)take_oldest_locked(replica);
    ny_mutex_unlock(&replica->mutex);
    answer(proposal);
    ny_mutex_lock(&replica->mutex);
    return true;
}

/* One that is held is the holder's until it is resumed. */
static ny_proposal *take_doomed_locked(ny_replica *replica) {
    if (!ny_replica_is_active_locked(replica) && replica->oldest && !replica->oldest->is_held)
        return take_oldest_locked(replica);
    ny_proposal *orphan = replica->orphans;
    if (orphan) replica->orphans = orphan->next;
    return orphan;
}

static void answer_doomed_locked(ny_replica *replica) {
    for (ny_proposal *proposal = NULL; (proposal = take_doomed_locked(replica));) {
        if (!proposal->failure) proposal->failure = replica->failure ? replica->failure : &lost_leadership;
        ny_mutex_unlock(&replica->mutex);
        answer(proposal);
        ny_mutex_lock(&replica->mutex);
    }
}

static void wake_waiters(ny_replica_waiter *waiter) {
    while (waiter) {
        ny_replica_waiter *next = waiter->next;
        waiter->wake(waiter->context);
        waiter = next;
    }
}

static void free_proposal(ny_proposal *proposal) {
    free(proposal);
}

/* If the log turns out to be full, the next tick asks for promises instead. */
static void propose_stamp(ny_replica *replica) {
    ny_status ignored;
    ny_proposal *noop = NY_NEW(ny_proposal);
    *noop = (ny_proposal){.kind = NY_ENTRY_NOOP, .done = free_proposal};
    if (ny_replica_propose(replica, noop, &ignored) != NY_OK) free(noop);
}

/* Lets go of the mutex meanwhile. */
static void serve_others_locked(ny_replica *replica) {
    const ny_replica_hooks *hooks = &replica->env->hooks;
    ny_replica_waiter *waiters = ny_replica_take_ready_waiters_locked(replica);
    bool has_changed = replica->has_changed && hooks->on_change;
    bool lacks_stamp = ny_replica_lacks_stamp_locked(replica);
    bool needs_promises = ny_replica_needs_promises_locked(replica);
    ny_timestamp promise = needs_promises ? replica->wanted_stamp : replica->owed_promise;
    bool has_member_chore = ny_replica_has_member_chore_locked(replica);
    bool has_followers = ny_replica_leads_locked(replica) && replica->membership.count > 1;
    replica->has_changed = false;
    replica->owed_promise = 0;
    bool has_news = replica->fence.has_news && hooks->on_fence;
    replica->fence.has_news = false;
    if (!waiters && !has_changed && !lacks_stamp && !promise && !has_member_chore && !has_followers && !has_news)
        return;
    ny_replica_unlock(replica);
    if (has_news) hooks->on_fence(hooks->context, replica);
    wake_waiters(waiters);
    if (promise) ny_replica_make_promise(replica, promise);
    else if (lacks_stamp) propose_stamp(replica);
    if (has_member_chore) ny_replica_do_member_chore(replica);
    if (has_followers) ny_replica_request_copies(replica);
    bool may_have_more = has_followers;
    for (unsigned i = 0; i < CHUNKS_PER_TURN && may_have_more; i++) may_have_more = ny_replica_send_from_disk(replica);
    if (has_changed) hooks->on_change(hooks->context, replica);
    ny_mutex_lock(&replica->mutex);
    replica->has_chores |= may_have_more;
}

static void do_chores(void *context) {
    ny_replica *replica = context;
    ny_mutex_lock(&replica->mutex);
    replica->has_chores = false;
    unsigned applied_count = 0;
    uint64_t start_micros = ny_os_monotonic_micros(replica->env->tablet.os);
    uint64_t end_bytes = replica->tail.applied_bytes + BYTES_PER_TURN;
    bool is_turn_over = false;
    while (!is_turn_over && apply_next_locked(replica))
        is_turn_over = ++applied_count == ENTRIES_PER_TURN || replica->tail.applied_bytes >= end_bytes;
    if (applied_count > 0) {
        replica->applied_micros = ny_os_monotonic_micros(replica->env->tablet.os) - start_micros;
        ny_histogram_add(&replica->env->times.applies, replica->applied_micros);
        ny_count(&replica->env->times.turn_count, 1);
    }
    answer_doomed_locked(replica);
    ny_replica_publish_locked(replica);
    serve_others_locked(replica);
    replica->has_chores |= is_turn_over;
    replica->are_chores_posted = false;
    ny_replica_post_chores_locked(replica);
    ny_replica_list_locked(replica);
    ny_condition_wake_all(&replica->progress);
    ny_replica_unlock(replica);
}

bool ny_replica_claim_chores_locked(ny_replica *replica) {
    if (!replica->has_chores || replica->are_chores_posted) return false;
    replica->are_chores_posted = true;
    return true;
}

void ny_replica_post_chores_locked(ny_replica *replica) {
    if (ny_replica_claim_chores_locked(replica)) ny_queue_post(replica->queue, do_chores, replica);
}

/* Waking a worker costs as much as applying a small batch. A tablet that has had to read its disk is slow, and so goes
 * back to the workers. */
void ny_replica_start_chores(ny_replica *replica, bool may_run_here) {
    ny_mutex_lock(&replica->mutex);
    bool is_quick = replica->applied_micros < QUICK_MICROS &&
                    ny_tail_bytes_through(&replica->tail, replica->settled_index) < QUICK_BYTES &&
                    !ny_replica_has_slow_step_locked(replica);
    ny_mutex_unlock(&replica->mutex);
    if (may_run_here && is_quick) ny_queue_dispatch(replica->queue, do_chores, replica);
    else ny_queue_post(replica->queue, do_chores, replica);
}

static void end_hold(void *context) {
    ny_proposal *proposal = context;
    ny_replica *replica = proposal->replica;
    ny_mutex_lock(&replica->mutex);
    proposal->is_held = false;
    proposal->hold = NULL;
    replica->has_chores = true;
    ny_replica_post_chores_locked(replica);
    ny_mutex_unlock(&replica->mutex);
}

void ny_replica_resume(ny_proposal *held) {
    ny_queue_post(held->replica->queue, end_hold, held);
}
