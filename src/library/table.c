/* Tables from Arrow schemas, and back. A table is made by SQL, so that it follows all the same rules. */
#include <strings.h>

#include "column/format.h"
#include "library/arrow/field.h"
#include "library/arrow/schema.h"
#include "library/sql.h"
#include "sql/statement/run.h"

static ny_code put_column(ny_buffer *sql, const struct ArrowSchema *schema, bool is_key, ny_status *status) {
    ny_arrow_field field;
    if (ny_arrow_field_parse(schema, &field, status) != NY_OK) return status->code;
    ny_sql_put_name(sql, field.name);
    ny_put_format(sql, " %s%s", ny_type_name(field.type).text, is_key || field.is_nullable ? "" : " NOT NULL");
    if (field.zone && !ny_arrow_is_zone(field.zone))
        return ny_fail(status, NY_INVALID_ARGUMENT, "field %s: %s is not a time zone", ny_quote_text(field.name).text,
                       ny_quote_text(field.zone).text);
    if (field.zone) ny_put_format(sql, " COMMENT '" NY_ZONE_COMMENT "%s'", field.zone);
    ny_put_text(sql, ", ");
    return NY_OK;
}

static ny_code put_key_column(ny_buffer *sql, const struct ArrowSchema *schema, const char *name, bool *is_placed,
                              ny_status *status) {
    int64_t index = 0;
    while (index < schema->n_children && strcasecmp(schema->children[index]->name, name) != 0) index++;
    if (index == schema->n_children)
        return ny_fail(status, NY_NOT_FOUND, "the key names %s, which is not a field", ny_quote_text(name).text);
    if (is_placed[index])
        return ny_fail(status, NY_INVALID_ARGUMENT, "the key names %s twice", ny_quote_text(name).text);
    is_placed[index] = true;
    return put_column(sql, schema->children[index], true, status);
}

static ny_code put_columns(ny_buffer *sql, const struct ArrowSchema *schema, const char *const *key,
                           ny_status *status) {
    bool *is_placed = NY_NEW_ARRAY(bool, schema->n_children);
    ny_code code = NY_OK;
    size_t key_count = 0;
    for (; code == NY_OK && key && key[key_count]; key_count++)
        code = put_key_column(sql, schema, key[key_count], is_placed, status);
    for (int64_t i = 0; code == NY_OK && i < schema->n_children; i++)
        if (!is_placed[i]) code = put_column(sql, schema->children[i], false, status);
    free(is_placed);
    ny_put_text(sql, key_count ? "PRIMARY KEY (" : "NON UNIQUE PRIMARY KEY (");
    for (size_t i = 0; i < key_count; i++) {
        if (i) ny_put_text(sql, ", ");
        ny_sql_put_name(sql, key[i]);
    }
    ny_put_text(sql, ")");
    return code;
}

static ny_code create(ny_call *call, ny_table_name name, const struct ArrowSchema *schema, const char *const *key,
                      const char *clauses) {
    ny_buffer sql = {0};
    ny_put_text(&sql, "CREATE TABLE ");
    ny_sql_put_qualified(&sql, name, NULL);
    ny_put_text(&sql, " (");
    ny_code code = put_columns(&sql, schema, key, &call->status);
    ny_put_format(&sql, ")\n%s", clauses ? clauses : "");
    ny_sql_outcome outcome;
    if (code == NY_OK)
        code = ny_call_execute(call, &(ny_sql_request){.text = {ny_buffer_slice(&sql), {1, 1}}}, &outcome);
    ny_buffer_free(&sql);
    return code;
}

nyala_code nyala_create_table(nyala_connection *connection, const char *table, const struct ArrowSchema *schema,
                              const char *const *key, const char *clauses, nyala_error *error) {
    ny_call call;
    ny_arena arena = {0};
    ny_table_name name;
    ny_code code = ny_call_begin(&call, connection);
    if (code == NY_OK) code = ny_call_parse_name(&call, table, &arena, &name);
    if (code == NY_OK) code = ny_arrow_check_struct(schema, &call.status);
    if (code == NY_OK) code = create(&call, name, schema, key, clauses);
    ny_arena_free(&arena);
    return ny_call_end(&call, ny_call_settle(&call, code), error);
}

nyala_code nyala_describe_table(nyala_connection *connection, const char *table, struct ArrowSchema *schema,
                                size_t *key_count, nyala_error *error) {
    if (schema) *schema = (struct ArrowSchema){0};
    ny_call call;
    const ny_table *found = NULL;
    ny_code code = ny_call_begin(&call, connection);
    if (code == NY_OK) code = ny_call_open_table(&call, table, &found, NULL);
    if (code == NY_OK && schema) ny_arrow_schema_of(found->schema->columns, found->schema->column_count, schema);
    if (key_count) *key_count = code == NY_OK ? found->schema->key_count : 0;
    ny_table_release(found);
    return ny_call_end(&call, code, error);
}
