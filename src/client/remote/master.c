/* Finding the leader master, and calling it. */
#include "client/remote/state.h"

enum {
    CONNECT_TIMEOUT_MS = 5000,
    LEADER_KEPT_MS = 10 * 1000, /* Finding it anew is how a client that lives long hears of new masters. */
};

/* A master that is there says more than one that is not. One that refuses the login does not end the search while
 * another takes it: a master that has only just started may lack the keys. */
static void keep_best_reason(ny_status *best, const ny_status *reason) {
    bool is_first_there =
        reason->code == NY_NOT_AUTHORIZED && best->code != NY_SERVICE_UNAVAILABLE && best->code != NY_ABORTED;
    if (best->code == NY_OK || is_first_there || reason->code == NY_SERVICE_UNAVAILABLE || reason->code == NY_ABORTED)
        *best = *reason;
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
    ny_status_set(reason, NY_SERVICE_UNAVAILABLE, "%s is not the leader, and no other master leads", name.text);
    return answer->has_role && answer->role == KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEADER;
}

bool ny_remote_read_address(const Kudu__HostPortPB *wire, ny_address *out) {
    size_t size = strlen(wire->host);
    if (size == 0 || size >= sizeof out->host || wire->port == 0 || wire->port > UINT16_MAX) return false;
    memcpy(out->host, wire->host, size + 1);
    out->port = (uint16_t)wire->port;
    return true;
}

/* A leader's list replaces what others have said. A lone leader is known already, by an address that works. */
static void learn_masters(ny_remote *remote, const Kudu__Master__ConnectToMasterResponsePB *answer,
                          const ny_address *leader) {
    ny_mutex_lock(&remote->mutex);
    if (leader) remote->masters.count = remote->given_master_count;
    size_t named_count = leader && answer->n_master_addrs == 1 ? 0 : answer->n_master_addrs;
    for (size_t i = leader ? 0 : 1; i <= named_count && remote->masters.count < NY_MASTERS_MAX; i++) {
        ny_address address;
        if (i == 0) address = *leader;
        bool is_new = i == 0 || ny_remote_read_address(answer->master_addrs[i - 1], &address);
        for (size_t known = 0; is_new && known < remote->masters.count; known++)
            is_new = !ny_address_equal(&remote->masters.items[known], &address);
        if (is_new) NY_PUSH(remote->masters, address);
    }
    ny_mutex_unlock(&remote->mutex);
}

typedef struct {
    ny_address address;
    ny_rpc_peer *peer; /* NULL if it is not to be asked. */
    ny_attempts attempts;
    bool has_answered;
} probe;

typedef struct {
    ny_remote *remote;
    ny_rpc_client *rpc;
    ny_security *security; /* With which that logs in. NULL if it is a server's, which keeps its own up. */
    probe probes[NY_MASTERS_MAX];
    size_t count, silent_count;
    ny_rpc_peer *leader;
    ny_status reason;
} search;

static bool next_unasked(search *self, ny_address *out) {
    ny_mutex_lock(&self->remote->mutex);
    bool is_new = false;
    for (size_t i = 0; !is_new && i < self->remote->masters.count; i++) {
        *out = self->remote->masters.items[i];
        is_new = true;
        for (size_t asked = 0; is_new && asked < self->count; asked++)
            is_new = !ny_address_equal(&self->probes[asked].address, out);
    }
    ny_mutex_unlock(&self->remote->mutex);
    return is_new;
}

static void add_probes(search *self) {
    for (ny_address address; self->count < NY_MASTERS_MAX && next_unasked(self, &address);) {
        probe *one = &self->probes[self->count++];
        *one = (probe){.address = address, .attempts = ny_attempts_begin(self->remote, CONNECT_TIMEOUT_MS)};
        one->attempts.is_fresh_login = self->rpc != self->remote->rpc;
        ny_status reason;
        if (ny_rpc_client_peer(self->rpc, &address, &one->peer, &reason) == NY_OK) self->silent_count++;
        else keep_best_reason(&self->reason, &reason);
    }
}

/* While one master is silent the others are asked again and again, since they may be electing its successor. */
static void take_answer(search *self, probe *one) {
    ny_rpc_reply *reply = ny_attempts_take(&one->attempts);
    if (!reply) return;
    if (!one->has_answered) self->silent_count--;
    one->has_answered = true;
    ny_status reason;
    bool leads = says_it_leads(reply, &one->address, &reason);
    if (reply->status.code == NY_OK) learn_masters(self->remote, reply->message, leads ? &one->address : NULL);
    if (leads && self->security) ny_remote_login_adopt(self->security, reply);
    ny_rpc_reply_free(reply);
    if (leads) self->leader = one->peer;
    else keep_best_reason(&self->reason, &reason);
    if (ny_attempts_back_off(&one->attempts, &reason) != NY_OK) one->peer = NULL;
}

static void send_probe(probe *one) {
    Kudu__Master__ConnectToMasterRequestPB message = KUDU__MASTER__CONNECT_TO_MASTER_REQUEST_PB__INIT;
    ny_attempts_send(&one->attempts, one->peer,
                     (ny_rpc_request){.service = NY_MASTER_SERVICE,
                                      .method = "ConnectToMaster",
                                      .message = &message.base,
                                      .reply_type = &kudu__master__connect_to_master_response_pb__descriptor,
                                      .features = NY_RPC_FEATURE(KUDU__MASTER__MASTER_FEATURES__CONNECT_TO_MASTER)});
}

/* NULL if there is none, and then the status says why. */
static ny_rpc_peer *search_leader(ny_remote *remote, ny_rpc_client *rpc, ny_security *security, ny_status *status) {
    search *self = NY_NEW(search);
    self->remote = remote;
    self->rpc = rpc;
    self->security = security;
    uint64_t seen = 0;
    for (add_probes(self); !self->leader && self->silent_count > 0;) {
        for (size_t i = 0; i < self->count; i++)
            if (self->probes[i].peer && ny_attempts_is_due(&self->probes[i].attempts)) send_probe(&self->probes[i]);
        ny_remote_wait(remote, &seen);
        for (size_t i = 0; !self->leader && i < self->count; i++) take_answer(self, &self->probes[i]);
        if (!self->leader) add_probes(self);
    }
    for (size_t i = 0; i < self->count; i++) ny_attempts_abandon(&self->probes[i].attempts);
    ny_rpc_peer *leader = self->leader;
    *status = self->reason;
    if (leader) status->code = NY_OK;
    free(self);
    return leader;
}

ny_code ny_master_find_leader(ny_remote *remote, ny_status *status) {
    ny_rpc_peer *leader = search_leader(remote, remote->rpc, remote->login.security, status);
    atomic_store(&remote->leader_found_micros, ny_os_monotonic_micros(remote->os));
    atomic_store(&remote->leader, leader);
    return status->code;
}

ny_code ny_master_log_in(ny_remote *remote, ny_security *security, ny_status *status) {
    ny_rpc_client *rpc = ny_rpc_client_create(remote->os, security);
    (void)search_leader(remote, rpc, security, status);
    ny_rpc_client_free(rpc);
    return status->code;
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

static bool has_successor(const ny_attempts *attempts) {
    ny_remote *remote = attempts->remote;
    ny_mutex_lock(&remote->mutex);
    bool has_others = remote->masters.count > 1;
    ny_mutex_unlock(&remote->mutex);
    ny_status ignored;
    return has_others && ny_master_find_leader(remote, &ignored) == NY_OK &&
           atomic_load(&remote->leader) != attempts->peer;
}

/* A master that hangs is left as soon as another leads; but not with a change, which could not be sent again. */
static ny_rpc_reply *await_reply(ny_attempts *attempts, bool is_change) {
    for (uint64_t seen = 0;; ny_remote_wait(attempts->remote, &seen)) {
        bool is_deposed = !is_change && ny_attempts_suspect(attempts) && has_successor(attempts);
        ny_rpc_reply *reply = ny_attempts_take(attempts);
        if (reply) return reply;
        if (!is_deposed) continue;
        ny_attempts_abandon(attempts);
        reply = NY_NEW(ny_rpc_reply);
        ny_status_set(&reply->status, NY_TIMED_OUT, "the master does not answer, and no longer leads");
        return reply;
    }
}

static ny_code attempt(ny_attempts *attempts, const ny_master_call *call, ny_rpc_reply **out, ny_status *status) {
    ny_remote *remote = attempts->remote;
    uint64_t stale_micros = atomic_load(&remote->leader_found_micros) + (uint64_t)LEADER_KEPT_MS * 1000;
    ny_rpc_peer *leader = ny_os_monotonic_micros(remote->os) < stale_micros ? atomic_load(&remote->leader) : NULL;
    for (; !leader; leader = atomic_load(&remote->leader)) {
        ny_code code = ny_master_find_leader(remote, status);
        if (code != NY_OK) return code;
    }
    ny_attempts_send(attempts, leader, call->request);
    ny_rpc_reply *reply = await_reply(attempts, call->is_change);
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
