#include "sql/duckdb/names.h"

#include <strings.h>

#include "catalog/companion.h"

static const char QUALIFIED_PREFIX[] = "impala::";

char *ny_stored_name(const char *database, const char *table) {
    /* A bare name with the prefix would read back as another database's. */
    bool bare = strcasecmp(database, NY_DEFAULT_DATABASE) == 0 &&
                strncmp(table, QUALIFIED_PREFIX, sizeof QUALIFIED_PREFIX - 1) != 0;
    return bare ? ny_strdup(table) : ny_format("%s%s.%s", QUALIFIED_PREFIX, database, table);
}

static const char *keep(ny_namespace *names, const char *text) {
    return ny_arena_text(&names->arena, text, strlen(text));
}

void ny_stored_name_split(const char *stored_name, ny_arena *arena, const char **database, const char **table) {
    *database = NY_DEFAULT_DATABASE;
    *table = stored_name;
    if (strncmp(stored_name, QUALIFIED_PREFIX, sizeof QUALIFIED_PREFIX - 1) != 0) return;
    const char *start = stored_name + sizeof QUALIFIED_PREFIX - 1, *dot = strchr(start, '.');
    if (!dot || dot == start || !dot[1]) return;
    *database = ny_arena_text(arena, start, (size_t)(dot - start));
    *table = dot + 1;
}

/* `stored_name` lives in the arena. */
static ny_named_table split_stored_name(ny_namespace *names, const char *stored_name) {
    ny_named_table table = {.stored_name = stored_name};
    ny_stored_name_split(stored_name, &names->arena, &table.database, &table.name);
    return table;
}

static int compare_databases(const void *a, const void *b) {
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

static int compare_folded(const ny_named_table *a, const ny_named_table *b) {
    int order = strcasecmp(a->database, b->database);
    return order ? order : strcasecmp(a->name, b->name);
}

static int compare_tables(const void *left, const void *right) {
    const ny_named_table *a = left, *b = right;
    int order = compare_folded(a, b);
    if (!order) order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->stored_name, b->stored_name);
}

static void sort_names(ny_namespace *names) {
    if (names->tables.count) qsort(names->tables.items, names->tables.count, sizeof(ny_named_table), compare_tables);
    for (size_t i = 0; i < names->tables.count; i++) NY_PUSH(names->databases, names->tables.items[i].database);
    const char **databases = names->databases.items;
    qsort(databases, names->databases.count, sizeof *databases, compare_databases);
    size_t distinct = 1;
    for (size_t i = 1; i < names->databases.count; i++)
        if (strcasecmp(databases[i], databases[distinct - 1]) != 0) databases[distinct++] = databases[i];
    names->databases.count = distinct;
}

static const char *with_suffix(ny_namespace *names, const char *name) {
    char *text = ny_companion_name(name);
    const char *kept = keep(names, text);
    free(text);
    return kept;
}

static void add_companions(ny_namespace *names) {
    ny_named_table *companions = ny_arena_alloc(&names->arena, names->tables.count * sizeof *companions);
    for (size_t i = 0; i < names->tables.count; i++) {
        const ny_named_table *table = &names->tables.items[i];
        companions[i] = (ny_named_table){table->database, with_suffix(names, table->name),
                                         with_suffix(names, table->stored_name), NULL, true};
    }
    names->companions = companions;
}

static ny_code add_tables(ny_namespace *names, ny_client *client, ny_status *status) {
    ny_names stored = {0};
    ny_code code = ny_client_list_tables(client, &stored, status);
    for (size_t i = 0; code == NY_OK && i < stored.count; i++)
        NY_PUSH(names->tables, split_stored_name(names, keep(names, stored.items[i])));
    ny_names_free(&stored);
    return code;
}

static void add_database(ny_namespace *names, const char *key, const char *value) {
    (void)value;
    NY_PUSH(names->databases, key + strlen(NY_NOTE_DATABASE));
}

static void add_external_table(ny_namespace *names, const char *key, const char *value) {
    ny_named_table table = split_stored_name(names, key + strlen(NY_NOTE_EXTERNAL));
    table.stored_name = ny_arena_text(&names->arena, value, strcspn(value, "\n"));
    table.external_note = key;
    NY_PUSH(names->tables, table);
}

static ny_code add_notes(ny_namespace *names, ny_client *client, const char *prefix,
                         void (*add)(ny_namespace *, const char *key, const char *value), ny_status *status) {
    ny_names keys = {0}, values = {0};
    ny_code code = ny_client_list_notes(client, prefix, &keys, &values, status);
    for (size_t i = 0; code == NY_OK && i < keys.count; i++) add(names, keep(names, keys.items[i]), values.items[i]);
    ny_names_free(&keys);
    ny_names_free(&values);
    return code;
}

ny_code ny_namespace_refresh(ny_namespace *names, ny_client *client, ny_status *status) {
    uint64_t version = ny_client_catalog_version(client);
    if (names->databases.count && names->catalog_version == version) return NY_OK;
    ny_namespace_free(names);
    names->catalog_version = version;
    NY_PUSH(names->databases, NY_DEFAULT_DATABASE);
    ny_code code = add_tables(names, client, status);
    if (code == NY_OK) code = add_notes(names, client, NY_NOTE_DATABASE, add_database, status);
    if (code == NY_OK) code = add_notes(names, client, NY_NOTE_EXTERNAL, add_external_table, status);
    if (code == NY_OK) sort_names(names);
    if (code == NY_OK) add_companions(names);
    else ny_namespace_free(names);
    return code;
}

const char *ny_namespace_find_database(const ny_namespace *names, const char *database) {
    if (names->databases.count == 0) return NULL;
    const char *const *found =
        bsearch(&database, names->databases.items, names->databases.count, sizeof database, compare_databases);
    return found ? *found : NULL;
}

static const ny_named_table *find_listed(const ny_namespace *names, const char *database, const char *table) {
    const ny_named_table wanted = {.database = database, .name = table}, *tables = names->tables.items, *found = NULL;
    size_t low = 0, high = names->tables.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_folded(&tables[middle], &wanted) < 0) low = middle + 1;
        else high = middle;
    }
    for (; low < names->tables.count && compare_folded(&tables[low], &wanted) == 0; low++) {
        if (strcmp(tables[low].name, table) == 0) return &tables[low];
        if (!found) found = &tables[low];
    }
    return found;
}

/* An external table from before the suffix was reserved keeps its name. */
const ny_named_table *ny_namespace_find_table(const ny_namespace *names, const char *database, const char *table) {
    const ny_named_table *found = find_listed(names, database, table);
    if (found || !ny_name_is_reserved(table)) return found;
    char *base = ny_strdup(table);
    base[strlen(base) - strlen(NY_CHANGES_SUFFIX)] = '\0';
    found = find_listed(names, database, base);
    free(base);
    return found ? &names->companions[found - names->tables.items] : NULL;
}

void ny_namespace_free(ny_namespace *names) {
    free(names->databases.items);
    free(names->tables.items);
    ny_arena_free(&names->arena);
    *names = (ny_namespace){0};
}
