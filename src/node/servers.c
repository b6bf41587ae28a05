/* What a master knows of its tablet servers. All of it comes from their reports, and none of it is stored. */
#include "node/master_state.h"
#include "runtime/log.h"

enum {
    SERVERS_MAX = 1000,
    LIVE_MICROS = 60 * 1000 * 1000,
    ORDER_BYTES_MAX = 8 << 20, /* Of definitions in one answer. The rest follow with the next. */
};

static bool is_local(const ny_master *master) {
    return master->node->catalog.role == NY_ROLE_BOTH;
}

/* The items begin with their ids. */
#define FIND_ID(array, id)                                                                                             \
    ((array).count ? bsearch(id, (array).items, (array).count, sizeof *(array).items, ny_id_order) : NULL)
#define SORT_BY_ID(array)                                                                                              \
    ((array).count ? qsort((array).items, (array).count, sizeof *(array).items, ny_id_order) : (void)0)

static uint64_t silent_micros(const ny_master *master, const ny_known_server *server) {
    return is_local(master) ? 0 : ny_os_monotonic_micros(master->node->os) - server->heard_micros;
}

static bool is_live(const ny_master *master, const ny_known_server *server) {
    return !server->is_replaced && silent_micros(master, server) < LIVE_MICROS;
}

void ny_master_list_servers(ny_master *master, ny_server_states *out) {
    ny_mutex_lock(&master->mutex);
    for (size_t i = 0; i < master->servers.count; i++) {
        const ny_known_server *server = &master->servers.items[i];
        NY_PUSH(*out, (ny_server_state){server->report.server, server->location, silent_micros(master, server),
                                        is_live(master, server)});
    }
    ny_mutex_unlock(&master->mutex);
}

void ny_master_set_location(ny_master *master, const ny_id *server_id, const ny_location *location) {
    ny_mutex_lock(&master->mutex);
    ny_known_server *server = FIND_ID(master->servers, server_id);
    if (server) server->location = *location;
    ny_mutex_unlock(&master->mutex);
}

static const ny_tablet_report *find_tablet_locked(const ny_master *master, const ny_table *table, uint32_t tablet) {
    const ny_known_server *server = FIND_ID(master->servers, &table->server_ids[tablet]);
    return server ? FIND_ID(server->report.tablets, &table->tablet_ids[tablet]) : NULL;
}

/* A report counts only once the errands that it shows done are forgotten. So no client writes to a tablet that the
 * master could still ask to have created. */
ny_code ny_master_locate(ny_master *master, const ny_table *table, uint32_t tablet, ny_id *server_id,
                         ny_status *status) {
    *server_id = is_local(master) ? master->node->server_id : table->server_ids[tablet];
    if (is_local(master)) return NY_OK;
    ny_mutex_lock(&master->mutex);
    bool is_ready = find_tablet_locked(master, table, tablet) != NULL;
    ny_mutex_unlock(&master->mutex);
    if (is_ready) return NY_OK;
    return ny_fail(status, NY_SERVICE_UNAVAILABLE, "tablet %s is not running: its server %s has not reported it",
                   table->tablet_ids[tablet].text, server_id->text);
}

bool ny_master_is_created(ny_master *master, const ny_table *table) {
    ny_status ignored;
    ny_id server_id;
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++)
        if (ny_master_locate(master, table, i, &server_id, &ignored) != NY_OK) return false;
    return true;
}

bool ny_master_is_settled(ny_master *master, const ny_table *table) {
    if (is_local(master)) return true;
    bool is_settled = ny_master_is_created(master, table);
    ny_mutex_lock(&master->mutex);
    for (size_t i = 0; is_settled && i < master->servers.count; i++) {
        const ny_known_server *server = &master->servers.items[i];
        const ny_table_report *held = FIND_ID(server->report.tables, &table->id);
        if (!held || held->revision >= table->revision) continue;
        /* Only a server that is gone, and whose tablets have all been dropped, is not waited for. */
        is_settled = !is_live(master, server);
        for (uint32_t j = 0; is_settled && j < table->partitioning.tablet_count; j++)
            is_settled = !ny_id_equal(&table->server_ids[j], &server->report.server.id);
    }
    ny_mutex_unlock(&master->mutex);
    return is_settled;
}

static ny_tablet_report latest_report(ny_master *master, const ny_table *table, uint32_t tablet) {
    ny_tablet_report report = {.has_failed = true};
    ny_mutex *mutex = is_local(master) ? &master->node->mutex : &master->mutex;
    ny_mutex_lock(mutex);
    if (is_local(master)) {
        const ny_slot *slot = ny_slot_find_locked(master->node, table->tablet_ids[tablet]);
        if (slot) report = ny_slot_report_locked(slot);
    } else {
        const ny_tablet_report *heard = find_tablet_locked(master, table, tablet);
        if (heard) report = *heard;
    }
    ny_mutex_unlock(mutex);
    return report;
}

bool ny_master_table_size(ny_master *master, const ny_table *table, uint64_t *live_rows, uint64_t *size_bytes) {
    *live_rows = *size_bytes = 0;
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) {
        ny_tablet_report report = latest_report(master, table, i);
        if (report.has_failed) return false;
        *live_rows += report.live_rows;
        *size_bytes += report.size_bytes;
    }
    return true;
}

/* Makes room for a newcomer by forgetting a server that is gone. */
static bool make_room_locked(ny_master *master) {
    for (size_t i = 0; master->servers.count == SERVERS_MAX && i < SERVERS_MAX; i++) {
        ny_known_server *server = &master->servers.items[i];
        if (is_live(master, server)) continue;
        ny_report_free(&server->report);
        memmove(server, server + 1, (--master->servers.count - i) * sizeof *server);
    }
    return master->servers.count < SERVERS_MAX;
}

static ny_code check_report(ny_master *master, const ny_report *report, ny_status *status) {
    const ny_id *cluster_id = &master->node->server_id;
    if (is_local(master))
        return ny_fail(status, NY_NOT_SUPPORTED, "this server holds its own tablets, and takes no tablet servers");
    if (*report->cluster_id.text && !ny_id_equal(&report->cluster_id, cluster_id))
        return ny_fail(status, NY_INVALID_ARGUMENT, "tablet server %s belongs to cluster %s, but this is cluster %s",
                       report->server.id.text, report->cluster_id.text, cluster_id->text);
    if (ny_id_equal(&report->server.id, cluster_id))
        return ny_fail(status, NY_INVALID_ARGUMENT, "a tablet server cannot have the master's id");
    ny_code code = NY_OK;
    ny_mutex_lock(&master->mutex);
    const ny_known_server *known = FIND_ID(master->servers, &report->server.id);
    if (!known && !make_room_locked(master))
        code = ny_fail(status, NY_INVALID_ARGUMENT, "a cluster may have at most %d tablet servers", SERVERS_MAX);
    if (known && known->report.server.instance_seqno == report->server.instance_seqno &&
        known->report.number >= report->number)
        code = ny_fail(status, NY_ABORTED, "a later report has overtaken this one");
    ny_mutex_unlock(&master->mutex);
    return code;
}

/* Forgets the server's errands that the report shows done, and lists the others. */
static ny_code review_errands(ny_node *node, const ny_report *report, ny_errands *open, ny_status *status) {
    ny_errands done = {0};
    for (size_t i = 0; i < node->catalog.errands.count; i++) {
        ny_errand errand = node->catalog.errands.items[i];
        if (!ny_id_equal(&errand.server_id, &report->server.id)) continue;
        bool is_held = FIND_ID(report->tablets, &errand.tablet_id) != NULL;
        if (is_held != (errand.kind == NY_ERRAND_CREATE)) NY_PUSH(*open, errand);
        else NY_PUSH(done, (ny_errand){.tablet_id = errand.tablet_id, .kind = NY_ERRAND_DONE});
    }
    if (done.count == 0) return NY_OK;
    ny_catalog_edit edit = {0};
    ny_edit_errands(&edit, &done);
    ny_code code = ny_node_log_edit(node, &edit, true, status);
    ny_mutex_lock(&node->mutex);
    if (code == NY_OK) ny_catalog_put_errands(&node->catalog, &done);
    ny_mutex_unlock(&node->mutex);
    free(done.items);
    return code;
}

static bool needs_definition(const ny_report *report, const ny_table *table) {
    const ny_table_report *held = FIND_ID(report->tables, &table->id);
    if (held) return held->revision < table->revision;
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++)
        if (ny_id_equal(&table->server_ids[i], &report->server.id)) return true;
    return false;
}

static void list_definitions(const ny_node *node, const ny_report *report, ny_tables *out) {
    ny_buffer encoded = {0};
    for (size_t i = 0; encoded.size < ORDER_BYTES_MAX && i < node->catalog.tables.count; i++) {
        const ny_table *table = node->catalog.tables.items[i];
        if (!needs_definition(report, table)) continue;
        NY_PUSH(*out, ny_table_retain(table));
        ny_table_encode(table, &encoded);
    }
    ny_buffer_free(&encoded);
}

static void keep_report(ny_master *master, ny_report *report) {
    const ny_server_info info = report->server;
    ny_mutex_lock(&master->mutex);
    if (!FIND_ID(master->servers, &info.id)) {
        NY_PUSH(master->servers, (ny_known_server){.report.server.id = info.id});
        SORT_BY_ID(master->servers);
        ny_log(NY_LOG_INFO, "tablet server %s has joined from %s", info.id.text, ny_address_format(&info.address).text);
    }
    for (size_t i = 0; i < master->servers.count; i++) {
        ny_known_server *server = &master->servers.items[i];
        const ny_server_info *other = &server->report.server;
        if (ny_id_equal(&other->id, &info.id)) {
            ny_report_free(&server->report);
            *server = (ny_known_server){*report, server->location, ny_os_monotonic_micros(master->node->os), false};
            *report = (ny_report){0};
        } else if (other->address.port == info.address.port && strcmp(other->address.host, info.address.host) == 0) {
            server->is_replaced = true;
        }
    }
    ny_mutex_unlock(&master->mutex);
}

ny_code ny_master_hear(ny_master *master, ny_report *report, ny_orders *orders, ny_status *status) {
    ny_node *node = master->node;
    *orders = (ny_orders){.cluster_id = node->server_id};
    SORT_BY_ID(report->tables);
    SORT_BY_ID(report->tablets);
    ny_mutex_lock(&node->ddl_mutex);
    ny_code code = check_report(master, report, status);
    if (code == NY_OK) code = review_errands(node, report, &orders->errands, status);
    if (code == NY_OK) {
        list_definitions(node, report, &orders->tables);
        keep_report(master, report);
    }
    ny_mutex_unlock(&node->ddl_mutex);
    ny_report_free(report);
    return code;
}
