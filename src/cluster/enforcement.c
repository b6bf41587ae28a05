#include "cluster/enforcement.h"

#include "cluster/master/state.h"
#include "runtime/log.h"

enum { LAX_REPORTS_MAX = 5 }; /* A server enforces from the first orders that reach it. */

ny_policy_presence ny_cluster_policies(const ny_cluster *cluster) {
    return atomic_load_explicit(&cluster->policies, memory_order_relaxed);
}

void ny_enforcement_start(ny_cluster *cluster) {
    cluster->policies = cluster->has_policies ? NY_POLICIES_PRESENT
                        : cluster->is_alone   ? NY_POLICIES_ABSENT
                                              : NY_POLICIES_UNKNOWN;
}

void ny_enforcement_hear_orders(ny_cluster *cluster, ny_orders *orders) {
    if (orders->refusal.code != NY_OK) return;
    bool is_present = orders->demands_enforcement || cluster->has_policies;
    ny_policy_presence known =
        atomic_exchange(&cluster->policies, is_present ? NY_POLICIES_PRESENT : NY_POLICIES_ABSENT);
    if (is_present && known != NY_POLICIES_PRESENT)
        ny_log(NY_LOG_INFO, "a master has access policies, so this server demands authorization tokens");
    bool is_in_vain = cluster->has_policies && !orders->demands_enforcement && orders->acknowledged > 0;
    if (is_in_vain && !cluster->policies_are_in_vain)
        ny_log(NY_LOG_ERROR, "this server has Ranger policies, but the masters have none and so allow everything");
    cluster->policies_are_in_vain = is_in_vain;
    if (!is_present || cluster->can_enforce) return;
    orders->session = 0;
    ny_status_set(&orders->refusal, NY_INVALID_ARGUMENT,
                  "the cluster has Ranger policies, which a server without security cannot enforce: start this one "
                  "with --tserver_enforce_access_control or, if it is a master too, with the others' Ranger flags");
}

bool ny_enforcement_is_demanded_locked(const ny_master *master) {
    const ny_membership *masters = &master->lead->catalog_tablet->membership;
    bool is_demanded = master->cluster->has_policies;
    for (uint32_t i = 0; i < masters->count && !is_demanded; i++) {
        const ny_known_server *server = ny_id_map_find(&master->servers, &masters->members[i].server_id);
        is_demanded = server && server->has_policies;
    }
    return is_demanded;
}

bool ny_enforcement_hear_report_locked(ny_master *master, ny_known_server *server, const ny_report *report) {
    server->has_policies = report->has_policies;
    bool is_lax = ny_master_lead_locked(master) && report->server.role != NY_ROLE_MASTER && !report->is_enforcing &&
                  ny_enforcement_is_demanded_locked(master);
    server->lax_report_count = is_lax ? server->lax_report_count + 1 : 0;
    if (server->lax_report_count == LAX_REPORTS_MAX)
        ny_log(NY_LOG_ERROR,
               "server %s at %s does not enforce Ranger's policies, so it counts as down and its replicas are open to "
               "all: upgrade it, or start it with --tserver_enforce_access_control",
               server->id.text, ny_address_format(&server->peer_address).text);
    return server->lax_report_count < LAX_REPORTS_MAX;
}
