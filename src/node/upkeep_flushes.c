/* Which tablets must be flushed. */
#include "node/upkeep.h"

enum {
    CLOSE_FLUSHES_MAX = 256,
    /* A tail below both is cheaper to replay at every start than to keep in a file of its own. */
    TAIL_BYTES_MAX = 256 << 10,
    TAIL_ENTRIES_MAX = 256,
    /* Replayed into a large tablet, each row reads a page. So at close that keeps only a part of such a tail. */
    LARGE_TABLET_BYTES = 4 << 20,
    LARGE_TAIL_BYTES_MAX = TAIL_BYTES_MAX / 16,
    TAILS_BYTES_MAX = 768 << 10, /* Of all tablets, at close: little enough for the log to move to a small file. */
    ENTRY_OVERHEAD_BYTES = 64,
    BODY_BYTES_MIN = 32, /* Of a write. */
};

static bool is_dirty(const ny_candidate *tablet) {
    return tablet->stats.applied.index > tablet->stats.flushed.index;
}

static bool holds_log(const ny_wal_groups *holders, const ny_slot *slot) {
    return ny_groups_contain(holders, slot->self.raft_id);
}

/* Whether the log keeps entries that the tablet has flushed, for a member that lacks them. */
static bool keeps_flushed_log(const ny_candidate *tablet, const ny_wal_group_state *log) {
    return log->entry_count > 0 && log->first_index <= tablet->stats.flushed.index;
}

/* No-ops do not count: a reader should not cause flushes. */
static bool has_long_tail(ny_candidate *tablet) {
    ny_wal_group_state log = ny_wal_get_group(tablet->slot->place.log->wal, tablet->slot->self.raft_id);
    uint64_t entry_count = tablet->stats.applied.index - tablet->stats.flushed.index;
    uint64_t body_bytes = log.payload_bytes - NY_MIN(log.payload_bytes, log.entry_count * sizeof(ny_entry_head));
    if (keeps_flushed_log(tablet, &log)) body_bytes = NY_MIN(body_bytes, tablet->stats.memory_bytes);
    tablet->tail_bytes = body_bytes + entry_count * (sizeof(ny_entry_head) + ENTRY_OVERHEAD_BYTES);
    const ny_node *node = tablet->slot->node;
    bool is_dear =
        node->is_closing && node->slots.count <= CLOSE_FLUSHES_MAX && tablet->stats.disk_bytes >= LARGE_TABLET_BYTES;
    return body_bytes > (is_dear ? LARGE_TAIL_BYTES_MAX : TAIL_BYTES_MAX) ||
           NY_MIN(entry_count, body_bytes / BODY_BYTES_MIN) > TAIL_ENTRIES_MAX;
}

static bool is_past_tuned_limits(const ny_candidate *tablet, uint64_t now) {
    const ny_node_tuning *tuning = &tablet->slot->node->tuning;
    if (tablet->stats.memory_bytes == 0) return false;
    return tablet->stats.memory_bytes >= tuning->flush_bytes ||
           now + 1 - tablet->slot->dirty_since >= tuning->flush_age_micros;
}

/* The reasons to flush that lie in one tablet: its size, its age, a wish, or the log that it holds. */
static bool has_own_reason_to_flush(ny_candidate *tablet, bool is_in_the_way, uint64_t now) {
    ny_slot *slot = tablet->slot;
    const ny_node *node = slot->node;
    if (slot->dirty_since == 0) slot->dirty_since = now + 1;
    if (tablet->stats.memory_bytes >= node->plan.flush_bytes) return true;
    if (is_past_tuned_limits(tablet, now)) return true;
    if (tablet->stats.flushed.index < slot->flush_through || is_in_the_way) return true;
    if (!node->is_closing && now < slot->dirty_since + NY_SETTLE_MICROS) return false;
    return has_long_tail(tablet);
}

/* A member that lags so far that the log is full must take a copy. Returns whether a flush is needed instead. */
static bool make_way_in_log(const ny_candidate *tablet) {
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
static void follow_horizon(const ny_candidate *tablet) {
    ny_slot *slot = tablet->slot;
    if (tablet->stats.horizon <= slot->seen_horizon && tablet->stats.forgotten_below <= slot->seen_forgotten_below)
        return;
    slot->seen_horizon = tablet->stats.horizon;
    slot->seen_forgotten_below = tablet->stats.forgotten_below;
    slot->flush_through = NY_MAX(slot->flush_through, tablet->stats.applied.index);
}

/* The log shrinks only by flushes, so they must come while the disk still has room for them. */
uint64_t ny_upkeep_unflushed_bytes_max(const ny_node *node, uint64_t free_bytes) {
    return NY_MIN(node->plan.memtable_bytes / 3 * 2, NY_MAX(free_bytes / 4, TAIL_BYTES_MAX));
}

void ny_upkeep_list_log_holders(const ny_node *node, ny_wal_groups *holders) {
    for (size_t i = 0; i < node->env.log_count; i++) {
        const ny_shared_log *log = &node->env.logs[i];
        uint64_t room_bytes = NY_MAX(ny_root_free_bytes(log->root) / 2, TAILS_BYTES_MAX);
        if (ny_root_get_state(log->root) != NY_ROOT_FAILED)
            ny_wal_list_holders(log->wal, NY_MIN(node->plan.log_bytes, room_bytes), holders);
    }
    ny_groups_sort(holders);
}

void ny_upkeep_mark_own_flush(ny_candidate *tablet, const ny_wal_groups *holders, uint64_t now) {
    const ny_slot *slot = tablet->slot;
    follow_horizon(tablet);
    bool is_in_the_way = holds_log(holders, slot) && make_way_in_log(tablet);
    tablet->must_flush = slot->has_bad_manifest || tablet->stats.wants_flush ||
                         (is_dirty(tablet) && has_own_reason_to_flush(tablet, is_in_the_way, now));
}

static int by_memory_descending(const void *left, const void *right) {
    const ny_candidate *a = left, *b = right;
    if (a->stats.memory_bytes != b->stats.memory_bytes) return a->stats.memory_bytes < b->stats.memory_bytes ? 1 : -1;
    return strcmp(a->slot->id.text, b->slot->id.text);
}

/* Leaves unmarked only the smallest tablets of each data root, as many as it surely has room for. */
static void add_reasons_of_roots(const ny_node *node, ny_candidates *largest_first) {
    uint64_t kept_bytes[NY_ROOTS_MAX] = {0};
    for (size_t i = largest_first->count; i-- > 0;) {
        ny_candidate *tablet = &largest_first->items[i];
        const ny_root *root = tablet->slot->place.data;
        if (tablet->must_flush || !is_dirty(tablet)) continue;
        kept_bytes[ny_root_number(root)] += tablet->stats.memory_bytes;
        tablet->must_flush =
            kept_bytes[ny_root_number(root)] > ny_upkeep_unflushed_bytes_max(node, ny_root_free_bytes(root));
    }
}

/* Marks the largest tablets for flushing until what remains, in memory and in the log, is little enough. */
static void add_shared_reasons_to_flush(const ny_node *node, ny_candidates *largest_first) {
    uint64_t memory_bytes_max = ny_upkeep_unflushed_bytes_max(node, UINT64_MAX);
    bool is_flushing = node->flushing_count > 0;
    /* A server starts seldom, and replays many small tails far sooner than it could flush them. */
    bool shortens_log = node->is_closing && !(node->server.peers && node->slots.count > CLOSE_FLUSHES_MAX);
    uint64_t memory_bytes = 0, tail_bytes = 0;
    for (size_t i = 0; i < largest_first->count; i++) {
        const ny_candidate *tablet = &largest_first->items[i];
        is_flushing |= tablet->must_flush;
        if (tablet->must_flush || !is_dirty(tablet)) continue;
        memory_bytes += tablet->stats.memory_bytes;
        tail_bytes += tablet->tail_bytes;
    }
    for (size_t i = 0; i < largest_first->count; i++) {
        ny_candidate *tablet = &largest_first->items[i];
        if (tablet->must_flush || !is_dirty(tablet)) continue;
        bool writers_wait = node->is_short_of_memory && !is_flushing;
        bool log_is_long = shortens_log && tail_bytes > TAILS_BYTES_MAX;
        if (memory_bytes <= memory_bytes_max && !writers_wait && !log_is_long) return;
        tablet->must_flush = is_flushing = true;
        memory_bytes -= tablet->stats.memory_bytes;
        tail_bytes -= tablet->tail_bytes;
    }
}

void ny_upkeep_mark_shared_flushes(const ny_node *node, ny_candidates *all) {
    if (all->count > 1) qsort(all->items, all->count, sizeof *all->items, by_memory_descending);
    add_reasons_of_roots(node, all);
    add_shared_reasons_to_flush(node, all);
}
