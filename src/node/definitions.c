/* A member's copies of its tables' definitions: a file for each, named by the table's id. */
#include "base/envelope.h"
#include "node/internal.h"
#include "runtime/log.h"

#define FOLDER_NAME "tables"
#define FILE_MAGIC "NYTD"
enum { FILE_VERSION = 1, FILE_BYTES_MAX = NY_TABLE_BYTES_MAX + 4096 };

static char *path_of(const ny_node *node, const char *name) {
    return ny_format("%s/" FOLDER_NAME "%s%s", ny_disk_path(node->disk), *name ? "/" : "", name);
}

static ny_code store(const ny_node *node, const ny_table *table, ny_status *status) {
    ny_buffer bytes = {0};
    ny_envelope_begin(&bytes, FILE_MAGIC, FILE_VERSION);
    ny_table_encode(table, &bytes);
    ny_envelope_end(&bytes);
    char *folder = path_of(node, "");
    bool in_doubt = false;
    ny_code code = ny_dir_replace_file(node->os, folder, table->id.text, ny_buffer_slice(&bytes), &in_doubt, status);
    free(folder);
    ny_buffer_free(&bytes);
    return code;
}

/* One that stays, or comes back after a crash, goes at the next start. */
static void remove_file(const ny_node *node, const char *name) {
    ny_status status;
    char *path = path_of(node, name);
    if (ny_path_remove(node->os, path, &status) != NY_OK) ny_log(NY_LOG_WARNING, "%s", status.message);
    free(path);
}

static ny_code decode(ny_slice bytes, const ny_id *id, const ny_table **out, ny_status *status) {
    uint32_t version = 0;
    ny_slice body = {0};
    ny_code code = ny_envelope_open(bytes, FILE_MAGIC, FILE_VERSION, &version, &body, status);
    if (code == NY_OK) code = ny_table_decode(body, out, status);
    if (code != NY_OK || ny_id_equal(&(*out)->id, id)) return code;
    return ny_fail(status, NY_CORRUPTION, "it defines another table");
}

static void load(ny_node *node, const ny_id *id, ny_file_report *report, void *context) {
    ny_status status;
    char *path = path_of(node, id->text);
    ny_buffer bytes = {0};
    const ny_table *table = NULL;
    ny_code code = ny_path_read_all(node->os, path, FILE_BYTES_MAX, &bytes, &status);
    if (code == NY_OK && (code = decode(ny_buffer_slice(&bytes), id, &table, &status)) != NY_OK)
        ny_status_prefix(&status, "%s", path);
    if (code == NY_OK) ny_catalog_replace_table(&node->catalog, NULL, table);
    if (report) report(context, path, bytes.size, code == NY_OK ? NULL : &status);
    else if (code != NY_OK) ny_log(NY_LOG_WARNING, "%s; a master will send it again", status.message);
    ny_table_release(table);
    ny_buffer_free(&bytes);
    free(path);
}

ny_code ny_definitions_load(ny_node *node, ny_file_report *report, void *context, ny_status *status) {
    char *folder = path_of(node, "");
    ny_names names = {0};
    ny_code code = ny_dir_list(node->os, folder, &names, status);
    if (!node->env.tablet.read_only) {
        /* A process that was killed may have left a name unsynced, and masters are told that this one has it. */
        if (code == NY_OK && names.count > 0) code = ny_dir_sync(node->os, folder, status);
        else if (code == NY_NOT_FOUND) code = ny_definitions_store_all(node, &(ny_tables){0}, status);
    }
    for (size_t i = 0; code == NY_OK && i < names.count; i++) {
        ny_id id;
        if (ny_id_parse(ny_slice_of(names.items[i]), &id)) load(node, &id, report, context);
    }
    ny_names_free(&names);
    free(folder);
    return code == NY_NOT_FOUND ? NY_OK : code;
}

ny_code ny_definitions_store_all(const ny_node *node, const ny_tables *tables, ny_status *status) {
    char *folder = path_of(node, "");
    ny_code code = ny_dir_create(node->os, folder, status);
    if (code == NY_OK) code = ny_dir_sync(node->os, ny_disk_path(node->disk), status);
    if (code == NY_OK) code = ny_dir_clear(node->os, folder, status);
    for (size_t i = 0; code == NY_OK && i < tables->count; i++) code = store(node, tables->items[i], status);
    free(folder);
    return code;
}

void ny_definitions_link_locked(ny_slot *slot) {
    const ny_tables *tables = &slot->node->catalog.tables;
    for (size_t i = 0; i < tables->count && !ny_id_equal(&slot->id, &ny_catalog_id); i++) {
        const ny_table *table = tables->items[i];
        for (uint32_t number = 0; number < table->partitioning.tablet_count; number++) {
            if (memcmp(table->tablet_ids[number].text, slot->id.text, NY_ID_CHARS) != 0) continue;
            ny_slot_assign_locked(slot, table, number);
            return;
        }
    }
}

static bool is_used_locked(const ny_node *node, const ny_table *table) {
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) {
        const ny_slot *slot = ny_slot_find_locked(node, table->tablet_ids[i]);
        if (slot && slot->table == table) return true;
    }
    return false;
}

/* With the gate. */
static void remove_if_unused(ny_node *node, const ny_table *table) {
    ny_id id = table->id;
    ny_mutex_lock(&node->mutex);
    bool is_used = is_used_locked(node, table);
    if (!is_used) {
        ny_catalog_replace_table(&node->catalog, table, NULL);
        node->catalog_version++;
    }
    ny_mutex_unlock(&node->mutex);
    if (!is_used) remove_file(node, id.text);
}

void ny_definitions_remove_unused(ny_node *node) {
    for (size_t i = node->catalog.tables.count; i-- > 0;) remove_if_unused(node, node->catalog.tables.items[i]);
}

void ny_definitions_remove_if_unused(ny_node *node, const ny_id *table_id) {
    ny_gate_enter(&node->ddl_gate);
    const ny_table *table = ny_catalog_find_id(&node->catalog, *table_id);
    if (table) remove_if_unused(node, table);
    ny_gate_leave(&node->ddl_gate);
}

/* Appends the tablets whose definition has changed. */
static void publish(ny_node *node, const ny_table *before, const ny_table *after, ny_ids *changed) {
    ny_mutex_lock(&node->mutex);
    for (uint32_t i = 0; before && i < before->partitioning.tablet_count; i++) {
        ny_slot *slot = ny_slot_find_locked(node, before->tablet_ids[i]);
        if (slot && slot->table == before) slot->table = NULL;
    }
    ny_catalog_replace_table(&node->catalog, before, after);
    ny_slots_assign_locked(node, after);
    node->catalog_version++;
    for (size_t i = 0; i < node->slots.count; i++)
        if (ny_id_equal(&node->slots.items[i]->table_id, &after->id)) NY_PUSH(*changed, node->slots.items[i]->id);
    ny_mutex_unlock(&node->mutex);
}

/* With the gate. */
static ny_code put(ny_node *node, const ny_table *table, ny_ids *changed, ny_status *status) {
    if (!node->is_member) return ny_fail(status, NY_ILLEGAL_STATE, "this node is not in a cluster");
    const ny_table *before = ny_catalog_find_id(&node->catalog, table->id);
    if (before && before->revision >= table->revision) return NY_OK;
    if (before && before->schema->version > table->schema->version)
        return ny_fail(status, NY_ILLEGAL_STATE,
                       "the master's definition of table %s has an older schema than this server's", table->name);
    ny_code code = store(node, table, status);
    if (code == NY_OK) publish(node, before, table, changed);
    return code;
}

ny_code ny_node_put_definition(ny_node *node, const ny_table *table, ny_status *status) {
    ny_ids changed = {0};
    ny_gate_enter(&node->ddl_gate);
    ny_code code = put(node, table, &changed, status);
    ny_gate_leave(&node->ddl_gate);
    for (size_t i = 0; i < changed.count; i++) ny_node_follow_change(node, &changed.items[i]);
    free(changed.items);
    return code;
}
