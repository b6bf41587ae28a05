/* Kudu's ConsensusService, as far as tools call it: what a replica knows of its group, and changes to that. A master's
 * port answers for the catalog, and a tablet server's for the other tablets. */
#include "column/format.h"
#include "node/member.h"
#include "proto/consensus.pb-c.h"
#include "runtime/log.h"
#include "service/generic.h"
#include "service/identity.h"

#define ERROR_CODE(name) KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__##name
#define MEMBER_TYPE(name) KUDU__CONSENSUS__RAFT_PEER_PB__MEMBER_TYPE__##name
#define HEALTH(name) KUDU__CONSENSUS__HEALTH_REPORT_PB__HEALTH_STATUS__##name

typedef Kudu__Tserver__TabletServerErrorPB server_error;
typedef Kudu__Consensus__BulkChangeConfigRequestPB__ConfigChangeItemPB change_item;

enum { ITEMS_MAX = NY_MEMBERS_MAX, STEPS_PER_ITEM = 2 };

static server_error *error_of(ny_call *call, Kudu__Tserver__TabletServerErrorPB__Code code, const ny_status *status) {
    server_error *error = ny_message_new(ny_call_arena(call), &kudu__tserver__tablet_server_error_pb__descriptor);
    error->code = code;
    error->status = ny_status_to_wire(status, ny_call_arena(call));
    return error;
}

/* For what a replica has said to an order. */
static server_error *refusal_of(ny_call *call, const ny_status *status) {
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
static server_error *check_destination(const ny_server_identity *identity, ny_call *call, ProtobufCBinaryData uuid) {
    if (uuid.len == 0 || ny_slice_equal(ny_field_slice(uuid), ny_slice_of(identity->uuid.text))) return NULL;
    ny_status status;
    ny_status_set(&status, NY_INVALID_ARGUMENT, "the call is meant for another server; this is %s",
                  identity->uuid.text);
    return error_of(call, ERROR_CODE(WRONG_SERVER_UUID), &status);
}

static bool answers_for(const ny_server_identity *identity, const ny_id *tablet_id) {
    return (strcmp(tablet_id->text, NY_CATALOG_TABLET_ID) == 0) == (identity->role == NY_MASTER_ROLE);
}

/* Without an error, the caller releases *out. */
static server_error *use_replica(const ny_server_identity *identity, ny_call *call, ProtobufCBinaryData destination,
                                 ProtobufCBinaryData tablet, ny_slot **out) {
    server_error *error = check_destination(identity, call, destination);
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
    NY_SET_FIELD(out, member_type, member->is_voter ? MEMBER_TYPE(VOTER) : MEMBER_TYPE(NON_VOTER));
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
    reply.error = use_replica(context, call, request->dest_uuid, request->tablet_id, &slot);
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
    reply.error = use_replica(context, call, request->dest_uuid, request->tablet_id, &slot);
    if (!reply.error) {
        ny_status status;
        if (step_down(ny_slot_replica(slot), request, &status) != NY_OK) reply.error = refusal_of(call, &status);
        ny_slot_release(slot);
    }
    ny_call_reply(call, &reply.base);
}

typedef struct {
    ny_member_step steps[ITEMS_MAX * STEPS_PER_ITEM];
    size_t step_count;
    ny_peer_address_entry newcomers[ITEMS_MAX];
    size_t newcomer_count;
} change;

/* A newcomer that is to vote does so only once it has the tablet, so that the group never waits for its copy. */
static ny_code read_addition(const Kudu__Consensus__RaftPeerPB *peer, ny_id server_id, change *out, ny_status *status) {
    if (!peer->has_member_type || !peer->last_known_addr)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a new member needs a member type and an address");
    ny_peer_address_entry *newcomer = &out->newcomers[out->newcomer_count++];
    newcomer->server_id = server_id;
    bool will_vote = peer->member_type == MEMBER_TYPE(VOTER) || (peer->attrs && peer->attrs->promote);
    out->steps[out->step_count++] = (ny_member_step){NY_MEMBER_ADD, server_id, .will_vote = will_vote};
    return ny_address_from_wire(peer->last_known_addr, &newcomer->address, status);
}

static ny_code read_modification(const Kudu__Consensus__RaftPeerPB *peer, ny_id server_id, change *out,
                                 ny_status *status) {
    const Kudu__Consensus__RaftPeerAttrsPB *attrs = peer->attrs;
    bool promotes = (peer->has_member_type && peer->member_type == MEMBER_TYPE(VOTER)) || (attrs && attrs->promote);
    size_t count_before = out->step_count;
    if (promotes || peer->has_member_type)
        out->steps[out->step_count++] =
            (ny_member_step){promotes ? NY_MEMBER_PROMOTE : NY_MEMBER_DEMOTE, server_id, .will_vote = promotes};
    if (attrs && attrs->has_replace)
        out->steps[out->step_count++] = (ny_member_step){NY_MEMBER_MARK, server_id, .will_leave = attrs->replace};
    if (out->step_count > count_before) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "the request modifies nothing about %s", server_id.text);
}

static ny_code read_item(const change_item *item, change *out, ny_status *status) {
    const Kudu__Consensus__RaftPeerPB *peer = item->peer;
    if (!peer) return ny_fail(status, NY_INVALID_ARGUMENT, "a change must name a server");
    if (peer->has_member_type && peer->member_type != MEMBER_TYPE(VOTER) && peer->member_type != MEMBER_TYPE(NON_VOTER))
        return ny_fail(status, NY_INVALID_ARGUMENT, "a member is a VOTER or a NON_VOTER");
    ny_id server_id;
    ny_code code = ny_server_id_from_wire(peer->permanent_uuid, &server_id, status);
    if (code != NY_OK) return code;
    switch (item->type) {
    case KUDU__CONSENSUS__CHANGE_CONFIG_TYPE__ADD_PEER: return read_addition(peer, server_id, out, status);
    case KUDU__CONSENSUS__CHANGE_CONFIG_TYPE__MODIFY_PEER: return read_modification(peer, server_id, out, status);
    case KUDU__CONSENSUS__CHANGE_CONFIG_TYPE__REMOVE_PEER:
        out->steps[out->step_count++] = (ny_member_step){.kind = NY_MEMBER_REMOVE, .server_id = server_id};
        return NY_OK;
    default: return ny_fail(status, NY_INVALID_ARGUMENT, "unknown type of change: %d", (int)item->type);
    }
}

static void reply_to_change(ny_call *call, server_error *error) {
    Kudu__Consensus__ChangeConfigResponsePB reply = KUDU__CONSENSUS__CHANGE_CONFIG_RESPONSE_PB__INIT;
    reply.error = error;
    ny_call_reply(call, &reply.base);
}

typedef struct {
    ny_proposal proposal;
    ny_call *call;
    ny_slot *slot;
} proposed_change;

static void end_change(ny_proposal *proposal) {
    proposed_change *proposed = proposal->context;
    ny_slot *slot = proposed->slot;
    reply_to_change(proposed->call, proposal->failure ? refusal_of(proposed->call, proposal->failure) : NULL);
    ny_slot_release(slot);
}

static ny_code check_in_cluster(ny_node *node, ny_status *status) {
    return ny_node_is_alone(node) ? ny_fail(status, NY_NOT_SUPPORTED, "no other server has joined this one") : NY_OK;
}

/* With NY_OK the call and the slot are the proposal's. */
static ny_code propose_change(ny_node *node, ny_call *call, const Kudu__Consensus__BulkChangeConfigRequestPB *request,
                              ny_slot *slot, ny_status *status) {
    if (request->n_config_changes == 0 || request->n_config_changes > ITEMS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a request holds from 1 to %d changes", ITEMS_MAX);
    if (request->has_cas_config_opid_index && request->cas_config_opid_index <= 0)
        return ny_fail(status, NY_ABORTED, "the configuration's index is not the one given");
    change wanted = {0};
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < request->n_config_changes; i++)
        code = read_item(request->config_changes[i], &wanted, status);
    if (code == NY_OK) code = check_in_cluster(node, status);
    if (code != NY_OK) return code;

    proposed_change *proposed = ny_arena_alloc(ny_call_arena(call), sizeof *proposed);
    *proposed = (proposed_change){{.done = end_change, .context = proposed}, call, slot};
    code = ny_replica_change_members(ny_slot_replica(slot), (uint64_t)request->cas_config_opid_index, wanted.steps,
                                     wanted.step_count, &proposed->proposal, status);
    for (size_t i = 0; code == NY_OK && i < wanted.newcomer_count; i++)
        ny_peer_suggest_address(ny_peers_get(ny_node_peers(node), &wanted.newcomers[i].server_id),
                                &wanted.newcomers[i].address);
    return code;
}

static void change_members(const ny_server_identity *identity, ny_call *call,
                           const Kudu__Consensus__BulkChangeConfigRequestPB *request) {
    ny_slot *slot = NULL;
    server_error *error = use_replica(identity, call, request->dest_uuid, request->tablet_id, &slot);
    if (!error) {
        ny_status status;
        if (propose_change(identity->server->node, call, request, slot, &status) == NY_OK) return;
        ny_slot_release(slot);
        error = refusal_of(call, &status);
    }
    reply_to_change(call, error);
}

static void bulk_change_config(void *context, ny_call *call) {
    change_members(context, call, ny_call_request(call));
}

static void change_config(void *context, ny_call *call) {
    const Kudu__Consensus__ChangeConfigRequestPB *request = ny_call_request(call);
    change_item item = {.type = request->type, .peer = request->server}, *items[] = {&item};
    change_members(context, call,
                   &(Kudu__Consensus__BulkChangeConfigRequestPB){
                       .dest_uuid = request->dest_uuid,
                       .tablet_id = request->tablet_id,
                       .n_config_changes = 1,
                       .config_changes = items,
                       .has_cas_config_opid_index = request->has_cas_config_opid_index,
                       .cas_config_opid_index = request->cas_config_opid_index,
                   });
}

static ny_code force_members(ny_node *node, ny_replica *replica, const Kudu__Consensus__RaftConfigPB *group,
                             ny_status *status) {
    ny_id server_ids[NY_MEMBERS_MAX];
    if (group->n_peers == 0 || group->n_peers > NY_MEMBERS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a configuration has from 1 to %d members", NY_MEMBERS_MAX);
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < group->n_peers; i++)
        code = ny_server_id_from_wire(group->peers[i]->permanent_uuid, &server_ids[i], status);
    if (code == NY_OK) code = check_in_cluster(node, status);
    return code == NY_OK ? ny_replica_force_members(replica, server_ids, group->n_peers, status) : code;
}

static void unsafe_change_config(void *context, ny_call *call) {
    const ny_server_identity *identity = context;
    const Kudu__Consensus__UnsafeChangeConfigRequestPB *request = ny_call_request(call);
    ny_slot *slot = NULL;
    server_error *error = use_replica(context, call, request->dest_uuid, request->tablet_id, &slot);
    if (!error) {
        ny_status status;
        ny_replica *replica = ny_slot_replica(slot);
        if (force_members(identity->server->node, replica, request->new_config, &status) == NY_OK)
            ny_log(NY_LOG_WARNING, "%s has forced the members of tablet %s", ny_quote_text(ny_call_user(call)).text,
                   ny_replica_tablet_id(replica).text);
        else error = refusal_of(call, &status);
        ny_slot_release(slot);
    }
    reply_to_change(call, error);
}

static ny_code start(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)status;
#define REQUEST(name) (&kudu__consensus__##name##_request_pb__descriptor)
    static const ny_rpc_method methods[] = {
        {"GetConsensusState", REQUEST(get_consensus_state), get_consensus_state, true, NY_FOR_ADMINS | NY_FOR_SERVERS},
        {"GetLastOpId", REQUEST(get_last_op_id), get_last_op_id, true, NY_FOR_ADMINS | NY_FOR_SERVERS},
        {"LeaderStepDown", REQUEST(leader_step_down), leader_step_down, true, NY_FOR_ADMINS | NY_FOR_SERVERS},
        {"ChangeConfig", REQUEST(change_config), change_config, true, NY_FOR_ADMINS | NY_FOR_SERVERS},
        {"BulkChangeConfig", REQUEST(bulk_change_config), bulk_change_config, true, NY_FOR_ADMINS | NY_FOR_SERVERS},
        {"UnsafeChangeConfig", REQUEST(unsafe_change_config), unsafe_change_config, true,
         NY_FOR_ADMINS | NY_FOR_SERVERS},
    };
    *out = (ny_rpc_service){"kudu.consensus.ConsensusService", methods, NY_COUNT(methods),
                            .context = &server->roles[role], .pool = server->workers};
    return NY_OK;
}

const ny_service ny_consensus_service = {.start = start};
