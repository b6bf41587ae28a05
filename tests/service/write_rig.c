#include "write_rig.h"

#include "column/format.h"
#include "hex.h"
#include "rpc/convert/schema.h"

static void create_table(write_rig *rig, ny_table_spec spec) {
    ny_status status;
    assert_ok(ny_node_create_table(rig->server.node, &spec, &status));
}

static void create_tables(write_rig *rig) {
    static const ny_column notes[] = {
        {.name = "k", .type = {.kind = NY_INT32}},
        {.name = "s", .type = {.kind = NY_STRING}, .nullable = true},
        {.name = "ts", .type = {.kind = NY_UNIXTIME_MICROS}, .nullable = true},
        {.name = "im",
         .type = {.kind = NY_INT8},
         .immutable = true,
         .has_write_default = true,
         .write_default.integer = 7},
        {.name = "vc", .type = {.kind = NY_VARCHAR, .length = 10}, .nullable = true},
    };
    static const ny_column plain[] = {
        {.name = "k", .type = {.kind = NY_STRING}},
        {.name = "n", .type = {.kind = NY_INT32}},
        {.name = "text", .type = {.kind = NY_STRING}, .nullable = true},
    };
    static const ny_column counted[] = {
        {.name = "k", .type = {.kind = NY_INT32}},
        {.name = NY_AUTO_INCREMENTING_NAME, .type = {.kind = NY_INT64}, .auto_incrementing = true},
    };
    ny_range_spec range = {.lower = {NY_INCLUSIVE, &(ny_value){.integer = 0}},
                           .upper = {NY_EXCLUSIVE, &(ny_value){.integer = 1000000}}};
    create_table(rig, (ny_table_spec){"notes", .columns = notes, NY_COUNT(notes), 1, .range_columns = &notes[0].name, 1,
                                      &range, 1});
    create_table(rig, (ny_table_spec){"plain", .columns = plain, NY_COUNT(plain), 1});
    create_table(rig, (ny_table_spec){"counted", .columns = counted, NY_COUNT(counted), 2});
}

write_rig *write_rig_create(uint64_t seed, size_t memory_limit_bytes) {
    write_rig *rig = NY_NEW(write_rig);
    rig->server = (ny_server){.os = ny_sim_create(seed), .flags = &rig->flags};
    rig->memory_limit_bytes = memory_limit_bytes;
    write_rig_open(rig);
    create_tables(rig);
    return rig;
}

void write_rig_open(write_rig *rig) {
    ny_status status;
    ny_rpc_service service = {0};
    assert_ok(ny_node_open(rig->server.os, "/db", true, rig->memory_limit_bytes, &rig->server.node, &status));
    assert_ok(ny_write_service.start(&rig->server, NY_TABLET_SERVER_ROLE, &service, &status));
    rig->service = service.context;
}

void write_rig_close(write_rig *rig) {
    ny_write_service.free(rig->service);
    ny_node_close(rig->server.node);
}

void write_rig_free(write_rig *rig) {
    write_rig_close(rig);
    ny_sim_free(rig->server.os);
    free(rig);
}

static const ny_table *find_table(write_rig *rig, const char *name) {
    ny_status status;
    const ny_table *table = NULL;
    assert_ok(ny_node_find_table(rig->server.node, name, &table, &status));
    return table;
}

ny_code write_rig_flush(write_rig *rig, const char *name, ny_status *status) {
    const ny_table *table = find_table(rig, name);
    ny_code code = ny_node_maintain(rig->server.node, table, false, status);
    ny_table_release(table);
    return code;
}

static void put_rows(ny_buffer *text, const ny_schema *schema, ny_rows rows) {
    for (uint32_t row = 0; row < rows.count; row++)
        for (uint32_t i = 0; i < schema->column_count; i++) {
            if (text->size) ny_put_u8(text, i ? ',' : ';');
            ny_put_value(text, schema->columns[i].type, ny_vector_get(&rows.columns[i], row));
        }
}

const char *write_rig_rows(write_rig *rig, const char *name) {
    static ny_buffer text;
    ny_status status;
    const ny_table *table = find_table(rig, name);
    uint32_t ids[16];
    for (uint32_t i = 0; i < table->schema->column_count; i++) ids[i] = table->schema->columns[i].id;
    ny_scan_spec spec = {ny_node_snapshot(rig->server.node), ids, table->schema->column_count, .ordered = true};
    ny_scan *scan = NULL;
    assert_ok(ny_node_open_scan(rig->server.node, table, 0, &spec, &scan, &status));
    ny_scan_reader *reader = ny_scan_reader_open(scan);
    text.size = 0;
    for (ny_rows rows = {.count = 1}; rows.count > 0; put_rows(&text, table->schema, rows))
        assert_ok(ny_scan_reader_next(reader, &rows, &status));
    ny_scan_reader_close(reader);
    ny_scan_close(scan);
    ny_table_release(table);
    return ny_buffer_text(&text);
}

static ny_tablet_stats stats_of(write_rig *rig, const char *name) {
    ny_status status;
    ny_tablet_stats stats;
    const ny_table *table = find_table(rig, name);
    assert_ok(ny_node_tablet_stats(rig->server.node, table, 0, &stats, &status));
    ny_table_release(table);
    return stats;
}

uint64_t write_rig_row_count(write_rig *rig, const char *table) {
    return stats_of(rig, table).live_rows;
}

uint64_t write_rig_log_index(write_rig *rig, const char *table) {
    return stats_of(rig, table).applied.index;
}

static ProtobufCBinaryData keep(write_attempt *attempt, ny_slice bytes) {
    return (ProtobufCBinaryData){bytes.size, ny_arena_copy(&attempt->arena, bytes.data, bytes.size)};
}

write_attempt *write_attempt_create(write_rig *rig, const char *name, const char *rows, const char *indirect) {
    write_attempt *attempt = NY_NEW(write_attempt);
    *attempt = (write_attempt){.rig = rig,
                               .request = KUDU__TSERVER__WRITE_REQUEST_PB__INIT,
                               .operations = KUDU__ROW_OPERATIONS_PB__INIT,
                               .timeout_ms = 30000};
    const ny_table *table = find_table(rig, name);
    attempt->request.tablet_id = keep(attempt, ny_slice_of(table->tablet_ids[0].text));
    attempt->schema = ny_schema_to_wire(table->schema, NY_COLUMN_BARE, &attempt->arena);
    for (size_t i = 0; i < attempt->schema->n_columns; i++)
        attempt->schema->columns[i]->name = keep(attempt, ny_field_slice(attempt->schema->columns[i]->name));
    ny_table_release(table);
    attempt->request.row_operations = &attempt->operations;
    attempt->operations.rows = ny_field_bytes(from_hex(rows, &attempt->arena));
    attempt->operations.indirect_data = keep(attempt, ny_slice_of(indirect));
    return attempt;
}

write_attempt *write_attempt_identify(write_attempt *attempt, const char *client, int64_t sequence,
                                      int64_t first_incomplete) {
    attempt->id.client_id = keep(attempt, ny_slice_of(client));
    attempt->id.seq_no = sequence;
    attempt->id.first_incomplete_seq_no = first_incomplete;
    return attempt;
}

write_attempt *write_attempt_sized(write_rig *rig, const char *key, size_t text_bytes) {
    write_attempt *attempt = write_attempt_create(rig, "plain", "", "");
    ny_buffer bytes = {0};
    ny_put_bytes(&bytes, (const uint8_t[]){NY_OP_UPSERT, 7, 0}, 3);
    ny_put_bytes(&bytes, (const uint64_t[]){0, strlen(key)}, 16);
    ny_put_u32(&bytes, 0);
    ny_put_bytes(&bytes, (const uint64_t[]){strlen(key), text_bytes}, 16);
    attempt->operations.rows = keep(attempt, ny_buffer_slice(&bytes));
    bytes.size = 0;
    ny_put_text(&bytes, key);
    memset(ny_buffer_extend(&bytes, text_bytes), 'x', text_bytes);
    attempt->operations.indirect_data = keep(attempt, ny_buffer_slice(&bytes));
    ny_buffer_free(&bytes);
    return attempt;
}

static void end(write_attempt *attempt) {
    NY_ASSERT(!attempt->has_ended);
    attempt->has_ended = true;
    attempt->ended_micros = ny_os_monotonic_micros(attempt->rig->server.os);
    ny_event_set(&attempt->ended);
}

static void on_reply(void *context, const Kudu__Tserver__WriteResponsePB *reply) {
    write_attempt *attempt = context;
    ny_status status;
    ProtobufCMessage *decoded = NULL;
    ny_message_encode(&reply->base, &attempt->reply_bytes);
    assert_ok(ny_message_decode(reply->base.descriptor, ny_buffer_slice(&attempt->reply_bytes), &attempt->arena,
                                &decoded, &status));
    attempt->reply = (Kudu__Tserver__WriteResponsePB *)decoded;
    end(attempt);
}

static void on_failure(void *context, ny_rpc_error error, const char *why) {
    write_attempt *attempt = context;
    NY_ASSERT(why[0]);
    attempt->error = error;
    end(attempt);
}

write_attempt *write_attempt_start(write_attempt *attempt) {
    ny_os *os = attempt->rig->server.os;
    if (attempt->schema) {
        ny_buffer bytes = {0};
        ny_message_encode(&attempt->schema->base, &bytes);
        attempt->request.schema = keep(attempt, ny_buffer_slice(&bytes));
        ny_buffer_free(&bytes);
    }
    ny_event_init(&attempt->ended, os);
    attempt->started_micros = ny_os_monotonic_micros(os);
    ny_write_service_run(attempt->rig->service,
                         (ny_write_call){&attempt->request, attempt->id.client_id.len ? &attempt->id : NULL,
                                         attempt->started_micros + attempt->timeout_ms * 1000, &attempt->arena,
                                         on_reply, on_failure, attempt, attempt->client, NULL, NULL});
    return attempt;
}

write_attempt *write_attempt_wait(write_attempt *attempt) {
    ny_event_wait(&attempt->ended);
    return attempt;
}

write_attempt *write_attempt_run(write_attempt *attempt) {
    return write_attempt_wait(write_attempt_start(attempt));
}

void write_attempt_free(write_attempt *attempt) {
    ny_buffer_free(&attempt->reply_bytes);
    ny_arena_free(&attempt->arena);
    free(attempt);
}
