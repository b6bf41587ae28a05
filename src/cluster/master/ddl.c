/* A master's changes to tables and notes. One write holds a change and the errands that it calls for, and memory
 * follows once that is committed. */
#include "catalog/companion.h"
#include "catalog/dropped.h"
#include "cluster/master/level.h"
#include "cluster/master/state.h"
#include "node/dropped.h"
#include "node/feed.h"
#include "runtime/log.h"

enum { PURGE_SECONDS_MAX = 3600, PURGE_RETRY_SECONDS = 10, REBIRTH_SECONDS = 5 };

/* One table, before and after. Either may be NULL. */
typedef struct {
    const ny_table *before, *after;
    ny_tracked_table *tracked;
    ny_tracked_tablets added, removed;
    NY_ARRAY(const ny_schema *) kept; /* Earlier schemas that founders are still owed. Borrowed until the write. */
    NY_ARRAY(uint32_t) kept_versions;
    bool was_settled;
    bool only_moves_holds; /* So no one need wait for the servers, which keep more than enough until they hear of it. */
} change;

static ny_code check_change_locked(ny_master *master, change *step, const ny_table *wanted, ny_status *status) {
    ny_lead *lead = master->lead;
    const ny_table *before = step->before;
    if (before) {
        step->tracked = ny_id_map_find(&lead->tables, &before->id);
        const ny_table *latest = step->tracked ? step->tracked->table : NULL;
        if (!latest || (latest != before && (latest->revision == 0 || latest->revision != before->revision)))
            return ny_fail(status, NY_ABORTED, "table %s has changed meanwhile", before->name);
        before = step->before = latest;
        step->was_settled = ny_table_is_settled_locked(master, step->tracked);
    }
    if (!wanted) return NY_OK;
    const ny_table *namesake = wanted->dropped_micros ? NULL : ny_catalog_find_name(&lead->catalog, wanted->name);
    if (namesake && namesake != before)
        return ny_fail(status, NY_ALREADY_PRESENT, "table %s already exists%s", wanted->name,
                       namesake->purge_micros ? ", soft-deleted: recall or purge it" : "");
    if (wanted->replica_count <= (before ? before->replica_count : 1)) return NY_OK;
    return ny_control_check_count_locked(master, wanted->replica_count, status);
}

static ny_code add_tablets_locked(ny_master *master, change *step, ny_status *status) {
    ny_lead *lead = master->lead;
    const ny_table *table = step->after;
    ny_ids added = {0};
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++)
        if (!ny_id_map_find(&lead->tablets, &table->tablet_ids[i])) NY_PUSH(added, table->tablet_ids[i]);
    ny_id *founders = NY_NEW_ARRAY(ny_id, added.count * table->replica_count);
    ny_code code = NY_OK;
    if (added.count > 0 && !lead->is_alone)
        code = ny_control_place_locked(master, table, (uint32_t)added.count, founders, status);
    for (size_t i = 0; code == NY_OK && i < added.count; i++)
        NY_PUSH(step->added, lead->is_alone
                                 ? ny_tracked_tablet_create(&added.items[i], &master->cluster->self.id, 1, NULL)
                                 : ny_tracked_tablet_create(&added.items[i], founders + i * table->replica_count,
                                                            table->replica_count, table->schema));
    free(founders);
    free(added.items);
    return code;
}

static void keep_schema(change *step, const ny_schema *schema) {
    if (schema->version == step->after->schema->version) return;
    for (size_t i = 0; i < step->kept.count; i++)
        if (step->kept_versions.items[i] == schema->version) return;
    NY_PUSH(step->kept, schema);
    NY_PUSH(step->kept_versions, schema->version);
}

static void sort_out_tablets(const ny_lead *lead, change *step) {
    bool *stays = NY_NEW_ARRAY(bool, step->before->partitioning.tablet_count);
    for (uint32_t i = 0; step->after && i < step->after->partitioning.tablet_count; i++) {
        const ny_tracked_tablet *tablet = ny_id_map_find(&lead->tablets, &step->after->tablet_ids[i]);
        if (tablet) stays[tablet->number] = true;
        if (tablet && tablet->founding) keep_schema(step, tablet->founding->schema);
    }
    for (uint32_t i = 0; i < step->before->partitioning.tablet_count; i++)
        if (!stays[i]) NY_PUSH(step->removed, ny_id_map_find(&lead->tablets, &step->before->tablet_ids[i]));
    free(stays);
}

static void edit_rows(const change *step, ny_catalog_edit *edit) {
    const ny_id *id = step->after ? &step->after->id : &step->before->id;
    ny_edit_table(edit, *id, step->after);
    for (size_t i = 0; i < step->added.count; i++) ny_edit_tablet(edit, step->added.items[i]);
    for (size_t i = 0; i < step->removed.count; i++) {
        const ny_tracked_tablet *tablet = step->removed.items[i];
        ny_edit_tablet(
            edit, &(ny_tracked_tablet){.id = tablet->id, .is_dropped = true, .has_errand_row = tablet->has_errand_row});
    }
    for (size_t i = 0; step->tracked && i < step->tracked->kept_versions.count; i++)
        ny_edit_schema(edit, id, step->tracked->kept_versions.items[i], NULL);
    for (size_t i = 0; i < step->kept.count && !NY_PLANTED("forget_founders_schema"); i++)
        ny_edit_schema(edit, id, step->kept.items[i]->version, step->kept.items[i]);
}

static void publish_locked(ny_master *master, change *step) {
    ny_lead *lead = master->lead;
    ny_tracked_table *tracked = step->tracked;
    for (size_t i = 0; i < step->removed.count; i++) ny_tablet_drop_locked(master, step->removed.items[i]);
    for (size_t i = 0; i < step->added.count; i++) {
        ny_id_map_add(&lead->tablets, step->added.items[i]);
        ny_tablet_track_locked(master, step->added.items[i]);
    }
    step->added.count = 0;
    if (tracked && step->after) {
        if (step->was_settled || !tracked->earlier) {
            ny_schema_release(tracked->earlier);
            tracked->earlier = ny_schema_retain(step->before->schema);
        }
        tracked->kept_versions.count = 0;
        for (size_t i = 0; i < step->kept_versions.count; i++)
            NY_PUSH(tracked->kept_versions, step->kept_versions.items[i]);
    } else if (tracked) {
        ny_id_map_remove(&lead->tables, tracked);
        ny_tracked_table_free(tracked);
    }
    uint64_t awaited_revision = step->only_moves_holds && tracked ? tracked->awaited_revision : 0;
    if (step->after) ny_table_track(lead, step->after);
    if (step->after && !step->only_moves_holds) ny_table_begin_spreading_locked(master, &step->after->id);
    if (step->only_moves_holds && tracked && step->after) {
        tracked->awaited_revision = awaited_revision;
        tracked->is_settled = step->was_settled;
    }
    if (step->after && step->after->purge_micros) lead->purge_micros = 0;
    if (step->after && ny_table_may_need_tending(step->after)) lead->tending_micros = 0;
    ny_catalog_replace_table(&lead->catalog, step->before, step->after);
    lead->plan_is_stale = true;
}

static ny_code revise(const ny_lead *lead, change *step, const ny_table *wanted, ny_status *status) {
    ny_table parts = *wanted;
    parts.server_ids = NULL;
    parts.revision = lead->is_alone ? 0 : step->before ? step->before->revision + 1 : 1;
    return ny_table_assemble(&parts, &step->after, status);
}

/* With the gate. Replaces `before` by the next revision of `wanted`. Either may be NULL, and so may `out`. A companion
 * stands for its base, in a change of holds. */
static ny_code change_table(ny_master *master, const ny_table *before, const ny_table *wanted, const ny_table **out,
                            ny_status *status) {
    ny_code code = ny_master_check_leader(master, status);
    if (code == NY_OK && wanted && ny_table_has_rules_or_changed_types(wanted) &&
        !(before && ny_table_has_rules_or_changed_types(before)))
        code = ny_master_check_level(master, NY_LEVEL_ATOMIC, "changes of type, expiry and rules for ranges", status);
    if (code != NY_OK) return code;
    /* From its next revision on, a table's tablets must all have rows. */
    if (wanted) code = ny_master_store_dirty(master, status);
    ny_lead *lead = master->lead;
    bool lets_go = ny_table_change_lets_go(before, wanted);
    change step = {.before = before ? ny_table_stored(before) : NULL};
    step.only_moves_holds =
        before && before->is_changes && wanted && !lets_go && wanted->schema->version == before->schema->version;
    ny_catalog_edit edit = {0};
    ny_mutex_lock(&master->mutex);
    if (code == NY_OK) code = check_change_locked(master, &step, wanted, status);
    if (code == NY_OK && wanted) code = revise(lead, &step, wanted, status);
    if (code == NY_OK && wanted) code = add_tablets_locked(master, &step, status);
    if (code == NY_OK && before) sort_out_tablets(lead, &step);
    if (code == NY_OK && !lead->is_alone) edit_rows(&step, &edit);
    ny_mutex_unlock(&master->mutex);

    if (code == NY_OK)
        code = lead->is_alone ? ny_node_replace_table(master->cluster->node, step.before, step.after, status)
                              : ny_master_write(master, &edit, step.removed.count > 0 || lets_go, status);
    ny_mutex_lock(&master->mutex);
    if (code == NY_OK) publish_locked(master, &step);
    ny_mutex_unlock(&master->mutex);

    if (code == NY_OK && out) *out = step.after;
    else ny_table_release(step.after);
    for (size_t i = 0; i < step.added.count; i++) ny_tracked_tablet_free(step.added.items[i]);
    free(step.added.items);
    free(step.removed.items);
    free(step.kept.items);
    free(step.kept_versions.items);
    return code;
}

ny_code ny_master_change_table(ny_master *master, const ny_table *before, const ny_table *wanted, ny_status *status) {
    return change_table(master, before, wanted, NULL, status);
}

static ny_code change_for_caller(ny_master *master, const ny_table *before, const ny_table *wanted,
                                 const ny_table **out, ny_status *status) {
    ny_gate_enter(&master->gate);
    ny_code code = change_table(master, before, wanted, out, status);
    ny_gate_leave(&master->gate);
    ny_cluster_kick(master->cluster);
    return code;
}

ny_code ny_master_create_table(ny_master *master, const ny_table_spec *spec, const ny_table **out, ny_status *status) {
    const ny_table *wanted = *out = NULL;
    ny_code code = ny_table_create(spec, ny_node_id_source(master->cluster->node),
                                   ny_os_wall_micros(master->cluster->os), &wanted, status);
    if (code == NY_OK) code = change_for_caller(master, NULL, wanted, out, status);
    ny_table_release(wanted);
    return code;
}

ny_code ny_master_alter_table(ny_master *master, const ny_table *table, const ny_alter_step *steps, uint32_t step_count,
                              const ny_table **out, ny_status *status) {
    const ny_table *wanted = *out = NULL;
    ny_timestamp latest = ny_node_latest_position(master->cluster->node);
    ny_code code = table->is_changes ? ny_table_alter_holds(table, steps, step_count, latest, &wanted, status)
                                     : ny_table_alter(table, steps, step_count,
                                                      ny_node_id_source(master->cluster->node), &wanted, status);
    if (code == NY_OK && wanted->tag_count > table->tag_count)
        code = ny_master_check_level(master, NY_LEVEL_ATOMIC, "tags", status);
    ny_node *node = master->cluster->node;
    if (code == NY_OK && !table->is_changes)
        code = ny_table_tend_new(&wanted, ny_node_rule_moment(node, true), ny_node_id_source(node), status);
    if (code == NY_OK) code = change_for_caller(master, table, wanted, out, status);
    ny_table_release(wanted);
    return code;
}

ny_code ny_master_drop_table(ny_master *master, const ny_table *table, uint32_t reserve_sec, ny_status *status) {
    if (table->is_changes) return ny_companion_refuse(table->name, status);
    ny_table marked = *table;
    int64_t now = ny_os_wall_micros(master->cluster->os);
    marked.purge_micros = NY_MAX(now, 0) + (int64_t)NY_SECONDS(reserve_sec);
    return change_for_caller(master, table, reserve_sec ? &marked : NULL, NULL, status);
}

ny_code ny_master_drop_and_keep(ny_master *master, const ny_table *table, int64_t *purge_micros, ny_status *status) {
    const ny_table *dropped = NULL;
    int64_t now = ny_os_wall_micros(master->cluster->os);
    ny_code code = ny_master_check_level(master, NY_LEVEL_ATOMIC, "recalls of dropped tables", status);
    if (code == NY_OK)
        code = ny_table_as_dropped(table, now, ny_node_history_age_micros(master->cluster->node), &dropped, status);
    if (code == NY_OK) code = change_for_caller(master, table, dropped, NULL, status);
    *purge_micros = dropped ? dropped->purge_micros : 0;
    ny_table_release(dropped);
    return code;
}

ny_code ny_master_recall_table(ny_master *master, const ny_table *table, const char *name, ny_status *status) {
    const ny_table *recalled = NULL;
    ny_code code = ny_table_as_recalled(table, name, &recalled, status);
    if (code == NY_OK) code = change_for_caller(master, table, recalled, NULL, status);
    ny_table_release(recalled);
    return code;
}

ny_code ny_master_purge(ny_master *master, ny_status *status) {
    ny_lead *lead = master->lead;
    if (ny_master_now(master) < lead->purge_micros) return NY_OK;
    const ny_tables *tables = &lead->catalog.tables;
    int64_t now = ny_node_steady_micros(master->cluster->node);
    uint64_t wait_micros = NY_SECONDS(PURGE_SECONDS_MAX);
    ny_code code = NY_OK;
    for (size_t i = tables->count; code == NY_OK && i-- > 0;) {
        const ny_table *table = tables->items[i];
        if (table->purge_micros > now) wait_micros = NY_MIN(wait_micros, (uint64_t)table->purge_micros - (uint64_t)now);
        else if (table->purge_micros) code = change_table(master, table, NULL, NULL, status);
    }
    if (code != NY_OK) ny_status_prefix(status, "a soft-deleted table is not purged yet");
    ny_mutex_lock(&master->mutex);
    lead->purge_micros = ny_master_now(master) + (code == NY_OK ? wait_micros : NY_SECONDS(PURGE_RETRY_SECONDS));
    ny_mutex_unlock(&master->mutex);
    return code;
}

/* No client has been told of such a tablet, so one with another id can take its place. */
static ny_code replace_stillborn_of(ny_master *master, const ny_table *table, ny_status *status) {
    ny_table parts = *table;
    uint32_t count = table->partitioning.tablet_count, stillborn_count = 0;
    ny_id *ids = ny_memdup(table->tablet_ids, count * sizeof *ids);
    ny_mutex_lock(&master->mutex);
    for (uint32_t i = 0; i < count; i++) {
        if (!ny_tablet_is_stillborn_locked(master, ny_id_map_find(&master->lead->tablets, &ids[i]))) continue;
        uint8_t bytes[NY_ID_BYTES];
        ny_os_random_bytes(master->cluster->os, bytes, sizeof bytes);
        ids[i] = ny_id_from_bytes(bytes);
        stillborn_count++;
    }
    ny_mutex_unlock(&master->mutex);
    parts.tablet_ids = ids;
    if (stillborn_count > 0)
        ny_log(NY_LOG_WARNING, "%u new tablets of table %s have not come up, and need other servers", stillborn_count,
               table->name);
    ny_code code = stillborn_count > 0 ? change_table(master, table, &parts, NULL, status) : NY_OK;
    free(ids);
    return code;
}

ny_code ny_master_replace_stillborn(ny_master *master, ny_status *status) {
    ny_lead *lead = master->lead;
    ny_mutex_lock(&master->mutex);
    bool has_any = lead->has_stillborn;
    lead->has_stillborn = false;
    if (has_any) lead->rebirth_micros = ny_master_now(master) + NY_SECONDS(REBIRTH_SECONDS);
    ny_mutex_unlock(&master->mutex);
    for (size_t i = 0; has_any && i < lead->catalog.tables.count; i++) {
        ny_code code = replace_stillborn_of(master, lead->catalog.tables.items[i], status);
        if (code != NY_OK && code != NY_TOO_FEW_SERVERS) return code;
    }
    return NY_OK;
}

ny_code ny_master_put_note(ny_master *master, const char *key, const char *value, ny_status *status) {
    ny_code code = ny_master_begin(master, status);
    ny_lead *lead = master->lead;
    ny_mutex_unlock(&master->mutex);
    if (code == NY_OK && lead->is_alone) {
        code = ny_node_put_note(master->cluster->node, key, value, status);
    } else if (code == NY_OK) {
        ny_catalog_edit edit = {0};
        ny_edit_note(&edit, key, value);
        code = ny_master_write(master, &edit, !value, status);
    }
    ny_mutex_lock(&master->mutex);
    if (code == NY_OK) ny_catalog_put_note(&lead->catalog, key, value);
    ny_master_end(master);
    return code;
}
