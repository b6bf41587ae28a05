/* A master's changes to tables: placing new tablets, and the errands that tell tablet servers of them. */
#include "column/format.h"
#include "node/master_state.h"
#include "runtime/log.h"

enum { MICROS_PER_MS = 1000, MICROS_PER_SECOND = 1000000, PURGE_RETRY_MS = 10000 };

ny_master *ny_master_create(ny_node *node, const ny_server_info *local) {
    ny_master *master = NY_NEW(ny_master);
    master->node = node;
    ny_mutex_init(&master->mutex);
    if (local) NY_PUSH(master->servers, (ny_known_server){.report.server = *local});
    return master;
}

void ny_master_free(ny_master *master) {
    if (!master) return;
    for (size_t i = 0; i < master->servers.count; i++) ny_report_free(&master->servers.items[i].report);
    for (size_t i = 0; i < master->schemas.count; i++) ny_schema_release(master->schemas.items[i].schema);
    free(master->servers.items);
    free(master->schemas.items);
    ny_mutex_destroy(&master->mutex);
    free(master);
}

ny_code ny_master_find_table(ny_master *master, const ny_id *id, const char *name, const ny_table **out,
                             ny_status *status) {
    ny_node *node = master->node;
    ny_mutex_lock(&node->mutex);
    const ny_table *table = name ? ny_catalog_find_name(&node->catalog, name) : ny_catalog_find_id(&node->catalog, *id);
    *out = table && (!id || ny_id_equal(id, &table->id)) ? ny_table_retain(table) : NULL;
    ny_mutex_unlock(&node->mutex);
    if (*out) return NY_OK;
    return ny_fail(status, NY_NOT_FOUND, "the table does not exist: %s", name ? ny_quote_text(name).text : id->text);
}

static ny_earlier_schema *find_earlier_locked(const ny_master *master, const ny_table *table) {
    for (size_t i = 0; i < master->schemas.count; i++)
        if (ny_id_equal(&master->schemas.items[i].table_id, &table->id)) return &master->schemas.items[i];
    return NULL;
}

/* Called before `table` is replaced, or after it was dropped. */
static void track_schema(ny_master *master, const ny_table *table, bool is_dropped) {
    bool is_settled = ny_master_is_settled(master, table);
    ny_mutex_lock(&master->mutex);
    ny_earlier_schema *earlier = find_earlier_locked(master, table);
    if (earlier && (is_settled || is_dropped)) {
        ny_schema_release(earlier->schema);
        *earlier = master->schemas.items[--master->schemas.count];
        earlier = NULL;
    }
    if (!earlier && !is_dropped)
        NY_PUSH(master->schemas, (ny_earlier_schema){table->id, ny_schema_retain(table->schema)});
    ny_mutex_unlock(&master->mutex);
}

const ny_schema *ny_master_settled_schema(ny_master *master, const ny_table *table) {
    if (ny_master_is_settled(master, table)) return ny_schema_retain(table->schema);
    ny_mutex_lock(&master->mutex);
    const ny_earlier_schema *earlier = find_earlier_locked(master, table);
    const ny_schema *schema = ny_schema_retain(earlier ? earlier->schema : table->schema);
    ny_mutex_unlock(&master->mutex);
    return schema;
}

typedef struct {
    ny_id id;
    size_t table_tablets, all_tablets;
} candidate;
typedef NY_ARRAY(candidate) candidates; /* By id. */

static candidates list_candidates(ny_master *master, const ny_id *table_id) {
    candidates live = {0};
    ny_server_states servers = {0};
    ny_master_list_servers(master, &servers);
    for (size_t i = 0; i < servers.count; i++)
        if (servers.items[i].is_live) NY_PUSH(live, (candidate){.id = servers.items[i].info.id});
    free(servers.items);
    const ny_tables *tables = &master->node->catalog.tables;
    for (size_t i = 0; live.count > 1 && i < tables->count; i++) {
        const ny_table *table = tables->items[i];
        for (uint32_t j = 0; j < table->partitioning.tablet_count; j++) {
            candidate *server = bsearch(&table->server_ids[j], live.items, live.count, sizeof *server, ny_id_order);
            if (!server) continue;
            server->all_tablets++;
            server->table_tablets += ny_id_equal(&table->id, table_id);
        }
    }
    return live;
}

/* Spreads each table evenly, and breaks ties by the total. */
static ny_id pick_server(candidates *live) {
    candidate *best = live->items;
    for (candidate *other = best + 1; other < live->items + live->count; other++)
        if (other->table_tablets != best->table_tablets ? other->table_tablets < best->table_tablets
                                                        : other->all_tablets < best->all_tablets)
            best = other;
    best->table_tablets++;
    best->all_tablets++;
    return best->id;
}

/* Gives each tablet of `wanted` a server: the one it has in `before`, or a new one. Either table may be NULL. */
static ny_code place(ny_master *master, const ny_table *before, const ny_table *wanted, ny_id *server_ids,
                     ny_errands *errands, ny_status *status) {
    ny_errands old = {0}; /* All are to be dropped, until they are found in `wanted`. */
    for (uint32_t i = 0; before && i < before->partitioning.tablet_count; i++)
        NY_PUSH(old, (ny_errand){before->tablet_ids[i], before->server_ids[i], NY_ERRAND_DROP});
    ny_errands_sort(&old);
    candidates live = wanted ? list_candidates(master, &wanted->id) : (candidates){0};
    ny_code code = NY_OK;
    for (uint32_t i = 0; wanted && code == NY_OK && i < wanted->partitioning.tablet_count; i++) {
        const ny_errand *kept = ny_errands_find(&old, &wanted->tablet_ids[i]);
        if (kept) {
            server_ids[i] = kept->server_id;
            old.items[kept - old.items].kind = NY_ERRAND_DONE;
        } else if (live.count == 0) {
            code = ny_fail(status, NY_SERVICE_UNAVAILABLE, "not enough live tablet servers: none is alive");
        } else {
            server_ids[i] = pick_server(&live);
            NY_PUSH(*errands, (ny_errand){wanted->tablet_ids[i], server_ids[i], NY_ERRAND_CREATE});
        }
    }
    for (size_t i = 0; i < old.count; i++)
        if (old.items[i].kind == NY_ERRAND_DROP) NY_PUSH(*errands, old.items[i]);
    ny_errands_sort(errands);
    free(old.items);
    free(live.items);
    return code;
}

/* Replaces `before` by a copy of `wanted` that has its servers. Either may be NULL, and so may `out`. */
static ny_code change(ny_master *master, const ny_table *before, const ny_table *wanted, const ny_table **out,
                      ny_status *status) {
    ny_node *node = master->node;
    bool is_apart = node->catalog.role == NY_ROLE_MASTER;
    ny_table parts = wanted ? *wanted : (ny_table){0};
    ny_id *server_ids = NY_NEW_ARRAY(ny_id, parts.partitioning.tablet_count);
    ny_errands errands = {0};
    const ny_table *after = NULL;
    ny_code code = NY_OK;
    ny_mutex_lock(&node->ddl_mutex);
    if (before && ny_catalog_find_name(&node->catalog, before->name) != before)
        code = ny_fail(status, NY_ABORTED, "table %s has changed meanwhile", before->name);
    if (code == NY_OK && is_apart) {
        code = place(master, before, wanted, server_ids, &errands, status);
        parts.server_ids = server_ids;
        parts.revision = before ? before->revision + 1 : 1;
    }
    if (code == NY_OK && wanted) code = ny_table_assemble(&parts, &after, status);
    if (code == NY_OK && is_apart && before && after) track_schema(master, before, false);
    if (code == NY_OK) code = ny_node_change_table(node, before, after, &errands, status);
    if (code == NY_OK && before && !after) track_schema(master, before, true);
    ny_mutex_unlock(&node->ddl_mutex);
    if (code == NY_OK && out) *out = after;
    else ny_table_release(after);
    free(errands.items);
    free(server_ids);
    return code;
}

ny_code ny_master_create_table(ny_master *master, const ny_table_spec *spec, const ny_table **out, ny_status *status) {
    const ny_table *wanted = *out = NULL;
    if (spec->replica_count > 1)
        return ny_fail(status, NY_INVALID_ARGUMENT, "each tablet has one replica, not %u", spec->replica_count);
    ny_node *node = master->node;
    ny_code code = ny_table_create(spec, ny_node_id_source(node), ny_os_wall_micros(node->os), &wanted, status);
    if (code == NY_OK) code = change(master, NULL, wanted, out, status);
    ny_table_release(wanted);
    return code;
}

ny_code ny_master_alter_table(ny_master *master, const ny_table *table, const ny_alter_step *steps, uint32_t step_count,
                              const ny_table **out, ny_status *status) {
    const ny_table *wanted = *out = NULL;
    ny_code code = ny_table_alter(table, steps, step_count, ny_node_id_source(master->node), &wanted, status);
    if (code == NY_OK) code = change(master, table, wanted, out, status);
    ny_table_release(wanted);
    return code;
}

ny_code ny_master_drop_table(ny_master *master, const ny_table *table, uint32_t reserve_sec, ny_status *status) {
    ny_table marked = *table;
    marked.purge_micros = NY_MAX(ny_os_wall_micros(master->node->os), 0) + (int64_t)reserve_sec * MICROS_PER_SECOND;
    return change(master, table, reserve_sec ? &marked : NULL, NULL, status);
}

ny_code ny_master_recall_table(ny_master *master, const ny_table *table, const char *name, ny_status *status) {
    ny_table recalled = *table;
    recalled.purge_micros = 0;
    recalled.name = name;
    return change(master, table, &recalled, NULL, status);
}

uint64_t ny_master_purge(ny_master *master) {
    ny_tables tables = {0};
    ny_node_get_tables(master->node, &tables);
    int64_t now = ny_node_steady_micros(master->node);
    uint64_t next_ms = UINT64_MAX;
    for (size_t i = 0; i < tables.count; i++) {
        const ny_table *table = tables.items[i];
        ny_status status;
        if (table->purge_micros == 0) continue;
        if (table->purge_micros > now) {
            next_ms = NY_MIN(next_ms, (uint64_t)(table->purge_micros - now) / MICROS_PER_MS + 1);
        } else if (change(master, table, NULL, NULL, &status) != NY_OK) {
            ny_log(NY_LOG_WARNING, "soft-deleted table %s is not purged yet: %s", table->name, status.message);
            next_ms = NY_MIN(next_ms, PURGE_RETRY_MS);
        }
    }
    ny_tables_free(&tables);
    return next_ms;
}
