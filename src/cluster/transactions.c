/* What the coordinator of transactions learns from the cluster. */
#include "cluster/master/level.h"
#include "cluster/master/state.h"
#include "node/coordinator/host.h"

static ny_code locate(void *context, uint64_t term, const ny_id *tablet_id, bool is_for_fence, ny_id *server_id) {
    ny_master *master = context;
    ny_code code = NY_SERVICE_UNAVAILABLE;
    ny_mutex_lock(&master->mutex);
    const ny_lead *lead = ny_master_lead_locked(master);
    if (lead && !lead->is_alone && lead->term == term) {
        const ny_tracked_tablet *tablet = ny_id_map_find(&lead->tablets, tablet_id);
        if (!tablet || !tablet->table) code = NY_NOT_FOUND;
        else if (is_for_fence && tablet->table->table->dropped_micros) code = NY_ABORTED;
        else if (ny_id_is_set(ny_tablet_leader(tablet))) code = NY_OK;
        if (code == NY_OK) *server_id = *ny_tablet_leader(tablet);
    }
    ny_mutex_unlock(&master->mutex);
    return code;
}

static ny_code check_level(void *master, ny_status *status) {
    return ny_master_check_level(master, NY_LEVEL_ATOMIC, "transactions", status);
}

void ny_transactions_start(ny_cluster *cluster) {
    if (cluster->master) ny_txn_set_master(cluster->node, (ny_txn_master){locate, check_level, cluster->master});
}

void ny_transactions_step(ny_cluster *cluster) {
    const ny_replica_state *catalog = &cluster->catalog.state;
    bool leads = cluster->has_catalog && !catalog->has_failed && catalog->role == NY_LEADER && catalog->has_caught_up;
    ny_txn_follow_cluster(cluster->node, &cluster->reporter.leader, leads ? catalog->term : 0);
}
