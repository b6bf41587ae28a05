#include "rpc/greeting.h"

#include "rpc/outbox.h"
#include "rpc/reply.h"
#include "rpc/sealed.h"

enum { FRAME_BYTES_MAX = 256 << 10, READ_BYTES = 8 << 10 };

struct ny_greeting {
    ny_greeting_options options;
    ny_login login;
    ny_inbox inbox;
    ny_outbox outbox;
    ny_greeting_result result;
    bool is_on_pool, is_broken;
    atomic_bool is_abandoned;

    /* The step that is due. */
    ny_rpc_reply *reply;
    ny_slice message;
    ny_buffer out;
};

static void destroy(ny_greeting *self) {
    ny_login_destroy(&self->login);
    ny_inbox_clear(&self->inbox);
    ny_outbox_clear(&self->outbox);
    ny_rpc_reply_free(self->reply);
    ny_buffer_free(&self->out);
    free(self);
}

void ny_greeting_abandon(ny_greeting *self) {
    if (self && self->is_on_pool) self->is_abandoned = true;
    else if (self) destroy(self);
}

static void finish(ny_greeting *self, ny_code code) {
    ny_greeting_options options = self->options;
    ny_greeting_result result = self->result;
    result.status.code = code;
    result.how = self->login.way;
    result.cipher = code == NY_OK ? ny_login_cipher(&self->login) : NULL;
    if (result.cipher) self->login.tls = NULL;
    destroy(self);
    options.done(options.context, &result);
}

static ny_code take_frame(ny_greeting *self, ny_buffer frame, ny_status *status) {
    self->reply = NY_NEW(ny_rpc_reply);
    self->reply->frame = frame;
    ny_reply_envelope envelope;
    if (ny_reply_open(self->reply, &envelope, status) != NY_OK) return status->code;
    self->message = envelope.message;
    if (envelope.call_id < 0 && envelope.is_error) {
        self->result.error = self->reply->error;
        *status = self->reply->status;
        return status->code;
    }
    if (envelope.call_id == NY_CALL_ID_NEGOTIATION && self->login.step != NY_LOGIN_DONE) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "a reply to call %d came before the login", envelope.call_id);
}

/* The sides take turns, so a second frame can only be the server's last words. */
static ny_code take_input(void *context, ny_slice input, ny_status *status) {
    ny_greeting *self = context;
    while (input.size > 0) {
        ny_inbound_frame frame;
        bool complete = false;
        if (ny_inbox_feed(&self->inbox, &input, &frame, &complete, status) != NY_OK) return status->code;
        if (!complete) break;
        bool is_out_of_turn = self->reply != NULL;
        ny_rpc_reply_free(self->reply);
        if (take_frame(self, frame.bytes, status) != NY_OK) return status->code;
        if (is_out_of_turn) return ny_fail(status, NY_INVALID_ARGUMENT, "two steps of the login came at once");
    }
    /* Else bytes that came in clear could begin a frame that is taken for an encrypted one. */
    if (self->reply && ny_inbox_is_amid_frame(&self->inbox))
        return ny_fail(status, NY_INVALID_ARGUMENT, "bytes follow a step of the login");
    return NY_OK;
}

/* Up to the next step. */
static ny_code receive(ny_greeting *self, ny_status *status) {
    uint8_t wire[READ_BYTES], plain[READ_BYTES];
    ny_sealed_reader reader = {ny_login_cipher(&self->login), NULL,       &self->inbox,
                               {plain, sizeof plain},         take_input, self};
    ny_slice input = {wire, sizeof wire};
    ny_code code = NY_OK;
    while (code == NY_OK && input.size > 0 && !self->reply) {
        code = ny_socket_receive(self->options.socket, wire, sizeof wire, &input.size, status);
        if (code == NY_OK) code = reader.tls ? ny_sealed_read(&reader, input, status) : take_input(self, input, status);
    }
    return code == NY_OK && self->is_broken ? ny_fail(status, NY_NETWORK_ERROR, "the connection broke") : code;
}

static ny_code send_output(ny_greeting *self, ny_socket *socket) {
    ny_slice part = ny_buffer_slice(&self->out);
    ny_code code = ny_outbox_send(&self->outbox, socket, &part, 1, &self->result.status);
    self->out.size = 0;
    return code;
}

static void watch(ny_greeting *self) {
    ny_socket_watch(self->options.socket, self->outbox.held_bytes > 0 ? NY_SOCKET_WRITABLE : NY_SOCKET_READABLE);
}

static void go_on(ny_greeting *self, ny_code code) {
    if (code != NY_OK || (self->login.step == NY_LOGIN_DONE && self->outbox.held_bytes == 0)) finish(self, code);
    else watch(self);
}

static void take_step(ny_greeting *self) {
    self->result.status.code = ny_login_continue(&self->login, self->message, &self->out, &self->result.status);
    ny_rpc_reply_free(self->reply);
    self->reply = NULL;
}

static void after_step(void *context) {
    ny_greeting *self = context;
    self->is_on_pool = false;
    if (self->is_abandoned) {
        destroy(self);
        return;
    }
    ny_code code = self->result.status.code;
    if (code == NY_OK && self->is_broken) code = receive(self, &self->result.status);
    go_on(self, code == NY_OK ? send_output(self, self->options.socket) : code);
}

static void take_step_on_pool(void *context) {
    ny_greeting *self = context;
    if (!self->is_abandoned) take_step(self);
    ny_queue_post(self->options.loop, after_step, self);
}

void ny_greeting_take_events(ny_greeting *self, unsigned events) {
    self->is_broken |= (events & NY_SOCKET_BROKEN) != 0;
    if (self->is_on_pool) return;
    ny_status *status = &self->result.status;
    if (events & NY_SOCKET_WRITABLE)
        self->is_broken |= ny_outbox_flush(&self->outbox, self->options.socket, status) != NY_OK;
    ny_code code = self->is_broken || events & NY_SOCKET_READABLE ? receive(self, status) : NY_OK;
    if (code != NY_OK || !self->reply) {
        go_on(self, code);
    } else if (ny_login_continues_quickly(&self->login, self->message)) {
        take_step(self);
        after_step(self);
    } else {
        self->is_on_pool = true;
        ny_socket_watch(self->options.socket, 0);
        ny_pool_post(self->options.pool, take_step_on_pool, self);
    }
}

ny_greeting *ny_greeting_start(const ny_greeting_options *options) {
    ny_greeting *self = NY_NEW(ny_greeting);
    ny_address local = ny_socket_local_address(options->socket), remote = ny_socket_remote_address(options->socket);
    self->options = *options;
    self->login = (ny_login){.security = options->security,
                             .peer_host = self->options.server.host,
                             .is_local = ny_connection_is_local(&local, &remote)};
    self->inbox.frame_bytes_max = FRAME_BYTES_MAX;
    self->outbox.os = options->os;
    ny_login_start(&self->login, &self->out);
    (void)send_output(self, options->socket); /* A failure shows again when the socket is read. */
    watch(self);
    return self;
}
