/* UPDATE and DELETE, as a query for the keys and the new values. */
#include <strings.h>

#include "column/format.h"
#include "sql/statement/constant.h"
#include "sql/statement/sink.h"

static ny_code find_assigned(ny_run *run, const ny_assignment *assignment, bool *assigned, uint32_t *index) {
    const ny_schema *schema = run->table->schema;
    const char *alias = run->statement->write.alias ? run->statement->write.alias : run->statement->name.table;
    if (assignment->qualifier && strcasecmp(assignment->qualifier, alias) != 0)
        return ny_fail(run->status, NY_INVALID_ARGUMENT, "SET can change only columns of %s, not of %s", alias,
                       assignment->qualifier);
    ny_code code = ny_run_find_column(run, schema->columns, schema->column_count, assignment->column, index);
    if (code != NY_OK) return code;
    if (*index < schema->key_count || assigned[*index])
        return ny_fail(run->status, NY_INVALID_ARGUMENT, "column %s %s", ny_quote_text(assignment->column).text,
                       assigned[*index] ? "is set twice"
                                        : "is in the primary key, which never changes; INSERT the new row and DELETE "
                                          "the old one");
    assigned[*index] = true;
    return NY_OK;
}

/* The key, then the assignments. */
static ny_code plan_columns(ny_run *run, ny_sink_column *columns) {
    const ny_schema *schema = run->table->schema;
    const ny_write_clause *write = &run->statement->write;
    bool *assigned = NY_RUN_ARRAY(run, bool, schema->column_count);
    for (uint32_t i = 0; i < schema->key_count; i++) columns[i].index = i;
    for (uint32_t i = 0; i < write->assignments.count; i++) {
        ny_sink_column *column = &columns[schema->key_count + i];
        ny_code code = find_assigned(run, &write->assignments.items[i], assigned, &column->index);
        if (code != NY_OK) return code;
        ny_constant value = {write->assignments.items[i].value, &schema->columns[column->index], &column->constant};
        code = ny_literal_read(run, value, false, run->arena, &column->is_constant);
        if (code != NY_OK) return code;
    }
    return NY_OK;
}

static void put_key_column(const ny_run *run, ny_buffer *sql, uint32_t index) {
    if (run->statement->write.alias) ny_sql_put_name(sql, run->statement->write.alias);
    else ny_sql_put_qualified(sql, run->statement->name, NULL);
    ny_put_text(sql, ".");
    ny_sql_put_name(sql, run->table->schema->columns[index].name);
}

/* Returns how many columns it selected. */
static uint32_t put_select_list(const ny_run *run, ny_buffer *sql, const ny_sink_column *columns) {
    const ny_write_clause *write = &run->statement->write;
    uint32_t key_count = run->table->schema->key_count, count = key_count;
    ny_put_text(sql, "SELECT ");
    for (uint32_t i = 0; i < key_count; i++) {
        if (i) ny_put_text(sql, ", ");
        put_key_column(run, sql, i);
    }
    for (uint32_t i = 0; i < write->assignments.count; i++) {
        if (columns[key_count + i].is_constant) continue;
        ny_put_text(sql, ",\n(");
        ny_run_put_span(run, sql, write->assignments.items[i].value);
        ny_put_text(sql, ")");
        count++;
    }
    return count;
}

/* The user's parts start lines, since DuckDB's errors quote the line at fault. */
static void put_from_and_where(const ny_run *run, ny_buffer *sql) {
    const ny_write_clause *write = &run->statement->write;
    ny_put_text(sql, "\nFROM ");
    if (!write->target_in_from) {
        ny_sql_put_qualified(sql, run->statement->name, write->alias);
        if (!ny_sql_span_is_empty(write->from)) ny_put_text(sql, ",\n");
    }
    ny_run_put_span(run, sql, write->from);
    ny_put_text(sql, "\nWHERE (");
    if (ny_sql_span_is_empty(write->where)) ny_put_text(sql, "true");
    ny_run_put_span(run, sql, write->where);
    ny_put_text(sql, ")");
    if (!write->target_in_from) return;
    ny_put_text(sql, "\nAND "); /* An outer join adds rows that are not the table's. */
    put_key_column(run, sql, 0);
    ny_put_text(sql, " IS NOT NULL");
}

static ny_code collect_rows(ny_run *run, const ny_sink_column *columns, ny_sink *sink) {
    ny_buffer sql = {0};
    ny_run_put_with(run, &sql);
    uint32_t selected = put_select_list(run, &sql, columns);
    put_from_and_where(run, &sql);
    ny_result *result = NULL;
    ny_code code = ny_run_start(run, &sql, &result);
    if (code == NY_OK && ny_result_column_count(result) != selected)
        code = ny_fail(run->status, NY_INVALID_ARGUMENT, "each expression in SET must give exactly one value");
    if (code == NY_OK) code = ny_sink_add_result(sink, result);
    ny_result_close(result);
    return code == NY_OK ? ny_sink_end_input(sink) : code;
}

ny_code ny_run_modify(ny_run *run) {
    if (run->statement->write.lists_keys) return ny_run_insert(run);
    ny_code code = ny_run_open_stored_table(run, run->statement->name);
    if (code != NY_OK) return code;
    uint32_t column_count = run->table->schema->key_count + run->statement->write.assignments.count;
    ny_sink_column *columns = NY_RUN_ARRAY(run, ny_sink_column, column_count);
    code = plan_columns(run, columns);
    if (code != NY_OK) return code;

    /* A join can match a row several times, and deleting it again is no fault. */
    ny_op deletion = ny_sql_span_is_empty(run->statement->write.from) ? NY_OP_DELETE : NY_OP_DELETE_IGNORE;
    ny_op op = run->statement->kind == NY_SQL_UPDATE ? NY_OP_UPDATE : deletion;
    ny_sink *sink = ny_sink_open(run, run->table->schema, op, columns, column_count);
    code = collect_rows(run, columns, sink);
    if (code == NY_OK && !run->only_describes) code = ny_sink_write(sink, run->table);
    ny_sink_close(sink);
    return code;
}
