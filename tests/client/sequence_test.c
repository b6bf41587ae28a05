/* How long deletes are remembered, and in how much memory. */
#include "fixture.h"

#define MINUTE_MS (60 * UINT64_C(1000))

/* With n as its sequence column. */
static database with_table(uint64_t seed, const char *remember_deletes_sec) {
    database db = simulated_database(seed, 64 * NY_MIB);
    database_open(&db);
    create_table(&db, "t", 1);
    alter_table(&db, "t", (ny_alter_step){.kind = NY_SET_PROPERTY, .name = NY_PROPERTY_SEQUENCE_COLUMN, .text = "n"});
    alter_table(
        &db, "t",
        (ny_alter_step){.kind = NY_SET_PROPERTY, .name = NY_PROPERTY_REMEMBER_DELETES, .text = remember_deletes_sec});
    return db;
}

static void delete_at(database *db, int64_t first, uint32_t count, int64_t stride, int64_t sequence) {
    ny_status status;
    ny_batch batch;
    batch_fill(&batch, (rows){NY_OP_UPSERT, first, count, sequence, 0, stride});
    ny_batch deletes = batch;
    deletes.ops = memset(ny_alloc(count), NY_OP_DELETE, count);
    deletes.column_count = N_COLUMN + 1;
    const ny_table *table = open_table(db, "t");
    ny_writer *writer = ny_writer_open(db->client, table, NULL, NULL);
    ny_write_summary summary;
    assert_ok(ny_writer_send(writer, &deletes, &status));
    assert_ok(ny_writer_wait(writer, &summary, &status));
    assert_int_equal(summary.counts.ignored, count);
    ny_writer_close(writer);
    ny_table_release(table);
    free((void *)deletes.ops);
    batch_free(&batch);
}

static bool is_remembered(database *db, int64_t id) {
    return write_rows(db, "t", (rows){NY_OP_UPDATE_IGNORE, id, 1, 0, 0, 0}).counts.late == 1;
}

static void deletes_are_forgotten_in_the_background_after_their_time(void **state) {
    (void)state;
    database db = with_table(1, "600");
    delete_at(&db, 1, 1, 0, 30);
    ny_sim_run(db.os, 9 * MINUTE_MS);
    delete_at(&db, 2, 1, 0, 30);
    assert_true(is_remembered(&db, 1));
    ny_sim_run(db.os, 3 * MINUTE_MS);
    database_open(&db);
    assert_true(!is_remembered(&db, 1) && is_remembered(&db, 2));
    ny_sim_run(db.os, 9 * MINUTE_MS);
    assert_false(is_remembered(&db, 2));
    assert_int_equal(table_stats(&db, "t").disk_bytes, 0);
    database_free(&db);
}

static void a_jump_of_the_clock_forgets_nothing(void **state) {
    (void)state;
    ny_status status;
    database db = with_table(2, "");
    delete_at(&db, 1, 1, 0, 30);
    ny_sim_jump_wall_clock(db.os, 400 * DAY);
    delete_at(&db, 2, 1, 0, 30);
    ny_sim_run(db.os, 5 * MINUTE_MS);
    assert_ok(try_maintain(&db, "t", true, &status));
    assert_true(is_remembered(&db, 1));
    database_free(&db);
}

static void markers_beyond_the_memory_for_rows_go_to_disk(void **state) {
    (void)state;
    enum { ROUNDS = 20, KEYS = 25000 };
    database db = with_table(3, "");
    for (int64_t round = 0; round < ROUNDS; round++) delete_at(&db, round, KEYS, ROUNDS, 30);
    assert_true(table_stats(&db, "t").disk_bytes > 0);
    database_open(&db);
    ny_write_counts counts = write_rows(&db, "t", (rows){NY_OP_INSERT, 0, KEYS + 1, 29, 0, ROUNDS + 1}).counts;
    assert_int_equal(counts.late, ROUNDS * KEYS / (ROUNDS + 1) + 1);
    assert_int_equal(counts.inserted, KEYS + 1 - counts.late);
    database_free(&db);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deletes_are_forgotten_in_the_background_after_their_time),
        cmocka_unit_test(a_jump_of_the_clock_forgets_nothing),
        cmocka_unit_test(markers_beyond_the_memory_for_rows_go_to_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
