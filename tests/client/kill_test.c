/* A real process writes numbered batches, flushing and merging as it goes, until it gets SIGKILL. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/random.h"
#include "fixture.h"

enum { BATCH_ROWS = 60, BATCHES_MAX = 1 << 16, BURST = 3 };

/* Batches interleave their keys, so that flushed files overlap and are merged. */
static rows batch_number(int64_t number) {
    return (rows){NY_OP_INSERT, number, BATCH_ROWS, number, 100, BATCHES_MAX};
}

/* Reports after each burst how many batches are acknowledged, and kills itself once that is `dies_at` or more. */
static void run_child(database *db, int64_t batches, int64_t dies_at, int pipe) {
    ny_status status;
    ny_write_summary summary;
    const ny_table *table = NULL;
    ny_code code = database_try_open(db, &status);
    if (code == NY_OK) code = ny_client_open_table(db->client, "t", &table, &status);
    ny_writer *writer = code == NY_OK ? ny_writer_open(db->client, table, NULL, NULL) : NULL;
    while (code == NY_OK && batches + BURST < BATCHES_MAX) {
        for (int i = 0; i < BURST && code == NY_OK; i++) code = send_rows(writer, batch_number(batches++), &status);
        if (code == NY_OK) code = ny_writer_wait(writer, &summary, &status);
        if (code != NY_OK || write(pipe, &batches, sizeof batches) != sizeof batches) break;
        if (batches >= dies_at) (void)raise(SIGKILL);
    }
    _exit(1);
}

/* Returns how many batches were acknowledged. */
static int64_t write_until_killed(database *db, int64_t batches, int64_t goal, bool kills_itself) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        close(ends[0]); /* So that it ends with its parent. */
        run_child(db, batches, kills_itself ? goal : INT64_MAX, ends[1]);
    }
    close(ends[1]);
    for (bool killed = kills_itself; read(ends[0], &batches, sizeof batches) == sizeof batches;) {
        if (killed || batches < goal) continue;
        ny_status status;
        ny_code second_open = database_try_open(db, &status);
        killed = kill(child, SIGKILL) == 0;
        assert_int_equal(second_open, NY_ILLEGAL_STATE);
        assert_says(status, "in use");
    }
    close(ends[0]);
    int outcome = 0;
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_true(WIFSIGNALED(outcome) && WTERMSIG(outcome) == SIGKILL);
    return batches;
}

static void count_row(void *rows_by_batch, int64_t id, int64_t n) {
    assert_int_equal(id % BATCHES_MAX, n);
    ((int *)rows_by_batch)[n]++;
}

/* Returns how many batches there are, which must be whole and without gaps. */
static int64_t count_whole_batches(database *db) {
    int *rows_by_batch = NY_NEW_ARRAY(int, BATCHES_MAX);
    database_open(db);
    int64_t batches = scan_totals(db, "t", (query){.visit = count_row, .context = rows_by_batch}).count / BATCH_ROWS;
    database_close(db);
    for (int64_t i = 0; i < BATCHES_MAX; i++) assert_int_equal(rows_by_batch[i], i < batches ? BATCH_ROWS : 0);
    free(rows_by_batch);
    return batches;
}

static void a_killed_process_loses_no_acknowledged_batch(void **state) {
    (void)state;
    database db = real_database(4 * NY_MIB);
    database_open(&db);
    create_table(&db, "t", 1);
    database_close(&db);
    ny_random random = ny_random_seeded(1);
    int64_t batches = 0;
    for (unsigned round = 0; round < NY_MIN(4 + test_seeds(20), 400); round++) {
        int64_t goal = batches + 1 + ny_random_below(&random, 120);
        int64_t acknowledged = write_until_killed(&db, batches, goal, round % 2 == 0);
        if (round % 4 == 1) assert_int_equal(check_database(&db).summary.problem_count, 0);
        batches = count_whole_batches(&db);
        assert_in_range(batches, acknowledged, acknowledged + BURST);
    }
    database_free(&db);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_killed_process_loses_no_acknowledged_batch)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
