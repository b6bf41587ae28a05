/* The connection that carries packets to one address: opening it, and opening it again. */
#include <errno.h>

#include "base/hash.h"
#include "rpc/reply.h"
#include "rpc/sealed.h"
#include "rpc/transport_state.h"
#include "runtime/log.h"

#define MICROS_PER_MS UINT64_C(1000)
enum {
    BACKOFF_MS_MAX = 100,
    BACKOFF_AFTER_DENIAL_MS = 500, /* A secure login costs both sides, and the KDC. */
    /* A dying process may still accept a connection or two, which it then resets. */
    PROBES_AFTER_BREAK = 6,
    /* These are short because TCP's own pauses double: a new connection finds a mended network sooner. */
    CONNECT_TIMEOUT_MS = 1000,
    UNACKNOWLEDGED_MS_MAX = 4000,
    LOGIN_TIMEOUT_MS = 10000,
    UNUSED_MS_MAX = 30000,
    LOG_EVERY_MS = 60000,
    ANSWER_BYTES_MAX = 64 << 10,
};

static uint64_t micros_after(const ny_link *link, uint64_t delay_ms) {
    return ny_os_monotonic_micros(link->owner->os) + delay_ms * MICROS_PER_MS;
}

ny_link *ny_link_create(ny_rpc_transport *owner, const ny_address *address, uint64_t address_hash) {
    ny_link *link = NY_NEW(ny_link);
    link->owner = owner;
    link->address = *address;
    link->address_hash = address_hash;
    link->inbox.frame_bytes_max = ANSWER_BYTES_MAX;
    link->outbox.os = owner->os;
    ny_mutex_init(&link->mutex);
    return link;
}

void ny_link_free(ny_link *link) {
    ny_mutex_destroy(&link->mutex);
    free(link);
}

bool ny_link_send(ny_link *link, const ny_slice *frame, size_t part_count) {
    ny_status status;
    ny_mutex_lock(&link->mutex);
    bool had_backlog = link->outbox.held_bytes > 0;
    bool breaks =
        !link->has_broken && ny_outbox_send(&link->outbox, link->ready_socket, frame, part_count, &status) != NY_OK;
    if (breaks) link->has_broken = true;
    bool needs_loop = breaks || (!had_backlog && link->outbox.held_bytes > 0);
    link->backlog_bytes = link->outbox.held_bytes;
    link->used_micros = micros_after(link, 0);
    ny_mutex_unlock(&link->mutex);
    return needs_loop;
}

bool ny_link_is_unused(ny_link *link, uint64_t now_micros) {
    ny_mutex_lock(&link->mutex);
    bool is_unused = link->outbox.held_bytes == 0 && now_micros >= link->used_micros + UNUSED_MS_MAX * MICROS_PER_MS;
    ny_mutex_unlock(&link->mutex);
    return is_unused && link->phase != NY_LINK_RESOLVING;
}

static void close_socket(ny_link *link) {
    ny_greeting_abandon(link->greeting);
    link->greeting = NULL;
    ny_tls_free(link->cipher);
    link->cipher = NULL;
    ny_socket_close(link->socket);
    link->socket = NULL;
    ny_inbox_clear(&link->inbox);
}

void ny_link_close(ny_link *link) {
    ny_mutex_lock(&link->mutex);
    link->ready_socket = NULL;
    link->has_broken = false;
    ny_outbox_clear(&link->outbox);
    link->backlog_bytes = 0;
    ny_mutex_unlock(&link->mutex);
    close_socket(link);
    link->phase = NY_LINK_CLOSED;
}

/* A connection that merely breaks is no news yet: the next attempt tells more. */
static void log_failure(ny_link *link) {
    bool has_merely_broken = link->failure.code == NY_NETWORK_ERROR && link->phase >= NY_LINK_LOGGING_IN;
    uint64_t hash = ny_hash(ny_slice_of(link->failure.message));
    if (has_merely_broken || (hash == link->logged_hash && micros_after(link, 0) < link->log_after_micros)) return;
    link->logged_hash = hash;
    link->log_after_micros = micros_after(link, LOG_EVERY_MS);
    ny_log(NY_LOG_WARNING, "cannot send to %s: %s", ny_address_format(&link->address).text, link->failure.message);
}

/* `failure` says why. */
static void fail(ny_link *link) {
    log_failure(link);
    if (link->phase == NY_LINK_READY) {
        link->probes_left = PROBES_AFTER_BREAK;
        if (micros_after(link, 0) > link->deadline_micros + BACKOFF_MS_MAX * MICROS_PER_MS) link->backoff_ms = 0;
    }
    if (link->is_refused) link->probes_left = 0;
    ny_link_close(link);
    link->deadline_micros =
        micros_after(link, link->failure.code == NY_NOT_AUTHORIZED ? BACKOFF_AFTER_DENIAL_MS : link->backoff_ms);
    link->backoff_ms = NY_MIN(2 * link->backoff_ms + 1, BACKOFF_MS_MAX);
    ny_transport_report_loss(link);
    ny_queue_post(link->owner->loop, ny_transport_tend, link->owner);
}

static ny_code take_error(ny_link *link, ny_rpc_error error, const ny_status *cause) {
    link->is_refused = error == NY_RPC_NO_SUCH_SERVICE;
    if (link->is_refused) return ny_fail(&link->failure, NY_NOT_SUPPORTED, "it is not a Nyala server that can cluster");
    ny_code code = cause->code == NY_NOT_AUTHORIZED ? NY_NOT_AUTHORIZED : NY_REMOTE_ERROR;
    return ny_fail(&link->failure, code, "it refuses this server: %.900s", cause->message);
}

static ny_code blame_protocol(ny_link *link, ny_code code) {
    if (code == NY_INVALID_ARGUMENT) ny_status_prefix(&link->failure, "the answer is not in Kudu's RPC protocol");
    return code;
}

/* It goes before the packets that wait. It is tiny and the server has read nearly all before it, so there is room. */
static ny_code send_opening(ny_link *link) {
    ny_buffer opening = {0};
    ny_packets_put_opening(&opening);
    ny_slice part = ny_buffer_slice(&opening);
    ny_outbox outbox = {.os = link->owner->os, .cipher = link->cipher};
    ny_code code = ny_outbox_send(&outbox, link->socket, &part, 1, &link->failure);
    if (code == NY_OK && outbox.held_bytes > 0)
        code = ny_fail(&link->failure, NY_NETWORK_ERROR, "the login could not be sent");
    ny_outbox_clear(&outbox);
    ny_buffer_free(&opening);
    return code;
}

static void after_login(void *context, ny_greeting_result *result) {
    ny_link *link = context;
    link->greeting = NULL;
    link->cipher = result->cipher;
    link->failure = result->status;
    ny_code code =
        result->error ? take_error(link, result->error, &result->status) : blame_protocol(link, result->status.code);
    if (code == NY_OK && send_opening(link) == NY_OK) ny_socket_watch(link->socket, NY_SOCKET_READABLE);
    else fail(link);
}

static void start_login(ny_link *link) {
    const ny_rpc_transport *owner = link->owner;
    link->phase = NY_LINK_LOGGING_IN;
    link->is_refused = false;
    link->deadline_micros = micros_after(link, LOGIN_TIMEOUT_MS);
    link->greeting = ny_greeting_start(&(ny_greeting_options){owner->os, owner->security, owner->loop, owner->resolvers,
                                                              link->socket, link->address, after_login, link});
}

static ny_code take_acceptance(ny_link *link, const ny_reply_envelope *answer) {
    if (link->phase == NY_LINK_READY || answer->call_id != 0)
        return ny_fail(&link->failure, NY_INVALID_ARGUMENT, "call %d was not made", answer->call_id);
    link->phase = NY_LINK_READY;
    link->deadline_micros = micros_after(link, 0);
    link->probes_left = 0;
    ny_mutex_lock(&link->mutex);
    ny_code code = ny_outbox_encrypt(&link->outbox, link->cipher, &link->failure);
    link->ready_socket = link->socket;
    ny_mutex_unlock(&link->mutex);
    return code;
}

static ny_code take_frame(ny_link *link, ny_buffer frame) {
    ny_rpc_reply *reply = NY_NEW(ny_rpc_reply);
    reply->frame = frame;
    ny_reply_envelope answer;
    ny_code code = ny_reply_open(reply, &answer, &link->failure);
    if (code == NY_OK)
        code = answer.is_error ? take_error(link, reply->error, &reply->status) : take_acceptance(link, &answer);
    ny_rpc_reply_free(reply);
    return code;
}

static ny_code take_input(void *context, ny_slice input, ny_status *failure) {
    ny_link *link = context;
    ny_code code = NY_OK;
    while (code == NY_OK && input.size > 0) {
        ny_inbound_frame frame;
        bool complete = false;
        code = ny_inbox_feed(&link->inbox, &input, &frame, &complete, failure);
        if (complete) code = take_frame(link, frame.bytes);
    }
    return blame_protocol(link, code);
}

static ny_code receive(ny_link *link) {
    uint8_t wire[4096], plain[4096];
    ny_slice input = {wire, 0};
    ny_code code = ny_socket_receive(link->socket, wire, sizeof wire, &input.size, &link->failure);
    if (code != NY_OK) return code;
    ny_sealed_reader sealed = {link->cipher, &link->mutex, &link->inbox, {plain, sizeof plain}, take_input, link};
    return link->cipher ? ny_sealed_read(&sealed, input, &link->failure) : take_input(link, input, &link->failure);
}

/* A broken socket is read once more, which may say why it broke. */
static ny_code take_last_words(ny_link *link) {
    ny_code code = receive(link);
    return code != NY_OK ? code : ny_fail(&link->failure, NY_NETWORK_ERROR, "the connection broke");
}

static ny_code flush(ny_link *link) {
    ny_mutex_lock(&link->mutex);
    bool has_broken = link->has_broken || ny_outbox_flush(&link->outbox, link->socket, &link->failure) != NY_OK;
    link->backlog_bytes = link->outbox.held_bytes;
    link->has_broken = has_broken;
    ny_mutex_unlock(&link->mutex);
    if (has_broken) return take_last_words(link);
    ny_socket_watch(link->socket, NY_SOCKET_READABLE | (link->backlog_bytes > 0 ? NY_SOCKET_WRITABLE : 0u));
    return NY_OK;
}

static void on_events(void *context, unsigned events);

/* Tries the host's remaining addresses. `failure` holds why the last one failed. */
static void connect_next(ny_link *link) {
    link->phase = NY_LINK_CONNECTING;
    for (;;) {
        close_socket(link);
        if (link->addresses_tried > 0 && link->failure.posix_code == ECONNREFUSED) link->is_refused = true;
        if (link->addresses_tried == link->numeric.count) break;
        const ny_address *address = &link->numeric.items[link->addresses_tried++];
        if (ny_socket_connect_from(link->owner->local_host, address, &link->socket, &link->failure) != NY_OK) continue;
        if (ny_socket_attach(link->socket, link->owner->loop, on_events, link, &link->failure) != NY_OK) continue;
        ny_socket_limit_patience(link->socket, UNACKNOWLEDGED_MS_MAX);
        ny_socket_watch(link->socket, NY_SOCKET_WRITABLE);
        link->deadline_micros = micros_after(link, CONNECT_TIMEOUT_MS);
        return;
    }
    fail(link);
}

static void transfer(ny_link *link, unsigned events) {
    ny_code code = NY_OK;
    if (events & NY_SOCKET_BROKEN) code = take_last_words(link);
    else if (events & NY_SOCKET_READABLE) code = receive(link);
    if (code == NY_OK && link->phase == NY_LINK_READY) code = flush(link);
    else if (code == NY_OK) ny_socket_watch(link->socket, NY_SOCKET_READABLE);
    if (code == NY_OK) return;
    if (link->phase == NY_LINK_CONNECTING) connect_next(link);
    else fail(link);
}

static void on_events(void *context, unsigned events) {
    ny_link *link = context;
    if (link->greeting) ny_greeting_take_events(link->greeting, events);
    else if (link->phase == NY_LINK_CONNECTING && !(events & NY_SOCKET_BROKEN)) start_login(link);
    else transfer(link, events);
}

static void after_resolving(void *context) {
    ny_link *link = context;
    if (link->owner->is_closing) return;
    connect_next(link);
    ny_transport_tend(link->owner);
}

static void resolve(void *context) {
    ny_link *link = context;
    if (ny_address_resolve(&link->address, &link->numeric, &link->failure) != NY_OK) link->numeric.count = 0;
    ny_queue_post(link->owner->loop, after_resolving, link);
}

/* A name is looked up for every attempt, since a server may come back under the same name elsewhere. */
static void start_attempt(ny_link *link) {
    if (link->probes_left > 0) link->probes_left--;
    link->addresses_tried = 0;
    link->is_refused = false;
    if (ny_address_is_numeric(&link->address)) {
        link->numeric = (ny_address_list){.items = {link->address}, .count = 1};
        connect_next(link);
    } else {
        link->phase = NY_LINK_RESOLVING;
        ny_pool_post(link->owner->resolvers, resolve, link);
    }
}

static bool waits_for_deadline(const ny_link *link) {
    if (link->phase == NY_LINK_CLOSED) return link->backlog_bytes > 0 || link->probes_left > 0;
    return link->phase == NY_LINK_CONNECTING || link->phase == NY_LINK_LOGGING_IN;
}

static void pass_deadline(ny_link *link) {
    if (link->phase == NY_LINK_CLOSED) {
        start_attempt(link);
        return;
    }
    ny_status_set(&link->failure, NY_TIMED_OUT, "it does not answer");
    if (link->phase == NY_LINK_CONNECTING) connect_next(link);
    else fail(link);
}

uint64_t ny_link_tend(ny_link *link, uint64_t now_micros) {
    if (link->phase == NY_LINK_READY && flush(link) != NY_OK) fail(link);
    if (waits_for_deadline(link) && now_micros >= link->deadline_micros) pass_deadline(link);
    return waits_for_deadline(link) ? link->deadline_micros : now_micros + UNUSED_MS_MAX * MICROS_PER_MS;
}
