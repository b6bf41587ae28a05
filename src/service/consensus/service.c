/* Kudu's ConsensusService, as far as tools call it: what a replica knows of its group, and changes to that. A master's
 * port answers for the catalog, and a tablet server's for the other tablets. */
#include "column/format.h"
#include "service/consensus/calls.h"
#include "service/generic.h"
#include "service/identity.h"

#define ERROR_CODE(name) KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__##name
#define HEALTH(name) KUDU__CONSENSUS__HEALTH_REPORT_PB__HEALTH_STATUS__##name

static ny_consensus_error *error_of(ny_call *call, Kudu__Tserver__TabletServerErrorPB__Code code,
                                    const ny_status *status) {
    ny_consensus_error *error = ny_message_new(ny_call_arena(call), &kudu__tserver__tablet_server_error_pb__descriptor);
    error->code = code;
    error->status = ny_status_to_wire(status, ny_call_arena(call));
    return error;
}

ny_consensus_error *ny_consensus_refusal(ny_call *call, const ny_status *status) {
    switch (status->code) {
    case NY_ILLEGAL_STATE: return error_of(call, ERROR_CODE(NOT_THE_LEADER), status);
    case NY_ABORTED: return error_of(call, ERROR_CODE(CAS_FAILED), status);
    case NY_INVALID_ARGUMENT:
    case NY_NOT_FOUND:
    case NY_ALREADY_PRESENT: return error_of(call, ERROR_CODE(INVALID_CONFIG), status);
    default: return error_of(call, ERROR_CODE(UNKNOWN_ERROR), status);
    }
}

/* NULL if the call is meant for this server. */
static ny_consensus_error *check_destination(const ny_server_identity *identity, ny_call *call,
                                             ProtobufCBinaryData uuid) {
    if (uuid.len == 0 || ny_slice_equal(ny_field_slice(uuid), ny_slice_of(identity->uuid.text))) return NULL;
    ny_status status;
    ny_status_set(&status, NY_INVALID_ARGUMENT, "the call is meant for another server; this is %s",
                  identity->uuid.text);
    return error_of(call, ERROR_CODE(WRONG_SERVER_UUID), &status);
}

static bool answers_for(const ny_server_identity *identity, const ny_id *tablet_id) {
    return (strcmp(tablet_id->text, NY_CATALOG_TABLET_ID) == 0) == (identity->role == NY_MASTER_ROLE);
}

ny_consensus_error *ny_consensus_use_replica(const ny_server_identity *identity, ny_call *call,
                                             ProtobufCBinaryData destination, ProtobufCBinaryData tablet,
                                             ny_slot **out) {
    ny_consensus_error *error = check_destination(identity, call, destination);
    if (error) return error;
    ny_id id;
    ny_status status;
    ny_code code = ny_id_parse(ny_field_slice(tablet), &id) && answers_for(identity, &id)
                       ? ny_node_use_replica(identity->server->node, &id, out, &status)
                       : ny_fail(&status, NY_NOT_FOUND, "tablet not found: %s", ny_quote(ny_field_slice(tablet)).text);
    if (code == NY_OK) return NULL;
    return error_of(call, code == NY_NOT_FOUND ? ERROR_CODE(TABLET_NOT_FOUND) : ERROR_CODE(TABLET_NOT_RUNNING),
                    &status);
}

static Kudu__Consensus__HealthReportPB *health_to_wire(ny_member_health health, ny_arena *arena) {
    static const Kudu__Consensus__HealthReportPB__HealthStatus statuses[] = {
        [NY_MEMBER_UNKNOWN] = HEALTH(UNKNOWN),
        [NY_MEMBER_HEALTHY] = HEALTH(HEALTHY),
        [NY_MEMBER_BEHIND] = HEALTH(UNKNOWN),
        [NY_MEMBER_ABSENT] = HEALTH(FAILED),
        [NY_MEMBER_FAILED] = HEALTH(FAILED_UNRECOVERABLE),
    };
    Kudu__Consensus__HealthReportPB *report = ny_message_new(arena, &kudu__consensus__health_report_pb__descriptor);
    NY_SET_FIELD(report, overall_health, statuses[health]);
    return report;
}

static void describe_member(const ny_server_identity *identity, const ny_member *member, ny_arena *arena,
                            Kudu__Consensus__RaftPeerPB *out) {
    NY_SET_FIELD(out, permanent_uuid, ny_field_text(ny_id_to_wire(&member->server_id, arena)));
    NY_SET_FIELD(out, member_type, member->is_voter ? NY_MEMBER_TYPE(VOTER) : NY_MEMBER_TYPE(NON_VOTER));
    ny_address address = identity->advertised.items[0];
    if (ny_id_equal(&member->server_id, &identity->uuid) ||
        ny_peer_address(ny_peers_get(ny_node_peers(identity->server->node), &member->server_id), &address))
        out->last_known_addr = ny_address_to_wire(&address, arena);
    if (!member->will_vote && !member->will_leave) return;
    out->attrs = ny_message_new(arena, &kudu__consensus__raft_peer_attrs_pb__descriptor);
    NY_SET_FIELD(out->attrs, promote, member->will_vote && !member->is_voter);
    NY_SET_FIELD(out->attrs, replace, member->will_leave);
}

static Kudu__Consensus__ConsensusStatePB *
state_to_wire(const ny_server_identity *identity, const ny_replica_state *state, bool with_health, ny_arena *arena) {
    Kudu__Consensus__RaftConfigPB *group = ny_message_new(arena, &kudu__consensus__raft_config_pb__descriptor);
    NY_SET_FIELD(group, opid_index, (int64_t)state->membership.index);
    group->n_peers = state->membership.count;
    group->peers = ny_message_new_list(arena, &kudu__consensus__raft_peer_pb__descriptor, group->n_peers);
    for (size_t i = 0; i < group->n_peers; i++) {
        describe_member(identity, &state->membership.members[i], arena, group->peers[i]);
        if (with_health && state->role == NY_LEADER)
            group->peers[i]->health_report = health_to_wire(state->health[i], arena);
    }
    Kudu__Consensus__ConsensusStatePB *wire = ny_message_new(arena, &kudu__consensus__consensus_state_pb__descriptor);
    wire->current_term = (int64_t)state->term;
    if (ny_id_is_set(&state->leader)) wire->leader_uuid = ny_id_to_wire(&state->leader, arena);
    wire->committed_config = group;
    return wire;
}

/* Each once, in order. */
static ny_ids asked_tablets(ny_node *node, const Kudu__Consensus__GetConsensusStateRequestPB *request) {
    ny_ids ids = {0};
    if (request->n_tablet_ids == 0) ny_node_list_replicas(node, &ids);
    ny_id id;
    for (size_t i = 0; i < request->n_tablet_ids; i++)
        if (ny_id_parse(ny_field_slice(request->tablet_ids[i]), &id)) NY_PUSH(ids, id);
    if (ids.count > 1) qsort(ids.items, ids.count, sizeof id, ny_id_order);
    size_t kept = 0;
    for (size_t i = 0; i < ids.count; i++)
        if (kept == 0 || !ny_id_equal(&ids.items[kept - 1], &ids.items[i])) ids.items[kept++] = ids.items[i];
    ids.count = kept;
    return ids;
}

static void get_consensus_state(void *context, ny_call *call) {
    const ny_server_identity *identity = context;
    const Kudu__Consensus__GetConsensusStateRequestPB *request = ny_call_request(call);
    ny_arena *arena = ny_call_arena(call);
    Kudu__Consensus__GetConsensusStateResponsePB reply = KUDU__CONSENSUS__GET_CONSENSUS_STATE_RESPONSE_PB__INIT;
    reply.error = check_destination(identity, call, request->dest_uuid);
    reply.replica_management_info = ny_message_new(arena, &kudu__consensus__replica_management_info_pb__descriptor);
    NY_SET_FIELD(reply.replica_management_info, replacement_scheme,
                 KUDU__CONSENSUS__REPLICA_MANAGEMENT_INFO_PB__REPLACEMENT_SCHEME__PREPARE_REPLACEMENT_BEFORE_EVICTION);

    bool with_health = request->report_health == KUDU__CONSENSUS__INCLUDE_HEALTH_REPORT__INCLUDE_HEALTH_REPORT;
    ny_ids ids = reply.error ? (ny_ids){0} : asked_tablets(identity->server->node, request);
    reply.tablets = ny_arena_alloc(arena, ids.count * sizeof(void *));
    for (size_t i = 0; i < ids.count; i++) {
        ny_replica_report report;
        if (!answers_for(identity, &ids.items[i]) ||
            !ny_node_describe_replica(identity->server->node, &ids.items[i], &report) ||
            report.state.membership.count == 0)
            continue;
        Kudu__Consensus__GetConsensusStateResponsePB__TabletConsensusInfoPB *entry = reply.tablets[reply.n_tablets++] =
            ny_message_new(arena,
                           &kudu__consensus__get_consensus_state_response_pb__tablet_consensus_info_pb__descriptor);
        entry->tablet_id = ny_field_text(ids.items[i].text);
        entry->cstate = state_to_wire(identity, &report.state, with_health, arena);
    }
    ny_call_reply(call, &reply.base);
    free(ids.items);
}

/* The term of a committed entry is known only if that is the last, or if this replica leads and has caught up. */
static ny_code find_last_entry(const ny_replica_state *state, Kudu__Consensus__OpIdType type,
                               Kudu__Consensus__OpId *out, ny_status *status) {
    bool is_committed = type == KUDU__CONSENSUS__OP_ID_TYPE__COMMITTED_OPID;
    if (!is_committed && type != KUDU__CONSENSUS__OP_ID_TYPE__RECEIVED_OPID)
        return ny_fail(status, NY_INVALID_ARGUMENT, "unknown type of operation id: %d", (int)type);
    bool has_own_term = state->role == NY_LEADER && state->has_caught_up;
    if (is_committed && state->commit_index != state->last_index && !has_own_term)
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "entries are being committed; ask again, or ask the leader");
    out->index = (int64_t)(is_committed ? state->commit_index : state->last_index);
    out->term = (int64_t)state->last_term;
    return NY_OK;
}

static void get_last_op_id(void *context, ny_call *call) {
    const Kudu__Consensus__GetLastOpIdRequestPB *request = ny_call_request(call);
    Kudu__Consensus__GetLastOpIdResponsePB reply = KUDU__CONSENSUS__GET_LAST_OP_ID_RESPONSE_PB__INIT;
    Kudu__Consensus__OpId last = KUDU__CONSENSUS__OP_ID__INIT;
    ny_slot *slot = NULL;
    reply.error = ny_consensus_use_replica(context, call, request->dest_uuid, request->tablet_id, &slot);
    if (!reply.error) {
        ny_status status;
        ny_replica_state state;
        ny_replica_get_state(ny_slot_replica(slot), &state);
        ny_slot_release(slot);
        if (find_last_entry(&state, request->opid_type, &last, &status) == NY_OK) reply.opid = &last;
        else reply.error = error_of(call, ERROR_CODE(UNKNOWN_ERROR), &status);
    }
    ny_call_reply(call, &reply.base);
}

static ny_code step_down(ny_replica *replica, const Kudu__Consensus__LeaderStepDownRequestPB *request,
                         ny_status *status) {
    if (request->mode != KUDU__CONSENSUS__LEADER_STEP_DOWN_MODE__GRACEFUL || !request->has_mode) {
        if (!request->has_new_leader_uuid) return ny_replica_step_down(replica, status);
        return ny_fail(status, NY_INVALID_ARGUMENT, "an abrupt step-down cannot name the new leader");
    }
    if (!request->has_new_leader_uuid) return ny_replica_hand_over(replica, NULL, status);
    ny_id successor;
    ny_code code = ny_server_id_from_wire(request->new_leader_uuid, &successor, status);
    return code == NY_OK ? ny_replica_hand_over(replica, &successor, status) : code;
}

static void leader_step_down(void *context, ny_call *call) {
    const Kudu__Consensus__LeaderStepDownRequestPB *request = ny_call_request(call);
    Kudu__Consensus__LeaderStepDownResponsePB reply = KUDU__CONSENSUS__LEADER_STEP_DOWN_RESPONSE_PB__INIT;
    ny_slot *slot = NULL;
    reply.error = ny_consensus_use_replica(context, call, request->dest_uuid, request->tablet_id, &slot);
    if (!reply.error) {
        ny_status status;
        if (step_down(ny_slot_replica(slot), request, &status) != NY_OK)
            reply.error = ny_consensus_refusal(call, &status);
        ny_slot_release(slot);
    }
    ny_call_reply(call, &reply.base);
}

static ny_code start(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)status;
#define REQUEST(name) (&kudu__consensus__##name##_request_pb__descriptor)
    static const ny_rpc_method methods[] = {
        {"GetConsensusState", REQUEST(get_consensus_state), get_consensus_state, true, NY_FOR_ADMINS | NY_FOR_SERVERS},
        {"GetLastOpId", REQUEST(get_last_op_id), get_last_op_id, true, NY_FOR_ADMINS | NY_FOR_SERVERS},
        {"LeaderStepDown", REQUEST(leader_step_down), leader_step_down, true, NY_FOR_ADMINS | NY_FOR_SERVERS},
        {"ChangeConfig", REQUEST(change_config), ny_handle_change_config, true, NY_FOR_ADMINS | NY_FOR_SERVERS},
        {"BulkChangeConfig", REQUEST(bulk_change_config), ny_handle_bulk_change_config, true,
         NY_FOR_ADMINS | NY_FOR_SERVERS},
        {"UnsafeChangeConfig", REQUEST(unsafe_change_config), ny_handle_unsafe_change_config, true,
         NY_FOR_ADMINS | NY_FOR_SERVERS},
    };
    *out = (ny_rpc_service){"kudu.consensus.ConsensusService", methods, NY_COUNT(methods),
                            .context = &server->roles[role], .pool = server->workers};
    return NY_OK;
}

const ny_service ny_consensus_service = {.start = start};
