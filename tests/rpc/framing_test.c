/* Streams and messages, without sockets. */
#include "base/random.h"
#include "proto/master.pb-c.h"
#include "rpc/loopback.h"
#include "rpc/varint.h"

#define WRITE_TYPE (&kudu__tserver__write_request_pb__descriptor)

static size_t feed_all(ny_intake *intake, ny_slice input, const size_t *row_bytes, size_t next) {
    ny_status status;
    while (input.size > 0) {
        ny_inbound_request request;
        ny_buffer out = {0};
        assert_ok(ny_intake_feed(intake, &input, &request, &out, &status));
        ny_buffer_free(&out);
        if (!request.header) continue;
        ProtobufCMessage *write = NULL;
        assert_ok(ny_message_decode(WRITE_TYPE, request.message, &request.arena, &write, &status));
        assert_int_equal(request.header->call_id, next);
        assert_int_equal(((Kudu__Tserver__WriteRequestPB *)write)->row_operations->rows.len, row_bytes[next++]);
        ny_inbound_request_free(&request, intake->budget);
    }
    return next;
}

static void any_cut_of_a_stream_gives_the_same_requests_in_memory_that_follows_it(void **state) {
    (void)state;
    static const size_t row_bytes[] = {0, 100000, 1, 5000, 127};
    ny_buffer stream = {0};
    put_hex(&stream, HEX_LOGIN);
    for (size_t i = 0; i < NY_COUNT(row_bytes); i++)
        put_call(&stream, (toy_call){.id = (int32_t)i, .method = "Echo", .row_bytes = row_bytes[i]});
    for (unsigned seed = 0; seed < 18; seed++) {
        ny_random random = ny_random_seeded(seed);
        ny_budget budget = {.limit_bytes = NY_MIB};
        ny_intake intake;
        ny_intake_init(&intake, NY_MIB, &budget);
        size_t count = 0;
        for (ny_reader reader = {.rest = ny_buffer_slice(&stream)}; reader.rest.size > 0;) {
            size_t size = 1 + ny_random_below(&random, (size_t)1 << seed);
            count = feed_all(&intake, ny_read_bytes(&reader, NY_MIN(size, reader.rest.size)), row_bytes, count);
            assert_in_range(budget.used_bytes, 0, 4 * intake.inbox.received);
        }
        assert_int_equal(count, NY_COUNT(row_bytes));
        assert_string_equal(intake.login.identity.user, "u");
        ny_intake_destroy(&intake);
    }
    ny_buffer_free(&stream);
}

static void unfinished_frames_leave_room_for_whole_ones(void **state) {
    (void)state;
    ny_budget budget = {.limit_bytes = 4096};
    ny_inbox inboxes[100];
    ny_status status;
    for (size_t i = 0; i < NY_COUNT(inboxes); i++) {
        bool is_last = i + 1 == NY_COUNT(inboxes), complete = false;
        uint8_t bytes[4 + 64] = {0, 0, 0, is_last ? 64 : 128};
        ny_inbound_frame frame = {0};
        inboxes[i] = (ny_inbox){.frame_bytes_max = NY_KIB, .budget = &budget};
        assert_ok(ny_inbox_feed(&inboxes[i], &(ny_slice){bytes, sizeof bytes}, &frame, &complete, &status));
        assert_true(complete == is_last && !frame.dropped);
        ny_buffer_free(&frame.bytes);
    }
    assert_int_equal(budget.used_bytes, 3072 + 64);
    for (size_t i = 0; i < NY_COUNT(inboxes); i++) ny_inbox_clear(&inboxes[i]);
}

static void put_field(ny_buffer *out, unsigned number, ny_slice value) {
    ny_put_varint(out, number << 3 | 2);
    ny_put_varint(out, value.size);
    ny_put_bytes(out, value.data, value.size);
}

static void large_fields_are_borrowed_and_a_later_one_wins(void **state) {
    (void)state;
    static const uint8_t cells[150000] = {1, 2, 3};
    ny_buffer rows = {0}, bytes = {0};
    put_field(&rows, 2, (ny_slice){cells, sizeof cells});
    put_field(&rows, 3, ny_slice_of("few"));
    put_field(&bytes, 1, ny_slice_of("tablet"));
    put_field(&bytes, 3, ny_buffer_slice(&rows));
    put_hex(&bytes, "38 09");
    ny_status status;
    ny_arena arena = {0};
    ProtobufCMessage *message = NULL;
    assert_ok(ny_message_decode(WRITE_TYPE, ny_buffer_slice(&bytes), &arena, &message, &status));
    assert_in_range(arena.total_bytes, 1, 2048);
    ny_buffer again = {0};
    ny_message_encode(message, &again);
    assert_true(ny_slice_equal(ny_buffer_slice(&again), ny_buffer_slice(&bytes)));

    rows.size = 0;
    put_field(&rows, 2, (ny_slice){cells, sizeof cells});
    put_field(&rows, 2, ny_slice_of("later"));
    assert_ok(
        ny_message_decode(&kudu__row_operations_pb__descriptor, ny_buffer_slice(&rows), &arena, &message, &status));
    assert_true(ny_slice_equal(ny_field_slice(((Kudu__RowOperationsPB *)message)->rows), ny_slice_of("later")));
    ny_buffer_free(&again);
    ny_buffer_free(&bytes);
    ny_buffer_free(&rows);
    ny_arena_free(&arena);
}

static ny_code decode_repeated(const ProtobufCMessageDescriptor *type, const char *hex, size_t count,
                               ny_status *status) {
    ny_buffer one = {0}, bytes = {0};
    put_hex(&one, hex);
    for (size_t i = 0; i < count; i++) ny_put_bytes(&bytes, one.data, one.size);
    ny_arena arena = {0};
    ProtobufCMessage *message = NULL;
    ny_code code = ny_message_decode(type, ny_buffer_slice(&bytes), &arena, &message, status);
    assert_in_range(arena.total_bytes, 0, bytes.size + 66 * NY_MIB);
    ny_arena_free(&arena);
    ny_buffer_free(&bytes);
    ny_buffer_free(&one);
    return code;
}

static void decoding_takes_bounded_memory(void **state) {
    (void)state;
    ny_status status;
    const ProtobufCMessageDescriptor *list = &kudu__column_predicate_pb__in_list__descriptor;
    assert_ok(decode_repeated(list, "0a0107", 262144, &status));
    assert_ok(decode_repeated(list, "0a080102030405060708", 1000000, &status));
    assert_int_equal(decode_repeated(list, "0a00", 4000000, &status), NY_INVALID_ARGUMENT);
    assert_non_null(strstr(status.message, "too many fields"));
    assert_int_equal(decode_repeated(list, "7800", 4000000, &status), NY_INVALID_ARGUMENT); /* An unknown field. */
    /* Each repeat of the schema is merged with all those before it. */
    const ProtobufCMessageDescriptor *create = &kudu__master__create_table_request_pb__descriptor;
    assert_ok(decode_repeated(create, "0a00 1206 0a04 1200 1800", 10, &status));
    assert_int_equal(decode_repeated(create, "0a00 1206 0a04 1200 1800", 100000, &status), NY_INVALID_ARGUMENT);
    assert_int_equal(decode_repeated(WRITE_TYPE, "7b", 1000000, &status), NY_INVALID_ARGUMENT); /* Nested groups. */
}

static void statuses_cross_the_wire(void **state) {
    (void)state;
    ny_arena arena = {0};
    ny_status sent = {NY_IO_ERROR, 28, "full"}, got;
    Kudu__AppStatusPB *wire = ny_status_to_wire(&sent, &arena);
    assert_int_equal(wire->code, KUDU__APP_STATUS_PB__ERROR_CODE__IO_ERROR);
    assert_int_equal(ny_status_from_wire(wire, &got), NY_IO_ERROR);
    assert_int_equal(got.posix_code, 28);
    assert_string_equal(got.message, "full");
    static const int unknown[] = {0, -1, 17, 999};
    for (size_t i = 0; i < NY_COUNT(unknown); i++) {
        wire->code = (Kudu__AppStatusPB__ErrorCode)unknown[i];
        assert_int_equal(ny_status_from_wire(wire, &got), NY_RUNTIME_ERROR);
    }
    ny_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_cut_of_a_stream_gives_the_same_requests_in_memory_that_follows_it),
        cmocka_unit_test(unfinished_frames_leave_room_for_whole_ones),
        cmocka_unit_test(large_fields_are_borrowed_and_a_later_one_wins),
        cmocka_unit_test(decoding_takes_bounded_memory),
        cmocka_unit_test(statuses_cross_the_wire),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
