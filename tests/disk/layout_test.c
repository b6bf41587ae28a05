/* Several roots: which directory is which, what is refused, and what merely fails. */
#include "base/envelope.h"
#include "disk/disk.h"
#include "os/simulated.h"
#include "testing.h"

#define LAYOUT(...) (&(ny_disk_layout){__VA_ARGS__})
#define USUAL LAYOUT(.metadata = "/m", .wal_list = "/a,/b", .data_list = "/b,/c")

static ny_disk *open_disk(ny_os *os, const ny_disk_layout *layout) {
    ny_status status;
    ny_disk *disk = NULL;
    assert_ok(ny_disk_open_layout(os, layout, NY_DISK_CREATE, &disk, &status));
    ny_disk_record(disk);
    return disk;
}

static ny_os *with_usual_roots(void) {
    ny_os *sim = ny_sim_create(1);
    ny_disk_close(open_disk(sim, USUAL));
    return sim;
}

static ny_root *root_at(const ny_disk *disk, const char *path) {
    for (size_t i = 0; i < ny_disk_root_count(disk); i++)
        if (strcmp(ny_root_path(ny_disk_root(disk, i)), path) == 0) return ny_disk_root(disk, i);
    fail_msg("no root is at %s", path);
    return NULL;
}

/* Each root's path, what it takes, and whether it has failed. */
static void expect_roots(ny_os *os, const ny_disk_layout *layout, const char *wanted) {
    ny_disk *disk = open_disk(os, layout);
    ny_buffer found = {0};
    for (size_t i = 0; i < ny_disk_root_count(disk); i++) {
        const ny_root *root = ny_disk_root(disk, i);
        ny_put_format(&found, "%s%s:%s%s%s", i ? " " : "", ny_root_path(root),
                      ny_root_takes(root, NY_ROOT_WAL) ? "W" : "", ny_root_takes(root, NY_ROOT_DATA) ? "D" : "",
                      ny_root_get_state(root) == NY_ROOT_FAILED ? "!" : "");
    }
    assert_string_equal(ny_buffer_text(&found), wanted);
    ny_buffer_free(&found);
    ny_disk_close(disk);
}

static void expect_refusal(ny_os *os, const ny_disk_layout *layout, const char *words) {
    ny_status status;
    ny_disk *disk = NULL;
    uint64_t changes = ny_sim_change_count(os);
    assert_int_not_equal(ny_disk_open_layout(os, layout, NY_DISK_CREATE, &disk, &status), NY_OK);
    if (!strstr(status.message, words)) fail_msg("%s", status.message);
    assert_int_equal(ny_sim_change_count(os), changes);
}

static void move(ny_os *os, const char *from, const char *to) {
    ny_status status;
    assert_ok(ny_path_rename(os, from, to, &status));
}

static void put_file(ny_os *os, const char *directory, const char *name, ny_slice contents) {
    ny_status status;
    bool in_doubt = false;
    assert_ok(ny_dir_create(os, directory, &status));
    assert_ok(ny_dir_replace_file(os, directory, name, contents, &in_doubt, &status));
}

static void copy_file(ny_os *os, const char *from, const char *directory, const char *name) {
    ny_status status;
    ny_buffer contents = {0};
    assert_ok(ny_path_read_all(os, from, NY_MIB, &contents, &status));
    put_file(os, directory, name, ny_buffer_slice(&contents));
    ny_buffer_free(&contents);
}

static void defaults_are_kudus_and_a_directory_remembers(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    expect_roots(sim, LAYOUT(.wal_list = "/a,/b/"), "/a:WD /b:WD");
    expect_roots(sim, LAYOUT(.wal_list = "/b,/a"), "/a:WD /b:WD");
    expect_roots(sim, LAYOUT(.directory = "/db", .wal_list = "/x,/y"), "/db:D /x:W /y:W");
    expect_roots(sim, LAYOUT(.directory = "/db"), "/db:D /x:W /y:W");
    expect_roots(sim, LAYOUT(.directory = "/db", .data_list = "/y,/z"), "/db: /y:WD /z:D /x:W");
    ny_sim_free(sim);
}

static void roots_may_change_places(void **state) {
    (void)state;
    ny_os *sim = with_usual_roots();
    ny_disk *disk = open_disk(sim, USUAL);
    ny_uuid server = ny_disk_uuid(disk), a = ny_root_uuid(root_at(disk, "/a"));
    ny_disk_close(disk);
    move(sim, "/a", "/aside");
    move(sim, "/c", "/a");
    move(sim, "/aside", "/c");
    move(sim, "/m", "/n");
    expect_roots(sim, LAYOUT(.metadata = "/n", .wal_list = "/b,/c", .data_list = "/a,/b"), "/n: /b:WD /c:W /a:D");
    disk = open_disk(sim, LAYOUT(.directory = "/n"));
    assert_true(ny_uuid_equal(ny_disk_uuid(disk), server));
    assert_ptr_equal(ny_disk_find_root(disk, a), root_at(disk, "/c"));
    ny_disk_close(disk);
    ny_sim_free(sim);
}

static void an_absent_root_fails_and_is_never_made_anew(void **state) {
    (void)state;
    ny_status status;
    ny_os *sim = with_usual_roots();
    move(sim, "/a", "/away");
    expect_roots(sim, USUAL, "/m: /a:W! /b:WD /c:D");
    assert_ok(ny_dir_create(sim, "/a", &status)); /* A mount point without its disk. */
    expect_roots(sim, USUAL, "/m: /a:W! /b:WD /c:D");
    assert_ok(ny_path_remove(sim, "/a", &status));
    move(sim, "/away", "/a");
    expect_roots(sim, USUAL, "/m: /a:W /b:WD /c:D");

    move(sim, "/b/wals", "/away");
    ny_sim_flip_byte(sim, "/c/instance", 9);
    expect_roots(sim, USUAL, "/m: /a:W /b:WD! /c:D!");
    move(sim, "/away", "/b/wals");
    ny_sim_flip_byte(sim, "/c/instance", 9);
    expect_roots(sim, LAYOUT(.metadata = "/m", .wal_list = "/b", .data_list = "/b,/c,/no/such"),
                 "/m: /b:WD /c:D /no/such:D! /a:!");
    expect_roots(sim, USUAL, "/m: /a:W /b:WD /c:D");
    ny_sim_free(sim);
}

static void wrong_lists_are_refused_with_nothing_changed(void **state) {
    (void)state;
    ny_os *sim = with_usual_roots();
    ny_disk_close(open_disk(sim, LAYOUT(.wal_list = "/other,/theirs")));
    put_file(sim, "/notes", "todo", ny_slice_of("text"));
    put_file(sim, "/kudu", "instance", ny_slice_of("kuducntr and more"));
    copy_file(sim, "/a/instance", "/twin", "instance");
    expect_refusal(sim, LAYOUT(.metadata = "/m", .wal_list = "/new,/a,/a/"), "/a is listed twice");
    expect_refusal(sim, LAYOUT(.metadata = "/m", .wal_list = "/new,/a,/twin"), "a copy of the other");
    expect_refusal(sim, LAYOUT(.metadata = "/m", .wal_list = "/new,/theirs"), "/theirs belongs to server");
    expect_refusal(sim, LAYOUT(.metadata = "/m", .wal_list = "/new,/other"), "/other belongs to server");
    expect_refusal(sim, LAYOUT(.metadata = "/m", .wal_list = "/new,/notes"), "/notes is not a Nyala");
    expect_refusal(sim, LAYOUT(.metadata = "/m", .wal_list = "/new,/kudu"), "Kudu's files");
    expect_refusal(sim, LAYOUT(.wal_list = "/new,/notes"), "/notes is not a Nyala");
    expect_refusal(sim, LAYOUT(.wal_list = ","), "names none");
    expect_refusal(sim, LAYOUT(.metadata = "/new", .wal_list = "/a,/b"), "metadata is not in /new");
    expect_refusal(sim, LAYOUT(.wal_list = "/new,/a"), "metadata is not in /new");
    expect_refusal(sim, LAYOUT(.metadata = "/new", .wal_list = "/other"), "is in /other, not in /new");
    expect_refusal(sim, LAYOUT(.directory = "/a"), "/a is a directory of server");
    ny_sim_flip_byte(sim, "/m/roots", 20);
    expect_refusal(sim, USUAL, "/m/roots");
    ny_sim_free(sim);
}

static void a_copy_of_the_metadata_leaves_the_originals_roots_alone(void **state) {
    (void)state;
    ny_status status;
    ny_os *sim = with_usual_roots();
    copy_file(sim, "/m/instance", "/backup", "instance");
    copy_file(sim, "/m/roots", "/backup", "roots");
    copy_file(sim, "/m/nyala.lock", "/backup", "nyala.lock");
    assert_ok(ny_dir_create(sim, "/backup/wals", &status));
    assert_ok(ny_dir_create(sim, "/backup/tablets", &status));
    assert_ok(ny_dir_create(sim, "/backup/temp", &status));
    expect_refusal(sim, LAYOUT(.directory = "/backup"), "/backup is a copy of /m");
    ny_sim_free(sim);
}

static void an_old_directory_keeps_its_metadata_and_gains_the_others(void **state) {
    (void)state;
    ny_status status;
    ny_os *sim = ny_sim_create(1);
    ny_buffer identity = {0};
    ny_envelope_begin(&identity, "NYID", 1);
    ny_put_text(&identity, "sixteen bytes ok");
    ny_envelope_end(&identity);
    put_file(sim, "/old", "identity", ny_buffer_slice(&identity));
    ny_buffer_free(&identity);
    static const char *const folders[] = {"/old/log", "/old/tablets", "/unused", "/data"};
    for (size_t i = 0; i < NY_COUNT(folders); i++) assert_ok(ny_dir_create(sim, folders[i], &status));
    const ny_disk_layout *layout = LAYOUT(.metadata = "/unused", .wal_list = "/old", .data_list = "/data");
    expect_roots(sim, layout, "/old:W /data:D");
    ny_disk *disk = open_disk(sim, layout);
    assert_string_equal(ny_disk_log_path(disk), "/old/log");
    assert_memory_equal(ny_disk_uuid(disk).bytes, "sixteen bytes ok", sizeof(ny_uuid));
    ny_disk_close(disk);
    ny_sim_free(sim);
}

static bool cut_a_start_short(ny_os *sim, uint64_t nth, ny_sim_loss loss) {
    ny_status status;
    ny_disk *disk = NULL;
    ny_sim_cut_power(sim, nth);
    if (ny_disk_open_layout(sim, USUAL, NY_DISK_CREATE, &disk, &status) == NY_OK) ny_disk_record(disk);
    ny_disk_close(disk);
    bool was_cut = ny_sim_power_is_cut(sim);
    ny_sim_restart(sim, loss);
    return was_cut;
}

static void formatting_cut_short_at_any_point_is_finished_later(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= test_seeds(12); seed++) {
        bool was_cut = true;
        for (uint64_t nth = 1; was_cut; nth++) {
            ny_os *sim = ny_sim_create(seed);
            was_cut = cut_a_start_short(sim, nth, (ny_sim_loss)(seed % 3));
            expect_roots(sim, USUAL, "/m: /a:W /b:WD /c:D");
            ny_sim_restart(sim, NY_SIM_LOSE_ALL);
            expect_roots(sim, LAYOUT(.directory = "/m"), "/m: /a:W /b:WD /c:D");
            ny_sim_free(sim);
        }
    }
}

/* All else in a root may be the same as in its copy. */
static void save(ny_os *os, const char *root) {
    char *path = ny_format("%s/generation", root);
    copy_file(os, path, "/saved", "generation");
    free(path);
}

static void swap_with_saved(ny_os *os, const char *root) {
    char *path = ny_format("%s/generation", root);
    move(os, path, "/aside");
    move(os, "/saved/generation", path);
    move(os, "/aside", "/saved/generation");
    free(path);
}

static void an_older_copy_of_a_root_fails(void **state) {
    (void)state;
    ny_os *sim = with_usual_roots();
    save(sim, "/a");
    ny_sim_jump_wall_clock(sim, -INT64_C(3600000000));
    ny_disk *disk = open_disk(sim, USUAL);
    ny_sim_cut_power(sim, 0);
    ny_disk_close(disk);
    ny_sim_restart(sim, NY_SIM_LOSE_NONE);
    swap_with_saved(sim, "/a");
    for (int start = 0; start < 3; start++) expect_roots(sim, USUAL, "/m: /a:W! /b:WD /c:D");
    swap_with_saved(sim, "/a");

    disk = open_disk(sim, USUAL);
    save(sim, "/c");
    ny_disk_close(disk);
    swap_with_saved(sim, "/c");
    expect_roots(sim, USUAL, "/m: /a:W /b:WD /c:D!");
    ny_sim_free(sim);
}

static void older_metadata_stops_the_start(void **state) {
    (void)state;
    ny_status status;
    ny_os *sim = with_usual_roots();
    save(sim, "/m");
    ny_sim_set_capacity(sim, ny_sim_used_bytes(sim));
    expect_roots(sim, USUAL, "/m: /a:W /b:WD /c:D");
    swap_with_saved(sim, "/m");
    expect_refusal(sim, LAYOUT(.metadata = "/m", .wal_list = "/new,/a,/b"), "metadata in /m is an older copy");
    /* As it was before it had other roots. */
    assert_ok(ny_path_remove(sim, "/m/generation", &status));
    assert_ok(ny_path_remove(sim, "/m/roots", &status));
    expect_refusal(sim, USUAL, "metadata in /m is an older copy");
    ny_sim_free(sim);
}

static void roots_without_generations_open_and_gain_them_when_there_is_room(void **state) {
    (void)state;
    ny_status status;
    ny_os *sim = with_usual_roots();
    static const char *const files[] = {"/m/generation", "/a/generation", "/b/generation", "/c/generation"};
    for (size_t i = 0; i < NY_COUNT(files); i++) assert_ok(ny_path_remove(sim, files[i], &status));
    uint64_t used_bytes = ny_sim_used_bytes(sim);
    for (uint64_t room_bytes = 0; room_bytes <= 64 * NY_KIB; room_bytes += 4 * NY_KIB) {
        ny_sim_set_capacity(sim, used_bytes + room_bytes);
        expect_roots(sim, USUAL, "/m: /a:W /b:WD /c:D");
    }
    assert_ok(ny_path_remove(sim, "/c/generation", &status));
    expect_roots(sim, USUAL, "/m: /a:W /b:WD /c:D!");
    ny_sim_free(sim);
}

static void one_damaged_copy_of_a_generation_is_mended(void **state) {
    (void)state;
    ny_os *sim = with_usual_roots();
    for (uint64_t copy = 0; copy < 2; copy++) {
        ny_sim_flip_byte(sim, "/a/generation", copy * 4096 + 9);
        ny_sim_flip_byte(sim, "/m/generation", copy * 3 * 4096 + 9);
        expect_roots(sim, USUAL, "/m: /a:W /b:WD /c:D");
    }
    for (uint64_t copy = 0; copy < 2; copy++) ny_sim_flip_byte(sim, "/a/generation", copy * 4096 + 9);
    expect_roots(sim, USUAL, "/m: /a:W! /b:WD /c:D");
    ny_sim_free(sim);
}

static void two_crashes_at_any_points_outdate_no_root(void **state) {
    (void)state;
    bool was_cut = true;
    for (uint64_t first = 1; was_cut; first++) {
        for (uint64_t second = 1; second <= 36; second++) {
            ny_os *sim = ny_sim_create(first * 100 + second);
            ny_disk_close(open_disk(sim, USUAL));
            was_cut = cut_a_start_short(sim, first, (ny_sim_loss)((first + second) % 3));
            (void)cut_a_start_short(sim, second, NY_SIM_LOSE_SOME);
            move(sim, "/a", "/away");
            expect_roots(sim, USUAL, "/m: /a:W! /b:WD /c:D");
            move(sim, "/away", "/a");
            expect_roots(sim, USUAL, "/m: /a:W /b:WD /c:D");
            ny_sim_free(sim);
        }
    }
}

static void a_directory_that_is_its_only_root_is_not_written(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    expect_roots(sim, LAYOUT(.directory = "/db"), "/db:WD");
    uint64_t changes = ny_sim_change_count(sim);
    expect_roots(sim, LAYOUT(.directory = "/db"), "/db:WD");
    assert_int_equal(ny_sim_change_count(sim), changes);
    ny_sim_free(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_kudus_and_a_directory_remembers),
        cmocka_unit_test(roots_may_change_places),
        cmocka_unit_test(an_absent_root_fails_and_is_never_made_anew),
        cmocka_unit_test(wrong_lists_are_refused_with_nothing_changed),
        cmocka_unit_test(a_copy_of_the_metadata_leaves_the_originals_roots_alone),
        cmocka_unit_test(an_old_directory_keeps_its_metadata_and_gains_the_others),
        cmocka_unit_test(formatting_cut_short_at_any_point_is_finished_later),
        cmocka_unit_test(an_older_copy_of_a_root_fails),
        cmocka_unit_test(older_metadata_stops_the_start),
        cmocka_unit_test(roots_without_generations_open_and_gain_them_when_there_is_room),
        cmocka_unit_test(one_damaged_copy_of_a_generation_is_mended),
        cmocka_unit_test(two_crashes_at_any_points_outdate_no_root),
        cmocka_unit_test(a_directory_that_is_its_only_root_is_not_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
