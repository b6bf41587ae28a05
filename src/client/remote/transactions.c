/* Calls to the coordinator, and keeping open transactions alive. */
#include <stdio.h>

#include "client/remote/state.h"
#include "proto/nyala.pb-c.h"

enum { BEATS_PER_PERIOD = 3, BEAT_MS_MIN = 10 };

/* Any master passes a keep-alive on, so each goes to all of them, and the timer needs to find no leader. */
struct ny_kept_transaction {
    LIST_ENTRY(ny_kept_transaction) link;
    int64_t id;
    ny_rpc_peer *masters[NY_MASTERS_MAX];
    size_t master_count;
};

static ny_rpc_request request_of(const Nyala__TransactRequestPB *message) {
    return (ny_rpc_request){.service = "nyala.NyalaService",
                            .method = "Transact",
                            .message = &message->base,
                            .reply_type = &nyala__transact_response_pb__descriptor};
}

static void read_answer(const Nyala__TransactResponsePB *wire, ny_txn_call *call) {
    call->id = wire->id;
    call->state = wire->state <= NY_TXN_FINALIZE_IN_PROGRESS ? (ny_txn_state)wire->state : NY_TXN_UNKNOWN;
    call->timestamp = NY_MIN(wire->timestamp, NY_TIMESTAMP_MAX - 1);
    call->keepalive_ms = wire->keepalive_ms;
    call->cause = wire->cause <= NY_TXN_FAILED ? (ny_txn_cause)wire->cause : NY_TXN_FAILED;
    (void)snprintf(call->reason, sizeof call->reason, "%.*s", (int)NY_MIN(wire->reason.len, sizeof call->reason - 1),
                   wire->reason.len ? (const char *)wire->reason.data : "");
}

ny_code ny_remote_transact(ny_remote *remote, ny_txn_call *call) {
    Nyala__TransactRequestPB message = NYALA__TRANSACT_REQUEST_PB__INIT;
    message.verb = call->verb;
    NY_SET_FIELD(&message, id, call->id);
    NY_SET_FIELD(&message, awaits_end, call->awaits_end);
    NY_SET_FIELD(&message, is_brief, call->is_brief);
    ny_master_call ask = {.request = request_of(&message)};
    if (call->verb == NY_TXN_COMMIT) ask.request.timeout_ms = remote->write_timeout_ms;
    ny_rpc_reply *reply = NULL;
    ny_code code = ny_master_ask(remote, ask, &reply, &call->status);
    if (code == NY_NOT_SUPPORTED && strstr(call->status.message, "NyalaService"))
        return ny_fail(&call->status, code, "the server is Kudu, or a release of Nyala that has no transactions");
    if (code != NY_OK) return code;
    read_answer(reply->message, call);
    ny_rpc_reply_free(reply);
    if (ny_txn_has_committed(call->state)) ny_remote_observe(remote, call->timestamp);
    return call->status.code = NY_OK;
}

void ny_remote_send_keep_alives(void *context) {
    ny_remote *remote = context;
    Nyala__TransactRequestPB message = NYALA__TRANSACT_REQUEST_PB__INIT;
    message.verb = NY_TXN_KEEP_ALIVE;
    ny_mutex_lock(&remote->mutex);
    for (ny_kept_transaction *kept = LIST_FIRST(&remote->kept); kept; kept = LIST_NEXT(kept, link)) {
        NY_SET_FIELD(&message, id, kept->id);
        for (size_t i = 0; i < kept->master_count; i++)
            ny_remote_send_and_forget(remote, kept->masters[i], request_of(&message));
    }
    if (LIST_EMPTY(&remote->kept)) remote->beat_ms = 0;
    else ny_timer_start(remote->beat, remote->beat_ms);
    ny_mutex_unlock(&remote->mutex);
}

static bool copy_master(ny_remote *remote, size_t index, ny_address *out) {
    ny_mutex_lock(&remote->mutex);
    bool exists = index < NY_MIN(remote->masters.count, (size_t)NY_MASTERS_MAX);
    if (exists) *out = remote->masters.items[index];
    ny_mutex_unlock(&remote->mutex);
    return exists;
}

ny_kept_transaction *ny_remote_keep_alive(ny_remote *remote, int64_t id, uint32_t keepalive_ms) {
    ny_kept_transaction *kept = NY_NEW(ny_kept_transaction);
    kept->id = id;
    ny_address address;
    ny_status unreachable;
    for (size_t i = 0; copy_master(remote, i, &address); i++)
        if (ny_rpc_client_peer(remote->rpc, &address, &kept->masters[kept->master_count], &unreachable) == NY_OK)
            kept->master_count++;
    uint64_t beat_ms = NY_MAX(keepalive_ms / BEATS_PER_PERIOD, (uint32_t)BEAT_MS_MIN);
    ny_mutex_lock(&remote->mutex);
    LIST_INSERT_HEAD(&remote->kept, kept, link);
    if (remote->beat_ms == 0 || beat_ms < remote->beat_ms) {
        remote->beat_ms = beat_ms;
        ny_timer_start(remote->beat, beat_ms);
    }
    ny_mutex_unlock(&remote->mutex);
    return kept;
}

void ny_remote_let_lapse(ny_remote *remote, ny_kept_transaction *kept) {
    ny_mutex_lock(&remote->mutex);
    LIST_REMOVE(kept, link);
    ny_mutex_unlock(&remote->mutex);
    free(kept);
}
