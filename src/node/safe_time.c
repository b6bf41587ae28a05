/* Safe time: the promise that nothing more will be stamped below a snapshot, not even after a restart.
 *
 * All groups here have one voter and share one clock, so one promise serves them all. After a restart the clock begins
 * above the latest durable entry, and above a bound that the catalog keeps. A read up to either needs nothing written.
 * Any later read first logs a new bound, which runs a little ahead so that it also covers the reads that follow. */
#include <inttypes.h>

#include "node/internal.h"
#include "runtime/log.h"

#define BOUND_NOTE "clock-bound"
enum {
    MICROS_PER_SECOND = 1000000,
    LEAD_MICROS = MICROS_PER_SECOND, /* Also how far a crash can set timestamps ahead of the wall clock. */
};

void ny_safe_time_recover(ny_node *node) {
    for (size_t i = 0; i < node->catalog.notes.count; i++) {
        const ny_note *note = &node->catalog.notes.items[i];
        if (strcmp(note->key, BOUND_NOTE) != 0 || NY_PLANTED("forget_clock_bound")) continue;
        ny_timestamp bound = strtoull(note->value, NULL, 10);
        node->safe_time.bound = NY_MIN(bound, NY_TIMESTAMP_MAX);
        ny_clock_observe(&node->env.clock, node->safe_time.bound);
    }
}

/* A NULL `value` removes the bound. */
static ny_proposal bound_entry(const char *value) {
    ny_status status;
    ny_proposal proposal = {.kind = NY_ENTRY_WRITE};
    ny_catalog_edit edit = {0};
    ny_edit_note(&edit, BOUND_NOTE, value);
    NY_ASSERT(ny_edit_finish(&edit, &proposal.body, &status) == NY_OK);
    return proposal;
}

/* The entry that removes the bound is itself stamped above every snapshot that was served. */
void ny_safe_time_finish(ny_node *node) {
    if (node->safe_time.next_bound <= ny_clock_now(&node->env.clock)) return;
    ny_status status;
    bool in_doubt = false;
    ny_proposal proposal = bound_entry(NULL);
    if (ny_node_log_in_catalog(node, &proposal, &in_doubt, &status) != NY_OK)
        ny_log(NY_LOG_INFO, "the clock's bound stays as it is: %s", status.message);
}

ny_timestamp ny_node_snapshot(ny_node *node) {
    return atomic_load(&node->env.durable_timestamp) + 1;
}

ny_timestamp ny_node_now(ny_node *node) {
    return ny_clock_now(&node->env.clock);
}

static ny_timestamp next_microsecond(ny_timestamp timestamp) {
    return ny_timestamp_from_micros(ny_timestamp_micros(timestamp) + 1);
}

ny_code ny_node_observe(ny_node *node, const char *what, ny_timestamp timestamp, ny_status *status) {
    /* What this clock gave out stays acceptable after the wall clock has been set back. */
    if (timestamp > next_microsecond(atomic_load(&node->env.clock.latest)) &&
        timestamp > ny_timestamp_from_micros(ny_os_wall_micros(node->os) + NY_FUTURE_MICROS_MAX))
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s is in the future: more than %d seconds ahead of the clock",
                       what, NY_FUTURE_MICROS_MAX / MICROS_PER_SECOND);
    ny_clock_observe(&node->env.clock, timestamp);
    return NY_OK;
}

static void end_logging(ny_node *node, const ny_status *failure) {
    ny_safe_time *time = &node->safe_time;
    ny_mutex_lock(&node->mutex);
    if (!failure) atomic_store(&time->bound, time->next_bound);
    ny_read_wait *wait = time->waits;
    time->waits = NULL;
    ny_mutex_unlock(&node->mutex);
    while (wait) {
        ny_read_wait *next = wait->next;
        if (failure) {
            wait->failure = *failure;
            ny_status_prefix(&wait->failure,
                             "a snapshot later than the last write must be logged (a read of the present need not)");
        }
        wait->waiter.wake(wait->waiter.context);
        wait = next;
    }
}

static void on_bound_applied(ny_proposal *proposal) {
    free(proposal->outcome.reply.errors.items);
    end_logging(proposal->context, proposal->failure);
}

/* On a worker, because claiming room in the log may touch the disk. */
static void propose_bound(void *context) {
    ny_node *node = context;
    ny_proposal *proposal = &node->safe_time.proposal;
    char *value = ny_format("%" PRIu64, node->safe_time.next_bound);
    *proposal = bound_entry(value);
    free(value);
    proposal->done = on_bound_applied;
    proposal->context = node;
    ny_status status;
    if (ny_replica_propose(node->catalog_slot->replica, proposal, &status) == NY_OK) return;
    ny_buffer_free(&proposal->body);
    end_logging(node, &status);
}

static bool is_secure(ny_node *node, ny_timestamp snapshot) {
    return snapshot <= atomic_load(&node->safe_time.bound) ||
           snapshot <= next_microsecond(atomic_load(&node->env.durable_timestamp)) ||
           NY_PLANTED("forget_served_snapshots");
}

ny_code ny_safe_time_secure(ny_node *node, ny_timestamp snapshot, ny_read_wait *wait, bool *is_ready,
                            ny_status *status) {
    *is_ready = false;
    if (wait->failure.code != NY_OK) {
        *status = wait->failure;
        return status->code;
    }
    if (is_secure(node, snapshot)) {
        ny_clock_observe(&node->env.clock, snapshot);
        *is_ready = true;
        return NY_OK;
    }
    ny_code code = ny_node_observe(node, "the snapshot", snapshot, status);
    if (code != NY_OK) return code;
    ny_safe_time *time = &node->safe_time;
    ny_mutex_lock(&node->mutex);
    bool is_first = !time->waits;
    *is_ready = is_secure(node, snapshot);
    if (!*is_ready) {
        wait->next = time->waits;
        time->waits = wait;
    }
    if (!*is_ready && is_first) {
        time->next_bound = ny_timestamp_from_micros(ny_timestamp_micros(ny_node_now(node)) + LEAD_MICROS);
        ny_pool_post(node->env.workers, propose_bound, node);
    }
    ny_mutex_unlock(&node->mutex);
    return NY_OK;
}

static void set_event(void *event) {
    ny_event_set(event);
}

ny_code ny_node_secure_snapshot(ny_node *node, ny_timestamp snapshot, ny_status *status) {
    ny_event woken;
    ny_read_wait wait = {.waiter = {.wake = set_event, .context = &woken}};
    ny_code code = NY_OK;
    for (bool is_ready = false; code == NY_OK && !is_ready;) {
        ny_event_init(&woken, node->os);
        code = ny_safe_time_secure(node, snapshot, &wait, &is_ready, status);
        if (code != NY_OK || is_ready) ny_event_set(&woken);
        ny_event_wait(&woken);
    }
    return code;
}
