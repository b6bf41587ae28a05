/* Changes of type beside writes, scans and crashes. The tablet's model test covers reading through them. */
#include "client/retype.h"

#include "column/retype.h"
#include "fixture.h"

static const ny_type small = {.kind = NY_INT16}, large = {.kind = NY_INT64};

static database with_rows(uint64_t seed) {
    database db = simulated_database(seed, 64 * NY_MIB);
    database_open(&db);
    create_table(&db, "t", 3);
    write_rows(&db, "t", (rows){NY_OP_INSERT, 0, 100, 5, 0, 0});
    return db;
}

static ny_alter_step step_to(ny_type type, ny_retype_stage stage, uint32_t version) {
    return (ny_alter_step){.kind = NY_RETYPE_COLUMN,
                           .name = "n",
                           .column = {.type = type, .nullable = true},
                           .stage = stage,
                           .schema_version = version};
}

static ny_code try_retype(database *db, ny_type type, ny_status *status) {
    ny_alter_step step = step_to(type, NY_RETYPE_AT_ONCE, 0);
    return ny_client_alter_table(db->client, "t", &step, 1, status);
}

static ny_code try_stage(database *db, ny_retype_stage stage, uint32_t version, ny_status *status) {
    ny_alter_step step = step_to(small, stage, version);
    return ny_client_send_alter(db->client, "t", &step, 1, status);
}

static void assert_column(database *db, ny_type type, bool has_guard) {
    const ny_table *table = open_table(db, "t");
    const ny_column *column = &table->schema->columns[N_COLUMN];
    assert_true(ny_type_equal(column->type, type));
    assert_int_equal(column->guard != NULL, has_guard);
    ny_table_release(table);
}

static void history_must_fit_until_it_has_expired(void **state) {
    (void)state;
    ny_status status;
    database db = with_rows(1);
    write_rows(&db, "t", (rows){NY_OP_UPDATE, 7, 1, 40000, 0, 0});
    assert_int_equal(try_retype(&db, small, &status), NY_INVALID_ARGUMENT);
    assert_says(status, "column 'n' cannot become SMALLINT: the row with id = 7 has 40000");
    write_rows(&db, "t", (rows){NY_OP_UPDATE, 7, 1, 6, 0, 0});
    assert_int_equal(try_retype(&db, small, &status), NY_INVALID_ARGUMENT);
    assert_says(status, "the row with id = 7 had 40000, and the table's history must fit too");
    assert_column(&db, large, false);

    alter_table(&db, "t", (ny_alter_step){.kind = NY_SET_PROPERTY, .name = NY_PROPERTY_HISTORY_AGE, .text = "0"});
    ny_sim_run(db.os, 10);
    assert_ok(try_maintain(&db, "t", true, &status));
    assert_ok(try_retype(&db, small, &status));
    assert_ok(try_retype(&db, large, &status));
    assert_totals(&db, "t", PRESENT, 100, 501);
    database_free(&db);
}

/* The write is under way, and so not in the snapshot that is searched first. */
static void a_racing_misfit_fails_the_change(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(20) || seed <= 8; seed++) {
        ny_status status;
        database db = with_rows(seed);
        const ny_table *table = open_table(&db, "t");
        ny_writer *writer = ny_writer_open(db.client, table, NULL, NULL);
        ny_sim_set_sync_time(db.os, 5000);
        assert_ok(send_rows(writer, (rows){NY_OP_UPSERT, seed * INT64_C(10), 1, 40000, 0, 0}, &status));
        assert_int_equal(try_retype(&db, small, &status), NY_INVALID_ARGUMENT);
        assert_says(status, "has 40000");
        assert_column(&db, large, false);
        ny_writer_close(writer);
        ny_table_release(table);
        database_free(&db);
    }
}

static void a_guard_keeps_misfits_out_until_its_process_has_gone(void **state) {
    (void)state;
    ny_status status;
    database db = with_rows(2);
    assert_int_equal(try_stage(&db, NY_RETYPE_AT_ONCE, 0, &status), NY_INVALID_ARGUMENT);
    assert_int_equal(try_stage(&db, NY_RETYPE_FINISH, 1, &status), NY_INVALID_ARGUMENT);
    assert_int_equal(try_stage(&db, NY_RETYPE_GUARD, 9, &status), NY_INVALID_ARGUMENT);
    assert_ok(try_stage(&db, NY_RETYPE_GUARD, 0, &status));
    assert_int_equal(write_rows(&db, "t", (rows){NY_OP_UPSERT, 0, 10, 40000, 0, 0}).failed_rows, 10);
    assert_int_equal(write_rows(&db, "t", (rows){NY_OP_UPSERT, 0, 10, 6, 0, 0}).failed_rows, 0);
    assert_ok(try_stage(&db, NY_RETYPE_CANCEL, 9, &status)); /* Another client's. */
    assert_column(&db, large, true);

    database_open(&db);
    assert_column(&db, large, false);
    assert_int_equal(try_stage(&db, NY_RETYPE_FINISH, 1, &status), NY_INVALID_ARGUMENT);
    assert_says(status, "cancelled");
    assert_int_equal(write_rows(&db, "t", (rows){NY_OP_UPSERT, 0, 1, 40000, 0, 0}).failed_rows, 0);
    database_free(&db);
}

/* BIGINT and DECIMAL(18,2) have one width, so only the types tell their cells apart. */
static void those_who_know_the_old_type_write_on_and_read_no_more(void **state) {
    (void)state;
    ny_status status;
    database db = with_rows(3);
    const ny_table *old = open_table(&db, "t");
    ny_writer *writer = ny_writer_open(db.client, old, NULL, NULL);
    assert_ok(try_retype(&db, ny_type_decimal(18, 2), &status));
    assert_ok(send_rows(writer, (rows){NY_OP_INSERT, 100, 1, 7, 0, 0}, &status));
    assert_int_equal(send_rows(writer, (rows){NY_OP_INSERT, 101, 1, INT64_MAX, 0, 0}, &status), NY_INVALID_ARGUMENT);
    assert_says(status, "column 'n' has become DECIMAL(18,2)");
    ny_writer_close(writer);
    assert_totals(&db, "t", PRESENT, 101, 50700);

    ny_predicate is_five = {N_COLUMN, NY_IN_RANGE, .lower = {NY_INCLUSIVE, {.integer = 5}}};
    ny_scan_spec spec = {.snapshot = ny_client_snapshot(db.client), .predicates = &is_five, .predicate_count = 1};
    ny_table_scan *scan = NULL;
    assert_int_equal(ny_table_scan_open(db.client, old, &spec, &scan, &status), NY_NOT_FOUND);
    assert_says(status, "it is DECIMAL(18,2), not BIGINT");
    ny_column_stats stats;
    assert_ok(ny_client_column_stats(db.client, old, N_COLUMN, &stats, &status));
    assert_false(stats.has_range);
    ny_table_release(old);
    database_free(&db);
}

static void power_loss_leaves_the_old_type_or_the_new(void **state) {
    (void)state;
    ny_code code = NY_IO_ERROR;
    for (uint64_t changes = 1; code != NY_OK; changes++) {
        ny_status status;
        database db = with_rows(changes);
        ny_sim_cut_power(db.os, changes);
        code = try_retype(&db, ny_type_decimal(18, 2), &status);
        ny_sim_cut_power(db.os, 0);
        database_close(&db);
        ny_sim_restart(db.os, (ny_sim_loss)(changes % 3));
        database_open(&db);
        const ny_table *table = open_table(&db, "t");
        bool is_changed = table->schema->columns[N_COLUMN].generation == 1;
        ny_table_release(table);
        assert_true(is_changed || code != NY_OK);
        assert_column(&db, is_changed ? ny_type_decimal(18, 2) : large, false);
        assert_totals(&db, "t", PRESENT, 100, is_changed ? 50000 : 500);
        database_free(&db);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(history_must_fit_until_it_has_expired),
        cmocka_unit_test(a_racing_misfit_fails_the_change),
        cmocka_unit_test(a_guard_keeps_misfits_out_until_its_process_has_gone),
        cmocka_unit_test(those_who_know_the_old_type_write_on_and_read_no_more),
        cmocka_unit_test(power_loss_leaves_the_old_type_or_the_new),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
