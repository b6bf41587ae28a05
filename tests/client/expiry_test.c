/* Rows and ranges that expire, under a clock that jumps. */
#include "catalog/rules.h"
#include "fixture.h"

#define HOUR (3600 * SECOND)

/* The fixture's shape, with `n` or else `id` as a TIMESTAMP. */
static database with_table(uint64_t seed, uint32_t time_column, const ny_property *properties,
                           uint32_t property_count) {
    static const char *const key[] = {"id"};
    ny_column columns[] = {{.name = "id", .type.kind = NY_INT64},
                           {.name = "n", .type.kind = NY_INT64, .nullable = true},
                           {.name = "text", .type.kind = NY_STRING, .nullable = true}};
    columns[time_column].type.kind = NY_UNIXTIME_MICROS;
    ny_table_spec spec = {.name = "t",
                          .columns = columns,
                          .column_count = NY_COUNT(columns),
                          .key_count = 1,
                          .hashes = &(ny_hash_spec){key, 1, 2, 0},
                          .hash_count = 1,
                          .range_columns = key,
                          .range_column_count = 1,
                          .properties = properties,
                          .property_count = property_count};
    ny_status status;
    database db = simulated_database(seed, 64 * NY_MIB);
    database_open(&db);
    assert_ok(ny_client_create_table(db.client, &spec, &status));
    return db;
}

static database with_expiry(uint64_t seed, const char *seconds) {
    const ny_property properties[] = {{NY_PROPERTY_EXPIRY_COLUMN, "N"}, {NY_PROPERTY_EXPIRE_AFTER, seconds}};
    return with_table(seed, N_COLUMN, properties, NY_COUNT(properties));
}

static void write_aged(database *db, int64_t first, uint32_t count, int64_t age_micros) {
    write_rows(db, "t", (rows){NY_OP_UPSERT, first, count, ny_os_wall_micros(db->os) - age_micros, 0, 0});
}

static int64_t count_rows(database *db, ny_timestamp snapshot) {
    return scan_totals(db, "t", (query){.snapshot = snapshot, .column = "id"}).count;
}

static void old_rows_are_deleted_and_stay_in_history(void **state) {
    (void)state;
    ny_status status;
    database db = with_expiry(1, "100");
    write_aged(&db, 0, 1, 0);
    ny_sim_run(db.os, 70 * UINT64_C(1000)); /* Until then the process goes by the time of the last write before it. */
    write_aged(&db, 0, 50000, 90 * SECOND);
    assert_ok(try_maintain(&db, "t", false, &status));
    write_aged(&db, 100, 10, 0);
    ny_timestamp before = ny_client_snapshot(db.client);
    ny_sim_run(db.os, 9000);
    assert_int_equal(count_rows(&db, 0), 50000);
    ny_sim_run(db.os, 10000);
    assert_int_equal(count_rows(&db, 0), 10);
    assert_int_equal(count_rows(&db, before), 50000);

    ny_sim_cut_power(db.os, 0);
    database_close(&db);
    ny_sim_restart(db.os, NY_SIM_LOSE_ALL);
    database_open(&db);
    assert_totals(&db, "t", ((query){.column = "id"}), 10, 1045);
    database_free(&db);
}

/* The update is logged after the search for expired rows and before their deletes. */
static void a_row_that_is_renewed_meanwhile_stays(void **state) {
    (void)state;
    ny_status status;
    database db = with_expiry(2, "100");
    write_aged(&db, 0, 10, 0);
    int64_t now = ny_os_wall_micros(db.os);
    write_rows(&db, "t", (rows){NY_OP_UPDATE, 0, 4, now - HOUR, 0, 0});
    write_rows(&db, "t", (rows){NY_OP_UPDATE, 0, 1, now, 0, 0});
    const ny_table *table = open_table(&db, "t");
    ny_batch batch;
    batch_fill(&batch, (rows){NY_OP_DELETE_IGNORE, 0, 4, 0, 0, 0});
    batch.expiry = ny_table_expiry(table, now);
    ny_writer *writer = ny_writer_open(db.client, table, NULL, NULL);
    ny_write_summary summary;
    assert_ok(ny_writer_send(writer, &batch, &status));
    assert_ok(ny_writer_wait(writer, &summary, &status));
    assert_true(summary.counts.deleted == 3 && summary.counts.ignored == 1);
    ny_writer_close(writer);
    batch_free(&batch);
    ny_table_release(table);
    database_open(&db);
    assert_totals(&db, "t", ((query){.column = "id"}), 7, 39);
    database_free(&db);
}

static void a_jump_of_the_clock_expires_no_row(void **state) {
    (void)state;
    ny_status status;
    database db = with_expiry(3, "1800");
    write_aged(&db, 0, 10, 0);
    ny_sim_jump_wall_clock(db.os, HOUR);
    write_aged(&db, 10, 10, 0);
    ny_sim_run(db.os, 200 * UINT64_C(1000));
    assert_ok(try_maintain(&db, "t", true, &status));
    ny_sim_jump_wall_clock(db.os, -HOUR);
    write_aged(&db, 20, 10, 0);
    database_open(&db);
    ny_sim_run(db.os, 200 * UINT64_C(1000));
    assert_int_equal(count_rows(&db, 0), 30);
    ny_sim_run(db.os, 1800 * UINT64_C(1000));
    assert_int_equal(count_rows(&db, 0), 10);
    database_free(&db);
}

static void short_processes_go_by_the_last_write(void **state) {
    (void)state;
    database db = with_expiry(4, "3600");
    write_aged(&db, 0, 10, 0);
    static const int64_t counts[] = {11, 2};
    for (size_t i = 0; i < NY_COUNT(counts); i++) {
        database_close(&db);
        ny_sim_jump_wall_clock(db.os, i ? SECOND : DAY);
        database_open(&db);
        write_aged(&db, 10 + (int64_t)i, 1, 0);
        database_open(&db);
        assert_int_equal(count_rows(&db, 0), counts[i]);
    }
    database_free(&db);
}

static void assert_ranges(database *db, int64_t first_hour, int64_t end_hour) {
    const ny_table *table = open_table(db, "t");
    const ny_partitioning *partitioning = &table->partitioning;
    ny_arena arena = {0};
    assert_int_equal(partitioning->range_count, end_hour - first_hour);
    for (uint32_t i = 0; i < partitioning->range_count; i++) {
        assert_int_equal(ny_table_bound_values(table, partitioning->ranges[i].start, &arena)->integer,
                         (first_hour + i) * HOUR);
        assert_int_equal(ny_table_bound_values(table, partitioning->ranges[i].stop, &arena)->integer,
                         (first_hour + i + 1) * HOUR);
    }
    ny_arena_free(&arena);
    ny_table_release(table);
}

static void ranges_follow_time_and_a_jump_drops_none(void **state) {
    (void)state;
    const ny_property rule[] = {{NY_PROPERTY_RANGE_INTERVAL, "hour"}, {NY_PROPERTY_RANGES_KEPT, "1"}};
    database db = with_table(5, ID_COLUMN, rule, NY_COUNT(rule));
    int64_t hour = ny_os_wall_micros(db.os) / HOUR;
    assert_ranges(&db, hour, hour + 3);
    ny_sim_run(db.os, (uint64_t)(((hour + 2) * HOUR - ny_os_wall_micros(db.os)) / 1000 + 20000));
    assert_ranges(&db, hour + 1, hour + 5);
    ny_sim_jump_wall_clock(db.os, 5 * HOUR);
    ny_sim_run(db.os, 20000);
    assert_ranges(&db, hour + 1, hour + 10);
    database_free(&db);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_rows_are_deleted_and_stay_in_history),
        cmocka_unit_test(a_row_that_is_renewed_meanwhile_stays),
        cmocka_unit_test(a_jump_of_the_clock_expires_no_row),
        cmocka_unit_test(short_processes_go_by_the_last_write),
        cmocka_unit_test(ranges_follow_time_and_a_jump_drops_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
