/* Safe time: the promise that nothing more will be stamped below a snapshot, not even after a restart.
 *
 * Sole voters share one clock, so one promise serves them all. After a restart the clock begins above the latest
 * durable entry, and above a bound that the log keeps. A read up to either needs nothing written. Any later read first
 * logs a new bound, which runs a little ahead so that it also covers the reads that follow. Other replicas get their
 * promise from their group. A server whose log is full keeps the bound in its clock file.
 *
 * With several roots, the one that has the latest entry may be absent at the next start. So there only the bound
 * counts, and a tablet's own entries. */
#include <errno.h>

#include "node/internal.h"
#include "replica/fence.h"
#include "runtime/log.h"

#define BOUND_NOTE "clock-bound" /* Where earlier versions kept it. */
enum {
    MICROS_PER_SECOND = 1000000,
    LEAD_MICROS = MICROS_PER_SECOND,          /* Also how far a crash can set timestamps ahead of the wall clock. */
    PATIENCE_MICROS = 10 * MICROS_PER_SECOND, /* Of a caller who blocks, for other servers. */
};

void ny_safe_time_recover(ny_node *node) {
    if (NY_PLANTED("forget_clock_bound")) return;
    ny_timestamp bound = 0;
    for (size_t i = 0; i < node->env.log_count; i++) {
        ny_wal *wal = node->env.logs[i].wal;
        if (wal) bound = NY_MAX(bound, ny_wal_get_group(wal, NY_CLOCK_GROUP).hard_state.commit);
    }
    for (size_t i = 0; i < node->catalog.notes.count; i++) {
        const ny_note *note = &node->catalog.notes.items[i];
        ny_timestamp noted = strcmp(note->key, BOUND_NOTE) == 0 ? strtoull(note->value, NULL, 10) : 0;
        bound = NY_MAX(bound, noted);
    }
    node->safe_time.bound = NY_MIN(bound, NY_TIMESTAMP_MAX);
    ny_clock_observe(&node->env.clock, node->safe_time.bound);
}

/* The last record counts, so none may be lower than the one before it. */
static ny_code log_bound(ny_node *node, ny_wal *wal, ny_timestamp bound, bool is_essential, ny_wal_done *done,
                         void *context, ny_status *status) {
    ny_wal_write write = {.group = NY_CLOCK_GROUP, .has_hard_state = true, .done = done, .context = context};
    ny_code code = ny_wal_reserve(wal, 0, is_essential, &write.reserved_bytes, status);
    if (code != NY_OK) return code;
    ny_mutex_lock(&node->mutex);
    write.hard_state.commit = node->safe_time.last_logged = NY_MAX(node->safe_time.last_logged, bound);
    ny_wal_append(wal, &write);
    ny_mutex_unlock(&node->mutex);
    return NY_OK;
}

typedef struct {
    ny_event logged;
    ny_status *status;
} bound_wait;

static void wake_logger(void *context, const ny_status *failure) {
    bound_wait *wait = context;
    if (failure) *wait->status = *failure;
    else wait->status->code = NY_OK;
    ny_event_set(&wait->logged);
}

static ny_code log_present(ny_node *node, bool is_essential, ny_status *status) {
    bound_wait wait = {.status = status};
    ny_event_init(&wait.logged, node->os);
    if (log_bound(node, node->roster_log, ny_node_now(node), is_essential, wake_logger, &wait, status) != NY_OK)
        ny_event_set(&wait.logged);
    ny_event_wait(&wait.logged);
    return status->code;
}

ny_code ny_safe_time_cover(ny_node *node, ny_status *status) {
    return log_present(node, true, status);
}

/* The clock has observed every snapshot that was served, and no more will be. */
void ny_safe_time_finish(ny_node *node) {
    if (node->safe_time.next_bound <= ny_node_now(node)) return;
    ny_status status;
    node->safe_time.last_logged = 0;
    if (log_present(node, false, &status) != NY_OK)
        ny_log(NY_LOG_INFO, "the clock's bound stays as it is: %s", status.message);
}

ny_timestamp ny_node_snapshot(ny_node *node) {
    return atomic_load(&node->env.durable_timestamp) + 1;
}

ny_timestamp ny_node_now(ny_node *node) {
    return ny_clock_now(&node->env.clock);
}

ny_timestamp ny_safe_time_next_bound(ny_node *node) {
    return ny_timestamp_from_micros(ny_timestamp_micros(ny_node_now(node)) + LEAD_MICROS);
}

static ny_timestamp last_applied(const ny_slot *slot) {
    return ny_tablet_get_stats(ny_replica_tablet(slot->replica)).applied.timestamp;
}

ny_timestamp ny_node_tablet_snapshot(ny_node *node, const ny_table *table, uint32_t tablet) {
    ny_status ignored;
    ny_slot *slot = NULL;
    if (!node->is_member || ny_slot_try_acquire(node, ny_slot_id_of(table, tablet), &slot, &ignored) != NY_OK)
        return ny_node_snapshot(node);
    ny_timestamp snapshot = last_applied(slot) + 1;
    ny_slot_release(slot);
    return snapshot;
}

static ny_timestamp next_microsecond(ny_timestamp timestamp) {
    return ny_timestamp_from_micros(ny_timestamp_micros(timestamp) + 1);
}

static bool is_far_ahead(ny_timestamp timestamp, int64_t micros) {
    return timestamp > ny_timestamp_from_micros(micros + NY_FUTURE_MICROS_MAX);
}

/* Clients must not drive the clock ever further ahead, so only another server's packet can bring it such a time. Where
 * one server's wall clock is ahead of the rest, each time that it gives out is a little later than its last packet. */
static ny_code refuse_future(const ny_node *node, const char *what, ny_timestamp timestamp, ny_timestamp latest,
                             ny_status *status) {
    if (node->is_member && !is_far_ahead(timestamp, ny_timestamp_micros(latest)))
        return ny_fail(status, NY_SERVICE_UNAVAILABLE,
                       "%s is in the future, as far as this server has heard; try again", what);
    return ny_fail(status, NY_INVALID_ARGUMENT, "%s is in the future: more than %d seconds ahead of the clock", what,
                   NY_FUTURE_MICROS_MAX / MICROS_PER_SECOND);
}

ny_code ny_node_observe(ny_node *node, const char *what, ny_timestamp timestamp, ny_status *status) {
    /* What this clock gave out stays acceptable after the wall clock has been set back. */
    ny_timestamp latest = atomic_load(&node->env.clock.latest);
    if (timestamp > next_microsecond(latest) && is_far_ahead(timestamp, ny_os_wall_micros(node->os)))
        return refuse_future(node, what, timestamp, latest, status);
    ny_clock_observe(&node->env.clock, timestamp);
    return NY_OK;
}

static void end_logging(void *context, const ny_status *failure) {
    ny_node *node = context;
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

typedef struct {
    ny_node *node;
    atomic_size_t pending_count;
    atomic_bool has_failed;
    ny_status failure;
} bound_writes;

static void note_failure(bound_writes *writes, const ny_status *failure) {
    if (failure && !atomic_exchange(&writes->has_failed, true)) writes->failure = *failure;
}

static void end_write(void *context, const ny_status *failure) {
    bound_writes *writes = context;
    note_failure(writes, failure);
    if (atomic_fetch_sub(&writes->pending_count, 1) > 1) return;
    end_logging(writes->node, writes->has_failed ? &writes->failure : NULL);
    free(writes);
}

/* On a worker, because claiming room in the log may touch the disk. Once the metadata root has failed, the bound goes
 * to all the other logs: no replica can be written to at a start that lacks its own. */
static void log_next_bound(void *context) {
    ny_node *node = context;
    const ny_safe_time *time = &node->safe_time;
    bound_writes *writes = ny_memdup(&(bound_writes){.node = node, .pending_count = 1}, sizeof *writes);
    ny_status status;
    size_t count = 0;
    for (size_t i = 0; i < node->env.log_count; i++) {
        const ny_shared_log *log = &node->env.logs[i];
        if (ny_root_health(log->root, &status) != NY_OK) continue;
        count++;
        writes->pending_count++;
        if (log_bound(node, log->wal, time->next_bound, time->is_for_the_present, end_write, writes, &status) !=
            NY_OK) {
            bool has_other_place = i == 0 && status.posix_code == ENOSPC && ny_clock_file_is_usable(node);
            if (!has_other_place || ny_clock_file_raise(node, time->next_bound, &status) != NY_OK)
                note_failure(writes, &status);
            writes->pending_count--;
        }
        if (i == 0) break;
    }
    end_write(writes, count > 0 ? NULL : &status);
}

static bool is_of_the_present(ny_node *node, ny_timestamp snapshot) {
    return !node->is_member && snapshot <= next_microsecond(atomic_load(&node->env.durable_timestamp));
}

/* In a member only the tablet's own entries count: another's may be durable just on other servers. */
static bool is_secure(ny_node *node, const ny_slot *slot, ny_timestamp snapshot) {
    if (snapshot <= atomic_load(&node->safe_time.bound) || NY_PLANTED("forget_served_snapshots")) return true;
    bool has_one_root = !ny_disk_is_spread(node->disk) || NY_PLANTED("trust_absent_roots");
    if (has_one_root && is_of_the_present(node, snapshot)) return true;
    return slot && snapshot <= next_microsecond(last_applied(slot));
}

/* For one sole voter, or with NULL for all. After NY_OK without *is_ready, `wait` will be woken. */
static ny_code secure(ny_node *node, const ny_slot *slot, ny_timestamp snapshot, ny_read_wait *wait, bool *is_ready,
                      ny_status *status) {
    *is_ready = false;
    if (wait->failure.code != NY_OK) {
        *status = wait->failure;
        return status->code;
    }
    if (is_secure(node, slot, snapshot)) {
        ny_clock_observe(&node->env.clock, snapshot);
        *is_ready = true;
        return NY_OK;
    }
    ny_code code = ny_node_observe(node, "the snapshot", snapshot, status);
    if (code != NY_OK) return code;
    ny_safe_time *time = &node->safe_time;
    ny_mutex_lock(&node->mutex);
    bool is_first = !time->waits;
    *is_ready = is_secure(node, slot, snapshot);
    if (!*is_ready) {
        wait->next = time->waits;
        time->waits = wait;
    }
    if (!*is_ready && is_first) {
        time->next_bound = ny_safe_time_next_bound(node);
        time->is_for_the_present = is_of_the_present(node, snapshot);
        ny_pool_post(node->env.workers, log_next_bound, node);
    }
    ny_mutex_unlock(&node->mutex);
    return NY_OK;
}

/* The wait may go on elsewhere as soon as the replica has it, so it is not touched after that. */
static ny_code ask_replica(ny_slot *slot, ny_timestamp snapshot, bool is_sole, ny_read_wait *wait, bool *is_ready,
                           ny_status *status) {
    wait->waiter.give_up_micros = is_sole && !ny_replica_holds_writes(slot->replica) ? 0 : wait->give_up_micros;
    bool is_late = wait->waiter.give_up_micros && ny_os_monotonic_micros(slot->node->os) >= wait->give_up_micros;
    if (is_late && wait->has_waited && slot->place.log && ny_root_get_state(slot->place.log->root) == NY_ROOT_FULL)
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "tablet %s cannot log a new snapshot in %s: the disk is full",
                       slot->id.text, ny_root_path(slot->place.log->root));
    if (is_late && wait->has_waited)
        return ny_fail(status, NY_SERVICE_UNAVAILABLE,
                       "this replica of tablet %s has not caught up with the snapshot; try again", slot->id.text);
    wait->has_waited = true;
    *is_ready = ny_replica_is_ready(slot->replica, snapshot, &wait->waiter);
    ny_code code = *is_ready ? ny_replica_can_read(slot->replica, status) : NY_OK;
    if (code == NY_OK && *is_ready) code = ny_replica_check_fence(slot->replica, &wait->waiter, status);
    return code == NY_OK || code == NY_SERVICE_UNAVAILABLE ? code : (status->code = NY_ILLEGAL_STATE);
}

ny_code ny_slot_prepare_read(ny_slot *slot, ny_timestamp snapshot, ny_read_wait *wait, bool *is_ready,
                             ny_status *status) {
    *is_ready = false;
    bool is_sole = ny_replica_is_sole_voter(slot->replica), has_promise = false;
    ny_code code = NY_OK;
    if (is_sole) {
        code = secure(slot->node, slot, snapshot, wait, &has_promise, status);
        if (!has_promise) return code;
    } else {
        code = ny_node_observe(slot->node, "the snapshot", snapshot, status);
        if (code != NY_OK) return code;
    }
    wait->waiter.has_promise = has_promise;
    return ask_replica(slot, snapshot, is_sole, wait, is_ready, status);
}

static void set_event(void *event) {
    ny_event_set(event);
}

/* Waits for a slot's replica, or with NULL just for the promise. */
static ny_code block(ny_node *node, ny_slot *slot, ny_timestamp snapshot, ny_status *status) {
    ny_event woken;
    ny_read_wait wait = {.waiter = {.wake = set_event, .context = &woken},
                         .give_up_micros = ny_os_monotonic_micros(node->os) + PATIENCE_MICROS};
    ny_code code = NY_OK;
    for (bool is_ready = false; code == NY_OK && !is_ready;) {
        ny_event_init(&woken, node->os);
        code = slot ? ny_slot_prepare_read(slot, snapshot, &wait, &is_ready, status)
                    : secure(node, NULL, snapshot, &wait, &is_ready, status);
        if (code != NY_OK || is_ready) ny_event_set(&woken);
        ny_event_wait(&woken);
    }
    return code;
}

ny_code ny_node_secure_snapshot(ny_node *node, ny_timestamp snapshot, ny_status *status) {
    return block(node, NULL, snapshot, status);
}

ny_code ny_slot_await(ny_slot *slot, ny_timestamp snapshot, ny_status *status) {
    if (!slot->node->is_member) return ny_replica_await(slot->replica, snapshot, status);
    return block(slot->node, slot, snapshot, status);
}
