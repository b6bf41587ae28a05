/* Once the faults stop, the cluster must mend itself, hold all that it has acknowledged, and fall quiet. */
#include "model.h"
#include "watch.h"

enum { PATIENCE_SECONDS = 120, QUIET_MICROS = 2 * SECOND, MASTERS_MAX = 3 };

#define UNSETTLED(...) ny_fail(status, NY_ILLEGAL_STATE, __VA_ARGS__)

static bool describe(server *holder, const ny_id *tablet_id, ny_replica_report *out) {
    if (!holder || !server_enter(holder)) return false;
    bool is_present = ny_node_describe_replica(holder->node, tablet_id, out);
    server_leave(holder);
    return is_present;
}

static ny_code check_holder(server *each, const ny_replica_report *leader, ny_status *status) {
    const char *tablet = leader->tablet_id.text;
    const ny_member *member = ny_membership_find_server(&leader->state.membership, &each->id);
    ny_replica_report own;
    if (!describe(each, &leader->tablet_id, &own))
        return member ? UNSETTLED("%s lacks its replica of %.6s", each->name, tablet) : NY_OK;
    if (!member) return UNSETTLED("%s keeps a replica of %.6s, but is no member", each->name, tablet);
    bool has_elsewhere = leader->state.membership.count < server_count_in(each->world, NY_ROLE_TABLET_SERVER);
    if (member->will_leave && has_elsewhere) return UNSETTLED("%s has yet to leave %.6s", each->name, tablet);
    if (own.self.raft_id != member->raft_id || own.state.has_failed || own.state.term != leader->state.term ||
        own.state.commit_index != leader->state.last_index || own.state.last_index != leader->state.last_index ||
        own.state.membership.index != leader->state.membership.index ||
        own.state.schema_version != leader->state.schema_version || own.revision != leader->revision)
        return UNSETTLED("the replica of %.6s on %s is behind its leader", tablet, each->name);
    return NY_OK;
}

static ny_code check_group(world *all, const ny_id *tablet_id, uint32_t replica_count, ny_status *status) {
    ny_replica_report leader;
    bool is_led = false;
    for (uint32_t i = 0; !is_led && i < all->server_count; i++)
        is_led = describe(&all->servers[i], tablet_id, &leader) && leader.state.role == NY_LEADER;
    if (!is_led) return UNSETTLED("%.6s has no leader", tablet_id->text);
    const ny_membership *members = &leader.state.membership;
    if (members->count != replica_count || ny_membership_voter_count(members) != replica_count)
        return UNSETTLED("%.6s has %u members and %u voters, for a replica count of %u", tablet_id->text,
                         members->count, ny_membership_voter_count(members), replica_count);
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && i < all->server_count; i++)
        code = check_holder(&all->servers[i], &leader, status);
    return code;
}

static bool is_wanted(const world *all, const ny_id *tablet_id) {
    const model_tablet *tablet = model_find_tablet(all->model, tablet_id);
    return tablet ? !tablet->is_dropped : ny_id_equal(tablet_id, &catalog_id);
}

static ny_code check_server(server *each, ny_status *status) {
    if (each->is_lost) return NY_OK;
    if (each->world->client_count == 0 && each->user_count > 0) return UNSETTLED("a call to %s never ends", each->name);
    if (each->stop_at_micros != 0 || !server_enter(each)) return UNSETTLED("%s is not up", each->name);
    ny_code code = ny_cluster_check_joined(each->cluster, status);
    if (code != NY_OK) ny_status_prefix(status, "%s has not joined", each->name);
    ny_ids ids = {0};
    ny_node_list_replicas(each->node, &ids);
    for (size_t i = 0; code == NY_OK && i < ids.count; i++)
        if (!is_wanted(each->world, &ids.items[i]))
            code = UNSETTLED("%s keeps a replica of %.6s, which no table has", each->name, ids.items[i].text);
    free(ids.items);
    server_leave(each);
    return code;
}

static ny_code check_location(world *all, ny_master *master, const ny_table *table, uint32_t tablet,
                              ny_status *status) {
    ny_replica_locations location;
    ny_code code = ny_master_locate(master, table, tablet, &location, status);
    for (uint32_t i = 0; code == NY_OK && i < location.count; i++) {
        ny_replica_report report;
        if (!describe(server_of_id(all, &location.replicas[i].server_id), &table->tablet_ids[tablet], &report) ||
            report.state.role != location.replicas[i].role || report.state.membership.count != location.count)
            code = UNSETTLED("the master is wrong about where %.6s is", table->tablet_ids[tablet].text);
    }
    return code;
}

static ny_code check_table(world *all, ny_master *master, const model_table *expected, ny_status *status) {
    const ny_table *table = NULL;
    ny_code code = ny_master_find_table(master, NULL, expected->name, &table, status);
    if (code == NY_NOT_FOUND && expected->is_dropped) return NY_OK;
    if (code != NY_OK) return code;
    bool is_right = !expected->is_dropped && ny_id_equal(&table->id, &expected->id) &&
                    strtoul(table->comment, NULL, 10) == expected->version &&
                    table->replica_count == expected->replica_count &&
                    table->schema->column_count == 3 + expected->extra_column_count &&
                    table->partitioning.tablet_count == expected->tablets.count;
    for (uint32_t i = 0; is_right && i < expected->tablets.count; i++)
        is_right = ny_id_equal(&table->tablet_ids[i], &expected->tablets.items[i]->id);
    if (!is_right) code = UNSETTLED("table %s is not as it was acknowledged", expected->name);
    else if (!ny_master_is_settled(master, table)) code = UNSETTLED("the last change of %s never ends", expected->name);
    for (uint32_t i = 0; code == NY_OK && i < expected->tablets.count; i++)
        code = check_location(all, master, table, i, status);
    ny_table_release(table);
    return code;
}

static ny_code check_master(world *all, ny_status *status) {
    server *leader = watch_leader_of(all, &catalog_id);
    if (!leader || !server_enter(leader)) return UNSETTLED("no master leads");
    ny_master *master = ny_cluster_master(leader->cluster);
    ny_code code = ny_master_check_leader(master, status);
    for (size_t i = 0; code == NY_OK && i < all->model->tables.count; i++)
        code = check_table(all, master, all->model->tables.items[i], status);
    server_leave(leader);
    return code;
}

static ny_code check_cluster(world *all, ny_status *status) {
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && i < all->server_count; i++) code = check_server(&all->servers[i], status);
    if (code == NY_OK)
        code = check_group(all, &catalog_id, NY_MIN(server_count_in(all, NY_ROLE_MASTER), MASTERS_MAX), status);
    for (size_t i = 0; code == NY_OK && i < all->model->tablets.count; i++) {
        const model_tablet *tablet = all->model->tablets.items[i];
        if (!tablet->is_dropped) code = check_group(all, &tablet->id, tablet->table->replica_count, status);
    }
    if (code == NY_OK) code = check_master(all, status);
    if (code == NY_OK && world_now(all) - all->watch->last_raft_message_micros < QUIET_MICROS)
        code = UNSETTLED("the groups do not fall quiet");
    return code;
}

/* Returns how many replicas could be read. */
static uint32_t read_every_replica(world *all, model_tablet *tablet) {
    uint32_t count = 0;
    ny_replica_report report;
    for (uint32_t i = 0; i < all->server_count; i++) {
        server *each = &all->servers[i];
        if (!describe(each, &tablet->id, &report)) continue;
        bool has_past = tablet->latest_answered != 0 && !all->keeps_no_history;
        if (has_past && !reader_try(each, tablet, READ_AT, tablet->latest_answered + 1)) continue;
        count += reader_try(each, tablet, READ_NOW, 0);
    }
    return count;
}

static void await(world *all, uint64_t deadline, ny_code (*check)(world *, ny_status *)) {
    for (ny_status status; check(all, &status) != NY_OK; world_sleep(all, 250 * MILLISECOND)) {
        if (world_now(all) > deadline) world_fail("%d s after the last fault, %s", PATIENCE_SECONDS, status.message);
        orders_tidy(all);
    }
}

static ny_code check_clients(world *all, ny_status *status) {
    if (all->client_count == 0) return NY_OK;
    if (check_cluster(all, status) == NY_OK) return UNSETTLED("a client is not answered");
    ny_status_prefix(status, "a client is not answered");
    return status->code;
}

static void revoke_orders(void *context) {
    orders_revoke(context);
}

void world_settle(world *all) {
    trace("the faults end");
    uint64_t deadline = world_now(all) + PATIENCE_SECONDS * SECOND;
    faults_heal(all);
    all->clients_must_stop = true;
    clients_start(all, revoke_orders);
    await(all, deadline, check_clients);
    trace("the clients have ended");
    for (size_t i = 0; i < all->model->tablets.count; i++) model_check_history(all->model->tablets.items[i]);
    await(all, deadline, check_cluster);
    for (size_t i = 0; i < all->model->tablets.count; i++) {
        model_tablet *tablet = all->model->tablets.items[i];
        if (!tablet->is_dropped && read_every_replica(all, tablet) < tablet->table->replica_count)
            world_fail("a replica of %.6s cannot be read", tablet->id.text);
        model_check_history(tablet);
    }
    if (ny_sim_network_totals(all->network).rejected_count > 0) world_fail("a server could not read another's packet");
}
