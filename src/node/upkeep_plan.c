/* Decides which tablet flushes, expires history or merges next. A tablet takes one step at a time.
 *
 * Only the listed tablets are looked at: those to which something has happened, and a few more at each tick, in turn,
 * for the steps that time alone calls for. All are listed when memory or the log is full, and at the close. */
#include "node/upkeep.h"
#include "replica/fence.h"

enum { LISTED_MERGES_MAX = 16 }; /* Of those that can wait. More are put off, as each is looked at after every step. */

void ny_upkeep_list_locked(ny_slot *slot) {
    if (!slot->is_listed) NY_PUSH(slot->node->listed, slot);
    slot->is_listed = true;
}

void ny_upkeep_list_next(ny_node *node, size_t count) {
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

/* Empties the list, and gives those of its tablets that could take a step now. */
static void gather(ny_node *node, uint64_t free_bytes, ny_candidates *all) {
    uint64_t now = ny_os_monotonic_micros(node->os);
    ny_wal_groups holders = {0};
    ny_upkeep_list_log_holders(node, &holders);
    if (holders.count > 0 || node->is_closing || node->is_short_of_memory ||
        atomic_load(&node->memtables.used_bytes) > ny_upkeep_unflushed_bytes_max(node, free_bytes))
        ny_upkeep_list_next(node, SIZE_MAX);
    take_up_put_off(node);
    for (size_t i = 0; i < node->listed.count; i++) {
        ny_slot *slot = node->listed.items[i];
        ny_status ignored;
        slot->is_listed = false;
        if (slot->running != NY_STEP_NONE || slot->is_fenced || ny_upkeep_is_resting(slot, true)) continue;
        if (ny_replica_health(slot->replica, &ignored) != NY_OK) continue;
        ny_candidate tablet = {.slot = slot, .stats = ny_tablet_get_stats(ny_replica_tablet(slot->replica))};
        ny_upkeep_mark_own_flush(&tablet, &holders, now);
        NY_PUSH(*all, tablet);
    }
    node->listed.count = 0;
    free(holders.items);
}

static void choose(ny_candidate *tablet, ny_upkeep_step step, ny_upkeep_urgency why) {
    tablet->step = step;
    tablet->urgency = why;
}

static bool find_expiry(ny_candidate *tablet) {
    if (tablet->stats.fenced_at || ny_replica_holds_writes(tablet->slot->replica)) return false;
    tablet->horizon = ny_horizon_due_locked(tablet->slot, &tablet->stats);
    tablet->expiry = tablet->horizon ? NY_ENTRY_HORIZON : NY_ENTRY_FORGET;
    if (!tablet->horizon) tablet->horizon = ny_forgetting_due_locked(tablet->slot, &tablet->stats);
    return tablet->horizon != 0;
}

static void choose_step(ny_candidate *tablet) {
    const ny_slot *slot = tablet->slot;
    const ny_node *node = slot->node;
    bool may_tidy = node->does_upkeep && !ny_upkeep_is_resting(slot, false);
    bool may_merge = may_tidy && slot->may_need_upkeep && slot->retention.may_merge && !slot->has_given_up_at_close;
    bool has_files = tablet->stats.disk_bytes > 0;
    bool has_time = !node->is_closing || ny_os_monotonic_micros(node->os) < node->close_deadline_micros;
    bool is_overdue = NY_MAX(tablet->stats.overlap, tablet->stats.staged_overlap / 2) > NY_OVERLAP_OVERDUE &&
                      !tablet->stats.wants_flush;

    if (may_merge && slot->is_owed_upkeep && is_overdue) choose(tablet, NY_STEP_UPKEEP, NY_UPKEEP_OVERDUE_MERGE);
    else if (tablet->must_flush) choose(tablet, NY_STEP_FLUSH, NY_UPKEEP_FLUSH_DUE);
    else if (may_tidy && has_time && find_expiry(tablet)) choose(tablet, NY_STEP_EXPIRE, NY_UPKEEP_EXPIRED);
    else if (slot->wants_compaction) choose(tablet, NY_STEP_COMPACT, NY_UPKEEP_ASKED_TO_COMPACT);
    else if (may_merge && has_files && has_time) choose(tablet, NY_STEP_UPKEEP, NY_UPKEEP_TIDY);
}

/* A horizon waits for other servers, not for a thread, so it keeps no job from starting. */
static bool has_room_for(const ny_node *node, const ny_candidate *tablet) {
    /* Merges that can wait leave a thread free for a flush. Other steps may queue for one, so that a node with
     * thousands of tablets does not look at all of them after every step. */
    size_t running_max = node->plan.job_count + node->slots.count / 16;
    if (tablet->step == NY_STEP_EXPIRE) return node->expiring_count < running_max;
    if (tablet->urgency == NY_UPKEEP_TIDY && !node->is_closing) running_max = node->plan.job_count - 1;
    return node->running_count - node->expiring_count < running_max;
}

void ny_upkeep_plan_locked(ny_node *node) {
    if (node->has_closed) return;
    uint64_t free_bytes = measure_roots(node);
    node->bytes_until_plan = NY_MIN(node->plan.flush_bytes, free_bytes) / 32;
    if (node->running_count - node->expiring_count >= node->plan.job_count) return;
    ny_candidates all = {0};
    gather(node, free_bytes, &all);
    ny_upkeep_mark_shared_flushes(node, &all);
    /* A short age limit cannot wait for a tablet's next turn. */
    bool flushes_soon = node->tuning.flush_age_micros < NY_SETTLE_MICROS;
    for (size_t i = 0; i < all.count; i++) {
        choose_step(&all.items[i]);
        if (flushes_soon && all.items[i].stats.memory_bytes > 0) ny_upkeep_list_locked(all.items[i].slot);
    }

    for (ny_upkeep_urgency level = NY_UPKEEP_OVERDUE_MERGE; level > NY_UPKEEP_IDLE; level--) {
        for (size_t i = 0; i < all.count; i++) {
            const ny_candidate *tablet = &all.items[i];
            if (tablet->urgency != level) continue;
            if (has_room_for(node, tablet)) ny_upkeep_start_step(tablet);
            else if (level == NY_UPKEEP_TIDY) put_off(tablet->slot);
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
