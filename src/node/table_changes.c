/* Changing the catalog of a node that is alone.
 *
 * A change takes effect with one row in the catalog's tablet. New tablets are made before that, and old ones removed
 * and altered after it, so a crash leaves only what the next start mends: tablets that no table names, and tablets
 * whose schema is behind. */
#include "catalog/companion.h"
#include "catalog/dropped.h"
#include "node/feed.h"
#include "node/internal.h"
#include "runtime/log.h"

/* With the gate. */
static ny_code check_is_alone(const ny_node *node, ny_status *status) {
    if (node->catalog_slot) return NY_OK;
    return ny_fail(status, NY_SERVICE_UNAVAILABLE, "this node is in a cluster now, whose master keeps the catalog");
}

/* With the gate. */
static ny_code log_edit(ny_node *node, ny_catalog_edit *edit, bool is_essential, ny_status *status) {
    ny_proposal proposal = {.kind = NY_ENTRY_WRITE, .essential = is_essential};
    bool in_doubt = false;
    ny_code code = ny_edit_finish(edit, &proposal.body, status);
    if (check_is_alone(node, status) != NY_OK) code = status->code;
    if (code == NY_OK) return ny_node_log_in_catalog(node, &proposal, &in_doubt, status);
    ny_buffer_free(&proposal.body);
    return code;
}

ny_code ny_node_edit_catalog(ny_node *node, ny_catalog_edit *edit, bool is_essential, ny_status *status) {
    ny_gate_enter(&node->ddl_gate);
    ny_code code = log_edit(node, edit, is_essential, status);
    ny_mutex_lock(&node->mutex);
    node->does_upkeep = node->does_upkeep || code == NY_OK;
    ny_mutex_unlock(&node->mutex);
    ny_gate_leave(&node->ddl_gate);
    return code;
}

ny_code ny_node_put_note(ny_node *node, const char *key, const char *value, ny_status *status) {
    ny_catalog_edit edit = {0};
    ny_edit_note(&edit, key, value);
    ny_gate_enter(&node->ddl_gate);
    ny_code code = log_edit(node, &edit, !value, status);
    if (code == NY_OK) {
        ny_mutex_lock(&node->mutex);
        ny_catalog_put_note(&node->catalog, key, value);
        node->catalog_version++;
        node->does_upkeep = true;
        ny_mutex_unlock(&node->mutex);
    }
    ny_gate_leave(&node->ddl_gate);
    return code;
}

/* One table, before and after. Either may be NULL. */
typedef struct {
    const ny_table *before, *after;
    ny_ids added, removed;
    NY_ARRAY(ny_replica *) created; /* Of `added`, in its order. */
    ny_placement *places;           /* Likewise. */
} change;

/* Appends the tablets of `table` that `other` lacks. Either may be NULL. */
static void subtract_tablets(const ny_table *table, const ny_table *other, ny_ids *out) {
    if (!table) return;
    size_t other_count = other ? other->partitioning.tablet_count : 0;
    ny_id *sorted = ny_memdup(other ? other->tablet_ids : NULL, other_count * sizeof(ny_id));
    qsort(sorted, other_count, sizeof(ny_id), ny_id_order);
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++)
        if (!bsearch(&table->tablet_ids[i], sorted, other_count, sizeof(ny_id), ny_id_order))
            NY_PUSH(*out, table->tablet_ids[i]);
    free(sorted);
}

static ny_code create_tablets(ny_node *node, change *step, ny_status *status) {
    if (step->added.count == 0) return NY_OK;
    ny_seats seats = {0};
    step->places = NY_NEW_ARRAY(ny_placement, step->added.count);
    ny_code code = ny_node_place_tablets(node, &step->after->id, step->places, step->added.count, status);
    for (size_t i = 0; code == NY_OK && i < step->added.count; i++) {
        const ny_placement *place = &step->places[i];
        ny_replica *replica = NULL;
        code = ny_replica_create(&node->env, place->log, ny_root_tablets_path(place->data), step->added.items[i].text,
                                 step->after->schema, NULL, &replica, status);
        if (code != NY_OK && ny_disk_is_spread(node->disk)) (void)ny_root_note_error(place->data, status);
        if (code != NY_OK) break;
        NY_PUSH(step->created, replica);
        ny_node_add_place_seat(node, ny_replica_raft_id(replica), place->data, &seats);
    }
    if (code == NY_OK) code = ny_roster_store(node->os, node->roster_log, seats.items, seats.count, status);
    free(seats.items);
    return code;
}

void ny_slot_assign_locked(ny_slot *slot, const ny_table *table, uint32_t number) {
    slot->retention = ny_retention_of_table(table);
    slot->next_expiry_micros = 0;
    slot->table = table;
    slot->table_id = table->id;
    slot->number = number;
    ny_upkeep_list_locked(slot);
}

void ny_slots_assign_locked(ny_node *node, const ny_table *table) {
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) {
        ny_slot *slot = ny_slot_find_locked(node, table->tablet_ids[i]);
        if (slot && !ny_id_equal(&slot->id, &ny_catalog_id)) ny_slot_assign_locked(slot, table, i);
    }
}

static void publish(ny_node *node, const change *step) {
    ny_mutex_lock(&node->mutex);
    ny_catalog_replace_table(&node->catalog, step->before, step->after);
    node->catalog_version++;
    node->does_upkeep = true;
    for (size_t i = 0; i < step->removed.count; i++) ny_slot_find_locked(node, step->removed.items[i])->table = NULL;
    for (size_t i = 0; i < step->created.count; i++)
        ny_slot_add_locked(node, step->added.items[i], step->created.items[i], step->places[i].data);
    if (step->after) ny_slots_assign_locked(node, step->after);
    ny_mutex_unlock(&node->mutex);
}

void ny_node_catch_up_table(ny_node *node, const ny_table *table) {
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) {
        ny_status status;
        ny_slot *slot = NULL;
        if (ny_slot_acquire(node, table->tablet_ids[i], &slot, &status) != NY_OK) continue;
        if (ny_slot_catch_up(slot, table->schema, &status) != NY_OK)
            ny_log(NY_LOG_WARNING, "tablet %s is altered when it is next used: %s", slot->id.text, status.message);
        ny_slot_release(slot);
    }
}

/* Doomed tablets are fenced first, so that the catalog's entry is stamped above all that goes with them. */
static ny_code commit(ny_node *node, change *step, bool *in_doubt, ny_status *status) {
    bool frees_space = step->removed.count > 0 || ny_table_change_lets_go(step->before, step->after);
    ny_proposal proposal = {.kind = NY_ENTRY_WRITE, .essential = frees_space};
    ny_catalog_edit edit = {0};
    ny_edit_table(&edit, step->after ? step->after->id : step->before->id, step->after);
    ny_code code = ny_edit_finish(&edit, &proposal.body, status);
    if (code != NY_OK) return code;
    ny_slots_fence(node, &step->removed);
    code = ny_node_log_in_catalog(node, &proposal, in_doubt, status);
    if (code != NY_OK) {
        ny_slots_unfence(node, &step->removed);
        return code;
    }
    publish(node, step);
    ny_slots_drop(node, &step->removed);
    if (step->after) ny_node_catch_up_table(node, step->after);
    for (size_t i = 0; i < step->removed.count; i++) ny_node_tell_watcher(node, &step->removed.items[i]);
    for (uint32_t i = 0; step->after && i < step->after->partitioning.tablet_count; i++)
        ny_node_tell_watcher(node, &step->after->tablet_ids[i]);
    return NY_OK;
}

/* With the gate. */
static ny_code change_table(ny_node *node, const ny_table *before, const ny_table *after, ny_status *status) {
    if (check_is_alone(node, status) != NY_OK) return status->code;
    if (after && after->replica_count > 1)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a directory holds one replica of each tablet, not %u",
                       after->replica_count);
    const ny_table *namesake =
        after && !after->dropped_micros ? ny_catalog_find_name(&node->catalog, after->name) : NULL;
    if (namesake && namesake != before)
        return ny_fail(status, NY_ALREADY_PRESENT, "table %s already exists%s", after->name,
                       namesake->purge_micros ? ", soft-deleted: recall or purge it" : "");

    change step = {.before = before, .after = after};
    subtract_tablets(after, before, &step.added);
    subtract_tablets(before, after, &step.removed);
    bool in_doubt = false;
    /* A second try after a failure in doubt must not touch the tablets that the first one left. */
    ny_code code = ny_replica_health(node->catalog_slot->replica, status);
    if (code == NY_OK) code = create_tablets(node, &step, status);
    if (code == NY_OK) code = commit(node, &step, &in_doubt, status);
    for (size_t i = 0; code != NY_OK && i < step.created.count; i++) {
        /* The next start may find the change in the log, and then needs the tablets. */
        if (in_doubt && !NY_PLANTED("drop_tablets_in_doubt")) ny_replica_close(step.created.items[i]);
        else ny_replica_drop(step.created.items[i]);
    }
    free(step.added.items);
    free(step.removed.items);
    free(step.created.items);
    free(step.places);
    return code;
}

ny_code ny_node_replace_table(ny_node *node, const ny_table *before, const ny_table *after, ny_status *status) {
    ny_gate_enter(&node->ddl_gate);
    ny_code code = check_is_alone(node, status);
    if (code == NY_OK && before && ny_catalog_find_id(&node->catalog, before->id) != before)
        code = ny_fail(status, NY_ABORTED, "table %s has changed meanwhile", before->name);
    if (code == NY_OK) code = change_table(node, before, after, status);
    ny_gate_leave(&node->ddl_gate);
    return code;
}

static void random_id(void *os, uint8_t bytes[NY_ID_CHARS / 2]) {
    ny_os_random_bytes(os, bytes, NY_ID_CHARS / 2);
}

ny_id_source ny_node_id_source(const ny_node *node) {
    return (ny_id_source){random_id, node->os};
}

ny_code ny_node_create_table(ny_node *node, const ny_table_spec *spec, ny_status *status) {
    if (spec->replica_count > 1)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a directory holds one replica of each tablet, not %u",
                       spec->replica_count);
    const ny_table *table = NULL;
    ny_gate_enter(&node->ddl_gate);
    ny_code code = ny_table_create(spec, ny_node_id_source(node), ny_os_wall_micros(node->os), &table, status);
    if (code == NY_OK) code = change_table(node, NULL, table, status);
    ny_gate_leave(&node->ddl_gate);
    ny_table_release(table);
    return code;
}

ny_code ny_node_alter_table(ny_node *node, const char *name, const ny_alter_step *steps, uint32_t step_count,
                            ny_status *status) {
    const ny_table *before = NULL, *after = NULL;
    ny_gate_enter(&node->ddl_gate);
    ny_code code = ny_node_find_table(node, name, &before, status);
    if (code == NY_OK)
        code = before->is_changes
                   ? ny_table_alter_holds(before, steps, step_count, ny_node_latest_position(node), &after, status)
                   : ny_table_alter(before, steps, step_count, ny_node_id_source(node), &after, status);
    if (code == NY_OK && !before->is_changes)
        code = ny_table_tend_new(&after, ny_node_rule_moment(node, true), ny_node_id_source(node), status);
    if (code == NY_OK) code = change_table(node, ny_table_stored(before), after, status);
    ny_gate_leave(&node->ddl_gate);
    ny_table_release(before);
    ny_table_release(after);
    return code;
}

ny_code ny_node_drop_table(ny_node *node, const char *name, ny_status *status) {
    const ny_table *table = NULL;
    ny_gate_enter(&node->ddl_gate);
    ny_code code = ny_node_find_table(node, name, &table, status);
    if (code == NY_OK)
        code = table->is_changes ? ny_companion_refuse(name, status) : change_table(node, table, NULL, status);
    ny_gate_leave(&node->ddl_gate);
    ny_table_release(table);
    return code;
}
