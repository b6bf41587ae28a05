/* CREATE TABLE in its four forms: with columns, AS a query, LIKE another, and EXTERNAL. */
#include <strings.h>

#include "catalog/definition.h"
#include "client/retype.h"
#include "column/format.h"
#include "sql/import/working_table.h"
#include "sql/statement/definition.h"
#include "sql/statement/sink.h"

typedef struct {
    ny_run *run;
    const ny_create_clause *clause;
    ny_column *inputs; /* In the order written or selected. */
    uint32_t input_count;
    uint32_t *places; /* Of each input in the schema. */
    ny_schema schema; /* A draft. */
    ny_table_spec spec;
} creation;

static ny_code add_input(creation *create, ny_column column) {
    ny_code code = ny_define_new_name(create->run, create->inputs, create->input_count, column.name);
    create->inputs[create->input_count++] = column;
    return code;
}

static ny_code inputs_from_clauses(creation *create) {
    ny_column_clauses clauses = create->clause->columns;
    create->inputs = NY_RUN_ARRAY(create->run, ny_column, clauses.count);
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && i < clauses.count; i++) {
        code = add_input(create, clauses.items[i].column);
        if (code == NY_OK) code = ny_define_default(create->run, &clauses.items[i], &create->inputs[i]);
    }
    return code;
}

static ny_code inputs_from_result(creation *create, const ny_result *result) {
    uint32_t count = ny_result_column_count(result);
    if (count > NY_COLUMNS_MAX)
        return ny_fail(create->run->status, NY_INVALID_ARGUMENT, "a table has at most %d columns", NY_COLUMNS_MAX);
    create->inputs = NY_RUN_ARRAY(create->run, ny_column, count);
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && i < count; i++) {
        const ny_result_column *column = &ny_result_columns(result)[i];
        if (column->fit == NY_FIT_NONE)
            return ny_fail(create->run->status, NY_NOT_SUPPORTED,
                           "column %s has the type %s, which a table cannot hold; CAST it to VARCHAR or another type",
                           ny_quote_text(column->name).text, column->type_name);
        const char *name = ny_run_format(create->run, "%s", column->name);
        code = add_input(create, (ny_column){.name = name, .type = column->type, .nullable = true});
    }
    return code;
}

static ny_code mark_columns(creation *create, ny_name_list names, bool *marks) {
    for (uint32_t i = 0; i < names.count; i++) {
        uint32_t index;
        ny_code code = ny_run_find_column(create->run, create->inputs, create->input_count, names.items[i], &index);
        if (code != NY_OK) return code;
        marks[index] = true;
    }
    return NY_OK;
}

/* As in Impala, a table with partitions and no key takes their columns as a non-unique one. */
static ny_code key_from_partitions(creation *create, ny_name_list *key) {
    const ny_create_clause *clause = create->clause;
    bool *partitions = NY_RUN_ARRAY(create->run, bool, create->input_count);
    ny_code code = mark_columns(create, clause->range_columns, partitions);
    for (uint32_t i = 0; code == NY_OK && i < clause->hashes.count; i++)
        code = mark_columns(create, clause->hashes.items[i].columns, partitions);
    if (code != NY_OK) return code;
    for (uint32_t i = 0; i < create->input_count; i++)
        if (partitions[i]) *NY_LIST_ADD(create->run->arena, *key) = create->inputs[i].name;
    if (key->count == 0)
        return ny_fail(create->run->status, NY_INVALID_ARGUMENT,
                       "a table needs a key: add PRIMARY KEY (columns) %s, or NON UNIQUE PRIMARY KEY (columns) if rows "
                       "can repeat",
                       clause->columns.count ? "as the last item in the parentheses" : "before AS");
    ny_run_warn(create->run, "no key was given, so the partition columns are a NON UNIQUE PRIMARY KEY");
    return NY_OK;
}

static ny_code place_key_column(creation *create, const char *name, ny_column *columns) {
    ny_status *status = create->run->status;
    uint32_t index, place = create->schema.column_count;
    ny_code code = ny_run_find_column(create->run, create->inputs, create->input_count, name, &index);
    if (code != NY_OK) return code;
    const char *problem = NULL;
    if (create->places[index] != UINT32_MAX) problem = "is in the key twice";
    else if (create->clause->columns.count && create->clause->columns.items[index].says_null)
        problem = "is in the key, so it cannot be NULL";
    /* Moving a written column would change what INSERT without a column list means. */
    else if (create->clause->columns.count && index != place)
        problem = "is out of place: the key's columns must be the first of the table, in the key's order";
    if (problem) return ny_fail(status, NY_INVALID_ARGUMENT, "column %s %s", ny_quote_text(name).text, problem);
    columns[place] = create->inputs[index];
    columns[place].nullable = false;
    create->places[index] = create->schema.column_count++;
    return NY_OK;
}

static ny_code arrange_columns(creation *create) {
    ny_name_list key = create->clause->key;
    ny_code code = create->clause->has_key ? NY_OK : key_from_partitions(create, &key);
    ny_column *columns = NY_RUN_ARRAY(create->run, ny_column, create->input_count + 1);
    ny_schema *schema = &create->schema;
    schema->columns = columns;
    create->places = NY_RUN_ARRAY(create->run, uint32_t, create->input_count);
    for (uint32_t i = 0; i < create->input_count; i++) create->places[i] = UINT32_MAX;
    for (uint32_t i = 0; code == NY_OK && i < key.count; i++) code = place_key_column(create, key.items[i], columns);
    if (code != NY_OK) return code;

    bool moved = false;
    for (uint32_t i = 0; i < key.count; i++) moved |= create->places[i] != i;
    if (moved) ny_run_warn(create->run, "the key's columns were moved to the front of the table");
    if (create->clause->non_unique || !create->clause->has_key)
        columns[schema->column_count++] =
            (ny_column){.name = NY_AUTO_INCREMENTING_NAME, .type.kind = NY_INT64, .auto_incrementing = true};
    schema->key_count = schema->column_count;
    for (uint32_t i = 0; i < create->input_count; i++) {
        if (create->places[i] != UINT32_MAX) continue;
        columns[schema->column_count] = create->inputs[i];
        create->places[i] = schema->column_count++;
    }
    return NY_OK;
}

static ny_code define_ranges(creation *create) {
    const ny_create_clause *clause = create->clause;
    ny_name_list columns;
    ny_code code = ny_define_partition_columns(create->run, &create->schema, clause->range_columns, &columns);
    ny_range_spec *ranges = NY_RUN_ARRAY(create->run, ny_range_spec, clause->ranges.count);
    for (uint32_t i = 0; code == NY_OK && i < clause->ranges.count; i++)
        code = ny_define_range(create->run, &create->schema, columns, &clause->ranges.items[i], &ranges[i]);
    create->spec.range_columns = columns.items;
    create->spec.range_column_count = columns.count;
    create->spec.ranges = ranges;
    create->spec.range_count = clause->ranges.count;
    return code;
}

static ny_code define_table(creation *create) {
    const ny_create_clause *clause = create->clause;
    ny_table_spec *spec = &create->spec;
    ny_properties properties = {0};
    ny_code code = arrange_columns(create);
    if (code == NY_OK) code = ny_define_hashes(create->run, &create->schema, clause->hashes, &spec->hashes);
    if (code == NY_OK && clause->has_range) code = define_ranges(create);
    if (code == NY_OK) code = ny_define_properties(create->run, clause->properties, &properties, &spec->replica_count);
    spec->comment = clause->comment;
    spec->columns = create->schema.columns;
    spec->column_count = create->schema.column_count;
    spec->key_count = create->schema.key_count;
    spec->hash_count = clause->hashes.count;
    spec->properties = properties.items;
    spec->property_count = properties.count;
    return code;
}

static ny_code create_defined(creation *create) {
    ny_run *run = create->run;
    ny_code code = ny_client_create_table(run->client, &create->spec, run->status);
    if (code != NY_OK || !create->clause->lists_ranges || create->clause->ranges.count) return code;
    /* An empty list of ranges: the catalog starts with an unbounded one. */
    return ny_client_alter_table(run->client, create->spec.name, &(ny_alter_step){.kind = NY_DROP_RANGE}, 1,
                                 run->status);
}

/* In a directory the table gets its name only once it has its rows, so that a crash leaves no empty one. Through a
 * server a rename needs more permissions than a create, and after BEGIN the rows come only with the commit. */
static ny_code create_and_fill(creation *create, ny_sink *sink) {
    ny_run *run = create->run;
    ny_table_spec *spec = &create->spec;
    ny_alter_step finish[] = {{.kind = NY_RENAME_TABLE, .text = spec->name},
                              {.kind = NY_SET_COMMENT, .text = spec->comment ? spec->comment : ""}};
    bool is_hidden = !ny_client_is_shared(run->client) && run->transaction->state == NY_SQL_IDLE;
    if (is_hidden) {
        char *working_name = ny_working_table_name(run->client, spec->name);
        spec->name = ny_run_format(run, "%s", working_name);
        spec->comment = NY_WORKING_TABLE_COMMENT;
        free(working_name);
    }
    ny_code code = create_defined(create);
    if (code != NY_OK) return code;
    code = ny_client_open_table(run->client, spec->name, &run->table, run->status);
    if (code == NY_OK) code = ny_sink_write(sink, run->table);
    if (code == NY_OK && is_hidden)
        code = ny_client_alter_table(run->client, spec->name, finish, NY_COUNT(finish), run->status);
    if (code == NY_OK) return NY_OK;
    ny_status undone;
    bool dropped = ny_client_drop_table(run->client, create->spec.name, &undone) == NY_OK;
    ny_status_prefix(run->status, dropped ? "the table was dropped again" : "the table is incomplete");
    return code;
}

/* The rows are checked against a draft of the table, so that a query that fails leaves nothing behind. */
static ny_code create_from_result(creation *create, ny_result *result) {
    ny_run *run = create->run;
    uint64_t id_count = 0;
    const ny_table *draft = NULL;
    ny_code code = inputs_from_result(create, result);
    if (code == NY_OK) code = define_table(create);
    if (code == NY_OK)
        code = ny_table_create(&create->spec, (ny_id_source){ny_next_trial_id, &id_count}, 0, &draft, run->status);
    if (code != NY_OK) return code;

    ny_sink_column *columns = NY_RUN_ARRAY(run, ny_sink_column, create->input_count);
    for (uint32_t i = 0; i < create->input_count; i++) columns[i].index = create->places[i];
    ny_sink *sink = ny_sink_open(run, draft->schema, NY_OP_INSERT, columns, create->input_count);
    code = ny_sink_add_result(sink, result);
    if (code == NY_OK) code = ny_sink_end_input(sink);
    if (code == NY_OK) code = create_and_fill(create, sink);
    ny_sink_close(sink);
    ny_table_release(draft);
    return code;
}

static ny_code create_from_query(creation *create) {
    ny_buffer sql = {0};
    ny_run_put_span(create->run, &sql, create->clause->query);
    ny_result *result = NULL;
    ny_code code = ny_run_start(create->run, &sql, &result);
    if (code == NY_OK) code = create_from_result(create, result);
    ny_result_close(result);
    return code;
}

static ny_code create_from_columns(creation *create) {
    ny_code code = inputs_from_clauses(create);
    if (code == NY_OK) code = define_table(create);
    return code == NY_OK ? create_defined(create) : code;
}

/* Runs what SHOW CREATE TABLE gives for the other table. */
static ny_code create_like(creation *create) {
    ny_run *run = create->run;
    const ny_statement *original = run->statement;
    ny_code code = ny_run_open_table(run, original->create.like);
    if (code != NY_OK) return code;
    ny_table model = *run->table;
    if (model.is_changes) model.property_count = 0; /* They are the state of a feed. */
    ny_buffer ddl = {0};
    ny_ddl_put_table(&ddl, original->name, &model);
    ny_sql_text text = {ny_slice_of(ny_run_keep(run, &ddl)), {1, 1}};
    ny_statement *copy = NY_RUN_ARRAY(run, ny_statement, 1);
    code = ny_statement_parse(text, original->name.database, run->arena, copy, run->status);
    if (code != NY_OK) return code;

    if (original->create.comment) copy->create.comment = original->create.comment;
    for (uint32_t i = 0; i < original->create.properties.count; i++)
        *NY_LIST_ADD(run->arena, copy->create.properties) = original->create.properties.items[i];
    run->statement = copy;
    create->clause = &copy->create;
    code = create_from_columns(create);
    run->statement = original;
    return code;
}

static ny_code create_any(ny_run *run, const char *stored_name) {
    const ny_create_clause *clause = &run->statement->create;
    creation create = {.run = run, .clause = clause, .spec.name = stored_name};
    bool holds_rows = clause->columns.count || clause->like.table || !ny_sql_span_is_empty(clause->query);
    if (!holds_rows) {
        ny_external external = {0};
        ny_code code = ny_external_apply(run, clause->properties, &external);
        return code == NY_OK ? ny_external_save(run, stored_name, external) : code;
    }
    /* Impala prints its ordinary tables as external ones that purge. */
    const char *purge = ny_properties_get(clause->properties, NY_PROPERTY_PURGE);
    bool purges = purge && strcasecmp(purge, "true") == 0;
    if (clause->external ? !purges : purge && !purges)
        return ny_fail(run->status, NY_INVALID_ARGUMENT,
                       "a table with its own columns is dropped with its rows; leave out EXTERNAL and '%s'",
                       NY_PROPERTY_PURGE);
    if (clause->like.table) return create_like(&create);
    return clause->columns.count ? create_from_columns(&create) : create_from_query(&create);
}

ny_code ny_run_create_table(ny_run *run) {
    const char *stored_name = NULL, *name = ny_run_name(run, run->statement->name);
    ny_code code = ny_run_find_database(run, run->statement->name.database);
    if (code == NY_OK)
        code = ny_table_name_for_new(run->client, run->statement->name, run->arena, &stored_name, run->status);
    if (code == NY_ALREADY_PRESENT && run->statement->conditional) {
        run->outcome.summary = ny_run_format(run, "Table %s already exists", name);
        return NY_OK;
    }
    if (code == NY_OK) code = create_any(run, stored_name);
    const char *filled = run->outcome.summary;
    run->outcome.summary = ny_run_format(run, "Created table %s%s%s", name, filled ? ". " : "", filled ? filled : "");
    return code;
}
