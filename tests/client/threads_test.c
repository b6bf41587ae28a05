/* Writers, scanners, alters, drops and upkeep all at once, on real threads and files. */
#include <pthread.h>

#include "fixture.h"

enum { WRITER_COUNT = 3, GROUP_ROWS = 200 };

typedef struct {
    database db;
    int64_t rounds;
    atomic_int next_writer, running_writers;
    _Atomic int64_t acknowledged[WRITER_COUNT];
} stage;

/* Sets all rows of its own group to 1, then to 2, and so on: whole rows and single cells in turn. */
static void *write_group(void *context) {
    stage *shared = context;
    int64_t group = shared->next_writer++;
    for (int64_t n = 1; n <= shared->rounds; n++) {
        rows which = {NY_OP_UPSERT, group * GROUP_ROWS, GROUP_ROWS, n, n % 2 ? 60 : 0, 0};
        assert_int_equal(write_rows(&shared->db, "t", which).failed_rows, 0);
        shared->acknowledged[group] = n;
        write_rows(&shared->db, "spread", (rows){NY_OP_INSERT, (n * WRITER_COUNT + group) * 20, 20, 1, 30, 0});
    }
    shared->running_writers--;
    return NULL;
}

static void note_version(void *context, int64_t id, int64_t n) {
    int64_t *version = (int64_t *)context + id / GROUP_ROWS;
    if (*version == 0) *version = n;
    assert_int_equal(*version, n); /* A batch is visible as a whole. */
}

static void *scan_groups(void *context) {
    stage *shared = context;
    while (shared->running_writers > 0) {
        int64_t acknowledged[WRITER_COUNT], versions[WRITER_COUNT] = {0};
        for (int i = 0; i < WRITER_COUNT; i++) acknowledged[i] = shared->acknowledged[i];
        ny_timestamp snapshot = ny_client_snapshot(shared->db.client);
        totals spread = scan_totals(&shared->db, "spread", AS_OF(snapshot));
        totals groups = scan_totals(&shared->db, "t", (query){snapshot, NULL, NULL, note_version, versions});
        for (int i = 0; i < WRITER_COUNT; i++) assert_true(versions[i] >= acknowledged[i]);
        assert_totals(&shared->db, "t", AS_OF(snapshot), groups.count, groups.sum);
        assert_totals(&shared->db, "spread", AS_OF(snapshot), spread.count, spread.sum);
    }
    return NULL;
}

static void *change_tables(void *context) {
    stage *shared = context;
    ny_status status;
    for (int round = 0; shared->running_writers > 0; round++) {
        const char *name = round % 2 ? "t" : "spread";
        alter_table(&shared->db, name, add_column_step("extra", 1));
        assert_ok(try_maintain(&shared->db, name, round % 3 == 0, &status));
        alter_table(&shared->db, name, (ny_alter_step){.kind = NY_DROP_COLUMN, .name = "extra"});
        create_table(&shared->db, "doomed", 2);
        assert_ok(ny_client_drop_table(shared->db.client, "doomed", &status));
    }
    return NULL;
}

static void *write_to_doomed_tables(void *context) {
    stage *shared = context;
    ny_status status;
    while (shared->running_writers > 0) {
        const ny_table *table = NULL;
        if (ny_client_open_table(shared->db.client, "doomed", &table, &status) != NY_OK) {
            sched_yield();
            continue;
        }
        ny_writer *writer = ny_writer_open(shared->db.client, table, NULL, NULL);
        while (send_rows(writer, (rows){NY_OP_UPSERT, 0, 500, 1, 100, 0}, &status) == NY_OK) continue;
        assert_int_equal(status.code, NY_NOT_FOUND);
        ny_writer_close(writer);
        ny_table_release(table);
    }
    return NULL;
}

static void snapshots_are_whole_and_repeatable_under_load(void **state) {
    (void)state;
    static void *(*const roles[])(void *) = {write_group, write_group,   write_group,           scan_groups,
                                             scan_groups, change_tables, write_to_doomed_tables};
    stage shared = {.db = real_database(4 * NY_MIB), .rounds = 60 + test_seeds(200), .running_writers = WRITER_COUNT};
    database_open(&shared.db);
    create_table(&shared.db, "t", 1);
    create_table(&shared.db, "spread", 4);
    pthread_t threads[NY_COUNT(roles)];
    for (size_t i = 0; i < NY_COUNT(roles); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, roles[i], &shared), 0);
    for (size_t i = 0; i < NY_COUNT(roles); i++) assert_int_equal(pthread_join(threads[i], NULL), 0);

    assert_int_equal(check_database(&shared.db).summary.problem_count, 0);
    database_open(&shared.db);
    int64_t writes = WRITER_COUNT * shared.rounds;
    assert_totals(&shared.db, "t", PRESENT, WRITER_COUNT * GROUP_ROWS, writes * GROUP_ROWS);
    assert_totals(&shared.db, "spread", PRESENT, writes * 20, writes * 20);
    database_free(&shared.db);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(snapshots_are_whole_and_repeatable_under_load)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
