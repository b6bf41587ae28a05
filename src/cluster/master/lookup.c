/* What the leader says about tables and tablets. */
#include "catalog/companion.h"
#include "cluster/master/state.h"
#include "column/changes.h"
#include "column/format.h"

static ny_code give_table(const ny_table *stored, bool as_companion, const ny_table **out, ny_status *status) {
    if (as_companion) return ny_companion_get(stored, out, status);
    *out = ny_table_retain(stored);
    return NY_OK;
}

static const ny_table *find_stored(const ny_lead *lead, const ny_id *id, const char *name) {
    const ny_tracked_table *tracked = name ? NULL : ny_id_map_find(&lead->tables, id);
    const ny_table *table = name ? ny_catalog_find_name(&lead->catalog, name) : tracked ? tracked->table : NULL;
    return table && (!id || ny_id_equal(id, &table->id)) ? table : NULL;
}

static const ny_table *find_base(const ny_lead *lead, const ny_id *id, const char *name) {
    ny_id base_id = id ? ny_companion_id(id) : (ny_id){0};
    char *base_name = name ? ny_companion_base_name(name) : NULL;
    const ny_table *base = name && !base_name ? NULL : find_stored(lead, id ? &base_id : NULL, base_name);
    free(base_name);
    return base;
}

ny_code ny_master_find_table(ny_master *master, const ny_id *id, const char *name, const ny_table **out,
                             ny_status *status) {
    *out = NULL;
    ny_mutex_lock(&master->mutex);
    ny_code code = ny_master_check_locked(master, status);
    const ny_table *table = code == NY_OK ? find_stored(master->lead, id, name) : NULL;
    const ny_table *base = code == NY_OK && !table ? find_base(master->lead, id, name) : NULL;
    if (table || base) code = give_table(table ? table : base, !table, out, status);
    ny_mutex_unlock(&master->mutex);
    if (code != NY_OK || *out) return code;
    return ny_fail(status, NY_NOT_FOUND, "the table does not exist: %s", name ? ny_quote_text(name).text : id->text);
}

ny_code ny_master_get_tables(ny_master *master, ny_tables *by_name, ny_status *status) {
    ny_mutex_lock(&master->mutex);
    ny_code code = ny_master_check_locked(master, status);
    for (size_t i = 0; code == NY_OK && i < master->lead->catalog.tables.count; i++)
        NY_PUSH(*by_name, ny_table_retain(master->lead->catalog.tables.items[i]));
    ny_mutex_unlock(&master->mutex);
    return code;
}

ny_code ny_master_find_tablet(ny_master *master, const ny_id *tablet_id, const ny_table **table, uint32_t *tablet,
                              ny_status *status) {
    *table = NULL;
    ny_mutex_lock(&master->mutex);
    ny_code code = ny_master_check_locked(master, status);
    const ny_tracked_tablet *found = code == NY_OK ? ny_id_map_find(&master->lead->tablets, tablet_id) : NULL;
    bool is_changes = code == NY_OK && !found;
    ny_id base_id = ny_companion_id(tablet_id);
    if (is_changes) found = ny_id_map_find(&master->lead->tablets, &base_id);
    if (found && found->table) {
        code = give_table(found->table->table, is_changes, table, status);
        *tablet = found->number;
    }
    ny_mutex_unlock(&master->mutex);
    return code != NY_OK || *table ? code : ny_fail(status, NY_NOT_FOUND, "unknown tablet %s", tablet_id->text);
}

ny_code ny_master_list_notes(ny_master *master, const char *prefix, ny_names *keys, ny_names *values,
                             ny_status *status) {
    ny_mutex_lock(&master->mutex);
    ny_code code = ny_master_check_locked(master, status);
    for (size_t i = 0; code == NY_OK && i < master->lead->catalog.notes.count; i++) {
        ny_note note = master->lead->catalog.notes.items[i];
        if (strncmp(note.key, prefix, strlen(prefix)) != 0) continue;
        NY_PUSH(*keys, ny_strdup(note.key));
        NY_PUSH(*values, ny_strdup(note.value));
    }
    ny_mutex_unlock(&master->mutex);
    return code;
}

static ny_code locate_locked(const ny_master *master, const ny_id *id, ny_replica_locations *out, ny_status *status) {
    const ny_tracked_tablet *tablet = ny_id_map_find(&master->lead->tablets, id);
    if (!tablet || !tablet->table)
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "tablet %s has been dropped", id->text);
    if (!tablet->is_ready)
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "tablet %s is not running: it is being created", id->text);
    const ny_id *leader = ny_tablet_leader(tablet);
    for (uint32_t i = 0; i < tablet->membership.count; i++) {
        const ny_member *member = &tablet->membership.members[i];
        const ny_known_server *server = ny_id_map_find(&master->servers, &member->server_id);
        if (!server->is_listed || !*server->info.address.host) continue;
        ny_replica_role role = ny_id_equal(&server->id, leader) ? NY_LEADER
                               : member->is_voter               ? NY_FOLLOWER
                                                                : NY_LEARNER;
        const ny_holder *holder = ny_tablet_find_holder(tablet, server);
        out->replicas[out->count++] = (ny_replica_location){server->id, role, holder && holder->has_failed};
    }
    if (out->count > 0) return NY_OK;
    return ny_fail(status, NY_SERVICE_UNAVAILABLE, "tablet %s is not running: its server %s has not reported it",
                   id->text, tablet->membership.members[0].server_id.text);
}

ny_code ny_master_locate(ny_master *master, const ny_table *table, uint32_t tablet, ny_replica_locations *out,
                         ny_status *status) {
    out->count = 0;
    ny_mutex_lock(&master->mutex);
    ny_code code = ny_master_check_locked(master, status);
    if (code == NY_OK) code = locate_locked(master, &ny_table_stored(table)->tablet_ids[tablet], out, status);
    ny_mutex_unlock(&master->mutex);
    return code;
}

static ny_tracked_table *find_locked(const ny_master *master, const ny_table *table) {
    const ny_lead *lead = ny_master_lead_locked(master);
    return lead ? ny_id_map_find(&lead->tables, &ny_table_stored(table)->id) : NULL;
}

/* Whether each member that is up has its replica and a definition of that revision. */
static bool members_know_locked(const ny_master *master, const ny_tracked_tablet *tablet, uint64_t revision) {
    for (uint32_t i = 0; i < tablet->membership.count; i++) {
        const ny_known_server *server = ny_id_map_find(&master->servers, &tablet->membership.members[i].server_id);
        const ny_holder *holder = ny_tablet_find_holder(tablet, server);
        if (!server->is_up) continue;
        if (holder ? !holder->has_failed && (!holder->has_definition || holder->revision < revision)
                   : !server->is_whole)
            return false;
    }
    return !ny_tablet_awaits_founder_locked(master, tablet);
}

static bool tablets_have_locked(const ny_master *master, const ny_table *table, uint64_t revision, uint32_t version) {
    for (uint32_t i = 0; !master->lead->is_alone && i < table->partitioning.tablet_count; i++) {
        const ny_tracked_tablet *tablet = ny_id_map_find(&master->lead->tablets, &table->tablet_ids[i]);
        if (!tablet->is_ready || tablet->schema_version < version || !members_know_locked(master, tablet, revision))
            return false;
    }
    return true;
}

bool ny_master_is_created(ny_master *master, const ny_table *table) {
    ny_mutex_lock(&master->mutex);
    const ny_tracked_table *tracked = find_locked(master, table);
    bool is_created = tracked && (tracked->is_settled || tablets_have_locked(master, tracked->table, 0, 0));
    ny_mutex_unlock(&master->mutex);
    return is_created;
}

static bool is_still_served(const ny_tracked_tablet *dropped) {
    for (size_t i = 0; i < dropped->holders.count; i++) {
        const ny_holder *holder = &dropped->holders.items[i];
        if (holder->session == holder->server->session && holder->server->is_up && !holder->has_failed) return true;
    }
    return false;
}

bool ny_table_is_settled_locked(const ny_master *master, ny_tracked_table *table) {
    if (table->is_settled) return true;
    if (!tablets_have_locked(master, table->table, table->awaited_revision, table->table->schema->version))
        return false;
    const ny_tracked_tablets *unsettled = &master->lead->unsettled;
    for (size_t i = 0; i < unsettled->count; i++)
        if (ny_id_equal(&unsettled->items[i]->dropped_from, &table->id) && is_still_served(unsettled->items[i]))
            return false;
    return table->is_settled = true;
}

bool ny_master_is_settled(ny_master *master, const ny_table *table) {
    ny_mutex_lock(&master->mutex);
    ny_tracked_table *tracked = find_locked(master, table);
    bool is_settled = tracked && ny_table_is_settled_locked(master, tracked);
    ny_mutex_unlock(&master->mutex);
    return is_settled;
}

const ny_schema *ny_master_settled_schema(ny_master *master, const ny_table *table) {
    ny_mutex_lock(&master->mutex);
    ny_tracked_table *tracked = find_locked(master, table);
    bool is_altering = tracked && tracked->earlier && !ny_table_is_settled_locked(master, tracked);
    const ny_schema *schema = NULL;
    ny_status ignored;
    if (is_altering && !table->is_changes) schema = ny_schema_retain(tracked->earlier);
    else if (!is_altering || ny_changes_schema(tracked->earlier, &schema, &ignored) != NY_OK)
        schema = ny_schema_retain(table->schema);
    ny_mutex_unlock(&master->mutex);
    return schema;
}

static bool add_own_figures(ny_node *node, const ny_table *table, uint64_t *live_rows, uint64_t *size_bytes) {
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) {
        ny_replica_report report;
        if (!ny_node_describe_replica(node, &table->tablet_ids[i], &report) || report.state.has_failed) return false;
        *live_rows += report.live_rows;
        *size_bytes += report.size_bytes;
    }
    return true;
}

bool ny_master_table_size(ny_master *master, const ny_table *table, uint64_t *live_rows, uint64_t *size_bytes) {
    *live_rows = *size_bytes = 0;
    table = ny_table_stored(table);
    ny_mutex_lock(&master->mutex);
    const ny_lead *lead = ny_master_lead_locked(master);
    bool is_known = lead != NULL, is_alone = lead && lead->is_alone;
    for (uint32_t i = 0; is_known && !is_alone && i < table->partitioning.tablet_count; i++) {
        const ny_tracked_tablet *tablet = ny_id_map_find(&lead->tablets, &table->tablet_ids[i]);
        is_known = tablet && tablet->has_figures;
        *live_rows += is_known ? tablet->live_rows : 0;
        *size_bytes += is_known ? tablet->size_bytes : 0;
    }
    ny_mutex_unlock(&master->mutex);
    return is_alone ? add_own_figures(master->cluster->node, table, live_rows, size_bytes) : is_known;
}
