/* The calls behind `nyala cluster`. */
#include "catalog/dropped.h"
#include "proto/nyala.pb-c.h"
#include "service/master/access.h"
#include "service/tablet_condition.h"

typedef Nyala__GetClusterStatusResponsePB cluster_status;
#define SERVER_STATE(name) NYALA__GET_CLUSTER_STATUS_RESPONSE_PB__SERVER__STATE__##name

enum { MICROS_PER_MS = 1000 };

static void describe_server(const ny_server_state *server, const ny_master_list *masters, ny_arena *arena,
                            Nyala__GetClusterStatusResponsePB__Server *out) {
    static const Nyala__GetClusterStatusResponsePB__Server__State states[] = {
        [NY_MODE_NORMAL] = SERVER_STATE(IN_SERVICE),
        [NY_MODE_MAINTENANCE] = SERVER_STATE(IN_MAINTENANCE),
        [NY_MODE_DECOMMISSIONING] = SERVER_STATE(DECOMMISSIONING),
    };
    const ny_server_info *info = &server->info;
    out->id = (char *)info->id.text;
    if (*info->master_address.host) out->master_address = ny_address_to_wire(&info->master_address, arena);
    if (*info->address.host) out->tablet_server_address = ny_address_to_wire(&info->address, arena);
    if (*info->web_address.host) out->web_address = ny_address_to_wire(&info->web_address, arena);
    for (uint32_t i = 0; i < masters->count; i++)
        if (ny_id_equal(&masters->items[i].id, &info->id))
            NY_SET_FIELD(out, catalog_role, ny_role_to_wire(masters->items[i].role));
    out->is_live = server->is_up;
    out->silent_ms = server->silent_micros / MICROS_PER_MS;
    out->state = states[server->mode];
    if (*server->location.text) out->location = (char *)server->location.text;
    out->version = (char *)info->version;
    out->replica_count = server->replica_count;
    out->leader_count = server->leader_count;
}

static void describe_table(const ny_master_state *self, const ny_table *table, const ny_server_states *servers,
                           ny_arena *arena, Nyala__GetClusterStatusResponsePB__Table *out) {
    out->name = ny_field_text(ny_table_label(table, arena));
    out->replication_factor = table->replica_count;
    out->tablet_count = table->partitioning.tablet_count;
    uint32_t counts[NY_TABLET_CONDITION_COUNT] = {0};
    ny_table_count_conditions(self->master, self->server->node, servers, table, counts);
    out->unavailable_count = counts[NY_TABLET_UNAVAILABLE] + counts[NY_TABLET_STARTING];
    out->under_replicated_count = counts[NY_TABLET_UNDER_REPLICATED];
    out->moving_count = counts[NY_TABLET_MOVING];
}

void ny_handle_cluster_status(void *context, ny_call *call) {
    const ny_master_state *self = context;
    ny_arena *arena = ny_call_arena(call);
    cluster_status reply = NYALA__GET_CLUSTER_STATUS_RESPONSE_PB__INIT;
    ny_status status;
    ny_tables tables = {0};
    ny_server_states servers = {0};
    ny_master_list masters;
    reply.error = ny_master_outcome(call, ny_master_get_tables(self->master, &tables, &status), &status);
    if (!reply.error) ny_master_list_servers(self->master, &servers);
    ny_cluster_list_masters(self->server->cluster, &masters);
    ny_id cluster_id = ny_node_cluster_id(self->server->node);
    reply.cluster_id = cluster_id.text;

    reply.n_servers = servers.count;
    reply.servers =
        ny_message_new_list(arena, &nyala__get_cluster_status_response_pb__server__descriptor, servers.count);
    for (size_t i = 0; i < servers.count; i++) describe_server(&servers.items[i], &masters, arena, reply.servers[i]);
    reply.tables = ny_message_new_list(arena, &nyala__get_cluster_status_response_pb__table__descriptor, tables.count);
    ny_asker asker = ny_asker_begin(self, call);
    for (size_t i = 0; i < tables.count; i++)
        if (ny_asker_is_admin(&asker) ||
            ny_asker_check(&asker, NY_ACCESS_METADATA, tables.items[i], NY_ASK_QUIETLY, &status) == NY_OK)
            describe_table(self, tables.items[i], &servers, arena, reply.tables[reply.n_tables++]);
    ny_asker_end(&asker);
    /* A master that has ceased to lead counts no replicas, which would pass for the end of a decommissioning. */
    if (!reply.error) reply.error = ny_master_outcome(call, ny_master_check_leader(self->master, &status), &status);
    ny_call_reply(call, &reply.base);
    free(servers.items);
    ny_tables_free(&tables);
}

void ny_handle_decommission(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Nyala__DecommissionRequestPB *request = ny_call_request(call);
    ny_status status;
    ny_id id;
    ny_code code = ny_server_id_from_wire(request->server_id, &id, &status);
    if (code == NY_OK)
        code =
            ny_master_set_mode(self->master, &id, request->cancel ? NY_MODE_NORMAL : NY_MODE_DECOMMISSIONING, &status);
    Nyala__DecommissionResponsePB reply = NYALA__DECOMMISSION_RESPONSE_PB__INIT;
    reply.error = ny_master_outcome(call, code, &status);
    ny_call_reply(call, &reply.base);
}

void ny_handle_forget(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Nyala__ForgetRequestPB *request = ny_call_request(call);
    ny_status status;
    ny_id id;
    ny_code code = ny_server_id_from_wire(request->server_id, &id, &status);
    if (code == NY_OK) code = ny_master_forget_server(self->master, &id, request->force, false, &status);
    Nyala__ForgetResponsePB reply = NYALA__FORGET_RESPONSE_PB__INIT;
    reply.error = ny_master_outcome(call, code, &status);
    ny_call_reply(call, &reply.base);
}
