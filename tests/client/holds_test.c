/* What consumers' holds keep in an embedded database, and for how long. */
#include "catalog/companion.h"
#include "client/consumers.h"
#include "column/changes.h"
#include "fixture.h"

enum { ROW_COUNT = 2000, UPDATE_EVENTS = 2 * ROW_COUNT };

static void set_property(database *db, const char *key, const char *value) {
    alter_table(db, "t", (ny_alter_step){.kind = NY_SET_PROPERTY, .name = key, .text = value});
}

/* Returns the position after it. */
static ny_timestamp write_version(database *db, int64_t n) {
    return write_rows(db, "t", (rows){NY_OP_UPSERT, 0, ROW_COUNT, n, 100, 0}).last_timestamp + 1;
}

static void set_hold(database *db, const char *consumer, ny_timestamp position) {
    ny_status status;
    const ny_table *companion = NULL;
    assert_ok(ny_client_open_table(db->client, "t$changes", &companion, &status));
    assert_ok(ny_client_set_hold(db->client, companion, consumer, position, NULL, &status));
    ny_table_release(companion);
}

static void compact(database *db) {
    ny_status status;
    ny_sim_run(db->os, 1);
    assert_ok(try_maintain(db, "t", true, &status));
}

/* A table that keeps no history of its own accord, and a consumer at *position. */
static database with_consumer(uint64_t seed, ny_timestamp *position) {
    database db = simulated_database(seed, 256 * NY_MIB);
    database_open(&db);
    create_table(&db, "t", 2);
    set_property(&db, NY_PROPERTY_HISTORY_AGE, "0");
    *position = write_version(&db, 0);
    set_hold(&db, "c", *position);
    return db;
}

/* -1 if history has expired. */
static int64_t count_changes(database *db, ny_timestamp position) {
    ny_status status;
    totals found;
    ny_predicate since = {
        .column_id = NY_CHANGE_TS_ID, .kind = NY_IN_RANGE, .lower = {NY_INCLUSIVE, {.integer = position}}};
    if (try_scan(db, "t$changes", (query){.predicate = &since}, &found, &status) == NY_OK) return found.count;
    assert_says(status, "history has expired");
    return -1;
}

static bool is_listed_as_expired(database *db) {
    ny_status status;
    ny_consumers consumers = {0};
    assert_ok(ny_client_list_consumers(db->client, NULL, &consumers, &status));
    assert_int_equal(consumers.count, 1);
    bool has_expired = consumers.items[0].has_expired;
    ny_consumers_free(&consumers);
    return has_expired;
}

static void a_hold_outlasts_compaction_time_and_short_processes(void **state) {
    (void)state;
    ny_status status;
    ny_timestamp position;
    database db = with_consumer(1, &position);
    ny_timestamp later = write_version(&db, 1);
    compact(&db);
    for (int64_t n = 2; n <= 4; n++) {
        database_close(&db);
        ny_sim_jump_wall_clock(db.os, 30 * DAY);
        database_open(&db);
        write_version(&db, n);
    }
    ny_sim_run(db.os, 200000);
    compact(&db);
    assert_int_equal(count_changes(&db, position), 4 * UPDATE_EVENTS);
    assert_totals(&db, "t", AS_OF(position), ROW_COUNT, 0);
    assert_false(is_listed_as_expired(&db));

    set_hold(&db, "c", later);
    compact(&db);
    assert_int_equal(count_changes(&db, position), -1);
    assert_int_equal(count_changes(&db, later), 3 * UPDATE_EVENTS);

    bool existed = false;
    assert_ok(ny_client_drop_consumer(db.client, "t", "c", &existed, &status));
    assert_true(existed && table_stats(&db, "t").history_bytes > 0);
    ny_sim_run(db.os, 200000);
    assert_int_equal(table_stats(&db, "t").history_bytes, 0);
    database_free(&db);
}

static void a_hold_counts_as_soon_as_it_is_acknowledged(void **state) {
    (void)state;
    for (unsigned seed = 0; seed < test_seeds(5); seed++) {
        ny_timestamp position;
        database db = with_consumer(seed, &position);
        ny_sim_cut_power(db.os, 0);
        database_close(&db);
        ny_sim_restart(db.os, NY_SIM_LOSE_ALL);
        database_open(&db);
        write_version(&db, 1);
        compact(&db);
        assert_int_equal(count_changes(&db, position), UPDATE_EVENTS);
        database_free(&db);
    }
}

/* Returns whether the consumer has lost history after ten versions, of about 200 KB each. */
static bool loses_history(const char *history_bytes, const char *hold_bytes) {
    ny_timestamp position, versions[10];
    database db = with_consumer(2, &position);
    set_property(&db, NY_PROPERTY_HISTORY_BYTES, history_bytes);
    set_property(&db, NY_PROPERTY_HOLD_BYTES, hold_bytes);
    for (int64_t n = 0; n < 10; n++) {
        versions[n] = write_version(&db, n + 1);
        compact(&db);
    }
    bool has_lost = count_changes(&db, position) < 0;
    assert_int_equal(is_listed_as_expired(&db), has_lost);
    assert_int_equal(count_changes(&db, versions[8]), UPDATE_EVENTS);
    assert_true(!has_lost || table_stats(&db, "t").history_bytes <= 300000);
    database_free(&db);
    return has_lost;
}

static void past_the_cap_a_consumer_loses_only_the_oldest_history(void **state) {
    (void)state;
    assert_false(loses_history("", ""));
    assert_true(loses_history("", "150000"));
    assert_true(loses_history("300000", ""));
    assert_false(loses_history("300000", "100000000"));
}

static void the_cap_of_holds_takes_nothing_that_the_age_keeps(void **state) {
    (void)state;
    ny_timestamp position;
    database db = with_consumer(3, &position);
    set_property(&db, NY_PROPERTY_HISTORY_AGE, "3600");
    set_property(&db, NY_PROPERTY_HOLD_BYTES, "0");
    write_version(&db, 1);
    compact(&db);
    compact(&db);
    assert_int_equal(count_changes(&db, position), UPDATE_EVENTS);
    database_free(&db);
}

static void a_short_age_leaves_time_to_remove_history(void **state) {
    (void)state;
    ny_status status;
    ny_timestamp position;
    bool existed = false;
    database db = with_consumer(5, &position);
    write_version(&db, 1);
    compact(&db);
    /* Timestamps stay ahead of the clock, so the horizon can rise at any moment. */
    ny_sim_jump_wall_clock(db.os, DAY);
    write_rows(&db, "t", (rows){NY_OP_INSERT, -1, 1, 0, 0, 0});
    ny_sim_jump_wall_clock(db.os, -DAY);
    ny_sim_run(db.os, 130000);
    assert_ok(ny_client_drop_consumer(db.client, "t", "c", &existed, &status));
    ny_sim_run(db.os, 3000);
    assert_int_equal(table_stats(&db, "t").history_bytes, 0);
    database_free(&db);
}

static void compaction_fails_no_window_that_has_lost_nothing(void **state) {
    (void)state;
    database db = simulated_database(6, 256 * NY_MIB);
    database_open(&db);
    create_table(&db, "t", 2);
    write_version(&db, 1);
    compact(&db);
    assert_int_equal(count_changes(&db, 0), ROW_COUNT);
    database_free(&db);
}

static void a_companion_cannot_be_written_to_or_dropped(void **state) {
    (void)state;
    ny_status status;
    ny_timestamp position;
    ny_write_summary summary;
    database db = with_consumer(4, &position);
    assert_int_equal(try_write(&db, "t$changes", (rows){NY_OP_INSERT, -1, 1, 0, 0, 0}, &summary, &status),
                     NY_INVALID_ARGUMENT);
    assert_says(status, "read-only");
    assert_int_equal(ny_client_drop_table(db.client, "t$changes", &status), NY_INVALID_ARGUMENT);
    assert_says(status, "read-only");
    assert_totals(&db, "t", PRESENT, ROW_COUNT, 0);
    database_free(&db);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hold_outlasts_compaction_time_and_short_processes),
        cmocka_unit_test(a_hold_counts_as_soon_as_it_is_acknowledged),
        cmocka_unit_test(past_the_cap_a_consumer_loses_only_the_oldest_history),
        cmocka_unit_test(the_cap_of_holds_takes_nothing_that_the_age_keeps),
        cmocka_unit_test(a_short_age_leaves_time_to_remove_history),
        cmocka_unit_test(compaction_fails_no_window_that_has_lost_nothing),
        cmocka_unit_test(a_companion_cannot_be_written_to_or_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
