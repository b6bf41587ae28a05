/* The topics about this server's replicas. */
#include "cluster/messages.h"
#include "node/inspect.h"
#include "service/facts/topics.h"

static const char *state_of(const ny_replica_details *replica) {
    if (replica->report.state.has_failed) return "failed";
    if (replica->is_damaged) return "damaged";
    return replica->table || ny_is_catalog(&replica->report.tablet_id) ? "running" : "starting";
}

static void set_name(json_t *row, const ny_replica_details *replica) {
    const ny_table *table = replica->table;
    ny_json_set_text(row, "id", replica->report.tablet_id.text);
    ny_json_set_text(row, "table",
                     table                                       ? table->name
                     : ny_is_catalog(&replica->report.tablet_id) ? "sys.catalog"
                                                                 : NULL);
    ny_json_set_text(row, "table_id", table ? table->id.text : NULL);
    if (table) ny_json_set_partition(row, table, replica->number);
    if (replica->failure.code != NY_OK) ny_json_set_text(row, "error", replica->failure.message);
}

static void set_summary(json_t *row, const ny_replica_details *replica) {
    const ny_replica_state *raft = &replica->report.state;
    set_name(row, replica);
    ny_json_set_text(row, "state", state_of(replica));
    ny_json_set_text(row, "role", raft->has_failed ? NULL : ny_role_name(raft->role));
    ny_json_set_text(row, "leader_id", ny_id_is_set(&raft->leader) ? raft->leader.text : NULL);
    ny_json_set_count(row, "term", raft->term);
    ny_json_set_count(row, "last_index", raft->last_index);
    ny_json_set_count(row, "commit_index", raft->commit_index);
    ny_json_set_count(row, "rows", replica->stats.live_rows);
    ny_json_set_count(row, "disk_bytes", replica->stats.disk_bytes);
    ny_json_set_count(row, "memory_bytes", replica->stats.memory_bytes);
}

static void set_upkeep(json_t *row, const ny_replica_details *replica) {
    ny_json_set_text(row, "job", replica->job);
    ny_json_set_count(row, "memory_bytes", replica->stats.memory_bytes);
    ny_json_set_count(row, "unflushed_entries", replica->stats.applied.index - replica->stats.flushed.index);
    ny_json_set_count(row, "rowsets", replica->stats.rowset_count);
    ny_json_set_count(row, "overlap", replica->stats.overlap);
    ny_json_set_count(row, "history_bytes", replica->stats.history_bytes);
}

static void add_replicas(ny_node *node, void (*add)(json_t *rows, const ny_replica_details *), json_t *out) {
    json_t *rows = ny_json_add_array(out, "tablets");
    ny_ids ids = {0};
    ny_node_list_replicas(node, &ids);
    ny_replica_details replica;
    for (size_t i = 0; i < ids.count; i++) {
        if (!ny_node_inspect_replica(node, &ids.items[i], &replica)) continue;
        add(rows, &replica);
        ny_table_release(replica.table);
    }
    free(ids.items);
}

static void add_summary(json_t *rows, const ny_replica_details *replica) {
    if (!ny_is_catalog(&replica->report.tablet_id)) set_summary(ny_json_add_row(rows), replica);
}

ny_code ny_describe_tablets(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments, (void)status;
    add_replicas(server->node, add_summary, out);
    return NY_OK;
}

static void add_if_in_need(json_t *rows, const ny_replica_details *replica) {
    const ny_tablet_stats *stats = &replica->stats;
    if (!replica->job && replica->failure.code == NY_OK && stats->memory_bytes == 0 && stats->overlap <= 1) return;
    json_t *row = ny_json_add_row(rows);
    set_name(row, replica);
    set_upkeep(row, replica);
}

ny_code ny_describe_maintenance(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments, (void)status;
    ny_node_details node = ny_node_inspect(server->node);
    ny_json_set_count(out, "jobs", node.job_count);
    ny_json_set_count(out, "jobs_max", node.job_count_max);
    add_replicas(server->node, add_if_in_need, out);
    return NY_OK;
}

static const char *role_of(const ny_member *member, const ny_replica_state *raft) {
    if (ny_id_equal(&member->server_id, &raft->leader)) return ny_role_name(NY_LEADER);
    return ny_role_name(member->is_voter ? NY_FOLLOWER : NY_LEARNER);
}

static void add_members(const ny_replica_state *raft, json_t *out) {
    static const char *const healths[] = {[NY_MEMBER_UNKNOWN] = "silent",
                                          [NY_MEMBER_HEALTHY] = "healthy",
                                          [NY_MEMBER_BEHIND] = "behind",
                                          [NY_MEMBER_ABSENT] = "absent",
                                          [NY_MEMBER_FAILED] = "failed"};
    json_t *rows = ny_json_add_array(out, "members");
    for (uint32_t i = 0; i < raft->membership.count; i++) {
        const ny_member *member = &raft->membership.members[i];
        json_t *row = ny_json_add_row(rows);
        ny_json_set_text(row, "server_id", member->server_id.text);
        ny_json_set_text(row, "role", role_of(member, raft));
        ny_json_set_text(row, "health", raft->role == NY_LEADER ? healths[raft->health[i]] : NULL);
        ny_json_set_count(row, "joined_index", member->joined_index);
        ny_json_set_flag(row, "will_vote", member->will_vote);
        ny_json_set_flag(row, "will_leave", member->will_leave);
    }
}

ny_code ny_describe_tablet(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    ny_id id;
    ny_code code = ny_topic_read_id(arguments, &id, status);
    if (code != NY_OK) return code;
    ny_replica_details replica;
    if (!ny_node_inspect_replica(server->node, &id, &replica))
        return ny_fail(status, NY_NOT_FOUND, "this server has no replica of tablet %s", id.text);
    const ny_replica_report *report = &replica.report;
    set_summary(out, &replica);
    set_upkeep(out, &replica);
    ny_json_set_count(out, "in_flight_bytes", replica.in_flight_bytes);
    ny_json_set_count(out, "horizon_ms",
                      replica.stats.horizon ? (uint64_t)ny_timestamp_micros(replica.stats.horizon) / 1000 : UINT64_MAX);
    ny_json_set_text(out, "wal_directory", report->wal_root ? ny_root_path(report->wal_root) : NULL);
    ny_json_set_text(out, "data_directory", report->data_root ? ny_root_path(report->data_root) : NULL);
    ny_json_set_count(out, "schema_version", report->state.schema_version);
    ny_json_set_count(out, "applied_index", replica.stats.applied.index);
    ny_json_set_count(out, "flushed_index", replica.stats.flushed.index);
    ny_json_set_count(out, "membership_index", report->state.membership.index);
    ny_json_set_flag(out, "is_changing_members", report->state.is_changing);
    add_members(&report->state, out);
    ny_table_release(replica.table);
    return NY_OK;
}
