/* The client against three servers on loopback that play a cluster with one tablet, and die or hang on cue. */
#include "catalog/definition.h"
#include "client/client.h"
#include "proto/server_base.pb-c.h"
#include "proto/tserver.pb-c.h"
#include "rpc/convert/table.h"
#include "rpc/server.h"
#include "testing.h"

enum { SERVERS = 3, NOBODY = -1, HELD_MAX = 64 };

typedef struct {
    struct cluster *cluster;
    int number;
    ny_rpc_server *rpc;
    ny_address address;
    atomic_bool hangs;
    _Atomic ny_timestamp clock;
    atomic_uint write_count, held_count;
    _Atomic int64_t last_write;
    ny_call *_Atomic held[HELD_MAX];
} server;

typedef struct cluster {
    server servers[SERVERS];
    atomic_int master, leader, reported_leader;
    const ny_table *table, *opened;
    ny_client *client;
} cluster;

static bool holds(server *self, ny_call *call) {
    if (!self->hangs) return false;
    if (self->held_count == HELD_MAX) ny_call_fail(call, NY_RPC_TOO_BUSY, "busy");
    else self->held[self->held_count++] = call;
    return true;
}

static Kudu__HostPortPB **addresses_from(const server *first, size_t count, ny_call *call) {
    Kudu__HostPortPB **list =
        (Kudu__HostPortPB **)ny_message_new_list(ny_call_arena(call), &kudu__host_port_pb__descriptor, count);
    for (size_t i = 0; i < count; i++) {
        list[i]->host = (char *)first[i].address.host;
        list[i]->port = first[i].address.port;
    }
    return list;
}

static Kudu__AppStatusPB *not_leading(ny_call *call) {
    ny_status status;
    ny_status_set(&status, NY_ILLEGAL_STATE, "not the leader");
    return ny_status_to_wire(&status, ny_call_arena(call));
}

static Kudu__Master__MasterErrorPB *master_error(const server *self, ny_call *call) {
    if (self->cluster->master == self->number) return NULL;
    Kudu__Master__MasterErrorPB *error =
        ny_message_new(ny_call_arena(call), &kudu__master__master_error_pb__descriptor);
    error->code = KUDU__MASTER__MASTER_ERROR_PB__CODE__NOT_THE_LEADER;
    error->status = not_leading(call);
    return error;
}

static void connect_to_master(void *context, ny_call *call) {
    server *self = context;
    if (holds(self, call)) return;
    Kudu__Master__ConnectToMasterResponsePB reply = KUDU__MASTER__CONNECT_TO_MASTER_RESPONSE_PB__INIT;
    if (self->cluster->master == self->number) NY_SET_FIELD(&reply, role, KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEADER);
    reply.n_master_addrs = SERVERS;
    reply.master_addrs = addresses_from(self->cluster->servers, SERVERS, call);
    ny_call_reply(call, &reply.base);
}

static void get_schema(void *context, ny_call *call) {
    server *self = context;
    if (holds(self, call)) return;
    const ny_table *table = self->cluster->table;
    Kudu__Master__GetTableSchemaResponsePB *reply = ny_table_to_wire(table, table->schema, ny_call_arena(call));
    reply->error = master_error(self, call);
    ny_call_reply(call, &reply->base);
}

static void get_locations(void *context, ny_call *call) {
    server *self = context;
    if (holds(self, call)) return;
    ny_arena *arena = ny_call_arena(call);
    Kudu__Master__TabletLocationsPB tablet = KUDU__MASTER__TABLET_LOCATIONS_PB__INIT, *tablets[] = {&tablet};
    tablet.tablet_id = ny_field_text(self->cluster->table->tablet_ids[0].text);
    tablet.partition = ny_partition_to_wire(self->cluster->table, 0, arena);
    tablet.n_deprecated_replicas = SERVERS;
    tablet.deprecated_replicas = (Kudu__Master__TabletLocationsPB__ReplicaPB **)ny_message_new_list(
        arena, &kudu__master__tablet_locations_pb__replica_pb__descriptor, SERVERS);
    for (int i = 0; i < SERVERS; i++) {
        Kudu__Master__TabletLocationsPB__ReplicaPB *replica = tablet.deprecated_replicas[i];
        replica->ts_info = ny_message_new(arena, &kudu__master__tsinfo_pb__descriptor);
        replica->ts_info->n_rpc_addresses = 1;
        replica->ts_info->rpc_addresses = addresses_from(&self->cluster->servers[i], 1, call);
        replica->role = i == self->cluster->reported_leader ? KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEADER
                                                            : KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__FOLLOWER;
    }
    Kudu__Master__GetTableLocationsResponsePB reply = KUDU__MASTER__GET_TABLE_LOCATIONS_RESPONSE_PB__INIT;
    reply.n_tablet_locations = 1;
    reply.tablet_locations = tablets;
    reply.error = master_error(self, call);
    ny_call_reply(call, &reply.base);
}

static void list_servers(void *context, ny_call *call) {
    server *self = context;
    ny_arena *arena = ny_call_arena(call);
    Kudu__Master__ListTabletServersResponsePB reply = KUDU__MASTER__LIST_TABLET_SERVERS_RESPONSE_PB__INIT;
    reply.n_servers = SERVERS;
    reply.servers = (Kudu__Master__ListTabletServersResponsePB__Entry **)ny_message_new_list(
        arena, &kudu__master__list_tablet_servers_response_pb__entry__descriptor, SERVERS);
    for (int i = 0; i < SERVERS; i++) {
        reply.servers[i]->instance_id = ny_message_new(arena, &kudu__node_instance_pb__descriptor);
        reply.servers[i]->registration = ny_message_new(arena, &kudu__server_registration_pb__descriptor);
        reply.servers[i]->registration->n_rpc_addresses = 1;
        reply.servers[i]->registration->rpc_addresses = addresses_from(&self->cluster->servers[i], 1, call);
    }
    ny_call_reply(call, &reply.base);
}

static void tell_clock(void *context, ny_call *call) {
    server *self = context;
    if (holds(self, call)) return;
    Kudu__Server__ServerClockResponsePB reply = KUDU__SERVER__SERVER_CLOCK_RESPONSE_PB__INIT;
    NY_SET_FIELD(&reply, timestamp, self->clock);
    ny_call_reply(call, &reply.base);
}

static void write_rows(void *context, ny_call *call) {
    server *self = context;
    self->write_count++;
    self->last_write = ny_call_request_id(call)->seq_no;
    if (holds(self, call)) return;
    Kudu__Tserver__WriteResponsePB reply = KUDU__TSERVER__WRITE_RESPONSE_PB__INIT;
    Kudu__Tserver__TabletServerErrorPB error = KUDU__TSERVER__TABLET_SERVER_ERROR_PB__INIT;
    error.status = not_leading(call);
    if (self->cluster->leader != self->number) reply.error = &error;
    ny_call_reply(call, &reply.base);
}

/* Two replies of one row each. */
static void scan_rows(void *context, ny_call *call) {
    if (holds(context, call)) return;
    Kudu__ColumnarRowBlockPB block = KUDU__COLUMNAR_ROW_BLOCK_PB__INIT;
    NY_SET_FIELD(&block, num_rows, 1);
    Kudu__Tserver__ScanResponsePB reply = KUDU__TSERVER__SCAN_RESPONSE_PB__INIT;
    NY_SET_FIELD(&reply, scanner_id, ny_field_text("scanner"));
    NY_SET_FIELD(&reply, has_more_results,
                 ((const Kudu__Tserver__ScanRequestPB *)ny_call_request(call))->call_seq_id < 1);
    reply.columnar_data = &block;
    ny_call_reply(call, &reply.base);
}

static void listen_and_serve(server *self) {
    static const ny_rpc_method master[] = {
        {"ConnectToMaster", &kudu__master__connect_to_master_request_pb__descriptor, connect_to_master, false,
         NY_FOR_USERS},
        {"GetTableSchema", &kudu__master__get_table_schema_request_pb__descriptor, get_schema, false, NY_FOR_USERS},
        {"GetTableLocations", &kudu__master__get_table_locations_request_pb__descriptor, get_locations, false,
         NY_FOR_USERS},
        {"ListTabletServers", &kudu__master__list_tablet_servers_request_pb__descriptor, list_servers, false,
         NY_FOR_USERS}};
    static const ny_rpc_method tablets[] = {
        {"Write", &kudu__tserver__write_request_pb__descriptor, write_rows, false, NY_FOR_USERS},
        {"Scan", &kudu__tserver__scan_request_pb__descriptor, scan_rows, false, NY_FOR_USERS}};
    static const ny_rpc_method generic[] = {
        {"ServerClock", &kudu__server__server_clock_request_pb__descriptor, tell_clock, false, NY_FOR_USERS}};
    ny_status status;
    ny_rpc_port *port = NULL;
    self->rpc = ny_rpc_server_create(ny_os_real(), &(ny_rpc_server_options){0});
    assert_ok(ny_rpc_server_listen(self->rpc, &(ny_address){"127.0.0.1", 0}, false, &port, &status));
    self->address = *ny_rpc_port_address(port);
    ny_rpc_service services[] = {
        {"kudu.master.MasterService", master, NY_COUNT(master), UINT64_MAX, self, NULL, false, NULL},
        {"kudu.tserver.TabletServerService", tablets, NY_COUNT(tablets), UINT64_MAX, self, NULL, false, NULL},
        {"kudu.server.GenericService", generic, NY_COUNT(generic), UINT64_MAX, self, NULL, false, NULL}};
    ny_rpc_port_serve(port, services, NY_COUNT(services));
}

static void next_id(void *context, uint8_t bytes[NY_ID_CHARS / 2]) {
    ny_os_random_bytes(context, bytes, NY_ID_CHARS / 2);
}

/* Server 0 leads everything. The client is told only of server 1. */
static int start(void **state) {
    cluster *self = *state = NY_NEW(cluster);
    ny_status status;
    ny_column key = {.name = "k", .type = {.kind = NY_INT64}};
    ny_table_spec spec = {.name = "t", .columns = &key, .column_count = 1, .key_count = 1, .replica_count = SERVERS};
    assert_ok(ny_table_create(&spec, (ny_id_source){next_id, ny_os_real()}, 0, &self->table, &status));
    for (int i = 0; i < SERVERS; i++) {
        self->servers[i] = (server){.cluster = self, .number = i, .clock = 100};
        listen_and_serve(&self->servers[i]);
    }
    char *target = ny_format(NY_SERVER_SCHEME "%s", ny_address_format(&self->servers[1].address).text);
    assert_ok(ny_client_open(target, &(ny_client_options){0}, &self->client, &status));
    free(target);
    assert_ok(ny_client_open_table(self->client, "t", &self->opened, &status));
    return 0;
}

static void kill_server(server *self) {
    self->hangs = false;
    for (unsigned i = 0; i < HELD_MAX; i++) {
        ny_call *call = atomic_exchange(&self->held[i], NULL);
        if (call) ny_call_fail(call, NY_RPC_TOO_BUSY, "ending");
    }
    ny_rpc_server_free(self->rpc);
    self->rpc = NULL;
}

static int stop(void **state) {
    cluster *self = *state;
    ny_table_release(self->opened);
    ny_client_close(self->client);
    for (int i = 0; i < SERVERS; i++) kill_server(&self->servers[i]);
    ny_table_release(self->table);
    free(self);
    return 0;
}

static void assert_leader_is(cluster *self, int number) {
    ny_status status;
    ny_tablet_location location;
    assert_ok(ny_client_locate(self->client, self->opened, &location, &status));
    assert_int_equal(location.leader.port, number == NOBODY ? 0 : self->servers[number].address.port);
    assert_int_equal(location.replica_count, SERVERS);
}

static void write_a_row(cluster *self) {
    ny_batch_column column = {.values = {.physical = NY_I64, .count = 1, .values = &(int64_t){1}}};
    ny_batch batch = {.row_count = 1, .ops = &(uint8_t){NY_OP_INSERT}, .column_count = 1, .columns = &column};
    ny_status status;
    ny_write_summary summary;
    ny_writer *writer = ny_writer_open(self->client, self->opened, NULL, NULL);
    assert_ok(ny_writer_send(writer, &batch, &status));
    assert_ok(ny_writer_wait(writer, &summary, &status));
    assert_int_equal(summary.counts.inserted, 1);
    ny_writer_close(writer);
}

static void one_address_leads_to_every_master(void **state) {
    cluster *self = *state;
    assert_leader_is(self, 0);
    kill_server(&self->servers[1]);
    self->servers[0].hangs = true;
    self->master = 2;
    self->reported_leader = NOBODY;
    assert_leader_is(self, NOBODY);
}

static void a_write_leaves_a_leader_that_hangs(void **state) {
    cluster *self = *state;
    write_a_row(self);
    self->servers[0].hangs = true;
    self->master = self->leader = self->reported_leader = 2;
    write_a_row(self);
    assert_int_equal(self->servers[0].last_write, 1);
    assert_int_equal(self->servers[2].last_write, 1);
    assert_int_equal(self->servers[1].write_count, 0);
}

static void a_write_finds_the_new_leader_without_a_master(void **state) {
    cluster *self = *state;
    kill_server(&self->servers[0]);
    self->master = NOBODY;
    self->leader = 1;
    write_a_row(self);
    unsigned misses = self->servers[2].write_count;
    write_a_row(self);
    assert_int_equal(self->servers[1].write_count, 2);
    assert_int_equal(self->servers[2].write_count, misses);
}

static uint32_t count_rows(cluster *self) {
    ny_status status;
    ny_table_scan *scan = NULL;
    assert_ok(ny_table_scan_open(self->client, self->opened, &(ny_scan_spec){.snapshot = 1}, &scan, &status));
    ny_table_reader *reader = ny_table_reader_open(scan);
    uint32_t count = 0;
    for (ny_rows rows = {.count = 1}; rows.count > 0; count += rows.count)
        assert_ok(ny_table_reader_next(reader, &rows, &status));
    ny_table_reader_close(reader);
    ny_table_scan_close(scan);
    return count;
}

static void a_scan_turns_to_another_replica(void **state) {
    cluster *self = *state;
    self->master = 2;
    self->reported_leader = 1;
    self->servers[0].hangs = true;
    assert_int_equal(count_rows(self), 2);
    kill_server(&self->servers[0]);
    kill_server(&self->servers[1]);
    assert_int_equal(count_rows(self), 2);
}

static void a_snapshot_is_above_the_clock_that_is_furthest_ahead(void **state) {
    cluster *self = *state;
    self->servers[2].clock = 900;
    assert_int_equal(ny_client_snapshot(self->client), 901);
    self->servers[1].clock = 2000;
    self->servers[2].hangs = true;
    assert_int_equal(ny_client_snapshot(self->client), 2001);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(one_address_leads_to_every_master, start, stop),
        cmocka_unit_test_setup_teardown(a_write_leaves_a_leader_that_hangs, start, stop),
        cmocka_unit_test_setup_teardown(a_write_finds_the_new_leader_without_a_master, start, stop),
        cmocka_unit_test_setup_teardown(a_scan_turns_to_another_replica, start, stop),
        cmocka_unit_test_setup_teardown(a_snapshot_is_above_the_clock_that_is_furthest_ahead, start, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
