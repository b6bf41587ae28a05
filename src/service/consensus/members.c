/* The calls that change a group's members. */
#include "column/format.h"
#include "runtime/log.h"
#include "service/consensus/calls.h"
#include "service/identity.h"

typedef Kudu__Consensus__BulkChangeConfigRequestPB__ConfigChangeItemPB change_item;

enum { ITEMS_MAX = NY_MEMBERS_MAX, STEPS_PER_ITEM = 2 };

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
    bool will_vote = peer->member_type == NY_MEMBER_TYPE(VOTER) || (peer->attrs && peer->attrs->promote);
    out->steps[out->step_count++] = (ny_member_step){NY_MEMBER_ADD, server_id, .will_vote = will_vote};
    return ny_address_from_wire(peer->last_known_addr, &newcomer->address, status);
}

static ny_code read_modification(const Kudu__Consensus__RaftPeerPB *peer, ny_id server_id, change *out,
                                 ny_status *status) {
    const Kudu__Consensus__RaftPeerAttrsPB *attrs = peer->attrs;
    bool promotes = (peer->has_member_type && peer->member_type == NY_MEMBER_TYPE(VOTER)) || (attrs && attrs->promote);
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
    if (peer->has_member_type && peer->member_type != NY_MEMBER_TYPE(VOTER) &&
        peer->member_type != NY_MEMBER_TYPE(NON_VOTER))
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

static void reply_to_change(ny_call *call, ny_consensus_error *error) {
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
    reply_to_change(proposed->call, proposal->failure ? ny_consensus_refusal(proposed->call, proposal->failure) : NULL);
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
    ny_consensus_error *error = ny_consensus_use_replica(identity, call, request->dest_uuid, request->tablet_id, &slot);
    if (!error) {
        ny_status status;
        if (propose_change(identity->server->node, call, request, slot, &status) == NY_OK) return;
        ny_slot_release(slot);
        error = ny_consensus_refusal(call, &status);
    }
    reply_to_change(call, error);
}

void ny_handle_bulk_change_config(void *context, ny_call *call) {
    change_members(context, call, ny_call_request(call));
}

void ny_handle_change_config(void *context, ny_call *call) {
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

void ny_handle_unsafe_change_config(void *context, ny_call *call) {
    const ny_server_identity *identity = context;
    const Kudu__Consensus__UnsafeChangeConfigRequestPB *request = ny_call_request(call);
    ny_slot *slot = NULL;
    ny_consensus_error *error = ny_consensus_use_replica(context, call, request->dest_uuid, request->tablet_id, &slot);
    if (!error) {
        ny_status status;
        ny_replica *replica = ny_slot_replica(slot);
        if (force_members(identity->server->node, replica, request->new_config, &status) == NY_OK)
            ny_log(NY_LOG_WARNING, "%s has forced the members of tablet %s", ny_quote_text(ny_call_user(call)).text,
                   ny_replica_tablet_id(replica).text);
        else error = ny_consensus_refusal(call, &status);
        ny_slot_release(slot);
    }
    reply_to_change(call, error);
}
