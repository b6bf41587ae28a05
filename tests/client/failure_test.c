/* A full disk, damaged and missing files, and the check that finds them. */
#include <errno.h>

#include "client/dropped.h"
#include "fixture.h"

enum { BATCH_ROWS = 50 };

/* Writes numbered batches until one is refused, and returns how many were acknowledged in all. */
static int64_t fill_disk(database *db, int64_t batches) {
    ny_status status;
    ny_write_summary summary;
    while (try_write(db, "t", (rows){NY_OP_INSERT, batches * BATCH_ROWS, BATCH_ROWS, 1, 100, 0}, &summary, &status) ==
           NY_OK)
        batches++;
    assert_int_equal(status.posix_code, ENOSPC);
    assert_says(status, "space");
    return batches;
}

static void drop_and_purge(database *db, const char *name) {
    ny_status status;
    ny_drop_outcome outcome;
    const ny_table *table = open_table(db, name);
    assert_ok(ny_client_drop_and_keep(db->client, name, &outcome, &status));
    assert_ok(ny_client_purge_table(db->client, &table->id, &status));
    ny_table_release(table);
}

static void a_full_disk_refuses_writes_and_nothing_else(void **state) {
    (void)state;
    for (unsigned seed = 0; seed < test_seeds(6); seed++) {
        ny_status status;
        database db = simulated_database(seed, NY_MIB << seed % 4 * 2);
        database_open(&db);
        create_table(&db, "t", 1);
        create_table(&db, "ballast", 2);
        write_rows(&db, "ballast", (rows){NY_OP_INSERT, 0, 3000, 1, 1000, 0});
        if (seed % 3) database_open(&db);
        else assert_ok(try_maintain(&db, "ballast", false, &status));
        ny_sim_set_capacity(db.os, ny_sim_used_bytes(db.os) + 500000 + (uint64_t)seed * 77777);

        int64_t batches = fill_disk(&db, 0);
        assert_true(batches > 0);
        for (int round = 0; round < 20; round++) {
            assert_totals(&db, "t", PRESENT, batches * BATCH_ROWS, batches * BATCH_ROWS);
            database_close(&db);
            ny_sim_set_capacity(db.os, ny_sim_used_bytes(db.os));
            database_open(&db);
            if (round < 3) batches = fill_disk(&db, batches);
        }
        int64_t next_micro = ny_timestamp_micros(ny_client_snapshot(db.client) - 1) + 1;
        assert_totals(&db, "ballast", AS_OF(ny_timestamp_from_micros(next_micro)), 3000, 3000);
        assert_int_not_equal(try_create(&db, "more", 4, NULL, &status), NY_OK);
        assert_int_equal(status.posix_code, ENOSPC);
        assert_int_equal(count_tablet_folders(&db), 3);

        if (seed % 2) assert_ok(ny_client_drop_table(db.client, "ballast", &status));
        else drop_and_purge(&db, "ballast");
        int64_t more = fill_disk(&db, batches);
        assert_true(more > batches + 20);
        assert_int_equal(check_database(&db).summary.problem_count, 0);
        database_open(&db);
        assert_totals(&db, "t", PRESENT, more * BATCH_ROWS, more * BATCH_ROWS);
        database_free(&db);
    }
}

static void the_log_does_not_crowd_the_rows_out_of_a_small_disk(void **state) {
    (void)state;
    database db = simulated_database(1, 8192 * NY_MIB);
    ny_sim_set_capacity(db.os, 16 * NY_MIB);
    database_open(&db);
    create_table(&db, "t", 1);
    fill_disk(&db, 0);
    assert_true(table_stats(&db, "t").disk_bytes > 12 * NY_MIB);
    database_free(&db);
}

/* Tables "good" and "bad", each with rows in files and rows in the log. Closed; *folder is that of bad's tablet. */
static database two_tables(char **folder) {
    ny_status status;
    database db = simulated_database(1, 64 * NY_MIB);
    database_open(&db);
    static const char *const names[] = {"good", "bad"};
    for (size_t i = 0; i < NY_COUNT(names); i++) {
        create_table(&db, names[i], 1);
        write_rows(&db, names[i], (rows){NY_OP_INSERT, 0, 5000, 1, 50, 0});
        assert_ok(try_maintain(&db, names[i], false, &status));
        write_rows(&db, names[i], (rows){NY_OP_INSERT, 5000, 10, 1, 50, 0});
    }
    const ny_table *table = open_table(&db, "bad");
    *folder = ny_format("tablets/%s", table->tablet_ids[0].text);
    ny_table_release(table);
    database_close(&db);
    return db;
}

static void remove_folder(database *db, const char *folder) {
    ny_status status;
    char *path = ny_format("%s/%s", db->path, folder);
    assert_ok(ny_dir_clear(db->os, path, &status));
    free(path);
}

static void damage_fails_its_own_table_which_can_be_dropped(void **state) {
    (void)state;
    enum { ROT_IN_ROWS, ROWS_MISSING, ROT_IN_MANIFEST, ALL_MISSING, DAMAGE_COUNT };
    for (int damage = 0; damage < DAMAGE_COUNT; damage++) {
        ny_status status;
        char *folder = NULL;
        database db = two_tables(&folder);
        folder_facts files = measure_folder(&db, folder);
        char *path = damage <= ROWS_MISSING ? ny_strdup(files.largest) : ny_format("/db/%s/manifest", folder);
        if (damage == ROT_IN_ROWS) ny_sim_flip_byte(db.os, path, files.size_bytes / 2);
        if (damage == ROWS_MISSING) assert_ok(ny_path_remove(db.os, path, &status));
        if (damage == ROT_IN_MANIFEST) ny_sim_flip_byte(db.os, path, 20);
        if (damage == ALL_MISSING) remove_folder(&db, folder);

        check_result result = check_database(&db);
        assert_int_equal(result.summary.problem_count, 1);
        assert_says(result.first_problem, path);
        database_open(&db);
        totals found;
        assert_int_equal(try_scan(&db, "bad", PRESENT, &found, &status), NY_CORRUPTION);
        assert_says(status, path);
        assert_says(status, "table bad");
        write_rows(&db, "good", (rows){NY_OP_UPDATE, 0, 10, 2, 0, 0});
        assert_totals(&db, "good", PRESENT, 5010, 5020);
        assert_ok(ny_client_drop_table(db.client, "bad", &status));
        assert_int_equal(count_tablet_folders(&db), 1);
        assert_int_equal(check_database(&db).summary.problem_count, 0);
        free(path);
        free(folder);
        database_free(&db);
    }
}

static void a_restored_file_brings_its_table_back_with_its_log(void **state) {
    (void)state;
    char *folder = NULL;
    database db = two_tables(&folder);
    char *manifest = ny_format("/db/%s/manifest", folder);
    ny_sim_flip_byte(db.os, manifest, 20);
    database_open(&db);
    alter_table(&db, "bad", add_column_step("extra", 2));
    for (int i = 0; i < 30; i++) write_rows(&db, "good", (rows){NY_OP_UPSERT, 0, 5000, 1, 100, 0});
    database_close(&db);
    ny_sim_flip_byte(db.os, manifest, 20);
    database_open(&db);
    assert_totals(&db, "bad", (query){.column = "extra"}, 5010, 10020);
    free(manifest);
    free(folder);
    database_free(&db);
}

static void a_lost_catalog_or_log_is_an_error_and_removes_nothing(void **state) {
    (void)state;
    static const char *const lost[] = {"wals", "tablets/00000000000000000000000000000000", "tablets"};
    for (size_t i = 0; i < NY_COUNT(lost); i++) {
        ny_status status;
        char *folder = NULL;
        database db = two_tables(&folder);
        remove_folder(&db, lost[i]);
        uint64_t size_bytes = measure_folder(&db, "tablets").size_bytes;
        assert_int_equal(database_try_open(&db, &status), NY_CORRUPTION);
        assert_says(status, lost[i]);
        assert_true(check_database(&db).summary.problem_count > 0);
        assert_int_equal(measure_folder(&db, "tablets").size_bytes, size_bytes);
        free(folder);
        database_free(&db);
    }
}

static void a_read_error_in_apply_fails_only_that_write(void **state) {
    (void)state;
    ny_status status;
    ny_write_summary summary;
    char *folder = NULL;
    database db = two_tables(&folder);
    database_open(&db);
    write_rows(&db, "good", (rows){NY_OP_UPDATE, 0, 1, 1, 0, 0}); /* The log reads its tail before its first write. */
    ny_sim_fail_read(db.os, 1);
    assert_int_equal(try_write(&db, "bad", (rows){NY_OP_UPDATE, 0, 10, 2, 0, 0}, &summary, &status), NY_IO_ERROR);
    assert_says(status, folder);
    assert_says(status, "nothing was written");
    write_rows(&db, "bad", (rows){NY_OP_UPDATE, 10, 5, 3, 0, 0});
    for (int start = 0; start < 2; start++) {
        assert_totals(&db, "bad", PRESENT, 5010, 5020);
        assert_totals(&db, "good", PRESENT, 5010, 5010);
        database_open(&db);
    }
    free(folder);
    database_free(&db);
}

static void reading_does_not_sync_every_tablet(void **state) {
    (void)state;
    database db = simulated_database(1, 1024 * NY_MIB);
    database_open(&db);
    create_table(&db, "t", 40);
    write_rows(&db, "t", (rows){NY_OP_INSERT, 0, 400, 1, 0, 0});
    database_close(&db);
    uint64_t syncs = ny_sim_sync_count(db.os);
    database_open(&db);
    assert_totals(&db, "t", PRESENT, 400, 400);
    database_close(&db);
    assert_int_equal(ny_sim_sync_count(db.os), syncs);
    database_free(&db);
}

static void the_check_reads_everything_and_changes_nothing(void **state) {
    (void)state;
    ny_status status;
    char *folder = NULL;
    database db = two_tables(&folder);
    char *leftover = ny_format("/db/%s/manifest.tmp", folder);
    ny_file *file = NULL;
    assert_ok(ny_file_open(db.os, leftover, NY_FILE_CREATE, &file, &status));
    ny_file_close(file);

    uint64_t changes = ny_sim_change_count(db.os);
    ny_check_summary summary = check_database(&db).summary;
    assert_int_equal(ny_sim_change_count(db.os), changes);
    assert_int_equal(summary.problem_count, 0);
    assert_int_equal(summary.table_count, 2);
    folder_facts log = measure_folder(&db, "wals");
    uint64_t tablet_bytes = measure_folder(&db, "tablets").size_bytes;
    assert_in_range(summary.size_bytes, tablet_bytes + 1,
                    tablet_bytes + log.size_bytes); /* Spare files hold nothing. */

    ny_sim_flip_byte(db.os, log.largest, 20);
    assert_says(check_database(&db).first_problem, log.largest);
    assert_int_equal(database_try_open(&db, &status), NY_CORRUPTION);
    assert_says(status, log.largest);
    free(leftover);
    free(folder);
    database_free(&db);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_disk_refuses_writes_and_nothing_else),
        cmocka_unit_test(the_log_does_not_crowd_the_rows_out_of_a_small_disk),
        cmocka_unit_test(damage_fails_its_own_table_which_can_be_dropped),
        cmocka_unit_test(a_restored_file_brings_its_table_back_with_its_log),
        cmocka_unit_test(a_lost_catalog_or_log_is_an_error_and_removes_nothing),
        cmocka_unit_test(a_read_error_in_apply_fails_only_that_write),
        cmocka_unit_test(reading_does_not_sync_every_tablet),
        cmocka_unit_test(the_check_reads_everything_and_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
