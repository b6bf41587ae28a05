#include "scan_rig.h"

#include <stdio.h>

#include "rpc/convert/schema.h"

static void serve(scan_rig *rig) {
    ny_status status;
    ny_rpc_port *port = NULL;
    ny_rpc_service service = {0};
    rig->server.workers = ny_pool_create(rig->server.os, "worker", 2);
    rig->rpc = ny_rpc_server_create(rig->server.os, &(ny_rpc_server_options){0});
    assert_ok(ny_rpc_server_listen(rig->rpc, &(ny_address){"127.0.0.1", 0}, false, &port, &status));
    assert_ok(ny_scan_service.start(&rig->server, NY_TABLET_SERVER_ROLE, &service, &status));
    ny_rpc_port_serve(port, &service, 1);
    rig->client = ny_rpc_client_create(rig->server.os, NULL);
    assert_ok(ny_rpc_client_peer(rig->client, ny_rpc_port_address(port), &rig->peer, &status));
}

scan_rig *scan_rig_create(ny_os *os, size_t memory_limit_bytes) {
    static const ny_column columns[] = {
        {.name = "k", .type = {.kind = NY_INT32}},
        {.name = "s", .type = {.kind = NY_STRING}, .nullable = true},
        {.name = "ts", .type = {.kind = NY_UNIXTIME_MICROS}, .nullable = true},
    };
    ny_status status;
    scan_rig *rig = NY_NEW(scan_rig);
    rig->server.os = os;
    rig->server.flags = &rig->flags;
    rig->flags.scanner_ttl_ms = 60000;
    const char *temp = getenv("TMPDIR");
    rig->path = os == ny_os_real() ? ny_format("%s/nyala-scan-XXXXXX", temp ? temp : "/tmp") : ny_strdup("/db");
    if (os == ny_os_real()) assert_non_null(mkdtemp(rig->path));
    assert_ok(ny_node_open(os, rig->path, true, memory_limit_bytes, &rig->server.node, &status));
    ny_table_spec spec = {.name = "t", .columns = columns, .column_count = NY_COUNT(columns), .key_count = 1};
    assert_ok(ny_node_create_table(rig->server.node, &spec, &status));
    assert_ok(ny_node_find_table(rig->server.node, "t", &rig->table, &status));
    if (os == ny_os_real()) serve(rig);
    return rig;
}

void scan_rig_forget(scan_rig *rig) {
    while (rig->replies.count > 0) ny_rpc_reply_free(rig->replies.items[--rig->replies.count]);
    ny_arena_free(&rig->arena);
}

void scan_rig_free(scan_rig *rig) {
    ny_status status;
    scan_rig_forget(rig);
    ny_rpc_client_free(rig->client);
    ny_rpc_server_free(rig->rpc);
    ny_pool_free(rig->server.workers);
    ny_scan_service.free(&rig->server);
    ny_table_release(rig->table);
    ny_node_close(rig->server.node);
    assert_ok(ny_dir_clear(rig->server.os, rig->path, &status));
    assert_ok(ny_path_remove(rig->server.os, rig->path, &status));
    if (rig->server.os != ny_os_real()) ny_sim_free(rig->server.os);
    free((void *)rig->replies.items);
    free(rig->path);
    free(rig);
}

void scan_rig_start_write(scan_rig *rig, ny_op op, int32_t first, uint32_t count, int version, ny_node_write *write) {
    ny_batch_column columns[3];
    for (uint32_t c = 0; c < NY_COUNT(columns); c++) {
        const ny_column *column = &rig->table->schema->columns[c];
        columns[c] = (ny_batch_column){.id = column->id, .values.physical = ny_type_physical(column->type)};
    }
    for (int32_t k = first; k < first + (int32_t)count; k++) {
        char text[16];
        (void)snprintf(text, sizeof text, "s%d", k);
        ny_vector_append_value(&columns[0].values, (ny_value){.integer = k});
        ny_vector_append_value(&columns[1].values, (ny_value){.is_null = k % 3 == 0, .bytes = ny_slice_of(text)});
        ny_vector_append_value(&columns[2].values, (ny_value){.is_null = k % 5 == 0, .integer = k + version});
    }
    uint8_t *ops = memset(ny_alloc(count), (int)op, count);
    ny_batch batch = {
        rig->table->schema->version, count, ops, op == NY_OP_DELETE ? 1 : NY_COUNT(columns), columns, {0}};
    ny_status status;
    *write = (ny_node_write){0};
    ny_batch_encode(&batch, NULL, count, &write->proposal.body);
    assert_ok(ny_node_write_start(rig->server.node, rig->table, 0, write, &status));
    for (uint32_t c = 0; c < NY_COUNT(columns); c++) ny_vector_free(&columns[c].values);
    free(ops);
}

ny_timestamp scan_rig_write(scan_rig *rig, ny_op op, int32_t first, uint32_t count, int version) {
    ny_status status;
    ny_node_write write;
    scan_rig_start_write(rig, op, first, count, version, &write);
    assert_ok(ny_node_write_wait(&write, &status));
    assert_int_equal(write.proposal.outcome.reply.errors.count, 0);
    return write.proposal.timestamp;
}

void scan_rig_flush(scan_rig *rig) {
    ny_status status;
    assert_ok(ny_node_maintain(rig->server.node, rig->table, false, &status));
}

Kudu__Tserver__ScanRequestPB *scan_rig_request(scan_rig *rig) {
    Kudu__Tserver__ScanRequestPB *request = ny_message_new(&rig->arena, &kudu__tserver__scan_request_pb__descriptor);
    request->new_scan_request = ny_message_new(&rig->arena, &kudu__tserver__new_scan_request_pb__descriptor);
    Kudu__SchemaPB *schema = ny_schema_to_wire(rig->table->schema, NY_COLUMN_BARE, &rig->arena);
    request->new_scan_request->tablet_id = ny_field_text(rig->table->tablet_ids[0].text);
    request->new_scan_request->projected_columns = schema->columns;
    request->new_scan_request->n_projected_columns = schema->n_columns;
    return request;
}

ny_rpc_reply *scan_rig_call(scan_rig *rig, const char *method, const ProtobufCMessage *request,
                            const ProtobufCMessageDescriptor *reply_type) {
    ny_rpc_request call = {"kudu.tserver.TabletServerService", method, request, reply_type, .timeout_ms = 60000};
    ny_rpc_reply *reply = ny_rpc_call(rig->peer, &call);
    NY_PUSH(rig->replies, reply);
    return reply;
}
