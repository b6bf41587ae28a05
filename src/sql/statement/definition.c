#include "sql/statement/definition.h"

#include "column/format.h"
#include "sql/statement/constant.h"

ny_code ny_define_default(ny_run *run, const ny_column_clause *clause, ny_column *column) {
    if (ny_sql_span_is_empty(clause->default_value)) return NY_OK;
    ny_value value;
    ny_code code = ny_constant_evaluate(run, clause->default_value, column, &value);
    if (code != NY_OK) return code;
    if (value.is_null && !column->nullable)
        return ny_fail(run->status, NY_INVALID_ARGUMENT, "column %s is NOT NULL, so its default cannot be NULL",
                       ny_quote_text(column->name).text);
    column->has_write_default = !value.is_null;
    column->write_default = value;
    return NY_OK;
}

ny_code ny_define_new_name(ny_run *run, const ny_column *columns, uint32_t column_count, const char *name) {
    int taken = ny_column_name_find(columns, column_count, name);
    if (taken < 0) return NY_OK;
    return ny_fail(run->status, NY_ALREADY_PRESENT, "there is already a column %s",
                   ny_quote_text(columns[taken].name).text);
}

ny_code ny_define_partition_columns(ny_run *run, const ny_schema *schema, ny_name_list names, ny_name_list *out) {
    *out = (ny_name_list){0};
    uint32_t whole_key = schema->key_count - (schema->key_count > 1 && ny_schema_has_automatic_id(schema));
    for (uint32_t i = 0; i < (names.count ? names.count : whole_key); i++) {
        uint32_t index = i;
        if (names.count) {
            ny_code code = ny_run_find_column(run, schema->columns, schema->column_count, names.items[i], &index);
            if (code != NY_OK) return code;
        }
        if (index >= schema->key_count)
            return ny_fail(run->status, NY_INVALID_ARGUMENT,
                           "only key columns can partition a table, and %s is not one",
                           ny_quote_text(names.items[i]).text);
        *NY_LIST_ADD(run->arena, *out) = schema->columns[index].name;
    }
    return NY_OK;
}

ny_code ny_define_hashes(ny_run *run, const ny_schema *schema, ny_hash_clauses clauses, const ny_hash_spec **out) {
    ny_hash_spec *hashes = NY_RUN_ARRAY(run, ny_hash_spec, clauses.count);
    *out = hashes;
    for (uint32_t i = 0; i < clauses.count; i++) {
        ny_name_list columns;
        ny_code code = ny_define_partition_columns(run, schema, clauses.items[i].columns, &columns);
        if (code != NY_OK) return code;
        hashes[i] = (ny_hash_spec){columns.items, columns.count, clauses.items[i].bucket_count, 0};
    }
    return NY_OK;
}

static ny_code refuse_bound(ny_run *run, ny_sql_span place, const char *problem) {
    ny_status_set(run->status, NY_INVALID_ARGUMENT, "a range's bound %s", problem);
    ny_status_locate(run->status, run->statement->start.source, place.start);
    return NY_INVALID_ARGUMENT;
}

static ny_code define_bound(ny_run *run, const ny_schema *schema, ny_name_list columns, const ny_bound_clause *clause,
                            ny_range_bound *out) {
    *out = (ny_range_bound){clause->kind, NULL};
    if (clause->kind == NY_UNBOUNDED) return NY_OK;
    if (clause->values.count != columns.count)
        return refuse_bound(run, clause->values.items[0],
                            ny_run_format(run, "needs a value for each of the %u range columns, but this one has %u",
                                          columns.count, clause->values.count));
    ny_value *values = NY_RUN_ARRAY(run, ny_value, columns.count);
    out->values = values;
    for (uint32_t i = 0; i < columns.count; i++) {
        const ny_column *column =
            &schema->columns[ny_column_name_find(schema->columns, schema->key_count, columns.items[i])];
        ny_code code = ny_constant_evaluate(run, clause->values.items[i], column, &values[i]);
        if (code != NY_OK) return code;
        if (values[i].is_null) return refuse_bound(run, clause->values.items[i], "cannot be NULL");
    }
    return NY_OK;
}

ny_code ny_define_range(ny_run *run, const ny_schema *schema, ny_name_list range_columns, const ny_range_clause *clause,
                        ny_range_spec *out) {
    *out = (ny_range_spec){.has_own_hash = clause->hashes.count > 0, .hash_count = clause->hashes.count};
    ny_code code = define_bound(run, schema, range_columns, &clause->lower, &out->lower);
    if (code == NY_OK) code = define_bound(run, schema, range_columns, &clause->upper, &out->upper);
    return code == NY_OK ? ny_define_hashes(run, schema, clause->hashes, &out->hashes) : code;
}

const char *ny_properties_get(ny_properties properties, const char *key) {
    for (uint32_t i = properties.count; i-- > 0;)
        if (strcmp(properties.items[i].key, key) == 0) return properties.items[i].value;
    return NULL;
}

ny_code ny_define_properties(ny_run *run, ny_properties given, ny_properties *out, uint32_t *replica_count) {
    *out = (ny_properties){0};
    *replica_count = 0;
    for (uint32_t i = 0; i < given.count; i++) {
        ny_property property = given.items[i];
        ny_properties later = {given.items + i + 1, given.count - i - 1};
        if (ny_properties_get(later, property.key)) continue;
        if (strcmp(property.key, NY_PROPERTY_TARGET) == 0)
            return ny_fail(run->status, NY_INVALID_ARGUMENT, "only an external table without columns has '%s'",
                           NY_PROPERTY_TARGET);
        if (strcmp(property.key, NY_PROPERTY_REPLICAS) == 0) {
            if (strlen(property.value) != 1 || !strchr("1234567", property.value[0]))
                return ny_fail(run->status, NY_INVALID_ARGUMENT, "'%s' must be from 1 to 7", NY_PROPERTY_REPLICAS);
            *replica_count = (uint32_t)(property.value[0] - '0');
            if (*replica_count == 1 || (run->client && ny_client_is_shared(run->client))) continue;
            ny_run_warn(run, "'" NY_PROPERTY_REPLICAS "' is ignored: a directory holds one copy of a table");
            *replica_count = 0;
        } else if (strcmp(property.key, NY_PROPERTY_MASTERS) == 0) {
            ny_run_warn(run, "'" NY_PROPERTY_MASTERS "' is ignored: the table is in this database");
        } else if (strcmp(property.key, NY_PROPERTY_PURGE) != 0) {
            *NY_LIST_ADD(run->arena, *out) = property;
        }
    }
    return NY_OK;
}
