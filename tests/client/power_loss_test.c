/* A seeded workload of DDL, writes, flushes, merges and reopens is run once for each change that it makes to the disk,
 * with a fault at that change. What recovers must be the model's state before or after the step that was cut short. */
#include <inttypes.h>

#include "base/random.h"
#include "fixture.h"

enum { TABLE_COUNT = 2, RANGE_KEYS = 400, STEP_COUNT = 70, BATCH_ROWS_MAX = 70, TEXT_BYTES = 80 };
static const char *const table_names[TABLE_COUNT] = {"a", "b"};
static const ny_value bounds[] = {{.integer = 0}, {.integer = RANGE_KEYS}, {.integer = (ny_int128)2 * RANGE_KEYS}};

/* Without padding, so that models compare as bytes. */
typedef struct {
    int32_t range_count;       /* 0 if there is no such table. */
    int32_t extra;             /* The default of an added column, or 0 for none. */
    int32_t n[2 * RANGE_KEYS]; /* 0 for no row. */
} table_model;
typedef struct {
    table_model tables[TABLE_COUNT];
    int32_t note;
} model;

typedef struct {
    database *db;
    ny_random random;
    int32_t step;
    model acknowledged, attempted;
    ny_status status;
} workload;

/* A batch stays within one range, and is small enough not to be cut, so it is atomic. */
static ny_code write_some(workload *work, const char *name, table_model *table) {
    static const ny_op ops[] = {NY_OP_UPSERT, NY_OP_UPSERT, NY_OP_INSERT, NY_OP_UPDATE, NY_OP_DELETE};
    rows which = {.op = ops[ny_random_below(&work->random, NY_COUNT(ops))], .n = work->step};
    which.count = 1 + ny_random_below(&work->random, BATCH_ROWS_MAX);
    which.stride = 1 + ny_random_below(&work->random, 4);
    which.first = (int64_t)RANGE_KEYS * ny_random_below(&work->random, (uint32_t)table->range_count) +
                  ny_random_below(&work->random, RANGE_KEYS - 4 * BATCH_ROWS_MAX);
    which.text_bytes = which.op == NY_OP_UPDATE ? 0 : TEXT_BYTES;
    for (uint32_t row = 0; row < which.count; row++) {
        int32_t *n = &table->n[which.first + row * which.stride];
        if (which.op == NY_OP_DELETE) *n = 0;
        else if (which.op == NY_OP_UPSERT || (*n == 0) == (which.op == NY_OP_INSERT)) *n = work->step;
    }
    ny_write_summary summary;
    return try_write(work->db, name, which, &summary, &work->status);
}

static ny_code alter_some(workload *work, const char *name, table_model *table) {
    ny_alter_step steps[2];
    steps[0] =
        table->extra ? (ny_alter_step){.kind = NY_DROP_COLUMN, .name = "extra"} : add_column_step("extra", work->step);
    table->extra = table->extra ? 0 : work->step;
    uint32_t step_count = 1 + ny_random_below(&work->random, 2);
    if (step_count == 2) {
        ny_alter_kind kind = table->range_count == 1 ? NY_ADD_RANGE : NY_DROP_RANGE;
        steps[1] = (ny_alter_step){.kind = kind, .range = range_between(bounds + 1)};
        table->range_count = 3 - table->range_count;
        memset(table->n + RANGE_KEYS, 0, RANGE_KEYS * sizeof *table->n);
    }
    return ny_client_alter_table(work->db->client, name, steps, step_count, &work->status);
}

static ny_code take_step(workload *work) {
    uint32_t which = ny_random_below(&work->random, TABLE_COUNT), choice = ny_random_below(&work->random, 100);
    const char *name = table_names[which];
    table_model *table = &work->attempted.tables[which];
    if (!work->db->client || choice < 5) return database_try_open(work->db, &work->status);
    if (table->range_count == 0) {
        ny_range_spec range = range_between(bounds);
        table->range_count = 1;
        return try_create(work->db, name, 1, &range, &work->status);
    }
    if (choice < 65) return write_some(work, name, table);
    if (choice < 75) return alter_some(work, name, table);
    if (choice < 93) return try_maintain(work->db, name, choice >= 86, &work->status);
    if (choice < 96) {
        *table = (table_model){0};
        return ny_client_drop_table(work->db->client, name, &work->status);
    }
    work->attempted.note = work->step;
    char *text = ny_format("%d", work->step);
    ny_code code = ny_client_put_note(work->db->client, "note", text, &work->status);
    free(text);
    return code;
}

/* Stops at the first failure, and closes the database. Returns whether all steps succeeded. */
static bool run(workload *work, database *db, uint64_t seed) {
    *work = (workload){.db = db, .random = ny_random_seeded(seed)};
    for (work->step = 1; work->step <= STEP_COUNT && take_step(work) == NY_OK; work->step++)
        work->acknowledged = work->attempted;
    database_close(db);
    return work->step > STEP_COUNT;
}

static void note_row(void *context, int64_t id, int64_t n) {
    table_model *table = context;
    assert_true(id >= 0 && id < (int64_t)NY_COUNT(table->n) && table->n[id] == 0 && n != 0);
    table->n[id] = (int32_t)n;
}

static void observe_table(database *db, const char *name, table_model *found) {
    ny_status status;
    const ny_table *table = NULL;
    if (ny_client_open_table(db->client, name, &table, &status) != NY_OK) return;
    found->range_count = (int32_t)table->partitioning.range_count;
    int64_t count = scan_totals(db, name, (query){.visit = note_row, .context = found}).count;
    int extra = ny_schema_find_name(table->schema, "extra");
    if (extra >= 0) {
        found->extra = (int32_t)table->schema->columns[extra].write_default.integer;
        assert_totals(db, name, (query){.column = "extra"}, count, count * found->extra);
    }
    ny_table_release(table);
}

static model observe(database *db) {
    ny_status status;
    model found = {0};
    database_open(db);
    for (size_t i = 0; i < TABLE_COUNT; i++) observe_table(db, table_names[i], &found.tables[i]);
    ny_names keys = {0}, values = {0};
    assert_ok(ny_client_list_notes(db->client, "", &keys, &values, &status));
    if (values.count > 0) found.note = (int32_t)strtol(values.items[0], NULL, 10);
    ny_names_free(&keys);
    ny_names_free(&values);
    assert_int_equal(count_tablet_folders(db), found.tables[0].range_count + found.tables[1].range_count);
    return found;
}

static bool models_equal(const model *a, const model *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

static void lose_power(database *db, ny_sim_loss loss) {
    ny_sim_cut_power(db->os, 0);
    database_close(db);
    ny_sim_restart(db->os, loss);
}

/* What a recovery has once shown must stay, and the database must take writes, through one more loss. */
static void verify_recovery(database *db, const workload *work, uint64_t seed, uint64_t change) {
    ny_status status;
    model found = observe(db);
    if (!models_equal(&found, &work->acknowledged) && !models_equal(&found, &work->attempted))
        fail_msg("seed %" PRIu64 ", change %" PRIu64 ", step %d: neither before nor after", seed, change, work->step);
    if (change % 2) {
        assert_ok(ny_client_put_note(db->client, "note", "999", &status));
        found.note = 999;
    }
    if (change % 3 && found.tables[0].range_count > 0) {
        write_rows(db, table_names[0], (rows){NY_OP_UPSERT, 0, 1, 999, 0, 0});
        found.tables[0].n[0] = 999;
    }
    lose_power(db, NY_SIM_LOSE_ALL);
    model again = observe(db);
    if (!models_equal(&found, &again)) fail_msg("seed %" PRIu64 ", change %" PRIu64 ": changed later", seed, change);
    check_result result = check_database(db);
    if (result.summary.problem_count > 0) fail_msg("%s", result.first_problem.message);
}

static uint64_t count_changes(uint64_t seed) {
    workload work;
    database db = simulated_database(seed, NY_MIB);
    if (!run(&work, &db, seed)) fail_msg("seed %" PRIu64 ", step %d: %s", seed, work.step, work.status.message);
    uint64_t changes = ny_sim_change_count(db.os);
    verify_recovery(&db, &work, seed, 0);
    database_free(&db);
    return changes;
}

/* Sanitizers lower the scale, and then get a sample of the changes. */
static uint64_t change_stride(void) {
    return NY_MAX(1, 100 / test_seeds(100));
}

/* Recovers again and again, losing power one change later each time, until a recovery gets through. */
static void interrupt_recoveries(database *db, ny_sim_loss loss) {
    for (uint64_t change = 1;; change++) {
        ny_status status;
        ny_sim_cut_power(db->os, change);
        ny_code code = database_try_open(db, &status);
        database_close(db);
        bool got_through = !ny_sim_power_is_cut(db->os);
        if (got_through) assert_ok(code);
        ny_sim_restart(db->os, loss);
        if (got_through) return;
    }
}

static void power_loss_at_every_change_loses_nothing_acknowledged(void **state) {
    (void)state;
    static const ny_sim_loss losses[] = {NY_SIM_LOSE_SOME, NY_SIM_LOSE_ALL, NY_SIM_LOSE_NONE};
    for (uint64_t seed = 1; seed <= NY_MAX(test_seeds(3), 3); seed++) {
        ny_sim_loss loss = losses[seed % NY_COUNT(losses)];
        for (uint64_t change = 1, count = count_changes(seed); change <= count; change += change_stride()) {
            workload work;
            database db = simulated_database(seed, NY_MIB);
            ny_sim_cut_power(db.os, change);
            run(&work, &db, seed);
            assert_true(ny_sim_power_is_cut(db.os));
            ny_sim_restart(db.os, loss);
            if (change % 5 == 0) interrupt_recoveries(&db, loss);
            verify_recovery(&db, &work, seed, change);
            database_free(&db);
        }
    }
}

static void an_io_error_at_every_change_loses_nothing_acknowledged(void **state) {
    (void)state;
    for (uint64_t seed = 101; seed <= 100 + test_seeds(1); seed++) {
        for (uint64_t change = 1, count = count_changes(seed); change <= count; change += change_stride()) {
            workload work;
            database db = simulated_database(seed, NY_MIB);
            ny_sim_fail_change(db.os, change);
            if (!run(&work, &db, seed)) assert_says(work.status, "Input/output error");
            ny_sim_restart(db.os, NY_SIM_LOSE_SOME);
            verify_recovery(&db, &work, seed, change);
            database_free(&db);
        }
    }
}

/* The process dies at each change of a flush. The next one lets go of the log, and then the power fails. */
static void a_flush_that_a_kill_left_unsynced_is_not_trusted(void **state) {
    (void)state;
    for (uint64_t change = 1, is_cut = true; is_cut; change++) {
        ny_status status;
        database db = simulated_database(change, 64 * NY_MIB);
        database_open(&db);
        create_table(&db, "t", 1);
        write_rows(&db, "t", (rows){NY_OP_INSERT, 0, 2000, 1, TEXT_BYTES, 0});
        ny_sim_cut_power(db.os, change);
        is_cut = try_maintain(&db, "t", false, &status) != NY_OK;
        lose_power(&db, NY_SIM_LOSE_NONE);
        database_open(&db);
        database_close(&db);
        lose_power(&db, NY_SIM_LOSE_ALL);
        database_open(&db);
        assert_totals(&db, "t", PRESENT, 2000, 2000);
        database_free(&db);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flush_that_a_kill_left_unsynced_is_not_trusted),
        cmocka_unit_test(power_loss_at_every_change_loses_nothing_acknowledged),
        cmocka_unit_test(an_io_error_at_every_change_loses_nothing_acknowledged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
