/* When upkeep looks for work besides after writes: at each tick, at the close, and when a user asks. */
#include "node/upkeep.h"

enum {
    TICK_MS = 500,
    SWEEP_SLOTS = 256, /* In a tick. */
    CLOSE_MICROS_MIN = 100 * 1000,
    CLOSE_GRACE_MICROS = 500 * 1000,
    CLOSE_MICROS_MAX = 10 * 1000 * 1000,
};

/* A merge can be far larger than the write that set it off. Unless it is overdue, a close does not wait long for it. */
static void cancel_late_merges(ny_node *node) {
    if (ny_os_monotonic_micros(node->os) < node->close_deadline_micros + CLOSE_GRACE_MICROS) return;
    for (size_t i = 0; i < node->slots.count; i++) {
        ny_slot *slot = node->slots.items[i];
        if (slot->running != NY_STEP_UPKEEP) continue;
        if (ny_tablet_get_stats(ny_replica_tablet(slot->replica)).overlap > NY_OVERLAP_OVERDUE) continue;
        slot->has_given_up_at_close = true;
        ny_replica_cancel_job(slot->replica);
    }
}

static void settle(ny_node *node) {
    if (node->has_settled || ny_os_monotonic_micros(node->os) - node->history_clock.opened_micros < NY_SETTLE_MICROS)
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
        ny_expiry_tick_locked(node);
        ny_upkeep_list_next(node, SWEEP_SLOTS);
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
    for (size_t i = 0; i < node->slots.count; i++) ny_upkeep_forget_failure(node->slots.items[i]);
    ny_upkeep_plan_locked(node);
    while (node->running_count + node->written_off_count > 0 || node->scrub.is_running)
        ny_condition_wait(&node->changed, &node->mutex);
    node->has_closed = true;
    ny_mutex_unlock(&node->mutex);
}

static void ask_for_maintenance(ny_slot *slot, bool compact) {
    ny_upkeep_forget_failure(slot);
    ny_upkeep_list_locked(slot);
    ny_tablet_stats stats = ny_tablet_get_stats(ny_replica_tablet(slot->replica));
    slot->flush_through = NY_MAX(slot->flush_through, stats.applied.index);
    if (!compact) return;
    slot->wants_compaction = true;
    slot->compact_horizon = ny_horizon_by_age_locked(slot, true);
    slot->compact_forgets_below = ny_forgetting_by_age_locked(slot, true);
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
    ny_code code = compact ? ny_expiry_run_now(node, table, status) : NY_OK;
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
