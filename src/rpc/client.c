/* The client as its callers' threads see it. */
#include "os/thread.h"
#include "rpc/client_state.h"

enum {
    LOGIN_THREADS = 2,
    GATHERED_REQUEST_BYTES_MAX = 4 << 10,
    GATHERING_MICROS_MAX = 1000, /* If it takes longer, threads with other work have had the core... */
    ALONE_TIMES = 20,            /* ...and none is tried for so many times as long. */
    ALONE_MICROS_MAX = 1000 * 1000,
};

void ny_client_wake_by(ny_rpc_client *client, uint64_t deadline_micros) {
    ny_mutex_lock(&client->mutex);
    if (deadline_micros < client->alarm_micros) {
        client->alarm_micros = deadline_micros;
        uint64_t now_micros = ny_os_monotonic_micros(client->os);
        ny_timer_start(client->alarm, (deadline_micros - NY_MIN(now_micros, deadline_micros)) / 1000 + 1);
    }
    ny_mutex_unlock(&client->mutex);
}

static void on_alarm(void *context) {
    ny_rpc_client *client = context;
    ny_mutex_lock(&client->mutex);
    client->alarm_micros = UINT64_MAX;
    ny_rpc_peer *peer = client->peers;
    ny_mutex_unlock(&client->mutex);
    uint64_t now_micros = ny_os_monotonic_micros(client->os);
    for (; peer; peer = peer->next) ny_client_wake_by(client, ny_peer_expire(peer, now_micros));
}

ny_rpc_client *ny_rpc_client_create(ny_os *os, ny_security *security) {
    ny_rpc_client *client = NY_NEW(ny_rpc_client);
    client->os = os;
    client->loop = ny_queue_create_loop(os, "rpc-client");
    client->alarm = ny_timer_create(client->loop, on_alarm, client);
    client->alarm_micros = UINT64_MAX;
    client->logins = ny_pool_create(os, "client-login", LOGIN_THREADS);
    client->own_security = security ? NULL : ny_security_create_default();
    client->security = security ? security : client->own_security;
    ny_mutex_init(&client->mutex);
    return client;
}

static void abort_calls(void *context) {
    ny_rpc_client *client = context;
    client->closing = true;
    for (ny_rpc_peer *peer = client->peers; peer; peer = peer->next) ny_peer_tend(peer);
    ny_event_set(&client->closed);
}

void ny_rpc_client_free(ny_rpc_client *client) {
    if (!client) return;
    if (client->peers) {
        ny_event_init(&client->closed, client->os);
        ny_queue_post(client->loop, abort_calls, client);
        ny_event_wait(&client->closed);
    }
    ny_pool_free(client->logins);
    ny_queue_free(client->loop);
    while (client->peers) {
        ny_rpc_peer *peer = client->peers;
        client->peers = peer->next;
        ny_mutex_destroy(&peer->mutex);
        free(peer);
    }
    ny_mutex_destroy(&client->mutex);
    ny_security_free(client->own_security);
    free(client->sealed_scratch);
    free(client);
}

/* With the mutex. */
static ny_rpc_peer *find_peer(ny_rpc_client *client, const ny_address *address) {
    ny_rpc_peer *peer = client->peers;
    while (peer && (peer->address.port != address->port || strcmp(peer->address.host, address->host) != 0))
        peer = peer->next;
    return peer;
}

/* With the mutex. */
static ny_rpc_peer *add_peer(ny_rpc_client *client, const ny_address *address, const ny_address_list *numeric) {
    ny_rpc_peer *peer = ny_alloc(sizeof *peer);
    *peer = (ny_rpc_peer){
        .client = client, .next = client->peers, .address = *address, .numeric = *numeric, .outbox.os = client->os};
    ny_mutex_init(&peer->mutex);
    TAILQ_INIT(&peer->calls);
    client->peers = peer;
    return peer;
}

ny_code ny_rpc_client_peer(ny_rpc_client *client, const ny_address *address, ny_rpc_peer **out, ny_status *status) {
    ny_mutex_lock(&client->mutex);
    *out = find_peer(client, address);
    ny_mutex_unlock(&client->mutex);
    if (*out) return NY_OK;
    ny_address_list numeric;
    ny_code code = ny_address_resolve(address, &numeric, status);
    if (code != NY_OK) return code;
    ny_mutex_lock(&client->mutex);
    *out = find_peer(client, address);
    if (!*out) *out = add_peer(client, address, &numeric);
    ny_mutex_unlock(&client->mutex);
    return NY_OK;
}

static Kudu__Rpc__CallerPB caller_of(const ny_identity *identity) {
    Kudu__Rpc__CallerPB caller = KUDU__RPC__CALLER_PB__INIT;
    caller.user = (char *)identity->user;
    caller.principal = (char *)identity->principal;
    NY_SET_FIELD(&caller, how, identity->how);
    NY_SET_FIELD(&caller, is_proven, identity->is_proven);
    NY_SET_FIELD(&caller, is_encrypted, identity->is_encrypted);
    NY_SET_FIELD(&caller, is_confidential, identity->is_confidential);
    /* Where security is off, everyone passes for a server. */
    NY_SET_FIELD(&caller, is_server, identity->is_proven && identity->member_of & NY_FOR_SERVERS);
    return caller;
}

static void put_request(ny_buffer *out, const ny_pending_call *call, const ny_rpc_request *request) {
    Kudu__Rpc__RemoteMethodPB method = KUDU__RPC__REMOTE_METHOD_PB__INIT;
    method.service_name = (char *)request->service;
    method.method_name = (char *)request->method;
    uint32_t features[64];
    Kudu__Rpc__RequestHeader header = KUDU__RPC__REQUEST_HEADER__INIT;
    header.call_id = call->id;
    header.remote_method = &method;
    NY_SET_FIELD(&header, timeout_millis, (uint32_t)call->timeout_ms);
    header.request_id = (Kudu__Rpc__RequestIdPB *)request->request_id;
    Kudu__Rpc__CallerPB caller;
    if (request->on_behalf_of) {
        caller = caller_of(request->on_behalf_of);
        header.on_behalf_of = &caller;
    }
    header.required_feature_flags = features;
    for (uint64_t rest = request->features; rest; rest &= rest - 1)
        features[header.n_required_feature_flags++] = (uint32_t)__builtin_ctzll(rest);
    ny_put_frame(out, &header.base, request->message, 0);
}

/* With the mutex. Whether other callers are likely to be ready to run, and about to send. */
static bool expects_company(ny_rpc_peer *peer, size_t request_bytes, uint64_t now_micros) {
    unsigned expected = atomic_load_explicit(&peer->expected_count, memory_order_relaxed);
    if (expected > 0) atomic_store_explicit(&peer->expected_count, expected - 1, memory_order_relaxed);
    return expected > 1 && request_bytes <= GATHERED_REQUEST_BYTES_MAX && peer->ready_socket &&
           peer->outbox.held_bytes == 0 && now_micros >= peer->alone_until_micros;
}

/* A write to a socket, and the waking of its reader, cost more than a small call. With the mutex, which it lets go of
 * meanwhile. */
static ny_code gather_and_flush(ny_rpc_peer *peer, uint64_t start_micros, ny_status *status) {
    peer->is_gathering = true;
    ny_mutex_unlock(&peer->mutex);
    ny_thread_yield();
    uint64_t now_micros = ny_os_monotonic_micros(peer->client->os);
    ny_mutex_lock(&peer->mutex);
    peer->is_gathering = false;
    if (now_micros - start_micros > GATHERING_MICROS_MAX)
        peer->alone_until_micros =
            now_micros + NY_MIN(ALONE_TIMES * (now_micros - start_micros), (uint64_t)ALONE_MICROS_MAX);
    return peer->ready_socket ? ny_outbox_flush(&peer->outbox, peer->ready_socket, status) : NY_OK;
}

void ny_rpc_send(ny_rpc_peer *peer, const ny_rpc_request *request, ny_rpc_done_fn *done, void *context) {
    ny_rpc_client *client = peer->client;
    uint64_t timeout_ms = NY_MIN(request->timeout_ms, (uint64_t)INT32_MAX);
    uint64_t now_micros = ny_os_monotonic_micros(client->os), deadline_micros = now_micros + timeout_ms * 1000;
    ny_pending_call *call = ny_alloc(sizeof *call);
    *call = (ny_pending_call){.id = (int32_t)(peer->next_call_id++ & INT32_MAX),
                              .deadline_micros = deadline_micros,
                              .timeout_ms = timeout_ms,
                              .reply_type = request->reply_type,
                              .done = done,
                              .context = context};
    ny_buffer frame = {0};
    put_request(&frame, call, request);
    ny_slice part = ny_buffer_slice(&frame);

    /* The lock is held from the write to the end: once the call is answered, its caller may free the client. */
    ny_status status;
    ny_mutex_lock(&peer->mutex);
    TAILQ_INSERT_TAIL(&peer->calls, call, link);
    bool gathers = expects_company(peer, part.size, now_micros) && request->may_await_company && !peer->is_gathering;
    /* The loop learns of a broken socket by reading it, and so also reads the server's reason. */
    ny_code code = ny_outbox_send(&peer->outbox, gathers ? NULL : peer->ready_socket, &part, 1, &status);
    if (code == NY_OK && gathers) code = gather_and_flush(peer, now_micros, &status);
    if (code == NY_OK && peer->outbox.held_bytes > 0 && !peer->is_gathering)
        ny_queue_post(client->loop, ny_peer_tend, peer);
    ny_client_wake_by(client, deadline_micros);
    ny_mutex_unlock(&peer->mutex);
    ny_buffer_free(&frame);
}

typedef struct {
    ny_rpc_reply *reply;
    ny_event done;
} awaited_call;

static void on_awaited(void *context, ny_rpc_reply *reply) {
    awaited_call *call = context;
    call->reply = reply;
    ny_event_set(&call->done);
}

ny_rpc_reply *ny_rpc_call(ny_rpc_peer *peer, const ny_rpc_request *request) {
    awaited_call call = {0};
    ny_event_init(&call.done, peer->client->os);
    ny_rpc_send(peer, request, on_awaited, &call);
    ny_event_wait(&call.done);
    return call.reply;
}
