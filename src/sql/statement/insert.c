/* INSERT, UPSERT, and the DELETE that lists its keys as they list their rows. */
#include "column/format.h"
#include "sql/statement/constant.h"
#include "sql/statement/sink.h"

/* The cells of VALUES are read in blocks of about this many, whose expressions are evaluated together. */
enum { BLOCK_CELLS = 16 << 10 };

typedef struct {
    ny_run *run;
    const ny_schema *schema;
    ny_sink_column *columns; /* The inputs, then the defaults of the key columns that are not among them. */
    uint32_t input_count, column_count;
    ny_sink *sink;
} insertion;

static ny_code list_inputs(insertion *insert, bool *given) {
    const ny_schema *schema = insert->schema;
    ny_name_list names = insert->run->statement->write.columns;
    for (uint32_t i = 0; i < (names.count ? names.count : schema->column_count); i++) {
        uint32_t index = i;
        if (names.count) {
            ny_code code =
                ny_run_find_column(insert->run, schema->columns, schema->column_count, names.items[i], &index);
            if (code != NY_OK) return code;
        }
        const ny_column *column = &schema->columns[index];
        if (column->auto_incrementing && !names.count) continue;
        if (column->auto_incrementing || given[index])
            return ny_fail(insert->run->status, NY_INVALID_ARGUMENT, "column %s %s", ny_quote_text(column->name).text,
                           given[index] ? "is listed twice" : "is filled in automatically");
        given[index] = true;
        insert->columns[insert->input_count++].index = index;
    }
    return NY_OK;
}

static ny_code plan_columns(insertion *insert, bool upserts) {
    const ny_schema *schema = insert->schema;
    ny_status *status = insert->run->status;
    if (upserts && ny_schema_has_automatic_id(schema))
        return ny_fail(status, NY_NOT_SUPPORTED, "UPSERT needs a unique primary key; use INSERT or UPDATE");
    insert->columns = NY_RUN_ARRAY(insert->run, ny_sink_column, schema->column_count);
    bool *given = NY_RUN_ARRAY(insert->run, bool, schema->column_count);
    ny_code code = list_inputs(insert, given);
    insert->column_count = insert->input_count;
    for (uint32_t i = 0; code == NY_OK && i < schema->column_count; i++) {
        const ny_column *column = &schema->columns[i];
        if (given[i] || column->nullable || column->auto_incrementing) continue;
        if (!column->has_write_default)
            return ny_fail(status, NY_INVALID_ARGUMENT, "column %s must be listed: it is %s and has no default%s",
                           ny_quote_text(column->name).text, i < schema->key_count ? "in the primary key" : "NOT NULL",
                           upserts && i >= schema->key_count ? " (UPDATE changes rows without it)" : "");
        if (i < schema->key_count)
            insert->columns[insert->column_count++] = (ny_sink_column){i, true, column->write_default};
    }
    return code;
}

static ny_code list_deleted_columns(insertion *insert, bool *given) {
    const ny_schema *schema = insert->schema;
    ny_name_list names = insert->run->statement->write.columns;
    for (uint32_t i = 0; i < (names.count ? names.count : schema->column_count); i++) {
        uint32_t index = i;
        ny_code code =
            names.count ? ny_run_find_column(insert->run, schema->columns, schema->column_count, names.items[i], &index)
                        : NY_OK;
        if (code != NY_OK) return code;
        bool belongs = index < schema->key_count || schema->columns[index].is_sequence;
        if (!belongs && !names.count) continue;
        if (!belongs || given[index])
            return ny_fail(insert->run->status, NY_INVALID_ARGUMENT, "column %s %s",
                           ny_quote_text(schema->columns[index].name).text,
                           belongs ? "is listed twice"
                                   : "is neither in the primary key nor the table's sequence column");
        given[index] = true;
        insert->columns[insert->input_count++].index = index;
    }
    return NY_OK;
}

static ny_code plan_deleted_columns(insertion *insert) {
    const ny_schema *schema = insert->schema;
    insert->columns = NY_RUN_ARRAY(insert->run, ny_sink_column, schema->column_count);
    bool *given = NY_RUN_ARRAY(insert->run, bool, schema->column_count);
    ny_code code = list_deleted_columns(insert, given);
    insert->column_count = insert->input_count;
    for (uint32_t i = 0; code == NY_OK && i < schema->key_count; i++)
        if (!given[i])
            return ny_fail(insert->run->status, NY_INVALID_ARGUMENT,
                           "column %s must be listed: it is in the primary key",
                           ny_quote_text(schema->columns[i].name).text);
    return code;
}

static const char *what_lists_the_columns(const insertion *insert) {
    const ny_write_clause *write = &insert->run->statement->write;
    if (write->columns.count) return "list";
    if (!write->lists_keys) return "table";
    return ny_schema_sequence(insert->schema) ? "key with the sequence" : "key";
}

static ny_code wrong_width(const insertion *insert, const char *what, uint32_t width) {
    return ny_fail(insert->run->status, NY_INVALID_ARGUMENT, "%s has %u value%s, but the %s has %u column%s", what,
                   width, width == 1 ? "" : "s", what_lists_the_columns(insert), insert->input_count,
                   insert->input_count == 1 ? "" : "s");
}

typedef struct {
    ny_sql_span *spans; /* Of one row. */
    ny_value *values;   /* Row after row. */
    uint32_t row_count, row_capacity;
    NY_ARRAY(ny_constant) expressions;
    ny_arena arena;
} row_block;

static ny_code read_row(insertion *insert, ny_sql_cursor *cursor, row_block *block) {
    size_t start = cursor->token.offset;
    uint32_t width = ny_take_row(cursor, block->spans, insert->input_count);
    if (width != insert->input_count) {
        ny_code code = wrong_width(insert, "the row", width);
        ny_status_locate(insert->run->status, cursor->source, start);
        return code;
    }
    ny_value *values = block->values + (size_t)block->row_count++ * width;
    for (uint32_t i = 0; i < width; i++) {
        ny_constant cell = {block->spans[i], &insert->schema->columns[insert->columns[i].index], &values[i]};
        bool is_literal;
        ny_code code = ny_literal_read(insert->run, cell, true, &block->arena, &is_literal);
        if (code != NY_OK) return code;
        if (!is_literal) NY_PUSH(block->expressions, cell);
    }
    return NY_OK;
}

static ny_code add_block(insertion *insert, row_block *block) {
    ny_code code =
        ny_constants_evaluate(insert->run, block->expressions.items, (uint32_t)block->expressions.count, &block->arena);
    for (size_t row = 0; code == NY_OK && !insert->run->only_describes && row < block->row_count; row++)
        code = ny_sink_add_row(insert->sink, block->values + row * insert->input_count);
    block->row_count = 0;
    block->expressions.count = 0;
    ny_arena_free(&block->arena);
    return code;
}

static ny_code add_values(insertion *insert) {
    const ny_statement *statement = insert->run->statement;
    /* A cell takes at least two bytes of text, which keeps the block of a short statement small. */
    size_t cells = NY_MIN((statement->write.rows.end - statement->write.rows.start) / 2, BLOCK_CELLS);
    row_block block = {.row_capacity = (uint32_t)(cells / NY_MAX(insert->input_count, 1) + 1)};
    block.spans = NY_RUN_ARRAY(insert->run, ny_sql_span, insert->input_count);
    block.values = NY_RUN_ARRAY(insert->run, ny_value, block.row_capacity * insert->input_count);
    ny_sql_cursor cursor = ny_sql_cursor_within(&statement->start, statement->write.rows);
    ny_code code = NY_OK;
    for (bool more = true; code == NY_OK && more;) {
        code = read_row(insert, &cursor, &block);
        more = ny_accept(&cursor, ",");
        if (code == NY_OK && (!more || block.row_count == block.row_capacity)) code = add_block(insert, &block);
    }
    free(block.expressions.items);
    ny_arena_free(&block.arena);
    return code;
}

static ny_code add_query(insertion *insert) {
    const ny_write_clause *write = &insert->run->statement->write;
    bool nested = !ny_sql_span_is_empty(write->with); /* The query may start with a WITH clause of its own. */
    ny_buffer sql = {0};
    ny_run_put_with(insert->run, &sql);
    if (nested) ny_put_text(&sql, "SELECT * FROM (");
    ny_run_put_span(insert->run, &sql, write->query);
    if (nested) ny_put_text(&sql, ")");
    ny_result *result = NULL;
    ny_code code = ny_run_start(insert->run, &sql, &result);
    if (code == NY_OK && ny_result_column_count(result) != insert->input_count)
        code = wrong_width(insert, "a row of the query", ny_result_column_count(result));
    if (code == NY_OK) code = ny_sink_add_result(insert->sink, result);
    ny_result_close(result);
    return code;
}

ny_code ny_run_insert(ny_run *run) {
    bool upserts = run->statement->kind == NY_SQL_UPSERT, deletes = run->statement->kind == NY_SQL_DELETE;
    ny_code code = ny_run_open_stored_table(run, run->statement->name);
    if (code != NY_OK) return code;
    insertion insert = {.run = run, .schema = run->table->schema};
    code = deletes ? plan_deleted_columns(&insert) : plan_columns(&insert, upserts);
    if (code != NY_OK) return code;

    ny_op op = deletes ? NY_OP_DELETE_IGNORE : upserts ? NY_OP_UPSERT : NY_OP_INSERT;
    insert.sink = ny_sink_open(run, insert.schema, op, insert.columns, insert.column_count);
    code = ny_sql_span_is_empty(run->statement->write.rows) ? add_query(&insert) : add_values(&insert);
    if (code == NY_OK) code = ny_sink_end_input(insert.sink);
    if (code == NY_OK && !run->only_describes) code = ny_sink_write(insert.sink, run->table);
    ny_sink_close(insert.sink);
    return code;
}
