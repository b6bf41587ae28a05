#include "node/measure.h"

#include "disk/room.h"
#include "node/scanner_state.h"
#include "wal/busy.h"

enum { REPLICAS_PER_LOCK = 32 }; /* Writes need the mutex too. */

ny_scan_tally *ny_slot_tally_scan(ny_slot *slot) {
    if (!ny_metrics_are_on()) return NULL;
    ny_scan_tally *tally = slot->scans;
    if (!tally) {
        ny_scan_tally *made = NY_NEW(ny_scan_tally);
        made->refs = 1;
        if (atomic_compare_exchange_strong(&slot->scans, &tally, made)) tally = made;
        else free(made);
    }
    ny_refs_take(&tally->refs);
    return tally;
}

void ny_scanner_note_served(ny_scanner *scanner) {
    if (!scanner->tally || scanner->is_counted) return;
    scanner->is_counted = true;
    ny_count(&scanner->tally->started, 1);
    ny_count(&scanner->node->counts.activity, 1);
}

void ny_scan_tally_release(ny_scan_tally *tally) {
    if (tally && ny_refs_drop(&tally->refs)) free(tally);
}

void ny_write_count_wait(ny_node_write *write, bool is_refused) {
    if (write->queued_micros == 0) return;
    ny_node_counts *counts = &write->node->counts;
    ny_histogram_add(&counts->admission_waits, ny_os_monotonic_micros(write->node->os) + 1 - write->queued_micros);
    ny_count(&counts->admission_rejections, is_refused);
    counts->writes_waiting--;
    write->queued_micros = 0;
}

void ny_write_begin_wait(ny_node_write *write, uint64_t now_micros) {
    write->queued_micros = now_micros + 1;
    write->node->counts.writes_waiting++;
}

static void measure_slot(const ny_slot *slot, ny_tablet_metrics *out) {
    ny_replica_measure(slot->replica, out);
    const ny_scan_tally *tally = slot->scans;
    if (!tally) return;
    out->scans_started = (int64_t)tally->started;
    out->scanner_rows_returned = (int64_t)tally->rows_returned;
    out->tablet_active_scanners = tally->refs - 1;
}

static void add_to_totals(const ny_tablet_metrics *metrics, ny_tablet_server_metrics *totals) {
    bool has_failed = strcmp(metrics->state, NY_STATE_FAILED) == 0;
    totals->tablets_num_failed += has_failed;
    totals->tablets_num_running += !has_failed;
    totals->num_raft_leaders += metrics->is_leader;
    totals->active_scanners += metrics->tablet_active_scanners;
}

typedef struct {
    ny_slot *slot; /* Kept from being dropped. NULL for one that is fenced, which is measured at once instead. */
    const ny_table *table;
    ny_tablet_metrics metrics;
    uint32_t number;
    ny_id id;
} picked_replica;

static size_t pick_after(ny_node *node, ny_id last, picked_replica picked[REPLICAS_PER_LOCK]) {
    size_t count = 0;
    ny_mutex_lock(&node->mutex);
    for (ny_slot *slot = NULL; count < REPLICAS_PER_LOCK && (slot = ny_slot_after_locked(node, last)); count++) {
        picked_replica *each = &picked[count];
        each->id = last = slot->id;
        each->slot = slot->is_fenced ? NULL : slot;
        each->table = slot->table ? ny_table_retain(slot->table) : NULL;
        each->number = slot->number;
        if (slot->is_fenced) measure_slot(slot, &each->metrics);
        else slot->user_count++;
    }
    ny_mutex_unlock(&node->mutex);
    return count;
}

void ny_node_measure_replicas(ny_node *node, ny_replica_visitor *visit, void *context,
                              ny_tablet_server_metrics *totals) {
    totals->tablets_num_failed = totals->tablets_num_running = totals->num_raft_leaders = totals->active_scanners = 0;
    picked_replica picked[REPLICAS_PER_LOCK];
    for (size_t count = pick_after(node, (ny_id){0}, picked); count > 0;
         count = pick_after(node, picked[count - 1].id, picked)) {
        for (picked_replica *each = picked; each < picked + count; each++) {
            if (each->slot) measure_slot(each->slot, &each->metrics);
            if (!ny_id_equal(&each->id, &ny_catalog_id)) add_to_totals(&each->metrics, totals);
            visit(context, &each->id, each->table, each->number, &each->metrics);
            ny_table_release(each->table);
        }
        ny_mutex_lock(&node->mutex);
        for (size_t i = 0; i < count; i++)
            if (picked[i].slot) ny_slot_release_locked(picked[i].slot);
        ny_mutex_unlock(&node->mutex);
    }
}

uint64_t ny_node_activity(const ny_node *node) {
    return node->counts.activity + node->env.times.turn_count + node->catalog_version;
}

void ny_node_measure(ny_node *node, ny_process_metrics *process, ny_tablet_server_metrics *tablet_server) {
    process->memory_limit = (int64_t)node->plan.limit_bytes;
    process->memtable_usage = (int64_t)node->memtables.used_bytes;
    process->memtable_limit = (int64_t)node->plan.memtable_bytes;
    process->block_cache_usage = (int64_t)ny_cache_used_bytes(node->env.tablet.cache);
    process->log_sync_latency = &node->env.times.syncs;
    process->apply_time = &node->env.times.applies;
    process->flush_duration = &node->env.times.flushes;
    process->merge_duration = &node->env.times.merges;
    tablet_server->writes_waiting = (int64_t)node->counts.writes_waiting;
    tablet_server->admission_wait_time = &node->counts.admission_waits;
    tablet_server->admission_rejections = (int64_t)node->counts.admission_rejections;
}

uint64_t ny_node_log_busy_micros(const ny_node *node, const ny_root *root) {
    for (const ny_shared_log *log = node->env.logs; log < node->env.logs + node->env.log_count; log++)
        if (log->root == root && log->wal) return ny_wal_busy_micros(log->wal);
    return 0;
}

void ny_node_measure_root(const ny_node *node, const ny_root *root, ny_directory_metrics *out) {
    ny_root_state state = ny_root_get_state(root);
    uint64_t free_bytes = ny_root_free_bytes(root), volume_bytes = ny_root_volume_bytes(root);
    bool is_measured = state != NY_ROOT_FAILED && free_bytes != UINT64_MAX;
    *out = (ny_directory_metrics){
        .is_full = state == NY_ROOT_FULL || (is_measured && ny_root_get_room(root) != NY_ROOM_ENOUGH),
        .is_failed = state == NY_ROOT_FAILED,
        .space_available_bytes = is_measured ? (int64_t)free_bytes : NY_METRIC_UNKNOWN,
        .volume_bytes = is_measured && volume_bytes ? (int64_t)volume_bytes : NY_METRIC_UNKNOWN,
        .log_size = NY_METRIC_UNKNOWN,
        .log_bytes_logged = NY_METRIC_UNKNOWN,
    };
    for (size_t i = 0; i < node->env.log_count; i++) {
        ny_wal *wal = node->env.logs[i].wal;
        if (node->env.logs[i].root != root || !wal) continue;
        out->log_size = (int64_t)ny_wal_size_bytes(wal);
        out->log_bytes_logged = (int64_t)ny_wal_appended_bytes(wal);
        out->log_sync_latency = ny_wal_sync_times(wal);
    }
}
