#include "client/cluster.h"

#include "client/internal.h"
#include "client/remote/state.h"
#include "proto/nyala.pb-c.h"

typedef Nyala__GetClusterStatusResponsePB wire_status;

static ny_code ask(ny_client *client, ny_rpc_request request, ny_rpc_reply **out, ny_status *status) {
    if (!client->remote)
        return ny_fail(status, NY_ILLEGAL_STATE, "no server holds that directory; start one with 'nyala serve'");
    request.service = "nyala.NyalaService";
    ny_code code = ny_master_ask(client->remote, (ny_master_call){.request = request}, out, status);
    if (code != NY_NOT_SUPPORTED) return code;
    return ny_fail(status, code, "that is not a cluster of Nyala's; for Kudu's, use 'kudu cluster ksck'");
}

static ny_catalog_part catalog_part_of(const Nyala__GetClusterStatusResponsePB__Server *wire) {
    if (!wire->has_catalog_role) return NY_HOLDS_NO_CATALOG;
    if (wire->catalog_role == KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEADER) return NY_CATALOG_LEADER;
    return wire->catalog_role == KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEARNER ? NY_CATALOG_LEARNER
                                                                              : NY_CATALOG_FOLLOWER;
}

static ny_service_state state_of(const Nyala__GetClusterStatusResponsePB__Server *wire) {
    switch (wire->state) {
    case NYALA__GET_CLUSTER_STATUS_RESPONSE_PB__SERVER__STATE__IN_MAINTENANCE: return NY_IN_MAINTENANCE;
    case NYALA__GET_CLUSTER_STATUS_RESPONSE_PB__SERVER__STATE__DECOMMISSIONING: return NY_DECOMMISSIONING;
    default: return NY_IN_SERVICE;
    }
}

static const char *keep_text(ny_arena *arena, const char *text) {
    return text ? ny_arena_text(arena, text, strlen(text)) : "";
}

static bool add_server(const Nyala__GetClusterStatusResponsePB__Server *wire, ny_cluster_summary *out) {
    ny_server_summary server = {.catalog = catalog_part_of(wire),
                                .state = state_of(wire),
                                .is_live = wire->is_live,
                                .silent_ms = wire->silent_ms,
                                .replica_count = wire->replica_count,
                                .leader_count = wire->leader_count,
                                .location = keep_text(&out->texts, wire->location),
                                .version = keep_text(&out->texts, wire->version)};
    if (wire->master_address) (void)ny_remote_read_address(wire->master_address, &server.master);
    if (wire->tablet_server_address) (void)ny_remote_read_address(wire->tablet_server_address, &server.tablet_server);
    if (wire->web_address) (void)ny_remote_read_address(wire->web_address, &server.web);
    if (!ny_id_parse(ny_slice_of(wire->id), &server.id)) return false;
    NY_PUSH(out->servers, server);
    return true;
}

static bool read_summary(const wire_status *wire, ny_cluster_summary *out) {
    for (size_t i = 0; i < wire->n_servers; i++)
        if (!add_server(wire->servers[i], out)) return false;
    for (size_t i = 0; i < wire->n_tables; i++) {
        const Nyala__GetClusterStatusResponsePB__Table *table = wire->tables[i];
        ny_slice name = {ny_arena_copy(&out->texts, table->name.data, table->name.len), table->name.len};
        NY_PUSH(out->tables,
                (ny_table_summary){name, table->replication_factor, table->tablet_count, table->unavailable_count,
                                   table->under_replicated_count, table->moving_count});
    }
    return wire->cluster_id && ny_id_parse(ny_slice_of(wire->cluster_id), &out->cluster_id);
}

ny_code ny_client_describe_cluster(ny_client *client, ny_cluster_summary *out, ny_status *status) {
    *out = (ny_cluster_summary){0};
    Nyala__GetClusterStatusRequestPB message = NYALA__GET_CLUSTER_STATUS_REQUEST_PB__INIT;
    ny_rpc_request request = {.method = "GetClusterStatus",
                              .message = &message.base,
                              .reply_type = &nyala__get_cluster_status_response_pb__descriptor};
    ny_rpc_reply *reply = NULL;
    ny_code code = ask(client, request, &reply, status);
    if (code == NY_OK && !read_summary(reply->message, out))
        code = ny_fail(status, NY_CORRUPTION, "the master sent an id that is none");
    ny_rpc_reply_free(reply);
    return code;
}

void ny_cluster_summary_free(ny_cluster_summary *summary) {
    free(summary->servers.items);
    free(summary->tables.items);
    ny_arena_free(&summary->texts);
    *summary = (ny_cluster_summary){0};
}

ny_code ny_client_decommission(ny_client *client, const ny_id *server_id, bool cancel, ny_status *status) {
    Nyala__DecommissionRequestPB message = NYALA__DECOMMISSION_REQUEST_PB__INIT;
    message.server_id = ny_field_text(server_id->text);
    NY_SET_FIELD(&message, cancel, cancel);
    ny_rpc_request request = {
        .method = "Decommission", .message = &message.base, .reply_type = &nyala__decommission_response_pb__descriptor};
    return ask(client, request, NULL, status);
}

ny_code ny_client_forget_server(ny_client *client, const ny_id *server_id, bool force, ny_status *status) {
    Nyala__ForgetRequestPB message = NYALA__FORGET_REQUEST_PB__INIT;
    message.server_id = ny_field_text(server_id->text);
    NY_SET_FIELD(&message, force, force);
    ny_rpc_request request = {
        .method = "Forget", .message = &message.base, .reply_type = &nyala__forget_response_pb__descriptor};
    return ask(client, request, NULL, status);
}
