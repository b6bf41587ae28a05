/* What Write answers, and what it leaves in the table. */
#include "runtime/timestamp.h"
#include "service/write_reply.h"
#include "write_rig.h"

#define ERROR(name) KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__##name
#define STRING(offset, size) " " offset "00000000000000 " size "00000000000000 "
#define SECOND INT64_C(1000000)

static int set_up(void **state) {
    *state = write_rig_create(1, 64 * NY_MIB);
    return 0;
}

static int tear_down(void **state) {
    write_rig_free(*state);
    return 0;
}

/* Runs and frees the attempt. `wanted` lists the row errors as "ROW:CODE ", and the first one's message has `words`. */
static void expect_rows(write_attempt *attempt, const char *wanted, const char *words) {
    const Kudu__Tserver__WriteResponsePB *reply = write_attempt_run(attempt)->reply;
    assert_non_null(reply);
    if (reply->error) fail_msg("%s", reply->error->status->message);
    assert_true(reply->has_timestamp);
    ny_buffer found = {0};
    for (size_t i = 0; i < reply->n_per_row_errors; i++)
        ny_put_format(&found, "%d:%d ", reply->per_row_errors[i]->row_index,
                      (int)reply->per_row_errors[i]->error->code);
    assert_string_equal(ny_buffer_text(&found), wanted);
    if (words && !strstr(reply->per_row_errors[0]->error->message, words))
        fail_msg("%s", reply->per_row_errors[0]->error->message);
    ny_buffer_free(&found);
    write_attempt_free(attempt);
}

static void expect_success(write_attempt *attempt) {
    expect_rows(attempt, "", NULL);
}

static void expect_refusal(write_attempt *attempt, Kudu__Tserver__TabletServerErrorPB__Code error, ny_code code) {
    const Kudu__Tserver__WriteResponsePB *reply = write_attempt_run(attempt)->reply;
    assert_true(reply && reply->error && reply->n_per_row_errors == 0);
    if (reply->error->code != error || (int)reply->error->status->code != (int)code)
        fail_msg("%d + %d: %s", reply->error->code, reply->error->status->code, reply->error->status->message);
    write_attempt_free(attempt);
}

static write_attempt *notes(void **state, const char *rows) {
    return write_attempt_create(*state, "notes", rows, "hi");
}

static void operations_apply_in_order_and_are_counted(void **state) {
    expect_success(notes(state, "01 07 04 01000000" STRING("00", "02")));
    assert_string_equal(write_rig_rows(*state, "notes"), "1,hi,NULL,7,NULL");
    write_attempt *attempt = write_attempt_run(notes(state, "0a 01 00 01000000"                    /* Ignored. */
                                                            "0a 01 00 02000000 05 01 00 03000000"  /* New rows. */
                                                            "05 01 00 01000000"                    /* Only a key. */
                                                            "02 03 00 02000000" STRING("01", "01") /* s = "i". */
                                                     "0b 03 02 09000000"                           /* Ignored. */
                                                     "0b 0b 02 01000000 09"                        /* s = NULL. */
                                                     "0d 19 00 02000000 09" STRING("00", "01")     /* vc = "h". */
                                                     "03 01 00 03000000 0c 01 00 03000000"
                                                     "01 09 00 03000000 05"));
    assert_string_equal(write_rig_rows(*state, "notes"), "1,NULL,NULL,7,NULL;2,i,NULL,7,h;3,NULL,NULL,5,NULL");
    assert_int_equal(attempt->reply->n_per_row_errors, 0);
    const Kudu__Tserver__ResourceMetricsPB *metrics = attempt->reply->resource_metrics;
    const int64_t found[] = {
        metrics->successful_inserts,   metrics->insert_ignore_errors, metrics->successful_upserts,
        metrics->upsert_ignore_errors, metrics->successful_updates,   metrics->update_ignore_errors,
        metrics->successful_deletes,   metrics->delete_ignore_errors, metrics->upserts_that_inserted};
    assert_memory_equal(found, ((const int64_t[]){2, 1, 3, 1, 2, 2, 1, 1, 1}), sizeof found);
    write_attempt_free(attempt);
    expect_success(notes(state, ""));
}

static void rows_fail_alone(void **state) {
    static const struct {
        const char *table, *rows, *errors, *words;
    } cases[] = {
        {"notes", "01 01 00 01000000 01 01 00 01000000", "1:6 ", "key already present"},
        {"notes", "02 03 02 02000000 03 01 00 02000000", "0:1 1:1 ", "key not found"},
        {"notes", "02 09 00 01000000 07 05 09 00 01000000 07", "0:20 1:20 ", "UPDATE not allowed for immutable column"},
        {"notes", "02 02 02 03 00 00", "0:4 1:4 ", "No value provided for key column"},
        {"notes", "02 01 00 01000000 0b 09 00 01000000 07", "0:4 1:4 ", "No fields updated"},
        {"notes", "03 03 02 01000000", "0:4 ", "DELETE should not have a value for column"},
        {"notes", "01 09 08 05000000 00 01 01 00 06000000", "0:4 ", "NULL value"},
        {"notes", "01 01 00 01000000 02 01 00 01000000 01 01 00 07000000 03 01 00 08000000 03 00 00",
         "0:6 1:4 3:1 4:4 ", NULL},
        {"plain", "01 03 00" STRING("00", "01") "01000000 05 01 00" STRING("00", "01") "01 01 00" STRING("01", "01"),
         "1:4 2:4 ", "No value provided for required column"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++)
        expect_rows(write_attempt_create(*state, cases[i].table, cases[i].rows, "hi"), cases[i].errors, cases[i].words);
    assert_string_equal(write_rig_rows(*state, "notes"), "1,NULL,NULL,7,NULL;6,NULL,NULL,7,NULL;7,NULL,NULL,7,NULL");

    expect_rows(write_attempt_sized(*state, "a", NY_CELL_BYTES_MAX + 1), "0:4 ", "value too large for column");
    char *key = ny_format("%*d", NY_KEY_BYTES_MAX + 1, 1);
    expect_rows(write_attempt_sized(*state, key, 0), "0:4 ", "encoded primary key too large");
    free(key);
    assert_string_equal(write_rig_rows(*state, "plain"), "h,1,NULL");
}

#define SOUND_ROW "01 01 00 01000000 "

static void bad_requests_fail_whole(void **state) {
    expect_refusal(notes(state, SOUND_ROW "06 01 00 02000000"), ERROR(MISMATCHED_SCHEMA), NY_INVALID_ARGUMENT);
    expect_refusal(notes(state, SOUND_ROW "01 01 00 020000"), ERROR(MISMATCHED_SCHEMA), NY_CORRUPTION);
    expect_refusal(notes(state, SOUND_ROW "01 03 00 02000000" STRING("01", "02")), ERROR(MISMATCHED_SCHEMA),
                   NY_CORRUPTION);
    expect_refusal(notes(state, SOUND_ROW "01 01 00 40420f00"), ERROR(UNKNOWN_ERROR), NY_NOT_FOUND);

    write_attempt *attempt = notes(state, SOUND_ROW);
    attempt->request.tablet_id = ny_field_text("00000000000000000000000000000000"); /* The catalog's. */
    expect_refusal(attempt, ERROR(TABLET_NOT_FOUND), NY_NOT_FOUND);
    attempt = notes(state, SOUND_ROW);
    NY_SET_FIELD(attempt->schema->columns[0], id, 0);
    expect_refusal(attempt, ERROR(INVALID_SCHEMA), NY_INVALID_ARGUMENT);
    attempt = notes(state, SOUND_ROW);
    attempt->schema->columns[2] = attempt->schema->columns[1];
    expect_refusal(attempt, ERROR(INVALID_SCHEMA), NY_INVALID_ARGUMENT);
    attempt = notes(state, SOUND_ROW);
    NY_SET_FIELD(&attempt->request, txn_id, -1);
    expect_refusal(attempt, ERROR(UNKNOWN_ERROR), NY_INVALID_ARGUMENT);
    attempt = write_attempt_run(write_attempt_identify(notes(state, SOUND_ROW), "c", -1, -1));
    assert_int_equal(attempt->error, NY_RPC_INVALID_REQUEST);
    write_attempt_free(attempt);

    for (int flaw = 0; flaw < 5; flaw++) {
        attempt = notes(state, SOUND_ROW);
        Kudu__ColumnSchemaPB *last = attempt->schema->columns[4];
        if (flaw == 0) last->name = ny_field_text("VC");
        if (flaw == 1) last->type = KUDU__DATA_TYPE__STRING;
        if (flaw == 2) last->type_attributes->length++;
        if (flaw == 3) last->is_nullable = false;
        if (flaw == 4) attempt->schema = NULL;
        expect_refusal(attempt, ERROR(MISMATCHED_SCHEMA), NY_INVALID_ARGUMENT);
    }
    assert_string_equal(write_rig_rows(*state, "notes"), "");
}

static void alter(write_rig *rig, ny_alter_step step) {
    ny_status status;
    assert_ok(ny_node_alter_table(rig->server.node, "notes", &step, 1, &status));
}

static void stale_schemas_are_matched_by_name(void **state) {
    write_attempt *stale[4];
    for (size_t i = 0; i < NY_COUNT(stale); i++) stale[i] = notes(state, "05 03 00 01000000" STRING("00", "02"));
    expect_success(stale[0]);
    alter(*state,
          (ny_alter_step){NY_ADD_COLUMN, .column = {.name = "more", .type = {.kind = NY_INT8}, .nullable = true}});
    expect_success(stale[1]);
    alter(*state, (ny_alter_step){NY_DROP_COLUMN, .name = "s"});
    expect_refusal(stale[2], ERROR(MISMATCHED_SCHEMA), NY_INVALID_ARGUMENT);
    alter(*state,
          (ny_alter_step){NY_ADD_COLUMN, .column = {.name = "s", .type = {.kind = NY_STRING}, .nullable = true}});
    expect_success(stale[3]);

    write_attempt *narrow = notes(state, "01 03 02000000 09"); /* No nullable column, so no null bitmap. */
    narrow->schema->columns[1] = narrow->schema->columns[2];
    narrow->schema->n_columns = 2;
    expect_success(narrow);
    assert_string_equal(write_rig_rows(*state, "notes"), "1,NULL,7,NULL,NULL,hi;2,NULL,9,NULL,NULL,NULL");
}

static void inserts_are_numbered(void **state) {
    write_rig *rig = *state;
    expect_success(
        write_attempt_create(rig, "counted", "01 01 05000000 01 01 05000000 05 03 05000000 0900000000000000", ""));
    write_rig_close(rig);
    write_rig_open(rig);
    expect_success(write_attempt_create(rig, "counted", "01 01 05000000", ""));
    static const char *const refused[] = {"01 03 05000000 0100000000000000", "05 01 05000000",
                                          "05 03 05000000 ffffffffffffffff"};
    for (size_t i = 0; i < NY_COUNT(refused); i++)
        expect_refusal(write_attempt_create(rig, "counted", refused[i], ""), ERROR(MISMATCHED_SCHEMA),
                       NY_INVALID_ARGUMENT);
    assert_string_equal(write_rig_rows(rig, "counted"), "5,1;5,2;5,9;5,10");
}

static write_attempt *from_the_future(void **state, const char *rows, int64_t ahead_micros) {
    write_attempt *attempt = notes(state, rows);
    int64_t micros = ny_os_wall_micros(attempt->rig->server.os) + ahead_micros;
    NY_SET_FIELD(&attempt->request, propagated_timestamp, ny_timestamp_from_micros(micros));
    return attempt;
}

static void propagated_timestamps_move_the_clock(void **state) {
    write_rig *rig = *state;
    expect_refusal(from_the_future(state, "", 11 * SECOND), ERROR(UNKNOWN_ERROR), NY_INVALID_ARGUMENT);
    write_attempt *attempt = write_attempt_run(from_the_future(state, "", 9 * SECOND));
    assert_true(attempt->reply->timestamp > attempt->request.propagated_timestamp);
    ny_sim_jump_wall_clock(rig->server.os, -3600 * SECOND);
    write_attempt *next = notes(state, "");
    NY_SET_FIELD(&next->request, propagated_timestamp, attempt->reply->timestamp);
    expect_success(next);
    write_attempt_free(attempt);
}

static write_attempt *with_commit_wait(write_attempt *attempt) {
    NY_SET_FIELD(&attempt->request, external_consistency_mode, KUDU__EXTERNAL_CONSISTENCY_MODE__COMMIT_WAIT);
    return attempt;
}

static void commit_wait_holds_back_rows_and_reply(void **state) {
    write_rig *rig = *state;
    rig->flags.clock_error_bound_usec = SECOND / 2;
    write_attempt *held = write_attempt_start(with_commit_wait(from_the_future(state, SOUND_ROW, 2 * SECOND)));
    write_attempt *later = write_attempt_start(notes(state, SOUND_ROW));
    ny_sim_run(rig->server.os, 2900);
    assert_false(held->has_ended);
    assert_int_equal(write_rig_row_count(rig, "notes"), 0);
    ny_sim_run(rig->server.os, 200);
    assert_true(held->has_ended && later->has_ended);
    assert_int_equal(write_attempt_wait(held)->reply->n_per_row_errors, 0);
    assert_int_equal(write_attempt_wait(later)->reply->n_per_row_errors, 1);
    write_attempt_free(held);
    write_attempt_free(later);

    write_attempt *too_long =
        write_attempt_run(with_commit_wait(from_the_future(state, "01 01 00 02000000", 9 * SECOND)));
    assert_int_equal(too_long->error, NY_RPC_TOO_BUSY);
    assert_int_equal(write_rig_row_count(rig, "notes"), 1);
    write_attempt_free(too_long);
}

static void a_failed_tablet_sends_clients_elsewhere(void **state) {
    write_rig *rig = *state;
    expect_success(notes(state, SOUND_ROW));
    ny_sim_cut_power(rig->server.os, 0);
    for (int i = 0; i < 2; i++) expect_refusal(notes(state, SOUND_ROW), ERROR(TABLET_FAILED), NY_ILLEGAL_STATE);
}

static void a_flood_of_errors_keeps_its_codes(void **state) {
    write_attempt *attempt = notes(state, "");
    size_t count = NY_WORDED_ROW_ERRORS_MAX + 1;
    uint8_t *rows = ny_arena_alloc(&attempt->arena, 3 * count);
    for (size_t i = 0; i < count; i++) memcpy(rows + 3 * i, (const uint8_t[]){NY_OP_DELETE, 0, 0}, 3);
    attempt->operations.rows = (ProtobufCBinaryData){3 * count, rows};
    const Kudu__Tserver__WriteResponsePB *reply = write_attempt_run(attempt)->reply;
    assert_int_equal(reply->n_per_row_errors, count);
    assert_non_null(reply->per_row_errors[count - 2]->error->message);
    assert_null(reply->per_row_errors[count - 1]->error->message);
    assert_int_equal(reply->per_row_errors[count - 1]->error->code, NY_INVALID_ARGUMENT);
    write_attempt_free(attempt);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(operations_apply_in_order_and_are_counted),
        TEST(rows_fail_alone),
        TEST(bad_requests_fail_whole),
        TEST(stale_schemas_are_matched_by_name),
        TEST(inserts_are_numbered),
        TEST(propagated_timestamps_move_the_clock),
        TEST(commit_wait_holds_back_rows_and_reply),
        TEST(a_failed_tablet_sends_clients_elsewhere),
        TEST(a_flood_of_errors_keeps_its_codes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
