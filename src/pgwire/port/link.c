/* A connection's socket, and what passes between the loop and the connection's thread. */
#include "base/ascii.h"
#include "pgwire/port/port.h"

enum { READ_BYTES = 64 << 10, ARRIVED_BYTES_MAX = 256 << 10, ABANDONED_MS = 1000 };

uint64_t ny_pg_deadline_in(uint64_t delay_ms) {
    return delay_ms ? ny_os_monotonic_micros(ny_os_real()) + delay_ms * 1000 : 0;
}

/* The functions up to on_events are called with the link's mutex. */

static void schedule(ny_pg_link *self) {
    if (self->is_scheduled) return;
    self->is_scheduled = true;
    ny_pool_post(self->stage >= NY_PG_OPENING ? self->port->sessions : self->port->logins, ny_pg_link_serve, self);
}

static void interrupt(ny_pg_link *self, ny_pg_cause cause) {
    if (!self->working || self->interruption.state) return;
    self->interruption = cause;
    ny_session_interrupt(self->working);
}

static void doom(ny_pg_link *self, ny_pg_cause cause) {
    if (self->doom.state) return;
    self->doom = cause;
    interrupt(self, cause);
    ny_condition_wake_all(&self->changed);
    schedule(self);
}

static void watch(ny_pg_link *self) {
    bool reads = !self->has_hung_up && self->arrived.size < ARRIVED_BYTES_MAX;
    ny_socket_watch(self->socket, (reads ? NY_SOCKET_READABLE : 0u) | (self->awaits_room ? NY_SOCKET_WRITABLE : 0u));
}

/* A client may send its last statements and hang up, so they get a moment to run. */
static void receive(ny_pg_link *self, bool is_broken) {
    uint8_t bytes[READ_BYTES];
    size_t count = 0;
    ny_status status;
    if (is_broken || ny_socket_receive(self->socket, bytes, sizeof bytes, &count, &status) != NY_OK) {
        self->has_hung_up = true;
        self->abandoned_deadline = ny_pg_deadline_in(ABANDONED_MS);
    }
    ny_put_bytes(&self->arrived, bytes, count);
    if (count || self->has_hung_up) schedule(self);
}

static void on_events(void *context, unsigned events) {
    ny_pg_link *self = context;
    ny_mutex_lock(&self->mutex);
    if (events & (NY_SOCKET_READABLE | NY_SOCKET_BROKEN)) receive(self, events & NY_SOCKET_BROKEN);
    if (events & (NY_SOCKET_WRITABLE | NY_SOCKET_BROKEN)) {
        self->awaits_room = false;
        ny_condition_wake_all(&self->changed);
    }
    watch(self);
    ny_mutex_unlock(&self->mutex);
}

static void watch_again(void *context) {
    on_events(context, 0);
}

void ny_pg_link_create(ny_pgwire *port, ny_socket *socket) {
    ny_pg_link *self = NY_NEW(ny_pg_link);
    ny_status status;
    if (ny_socket_attach(socket, port->loop, on_events, self, &status) != NY_OK) {
        ny_socket_close(socket);
        free(self);
        return;
    }
    *self = (ny_pg_link){.port = port, .socket = socket, .peer = ny_socket_remote_address(socket)};
    ny_os_random_bytes(ny_os_real(), &self->secret, sizeof self->secret);
    ny_mutex_init(&self->mutex);
    ny_condition_init(&self->changed, ny_os_real());
    ny_pg_link_limit_idleness(self, (uint64_t)port->flags->sql_login_timeout_sec * 1000,
                              (ny_pg_cause){NY_PG_CANCELLED, "the login took longer than --sql_login_timeout_sec"});
    ny_pg_port_add(self);
    watch_again(self);
}

static bool is_due(uint64_t deadline, uint64_t now) {
    return deadline && deadline <= now;
}

void ny_pg_link_check_time(ny_pg_link *self, uint64_t now) {
    ny_mutex_lock(&self->mutex);
    if (is_due(self->work_deadline, now))
        interrupt(self, (ny_pg_cause){NY_PG_CANCELLED, "the statement took longer than statement_timeout"});
    if (is_due(self->idle_deadline, now)) doom(self, self->idle_cause);
    if (is_due(self->send_deadline, now))
        doom(self, (ny_pg_cause){NY_PG_CONNECTION_FAILURE, "the client took no rows for --sql_stall_timeout_sec"});
    if (is_due(self->abandoned_deadline, now))
        doom(self, (ny_pg_cause){NY_PG_CONNECTION_FAILURE, "the client has gone"});
    ny_mutex_unlock(&self->mutex);
}

void ny_pg_link_doom(ny_pg_link *self, ny_pg_cause cause) {
    ny_mutex_lock(&self->mutex);
    doom(self, cause);
    ny_mutex_unlock(&self->mutex);
}

void ny_pg_link_cancel(ny_pg_link *self) {
    ny_mutex_lock(&self->mutex);
    interrupt(self, (ny_pg_cause){NY_PG_CANCELLED, "the statement was cancelled"});
    ny_mutex_unlock(&self->mutex);
}

static bool tell(ny_pg_cause cause, ny_pg_error *error) {
    return cause.state && !ny_pg_fail(error, cause.state, "%s", cause.message);
}

bool ny_pg_link_is_doomed(ny_pg_link *self, ny_pg_error *why) {
    ny_mutex_lock(&self->mutex);
    ny_pg_cause cause = self->doom;
    ny_mutex_unlock(&self->mutex);
    return tell(cause, why);
}

void ny_pg_link_limit_idleness(ny_pg_link *self, uint64_t limit_ms, ny_pg_cause cause) {
    ny_mutex_lock(&self->mutex);
    self->idle_deadline = ny_pg_deadline_in(limit_ms);
    self->idle_cause = cause;
    ny_mutex_unlock(&self->mutex);
}

void ny_pg_link_begin_work(ny_pg_link *self, ny_session *session, uint64_t timeout_ms) {
    ny_mutex_lock(&self->mutex);
    self->working = session;
    self->work_deadline = ny_pg_deadline_in(timeout_ms);
    if (self->doom.state) interrupt(self, self->doom);
    ny_mutex_unlock(&self->mutex);
}

bool ny_pg_link_end_work(ny_pg_link *self, ny_pg_error *cause) {
    ny_mutex_lock(&self->mutex);
    ny_pg_cause interruption = self->interruption;
    if (interruption.state) ny_session_clear_interrupt(self->working);
    self->interruption = (ny_pg_cause){0};
    self->working = NULL;
    self->work_deadline = 0;
    ny_mutex_unlock(&self->mutex);
    return tell(interruption, cause);
}

ny_pg_turn ny_pg_link_take_input(ny_pg_link *self, ny_buffer *bytes) {
    ny_mutex_lock(&self->mutex);
    ny_pg_turn turn = self->arrived.size ? NY_PG_HAS_INPUT : self->has_hung_up ? NY_PG_IS_OVER : NY_PG_IS_IDLE;
    if (self->doom.state) turn = NY_PG_IS_OVER;
    if (self->arrived.size >= ARRIVED_BYTES_MAX) ny_queue_post(self->port->loop, watch_again, self);
    ny_put_bytes(bytes, self->arrived.data, self->arrived.size);
    ny_buffer_free(&self->arrived);
    self->is_scheduled = turn != NY_PG_IS_IDLE;
    ny_mutex_unlock(&self->mutex);
    return turn;
}

static bool await_room(ny_pg_link *self) {
    ny_mutex_lock(&self->mutex);
    self->awaits_room = true;
    self->send_deadline = ny_pg_deadline_in((uint64_t)self->port->flags->sql_stall_timeout_sec * 1000);
    ny_queue_post(self->port->loop, watch_again, self);
    while (self->awaits_room && !self->doom.state) ny_condition_wait(&self->changed, &self->mutex);
    bool has_room = !self->awaits_room;
    self->awaits_room = false;
    self->send_deadline = 0;
    ny_mutex_unlock(&self->mutex);
    return has_room;
}

/* After part of a message, nothing more may be sent. */
bool ny_pg_link_send_raw(ny_pg_link *self, ny_slice bytes) {
    while (bytes.size && !self->is_cut) {
        size_t sent = 0;
        ny_status status;
        self->is_cut = ny_socket_send(self->socket, &bytes, 1, &sent, &status) != NY_OK ||
                       (sent < bytes.size && !await_room(self));
        bytes = ny_text_after(bytes, sent);
    }
    return !self->is_cut;
}

bool ny_pg_link_send(ny_pg_link *self, ny_slice bytes) {
    if (!self->tls) return ny_pg_link_send_raw(self, bytes);
    ny_status status;
    self->outgoing.size = 0;
    return ny_tls_seal(self->tls, bytes, &self->outgoing, &status) == NY_OK &&
           ny_pg_link_send_raw(self, ny_buffer_slice(&self->outgoing));
}

static void destroy(void *context) {
    ny_pg_link *self = context;
    ny_socket_close(self->socket);
    ny_pg_port_remove(self);
    ny_buffer_free(&self->arrived);
    ny_condition_destroy(&self->changed);
    ny_mutex_destroy(&self->mutex);
    free(self);
}

void ny_pg_link_release(ny_pg_link *self) {
    ny_queue_post(self->port->loop, destroy, self);
}
