#include "service/transactions.h"

#include <inttypes.h>

#include "node/coordinator.h"
#include "proto/nyala.pb-c.h"
#include "proto/txn_manager.pb-c.h"
#include "service/master/state.h"

/* An answer that the coordinator is away has to reach the client while it can still try again. */
enum { WAIT_MICROS_MAX = 10 * 1000 * 1000 };

static void submit(const ny_server *server, ny_call *call, ny_txn_call request, void (*done)(ny_txn_call *txn)) {
    uint64_t now = ny_os_monotonic_micros(server->os), deadline = ny_call_deadline_micros(call);
    request.give_up_micros = now + NY_MIN((deadline - NY_MIN(now, deadline)) / 2, (uint64_t)WAIT_MICROS_MAX);
    request.user = ny_call_user(call);
    request.done = done;
    request.context = call;
    ny_txn_submit(server->node, ny_arena_copy(ny_call_arena(call), &request, sizeof request));
}

static Kudu__Transactions__TxnManagerErrorPB *kudu_error(ny_txn_call *txn) {
    if (txn->status.code == NY_OK) return NULL;
    ny_arena *arena = ny_call_arena(txn->context);
    if (txn->verb == NY_TXN_COMMIT) ny_status_prefix(&txn->status, "cannot commit");
    Kudu__Transactions__TxnManagerErrorPB *error =
        ny_message_new(arena, &kudu__transactions__txn_manager_error_pb__descriptor);
    error->status = ny_status_to_wire(&txn->status, arena);
    return error;
}

static void reply_to_begin(ny_txn_call *txn) {
    Kudu__Transactions__BeginTransactionResponsePB reply = KUDU__TRANSACTIONS__BEGIN_TRANSACTION_RESPONSE_PB__INIT;
    reply.error = kudu_error(txn);
    if (!reply.error) {
        NY_SET_FIELD(&reply, txn_id, txn->id);
        NY_SET_FIELD(&reply, keepalive_millis, txn->keepalive_ms);
    }
    ny_call_reply(txn->context, &reply.base);
}

static void reply_about(ny_txn_call *txn) {
    Kudu__Transactions__TransactionResponsePB reply = KUDU__TRANSACTIONS__TRANSACTION_RESPONSE_PB__INIT;
    reply.error = kudu_error(txn);
    if (!reply.error && txn->verb == NY_TXN_GET_STATE) {
        NY_SET_FIELD(&reply, state, (int32_t)txn->state);
        if (ny_txn_has_committed(txn->state) && txn->timestamp) NY_SET_FIELD(&reply, commit_timestamp, txn->timestamp);
    }
    ny_call_reply(txn->context, &reply.base);
}

static void begin(void *server, ny_call *call) {
    submit(server, call, (ny_txn_call){.verb = NY_TXN_BEGIN}, reply_to_begin);
}

static void ask_about(const ny_server *server, ny_call *call, ny_txn_verb verb) {
    const Kudu__Transactions__TransactionRequestPB *request = ny_call_request(call);
    submit(server, call, (ny_txn_call){.verb = verb, .id = request->txn_id}, reply_about);
}

static void commit(void *server, ny_call *call) {
    ask_about(server, call, NY_TXN_COMMIT);
}

static void roll_back(void *server, ny_call *call) {
    ask_about(server, call, NY_TXN_ABORT);
}

static void get_state(void *server, ny_call *call) {
    ask_about(server, call, NY_TXN_GET_STATE);
}

static void keep_alive(void *server, ny_call *call) {
    ask_about(server, call, NY_TXN_KEEP_ALIVE);
}

static ny_code start_manager(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
#define ABOUT_ONE &kudu__transactions__transaction_request_pb__descriptor
    static const ny_rpc_method methods[] = {
        {"BeginTransaction", &kudu__transactions__begin_transaction_request_pb__descriptor, begin, false, NY_FOR_USERS},
        {"CommitTransaction", ABOUT_ONE, commit, false, NY_FOR_USERS},
        {"AbortTransaction", ABOUT_ONE, roll_back, false, NY_FOR_USERS},
        {"GetTransactionState", ABOUT_ONE, get_state, false, NY_FOR_USERS},
        {"KeepTransactionAlive", ABOUT_ONE, keep_alive, false, NY_FOR_USERS},
    };
    if (server->flags->txn_manager_enabled)
        *out = (ny_rpc_service){"kudu.transactions.TxnManagerService", methods, NY_COUNT(methods), .context = server};
    return NY_OK;
}

const ny_service ny_txn_manager_service = {.start = start_manager};

static void reply_in_full(ny_txn_call *txn) {
    Nyala__TransactResponsePB reply = NYALA__TRANSACT_RESPONSE_PB__INIT;
    /* A state that forbids the call is an answer, which the client reads from the state. */
    if (txn->status.code != NY_OK && (txn->status.code != NY_ILLEGAL_STATE || txn->state == NY_TXN_UNKNOWN))
        reply.error = ny_master_error(txn->context, NY_MASTER_ERROR(UNKNOWN_ERROR), &txn->status);
    NY_SET_FIELD(&reply, id, txn->id);
    NY_SET_FIELD(&reply, state, txn->state);
    NY_SET_FIELD(&reply, timestamp, txn->timestamp);
    NY_SET_FIELD(&reply, keepalive_ms, txn->keepalive_ms);
    NY_SET_FIELD(&reply, cause, txn->cause);
    NY_SET_FIELD(&reply, reason, ny_field_text(txn->reason));
    ny_call_reply(txn->context, &reply.base);
}

static void transact(void *server, ny_call *call) {
    const Nyala__TransactRequestPB *request = ny_call_request(call);
    if (request->verb < NY_TXN_BEGIN || request->verb > NY_TXN_GET_STATE || request->verb == NY_TXN_JOIN) {
        ny_call_fail(call, NY_RPC_INVALID_REQUEST, "%" PRIu32 " is no verb of a client's", request->verb);
        return;
    }
    ny_txn_call txn = {.verb = (ny_txn_verb)request->verb,
                       .id = request->id,
                       .awaits_end = request->awaits_end,
                       .is_brief = request->is_brief};
    submit(server, call, txn, reply_in_full);
}

static ny_code start_transact(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
    static const ny_rpc_method method = {"Transact", &nyala__transact_request_pb__descriptor, transact, false,
                                         NY_FOR_USERS};
    *out = (ny_rpc_service){"nyala.NyalaService", &method, 1, .context = server};
    return NY_OK;
}

const ny_service ny_transact_service = {.start = start_transact};
