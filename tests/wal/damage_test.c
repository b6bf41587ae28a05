/* Damage is an error that names the file, unless it touches nothing that is needed. */
#include "wal/format.h"
#include "wal/workload.h"

/* A closed log of several segments. Returns their paths. */
static ny_names make_log(workload *work, uint64_t seed) {
    ny_status status;
    ny_names paths = {0};
    workload_init(work, seed);
    while (paths.count < 3) {
        assert_ok(workload_open(work, &status));
        workload_run(work, 30);
        workload_close(work);
        ny_names names = {0};
        ny_names_free(&paths);
        assert_ok(ny_dir_list(work->sim, "/", &names, &status));
        for (size_t i = 0; i < names.count; i++)
            if (strstr(names.items[i], ".log")) NY_PUSH(paths, ny_format("/%s", names.items[i]));
        ny_names_free(&names);
    }
    return paths;
}

static void note_problem(void *context, const char *path, uint64_t size_bytes, const ny_status *problem) {
    (void)size_bytes;
    if (problem) ny_put_format(context, "%s\n", path);
}

static void expect_damage(workload *work, const char *path, const char *words) {
    ny_status status;
    ny_wal *wal = NULL;
    ny_wal_options options = test_options(work->sim);
    uint64_t changes = ny_sim_change_count(work->sim);
    assert_int_equal(ny_wal_open(&options, &wal, &status), NY_CORRUPTION);
    if (!strstr(status.message, path) || !strstr(status.message, words)) fail_msg("%s: %s", path, status.message);
    ny_buffer reported = {0};
    ny_wal_verify(&options, note_problem, &reported);
    assert_non_null(strstr(ny_buffer_text(&reported), path));
    ny_buffer_free(&reported);
    assert_int_equal(ny_sim_change_count(work->sim), changes);
}

static ny_buffer read_file(workload *work, const char *path) {
    ny_status status;
    ny_buffer contents = {0};
    assert_ok(ny_path_read_all(work->sim, path, SIZE_MAX, &contents, &status));
    return contents;
}

static void write_file(workload *work, const char *path, ny_slice contents) {
    ny_status status;
    bool in_doubt = false;
    assert_ok(ny_dir_replace_file(work->sim, "/", path, contents, &in_doubt, &status));
}

static size_t used_bytes(const ny_buffer *file) {
    const ny_frame_header *start = (const ny_frame_header *)file->data;
    size_t at = 0;
    while (at < file->size) {
        const ny_frame_header *header = (const ny_frame_header *)(file->data + at);
        if (!ny_frame_header_is_signed(header, at) || header->generation != start->generation) break;
        at += header->frame_bytes;
    }
    return at;
}

static void rot_in_any_frame_but_the_closing_one_is_reported(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= test_seeds(3); seed++) {
        workload work;
        ny_status status;
        ny_names paths = make_log(&work, seed);
        size_t closing = 0;
        for (size_t i = 0; i < paths.count; i++) {
            ny_buffer file = read_file(&work, paths.items[i]);
            closing = used_bytes(&file) - NY_WAL_BLOCK_BYTES;
            size_t end = i + 1 < paths.count ? closing + NY_WAL_BLOCK_BYTES : closing;
            for (size_t at = 0; at < end; at += 1 + ny_random_below(&work.random, at % 4096 < 200 ? 60 : 1500)) {
                ny_sim_flip_byte(work.sim, paths.items[i], at);
                expect_damage(&work, paths.items[i], "damaged");
                ny_sim_flip_byte(work.sim, paths.items[i], at);
            }
            ny_buffer_free(&file);
        }
        ny_sim_flip_byte(work.sim, paths.items[paths.count - 1], closing + 20);
        assert_ok(workload_open(&work, &status));
        ny_names_free(&paths);
        workload_free(&work);
    }
}

static void a_missing_or_shortened_file_is_reported(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= test_seeds(3); seed++) {
        workload work;
        ny_status status;
        ny_names paths = make_log(&work, seed);
        for (size_t i = 0; i < paths.count; i++) {
            ny_buffer file = read_file(&work, paths.items[i]);
            assert_ok(ny_path_remove(work.sim, paths.items[i], &status));
            expect_damage(&work, paths.items[i], "missing");
            for (size_t size = 0; size < used_bytes(&file); size += 2048) {
                write_file(&work, paths.items[i], (ny_slice){file.data, size});
                expect_damage(&work, paths.items[i], "damaged");
            }
            write_file(&work, paths.items[i], ny_buffer_slice(&file));
            ny_buffer_free(&file);
        }
        assert_ok(workload_open(&work, &status));
        workload_close(&work);
        assert_ok(ny_dir_clear(work.sim, "/", &status));
        expect_damage(&work, "/", "missing");
        ny_names_free(&paths);
        workload_free(&work);
    }
}

static void a_file_of_another_database_or_a_newer_format_is_refused(void **state) {
    (void)state;
    workload work;
    ny_status status;
    ny_names paths = make_log(&work, 1);
    ny_buffer file = read_file(&work, paths.items[0]);
    ny_frame_header *start = (ny_frame_header *)file.data;
    start->uuid.bytes[3]++;
    ny_frame_header_sign(start, 0);
    write_file(&work, paths.items[0], ny_buffer_slice(&file));
    expect_damage(&work, paths.items[0], "another database");
    start->version++;
    ny_frame_header_sign(start, 0);
    write_file(&work, paths.items[0], ny_buffer_slice(&file));
    assert_int_equal(workload_open(&work, &status), NY_NOT_SUPPORTED);
    ny_buffer_free(&file);
    ny_names_free(&paths);
    workload_free(&work);
}

static void a_read_error_is_never_taken_for_the_end_of_the_log(void **state) {
    (void)state;
    workload work;
    ny_status status;
    ny_names paths = make_log(&work, 1);
    ny_wal_options options = test_options(work.sim);
    uint64_t nth = 0, changes = ny_sim_change_count(work.sim);
    do ny_sim_fail_read(work.sim, ++nth);
    while (ny_wal_open(&options, &work.wal, &status) == NY_IO_ERROR);
    assert_true(work.wal && nth > paths.count);
    assert_int_equal(ny_sim_change_count(work.sim), changes);
    ny_sim_fail_read(work.sim, 0);
    workload_close(&work);
    assert_ok(workload_open(&work, &status));
    ny_names_free(&paths);
    workload_free(&work);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rot_in_any_frame_but_the_closing_one_is_reported),
        cmocka_unit_test(a_missing_or_shortened_file_is_reported),
        cmocka_unit_test(a_file_of_another_database_or_a_newer_format_is_refused),
        cmocka_unit_test(a_read_error_is_never_taken_for_the_end_of_the_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
