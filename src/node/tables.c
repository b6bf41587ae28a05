/* Reading the catalog. */
#include "catalog/companion.h"
#include "column/format.h"
#include "node/internal.h"

uint64_t ny_node_catalog_version(ny_node *node) {
    return atomic_load(&node->catalog_version);
}

void ny_node_list_tables(ny_node *node, ny_names *sorted) {
    ny_mutex_lock(&node->mutex);
    for (size_t i = 0; i < node->catalog.tables.count; i++)
        if (node->catalog.tables.items[i]->purge_micros == 0)
            NY_PUSH(*sorted, ny_strdup(node->catalog.tables.items[i]->name));
    ny_mutex_unlock(&node->mutex);
}

void ny_node_get_tables(ny_node *node, ny_tables *by_name) {
    ny_mutex_lock(&node->mutex);
    for (size_t i = 0; i < node->catalog.tables.count; i++)
        NY_PUSH(*by_name, ny_table_retain(node->catalog.tables.items[i]));
    ny_mutex_unlock(&node->mutex);
}

void ny_tables_free(ny_tables *tables) {
    for (size_t i = 0; i < tables->count; i++) ny_table_release(tables->items[i]);
    free(tables->items);
    *tables = (ny_tables){0};
}

bool ny_node_holds_tablet(ny_node *node, const ny_table *table, uint32_t tablet) {
    ny_mutex_lock(&node->mutex);
    bool holds = ny_slot_find_locked(node, ny_slot_id_of(table, tablet)) != NULL;
    ny_mutex_unlock(&node->mutex);
    return holds;
}

/* Turns a retained table into its companion, or into NULL. */
static ny_code swap_for_companion(const ny_table **table, ny_status *status) {
    const ny_table *stored = *table;
    ny_code code = ny_companion_get(stored, table, status);
    ny_table_release(stored);
    return code;
}

ny_code ny_node_find_tablet(ny_node *node, ny_slice id, const ny_table **table, uint32_t *tablet, ny_status *status) {
    *table = NULL;
    ny_id wanted = {0};
    if (id.size == NY_ID_CHARS) memcpy(wanted.text, id.data, NY_ID_CHARS);
    ny_mutex_lock(&node->mutex);
    const ny_slot *slot = ny_slot_find_locked(node, wanted);
    bool is_changes = !slot;
    if (is_changes) slot = ny_slot_find_locked(node, ny_companion_id(&wanted));
    if (slot && slot->table && !slot->table->dropped_micros) {
        *table = ny_table_retain(slot->table);
        *tablet = slot->number;
    }
    ny_mutex_unlock(&node->mutex);
    if (!*table) return ny_fail(status, NY_NOT_FOUND, "tablet %s is not on this server", ny_quote(id).text);
    return is_changes ? swap_for_companion(table, status) : NY_OK;
}

ny_code ny_node_find_table(ny_node *node, const char *name, const ny_table **out, ny_status *status) {
    char *base_name = ny_companion_base_name(name);
    bool is_changes = base_name != NULL;
    ny_timestamp now = ny_node_snapshot(node);
    ny_mutex_lock(&node->mutex);
    const ny_table *table = ny_catalog_find_name(&node->catalog, is_changes ? base_name : name);
    *out = table ? ny_table_retain(table) : NULL;
    ny_mutex_unlock(&node->mutex);
    free(base_name);
    if (!*out) return ny_fail(status, NY_NOT_FOUND, "table %s does not exist", name);
    ny_code code = is_changes ? swap_for_companion(out, status) : NY_OK;
    if (!is_changes || code != NY_OK) return code;
    const ny_table *plain = *out;
    *out = ny_companion_with_state(plain, now);
    ny_table_release(plain);
    return NY_OK;
}

ny_code ny_node_refresh_table(ny_node *node, const ny_table *table, const ny_table **out, ny_status *status) {
    const ny_table *stored = ny_table_stored(table);
    ny_mutex_lock(&node->mutex);
    const ny_table *current = ny_catalog_find_name(&node->catalog, stored->name);
    if (!current || !ny_id_equal(&current->id, &stored->id)) current = ny_catalog_find_id(&node->catalog, stored->id);
    *out = current && !current->dropped_micros ? ny_table_retain(current) : NULL;
    ny_mutex_unlock(&node->mutex);
    if (!*out) return ny_fail(status, NY_NOT_FOUND, "the table has been dropped");
    return table->is_changes ? swap_for_companion(out, status) : NY_OK;
}

void ny_node_list_notes(ny_node *node, const char *prefix, ny_names *keys, ny_names *values) {
    ny_mutex_lock(&node->mutex);
    for (size_t i = 0; i < node->catalog.notes.count; i++) {
        ny_note note = node->catalog.notes.items[i];
        if (strncmp(note.key, prefix, strlen(prefix)) != 0) continue;
        NY_PUSH(*keys, ny_strdup(note.key));
        NY_PUSH(*values, ny_strdup(note.value));
    }
    ny_mutex_unlock(&node->mutex);
}
