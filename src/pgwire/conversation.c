#include "column/format.h"
#include "column/utf8.h"
#include "pgwire/state.h"

enum { SEND_BYTES = 64 << 10, ALLOWANCE_BYTES = 256 << 10 };

/* Each connection has a little that is never refused, so that none can keep the others from running anything. */
bool ny_pg_hold(ny_pg_conversation *self, size_t *held_bytes, size_t total_bytes, ny_pg_error *error) {
    size_t more = total_bytes - *held_bytes;
    if (more == 0 || self->held_bytes + more <= ALLOWANCE_BYTES) {
        ny_budget_charge(self->options.budget, more);
    } else if (ny_budget_admit(self->options.budget, more, &error->status) != NY_OK) {
        ny_pg_classify(error, NY_PG_OUT_OF_MEMORY);
        return false;
    }
    self->held_bytes += more;
    *held_bytes = total_bytes;
    return true;
}

void ny_pg_let_go(ny_pg_conversation *self, size_t held_bytes) {
    ny_budget_release(self->options.budget, held_bytes);
    self->held_bytes -= held_bytes;
}

static bool send_output(ny_pg_conversation *self) {
    if (self->output.size && !self->is_broken)
        self->is_broken = !ny_pg_link_send(self->options.link, ny_buffer_slice(&self->output));
    self->output.size = 0;
    return !self->is_broken;
}

bool ny_pg_send_if_full(ny_pg_conversation *self, ny_pg_error *error) {
    return self->output.size < SEND_BYTES || send_output(self) ||
           ny_pg_fail(error, NY_PG_CONNECTION_FAILURE, "the client no longer takes rows");
}

bool ny_pg_conversation_flush(ny_pg_conversation *self) {
    bool is_sent = send_output(self);
    if (self->output.capacity > SEND_BYTES) ny_buffer_free(&self->output);
    ny_pg_scratch_free(&self->scratch);
    return is_sent;
}

bool ny_pg_conversation_is_holding(const ny_pg_conversation *self) {
    return self->live || self->inflow || ny_session_transaction_state(self->session) != NY_SQL_IDLE;
}

static void put_ready(ny_pg_conversation *self) {
    if (self->is_ending) return;
    ny_sql_transaction_state state = ny_session_transaction_state(self->session);
    if (state == NY_SQL_IDLE) {
        ny_pg_close_portals(self, NULL, false);
        ny_pg_settings_end_scope(&self->settings, NY_PG_FOR_TRANSACTION);
    }
    ny_pg_settings_report(&self->settings, &self->output);
    size_t start = ny_pg_begin(&self->output, NY_PG_READY);
    ny_put_u8(&self->output, state == NY_SQL_IDLE ? 'I' : state == NY_SQL_IN_TRANSACTION ? 'T' : 'E');
    ny_pg_end(&self->output, start);
}

ny_pg_conversation *ny_pg_conversation_open(const ny_pg_conversation_options *options, const ny_pg_greeting *greeting,
                                            ny_pg_error *error) {
    ny_pg_conversation *self = NY_NEW(ny_pg_conversation);
    self->options = *options;
    self->identity = *options->identity;
    ny_pg_open_session(self);
    ny_pg_link_begin_work(options->link, self->session, 0);
    bool is_sound = ny_pg_apply_greeting(self, greeting, error);
    (void)ny_pg_link_end_work(options->link, &(ny_pg_error){0});
    if (!is_sound) {
        ny_pg_conversation_close(self);
        return NULL;
    }
    ny_pg_settings_report(&self->settings, &self->output);
    size_t start = ny_pg_begin(&self->output, NY_PG_BACKEND_KEY);
    ny_pg_put_u32(&self->output, options->process);
    ny_pg_put_u32(&self->output, options->secret);
    ny_pg_end(&self->output, start);
    put_ready(self);
    return self;
}

void ny_pg_conversation_close(ny_pg_conversation *self) {
    if (!self) return;
    ny_pg_copy_abandon(self);
    ny_pg_close_portals(self, NULL, true);
    ny_pg_statement_forget(self, NULL);
    ny_session_close(self->session);
    ny_pg_settings_free(&self->settings);
    ny_pg_scratch_free(&self->scratch);
    ny_buffer_free(&self->output);
    free((void *)self->portals.items);
    free((void *)self->statements.items);
    free(self);
}

static void begin_work(ny_pg_conversation *self) {
    const ny_sql_transaction *transaction = ny_session_transaction(self->session);
    self->had_failed = transaction->state == NY_SQL_TRANSACTION_FAILED;
    self->settings.is_read_only = transaction->is_read_only;
    ny_pg_link_begin_work(self->options.link, self->session, ny_pg_statement_timeout_ms(&self->settings));
}

/* Reports a failure. A write that was interrupted keeps its own message, which says how far it got. */
static bool end_work(ny_pg_conversation *self, bool has_succeeded, ny_pg_error *error) {
    ny_pg_error cause;
    bool was_interrupted = ny_pg_link_end_work(self->options.link, &cause);
    if (has_succeeded) return true;
    if (was_interrupted && error->status.code == NY_ABORTED) {
        if (!ny_commit_is_in_doubt(&error->status)) error->state = cause.state;
        if (strcmp(error->status.message, "interrupted") == 0) error->status = cause.status;
        else ny_status_prefix(&error->status, "%s", cause.status.message);
    }
    self->is_ending = ny_pg_link_is_doomed(self->options.link, &cause);
    ny_pg_put_error(&self->output, error, false);
    ny_sql_transaction_fail(ny_session_transaction(self->session));
    return false;
}

static void end_batch(ny_pg_conversation *self) {
    if (self->is_in_implicit) {
        ny_pg_error error;
        begin_work(self);
        (void)end_work(self, ny_pg_implicit_end(self, &error), &error);
    }
    put_ready(self);
}

static bool split_script(const char *sql, ny_script *script, ny_pg_error *error) {
    *script = NY_SCRIPT_EMPTY;
    ny_slice text = ny_slice_of(sql);
    if (!ny_utf8_is_valid(text)) return ny_pg_fail(error, NY_PG_BAD_ENCODING, "SQL must be UTF-8 text");
    NY_ASSERT(ny_script_feed(script, text, &error->status) == NY_OK); /* Nothing is pending. */
    return true;
}

static bool run_simple(ny_pg_conversation *self, ny_sql_text text, ny_pg_error *error) {
    ny_pg_statement *statement = ny_pg_statement_create(self, "", text, (ny_slice){0}, error);
    if (!statement) return false;
    ny_pg_portal *portal = ny_pg_portal_create(self, "", statement, error);
    ny_pg_statement_release(self, statement);
    bool is_sound = portal && ny_pg_portal_execute(self, portal, NY_PG_DESCRIBE_ROWS, 0, error);
    ny_pg_portal_close(self, portal);
    return is_sound && (self->inflow || ny_pg_send_if_full(self, error));
}

static void serve_query(ny_pg_conversation *self, const char *sql) {
    ny_pg_portal_close(self, ny_pg_portal_find(self, ""));
    ny_pg_statement_forget(self, "");
    ny_pg_error error;
    ny_script script;
    ny_sql_text text;
    begin_work(self);
    bool is_sound = split_script(sql, &script, &error);
    bool has_more = is_sound && ny_script_next(&script, true, &text);
    if (is_sound && !has_more) ny_pg_put_empty(&self->output, NY_PG_EMPTY_QUERY);
    while (has_more) {
        ny_sql_text current = text;
        self->is_last = !ny_script_next(&script, true, &text);
        is_sound = run_simple(self, current, &error);
        has_more = is_sound && !self->is_last;
        if (has_more) begin_work(self);
    }
    (void)end_work(self, is_sound, &error);
    ny_script_free(&script);
    if (!self->inflow) end_batch(self);
}

static bool may_prepare(const ny_pg_conversation *self, const char *name, ny_pg_error *error) {
    if (ny_pg_statement_find(self, name))
        return ny_pg_fail(error, NY_PG_STATEMENT_EXISTS, "there is a prepared statement %s already",
                          ny_quote_text(name).text);
    return !*name || self->statements.count < NY_PG_STATEMENTS_MAX ||
           ny_pg_fail(error, NY_PG_OVER_LIMIT, "a connection has at most %d prepared statements", NY_PG_STATEMENTS_MAX);
}

static bool serve_parse(ny_pg_conversation *self, const ny_pg_request *request, ny_pg_error *error) {
    if (!*request->name) ny_pg_statement_forget(self, "");
    ny_script script;
    if (!may_prepare(self, request->name, error) || !split_script(request->sql, &script, error)) return false;
    ny_sql_text text = {.place = {1, 1}}, second;
    ny_pg_statement *statement = NULL;
    if (ny_script_next(&script, true, &text) && ny_script_next(&script, true, &second))
        (void)ny_pg_fail(error, NY_PG_SYNTAX_ERROR, "only one statement can be prepared at a time");
    else statement = ny_pg_statement_create(self, request->name, text, request->types, error);
    ny_script_free(&script);
    if (!statement) return false;
    NY_PUSH(self->statements, statement);
    ny_pg_put_empty(&self->output, NY_PG_PARSE_COMPLETE);
    return true;
}

static ny_pg_statement *need_statement(const ny_pg_conversation *self, const char *name, ny_pg_error *error) {
    ny_pg_statement *statement = ny_pg_statement_find(self, name);
    if (!statement)
        (void)ny_pg_fail(error, NY_PG_NO_STATEMENT, "there is no prepared statement %s", ny_quote_text(name).text);
    return statement;
}

static bool serve_bind(ny_pg_conversation *self, const ny_pg_request *request, ny_pg_error *error) {
    if (!*request->name) ny_pg_portal_close(self, ny_pg_portal_find(self, ""));
    ny_pg_statement *statement = need_statement(self, request->statement, error);
    ny_pg_portal *portal = statement ? ny_pg_portal_create(self, request->name, statement, error) : NULL;
    if (!portal || !ny_pg_portal_bind(self, portal, request, error)) {
        ny_pg_portal_close(self, portal);
        return false;
    }
    ny_pg_put_empty(&self->output, NY_PG_BIND_COMPLETE);
    return true;
}

static void put_statement_description(ny_buffer *out, const ny_pg_statement *statement, const ny_pg_columns *columns) {
    size_t start = ny_pg_begin(out, NY_PG_PARAMETER_DESCRIPTION);
    ny_pg_put_u16(out, (uint16_t)statement->count);
    for (uint32_t i = 0; i < statement->count; i++) ny_pg_put_u32(out, statement->oids[i]);
    ny_pg_end(out, start);
    if (columns) ny_pg_put_row_description(out, columns, (ny_slice){0});
    else ny_pg_put_empty(out, NY_PG_NO_DATA);
}

static bool describe_statement(ny_pg_conversation *self, const char *name, ny_pg_error *error) {
    ny_pg_statement *statement = need_statement(self, name, error);
    ny_arena arena = {0};
    ny_pg_columns columns;
    bool has_rows = false;
    bool is_sound = statement && ny_pg_statement_describe(self, statement, NULL, &arena, &columns, &has_rows, error);
    if (is_sound) {
        put_statement_description(&self->output, statement, has_rows ? &columns : NULL);
        statement->shape = has_rows ? ny_pg_columns_shape(&columns) : 0;
    }
    ny_arena_free(&arena);
    return is_sound;
}

static bool serve_describe(ny_pg_conversation *self, const ny_pg_request *request, ny_pg_error *error) {
    if (!request->is_portal) return describe_statement(self, request->name, error);
    self->to_describe = ny_pg_portal_need(self, request->name, error);
    return self->to_describe != NULL;
}

static bool serve_execute(ny_pg_conversation *self, const ny_pg_request *request, ny_pg_error *error) {
    ny_pg_describing describing = self->to_describe ? NY_PG_DESCRIBE_ANYTHING : NY_PG_ROWS_ALONE;
    self->to_describe = NULL;
    ny_pg_portal *portal = ny_pg_portal_need(self, request->name, error);
    return portal && ny_pg_portal_execute(self, portal, describing, request->row_limit, error);
}

static bool serve_extended(ny_pg_conversation *self, char type, const ny_pg_request *request, ny_pg_error *error) {
    if (strlen(request->name) > NY_PG_NAME_BYTES_MAX)
        return ny_pg_fail(error, NY_PG_OVER_LIMIT, "a name has at most %d bytes", NY_PG_NAME_BYTES_MAX);
    if (type == NY_PG_PARSE) return serve_parse(self, request, error);
    if (type == NY_PG_BIND) return serve_bind(self, request, error);
    if (type == NY_PG_DESCRIBE) return serve_describe(self, request, error);
    if (type == NY_PG_EXECUTE) return serve_execute(self, request, error);
    if (request->is_portal) ny_pg_portal_close(self, ny_pg_portal_find(self, request->name));
    else ny_pg_statement_forget(self, request->name);
    ny_pg_put_empty(&self->output, NY_PG_CLOSE_COMPLETE);
    return true;
}

static void answer_earlier_describe(ny_pg_conversation *self, char type, const ny_pg_request *request) {
    ny_pg_portal *portal = self->to_describe;
    if (!portal || (type == NY_PG_EXECUTE && strcmp(request->name, portal->name) == 0)) return;
    self->to_describe = NULL;
    ny_pg_error error;
    begin_work(self);
    self->skips_until_sync = !end_work(self, ny_pg_portal_describe(self, portal, &error), &error);
}

static void refuse_function_call(ny_pg_conversation *self) {
    ny_pg_error error;
    begin_work(self);
    (void)end_work(self, ny_pg_fail(&error, NY_PG_NOT_SUPPORTED, "functions can be called only in SQL"), &error);
    end_batch(self);
}

static void dispatch(ny_pg_conversation *self, char type, const ny_pg_request *request) {
    ny_pg_error error;
    switch (type) {
    case NY_PG_SYNC: end_batch(self); break;
    case NY_PG_QUERY: serve_query(self, request->sql); break;
    case NY_PG_FUNCTION_CALL: refuse_function_call(self); break;
    case NY_PG_FLUSH:
    case NY_PG_COPY_DATA: /* What a client may still send after a COPY has failed. */
    case NY_PG_COPY_DONE:
    case NY_PG_COPY_FAIL: break;
    default:
        begin_work(self);
        self->skips_until_sync = !end_work(self, serve_extended(self, type, request, &error), &error);
    }
}

static void continue_copy(ny_pg_conversation *self, const ny_pg_frame *frame) {
    ny_pg_error error;
    begin_work(self);
    bool is_sound = end_work(self, ny_pg_copy_continue(self, frame, &error), &error);
    if (!self->is_simple) self->skips_until_sync = !is_sound;
    else if (!self->inflow) end_batch(self);
}

bool ny_pg_conversation_serve(ny_pg_conversation *self, const ny_pg_frame *frame, ny_pg_error *error) {
    ny_pg_request request;
    if (!ny_pg_request_decode(frame, &request, error)) return false;
    error->state = NULL;
    if (frame->type == NY_PG_TERMINATE) return false;
    if (self->inflow) {
        continue_copy(self, frame);
        return send_output(self);
    }
    self->is_simple = frame->type == NY_PG_QUERY;
    answer_earlier_describe(self, frame->type, &request);
    if (frame->type == NY_PG_SYNC) self->skips_until_sync = false;
    self->is_last = frame->next_type == NY_PG_SYNC;
    if (!self->skips_until_sync) dispatch(self, frame->type, &request);
    bool is_awaited = frame->type == NY_PG_SYNC || frame->type == NY_PG_FLUSH || frame->type == NY_PG_QUERY;
    return is_awaited || self->output.size >= SEND_BYTES ? send_output(self) : !self->is_broken;
}
