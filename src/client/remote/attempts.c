/* Sending, waiting and backing off. */
#include <inttypes.h>

#include "client/remote/state.h"

enum {
    TICK_MS = 10,
    IDLE_TICK_MS = 250,
    PAUSE_MIN_MS = 10,
    PAUSE_MAX_MS = 250, /* Short beside an election, whose end must be noticed soon. */
    SUSPECT_MS = 500,
    GRACE_MS = 2000, /* After an interrupt: a healthy server still finishes writes, and takes the clean-up. */
    PATIENCE_MS = 2000,
    SPELL_GAP_MS = 10 * 1000, /* Waits that lie closer together are reported as one. */
    FORGOTTEN_TIMEOUT_MS = 10 * 1000,
};

/* Shared by the caller and the event loop. The second of them to finish with it frees it. */
struct ny_awaited {
    ny_bell *bell;
    ny_rpc_reply *reply;
    atomic_bool is_half_finished;
};

ny_bell *ny_remote_lend_bell(ny_remote *remote) {
    return &remote->bells[1 + atomic_fetch_add(&remote->lent_bell_count, 1) % (NY_BELLS - 1)];
}

static void wait_for(ny_bell *bell, uint64_t *seen, uint64_t tick_ms) {
    ny_bell_await(bell, (unsigned)*seen, tick_ms * 1000);
    *seen = ny_bell_rings(bell);
}

void ny_remote_wait_on(ny_bell *bell, uint64_t *seen) {
    wait_for(bell, seen, TICK_MS);
}

void ny_remote_wait(ny_remote *remote, uint64_t *seen) {
    wait_for(remote->bells, seen, TICK_MS);
}

void ny_remote_wait_idly(ny_remote *remote, uint64_t *seen) {
    wait_for(remote->bells, seen, IDLE_TICK_MS);
}

bool ny_remote_is_interrupted(const ny_remote *remote) {
    return remote->interrupted && atomic_load(remote->interrupted);
}

void ny_remote_pause(ny_remote *remote, uint64_t *last_micros, uint64_t gap_micros) {
    uint64_t seen = 0;
    while (ny_os_monotonic_micros(remote->os) < *last_micros + gap_micros && !ny_remote_is_interrupted(remote))
        ny_remote_wait(remote, &seen);
    *last_micros = ny_os_monotonic_micros(remote->os);
}

void ny_remote_observe(ny_remote *remote, ny_timestamp timestamp) {
    ny_timestamp known = atomic_load(&remote->latest);
    while (known < timestamp && timestamp < NY_TIMESTAMP_MAX &&
           !atomic_compare_exchange_weak(&remote->latest, &known, timestamp)) {
    }
}

static uint64_t now_micros(const ny_attempts *attempts) {
    return ny_os_monotonic_micros(attempts->remote->os);
}

static bool is_interrupted(const ny_attempts *attempts) {
    return ny_remote_is_interrupted(attempts->remote);
}

ny_attempts ny_attempts_begin(ny_remote *remote, uint64_t timeout_ms) {
    uint64_t deadline_micros = ny_os_monotonic_micros(remote->os) + timeout_ms * 1000;
    return (ny_attempts){
        .remote = remote, .bell = remote->bells, .timeout_ms = timeout_ms, .deadline_micros = deadline_micros};
}

uint64_t ny_attempts_left_ms(const ny_attempts *attempts) {
    uint64_t now = now_micros(attempts);
    return (attempts->deadline_micros - NY_MIN(now, attempts->deadline_micros)) / 1000 + 1;
}

bool ny_attempts_is_due(const ny_attempts *attempts) {
    return !attempts->in_flight && (now_micros(attempts) >= attempts->retry_micros || is_interrupted(attempts));
}

static void free_if_second(struct ny_awaited *awaited) {
    if (!atomic_exchange(&awaited->is_half_finished, true)) return;
    ny_rpc_reply_free(awaited->reply);
    free(awaited);
}

static void on_reply(void *context, ny_rpc_reply *reply) {
    struct ny_awaited *awaited = context;
    ny_bell *bell = awaited->bell;
    awaited->reply = reply;
    free_if_second(awaited);
    ny_bell_ring_with_others(bell);
}

void ny_attempts_send(ny_attempts *attempts, ny_rpc_peer *peer, ny_rpc_request request) {
    request.timeout_ms = ny_attempts_left_ms(attempts);
    request.on_behalf_of = attempts->remote->on_behalf_of;
    request.may_await_company = true;
    attempts->peer = peer;
    attempts->sent_micros = now_micros(attempts);
    attempts->suspect_micros = attempts->sent_micros + (uint64_t)SUSPECT_MS * 1000;
    attempts->in_flight = NY_NEW(struct ny_awaited);
    attempts->in_flight->bell = attempts->bell;
    ny_rpc_send(peer, &request, on_reply, attempts->in_flight);
}

bool ny_attempts_suspect(ny_attempts *attempts) {
    if (!attempts->in_flight || now_micros(attempts) < attempts->suspect_micros || is_interrupted(attempts))
        return false;
    attempts->suspect_micros = now_micros(attempts) + (uint64_t)SUSPECT_MS * 1000;
    return true;
}

uint64_t ny_attempts_silence_ms(const ny_attempts *attempts) {
    return (now_micros(attempts) - attempts->sent_micros) / 1000;
}

void ny_attempts_abandon(ny_attempts *attempts) {
    if (attempts->in_flight) free_if_second(attempts->in_flight);
    attempts->in_flight = NULL;
}

ny_rpc_reply *ny_attempts_take(ny_attempts *attempts) {
    struct ny_awaited *awaited = attempts->in_flight;
    if (!awaited) return NULL;
    ny_rpc_reply *reply = NULL;
    if (atomic_load(&awaited->is_half_finished)) {
        reply = awaited->reply;
        awaited->reply = NULL;
    } else {
        if (!is_interrupted(attempts)) return NULL;
        if (!attempts->abandon_micros) attempts->abandon_micros = now_micros(attempts) + (uint64_t)GRACE_MS * 1000;
        if (now_micros(attempts) < attempts->abandon_micros) return NULL;
        reply = NY_NEW(ny_rpc_reply);
        ny_status_set(&reply->status, NY_ABORTED, "interrupted while waiting for the server, which may still go on");
    }
    ny_attempts_abandon(attempts);
    if (reply->error == NY_RPC_FATAL_INVALID_AUTHN_TOKEN && !attempts->is_fresh_login)
        ny_remote_login_renew(attempts->remote, &reply->status);
    return reply;
}

static void report_long_wait(const ny_attempts *attempts, const char *cause) {
    ny_remote *remote = attempts->remote;
    if (!remote->on_waiting || ny_attempts_left_ms(attempts) + PATIENCE_MS > attempts->timeout_ms) return;
    uint64_t now = now_micros(attempts);
    if (atomic_exchange(&remote->quiet_until_micros, now + (uint64_t)SPELL_GAP_MS * 1000) < now)
        remote->on_waiting(cause);
}

ny_code ny_attempts_back_off(ny_attempts *attempts, ny_status *status) {
    if (is_interrupted(attempts)) {
        ny_status_prefix(status, "interrupted while retrying");
        return status->code = NY_ABORTED;
    }
    uint32_t random;
    ny_os_random_bytes(attempts->remote->os, &random, sizeof random);
    uint64_t longest_micros = NY_MIN((uint64_t)PAUSE_MIN_MS << NY_MIN(attempts->count, 16U), PAUSE_MAX_MS) * 1000;
    attempts->retry_micros = now_micros(attempts) + longest_micros / 2 + random % (longest_micros / 2);
    attempts->count++;
    if (attempts->retry_micros < attempts->deadline_micros) {
        report_long_wait(attempts, status->message);
        return NY_OK;
    }
    if (status->code != NY_TIMED_OUT)
        ny_status_prefix(status, "gave up after %" PRIu64 " s", attempts->timeout_ms / 1000);
    return status->code = NY_TIMED_OUT;
}

ny_code ny_attempts_pause(ny_attempts *attempts, ny_status *status) {
    ny_code code = ny_attempts_back_off(attempts, status);
    for (uint64_t seen = 0; code == NY_OK && !ny_attempts_is_due(attempts);) ny_remote_wait(attempts->remote, &seen);
    return code;
}

static void discard_reply(void *context, ny_rpc_reply *reply) {
    (void)context;
    ny_rpc_reply_free(reply);
}

void ny_remote_send_and_forget(const ny_remote *remote, ny_rpc_peer *peer, ny_rpc_request request) {
    request.on_behalf_of = remote->on_behalf_of;
    request.timeout_ms = FORGOTTEN_TIMEOUT_MS;
    ny_rpc_send(peer, &request, discard_reply, NULL);
}
