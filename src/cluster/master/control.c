/* Shows the planner the cluster, and sends its orders. */
#include "cluster/master/state.h"
#include "runtime/log.h"

enum {
    DEFAULT_MASTER_COUNT = 3,
    MUSTER_SECONDS = 3, /* The time that servers get to report to a new leader. */
    PENDING_SECONDS = 5,
    REST_MICROS = 50 * 1000,
    REST_MICROS_PER_TABLET = 50,
    AGING_SECONDS = 1, /* Between plans while time alone may change them, plus ten rests. */
    IDLE_SECONDS = 60,
};

typedef struct {
    ny_plan_picture picture;
    NY_ARRAY(ny_plan_server) servers;
    NY_ARRAY(ny_plan_tablet) tablets;
    ny_tracked_tablets tracked; /* Beside the tablets. */
} drawing;

static void erase(drawing *drawn) {
    free(drawn->servers.items);
    free(drawn->tablets.items);
    free(drawn->tracked.items);
}

/* Servers that hold tablets too share the catalog by themselves. Masters that are apart are the operator's to add. */
static uint32_t wanted_master_count(const ny_master *master) {
    if (master->cluster->self.role != NY_ROLE_BOTH) return 0;
    uint32_t able_count = 0;
    for (size_t i = 0; i < master->servers.count; i++) {
        const ny_known_server *server = master->servers.items[i];
        able_count +=
            server->is_listed && server->info.role != NY_ROLE_TABLET_SERVER && server->mode != NY_MODE_DECOMMISSIONING;
    }
    uint32_t count = master->lead->master_count ? master->lead->master_count : DEFAULT_MASTER_COUNT;
    return NY_MAX(NY_MIN(count, able_count), 1);
}

static void draw_tablet(ny_master *master, ny_tracked_tablet *tablet, uint64_t now, drawing *out) {
    bool is_catalog = tablet == master->lead->catalog_tablet;
    uint32_t voter_count = is_catalog ? wanted_master_count(master) : tablet->table->table->replica_count;
    if (voter_count == 0) return;
    bool is_led = ny_tablet_live_leader_locked(master, tablet) != NULL;
    if (!is_led && !tablet->is_unsettled) ny_tablet_unsettle(master->lead, tablet);
    NY_PUSH(out->tracked, tablet);
    NY_PUSH(out->tablets,
            (ny_plan_tablet){
                .membership = &tablet->membership,
                .health = is_led && tablet->has_health && tablet->is_ready ? tablet->health : NULL,
                .leader = tablet->has_run ? *ny_tablet_leader(tablet) : tablet->membership.members[0].server_id,
                .table = is_catalog || out->picture.is_partial ? 0 : tablet->table->position,
                .voter_count = voter_count,
                .is_catalog = is_catalog,
                .is_changing = tablet->is_changing || ny_tablet_awaits_founder_locked(master, tablet),
                .pending = now < tablet->pending_until_micros ? &tablet->pending : NULL,
                .unchanged_ms = (now - tablet->changed_micros) / NY_MICROS_PER_MS,
                .led_ms = (now - tablet->led_micros) / NY_MICROS_PER_MS,
            });
}

static void draw_servers(const ny_master *master, drawing *out) {
    for (size_t i = 0; i < master->servers.count; i++) {
        const ny_known_server *server = master->servers.items[i];
        if (!server->is_listed) continue;
        NY_PUSH(out->servers, (ny_plan_server){.id = server->id,
                                               .location = server->location.text,
                                               .holds_tablets = server->info.role != NY_ROLE_MASTER,
                                               .holds_catalog = server->info.role != NY_ROLE_TABLET_SERVER,
                                               .is_up = server->is_up,
                                               .is_lost = server->is_lost,
                                               .in_maintenance = server->mode == NY_MODE_MAINTENANCE,
                                               .is_decommissioning = server->mode == NY_MODE_DECOMMISSIONING,
                                               .is_quiescing = server->is_quiescing,
                                               .has_no_disk = server->has_no_disk,
                                               .replica_count = server->replica_count,
                                               .leader_count = server->leader_count + server->destined_count});
    }
    out->picture.servers = out->servers.items;
    out->picture.server_count = (uint32_t)out->servers.count;
}

static drawing draw_all(ny_master *master) {
    ny_lead *lead = master->lead;
    drawing drawn = {.picture.table_count = (uint32_t)lead->tables.count};
    draw_servers(master, &drawn);
    NY_RESERVE(drawn.tracked, lead->tablets.count);
    NY_RESERVE(drawn.tablets, lead->tablets.count);
    for (size_t i = 0; i < lead->tables.count; i++) ((ny_tracked_table *)lead->tables.items[i])->position = (uint32_t)i;
    uint64_t now = ny_master_now(master);
    for (size_t i = 0; i < lead->tablets.count; i++) {
        ny_tracked_tablet *tablet = lead->tablets.items[i];
        if (!tablet->is_dropped) draw_tablet(master, tablet, now, &drawn);
    }
    drawn.picture.tablets = drawn.tablets.items;
    drawn.picture.tablet_count = (uint32_t)drawn.tablets.count;
    return drawn;
}

/* As table 0, with such tablets as it has already. The time does not grow with the other tables. */
static drawing draw_table(ny_master *master, const ny_id *table_id) {
    drawing drawn = {.picture = {.table_count = 1, .is_partial = true}};
    draw_servers(master, &drawn);
    const ny_tracked_table *tracked = ny_id_map_find(&master->lead->tables, table_id);
    uint64_t now = ny_master_now(master);
    for (uint32_t i = 0; tracked && i < tracked->table->partitioning.tablet_count; i++)
        draw_tablet(master, ny_id_map_find(&master->lead->tablets, &tracked->table->tablet_ids[i]), now, &drawn);
    drawn.picture.tablets = drawn.tablets.items;
    drawn.picture.tablet_count = (uint32_t)drawn.tablets.count;
    return drawn;
}

static bool is_mustering(const ny_master *master) {
    return ny_master_now(master) < master->lead->since_micros + NY_SECONDS(MUSTER_SECONDS);
}

static bool awaits_servers(const ny_master *master) {
    for (size_t i = 0; is_mustering(master) && i < master->servers.count; i++) {
        const ny_known_server *server = master->servers.items[i];
        if (server->is_listed && server->info.role != NY_ROLE_MASTER && !server->has_reported) return true;
    }
    return false;
}

static ny_code lack_servers(const ny_master *master, ny_status *status) {
    return status->code = is_mustering(master) && !master->lead->is_alone ? NY_SERVICE_UNAVAILABLE : NY_TOO_FEW_SERVERS;
}

ny_code ny_control_check_count_locked(ny_master *master, uint32_t replica_count, ny_status *status) {
    uint32_t live_count = 0;
    for (size_t i = 0; i < master->servers.count; i++) {
        const ny_known_server *server = master->servers.items[i];
        live_count += ny_server_is_live_locked(master, server) && server->info.role != NY_ROLE_MASTER &&
                      server->mode != NY_MODE_DECOMMISSIONING;
    }
    if (replica_count <= live_count) return NY_OK;
    ny_status_set(status, NY_TOO_FEW_SERVERS,
                  "not enough live tablet servers for the requested replication factor %u; %u tablet servers are alive",
                  replica_count, live_count);
    return lack_servers(master, status);
}

ny_code ny_control_place_locked(ny_master *master, const ny_table *table, uint32_t tablet_count, ny_id *founders,
                                ny_status *status) {
    if (awaits_servers(master)) return ny_fail(status, NY_SERVICE_UNAVAILABLE, "the tablet servers have yet to report");
    ny_servers_judge_locked(master);
    drawing drawn = draw_table(master, &table->id);
    ny_code code = ny_plan_place(&drawn.picture, 0, tablet_count, table->replica_count, founders, status);
    if (code != NY_OK) {
        /* A server that has only just gone may be restarting, and a majority of the founders will do meanwhile. */
        for (size_t i = 0; i < drawn.servers.count; i++)
            drawn.servers.items[i].is_up =
                ny_server_is_live_locked(master, ny_id_map_find(&master->servers, &drawn.servers.items[i].id));
        code = ny_plan_place(&drawn.picture, 0, tablet_count, table->replica_count, founders, status);
    }
    erase(&drawn);
    return code == NY_OK ? NY_OK : lack_servers(master, status);
}

/* False if its leader cannot take it now. */
static bool send_order(const ny_master *master, ny_tracked_tablet *tablet, const ny_plan_order *order, uint64_t now) {
    ny_chore chore = {.kind = order->step_count ? NY_CHORE_CHANGE : NY_CHORE_HAND_OVER,
                      .id = tablet->id,
                      .membership = tablet->membership,
                      .step_count = order->step_count,
                      .new_leader = order->new_leader};
    memcpy(chore.steps, order->steps, sizeof chore.steps);
    ny_known_server *leader = ny_tablet_live_leader_locked(master, tablet);
    if (!leader || !ny_server_order(leader, &chore)) return false;
    static const char *const verbs[] = {[NY_MEMBER_ADD] = "add",
                                        [NY_MEMBER_REMOVE] = "remove",
                                        [NY_MEMBER_PROMOTE] = "promote",
                                        [NY_MEMBER_DEMOTE] = "demote",
                                        [NY_MEMBER_MARK] = "mark"};
    ny_log(NY_LOG_INFO, "tablet %s is to %s server %s: %s", tablet->id.text,
           order->step_count ? verbs[order->steps[0].kind] : "hand over to",
           order->step_count ? order->steps[0].server_id.text : order->new_leader.text, order->reason);
    tablet->pending = *order;
    tablet->pending_until_micros = now + NY_SECONDS(PENDING_SECONDS);
    return true;
}

static ny_plan_rules choose_rules(const ny_cluster_tuning *tuning) {
    ny_plan_rules rules = NY_PLAN_DEFAULT_RULES;
    rules.absent_ms = tuning->creation_ms;
    rules.calm_ms = tuning->calm_ms;
    if (!tuning->balances) rules.moves_per_server = rules.hand_overs_max = 0;
    return rules;
}

static bool is_plan_due(const ny_lead *lead, const ny_plan_rules *rules, uint64_t now) {
    uint64_t rest = REST_MICROS + lead->tablets.count * REST_MICROS_PER_TABLET, rested = now - lead->planned_micros;
    uint64_t aging = NY_SECONDS(AGING_SECONDS) + 10 * rest;
    uint64_t ripe = NY_MAX(rules->absent_ms, rules->calm_ms) * NY_MICROS_PER_MS + NY_SECONDS(PENDING_SECONDS) + aging;
    if (lead->plan_is_stale) return rested >= rest;
    return rested >= (now < lead->changed_micros + ripe ? aging : NY_MAX(aging, NY_SECONDS(IDLE_SECONDS)));
}

void ny_control_step_locked(ny_master *master) {
    ny_lead *lead = master->lead;
    uint64_t now = ny_master_now(master);
    ny_plan_rules rules = choose_rules(&master->tuning);
    if (!lead->is_formed || !is_plan_due(lead, &rules, now) || awaits_servers(master)) return;
    drawing drawn = draw_all(master);
    ny_plan_orders orders = {0};
    ny_plan_next(&drawn.picture, &rules, &orders);
    if (lead->plan_is_stale || orders.count > 0) lead->changed_micros = now;
    lead->plan_is_stale = false;
    lead->planned_micros = now;
    for (size_t i = 0; i < orders.count; i++)
        if (!send_order(master, drawn.tracked.items[orders.items[i].tablet], &orders.items[i], now))
            lead->plan_is_stale = true;
    free(orders.items);
    erase(&drawn);
}
