#include "sql/table_name.h"

#include <strings.h>

#include "catalog/companion.h"
#include "column/utf8.h"

enum { TABLES_LISTED_MAX = 10 };

/* Reads up to the next dot outside quotes. NULL for an empty part or an open quote. */
static const char *take_part(const char **cursor, ny_arena *arena) {
    const char *at = *cursor;
    char quote = *at;
    if (quote != '"' && quote != '`') {
        size_t size = strcspn(at, ".");
        *cursor += size;
        return size ? ny_arena_text(arena, at, size) : NULL;
    }
    char *part = ny_arena_alloc(arena, strlen(at));
    size_t size = 0;
    for (at++; *at != quote || *++at == quote; at++) {
        if (!*at) return NULL;
        part[size++] = *at;
    }
    part[size] = '\0';
    *cursor = at;
    return size ? part : NULL;
}

ny_code ny_table_name_parse(const char *text, ny_arena *arena, ny_table_name *out, ny_status *status) {
    return ny_table_name_parse_in(text, NY_DEFAULT_DATABASE, arena, out, status);
}

ny_code ny_table_name_parse_in(const char *text, const char *database, ny_arena *arena, ny_table_name *out,
                               ny_status *status) {
    static const char stored_prefix[] = "impala::";
    const char *at = text;
    if (strncmp(at, stored_prefix, sizeof stored_prefix - 1) == 0 && strchr(at, '.')) at += sizeof stored_prefix - 1;
    *out = (ny_table_name){database, take_part(&at, arena)};
    if (out->table && *at == '.') {
        at++;
        out->database = out->table;
        out->table = take_part(&at, arena);
    }
    if (out->table && !*at) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "'%s' is not a table name; write TABLE or DATABASE.TABLE, with double quotes around a part that "
                   "holds a dot",
                   text);
}

void ny_table_name_put(ny_buffer *out, ny_table_name name) {
    if (strcasecmp(name.database, NY_DEFAULT_DATABASE) != 0) ny_put_format(out, "%s.", name.database);
    ny_put_text(out, name.table);
}

ny_code ny_table_name_find(const ny_namespace *names, ny_table_name name, const ny_named_table **out,
                           ny_status *status) {
    *out = ny_namespace_find_table(names, name.database, name.table);
    if (*out) return NY_OK;
    ny_buffer message = {0};
    ny_table_name_put(&message, name);
    ny_put_text(&message, " does not exist; ");
    ny_put_text(&message, names->tables.count ? "the tables are " : "there are no tables yet");
    for (size_t i = 0; i < NY_MIN(names->tables.count, TABLES_LISTED_MAX); i++) {
        if (i) ny_put_text(&message, ", ");
        ny_table_name_put(&message, (ny_table_name){names->tables.items[i].database, names->tables.items[i].name});
    }
    if (names->tables.count > TABLES_LISTED_MAX)
        ny_put_format(&message, " and %zu more", names->tables.count - TABLES_LISTED_MAX);
    ny_status_set(status, NY_NOT_FOUND, "table %s", ny_buffer_text(&message));
    ny_buffer_free(&message);
    return NY_NOT_FOUND;
}

ny_code ny_table_name_open(ny_client *client, ny_table_name name, const ny_table **out, ny_status *status) {
    *out = NULL;
    ny_namespace names = {0};
    const ny_named_table *found = NULL;
    ny_code code = ny_namespace_refresh(&names, client, status);
    if (code == NY_OK) code = ny_table_name_find(&names, name, &found, status);
    if (code == NY_OK) code = ny_client_open_table(client, found->stored_name, out, status);
    if (code != NY_OK && found && found->external_note) ny_status_prefix(status, "external table %s", found->name);
    ny_namespace_free(&names);
    return code;
}

ny_code ny_database_name_check(const char *database, ny_status *status) {
    static const char *const reserved[] = {"temp", "system", "information_schema", "pg_catalog", "nyala_catalog"};
    for (size_t i = 0; i < NY_COUNT(reserved); i++)
        if (strcasecmp(database, reserved[i]) == 0)
            return ny_fail(status, NY_INVALID_ARGUMENT, "the database name %s is reserved", reserved[i]);
    if (strchr(database, '.')) return ny_fail(status, NY_INVALID_ARGUMENT, "a database name cannot hold a dot");
    return ny_utf8_check("a database name", database, NY_NAME_BYTES_MAX / 2, status);
}

ny_code ny_table_name_for_new(ny_client *client, ny_table_name name, ny_arena *arena, const char **stored,
                              ny_status *status) {
    ny_namespace names = {0};
    ny_code code = ny_database_name_check(name.database, status);
    if (code == NY_OK) code = ny_namespace_refresh(&names, client, status);
    const ny_named_table *taken = code == NY_OK ? ny_namespace_find_table(&names, name.database, name.table) : NULL;
    if (taken && !taken->is_changes) code = ny_fail(status, NY_ALREADY_PRESENT, "table %s already exists", taken->name);
    if (code == NY_OK) code = ny_name_check_unreserved(name.table, status);
    if (code == NY_OK) {
        const char *spelling = ny_namespace_find_database(&names, name.database);
        char *text = ny_stored_name(spelling ? spelling : name.database, name.table);
        *stored = ny_arena_text(arena, text, strlen(text));
        free(text);
    }
    ny_namespace_free(&names);
    return code;
}

int ny_column_name_find(const ny_column *columns, uint32_t column_count, const char *name) {
    int found = -1;
    for (uint32_t i = 0; i < column_count; i++) {
        if (strcasecmp(columns[i].name, name) != 0) continue;
        if (strcmp(columns[i].name, name) == 0) return (int)i;
        if (found < 0) found = (int)i;
    }
    return found;
}
