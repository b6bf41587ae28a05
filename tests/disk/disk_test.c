#include <unistd.h>

#include "disk/disk.h"
#include "os/simulated.h"
#include "testing.h"

static void put_file(ny_os *os, const char *directory, const char *name) {
    ny_status status;
    bool in_doubt = false;
    assert_ok(ny_dir_create(os, directory, &status));
    assert_ok(ny_dir_replace_file(os, directory, name, ny_slice_of("text"), &in_doubt, &status));
}

static size_t count_files(ny_os *os, const char *directory) {
    ny_status status;
    ny_names names = {0};
    assert_ok(ny_dir_list(os, directory, &names, &status));
    size_t count = names.count;
    ny_names_free(&names);
    return count;
}

static void expect_refusal(ny_os *os, const char *path, ny_disk_mode mode, ny_code code, const char *words) {
    ny_status status;
    ny_disk *disk = NULL;
    assert_int_equal(ny_disk_open(os, path, mode, &disk, &status), code);
    if (disk || !strstr(status.message, words)) fail_msg("%s", status.message);
}

static ny_uuid visit(ny_os *os, const char *path, ny_disk_mode mode) {
    ny_status status;
    ny_disk *disk = NULL;
    assert_ok(ny_disk_open(os, path, mode, &disk, &status));
    ny_uuid uuid = ny_disk_uuid(disk);
    assert_ok(ny_dir_sync(os, ny_disk_log_path(disk), &status));
    assert_ok(ny_dir_sync(os, ny_disk_tablets_path(disk), &status));
    ny_disk_close(disk);
    return uuid;
}

static void creation_cut_short_at_any_point_is_finished_later(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= test_seeds(30); seed++) {
        bool was_cut = true;
        for (uint64_t nth = 1; was_cut; nth++) {
            ny_os *sim = ny_sim_create(seed);
            ny_status status;
            ny_disk *disk = NULL;
            ny_sim_cut_power(sim, nth);
            ny_code code = ny_disk_open(sim, "/db/", NY_DISK_CREATE, &disk, &status);
            ny_disk_close(disk);
            was_cut = ny_sim_power_is_cut(sim);
            ny_sim_restart(sim, (ny_sim_loss)(seed % 3));
            ny_uuid first = visit(sim, "/db", code == NY_OK ? NY_DISK_OPEN : NY_DISK_CREATE);
            ny_sim_restart(sim, NY_SIM_LOSE_ALL);
            ny_uuid second = visit(sim, "/db", NY_DISK_OPEN);
            assert_memory_equal(first.bytes, second.bytes, sizeof first);
            ny_sim_free(sim);
        }
    }
}

static void other_folders_are_refused_and_left_alone(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    put_file(sim, "/notes", "todo.txt");
    put_file(sim, "/people", "identity");
    put_file(sim, "/work", "log");
    uint64_t changes = ny_sim_change_count(sim);
    expect_refusal(sim, "/notes", NY_DISK_CREATE, NY_INVALID_ARGUMENT, "/notes is not a Nyala database");
    expect_refusal(sim, "/people", NY_DISK_CREATE, NY_INVALID_ARGUMENT, "not a Nyala database");
    expect_refusal(sim, "/work", NY_DISK_OPEN, NY_INVALID_ARGUMENT, "not a Nyala database");
    expect_refusal(sim, "/notes/todo.txt", NY_DISK_CREATE, NY_INVALID_ARGUMENT, "not a directory");
    expect_refusal(sim, "/absent", NY_DISK_OPEN, NY_NOT_FOUND, "no database at /absent");
    expect_refusal(sim, "", NY_DISK_CREATE, NY_INVALID_ARGUMENT, "empty");
    assert_int_equal(ny_sim_change_count(sim), changes);
    ny_sim_free(sim);
}

static void a_damaged_or_lost_instance_is_reported(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    ny_status status;
    (void)visit(sim, "/a/b/db", NY_DISK_CREATE);
    for (uint64_t at = 0; at < 49; at++) {
        ny_sim_flip_byte(sim, "/a/b/db/instance", at);
        expect_refusal(sim, "/a/b/db", NY_DISK_CREATE, NY_CORRUPTION, "/a/b/db/instance");
        ny_sim_flip_byte(sim, "/a/b/db/instance", at);
    }
    put_file(sim, "/a/b/db/wals", "data");
    assert_ok(ny_path_remove(sim, "/a/b/db/instance", &status));
    expect_refusal(sim, "/a/b/db", NY_DISK_CREATE, NY_CORRUPTION, "instance is missing");
    ny_sim_free(sim);
}

static void opening_needs_no_space_and_empties_temp(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    (void)visit(sim, "/db", NY_DISK_CREATE);
    put_file(sim, "/db/temp/query", "spill");
    ny_sim_set_capacity(sim, 0);
    (void)visit(sim, "/db", NY_DISK_INSPECT);
    assert_int_equal(count_files(sim, "/db/temp"), 1);
    (void)visit(sim, "/db", NY_DISK_OPEN);
    assert_int_equal(count_files(sim, "/db/temp"), 0);
    expect_refusal(sim, "/other", NY_DISK_CREATE, NY_IO_ERROR, "the disk is full");
    ny_sim_free(sim);
}

static void a_second_opener_is_told_who_holds_the_directory(void **state) {
    (void)state;
    char path[] = "/tmp/nyala-disk-XXXXXX";
    assert_non_null(mkdtemp(path));
    ny_os *os = ny_os_real();
    ny_status status;
    ny_disk *disk = NULL;
    assert_ok(ny_disk_open(os, path, NY_DISK_CREATE, &disk, &status));
    put_file(os, ny_disk_temp_path(disk), "spill");
    char *words = ny_format("(pid %d)", getpid());
    expect_refusal(os, path, NY_DISK_CREATE, NY_ILLEGAL_STATE, words);
    expect_refusal(os, path, NY_DISK_INSPECT, NY_ILLEGAL_STATE, words); /* The first refusal did not drop the lock. */
    assert_int_equal(count_files(os, ny_disk_temp_path(disk)), 1);
    free(words);
    ny_disk_close(disk);
    (void)visit(os, path, NY_DISK_OPEN);
    assert_ok(ny_dir_clear(os, path, &status));
    assert_ok(ny_path_remove(os, path, &status));
}

static void emptying_temp_follows_no_link(void **state) {
    (void)state;
    char path[] = "/tmp/nyala-disk-XXXXXX";
    assert_true(mkdtemp(path) && chdir(path) == 0);
    ny_os *os = ny_os_real();
    ny_status status;
    put_file(os, "elsewhere", "precious");
    (void)visit(os, "db", NY_DISK_CREATE);
    assert_int_equal(symlink("../../elsewhere", "db/temp/link"), 0);
    (void)visit(os, "db", NY_DISK_OPEN);
    assert_true(rmdir("db/temp") == 0 && symlink("../elsewhere", "db/temp") == 0);
    (void)visit(os, "db", NY_DISK_OPEN);
    assert_int_equal(count_files(os, "db/temp"), 0);
    assert_int_equal(count_files(os, "elsewhere"), 1);
    assert_ok(ny_dir_clear(os, path, &status));
    assert_true(chdir("/") == 0 && rmdir(path) == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(creation_cut_short_at_any_point_is_finished_later),
        cmocka_unit_test(other_folders_are_refused_and_left_alone),
        cmocka_unit_test(a_damaged_or_lost_instance_is_reported),
        cmocka_unit_test(opening_needs_no_space_and_empties_temp),
        cmocka_unit_test(a_second_opener_is_told_who_holds_the_directory),
        cmocka_unit_test(emptying_temp_follows_no_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
