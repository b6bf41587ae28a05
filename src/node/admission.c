/* Admission: the one place where load is held back or refused, before the log. No thread waits here. Writes that do
 * not fit queue in the order they came, and a task admits them as memory is freed.
 *
 * A write keeps its memory until other servers have it, which may take long. So a replicated tablet may fill only half
 * of the room that the others leave. Its further writes wait apart, where they hold up no other tablet's. */
#include "node/internal.h"

enum { TICK_MS = 10 }; /* While any write waits: for deadlines, and for memory that is freed without notice. */
enum { FULL_MICROS = TICK_MS * 1000 };

typedef enum { GO, WAIT_FOR_APPLY, WAIT_FOR_FLUSH, REFUSE } verdict;

void ny_admission_init(ny_admission *admission) {
    TAILQ_INIT(&admission->waiting);
    TAILQ_INIT(&admission->crowded);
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

static void count_toward_plan(ny_slot *slot, size_t bytes) {
    ny_node *node = slot->node;
    ny_upkeep_list_locked(slot);
    node->bytes_until_plan -= NY_MIN(node->bytes_until_plan, bytes);
    if (node->bytes_until_plan == 0) ny_upkeep_plan_locked(node);
}

/* Writes in flight are not counted, so that those of leaders cannot starve followers, who ask only now and then. */
static bool has_room_to_apply(ny_node *node, size_t bytes) {
    if (atomic_load(&node->memtables.used_bytes) + bytes <= node->plan.memtable_bytes) return true;
    uint64_t now = ny_os_monotonic_micros(node->os);
    if (now < node->admission.full_until_micros) return false;
    ny_status ignored;
    if (judge_full_memtables(node, &ignored) == GO) return true;
    node->admission.full_until_micros = now + FULL_MICROS;
    bool writers_wait = node->is_short_of_memory;
    node->is_short_of_memory = true;
    ny_upkeep_plan_locked(node);
    node->is_short_of_memory = writers_wait;
    return false;
}

bool ny_admission_may_apply_locked(ny_slot *slot, size_t bytes) {
    if (!has_room_to_apply(slot->node, bytes) && !NY_PLANTED("followers_ignore_memory")) return false;
    count_toward_plan(slot, bytes);
    ny_upkeep_list_locked(slot); /* The entries are yet to be applied. */
    return true;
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

/* `ahead_bytes` are of its tablet's writes that are about to be admitted. */
static bool fits_share(const ny_slot *slot, size_t ahead_bytes, const ny_node_write *write) {
    const ny_node *node = slot->node;
    size_t own = slot->in_flight_bytes + ahead_bytes, all = node->admission.in_flight_bytes + ahead_bytes;
    return own == 0 || own + all + 2 * memory_needed(write) <= node->plan.in_flight_bytes;
}

static bool is_crowded(const ny_node_write *write, bool is_new) {
    const ny_slot *slot = write->node->is_member ? slot_of(write) : NULL;
    if (!slot || slot->is_fenced || NY_PLANTED("one_tablet_takes_all")) return false;
    if (is_new && slot->crowded_count > 0) return true;
    return !ny_replica_is_sole_voter(slot->replica) && !fits_share(slot, 0, write);
}

static void join_crowd(ny_node_write *write) {
    ny_admission *admission = &write->node->admission;
    write->slot = slot_of(write);
    write->slot->user_count++;
    write->slot->crowded_count++;
    TAILQ_INSERT_TAIL(&admission->crowded, write, link);
    admission->crowded_bytes += memory_while_waiting(write);
}

static void leave_crowd(ny_node_write *write) {
    ny_admission *admission = &write->node->admission;
    TAILQ_REMOVE(&admission->crowded, write, link);
    admission->crowded_bytes -= memory_while_waiting(write);
    write->slot->crowded_count--;
    ny_slot_release_locked(write->slot);
    write->slot = NULL;
}

static void join_line(ny_node_write *write) {
    ny_admission *admission = &write->node->admission;
    TAILQ_INSERT_TAIL(&admission->waiting, write, link);
    admission->waiting_bytes += memory_while_waiting(write);
}

/* Moves those of the slot's writes that fit its share now into the common line. */
static void thin_crowd(ny_slot *slot) {
    size_t ahead_bytes = 0;
    for (ny_node_write *write = TAILQ_FIRST(&slot->node->admission.crowded), *next = NULL;
         write && slot->crowded_count > 0; write = next) {
        next = TAILQ_NEXT(write, link);
        if (write->slot != slot) continue;
        if (!slot->is_fenced && !fits_share(slot, ahead_bytes, write)) return;
        ahead_bytes += memory_needed(write);
        leave_crowd(write);
        join_line(write);
    }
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
    if (!write->slot) return GO;
    write->slot->user_count++;
    write->slot->in_flight_bytes += write->admitted_bytes;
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
        if (first && is_crowded(first, false)) {
            stop_waiting(first);
            join_crowd(first);
            continue;
        }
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

static bool is_overdue(const ny_node_write *write, uint64_t now) {
    return write->give_up_micros != 0 && now >= write->give_up_micros;
}

static void take_overdue(ny_admission *admission, uint64_t now, ny_node_writes *overdue) {
    for (ny_node_write *write = TAILQ_FIRST(&admission->waiting), *next = NULL; write; write = next) {
        next = TAILQ_NEXT(write, link);
        if (!is_overdue(write, now)) continue;
        stop_waiting(write);
        TAILQ_INSERT_TAIL(overdue, write, link);
    }
    for (ny_node_write *write = TAILQ_FIRST(&admission->crowded), *next = NULL; write; write = next) {
        next = TAILQ_NEXT(write, link);
        /* With none in flight, no write of its tablet is going to make way for it. */
        if (!is_overdue(write, now) && write->slot->in_flight_bytes > 0) continue;
        leave_crowd(write);
        if (is_overdue(write, now)) TAILQ_INSERT_TAIL(overdue, write, link);
        else join_line(write);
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
    admission->is_ticking =
        !TAILQ_EMPTY(&admission->waiting) || !TAILQ_EMPTY(&admission->crowded) || !TAILQ_EMPTY(&admission->held);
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
static verdict start_waiting(ny_node_write *write, bool is_in_crowd, ny_status *status) {
    const ny_admission *admission = &write->node->admission;
    size_t bytes = is_in_crowd ? admission->crowded_bytes : admission->waiting_bytes;
    if (write->give_up_micros != 0 && bytes > 0 &&
        bytes + memory_while_waiting(write) > write->node->plan.in_flight_bytes) {
        ny_status_set(status, NY_SERVICE_UNAVAILABLE, "%zu bytes of writes are waiting for memory; try again", bytes);
        return REFUSE;
    }
    if (is_in_crowd) join_crowd(write);
    else join_line(write);
    start_ticking(write->node);
    return WAIT_FOR_APPLY;
}

void ny_admission_enter(ny_node_write *write) {
    ny_node *node = write->node;
    ny_status status;
    ny_mutex_lock(&node->mutex);
    node->does_upkeep = true;
    bool is_in_crowd = is_crowded(write, true);
    bool is_first = !is_in_crowd && TAILQ_EMPTY(&node->admission.waiting) && !is_fenced(write);
    verdict outcome = is_first ? try_to_admit(write, &status) : WAIT_FOR_APPLY;
    if (outcome != GO && outcome != REFUSE) outcome = start_waiting(write, is_in_crowd, &status);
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
    if (write->slot) {
        write->slot->in_flight_bytes -= write->admitted_bytes;
        thin_crowd(write->slot);
        count_toward_plan(write->slot, write->admitted_bytes);
        ny_slot_release_locked(write->slot);
    }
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
