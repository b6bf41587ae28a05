/* What `kudu cluster ksck` and its kin ask about the replicas on a server. */
#include "node/operator.h"
#include "node/scanner.h"
#include "proto/consensus.pb-c.h"
#include "rpc/convert/table.h"
#include "runtime/log.h"
#include "service/generic.h"

/* Clients and tools know the masters' own group by this id. */
static const ny_id catalog_tablet = {"00000000000000000000000000000000"};

typedef struct {
    const ny_table *table;
    uint32_t number;
} held_tablet;

typedef struct {
    ny_tables tables;
    NY_ARRAY(held_tablet) tablets;
} holdings;

static holdings list_holdings(ny_node *node) {
    holdings held = {0};
    ny_node_get_tables(node, &held.tables);
    for (size_t i = 0; i < held.tables.count; i++) {
        const ny_table *table = held.tables.items[i];
        for (uint32_t number = 0; number < table->partitioning.tablet_count; number++)
            if (ny_node_holds_tablet(node, table, number)) NY_PUSH(held.tablets, (held_tablet){table, number});
    }
    return held;
}

static void free_holdings(holdings *held) {
    free(held->tablets.items);
    ny_tables_free(&held->tables);
}

static Kudu__Tablet__TabletStatusPB *describe_status(const ny_server *server, held_tablet tablet, ny_arena *arena) {
    Kudu__Tablet__TabletStatusPB *out = ny_message_new(arena, &kudu__tablet__tablet_status_pb__descriptor);
    out->tablet_id = (char *)tablet.table->tablet_ids[tablet.number].text;
    out->table_name = (char *)tablet.table->name;
    out->partition = ny_partition_to_wire(tablet.table, tablet.number, arena);
    ProtobufCBinaryData directory = ny_field_text(server->flags->fs_wal_dir);
    out->data_dirs = ny_arena_copy(arena, &directory, sizeof directory);
    out->n_data_dirs = 1;
    NY_SET_FIELD(out, tablet_data_state, KUDU__TABLET__TABLET_DATA_STATE__TABLET_DATA_READY);

    ny_status status;
    ny_tablet_stats stats;
    ny_code code = ny_node_tablet_stats(server->node, tablet.table, tablet.number, &stats, &status);
    if (code == NY_OK) {
        NY_SET_FIELD(out, state, KUDU__TABLET__TABLET_STATE_PB__RUNNING);
        NY_SET_FIELD(out, estimated_on_disk_size, (int64_t)stats.disk_bytes);
        out->last_status = "running";
    } else {
        NY_SET_FIELD(out, state,
                     code == NY_ABORTED ? KUDU__TABLET__TABLET_STATE_PB__STOPPED
                                        : KUDU__TABLET__TABLET_STATE_PB__FAILED);
        out->last_status = ny_arena_text(arena, status.message, strlen(status.message));
    }
    return out;
}

static void list_tablets(void *context, ny_call *call) {
    const ny_server *server = context;
    const Kudu__Tserver__ListTabletsRequestPB *request = ny_call_request(call);
    ny_arena *arena = ny_call_arena(call);
    holdings held = list_holdings(server->node);
    Kudu__Tserver__ListTabletsResponsePB reply = KUDU__TSERVER__LIST_TABLETS_RESPONSE_PB__INIT;
    reply.n_status_and_schema = held.tablets.count;
    reply.status_and_schema = ny_message_new_list(
        arena, &kudu__tserver__list_tablets_response_pb__status_and_schema_pb__descriptor, held.tablets.count);
    for (size_t i = 0; i < held.tablets.count; i++) {
        const ny_table *table = held.tablets.items[i].table;
        Kudu__Tserver__ListTabletsResponsePB__StatusAndSchemaPB *entry = reply.status_and_schema[i];
        entry->tablet_status = describe_status(server, held.tablets.items[i], arena);
        NY_SET_FIELD(entry, role, KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEADER);
        if (!request->need_schema_info) continue;
        bool is_described = i > 0 && held.tablets.items[i - 1].table == table;
        entry->schema = is_described ? reply.status_and_schema[i - 1]->schema
                                     : ny_schema_to_wire(table->schema, NY_COLUMN_STORED, arena);
        entry->partition_schema = is_described ? reply.status_and_schema[i - 1]->partition_schema
                                               : ny_partition_schema_to_wire(table, table->schema, arena);
        NY_SET_FIELD(entry, schema_version, table->schema->version);
    }
    ny_call_reply(call, &reply.base);
    free_holdings(&held);
}

static ny_code start_tablet_list(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
    static const ny_rpc_method method = {"ListTablets", &kudu__tserver__list_tablets_request_pb__descriptor,
                                         list_tablets, true};
    *out = (ny_rpc_service){"kudu.tserver.TabletServerService", &method, 1, .context = server, .pool = server->waiters};
    return NY_OK;
}

const ny_service ny_tablet_list_service = {.start = start_tablet_list};

/* NULL if the call is meant for this server. */
static Kudu__Tserver__TabletServerErrorPB *check_destination(const ny_server_identity *identity, ny_slice uuid,
                                                             ny_arena *arena) {
    if (uuid.size == 0 || ny_slice_equal(uuid, ny_slice_of(identity->uuid.text))) return NULL;
    ny_status status;
    ny_status_set(&status, NY_INVALID_ARGUMENT, "the call is meant for another server; this is %s",
                  identity->uuid.text);
    Kudu__Tserver__TabletServerErrorPB *error =
        ny_message_new(arena, &kudu__tserver__tablet_server_error_pb__descriptor);
    error->code = KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__WRONG_SERVER_UUID;
    error->status = ny_status_to_wire(&status, arena);
    return error;
}

static Kudu__Consensus__RaftConfigPB *group_of_one(const ny_server_identity *identity, ny_arena *arena) {
    Kudu__Consensus__RaftConfigPB *group = ny_message_new(arena, &kudu__consensus__raft_config_pb__descriptor);
    NY_SET_FIELD(group, opid_index, -1); /* It has never been changed. */
    group->peers = ny_message_new_list(arena, &kudu__consensus__raft_peer_pb__descriptor, 1);
    group->n_peers = 1;
    NY_SET_FIELD(group->peers[0], permanent_uuid, ny_field_text(identity->uuid.text));
    NY_SET_FIELD(group->peers[0], member_type, KUDU__CONSENSUS__RAFT_PEER_PB__MEMBER_TYPE__VOTER);
    group->peers[0]->last_known_addr = ny_addresses_to_wire(&identity->advertised, arena)[0];
    return group;
}

static int field_order(const void *left, const void *right) {
    return ny_slice_compare(ny_field_slice(*(const ProtobufCBinaryData *)left),
                            ny_field_slice(*(const ProtobufCBinaryData *)right));
}

static void get_consensus_state(void *context, ny_call *call) {
    const ny_server_identity *identity = context;
    const Kudu__Consensus__GetConsensusStateRequestPB *request = ny_call_request(call);
    ny_node *node = identity->server->node;
    ny_arena *arena = ny_call_arena(call);
    Kudu__Consensus__GetConsensusStateResponsePB reply = KUDU__CONSENSUS__GET_CONSENSUS_STATE_RESPONSE_PB__INIT;
    reply.error = check_destination(identity, ny_field_slice(request->dest_uuid), arena);
    bool is_master = identity->role == NY_MASTER_ROLE;
    holdings held = is_master ? (holdings){0} : list_holdings(node);
    size_t count = is_master ? 1 : held.tablets.count, asked_count = request->n_tablet_ids;
    if (asked_count > 1) qsort(request->tablet_ids, asked_count, sizeof *request->tablet_ids, field_order);

    Kudu__Consensus__RaftConfigPB *group = group_of_one(identity, arena);
    reply.tablets = ny_message_new_list(
        arena, &kudu__consensus__get_consensus_state_response_pb__tablet_consensus_info_pb__descriptor, count);
    for (size_t i = 0; i < count && !reply.error; i++) {
        const ny_id *id =
            is_master ? &catalog_tablet : &held.tablets.items[i].table->tablet_ids[held.tablets.items[i].number];
        ProtobufCBinaryData field = ny_field_text(id->text);
        if (asked_count > 0 && !bsearch(&field, request->tablet_ids, asked_count, sizeof field, field_order)) continue;
        Kudu__Consensus__ConsensusStatePB *state =
            ny_message_new(arena, &kudu__consensus__consensus_state_pb__descriptor);
        state->current_term = (int64_t)ny_node_tablet_term(node, *id);
        state->leader_uuid = (char *)identity->uuid.text;
        state->committed_config = group;
        reply.tablets[reply.n_tablets]->tablet_id = field;
        reply.tablets[reply.n_tablets++]->cstate = state;
    }
    ny_call_reply(call, &reply.base);
    free_holdings(&held);
}

static ny_code start_consensus(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)status;
    static const ny_rpc_method method = {
        "GetConsensusState", &kudu__consensus__get_consensus_state_request_pb__descriptor, get_consensus_state, true};
    *out = (ny_rpc_service){"kudu.consensus.ConsensusService", &method, 1, .context = &server->roles[role],
                            .pool = server->workers};
    return NY_OK;
}

const ny_service ny_consensus_service = {.start = start_consensus};

/* A group of one has nobody to hand its leadership to, so quiescing only keeps new scans away. */
static void quiesce(void *context, ny_call *call) {
    ny_server *server = context;
    const Kudu__Tserver__QuiesceTabletServerRequestPB *request = ny_call_request(call);
    if (request->has_quiesce) {
        server->is_quiescing = request->quiesce;
        ny_log(NY_LOG_INFO, "%s has %s quiescing", ny_call_user(call), request->quiesce ? "started" : "stopped");
    }
    Kudu__Tserver__QuiesceTabletServerResponsePB reply = KUDU__TSERVER__QUIESCE_TABLET_SERVER_RESPONSE_PB__INIT;
    NY_SET_FIELD(&reply, is_quiescing, server->is_quiescing);
    if (request->return_stats) {
        holdings held = list_holdings(server->node);
        NY_SET_FIELD(&reply, num_leaders, (int32_t)held.tablets.count);
        NY_SET_FIELD(&reply, num_active_scanners, (int32_t)ny_node_scanner_count(server->node));
        free_holdings(&held);
    }
    ny_call_reply(call, &reply.base);
}

static ny_code start_admin(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
    enum { QUIESCING_FEATURE = 3 };
    static const ny_rpc_method method = {"Quiesce", &kudu__tserver__quiesce_tablet_server_request_pb__descriptor,
                                         quiesce, true};
    *out = (ny_rpc_service){"kudu.tserver.TabletServerAdminService", &method, 1,
                            NY_RPC_FEATURE(QUIESCING_FEATURE),       server,  server->workers};
    return NY_OK;
}

const ny_service ny_admin_service = {.start = start_admin};
