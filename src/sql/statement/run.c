#include "sql/statement/run.h"

#include <stdarg.h>
#include <stdio.h>

#include "catalog/companion.h"
#include "column/format.h"

enum { COLUMNS_LISTED_MAX = 12 };

void *ny_run_zeroed(ny_run *run, size_t size) {
    return memset(ny_arena_alloc(run->arena, size), 0, size);
}

const char *ny_run_keep(ny_run *run, ny_buffer *text) {
    const char *kept = ny_arena_text(run->arena, ny_buffer_text(text), text->size);
    ny_buffer_free(text);
    return kept;
}

const char *ny_run_format(ny_run *run, const char *format, ...) {
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    char *text = ny_arena_alloc(run->arena, size);
    (void)vsnprintf(text, size, format, again);
    va_end(again);
    va_end(arguments);
    return text;
}

void ny_run_warn(ny_run *run, const char *warning) {
    *NY_LIST_ADD(run->arena, run->warnings) = warning;
}

const char *ny_run_name(ny_run *run, ny_table_name name) {
    ny_buffer text = {0};
    ny_table_name_put(&text, name);
    return ny_run_keep(run, &text);
}

size_t ny_run_spool_bytes(const ny_client *client) {
    return NY_MIN(ny_client_query_memory_bytes(client) / 8, 256 * NY_MIB);
}

ny_code ny_run_find_database(ny_run *run, const char *database) {
    if (ny_namespace_find_database(run->names, database)) return NY_OK;
    return ny_fail(run->status, NY_NOT_FOUND, "database %s does not exist; see SHOW DATABASES and CREATE DATABASE",
                   database);
}

ny_code ny_run_find_table(ny_run *run, ny_table_name name, const ny_named_table **out) {
    ny_code code = ny_table_name_find(run->names, name, out, run->status);
    if (code == NY_NOT_FOUND) ny_engine_set_fault(run->engine, NY_FAULT_NO_TABLE);
    return code;
}

ny_code ny_run_open_table(ny_run *run, ny_table_name name) {
    const ny_named_table *found;
    ny_code code = ny_run_find_table(run, name, &found);
    if (code != NY_OK) return code;
    code = ny_client_open_table(run->client, found->stored_name, &run->table, run->status);
    if (code != NY_OK && found->external_note) ny_status_prefix(run->status, "external table %s", found->name);
    return code;
}

ny_code ny_run_open_stored_table(ny_run *run, ny_table_name name) {
    ny_code code = ny_run_open_table(run, name);
    return code == NY_OK && run->table->is_changes ? ny_companion_refuse(ny_run_name(run, name), run->status) : code;
}

ny_code ny_run_find_column(ny_run *run, const ny_column *columns, uint32_t column_count, const char *name,
                           uint32_t *index) {
    int found = ny_column_name_find(columns, column_count, name);
    *index = (uint32_t)NY_MAX(found, 0);
    if (found >= 0) return NY_OK;
    ny_engine_set_fault(run->engine, NY_FAULT_NO_COLUMN);
    ny_buffer list = {0};
    for (uint32_t i = 0; i < NY_MIN(column_count, COLUMNS_LISTED_MAX); i++)
        ny_put_format(&list, "%s%s", i ? ", " : "", columns[i].name);
    if (column_count > COLUMNS_LISTED_MAX) ny_put_format(&list, " and %u more", column_count - COLUMNS_LISTED_MAX);
    return ny_fail(run->status, NY_NOT_FOUND, "there is no column %s; the columns are %s", ny_quote_text(name).text,
                   ny_run_keep(run, &list));
}

bool ny_schema_has_automatic_id(const ny_schema *schema) {
    return schema->columns[schema->key_count - 1].auto_incrementing;
}
