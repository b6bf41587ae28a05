/* A directory's role, and what a tablet server does for its master. */
#include "node/internal.h"

ny_role ny_node_role(const ny_node *node) {
    return node->catalog.role;
}

ny_id ny_node_server_id(const ny_node *node) {
    return node->server_id;
}

ny_id ny_node_cluster_id(ny_node *node) {
    if (node->catalog.role != NY_ROLE_TABLET_SERVER) return node->server_id;
    ny_mutex_lock(&node->mutex);
    ny_id id = node->catalog.cluster_id;
    ny_mutex_unlock(&node->mutex);
    return id;
}

ny_code ny_node_take_role(ny_node *node, ny_role role, ny_status *status) {
    static const char *const owners[] = {
        [NY_ROLE_BOTH] = "a whole database: serve it with `nyala serve`",
        [NY_ROLE_MASTER] = "a master's directory: run kudu-master on it, and reach its tables as kudu://HOST:PORT",
        [NY_ROLE_TABLET_SERVER] =
            "a tablet server's directory: run kudu-tserver on it, and reach its tables through its master",
    };
    ny_catalog *catalog = &node->catalog;
    if (catalog->role == role) return NY_OK;
    if (catalog->role != NY_ROLE_BOTH || catalog->tables.count > 0 || catalog->notes.count > 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "this is %s", owners[catalog->role]);
    ny_catalog_edit edit = {0};
    ny_edit_identity(&edit, role, (ny_id){0});
    ny_code code = ny_node_log_edit(node, &edit, false, status);
    if (code == NY_OK) catalog->role = role;
    return code;
}

/* Errands, and the items of reports, begin with the id by which they are ordered. */
void ny_errands_sort(ny_errands *errands) {
    if (errands->count > 1) qsort(errands->items, errands->count, sizeof(ny_errand), ny_id_order);
}

const ny_errand *ny_errands_find(const ny_errands *errands, const ny_id *tablet_id) {
    return errands->count ? bsearch(tablet_id, errands->items, errands->count, sizeof(ny_errand), ny_id_order) : NULL;
}

void ny_report_free(ny_report *report) {
    free(report->tables.items);
    free(report->tablets.items);
    *report = (ny_report){0};
}

void ny_orders_free(ny_orders *orders) {
    ny_tables_free(&orders->tables);
    free(orders->errands.items);
    *orders = (ny_orders){0};
}

ny_tablet_report ny_slot_report_locked(const ny_slot *slot) {
    ny_status ignored;
    if (ny_replica_health(slot->replica, &ignored) != NY_OK)
        return (ny_tablet_report){.id = slot->id, .has_failed = true};
    ny_tablet_stats stats = ny_tablet_get_stats(ny_replica_tablet(slot->replica));
    /* Query planners take the size for that of the data, so what is still in memory counts. */
    return (ny_tablet_report){
        .id = slot->id, .live_rows = stats.live_rows, .size_bytes = stats.disk_bytes + stats.memory_bytes};
}

void ny_node_report(ny_node *node, ny_report *report) {
    ny_mutex_lock(&node->mutex);
    report->cluster_id = node->catalog.cluster_id;
    for (size_t i = 0; i < node->catalog.tables.count; i++) {
        const ny_table *table = node->catalog.tables.items[i];
        NY_PUSH(report->tables, (ny_table_report){table->id, table->revision});
    }
    for (size_t i = 0; i < node->slots.count; i++)
        if (node->slots.items[i]->table) NY_PUSH(report->tablets, ny_slot_report_locked(node->slots.items[i]));
    ny_mutex_unlock(&node->mutex);
}

static ny_code join_cluster(ny_node *node, const ny_id *cluster_id, ny_status *status) {
    const ny_id *own = &node->catalog.cluster_id;
    if (ny_id_equal(own, cluster_id)) return NY_OK;
    if (*own->text)
        return ny_fail(status, NY_INVALID_ARGUMENT, "this tablet server belongs to cluster %s, not to %s", own->text,
                       cluster_id->text);
    ny_catalog_edit edit = {0};
    ny_edit_identity(&edit, NY_ROLE_TABLET_SERVER, *cluster_id);
    ny_code code = ny_node_log_edit(node, &edit, false, status);
    if (code != NY_OK) return code;
    ny_mutex_lock(&node->mutex);
    node->catalog.cluster_id = *cluster_id;
    node->catalog_version++;
    ny_mutex_unlock(&node->mutex);
    return NY_OK;
}

/* Whether an errand asks for the end of every tablet that going from one definition to the other would delete. */
static bool may_delete(const ny_node *node, const ny_table *before, const ny_table *after, const ny_errands *errands) {
    ny_ids doomed = {0};
    ny_node_subtract_tablets(node, before, after, &doomed);
    bool is_ordered = true;
    for (size_t i = 0; is_ordered && i < doomed.count; i++) {
        const ny_errand *errand = ny_errands_find(errands, &doomed.items[i]);
        is_ordered = errand && errand->kind == NY_ERRAND_DROP;
    }
    free(doomed.items);
    return is_ordered || NY_PLANTED("delete_without_errand");
}

/* Whether the tablets are distinct and belong to no other table, and those that the node has stay with it. */
static bool tablets_fit(ny_node *node, const ny_table *table) {
    uint32_t count = table->partitioning.tablet_count;
    ny_id *sorted = ny_memdup(table->tablet_ids, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, ny_id_order);
    bool fits = true;
    ny_mutex_lock(&node->mutex);
    for (uint32_t i = 0; fits && i < count; i++) {
        const ny_slot *slot = ny_slot_find_locked(node, table->tablet_ids[i]);
        fits = (i == 0 || !ny_id_equal(&sorted[i - 1], &sorted[i])) &&
               (!slot ||
                (slot->table && ny_id_equal(&slot->table->id, &table->id) && ny_node_holds_tablet(node, table, i)));
    }
    ny_mutex_unlock(&node->mutex);
    free(sorted);
    return fits;
}

static bool holds_any_tablet(const ny_node *node, const ny_table *table) {
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++)
        if (ny_node_holds_tablet(node, table, i)) return true;
    return false;
}

static ny_code adopt(ny_node *node, const ny_table *table, const ny_errands *errands, ny_status *status) {
    const ny_table *before = ny_catalog_find_id(&node->catalog, table->id);
    const ny_table *after = holds_any_tablet(node, table) ? table : NULL;
    if (before ? before->revision >= table->revision : !after) return NY_OK;
    if (table->revision == 0 || !tablets_fit(node, table) ||
        (before && before->schema->version > table->schema->version))
        return ny_fail(status, NY_ILLEGAL_STATE, "the master's definition contradicts what this server holds");
    if (!may_delete(node, before, after, errands))
        return ny_fail(status, NY_ILLEGAL_STATE,
                       "the master's definition lacks a tablet that it has not asked this server to delete");
    if (before) ny_table_retain(before);
    ny_code code = ny_node_change_table(node, before, after, errands, status);
    ny_table_release(before);
    return code;
}

ny_code ny_node_obey(ny_node *node, const ny_orders *orders, ny_status *status) {
    ny_mutex_lock(&node->ddl_mutex);
    ny_code code = join_cluster(node, &orders->cluster_id, status);
    bool is_member = code == NY_OK;
    ny_status failure;
    ny_tables held = {0};
    if (is_member && orders->errands.count > 0) ny_node_get_tables(node, &held);
    /* Drops come first, since they free space. */
    for (size_t i = 0; i < held.count; i++) {
        if (!may_delete(node, held.items[i], NULL, &orders->errands)) continue;
        if (ny_node_change_table(node, held.items[i], NULL, &orders->errands, &failure) == NY_OK) continue;
        code = ny_fail(status, failure.code, "table %s: %s", held.items[i]->name, failure.message);
    }
    for (size_t i = 0; is_member && i < orders->tables.count; i++)
        if (adopt(node, orders->tables.items[i], &orders->errands, &failure) != NY_OK)
            code = ny_fail(status, failure.code, "table %s: %s", orders->tables.items[i]->name, failure.message);
    ny_mutex_unlock(&node->ddl_mutex);
    ny_tables_free(&held);
    return code;
}
