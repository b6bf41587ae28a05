/* What the master says about masters and tablet servers, and what Kudu's tool may change about them. */
#include "service/master/state.h"

#define MEMBER_TYPE(name) KUDU__CONSENSUS__RAFT_PEER_PB__MEMBER_TYPE__##name
#define STATE_CHANGE(name) KUDU__MASTER__TSERVER_STATE_CHANGE_PB__STATE_CHANGE__##name

enum { MICROS_PER_MS = 1000 };

const ny_server_state *ny_find_server_state(const ny_server_states *servers, const ny_id *id) {
    if (servers->count == 0) return NULL;
    return bsearch(id, servers->items, servers->count, sizeof *servers->items, ny_id_order);
}

static Kudu__Consensus__RaftPeerPB__MemberType member_type_of(ny_replica_role role) {
    if (role == NY_OUTSIDER) return MEMBER_TYPE(UNKNOWN_MEMBER_TYPE);
    return role == NY_LEARNER ? MEMBER_TYPE(NON_VOTER) : MEMBER_TYPE(VOTER);
}

static char *cluster_id(const ny_master_state *self, ny_arena *arena) {
    ny_id id = ny_node_cluster_id(self->server->node);
    return ny_id_is_set(&id) ? ny_id_to_wire(&id, arena) : NULL;
}

/* Old clients take the role to say who serves, as others do that of ConnectToMaster. */
static ny_replica_role own_role(const ny_master_state *self) {
    ny_status status;
    if (ny_master_check_leader(self->master, &status) == NY_OK) return NY_LEADER;
    ny_master_list masters;
    ny_cluster_list_masters(self->server->cluster, &masters);
    for (uint32_t i = 0; i < masters.count; i++)
        if (ny_id_equal(&masters.items[i].id, &self->server->roles[NY_MASTER_ROLE].uuid))
            return masters.items[i].role == NY_LEADER ? NY_FOLLOWER : masters.items[i].role;
    return NY_OUTSIDER;
}

void ny_handle_registration(void *context, ny_call *call) {
    const ny_master_state *self = context;
    ny_arena *arena = ny_call_arena(call);
    Kudu__Master__GetMasterRegistrationResponsePB *reply = NY_MASTER_REPLY(call, get_master_registration);
    reply->instance_id = ny_server_instance(self->server, NY_MASTER_ROLE, arena);
    reply->registration = ny_server_registration(self->server, NY_MASTER_ROLE, arena);
    reply->cluster_id = cluster_id(self, arena);
    ny_replica_role role = own_role(self);
    NY_SET_FIELD(reply, role, ny_role_to_wire(role));
    NY_SET_FIELD(reply, member_type, member_type_of(role));
    /* `kudu master add` goes on to AddMaster once there is no error, and by then the leader must know this server. */
    ny_status status;
    if (role == NY_OUTSIDER && ny_cluster_check_joined(self->server->cluster, &status) != NY_OK) {
        status.code = NY_SERVICE_UNAVAILABLE;
        reply->error = ny_master_error(call, NY_MASTER_ERROR(CATALOG_MANAGER_NOT_INITIALIZED), &status);
    }
    ny_call_reply(call, &reply->base);
}

static void describe_master(const ny_master_state *self, const ny_master_entry *master, const ny_server_state *server,
                            ny_arena *arena, Kudu__ServerEntryPB *out) {
    if (ny_id_equal(&master->id, &self->server->roles[NY_MASTER_ROLE].uuid)) {
        out->instance_id = ny_server_instance(self->server, NY_MASTER_ROLE, arena);
        out->registration = ny_server_registration(self->server, NY_MASTER_ROLE, arena);
    } else {
        const ny_server_info *info = server ? &server->info : &(ny_server_info){.id = master->id};
        out->instance_id = ny_instance_to_wire(info, arena);
        if (server)
            out->registration = ny_registration_to_wire(info, &master->address, self->server->web.is_https, arena);
        if (!server || !server->is_up) {
            ny_status status;
            ny_status_set(&status, NY_NETWORK_ERROR, "master %s at %s does not report", master->id.text,
                          ny_address_format(&master->address).text);
            out->error = ny_status_to_wire(&status, arena);
        }
    }
    out->cluster_id = cluster_id(self, arena);
    NY_SET_FIELD(out, role, ny_role_to_wire(master->role));
    NY_SET_FIELD(out, member_type, member_type_of(master->role));
}

void ny_handle_list_masters(void *context, ny_call *call) {
    const ny_master_state *self = context;
    ny_arena *arena = ny_call_arena(call);
    ny_master_list masters;
    ny_cluster_list_masters(self->server->cluster, &masters);
    ny_server_states servers = {0};
    ny_master_list_servers(self->master, &servers);
    Kudu__Master__ListMastersResponsePB *reply = NY_MASTER_REPLY(call, list_masters);
    reply->n_masters = masters.count;
    reply->masters = ny_message_new_list(arena, &kudu__server_entry_pb__descriptor, masters.count);
    for (uint32_t i = 0; i < masters.count; i++)
        describe_master(self, &masters.items[i], ny_find_server_state(&servers, &masters.items[i].id), arena,
                        reply->masters[i]);
    ny_call_reply(call, &reply->base);
    free(servers.items);
}

void ny_handle_add_master(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Kudu__Master__AddMasterRequestPB *request = ny_call_request(call);
    Kudu__Master__AddMasterResponsePB *reply = NY_MASTER_REPLY(call, add_master);
    ny_status status;
    ny_address address;
    ny_code code = ny_address_from_wire(request->rpc_addr, &address, &status);
    if (code == NY_OK) code = ny_master_add_master(self->master, &address, &status);
    reply->error = code == NY_ALREADY_PRESENT ? ny_master_error(call, NY_MASTER_ERROR(MASTER_ALREADY_PRESENT), &status)
                                              : ny_master_outcome(call, code, &status);
    ny_call_reply(call, &reply->base);
}

void ny_handle_remove_master(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Kudu__Master__RemoveMasterRequestPB *request = ny_call_request(call);
    Kudu__Master__RemoveMasterResponsePB *reply = NY_MASTER_REPLY(call, remove_master);
    ny_status status;
    ny_address address;
    ny_id id;
    bool has_id = request->master_uuid.len > 0;
    ny_code code = ny_address_from_wire(request->rpc_addr, &address, &status);
    if (code == NY_OK && has_id) code = ny_server_id_from_wire(request->master_uuid, &id, &status);
    if (code == NY_OK) code = ny_master_remove_master(self->master, &address, has_id ? &id : NULL, &status);
    reply->error = ny_master_outcome(call, code, &status);
    ny_call_reply(call, &reply->base);
}

void ny_handle_list_tablet_servers(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Kudu__Master__ListTabletServersRequestPB *request = ny_call_request(call);
    ny_arena *arena = ny_call_arena(call);
    ny_server_states servers = {0};
    ny_master_list_servers(self->master, &servers);
    Kudu__Master__ListTabletServersResponsePB *reply = NY_MASTER_REPLY(call, list_tablet_servers);
    reply->servers =
        ny_message_new_list(arena, &kudu__master__list_tablet_servers_response_pb__entry__descriptor, servers.count);
    for (size_t i = 0; i < servers.count; i++) {
        ny_server_state *server = &servers.items[i];
        if (server->info.role == NY_ROLE_MASTER || !*server->info.address.host) continue;
        Kudu__Master__ListTabletServersResponsePB__Entry *entry = reply->servers[reply->n_servers++];
        entry->instance_id = ny_instance_to_wire(&server->info, arena);
        entry->registration =
            ny_registration_to_wire(&server->info, &server->info.address, self->server->web.is_https, arena);
        NY_SET_FIELD(entry, millis_since_heartbeat, (int32_t)NY_MIN(server->silent_micros / MICROS_PER_MS, INT32_MAX));
        if (*server->location.text) entry->location = server->location.text;
        /* Kudu has no state for decommissioning. With this one, its rebalancer moves nothing to the server. */
        if (request->include_states)
            NY_SET_FIELD(entry, state,
                         server->mode == NY_MODE_NORMAL ? KUDU__MASTER__TSERVER_STATE_PB__NONE
                                                        : KUDU__MASTER__TSERVER_STATE_PB__MAINTENANCE_MODE);
    }
    ny_call_reply(call, &reply->base);
    free(servers.items);
}

static bool is_known(ny_master *master, const ny_id *id) {
    ny_server_states servers = {0};
    ny_master_list_servers(master, &servers);
    bool is_found = ny_find_server_state(&servers, id);
    free(servers.items);
    return is_found;
}

static ny_code change_state(ny_master *master, const Kudu__Master__ChangeTServerStateRequestPB *request,
                            ny_status *status) {
    const Kudu__Master__TServerStateChangePB *change = request->change;
    bool enters = change && change->change == STATE_CHANGE(ENTER_MAINTENANCE_MODE);
    if (!change || (!enters && change->change != STATE_CHANGE(EXIT_MAINTENANCE_MODE)))
        return ny_fail(status, NY_INVALID_ARGUMENT, "the request neither begins nor ends a maintenance");
    ny_id id;
    ny_code code = ny_server_id_from_wire(change->uuid, &id, status);
    if (code != NY_OK) return code;
    bool may_be_unknown = request->handle_missing_tserver ==
                          KUDU__MASTER__CHANGE_TSERVER_STATE_REQUEST_PB__HANDLE_MISSING_TS__ALLOW_MISSING_TSERVER;
    if (enters && !may_be_unknown && !is_known(master, &id))
        return ny_fail(status, NY_NOT_FOUND, "tablet server %s has not been registered", id.text);
    return ny_master_set_mode(master, &id, enters ? NY_MODE_MAINTENANCE : NY_MODE_NORMAL, status);
}

void ny_handle_change_server_state(void *context, ny_call *call) {
    const ny_master_state *self = context;
    Kudu__Master__ChangeTServerStateResponsePB *reply = NY_MASTER_REPLY(call, change_tserver_state);
    ny_status status;
    reply->error = ny_master_outcome(call, change_state(self->master, ny_call_request(call), &status), &status);
    ny_call_reply(call, &reply->base);
}

/* The tool tells every master, and fails if one objects. The followers learn of it from the leader, so they object only
 * if they know of none. */
static ny_code unregister(const ny_master_state *self, const Kudu__Master__UnregisterTServerRequestPB *request,
                          ny_status *status) {
    ny_id id;
    ny_code code = ny_server_id_from_wire(request->uuid, &id, status);
    if (code == NY_OK)
        code = ny_master_forget_server(self->master, &id, request->force_unregister_live_tserver, true, status);
    if (code == NY_NOT_FOUND) return NY_OK;
    if (code != NY_ILLEGAL_STATE || self->stands_in) return code;
    ny_master_list masters;
    ny_cluster_list_masters(self->server->cluster, &masters);
    for (uint32_t i = 0; i < masters.count; i++)
        if (masters.items[i].role == NY_LEADER) return NY_OK;
    return code;
}

void ny_handle_unregister(void *context, ny_call *call) {
    Kudu__Master__UnregisterTServerResponsePB *reply = NY_MASTER_REPLY(call, unregister_tserver);
    ny_status status;
    reply->error = ny_master_outcome(call, unregister(context, ny_call_request(call), &status), &status);
    ny_call_reply(call, &reply->base);
}
