/* Finding the leader master, and calling it. */
#include "client/remote/state.h"

enum { CONNECT_TIMEOUT_MS = 5000 };

/* A master that is there but does not lead says more than one that is not there. */
static void keep_best_reason(ny_status *best, const ny_status *reason) {
    if (best->code == NY_OK || reason->code == NY_SERVICE_UNAVAILABLE || reason->code == NY_ABORTED) *best = *reason;
}

static bool says_it_leads(const ny_rpc_reply *reply, const ny_address *address, ny_status *reason) {
    const Kudu__Master__ConnectToMasterResponsePB *answer = reply->message;
    ny_address_text name = ny_address_format(address);
    *reason = reply->status;
    if (reply->error == NY_RPC_NO_SUCH_SERVICE)
        ny_status_set(reason, NY_INVALID_ARGUMENT, "%s is not a master; it may be a tablet server", name.text);
    if (reason->code != NY_OK) return false;
    if (answer->error) {
        (void)ny_status_from_wire(answer->error->status, reason);
        ny_status_prefix(reason, "%s", name.text);
        reason->code = NY_SERVICE_UNAVAILABLE;
        return false;
    }
    ny_status_set(reason, NY_SERVICE_UNAVAILABLE, "%s is not the leader; list all masters in the target", name.text);
    return answer->has_role && answer->role == KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEADER;
}

typedef struct {
    ny_rpc_peer *peer;
    ny_attempts attempts;
} probe;

ny_code ny_master_find_leader(ny_remote *remote, ny_status *status) {
    Kudu__Master__ConnectToMasterRequestPB message = KUDU__MASTER__CONNECT_TO_MASTER_REQUEST_PB__INIT;
    ny_rpc_request request = {.service = NY_MASTER_SERVICE,
                              .method = "ConnectToMaster",
                              .message = &message.base,
                              .reply_type = &kudu__master__connect_to_master_response_pb__descriptor,
                              .features = NY_RPC_FEATURE(KUDU__MASTER__MASTER_FEATURES__CONNECT_TO_MASTER)};
    probe *probes = NY_NEW_ARRAY(probe, remote->masters.count);
    size_t open_count = 0;
    ny_status reason;
    status->code = NY_OK;
    for (size_t i = 0; i < remote->masters.count; i++) {
        if (ny_rpc_client_peer(remote->rpc, &remote->masters.items[i], &probes[i].peer, &reason) != NY_OK) {
            keep_best_reason(status, &reason);
            continue;
        }
        probes[i].attempts = ny_attempts_begin(remote, CONNECT_TIMEOUT_MS);
        ny_attempts_send(&probes[i].attempts, probes[i].peer, request);
        open_count++;
    }
    ny_rpc_peer *leader = NULL;
    for (uint64_t seen = 0; !leader && open_count > 0;) {
        ny_remote_wait(remote, &seen);
        for (size_t i = 0; i < remote->masters.count; i++) {
            ny_rpc_reply *reply = ny_attempts_take(&probes[i].attempts);
            if (!reply) continue;
            open_count--;
            if (says_it_leads(reply, &remote->masters.items[i], &reason)) leader = probes[i].peer;
            else keep_best_reason(status, &reason);
            ny_rpc_reply_free(reply);
        }
    }
    for (size_t i = 0; i < remote->masters.count; i++) ny_attempts_abandon(&probes[i].attempts);
    free(probes);
    atomic_store(&remote->leader, leader);
    return leader ? NY_OK : status->code;
}

static const Kudu__Master__MasterErrorPB *error_of(const ProtobufCMessage *message) {
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, "error");
    if (!field || field->descriptor != &kudu__master__master_error_pb__descriptor) return NULL;
    return *(const Kudu__Master__MasterErrorPB *const *)((const uint8_t *)message + field->offset);
}

/* NY_SERVICE_UNAVAILABLE stands for every refusal that is worth another attempt. */
static ny_code judge(ny_remote *remote, const ny_rpc_reply *reply, ny_status *status) {
    if (reply->status.code != NY_OK) {
        *status = reply->status;
        if (ny_code_is_passing(status->code)) atomic_store(&remote->leader, NULL);
        return status->code;
    }
    const Kudu__Master__MasterErrorPB *error = error_of(reply->message);
    if (!error) return NY_OK;
    ny_code code = ny_status_from_wire(error->status, status);
    if (error->code != KUDU__MASTER__MASTER_ERROR_PB__CODE__NOT_THE_LEADER &&
        error->code != KUDU__MASTER__MASTER_ERROR_PB__CODE__CATALOG_MANAGER_NOT_INITIALIZED)
        return code;
    atomic_store(&remote->leader, NULL);
    return status->code = NY_SERVICE_UNAVAILABLE;
}

static ny_code attempt(ny_attempts *attempts, const ny_master_call *call, ny_rpc_reply **out, ny_status *status) {
    ny_remote *remote = attempts->remote;
    ny_rpc_peer *leader;
    while (!(leader = atomic_load(&remote->leader))) {
        ny_code code = ny_master_find_leader(remote, status);
        if (code != NY_OK) return code;
    }
    ny_attempts_send(attempts, leader, call->request);
    ny_rpc_reply *reply = ny_attempts_await(attempts);
    ny_code code = judge(remote, reply, status);
    if (code == NY_OK && out) *out = reply;
    else ny_rpc_reply_free(reply);
    if (!call->is_change || (code != NY_NETWORK_ERROR && code != NY_TIMED_OUT)) return code;
    ny_status_prefix(status, "the change may or may not have been made");
    return status->code = NY_REMOTE_ERROR;
}

ny_code ny_master_ask(ny_remote *remote, ny_master_call call, ny_rpc_reply **out, ny_status *status) {
    if (!call.request.service) call.request.service = NY_MASTER_SERVICE;
    uint64_t timeout_ms = call.request.timeout_ms ? call.request.timeout_ms : NY_MASTER_TIMEOUT_MS;
    ny_attempts attempts = ny_attempts_begin(remote, timeout_ms);
    for (;;) {
        ny_code code = attempt(&attempts, &call, out, status);
        if (!ny_code_is_passing(code)) return code;
        code = ny_attempts_pause(&attempts, status);
        if (code != NY_OK) return code;
    }
}

Kudu__Master__TableIdentifierPB ny_master_table_id(const ny_id *id) {
    Kudu__Master__TableIdentifierPB identifier = KUDU__MASTER__TABLE_IDENTIFIER_PB__INIT;
    NY_SET_FIELD(&identifier, table_id, ny_field_text(id->text));
    return identifier;
}
