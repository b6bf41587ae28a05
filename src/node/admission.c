/* Admission: the one place where load is held back or refused, before the log. No thread waits here. Writes that do
 * not fit queue in the order they came, and a task admits them as memory is freed. */
#include "node/internal.h"

enum { TICK_MS = 10 }; /* While any write waits: for deadlines, and for memory that is freed without notice. */

typedef enum { GO, WAIT_FOR_APPLY, WAIT_FOR_FLUSH, REFUSE } verdict;

void ny_admission_init(ny_admission *admission) {
    TAILQ_INIT(&admission->waiting);
    TAILQ_INIT(&admission->held);
}

/* Memory that open scans pin cannot be waited for, as the writer itself may hold those scans. */
static verdict judge_full_memtables(const ny_node *node, ny_status *status) {
    size_t flushable_bytes = 0, stuck_bytes = 0;
    for (size_t i = 0; i < node->slots.count; i++) {
        const ny_slot *slot = node->slots.items[i];
        ny_status ignored;
        if (ny_replica_health(slot->replica, &ignored) != NY_OK) continue;
        ny_tablet_stats stats = ny_tablet_get_stats(ny_replica_tablet(slot->replica));
        if (stats.applied.index == stats.flushed.index) continue;
        if (ny_slot_cannot_flush_locked(slot)) {
            stuck_bytes += stats.memory_bytes;
            *status = *slot->failure;
        } else {
            flushable_bytes += stats.memory_bytes;
        }
    }
    if (flushable_bytes > node->plan.memtable_bytes / 4) return WAIT_FOR_FLUSH;
    if (stuck_bytes <= node->plan.memtable_bytes / 4) return GO;
    ny_status_prefix(status, "memory is full and cannot be flushed");
    return REFUSE;
}

/* A batch larger than a budget is admitted alone. */
static verdict judge(const ny_node *node, size_t bytes, ny_status *status) {
    size_t in_flight = node->admission.in_flight_bytes;
    if (in_flight > 0 && in_flight + bytes > node->plan.in_flight_bytes) return WAIT_FOR_APPLY;
    if (atomic_load(&node->memtables.used_bytes) + in_flight + bytes <= node->plan.memtable_bytes) return GO;
    return in_flight > 0 ? WAIT_FOR_APPLY : judge_full_memtables(node, status);
}

static size_t memory_needed(const ny_node_write *write) {
    return NY_MAX(write->proposal.body.size, write->applied_bytes) + sizeof *write;
}

static size_t memory_while_waiting(const ny_node_write *write) {
    return write->proposal.body.capacity + sizeof *write;
}

static ny_slot *slot_of(const ny_node_write *write) {
    return ny_slot_find_locked(write->node, write->table->tablet_ids[write->tablet]);
}

static bool is_fenced(const ny_node_write *write) {
    const ny_slot *slot = slot_of(write);
    return slot && slot->is_fenced;
}

/* For the first in line. With GO it has its memory and its slot. */
static verdict try_to_admit(ny_node_write *write, ny_status *status) {
    ny_node *node = write->node;
    verdict outcome = judge(node, memory_needed(write), status);
    node->is_short_of_memory = outcome == WAIT_FOR_FLUSH;
    if (node->is_short_of_memory) ny_upkeep_plan_locked(node);
    if (outcome != GO) return outcome;
    write->admitted_bytes = memory_needed(write);
    node->admission.in_flight_bytes += write->admitted_bytes;
    write->slot = slot_of(write);
    if (write->slot) write->slot->user_count++;
    return GO;
}

static void stop_waiting(ny_node_write *write) {
    ny_admission *admission = &write->node->admission;
    TAILQ_REMOVE(&admission->waiting, write, link);
    admission->waiting_bytes -= memory_while_waiting(write);
    if (TAILQ_EMPTY(&admission->waiting)) write->node->is_short_of_memory = false;
}

static void admit_waiting(void *context) {
    ny_node *node = context;
    ny_mutex_lock(&node->mutex);
    for (;;) {
        ny_status status;
        ny_node_write *first = TAILQ_FIRST(&node->admission.waiting);
        while (first && is_fenced(first)) first = TAILQ_NEXT(first, link);
        verdict outcome = first ? try_to_admit(first, &status) : WAIT_FOR_APPLY;
        if (outcome != GO && outcome != REFUSE) break;
        stop_waiting(first);
        ny_mutex_unlock(&node->mutex);
        if (outcome == GO) ny_write_propose(first);
        else ny_write_refuse(first, &status);
        ny_mutex_lock(&node->mutex);
    }
    node->admission.is_admitting = false;
    ny_mutex_unlock(&node->mutex);
}

void ny_admission_wake_locked(ny_node *node) {
    if (node->admission.is_admitting || TAILQ_EMPTY(&node->admission.waiting)) return;
    node->admission.is_admitting = true;
    ny_pool_post(node->env.workers, admit_waiting, node);
}

static void take_overdue(ny_admission *admission, uint64_t now, ny_node_writes *overdue) {
    for (ny_node_write *write = TAILQ_FIRST(&admission->waiting), *next = NULL; write; write = next) {
        next = TAILQ_NEXT(write, link);
        if (write->give_up_micros == 0 || now < write->give_up_micros) continue;
        stop_waiting(write);
        TAILQ_INSERT_TAIL(overdue, write, link);
    }
}

static void resume_held(ny_admission *admission, uint64_t now) {
    for (ny_node_write *write = TAILQ_FIRST(&admission->held), *next = NULL; write; write = next) {
        next = TAILQ_NEXT(write, link);
        if (now < write->resume_micros) continue;
        TAILQ_REMOVE(&admission->held, write, link);
        ny_replica_resume(&write->proposal);
    }
}

static void on_tick(void *context) {
    ny_node *node = context;
    ny_admission *admission = &node->admission;
    ny_node_writes overdue = TAILQ_HEAD_INITIALIZER(overdue);
    uint64_t now = ny_os_monotonic_micros(node->os);
    ny_mutex_lock(&node->mutex);
    take_overdue(admission, now, &overdue);
    resume_held(admission, now);
    ny_admission_wake_locked(node);
    admission->is_ticking = !TAILQ_EMPTY(&admission->waiting) || !TAILQ_EMPTY(&admission->held);
    if (admission->is_ticking) ny_timer_start(admission->timer, TICK_MS);
    ny_mutex_unlock(&node->mutex);

    ny_status status;
    ny_status_set(&status, NY_SERVICE_UNAVAILABLE, "writes arrive faster than they can be stored; try again");
    for (ny_node_write *write = TAILQ_FIRST(&overdue), *next = NULL; write; write = next) {
        next = TAILQ_NEXT(write, link);
        ny_write_refuse(write, &status);
    }
}

static void start_ticking(ny_node *node) {
    ny_admission *admission = &node->admission;
    if (admission->is_ticking) return;
    admission->is_ticking = true;
    if (!admission->timer) admission->timer = ny_timer_create(node->timer_loop, on_tick, node);
    ny_timer_start(admission->timer, TICK_MS);
}

/* A write that never gives up has a caller who waits for it, which bounds their number. */
static verdict start_waiting(ny_node_write *write, ny_status *status) {
    ny_admission *admission = &write->node->admission;
    size_t bytes = admission->waiting_bytes + memory_while_waiting(write);
    if (write->give_up_micros != 0 && admission->waiting_bytes > 0 && bytes > write->node->plan.in_flight_bytes) {
        ny_status_set(status, NY_SERVICE_UNAVAILABLE, "%zu bytes of writes are waiting for memory; try again",
                      admission->waiting_bytes);
        return REFUSE;
    }
    TAILQ_INSERT_TAIL(&admission->waiting, write, link);
    admission->waiting_bytes = bytes;
    start_ticking(write->node);
    return WAIT_FOR_APPLY;
}

void ny_admission_enter(ny_node_write *write) {
    ny_node *node = write->node;
    ny_status status;
    ny_mutex_lock(&node->mutex);
    node->does_upkeep = true;
    bool is_first = TAILQ_EMPTY(&node->admission.waiting) && !is_fenced(write);
    verdict outcome = is_first ? try_to_admit(write, &status) : WAIT_FOR_APPLY;
    if (outcome != GO && outcome != REFUSE) outcome = start_waiting(write, &status);
    /* Those ahead of it may be waiting only for a fence. */
    if (!is_first && node->admission.in_flight_bytes == 0 && !node->is_short_of_memory) ny_admission_wake_locked(node);
    ny_mutex_unlock(&node->mutex);
    if (outcome == GO) ny_write_propose(write);
    else if (outcome == REFUSE) ny_write_refuse(write, &status);
}

void ny_admission_leave(ny_node_write *write) {
    ny_node *node = write->node;
    ny_mutex_lock(&node->mutex);
    node->admission.in_flight_bytes -= write->admitted_bytes;
    if (write->slot) ny_slot_release_locked(write->slot);
    node->bytes_until_plan -= NY_MIN(node->bytes_until_plan, write->admitted_bytes);
    if (node->bytes_until_plan == 0) ny_upkeep_plan_locked(node);
    ny_admission_wake_locked(node);
    ny_mutex_unlock(&node->mutex);
    write->admitted_bytes = 0;
    write->slot = NULL;
}

void ny_admission_hold(ny_node_write *write) {
    ny_node *node = write->node;
    ny_mutex_lock(&node->mutex);
    TAILQ_INSERT_TAIL(&node->admission.held, write, link);
    start_ticking(node);
    ny_mutex_unlock(&node->mutex);
}
