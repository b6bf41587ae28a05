/* What the model's tables are too small or too plain for: wide tables, automatic ids, limits, merges and damage. */
#include <stdio.h>

#include "os/simulated.h"
#include "tablet/damage.h"
#include "tablet/staged.h"
#include "tablet/state.h"
#include "testing.h"

enum { ID = 5, WIDE = 200 };

typedef struct {
    ny_budget budget;
    ny_tablet_env env;
    const ny_schema *schema;
    ny_tablet *tablet;
    ny_log_position position;
} fixture;

/* Of INT64 columns. The first is the key, or with `numbers_rows` the first two are. */
static fixture *begin(uint32_t column_count, bool numbers_rows, size_t rowset_bytes) {
    fixture *f = NY_NEW(fixture);
    ny_column columns[WIDE] = {0};
    char names[WIDE][8];
    for (uint32_t c = 0; c < column_count; c++) {
        (void)snprintf(names[c], sizeof names[c], "c%u", c % WIDE);
        columns[c] =
            (ny_column){.id = c, .name = names[c], .type.kind = NY_INT64, .has_write_default = c > numbers_rows};
        columns[c].write_default.integer = 1;
    }
    if (numbers_rows) columns[1].name = NY_AUTO_INCREMENTING_NAME;
    columns[1].auto_incrementing = numbers_rows;
    ny_status status;
    assert_ok(ny_schema_create(&(ny_schema){0, 1U + numbers_rows, column_count, columns}, &f->schema, &status));
    f->budget = (ny_budget){.name = "test", .limit_bytes = SIZE_MAX};
    f->env = (ny_tablet_env){ny_sim_create(1), ny_cache_create(8 * NY_MIB), &f->budget, rowset_bytes, false};
    assert_ok(ny_tablet_create(&f->env, "/t", f->schema, f->position, (ny_slice){0}, &f->tablet, &status));
    return f;
}

static void end(fixture *f) {
    ny_tablet_drop(f->tablet);
    assert_int_equal(f->budget.used_bytes, 0);
    assert_int_equal(ny_sim_used_bytes(f->env.os), 0);
    ny_schema_release(f->schema);
    ny_cache_free(f->env.cache);
    ny_sim_free(f->env.os);
    free(f);
}

static ny_log_position next(fixture *f) {
    return f->position = (ny_log_position){f->position.index + 1, 1, f->position.timestamp + 2};
}

/* Keys first, first + stride and so on. Unless `column` is 0, each row sets that to `value`. */
typedef struct {
    ny_op op;
    int64_t first, stride;
    uint32_t count, column;
    int64_t value;
} rows;

static ny_staging_verdict write_rows(fixture *f, int64_t transaction, rows which) {
    ny_batch_column columns[] = {{.values.physical = NY_I64}, {.id = which.column, .values.physical = NY_I64}};
    uint8_t *ops = memset(ny_alloc(which.count), (int)which.op, which.count);
    for (uint32_t row = 0; row < which.count; row++)
        ny_vector_append_value(&columns[0].values, (ny_value){.integer = which.first + row * which.stride});
    ny_vector_append_repeated(&columns[1].values, (ny_value){.integer = which.value}, which.count);
    ny_batch batch = {.row_count = which.count, .ops = ops, .column_count = which.column ? 2 : 1, .columns = columns};
    ny_status status;
    ny_row_errors errors = {0};
    ny_write_counts counts = {0};
    ny_staging_verdict verdict = NY_VERDICT_OK;
    if (transaction)
        assert_ok(ny_tablet_apply_staged(f->tablet, next(f), (ny_staging){transaction, NY_BLIND}, &batch, &errors,
                                         &counts, &verdict, &status));
    else assert_ok(ny_tablet_apply_batch(f->tablet, next(f), &batch, &errors, &counts, &status));
    assert_int_equal(errors.count, 0);
    for (size_t i = 0; i < NY_COUNT(columns); i++) ny_vector_free(&columns[i].values);
    free(ops);
    return verdict;
}

static bool do_job(ny_tablet_job *job) {
    ny_status status;
    if (job) assert_ok(ny_tablet_job_run(job, &status));
    return job && ny_tablet_job_finish(job);
}

static void flush(fixture *f) {
    assert_true(do_job(ny_tablet_begin_flush(f->tablet, (ny_slice){0})));
}

static void reopen(fixture *f) {
    ny_status status;
    flush(f);
    ny_tablet_close(f->tablet);
    assert_ok(ny_tablet_open(&f->env, "/t", &f->tablet, &status));
}

static void commit(fixture *f, int64_t transaction) {
    ny_status status;
    assert_int_equal(ny_tablet_apply_fence(f->tablet, next(f), transaction), NY_VERDICT_OK);
    ny_timestamp timestamp = f->position.timestamp + 1;
    while (ny_tablet_defer_commit(f->tablet, transaction, timestamp)) flush(f);
    assert_ok(ny_tablet_apply_commit(f->tablet, next(f), transaction, timestamp, &status));
}

static ny_code try_sum(fixture *f, int64_t transaction, uint32_t column, int64_t *sum, ny_status *status) {
    ny_scan_spec spec = {
        .snapshot = NY_TIMESTAMP_MAX, .column_ids = &column, .column_count = 1, .transaction = transaction};
    ny_scan *scan;
    ny_code code = ny_scan_open(f->tablet, &spec, &scan, status);
    if (code != NY_OK) return code;
    ny_scan_reader *reader = ny_scan_reader_open(scan);
    ny_rows read;
    for (*sum = 0; (code = ny_scan_reader_next(reader, &read, status)) == NY_OK && read.count;)
        for (uint32_t row = 0; row < read.count; row++) *sum += (int64_t)ny_vector_get(read.columns, row).integer;
    ny_scan_reader_close(reader);
    ny_scan_close(scan);
    return code;
}

static int64_t sum_of(fixture *f, int64_t transaction, uint32_t column) {
    ny_status status;
    int64_t sum = 0;
    assert_ok(try_sum(f, transaction, column, &sum, &status));
    return sum;
}

static void an_update_of_one_column_stays_one_of_one_column(void **state) {
    (void)state;
    enum { ROWS = 6000, COLUMN = 150, OTHER_COLUMN = 3 };
    for (size_t rowset_bytes = NY_MIB; rowset_bytes <= 256 * NY_MIB; rowset_bytes *= 256) {
        fixture *f = begin(WIDE, false, rowset_bytes);
        write_rows(f, 0, (rows){NY_OP_INSERT, 0, 1, ROWS, 0, 0});
        flush(f);
        write_rows(f, ID, (rows){NY_OP_UPDATE, 0, 2, ROWS / 2, COLUMN, 10});
        write_rows(f, ID, (rows){NY_OP_DELETE, 1, 4, ROWS / 4, 0, 0});
        assert_true(f->budget.used_bytes < (size_t)ROWS * 128); /* A whole row has 1,600 bytes. */
        write_rows(f, ID, (rows){NY_OP_UPDATE, 0, 4, ROWS / 4, OTHER_COLUMN, 3});
        write_rows(f, ID, (rows){NY_OP_INSERT, 1, 4, 10, COLUMN, 1000});
        for (int round = 0; round < 3; round++) {
            assert_int_equal(sum_of(f, round < 2 ? ID : 0, COLUMN), ROWS / 2 * 10 + ROWS / 4 + 10 * 1000);
            assert_int_equal(sum_of(f, round < 2 ? ID : 0, OTHER_COLUMN), ROWS / 4 * 3 + ROWS / 2 + 10);
            assert_int_equal(sum_of(f, round < 2 ? ID : 0, WIDE - 1), ROWS / 4 * 3 + 10);
            if (round == 0) reopen(f);
            if (round == 1) commit(f, ID);
        }
        flush(f);
        const ny_rowset_list *rowsets = &f->tablet->view->manifest->rowsets;
        assert_true(rowsets->count == 2 && rowsets->items[1]->facts.row_count == 10);
        end(f);
    }
}

static void rows_keep_the_ids_that_they_got_when_staged(void **state) {
    (void)state;
    fixture *f = begin(3, true, NY_MIB);
    write_rows(f, ID, (rows){NY_OP_INSERT, 0, 0, 3, 0, 0});
    write_rows(f, ID + 1, (rows){NY_OP_INSERT, 0, 0, 2, 0, 0});
    reopen(f);
    write_rows(f, 0, (rows){NY_OP_INSERT, 0, 0, 1, 0, 0});
    assert_int_equal(sum_of(f, ID, 1), 1 + 2 + 3 + 6);
    ny_tablet_apply_abort(f->tablet, next(f), ID + 1);
    commit(f, ID);
    write_rows(f, 0, (rows){NY_OP_INSERT, 0, 0, 1, 0, 0});
    assert_int_equal(sum_of(f, 0, 1), 1 + 2 + 3 + 6 + 7);
    end(f);
}

static void staged_rowsets_are_merged_when_they_lie_deep(void **state) {
    (void)state;
    enum { FLUSHES = 40, ROWS = 500 };
    fixture *f = begin(2, false, 256 * NY_KIB);
    for (int64_t i = 0; i < FLUSHES; i++) {
        write_rows(f, ID, (rows){NY_OP_INSERT, i, FLUSHES, ROWS, 1, 2});
        flush(f);
        ny_tablet_job *merge = ny_tablet_begin_upkeep(f->tablet, false);
        write_rows(f, ID, (rows){NY_OP_UPDATE, i, 0, 1, 1, 3}); /* The merge moves its row. */
        do_job(merge);
    }
    assert_in_range(ny_tablet_get_stats(f->tablet).staged_overlap, 1, 13);
    reopen(f);
    commit(f, ID);
    assert_int_equal(sum_of(f, 0, 1), FLUSHES * (ROWS * 2 + 1));
    end(f);
}

static void a_large_commit_takes_effect_once(void **state) {
    (void)state;
    enum { ROWS = 40000 };
    for (int restarts = 0; restarts < 2; restarts++) {
        ny_status status;
        fixture *f = begin(2, false, 256 * NY_KIB);
        write_rows(f, 0, (rows){NY_OP_INSERT, 0, 1, ROWS, 1, 1});
        flush(f);
        write_rows(f, 0, (rows){NY_OP_DELETE, 1, 100, ROWS / 100, 0, 0});
        flush(f);
        write_rows(f, ID, (rows){NY_OP_DELETE, 0, 2, ROWS / 2, 0, 0});
        flush(f);
        assert_int_equal(ny_tablet_apply_fence(f->tablet, next(f), ID), NY_VERDICT_OK);
        ny_timestamp timestamp = f->position.timestamp + 1;
        assert_true(ny_tablet_defer_commit(f->tablet, ID, timestamp));
        while (ny_tablet_defer_commit(f->tablet, ID, timestamp)) flush(f);
        if (restarts) {
            ny_tablet_close(f->tablet);
            assert_ok(ny_tablet_open(&f->env, "/t", &f->tablet, &status));
            assert_false(ny_tablet_defer_commit(f->tablet, ID, timestamp));
        }
        assert_ok(ny_tablet_apply_commit(f->tablet, next(f), ID, timestamp, &status));
        assert_int_equal(sum_of(f, 0, 1), ROWS / 2 - ROWS / 100);
        write_rows(f, 0, (rows){NY_OP_INSERT, 0, 2, ROWS / 2, 1, 1});
        assert_int_equal(sum_of(f, 0, 1), ROWS - ROWS / 100);
        end(f);
    }
}

static void limits_refuse_and_lose_nothing(void **state) {
    (void)state;
    ny_status status;
    fixture *f = begin(2, false, NY_MIB);
    for (int64_t id = 1; id <= NY_OPEN_TRANSACTIONS_MAX + 1; id++)
        assert_int_equal(write_rows(f, id, (rows){NY_OP_INSERT, id, 1, 1, 1, id}),
                         id <= NY_OPEN_TRANSACTIONS_MAX ? NY_VERDICT_OK : NY_VERDICT_BUSY);
    ny_staged_find(f->tablet, ID)->facts.open.staged_bytes = NY_STAGED_BYTES_MAX;
    assert_int_equal(write_rows(f, ID, (rows){NY_OP_INSERT, 0, 1, 1, 0, 0}), NY_VERDICT_TOO_LARGE);
    reopen(f);
    assert_int_equal(ny_tablet_apply_fence(f->tablet, next(f), ID), NY_VERDICT_TOO_LARGE);
    assert_int_equal(try_sum(f, ID, 1, &(int64_t){0}, &status), NY_ABORTED);
    assert_non_null(strstr(status.message, "over 64 GiB"));
    commit(f, 9);
    assert_int_equal(sum_of(f, 0, 1), 9);
    assert_int_equal(write_rows(f, NY_OPEN_TRANSACTIONS_MAX + 1, (rows){NY_OP_INSERT, 0, 1, 1, 0, 0}), NY_VERDICT_OK);
    end(f);
}

static void count_problem(void *context, const char *path, uint64_t size_bytes, const ny_status *problem) {
    (void)path, (void)size_bytes;
    *(unsigned *)context += problem != NULL;
}

static void rot_in_staged_rows_is_found_and_named(void **state) {
    (void)state;
    ny_status status;
    fixture *f = begin(2, false, NY_MIB);
    write_rows(f, ID, (rows){NY_OP_INSERT, 0, 7919, 20000, 1, 2});
    reopen(f);
    ny_sim_flip_byte(f->env.os, "/t/00000001.rows", 100);
    unsigned problem_count = 0;
    ny_tablet_verify(&f->env, "/t", count_problem, &problem_count);
    assert_int_equal(problem_count, 1);
    ny_tablet_place place = {0};
    uint64_t cost_bytes = 0;
    assert_int_equal(ny_tablet_scrub(f->tablet, &place, UINT64_MAX, NY_MIB, &cost_bytes, &status), NY_CORRUPTION);
    assert_true(ny_tablet_explain_damage(f->tablet, &status));
    assert_non_null(strstr(status.message, "rows that an open transaction has written"));

    ny_tablet_apply_abort(f->tablet, next(f), ID);
    assert_true(ny_tablet_get_stats(f->tablet).wants_flush);
    flush(f);
    assert_false(ny_tablet_get_stats(f->tablet).wants_flush);
    assert_int_equal(ny_tablet_get_stats(f->tablet).disk_bytes, 0);
    end(f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_update_of_one_column_stays_one_of_one_column),
        cmocka_unit_test(rows_keep_the_ids_that_they_got_when_staged),
        cmocka_unit_test(staged_rowsets_are_merged_when_they_lie_deep),
        cmocka_unit_test(a_large_commit_takes_effect_once),
        cmocka_unit_test(limits_refuse_and_lose_nothing),
        cmocka_unit_test(rot_in_staged_rows_is_found_and_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
