/* The master follows the tables' rules for ranges, and clears the guards that their clients have abandoned. */
#include "catalog/rules.h"
#include "cluster/master/state.h"
#include "runtime/log.h"

enum { TENDING_SECONDS = 10, GUARD_SECONDS = 120 };

/* A guard's age counts from when this leader first saw it. */
static uint32_t abandoned_through(ny_master *master, const ny_table *table) {
    uint32_t latest = ny_table_latest_guard(table);
    ny_mutex_lock(&master->mutex);
    ny_tracked_table *tracked = ny_id_map_find(&master->lead->tables, &table->id);
    if (tracked->seen_guard != latest) tracked->seen_guard_micros = ny_master_now(master);
    tracked->seen_guard = latest;
    bool is_old = ny_master_now(master) >= tracked->seen_guard_micros + NY_SECONDS(GUARD_SECONDS);
    ny_mutex_unlock(&master->mutex);
    return is_old ? latest : 0;
}

static void tend(ny_master *master, const ny_table *table) {
    ny_node *node = master->cluster->node;
    ny_rule_moment moment = ny_node_rule_moment(node, false);
    moment.guards_through = abandoned_through(master, table);
    ny_status status;
    const ny_table *tended = NULL;
    ny_code code = ny_table_tend(table, moment, ny_node_id_source(node), &tended, &status);
    if (tended) code = ny_master_change_table(master, table, tended, &status);
    bool is_passing = code == NY_ILLEGAL_STATE || code == NY_SERVICE_UNAVAILABLE;
    if (code != NY_OK) ny_log(is_passing ? NY_LOG_DEBUG : NY_LOG_WARNING, "table %s: %s", table->name, status.message);
    ny_table_release(tended);
}

void ny_master_tend_tables(ny_master *master) {
    ny_lead *lead = master->lead;
    if (ny_master_now(master) < lead->tending_micros) return;
    ny_tables due = {0};
    for (size_t i = 0; i < lead->catalog.tables.count; i++)
        if (ny_table_may_need_tending(lead->catalog.tables.items[i]))
            NY_PUSH(due, ny_table_retain(lead->catalog.tables.items[i]));
    for (size_t i = 0; i < due.count; i++) tend(master, due.items[i]);
    ny_mutex_lock(&master->mutex);
    lead->tending_micros = due.count ? ny_master_now(master) + NY_SECONDS(TENDING_SECONDS) : UINT64_MAX;
    ny_mutex_unlock(&master->mutex);
    ny_tables_free(&due);
}
