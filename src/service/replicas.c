/* The list of a tablet server's replicas, and quiescing it. */
#include "column/format.h"
#include "node/scanner.h"
#include "proto/tserver.pb-c.h"
#include "rpc/convert/table.h"
#include "runtime/log.h"
#include "service/generic.h"
#include "service/identity.h"
#include "service/permit.h"

#define TABLET_STATE(name) KUDU__TABLET__TABLET_STATE_PB__##name
typedef Kudu__Tserver__ListTabletsResponsePB__StatusAndSchemaPB listed_tablet;

static char *failure_of(ny_node *node, const ny_id *tablet_id, ny_arena *arena) {
    ny_status status;
    ny_slot *slot = NULL;
    ny_code code = ny_node_use_replica(node, tablet_id, &slot, &status);
    if (code == NY_OK) {
        code = ny_replica_health(ny_slot_replica(slot), &status);
        ny_slot_release(slot);
    }
    return code == NY_OK ? "failed" : ny_arena_text(arena, status.message, strlen(status.message));
}

/* `table` is NULL while the replica lacks its definition. */
static Kudu__Tablet__TabletStatusPB *describe_status(const ny_server *server, const ny_replica_report *report,
                                                     const ny_table *table, uint32_t tablet, ny_arena *arena) {
    Kudu__Tablet__TabletStatusPB *out = ny_message_new(arena, &kudu__tablet__tablet_status_pb__descriptor);
    out->tablet_id = ny_id_to_wire(&report->tablet_id, arena);
    out->table_name = table ? (char *)table->name : "";
    if (table) out->partition = ny_partition_to_wire(table, tablet, arena);
    ProtobufCBinaryData directory = ny_field_text(report->data_root ? ny_root_path(report->data_root) : "");
    out->data_dirs = ny_arena_copy(arena, &directory, sizeof directory);
    out->n_data_dirs = report->data_root != NULL;
    NY_SET_FIELD(out, tablet_data_state, KUDU__TABLET__TABLET_DATA_STATE__TABLET_DATA_READY);
    if (report->state.has_failed) {
        NY_SET_FIELD(out, state, TABLET_STATE(FAILED));
        out->last_status = failure_of(server->node, &report->tablet_id, arena);
    } else {
        NY_SET_FIELD(out, state, table ? TABLET_STATE(RUNNING) : TABLET_STATE(BOOTSTRAPPING));
        NY_SET_FIELD(out, estimated_on_disk_size, (int64_t)report->size_bytes);
        out->last_status = table ? "running" : "waiting for its table's definition";
    }
    return out;
}

/* The tables that a list names. The tablets of one share the messages of its schema. */
typedef struct {
    const ny_table *table;
    const listed_tablet *first;
} listed_table;
typedef NY_ARRAY(listed_table) listed_tables;

/* Takes the reference to the table. */
static const listed_tablet *first_of_table(listed_tables *tables, const ny_table *table, const listed_tablet *entry) {
    for (size_t i = 0; i < tables->count; i++) {
        if (tables->items[i].table != table) continue;
        ny_table_release(table);
        return tables->items[i].first;
    }
    NY_PUSH(*tables, (listed_table){table, entry});
    return entry;
}

static listed_tablet *describe(const ny_server *server, const ny_replica_report *report, bool with_schema,
                               listed_tables *tables, ny_arena *arena) {
    listed_tablet *entry =
        ny_message_new(arena, &kudu__tserver__list_tablets_response_pb__status_and_schema_pb__descriptor);
    ny_status status;
    const ny_table *table = NULL;
    uint32_t tablet = 0;
    if (ny_node_find_tablet(server->node, ny_slice_of(report->tablet_id.text), &table, &tablet, &status) != NY_OK)
        table = NULL;
    entry->tablet_status = describe_status(server, report, table, tablet, arena);
    NY_SET_FIELD(entry, role, ny_role_to_wire(report->state.has_failed ? NY_OUTSIDER : report->state.role));
    const listed_tablet *first = table ? first_of_table(tables, table, entry) : NULL;
    if (!first || !with_schema) return entry;
    bool is_first = first == entry;
    entry->schema = is_first ? ny_schema_to_wire(table->schema, NY_COLUMN_STORED, arena) : first->schema;
    entry->partition_schema =
        is_first ? ny_partition_schema_to_wire(table, table->schema, arena) : first->partition_schema;
    NY_SET_FIELD(entry, schema_version, table->schema->version);
    return entry;
}

static bool describe_user_replica(ny_node *node, const ny_id *id, ny_replica_report *out) {
    return strcmp(id->text, NY_CATALOG_TABLET_ID) != 0 && ny_node_describe_replica(node, id, out);
}

static void list_tablets(void *context, ny_call *call) {
    const ny_server *server = context;
    if (!ny_permit_demand_admin(server, call)) return;
    const Kudu__Tserver__ListTabletsRequestPB *request = ny_call_request(call);
    ny_arena *arena = ny_call_arena(call);
    ny_ids ids = {0};
    listed_tables tables = {0};
    ny_node_list_replicas(server->node, &ids);
    Kudu__Tserver__ListTabletsResponsePB reply = KUDU__TSERVER__LIST_TABLETS_RESPONSE_PB__INIT;
    reply.status_and_schema = ny_arena_alloc(arena, ids.count * sizeof(void *));
    ny_replica_report report;
    for (size_t i = 0; i < ids.count; i++)
        if (describe_user_replica(server->node, &ids.items[i], &report))
            reply.status_and_schema[reply.n_status_and_schema++] =
                describe(server, &report, request->need_schema_info, &tables, arena);
    ny_call_reply(call, &reply.base);
    for (size_t i = 0; i < tables.count; i++) ny_table_release(tables.items[i].table);
    free(tables.items);
    free(ids.items);
}

static ny_code start_tablet_list(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
    static const ny_rpc_method method = {"ListTablets", &kudu__tserver__list_tablets_request_pb__descriptor,
                                         list_tablets, true, NY_FOR_USERS};
    *out = (ny_rpc_service){"kudu.tserver.TabletServerService", &method, 1, .context = server, .pool = server->workers};
    return NY_OK;
}

const ny_service ny_tablet_list_service = {.start = start_tablet_list};

/* Without the catalog's, which is the master's. */
static size_t count_leaders(ny_node *node) {
    size_t count = ny_groups_leader_count(ny_node_groups(node));
    ny_replica_report catalog;
    bool leads_catalog =
        ny_node_describe_replica(node, &(ny_id){NY_CATALOG_TABLET_ID}, &catalog) && catalog.state.role == NY_LEADER;
    return count - (leads_catalog && count > 0);
}

static void quiesce(void *context, ny_call *call) {
    ny_server *server = context;
    const Kudu__Tserver__QuiesceTabletServerRequestPB *request = ny_call_request(call);
    if (request->has_quiesce) {
        server->is_quiescing = request->quiesce;
        ny_cluster_quiesce(server->cluster, request->quiesce);
        ny_log(NY_LOG_INFO, "%s has %s quiescing", ny_quote_text(ny_call_user(call)).text,
               request->quiesce ? "started" : "stopped");
    }
    Kudu__Tserver__QuiesceTabletServerResponsePB reply = KUDU__TSERVER__QUIESCE_TABLET_SERVER_RESPONSE_PB__INIT;
    NY_SET_FIELD(&reply, is_quiescing, server->is_quiescing);
    if (request->return_stats) {
        NY_SET_FIELD(&reply, num_leaders, (int32_t)count_leaders(server->node));
        NY_SET_FIELD(&reply, num_active_scanners, (int32_t)ny_node_scanner_count(server->node));
    }
    ny_call_reply(call, &reply.base);
}

static ny_code start_admin(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
    enum { QUIESCING_FEATURE = 3 };
    static const ny_rpc_method method = {"Quiesce", &kudu__tserver__quiesce_tablet_server_request_pb__descriptor,
                                         quiesce, true, NY_FOR_ADMINS | NY_FOR_SERVERS};
    *out = (ny_rpc_service){"kudu.tserver.TabletServerAdminService", &method,           1,
                            NY_RPC_FEATURE(QUIESCING_FEATURE),       .context = server, .pool = server->workers};
    return NY_OK;
}

const ny_service ny_admin_service = {.start = start_admin};
