/* A call's life on the server: admission, finding its handler, and its one answer. */
#include <stdarg.h>
#include <stdio.h>

#include "base/hash.h"
#include "rpc/server_state.h"
#include "runtime/trace.h"

enum { CALLS_PER_CONNECTION_MAX = 1024 };

static ny_rpc_server *server_of(const ny_call *call) {
    return call->connection->port->server;
}

const void *ny_call_request(const ny_call *call) {
    return call->request;
}

ny_arena *ny_call_arena(ny_call *call) {
    return &call->inbound.arena;
}

const ny_identity *ny_call_identity(const ny_call *call) {
    return call->identity;
}

const char *ny_call_user(const ny_call *call) {
    return call->identity->user;
}

const char *ny_call_local_host(const ny_call *call) {
    return call->connection->local.host;
}

const char *ny_call_remote_host(const ny_call *call) {
    return call->connection->remote.host;
}

uint64_t ny_call_client(const ny_call *call) {
    return ny_hash(ny_slice_of(call->connection->remote.host)) + call->connection->remote.port;
}

const Kudu__Rpc__RequestIdPB *ny_call_request_id(const ny_call *call) {
    return call->inbound.header->request_id;
}

uint64_t ny_call_deadline_micros(const ny_call *call) {
    return call->deadline_micros;
}

void ny_call_forget_request(ny_call *call) {
    ny_inbound_frame *frame = &call->inbound.frame;
    ny_budget_release(&server_of(call)->inbound, frame->charged_bytes);
    ny_buffer_free(&frame->bytes);
    frame->charged_bytes = 0;
    call->request = NULL;
}

void ny_rpc_server_count_call(ny_rpc_server *server) {
    ny_mutex_lock(&server->mutex);
    server->call_count++;
    ny_mutex_unlock(&server->mutex);
}

void ny_rpc_server_uncount_call(ny_rpc_server *server) {
    ny_mutex_lock(&server->mutex);
    if (--server->call_count == 0 && server->stopping) ny_condition_wake_all(&server->no_calls);
    ny_mutex_unlock(&server->mutex);
}

static void end(ny_call *call, const char *outcome, const ny_slice *parts, size_t count) {
    ny_connection *connection = call->connection;
    ny_rpc_server *server = server_of(call);
    uint64_t now_micros = ny_os_monotonic_micros(server->os);
    if (call->latency) ny_histogram_add(call->latency, now_micros - call->arrived_micros);
    if (call->is_timed) ny_call_note_end(call, outcome, now_micros);
    ny_mutex_lock(&connection->mutex); /* First, because a client that has the answer may use the id again. */
    LIST_REMOVE(call, link);
    connection->call_count--;
    connection->active_micros = now_micros;
    ny_mutex_unlock(&connection->mutex);

    ny_connection_reply(connection, parts, count);
    ny_inbound_request_free(&call->inbound, &server->inbound);
    free(call);
    ny_connection_release(connection);
    ny_rpc_server_uncount_call(server); /* Last, because the server may then be freed. */
}

static void end_with_error(ny_call *call, const Kudu__Rpc__ErrorStatusPB *error) {
    ny_buffer frame = {0};
    ny_put_error_frame(&frame, call->id, error);
    ny_slice part = ny_buffer_slice(&frame);
    bool is_busy = error->code == KUDU__RPC__ERROR_STATUS_PB__RPC_ERROR_CODE_PB__ERROR_SERVER_TOO_BUSY;
    end(call, is_busy ? "refused as too busy" : "refused", &part, 1);
    ny_buffer_free(&frame);
}

void ny_call_fail(ny_call *call, ny_rpc_error error, const char *format, ...) {
    char text[sizeof(ny_status)];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    ny_count(&server_of(call)->too_busy_count, error == NY_RPC_TOO_BUSY);
    Kudu__Rpc__ErrorStatusPB message = ny_error_message(error, text);
    end_with_error(call, &message);
}

void ny_call_reply_with_sidecars(ny_call *call, const ProtobufCMessage *reply, const ny_slice *sidecars, size_t count) {
    Kudu__Rpc__ResponseHeader header = KUDU__RPC__RESPONSE_HEADER__INIT;
    header.call_id = call->id;
    header.n_sidecar_offsets = count;
    header.sidecar_offsets = ny_arena_alloc(ny_call_arena(call), count * sizeof(uint32_t));
    ny_slice *parts = ny_arena_alloc(ny_call_arena(call), (count + 1) * sizeof(ny_slice));
    size_t message_bytes = protobuf_c_message_get_packed_size(reply), body_bytes = message_bytes, part_count = 1;
    for (size_t i = 0; i < count; i++) {
        header.sidecar_offsets[i] = (uint32_t)body_bytes;
        body_bytes += sidecars[i].size;
        ny_slice *last = &parts[part_count - 1];
        bool adjoins = part_count > 1 && last->data + last->size == sidecars[i].data;
        if (adjoins) last->size += sidecars[i].size;
        else if (sidecars[i].size > 0) parts[part_count++] = sidecars[i];
    }
    if (body_bytes > NY_REPLY_BYTES_MAX || count > NY_SIDECARS_MAX) {
        ny_call_fail(call, NY_RPC_APPLICATION, "the reply has %zu bytes and %zu sidecars; the limits are %d and %d",
                     body_bytes, count, NY_REPLY_BYTES_MAX, NY_SIDECARS_MAX);
        return;
    }
    ny_buffer head = {0};
    ny_put_frame_head(&head, &header.base, reply, message_bytes, body_bytes - message_bytes);
    parts[0] = ny_buffer_slice(&head);
    end(call, "answered", parts, part_count);
    ny_buffer_free(&head);
}

void ny_call_reply(ny_call *call, const ProtobufCMessage *reply) {
    ny_call_reply_with_sidecars(call, reply, NULL, 0);
}

typedef struct {
    bool service_exists;
    uint64_t features;
    const ny_rpc_service *service;
    const ny_rpc_method *method;
} route;

static route find_route(const ny_rpc_port *port, const Kudu__Rpc__RemoteMethodPB *wanted) {
    route found = {0};
    for (size_t i = 0; i < port->service_count; i++) {
        const ny_rpc_service *service = &port->services[i];
        if (strcmp(service->name, wanted->service_name) != 0) continue;
        found.service_exists = true;
        found.features |= service->features;
        for (size_t j = 0; j < service->method_count && !found.method; j++) {
            if (strcmp(service->methods[j].name, wanted->method_name) != 0) continue;
            found.service = service;
            found.method = &service->methods[j];
        }
    }
    return found;
}

/* Applications tell by Kudu's words that a feature is switched off. */
static void fail_as_unknown_service(ny_call *call, const char *name) {
    const Kudu__Rpc__RemoteMethodPB of_masters = {.service_name = "kudu.master.MasterService", .method_name = ""};
    ny_call_fail(call, NY_RPC_NO_SUCH_SERVICE, "Not found: service %.200s not registered on %s", name,
                 find_route(call->connection->port, &of_masters).service_exists ? "Master" : "TabletServer");
}

static bool must_fail_as_expired(ny_call *call) {
    if (ny_os_monotonic_micros(server_of(call)->os) <= call->deadline_micros || NY_PLANTED("run_expired_calls"))
        return false;
    if (!call->has_expired) ny_count(&server_of(call)->expired_count, 1);
    call->has_expired = true;
    const ny_rpc_service *service = find_route(call->connection->port, call->inbound.header->remote_method).service;
    return !service || !service->answers_expired_calls;
}

static bool fail_if_pointless(ny_call *call) {
    ny_rpc_server *server = server_of(call);
    if (call->connection->lost) end(call, "abandoned", NULL, 0);
    else if (server->stopping) ny_call_fail(call, NY_RPC_UNAVAILABLE, "the server is stopping");
    else if (must_fail_as_expired(call))
        ny_call_fail(call, NY_RPC_TOO_BUSY, "the call's deadline passed before it could run");
    else return false;
    return true;
}

static void end_stage(ny_call *call, ny_stage stage) {
    if (call->is_timed) ny_stage_clock_end(&call->timing.clock, stage, ny_os_monotonic_micros(server_of(call)->os));
}

/* The handler may end the call. */
static void run_handler(ny_call *call, ny_rpc_handler *handle, void *context) {
    const char *name = call->method->name;
    int32_t id = call->id;
    ny_span span = ny_span_begin(NY_TRACE_RPC);
    handle(context, call);
    if (ny_span_is_traced(span))
        ny_span_end(
            span,
            (ny_trace_event){.name = name, .category = NY_TRACE_RPC, .number_name = "call_id", .number = (uint64_t)id});
}

static void run_on_pool(void *context) {
    ny_call *call = context;
    end_stage(call, NY_STAGE_QUEUE);
    if (!fail_if_pointless(call)) run_handler(call, call->next_handler, call->next_context);
}

void ny_call_continue_on(ny_call *call, ny_pool *pool, ny_rpc_handler *handle, void *context) {
    call->next_handler = handle;
    call->next_context = context;
    end_stage(call, NY_STAGE_PREPARE);
    ny_pool_post(pool, run_on_pool, call);
}

static bool fail_if_features_are_missing(ny_call *call, uint64_t features) {
    const Kudu__Rpc__RequestHeader *header = call->inbound.header;
    Kudu__Rpc__ErrorStatusPB error = ny_error_message(NY_RPC_INVALID_REQUEST, "unsupported feature flags");
    error.unsupported_feature_flags =
        ny_arena_alloc(ny_call_arena(call), header->n_required_feature_flags * sizeof(uint32_t));
    for (size_t i = 0; i < header->n_required_feature_flags; i++) {
        uint32_t flag = header->required_feature_flags[i];
        if (flag >= 64 || !(features & NY_RPC_FEATURE(flag)))
            error.unsupported_feature_flags[error.n_unsupported_feature_flags++] = flag;
    }
    if (error.n_unsupported_feature_flags == 0) return false;
    end_with_error(call, &error);
    return true;
}

static void start_timing(ny_call *call) {
    const ny_rpc_service *service = call->service;
    if (service->latencies) call->latency = &service->latencies[call->method - service->methods];
    call->is_timed = true;
    call->arrived_micros = ny_os_monotonic_micros(server_of(call)->os);
    call->timing.clock.last_micros = call->started_micros;
    ny_stage_clock_end(&call->timing.clock, NY_STAGE_RECEIVE, call->arrived_micros);
}

static void decode_and_run(ny_call *call, const ny_rpc_service *service, const ny_rpc_method *method) {
    ny_status status;
    call->service = service;
    call->method = method;
    if (ny_metrics_are_on() || ny_is_traced(NY_TRACE_RPC_CALL)) start_timing(call);
    ny_inbound_request *inbound = &call->inbound;
    if (ny_message_decode(method->request_type, inbound->message, &inbound->arena, &call->request, &status) != NY_OK) {
        ny_call_fail(call, NY_RPC_INVALID_REQUEST, "%s", status.message);
        return;
    }
    size_t decoded_bytes = sizeof *call + inbound->arena.total_bytes;
    ny_budget_charge(&server_of(call)->inbound, decoded_bytes);
    inbound->frame.charged_bytes += decoded_bytes;
    if (method->on_pool) ny_call_continue_on(call, service->pool, method->handle, service->context);
    else run_handler(call, method->handle, service->context);
}

static void dispatch(ny_call *call) {
    const Kudu__Rpc__RemoteMethodPB *wanted = call->inbound.header->remote_method;
    route found = find_route(call->connection->port, wanted);
    ny_status status;
    if (!found.service_exists) fail_as_unknown_service(call, wanted->service_name);
    else if (!found.method)
        ny_call_fail(call, NY_RPC_NO_SUCH_METHOD, "%s has no method %.200s", wanted->service_name, wanted->method_name);
    else if (ny_call_authorize(call, found.method, &status) != NY_OK)
        ny_call_fail(call, NY_RPC_FATAL_UNAUTHORIZED, "%s", status.message);
    else if (!fail_if_features_are_missing(call, found.features)) decode_and_run(call, found.service, found.method);
}

/* Clients count their ids up, so this rarely has to search. */
static bool is_in_flight(ny_connection *connection, int32_t id) {
    if (id > connection->highest_call_id) {
        connection->highest_call_id = id;
        return false;
    }
    ny_mutex_lock(&connection->mutex);
    const ny_call *call = LIST_FIRST(&connection->calls);
    while (call && call->id != id) call = LIST_NEXT(call, link);
    ny_mutex_unlock(&connection->mutex);
    return call != NULL;
}

/* Returns how many calls the connection then has. */
static size_t enrol(ny_call *call) {
    ny_connection *connection = call->connection;
    ny_rpc_server_count_call(server_of(call));
    ny_refs_take(&connection->refs);
    ny_mutex_lock(&connection->mutex);
    LIST_INSERT_HEAD(&connection->calls, call, link);
    size_t count = ++connection->call_count;
    ny_mutex_unlock(&connection->mutex);
    return count;
}

ny_code ny_call_start(ny_connection *connection, ny_inbound_request *request, ny_status *status) {
    int32_t id = request->header->call_id;
    if (is_in_flight(connection, id)) {
        ny_inbound_request_free(request, &connection->port->server->inbound);
        return ny_fail(status, NY_INVALID_ARGUMENT, "call id %d is already in use", id);
    }
    uint64_t timeout_micros = (uint64_t)request->header->timeout_millis * 1000;
    ny_call *call = ny_alloc(sizeof *call);
    *call =
        (ny_call){.connection = connection,
                  .id = id,
                  .identity = &connection->intake.login.identity,
                  .inbound = *request,
                  .started_micros = connection->frame_started_micros,
                  .deadline_micros = timeout_micros ? connection->frame_started_micros + timeout_micros : UINT64_MAX};
    if (enrol(call) > CALLS_PER_CONNECTION_MAX)
        ny_call_fail(call, NY_RPC_TOO_BUSY, "this connection has %d calls in flight; retry", CALLS_PER_CONNECTION_MAX);
    else if (call->inbound.frame.is_too_large)
        ny_call_fail(call, NY_RPC_APPLICATION,
                     "the request has over %zu bytes, the most that this server's memory limit allows; send less at a "
                     "time, or raise that limit",
                     server_of(call)->options.request_bytes_max);
    else if (call->inbound.frame.dropped) ny_call_fail(call, NY_RPC_TOO_BUSY, "no memory is left for requests; retry");
    else if (!fail_if_pointless(call)) dispatch(call);
    return NY_OK;
}
