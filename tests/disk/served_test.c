#include "disk/served.h"

#include "os/simulated.h"
#include "testing.h"

static const ny_address master = {"127.0.0.9", 7051};

static int64_t announce_and_die(ny_os *sim) {
    ny_status status;
    int64_t seqno = 0;
    ny_file *held = NULL;
    assert_int_equal(ny_served_announce(sim, "/", &master, &seqno, &held, &status), NY_OK);
    ny_file_close(held);
    ny_sim_restart(sim, NY_SIM_LOSE_ALL);
    return seqno;
}

static void the_sequence_number_rises_whatever_the_clock_does(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    int64_t first = announce_and_die(sim);
    ny_sim_jump_wall_clock(sim, -INT64_C(3600000000));
    int64_t second = announce_and_die(sim);
    assert_true(second > first);

    ny_sim_jump_wall_clock(sim, INT64_C(7200000000));
    ny_sim_flip_byte(sim, "/server", 9);
    assert_true(announce_and_die(sim) > second);
    ny_sim_free(sim);
}

static void only_a_living_master_is_found(void **state) {
    (void)state;
    ny_os *os = ny_os_real();
    ny_status status;
    char directory[] = "/tmp/nyala-served-XXXXXX";
    assert_non_null(mkdtemp(directory));
    ny_address found;
    assert_false(ny_served_find_master(os, directory, &found));

    int64_t seqno = 0;
    ny_file *held = NULL;
    assert_int_equal(ny_served_announce(os, directory, &master, &seqno, &held, &status), NY_OK);
    assert_true(ny_served_find_master(os, directory, &found));
    assert_string_equal(ny_address_format(&found).text, "127.0.0.9:7051");
    ny_file_close(held);
    assert_false(ny_served_find_master(os, directory, &found));

    assert_int_equal(ny_served_announce(os, directory, &(ny_address){0}, &seqno, &held, &status), NY_OK);
    assert_false(ny_served_find_master(os, directory, &found));
    ny_file_close(held);
    assert_int_equal(ny_dir_clear(os, directory, &status), NY_OK);
    assert_int_equal(ny_path_remove(os, directory, &status), NY_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sequence_number_rises_whatever_the_clock_does),
        cmocka_unit_test(only_a_living_master_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
