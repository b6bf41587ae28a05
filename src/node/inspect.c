#include "node/inspect.h"

#include "node/scanner_state.h"

static void inspect_locked(const ny_slot *slot, ny_replica_details *out) {
    static const char *const jobs[] = {[NY_STEP_FLUSH] = "flush",
                                       [NY_STEP_EXPIRE] = "expire",
                                       [NY_STEP_UPKEEP] = "merge",
                                       [NY_STEP_COMPACT] = "compact"};
    out->table = slot->table ? ny_table_retain(slot->table) : NULL;
    out->number = slot->number;
    out->job = jobs[slot->running];
    out->is_damaged = slot->is_damaged;
    out->in_flight_bytes = slot->in_flight_bytes;
    out->stats = (ny_tablet_stats){0};
    if (ny_replica_health(slot->replica, &out->failure) != NY_OK) return;
    out->stats = ny_tablet_get_stats(ny_replica_tablet(slot->replica));
    if (slot->failure) out->failure = *slot->failure;
    else out->failure.code = NY_OK;
}

bool ny_node_inspect_replica(ny_node *node, const ny_id *tablet_id, ny_replica_details *out) {
    if (!ny_node_describe_replica(node, tablet_id, &out->report)) return false;
    ny_mutex_lock(&node->mutex);
    const ny_slot *slot = ny_slot_find_locked(node, *tablet_id);
    if (slot) inspect_locked(slot, out);
    ny_mutex_unlock(&node->mutex);
    return slot != NULL;
}

void ny_node_inspect_scanners(ny_node *node, ny_arena *arena, ny_scanner_list *out) {
    ny_scanner_registry *registry = &node->scanners;
    ny_mutex_lock(&registry->mutex);
    uint64_t now = ny_os_monotonic_micros(node->os);
    for (size_t i = 0; i < registry->places.count; i++) {
        const ny_scanner *scanner = registry->places.items[i];
        if (!scanner || scanner->is_dismissed) continue;
        NY_PUSH(*out, (ny_scanner_details){
                          .user = ny_arena_text(arena, scanner->user, strlen(scanner->user)),
                          .tablet_id = scanner->tablet_id,
                          .call_count = scanner->call_number,
                          .column_count = scanner->facts.column_count,
                          .is_idle = scanner->is_parked,
                          .idle_micros = now - scanner->parked_micros,
                          .left_micros = scanner->expires_micros - NY_MIN(now, scanner->expires_micros),
                          .memory_bytes = scanner->parked_bytes,
                      });
    }
    ny_mutex_unlock(&registry->mutex);
}

ny_node_details ny_node_inspect(ny_node *node) {
    const ny_memory_plan *plan = &node->plan;
    size_t cached_bytes = ny_cache_used_bytes(node->env.tablet.cache);
    ny_mutex_lock(&node->mutex);
    ny_node_details details = {
        .memory_limit_bytes = plan->limit_bytes,
        .memory = {{"Unflushed changes", atomic_load(&node->memtables.used_bytes), plan->memtable_bytes},
                   {"Page cache", cached_bytes, ny_cache_limit_bytes(node->env.tablet.cache)},
                   {"Scanners", atomic_load(&node->scanners.budget.used_bytes), node->scanners.budget.limit_bytes},
                   {"Writes in flight", node->admission.in_flight_bytes, plan->in_flight_bytes},
                   {"Writes that wait", node->admission.waiting.held_bytes, plan->waiting_bytes}},
        .job_count = node->running_count,
        .job_count_max = plan->job_count,
    };
    ny_mutex_unlock(&node->mutex);
    return details;
}

void ny_node_inspect_roots(ny_node *node, ny_root_details by_number[NY_ROOTS_MAX]) {
    ny_mutex_lock(&node->mutex);
    for (size_t i = 0; i < node->slots.count; i++) {
        const ny_slot *slot = node->slots.items[i];
        if (ny_id_equal(&slot->id, &ny_catalog_id)) continue;
        if (slot->place.log) by_number[ny_root_number(slot->place.log->root)].log_count++;
        if (slot->place.data) by_number[ny_root_number(slot->place.data)].tablet_count++;
    }
    ny_mutex_unlock(&node->mutex);
    for (size_t i = 0; i < node->env.log_count; i++) {
        const ny_shared_log *log = &node->env.logs[i];
        if (!log->wal || ny_root_get_state(log->root) == NY_ROOT_FAILED) continue;
        by_number[ny_root_number(log->root)].log_bytes = ny_wal_size_bytes(log->wal);
        by_number[ny_root_number(log->root)].log_backlog_micros = ny_wal_backlog_micros(log->wal);
    }
}
