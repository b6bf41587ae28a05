/* Snapshots, retention and a wall clock that jumps. */
#include "fixture.h"

static database with_table(uint64_t seed) {
    database db = simulated_database(seed, 64 * NY_MIB);
    database_open(&db);
    create_table(&db, "t", 2);
    return db;
}

static void set_property(database *db, const char *key, const char *value) {
    alter_table(db, "t", (ny_alter_step){.kind = NY_SET_PROPERTY, .name = key, .text = value});
}

/* Rewrites all 2,000 rows, flushes, and returns the snapshot that shows it. */
static ny_timestamp write_version(database *db, int64_t n) {
    ny_status status;
    write_rows(db, "t", (rows){NY_OP_UPSERT, 0, 2000, n, 40, 0});
    assert_ok(try_maintain(db, "t", false, &status));
    return ny_client_snapshot(db->client);
}

static void assert_expired(database *db, ny_timestamp snapshot) {
    ny_status status;
    totals found;
    assert_int_equal(try_scan(db, "t", AS_OF(snapshot), &found, &status), NY_INVALID_ARGUMENT);
}

static void commit_order_follows_write_order_whatever_the_clock_does(void **state) {
    (void)state;
    static const int64_t jumps[] = {0, 3600 * SECOND, -3600 * SECOND, -400 * DAY, 0, 400 * DAY};
    database db = with_table(1);
    ny_timestamp stamps[NY_COUNT(jumps)];
    for (size_t i = 0; i < NY_COUNT(jumps); i++) {
        ny_sim_jump_wall_clock(db.os, jumps[i]);
        if (i >= 3) database_open(&db);
        stamps[i] = write_rows(&db, "t", (rows){NY_OP_INSERT, 10 * (int64_t)i, 10, 1, 0, 0}).last_timestamp;
        assert_true(i == 0 || stamps[i] > stamps[i - 1]);
    }
    database_open(&db);
    for (size_t i = 0; i < NY_COUNT(jumps); i++)
        assert_totals(&db, "t", AS_OF(stamps[i] + 1), 10 * (i + 1), 10 * (i + 1));
    database_free(&db);
}

static void a_snapshot_once_served_never_changes(void **state) {
    (void)state;
    ny_status status;
    database db = with_table(2);
    write_rows(&db, "t", (rows){NY_OP_INSERT, 0, 10, 1, 0, 0});
    ny_sim_run(db.os, 5000);
    ny_timestamp served = ny_timestamp_from_micros(ny_os_wall_micros(db.os) + 5 * SECOND);
    assert_totals(&db, "t", AS_OF(served), 10, 10);
    totals found;
    assert_int_equal(try_scan(&db, "t", AS_OF(served + ((60 * SECOND) << 12)), &found, &status), NY_INVALID_ARGUMENT);
    assert_says(status, "ahead of the clock");

    ny_sim_cut_power(db.os, 0);
    database_close(&db);
    ny_sim_restart(db.os, NY_SIM_LOSE_ALL);
    ny_sim_jump_wall_clock(db.os, -DAY);
    database_open(&db);
    write_rows(&db, "t", (rows){NY_OP_INSERT, 10, 10, 1, 0, 0});
    assert_totals(&db, "t", AS_OF(served), 10, 10);
    database_free(&db);
}

static void a_scan_waits_for_writes_in_flight_below_its_snapshot(void **state) {
    (void)state;
    for (unsigned seed = 0; seed < 20; seed++) {
        ny_status status;
        database db = with_table(seed);
        const ny_table *table = open_table(&db, "t");
        ny_writer *writer = ny_writer_open(db.client, table, NULL, NULL);
        for (int64_t i = 0; i < 20; i++) assert_ok(send_rows(writer, (rows){NY_OP_INSERT, i, 1, 1, 0, 0}, &status));
        assert_totals(&db, "t", AS_OF(ny_timestamp_from_micros(ny_os_wall_micros(db.os) + SECOND)), 20, 20);
        ny_writer_close(writer);
        ny_table_release(table);
        database_free(&db);
    }
}

static void history_lasts_a_week_and_then_a_writing_process_removes_it(void **state) {
    (void)state;
    ny_status status;
    database db = with_table(3);
    ny_timestamp first = write_version(&db, 1);
    write_version(&db, 2);
    assert_ok(try_maintain(&db, "t", true, &status));
    assert_true(table_stats(&db, "t").history_bytes > 0);

    /* A clock that is wrong for one process does no harm. */
    static const int64_t jump_days[] = {6, 0, 400, -400, 6};
    for (size_t i = 0; i < NY_COUNT(jump_days); i++) {
        database_close(&db);
        ny_sim_jump_wall_clock(db.os, jump_days[i] * DAY);
        database_open(&db);
        database_open(&db); /* Only reading expires nothing. */
        assert_totals(&db, "t", AS_OF(first), 2000, 2000);
        write_rows(&db, "t", (rows){NY_OP_INSERT, -1 - (int64_t)i, 1, 0, 0, 0});
    }
    database_open(&db);
    assert_expired(&db, first);
    assert_int_equal(table_stats(&db, "t").history_bytes, 0);
    assert_totals(&db, "t", PRESENT, 2005, 4000);
    database_free(&db);
}

static void a_jump_of_the_clock_does_not_expire_history(void **state) {
    (void)state;
    ny_status status;
    database db = with_table(4);
    ny_timestamp first = write_version(&db, 1);
    write_version(&db, 2);
    ny_sim_jump_wall_clock(db.os, 400 * DAY);
    write_version(&db, 3);
    ny_sim_run(db.os, 200000);
    assert_ok(try_maintain(&db, "t", true, &status));
    ny_sim_jump_wall_clock(db.os, -400 * DAY);
    database_open(&db);
    assert_ok(try_maintain(&db, "t", true, &status));
    assert_totals(&db, "t", AS_OF(first), 2000, 2000);
    database_free(&db);
}

static void the_age_property_expires_history_in_the_background(void **state) {
    (void)state;
    ny_status status;
    database db = with_table(5);
    set_property(&db, NY_PROPERTY_HISTORY_AGE, "300");
    ny_timestamp first = write_version(&db, 1);
    write_version(&db, 2);
    assert_ok(try_maintain(&db, "t", true, &status));
    ny_sim_run(db.os, 280000);
    assert_totals(&db, "t", AS_OF(first), 2000, 2000);
    ny_sim_run(db.os, 60000);
    assert_expired(&db, first);
    assert_int_equal(table_stats(&db, "t").history_bytes, 0);
    assert_totals(&db, "t", PRESENT, 2000, 4000);

    set_property(&db, NY_PROPERTY_HISTORY_AGE, "0");
    write_version(&db, 3);
    ny_sim_run(db.os, 1);
    assert_ok(try_maintain(&db, "t", true, &status));
    assert_int_equal(table_stats(&db, "t").history_bytes, 0);
    database_open(&db);
    assert_totals(&db, "t", PRESENT, 2000, 6000);
    database_free(&db);
}

static void the_byte_cap_is_the_tables_and_drops_the_oldest_history(void **state) {
    (void)state;
    ny_status status;
    database db = with_table(6);
    set_property(&db, NY_PROPERTY_HISTORY_BYTES, "300000");
    ny_timestamp versions[10];
    for (int64_t n = 0; n < 10; n++) {
        versions[n] = write_version(&db, n);
        assert_ok(try_maintain(&db, "t", true, &status));
        assert_true(table_stats(&db, "t").history_bytes <= 300000);
    }
    assert_expired(&db, versions[0]);
    assert_totals(&db, "t", AS_OF(versions[8]), 2000, 8 * 2000);
    database_free(&db);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commit_order_follows_write_order_whatever_the_clock_does),
        cmocka_unit_test(a_snapshot_once_served_never_changes),
        cmocka_unit_test(a_scan_waits_for_writes_in_flight_below_its_snapshot),
        cmocka_unit_test(history_lasts_a_week_and_then_a_writing_process_removes_it),
        cmocka_unit_test(a_jump_of_the_clock_does_not_expire_history),
        cmocka_unit_test(the_age_property_expires_history_in_the_background),
        cmocka_unit_test(the_byte_cap_is_the_tables_and_drops_the_oldest_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
