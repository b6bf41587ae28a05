/* Scans of changes in shapes that the model test is too small for: hot keys, long cells, many parts, time indexes. */
#include "column/changes.h"
#include "os/simulated.h"
#include "tablet/state.h"
#include "testing.h"

enum { ROWSET_BYTES = 2 << 20, READER_BYTES_MAX = 2 << 20, ID = 0, STAMP, TEXT };

/* (id BIGINT, stamp BIGINT, text STRING). Every write sets `stamp` to its timestamp. */
typedef struct {
    ny_budget budget;
    ny_tablet_env env;
    ny_tablet *tablet;
    ny_log_position position;
} fixture;

static fixture *create(size_t rowset_bytes) {
    fixture *f = NY_NEW(fixture);
    f->env = (ny_tablet_env){ny_sim_create(1), ny_cache_create(512 * NY_MIB), &f->budget, rowset_bytes, false};
    const ny_column columns[] = {{.id = ID, .name = "id", .type.kind = NY_INT64},
                                 {.id = STAMP, .name = "stamp", .type.kind = NY_INT64},
                                 {.id = TEXT, .name = "text", .type.kind = NY_STRING, .nullable = true}};
    const ny_schema *schema;
    ny_status status;
    assert_ok(ny_schema_create(&(ny_schema){0, 1, 3, columns}, &schema, &status));
    assert_ok(ny_tablet_create(&f->env, "/t", schema, f->position, ny_slice_of(""), &f->tablet, &status));
    ny_schema_release(schema);
    return f;
}

static void destroy(fixture *f) {
    ny_tablet_close(f->tablet);
    ny_cache_free(f->env.cache);
    ny_sim_free(f->env.os);
    free(f);
}

static ny_timestamp now(const fixture *f) {
    return f->position.timestamp + 1;
}

typedef struct {
    int64_t first, step;
    uint32_t count;
} key_run;

/* With a text it replaces the rows, and without one it patches them. */
static void upsert(fixture *f, key_run keys, const char *text) {
    ny_batch_column columns[] = {{.id = ID, .values.physical = NY_I64},
                                 {.id = STAMP, .values.physical = NY_I64},
                                 {.id = TEXT, .values.physical = NY_BYTES}};
    f->position.timestamp = ++f->position.index;
    for (uint32_t i = 0; i < keys.count; i++)
        ny_vector_append_value(&columns[ID].values, (ny_value){.integer = keys.first + i * keys.step});
    ny_vector_append_repeated(&columns[STAMP].values, (ny_value){.integer = f->position.timestamp}, keys.count);
    if (text) ny_vector_append_repeated(&columns[TEXT].values, (ny_value){.bytes = ny_slice_of(text)}, keys.count);
    uint8_t *ops = memset(ny_alloc(keys.count), NY_OP_UPSERT, keys.count);
    ny_row_errors errors = {0};
    ny_status status;
    assert_ok(ny_tablet_apply_batch(f->tablet, f->position, &(ny_batch){0, keys.count, ops, text ? 3 : 2, columns, {0}},
                                    &errors, &(ny_write_counts){0}, &status));
    assert_int_equal(errors.count, 0);
    for (size_t c = 0; c < NY_COUNT(columns); c++) ny_vector_free(&columns[c].values);
    free(ops);
}

static void do_job(ny_tablet_job *job) {
    ny_status status;
    assert_ok(ny_tablet_job_run(job, &status));
    assert_true(ny_tablet_job_finish(job));
}

static void flush(fixture *f) {
    do_job(ny_tablet_begin_flush(f->tablet, ny_slice_of("")));
}

static void merge_all(fixture *f) {
    flush(f);
    for (ny_tablet_job *job; (job = ny_tablet_begin_upkeep(f->tablet, true));) do_job(job);
}

static ny_code open_window(fixture *f, ny_timestamp start, ny_timestamp end, ny_scan **scan, ny_status *status) {
    static const uint32_t ids[] = {ID, NY_CHANGE_TS_ID, NY_CHANGE_OP_ID, STAMP, TEXT};
    ny_predicate window = {.column_id = NY_CHANGE_TS_ID,
                           .lower = {NY_INCLUSIVE, {.integer = start}},
                           .upper = {NY_EXCLUSIVE, {.integer = end}}};
    ny_scan_spec spec = {now(f),           ids, NY_COUNT(ids), &window, 1, .ordered = true, .is_changes = true,
                         .may_pause = true};
    return ny_scan_open(f->tablet, &spec, scan, status);
}

typedef struct {
    uint64_t by_op[NY_CHANGE_DELETE + 1];
    size_t peak_bytes;
    int64_t id, stamp; /* Of the last row. */
} tally;

/* Keys ascend, and each before-image is the after-image that came last. */
static void check_rows(tally *t, const ny_rows *rows, ny_timestamp start) {
    const int64_t *ids = rows->columns[0].values, *times = rows->columns[1].values, *stamps = rows->columns[3].values;
    const int8_t *ops = rows->columns[2].values;
    for (uint32_t i = 0; i < rows->count; i++) {
        bool is_right = ops[i] != NY_CHANGE_BEFORE ? stamps[i] == times[i]
                        : ids[i] == t->id          ? stamps[i] == t->stamp && times[i] > t->stamp
                                                   : stamps[i] < (int64_t)start;
        if (!is_right || ids[i] < t->id) fail_msg("key %lld at %lld", (long long)ids[i], (long long)times[i]);
        t->by_op[ops[i]]++;
        t->id = ids[i];
        t->stamp = stamps[i];
    }
}

/* Returns the most memory that the reader held. */
static size_t expect_window(fixture *f, ny_timestamp start, ny_timestamp end, uint64_t inserts, uint64_t updates) {
    ny_status status;
    ny_scan *scan;
    assert_ok(open_window(f, start, end, &scan, &status));
    ny_scan_reader *reader = ny_scan_reader_open(scan);
    tally t = {.id = -1};
    for (ny_rows rows = {.is_paused = true}; rows.count || rows.is_paused;) {
        assert_ok(ny_scan_reader_next(reader, &rows, &status));
        check_rows(&t, &rows, start);
        size_t bytes = ny_scan_reader_memory_bytes(reader);
        t.peak_bytes = NY_MAX(t.peak_bytes, bytes);
    }
    ny_scan_reader_close(reader);
    ny_scan_close(scan);
    assert_int_equal(t.by_op[NY_CHANGE_INSERT], inserts);
    assert_int_equal(t.by_op[NY_CHANGE_BEFORE], updates);
    assert_int_equal(t.by_op[NY_CHANGE_AFTER], updates);
    assert_int_equal(t.by_op[NY_CHANGE_DELETE], 0);
    return t.peak_bytes;
}

static void check_hot_key(const char *text) {
    enum { ROUNDS = 3, WRITES = 20000 };
    fixture *f = create(ROWSET_BYTES);
    upsert(f, (key_run){0, 1, 3}, "cold");
    flush(f);
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        for (unsigned i = 0; i < WRITES; i++) upsert(f, (key_run){1, 1, 1}, text);
        if (round == 1) merge_all(f);
        if (round == 2) flush(f);
    }
    assert_in_range(expect_window(f, 0, now(f), 3, (uint64_t)ROUNDS * WRITES), 1, READER_BYTES_MAX);
    expect_window(f, WRITES - 5, 2 * WRITES + 10, 0, WRITES + 15);
    destroy(f);
}

static void a_hot_row_is_read_in_bounded_memory(void **state) {
    (void)state;
    check_hot_key(NULL);
}

static void a_key_of_many_rows_is_read_in_bounded_memory(void **state) {
    (void)state;
    check_hot_key("again");
}

static void a_long_cell_is_not_copied_for_a_whole_batch(void **state) {
    (void)state;
    fixture *f = create(ROWSET_BYTES);
    enum { TEXT_BYTES = 50000 };
    char *text = memset(ny_alloc_zeroed(TEXT_BYTES + 1), 'x', TEXT_BYTES);
    upsert(f, (key_run){0, 1, 100}, text);
    for (unsigned i = 0; i < 200; i++) upsert(f, (key_run){7, 1, 1}, NULL);
    assert_in_range(expect_window(f, 0, now(f), 100, 200), 1, READER_BYTES_MAX);
    merge_all(f);
    assert_in_range(expect_window(f, 0, now(f), 100, 200), 1, 2 * READER_BYTES_MAX);
    free(text);
    destroy(f);
}

static void a_backlog_of_many_flushes_is_read_in_bounded_memory(void **state) {
    (void)state;
    enum { FLUSHES = 150, KEYS = 100 };
    fixture *f = create(ROWSET_BYTES);
    for (unsigned i = 0; i < FLUSHES; i++) {
        for (unsigned again = 0; again < 2; again++) upsert(f, (key_run){0, 1, KEYS}, "text");
        flush(f);
    }
    assert_in_range(expect_window(f, 0, now(f), KEYS, (uint64_t)(2 * FLUSHES - 1) * KEYS), 1, READER_BYTES_MAX);
    destroy(f);
}

/* A merge writes the dead rows of one key in the order of its inputs: the smallest, here the newest, first. */
static void merged_history_comes_in_time_order(void **state) {
    (void)state;
    for (size_t rowset_bytes = 32 * NY_KIB; rowset_bytes < 40 * NY_KIB; rowset_bytes += NY_KIB) {
        fixture *f = create(rowset_bytes);
        for (uint32_t i = 0; i < 6; i++) {
            for (unsigned again = 0; again < 2; again++) upsert(f, (key_run){0, 1, 35 - i}, "text");
            flush(f);
        }
        merge_all(f);
        expect_window(f, 0, now(f), 35, 2 * (30 + 31 + 32 + 33 + 34) + 35);
        destroy(f);
    }
}

/* Patches that arrive during a merge are moved one input after another, and so lose their order in time. */
static void patches_that_a_merge_moved_are_found(void **state) {
    (void)state;
    fixture *f = create(ROWSET_BYTES);
    for (int64_t parity = 0; parity < 2; parity++) {
        upsert(f, (key_run){parity, 2, 10}, "text");
        flush(f);
    }
    ny_tablet_job *merge = ny_tablet_begin_upkeep(f->tablet, true);
    ny_timestamp first = now(f);
    for (int64_t i = 0; i < 20; i++) upsert(f, (key_run){i % 4, 1, 1}, NULL);
    do_job(merge);
    for (int64_t i = 0; i < 4; i++) upsert(f, (key_run){i, 1, 1}, NULL);
    for (ny_timestamp start = first; start + 3 <= now(f); start++) expect_window(f, start, start + 3, 0, 3);
    destroy(f);
}

static size_t count_time_indexes(const fixture *f, uint32_t column_id) {
    ny_file_list files = ny_manifest_files(f->tablet->view->manifest);
    size_t count = 0;
    for (size_t i = 0; i < files.count; i++) {
        ny_status status;
        ny_cursor *cursor;
        assert_ok(ny_cursor_open(files.items[i]->segment, ny_stream_id(NY_RECENT_TIMES, column_id), &cursor, &status));
        count += cursor != NULL;
        ny_cursor_close(cursor);
    }
    free((void *)files.items);
    return count;
}

static void scattered_changes_are_found_inside_and_outside_the_time_index(void **state) {
    (void)state;
    enum { WRITES = 100, KEYS = 200 };
    fixture *f = create(ROWSET_BYTES);
    upsert(f, (key_run){0, 1, WRITES * KEYS}, "loaded");
    flush(f);
    assert_int_equal(count_time_indexes(f, NY_BORN_ID), 0);
    ny_timestamp first = now(f);
    for (int64_t i = 0; i < WRITES; i++) upsert(f, (key_run){i, WRITES, KEYS}, i % 2 ? "replaced" : NULL);
    for (unsigned stage = 0; stage < 2; stage++) {
        (stage ? merge_all : flush)(f);
        assert_true(count_time_indexes(f, NY_BORN_ID) && count_time_indexes(f, NY_DIED_ID) &&
                    count_time_indexes(f, STAMP));
        for (ny_timestamp start = first; start + 2 <= now(f); start++)
            expect_window(f, start, start + 2, 0, (uint64_t)2 * KEYS);
    }
    destroy(f);
}

static void a_window_after_the_last_write_is_known_to_be_empty(void **state) {
    (void)state;
    fixture *f = create(ROWSET_BYTES);
    for (unsigned stage = 0; stage < 3; stage++) {
        upsert(f, (key_run){0, 1, 10}, "text");
        upsert(f, (key_run){5, 1, 10}, NULL);
        if (stage) (stage == 1 ? flush : merge_all)(f);
        ny_timestamp start = now(f);
        f->position.timestamp = ++f->position.index;
        ny_tablet_apply_noop(f->tablet, f->position);
        ny_status status;
        ny_scan *scan;
        assert_ok(open_window(f, start, now(f), &scan, &status));
        assert_int_equal(ny_scan_row_bound(scan), 0);
        ny_scan_close(scan);
        expect_window(f, start, now(f), 0, 0);
    }
    destroy(f);
}

static void the_horizon_is_the_oldest_position(void **state) {
    (void)state;
    fixture *f = create(ROWSET_BYTES);
    for (unsigned i = 0; i < 20; i++) upsert(f, (key_run){0, 1, 2}, i % 2 ? NULL : "text");
    for (ny_timestamp horizon = 11; horizon <= 12; horizon++) {
        f->position.index++;
        ny_tablet_apply_horizon(f->tablet, f->position, horizon);
        merge_all(f);
        expect_window(f, horizon, now(f), 0, 2 * (now(f) - horizon));
    }
    ny_status status;
    ny_scan *scan;
    assert_int_equal(open_window(f, 11, now(f), &scan, &status), NY_INVALID_ARGUMENT);
    assert_non_null(strstr(status.message, "history has expired"));
    assert_non_null(strstr(status.message, "from position 11, but the oldest position is 12"));
    destroy(f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hot_row_is_read_in_bounded_memory),
        cmocka_unit_test(a_key_of_many_rows_is_read_in_bounded_memory),
        cmocka_unit_test(a_long_cell_is_not_copied_for_a_whole_batch),
        cmocka_unit_test(a_backlog_of_many_flushes_is_read_in_bounded_memory),
        cmocka_unit_test(merged_history_comes_in_time_order),
        cmocka_unit_test(patches_that_a_merge_moved_are_found),
        cmocka_unit_test(scattered_changes_are_found_inside_and_outside_the_time_index),
        cmocka_unit_test(a_window_after_the_last_write_is_known_to_be_empty),
        cmocka_unit_test(the_horizon_is_the_oldest_position),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
