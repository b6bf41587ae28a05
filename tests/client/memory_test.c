/* Tables far larger than the memory limit. */
#include <sys/resource.h>

#include "fixture.h"

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED
#endif

enum { BATCH_ROWS = 2000, TEXT_BYTES = 200 };

/* Every batch spans all keys, which is the worst order for merges. Returns the number of rows. */
static int64_t load(database *db, int64_t batch_count) {
    ny_status status;
    ny_write_summary summary;
    const ny_table *table = open_table(db, "t");
    ny_writer *writer = ny_writer_open(db->client, table, NULL, NULL);
    for (int64_t i = 0; i < batch_count; i++)
        assert_ok(send_rows(writer, (rows){NY_OP_INSERT, i, BATCH_ROWS, 1, TEXT_BYTES, batch_count}, &status));
    assert_ok(ny_writer_wait(writer, &summary, &status));
    ny_writer_close(writer);
    ny_table_release(table);
    return batch_count * BATCH_ROWS;
}

static void the_process_stays_within_its_limit(void **state) {
    (void)state;
#ifdef SANITIZED
    skip(); /* Their shadow memory counts too. */
#endif
    ny_status status;
    database db = real_database(48 * NY_MIB);
    database_open(&db);
    /* As a session does at its start. Until then the cache may borrow from that share. */
    size_t query_bytes = ny_client_query_memory_bytes(db.client);
    create_table(&db, "t", 2);
    int64_t count = load(&db, 400);
    write_rows(&db, "t", (rows){NY_OP_UPDATE, 0, (uint32_t)(count / 10), 2, 0, 10});
    assert_ok(try_maintain(&db, "t", true, &status));
    assert_totals(&db, "t", PRESENT, count, count + count / 10);
    assert_true(table_stats(&db, "t").disk_bytes > 2 * db.memory_limit_bytes);
    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
    assert_in_range((size_t)usage.ru_maxrss * NY_KIB, 0, db.memory_limit_bytes - query_bytes);
    database_free(&db);
}

static void many_tablets_share_a_tiny_limit(void **state) {
    (void)state;
    database db = simulated_database(1, 2 * NY_MIB);
    database_open(&db);
    create_table(&db, "t", 24);
    int64_t count = load(&db, 20);
    assert_true(table_stats(&db, "t").disk_bytes > 2 * db.memory_limit_bytes);
    assert_totals(&db, "t", PRESENT, count, count);
    database_free(&db);
}

static void replay_flushes_when_the_limit_has_shrunk(void **state) {
    (void)state;
    database db = simulated_database(2, 256 * NY_MIB);
    database_open(&db);
    create_table(&db, "t", 3);
    int64_t count = load(&db, 20);
    assert_int_equal(table_stats(&db, "t").disk_bytes, 0);
    ny_sim_cut_power(db.os, 0);
    database_close(&db);
    ny_sim_restart(db.os, NY_SIM_LOSE_ALL);
    db.memory_limit_bytes = 2 * NY_MIB;
    database_open(&db);
    assert_true(table_stats(&db, "t").disk_bytes > 2 * db.memory_limit_bytes);
    assert_totals(&db, "t", PRESENT, count, count);
    database_free(&db);
}

static void a_writer_is_not_stopped_by_memory_that_its_own_scans_pin(void **state) {
    (void)state;
    ny_status status;
    database db = simulated_database(3, 2 * NY_MIB);
    database_open(&db);
    create_table(&db, "t", 1);
    const ny_table *table = open_table(&db, "t");
    ny_table_scan *scans[20];
    for (size_t i = 0; i < NY_COUNT(scans); i++) {
        write_rows(&db, "t", (rows){NY_OP_INSERT, 500 * (int64_t)i, 500, 1, TEXT_BYTES, 0});
        ny_scan_spec spec = {.snapshot = ny_client_snapshot(db.client)};
        assert_ok(ny_table_scan_open(db.client, table, &spec, &scans[i], &status));
    }
    for (size_t i = 0; i < NY_COUNT(scans); i++) ny_table_scan_close(scans[i]);
    ny_table_release(table);
    assert_totals(&db, "t", PRESENT, 10000, 10000);
    database_free(&db);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_process_stays_within_its_limit), /* First, since it reads the process's peak. */
        cmocka_unit_test(many_tablets_share_a_tiny_limit),
        cmocka_unit_test(replay_flushes_when_the_limit_has_shrunk),
        cmocka_unit_test(a_writer_is_not_stopped_by_memory_that_its_own_scans_pin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
