#include "node/dropped.h"

#include "catalog/dropped.h"
#include "node/internal.h"

int64_t ny_node_history_age_micros(ny_node *node) {
    ny_mutex_lock(&node->mutex);
    int64_t age_micros = node->tuning.history_age_micros;
    ny_mutex_unlock(&node->mutex);
    return age_micros;
}

ny_code ny_node_drop_and_keep(ny_node *node, const char *name, int64_t *purge_micros, ny_status *status) {
    ny_code code = NY_ABORTED;
    while (code == NY_ABORTED) { /* Another thread has changed the table. */
        const ny_table *table = NULL, *dropped = NULL;
        int64_t now_micros = NY_MAX(ny_os_wall_micros(node->os), ny_timestamp_micros(ny_node_snapshot(node)));
        code = ny_node_find_table(node, name, &table, status);
        if (code == NY_OK)
            code = ny_table_as_dropped(table, now_micros, ny_node_history_age_micros(node), &dropped, status);
        if (code == NY_OK) code = ny_node_replace_table(node, table, dropped, status);
        *purge_micros = dropped ? dropped->purge_micros : 0;
        ny_table_release(dropped);
        ny_table_release(table);
    }
    return code;
}

static ny_code find_soft_deleted(ny_node *node, const ny_id *id, const ny_table **out, ny_status *status) {
    ny_mutex_lock(&node->mutex);
    const ny_table *table = ny_catalog_find_id(&node->catalog, *id);
    *out = table && table->purge_micros ? ny_table_retain(table) : NULL;
    ny_mutex_unlock(&node->mutex);
    return *out ? NY_OK : ny_fail(status, NY_NOT_FOUND, "no dropped table has the id %s", id->text);
}

ny_code ny_node_recall_table(ny_node *node, const ny_id *id, const char *name, ny_status *status) {
    const ny_table *table = NULL, *recalled = NULL;
    ny_code code = find_soft_deleted(node, id, &table, status);
    if (code == NY_OK) code = ny_table_as_recalled(table, name, &recalled, status);
    if (code == NY_OK) code = ny_node_replace_table(node, table, recalled, status);
    ny_table_release(recalled);
    ny_table_release(table);
    return code;
}

ny_code ny_node_purge_table(ny_node *node, const ny_id *id, ny_status *status) {
    const ny_table *table = NULL;
    ny_code code = find_soft_deleted(node, id, &table, status);
    if (code == NY_OK) code = ny_node_replace_table(node, table, NULL, status);
    ny_table_release(table);
    return code;
}

ny_code ny_node_purge_overdue(ny_node *node, bool is_asked, ny_status *status) {
    ny_mutex_lock(&node->mutex);
    int64_t now_micros = is_asked || node->does_upkeep ? ny_trusted_micros_locked(node, is_asked) : 0;
    ny_mutex_unlock(&node->mutex);
    ny_tables tables = {0};
    ny_node_get_tables(node, &tables);
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < tables.count; i++) {
        const ny_table *table = tables.items[i];
        if (table->purge_micros && table->purge_micros <= now_micros)
            code = ny_node_replace_table(node, table, NULL, status);
        if (code == NY_ABORTED) code = NY_OK; /* It has just been recalled or purged. */
        if (code != NY_OK) ny_status_prefix(status, "dropped table %s is not purged yet", table->name);
    }
    ny_tables_free(&tables);
    return code;
}
