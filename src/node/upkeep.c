/* Decides which tablet flushes, expires history or merges next. A tablet takes one step at a time.
 *
 * Only the listed tablets are looked at: those to which something has happened, and a few more at each tick, in turn,
 * for the steps that time alone calls for. All are listed when memory or the log is full, and at the close. */
#include "node/internal.h"
#include "runtime/log.h"

enum {
    TICK_MS = 500,
    SWEEP_SLOTS = 256,      /* In a tick. */
    LISTED_MERGES_MAX = 16, /* Of those that can wait. More are put off, as each is looked at after every step. */
    SETTLE_MICROS = 60 * 1000 * 1000, /* A process, or a tail, this old is no longer treated as passing. */
    FLUSH_REST_MICROS = 1000 * 1000,
    UPKEEP_REST_MICROS = 30 * 1000 * 1000,
    TRIM_REST_FACTOR = 30,
    TRIM_REST_MICROS_MAX = 500 * 1000,
    CLOSE_FLUSHES_MAX = 256,
    CLOSE_MICROS_MIN = 100 * 1000,
    CLOSE_GRACE_MICROS = 500 * 1000,
    CLOSE_MICROS_MAX = 10 * 1000 * 1000,
    /* A tail below both is cheaper to replay at every start than to keep in a file of its own. */
    TAIL_BYTES_MAX = 256 << 10,
    TAIL_ENTRIES_MAX = 256,
    TAILS_BYTES_MAX = 768 << 10, /* Of all tablets, at close: little enough for the log to move to a small file. */
    ENTRY_OVERHEAD_BYTES = 64,
    BODY_BYTES_MIN = 32,  /* Of a write. */
    OVERLAP_OVERDUE = 12, /* Beyond this, merges take turns with flushes and so slow the writers. */
};

/* The reasons to take a step, least urgent first. */
typedef enum { IDLE, TIDY, EXPIRED, ASKED_TO_COMPACT, FLUSH_DUE, OVERDUE_MERGE } urgency;

typedef struct {
    ny_slot *slot;
    ny_tablet_stats stats;
    uint64_t tail_bytes;
    bool must_flush;
    ny_upkeep_step step;
    urgency urgency;
    ny_timestamp horizon;
} candidate;
typedef NY_ARRAY(candidate) candidates;

void ny_upkeep_list_locked(ny_slot *slot) {
    if (!slot->is_listed) NY_PUSH(slot->node->listed, slot);
    slot->is_listed = true;
}

static void list_next(ny_node *node, size_t count) {
    for (size_t left = NY_MIN(count, node->slots.count); left > 0; left--) {
        if (node->sweep_at >= node->slots.count) node->sweep_at = 0;
        ny_upkeep_list_locked(node->slots.items[node->sweep_at++]);
    }
}

static void put_off(ny_slot *slot) {
    ny_node *node = slot->node;
    if (node->listed.count < LISTED_MERGES_MAX) {
        ny_upkeep_list_locked(slot);
    } else if (!slot->is_put_off) {
        slot->is_put_off = true;
        NY_PUSH(node->put_off, slot->id);
    }
}

static void take_up_put_off(ny_node *node) {
    while (node->put_off.count > 0 && node->listed.count <= LISTED_MERGES_MAX) {
        ny_slot *slot = ny_slot_find_locked(node, node->put_off.items[--node->put_off.count]);
        if (!slot) continue;
        slot->is_put_off = false;
        ny_upkeep_list_locked(slot);
    }
}

static bool is_resting(const ny_slot *slot, bool from_flushing) {
    if (!slot->failure || (slot->failed_step == NY_STEP_FLUSH) < from_flushing) return false;
    return slot->node->is_closing || ny_os_monotonic_micros(slot->node->os) < slot->resting_until;
}

bool ny_slot_cannot_flush_locked(const ny_slot *slot) {
    return slot->running == NY_STEP_NONE && is_resting(slot, true);
}

static void forget_failure(ny_slot *slot) {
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
    forget_failure(slot);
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

static void start_step(const candidate *chosen) {
    ny_slot *slot = chosen->slot;
    slot->running = chosen->step;
    count_step(slot, 1);
    switch (chosen->step) {
    case NY_STEP_FLUSH: ny_replica_start_job(slot->replica, NY_JOB_FLUSH, on_step_done, slot); break;
    case NY_STEP_UPKEEP: ny_replica_start_job(slot->replica, NY_JOB_UPKEEP, on_step_done, slot); break;
    case NY_STEP_COMPACT: ny_replica_start_job(slot->replica, NY_JOB_COMPACT, on_step_done, slot); break;
    case NY_STEP_EXPIRE:
        slot->expiry = (ny_proposal){.kind = NY_ENTRY_HORIZON, .done = on_horizon_applied, .context = slot};
        slot->expiry.schema_version = slot->table ? slot->table->schema->version : UINT32_MAX;
        ny_put_u64(&slot->expiry.body, chosen->horizon);
        ny_pool_post(slot->node->env.job_threads, propose_horizon, slot);
        break;
    case NY_STEP_NONE: NY_ASSERT(false);
    }
}

static bool is_dirty(const candidate *tablet) {
    return tablet->stats.applied.index > tablet->stats.flushed.index;
}

static bool holds_log(const ny_wal_groups *holders, const ny_slot *slot) {
    return ny_groups_contain(holders, slot->self.raft_id);
}

/* Whether the log keeps entries that the tablet has flushed, for a member that lacks them. */
static bool keeps_flushed_log(const candidate *tablet, const ny_wal_group_state *log) {
    return log->entry_count > 0 && log->first_index <= tablet->stats.flushed.index;
}

/* No-ops do not count: a reader should not cause flushes. */
static bool has_long_tail(candidate *tablet) {
    ny_wal_group_state log = ny_wal_get_group(tablet->slot->place.log->wal, tablet->slot->self.raft_id);
    uint64_t entry_count = tablet->stats.applied.index - tablet->stats.flushed.index;
    uint64_t body_bytes = log.payload_bytes - NY_MIN(log.payload_bytes, log.entry_count * sizeof(ny_entry_head));
    if (keeps_flushed_log(tablet, &log)) body_bytes = NY_MIN(body_bytes, tablet->stats.memory_bytes);
    tablet->tail_bytes = body_bytes + entry_count * (sizeof(ny_entry_head) + ENTRY_OVERHEAD_BYTES);
    return body_bytes > TAIL_BYTES_MAX || NY_MIN(entry_count, body_bytes / BODY_BYTES_MIN) > TAIL_ENTRIES_MAX;
}

static bool is_past_tuned_limits(const candidate *tablet, uint64_t now) {
    const ny_node_tuning *tuning = &tablet->slot->node->tuning;
    if (tablet->stats.memory_bytes == 0) return false;
    return tablet->stats.memory_bytes >= tuning->flush_bytes ||
           now + 1 - tablet->slot->dirty_since >= tuning->flush_age_micros;
}

/* The reasons to flush that lie in one tablet: its size, its age, a wish, or the log that it holds. */
static bool has_own_reason_to_flush(candidate *tablet, bool is_in_the_way, uint64_t now) {
    ny_slot *slot = tablet->slot;
    const ny_node *node = slot->node;
    if (slot->dirty_since == 0) slot->dirty_since = now + 1;
    if (tablet->stats.memory_bytes >= node->plan.flush_bytes) return true;
    if (is_past_tuned_limits(tablet, now)) return true;
    if (tablet->stats.flushed.index < slot->flush_through || is_in_the_way) return true;
    if (!node->is_closing && now < slot->dirty_since + SETTLE_MICROS) return false;
    return has_long_tail(tablet);
}

/* A member that lags so far that the log is full must take a copy. Returns whether a flush is needed instead. */
static bool make_way_in_log(const candidate *tablet) {
    const ny_shared_log *shared = tablet->slot->place.log;
    ny_wal_group_state log = ny_wal_get_group(shared->wal, tablet->slot->self.raft_id);
    if (!keeps_flushed_log(tablet, &log) || NY_PLANTED("laggards_pin_log")) return true;
    const ny_memory_plan *plan = &tablet->slot->node->plan;
    uint64_t kept_bytes = ny_memory_kept_log_bytes(plan, log.payload_bytes / log.entry_count);
    if (ny_wal_has_rot(shared->wal) ||
        ny_wal_size_bytes(shared->wal) > NY_MIN(kept_bytes, ny_root_free_bytes(shared->root) / 2))
        ny_replica_release_log(tablet->slot->replica);
    return false;
}

/* Jobs go by the flushed horizon, which on a follower rises without a step of its own. */
static void follow_horizon(const candidate *tablet) {
    ny_slot *slot = tablet->slot;
    if (tablet->stats.horizon <= slot->seen_horizon) return;
    slot->seen_horizon = tablet->stats.horizon;
    slot->flush_through = NY_MAX(slot->flush_through, tablet->stats.applied.index);
}

/* The log shrinks only by flushes, so they must come while the disk still has room for them. */
static uint64_t unflushed_bytes_max(const ny_node *node, uint64_t free_bytes) {
    return NY_MIN(node->plan.memtable_bytes / 3 * 2, NY_MAX(free_bytes / 4, TAIL_BYTES_MAX));
}

/* Returns the least that any has. */
static uint64_t measure_roots(const ny_node *node) {
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < ny_disk_root_count(node->disk); i++) {
        ny_root *root = ny_disk_root(node->disk, i);
        uint64_t free_bytes = ny_root_get_state(root) == NY_ROOT_FAILED ? UINT64_MAX : ny_root_measure(root);
        least = NY_MIN(least, free_bytes);
    }
    return least;
}

static void list_log_holders(const ny_node *node, ny_wal_groups *holders) {
    for (size_t i = 0; i < node->env.log_count; i++) {
        const ny_shared_log *log = &node->env.logs[i];
        uint64_t room_bytes = NY_MAX(ny_root_free_bytes(log->root) / 2, TAILS_BYTES_MAX);
        if (ny_root_get_state(log->root) != NY_ROOT_FAILED)
            ny_wal_list_holders(log->wal, NY_MIN(node->plan.log_bytes, room_bytes), holders);
    }
    ny_groups_sort(holders);
}

/* Empties the list, and gives those of its tablets that could take a step now. */
static void gather(ny_node *node, uint64_t free_bytes, candidates *all) {
    uint64_t now = ny_os_monotonic_micros(node->os);
    ny_wal_groups holders = {0};
    list_log_holders(node, &holders);
    if (holders.count > 0 || node->is_closing || node->is_short_of_memory ||
        atomic_load(&node->memtables.used_bytes) > unflushed_bytes_max(node, free_bytes))
        list_next(node, SIZE_MAX);
    take_up_put_off(node);
    for (size_t i = 0; i < node->listed.count; i++) {
        ny_slot *slot = node->listed.items[i];
        ny_status ignored;
        slot->is_listed = false;
        if (slot->running != NY_STEP_NONE || slot->is_fenced || is_resting(slot, true)) continue;
        if (ny_replica_health(slot->replica, &ignored) != NY_OK) continue;
        candidate tablet = {.slot = slot, .stats = ny_tablet_get_stats(ny_replica_tablet(slot->replica))};
        follow_horizon(&tablet);
        bool is_in_the_way = holds_log(&holders, slot) && make_way_in_log(&tablet);
        tablet.must_flush =
            slot->has_bad_manifest || (is_dirty(&tablet) && has_own_reason_to_flush(&tablet, is_in_the_way, now));
        NY_PUSH(*all, tablet);
    }
    node->listed.count = 0;
    free(holders.items);
}

static int by_memory_descending(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (a->stats.memory_bytes != b->stats.memory_bytes) return a->stats.memory_bytes < b->stats.memory_bytes ? 1 : -1;
    return strcmp(a->slot->id.text, b->slot->id.text);
}

/* Leaves unmarked only the smallest tablets of each data root, as many as it surely has room for. */
static void add_reasons_of_roots(const ny_node *node, candidates *largest_first) {
    uint64_t kept_bytes[NY_ROOTS_MAX] = {0};
    for (size_t i = largest_first->count; i-- > 0;) {
        candidate *tablet = &largest_first->items[i];
        const ny_root *root = tablet->slot->place.data;
        if (tablet->must_flush || !is_dirty(tablet)) continue;
        kept_bytes[ny_root_number(root)] += tablet->stats.memory_bytes;
        tablet->must_flush = kept_bytes[ny_root_number(root)] > unflushed_bytes_max(node, ny_root_free_bytes(root));
    }
}

/* Marks the largest tablets for flushing until what remains, in memory and in the log, is little enough. */
static void add_shared_reasons_to_flush(const ny_node *node, candidates *largest_first) {
    uint64_t memory_bytes_max = unflushed_bytes_max(node, UINT64_MAX);
    bool is_flushing = node->flushing_count > 0;
    /* A server starts seldom, and replays many small tails far sooner than it could flush them. */
    bool shortens_log = node->is_closing && !(node->server.peers && node->slots.count > CLOSE_FLUSHES_MAX);
    uint64_t memory_bytes = 0, tail_bytes = 0;
    for (size_t i = 0; i < largest_first->count; i++) {
        const candidate *tablet = &largest_first->items[i];
        is_flushing |= tablet->must_flush;
        if (tablet->must_flush || !is_dirty(tablet)) continue;
        memory_bytes += tablet->stats.memory_bytes;
        tail_bytes += tablet->tail_bytes;
    }
    for (size_t i = 0; i < largest_first->count; i++) {
        candidate *tablet = &largest_first->items[i];
        if (tablet->must_flush || !is_dirty(tablet)) continue;
        bool writers_wait = node->is_short_of_memory && !is_flushing;
        bool log_is_long = shortens_log && tail_bytes > TAILS_BYTES_MAX;
        if (memory_bytes <= memory_bytes_max && !writers_wait && !log_is_long) return;
        tablet->must_flush = is_flushing = true;
        memory_bytes -= tablet->stats.memory_bytes;
        tail_bytes -= tablet->tail_bytes;
    }
}

static void choose(candidate *tablet, ny_upkeep_step step, urgency why) {
    tablet->step = step;
    tablet->urgency = why;
}

static void choose_step(candidate *tablet) {
    const ny_slot *slot = tablet->slot;
    const ny_node *node = slot->node;
    bool may_tidy = node->does_upkeep && !is_resting(slot, false);
    bool may_merge = may_tidy && slot->may_need_upkeep && slot->retention.may_merge && !slot->has_given_up_at_close;
    bool has_files = tablet->stats.disk_bytes > 0;
    bool has_time = !node->is_closing || ny_os_monotonic_micros(node->os) < node->close_deadline_micros;

    if (may_merge && slot->is_owed_upkeep && tablet->stats.overlap > OVERLAP_OVERDUE)
        choose(tablet, NY_STEP_UPKEEP, OVERDUE_MERGE);
    else if (tablet->must_flush) choose(tablet, NY_STEP_FLUSH, FLUSH_DUE);
    else if (may_tidy && has_time && (tablet->horizon = ny_horizon_due_locked(slot, &tablet->stats)) != 0)
        choose(tablet, NY_STEP_EXPIRE, EXPIRED);
    else if (slot->wants_compaction) choose(tablet, NY_STEP_COMPACT, ASKED_TO_COMPACT);
    else if (may_merge && has_files && has_time) choose(tablet, NY_STEP_UPKEEP, TIDY);
}

/* A horizon waits for other servers, not for a thread, so it keeps no job from starting. */
static bool has_room_for(const ny_node *node, const candidate *tablet) {
    /* Merges that can wait leave a thread free for a flush. Other steps may queue for one, so that a node with
     * thousands of tablets does not look at all of them after every step. */
    size_t running_max = node->plan.job_count + node->slots.count / 16;
    if (tablet->step == NY_STEP_EXPIRE) return node->expiring_count < running_max;
    if (tablet->urgency == TIDY && !node->is_closing) running_max = node->plan.job_count - 1;
    return node->running_count - node->expiring_count < running_max;
}

void ny_upkeep_plan_locked(ny_node *node) {
    if (node->has_closed) return;
    uint64_t free_bytes = measure_roots(node);
    node->bytes_until_plan = NY_MIN(node->plan.flush_bytes, free_bytes) / 32;
    if (node->running_count - node->expiring_count >= node->plan.job_count) return;
    candidates all = {0};
    gather(node, free_bytes, &all);
    if (all.count > 1) qsort(all.items, all.count, sizeof *all.items, by_memory_descending);
    add_reasons_of_roots(node, &all);
    add_shared_reasons_to_flush(node, &all);
    /* A short age limit cannot wait for a tablet's next turn. */
    bool flushes_soon = node->tuning.flush_age_micros < SETTLE_MICROS;
    for (size_t i = 0; i < all.count; i++) {
        choose_step(&all.items[i]);
        if (flushes_soon && all.items[i].stats.memory_bytes > 0) ny_upkeep_list_locked(all.items[i].slot);
    }

    for (urgency level = OVERDUE_MERGE; level > IDLE; level--) {
        for (size_t i = 0; i < all.count; i++) {
            const candidate *tablet = &all.items[i];
            if (tablet->urgency != level) continue;
            if (has_room_for(node, tablet)) start_step(tablet);
            else if (level == TIDY) put_off(tablet->slot);
            else ny_upkeep_list_locked(tablet->slot);
        }
    }
    free(all.items);
}

void ny_upkeep_retry_locked(ny_node *node) {
    for (size_t i = 0; i < node->slots.count; i++) {
        ny_slot *slot = node->slots.items[i];
        slot->resting_until = 0;
        if (slot->failure) ny_upkeep_list_locked(slot);
    }
    ny_upkeep_plan_locked(node);
}

/* A merge can be far larger than the write that set it off. Unless it is overdue, a close does not wait long for it. */
static void cancel_late_merges(ny_node *node) {
    if (ny_os_monotonic_micros(node->os) < node->close_deadline_micros + CLOSE_GRACE_MICROS) return;
    for (size_t i = 0; i < node->slots.count; i++) {
        ny_slot *slot = node->slots.items[i];
        if (slot->running != NY_STEP_UPKEEP) continue;
        if (ny_tablet_get_stats(ny_replica_tablet(slot->replica)).overlap > OVERLAP_OVERDUE) continue;
        slot->has_given_up_at_close = true;
        ny_replica_cancel_job(slot->replica);
    }
}

static void settle(ny_node *node) {
    if (node->has_settled || ny_os_monotonic_micros(node->os) - node->history_clock.opened_micros < SETTLE_MICROS)
        return;
    node->has_settled = node->does_upkeep = true;
    for (size_t i = 0; i < node->slots.count; i++) node->slots.items[i]->may_need_upkeep = true;
}

static void on_tick(void *context) {
    ny_node *node = context;
    ny_mutex_lock(&node->mutex);
    if (node->is_closing) {
        cancel_late_merges(node);
    } else {
        ny_history_clock_tick_locked(node);
        ny_roots_tick_locked(node, TICK_MS);
        ny_scrub_tick_locked(node);
        settle(node);
        list_next(node, SWEEP_SLOTS);
        ny_upkeep_plan_locked(node);
    }
    if (!node->is_closing || node->running_count > 0) ny_timer_start(node->timer, TICK_MS);
    ny_mutex_unlock(&node->mutex);
}

void ny_upkeep_start(ny_node *node) {
    node->tuning = (ny_node_tuning){UINT64_MAX, UINT64_MAX, .history_age_micros = NY_HISTORY_AGE_MICROS_DEFAULT};
    ny_history_clock_start(node);
    node->timer = ny_timer_create(node->timer_loop, on_tick, node);
    ny_timer_start(node->timer, TICK_MS);
}

void ny_upkeep_finish(ny_node *node) {
    ny_mutex_lock(&node->mutex);
    uint64_t now = ny_os_monotonic_micros(node->os);
    uint64_t allowance = CLOSE_MICROS_MIN + (now - node->history_clock.opened_micros) / 10;
    node->close_allowance_micros = NY_MIN(allowance, CLOSE_MICROS_MAX);
    node->close_deadline_micros = now + node->close_allowance_micros;
    node->history_clock.settled = ny_node_snapshot(node); /* No more scans will open. */
    node->is_closing = true;
    for (size_t i = 0; i < node->slots.count; i++) forget_failure(node->slots.items[i]);
    ny_upkeep_plan_locked(node);
    while (node->running_count + node->written_off_count > 0 || node->scrub.is_running)
        ny_condition_wait(&node->changed, &node->mutex);
    node->has_closed = true;
    ny_mutex_unlock(&node->mutex);
}

static void ask_for_maintenance(ny_slot *slot, bool compact) {
    forget_failure(slot);
    ny_upkeep_list_locked(slot);
    ny_tablet_stats stats = ny_tablet_get_stats(ny_replica_tablet(slot->replica));
    slot->flush_through = NY_MAX(slot->flush_through, stats.applied.index);
    if (!compact) return;
    slot->wants_compaction = true;
    slot->compact_horizon = ny_horizon_by_age_locked(slot, true);
}

/* The slot is looked up afresh after each wait, so that a drop need not wait for this. */
static ny_code await_maintenance(ny_node *node, ny_id id, bool compact, ny_status *status) {
    for (;; ny_condition_wait(&node->changed, &node->mutex)) {
        const ny_slot *slot = ny_slot_find_locked(node, id);
        if (!slot && node->is_member) return NY_OK;
        if (!slot) return ny_fail(status, NY_ABORTED, "tablet %s was dropped", id.text);
        ny_code code = ny_replica_health(slot->replica, status);
        if (code != NY_OK) return code;
        if (slot->failure && (compact || slot->failed_step == NY_STEP_FLUSH)) {
            *status = *slot->failure;
            return status->code;
        }
        bool is_flushed = ny_tablet_get_stats(ny_replica_tablet(slot->replica)).flushed.index >= slot->flush_through;
        if (is_flushed && !(compact && slot->wants_compaction)) return NY_OK;
    }
}

ny_code ny_node_maintain(ny_node *node, const ny_table *table, bool compact, ny_status *status) {
    uint32_t tablet_count = table->partitioning.tablet_count;
    ny_code code = NY_OK;
    for (uint32_t i = 0; i < tablet_count && code == NY_OK; i++) {
        if (node->is_member && !ny_node_holds_tablet(node, table, i)) continue;
        ny_slot *slot = NULL;
        code = ny_slot_acquire(node, ny_slot_id_of(table, i), &slot, status);
        if (code != NY_OK) break;
        code = ny_slot_await(slot, 0, status);
        ny_mutex_lock(&node->mutex);
        if (code == NY_OK) ask_for_maintenance(slot, compact);
        ny_slot_release_locked(slot);
        ny_mutex_unlock(&node->mutex);
    }
    ny_mutex_lock(&node->mutex);
    node->does_upkeep = true;
    ny_upkeep_plan_locked(node);
    for (uint32_t i = 0; i < tablet_count && code == NY_OK; i++)
        code = await_maintenance(node, ny_slot_id_of(table, i), compact, status);
    ny_mutex_unlock(&node->mutex);
    return code;
}
