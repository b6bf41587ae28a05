/* The service itself, and how clients find the leader. */
#include "service/master.h"

#include "service/keeper.h"
#include "service/master/state.h"

/* A stand-in answers this much later than the leader, so a client that has dialled both takes the leader. */
enum { STAND_IN_DELAY_MS = 50, MICROS_PER_MS = 1000 };

/* Clients count masters by these, so learners are left out. */
static void list_addresses(const ny_master_state *self, ny_arena *arena,
                           Kudu__Master__ConnectToMasterResponsePB *reply) {
    ny_master_list masters;
    ny_cluster_list_masters(self->server->cluster, &masters);
    reply->master_addrs = ny_arena_alloc(arena, masters.count * sizeof(void *));
    for (uint32_t i = 0; i < masters.count; i++)
        if (masters.items[i].role != NY_LEARNER && *masters.items[i].address.host)
            reply->master_addrs[reply->n_master_addrs++] = ny_address_to_wire(&masters.items[i].address, arena);
}

static void reply_to_connect(const ny_master_state *self, ny_call *call, const ny_location *location) {
    Kudu__Master__ConnectToMasterResponsePB *reply = NY_MASTER_REPLY(call, connect_to_master);
    list_addresses(self, ny_call_arena(call), reply);
    ny_status status;
    bool leads = ny_master_check_leader(self->master, &status) == NY_OK;
    bool serves = leads || (self->stands_in && reply->n_master_addrs > 0);
    serves =
        serves && !ny_keeper_is_awaited(self->server->keeper); /* A client takes its token from the first leader. */
    if (serves) ny_keeper_welcome(self->server->keeper, call, reply);
    NY_SET_FIELD(reply, role, ny_role_to_wire(serves ? NY_LEADER : NY_FOLLOWER));
    ny_id cluster_id = ny_node_cluster_id(self->server->node);
    if (ny_id_is_set(&cluster_id)) reply->cluster_id = cluster_id.text;
    if (*location->text) reply->client_location = (char *)location->text;
    ny_call_reply(call, &reply->base);
}

static void connect_with_location(void *context, ny_call *call) {
    const ny_master_state *self = context;
    ny_location location = ny_locator_find(self->locator, ny_call_remote_host(call));
    reply_to_connect(self, call, &location);
}

static void connect_now(ny_master_state *self, ny_call *call) {
    if (self->locator && self->server->flags->master_client_location_assignment_enabled)
        ny_call_continue_on(call, self->server->waiters, connect_with_location, self);
    else reply_to_connect(self, call, &(ny_location){0});
}

static void release_held(void *context) {
    ny_master_state *self = context;
    uint64_t now = ny_os_monotonic_micros(self->server->os);
    ny_mutex_lock(&self->mutex);
    size_t due = 0;
    while (due < self->held.count && (self->is_stopped || self->held.items[due].until_micros <= now))
        connect_now(self, self->held.items[due++].call);
    self->held.count -= due;
    if (self->held.count > 0) {
        memmove(self->held.items, self->held.items + due, self->held.count * sizeof(ny_held_call));
        ny_timer_start(self->timer, (self->held.items[0].until_micros - now) / MICROS_PER_MS + 1);
    }
    ny_mutex_unlock(&self->mutex);
}

static bool hold(ny_master_state *self, ny_call *call) {
    uint64_t until_micros = ny_os_monotonic_micros(self->server->os) + (uint64_t)STAND_IN_DELAY_MS * MICROS_PER_MS;
    ny_mutex_lock(&self->mutex);
    bool holds = !self->is_stopped;
    if (holds) NY_PUSH(self->held, (ny_held_call){call, until_micros});
    if (holds && self->held.count == 1) ny_timer_start(self->timer, STAND_IN_DELAY_MS);
    ny_mutex_unlock(&self->mutex);
    return holds;
}

static void connect_to_master(void *context, ny_call *call) {
    ny_master_state *self = context;
    ny_status status;
    bool leads = ny_master_check_leader(self->master, &status) == NY_OK;
    bool is_late = leads ? ny_keeper_is_awaited(self->server->keeper) : self->stands_in;
    if (!is_late || !hold(self, call)) connect_now(self, call);
}

#define TYPES(name) &kudu__master__##name##_request_pb__descriptor, &kudu__master__##name##_response_pb__descriptor
static const ny_master_method methods[] = {
    {"ConnectToMaster", TYPES(connect_to_master), connect_to_master, NY_BY_THIS_MASTER, NY_ON_LOOP, NY_FOR_USERS},
    {"GetMasterRegistration", TYPES(get_master_registration), ny_handle_registration, NY_BY_THIS_MASTER, NY_ON_LOOP,
     NY_FOR_USERS},
    {"ListMasters", TYPES(list_masters), ny_handle_list_masters, NY_BY_ANY_MASTER, NY_ON_WORKERS, NY_FOR_USERS},
    {"AddMaster", TYPES(add_master), ny_handle_add_master, NY_BY_LEADER, NY_ON_CHANGES, NY_FOR_ADMINS | NY_FOR_SERVERS},
    {"RemoveMaster", TYPES(remove_master), ny_handle_remove_master, NY_BY_LEADER, NY_ON_CHANGES, NY_FOR_ADMINS},
    {"ListTabletServers", TYPES(list_tablet_servers), ny_handle_list_tablet_servers, NY_BY_ANY_MASTER, NY_ON_WORKERS,
     NY_FOR_USERS},
    {"ChangeTServerState", TYPES(change_tserver_state), ny_handle_change_server_state, NY_BY_LEADER, NY_ON_CHANGES,
     NY_FOR_ADMINS},
    {"UnregisterTServer", TYPES(unregister_tserver), ny_handle_unregister, NY_BY_ANY_MASTER, NY_ON_CHANGES,
     NY_FOR_ADMINS},
    {"RefreshAuthzCache", TYPES(refresh_authz_cache), ny_handle_refresh_policies, NY_BY_THIS_MASTER, NY_ON_LOOP,
     NY_FOR_ADMINS},
    {"CreateTable", TYPES(create_table), ny_handle_create_table, NY_BY_LEADER, NY_ON_CHANGES, NY_FOR_USERS},
    {"AlterTable", TYPES(alter_table), ny_handle_alter_table, NY_BY_LEADER, NY_ON_CHANGES, NY_FOR_USERS},
    {"DeleteTable", TYPES(delete_table), ny_handle_delete_table, NY_BY_LEADER, NY_ON_CHANGES, NY_FOR_USERS},
    {"RecallDeletedTable", TYPES(recall_deleted_table), ny_handle_recall_table, NY_BY_LEADER, NY_ON_CHANGES,
     NY_FOR_USERS},
    {"IsCreateTableDone", TYPES(is_create_table_done), ny_handle_is_create_done, NY_BY_LEADER, NY_ON_LOOP,
     NY_FOR_USERS},
    {"IsAlterTableDone", TYPES(is_alter_table_done), ny_handle_is_alter_done, NY_BY_LEADER, NY_ON_LOOP, NY_FOR_USERS},
    {"GetTableSchema", TYPES(get_table_schema), ny_handle_table_schema, NY_BY_LEADER, NY_ON_LOOP, NY_FOR_USERS},
    {"GetTableStatistics", TYPES(get_table_statistics), ny_handle_table_statistics, NY_BY_LEADER, NY_ON_LOOP,
     NY_FOR_USERS},
    {"ListTables", TYPES(list_tables), ny_handle_list_tables, NY_BY_LEADER, NY_ON_WORKERS, NY_FOR_USERS},
    {"GetTableLocations", TYPES(get_table_locations), ny_handle_table_locations, NY_BY_LEADER, NY_ON_WORKERS,
     NY_FOR_USERS},
    {"GetTabletLocations", TYPES(get_tablet_locations), ny_handle_tablet_locations, NY_BY_LEADER, NY_ON_WORKERS,
     NY_FOR_USERS},
};

static uint64_t offered_features(const ny_flags *flags) {
#define FEATURE(name) NY_RPC_FEATURE(KUDU__MASTER__MASTER_FEATURES__##name)
    uint64_t features = FEATURE(RANGE_PARTITION_BOUNDS) | FEATURE(ADD_DROP_RANGE_PARTITIONS) |
                        FEATURE(CONNECT_TO_MASTER) | FEATURE(DYNAMIC_MULTI_MASTER) | FEATURE(NYALA_RETYPE_COLUMN);
    if (flags->master_support_ignore_operations) features |= FEATURE(IGNORE_OPERATIONS) | FEATURE(UPSERT_IGNORE);
    if (flags->enable_per_range_hash_schemas) features |= FEATURE(RANGE_SPECIFIC_HASH_SCHEMA);
    if (flags->master_support_immutable_column_attribute) features |= FEATURE(IMMUTABLE_COLUMN_ATTRIBUTE);
    if (flags->master_support_auto_incrementing_column) features |= FEATURE(AUTO_INCREMENTING_COLUMN);
    return features;
}

static ny_code start(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
    ny_master_state *self = ny_master_state_create(server, NY_MASTER_SERVICE, methods, NY_COUNT(methods), out);
    out->features = offered_features(server->flags);
    if (ny_security_is_on(server->security)) out->features |= FEATURE(GENERATE_AUTHZ_TOKEN);
    self->locator = ny_locator_create(server->flags->location_mapping_cmd);
    self->timer = ny_timer_create(server->timer_loop, release_held, self);
    ny_mutex_init(&self->mutex);
    return NY_OK;
}

static void stop(void *context) {
    ny_master_state *self = context;
    ny_mutex_lock(&self->mutex);
    self->is_stopped = true;
    ny_mutex_unlock(&self->mutex);
    release_held(self);
    ny_ranger_interrupt(self->server->ranger);
    ny_master_state_stop(self);
}

static void release(void *context) {
    ny_master_state *self = context;
    ny_locator_free(self->locator);
    ny_mutex_destroy(&self->mutex);
    free(self->held.items);
    ny_master_state_free(self);
}

const ny_service ny_master_service = {start, stop, release};
