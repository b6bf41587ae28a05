#include "replica/measure.h"

#include "replica/internal.h"

/* What a replica replays at its start has been counted once, by the process before. */
void ny_replica_count_write(ny_replica *replica, const ny_reply *reply) {
    if (!replica->raft || !ny_metrics_are_on()) return;
    const ny_write_counts *counts = &reply->counts;
    for (ny_op_kind kind = 0; kind < NY_OP_KIND_END; kind++)
        ny_count(&replica->counts.rows[kind], counts->by_kind[kind].succeeded);
    uint64_t upserts = counts->by_kind[NY_UPSERTS].succeeded, inserts = counts->by_kind[NY_INSERTS].succeeded;
    ny_count(&replica->counts.upserts_as_updates, upserts - (counts->inserted - inserts));
    uint64_t duplicates = 0;
    for (size_t i = 0; i < reply->errors.count; i++)
        duplicates += reply->errors.items[i].fault == NY_ROW_ALREADY_PRESENT;
    ny_count(&replica->counts.duplicate_keys, duplicates);
}

/* Of a member that has not answered this leader, it knows only what the last one said that all members have. */
static uint64_t slowest_voter_lag_locked(const ny_replica *replica) {
    uint64_t least = replica->settled_index;
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        if (!replica->links[i].peer || !replica->membership.members[i].is_voter) continue;
        ny_raft_progress progress;
        ny_raft_get_progress(replica->raft, replica->links[i].raft_id, &progress);
        least = NY_MIN(least, progress.matched_index ? progress.matched_index : replica->log.kept_index);
    }
    return replica->settled_index - least;
}

static void measure_group_locked(const ny_replica *replica, ny_tablet_metrics *out) {
    const ny_tail *tail = &replica->tail;
    out->all_transactions_inflight = (int64_t)(ny_tail_last_index(tail) - tail->applied_index);
    out->write_transactions_inflight = (int64_t)tail->write_count;
    out->raft_term = (int64_t)replica->status.vote.term;
    out->is_leader = ny_replica_leads_locked(replica) || ny_replica_is_dormant_locked(replica);
    if (ny_replica_leads_locked(replica)) out->replica_lag_entries = (int64_t)slowest_voter_lag_locked(replica);
    else if (replica->heard_commit_index > tail->applied_index)
        out->ops_behind_leader = (int64_t)(replica->heard_commit_index - tail->applied_index);
}

static void measure_storage(const ny_replica *replica, ny_tablet_metrics *out) {
    ny_tablet_stats stats = ny_tablet_get_stats(replica->tablet);
    uint64_t log_bytes = ny_wal_get_group(replica->wal, replica->self.raft_id).payload_bytes;
    out->live_row_count = (int64_t)stats.live_rows;
    out->on_disk_size = (int64_t)(stats.disk_bytes + log_bytes);
    out->on_disk_data_size = (int64_t)(stats.disk_bytes - stats.history_bytes);
    out->on_disk_history_size = (int64_t)stats.history_bytes;
    out->memrowset_size = (int64_t)stats.memory_bytes;
    out->num_rowsets_on_disk = stats.rowset_count;
    out->rowset_overlap = stats.overlap;
    out->merge_debt_bytes = (int64_t)stats.merge_debt_bytes;
}

void ny_replica_measure(ny_replica *replica, ny_tablet_metrics *out) {
    const ny_replica_counts *counts = &replica->counts;
    *out = (ny_tablet_metrics){.rows_inserted = (int64_t)counts->rows[NY_INSERTS],
                               .rows_upserted = (int64_t)counts->rows[NY_UPSERTS],
                               .rows_updated = (int64_t)counts->rows[NY_UPDATES],
                               .rows_deleted = (int64_t)counts->rows[NY_DELETES],
                               .upserts_as_updates = (int64_t)counts->upserts_as_updates,
                               .insertions_failed_dup_key = (int64_t)counts->duplicate_keys};
    ny_mutex_lock(&replica->mutex);
    bool has_failed = replica->failure != NULL;
    if (ny_replica_is_active_locked(replica)) measure_group_locked(replica, out);
    ny_mutex_unlock(&replica->mutex);
    out->state = has_failed ? NY_STATE_FAILED : NY_STATE_RUNNING;
    if (!has_failed) measure_storage(replica, out);
}
