/* A server's connection: moving its bytes, and deciding when it has had its time. */
#include "base/hash.h"
#include "os/burst.h"
#include "rpc/allowance.h"
#include "rpc/sealed.h"
#include "rpc/server_state.h"
#include "runtime/log.h"

enum {
    READS_PER_TURN = 8,
    GATHERED_BYTES_USUAL = 8 << 10,
    GATHERED_BYTES_MAX = 32 << 10,
    BACKLOG_BYTES_MAX = 1 << 20, /* A client that is this far behind with its replies is not read from. */
    SCARCE_PATIENCE_MS = 2000,   /* The time for a frame when memory is short. */
    SWEEP_MS_MAX = 500,
    CLOSING_SWEEP_MS = 10,
    PACKET_TIMEOUT_MS = 120000, /* Longer than a sender keeps a connection that it does not use. */
    WARNING_EVERY_MS = 10000,
};

void ny_connection_release(ny_connection *self) {
    if (!ny_refs_drop(&self->refs)) return;
    ny_mutex_destroy(&self->mutex);
    free(self);
}

static void uncount_login(ny_connection *self) {
    if (self->is_counted_as_login) self->loop->server->secure_login_count--;
    self->is_counted_as_login = false;
}

static void destroy_intake(ny_connection *self) {
    uncount_login(self);
    ny_intake_destroy(&self->intake);
}

/* Drops the loop's reference. */
static void close_connection(ny_connection *self, ny_log_level level, const char *reason) {
    ny_log(level, "closing the connection from %s: %s", ny_address_format(&self->remote).text, reason);
    ny_mutex_lock(&self->mutex);
    self->lost = true;
    ny_socket_close(self->socket);
    self->socket = NULL;
    ny_outbox_clear(&self->outbox);
    ny_mutex_unlock(&self->mutex);
    if (!self->is_on_pool) destroy_intake(self);
    ny_buffer_free(&self->early_input);
    LIST_REMOVE(self, link);
    self->loop->server->connection_count--;
    ny_connection_release(self);
}

static void update_watch(ny_connection *self) {
    ny_mutex_lock(&self->mutex);
    size_t backlog_bytes = self->outbox.held_bytes;
    ny_mutex_unlock(&self->mutex);
    ny_socket_watch(self->socket, (backlog_bytes < BACKLOG_BYTES_MAX && !self->is_on_pool ? NY_SOCKET_READABLE : 0u) |
                                      (backlog_bytes > 0 ? NY_SOCKET_WRITABLE : 0u));
}

static void after_short_send(void *context) {
    ny_connection *self = context;
    if (!self->socket) {
        ny_connection_release(self);
        return;
    }
    NY_ASSERT(!ny_refs_drop(&self->refs)); /* The loop still has its own. */
    if (self->lost) close_connection(self, NY_LOG_DEBUG, "a reply could not be sent");
    else update_watch(self);
}

void ny_connection_send(ny_connection *self, const ny_slice *parts, size_t count) {
    ny_status status;
    ny_mutex_lock(&self->mutex);
    bool had_backlog = self->outbox.held_bytes > 0;
    ny_code code = self->lost ? NY_OK : ny_outbox_send(&self->outbox, self->socket, parts, count, &status);
    if (code != NY_OK) self->lost = true;
    bool needs_loop = code != NY_OK || (!had_backlog && self->outbox.held_bytes > 0);
    ny_mutex_unlock(&self->mutex);
    if (code == NY_SERVICE_UNAVAILABLE)
        ny_log(NY_LOG_WARNING, "giving up on %s: %s", ny_address_format(&self->remote).text, status.message);
    if (!needs_loop) return;
    ny_refs_take(&self->refs);
    ny_queue_post(self->loop->queue, after_short_send, self);
}

static void send_and_free(ny_connection *self, ny_buffer *bytes) {
    ny_slice part = ny_buffer_slice(bytes);
    if (part.size > 0) ny_connection_send(self, &part, 1);
    ny_buffer_free(bytes);
}

static void send_gathered(ny_connection *self) {
    ny_mutex_lock(&self->mutex);
    ny_buffer replies = self->gathered;
    self->gathered = (ny_buffer){0};
    ny_mutex_unlock(&self->mutex);
    send_and_free(self, &replies);
}

static void after_burst(void *context) {
    ny_connection *self = context;
    ny_rpc_server *server = self->port->server;
    send_gathered(self);
    ny_connection_release(self);
    ny_rpc_server_uncount_call(server);
}

/* A write to a socket, and the waking of its reader, cost as much as a small call. */
void ny_connection_reply(ny_connection *self, const ny_slice *parts, size_t count) {
    bool gathers = ny_burst_has_room(), is_first = false;
    if (gathers) {
        size_t bytes = 0;
        for (size_t i = 0; i < count; i++) bytes += parts[i].size;
        ny_mutex_lock(&self->mutex);
        gathers = bytes > 0 && self->gathered.size + bytes <= GATHERED_BYTES_MAX;
        is_first = gathers && self->gathered.size == 0;
        if (gathers)
            (void)ny_buffer_reserve(&self->gathered, is_first ? NY_MAX(bytes, (size_t)GATHERED_BYTES_USUAL) : bytes);
        for (size_t i = 0; gathers && i < count; i++) ny_put_bytes(&self->gathered, parts[i].data, parts[i].size);
        ny_mutex_unlock(&self->mutex);
    }
    if (!gathers) ny_connection_send(self, parts, count);
    if (!is_first) return;
    ny_refs_take(&self->refs);
    ny_rpc_server_count_call(self->port->server);
    ny_burst_put_off(after_burst, self);
}

static void say_farewell(ny_connection *self, ny_rpc_error error, const char *reason) {
    send_gathered(self);
    ny_buffer out = {0};
    ny_intake_put_farewell(&self->intake, error, reason, &out);
    send_and_free(self, &out);
}

/* Requests that came together are handled in a burst. */
static ny_code take_input(void *context, ny_slice input, ny_status *status) {
    ny_connection *self = context;
    uint64_t now_micros = ny_os_monotonic_micros(self->loop->server->os);
    bool is_burst = false;
    ny_code code = NY_OK;
    while (code == NY_OK && input.size > 0 && !self->intake.slow_step.header) {
        if (!ny_inbox_is_amid_frame(&self->intake.inbox)) self->frame_started_micros = now_micros;
        ny_inbound_request request;
        ny_buffer out = {0};
        code = ny_intake_feed(&self->intake, &input, &request, &out, status);
        if (out.size > 0) send_gathered(self);
        send_and_free(self, &out);
        if (code != NY_OK || !request.header) continue;
        if (input.size > 0 && !is_burst) ny_burst_begin();
        is_burst |= input.size > 0;
        code = ny_call_start(self, &request, status);
        if (code != NY_OK) say_farewell(self, NY_RPC_FATAL_INVALID_HEADER, status->message);
    }
    if (is_burst) ny_burst_end();
    if (code == NY_OK) ny_put_bytes(&self->early_input, input.data, input.size);
    return code;
}

static ny_inbox_window scratch_of(const ny_connection *self) {
    size_t size = self->intake.carries_packets ? NY_RPC_PACKET_SCRATCH_BYTES : NY_RPC_SCRATCH_BYTES;
    return (ny_inbox_window){self->loop->scratch, size};
}

static ny_code take_sealed(ny_connection *self, ny_slice sealed, ny_status *status) {
    ny_sealed_reader reader = {self->outbox.cipher, &self->mutex, &self->intake.inbox,
                               scratch_of(self),    take_input,   self};
    return ny_sealed_read(&reader, sealed, status);
}

/* Goes on only amid a frame, and not for long, so that the loop's other connections have their turn. */
static ny_code receive(ny_connection *self, ny_status *status) {
    ny_inbox *inbox = &self->intake.inbox;
    bool is_sealed = self->outbox.cipher != NULL;
    for (unsigned i = 0; i < READS_PER_TURN; i++) {
        ny_inbox_window window = is_sealed ? (ny_inbox_window){self->loop->sealed_scratch, NY_SEALED_BATCH_BYTES}
                                           : ny_inbox_next_window(inbox, scratch_of(self));
        size_t received = 0;
        ny_code code = ny_socket_receive(self->socket, window.data, window.size, &received, status);
        ny_slice input = {window.data, received};
        if (code == NY_OK) code = is_sealed ? take_sealed(self, input, status) : take_input(self, input, status);
        if (code != NY_OK) return code;
        if (received < window.size || inbox->size - inbox->received < NY_RPC_SCRATCH_BYTES / 4) break;
    }
    return NY_OK;
}

static ny_code flush(ny_connection *self, ny_status *status) {
    ny_mutex_lock(&self->mutex);
    ny_code code = ny_outbox_flush(&self->outbox, self->socket, status);
    self->active_micros = ny_os_monotonic_micros(self->loop->server->os);
    ny_mutex_unlock(&self->mutex);
    return code;
}

/* Clients that are refused keep trying. */
static ny_log_level level_of_refusal(ny_connection *self, const char *reason) {
    ny_rpc_loop *loop = self->loop;
    uint64_t now_micros = ny_os_monotonic_micros(loop->server->os);
    uint64_t hash = ny_checksum(ny_slice_of(reason), ny_hash(ny_slice_of(self->remote.host)));
    if (hash == loop->refusal_hash && now_micros < loop->warn_of_refusal_micros) return NY_LOG_DEBUG;
    loop->refusal_hash = hash;
    loop->warn_of_refusal_micros = now_micros + (uint64_t)WARNING_EVERY_MS * 1000;
    return NY_LOG_WARNING;
}

static ny_log_level level_of_failure(ny_connection *self, const ny_status *status) {
    if (status->code == NY_NETWORK_ERROR) return NY_LOG_DEBUG;
    if (self->intake.login.security && !self->intake.carries_packets) return level_of_refusal(self, status->message);
    if (!self->intake.carries_packets) return NY_LOG_WARNING;
    uint64_t now_micros = ny_os_monotonic_micros(self->loop->server->os);
    if (now_micros < self->loop->warn_of_packets_micros) return NY_LOG_DEBUG;
    self->loop->warn_of_packets_micros = now_micros + (uint64_t)WARNING_EVERY_MS * 1000;
    return NY_LOG_WARNING;
}

typedef struct {
    ny_connection *connection;
    ny_buffer out;
    ny_code code;
    ny_status status;
} slow_step;

static void go_on(ny_connection *self, ny_code code, ny_status *status);

/* The step may have been the end of the handshake. Then its answer is the last in clear, and what came early is not. */
static ny_code resume_login(ny_connection *self, slow_step *step) {
    send_and_free(self, &step->out);
    if (step->code != NY_OK) return step->code;
    ny_tls *cipher = ny_login_cipher(&self->intake.login);
    bool is_sealed = cipher != self->outbox.cipher;
    ny_mutex_lock(&self->mutex);
    self->outbox.cipher = cipher;
    ny_mutex_unlock(&self->mutex);
    ny_buffer early = self->early_input;
    self->early_input = (ny_buffer){0};
    ny_slice input = ny_buffer_slice(&early);
    ny_code code = is_sealed ? take_sealed(self, input, &step->status) : take_input(self, input, &step->status);
    ny_buffer_free(&early);
    return code;
}

static void after_slow_step(void *context) {
    slow_step *step = context;
    ny_connection *self = step->connection;
    self->is_on_pool = false;
    if (self->socket) {
        NY_ASSERT(!ny_refs_drop(&self->refs)); /* The loop still has its own. */
        go_on(self, resume_login(self, step), &step->status);
    } else {
        destroy_intake(self);
        ny_connection_release(self);
    }
    ny_buffer_free(&step->out);
    free(step);
}

static void take_slow_step(void *context) {
    slow_step *step = context;
    ny_connection *self = step->connection;
    step->code = self->lost ? ny_fail(&step->status, NY_NETWORK_ERROR, "it is lost")
                            : ny_intake_take_step(&self->intake, &step->out, &step->status);
    ny_queue_post(self->loop->queue, after_slow_step, step);
}

static void post_slow_step(ny_connection *self) {
    ny_rpc_server *server = self->loop->server;
    bool may_wait = ny_login_cost_of_serving(&self->intake.login) == NY_STEP_MAY_WAIT;
    slow_step *step = NY_NEW(slow_step);
    step->connection = self;
    self->is_on_pool = true;
    ny_refs_take(&self->refs);
    ny_pool_post(may_wait ? server->waiting_logins : server->computing_logins, take_slow_step, step);
}

static void go_on(ny_connection *self, ny_code code, ny_status *status) {
    if (code != NY_OK) {
        close_connection(self, level_of_failure(self, status), status->message);
        return;
    }
    if (!self->is_on_pool && self->intake.login.step == NY_LOGIN_DONE) uncount_login(self);
    if (!self->is_on_pool && self->intake.slow_step.header) post_slow_step(self);
    update_watch(self);
}

static void on_events(void *context, unsigned events) {
    ny_connection *self = context;
    ny_status status;
    ny_code code = NY_OK;
    if (events & NY_SOCKET_BROKEN) code = ny_fail(&status, NY_NETWORK_ERROR, "it was reset");
    if (code == NY_OK && events & NY_SOCKET_WRITABLE) code = flush(self, &status);
    if (code == NY_OK && events & NY_SOCKET_READABLE && !self->is_on_pool) code = receive(self, &status);
    go_on(self, code, &status);
}

static void schedule_sweep(ny_rpc_loop *loop) {
    const ny_rpc_server_options *options = &loop->server->options;
    uint64_t shortest_ms = NY_MIN(options->negotiation_timeout_ms, options->idle_timeout_ms);
    ny_timer_start(loop->sweep, loop->close_by_micros ? CLOSING_SWEEP_MS : NY_MIN(shortest_ms / 4, SWEEP_MS_MAX));
}

static void adopt(void *context) {
    ny_connection *self = context;
    ny_status status;
    if (LIST_EMPTY(&self->loop->connections)) schedule_sweep(self->loop);
    LIST_INSERT_HEAD(&self->loop->connections, self, link);
    if (ny_socket_attach(self->socket, self->loop->queue, on_events, self, &status) == NY_OK) update_watch(self);
    else close_connection(self, NY_LOG_WARNING, status.message);
}

void ny_connection_open(ny_rpc_port *port, ny_rpc_loop *loop, ny_socket *socket) {
    ny_rpc_server *server = port->server;
    ny_connection *self = ny_alloc(sizeof *self);
    uint64_t now_micros = ny_os_monotonic_micros(server->os);
    *self = (ny_connection){.refs = 1,
                            .port = port,
                            .loop = loop,
                            .local = ny_socket_local_address(socket),
                            .remote = ny_socket_remote_address(socket),
                            .opened_micros = now_micros,
                            .highest_call_id = -1,
                            .socket = socket,
                            .outbox = {.os = server->os, .budget = &server->outbound},
                            .active_micros = now_micros};
    ny_mutex_init(&self->mutex);
    ny_intake_init(&self->intake, server->options.frame_bytes_max, &server->inbound);
    ny_security *security = server->options.security;
    if (security && ny_security_is_on(security)) {
        ny_intake_secure(&self->intake, security, self->remote.host,
                         ny_connection_is_local(&self->local, &self->remote));
        self->is_counted_as_login = true;
        server->secure_login_count++;
    }
    self->intake.request_bytes_max = server->options.request_bytes_max;
    self->intake.sink = server->options.packets;
    self->intake.packet_budget = &server->packets;
    server->connection_count++;
    ny_count(&server->accepted_count, 1);
    ny_queue_post(loop->queue, adopt, self);
}

static void expel(ny_connection *self, const char *reason) {
    say_farewell(self, NY_RPC_FATAL_UNKNOWN, reason);
    close_connection(self, NY_LOG_WARNING, reason);
}

static void sweep_packets(ny_connection *self, uint64_t now_micros) {
    uint64_t limit_ms = PACKET_TIMEOUT_MS;
    if (ny_inbox_is_amid_frame(&self->intake.inbox) && ny_allowance_is_scarce(&self->loop->server->packets))
        limit_ms /= 8;
    if ((now_micros - self->frame_started_micros) / 1000 > limit_ms)
        close_connection(self, NY_LOG_DEBUG, "no packet comes");
}

static void sweep_slow_step(ny_connection *self, uint64_t now_micros) {
    if (self->loop->close_by_micros) close_connection(self, NY_LOG_DEBUG, "the server is stopping");
    else if ((now_micros - self->opened_micros) / 1000 > self->loop->server->options.negotiation_timeout_ms)
        close_connection(self, NY_LOG_WARNING, "this server took too long over its login");
}

static void sweep(ny_connection *self, uint64_t now_micros) {
    ny_rpc_server *server = self->loop->server;
    ny_mutex_lock(&self->mutex);
    bool has_backlog = self->outbox.held_bytes > 0;
    uint64_t stalled_ms = ny_outbox_stalled_micros(&self->outbox, now_micros) / 1000;
    uint64_t idle_ms = self->call_count > 0 ? 0 : (now_micros - NY_MIN(now_micros, self->active_micros)) / 1000;
    ny_mutex_unlock(&self->mutex);
    bool amid_frame = ny_inbox_is_amid_frame(&self->intake.inbox), logged_in = self->intake.login.step == NY_LOGIN_DONE;
    uint64_t frame_ms = amid_frame ? (now_micros - self->frame_started_micros) / 1000 : 0;
    uint64_t timeout_ms = server->options.idle_timeout_ms;

    if (self->loop->close_by_micros && (!has_backlog || now_micros > self->loop->close_by_micros))
        close_connection(self, NY_LOG_DEBUG, "the server is stopping");
    else if (self->intake.carries_packets) sweep_packets(self, now_micros);
    else if (!logged_in && (now_micros - self->opened_micros) / 1000 > server->options.negotiation_timeout_ms)
        expel(self, "the negotiation took too long");
    else if (stalled_ms > timeout_ms || (stalled_ms > SCARCE_PATIENCE_MS && ny_allowance_is_scarce(&server->outbound)))
        close_connection(self, NY_LOG_WARNING, "it does not read its replies");
    else if (frame_ms > timeout_ms) expel(self, "a frame took too long to arrive");
    else if (logged_in && !amid_frame && !has_backlog && idle_ms > timeout_ms)
        close_connection(self, NY_LOG_DEBUG, "it is idle");
    else if (frame_ms > SCARCE_PATIENCE_MS && ny_allowance_is_scarce(&server->inbound))
        ny_inbox_drop_frame(&self->intake.inbox);
}

void ny_connections_sweep(void *context) {
    ny_rpc_loop *loop = context;
    uint64_t now_micros = ny_os_monotonic_micros(loop->server->os);
    for (ny_connection *next = LIST_FIRST(&loop->connections); next;) {
        ny_connection *connection = next;
        next = LIST_NEXT(connection, link);
        if (connection->is_on_pool) sweep_slow_step(connection, now_micros);
        else sweep(connection, now_micros);
    }
    if (!LIST_EMPTY(&loop->connections)) {
        schedule_sweep(loop);
    } else if (loop->close_by_micros) {
        loop->close_by_micros = 0; /* A firing that is still due must not set the event again. */
        ny_event_set(&loop->closed);
    }
}
