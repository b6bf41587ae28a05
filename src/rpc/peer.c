/* A client's connection to one server, as its event loop sees it. */
#include <inttypes.h>

#include "os/burst.h"
#include "rpc/client_state.h"
#include "rpc/sealed.h"

enum { LOGIN_TIMEOUT_MS = 10000, STALL_TIMEOUT_MS = 30000, READS_PER_TURN = 16 };

static void finish(ny_rpc_peer *peer, ny_pending_call *call, ny_rpc_reply *reply) {
    if (reply->status.code != NY_OK) ny_status_prefix(&reply->status, "%s", ny_address_format(&peer->address).text);
    call->done(call->context, reply);
    free(call);
}

static void close_socket(ny_rpc_peer *peer) {
    ny_greeting_abandon(peer->greeting);
    peer->greeting = NULL;
    ny_tls_free(peer->cipher);
    peer->cipher = NULL;
    ny_socket_close(peer->socket);
    peer->socket = NULL;
    peer->connected = false;
    ny_inbox_clear(&peer->inbox);
}

/* Ends the connection and every call. The next call starts afresh. */
static void disconnect(ny_rpc_peer *peer, const ny_status *cause) {
    ny_pending_calls calls = TAILQ_HEAD_INITIALIZER(calls);
    ny_mutex_lock(&peer->mutex);
    peer->ready_socket = NULL;
    ny_outbox_clear(&peer->outbox);
    TAILQ_CONCAT(&calls, &peer->calls, link);
    ny_mutex_unlock(&peer->mutex);
    close_socket(peer);
    ny_rpc_error refusal = peer->refusal;
    peer->refusal = NY_RPC_NO_ERROR;
    for (ny_pending_call *next = TAILQ_FIRST(&calls); next;) {
        ny_pending_call *call = next;
        next = TAILQ_NEXT(call, link);
        ny_rpc_reply *reply = NY_NEW(ny_rpc_reply);
        reply->status = *cause;
        if (cause->code == NY_NOT_AUTHORIZED) reply->error = refusal;
        finish(peer, call, reply);
    }
}

static ny_pending_call *take_call(ny_rpc_peer *peer, int32_t id) {
    ny_mutex_lock(&peer->mutex);
    ny_pending_call *call = TAILQ_FIRST(&peer->calls);
    while (call && call->id != id) call = TAILQ_NEXT(call, link);
    if (call) TAILQ_REMOVE(&peer->calls, call, link);
    ny_mutex_unlock(&peer->mutex);
    return call;
}

/* A server's last words. They are about the connection: some of the calls may have run all the same. */
static ny_code take_farewell(ny_rpc_peer *peer, ny_rpc_error error, ny_status *status) {
    peer->refusal = error;
    if (status->code == NY_SERVICE_UNAVAILABLE || error == NY_RPC_FATAL_UNKNOWN) status->code = NY_NETWORK_ERROR;
    return status->code;
}

static ny_code blame_protocol(ny_code code, ny_status *status) {
    if (code != NY_INVALID_ARGUMENT) return code;
    ny_status_prefix(status, "the answer is not in Kudu's RPC protocol");
    return status->code = NY_CORRUPTION;
}

static ny_code take_frame(ny_rpc_peer *peer, ny_buffer frame, ny_status *status) {
    ny_rpc_reply *reply = NY_NEW(ny_rpc_reply);
    reply->frame = frame;
    reply->how = peer->how;
    ny_reply_envelope envelope;
    ny_pending_call *call = NULL;
    ny_code code = ny_reply_open(reply, &envelope, status);
    if (code == NY_OK && envelope.call_id < 0 && envelope.is_error) {
        *status = reply->status;
        code = take_farewell(peer, reply->error, status);
    } else if (code == NY_OK) {
        call = take_call(peer, envelope.call_id); /* None if it has timed out. */
    }
    if (!call) {
        ny_rpc_reply_free(reply);
        return code;
    }
    ny_reply_decode(reply, &envelope, call->reply_type);
    finish(peer, call, reply);
    return NY_OK;
}

/* In a burst, so that the callers of replies that came together are woken together. */
static ny_code take_input(void *context, ny_slice input, ny_status *status) {
    ny_rpc_peer *peer = context;
    ny_code code = NY_OK;
    unsigned count = 0;
    ny_burst_begin();
    while (code == NY_OK && input.size > 0) {
        ny_inbound_frame frame;
        bool complete = false;
        code = ny_inbox_feed(&peer->inbox, &input, &frame, &complete, status);
        if (complete) code = take_frame(peer, frame.bytes, status);
        count += complete;
    }
    atomic_store_explicit(&peer->expected_count, count, memory_order_relaxed);
    ny_burst_end();
    return blame_protocol(code, status);
}

/* A broken socket is read to its end, which may say why it broke. */
static ny_code receive(ny_rpc_peer *peer, bool broken, ny_status *status) {
    ny_inbox_window scratch = {peer->client->scratch, sizeof peer->client->scratch};
    ny_sealed_reader sealed = {peer->cipher, &peer->mutex, &peer->inbox, scratch, take_input, peer};
    for (unsigned i = 0; broken || i < READS_PER_TURN; i++) {
        ny_inbox_window window = peer->cipher ? (ny_inbox_window){peer->client->sealed_scratch, NY_SEALED_BATCH_BYTES}
                                              : ny_inbox_next_window(&peer->inbox, scratch);
        size_t received = 0;
        ny_code code = ny_socket_receive(peer->socket, window.data, window.size, &received, status);
        ny_slice input = {window.data, received};
        if (code == NY_OK)
            code = peer->cipher ? ny_sealed_read(&sealed, input, status) : take_input(peer, input, status);
        if (code != NY_OK) return code;
        if (broken && received == 0) return ny_fail(status, NY_NETWORK_ERROR, "the connection broke");
        if (!broken && received < window.size) break;
    }
    return NY_OK;
}

static void update_watch(ny_rpc_peer *peer) {
    if (peer->greeting) return;
    ny_mutex_lock(&peer->mutex);
    bool wants_to_write =
        !peer->connected || (peer->ready_socket && peer->outbox.held_bytes > 0 && !peer->is_gathering);
    ny_mutex_unlock(&peer->mutex);
    ny_socket_watch(peer->socket, NY_SOCKET_READABLE | (wants_to_write ? NY_SOCKET_WRITABLE : 0u));
}

static ny_code start_calls(ny_rpc_peer *peer, ny_tls *cipher, ny_status *status) {
    peer->cipher = cipher;
    if (cipher && !peer->client->sealed_scratch) peer->client->sealed_scratch = ny_alloc(NY_SEALED_BATCH_BYTES);
    peer->inbox.frame_bytes_max = NY_REPLY_BYTES_MAX + NY_MIB; /* The limit leaves out the header. */
    ny_mutex_lock(&peer->mutex);
    ny_code code = ny_outbox_encrypt(&peer->outbox, cipher, status);
    peer->ready_socket = peer->socket;
    ny_mutex_unlock(&peer->mutex);
    return code;
}

static void after_login(void *context, ny_greeting_result *result) {
    ny_rpc_peer *peer = context;
    ny_status *status = &result->status;
    peer->greeting = NULL;
    peer->how = result->how;
    ny_code code = blame_protocol(status->code, status);
    if (result->error) code = take_farewell(peer, result->error, status);
    if (code == NY_OK) code = start_calls(peer, result->cipher, status);
    if (code == NY_OK) update_watch(peer);
    else disconnect(peer, status);
}

static void start_login(ny_rpc_peer *peer) {
    const ny_rpc_client *client = peer->client;
    peer->connected = true;
    peer->greeting = ny_greeting_start(&(ny_greeting_options){
        client->os, client->security, client->loop, client->logins, peer->socket, peer->address, after_login, peer});
}

static ny_code transfer(ny_rpc_peer *peer, unsigned events, ny_status *status) {
    ny_code code = NY_OK;
    bool broken = events & NY_SOCKET_BROKEN;
    if (events & NY_SOCKET_WRITABLE) {
        ny_mutex_lock(&peer->mutex);
        if (peer->ready_socket) broken = ny_outbox_flush(&peer->outbox, peer->ready_socket, status) != NY_OK;
        ny_mutex_unlock(&peer->mutex);
    }
    if (broken || events & NY_SOCKET_READABLE) code = receive(peer, broken, status);
    return code;
}

static void on_events(void *context, unsigned events);

/* Tries the host's remaining addresses. `status` holds why the last one failed. */
static void connect_next(ny_rpc_peer *peer, ny_status *status) {
    while (peer->addresses_tried < peer->numeric.count) {
        close_socket(peer);
        if (ny_socket_connect(&peer->numeric.items[peer->addresses_tried++], &peer->socket, status) != NY_OK) continue;
        if (ny_socket_attach(peer->socket, peer->client->loop, on_events, peer, status) != NY_OK) continue;
        peer->login_by_micros = ny_os_monotonic_micros(peer->client->os) + (uint64_t)LOGIN_TIMEOUT_MS * 1000;
        ny_client_wake_by(peer->client, peer->login_by_micros);
        update_watch(peer);
        return;
    }
    ny_status_prefix(status, "cannot connect");
    disconnect(peer, status);
}

static void on_events(void *context, unsigned events) {
    ny_rpc_peer *peer = context;
    ny_status status;
    if (peer->greeting) ny_greeting_take_events(peer->greeting, events);
    else if (!peer->connected && !(events & NY_SOCKET_BROKEN)) start_login(peer);
    else if (transfer(peer, events, &status) == NY_OK) update_watch(peer);
    else if (peer->connected) disconnect(peer, &status);
    else connect_next(peer, &status);
}

void ny_peer_tend(void *context) {
    ny_rpc_peer *peer = context;
    ny_status status = {0};
    ny_mutex_lock(&peer->mutex);
    bool has_calls = !TAILQ_EMPTY(&peer->calls);
    ny_mutex_unlock(&peer->mutex);
    if (peer->client->closing) {
        ny_status_set(&status, NY_ABORTED, "the client is closing");
        disconnect(peer, &status);
    } else if (peer->socket) {
        update_watch(peer);
    } else if (has_calls) {
        peer->addresses_tried = 0;
        connect_next(peer, &status);
    }
}

static uint64_t expire_calls(ny_rpc_peer *peer, uint64_t now_micros) {
    NY_ARRAY(ny_pending_call *) expired = {0};
    uint64_t next_micros = UINT64_MAX;
    ny_mutex_lock(&peer->mutex);
    for (ny_pending_call *call = TAILQ_FIRST(&peer->calls); call; call = TAILQ_NEXT(call, link)) {
        if (call->deadline_micros <= now_micros) NY_PUSH(expired, call);
        else next_micros = NY_MIN(next_micros, call->deadline_micros);
    }
    for (size_t i = 0; i < expired.count; i++) TAILQ_REMOVE(&peer->calls, expired.items[i], link);
    /* What never left must not run later, long after its caller gave up. */
    if (!peer->ready_socket && TAILQ_EMPTY(&peer->calls)) ny_outbox_clear(&peer->outbox);
    ny_mutex_unlock(&peer->mutex);
    for (size_t i = 0; i < expired.count; i++) {
        ny_rpc_reply *reply = NY_NEW(ny_rpc_reply);
        ny_status_set(&reply->status, NY_TIMED_OUT, "no answer within %" PRIu64 " ms", expired.items[i]->timeout_ms);
        finish(peer, expired.items[i], reply);
    }
    free(expired.items);
    return next_micros;
}

uint64_t ny_peer_expire(ny_rpc_peer *peer, uint64_t now_micros) {
    uint64_t next_micros = expire_calls(peer, now_micros);
    if (!peer->socket) return next_micros;
    ny_mutex_lock(&peer->mutex);
    bool ready = peer->ready_socket != NULL;
    bool stalled = ny_outbox_stalled_micros(&peer->outbox, now_micros) / 1000 > STALL_TIMEOUT_MS;
    ny_mutex_unlock(&peer->mutex);
    if (ready && !stalled) return next_micros;
    if (!ready && now_micros < peer->login_by_micros) return NY_MIN(next_micros, peer->login_by_micros);
    ny_status status;
    if (ready) ny_status_set(&status, NY_NETWORK_ERROR, "the server has not read for %d ms", STALL_TIMEOUT_MS);
    else ny_status_set(&status, NY_NETWORK_ERROR, "no login within %d ms", LOGIN_TIMEOUT_MS);
    if (peer->connected) disconnect(peer, &status);
    else connect_next(peer, &status);
    return next_micros;
}
