#include "pgwire/port/port.h"

#include <stdio.h>

#include "auth/subnets.h"
#include "runtime/log.h"
#include "service/startup.h"

#define MESSAGE_BYTES_MAX (64 * NY_MIB)
enum { TICK_MS = 100, LOGIN_THREADS = 4, LOGINS_MAX = 256, ACCEPTS_AT_ONCE = 32, MESSAGES_IN_BUDGET = 3 };

static ny_code choose_address(const ny_flags *flags, const ny_role_addresses *roles, ny_address *out,
                              ny_status *status) {
    const char *rpc_list = roles[roles[NY_TABLET_SERVER_ROLE].bind ? NY_TABLET_SERVER_ROLE : NY_MASTER_ROLE].bind;
    ny_addresses rpc = {0};
    ny_address_list found;
    ny_code code = ny_addresses_parse(rpc_list, NY_TABLET_SERVER_PORT, "where to listen", &rpc, status);
    if (code == NY_OK) {
        ny_address *wanted = &rpc.items[0];
        wanted->port = (uint16_t)flags->sql_port;
        if (*flags->sql_interface) (void)snprintf(wanted->host, sizeof wanted->host, "%s", flags->sql_interface);
        code = ny_address_resolve(wanted, &found, status);
    }
    if (code == NY_OK) *out = found.items[0];
    free(rpc.items);
    return code;
}

static ny_code listen_at(ny_pgwire *self, const ny_address *address, ny_status *status) {
    if (ny_socket_listen(address, false, &self->listener, status) != NY_OK) {
        ny_status_prefix(status, "--sql_port: cannot listen on %s", ny_address_format(address).text);
        return status->code;
    }
    self->bound = ny_socket_local_address(self->listener);
    return NY_OK;
}

ny_code ny_pgwire_open(const ny_flags *flags, const ny_role_addresses roles[NY_SERVER_ROLE_COUNT], ny_pgwire **out,
                       ny_status *status) {
    *out = NULL;
    if (flags->sql_port < 0) return NY_OK;
    ny_pgwire *self = NY_NEW(ny_pgwire);
    self->flags = flags;
    ny_mutex_init(&self->mutex);
    ny_condition_init(&self->emptied, ny_os_real());
    ny_address address;
    ny_code code = ny_pg_certificate_load(flags, &self->given, status);
    if (code == NY_OK) code = choose_address(flags, roles, &address, status);
    if (code == NY_OK) code = listen_at(self, &address, status);
    if (code == NY_OK) *out = self;
    else ny_pgwire_close(self);
    return code;
}

static void keep_ticking(ny_pgwire *self) {
    if (!self->is_ticking) ny_timer_start(self->timer, TICK_MS);
    self->is_ticking = true;
}

static void tick(void *context) {
    ny_pgwire *self = context;
    uint64_t now = ny_os_monotonic_micros(ny_os_real());
    ny_mutex_lock(&self->mutex);
    for (size_t i = 0; i < self->links.count; i++) ny_pg_link_check_time(self->links.items[i], now);
    bool has_links = self->links.count > 0;
    ny_mutex_unlock(&self->mutex);
    self->is_ticking = false;
    if (has_links) keep_ticking(self);
    if (self->listener) ny_socket_watch(self->listener, NY_SOCKET_READABLE);
}

/* When there are too many logins, the oldest gives way, so that connections which say nothing keep nobody out. */
static bool make_room(ny_pgwire *self) {
    ny_mutex_lock(&self->mutex);
    size_t login_count = self->links.count - self->session_count;
    size_t excess = login_count >= LOGINS_MAX ? login_count - LOGINS_MAX + 1 : 0;
    for (size_t i = 0; i < self->links.count && excess > 0; i++) {
        if (self->links.items[i]->is_session) continue;
        ny_pg_link_doom(self->links.items[i],
                        (ny_pg_cause){NY_PG_TOO_MANY_CONNECTIONS, "too many logins are under way"});
        excess--;
    }
    ny_mutex_unlock(&self->mutex);
    return login_count < (size_t)2 * LOGINS_MAX;
}

/* Without descriptors or room, the others wait in the kernel's queue until the next tick. */
static void on_listener(void *context, unsigned events) {
    ny_pgwire *self = context;
    (void)events;
    for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
        ny_socket *socket = NULL;
        ny_status status;
        bool may_go_on = ny_socket_accept(self->listener, &socket, &status) == NY_OK && (!socket || make_room(self));
        if (socket) ny_pg_link_create(self, socket);
        if (!may_go_on) ny_socket_watch(self->listener, 0);
        if (!may_go_on || !socket) break;
    }
    keep_ticking(self);
}

typedef struct {
    ny_pgwire *port;
    ny_status *status;
    ny_code code;
    ny_event done;
} listening;

static void start_listening(void *context) {
    listening *call = context;
    ny_pgwire *self = call->port;
    call->code = ny_socket_attach(self->listener, self->loop, on_listener, self, call->status);
    if (call->code == NY_OK) ny_socket_watch(self->listener, NY_SOCKET_READABLE);
    ny_event_set(&call->done);
}

static void stop_listening(void *context) {
    listening *call = context;
    ny_socket_close(call->port->listener);
    call->port->listener = NULL;
    ny_event_set(&call->done);
}

/* ny_queue_call might run it on this thread, and only the loop's own may touch its sockets. */
static ny_code run_on_loop(ny_pgwire *self, ny_task_fn *task, ny_status *status) {
    listening call = {.port = self, .status = status};
    ny_event_init(&call.done, self->server->os);
    ny_queue_post(self->loop, task, &call);
    ny_event_wait(&call.done);
    return call.code;
}

ny_code ny_pgwire_attach(ny_pgwire *self, ny_server *server, ny_status *status) {
    if (!self) return NY_OK;
    if (ny_sql_service_open(server, &self->service, status) != NY_OK) return status->code;
    self->server = server;
    self->message_bytes_max = NY_MIN(server->request_bytes, MESSAGE_BYTES_MAX);
    self->budget.name = "memory for the SQL port's messages, prepared statements and cursors";
    self->budget.limit_bytes = MESSAGES_IN_BUDGET * self->message_bytes_max;
    self->logins = ny_pool_create(server->os, "sql-login", LOGIN_THREADS);
    self->sessions = ny_pool_create_waiting(server->os, "sql-session", (unsigned)self->flags->sql_max_connections);
    self->loop = ny_queue_create_loop(server->os, "sql-port");
    self->timer = ny_timer_create(self->loop, tick, self);
    if (run_on_loop(self, start_listening, status) != NY_OK) {
        ny_status_prefix(status, "--sql_port: cannot take connections");
        return status->code;
    }
    ny_address address = ny_pgwire_address(self);
    ny_log(NY_LOG_INFO, "PostgreSQL's clients are served at %s", ny_address_format(&address).text);
    if (ny_pg_takes_claims(server->security) && !ny_host_is_loopback(self->bound.host))
        ny_log(NY_LOG_WARNING, "whoever can reach %s can run SQL as any user", ny_address_format(&address).text);
    return NY_OK;
}

ny_address ny_pgwire_address(const ny_pgwire *self) {
    const ny_server_identity *roles = self->server->roles;
    bool is_wildcard = strcmp(self->bound.host, "0.0.0.0") == 0 || strcmp(self->bound.host, "::") == 0;
    if (*self->flags->sql_interface && !is_wildcard) return self->bound;
    ny_address address =
        roles[roles[NY_TABLET_SERVER_ROLE].is_played ? NY_TABLET_SERVER_ROLE : NY_MASTER_ROLE].advertised.items[0];
    address.port = self->bound.port;
    return address;
}

void ny_pgwire_close(ny_pgwire *self) {
    if (!self) return;
    if (self->loop) (void)run_on_loop(self, stop_listening, NULL);
    else ny_socket_close(self->listener);
    ny_mutex_lock(&self->mutex);
    for (size_t i = 0; i < self->links.count; i++)
        ny_pg_link_doom(self->links.items[i], (ny_pg_cause){NY_PG_SHUTDOWN, "the server is stopping"});
    while (self->links.count) ny_condition_wait(&self->emptied, &self->mutex);
    ny_mutex_unlock(&self->mutex);
    ny_pool_free(self->logins);
    ny_pool_free(self->sessions);
    ny_queue_free(self->loop);
    ny_sql_service_close(self->service);
    ny_certified_key_free(&self->given);
    ny_condition_destroy(&self->emptied);
    ny_mutex_destroy(&self->mutex);
    free((void *)self->links.items);
    free(self);
}

void ny_pg_port_add(ny_pg_link *link) {
    ny_pgwire *self = link->port;
    ny_mutex_lock(&self->mutex);
    link->process = self->last_process = self->last_process % INT32_MAX + 1;
    NY_PUSH(self->links, link);
    ny_mutex_unlock(&self->mutex);
}

void ny_pg_port_remove(ny_pg_link *link) {
    ny_pgwire *self = link->port;
    ny_mutex_lock(&self->mutex);
    size_t kept = 0;
    for (size_t i = 0; i < self->links.count; i++)
        if (self->links.items[i] != link) self->links.items[kept++] = self->links.items[i];
    self->links.count = kept;
    ny_condition_wake_all(&self->emptied);
    ny_mutex_unlock(&self->mutex);
}

bool ny_pg_port_admit_session(ny_pg_link *link, ny_pg_error *error) {
    ny_pgwire *self = link->port;
    size_t limit = (size_t)self->flags->sql_max_connections;
    ny_mutex_lock(&self->mutex);
    bool is_admitted = link->is_session = self->session_count < limit;
    self->session_count += is_admitted;
    ny_mutex_unlock(&self->mutex);
    return is_admitted || ny_pg_fail(error, NY_PG_TOO_MANY_CONNECTIONS,
                                     "all %zu connections are taken; see --sql_max_connections", limit);
}

void ny_pg_port_end_session(ny_pg_link *link) {
    ny_pgwire *self = link->port;
    ny_mutex_lock(&self->mutex);
    self->session_count -= link->is_session;
    link->is_session = false;
    ny_mutex_unlock(&self->mutex);
}

void ny_pg_port_cancel(ny_pgwire *self, uint32_t process, uint32_t secret) {
    ny_mutex_lock(&self->mutex);
    for (size_t i = 0; i < self->links.count; i++) {
        ny_pg_link *link = self->links.items[i];
        if (link->process == process && link->secret == secret) ny_pg_link_cancel(link);
    }
    ny_mutex_unlock(&self->mutex);
}
