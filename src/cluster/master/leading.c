/* A master's life: it takes the lead and loses it, and meanwhile does what nobody asks for. */
#include "cluster/master/state.h"
#include "runtime/log.h"

ny_master *ny_master_create(ny_cluster *cluster) {
    ny_master *master = NY_NEW(ny_master);
    master->cluster = cluster;
    master->tuning = cluster->tuning;
    ny_gate_init(&master->gate, cluster->os);
    ny_mutex_init(&master->mutex);
    return master;
}

void ny_master_halt(ny_master *master) {
    ny_mutex_lock(&master->mutex);
    master->is_halted = true;
    ny_mutex_unlock(&master->mutex);
}

void ny_master_free(ny_master *master) {
    if (!master) return;
    ny_lead_unload_locked(master);
    for (size_t i = 0; i < master->servers.count; i++) free(master->servers.items[i]);
    ny_id_map_free(&master->servers);
    ny_histogram_free(&master->report_times);
    ny_histogram_free(&master->spread_times);
    ny_mutex_destroy(&master->mutex);
    ny_gate_destroy(&master->gate);
    free(master);
}

ny_lead *ny_master_lead_locked(const ny_master *master) {
    ny_lead *lead = master->lead;
    if (!lead || master->is_halted || lead->is_in_doubt) return NULL;
    return lead->is_alone || lead->term == master->leading_term ? lead : NULL;
}

ny_code ny_master_check_locked(const ny_master *master, ny_status *status) {
    const ny_lead *lead = ny_master_lead_locked(master);
    if (lead && lead->is_formed) return NY_OK;
    if (lead) return ny_fail(status, NY_SERVICE_UNAVAILABLE, "the cluster is waiting for all its masters to join");
    if (master->is_halted) return ny_fail(status, NY_ILLEGAL_STATE, "this master is stopping");
    if (master->is_elected) return ny_fail(status, NY_SERVICE_UNAVAILABLE, "this master is loading the catalog");
    return ny_fail(status, NY_ILLEGAL_STATE, "this master is not the leader");
}

ny_code ny_master_check_leader(ny_master *master, ny_status *status) {
    ny_mutex_lock(&master->mutex);
    ny_code code = ny_master_check_locked(master, status);
    ny_mutex_unlock(&master->mutex);
    return code;
}

ny_code ny_master_begin(ny_master *master, ny_status *status) {
    ny_gate_enter(&master->gate);
    ny_mutex_lock(&master->mutex);
    return ny_master_check_locked(master, status);
}

void ny_master_end(ny_master *master) {
    ny_mutex_unlock(&master->mutex);
    ny_gate_leave(&master->gate);
    ny_cluster_kick(master->cluster);
}

static void note_catalog_locked(ny_master *master, const ny_replica_state *state) {
    master->is_elected = state && !state->has_failed && state->role == NY_LEADER;
    master->leading_term = master->is_elected && state->has_caught_up ? state->term : 0;
}

ny_code ny_master_open(ny_master *master, ny_status *status) {
    ny_cluster *cluster = master->cluster;
    ny_servers_add_self(master);
    note_catalog_locked(master, cluster->has_catalog ? &cluster->catalog.state : NULL);
    if (!cluster->is_alone && !master->leading_term) return NY_OK;
    return ny_lead_load(master, master->leading_term, status);
}

void ny_master_ask_to_enter(ny_master *master) {
    ny_mutex_lock(&master->mutex);
    master->is_asked_to_enter = true;
    ny_mutex_unlock(&master->mutex);
}

/* The mirror of the node's tables serves readers until the catalog has been loaded in its place. */
static ny_code enter_cluster(ny_master *master, ny_status *status) {
    ny_cluster *cluster = master->cluster;
    ny_code code = ny_node_enter_cluster(cluster->node, &cluster->self.id, status);
    ny_mutex_lock(&master->mutex);
    master->is_asked_to_enter = false;
    ny_mutex_unlock(&master->mutex);
    if (code == NY_OK)
        ny_log(NY_LOG_INFO, "another server is joining, so this is now cluster %s", cluster->self.id.text);
    return code;
}

static ny_code follow_term(ny_master *master, ny_status *status) {
    bool is_alone = ny_node_is_alone(master->cluster->node);
    ny_mutex_lock(&master->mutex);
    uint64_t term = master->is_halted ? 0 : master->leading_term;
    const ny_lead *lead = ny_master_lead_locked(master);
    bool is_current = lead && lead->is_alone == is_alone;
    if (!is_current && master->lead && !(term && master->lead->is_alone)) {
        ny_log(NY_LOG_INFO, "this master has ceased to lead");
        ny_lead_unload_locked(master);
    }
    ny_mutex_unlock(&master->mutex);
    return is_current || !term ? NY_OK : ny_lead_load(master, term, status);
}

static ny_code keep_up(ny_master *master, ny_status *status) {
    ny_mutex_lock(&master->mutex);
    bool enters = master->is_asked_to_enter;
    ny_mutex_unlock(&master->mutex);
    ny_code code = enters ? enter_cluster(master, status) : NY_OK;
    if (code == NY_OK) code = follow_term(master, status);
    if (code != NY_OK || !master->lead) return code;
    code = ny_master_store_dirty(master, status);
    if (code == NY_OK) code = ny_masters_upkeep(master, status);
    if (code == NY_OK) code = ny_level_upkeep(master, status);
    if (code == NY_OK) code = ny_master_replace_stillborn(master, status);
    ny_master_tend_tables(master);
    /* Purging frees space, so it is tried even if the rest has failed for lack of that. */
    ny_status failure;
    if (ny_master_purge(master, &failure) != NY_OK && code == NY_OK) return (*status = failure).code;
    return code;
}

static void run_upkeep(void *context) {
    ny_master *master = context;
    ny_status status;
    ny_gate_enter(&master->gate);
    ny_code code = keep_up(master, &status);
    ny_gate_leave(&master->gate);
    bool is_passing = code == NY_ILLEGAL_STATE || code == NY_SERVICE_UNAVAILABLE || code == NY_ABORTED;
    if (code != NY_OK) ny_log(is_passing ? NY_LOG_DEBUG : NY_LOG_WARNING, "the catalog: %s", status.message);
    ny_mutex_lock(&master->mutex);
    master->is_in_upkeep = false;
    if (code != NY_OK) master->next_upkeep_micros = ny_master_now(master) + NY_SECONDS(1) / (is_passing ? 20 : 1);
    ny_mutex_unlock(&master->mutex);
    ny_cluster_kick(master->cluster);
}

static bool needs_upkeep_locked(const ny_master *master, uint64_t now) {
    if (master->is_in_upkeep || now < master->next_upkeep_micros) return false;
    const ny_lead *lead = ny_master_lead_locked(master);
    if (!lead) return master->lead || master->leading_term;
    return master->is_asked_to_enter || lead->is_alone != master->cluster->is_alone || lead->dirty.count > 0 ||
           lead->has_dirty_servers || lead->has_stillborn || now >= lead->purge_micros || now >= lead->tending_micros ||
           ny_masters_need_upkeep_locked(master) || ny_level_needs_upkeep_locked(master);
}

void ny_master_step(ny_master *master) {
    ny_cluster *cluster = master->cluster;
    ny_mutex_lock(&master->mutex);
    master->tuning = cluster->tuning;
    note_catalog_locked(master, cluster->has_catalog ? &cluster->catalog.state : NULL);
    ny_lead *lead = ny_master_lead_locked(master);
    if (lead && !lead->is_alone) {
        ny_tablet_hear_membership_locked(master, lead->catalog_tablet, &cluster->catalog.state.membership);
        ny_servers_judge_locked(master);
        ny_tablets_review_locked(master);
        ny_tables_time_spreading_locked(master);
        ny_control_step_locked(master);
        ny_servers_answer_locked(master);
    }
    if (needs_upkeep_locked(master, cluster->now_micros))
        master->is_in_upkeep = ny_cluster_post_to_pool(cluster, run_upkeep, master);
    ny_mutex_unlock(&master->mutex);
}
