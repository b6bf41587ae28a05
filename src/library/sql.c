#include "library/sql.h"

#include "library/arrow/schema.h"
#include "library/stream.h"
#include "library/value.h"

ny_code ny_session_refine(const ny_session *session, ny_code code, ny_status *status) {
    if (code == NY_OK || code == NY_ABORTED) return code;
    switch (ny_session_fault(session)) {
    case NY_FAULT_NO_TABLE:
    case NY_FAULT_NO_COLUMN: return ny_status_recode(status, NY_NOT_FOUND);
    case NY_FAULT_SYNTAX:
    case NY_FAULT_NO_FUNCTION:
    case NY_FAULT_MEANING: return ny_status_recode(status, NY_INVALID_ARGUMENT);
    case NY_FAULT_CONVERSION:
    case NY_FAULT_RANGE:
    case NY_FAULT_DIVISION: return ny_status_recode(status, NY_BAD_VALUE);
    default: return code;
    }
}

ny_code ny_call_execute(ny_call *call, const ny_sql_request *request, ny_sql_outcome *out) {
    ny_session *session = call->connection->session;
    atomic_fetch_add(&call->connection->statement_number, 1);
    ny_call_imply_begin(call);
    return ny_session_refine(session, ny_session_execute(session, request, out, &call->status), &call->status);
}

void ny_call_end_query(ny_call *call) {
    atomic_fetch_add(&call->connection->statement_number, 1);
    ny_session_end_statement(call->connection->session);
}

/* The rows of a statement, which are the session's until its next one. */
typedef struct {
    ny_source source;
    nyala_connection *connection;
    uint64_t statement_number;
    ny_result *rows; /* NULL if there are none. */
} result;

static bool is_current(const result *self) {
    return atomic_load(&self->connection->statement_number) == self->statement_number;
}

static ny_code fetch(nyala_connection *connection, ny_result *rows, struct ArrowArray *out, ny_status *status) {
    ny_code code = ny_session_refine(connection->session, ny_result_next_arrow(rows, out, status), status);
    if (code != NY_OK) ny_sql_transaction_fail(ny_session_transaction(connection->session));
    return code;
}

static ny_code next_rows(ny_source *source, struct ArrowArray *out, ny_status *status) {
    result *self = (result *)source;
    if (!self->rows) return NY_OK;
    ny_mutex_lock(&self->connection->turn);
    ny_code code = is_current(self) ? fetch(self->connection, self->rows, out, status)
                                    : ny_fail(status, NY_ILLEGAL_STATE,
                                              "a later statement of the connection, or a write in its transaction, has "
                                              "ended these rows; read them first, or use another connection");
    ny_mutex_unlock(&self->connection->turn);
    return code;
}

/* It looks before it waits for the turn, which a later statement may hold for long. */
static void close_rows(ny_source *source) {
    result *self = (result *)source;
    if (self->rows && is_current(self)) {
        ny_mutex_lock(&self->connection->turn);
        if (is_current(self)) ny_session_end_statement(self->connection->session);
        ny_mutex_unlock(&self->connection->turn);
    }
    free(self);
}

static ny_code open_rows(ny_call *call, ny_result *rows, ny_source **out) {
    result *self = NY_NEW(result);
    *self = (result){{next_rows, close_rows, {0}, NULL}, call->connection, call->connection->statement_number, rows};
    *out = &self->source;
    if (rows) return ny_result_arrow_schema(rows, &self->source.schema, &call->status);
    ny_arrow_schema_of(NULL, 0, &self->source.schema);
    return NY_OK;
}

/* Rows that nobody asked for are still computed, since that can fail. */
static ny_code drain(ny_call *call, ny_result *rows) {
    ny_code code = NY_OK;
    for (bool has_more = rows != NULL; has_more;) {
        struct ArrowArray array = {0};
        code = fetch(call->connection, rows, &array, &call->status);
        has_more = code == NY_OK && array.release;
        if (has_more) array.release(&array);
    }
    ny_session_end_statement(call->connection->session);
    return code;
}

static const char *keep_text(nyala_connection *connection, const char *text) {
    return text ? ny_arena_text(&connection->outcome_texts, text, strlen(text)) : NULL;
}

/* The texts are copied, because the statement may end before the caller reads them. */
static nyala_outcome describe(nyala_connection *connection, const ny_sql_outcome *done) {
    const char **warnings = ny_arena_alloc(&connection->outcome_texts, (done->warning_count + 1) * sizeof *warnings);
    for (uint32_t i = 0; i < done->warning_count; i++) warnings[i] = keep_text(connection, done->warnings[i]);
    return (nyala_outcome){.changed_rows = done->counts_rows ? (int64_t)done->changed_rows : -1,
                           .has_rows = done->rows != NULL,
                           .summary = keep_text(connection, done->summary),
                           .warnings = warnings,
                           .warning_count = done->warning_count};
}

/* Leaves the rows of the last statement unread. */
static ny_code run_script(ny_call *call, ny_script *script, ny_parameters parameters, ny_sql_outcome *done) {
    ny_sql_request request = {.text = {ny_slice_of(""), {1, 1}}, .parameters = parameters, .as_arrow = true};
    ny_sql_text text;
    if (ny_script_next(script, true, &text)) request.text = text;
    for (;; request.text = text) {
        bool has_more = ny_script_next(script, true, &text);
        if (has_more && parameters.count)
            return ny_fail(&call->status, NY_INVALID_ARGUMENT, "SQL with parameters must be a single statement");
        ny_code code = ny_call_execute(call, &request, done);
        if (code == NY_OK && has_more) code = drain(call, done->rows);
        if (code != NY_OK || !has_more) return code;
    }
}

nyala_code nyala_sql(nyala_connection *connection, const char *sql, const nyala_value *parameters,
                     size_t parameter_count, nyala_outcome *outcome, struct ArrowArrayStream *rows,
                     nyala_error *error) {
    if (outcome) *outcome = (nyala_outcome){.changed_rows = -1};
    ny_call call;
    ny_code code = rows ? ny_call_begin_with_stream(&call, connection, rows) : ny_call_begin(&call, connection);
    if (code == NY_OK && !sql) code = ny_fail(&call.status, NY_INVALID_ARGUMENT, "the SQL is NULL");

    ny_arena arena = {0};
    ny_script script = NY_SCRIPT_EMPTY;
    ny_parameters values;
    ny_sql_outcome done = {0};
    ny_source *source = NULL;
    if (code == NY_OK) code = ny_parameters_of(parameters, parameter_count, &arena, &values, &call.status);
    if (code == NY_OK) code = ny_script_feed(&script, ny_slice_of(sql), &call.status);
    if (code == NY_OK) code = run_script(&call, &script, values, &done);
    if (code == NY_OK) {
        ny_arena_free(&connection->outcome_texts);
        if (outcome) *outcome = describe(connection, &done);
        code = rows ? open_rows(&call, done.rows, &source) : drain(&call, done.rows);
    }
    ny_script_free(&script);
    ny_arena_free(&arena);
    return ny_call_end_with_stream(&call, ny_call_settle(&call, code), source, rows, error);
}
