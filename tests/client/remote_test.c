/* The client against a server on loopback that answers writes and scans from a script. */
#include "catalog/definition.h"
#include "client/client.h"
#include "proto/tserver.pb-c.h"
#include "rpc/convert/table.h"
#include "rpc/server.h"
#include "testing.h"

typedef enum { ACCEPT, BUSY, NOT_LEADER, MOVED, REFUSE, DUPLICATE, WILD_INDEX, MORE, EXPIRED, SHORT_BLOCK } answer;
enum { CALLS_MAX = 8 };

typedef struct {
    ny_rpc_server *server;
    ny_address address;
    const ny_table *table;
    const answer *script;
    atomic_uint call_count, lookup_count;
    _Atomic int64_t numbers[CALLS_MAX];          /* Of each call: its request id, or its place in the scan. */
    _Atomic uint64_t read_mode, snapshot, limit; /* Of the latest new scan. 0 for what it lacked. */
    uint64_t write_timeout_ms;
    bool is_overloaded; /* Then no script is needed. */
    ny_status failure;
    ny_client *client;
    const ny_table *opened;
} mock;

static void connect_to_master(void *context, ny_call *call) {
    (void)context;
    Kudu__Master__ConnectToMasterResponsePB reply = KUDU__MASTER__CONNECT_TO_MASTER_RESPONSE_PB__INIT;
    NY_SET_FIELD(&reply, role, KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEADER);
    ny_call_reply(call, &reply.base);
}

static void get_schema(void *context, ny_call *call) {
    const mock *self = context;
    ny_call_reply(call, &ny_table_to_wire(self->table, self->table->schema, ny_call_arena(call))->base);
}

static void get_locations(void *context, ny_call *call) {
    mock *self = context;
    self->lookup_count++;
    Kudu__HostPortPB address = KUDU__HOST_PORT_PB__INIT, *addresses[] = {&address};
    address.host = self->address.host;
    address.port = self->address.port;
    Kudu__Master__TSInfoPB server = KUDU__MASTER__TSINFO_PB__INIT;
    server.n_rpc_addresses = 1;
    server.rpc_addresses = addresses;
    Kudu__Master__TabletLocationsPB__ReplicaPB replica = KUDU__MASTER__TABLET_LOCATIONS_PB__REPLICA_PB__INIT,
                                               *replicas[] = {&replica};
    replica.ts_info = &server;
    replica.role = KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEADER;
    Kudu__Master__TabletLocationsPB tablet = KUDU__MASTER__TABLET_LOCATIONS_PB__INIT, *tablets[] = {&tablet};
    tablet.tablet_id = ny_field_text(self->table->tablet_ids[0].text);
    tablet.partition = ny_partition_to_wire(self->table, 0, ny_call_arena(call));
    tablet.n_deprecated_replicas = 1;
    tablet.deprecated_replicas = replicas;
    Kudu__Master__GetTableLocationsResponsePB reply = KUDU__MASTER__GET_TABLE_LOCATIONS_RESPONSE_PB__INIT;
    reply.n_tablet_locations = 1;
    reply.tablet_locations = tablets;
    ny_call_reply(call, &reply.base);
}

static Kudu__AppStatusPB *status_of(ny_call *call, ny_code code) {
    ny_status status;
    ny_status_set(&status, code, "as scripted");
    return ny_status_to_wire(&status, ny_call_arena(call));
}

static Kudu__Tserver__TabletServerErrorPB *error_of(ny_call *call, answer given) {
    if (given != NOT_LEADER && given != MOVED && given != REFUSE && given != EXPIRED) return NULL;
    Kudu__Tserver__TabletServerErrorPB *error =
        ny_message_new(ny_call_arena(call), &kudu__tserver__tablet_server_error_pb__descriptor);
    if (given == MOVED) error->code = KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__TABLET_NOT_FOUND;
    if (given == EXPIRED) error->code = KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__SCANNER_EXPIRED;
    error->status = status_of(call, given == NOT_LEADER ? NY_ILLEGAL_STATE
                                    : given == REFUSE   ? NY_INVALID_ARGUMENT
                                                        : NY_NOT_FOUND);
    return error;
}

static answer next_answer(mock *self, int64_t number) {
    unsigned at = self->call_count++;
    if (at >= CALLS_MAX) return REFUSE;
    self->numbers[at] = number;
    return self->script[at];
}

static void write_rows(void *context, ny_call *call) {
    mock *self = context;
    if (self->is_overloaded) {
        ny_call_fail(call, NY_RPC_TOO_BUSY, "busy for time %u", ++self->call_count);
        return;
    }
    answer given = next_answer(context, ny_call_request_id(call)->seq_no);
    Kudu__Tserver__WriteResponsePB reply = KUDU__TSERVER__WRITE_RESPONSE_PB__INIT;
    Kudu__Tserver__WriteResponsePB__PerRowErrorPB row = KUDU__TSERVER__WRITE_RESPONSE_PB__PER_ROW_ERROR_PB__INIT,
                                                  *rows[] = {&row};
    row.row_index = given == WILD_INDEX ? 2 : 1;
    row.error = status_of(call, NY_ALREADY_PRESENT);
    reply.per_row_errors = rows;
    reply.n_per_row_errors = given == DUPLICATE || given == WILD_INDEX;
    reply.error = error_of(call, given);
    if (given == BUSY) ny_call_fail(call, NY_RPC_TOO_BUSY, "busy");
    else ny_call_reply(call, &reply.base);
}

static void scan_rows(void *context, ny_call *call) {
    const Kudu__Tserver__ScanRequestPB *request = ny_call_request(call);
    mock *self = context;
    if (request->new_scan_request) {
        self->read_mode = request->new_scan_request->read_mode;
        self->snapshot = request->new_scan_request->snap_timestamp;
        self->limit = request->new_scan_request->limit;
    }
    answer given = request->close_scanner ? EXPIRED : next_answer(context, request->call_seq_id);
    static const int64_t cells[2] = {1, 2};
    ny_slice sidecar = {(const uint8_t *)cells, given == SHORT_BLOCK ? 9 : sizeof cells};
    Kudu__ColumnarRowBlockPB__Column column = KUDU__COLUMNAR_ROW_BLOCK_PB__COLUMN__INIT, *columns[] = {&column};
    NY_SET_FIELD(&column, data_sidecar, 0);
    Kudu__ColumnarRowBlockPB block = KUDU__COLUMNAR_ROW_BLOCK_PB__INIT;
    NY_SET_FIELD(&block, num_rows, 2);
    block.n_columns = 1;
    block.columns = columns;
    Kudu__Tserver__ScanResponsePB reply = KUDU__TSERVER__SCAN_RESPONSE_PB__INIT;
    NY_SET_FIELD(&reply, scanner_id, ny_field_text("scanner"));
    NY_SET_FIELD(&reply, has_more_results, given == MORE);
    reply.columnar_data = &block;
    reply.error = error_of(call, given);
    if (given == BUSY) ny_call_fail(call, NY_RPC_TOO_BUSY, "busy");
    else ny_call_reply_with_sidecars(call, &reply.base, &sidecar, 1);
}

static void next_id(void *context, uint8_t bytes[NY_ID_CHARS / 2]) {
    ny_os_random_bytes(context, bytes, NY_ID_CHARS / 2);
}

static void mock_start(mock *self, const answer *script) {
    static const ny_rpc_method master[] = {
        {"ConnectToMaster", &kudu__master__connect_to_master_request_pb__descriptor, connect_to_master, false,
         NY_FOR_USERS},
        {"GetTableSchema", &kudu__master__get_table_schema_request_pb__descriptor, get_schema, false, NY_FOR_USERS},
        {"GetTableLocations", &kudu__master__get_table_locations_request_pb__descriptor, get_locations, false,
         NY_FOR_USERS}};
    static const ny_rpc_method tablets[] = {
        {"Write", &kudu__tserver__write_request_pb__descriptor, write_rows, false, NY_FOR_USERS},
        {"Scan", &kudu__tserver__scan_request_pb__descriptor, scan_rows, false, NY_FOR_USERS}};
    self->script = script;
    ny_status status;
    ny_column key = {.name = "k", .type = {.kind = NY_INT64}};
    ny_table_spec spec = {.name = "t", .columns = &key, .column_count = 1, .key_count = 1};
    assert_ok(ny_table_create(&spec, (ny_id_source){next_id, ny_os_real()}, 0, &self->table, &status));
    self->server = ny_rpc_server_create(ny_os_real(), &(ny_rpc_server_options){0});
    ny_rpc_port *port = NULL;
    assert_ok(ny_rpc_server_listen(self->server, &(ny_address){"127.0.0.1", 0}, false, &port, &status));
    self->address = *ny_rpc_port_address(port);
    ny_rpc_service services[] = {
        {"kudu.master.MasterService", master, NY_COUNT(master), UINT64_MAX, self, NULL, false, NULL},
        {"kudu.tserver.TabletServerService", tablets, NY_COUNT(tablets), UINT64_MAX, self, NULL, false, NULL}};
    ny_rpc_port_serve(port, services, NY_COUNT(services));
    char *target = ny_format(NY_SERVER_SCHEME "%s", ny_address_format(&self->address).text);
    assert_ok(ny_client_open(target, &(ny_client_options){.write_timeout_ms = self->write_timeout_ms}, &self->client,
                             &status));
    free(target);
    assert_ok(ny_client_open_table(self->client, "t", &self->opened, &status));
}

static void mock_stop(mock *self) {
    ny_table_release(self->opened);
    ny_client_close(self->client);
    ny_rpc_server_free(self->server);
    ny_table_release(self->table);
}

static ny_code send_two_batches(mock *self, ny_write_summary *summary) {
    int64_t keys[2] = {1, 2};
    const uint8_t ops[2] = {NY_OP_INSERT, NY_OP_INSERT};
    ny_batch_column column = {.values = {.physical = NY_I64, .count = 2, .values = keys}};
    ny_batch batch = {.row_count = 2, .ops = ops, .column_count = 1, .columns = &column};
    ny_status status;
    ny_writer *writer = ny_writer_open(self->client, self->opened, NULL, NULL);
    if (ny_writer_send(writer, &batch, &status) == NY_OK) status.code = ny_writer_send(writer, &batch, &status);
    ny_code code = ny_writer_wait(writer, summary, &self->failure);
    ny_writer_close(writer);
    return code;
}

static void a_write_keeps_its_id_and_its_turn_through_retries(void **state) {
    (void)state;
    mock self = {0};
    mock_start(&self, (answer[CALLS_MAX]){BUSY, NOT_LEADER, MOVED, ACCEPT, DUPLICATE});
    ny_write_summary summary;
    assert_int_equal(send_two_batches(&self, &summary), NY_OK);
    assert_int_equal(summary.counts.inserted, 3);
    assert_int_equal(summary.failed_rows, 1);
    assert_int_equal(self.call_count, 5);
    assert_int_equal(self.lookup_count, 3);
    for (size_t i = 0; i < 5; i++) assert_int_equal(self.numbers[i], i / 4);
    mock_stop(&self);
}

static void a_write_that_fails_stops_those_behind_it(void **state) {
    (void)state;
    static const struct {
        answer script[CALLS_MAX];
        ny_code code;
    } cases[] = {{{REFUSE}, NY_INVALID_ARGUMENT}, {{WILD_INDEX}, NY_CORRUPTION}};
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        mock self = {0};
        mock_start(&self, cases[i].script);
        ny_write_summary summary;
        assert_int_equal(send_two_batches(&self, &summary), cases[i].code);
        assert_int_equal(self.call_count, 1);
        mock_stop(&self);
    }
}

static void a_write_that_times_out_names_the_first_error_the_table_and_the_count(void **state) {
    (void)state;
    mock self = {.write_timeout_ms = 1000, .is_overloaded = true};
    mock_start(&self, NULL);
    ny_write_summary summary;
    assert_int_equal(send_two_batches(&self, &summary), NY_TIMED_OUT);
    mock_stop(&self);
    const char *message = self.failure.message, *count = strstr(message, "busy for time 1 (the first of ");
    assert_ptr_equal(strstr(message, "table t: gave up after 1 s: "), message);
    assert_non_null(count);
    /* The last attempt may run out of time on its way. */
    assert_in_range(strtoul(strstr(count, "of ") + 3, NULL, 10), self.call_count - 1, self.call_count + 1);
}

static void a_scan_gives_each_row_once_or_fails(void **state) {
    (void)state;
    static const struct {
        answer script[CALLS_MAX];
        int64_t numbers[CALLS_MAX];
        ny_code code;
        uint32_t rows;
    } cases[] = {
        {{MOVED, BUSY, MORE, BUSY, MORE, ACCEPT}, {0, 0, 0, 1, 1, 2}, NY_OK, 6},
        {{MORE, EXPIRED}, {0, 1}, NY_NETWORK_ERROR, 2},
        {{SHORT_BLOCK}, {0}, NY_CORRUPTION, 0},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        mock self = {0};
        mock_start(&self, cases[i].script);
        ny_status status;
        ny_scan_spec spec = {
            .snapshot = ny_client_snapshot(self.client), .column_ids = &(uint32_t){0}, .column_count = 1};
        ny_table_scan *scan = NULL;
        assert_ok(ny_table_scan_open(self.client, self.opened, &spec, &scan, &status));
        ny_table_reader *reader = ny_table_reader_open(scan);
        ny_rows rows;
        ny_code code;
        uint32_t count = 0;
        while ((code = ny_table_reader_next(reader, &rows, &status)) == NY_OK && rows.count > 0) count += rows.count;
        assert_int_equal(code, cases[i].code);
        assert_int_equal(count, cases[i].rows);
        for (size_t call = 0; call < CALLS_MAX; call++) assert_int_equal(self.numbers[call], cases[i].numbers[call]);
        ny_table_reader_close(reader);
        ny_table_scan_close(scan);
        mock_stop(&self);
    }
}

static void a_scan_of_the_present_leaves_the_time_to_the_server(void **state) {
    (void)state;
    static const struct {
        ny_scan_spec spec;
        uint64_t read_mode, snapshot, limit;
    } cases[] = {
        {{.snapshot = 5}, KUDU__READ_MODE__READ_AT_SNAPSHOT, 5, 0},
        {{.snapshot = 5, .is_of_the_present = true}, KUDU__READ_MODE__READ_LATEST, 0, 0},
        {{.is_of_the_present = true, .ordered = true, .rows_wanted = 7}, KUDU__READ_MODE__READ_AT_SNAPSHOT, 0, 7}};
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        mock self = {0};
        mock_start(&self, (answer[CALLS_MAX]){ACCEPT});
        ny_status status;
        ny_scan_spec spec = cases[i].spec;
        spec.column_ids = &(uint32_t){0};
        spec.column_count = 1;
        ny_table_scan *scan = NULL;
        assert_ok(ny_table_scan_open(self.client, self.opened, &spec, &scan, &status));
        ny_table_reader *reader = ny_table_reader_open(scan);
        ny_rows rows;
        assert_ok(ny_table_reader_next(reader, &rows, &status));
        assert_int_equal(rows.count, 2);
        assert_int_equal(self.read_mode, cases[i].read_mode);
        assert_int_equal(self.snapshot, cases[i].snapshot);
        assert_int_equal(self.limit, cases[i].limit);
        ny_table_reader_close(reader);
        ny_table_scan_close(scan);
        mock_stop(&self);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_keeps_its_id_and_its_turn_through_retries),
        cmocka_unit_test(a_write_that_fails_stops_those_behind_it),
        cmocka_unit_test(a_write_that_times_out_names_the_first_error_the_table_and_the_count),
        cmocka_unit_test(a_scan_gives_each_row_once_or_fails),
        cmocka_unit_test(a_scan_of_the_present_leaves_the_time_to_the_server),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
