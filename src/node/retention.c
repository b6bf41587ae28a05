/* When history expires. */
#include "catalog/tags.h"
#include "node/internal.h"

#define MICROS_PER_SECOND INT64_C(1000000)
#define SAMPLE_MICROS (60 * MICROS_PER_SECOND)

ny_retention ny_retention_of_table(const ny_table *table) {
    ny_table_settings settings = table->settings;
    uint32_t tablet_count = NY_MAX(table->partitioning.tablet_count, 1); /* They share the cap evenly. */
    int64_t age_sec = NY_MIN(settings.history_max_age_sec, INT64_MAX / 2 / MICROS_PER_SECOND);
    uint64_t bytes_max =
        settings.history_max_bytes < 0 ? UINT64_MAX : (uint64_t)settings.history_max_bytes / tablet_count;
    uint64_t usual_held_bytes = settings.history_max_bytes < 0 ? NY_HOLD_BYTES_DEFAULT : bytes_max;
    return (ny_retention){
        .age_micros = age_sec < 0 ? -1 : age_sec * MICROS_PER_SECOND,
        .bytes_max = bytes_max,
        .held_from = NY_PLANTED("ignore_holds") ? NY_TIMESTAMP_MAX : ny_table_held_from(table),
        .tagged_from = NY_PLANTED("ignore_tags") ? NY_TIMESTAMP_MAX : ny_table_tagged_from(table),
        .held_bytes_max = settings.hold_max_bytes < 0 ? usual_held_bytes : (uint64_t)settings.hold_max_bytes,
        .marker_age_micros = settings.remember_deletes_sec * MICROS_PER_SECOND,
        .may_merge = !settings.disable_compaction,
    };
}

ny_retention ny_retention_of_catalog(void) {
    return (ny_retention){.age_micros = NY_HISTORY_AGE_MICROS_DEFAULT,
                          .bytes_max = NY_MIB,
                          .held_from = NY_TIMESTAMP_MAX,
                          .tagged_from = NY_TIMESTAMP_MAX,
                          .may_merge = true};
}

void ny_history_clock_start(ny_node *node) {
    uint64_t now = ny_os_monotonic_micros(node->os);
    ny_timestamp snapshot = ny_node_snapshot(node);
    node->history_clock = (ny_history_clock){
        .opened_wall_micros = ny_os_wall_micros(node->os),
        .last_used_wall_micros = ny_timestamp_micros(snapshot),
        .opened_micros = now,
        .sampled_micros = now,
        .sampled = snapshot,
        .settled = snapshot,
    };
}

void ny_history_clock_tick_locked(ny_node *node) {
    ny_history_clock *clock = &node->history_clock;
    uint64_t now = ny_os_monotonic_micros(node->os);
    if (now - clock->sampled_micros < SAMPLE_MICROS) return;
    clock->sampled_micros = now;
    clock->settled = clock->sampled;
    clock->sampled = ny_node_snapshot(node);
}

/* The wall clock, less any jump ahead that it has made while the node was open. A jump before that cannot be told from
 * time passing, so a short process, unless asked, goes by the time of the last write before it. */
int64_t ny_node_trusted_micros(const ny_node *node, bool is_asked) {
    const ny_history_clock *clock = &node->history_clock;
    int64_t wall = ny_os_wall_micros(node->os);
    if (NY_PLANTED("expire_by_wall_clock")) return wall;
    int64_t start = clock->opened_wall_micros;
    if (!is_asked && !node->has_settled) start = NY_MIN(start, clock->last_used_wall_micros);
    return NY_MIN(wall, start + (int64_t)(ny_os_monotonic_micros(node->os) - clock->opened_micros));
}

int64_t ny_trusted_micros_locked(const ny_node *node, bool is_asked) {
    return ny_node_trusted_micros(node, is_asked);
}

int64_t ny_node_steady_micros(const ny_node *node) {
    return ny_node_trusted_micros(node, true);
}

/* The present stays readable however old the last write is. Background work also spares the snapshots handed out in
 * the last minute, whose scans may not have opened yet. */
static ny_timestamp highest_horizon(ny_node *node, bool is_asked) {
    return is_asked ? ny_node_snapshot(node) : node->history_clock.settled;
}

int64_t ny_history_age_micros_locked(const ny_slot *slot) {
    return slot->retention.age_micros < 0 ? slot->node->tuning.history_age_micros : slot->retention.age_micros;
}

ny_timestamp ny_horizon_by_age_locked(const ny_slot *slot, bool is_asked) {
    ny_timestamp by_age =
        ny_timestamp_from_micros(ny_node_trusted_micros(slot->node, is_asked) - ny_history_age_micros_locked(slot));
    return NY_MIN(by_age, highest_horizon(slot->node, is_asked));
}

ny_timestamp ny_oldest_promised_locked(const ny_slot *slot) {
    ny_timestamp by_age =
        ny_timestamp_from_micros(ny_node_trusted_micros(slot->node, true) - ny_history_age_micros_locked(slot));
    /* Without its definition, a slot's retention is all zeros. */
    return slot->table ? NY_MIN(by_age, NY_MIN(slot->retention.held_from, slot->retention.tagged_from)) : by_age;
}

/* The highest horizon that the consumers allow. Past their cap they lose the oldest history, and no more. */
static ny_timestamp horizon_allowed(const ny_slot *slot, const ny_tablet_stats *stats) {
    const ny_retention *retention = &slot->retention;
    if (retention->held_from == NY_TIMESTAMP_MAX || stats->history_bytes <= retention->held_bytes_max)
        return retention->held_from;
    ny_timestamp by_cap = ny_tablet_horizon_for_cap(ny_replica_tablet(slot->replica), retention->held_bytes_max);
    return NY_MAX(retention->held_from, by_cap);
}

ny_timestamp ny_horizon_due_locked(const ny_slot *slot, const ny_tablet_stats *stats) {
    /* Without its table's definition, a replica does not know what to keep. */
    if (!ny_slot_leads(slot) || (!slot->table && !ny_id_equal(&slot->id, &ny_catalog_id))) return 0;
    /* Nor with an old one: a hold that the log has announced may be missing from it. */
    if (slot->table && ny_replica_schema_version(slot->replica) > slot->table->schema->version) return 0;
    ny_timestamp due = 0, allowed = NY_MIN(horizon_allowed(slot, stats), slot->retention.tagged_from);
    if (slot->wants_compaction) {
        /* A horizon from before the table would free nothing, and only fail the reads that start earlier. */
        ny_timestamp created = slot->table ? ny_timestamp_from_micros(slot->table->created_micros) : 0;
        bool is_needless = slot->compact_horizon <= created && slot->compact_horizon <= stats->oldest_history;
        due = is_needless ? 0 : NY_MIN(slot->compact_horizon, allowed);
    } else if (stats->oldest_history != NY_TIMESTAMP_MAX) {
        /* In steps of a sixteenth of the age, since each costs a flush. While expired history waits to be removed,
         * a short age must not keep the tablet busy with horizons. */
        ny_timestamp by_age = NY_MIN(ny_horizon_by_age_locked(slot, false), allowed);
        int64_t step_micros = ny_history_age_micros_locked(slot) / 16;
        if (stats->horizon > stats->oldest_history) step_micros = NY_MAX(step_micros, MICROS_PER_SECOND);
        bool is_a_step = ny_timestamp_micros(by_age) - ny_timestamp_micros(stats->horizon) > step_micros;
        if (is_a_step && by_age > stats->oldest_history && !slot->has_expired_at_close) due = by_age;
    }
    if (stats->history_bytes > slot->retention.bytes_max) {
        ny_timestamp by_cap = ny_tablet_horizon_for_cap(ny_replica_tablet(slot->replica), slot->retention.bytes_max);
        if (allowed < by_cap) by_cap = allowed > stats->oldest_history ? allowed : 0;
        due = NY_MAX(due, NY_MIN(by_cap, highest_horizon(slot->node, slot->wants_compaction)));
    }
    due = NY_MIN(due, stats->checked_from); /* Or an open transaction could not tell that it has no conflict. */
    return due > stats->horizon ? due : 0;
}

ny_timestamp ny_forgetting_by_age_locked(const ny_slot *slot, bool is_asked) {
    int64_t micros = ny_node_trusted_micros(slot->node, is_asked) - slot->retention.marker_age_micros;
    return NY_MIN(ny_timestamp_from_micros(NY_MAX(micros, 0)), highest_horizon(slot->node, is_asked));
}

ny_timestamp ny_forgetting_due_locked(const ny_slot *slot, const ny_tablet_stats *stats) {
    if (stats->oldest_marker == NY_TIMESTAMP_MAX || !ny_slot_leads(slot) || !slot->table) return 0;
    if (slot->wants_compaction)
        return slot->compact_forgets_below > stats->oldest_marker ? slot->compact_forgets_below : 0;
    ny_timestamp due = ny_forgetting_by_age_locked(slot, false);
    int64_t overdue_micros = ny_timestamp_micros(due) - ny_timestamp_micros(stats->oldest_marker);
    return overdue_micros > slot->retention.marker_age_micros / 16 && !slot->has_expired_at_close ? due : 0;
}
