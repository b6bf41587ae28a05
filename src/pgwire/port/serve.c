/* A connection's thread: from the greeting through TLS and the login to the conversation. */
#include "auth/authority.h"
#include "base/ascii.h"
#include "pgwire/port/port.h"
#include "runtime/log.h"

enum {
    GREETING_BYTES_MAX = 10000,
    PROOF_BYTES_MAX = NY_KERBEROS_TOKEN_BYTES_MAX,
    SMALL_BYTES = 256 << 10, /* A message of up to this is never refused for memory. */
    RECORD_HEADER_BYTES = 5,
};

/* The functions that return false end the connection, and tell the client unless error->state is NULL. */
static bool end_silently(ny_pg_error *error) {
    error->state = NULL;
    return false;
}

static bool send_and_free(ny_pg_link *self, ny_buffer *bytes, ny_pg_error *error) {
    bool is_sent = ny_pg_link_send(self, ny_buffer_slice(bytes));
    ny_buffer_free(bytes);
    return is_sent || end_silently(error);
}

static void drop_front(ny_buffer *buffer, size_t size) {
    if (size) memmove(buffer->data, buffer->data + size, buffer->size - size);
    buffer->size -= size;
    if (buffer->size == 0) ny_buffer_free(buffer);
}

static bool offers_tls(const ny_pgwire *port) {
    ny_security *security = port->server->security;
    return port->given.certificate ||
           (ny_security_is_on(security) && ny_security_settings_of(security)->encryption != NY_DISABLED);
}

/* Bytes that came before the answer were not encrypted, and may be anybody's. */
static bool answer_encryption_request(ny_pg_link *self, bool has_more_input, ny_pg_error *error) {
    bool is_for_tls = self->greeting.kind == NY_PG_ASKS_FOR_TLS;
    bool *has_declined = is_for_tls ? &self->has_declined_tls : &self->has_declined_gss;
    if (self->tls || *has_declined || has_more_input)
        return ny_pg_fail(error, NY_PG_PROTOCOL_VIOLATION, "a request for encryption must come once, and alone");
    *has_declined = !is_for_tls || !offers_tls(self->port);
    if (!ny_pg_link_send_raw(self, ny_slice_of(*has_declined ? "N" : "S"))) return end_silently(error);
    if (*has_declined) return true;
    self->stage = NY_PG_HANDSHAKE;
    if (ny_pg_tls_create(self->port->server->security, &self->port->given, &self->tls, &error->status) == NY_OK)
        return true;
    ny_log(NY_LOG_WARNING, "the SQL port has no TLS: %s", error->status.message);
    return end_silently(error);
}

/* Says that it speaks 3.0, and none of the extensions that were asked for. */
static void put_negotiation(ny_buffer *out, const ny_pg_greeting *greeting) {
    enum { VERSION_3_0 = 3 << 16 };
    ny_buffer names = {0};
    uint32_t count = 0;
    for (ny_reader reader = {.rest = greeting->parameters}; !reader.failed; (void)ny_pg_read_text(&reader)) {
        const char *name = ny_pg_read_text(&reader);
        if (!ny_text_starts_with(ny_slice_of(name), "_pq_.")) continue;
        ny_pg_put_text(&names, name);
        count++;
    }
    if (count || greeting->minor_version) {
        size_t start = ny_pg_begin(out, NY_PG_NEGOTIATE_VERSION);
        ny_pg_put_u32(out, VERSION_3_0);
        ny_pg_put_u32(out, count);
        ny_put_bytes(out, names.data, names.size);
        ny_pg_end(out, start);
    }
    ny_buffer_free(&names);
}

static bool finish_login_step(ny_pg_link *self, bool is_sound, ny_buffer *reply, ny_pg_error *error) {
    bool is_admitted = is_sound && self->login.step == NY_PG_ADMITTED;
    if (!is_sound || (is_admitted && !ny_pg_port_admit_session(self, error))) {
        ny_log(is_sound ? NY_LOG_WARNING : NY_LOG_INFO, "the SQL port has refused %s: %s", self->peer.host,
               error->status.message);
        ny_buffer_free(reply);
        return false;
    }
    self->stage = is_admitted ? NY_PG_OPENING : NY_PG_PROVING;
    return send_and_free(self, reply, error);
}

static bool serve_greeting(ny_pg_link *self, ny_slice body, bool has_more_input, ny_pg_error *error) {
    self->greeting_bytes.size = 0;
    ny_put_bytes(&self->greeting_bytes, body.data, body.size);
    if (!ny_pg_greeting_decode(ny_buffer_slice(&self->greeting_bytes), &self->greeting, error)) return false;
    if (self->greeting.kind == NY_PG_CANCELS) {
        ny_pg_port_cancel(self->port, self->greeting.process, self->greeting.secret);
        return end_silently(error);
    }
    if (self->greeting.kind != NY_PG_STARTS) return answer_encryption_request(self, has_more_input, error);
    self->login = (ny_pg_login){.security = self->port->server->security,
                                .peer_host = self->peer.host,
                                .tls = self->tls,
                                .greeting = &self->greeting};
    ny_buffer reply = {0};
    put_negotiation(&reply, &self->greeting);
    return finish_login_step(self, ny_pg_login_begin(&self->login, &reply, error), &reply, error);
}

static bool serve_proof(ny_pg_link *self, const ny_pg_frame *frame, ny_pg_error *error) {
    ny_buffer reply = {0};
    if (frame->type == NY_PG_TERMINATE) return end_silently(error);
    bool is_sound = ny_pg_login_continue(&self->login, frame, &reply, error);
    if (frame->body.size) explicit_bzero((void *)frame->body.data, frame->body.size);
    return finish_login_step(self, is_sound, &reply, error);
}

/* A record at a time, since the client's first message may follow its last flight at once. */
static bool shake_hands(ny_pg_link *self, ny_slice *sealed, ny_pg_error *error) {
    while (!ny_tls_is_established(self->tls) && sealed->size >= RECORD_HEADER_BYTES) {
        size_t size = RECORD_HEADER_BYTES + ny_pg_read_u16(&(ny_reader){.rest = ny_text_after(*sealed, 3)});
        if (size > sealed->size) break;
        self->outgoing.size = 0;
        ny_code code = ny_tls_handshake(self->tls, (ny_slice){sealed->data, size}, &self->outgoing, &error->status);
        if (code != NY_OK)
            ny_log(NY_LOG_INFO, "the SQL port has refused %s: %s", self->peer.host, error->status.message);
        if (!ny_pg_link_send_raw(self, ny_buffer_slice(&self->outgoing)) || code != NY_OK) return end_silently(error);
        *sealed = ny_text_after(*sealed, size);
    }
    if (ny_tls_is_established(self->tls)) self->stage = NY_PG_GREETING;
    return true;
}

/* What was opened before a failure is authentic, and the usual failure is the client's goodbye. */
static bool unseal(ny_pg_link *self, ny_pg_error *error) {
    ny_slice sealed = ny_buffer_slice(&self->sealed);
    if (self->stage == NY_PG_HANDSHAKE && !shake_hands(self, &sealed, error)) return false;
    ny_code code = NY_OK;
    for (size_t opened = NY_TLS_RECORD_BYTES;
         self->stage != NY_PG_HANDSHAKE && code == NY_OK && opened == NY_TLS_RECORD_BYTES;) {
        uint8_t *room = ny_buffer_reserve(&self->input, NY_TLS_RECORD_BYTES);
        code = ny_tls_open(self->tls, &sealed, room, NY_TLS_RECORD_BYTES, &opened, &error->status);
        self->input.size += opened;
    }
    drop_front(&self->sealed, self->sealed.size - sealed.size);
    self->has_closed_tls = code != NY_OK;
    return true;
}

static void let_go_of_message(ny_pg_link *self) {
    ny_budget_release(&self->port->budget, self->held_bytes);
    self->held_bytes = 0;
}

static bool hold_message(ny_pg_link *self, size_t size, ny_pg_error *error) {
    if (size <= SMALL_BYTES || self->held_bytes) return true;
    if (ny_budget_admit(&self->port->budget, size, &error->status) != NY_OK) {
        ny_pg_classify(error, NY_PG_OUT_OF_MEMORY);
        return false;
    }
    self->held_bytes = size;
    return true;
}

static bool serve_frame(ny_pg_link *self, const ny_pg_frame *frame, bool has_more_input, ny_pg_error *error) {
    if (self->stage == NY_PG_GREETING) return serve_greeting(self, frame->body, has_more_input, error);
    if (self->stage == NY_PG_PROVING) return serve_proof(self, frame, error);
    ny_pg_link_limit_idleness(self, 0, (ny_pg_cause){0});
    self->has_idle_limit = false;
    return !ny_pg_link_is_doomed(self, error) && ny_pg_conversation_serve(self->conversation, frame, error);
}

static bool serve_input(ny_pg_link *self, ny_pg_error *error) {
    ny_slice rest = ny_buffer_slice(&self->input);
    bool goes_on = true;
    while (goes_on && self->stage != NY_PG_HANDSHAKE && self->stage != NY_PG_OPENING) {
        size_t size_max = self->stage == NY_PG_GREETING  ? GREETING_BYTES_MAX
                          : self->stage == NY_PG_PROVING ? PROOF_BYTES_MAX
                                                         : self->port->message_bytes_max;
        ny_pg_frame frame;
        goes_on = ny_pg_frame_peek(rest, self->stage != NY_PG_GREETING, size_max, &frame, error) &&
                  hold_message(self, frame.size, error);
        if (!goes_on || !frame.is_whole) break;
        rest = ny_text_after(rest, frame.size);
        goes_on = serve_frame(self, &frame, rest.size > 0, error);
        let_go_of_message(self);
    }
    drop_front(&self->input, self->input.size - rest.size);
    return goes_on;
}

static bool open_conversation(ny_pg_link *self, ny_pg_error *error) {
    ny_pg_conversation_options options = {.link = self,
                                          .service = self->port->service,
                                          .budget = &self->port->budget,
                                          .identity = &self->login.identity,
                                          .process = self->process,
                                          .secret = self->secret};
    self->conversation = ny_pg_conversation_open(&options, &self->greeting, error);
    self->stage = NY_PG_CONVERSING;
    return self->conversation != NULL;
}

/* The time runs from the last whole message, so sending a byte now and then gains nothing. */
static bool await_client(ny_pg_link *self, ny_pg_error *error) {
    if (self->stage != NY_PG_CONVERSING) return true;
    if (!ny_pg_conversation_flush(self->conversation)) return end_silently(error);
    ny_buffer_free(&self->outgoing);
    const ny_flags *flags = self->port->flags;
    bool is_holding = self->held_bytes || ny_pg_conversation_is_holding(self->conversation);
    if (self->has_idle_limit && is_holding == self->was_holding) return true;
    self->has_idle_limit = true;
    self->was_holding = is_holding;
    ny_pg_cause stalled = {NY_PG_IDLE_IN_TRANSACTION, "a transaction, a cursor or a message was left unfinished for "
                                                      "--sql_stall_timeout_sec"};
    ny_pg_cause idle = {NY_PG_IDLE_TOO_LONG, "the connection was idle for --sql_idle_timeout_sec"};
    int64_t limit_sec = is_holding ? flags->sql_stall_timeout_sec : flags->sql_idle_timeout_sec;
    ny_pg_link_limit_idleness(self, (uint64_t)limit_sec * 1000, is_holding ? stalled : idle);
    return true;
}

static void finish(ny_pg_link *self, ny_pg_error *error) {
    if (!error->state && ny_pg_link_is_doomed(self, error))
        ny_log(NY_LOG_DEBUG, "the SQL port has ended a connection from %s: %s", self->peer.host, error->status.message);
    if (self->conversation) (void)ny_pg_conversation_flush(self->conversation);
    ny_pg_conversation_close(self->conversation);
    ny_pg_port_end_session(self);
    if (error->state && self->stage != NY_PG_HANDSHAKE) {
        ny_buffer farewell = {0};
        ny_pg_put_error(&farewell, error, true);
        (void)send_and_free(self, &farewell, error);
    }
    let_go_of_message(self);
    ny_tls_free(self->tls);
    ny_secret_free(&self->input);
    ny_buffer_free(&self->sealed);
    ny_buffer_free(&self->outgoing);
    ny_buffer_free(&self->greeting_bytes);
    ny_pg_link_release(self);
}

void ny_pg_link_serve(void *context) {
    ny_pg_link *self = context;
    ny_pg_error error = {0};
    bool goes_on = self->stage != NY_PG_OPENING ||
                   (open_conversation(self, &error) && serve_input(self, &error) && await_client(self, &error));
    while (goes_on) {
        ny_pg_turn turn = self->has_closed_tls ? NY_PG_IS_OVER
                                               : ny_pg_link_take_input(self, self->tls ? &self->sealed : &self->input);
        if (turn == NY_PG_IS_IDLE) return;
        error.state = NULL;
        goes_on = turn == NY_PG_HAS_INPUT && (!self->tls || unseal(self, &error)) && serve_input(self, &error) &&
                  await_client(self, &error);
        if (goes_on && self->stage == NY_PG_OPENING) {
            ny_pool_post(self->port->sessions, ny_pg_link_serve, self);
            return;
        }
    }
    finish(self, &error);
}
