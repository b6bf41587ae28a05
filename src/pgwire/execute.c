#include <inttypes.h>
#include <stdio.h>

#include "base/ascii.h"
#include "column/format.h"
#include "pgwire/state.h"

static ny_sql_transaction_state transaction_state(const ny_pg_conversation *self) {
    return ny_session_transaction_state(self->session);
}

static const char *state_of_fault(ny_sql_fault fault) {
    switch (fault) {
    case NY_FAULT_SYNTAX: return NY_PG_SYNTAX_ERROR;
    case NY_FAULT_NO_TABLE: return "42P01";
    case NY_FAULT_NO_COLUMN: return "42703";
    case NY_FAULT_NO_FUNCTION: return "42883";
    case NY_FAULT_MEANING: return "42000";
    case NY_FAULT_CONVERSION: return NY_PG_BAD_TEXT;
    case NY_FAULT_RANGE: return NY_PG_OUT_OF_RANGE;
    case NY_FAULT_DIVISION: return "22012";
    case NY_FAULT_MEMORY: return NY_PG_OUT_OF_MEMORY;
    default: return NULL;
    }
}

bool ny_pg_session_failed(ny_pg_conversation *self, ny_pg_error *error) {
    ny_pg_classify(error, state_of_fault(ny_session_fault(self->session)));
    if (error->status.code != NY_ILLEGAL_STATE) return false;
    if (self->had_failed) error->state = NY_PG_FAILED_TRANSACTION;
    else if (ny_session_transaction(self->session)->is_read_only) error->state = NY_PG_READ_ONLY;
    return false;
}

bool ny_pg_run_own(ny_pg_conversation *self, const char *sql, ny_pg_error *error) {
    ny_pg_set_live_portal_aside(self);
    ny_sql_outcome outcome;
    bool is_sound =
        ny_session_run(self->session, (ny_sql_text){ny_slice_of(sql), {1, 1}}, &outcome, &error->status) == NY_OK ||
        ny_pg_session_failed(self, error);
    ny_session_end_statement(self->session);
    return is_sound;
}

static void set_tag(ny_pg_portal *portal, const char *tag) {
    (void)snprintf(portal->tag, sizeof portal->tag, "%s", tag);
}

/* Drivers find the count of rows only in the tags that PostgreSQL has. */
static void set_tag_of_outcome(ny_pg_portal *portal, const ny_sql_outcome *outcome) {
    const char *verb = outcome->command;
    if (!outcome->counts_rows) {
        set_tag(portal, *verb ? verb : "OK");
        return;
    }
    if (strcmp(verb, "INSERT") == 0 || strcmp(verb, "UPSERT") == 0) verb = "INSERT 0";
    else if (strcmp(verb, "UPDATE") != 0 && strcmp(verb, "DELETE") != 0) verb = "SELECT";
    (void)snprintf(portal->tag, sizeof portal->tag, "%s %" PRIu64, verb, outcome->changed_rows);
}

static bool take_outcome(ny_pg_conversation *self, ny_pg_portal *portal, const ny_sql_outcome *outcome,
                         ny_pg_error *error) {
    for (uint32_t i = 0; i < outcome->warning_count; i++) ny_pg_put_warning(&self->output, outcome->warnings[i]);
    ny_pg_note_schema(self);
    set_tag_of_outcome(portal, outcome);
    if (!outcome->rows || !ny_result_has_rows(outcome->rows)) return true;
    if (!ny_pg_columns_create(ny_result_columns(outcome->rows), ny_result_column_count(outcome->rows), &portal->arena,
                              &portal->columns, error) ||
        !ny_pg_hold(self, &portal->held_bytes, portal->arena.total_bytes, error))
        return false;
    portal->has_rows = true;
    portal->result = outcome->rows;
    self->live = portal;
    return true;
}

static bool run_in_session(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_error *error) {
    ny_pg_set_live_portal_aside(self);
    ny_sql_request request = {.parameters = portal->parameters};
    ny_sql_outcome outcome;
    ny_buffer room = {0};
    bool is_sound = ny_pg_text_for_session(self, portal->statement, &room, &request.text, error) &&
                    (ny_session_execute(self->session, &request, &outcome, &error->status) == NY_OK ||
                     ny_pg_session_failed(self, error)) &&
                    take_outcome(self, portal, &outcome, error);
    ny_buffer_free(&room);
    if (!self->live) ny_session_end_statement(self->session);
    return is_sound;
}

static bool end_transaction(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_error *error) {
    ny_pg_close_portals(self, portal, false);
    ny_pg_settings_end_scope(&self->settings, NY_PG_FOR_TRANSACTION);
    return run_in_session(self, portal, error);
}

static bool declare_cursor(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_error *error) {
    static const uint8_t all_binary[] = {0, 1};
    const ny_pg_command *command = &portal->statement->command;
    if (!command->is_held && transaction_state(self) == NY_SQL_IDLE)
        return ny_pg_fail(error, NY_PG_NO_TRANSACTION, "a cursor needs a transaction, or WITH HOLD");
    ny_pg_portal *cursor = ny_pg_portal_create(self, command->name, portal->statement, error);
    if (!cursor) return false;
    cursor->is_cursor = true;
    cursor->stage = NY_PG_STARTED;
    cursor->parameters = portal->parameters; /* Only for the start. */
    if (command->is_binary) cursor->formats = (ny_slice){all_binary, sizeof all_binary};
    if (!run_in_session(self, cursor, error)) {
        ny_pg_portal_close(self, cursor);
        return false;
    }
    cursor->parameters = (ny_parameters){0};
    if (command->is_held) ny_pg_set_live_portal_aside(self);
    set_tag(portal, "DECLARE CURSOR");
    return true;
}

static bool close_cursor(ny_pg_conversation *self, ny_pg_portal *portal, const char *name, ny_pg_error *error) {
    ny_pg_portal *cursor = name ? ny_pg_portal_need(self, name, error) : NULL;
    if (!name) ny_pg_close_portals(self, portal, true);
    else if (cursor != portal) ny_pg_portal_close(self, cursor);
    set_tag(portal, name ? "CLOSE CURSOR" : "CLOSE CURSOR ALL");
    return cursor || !name;
}

/* A name that the protocol did not give may be one of the engine's PREPARE. */
static bool deallocate(ny_pg_conversation *self, ny_pg_portal *portal, const char *name, ny_pg_error *error) {
    if (name && !ny_pg_statement_find(self, name)) return run_in_session(self, portal, error);
    ny_pg_statement_forget(self, name);
    set_tag(portal, name ? "DEALLOCATE" : "DEALLOCATE ALL");
    return true;
}

static bool discard_all(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_error *error) {
    if (transaction_state(self) != NY_SQL_IDLE)
        return ny_pg_fail(error, NY_PG_WRONG_STATE, "DISCARD ALL cannot run in a transaction");
    ny_pg_close_portals(self, portal, true);
    ny_pg_statement_forget(self, NULL);
    set_tag(portal, "DISCARD ALL");
    return ny_pg_start_afresh(self, error);
}

static bool start_copy(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_error *error) {
    if (!portal->statement->command.copy.is_inward)
        return run_in_session(self, portal, error) && ny_pg_copy_out(self, portal, error);
    if (self->is_simple && !self->is_last)
        return ny_pg_fail(error, NY_PG_NOT_SUPPORTED, "COPY FROM STDIN must be the last statement of its query string");
    return ny_pg_implicit_begin(self, error) && ny_pg_copy_begin(self, portal->statement, error);
}

static bool start(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_error *error) {
    const ny_pg_command *command = &portal->statement->command;
    if (!ny_pg_implicit_admit(self, command->effect, error)) return false;
    switch (command->kind) {
    case NY_PG_END_TRANSACTION: return end_transaction(self, portal, error);
    case NY_PG_SET: set_tag(portal, command->is_reset ? "RESET" : "SET"); return ny_pg_run_set(self, command, error);
    case NY_PG_DECLARE: return declare_cursor(self, portal, error);
    case NY_PG_CLOSE_CURSOR: return close_cursor(self, portal, command->name, error);
    case NY_PG_DEALLOCATE: return deallocate(self, portal, command->name, error);
    case NY_PG_DISCARD_ALL: return discard_all(self, portal, error);
    case NY_PG_COPY: return start_copy(self, portal, error);
    case NY_PG_UNLISTEN: set_tag(portal, "UNLISTEN"); return true;
    default: return run_in_session(self, portal, error);
    }
}

static bool check_formats(const ny_pg_columns *columns, ny_slice formats, ny_pg_error *error) {
    return ny_pg_formats_fit(formats, columns->count) ||
           ny_pg_fail(error, NY_PG_PROTOCOL_VIOLATION, "the result has %u columns, but %zu formats were given",
                      columns->count, formats.size / sizeof(uint16_t));
}

static bool put_description(ny_pg_conversation *self, ny_pg_statement *statement, const ny_pg_columns *columns,
                            ny_slice formats, ny_pg_error *error) {
    if (!check_formats(columns, formats, error)) return false;
    ny_pg_put_row_description(&self->output, columns, formats);
    statement->shape = ny_pg_columns_shape(columns);
    return true;
}

/* A client that does not ask again decodes the rows by what it was told before. */
static bool check_shape(const ny_pg_statement *statement, const ny_pg_columns *columns, ny_pg_error *error) {
    if (!statement->shape || statement->shape == ny_pg_columns_shape(columns)) return true;
    (void)ny_pg_fail(error, NY_PG_NOT_SUPPORTED,
                     "cached plan must not change result type; prepare the statement again");
    error->routine = "RevalidateCachedQuery";
    return false;
}

static bool introduce_rows(ny_pg_conversation *self, const ny_pg_portal *portal, const ny_pg_portal *source,
                           ny_slice formats, ny_pg_describing describing, ny_pg_error *error) {
    if (describing != NY_PG_ROWS_ALONE)
        return put_description(self, portal->statement, &source->columns, formats, error);
    return check_formats(&source->columns, formats, error) && check_shape(portal->statement, &source->columns, error);
}

/* FETCH or MOVE. A simple query has the cursor's formats, and an extended one its own. */
static bool fetch_from_cursor(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_describing describing,
                              uint64_t limit, ny_pg_error *error) {
    const ny_pg_command *command = &portal->statement->command;
    ny_pg_portal *cursor = ny_pg_portal_need(self, command->name, error);
    if (!cursor) return false;
    if (!cursor->has_rows)
        return ny_pg_fail(error, NY_PG_WRONG_STATE, "portal %s has no rows", ny_quote_text(cursor->name).text);
    bool sends = command->kind == NY_PG_FETCH;
    ny_slice formats = describing == NY_PG_DESCRIBE_ROWS ? cursor->formats : portal->formats;
    if (sends && !introduce_rows(self, portal, cursor, formats, describing, error)) return false;
    if (!sends && describing == NY_PG_DESCRIBE_ANYTHING) ny_pg_put_empty(&self->output, NY_PG_NO_DATA);
    uint64_t wanted = command->count - portal->fetched_count, count = 0;
    if (!ny_pg_portal_send(self, cursor, sends ? &formats : NULL, sends ? NY_MIN(wanted, limit) : wanted, &count,
                           error))
        return false;
    portal->fetched_count += count;
    if (count < wanted && cursor->stage != NY_PG_FINISHED) ny_pg_put_empty(&self->output, NY_PG_PORTAL_SUSPENDED);
    else ny_pg_put_count(&self->output, sends ? "FETCH" : "MOVE", count);
    return true;
}

static bool send_own_rows(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_describing describing, uint64_t limit,
                          ny_pg_error *error) {
    uint64_t count = 0;
    if (!introduce_rows(self, portal, portal, portal->formats, describing, error) ||
        !ny_pg_portal_send(self, portal, &portal->formats, limit, &count, error))
        return false;
    if (portal->stage == NY_PG_FINISHED) ny_pg_put_count(&self->output, "SELECT", count);
    else ny_pg_put_empty(&self->output, NY_PG_PORTAL_SUSPENDED);
    return true;
}

/* The session knows which of its own statements end a failed transaction. */
static bool may_run(const ny_pg_conversation *self, const ny_pg_portal *portal, ny_pg_error *error) {
    ny_pg_command_kind kind = portal->statement->command.kind;
    bool is_new = portal->stage == NY_PG_UNSTARTED;
    if (transaction_state(self) == NY_SQL_TRANSACTION_FAILED && kind != NY_PG_NOTHING &&
        !(is_new && (kind == NY_PG_PASS_ON || kind == NY_PG_END_TRANSACTION)))
        return ny_pg_fail(error, NY_PG_FAILED_TRANSACTION,
                          "an earlier statement of this transaction failed; end it with ROLLBACK");
    return is_new || portal->has_rows ||
           ny_pg_fail(error, NY_PG_WRONG_STATE, "portal %s has run already", ny_quote_text(portal->name).text);
}

bool ny_pg_portal_execute(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_describing describing,
                          uint32_t row_limit, ny_pg_error *error) {
    ny_pg_command_kind kind = portal->statement->command.kind;
    uint64_t limit = row_limit ? row_limit : UINT64_MAX;
    if (!may_run(self, portal, error)) return false;
    if (kind == NY_PG_FETCH || kind == NY_PG_MOVE) return fetch_from_cursor(self, portal, describing, limit, error);
    if (kind == NY_PG_COPY && describing == NY_PG_DESCRIBE_ANYTHING) {
        ny_pg_put_empty(&self->output, NY_PG_NO_DATA);
        describing = NY_PG_ROWS_ALONE;
    }
    if (portal->stage == NY_PG_UNSTARTED && kind != NY_PG_NOTHING) {
        portal->stage = NY_PG_STARTED;
        if (!start(self, portal, error)) return false;
    }
    if (portal->has_rows) return send_own_rows(self, portal, describing, limit, error);
    if (describing == NY_PG_DESCRIBE_ANYTHING) ny_pg_put_empty(&self->output, NY_PG_NO_DATA);
    if (kind == NY_PG_NOTHING) ny_pg_put_empty(&self->output, NY_PG_EMPTY_QUERY);
    else if (!self->inflow) ny_pg_put_complete(&self->output, portal->tag);
    return true;
}

bool ny_pg_portal_describe(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_error *error) {
    ny_arena arena = {0};
    ny_pg_columns columns = portal->columns;
    bool has_rows = portal->has_rows;
    bool is_sound =
        portal->stage != NY_PG_UNSTARTED ||
        ny_pg_statement_describe(self, portal->statement, &portal->parameters, &arena, &columns, &has_rows, error);
    if (is_sound && has_rows) is_sound = put_description(self, portal->statement, &columns, portal->formats, error);
    else if (is_sound) ny_pg_put_empty(&self->output, NY_PG_NO_DATA);
    ny_arena_free(&arena);
    return is_sound;
}
