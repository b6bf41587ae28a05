/* Writes, scans and changes of the catalog, on the simulated machine. */
#include "fixture.h"

static int open_database(void **state) {
    database *db = *state = NY_NEW(database);
    *db = simulated_database(1, 64 * NY_MIB);
    database_open(db);
    return 0;
}

static int check_and_free_database(void **state) {
    check_result result = check_database(*state);
    if (result.summary.problem_count > 0) fail_msg("%s", result.first_problem.message);
    database_free(*state);
    free(*state);
    return 0;
}

static void every_operation_counts_its_rows(void **state) {
    database *db = *state;
    static const struct {
        ny_op op;
        ny_write_counts counts;
        uint64_t failed;
        totals after;
    } cases[] = {
        {NY_OP_INSERT, {.inserted = 40}, 60, {140, 180}},
        {NY_OP_INSERT_IGNORE, {.inserted = 40, .ignored = 60}, 0, {140, 180}},
        {NY_OP_UPSERT, {.inserted = 40, .updated = 60}, 0, {140, 240}},
        {NY_OP_UPSERT_IGNORE, {.inserted = 40, .updated = 60}, 0, {140, 240}},
        {NY_OP_UPDATE, {.updated = 60}, 40, {100, 160}},
        {NY_OP_UPDATE_IGNORE, {.updated = 60, .ignored = 40}, 0, {100, 160}},
        {NY_OP_DELETE, {.deleted = 60}, 40, {40, 40}},
        {NY_OP_DELETE_IGNORE, {.deleted = 60, .ignored = 40}, 0, {40, 40}},
    };
    ny_status status;
    for (size_t i = 0; i < 2 * NY_COUNT(cases); i++) {
        create_table(db, "t", 3);
        ny_timestamp before = write_rows(db, "t", (rows){NY_OP_INSERT, 0, 100, 1, 9, 0}).last_timestamp + 1;
        if (i % 2) assert_ok(try_maintain(db, "t", false, &status));
        ny_write_summary summary = write_rows(db, "t", (rows){cases[i / 2].op, 40, 100, 2, 0, 0});
        assert_memory_equal(&summary.counts, &cases[i / 2].counts, sizeof summary.counts);
        assert_int_equal(summary.failed_rows, cases[i / 2].failed);
        for (int round = 0; round < 2; round++, database_open(db)) {
            assert_totals(db, "t", PRESENT, cases[i / 2].after.count, cases[i / 2].after.sum);
            assert_totals(db, "t", AS_OF(before), 100, 100);
            assert_int_equal(table_stats(db, "t").live_rows, cases[i / 2].after.count);
        }
        assert_ok(ny_client_drop_table(db->client, "t", &status));
    }
    assert_int_equal(count_tablet_folders(db), 0);
}

static void note_fault(void *context, uint64_t first_row, ny_row_error error) {
    uint8_t *fault = (uint8_t *)context + first_row + error.row;
    assert_int_equal(*fault, 0);
    *fault = (uint8_t)error.fault;
}

static void row_errors_keep_their_places_through_routing_and_cutting(void **state) {
    database *db = *state;
    ny_status status;
    enum { BATCH_ROWS = 30000, COVERED = 50000 };
    ny_range_spec range = range_between((ny_value[]){{.integer = 0}, {.integer = COVERED}});
    assert_ok(try_create(db, "t", 3, &range, &status));
    write_rows(db, "t", (rows){NY_OP_INSERT, 0, 500, 1, 0, 100});

    uint8_t *faults = NY_NEW_ARRAY(uint8_t, 2 * BATCH_ROWS);
    const ny_table *table = open_table(db, "t");
    ny_writer *writer = ny_writer_open(db->client, table, note_fault, faults);
    for (int64_t first = 0; first <= BATCH_ROWS; first += BATCH_ROWS) {
        ny_batch batch;
        batch_fill(&batch, (rows){NY_OP_INSERT, first, BATCH_ROWS, 1, 100, 0});
        ((uint8_t *)batch.ops)[7] = NY_OP_SKIP;
        ((uint8_t *)batch.ops)[8] = NY_OP_DELETE;
        assert_ok(ny_writer_send(writer, &batch, &status));
        batch_free(&batch);
    }
    ny_write_summary summary;
    assert_ok(ny_writer_wait(writer, &summary, &status));
    for (int row = 0; row < 2 * BATCH_ROWS; row++) {
        int wanted = row % 100 == 0 ? NY_ROW_ALREADY_PRESENT : 0;
        if (row % BATCH_ROWS == 8) wanted = NY_ROW_DELETE_WITH_VALUE;
        assert_int_equal(faults[row], row >= COVERED ? NY_ROW_NO_PARTITION : wanted);
    }
    assert_int_equal(summary.failed_rows, 2 * BATCH_ROWS - COVERED + 500 + 2);
    assert_totals(db, "t", PRESENT, COVERED - 4, COVERED - 4);
    ny_writer_close(writer);
    ny_table_release(table);
    free(faults);
}

static void a_row_larger_than_every_budget_is_written(void **state) {
    database *db = *state;
    db->memory_limit_bytes = NY_MIB;
    database_open(db);
    create_table(db, "t", 1);
    assert_int_equal(write_rows(db, "t", (rows){NY_OP_INSERT, 0, 5, 1, NY_CELL_BYTES_MAX, 0}).counts.inserted, 5);
    assert_int_equal(write_rows(db, "t", (rows){NY_OP_INSERT, 5, 2, 1, NY_CELL_BYTES_MAX + 1, 0}).failed_rows, 2);
    database_open(db);
    assert_totals(db, "t", PRESENT, 5, 5);
}

static void ranges_come_and_go_with_their_rows(void **state) {
    database *db = *state;
    ny_status status;
    const ny_value bounds[] = {{.integer = 0}, {.integer = 100}, {.integer = 200}};
    ny_range_spec low = range_between(bounds), high = range_between(bounds + 1);
    assert_ok(try_create(db, "t", 2, &high, &status));
    assert_int_equal(write_rows(db, "t", (rows){NY_OP_INSERT, 0, 200, 1, 0, 0}).failed_rows, 100);
    alter_table(db, "t", (ny_alter_step){.kind = NY_ADD_RANGE, .range = low});
    assert_int_equal(write_rows(db, "t", (rows){NY_OP_INSERT_IGNORE, 0, 200, 2, 0, 0}).counts.inserted, 100);
    ny_predicate few = {ID_COLUMN, NY_IN_RANGE, {NY_INCLUSIVE, {.integer = 95}}, {NY_EXCLUSIVE, bounds[1]}, NULL, 0};
    assert_totals(db, "t", (query){.predicate = &few}, 5, 10);

    ny_alter_step again[] = {{.kind = NY_DROP_RANGE, .range = high}, {.kind = NY_ADD_RANGE, .range = high}};
    assert_ok(ny_client_alter_table(db->client, "t", again, 2, &status));
    database_open(db);
    assert_totals(db, "t", PRESENT, 100, 200);
    assert_int_equal(count_tablet_folders(db), 4);

    const ny_table *table = open_table(db, "t");
    ny_column_stats stats;
    assert_ok(ny_client_column_stats(db->client, table, ID_COLUMN, &stats, &status));
    assert_true(stats.has_range && stats.min == 0 && stats.max == 99);
    ny_table_release(table);
}

static void an_open_writer_follows_alters_until_its_column_is_dropped(void **state) {
    database *db = *state;
    ny_status status;
    create_table(db, "t", 2);
    const ny_table *stale = open_table(db, "t");
    ny_writer *writer = ny_writer_open(db->client, stale, NULL, NULL);
    assert_ok(send_rows(writer, (rows){NY_OP_INSERT, 0, 10, 1, 5, 0}, &status));
    alter_table(db, "t", add_column_step("extra", 7));
    alter_table(db, "t", (ny_alter_step){.kind = NY_RENAME_TABLE, .text = "u"});
    assert_ok(send_rows(writer, (rows){NY_OP_INSERT, 10, 10, 1, 5, 0}, &status));
    alter_table(db, "u", (ny_alter_step){.kind = NY_DROP_COLUMN, .name = "n"});
    assert_int_not_equal(send_rows(writer, (rows){NY_OP_INSERT, 20, 10, 1, 5, 0}, &status), NY_OK);
    assert_says(status, "altered");
    ny_write_summary summary;
    assert_int_not_equal(ny_writer_wait(writer, &summary, &status), NY_OK);
    assert_int_equal(summary.counts.inserted, 20);
    ny_writer_close(writer);
    ny_table_release(stale);

    alter_table(db, "u", add_column_step("n", 3));
    for (int round = 0; round < 3; round++, database_open(db)) {
        assert_totals(db, "u", (query){.column = "extra"}, 20, 140);
        assert_totals(db, "u", PRESENT, 20, 60);
        if (round == 1) assert_ok(try_maintain(db, "u", true, &status));
    }
}

static void a_drop_ends_writers_but_not_open_scans(void **state) {
    database *db = *state;
    ny_status status;
    create_table(db, "t", 2);
    write_rows(db, "t", (rows){NY_OP_INSERT, 0, 5000, 1, 0, 0});
    assert_ok(try_maintain(db, "t", false, &status));
    const ny_table *table = open_table(db, "t");
    ny_table_scan *scan = NULL;
    ny_scan_spec spec = {.snapshot = ny_client_snapshot(db->client), .column_ids = &(uint32_t){0}, .column_count = 1};
    assert_ok(ny_table_scan_open(db->client, table, &spec, &scan, &status));
    ny_writer *writer = ny_writer_open(db->client, table, NULL, NULL);
    assert_ok(send_rows(writer, (rows){NY_OP_INSERT, 5000, 10, 1, 0, 0}, &status));

    assert_ok(ny_client_drop_table(db->client, "t", &status));
    create_table(db, "t", 1);
    assert_int_equal(send_rows(writer, (rows){NY_OP_INSERT, 6000, 10, 1, 0, 0}, &status), NY_NOT_FOUND);
    ny_writer_close(writer);
    assert_totals(db, "t", PRESENT, 0, 0);

    ny_table_reader *readers[] = {ny_table_reader_open(scan), ny_table_reader_open(scan)};
    uint32_t count = 0;
    for (int turn = 0; turn < 40; turn++) {
        ny_rows found;
        assert_ok(ny_table_reader_next(readers[turn % 2], &found, &status));
        count += found.count;
    }
    assert_int_equal(count, 5000);
    for (size_t i = 0; i < NY_COUNT(readers); i++) ny_table_reader_close(readers[i]);
    ny_table_scan_close(scan);
    ny_table_release(table);
    assert_int_equal(count_tablet_folders(db), 1);
}

static void assert_names(ny_names *names, const char *wanted) {
    ny_buffer joined = {0};
    for (size_t i = 0; i < names->count; i++) ny_put_format(&joined, "%s;", names->items[i]);
    assert_string_equal(ny_buffer_text(&joined), wanted);
    ny_buffer_free(&joined);
    ny_names_free(names);
}

static void names_and_notes_are_kept_in_order(void **state) {
    database *db = *state;
    ny_status status;
    create_table(db, "b", 1);
    create_table(db, "a", 1);
    uint64_t version = ny_client_catalog_version(db->client);
    ny_alter_step clash[] = {add_column_step("extra", 1), {.kind = NY_RENAME_TABLE, .text = "a"}};
    assert_int_equal(try_create(db, "a", 4, NULL, &status), NY_ALREADY_PRESENT);
    assert_int_equal(ny_client_alter_table(db->client, "b", clash, 2, &status), NY_ALREADY_PRESENT);
    assert_int_equal(ny_client_drop_table(db->client, "A", &status), NY_NOT_FOUND);
    assert_int_equal(ny_client_catalog_version(db->client), version);
    assert_int_equal(count_tablet_folders(db), 2);

    static const char *const notes[][2] = {{"db/y", "1"}, {"db/x", ""},   {"other", "2"},
                                           {"db/z", "3"}, {"db/z", NULL}, {"db/y", "4"}};
    for (size_t i = 0; i < NY_COUNT(notes); i++)
        assert_ok(ny_client_put_note(db->client, notes[i][0], notes[i][1], &status));
    assert_true(ny_client_catalog_version(db->client) > version);
    char *huge = ny_format("%*s", NY_CELL_BYTES_MAX + 1, "");
    assert_int_equal(ny_client_put_note(db->client, "db/huge", huge, &status), NY_INVALID_ARGUMENT);
    free(huge);

    for (int round = 0; round < 2; round++, database_open(db)) {
        ny_names tables = {0}, keys = {0}, values = {0};
        assert_ok(ny_client_list_tables(db->client, &tables, &status));
        assert_ok(ny_client_list_notes(db->client, "db/", &keys, &values, &status));
        assert_names(&tables, "a;b;");
        assert_names(&keys, "db/x;db/y;");
        assert_names(&values, ";4;");
    }
}

static void many_small_processes_leave_few_files_and_a_small_log(void **state) {
    database *db = *state;
    create_table(db, "t", 1);
    for (int64_t i = 0; i < 700; i++) {
        database_open(db);
        write_rows(db, "t", (rows){NY_OP_UPSERT, i * 7919 % 700, 1, 1, 20, 0});
    }
    database_close(db);
    assert_in_range(measure_folder(db, "tablets").file_count, 3, 12);
    assert_in_range(measure_folder(db, "wals").file_count, 1, 4);
    assert_in_range(measure_folder(db, "wals").size_bytes, 1, 2 * NY_MIB);
    database_open(db);
    assert_totals(db, "t", PRESENT, 700, 700);
}

static void short_processes_flush_and_merge_as_they_close(void **state) {
    database *db = *state;
    create_table(db, "t", 1);
    for (int64_t i = 0; i < 40; i++) {
        database_open(db);
        write_rows(db, "t", (rows){NY_OP_INSERT, i, 5000, 1, 64, 40});
    }
    database_close(db);
    assert_in_range(measure_folder(db, "tablets").file_count, 3, 20);
    assert_in_range(measure_folder(db, "wals").size_bytes, 1, NY_MIB);

    uint64_t used_bytes = ny_sim_used_bytes(db->os);
    database_open(db);
    assert_totals(db, "t", PRESENT, 200000, 200000);
    database_close(db);
    assert_int_equal(ny_sim_used_bytes(db->os), used_bytes);
}

static void many_small_tails_do_not_hold_a_large_log_at_close(void **state) {
    database *db = *state;
    db->memory_limit_bytes = 1024 * NY_MIB;
    database_open(db);
    create_table(db, "cold", 16);
    create_table(db, "t", 1);
    write_rows(db, "cold", (rows){NY_OP_INSERT, 0, 16000, 1, 100, 0});
    write_rows(db, "t", (rows){NY_OP_INSERT, 0, 5000, 1, 1000, 0});
    database_close(db);
    assert_in_range(measure_folder(db, "wals").size_bytes, 1, 2 * NY_MIB);
}

static void a_large_tablet_leaves_less_to_replay(void **state) {
    database *db = *state;
    create_table(db, "t", 1);
    for (int64_t round = 0; round < 2; round++) {
        write_rows(db, "t", (rows){NY_OP_UPSERT, 0, round ? 8000 : 400, 1, 1000, 0});
        database_open(db);
        uint64_t disk_bytes = table_stats(db, "t").disk_bytes;
        write_rows(db, "t", (rows){NY_OP_UPSERT, 0, 1, 2, 1000, 0});
        database_open(db);
        assert_int_equal(table_stats(db, "t").disk_bytes, disk_bytes);
        write_rows(db, "t", (rows){NY_OP_UPSERT, 0, 50, 3, 1000, 0});
        database_open(db);
        assert_int_equal(table_stats(db, "t").disk_bytes != disk_bytes, round == 1);
    }
    assert_totals(db, "t", PRESENT, 8000, 8100);
}

static void an_idle_tail_is_flushed_by_age(void **state) {
    database *db = *state;
    create_table(db, "t", 1);
    write_rows(db, "t", (rows){NY_OP_INSERT, 0, 5000, 1, 64, 0});
    ny_sim_run(db->os, 30000);
    assert_int_equal(table_stats(db, "t").disk_bytes, 0);
    ny_sim_run(db->os, 40000);
    assert_true(table_stats(db, "t").disk_bytes > 0);
}

static void rewriting_a_few_rows_does_not_grow_the_log_for_ever(void **state) {
    database *db = *state;
    db->memory_limit_bytes = 4 * NY_MIB;
    database_open(db);
    create_table(db, "t", 1);
    for (int i = 0; i < 600; i++) write_rows(db, "t", (rows){NY_OP_INSERT_IGNORE, 0, 200, 1, 100, 0});
    assert_in_range(measure_folder(db, "wals").size_bytes, 1, 4 * NY_MIB);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, open_database, check_and_free_database)
    const struct CMUnitTest tests[] = {
        TEST(every_operation_counts_its_rows),
        TEST(row_errors_keep_their_places_through_routing_and_cutting),
        TEST(a_row_larger_than_every_budget_is_written),
        TEST(ranges_come_and_go_with_their_rows),
        TEST(an_open_writer_follows_alters_until_its_column_is_dropped),
        TEST(a_drop_ends_writers_but_not_open_scans),
        TEST(names_and_notes_are_kept_in_order),
        TEST(many_small_processes_leave_few_files_and_a_small_log),
        TEST(short_processes_flush_and_merge_as_they_close),
        TEST(many_small_tails_do_not_hold_a_large_log_at_close),
        TEST(a_large_tablet_leaves_less_to_replay),
        TEST(an_idle_tail_is_flushed_by_age),
        TEST(rewriting_a_few_rows_does_not_grow_the_log_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
