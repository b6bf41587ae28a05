/* ALTER TABLE. */
#include <strings.h>

#include "column/format.h"
#include "column/retype.h"
#include "sql/statement/definition.h"
#include "sql/statement/undo.h"

typedef NY_LIST(ny_alter_step) step_list;

static void add_step(ny_run *run, step_list *steps, ny_alter_step step) {
    *NY_LIST_ADD(run->arena, *steps) = step;
}

static ny_code plan_added_columns(ny_run *run, step_list *steps) {
    const ny_schema *schema = run->table->schema;
    ny_column_clauses clauses = run->statement->alter.columns;
    uint32_t count = schema->column_count;
    ny_column *columns = NY_RUN_ARRAY(run, ny_column, count + clauses.count);
    memcpy(columns, schema->columns, count * sizeof *columns);
    for (uint32_t i = 0; i < clauses.count; i++) {
        ny_column column = clauses.items[i].column;
        ny_code code = ny_define_new_name(run, columns, count, column.name);
        if (code != NY_OK && run->statement->conditional) continue;
        if (code == NY_OK) code = ny_define_default(run, &clauses.items[i], &column);
        if (code != NY_OK) return code;
        columns[count++] = column;
        add_step(run, steps, (ny_alter_step){.kind = NY_ADD_COLUMN, .column = column});
    }
    return NY_OK;
}

static ny_code check_column_change(ny_run *run, const ny_column *column, const ny_column_clause *change) {
    if (change->says_key)
        return ny_fail(run->status, NY_NOT_SUPPORTED,
                       "column %s cannot be given PRIMARY KEY: a table's key never changes",
                       ny_quote_text(column->name).text);
    const ny_schema *schema = run->table->schema;
    if (!change->column.name || strcasecmp(change->column.name, column->name) == 0) return NY_OK;
    return ny_define_new_name(run, schema->columns, schema->column_count, change->column.name);
}

/* Leaves *column as its steps will. A default that the statement replaces need not fit the new type. */
static ny_code plan_retype(ny_run *run, const ny_column_clause *change, bool is_key, ny_column *column,
                           step_list *steps) {
    ny_column_shape shape = {change->column.type.kind ? change->column.type : column->type,
                             change->says_null || (column->nullable && !change->says_not_null), 0};
    if (ny_column_has_shape(column, shape)) return NY_OK;
    ny_code code = ny_column_check_change(column, is_key, shape, run->status);
    if (code != NY_OK) return code;
    if (column->has_write_default && !ny_sql_span_is_empty(change->default_value)) {
        column->has_write_default = false;
        add_step(run, steps, (ny_alter_step){.kind = NY_ALTER_COLUMN, .name = column->name, .column = *column});
    }
    code = ny_column_change(column, shape, run->arena, run->status);
    add_step(run, steps, (ny_alter_step){.kind = NY_RETYPE_COLUMN, .name = column->name, .column = *column});
    return code;
}

static ny_code plan_column_change(ny_run *run, const ny_column *old, step_list *steps) {
    const ny_column_clause *change = &run->statement->alter.columns.items[0];
    ny_column column = *old;
    ny_code code = check_column_change(run, old, change);
    bool is_key = old - run->table->schema->columns < run->table->schema->key_count;
    if (code == NY_OK) code = plan_retype(run, change, is_key, &column, steps);
    if (code == NY_OK) code = ny_define_default(run, change, &column);
    if (run->statement->alter.drops_default) column.has_write_default = false;
    if (change->column.name) column.name = change->column.name;
    if (change->column.comment) column.comment = *change->column.comment ? change->column.comment : NULL;
    if (change->says_encoding) column.encoding = change->column.encoding;
    if (change->says_compression) column.compression = change->column.compression;
    if (change->says_block_size) column.block_size = change->column.block_size;
    add_step(run, steps, (ny_alter_step){.kind = NY_ALTER_COLUMN, .name = old->name, .column = column});
    return code;
}

static ny_code plan_existing_column(ny_run *run, step_list *steps) {
    const ny_schema *schema = run->table->schema;
    uint32_t index;
    ny_code code = ny_run_find_column(run, schema->columns, schema->column_count, run->statement->alter.text, &index);
    if (code != NY_OK) return run->statement->conditional ? NY_OK : code;
    if (run->statement->alter.kind == NY_ALTER_COLUMN) return plan_column_change(run, &schema->columns[index], steps);
    add_step(run, steps, (ny_alter_step){.kind = NY_DROP_COLUMN, .name = schema->columns[index].name});
    return NY_OK;
}

static ny_code plan_range(ny_run *run, step_list *steps) {
    const ny_schema *schema = run->table->schema;
    const ny_partitioning *partitioning = &run->table->partitioning;
    if (partitioning->range_column_count == 0)
        return ny_fail(run->status, NY_INVALID_ARGUMENT, "the table is not partitioned by range");
    ny_name_list columns = {0};
    for (uint32_t i = 0; i < partitioning->range_column_count; i++)
        *NY_LIST_ADD(run->arena, columns) =
            schema->columns[ny_schema_find_id(schema, partitioning->range_column_ids[i])].name;
    ny_alter_step step = {.kind = run->statement->alter.kind};
    ny_code code = ny_define_range(run, schema, columns, &run->statement->alter.range, &step.range);
    add_step(run, steps, step);
    return code;
}

static ny_code plan_properties(ny_run *run, step_list *steps) {
    ny_properties given = run->statement->alter.properties, properties;
    uint32_t replica_count;
    ny_code code = ny_define_properties(run, given, &properties, &replica_count);
    if (code != NY_OK) return code;
    if (replica_count && replica_count != run->table->replica_count)
        add_step(run, steps, (ny_alter_step){.kind = NY_SET_REPLICA_COUNT, .replica_count = replica_count});
    /* In Impala either one makes DROP TABLE keep the rows, which storing it here would not. */
    const char *purge = ny_properties_get(given, NY_PROPERTY_PURGE);
    if ((purge && strcasecmp(purge, "true") != 0) || ny_properties_get(given, "EXTERNAL"))
        return ny_fail(run->status, NY_NOT_SUPPORTED, "a table cannot be made external; use CREATE EXTERNAL TABLE");
    for (uint32_t i = 0; i < properties.count; i++)
        add_step(run, steps,
                 (ny_alter_step){
                     .kind = NY_SET_PROPERTY, .name = properties.items[i].key, .text = properties.items[i].value});
    return NY_OK;
}

static ny_code find_new_name(ny_run *run, const ny_named_table *table, const char **stored_name) {
    ny_table_name name = run->statement->alter.new_name;
    ny_code code = ny_run_find_database(run, name.database);
    if (code != NY_OK) return code;
    bool changes_case =
        ny_namespace_find_table(run->names, name.database, name.table) == table && strcmp(table->name, name.table) != 0;
    if (!changes_case) return ny_table_name_for_new(run->client, name, run->arena, stored_name, run->status);
    char *respelled = ny_stored_name(table->database, name.table);
    *stored_name = ny_run_format(run, "%s", respelled);
    free(respelled);
    return NY_OK;
}

static ny_code plan_steps(ny_run *run, const ny_named_table *table, step_list *steps) {
    const ny_alter_clause *alter = &run->statement->alter;
    switch (alter->kind) {
    case NY_ADD_COLUMN: return plan_added_columns(run, steps);
    case NY_DROP_COLUMN:
    case NY_ALTER_COLUMN: return plan_existing_column(run, steps);
    case NY_ADD_RANGE:
    case NY_DROP_RANGE: return plan_range(run, steps);
    case NY_SET_PROPERTY: return plan_properties(run, steps);
    default: break;
    }
    ny_alter_step step = {.kind = alter->kind, .text = alter->text};
    ny_code code = alter->kind == NY_RENAME_TABLE ? find_new_name(run, table, &step.text) : NY_OK;
    add_step(run, steps, step);
    return code;
}

/* Its name and its properties are an external table's own; everything else is its target's. */
static ny_code alter_external(ny_run *run, const ny_named_table *table) {
    const ny_alter_clause *alter = &run->statement->alter;
    const char *stored_name = table->external_note + strlen(NY_NOTE_EXTERNAL);
    bool renames = alter->kind == NY_RENAME_TABLE;
    ny_external external;
    ny_code code = ny_external_read(run, table, &external);
    if (code == NY_OK)
        code = renames ? find_new_name(run, table, &stored_name) : ny_external_apply(run, alter->properties, &external);
    if (code == NY_OK) code = ny_external_save(run, stored_name, external);
    if (code == NY_OK && renames) code = ny_client_put_note(run->client, table->external_note, NULL, run->status);
    return code;
}

ny_code ny_run_alter_table(ny_run *run) {
    const ny_statement *statement = run->statement;
    ny_alter_kind kind = statement->alter.kind;
    const char *name = ny_run_name(run, statement->name);
    run->outcome.summary = ny_run_format(run, "Altered table %s", name);
    const ny_named_table *table;
    ny_code code = ny_run_find_table(run, statement->name, &table);
    if (code != NY_OK) return code;
    if (table->external_note && (kind == NY_RENAME_TABLE || kind == NY_SET_PROPERTY)) return alter_external(run, table);

    step_list steps = {0};
    code = kind == NY_SET_PROPERTY ? ny_run_open_table(run, statement->name)
                                   : ny_run_open_stored_table(run, statement->name);
    if (code == NY_OK) code = plan_steps(run, table, &steps);
    if (code != NY_OK) return code;
    const ny_client *staging = run->transaction->client;
    if (staging && ny_client_alter_would_abort(staging, run->table, steps.items, steps.count))
        return ny_sql_transaction_refuse_change(name, run->status);
    if (steps.count) code = ny_client_alter_table(run->client, run->table->name, steps.items, steps.count, run->status);
    if (code == NY_OK && steps.count && (kind == NY_DROP_COLUMN || kind == NY_DROP_RANGE))
        ny_run_warn_of_tags(run, kind == NY_DROP_COLUMN ? "column" : "range");
    bool was_so =
        (kind == NY_ADD_RANGE && code == NY_ALREADY_PRESENT) || (kind == NY_DROP_RANGE && code == NY_NOT_FOUND);
    if (steps.count && !(was_so && statement->conditional)) return code;
    run->outcome.summary = ny_run_format(run, "Table %s needed no change", name);
    return NY_OK;
}
