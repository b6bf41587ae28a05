/* Admission: the one place where load is held back or refused, before the log. No thread waits here. Writes that may
 * not go yet wait for their turn (turns.h), and a task admits them as memory is freed and the pace (pace.c) allows.
 *
 * A write keeps its memory until the log, and other servers, have it, which may take long. So a tablet may fill only
 * half of the room that the others leave, and its further writes hold up no other tablet's. */
#include "node/internal.h"
#include "replica/fence.h"

enum { TICK_MS = 10 }; /* While any write waits: for deadlines, and for memory that is freed without notice. */
enum { FULL_MICROS = TICK_MS * 1000 };

typedef enum { GO, WAIT_FOR_APPLY, WAIT_FOR_FLUSH, REFUSE } verdict;

void ny_admission_init(ny_admission *admission) {
    ny_turns_init(&admission->waiting);
    TAILQ_INIT(&admission->held);
    TAILQ_INIT(&admission->turned_away);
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

static ny_slot *slot_of(const ny_node_write *write) {
    return ny_slot_find_locked(write->node, write->table->tablet_ids[write->tablet]);
}

static bool fits_half(const ny_node *node, size_t own_bytes, size_t bytes) {
    return own_bytes == 0 || own_bytes + node->admission.in_flight_bytes + 2 * bytes <= node->plan.in_flight_bytes;
}

static bool fits_share(const ny_slot *slot, const ny_node_write *write) {
    const ny_node *node = slot->node;
    size_t own = slot->in_flight_bytes, bytes = write->needed_bytes;
    uint64_t own_max = node->tuning.tablet_in_flight_bytes;
    /* Likewise the tablets of one log together, whose disk may hang. */
    if (node->env.log_count > 1 && slot->place.log && !fits_half(node, slot->place.log->admitted_bytes, bytes))
        return false;
    if (own == 0) return true;
    if (own_max != 0 && own + bytes > own_max) return false;
    bool is_embedded = write->give_up_micros == 0 && ny_replica_is_sole_voter(slot->replica);
    return is_embedded || fits_half(node, own, bytes);
}

/* As far as its own tablet goes. One that is gone refuses it. Without a deadline, there is none for a pace to keep. */
static bool may_go(const ny_node_write *write, void *now) {
    const ny_slot *slot = slot_of(write);
    if (!slot) return true;
    if (slot->is_fenced || ny_replica_holds_writes(slot->replica)) return false;
    if (NY_PLANTED("one_tablet_takes_all")) return true;
    if (!fits_share(slot, write)) return false;
    return write->give_up_micros == 0 || ny_pace_allows_locked(slot, write->needed_bytes, *(const uint64_t *)now);
}

static void set_too_slow(ny_status *status) {
    ny_status_set(status, NY_SERVICE_UNAVAILABLE, "writes arrive faster than they can be stored; try again");
}

/* For the write whose turn it is. With GO it has its memory and its slot. */
static verdict try_to_admit(ny_node_write *write, uint64_t now, ny_status *status) {
    ny_node *node = write->node;
    verdict outcome = judge(node, write->needed_bytes, status);
    node->is_short_of_memory = outcome == WAIT_FOR_FLUSH;
    if (node->is_short_of_memory) ny_upkeep_plan_locked(node);
    if (outcome != GO) return outcome;
    write->slot = slot_of(write);
    if (write->slot && write->give_up_micros != 0) ny_pace_spend_locked(write->slot, write->needed_bytes, now);
    write->admitted_bytes = write->needed_bytes;
    node->admission.in_flight_bytes += write->admitted_bytes;
    if (!write->slot) return GO;
    write->slot->user_count++;
    write->slot->in_flight_bytes += write->admitted_bytes;
    if (write->slot->place.log) write->slot->place.log->admitted_bytes += write->admitted_bytes;
    return GO;
}

/* A write that is stored after its client has given up has used the disk for nothing. So while others wait behind it,
 * one that may not make it gives way. */
static bool is_too_late(const ny_node_write *write, uint64_t now) {
    if (write->give_up_micros == 0) return false;
    const ny_slot *slot = TAILQ_NEXT(write, link) ? slot_of(write) : NULL;
    return now + (slot ? ny_pace_flight_micros_locked(slot, now) : 0) >= write->give_up_micros;
}

static verdict take_turn(ny_node_write *write, uint64_t now, ny_status *status) {
    ny_turns *waiting = &write->node->admission.waiting;
    verdict outcome = REFUSE;
    if (is_too_late(write, now)) set_too_slow(status);
    else outcome = try_to_admit(write, now, status);
    if (outcome == GO) ny_turns_take(waiting, write);
    else if (outcome == REFUSE) ny_turns_remove(waiting, write);
    return outcome;
}

static void refuse_all(ny_node_writes *writes) {
    if (TAILQ_EMPTY(writes)) return;
    ny_status status;
    set_too_slow(&status);
    for (ny_node_write *write = TAILQ_FIRST(writes), *next = NULL; write; write = next) {
        next = TAILQ_NEXT(write, link);
        ny_write_refuse(write, &status);
    }
}

/* A client that is refused backs off for longer each time, soon for longer than the wait would be. So a write for which
 * there is no room only loses its body, and its client is told when a retry will find some. */
static void turn_away_excess(ny_admission *admission, ny_node_writes *refused) {
    ny_node_writes excess = TAILQ_HEAD_INITIALIZER(excess);
    ny_turns_shed_excess(&admission->waiting, &excess);
    size_t count_max = NY_PLANTED("refuse_at_once") ? 0 : admission->waiting.bytes_max / 8 / NY_WAITING_CALL_BYTES;
    for (ny_node_write *write = TAILQ_FIRST(&excess), *next = NULL; write; write = next) {
        next = TAILQ_NEXT(write, link);
        ny_buffer_free(&write->proposal.body);
        bool has_place = admission->turned_away_count < count_max;
        admission->turned_away_count += has_place;
        TAILQ_INSERT_TAIL(has_place ? &admission->turned_away : refused, write, link);
    }
}

static void call_back(ny_admission *admission, ny_node_write *write, ny_node_writes *refused) {
    TAILQ_REMOVE(&admission->turned_away, write, link);
    admission->turned_away_count--;
    TAILQ_INSERT_TAIL(refused, write, link);
}

static void take_overdue(ny_admission *admission, uint64_t now, ny_node_writes *refused) {
    ny_turns_shed_overdue(&admission->waiting, now, refused);
    bool has_room = admission->waiting.held_bytes < admission->waiting.bytes_max / 4;
    for (ny_node_write *write = TAILQ_FIRST(&admission->turned_away), *next = NULL; write; write = next) {
        next = TAILQ_NEXT(write, link);
        if (has_room || now >= write->give_up_micros) call_back(admission, write, refused);
    }
}

static void admit_waiting(void *context) {
    ny_node *node = context;
    ny_mutex_lock(&node->mutex);
    for (;;) {
        ny_status status;
        uint64_t now = ny_os_monotonic_micros(node->os);
        ny_node_write *next = ny_turns_peek(&node->admission.waiting, may_go, &now);
        if (!next) node->is_short_of_memory = false;
        verdict outcome = next ? take_turn(next, now, &status) : WAIT_FOR_APPLY;
        if (outcome != GO && outcome != REFUSE) break;
        ny_node_writes refused = TAILQ_HEAD_INITIALIZER(refused);
        ny_node_write *longest_away = TAILQ_FIRST(&node->admission.turned_away);
        if (longest_away) call_back(&node->admission, longest_away, &refused);
        ny_mutex_unlock(&node->mutex);
        refuse_all(&refused);
        if (outcome == GO) ny_write_propose(next);
        else ny_write_refuse(next, &status);
        ny_mutex_lock(&node->mutex);
    }
    node->admission.is_admitting = false;
    ny_mutex_unlock(&node->mutex);
}

void ny_admission_wake_locked(ny_node *node) {
    if (node->admission.is_admitting || ny_turns_is_empty(&node->admission.waiting)) return;
    node->admission.is_admitting = true;
    ny_pool_post(node->env.workers, admit_waiting, node);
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
    if (ny_turns_is_empty(&admission->waiting)) node->is_short_of_memory = false;
    resume_held(admission, now);
    ny_admission_wake_locked(node);
    admission->is_ticking =
        !ny_turns_is_empty(&admission->waiting) || !TAILQ_EMPTY(&admission->held) || admission->turned_away_count > 0;
    if (admission->is_ticking) ny_timer_start(admission->timer, TICK_MS);
    ny_mutex_unlock(&node->mutex);
    refuse_all(&overdue);
}

static void start_ticking(ny_node *node) {
    ny_admission *admission = &node->admission;
    if (admission->is_ticking) return;
    admission->is_ticking = true;
    if (!admission->timer) admission->timer = ny_timer_create(node->timer_loop, on_tick, node);
    ny_timer_start(admission->timer, TICK_MS);
}

/* The only write of a tablet whose turn it is need not wait for the task. */
static verdict join_waiting(ny_node_write *write, uint64_t now, ny_node_writes *refused, ny_status *status) {
    ny_node *node = write->node;
    ny_turns *waiting = &node->admission.waiting;
    bool has_company = !ny_turns_is_empty(waiting);
    ny_turns_add(waiting, &write->table->tablet_ids[write->tablet], write);
    bool is_alone = TAILQ_FIRST(&write->lane->writes) == write && !TAILQ_NEXT(write, link);
    if (has_company && is_alone && ny_turns_peek(waiting, may_go, &now) == write) {
        verdict outcome = take_turn(write, now, status);
        if (outcome == GO || outcome == REFUSE) return outcome;
    } else if (has_company && is_alone) {
        ny_admission_wake_locked(node);
    }
    ny_write_begin_wait(write, now);
    turn_away_excess(&node->admission, refused);
    start_ticking(node);
    return WAIT_FOR_APPLY;
}

void ny_admission_enter(ny_node_write *write) {
    ny_node *node = write->node;
    ny_status status;
    ny_node_writes refused = TAILQ_HEAD_INITIALIZER(refused);
    write->needed_bytes = NY_MAX(write->proposal.body.size, write->applied_bytes) + sizeof *write;
    ny_mutex_lock(&node->mutex);
    uint64_t now = ny_os_monotonic_micros(node->os);
    node->does_upkeep = true;
    bool is_first = ny_turns_is_empty(&node->admission.waiting) && may_go(write, &now);
    verdict outcome = is_first ? try_to_admit(write, now, &status) : WAIT_FOR_APPLY;
    if (outcome != GO && outcome != REFUSE) outcome = join_waiting(write, now, &refused, &status);
    ny_mutex_unlock(&node->mutex);
    if (outcome == GO) ny_write_propose(write);
    else if (outcome == REFUSE) ny_write_refuse(write, &status);
    refuse_all(&refused);
}

void ny_admission_leave(ny_node_write *write) {
    ny_node *node = write->node;
    ny_mutex_lock(&node->mutex);
    node->admission.in_flight_bytes -= write->admitted_bytes;
    if (write->slot) {
        write->slot->in_flight_bytes -= write->admitted_bytes;
        if (write->slot->place.log) write->slot->place.log->admitted_bytes -= write->admitted_bytes;
        if (write->admitted_bytes > 0 && !write->failure)
            ny_pace_note_finished_locked(write->slot, write->admitted_bytes, ny_os_monotonic_micros(node->os));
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
