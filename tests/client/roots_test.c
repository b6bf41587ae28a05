/* A database that is alone on several roots: draining them, losing them, and time when one is absent. */
#include "fixture.h"
#include "node/update_dirs.h"

#define LAYOUT(wals, data) (&(ny_disk_layout){.directory = "/db", .wal_list = (wals), .data_list = (data)})

typedef struct {
    unsigned of[NY_DIRS_LOST + 1];
} events;

static void count_event(void *context, const ny_dirs_event *event) {
    ((events *)context)->of[event->kind]++;
    if (event->kind == NY_DIRS_LOST) assert_true(event->table && event->is_only_replica);
}

static ny_code try_update(database *db, const ny_disk_layout *layout, bool force, events *seen, ny_status *status) {
    database_close(db);
    *seen = (events){0};
    return ny_node_update_dirs(db->os, layout, force, count_event, seen, status);
}

static events update(database *db, const ny_disk_layout *layout) {
    ny_status status;
    events seen;
    assert_ok(try_update(db, layout, false, &seen, &status));
    return seen;
}

static void move(const database *db, const char *from, const char *to) {
    ny_status status;
    assert_ok(ny_path_rename(db->os, from, to, &status));
}

static size_t count_names(const database *db, const char *path) {
    ny_status status;
    ny_names names = {0};
    assert_ok(ny_dir_list(db->os, path, &names, &status));
    size_t count = names.count;
    ny_names_free(&names);
    return count;
}

static database spread_database(uint64_t seed, const ny_disk_layout *layout) {
    database db = simulated_database(seed, 64 * NY_MIB);
    database_open(&db);
    update(&db, layout);
    database_open(&db);
    return db;
}

/* Some rows are in files, and some only in the log, which a killed process has left. */
static void fill(database *db, uint32_t buckets) {
    ny_status status;
    create_table(db, "t", buckets);
    write_rows(db, "t", (rows){NY_OP_INSERT, 0, 100, 1, 10, 0});
    assert_ok(try_maintain(db, "t", false, &status));
    write_rows(db, "t", (rows){NY_OP_UPSERT, 50, 100, 2, 10, 0});
    ny_sim_cut_power(db->os, 0);
    database_close(db);
    ny_sim_restart(db->os, NY_SIM_LOSE_NONE);
}

static void assert_whole(database *db) {
    database_open(db);
    assert_totals(db, "t", PRESENT, 150, 250);
}

static void tablets_move_out_and_back_again(void **state) {
    (void)state;
    database db = spread_database(1, LAYOUT(NULL, NULL));
    fill(&db, 4);
    events seen = update(&db, LAYOUT("/a,/b", "/c,/d"));
    assert_true(seen.of[NY_DIRS_ADDED] == 4 && seen.of[NY_DIRS_MOVED_LOG] == 4 && seen.of[NY_DIRS_MOVED_FOLDER] == 4);
    assert_true(count_names(&db, "/db/tablets") == 1 && count_names(&db, "/c/tablets") == 2);
    for (int64_t round = 0; round < 4; round++) {
        assert_whole(&db);
        write_rows(&db, "t", (rows){NY_OP_UPSERT, 0, 50, 7 + round, 10, 0});
        write_rows(&db, "t", (rows){NY_OP_UPSERT, 0, 50, 1, 10, 0});
        update(&db, round % 2 ? LAYOUT("/a", "/a") : LAYOUT("/db", "/db"));
    }
    assert_whole(&db);
    assert_int_equal(count_names(&db, "/b") + count_names(&db, "/c") + count_names(&db, "/d"), 0);
    assert_int_equal(check_database(&db).summary.problem_count, 0);
    assert_memory_equal(update(&db, LAYOUT("/a", "/a")).of, (events){0}.of, sizeof(events));
    database_free(&db);
}

/* Half the time the database is used before the work is finished. */
static bool interrupt_an_update(uint64_t seed, uint64_t nth, bool cuts_power) {
    ny_status status;
    events seen;
    const ny_disk_layout *wanted = LAYOUT("/b,/c", "/db,/c");
    database db = spread_database(seed, LAYOUT("/a,/b", "/a,/b"));
    fill(&db, 2);
    uint64_t before = ny_sim_change_count(db.os);
    (cuts_power ? ny_sim_cut_power : ny_sim_fail_change)(db.os, nth);
    ny_code code = try_update(&db, wanted, false, &seen, &status);
    bool was_hit = ny_sim_power_is_cut(db.os) || ny_sim_change_count(db.os) - before >= nth;
    assert_true(was_hit || code == NY_OK);
    ny_sim_restart(db.os, (ny_sim_loss)((seed + nth) % 3));
    bool is_used = (seed + nth) % 2;
    if (is_used) {
        assert_whole(&db);
        write_rows(&db, "t", (rows){NY_OP_INSERT, 1000, 20, 0, 10, 0});
        assert_ok(try_maintain(&db, "t", false, &status));
    }
    update(&db, wanted);
    ny_sim_restart(db.os, NY_SIM_LOSE_ALL);
    move(&db, "/a", "/gone");
    database_open(&db);
    assert_totals(&db, "t", PRESENT, is_used ? 170 : 150, 250);
    assert_int_equal(count_names(&db, "/db/tablets") + count_names(&db, "/c/tablets"), 3);
    assert_int_equal(check_database(&db).summary.problem_count, 0);
    database_free(&db);
    return was_hit;
}

static void the_power_may_fail_at_any_point_of_an_update(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= test_seeds(6); seed++)
        for (uint64_t nth = 1; interrupt_an_update(seed, nth, true); nth++) continue;
}

static void the_disk_may_fail_at_any_point_of_an_update(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= test_seeds(2); seed++)
        for (uint64_t nth = 1; interrupt_an_update(seed, nth, false); nth++) continue;
}

static database with_a_table_on_each(const ny_disk_layout *layout) {
    database db = spread_database(1, layout);
    create_table(&db, "first", 1);
    create_table(&db, "second", 1);
    write_rows(&db, "first", (rows){NY_OP_INSERT, 0, 10, 1, 0, 0});
    ny_sim_run(db.os, 5000);
    write_rows(&db, "second", (rows){NY_OP_INSERT, 0, 10, 1, 0, 0});
    return db;
}

static void a_dead_root_is_given_up_only_by_force(void **state) {
    (void)state;
    ny_status status;
    events seen;
    totals found;
    const ny_disk_layout *both = LAYOUT("/a,/b", "/a,/b");
    database db = with_a_table_on_each(both);
    database_close(&db);
    move(&db, "/b", "/away");
    assert_int_equal(try_update(&db, both, false, &seen, &status), NY_ILLEGAL_STATE);
    assert_says(status, "--force");
    assert_true(seen.of[NY_DIRS_DEAD] == 1 && seen.of[NY_DIRS_LOST] == 1 && seen.of[NY_DIRS_ADDED] == 0);
    assert_ok(try_update(&db, both, true, &seen, &status));
    assert_true(seen.of[NY_DIRS_LOST] == 1 && seen.of[NY_DIRS_ADDED] == 1);

    database_open(&db);
    assert_totals(&db, "first", PRESENT, 10, 10);
    assert_int_not_equal(try_scan(&db, "second", PRESENT, &found, &status), NY_OK);
    assert_says(status, "has been removed");
    create_table(&db, "third", 2);
    assert_int_equal(count_names(&db, "/b/tablets"), 1);

    update(&db, LAYOUT("/a,/b,/away", "/a,/b,/away")); /* It was not dead after all. */
    database_open(&db);
    assert_totals(&db, "second", PRESENT, 10, 10);
    database_free(&db);
}

static void an_absent_root_loses_nothing_and_changes_no_snapshot(void **state) {
    (void)state;
    static const char *const absent[] = {"/b", "/d"};
    for (size_t i = 0; i < NY_COUNT(absent); i++) {
        ny_status status;
        totals found;
        database db = with_a_table_on_each(LAYOUT("/a,/b", "/c,/d"));
        ny_timestamp served = ny_client_snapshot(db.client);
        assert_totals(&db, "first", AS_OF(served), 10, 10);
        database_close(&db);
        move(&db, absent[i], "/away");
        ny_sim_jump_wall_clock(db.os, -DAY);
        database_open(&db);
        assert_int_not_equal(try_scan(&db, "second", PRESENT, &found, &status), NY_OK);
        assert_says(status, absent[i]);
        write_rows(&db, "first", (rows){NY_OP_INSERT, 10, 10, 1, 0, 0});
        create_table(&db, "busy", 2); /* So that the logs let go of their old files. */
        for (int round = 0; round < 12; round++) write_rows(&db, "busy", (rows){NY_OP_UPSERT, 0, 5000, 1, 100, 0});
        database_close(&db);
        move(&db, "/away", absent[i]);
        database_open(&db);
        assert_totals(&db, "first", AS_OF(served), 10, 10);
        assert_totals(&db, "first", PRESENT, 20, 20);
        assert_totals(&db, "second", PRESENT, 10, 10);
        database_free(&db);
    }
}

static void a_table_dropped_while_its_root_is_absent_is_removed_when_that_returns(void **state) {
    (void)state;
    ny_status status;
    database db = with_a_table_on_each(LAYOUT("/a,/b", "/a,/b"));
    database_close(&db);
    move(&db, "/b", "/away");
    database_open(&db);
    assert_ok(ny_client_drop_table(db.client, "second", &status));
    database_close(&db);
    move(&db, "/away", "/b");
    database_open(&db);
    assert_int_equal(count_names(&db, "/b/tablets"), 0);
    assert_int_equal(check_database(&db).summary.problem_count, 0);
    database_free(&db);
}

static void the_directory_stands_in_for_the_last_root_that_is_given_up(void **state) {
    (void)state;
    ny_status status;
    events seen;
    database db = spread_database(1, LAYOUT("/a", "/a"));
    database_close(&db);
    move(&db, "/a", "/away");
    database_open(&db);
    assert_int_equal(try_create(&db, "t", 1, NULL, &status), NY_IO_ERROR);
    assert_says(status, "no WAL directory can take a replica: the directory /a has failed");
    assert_ok(try_update(&db, LAYOUT(NULL, NULL), true, &seen, &status));
    database_open(&db);
    fill(&db, 2);
    assert_whole(&db);
    database_free(&db);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tablets_move_out_and_back_again),
        cmocka_unit_test(the_power_may_fail_at_any_point_of_an_update),
        cmocka_unit_test(the_disk_may_fail_at_any_point_of_an_update),
        cmocka_unit_test(a_dead_root_is_given_up_only_by_force),
        cmocka_unit_test(the_directory_stands_in_for_the_last_root_that_is_given_up),
        cmocka_unit_test(an_absent_root_loses_nothing_and_changes_no_snapshot),
        cmocka_unit_test(a_table_dropped_while_its_root_is_absent_is_removed_when_that_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
