/* The scan service as its clients see it. */
#include "scan_rig.h"

#include "column/format.h"
#include "hex.h"
#include "node/scanner.h"
#include "rpc/convert/predicate.h"
#include "rpc/convert/rows.h"

typedef Kudu__Tserver__ScanRequestPB request;
typedef Kudu__Tserver__NewScanRequestPB new_scan;
typedef Kudu__Tserver__ScanResponsePB response;
#define ERROR(name) KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__##name

static int set_up(void **state) {
    *state = scan_rig_create(ny_os_real(), 256 * NY_MIB);
    return 0;
}

static int tear_down(void **state) {
    scan_rig_free(*state);
    return 0;
}

static ny_rpc_reply *send_scan(scan_rig *rig, const request *ask) {
    return scan_rig_call(rig, "Scan", &ask->base, &kudu__tserver__scan_response_pb__descriptor);
}

static const response *scan(scan_rig *rig, const request *ask) {
    ny_rpc_reply *reply = send_scan(rig, ask);
    if (reply->status.code != NY_OK) fail_msg("%s", reply->status.message);
    return reply->message;
}

#define assert_refused(rig, ask, name)                                                                                 \
    do {                                                                                                               \
        const response *refusal = scan(rig, ask);                                                                      \
        assert_int_equal(refusal->error ? refusal->error->code : 0, ERROR(name));                                      \
    } while (0)

static request *go_on(scan_rig *rig, ProtobufCBinaryData id, uint32_t number, uint32_t batch_bytes) {
    request *ask = ny_message_new(&rig->arena, &kudu__tserver__scan_request_pb__descriptor);
    NY_SET_FIELD(ask, scanner_id, id);
    NY_SET_FIELD(ask, call_seq_id, number);
    NY_SET_FIELD(ask, batch_size_bytes, batch_bytes);
    return ask;
}

static void put_block(const ny_rpc_reply *reply, const new_scan *wire, ny_buffer *text) {
    ny_status status;
    ny_reply_column columns[4];
    ny_vector vectors[4];
    uint32_t count = (uint32_t)wire->n_projected_columns, row_count = 0;
    for (uint32_t c = 0; c < count; c++) {
        const Kudu__ColumnSchemaPB *column = wire->projected_columns[c];
        ny_type_kind kind = column->type == KUDU__DATA_TYPE__IS_DELETED ? NY_BOOL : (ny_type_kind)column->type;
        columns[c] = (ny_reply_column){{.kind = kind == NY_UNIXTIME_MICROS ? NY_INT64 : kind}, column->is_nullable};
    }
    ny_buffer room = {0};
    assert_ok(ny_columns_from_wire(((const response *)reply->message)->columnar_data, reply->sidecars,
                                   reply->sidecar_count, columns, count, &room, vectors, &row_count, &status));
    for (uint32_t row = 0; row < row_count; row++)
        for (uint32_t c = 0; c < count; c++) {
            ny_put_value(text, columns[c].type, ny_vector_get(&vectors[c], row));
            ny_put_u8(text, c + 1 < count ? ',' : ';');
        }
    ny_buffer_free(&room);
}

/* All the rows, as "1,s1,1;2,s2,2;". */
static const char *rows_of(scan_rig *rig, request *ask, uint32_t batch_bytes) {
    const new_scan *wire = ask->new_scan_request;
    NY_SET_FIELD(ask->new_scan_request, row_format_flags, KUDU__TSERVER__ROW_FORMAT_FLAGS__COLUMNAR_LAYOUT);
    NY_SET_FIELD(ask, batch_size_bytes, batch_bytes);
    ny_buffer text = {0};
    for (uint32_t number = 1; ask; number++) {
        const ny_rpc_reply *reply = send_scan(rig, ask);
        const response *answer = reply->message;
        if (!answer || answer->error) fail_msg("%s", answer ? answer->error->status->message : reply->status.message);
        NY_ASSERT(answer);
        assert_true(answer->has_propagated_timestamp);
        assert_int_equal(answer->has_snap_timestamp, number == 1 && wire->read_mode != KUDU__READ_MODE__READ_LATEST);
        put_block(reply, wire, &text);
        ask = answer->has_more_results ? go_on(rig, answer->scanner_id, number, batch_bytes) : NULL;
    }
    const char *copy = ny_arena_text(&rig->arena, text.data, text.size);
    ny_buffer_free(&text);
    return copy;
}

static ProtobufCBinaryData key_of(scan_rig *rig, int32_t k) {
    uint32_t key = __builtin_bswap32((uint32_t)k ^ 0x80000000U);
    return (ProtobufCBinaryData){sizeof key, ny_arena_copy(&rig->arena, &key, sizeof key)};
}

static request *ordered(scan_rig *rig) {
    request *ask = scan_rig_request(rig);
    NY_SET_FIELD(ask->new_scan_request, read_mode, KUDU__READ_MODE__READ_AT_SNAPSHOT);
    NY_SET_FIELD(ask->new_scan_request, order_mode, KUDU__ORDER_MODE__ORDERED);
    return ask;
}

static request *where(scan_rig *rig, request *ask, uint32_t column, int64_t lower, int64_t upper) {
    ny_predicate range = {.lower = {NY_INCLUSIVE, {.integer = lower}}, .upper = {NY_INCLUSIVE, {.integer = upper}}};
    Kudu__ColumnPredicatePB *wire =
        ny_predicate_to_wire(&range, &rig->table->schema->columns[column], &rig->arena, &(bool){false});
    ask->new_scan_request->column_predicates = ny_arena_copy(&rig->arena, (const void *)&wire, sizeof(void *));
    ask->new_scan_request->n_column_predicates = 1;
    return ask;
}

static void every_batch_size_gives_the_same_rows(void **state) {
    scan_rig *rig = *state;
    ny_buffer wanted = {0};
    for (int32_t first = 8000; first >= 0; first -= 2000) {
        scan_rig_write(rig, NY_OP_INSERT, first, 2000, 0);
        if (first > 0) scan_rig_flush(rig);
    }
    for (int k = 0; k < 10000; k++) {
        ny_put_format(&wanted, k % 3 ? "%1$d,s%1$d," : "%1$d,NULL,", k);
        ny_put_format(&wanted, k % 5 ? "%d;" : "NULL;", k);
    }
    for (uint32_t batch_bytes = 333; batch_bytes < 1 << 30; batch_bytes *= 37) {
        assert_string_equal(rows_of(rig, ordered(rig), batch_bytes), ny_buffer_text(&wanted));
        assert_int_equal(strlen(rows_of(rig, scan_rig_request(rig), batch_bytes)), wanted.size);
    }
    request *ask = where(rig, ordered(rig), 2, 7001, 9000);
    NY_SET_FIELD(ask->new_scan_request, limit, 2);
    assert_string_equal(rows_of(rig, ask, 1), "7001,s7001,7001;7002,NULL,7002;");
    ask = scan_rig_request(rig);
    ask->new_scan_request->n_projected_columns = 0;
    assert_int_equal(scan(rig, ask)->data->num_rows, 10000);
    assert_int_equal(ny_node_scanner_count(rig->server.node), 0);
    ny_buffer_free(&wanted);
}

/* Wherever a reply ends in a block that was decoded into it, the rest comes next. Small batches never decode that way.
 */
static void rows_decoded_into_a_reply_are_cut_at_its_size_and_at_the_limit(void **state) {
    scan_rig *rig = *state;
    scan_rig_write(rig, NY_OP_INSERT, 0, 20000, 0);
    scan_rig_flush(rig);
    scan_rig_write(rig, NY_OP_UPSERT, 7000, 1500, 3);
    scan_rig_write(rig, NY_OP_INSERT, 20000, 5000, 0);
    for (int64_t limit = 12345; limit < 30000; limit += 15000) {
        const char *wanted = NULL;
        for (uint32_t batch_bytes = 3000; batch_bytes < NY_MIB; batch_bytes += batch_bytes / 2) {
            request *ask = scan_rig_request(rig);
            NY_SET_FIELD(ask->new_scan_request, limit, (uint64_t)limit);
            const char *found = rows_of(rig, ask, batch_bytes);
            if (wanted) assert_string_equal(found, wanted);
            wanted = found;
        }
    }
    request *ask = scan_rig_request(rig);
    NY_SET_FIELD(ask->new_scan_request, row_format_flags, KUDU__TSERVER__ROW_FORMAT_FLAGS__COLUMNAR_LAYOUT);
    NY_SET_FIELD(ask, batch_size_bytes, 200000);
    assert_in_range(scan(rig, ask)->columnar_data->num_rows, 200000 / 22, 200000 / 18); /* A row has 18 to 22 bytes. */
}

static void a_scan_that_finds_nothing_for_long_still_reaches_its_last_row(void **state) {
    scan_rig *rig = *state;
    scan_rig_write(rig, NY_OP_INSERT, 0, 400000, 0);
    scan_rig_write(rig, NY_OP_DELETE, 0, 399999, 0);
    assert_string_equal(rows_of(rig, scan_rig_request(rig), 100), "399999,NULL,399999;");
    assert_string_equal(rows_of(rig, ordered(rig), 100), "399999,NULL,399999;");
}

static void one_key_is_read_from_memory_from_disk_and_from_the_cache(void **state) {
    scan_rig *rig = *state;
    scan_rig_write(rig, NY_OP_INSERT, 0, 3000, 0);
    scan_rig_write(rig, NY_OP_UPSERT, 255, 1, 7);
    for (int round = 0; round < 3; round++) {
        assert_string_equal(rows_of(rig, where(rig, scan_rig_request(rig), 0, 2999, 2999), 1), "2999,s2999,2999;");
        assert_string_equal(rows_of(rig, where(rig, scan_rig_request(rig), 0, 3000, 3000), 1), "");
        assert_string_equal(rows_of(rig, where(rig, scan_rig_request(rig), 2, 11, 11), 1), "11,s11,11;");
        request *ask = scan_rig_request(rig);
        NY_SET_FIELD(ask->new_scan_request, start_primary_key, key_of(rig, 255));
        NY_SET_FIELD(ask->new_scan_request, stop_primary_key, key_of(rig, 256));
        assert_string_equal(rows_of(rig, ask, 100), "255,NULL,NULL;");
        scan_rig_flush(rig);
    }
}

static void an_ordered_scan_resumes_after_its_last_key(void **state) {
    scan_rig *rig = *state;
    scan_rig_write(rig, NY_OP_INSERT, 1, 4, 0);
    request *ask = ordered(rig);
    ask->new_scan_request->projected_columns++;
    ask->new_scan_request->n_projected_columns = 1;
    NY_SET_FIELD(ask->new_scan_request, start_primary_key, key_of(rig, 2));
    NY_SET_FIELD(ask->new_scan_request, limit, 1);
    const response *first = scan(rig, ask);
    ask->new_scan_request->has_limit = false;
    assert_true(ny_slice_equal(ny_field_slice(first->last_primary_key), ny_field_slice(key_of(rig, 2))));
    scan_rig_write(rig, NY_OP_INSERT, 7, 1, 0);
    NY_SET_FIELD(ask->new_scan_request, snap_timestamp, first->snap_timestamp);
    NY_SET_FIELD(ask->new_scan_request, last_primary_key, first->last_primary_key);
    assert_string_equal(rows_of(rig, ask, 1), "NULL;s4;");
    ask->new_scan_request->last_primary_key = key_of(rig, 0);
    assert_string_equal(rows_of(rig, ask, 1), "s2;NULL;s4;");
    ask->new_scan_request->last_primary_key = key_of(rig, INT32_MAX);
    assert_string_equal(rows_of(rig, ask, 1), "");
}

static request *with_is_deleted(scan_rig *rig, request *ask) {
    Kudu__ColumnSchemaPB *column = ny_message_new(&rig->arena, &kudu__column_schema_pb__descriptor);
    column->name = ny_field_text("is_deleted");
    column->type = KUDU__DATA_TYPE__IS_DELETED;
    NY_SET_FIELD(column, read_default_value, ny_field_bytes(from_hex("00", &rig->arena)));
    ask->new_scan_request->projected_columns[1] = column;
    return ask;
}

static void snapshots_exclude_their_own_timestamp_and_diffs_mark_deletes(void **state) {
    scan_rig *rig = *state;
    ny_timestamp inserted = scan_rig_write(rig, NY_OP_INSERT, 1, 3, 0);
    scan_rig_write(rig, NY_OP_DELETE, 1, 1, 0);
    ny_timestamp updated = scan_rig_write(rig, NY_OP_UPSERT, 3, 1, 10);
    request *ask = with_is_deleted(rig, ordered(rig));
    NY_SET_FIELD(ask->new_scan_request, snap_timestamp, inserted);
    assert_string_equal(rows_of(rig, ask, 100), "");
    ask->new_scan_request->snap_timestamp++;
    assert_string_equal(rows_of(rig, ask, 100), "1,false,1;2,false,2;3,false,3;");
    NY_SET_FIELD(ask->new_scan_request, snap_start_timestamp, inserted + 1);
    ask->new_scan_request->snap_timestamp = updated + 1;
    assert_string_equal(rows_of(rig, ask, 1), "1,true,1;3,false,13;");

    ask = where(rig, scan_rig_request(rig), 0, 3, 3);
    NY_SET_FIELD(ask->new_scan_request, read_mode, KUDU__READ_MODE__READ_YOUR_WRITES);
    NY_SET_FIELD(ask->new_scan_request, propagated_timestamp, updated + (1 << 24));
    assert_string_equal(rows_of(rig, ask, 100), "3,NULL,13;");
    assert_true(scan(rig, ask)->snap_timestamp > updated + (1 << 24));
}

static void a_bloom_filter_may_test_a_column_that_is_not_projected(void **state) {
    scan_rig *rig = *state;
    static const unsigned bits_of_11[] = {6, 12, 16, 4, 17, 30, 30, 1};
    uint32_t buckets[8][8] = {0};
    for (size_t i = 0; i < 8; i++) buckets[6][i] = 1U << bits_of_11[i];
    Kudu__BlockBloomFilterPB bloom = KUDU__BLOCK_BLOOM_FILTER_PB__INIT, *blooms = &bloom;
    NY_SET_FIELD(&bloom, log_space_bytes, 8);
    NY_SET_FIELD(&bloom, bloom_data, ((ProtobufCBinaryData){sizeof buckets, (uint8_t *)buckets}));
    NY_SET_FIELD(&bloom, always_false, false);
    bloom.has_hash_algorithm = true;
    Kudu__ColumnPredicatePB__InBloomFilter test = KUDU__COLUMN_PREDICATE_PB__IN_BLOOM_FILTER__INIT;
    test.bloom_filters = &blooms;
    test.n_bloom_filters = 1;

    scan_rig_write(rig, NY_OP_INSERT, -5000, 10000, 0);
    request *ask = where(rig, ordered(rig), 0, 0, 0);
    ask->new_scan_request->column_predicates[0]->predicate_case = KUDU__COLUMN_PREDICATE_PB__PREDICATE_IN_BLOOM_FILTER;
    ask->new_scan_request->column_predicates[0]->in_bloom_filter = &test;
    ask->new_scan_request->projected_columns++;
    ask->new_scan_request->n_projected_columns--;
    assert_string_equal(rows_of(rig, ask, 100), "s11,11;");
    assert_true(ny_slice_equal(ny_field_slice(scan(rig, ask)->last_primary_key), ny_field_slice(key_of(rig, 11))));
    bloom.always_false = true;
    assert_string_equal(rows_of(rig, ask, 100), "");
    bloom.log_space_bytes = 9;
    assert_refused(rig, ask, INVALID_SCAN_SPEC);
}

static void bad_requests_get_kudus_codes(void **state) {
    scan_rig *rig = *state;
    ny_timestamp now = scan_rig_write(rig, NY_OP_INSERT, 0, 10, 0), minute = ny_timestamp_from_micros(60000000);
#define REFUSED(name, change)                                                                                          \
    do {                                                                                                               \
        request *ask = ordered(rig);                                                                                   \
        new_scan *wire = ask->new_scan_request;                                                                        \
        change;                                                                                                        \
        assert_refused(rig, ask, name);                                                                                \
    } while (0)
    REFUSED(TABLET_NOT_FOUND, wire->tablet_id = ny_field_text("none"));
    REFUSED(INVALID_SCHEMA, NY_SET_FIELD(wire->projected_columns[0], id, 0));
    REFUSED(INVALID_SCHEMA, wire->projected_columns[2] = wire->projected_columns[1]);
    REFUSED(INVALID_SCHEMA, NY_SET_FIELD(wire->projected_columns[2], is_key, true));
    REFUSED(INVALID_SCHEMA, wire->projected_columns[2]->type = KUDU__DATA_TYPE__IS_DELETED);
    REFUSED(MISMATCHED_SCHEMA, wire->projected_columns[1]->name = ny_field_text("S"));
    REFUSED(MISMATCHED_SCHEMA, wire->projected_columns[1]->type = KUDU__DATA_TYPE__BINARY);
    REFUSED(MISMATCHED_SCHEMA, wire->projected_columns[1]->is_nullable = false);
    REFUSED(MISMATCHED_SCHEMA, NY_SET_FIELD(wire, snap_start_timestamp, now));
    REFUSED(INVALID_SCAN_SPEC, (where(rig, ask, 0, 1, 1), wire->column_predicates[0]->equality->value.len--));
    REFUSED(INVALID_SCAN_SPEC, NY_SET_FIELD(wire, stop_primary_key, ny_field_text("abc")));
    REFUSED(INVALID_SCAN_SPEC, wire->read_mode = KUDU__READ_MODE__READ_LATEST);
    REFUSED(INVALID_SCAN_SPEC, NY_SET_FIELD(wire, row_format_flags, 3));
    REFUSED(INVALID_SNAPSHOT, NY_SET_FIELD(wire, snap_timestamp, now + minute));
    REFUSED(INVALID_SNAPSHOT, NY_SET_FIELD(wire, snap_timestamp, UINT64_MAX));
    REFUSED(INVALID_SNAPSHOT, NY_SET_FIELD(wire, snap_timestamp, now - minute * 60 * 24 * 8));
    REFUSED(INVALID_SNAPSHOT, NY_SET_FIELD(wire, propagated_timestamp, now + minute));
    REFUSED(INVALID_SNAPSHOT, NY_SET_FIELD(wire, snap_start_timestamp, now + minute));
    request *neither = scan_rig_request(rig);
    neither->new_scan_request = NULL;
    assert_int_equal(send_scan(rig, neither)->error, NY_RPC_APPLICATION);
}

static void a_scanner_outlives_its_table_but_not_a_repeated_call(void **state) {
    scan_rig *rig = *state;
    ny_status status;
    scan_rig_write(rig, NY_OP_INSERT, 0, 10, 0);
    scan_rig_flush(rig);
    request *ask = scan_rig_request(rig);
    NY_SET_FIELD(ask, batch_size_bytes, 0);
    const response *a = scan(rig, ask), *b = scan(rig, ask), *c = scan(rig, ask);
    assert_true(a->has_more_results && a->data->num_rows == 0 && a->data->has_rows_sidecar);
    assert_ok(ny_node_alter_table(rig->server.node, "t", &(ny_alter_step){NY_DROP_COLUMN, .name = "s"}, 1, &status));
    assert_refused(rig, ask, MISMATCHED_SCHEMA);
    assert_ok(ny_node_drop_table(rig->server.node, "t", &status));
    assert_refused(rig, ask, TABLET_NOT_FOUND);
    assert_int_equal(scan(rig, go_on(rig, a->scanner_id, 1, 1000))->data->num_rows, 10);
    assert_refused(rig, go_on(rig, a->scanner_id, 2, 1000), SCANNER_EXPIRED);

    assert_int_equal(scan(rig, go_on(rig, b->scanner_id, 1, 0))->data->num_rows, 1);
    assert_refused(rig, go_on(rig, b->scanner_id, 1, 1), INVALID_SCAN_CALL_SEQ_ID);
    request *close = go_on(rig, c->scanner_id, 0, 0);
    NY_SET_FIELD(close, close_scanner, true);
    for (int i = 0; i < 2; i++) assert_null(scan(rig, close)->error);
    assert_int_equal(ny_node_scanner_count(rig->server.node), 0);
}

static Kudu__Tserver__ChecksumResponsePB *checksum(scan_rig *rig, const Kudu__Tserver__ChecksumRequestPB *ask) {
    return scan_rig_call(rig, "Checksum", &ask->base, &kudu__tserver__checksum_response_pb__descriptor)->message;
}

static void the_checksums_of_split_ranges_add_up_to_that_of_the_whole(void **state) {
    scan_rig *rig = *state;
    scan_rig_write(rig, NY_OP_INSERT, 0, 20000, 0);
    scan_rig_flush(rig);
    Kudu__Tserver__ChecksumRequestPB ask = KUDU__TSERVER__CHECKSUM_REQUEST_PB__INIT, next = ask;
    new_scan *wire = ask.new_request = scan_rig_request(rig)->new_scan_request;
    NY_SET_FIELD(&ask, batch_size_bytes, 0);
    Kudu__Tserver__ContinueChecksumRequestPB rest = KUDU__TSERVER__CONTINUE_CHECKSUM_REQUEST_PB__INIT;
    next.continue_request = &rest;
    Kudu__Tserver__SplitKeyRangeRequestPB split = KUDU__TSERVER__SPLIT_KEY_RANGE_REQUEST_PB__INIT;
    split.tablet_id = wire->tablet_id;
    NY_SET_FIELD(&split, target_chunk_size_bytes, 1);
    const Kudu__Tserver__SplitKeyRangeResponsePB *pieces =
        scan_rig_call(rig, "SplitKeyRange", &split.base, &kudu__tserver__split_key_range_response_pb__descriptor)
            ->message;
    assert_int_equal(pieces->n_ranges, 20);

    uint64_t sums[2] = {0};
    int64_t counts[2] = {0};
    for (size_t i = 0; i <= pieces->n_ranges; i++) {
        if (i > 0) {
            const Kudu__KeyRangePB *range = pieces->ranges[i - 1];
            wire->has_start_primary_key = range->has_start_primary_key;
            wire->start_primary_key = range->start_primary_key;
            wire->has_stop_primary_key = range->has_stop_primary_key;
            wire->stop_primary_key = range->stop_primary_key;
        }
        const Kudu__Tserver__ChecksumResponsePB *answer = checksum(rig, &ask);
        for (uint32_t number = 1; answer->has_more_results; number++) {
            rest.scanner_id = answer->scanner_id;
            rest.previous_checksum = number == 1 ? sums[i > 0] : answer->checksum;
            NY_SET_FIELD(&next, call_seq_id, number);
            answer = checksum(rig, &next);
            counts[i > 0] += answer->rows_checksummed;
        }
        sums[i > 0] = answer->checksum;
    }
    assert_true(counts[0] == 20000 && counts[1] == 20000 && sums[0] > UINT32_MAX);
    assert_int_equal(sums[0], sums[1]);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_batch_size_gives_the_same_rows),
        TEST(rows_decoded_into_a_reply_are_cut_at_its_size_and_at_the_limit),
        TEST(a_scan_that_finds_nothing_for_long_still_reaches_its_last_row),
        TEST(one_key_is_read_from_memory_from_disk_and_from_the_cache),
        TEST(an_ordered_scan_resumes_after_its_last_key),
        TEST(snapshots_exclude_their_own_timestamp_and_diffs_mark_deletes),
        TEST(a_bloom_filter_may_test_a_column_that_is_not_projected),
        TEST(bad_requests_get_kudus_codes),
        TEST(a_scanner_outlives_its_table_but_not_a_repeated_call),
        TEST(the_checksums_of_split_ranges_add_up_to_that_of_the_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
