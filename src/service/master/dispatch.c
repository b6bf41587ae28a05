/* Takes each call on a master's port to its handler, here or on the leader. */
#include "service/master/state.h"

/* The client id of a call that has been passed on. Clients send none to a master. It is not passed on again, so two
 * masters that each take the other for the leader cannot keep it in the air. */
#define STAND_IN_MARK "nyala stand-in"

enum { MICROS_PER_MS = 1000, RELAY_MS_MAX = 15000 };

Kudu__Master__MasterErrorPB *ny_master_error(ny_call *call, Kudu__Master__MasterErrorPB__Code code,
                                             const ny_status *status) {
    Kudu__Master__MasterErrorPB *error =
        ny_message_new(ny_call_arena(call), &kudu__master__master_error_pb__descriptor);
    error->code = code;
    error->status = ny_status_to_wire(status, ny_call_arena(call));
    return error;
}

Kudu__Master__MasterErrorPB *ny_master_failure(ny_call *call, Kudu__Master__MasterErrorPB__Code code,
                                               const ny_status *status) {
    if (status->code == NY_ILLEGAL_STATE) return ny_master_error(call, NY_MASTER_ERROR(NOT_THE_LEADER), status);
    if (status->code == NY_NOT_AUTHORIZED) return ny_master_error(call, NY_MASTER_ERROR(NOT_AUTHORIZED), status);
    if (status->code != NY_SERVICE_UNAVAILABLE && status->code != NY_ABORTED)
        return ny_master_error(call, code, status);
    ny_status passing = *status;
    passing.code = NY_SERVICE_UNAVAILABLE; /* Java retries for the status, and C++ for the code. */
    return ny_master_error(call, NY_MASTER_ERROR(CATALOG_MANAGER_NOT_INITIALIZED), &passing);
}

Kudu__Master__MasterErrorPB *ny_master_outcome(ny_call *call, ny_code code, const ny_status *status) {
    return code == NY_OK ? NULL : ny_master_failure(call, NY_MASTER_ERROR(UNKNOWN_ERROR), status);
}

/* Each method has its own type of request. */
static const ny_master_method *method_of(const ny_master_state *self, const ny_call *call) {
    const ProtobufCMessage *request = ny_call_request(call);
    const ny_master_method *method = self->methods;
    while (method->request_type != request->descriptor) method++;
    return method;
}

/* Policies take time to evaluate, and a user's groups may have to come from a directory server. */
static ny_handler_place place_of(const ny_master_state *self, const ny_master_method *method, const ny_call *call) {
    ny_ranger *ranger = self->server->ranger;
    if (!ranger || method->answerer != NY_BY_LEADER || method->place >= NY_ON_WAITERS) return method->place;
    return ny_ranger_knows_groups(ranger, ny_call_user(call)) ? NY_ON_WORKERS : NY_ON_WAITERS;
}

static void handle_here(ny_master_state *self, ny_call *call) {
    const ny_master_method *method = method_of(self, call);
    ny_pool *const pools[] = {[NY_ON_WORKERS] = self->server->workers,
                              [NY_ON_WAITERS] = self->server->waiters,
                              [NY_ON_CHANGES] = self->changes};
    ny_handler_place place = place_of(self, method, call);
    if (place == NY_ON_LOOP) method->handle(self, call);
    else ny_call_continue_on(call, pools[place], method->handle, self);
}

static void do_without_leader(ny_master_state *self, ny_call *call, const ny_status *why) {
    const ny_master_method *method = method_of(self, call);
    if (method->answerer == NY_BY_ANY_MASTER) {
        handle_here(self, call);
        return;
    }
    ProtobufCMessage *reply = ny_message_new(ny_call_arena(call), method->reply_type);
    const void *error = ny_master_failure(call, NY_MASTER_ERROR(UNKNOWN_ERROR), why);
    size_t offset = protobuf_c_message_descriptor_get_field_by_name(method->reply_type, "error")->offset;
    memcpy((char *)reply + offset, &error, sizeof error);
    ny_call_reply(call, reply);
}

typedef struct {
    ny_master_state *state;
    ny_call *call;
} relayed_call;

static void give_up_relaying(ny_master_state *self, ny_call *call, const ny_status *why) {
    ny_status status;
    ny_status_set(&status, NY_ILLEGAL_STATE, "this master does not lead, and cannot reach one that does: %s",
                  why->message);
    do_without_leader(self, call, &status);
}

static void pass_back(void *context, ny_rpc_reply *reply) {
    const relayed_call *relayed = context;
    if (reply->status.code == NY_OK) ny_call_reply(relayed->call, reply->message);
    else if (reply->status.code == NY_REMOTE_ERROR || reply->status.code == NY_NOT_SUPPORTED)
        ny_call_fail(relayed->call, NY_RPC_APPLICATION, "%s", reply->status.message);
    else give_up_relaying(relayed->state, relayed->call, &reply->status);
    ny_rpc_reply_free(reply);
}

/* With security off, the leader sees this process's user, not the client's. */
static const ProtobufCMessage *with_owner(ny_call *call) {
    const Kudu__Master__CreateTableRequestPB *request = ny_call_request(call);
    if (request->base.descriptor != &kudu__master__create_table_request_pb__descriptor || request->has_owner)
        return ny_call_request(call);
    Kudu__Master__CreateTableRequestPB *owned = ny_arena_copy(ny_call_arena(call), request, sizeof *request);
    NY_SET_FIELD(owned, owner, ny_field_text(ny_call_user(call)));
    return &owned->base;
}

static void send_to_leader(ny_master_state *self, ny_call *call, ny_rpc_peer *leader) {
    const ny_master_method *method = method_of(self, call);
    uint64_t now = ny_os_monotonic_micros(self->server->os), deadline = ny_call_deadline_micros(call);
    Kudu__Rpc__RequestIdPB mark = KUDU__RPC__REQUEST_ID_PB__INIT;
    mark.client_id = ny_field_text(STAND_IN_MARK);
    ny_rpc_request request = {
        .service = self->service,
        .method = method->name,
        .message = with_owner(call),
        .reply_type = method->reply_type,
        .timeout_ms = NY_MIN((deadline - NY_MIN(now, deadline)) / MICROS_PER_MS + 1, RELAY_MS_MAX),
        .request_id = &mark,
        .on_behalf_of = ny_security_is_on(self->server->security) ? ny_call_identity(call) : NULL,
    };
    ny_rpc_send(leader, &request, pass_back,
                ny_arena_copy(ny_call_arena(call), &(relayed_call){self, call}, sizeof(relayed_call)));
}

static ny_code find_leader(const ny_master_state *self, ny_address *out, ny_status *status) {
    ny_master_list masters;
    ny_cluster_list_masters(self->server->cluster, &masters);
    for (uint32_t i = 0; i < masters.count; i++) {
        const ny_master_entry *entry = &masters.items[i];
        if (entry->role != NY_LEADER || !*entry->address.host) continue;
        *out = entry->address;
        if (!ny_id_equal(&entry->id, &self->server->roles[NY_MASTER_ROLE].uuid)) return NY_OK;
    }
    return ny_fail(status, NY_SERVICE_UNAVAILABLE, "none is known");
}

/* It may wait for a host name to be looked up. */
static void pass_on(void *context, ny_call *call) {
    ny_master_state *self = context;
    ny_status status;
    ny_address address;
    ny_rpc_peer *leader = NULL;
    ny_code code = find_leader(self, &address, &status);
    ny_mutex_lock(&self->relay_mutex);
    if (code == NY_OK && !self->relay) code = ny_fail(&status, NY_ABORTED, "it is stopping");
    if (code == NY_OK) code = ny_rpc_client_peer(self->relay, &address, &leader, &status);
    if (code == NY_OK) send_to_leader(self, call, leader);
    ny_mutex_unlock(&self->relay_mutex);
    if (code != NY_OK) give_up_relaying(self, call, &status);
}

static void dispatch(void *context, ny_call *call) {
    ny_master_state *self = context;
    ny_status status;
    if (method_of(self, call)->answerer == NY_BY_THIS_MASTER ||
        ny_master_check_leader(self->master, &status) == NY_OK) {
        handle_here(self, call);
        return;
    }
    const Kudu__Rpc__RequestIdPB *id = ny_call_request_id(call);
    bool has_been_passed_on = id && ny_slice_equal(ny_field_slice(id->client_id), ny_slice_of(STAND_IN_MARK));
    if (self->stands_in && status.code == NY_ILLEGAL_STATE && !has_been_passed_on)
        ny_call_continue_on(call, self->server->waiters, pass_on, self);
    else do_without_leader(self, call, &status);
}

ny_master_state *ny_master_state_create(ny_server *server, const char *service, const ny_master_method *methods,
                                        size_t count, ny_rpc_service *out) {
    ny_master_state *self = NY_NEW(ny_master_state);
    self->server = server;
    self->master = ny_cluster_master(server->cluster);
    self->stands_in = server->roles[NY_TABLET_SERVER_ROLE].is_played;
    self->opened_micros = ny_os_monotonic_micros(server->os);
    self->service = service;
    self->methods = methods;
    self->rpc_methods = NY_NEW_ARRAY(ny_rpc_method, count);
    for (size_t i = 0; i < count; i++)
        self->rpc_methods[i] =
            (ny_rpc_method){methods[i].name, methods[i].request_type, dispatch, false, methods[i].audience};
    self->changes = ny_pool_create_waiting(server->os, "changes", 1);
    self->relay = ny_rpc_client_create(server->os, server->security);
    ny_mutex_init(&self->relay_mutex);
    *out = (ny_rpc_service){service, self->rpc_methods, count, .context = self};
    return self;
}

void ny_master_state_stop(void *state) {
    ny_master_state *self = state;
    ny_mutex_lock(&self->relay_mutex);
    ny_rpc_client *relay = self->relay;
    self->relay = NULL;
    ny_mutex_unlock(&self->relay_mutex);
    ny_rpc_client_free(relay);
}

void ny_master_state_free(void *state) {
    ny_master_state *self = state;
    ny_pool_free(self->changes);
    ny_mutex_destroy(&self->relay_mutex);
    free(self->rpc_methods);
    free(self);
}
