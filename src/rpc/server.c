/* Starting, accepting and stopping. */
#include "rpc/server_state.h"
#include "runtime/log.h"

enum { ACCEPTS_PER_TURN = 64, ACCEPT_PAUSE_MS = 200, CONNECTIONS_MAX = 16384, CLOSING_GRACE_MS = 2000 };

static ny_rpc_server_options with_defaults(ny_os *os, ny_rpc_server_options options) {
    if (!options.loop_count) options.loop_count = (ny_os_core_count(os) + 3) / 4;
    /* The tablets' files need descriptors too. */
    if (!options.connections_max) options.connections_max = NY_MIN(ny_open_file_limit() / 2, CONNECTIONS_MAX);
    if (!options.frame_bytes_max) options.frame_bytes_max = 50 * NY_MIB;
    if (!options.inbound_bytes_max) options.inbound_bytes_max = 256 * NY_MIB;
    if (!options.outbound_bytes_max) options.outbound_bytes_max = 256 * NY_MIB;
    if (!options.negotiation_timeout_ms) options.negotiation_timeout_ms = 3000;
    if (!options.idle_timeout_ms) options.idle_timeout_ms = 65000;
    return options;
}

ny_rpc_server *ny_rpc_server_create(ny_os *os, const ny_rpc_server_options *options) {
    ny_rpc_server *server = NY_NEW(ny_rpc_server);
    server->os = os;
    server->slow_micros = UINT64_MAX;
    server->options = with_defaults(os, *options);
    server->inbound.limit_bytes = server->options.inbound_bytes_max;
    server->outbound.limit_bytes = server->options.outbound_bytes_max;
    server->packets.limit_bytes = 2 * (NY_PACKET_BYTES_MAX + NY_MIB);
    ny_mutex_init(&server->mutex);
    ny_condition_init(&server->no_calls, os);
    server->loops = NY_NEW_ARRAY(ny_rpc_loop, server->options.loop_count);
    for (unsigned i = 0; i < server->options.loop_count; i++) {
        ny_rpc_loop *loop = &server->loops[i];
        loop->server = server;
        loop->queue = ny_queue_create_loop(os, "rpc");
        loop->sweep = ny_timer_create(loop->queue, ny_connections_sweep, loop);
        loop->scratch = ny_alloc(NY_RPC_PACKET_SCRATCH_BYTES);
    }
    return server;
}

static ny_code accept_one(ny_rpc_port *port, bool *found, ny_status *status) {
    ny_rpc_server *server = port->server;
    if (server->connection_count >= server->options.connections_max)
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "%zu connections are open", server->options.connections_max);
    ny_socket *socket = NULL;
    ny_code code = ny_socket_accept(port->listener, &socket, status);
    *found = socket != NULL;
    if (socket) ny_connection_open(port, &server->loops[server->next_loop++ % server->options.loop_count], socket);
    return code;
}

static void on_listener_events(void *context, unsigned events) {
    (void)events;
    ny_rpc_port *port = context;
    ny_status status;
    bool found = true;
    for (unsigned i = 0; i < ACCEPTS_PER_TURN && found; i++) {
        if (accept_one(port, &found, &status) == NY_OK) continue;
        ny_log(NY_LOG_WARNING, "new connections to %s must wait: %s", ny_address_format(&port->address).text,
               status.message);
        ny_socket_watch(port->listener, 0);
        ny_timer_start(port->resume, ACCEPT_PAUSE_MS);
        return;
    }
}

static void watch_listener(void *context) {
    ny_rpc_port *port = context;
    if (port->listener) ny_socket_watch(port->listener, NY_SOCKET_READABLE);
}

typedef struct {
    ny_rpc_port *port;
    ny_code code;
    ny_status *status;
    ny_event done;
} attachment;

static void attach_listener(void *context) {
    attachment *task = context;
    ny_rpc_port *port = task->port;
    task->code = ny_socket_attach(port->listener, port->server->loops[0].queue, on_listener_events, port, task->status);
    ny_event_set(&task->done);
}

static ny_code bind_port(ny_rpc_port *port, const ny_address *address, bool share_port, ny_status *status) {
    ny_address_list numeric;
    ny_code code = ny_address_resolve(address, &numeric, status);
    if (code == NY_OK) code = ny_socket_listen(&numeric.items[0], share_port, &port->listener, status);
    if (code != NY_OK) return code;
    port->address = ny_socket_local_address(port->listener);
    attachment task = {.port = port, .status = status};
    ny_event_init(&task.done, port->server->os);
    ny_queue_post(port->server->loops[0].queue, attach_listener, &task);
    ny_event_wait(&task.done);
    return task.code;
}

ny_code ny_rpc_server_listen(ny_rpc_server *server, const ny_address *address, bool share_port, ny_rpc_port **out,
                             ny_status *status) {
    *out = NULL;
    ny_rpc_port *port = NY_NEW(ny_rpc_port);
    port->server = server;
    ny_code code = bind_port(port, address, share_port, status);
    if (code != NY_OK) {
        ny_status_prefix(status, "cannot listen on %s", ny_address_format(address).text);
        ny_socket_close(port->listener);
        free(port);
        return code;
    }
    port->resume = ny_timer_create(server->loops[0].queue, watch_listener, port);
    ny_mutex_lock(&server->mutex);
    NY_PUSH(server->ports, port);
    ny_mutex_unlock(&server->mutex);
    *out = port;
    return NY_OK;
}

const ny_address *ny_rpc_port_address(const ny_rpc_port *port) {
    return &port->address;
}

void ny_rpc_port_serve(ny_rpc_port *port, const ny_rpc_service *services, size_t count) {
    NY_ASSERT(!port->services);
    port->services = ny_memdup(services, count * sizeof *services);
    port->service_count = count;
    ny_rpc_port_make_samples(port);
    ny_queue_post(port->server->loops[0].queue, watch_listener, port);
}

ny_rpc_counts ny_rpc_server_counts(const ny_rpc_server *server) {
    return (ny_rpc_counts){server->accepted_count, server->connection_count, server->too_busy_count,
                           server->expired_count};
}

static void close_listeners(void *context) {
    ny_rpc_loop *loop = context;
    for (size_t i = 0; i < loop->server->ports.count; i++) {
        ny_rpc_port *port = loop->server->ports.items[i];
        ny_socket_close(port->listener);
        port->listener = NULL;
    }
    ny_event_set(&loop->closed);
}

static void close_connections(void *context) {
    ny_rpc_loop *loop = context;
    loop->close_by_micros = ny_os_monotonic_micros(loop->server->os) + (uint64_t)CLOSING_GRACE_MS * 1000;
    ny_connections_sweep(loop);
}

static void start_closing(ny_rpc_loop *loop, ny_task_fn *close) {
    ny_event_init(&loop->closed, loop->server->os);
    ny_queue_post(loop->queue, close, loop);
}

/* A call that is counted after the wait sees `stopping`, and so ends at once, on its loop. */
static void stop(ny_rpc_server *server) {
    server->stopping = true;
    start_closing(&server->loops[0], close_listeners);
    ny_event_wait(&server->loops[0].closed);
    ny_mutex_lock(&server->mutex);
    while (server->call_count > 0) ny_condition_wait(&server->no_calls, &server->mutex);
    ny_mutex_unlock(&server->mutex);
    for (unsigned i = 0; i < server->options.loop_count; i++) start_closing(&server->loops[i], close_connections);
    for (unsigned i = 0; i < server->options.loop_count; i++) ny_event_wait(&server->loops[i].closed);
}

void ny_rpc_server_free(ny_rpc_server *server) {
    if (!server) return;
    stop(server);
    for (unsigned i = 0; i < server->options.loop_count; i++) {
        ny_queue_free(server->loops[i].queue);
        free(server->loops[i].scratch);
    }
    NY_ASSERT(server->inbound.used_bytes == 0 && server->outbound.used_bytes == 0);
    for (size_t i = 0; i < server->ports.count; i++) {
        ny_rpc_port_free_samples(server->ports.items[i]);
        free(server->ports.items[i]->services);
        free(server->ports.items[i]);
    }
    free(server->ports.items);
    free(server->loops);
    ny_condition_destroy(&server->no_calls);
    ny_mutex_destroy(&server->mutex);
    free(server);
}
