/* The real and the simulated files behave alike, and the simulator's faults do what they promise. */
#include <errno.h>
#include <unistd.h>

#include "os/device.h"
#include "os/file.h"
#include "os/simulated.h"
#include "testing.h"

static ny_file *create(ny_os *os, const char *path, const char *text) {
    ny_status status;
    ny_file *file = NULL;
    assert_ok(ny_file_open(os, path, NY_FILE_CREATE, &file, &status));
    assert_ok(ny_file_write(file, 0, ny_slice_of(text), &status));
    return file;
}

static bool holds(ny_os *os, const char *path, const char *text) {
    ny_status status;
    ny_buffer contents = {0};
    bool same = ny_path_read_all(os, path, NY_MIB, &contents, &status) == NY_OK &&
                ny_slice_equal(ny_buffer_slice(&contents), ny_slice_of(text));
    ny_buffer_free(&contents);
    return same;
}

static void check_contents(ny_os *os) {
    ny_status status;
    ny_file *file = create(os, "data", "abc");
    ny_slice parts[1000];
    for (size_t i = 0; i < NY_COUNT(parts); i++) parts[i] = ny_slice_of(i % 2 ? "xy" : "");
    assert_ok(ny_file_write_parts(file, 5, parts, NY_COUNT(parts), &status));
    assert_ok(ny_file_resize(file, 1007, &status));
    char bytes[8];
    assert_ok(ny_file_read(file, 0, bytes, 7, &status));
    assert_memory_equal(bytes, "abc\0\0xy", 7);
    assert_ok(ny_file_read(file, 1003, bytes, 4, &status));
    assert_memory_equal(bytes, "xy\0\0", 4);
    assert_int_equal(ny_file_read(file, 1003, bytes, 5, &status), NY_CORRUPTION);
    assert_int_equal(ny_file_read(file, UINT64_MAX - 2, bytes, 5, &status), NY_CORRUPTION);
    assert_ok(ny_file_resize(file, 2, &status));
    assert_true(holds(os, "data", "ab"));
    ny_buffer contents = {0};
    assert_int_equal(ny_path_read_all(os, "data", 1, &contents, &status), NY_CORRUPTION);
    assert_ok(ny_path_remove(os, "data", &status));
    assert_ok(ny_file_read(file, 0, bytes, 2, &status)); /* An open file outlives its name. */
    ny_file_close(file);
    assert_int_equal(ny_file_open(os, "data", NY_FILE_UPDATE, &file, &status), NY_NOT_FOUND);
    assert_string_equal(status.message, "cannot open data: No such file or directory");
}

static void check_names(ny_os *os) {
    ny_status status;
    assert_ok(ny_dir_create(os, "d", &status));
    assert_ok(ny_dir_create(os, "d", &status));
    assert_int_equal(ny_dir_create(os, "e/f", &status), NY_NOT_FOUND);
    ny_file_close(create(os, "d/b", "old"));
    ny_file_close(create(os, "d/a", "a"));
    ny_file_close(create(os, "c", "new"));
    assert_int_equal(ny_dir_create(os, "c", &status), NY_IO_ERROR);
    assert_ok(ny_path_rename(os, "c", "d/b", &status));
    assert_true(holds(os, "d/../d//b", "new"));
    ny_names names = {0};
    assert_ok(ny_dir_list(os, "d", &names, &status));
    assert_true(names.count == 2 && strcmp(names.items[0], "a") == 0 && strcmp(names.items[1], "b") == 0);
    ny_names_free(&names);
    assert_int_equal(ny_path_remove(os, "d", &status), NY_IO_ERROR);
    assert_int_equal(status.posix_code, ENOTEMPTY);
    assert_ok(ny_dir_clear(os, ".", &status));
    assert_int_equal(ny_dir_list(os, "d", &names, &status), NY_NOT_FOUND);
}

static void real_files_keep_the_contract(void **state) {
    (void)state;
    char path[] = "/tmp/nyala-file-XXXXXX";
    assert_true(mkdtemp(path) && chdir(path) == 0);
    check_contents(ny_os_real());
    check_names(ny_os_real());
    assert_true(chdir("/") == 0 && rmdir(path) == 0);
}

static void simulated_files_keep_the_contract(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    check_contents(sim);
    check_names(sim);
    ny_sim_free(sim);
}

static void power_loss_keeps_only_synced_contents_and_names(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    ny_status status;
    ny_file *kept = create(sim, "/kept", "one");
    assert_ok(ny_file_sync(kept, &status));
    assert_ok(ny_dir_sync(sim, "/", &status));
    assert_ok(ny_file_write(kept, 0, ny_slice_of("two"), &status));
    ny_file *nameless = create(sim, "/nameless", "x");
    assert_ok(ny_file_sync(nameless, &status));
    assert_ok(ny_path_rename(sim, "/kept", "/moved", &status));
    ny_sim_cut_power(sim, 1);
    assert_int_equal(ny_file_sync(kept, &status), NY_IO_ERROR);
    assert_false(holds(sim, "/moved", "two"));
    ny_file_close(kept);
    ny_file_close(nameless);
    ny_sim_restart(sim, NY_SIM_LOSE_NONE);
    assert_true(holds(sim, "/moved", "two") && holds(sim, "/nameless", "x"));
    ny_sim_restart(sim, NY_SIM_LOSE_ALL);
    assert_true(holds(sim, "/kept", "one") && !holds(sim, "/nameless", "x") && !holds(sim, "/moved", "one"));
    ny_sim_free(sim);
}

static void power_loss_tears_by_sector(void **state) {
    (void)state;
    unsigned outcomes = 0;
    for (uint64_t seed = 1; seed <= 100; seed++) {
        ny_os *sim = ny_sim_create(seed);
        ny_status status;
        uint8_t bytes[1024];
        memset(bytes, 1, sizeof bytes);
        ny_file *file = create(sim, "/file", "");
        assert_ok(ny_file_resize(file, sizeof bytes, &status));
        assert_ok(ny_file_sync(file, &status));
        assert_ok(ny_file_write(file, 0, (ny_slice){bytes, sizeof bytes}, &status));
        ny_sim_restart(sim, NY_SIM_LOSE_SOME);
        assert_ok(ny_file_read(file, 0, bytes, sizeof bytes, &status));
        assert_true(bytes[0] == bytes[511] && bytes[512] == bytes[1023]);
        outcomes |= 1U << (bytes[0] + 2 * bytes[512]);
        ny_file_close(file);
        ny_sim_free(sim);
    }
    assert_int_equal(outcomes, 15);
}

static void a_sync_after_a_failed_one_saves_nothing(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    ny_status status;
    ny_file *file = create(sim, "/file", "text");
    assert_ok(ny_dir_sync(sim, "/", &status));
    ny_sim_fail_change(sim, 1);
    assert_int_equal(ny_file_sync(file, &status), NY_IO_ERROR);
    assert_ok(ny_file_sync(file, &status));
    ny_file_close(file);
    assert_true(holds(sim, "/file", "text"));
    ny_sim_restart(sim, NY_SIM_LOSE_ALL);
    assert_false(holds(sim, "/file", "text"));
    ny_sim_free(sim);
}

static void a_full_disk_allows_overwrites_and_frees_removed_files_on_close(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    ny_status status;
    ny_sim_set_capacity(sim, 4096);
    ny_file *file = create(sim, "/file", "text");
    assert_ok(ny_file_write(file, 4095, ny_slice_of("x"), &status));
    assert_int_equal(ny_file_write(file, 4096, ny_slice_of("x"), &status), NY_IO_ERROR);
    assert_int_equal(status.posix_code, ENOSPC);
    assert_ok(ny_path_remove(sim, "/file", &status));
    assert_int_equal(ny_sim_used_bytes(sim), 4096);
    ny_file_close(file);
    uint64_t free_bytes = 0;
    assert_ok(ny_dir_free_bytes(sim, "/", &free_bytes, &status));
    assert_int_equal(free_bytes, 4096);
    ny_sim_free(sim);
}

static void a_replaced_file_is_old_or_new_after_any_power_loss(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 200; seed++) {
        ny_os *sim = ny_sim_create(seed);
        ny_status status;
        bool in_doubt = false;
        assert_ok(ny_dir_replace_file(sim, "/", "file", ny_slice_of("old"), &in_doubt, &status));
        ny_sim_cut_power(sim, 1 + seed % 7);
        bool replaced = ny_dir_replace_file(sim, "/", "file", ny_slice_of("newer"), &in_doubt, &status) == NY_OK;
        ny_sim_restart(sim, NY_SIM_LOSE_SOME);
        assert_true(holds(sim, "/file", replaced ? "newer" : "old") || (in_doubt && holds(sim, "/file", "newer")));
        ny_sim_free(sim);
    }
}

static void direct_writes_are_seen_through_a_warm_cache(void **state) {
    (void)state;
    char path[] = "/tmp/nyala-direct-XXXXXX", blocks[8192], found[sizeof blocks];
    assert_int_equal(close(mkstemp(path)), 0);
    ny_status status;
    ny_file *cached = create(ny_os_real(), path, "old"), *direct = ny_file_open_direct(ny_os_real(), path);
    ny_file *written = direct ? direct : cached; /* Not every file system has them. */
    for (size_t round = 0; round < 4; round++) {
        for (size_t i = 0; i < sizeof blocks; i++) blocks[i] = (char)(i % 101 + round);
        uint64_t offset = round == 2; /* Alignment that is refused only ends the direct writes. */
        ny_slice parts[] = {{(uint8_t *)blocks, 5}, {0}, {(uint8_t *)blocks + 5, sizeof blocks - 5}};
        assert_ok(ny_file_write_parts(written, offset, parts, NY_COUNT(parts), &status));
        assert_ok(ny_file_read(cached, offset, found, sizeof found, &status));
        assert_memory_equal(found, blocks, sizeof blocks);
    }
    ny_file_close(direct);
    ny_file_close(cached);
    assert_ok(ny_path_remove(ny_os_real(), path, &status));
    assert_null(ny_file_open_direct(ny_os_real(), path));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_files_keep_the_contract),
        cmocka_unit_test(direct_writes_are_seen_through_a_warm_cache),
        cmocka_unit_test(simulated_files_keep_the_contract),
        cmocka_unit_test(power_loss_keeps_only_synced_contents_and_names),
        cmocka_unit_test(power_loss_tears_by_sector),
        cmocka_unit_test(a_sync_after_a_failed_one_saves_nothing),
        cmocka_unit_test(a_full_disk_allows_overwrites_and_frees_removed_files_on_close),
        cmocka_unit_test(a_replaced_file_is_old_or_new_after_any_power_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
