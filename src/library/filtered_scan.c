/* A scan with a condition in SQL. The engine pushes down what it can, and the rows come back as the table's own types,
 * so the arrays are like those of any other scan. */
#include "library/read.h"
#include "library/sql.h"
#include "library/value.h"
#include "sql/statement/run.h"

typedef struct {
    ny_read read;
    ny_side_session *side;
    ny_result *rows; /* NULL after the last. */
    ny_arrow_builder builder;
} filtered_scan;

static ny_code next_array(ny_source *source, struct ArrowArray *out, ny_status *status) {
    filtered_scan *scan = (filtered_scan *)source;
    while (scan->rows && !ny_arrow_builder_is_full(&scan->builder)) {
        ny_rows rows;
        ny_code code = ny_result_next(scan->rows, NY_FETCH_VALUES, &rows, status);
        if (code != NY_OK) return ny_session_refine(scan->side->session, code, status);
        if (rows.count == 0) scan->rows = NULL;
        ny_arrow_builder_add(&scan->builder, rows);
    }
    return scan->builder.row_count ? ny_arrow_builder_finish(&scan->builder, out, status) : NY_OK;
}

static void close_scan(ny_source *source) {
    filtered_scan *scan = (filtered_scan *)source;
    ny_session_end_statement(scan->side->session);
    ny_sql_transaction_end(ny_session_transaction(scan->side->session));
    atomic_store(&scan->side->is_busy, false);
    ny_arrow_builder_free(&scan->builder);
    ny_read_free(&scan->read);
    free(scan);
}

/* So that it cannot close the parentheses around it, and make the query another. */
static bool is_one_expression(ny_slice filter) {
    size_t depth = 0;
    ny_sql_token token = ny_sql_token_next(filter, 0);
    if (token.kind == NY_TOKEN_END) return false;
    for (; token.kind != NY_TOKEN_END; token = ny_sql_token_next(filter, token.offset + token.size)) {
        if (token.kind == NY_TOKEN_UNFINISHED || ny_sql_token_is(filter, token, ";")) return false;
        if (ny_sql_token_is(filter, token, ")") && depth-- == 0) return false;
        depth += ny_sql_token_is(filter, token, "(");
    }
    return depth == 0;
}

static void put_query(ny_buffer *sql, const ny_read *read, ny_table_name name, const char *filter) {
    ny_put_text(sql, read->columns.count ? "SELECT " : "SELECT 1");
    for (size_t i = 0; i < read->columns.count; i++) {
        if (i) ny_put_text(sql, ", ");
        ny_sql_put_name(sql, read->columns.items[i].name);
    }
    ny_put_text(sql, " FROM ");
    ny_sql_put_qualified(sql, name, NULL);
    ny_put_format(sql, " WHERE (\n%s\n)", filter);
}

/* Runs `sql`, and empties the buffer. */
static ny_code execute(ny_session *session, ny_buffer *sql, ny_parameters parameters, ny_sql_outcome *out,
                       ny_status *status) {
    ny_sql_request request = {.text = {ny_buffer_slice(sql), {1, 1}}, .parameters = parameters};
    ny_code code = ny_session_refine(session, ny_session_execute(session, &request, out, status), status);
    ny_buffer_free(sql);
    return code;
}

/* The filter's subqueries see the connection's database, and the scan's snapshot. */
static ny_code follow_connection(filtered_scan *scan, bool is_past, ny_status *status) {
    ny_session *session = scan->side->session;
    const char *database = ny_session_database(scan->read.connection->session);
    *ny_session_transaction(session) =
        (ny_sql_transaction){.state = NY_SQL_IN_TRANSACTION, .is_read_only = true, .snapshot = scan->read.snapshot};
    const nyala_connection *connection = scan->read.connection;
    ny_client_look_into(ny_session_client(session),
                        is_past ? connection->client : ny_session_client(connection->session));
    if (strcmp(ny_session_database(session), database) == 0) return NY_OK;
    ny_buffer sql = {0};
    ny_sql_outcome outcome;
    ny_put_text(&sql, "USE ");
    ny_sql_put_name(&sql, database);
    return execute(session, &sql, (ny_parameters){0}, &outcome, status);
}

/* The engine opened the table for itself, a moment later. */
static ny_code check_types(const filtered_scan *scan, ny_status *status) {
    const ny_result_column *given = ny_result_columns(scan->rows);
    for (size_t i = 0; i < scan->read.columns.count; i++) {
        ny_type type = scan->read.columns.items[i].type;
        if (!ny_type_equal(given[i].type, type.kind == NY_VARCHAR ? (ny_type){.kind = NY_STRING} : type))
            return ny_fail(status, NY_ABORTED, "table %s was altered as the scan began", scan->read.table->name);
    }
    return NY_OK;
}

ny_code ny_filtered_scan_open(ny_call *call, const ny_read *read, ny_table_name name, const nyala_read_options *options,
                              ny_source **out) {
    filtered_scan *scan = NY_NEW(filtered_scan);
    *scan = (filtered_scan){.read = *read, .side = ny_call_take_side_session(call)};
    scan->read.source.next = next_array;
    scan->read.source.close = close_scan;
    ny_read_init_builder(&scan->read, &scan->builder);
    *out = &scan->read.source;
    ny_status *status = &call->status;
    if (!is_one_expression(ny_slice_of(options->filter)))
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "the filter must be one condition, with its quotes and parentheses closed");

    ny_arena arena = {0};
    ny_parameters parameters;
    ny_sql_outcome outcome = {0};
    ny_code code = ny_parameters_of(options->parameters, options->parameter_count, &arena, &parameters, status);
    if (code == NY_OK) code = follow_connection(scan, options->as_of != NULL, status);
    if (code == NY_OK) {
        ny_buffer sql = {0};
        put_query(&sql, read, name, options->filter);
        code = execute(scan->side->session, &sql, parameters, &outcome, status);
    }
    ny_arena_free(&arena);
    scan->rows = outcome.rows;
    return code == NY_OK ? check_types(scan, status) : code;
}
