#include "cluster/measure.h"

#include "base/hash.h"
#include "cluster/master/state.h"
#include "node/coordinator/host.h"

enum { SPREADING_MAX = 256 }; /* Changes beyond these are not timed. */
enum { CREATION_SECONDS_MAX = 30 };

const ny_histogram *ny_cluster_round_trips(const ny_cluster *cluster) {
    return &cluster->round_trips;
}

void ny_table_begin_spreading_locked(ny_master *master, const ny_id *table_id) {
    ny_lead *lead = master->lead;
    if (!lead->is_alone && lead->spreading.count < SPREADING_MAX)
        NY_PUSH(lead->spreading, (ny_spreading){*table_id, ny_master_now(master)});
}

void ny_tables_time_spreading_locked(ny_master *master) {
    ny_lead *lead = master->lead;
    for (size_t i = lead->spreading.count; i-- > 0;) {
        ny_spreading *change = &lead->spreading.items[i];
        ny_tracked_table *table = ny_id_map_find(&lead->tables, &change->table_id);
        if (table && !ny_table_is_settled_locked(master, table)) continue;
        if (table) ny_histogram_add(&master->spread_times, ny_master_now(master) - change->since_micros);
        *change = lead->spreading.items[--lead->spreading.count];
    }
}

static bool is_master(const ny_master_list *masters, const ny_id *id) {
    for (uint32_t i = 0; i < masters->count; i++)
        if (ny_id_equal(&masters->items[i].id, id)) return true;
    return false;
}

/* Returns a digest of who is up. */
static uint64_t count_servers(ny_master *master, ny_master_metrics *out) {
    ny_master_list masters;
    ny_cluster_list_masters(master->cluster, &masters);
    ny_server_states servers = {0};
    ny_master_list_servers(master, &servers);
    uint64_t digest = 0;
    uint32_t fewest = UINT32_MAX, most = 0;
    out->registered_masters = masters.count;
    for (size_t i = 0; i < servers.count; i++) {
        const ny_server_state *server = &servers.items[i];
        out->registered_tablet_servers += server->info.role != NY_ROLE_MASTER;
        if (!server->is_up) continue;
        digest += ny_hash(ny_slice_of(server->info.id.text));
        out->catalog_connections += server->has_reported;
        out->live_masters += is_master(&masters, &server->info.id);
        if (server->info.role == NY_ROLE_MASTER) continue;
        out->live_tablet_servers++;
        fewest = NY_MIN(fewest, server->replica_count);
        most = NY_MAX(most, server->replica_count);
    }
    out->cluster_replica_skew = most - NY_MIN(fewest, most);
    free(servers.items);
    return digest;
}

uint64_t ny_master_measure(ny_master *master, ny_master_metrics *out) {
    out->handler_latency_kudu_master_MasterService_TSHeartbeat = &master->report_times;
    out->catalog_update_duration = &master->spread_times;
    out->registered_masters = out->live_masters = out->registered_tablet_servers = out->live_tablet_servers = 0;
    out->catalog_connections = out->cluster_replica_skew = 0;
    ny_mutex_lock(&master->mutex);
    out->num_raft_leaders = ny_master_lead_locked(master) != NULL;
    uint64_t heard_count = master->heard_tablet_count;
    ny_mutex_unlock(&master->mutex);
    uint64_t transactions = ny_txn_measure(master->cluster->node, out);
    return out->num_raft_leaders ? count_servers(master, out) + heard_count + transactions + 1 : 0;
}

size_t ny_master_catalog_bytes(ny_master *master) {
    size_t bytes = 0;
    ny_mutex_lock(&master->mutex);
    const ny_lead *lead = ny_master_lead_locked(master);
    for (size_t i = 0; lead && i < lead->catalog.tables.count; i++)
        bytes += sizeof(ny_tracked_table) + ny_table_memory_bytes(lead->catalog.tables.items[i]);
    for (size_t i = 0; lead && i < lead->catalog.notes.count; i++)
        bytes += strlen(lead->catalog.notes.items[i].key) + strlen(lead->catalog.notes.items[i].value);
    for (size_t i = 0; lead && i < lead->tablets.count; i++) {
        const ny_tracked_tablet *tablet = lead->tablets.items[i];
        bytes += sizeof *tablet + tablet->holders.capacity * sizeof(ny_holder);
    }
    ny_mutex_unlock(&master->mutex);
    return bytes;
}

bool ny_master_is_in_passing(ny_master *master, const ny_table *table, uint32_t tablet) {
    ny_mutex_lock(&master->mutex);
    const ny_lead *lead = ny_master_lead_locked(master);
    const ny_tracked_tablet *tracked =
        lead ? ny_id_map_find(&lead->tablets, &ny_table_stored(table)->tablet_ids[tablet]) : NULL;
    bool is_dropped = lead && (!tracked || !tracked->table);
    bool is_new =
        tracked && !tracked->is_ready && ny_master_now(master) < tracked->led_micros + NY_SECONDS(CREATION_SECONDS_MAX);
    ny_mutex_unlock(&master->mutex);
    return is_dropped || is_new;
}
