/* Adding and removing masters, at an operator's word or at their own. */
#include "cluster/master/state.h"
#include "runtime/log.h"

uint32_t ny_masters_first_count(const ny_master *master) {
    const ny_cluster *cluster = master->cluster;
    size_t seed_count = cluster->self.role == NY_ROLE_MASTER ? cluster->finder.seeds.count : 1;
    return (uint32_t)NY_MIN(NY_MAX(seed_count, 1), NY_MEMBERS_MAX);
}

static const ny_membership *masters_of(const ny_master *master) {
    return &master->lead->catalog_tablet->membership;
}

static ny_known_server *find_applicant_locked(const ny_master *master) {
    for (size_t i = 0; masters_of(master)->count < NY_MEMBERS_MAX && i < master->servers.count; i++) {
        ny_known_server *server = master->servers.items[i];
        if (server->is_up && server->info.role == NY_ROLE_MASTER &&
            (server->wants_catalog || !master->lead->is_formed) &&
            !ny_membership_find_server(masters_of(master), &server->id))
            return server;
    }
    return NULL;
}

static bool has_just_formed(const ny_master *master) {
    return !master->lead->is_formed && ny_membership_voter_count(masters_of(master)) >= ny_masters_first_count(master);
}

/* The planner leaves masters that are apart alone. One that runs with a failed replica gets a new one all the same. */
static const ny_member *find_failed_locked(const ny_master *master) {
    enum { RETRY_SECONDS = 5 }; /* For a new replica that fails too. */
    const ny_tracked_tablet *catalog = master->lead->catalog_tablet;
    if (master->cluster->self.role != NY_ROLE_MASTER || !catalog->has_health || catalog->is_changing) return NULL;
    const ny_member *failed = NULL;
    uint32_t healthy_count = 0;
    for (uint32_t i = 0; i < catalog->membership.count; i++) {
        const ny_member *member = &catalog->membership.members[i];
        const ny_known_server *server = ny_id_map_find(&master->servers, &member->server_id);
        healthy_count += member->is_voter && catalog->health[i] == NY_MEMBER_HEALTHY;
        if ((catalog->health[i] == NY_MEMBER_FAILED || catalog->health[i] == NY_MEMBER_ABSENT) && server &&
            server->is_up && !server->has_no_disk &&
            (member->is_voter || ny_master_now(master) >= catalog->changed_micros + NY_SECONDS(RETRY_SECONDS)))
            failed = member;
    }
    return 2 * healthy_count > ny_membership_voter_count(&catalog->membership) ? failed : NULL;
}

bool ny_masters_need_upkeep_locked(const ny_master *master) {
    return !master->lead->is_alone &&
           (has_just_formed(master) || find_applicant_locked(master) || find_failed_locked(master));
}

/* These are called with the mutex, and let go of it meanwhile. */

static ny_code store_count(ny_master *master, uint32_t count, ny_status *status) {
    ny_catalog_edit edit = {0};
    ny_edit_masters(&edit, count);
    ny_mutex_unlock(&master->mutex);
    ny_code code = ny_master_write(master, &edit, true, status);
    ny_mutex_lock(&master->mutex);
    if (code != NY_OK) return code;
    master->lead->master_count = count;
    master->lead->is_formed = true;
    return NY_OK;
}

static ny_code propose(ny_master *master, const ny_member_step *steps, size_t step_count, ny_status *status) {
    ny_lead *lead = master->lead;
    ny_mutex_unlock(&master->mutex);
    ny_replica_report catalog;
    ny_code code = ny_master_propose(master, &(ny_proposal){0}, steps, step_count, status);
    bool is_held = ny_node_describe_replica(master->cluster->node, &lead->catalog_tablet->id, &catalog);
    ny_mutex_lock(&master->mutex);
    if (is_held) ny_tablet_hear_membership_locked(master, lead->catalog_tablet, &catalog.state.membership);
    return code;
}

/* In one change, so that no later leader has to remember that it was a master. */
static ny_code renew(ny_master *master, const ny_member *failed, ny_status *status) {
    const ny_member_step steps[] = {
        {.kind = NY_MEMBER_REMOVE, .server_id = failed->server_id},
        {.kind = NY_MEMBER_ADD, .server_id = failed->server_id, .will_vote = failed->is_voter || failed->will_vote}};
    ny_log(NY_LOG_INFO, "the catalog's replica on master %s has failed, and is made anew", failed->server_id.text);
    return propose(master, steps, NY_COUNT(steps), status);
}

static ny_code change_masters(ny_master *master, ny_member_step step, ny_status *status) {
    ny_lead *lead = master->lead;
    ny_membership changed = *masters_of(master);
    ny_code code = ny_membership_change(&changed, &lead->catalog_tablet->id, changed.index + 1, &step, 1, status);
    /* Where the planner tends the catalog, it is told first, or it would undo the change. */
    lead->catalog_tablet->pending = (ny_plan_order){.step_count = 1, .steps = {step}};
    lead->catalog_tablet->pending_until_micros = ny_master_now(master) + NY_SECONDS(5);
    bool is_planned = master->cluster->self.role == NY_ROLE_BOTH;
    /* Elsewhere the row keeps a later leader from waiting for as many masters as it has seeds. */
    if (code == NY_OK && lead->is_formed) code = store_count(master, is_planned ? changed.count : 0, status);
    if (code != NY_OK) return code;
    code = propose(master, &step, 1, status);
    if (code == NY_OK)
        ny_log(NY_LOG_INFO, "server %s is %s a master", step.server_id.text,
               step.kind == NY_MEMBER_ADD ? "now" : "no longer");
    return code;
}

static ny_code add(ny_master *master, ny_known_server *server, ny_status *status) {
    server->wants_catalog = false;
    return change_masters(master, (ny_member_step){.kind = NY_MEMBER_ADD, .server_id = server->id, .will_vote = true},
                          status);
}

ny_code ny_masters_upkeep(ny_master *master, ny_status *status) {
    if (master->lead->is_alone) return NY_OK;
    ny_mutex_lock(&master->mutex);
    ny_known_server *applicant = find_applicant_locked(master);
    const ny_member *failed = find_failed_locked(master);
    ny_code code = has_just_formed(master) ? store_count(master, 0, status)
                   : failed                ? renew(master, failed, status)
                   : applicant             ? add(master, applicant, status)
                                           : NY_OK;
    ny_mutex_unlock(&master->mutex);
    return code;
}

/* A master of the catalog if there is one with that address, else any server that is up. */
static ny_known_server *find_by_address_locked(const ny_master *master, const ny_address *address) {
    ny_known_server *found = NULL;
    for (size_t i = 0; !master->lead->is_alone && i < master->servers.count; i++) {
        ny_known_server *server = master->servers.items[i];
        if (!ny_is_same_address(&server->info.master_address, address)) continue;
        if (ny_membership_find_server(masters_of(master), &server->id)) return server;
        if (server->is_up) found = server;
    }
    return found;
}

/* Kudu's tool lists the masters as soon as it is answered, and gives up if the list does not show its change. */
static ny_code end_change(ny_master *master, ny_code code) {
    ny_master_end(master);
    if (code == NY_OK) ny_cluster_await_step(master->cluster);
    return code;
}

ny_code ny_master_add_master(ny_master *master, const ny_address *address, ny_status *status) {
    ny_code code = ny_master_begin(master, status);
    ny_known_server *server = code == NY_OK ? find_by_address_locked(master, address) : NULL;
    if (code == NY_OK && (ny_is_same_address(&master->cluster->self.master_address, address) ||
                          (server && ny_membership_find_server(masters_of(master), &server->id))))
        code = ny_fail(status, NY_ALREADY_PRESENT, "master %s is already present", ny_address_format(address).text);
    else if (code == NY_OK && !server)
        code = ny_fail(status, NY_NOT_FOUND,
                       "no master at %s has reported: start it with the others' addresses first, and if that is a "
                       "host's name, give it the same as --rpc_advertised_addresses",
                       ny_address_format(address).text);
    else if (code == NY_OK) code = add(master, server, status);
    return end_change(master, code);
}

ny_code ny_master_remove_master(ny_master *master, const ny_address *address, const ny_id *id, ny_status *status) {
    ny_code code = ny_master_begin(master, status);
    ny_known_server *server = code == NY_OK ? find_by_address_locked(master, address) : NULL;
    if (code == NY_OK && ny_is_same_address(&master->cluster->self.master_address, address))
        code =
            ny_fail(status, NY_INVALID_ARGUMENT, "master %s is the leader, and cannot remove itself: make it step down",
                    ny_address_format(address).text);
    else if (code == NY_OK && (!server || !ny_membership_find_server(masters_of(master), &server->id)))
        code = ny_fail(status, NY_NOT_FOUND, "master %s not found", ny_address_format(address).text);
    else if (code == NY_OK && id && !ny_id_equal(id, &server->id))
        code = ny_fail(status, NY_INVALID_ARGUMENT, "master %s has the uuid %s, not %s",
                       ny_address_format(address).text, server->id.text, id->text);
    else if (code == NY_OK)
        code = change_masters(master, (ny_member_step){.kind = NY_MEMBER_REMOVE, .server_id = server->id}, status);
    if (code == NY_OK && server->info.role == NY_ROLE_MASTER && !server->is_up) ny_server_unlist_locked(master, server);
    return end_change(master, code);
}
