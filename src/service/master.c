/* The service itself, what it says about servers, and heartbeats. */
#include "service/master.h"

#include "column/format.h"
#include "rpc/convert/heartbeat.h"
#include "rpc/convert/schema.h"
#include "service/heartbeater.h"
#include "service/master_state.h"

enum { MICROS_PER_MS = 1000, HOLD_MS_MAX = 10000, HELD_MAX = 2000, PURGE_WAIT_MS_MAX = 3600 * 1000 };

Kudu__Master__MasterErrorPB *ny_master_error(ny_call *call, Kudu__Master__MasterErrorPB__Code code,
                                             const ny_status *status) {
    Kudu__Master__MasterErrorPB *error =
        ny_message_new(ny_call_arena(call), &kudu__master__master_error_pb__descriptor);
    error->code = code;
    error->status = ny_status_to_wire(status, ny_call_arena(call));
    return error;
}

const ny_table *ny_master_named_table(const ny_master_state *self, ny_call *call,
                                      const Kudu__Master__TableIdentifierPB *name,
                                      Kudu__Master__MasterErrorPB **error) {
    ny_status status;
    ny_id id;
    const char *text = NULL;
    const ny_table *table = NULL;
    ny_code code = NY_OK;
    if (!name->has_table_id && !name->has_table_name)
        code = ny_fail(&status, NY_INVALID_ARGUMENT, "the request has neither a table id nor a table name");
    else if (name->has_table_id && !ny_id_parse(ny_field_slice(name->table_id), &id))
        code = ny_fail(&status, NY_NOT_FOUND, "the table does not exist: %s",
                       ny_quote(ny_field_slice(name->table_id)).text);
    else if (name->has_table_name)
        code = ny_text_from_wire(name->table_name, "a table name", ny_call_arena(call), &text, &status);
    if (code == NY_OK)
        code = ny_master_find_table(self->master, name->has_table_id ? &id : NULL, text, &table, &status);
    if (code != NY_OK) *error = ny_master_error(call, NY_MASTER_ERROR(TABLE_NOT_FOUND), &status);
    return table;
}

static char *cluster_id(const ny_master_state *self, ny_call *call) {
    return ny_arena_text(ny_call_arena(call), ny_node_cluster_id(self->server->node).text, NY_ID_CHARS);
}

static void reply_to_connect(const ny_master_state *self, ny_call *call, const ny_location *location) {
    Kudu__Master__ConnectToMasterResponsePB *reply = NY_MASTER_REPLY(call, connect_to_master);
    NY_SET_FIELD(reply, role, KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEADER);
    reply->n_master_addrs = 1; /* Clients count masters by these. */
    reply->master_addrs = ny_server_registration(self->server, NY_MASTER_ROLE, ny_call_arena(call))->rpc_addresses;
    reply->cluster_id = cluster_id(self, call);
    if (*location->text) reply->client_location = (char *)location->text;
    ny_call_reply(call, &reply->base);
}

static void connect_with_location(void *context, ny_call *call) {
    const ny_master_state *self = context;
    ny_location location = ny_locator_find(self->locator, ny_call_remote_host(call));
    reply_to_connect(self, call, &location);
}

static void connect_to_master(void *context, ny_call *call) {
    const ny_master_state *self = context;
    if (self->locator && self->server->flags->master_client_location_assignment_enabled)
        ny_call_continue_on(call, self->server->waiters, connect_with_location, context);
    else reply_to_connect(self, call, &(ny_location){0});
}

static void get_registration(void *context, ny_call *call) {
    const ny_master_state *self = context;
    Kudu__Master__GetMasterRegistrationResponsePB *reply = NY_MASTER_REPLY(call, get_master_registration);
    reply->instance_id = ny_server_instance(self->server, NY_MASTER_ROLE, ny_call_arena(call));
    reply->registration = ny_server_registration(self->server, NY_MASTER_ROLE, ny_call_arena(call));
    reply->cluster_id = cluster_id(self, call);
    NY_SET_FIELD(reply, role, KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEADER);
    NY_SET_FIELD(reply, member_type, KUDU__CONSENSUS__RAFT_PEER_PB__MEMBER_TYPE__VOTER);
    ny_call_reply(call, &reply->base);
}

static void list_masters(void *context, ny_call *call) {
    const ny_master_state *self = context;
    Kudu__Master__ListMastersResponsePB *reply = NY_MASTER_REPLY(call, list_masters);
    reply->n_masters = 1;
    reply->masters = ny_message_new_list(ny_call_arena(call), &kudu__server_entry_pb__descriptor, 1);
    Kudu__ServerEntryPB *entry = reply->masters[0];
    entry->instance_id = ny_server_instance(self->server, NY_MASTER_ROLE, ny_call_arena(call));
    entry->registration = ny_server_registration(self->server, NY_MASTER_ROLE, ny_call_arena(call));
    entry->cluster_id = cluster_id(self, call);
    NY_SET_FIELD(entry, role, KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEADER);
    NY_SET_FIELD(entry, member_type, KUDU__CONSENSUS__RAFT_PEER_PB__MEMBER_TYPE__VOTER);
    ny_call_reply(call, &reply->base);
}

static void list_tablet_servers(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Kudu__Master__ListTabletServersRequestPB *request = ny_call_request(call);
    ny_arena *arena = ny_call_arena(call);
    ny_server_states servers = {0};
    ny_master_list_servers(self->master, &servers);
    Kudu__Master__ListTabletServersResponsePB *reply = NY_MASTER_REPLY(call, list_tablet_servers);
    reply->n_servers = servers.count;
    reply->servers =
        ny_message_new_list(arena, &kudu__master__list_tablet_servers_response_pb__entry__descriptor, servers.count);
    for (size_t i = 0; i < servers.count; i++) {
        ny_server_state *server = &servers.items[i];
        Kudu__Master__ListTabletServersResponsePB__Entry *entry = reply->servers[i];
        entry->instance_id = ny_instance_to_wire(&server->info, arena);
        entry->registration = ny_registration_to_wire(&server->info, arena);
        NY_SET_FIELD(entry, millis_since_heartbeat, (int32_t)NY_MIN(server->silent_micros / MICROS_PER_MS, INT32_MAX));
        if (*server->location.text) entry->location = server->location.text;
        if (request->include_states) NY_SET_FIELD(entry, state, KUDU__MASTER__TSERVER_STATE_PB__NONE);
    }
    ny_call_reply(call, &reply->base);
    free(servers.items);
}

/* Without orders, which makes the tablet server report again at once. */
static void release_heartbeat(const ny_master_state *self, ny_call *call) {
    ny_orders none = {.cluster_id = ny_node_cluster_id(self->server->node)};
    ny_call_reply(call, &ny_orders_to_wire(&none, ny_call_arena(call))->base);
}

/* Purges, and answers the heartbeats that have waited long enough; then sets the timer for whichever is next. */
static void attend(void *context) {
    ny_master_state *self = context;
    uint64_t now = ny_os_monotonic_micros(self->server->os), version = ny_node_catalog_version(self->server->node);
    if (now >= self->next_purge_micros) {
        uint64_t wait_ms = ny_master_purge(self->master);
        self->next_purge_micros = now + NY_MIN(wait_ms, PURGE_WAIT_MS_MAX) * MICROS_PER_MS;
    }
    ny_mutex_lock(&self->mutex);
    bool releases_all = self->is_stopped || ny_node_catalog_version(self->server->node) != version;
    uint64_t next = self->next_purge_micros;
    size_t kept = 0;
    for (size_t i = 0; i < self->held.count; i++) {
        ny_held_heartbeat held = self->held.items[i];
        if (releases_all || held.until_micros <= now) {
            release_heartbeat(self, held.call);
        } else {
            self->held.items[kept++] = held;
            next = NY_MIN(next, held.until_micros);
        }
    }
    self->held.count = kept;
    if (!self->is_stopped) ny_timer_start(self->timer, (next - now) / MICROS_PER_MS + 1);
    ny_mutex_unlock(&self->mutex);
}

static void attend_soon(void *context) {
    ny_pool_post(((ny_master_state *)context)->changes, attend, context);
}

void ny_master_note_change(ny_master_state *self) {
    for (size_t i = 0; i < self->held.count; i++) self->held.items[i].until_micros = 0;
    self->next_purge_micros = 0;
    attend(self);
}

static void locate_server(const ny_master_state *self, const ny_server_info *server) {
    if (!self->locator) return;
    ny_location location = ny_locator_find(self->locator, server->address.host);
    ny_master_set_location(self->master, &server->id, &location);
}

static void heartbeat(void *context, ny_call *call) {
    ny_master_state *self = context;
    const Nyala__HeartbeatRequestPB *request = ny_call_request(call);
    ny_status status;
    ny_report report;
    ny_orders orders = {0};
    ny_code code = ny_report_from_wire(request, &report, &status);
    ny_server_info sender = report.server;
    bool has_joined = *report.cluster_id.text;
    if (code == NY_OK) code = ny_master_hear(self->master, &report, &orders, &status);
    if (code == NY_OK) locate_server(self, &sender);
    bool has_nothing_to_say = code == NY_OK && has_joined && orders.tables.count == 0 && orders.errands.count == 0;
    if (has_nothing_to_say && self->held.count < HELD_MAX) {
        uint64_t wait_micros = (uint64_t)NY_MIN(request->wait_ms, HOLD_MS_MAX) * MICROS_PER_MS;
        NY_PUSH(self->held, (ny_held_heartbeat){call, ny_os_monotonic_micros(self->server->os) + wait_micros});
        attend(self);
    } else {
        Nyala__HeartbeatResponsePB *reply = ny_orders_to_wire(&orders, ny_call_arena(call));
        if (code != NY_OK) reply->error = ny_status_to_wire(&status, ny_call_arena(call));
        ny_call_reply(call, &reply->base);
    }
    ny_report_free(&report);
    ny_orders_free(&orders);
}

#define REQUEST(name) (&kudu__master__##name##_request_pb__descriptor)
static const ny_rpc_method methods[] = {
    {"ConnectToMaster", REQUEST(connect_to_master), connect_to_master, false},
    {"GetMasterRegistration", REQUEST(get_master_registration), get_registration, false},
    {"ListMasters", REQUEST(list_masters), list_masters, false},
    {"ListTabletServers", REQUEST(list_tablet_servers), list_tablet_servers, false},
    {"CreateTable", REQUEST(create_table), ny_handle_create_table, true},
    {"AlterTable", REQUEST(alter_table), ny_handle_alter_table, true},
    {"DeleteTable", REQUEST(delete_table), ny_handle_delete_table, true},
    {"RecallDeletedTable", REQUEST(recall_deleted_table), ny_handle_recall_table, true},
    {"IsCreateTableDone", REQUEST(is_create_table_done), ny_handle_is_create_done, false},
    {"IsAlterTableDone", REQUEST(is_alter_table_done), ny_handle_is_alter_done, false},
    {"ListTables", REQUEST(list_tables), ny_handle_list_tables, false},
    {"GetTableSchema", REQUEST(get_table_schema), ny_handle_table_schema, false},
    {"GetTableStatistics", REQUEST(get_table_statistics), ny_handle_table_statistics, false},
    {"GetTableLocations", REQUEST(get_table_locations), ny_handle_table_locations, false},
    {"GetTabletLocations", REQUEST(get_tablet_locations), ny_handle_tablet_locations, false},
    {NY_HEARTBEAT_METHOD, &nyala__heartbeat_request_pb__descriptor, heartbeat, true},
};

static uint64_t offered_features(const ny_flags *flags) {
#define FEATURE(name) NY_RPC_FEATURE(KUDU__MASTER__MASTER_FEATURES__##name)
    uint64_t features =
        FEATURE(RANGE_PARTITION_BOUNDS) | FEATURE(ADD_DROP_RANGE_PARTITIONS) | FEATURE(CONNECT_TO_MASTER);
    if (flags->master_support_ignore_operations) features |= FEATURE(IGNORE_OPERATIONS) | FEATURE(UPSERT_IGNORE);
    if (flags->enable_per_range_hash_schemas) features |= FEATURE(RANGE_SPECIFIC_HASH_SCHEMA);
    if (flags->master_support_immutable_column_attribute) features |= FEATURE(IMMUTABLE_COLUMN_ATTRIBUTE);
    if (flags->master_support_auto_incrementing_column) features |= FEATURE(AUTO_INCREMENTING_COLUMN);
    return features;
}

static ny_code start(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
    ny_master_state *self = NY_NEW(ny_master_state);
    self->server = server;
    self->opened_micros = ny_os_monotonic_micros(server->os);
    self->locator = ny_locator_create(server->flags->location_mapping_cmd);
    if (server->roles[NY_TABLET_SERVER_ROLE].is_played) {
        ny_server_info local = ny_tablet_server_info(server);
        self->master = ny_master_create(server->node, &local);
        locate_server(self, &local);
    } else {
        self->master = ny_master_create(server->node, NULL);
    }
    ny_mutex_init(&self->mutex);
    self->changes = ny_pool_create(server->os, "catalog", 1);
    self->timer = ny_timer_create(server->timer_loop, attend_soon, self);
    attend_soon(self);
    *out = (ny_rpc_service){NY_MASTER_SERVICE, methods, NY_COUNT(methods), offered_features(server->flags), self,
                            self->changes};
    return NY_OK;
}

static void stop(void *context) {
    ny_master_state *self = context;
    ny_mutex_lock(&self->mutex);
    self->is_stopped = true;
    ny_mutex_unlock(&self->mutex);
    attend_soon(self);
}

static void release(void *context) {
    ny_master_state *self = context;
    ny_pool_free(self->changes);
    ny_master_free(self->master);
    ny_locator_free(self->locator);
    ny_mutex_destroy(&self->mutex);
    free(self->held.items);
    free(self);
}

const ny_service ny_master_service = {start, stop, release};
