/* Runs libmicrohttpd on an event loop: connections, their deadlines, and the way of a request to its handler. The
 * library's own time-out starts again with every byte, so it would never end a client that trickles. */
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "web/http_state.h"

enum { HEADER_BYTES_MAX = 64 << 10, SPARE_CONNECTIONS = 16, TURNS_MAX = 128 };

ny_http_limits ny_http_default_limits(void) {
    return (ny_http_limits){.request_ms = 10000,
                            .reply_ms = 60000,
                            .body_bytes_max = 256 * NY_KIB,
                            .reply_bytes_max = 32 * NY_MIB,
                            .connections_max = 128,
                            .threads_max = 4};
}

static uint64_t now_ms(const ny_http_server *server) {
    return ny_os_monotonic_micros(server->os) / 1000;
}

static void enter(ny_http_request *request, ny_http_stage stage) {
    request->stage = stage;
    request->since_ms = now_ms(request->server);
}

static bool is_stopping(ny_http_server *server) {
    ny_mutex_lock(&server->mutex);
    bool stops = server->is_stopping;
    ny_mutex_unlock(&server->mutex);
    return stops;
}

/* The library then finds the connection closed. */
static void cut_off(ny_http_request *request) {
    (void)shutdown(MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
                   SHUT_RDWR);
    request->stage = NY_HTTP_CUT_OFF;
}

static ny_http_request *oldest_in(const ny_http_server *server, ny_http_stage stage) {
    ny_http_request *oldest = NULL;
    for (size_t i = 0; i < server->requests.count; i++) {
        ny_http_request *request = server->requests.items[i];
        if (request->stage == stage && (!oldest || request->since_ms < oldest->since_ms)) oldest = request;
    }
    return oldest;
}

/* So that silent connections cannot keep others out. */
static void make_room(const ny_http_server *server) {
    if (server->requests.count < server->limits.connections_max) return;
    ny_http_request *oldest = oldest_in(server, NY_HTTP_RECEIVING);
    if (!oldest) oldest = oldest_in(server, NY_HTTP_SENDING);
    if (oldest) cut_off(oldest);
}

static void forget(ny_http_server *server, ny_http_request *request) {
    for (size_t i = 0; i < server->requests.count; i++)
        if (server->requests.items[i] == request)
            server->requests.items[i] = server->requests.items[--server->requests.count];
    ny_http_clear(request);
    free(request->fields.items);
    free(request);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **own,
                          enum MHD_ConnectionNotificationCode event) {
    ny_http_server *server = context;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        forget(server, *own);
        return;
    }
    make_room(server);
    ny_http_request *request = NY_NEW(ny_http_request);
    *request = (ny_http_request){.server = server, .connection = connection, .query = ""};
    enter(request, NY_HTTP_RECEIVING);
    NY_PUSH(server->requests, request);
    *own = request;
}

static ny_http_request *request_on(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void *on_first_line(void *context, const char *target, struct MHD_Connection *connection) {
    (void)context;
    ny_http_request *request = request_on(connection);
    const char *mark = target ? strchr(target, '?') : NULL;
    if (mark) request->query = ny_arena_text(&request->arena, mark + 1, strlen(mark + 1));
    return request;
}

static void on_ended(void *context, struct MHD_Connection *connection, void **own,
                     enum MHD_RequestTerminationCode cause) {
    (void)context, (void)own, (void)cause;
    ny_http_request *request = request_on(connection);
    ny_http_clear(request);
    if (request->stage != NY_HTTP_CUT_OFF) enter(request, NY_HTTP_RECEIVING);
}

static bool matches(const char *pattern, const char *path) {
    size_t size = strlen(pattern);
    return pattern[size - 1] == '*' ? strncmp(pattern, path, size - 1) == 0 : strcmp(pattern, path) == 0;
}

static void find_route(ny_http_request *request) {
    ny_http_server *server = request->server;
    request->route = NULL;
    ny_mutex_lock(&server->mutex);
    for (size_t i = server->tables.count; !request->route && i-- > 0;) {
        request->context = server->tables.items[i].context;
        for (const ny_http_route *route = server->tables.items[i].routes; !request->route && route->path; route++)
            if (matches(route->path, request->path)) request->route = route;
    }
    ny_mutex_unlock(&server->mutex);
}

static void hold_reply(ny_http_request *request) {
    request->server->held_bytes -= request->held_bytes;
    request->held_bytes = request->reply.body.capacity + request->reply.stream.held_bytes;
    request->server->held_bytes += request->held_bytes;
}

static enum MHD_Result send_reply(ny_http_request *request) {
    hold_reply(request);
    enter(request, NY_HTTP_SENDING);
    return ny_http_send(request);
}

static enum MHD_Result send_refusal(ny_http_request *request, unsigned code, const char *reason) {
    ny_http_refuse(request, code, reason);
    if (code == MHD_HTTP_METHOD_NOT_ALLOWED)
        ny_http_set_header(request, "Allow", request->route->traits & NY_HTTP_POST ? "GET, HEAD, POST" : "GET, HEAD");
    return send_reply(request);
}

static enum MHD_Result take_head(ny_http_request *request, const char *path, const char *method) {
    request->path = ny_arena_text(&request->arena, path, strlen(path));
    request->is_post = strcmp(method, MHD_HTTP_METHOD_POST) == 0;
    find_route(request);
    if (!request->route) return send_refusal(request, MHD_HTTP_NOT_FOUND, "there is no such page");
    bool reads = strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
    if (!reads && !(request->is_post && request->route->traits & NY_HTTP_POST))
        return send_refusal(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this page does not take that method");
    const char *length = ny_http_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (length && strtoull(length, NULL, 10) > request->server->limits.body_bytes_max)
        return send_refusal(request, MHD_HTTP_CONTENT_TOO_LARGE, "the request's body is too large");
    return MHD_YES;
}

/* Called for the head, for each part of the body, at the end, and again after the handler. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *part, size_t *part_bytes,
                                  void **own) {
    (void)version, (void)own;
    ny_http_server *server = context;
    ny_http_request *request = request_on(connection);
    if (request->stage == NY_HTTP_HANDLED) return send_reply(request);
    if (request->stage != NY_HTTP_RECEIVING || is_stopping(server)) return MHD_NO;
    if (!request->path) return take_head(request, path, method);
    if (*part_bytes > server->limits.body_bytes_max - request->body.size) return MHD_NO;
    if (*part_bytes > 0) {
        ny_put_bytes(&request->body, part, *part_bytes);
        *part_bytes = 0;
        return MHD_YES;
    }
    if (request->route->traits & NY_HTTP_QUICK && !ny_http_is_guarded(request)) {
        ny_http_run_handler(request);
        return send_reply(request);
    }
    enter(request, NY_HTTP_QUEUED);
    MHD_suspend_connection(connection);
    return MHD_YES;
}

static void resume(ny_http_request *request) {
    hold_reply(request);
    enter(request, NY_HTTP_HANDLED);
    MHD_resume_connection(request->connection);
}

static ny_task_fn advance;

static void on_handled(void *context) {
    ny_http_request *request = context;
    request->server->handling_count--;
    resume(request);
    advance(request->server);
}

static void handle(void *context) {
    ny_http_request *request = context;
    ny_http_run_handler(request);
    ny_queue_post(request->server->loop, on_handled, request);
}

/* Pages wait seconds for a server that hangs, and that is when a scrape must not time out behind them. */
static ny_http_request *next_to_handle(const ny_http_server *server) {
    if (server->handling_count < server->limits.threads_max) return oldest_in(server, NY_HTTP_QUEUED);
    for (size_t i = 0; server->handling_count == server->limits.threads_max && i < server->requests.count; i++) {
        ny_http_request *request = server->requests.items[i];
        if (request->stage == NY_HTTP_QUEUED && request->route->traits & NY_HTTP_METRICS) return request;
    }
    return NULL;
}

static void start_handlers(ny_http_server *server) {
    while (server->held_bytes <= server->limits.reply_bytes_max) {
        ny_http_request *request = next_to_handle(server);
        if (!request) return;
        enter(request, NY_HTTP_HANDLING);
        server->handling_count++;
        ny_pool_post(server->handlers, handle, request);
    }
}

static uint64_t deadline_of(const ny_http_request *request) {
    const ny_http_limits *limits = &request->server->limits;
    if (request->stage == NY_HTTP_RECEIVING) return request->since_ms + limits->request_ms;
    bool is_timed = request->stage == NY_HTTP_QUEUED || request->stage == NY_HTTP_SENDING;
    return is_timed ? request->since_ms + limits->reply_ms : UINT64_MAX;
}

/* Returns the next deadline. */
static uint64_t end_overdue(const ny_http_server *server, uint64_t now) {
    uint64_t next = UINT64_MAX;
    for (size_t i = 0; i < server->requests.count; i++) {
        ny_http_request *request = server->requests.items[i];
        uint64_t deadline = deadline_of(request);
        if (deadline > now) {
            next = NY_MIN(next, deadline);
        } else if (request->stage == NY_HTTP_QUEUED) {
            ny_http_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is too busy");
            resume(request);
            next = now;
        } else {
            cut_off(request);
        }
    }
    return next;
}

static void finish(ny_http_server *server) {
    for (ny_http_request *request; (request = oldest_in(server, NY_HTTP_QUEUED));) {
        ny_http_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is stopping");
        resume(request);
    }
    (void)MHD_run(server->daemon);
    ny_socket_close(server->events);
    MHD_stop_daemon(server->daemon);
    server->daemon = NULL;
    ny_mutex_lock(&server->mutex);
    server->has_stopped = true;
    ny_condition_wake_all(&server->changed);
    ny_mutex_unlock(&server->mutex);
}

/* A turn sends one piece of each reply. Going by the timer would add a millisecond to every piece. */
static void take_turns(const ny_http_server *server) {
    MHD_UNSIGNED_LONG_LONG wanted_ms = 0;
    for (int turn = 0; turn < TURNS_MAX && wanted_ms == 0; turn++) {
        (void)MHD_run(server->daemon);
        if (!MHD_get_timeout(server->daemon, &wanted_ms)) return;
    }
}

static void advance(void *context) {
    ny_http_server *server = context;
    if (!server->daemon) return;
    take_turns(server);
    if (!is_stopping(server)) {
        start_handlers(server);
    } else if (server->handling_count == 0) {
        finish(server);
        return;
    }
    uint64_t now = now_ms(server), next = end_overdue(server, now);
    MHD_UNSIGNED_LONG_LONG wanted_ms = 0;
    if (MHD_get_timeout(server->daemon, &wanted_ms)) next = NY_MIN(next, now + wanted_ms);
    if (next != UINT64_MAX) ny_timer_start(server->timer, next - now);
}

static void on_events(void *context, unsigned events) {
    (void)events;
    advance(context);
}

static void watch_events(void *context) {
    ny_http_server *server = context;
    ny_status status;
    NY_ASSERT(ny_socket_attach(server->events, server->loop, on_events, server, &status) == NY_OK);
    ny_socket_watch(server->events, NY_SOCKET_READABLE);
}

static ny_code start_daemon(ny_http_server *server, ny_socket *listener, ny_status *status) {
    const ny_http_protection *protection = &server->protection;
    struct MHD_OptionItem tls[] = {{MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)protection->certificate_pem},
                                   {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)protection->key_pem},
                                   {MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)protection->priorities},
                                   {MHD_OPTION_END, 0, NULL}};
    unsigned modes = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME;
    if (protection->certificate_pem) modes |= MHD_USE_TLS;
    else tls[0].option = MHD_OPTION_END;
    server->daemon =
        MHD_start_daemon(modes, 0, NULL, NULL, on_request, server,                                                  //
                         MHD_OPTION_ARRAY, tls,                                                                     //
                         MHD_OPTION_LISTEN_SOCKET, ny_socket_release(listener),                                     //
                         MHD_OPTION_CONNECTION_LIMIT, server->limits.connections_max + (unsigned)SPARE_CONNECTIONS, //
                         MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEADER_BYTES_MAX,                              //
                         MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,                                       //
                         MHD_OPTION_URI_LOG_CALLBACK, on_first_line, server,                                        //
                         MHD_OPTION_NOTIFY_COMPLETED, on_ended, server, MHD_OPTION_END);
    int events = server->daemon ? MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd : -1;
    if (events >= 0) events = fcntl(events, F_DUPFD_CLOEXEC, 0);
    if (events >= 0) {
        server->events = ny_socket_adopt(events);
        return NY_OK;
    }
    ny_status_set(status, NY_RUNTIME_ERROR, "the HTTP library did not start: %s", strerror(errno));
    if (server->daemon) MHD_stop_daemon(server->daemon);
    return NY_RUNTIME_ERROR;
}

ny_code ny_http_start(ny_os *os, const ny_address *address, const ny_http_limits *limits,
                      const ny_http_protection *protection, ny_http_server **out, ny_status *status) {
    *out = NULL;
    ny_socket *listener = NULL;
    ny_code code = ny_socket_listen(address, false, &listener, status);
    if (code != NY_OK) return code;
    ny_http_server *server = NY_NEW(ny_http_server);
    *server = (ny_http_server){
        .os = os, .limits = *limits, .protection = *protection, .address = ny_socket_local_address(listener)};
    code = start_daemon(server, listener, status);
    if (code != NY_OK) {
        free(server);
        return code;
    }
    ny_mutex_init(&server->mutex);
    ny_condition_init(&server->changed, os);
    server->loop = ny_queue_create_loop(os, "http");
    server->handlers = ny_pool_create_waiting(os, "page", limits->threads_max + 1);
    server->timer = ny_timer_create(server->loop, advance, server);
    ny_queue_post(server->loop, watch_events, server);
    *out = server;
    return NY_OK;
}

ny_address ny_http_address(const ny_http_server *server) {
    return server->address;
}

void ny_http_add_routes(ny_http_server *server, const ny_http_route *routes, void *context) {
    ny_mutex_lock(&server->mutex);
    NY_PUSH(server->tables, (ny_http_table){routes, context});
    ny_mutex_unlock(&server->mutex);
}

void ny_http_list_routes(ny_http_server *server, ny_http_routes *out) {
    ny_mutex_lock(&server->mutex);
    for (size_t i = server->tables.count; i-- > 0;)
        for (const ny_http_route *route = server->tables.items[i].routes; route->path; route++) NY_PUSH(*out, *route);
    ny_mutex_unlock(&server->mutex);
}

bool ny_http_pause(ny_http_request *request, uint64_t duration_ms) {
    ny_http_server *server = request->server;
    uint64_t end_ms = now_ms(server) + duration_ms;
    struct timespec end = {(time_t)(end_ms / 1000), (long)(end_ms % 1000) * 1000000};
    ny_mutex_lock(&server->mutex);
    for (int error = 0; !server->is_stopping && error == 0;)
        error = pthread_cond_clockwait(&server->changed.native, &server->mutex, CLOCK_MONOTONIC, &end);
    bool is_whole = !server->is_stopping;
    ny_mutex_unlock(&server->mutex);
    return is_whole;
}

static void begin_stop(void *context) {
    ny_http_server *server = context;
    ny_mutex_lock(&server->mutex);
    server->is_stopping = true;
    ny_condition_wake_all(&server->changed);
    ny_mutex_unlock(&server->mutex);
    advance(server);
}

void ny_http_stop(ny_http_server *server) {
    if (!server) return;
    ny_queue_post(server->loop, begin_stop, server);
    ny_mutex_lock(&server->mutex);
    while (!server->has_stopped) ny_condition_wait(&server->changed, &server->mutex);
    ny_mutex_unlock(&server->mutex);
    ny_pool_free(server->handlers);
    ny_queue_free(server->loop);
    ny_condition_destroy(&server->changed);
    ny_mutex_destroy(&server->mutex);
    free(server->tables.items);
    free(server->requests.items);
    free(server);
}
