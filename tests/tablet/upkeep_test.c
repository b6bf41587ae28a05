/* The shape that jobs keep a tablet in, and what that costs. */
#include "base/random.h"
#include "os/simulated.h"
#include "tablet/state.h"
#include "testing.h"

enum { ROWSET_BYTES = 256 << 10, BATCH_ROWS = 1000 };

typedef struct {
    ny_budget budget;
    ny_tablet_env env;
    ny_tablet *tablet;
    ny_log_position position;
    uint64_t rows_rewritten;
} fixture;

/* (id BIGINT, text STRING) */
static fixture *create(bool automatic_id) {
    fixture *f = NY_NEW(fixture);
    f->env = (ny_tablet_env){ny_sim_create(1), ny_cache_create(4 * NY_MIB), &f->budget, ROWSET_BYTES, false};
    const ny_column columns[] = {{.id = 0, .name = "id", .type.kind = NY_INT64},
                                 {.id = 1, .name = "text", .type.kind = NY_STRING, .nullable = true}};
    const ny_column automatic[] = {
        columns[0], {.id = 1, .name = NY_AUTO_INCREMENTING_NAME, .type.kind = NY_INT64, .auto_incrementing = true}};
    const ny_column wider[] = {columns[0], columns[1], {.id = 2, .name = "n", .type.kind = NY_INT8, .nullable = true}};
    const ny_schema *schema;
    ny_status status;
    assert_ok(ny_schema_create(automatic_id ? &(ny_schema){0, 2, 2, automatic} : &(ny_schema){0, 1, 3, wider}, &schema,
                               &status));
    assert_ok(ny_tablet_create(&f->env, "/t", schema, f->position, ny_slice_of("first"), &f->tablet, &status));
    ny_schema_release(schema);
    return f;
}

static void destroy(fixture *f) {
    ny_tablet_close(f->tablet);
    ny_cache_free(f->env.cache);
    ny_sim_free(f->env.os);
    free(f);
}

static size_t apply(fixture *f, ny_op op, ny_batch_column *columns, uint32_t column_count) {
    uint8_t ops[BATCH_ROWS];
    memset(ops, (int)op, sizeof ops);
    f->position.timestamp = ++f->position.index;
    ny_row_errors errors = {0};
    ny_status status;
    assert_ok(ny_tablet_apply_batch(f->tablet, f->position,
                                    &(ny_batch){0, columns[0].values.count, ops, column_count, columns, {0}}, &errors,
                                    &(ny_write_counts){0}, &status));
    for (uint32_t c = 0; c < column_count; c++) ny_vector_free(&columns[c].values);
    free(errors.items);
    return errors.count;
}

/* Keys from `first`, or random ones. */
static void write_rows(fixture *f, ny_op op, int64_t first, ny_random *random, uint32_t count, size_t text_size) {
    ny_batch_column columns[] = {{.id = 0, .values.physical = NY_I64}, {.id = 1, .values.physical = NY_BYTES}};
    uint8_t *text = ny_alloc_zeroed(text_size);
    for (uint32_t i = 0; i < count; i++) {
        ny_vector_append_value(&columns[0].values,
                               (ny_value){.integer = random ? (int64_t)ny_random_next(random) : first + i});
        if (op != NY_OP_DELETE) ny_vector_append_value(&columns[1].values, (ny_value){.bytes = {text, text_size}});
    }
    free(text);
    assert_int_equal(apply(f, op, columns, op == NY_OP_DELETE ? 1 : 2), 0);
}

static void do_job(fixture *f, ny_tablet_job *job) {
    ny_status status;
    uint32_t first_new = f->tablet->view->manifest->next_rowset_id;
    assert_ok(ny_tablet_job_run(job, &status));
    assert_true(ny_tablet_job_finish(job));
    const ny_manifest *manifest = f->tablet->view->manifest;
    for (size_t i = 0; i < manifest->rowsets.count; i++)
        if (manifest->rowsets.items[i]->facts.id >= first_new)
            f->rows_rewritten += manifest->rowsets.items[i]->facts.row_count;
}

static void flush_and_tend(fixture *f) {
    do_job(f, ny_tablet_begin_flush(f->tablet, ny_slice_of("flushed")));
    for (ny_tablet_job *job; (job = ny_tablet_begin_upkeep(f->tablet, false));) do_job(f, job);
}

static size_t file_count(const fixture *f) {
    ny_file_list files = ny_manifest_files(f->tablet->view->manifest);
    free((void *)files.items);
    return files.count;
}

static void random_keys_stay_in_few_runs_for_few_rewrites(void **state) {
    (void)state;
    fixture *f = create(false);
    ny_random random = ny_random_seeded(1);
    for (unsigned flush = 0; flush < 150; flush++) {
        for (unsigned batch = 0; batch < 4; batch++) write_rows(f, NY_OP_INSERT, 0, &random, BATCH_ROWS, 4);
        flush_and_tend(f);
        assert_in_range(ny_tablet_get_stats(f->tablet).overlap, 1, 8);
    }
    assert_in_range(f->rows_rewritten, 600000, 6 * 600000);
    destroy(f);
}

static void a_load_in_key_order_is_written_once(void **state) {
    (void)state;
    fixture *f = create(false);
    for (int64_t batch = 0; batch < 80; batch++) {
        write_rows(f, NY_OP_INSERT, batch * BATCH_ROWS, NULL, BATCH_ROWS, 4);
        assert_null(f->tablet->view->parts.items[0].memtable->slots);
        if (batch % 4 == 3) flush_and_tend(f);
    }
    assert_int_equal(f->rows_rewritten, 80 * BATCH_ROWS);
    assert_int_equal(ny_tablet_get_stats(f->tablet).overlap, 1);
    destroy(f);
}

static void tiny_flushes_leave_few_files(void **state) {
    (void)state;
    fixture *f = create(false);
    for (int64_t key = 0; key < 200; key++) {
        write_rows(f, NY_OP_INSERT, key, NULL, 1, 4);
        write_rows(f, NY_OP_UPDATE, key / 2, NULL, 1, 5);
        flush_and_tend(f);
        assert_in_range(file_count(f), 1, 12);
    }
    destroy(f);
}

static void strings_that_grow_split_their_rowset(void **state) {
    (void)state;
    fixture *f = create(false);
    write_rows(f, NY_OP_INSERT, 0, NULL, BATCH_ROWS, 1);
    flush_and_tend(f);
    write_rows(f, NY_OP_UPDATE, 100, NULL, 100, 40 * NY_KIB);
    flush_and_tend(f);
    const ny_manifest *manifest = f->tablet->view->manifest;
    assert_in_range(manifest->rowsets.count, 10, 20);
    for (size_t i = 0; i < manifest->rowsets.count; i++)
        assert_in_range(manifest->rowsets.items[i]->facts.decoded_bytes, 1, 2 * ROWSET_BYTES);
    destroy(f);
}

static void add_column_with_long_default(fixture *f) {
    static const uint8_t text[60000];
    const ny_schema *old = ny_tablet_schema(f->tablet), *schema;
    ny_column columns[] = {old->columns[0], old->columns[1], old->columns[2], old->columns[1]};
    columns[3].id = 3;
    columns[3].name = "long";
    columns[3].has_read_default = true;
    columns[3].read_default = (ny_value){.bytes = {text, sizeof text}};
    ny_status status;
    assert_ok(ny_schema_create(&(ny_schema){0, 1, 4, columns}, &schema, &status));
    f->position.index++;
    ny_tablet_apply_schema(f->tablet, f->position, schema);
    ny_schema_release(schema);
    ny_schema_release(old);
}

static void a_long_default_is_not_spelled_out_for_every_row(void **state) {
    (void)state;
    fixture *f = create(false);
    for (int64_t batch = 0; batch < 4; batch++) {
        if (batch) flush_and_tend(f);
        write_rows(f, NY_OP_INSERT, batch * 200, NULL, 200, 1);
    }
    add_column_with_long_default(f);
    flush_and_tend(f);
    assert_int_equal(ny_tablet_get_stats(f->tablet).rowset_count, 1);

    for (int ordered = 0; ordered < 2; ordered++) {
        ny_scan_spec spec = {.snapshot = 100, .column_ids = (uint32_t[]){3}, .column_count = 1, .ordered = ordered};
        ny_scan *scan;
        ny_rows rows;
        ny_status status;
        assert_ok(ny_scan_open(f->tablet, &spec, &scan, &status));
        ny_scan_reader *reader = ny_scan_reader_open(scan);
        uint32_t count = 0;
        do {
            assert_ok(ny_scan_reader_next(reader, &rows, &status));
            assert_in_range(ny_vector_size_bytes(&rows.columns[0]), 0, 9 * NY_MIB);
            count += rows.count;
        } while (rows.count);
        assert_int_equal(count, 800);
        ny_scan_reader_close(reader);
        ny_scan_close(scan);
    }
    destroy(f);

    f = create(false);
    write_rows(f, NY_OP_INSERT, 0, NULL, BATCH_ROWS, 1);
    add_column_with_long_default(f);
    ny_batch_column patch[] = {{.id = 0, .values.physical = NY_I64}, {.id = 3, .values.physical = NY_BYTES}};
    ny_vector_append_value(&patch[0].values, (ny_value){.integer = 7});
    ny_vector_append_value(&patch[1].values, (ny_value){.bytes = ny_slice_of("short")});
    assert_int_equal(apply(f, NY_OP_UPDATE, patch, 2), 0);
    flush_and_tend(f);
    assert_in_range(f->tablet->view->manifest->rowsets.items[0]->facts.decoded_bytes, 1, ROWSET_BYTES);
    destroy(f);
}

static void the_byte_cap_gives_up_the_oldest_history(void **state) {
    (void)state;
    fixture *f = create(false);
    for (unsigned round = 0; round < 4; round++) {
        write_rows(f, NY_OP_INSERT, 0, NULL, BATCH_ROWS, 4);
        write_rows(f, NY_OP_DELETE, 0, NULL, BATCH_ROWS, 0);
        flush_and_tend(f);
    }
    ny_tablet_stats stats = ny_tablet_get_stats(f->tablet);
    assert_int_equal(stats.oldest_history, 2);
    assert_int_equal(stats.history_bytes, stats.disk_bytes);
    assert_int_equal(ny_tablet_horizon_for_cap(f->tablet, stats.history_bytes), 0);
    ny_timestamp horizon = ny_tablet_horizon_for_cap(f->tablet, stats.history_bytes * 5 / 8);
    assert_int_equal(horizon, 5);
    f->position.index++;
    ny_tablet_apply_horizon(f->tablet, f->position, horizon);
    flush_and_tend(f);
    assert_int_equal(file_count(f), 2);
    destroy(f);
}

static void splits_follow_the_data(void **state) {
    (void)state;
    fixture *f = create(false);
    for (int64_t batch = 0; batch < 40; batch++) {
        write_rows(f, NY_OP_INSERT, batch * BATCH_ROWS, NULL, BATCH_ROWS, 4);
        if (batch % 4 == 3) flush_and_tend(f);
    }
    uint64_t disk_bytes = ny_tablet_get_stats(f->tablet).disk_bytes;
    const uint8_t middle[] = {0x80, 0, 0, 0, 0, 0, 20000 >> 8, 20000 & 0xff};
    ny_slice start = {middle, sizeof middle};
    ny_key_splits splits;
    ny_status status;
    assert_ok(ny_tablet_split(f->tablet, start, (ny_slice){0}, disk_bytes / 11, NULL, 0, &splits, &status));
    assert_int_equal(splits.cuts.count, 4);
    assert_int_equal(splits.sizes.count, 5);
    for (uint32_t i = 0; i < splits.cuts.count; i++) {
        assert_true(
            ny_slice_compare(ny_vector_bytes(&splits.cuts, i), i ? ny_vector_bytes(&splits.cuts, i - 1) : start) > 0);
        assert_in_range(splits.sizes.items[i], disk_bytes / 11, disk_bytes / 8);
    }
    ny_key_splits_free(&splits);
    destroy(f);
}

static size_t write_with_id(fixture *f, ny_op op, int64_t automatic_id) {
    ny_batch_column columns[] = {{.id = 0, .values.physical = NY_I64}, {.id = 1, .values.physical = NY_I64}};
    ny_vector_append_value(&columns[0].values, (ny_value){.integer = 7});
    if (op != NY_OP_INSERT) ny_vector_append_value(&columns[1].values, (ny_value){.integer = automatic_id});
    return apply(f, op, columns, op == NY_OP_INSERT ? 1 : 2);
}

static void automatic_ids_follow_upserts_and_survive_a_restart(void **state) {
    (void)state;
    fixture *f = create(true);
    assert_int_equal(
        write_with_id(f, NY_OP_INSERT, 0) + write_with_id(f, NY_OP_INSERT, 0) + write_with_id(f, NY_OP_UPSERT, 9), 0);
    flush_and_tend(f);
    ny_tablet_close(f->tablet);
    ny_status status;
    assert_ok(ny_tablet_open(&f->env, "/t", &f->tablet, &status));
    assert_true(ny_slice_equal(ny_tablet_owner_state(f->tablet), ny_slice_of("flushed")));
    assert_int_equal(write_with_id(f, NY_OP_INSERT, 0), 0);
    for (int64_t id = 0; id < 12; id++)
        assert_int_equal(write_with_id(f, NY_OP_DELETE, id), id != 1 && id != 2 && id != 9 && id != 10);
    assert_int_equal(write_with_id(f, NY_OP_UPSERT, INT64_MAX), 0);
    assert_int_equal(write_with_id(f, NY_OP_INSERT, 0), 1);
    destroy(f);
}

/* Returns how many were refused. */
static size_t insert_every(fixture *f, int64_t first, int64_t step, uint32_t count) {
    ny_batch_column keys = {.id = 0, .values.physical = NY_I64};
    for (uint32_t i = 0; i < count; i++) ny_vector_append_value(&keys.values, (ny_value){.integer = first + step * i});
    return apply(f, NY_OP_INSERT, &keys, 1);
}

static size_t read_by_key(fixture *f, int64_t key) {
    ny_bound bound = {NY_INCLUSIVE, {.integer = key}};
    ny_predicate is_key = {.column_id = 0, .kind = NY_IN_RANGE, .lower = bound, .upper = bound};
    ny_scan_spec spec = {.snapshot = f->position.timestamp + 1, .predicates = &is_key, .predicate_count = 1};
    ny_status status;
    ny_scan *scan;
    assert_ok(ny_scan_open(f->tablet, &spec, &scan, &status));
    ny_scan_reader *reader = ny_scan_reader_open(scan);
    size_t count = 0;
    for (ny_rows rows = {.count = 1}; rows.count; count += rows.count)
        assert_ok(ny_scan_reader_next(reader, &rows, &status));
    ny_scan_reader_close(reader);
    ny_scan_close(scan);
    return count;
}

static void a_filter_is_read_only_when_that_pays(void **state) {
    (void)state;
    enum { ROW_COUNT = 200 * BATCH_ROWS, FILTER_BYTES = ROW_COUNT * 10 / 8 };
    fixture *f = create(false);
    for (int64_t row = 0; row < ROW_COUNT; row += BATCH_ROWS)
        assert_int_equal(insert_every(f, 2 * row, 2, BATCH_ROWS), 0);
    do_job(f, ny_tablet_begin_flush(f->tablet, ny_slice_of("flushed")));
    for (int64_t start = 0; start < 100000; start += 50000) {
        ny_cache_set_limit(f->env.cache, 0);
        assert_int_equal(ny_cache_used_bytes(f->env.cache), 0);
        ny_cache_set_limit(f->env.cache, 4 * NY_MIB);

        write_rows(f, NY_OP_DELETE, start + 2, NULL, 1, 0);
        for (int64_t key = 0; key < 6; key++) assert_int_equal(read_by_key(f, start + key), key == 0 || key == 4);
        assert_int_equal(insert_every(f, start, 1, 20), 9);
        assert_in_range(ny_cache_used_bytes(f->env.cache), 1, FILTER_BYTES - 1);

        assert_int_equal(insert_every(f, start + 20, 1, BATCH_ROWS), BATCH_ROWS / 2);
        assert_in_range(ny_cache_used_bytes(f->env.cache), FILTER_BYTES, 2 * FILTER_BYTES);
        for (int64_t key = 2000; key < 2006; key++) assert_int_equal(read_by_key(f, start + key), key % 2 == 0);
    }
    destroy(f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_keys_stay_in_few_runs_for_few_rewrites),
        cmocka_unit_test(a_load_in_key_order_is_written_once),
        cmocka_unit_test(tiny_flushes_leave_few_files),
        cmocka_unit_test(strings_that_grow_split_their_rowset),
        cmocka_unit_test(a_long_default_is_not_spelled_out_for_every_row),
        cmocka_unit_test(the_byte_cap_gives_up_the_oldest_history),
        cmocka_unit_test(a_filter_is_read_only_when_that_pays),
        cmocka_unit_test(splits_follow_the_data),
        cmocka_unit_test(automatic_ids_follow_upserts_and_survive_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
