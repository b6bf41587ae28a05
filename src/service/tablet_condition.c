#include "service/tablet_condition.h"

#include "cluster/measure.h"
#include "service/master/state.h"

/* A node that is alone sends its master no reports, so it is asked. */
static void note_own_failure(ny_node *node, const ny_id *tablet_id, ny_replica_locations *location) {
    ny_id own_id = ny_node_server_id(node);
    ny_replica_report report;
    if (location->count == 1 && ny_id_equal(&location->replicas[0].server_id, &own_id) &&
        ny_node_describe_replica(node, tablet_id, &report))
        location->replicas[0].has_failed |= report.state.has_failed;
}

ny_tablet_condition ny_tablet_find_condition(ny_master *master, ny_node *node, const ny_server_states *servers,
                                             const ny_table *table, uint32_t tablet, ny_replica_locations *location) {
    ny_status status;
    if (ny_master_locate(master, table, tablet, location, &status) != NY_OK) {
        location->count = 0;
        if (ny_master_is_in_passing(master, table, tablet)) return NY_TABLET_STARTING;
        /* It may have become ready between the two questions. */
        if (ny_master_locate(master, table, tablet, location, &status) != NY_OK) location->count = 0;
    }
    note_own_failure(node, &table->tablet_ids[tablet], location);
    uint32_t voters = 0, live_voters = 0;
    bool is_led = false;
    for (uint32_t i = 0; i < location->count; i++) {
        const ny_replica_location *replica = &location->replicas[i];
        const ny_server_state *server = ny_find_server_state(servers, &replica->server_id);
        if (replica->role == NY_LEARNER) continue;
        voters++;
        if (!server || !server->is_up || replica->has_failed) continue;
        live_voters++;
        is_led |= replica->role == NY_LEADER;
    }
    if (!is_led || 2 * live_voters <= voters) return NY_TABLET_UNAVAILABLE;
    if (live_voters < table->replica_count) return NY_TABLET_UNDER_REPLICATED;
    return location->count > table->replica_count ? NY_TABLET_MOVING : NY_TABLET_HEALTHY;
}

void ny_table_count_conditions(ny_master *master, ny_node *node, const ny_server_states *servers, const ny_table *table,
                               uint32_t counts[NY_TABLET_CONDITION_COUNT]) {
    ny_replica_locations location;
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++)
        counts[ny_tablet_find_condition(master, node, servers, table, i, &location)]++;
}
