#include "pgwire/catalog/facts.h"

#include <inttypes.h>

#include "base/hash.h"
#include "column/format.h"
#include "column/utf8.h"
#include "pgwire/values/type.h"
#include "sql/json_text.h"
#include "sql/script.h"

enum { FIRST_OID = 16384, OIDS_PER_TABLE = 4, OID_SLOTS = 1 << 28 };

struct ny_pg_listed_table {
    const ny_named_table *named;
    const ny_table *table;
    uint32_t oid;
};

void ny_pg_catalog_facts_free(ny_pg_catalog_facts *facts) {
    for (size_t i = 0; i < facts->tables.count; i++) ny_table_release(facts->tables.items[i].table);
    free(facts->tables.items);
    ny_namespace_free(&facts->names);
}

/* Clients find an OID with one query and use it in the next, perhaps on another server, so it follows from the name. */
static uint32_t oid_of(const char *database, const char *table) {
    uint64_t hash = ny_checksum(ny_slice_of(table), ny_hash(ny_slice_of(database)));
    return FIRST_OID + (uint32_t)(hash % OID_SLOTS) * OIDS_PER_TABLE;
}

static int compare_oids(const void *a, const void *b) {
    const ny_pg_listed_table *left = a, *right = b;
    if (left->oid != right->oid) return left->oid < right->oid ? -1 : 1;
    return (left->named > right->named) - (left->named < right->named);
}

static ny_code read_names(ny_pg_catalog_facts *facts, ny_status *status) {
    if (facts->names.databases.count) return NY_OK;
    ny_code code = ny_session_ready_client(facts->scene->session, &facts->client, status);
    return code == NY_OK ? ny_namespace_refresh(&facts->names, facts->client, status) : code;
}

static bool is_out_of_sight(ny_code code) {
    return code == NY_NOT_FOUND || code == NY_NOT_AUTHORIZED;
}

static ny_code read_tables(ny_pg_catalog_facts *facts, ny_status *status) {
    if (facts->has_tables) return NY_OK;
    if (read_names(facts, status) != NY_OK) return status->code;
    for (size_t i = 0; i < facts->names.tables.count; i++) {
        const ny_named_table *named = &facts->names.tables.items[i];
        const ny_table *table = NULL;
        ny_code code = ny_client_open_table(facts->client, named->stored_name, &table, status);
        if (code != NY_OK && !is_out_of_sight(code)) return code;
        if (table) NY_PUSH(facts->tables, (ny_pg_listed_table){named, table, oid_of(named->database, named->name)});
    }
    ny_pg_listed_table *tables = facts->tables.items;
    if (tables) qsort(tables, facts->tables.count, sizeof *tables, compare_oids);
    for (size_t i = 1; tables && i < facts->tables.count; i++)
        tables[i].oid = NY_MAX(tables[i].oid, tables[i - 1].oid + OIDS_PER_TABLE);
    facts->has_tables = true;
    return NY_OK;
}

/* A row is an object that starts with its name. The list's bracket is its first byte. */
static void begin_row(ny_buffer *json, const char *name) {
    ny_put_text(json, json->size > 1 ? ",{\"name\":" : "{\"name\":");
    ny_put_json_string(json, ny_slice_of(name));
}

static void put_number(ny_buffer *json, const char *field, int64_t number) {
    ny_put_format(json, ",\"%s\":%" PRId64, field, number);
}

static void put_text(ny_buffer *json, const char *field, const char *text) {
    if (!text || !ny_utf8_is_valid(ny_slice_of(text))) return;
    ny_put_format(json, ",\"%s\":", field);
    ny_put_json_string(json, ny_slice_of(text));
}

static void end_row(ny_buffer *json) {
    ny_put_u8(json, '}');
}

static ny_code put_schemas(ny_pg_catalog_facts *facts, ny_buffer *json, ny_status *status) {
    if (read_names(facts, status) != NY_OK) return status->code;
    for (size_t i = 0; i < facts->names.databases.count; i++) {
        begin_row(json, facts->names.databases.items[i]);
        put_number(json, "oid", oid_of(facts->names.databases.items[i], "") + OIDS_PER_TABLE - 1);
        end_row(json);
    }
    return NY_OK;
}

/* A key that ends with the hidden counter is not one that clients could use. */
static uint32_t count_keys(const ny_schema *schema) {
    return schema->columns[schema->key_count - 1].auto_incrementing ? 0 : schema->key_count;
}

static bool is_listed(const ny_schema *schema, uint32_t index) {
    return !schema->columns[index].auto_incrementing || schema->column_count == 1;
}

static void put_key_names(ny_buffer *json, const ny_schema *schema) {
    ny_buffer name = {0};
    ny_put_text(json, ",\"keys\":[");
    for (uint32_t i = 0; i < count_keys(schema); i++) {
        const char *text = schema->columns[i].name;
        name.size = 0;
        if (text[strspn(text, "abcdefghijklmnopqrstuvwxyz_0123456789")] || *text <= '9') ny_sql_put_name(&name, text);
        else ny_put_text(&name, text);
        if (i) ny_put_u8(json, ',');
        ny_put_json_string(json, ny_buffer_slice(&name));
    }
    ny_put_u8(json, ']');
    ny_buffer_free(&name);
}

static ny_code put_table(ny_pg_catalog_facts *facts, const ny_pg_listed_table *listed, ny_buffer *json,
                         ny_status *status) {
    (void)facts, (void)status;
    const ny_table *table = listed->table;
    begin_row(json, listed->named->name);
    put_number(json, "oid", listed->oid);
    put_text(json, "nsp", listed->named->database);
    put_number(json, "nspoid", oid_of(listed->named->database, "") + OIDS_PER_TABLE - 1);
    put_text(json, "owner", *table->owner ? table->owner : NY_PG_DATABASE);
    put_text(json, "note", table->comment);
    put_number(json, "width", table->schema->column_count - !is_listed(table->schema, table->schema->key_count - 1));
    put_key_names(json, table->schema);
    end_row(json);
    return NY_OK;
}

static void put_default(ny_buffer *json, const ny_column *column) {
    ny_buffer value = {0}, literal = {0};
    ny_put_value(&value, column->type, column->write_default);
    char category = ny_pg_facts(ny_pg_kind_of_stored(column->type))->category;
    ny_sql_put_string(&literal, ny_buffer_slice(&value));
    put_text(json, "initial", ny_buffer_text(category == 'N' || category == 'B' ? &value : &literal));
    ny_buffer_free(&literal);
    ny_buffer_free(&value);
}

static ny_code put_columns(ny_pg_catalog_facts *facts, const ny_pg_listed_table *listed, ny_buffer *json,
                           ny_status *status) {
    (void)facts, (void)status;
    const ny_schema *schema = listed->table->schema;
    for (uint32_t i = 0, number = 0; i < schema->column_count; i++) {
        const ny_column *column = &schema->columns[i];
        if (!is_listed(schema, i)) continue;
        begin_row(json, column->name);
        put_number(json, "rel", listed->oid);
        put_number(json, "num", ++number);
        put_number(json, "typ", ny_pg_facts(ny_pg_kind_of_stored(column->type))->oid);
        put_number(json, "mod", ny_pg_modifier(column->type));
        put_number(json, "required", !column->nullable);
        put_number(json, "keyed", i < count_keys(schema));
        if (column->has_write_default) put_default(json, column);
        put_text(json, "note", column->comment);
        end_row(json);
    }
    return NY_OK;
}

static ny_code put_size(ny_pg_catalog_facts *facts, const ny_pg_listed_table *listed, ny_buffer *json,
                        ny_status *status) {
    ny_table_stats stats;
    ny_code code = ny_client_table_stats(facts->client, listed->table, &stats, status);
    if (code != NY_OK) return is_out_of_sight(code) ? NY_OK : code;
    begin_row(json, "");
    put_number(json, "_k", listed->oid);
    put_number(json, "_v", (int64_t)stats.disk_bytes);
    end_row(json);
    return NY_OK;
}

static void put_type(ny_buffer *json, const ny_pg_kind_facts *kind, bool is_array) {
    char *name = ny_format("%s%s", is_array ? "_" : "", kind->name);
    char *spelled = ny_format("%s%s", kind->sql_name, is_array ? "[]" : "");
    begin_row(json, name);
    put_number(json, "oid", is_array ? kind->array_oid : kind->oid);
    put_text(json, "spelled", spelled);
    put_number(json, "size", is_array ? -1 : kind->size);
    put_text(json, "category", is_array ? "A" : (char[]){kind->category, 0});
    put_number(json, "element", is_array ? kind->oid : 0);
    put_number(json, "arrayed", is_array ? 0 : kind->array_oid);
    end_row(json);
    free(spelled);
    free(name);
}

static ny_code put_types(ny_pg_catalog_facts *facts, ny_buffer *json, ny_status *status) {
    (void)facts, (void)status;
    for (ny_pg_kind kind = 0; kind < NY_PG_KIND_COUNT; kind++) {
        put_type(json, ny_pg_facts(kind), false);
        put_type(json, ny_pg_facts(kind), true);
    }
    return NY_OK;
}

static ny_code put_settings(ny_pg_catalog_facts *facts, ny_buffer *json, ny_status *status) {
    (void)status;
    for (ny_pg_setting setting = 0; setting < NY_PG_SETTING_COUNT; setting++) {
        begin_row(json, ny_pg_setting_name(setting));
        put_text(json, "setting", ny_pg_setting_value(facts->scene->settings, setting));
        end_row(json);
    }
    return NY_OK;
}

typedef struct {
    const char *name;
    ny_code (*put_all)(ny_pg_catalog_facts *facts, ny_buffer *json, ny_status *status); /* Or else: */
    ny_code (*put_each)(ny_pg_catalog_facts *facts, const ny_pg_listed_table *table, ny_buffer *json,
                        ny_status *status);
} listing;

static ny_code put_listing(ny_pg_catalog_facts *facts, const listing *list, ny_buffer *sql, ny_status *status) {
    ny_buffer json = {0};
    ny_put_u8(&json, '[');
    ny_code code = list->put_all ? list->put_all(facts, &json, status) : read_tables(facts, status);
    for (size_t i = 0; list->put_each && code == NY_OK && i < facts->tables.count; i++) {
        code = list->put_each(facts, &facts->tables.items[i], &json, status);
        if (json.size > NY_STATEMENT_BYTES_MAX)
            code = ny_fail(status, NY_NOT_SUPPORTED, "the catalog has too many %s to list; use DESCRIBE", list->name);
    }
    ny_put_u8(&json, ']');
    if (code == NY_OK) ny_sql_put_string(sql, ny_buffer_slice(&json));
    ny_buffer_free(&json);
    return code;
}

bool ny_pg_put_fact(ny_pg_catalog_facts *facts, ny_slice name, ny_buffer *sql, ny_pg_error *error) {
    static const listing listings[] = {{"schemas", put_schemas, NULL},   {"tables", NULL, put_table},
                                       {"columns", NULL, put_columns},   {"sizes", NULL, put_size},
                                       {"settings", put_settings, NULL}, {"types", put_types, NULL}};
    for (size_t i = 0; i < NY_COUNT(listings); i++) {
        if (!ny_slice_equal(name, ny_slice_of(listings[i].name))) continue;
        if (put_listing(facts, &listings[i], sql, &error->status) == NY_OK) return true;
        ny_pg_classify(error, NULL);
        return false;
    }
    ny_pg_setting setting = ny_slice_equal(name, ny_slice_of("user")) ? NY_PG_SESSION_AUTHORIZATION : NY_PG_SEARCH_PATH;
    if (ny_slice_equal(name, ny_slice_of("process"))) ny_put_format(sql, "%u", facts->scene->process);
    else ny_sql_put_string(sql, ny_slice_of(ny_pg_setting_value(facts->scene->settings, setting)));
    return true;
}
