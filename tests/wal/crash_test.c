/* The log under faults at every write and sync. */
#include <inttypes.h>

#include "wal/workload.h"

enum { STEPS = 50 };

static void fail_on_problem(void *context, const char *path, uint64_t size_bytes, const ny_status *problem) {
    (void)path, (void)size_bytes;
    if (problem) fail_msg("seed %" PRIu64 ": %s", ((workload *)context)->seed, problem->message);
}

/* A fault may stop the log from opening, but must never look like damage. */
static void live_once(workload *work, unsigned steps) {
    ny_status status;
    ny_code code = workload_open(work, &status);
    if (code == NY_OK) workload_run(work, steps);
    else if (code != NY_IO_ERROR) fail_msg("seed %" PRIu64 ": %s", work->seed, status.message);
    workload_close(work);
}

static void check_survivors(workload *work) {
    ny_status status;
    ny_wal_options options = test_options(work->sim);
    options.may_be_new = true;
    ny_wal_verify(&options, fail_on_problem, work);
    assert_ok(workload_open(work, &status));
    workload_run(work, 8);
    workload_close(work);
    assert_int_equal(work->failed_writes, 0);
    ny_sim_restart(work->sim, NY_SIM_LOSE_ALL);
    assert_ok(workload_open(work, &status));
}

static uint64_t count_changes(uint64_t seed) {
    workload work;
    workload_init(&work, seed);
    live_once(&work, STEPS);
    live_once(&work, STEPS);
    uint64_t count = ny_sim_change_count(work.sim);
    workload_free(&work);
    return count;
}

static void fault_each_change(void (*arm)(ny_os *, uint64_t), ny_sim_loss loss, unsigned seeds) {
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        uint64_t changes = count_changes(seed);
        assert_true(changes > 30);
        for (uint64_t nth = 1; nth <= changes; nth++) {
            workload work;
            workload_init(&work, seed);
            arm(work.sim, nth);
            live_once(&work, STEPS);
            live_once(&work, STEPS);
            ny_sim_restart(work.sim, loss);
            check_survivors(&work);
            workload_free(&work);
        }
    }
}

static void power_loss_that_drops_unsynced_writes_loses_nothing_acknowledged(void **state) {
    (void)state;
    fault_each_change(ny_sim_cut_power, NY_SIM_LOSE_ALL, test_seeds(3));
}

static void power_loss_that_tears_writes_loses_nothing_acknowledged(void **state) {
    (void)state;
    fault_each_change(ny_sim_cut_power, NY_SIM_LOSE_SOME, test_seeds(8));
}

static void what_is_read_after_a_kill_survives_a_later_power_loss(void **state) {
    (void)state;
    fault_each_change(ny_sim_cut_power, NY_SIM_LOSE_NONE, test_seeds(3));
}

static void an_io_error_loses_nothing_acknowledged(void **state) {
    (void)state;
    fault_each_change(ny_sim_fail_change, NY_SIM_LOSE_SOME, test_seeds(4));
}

static void faults_upon_faults_lose_nothing_acknowledged(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= test_seeds(100); seed++) {
        workload work;
        workload_init(&work, seed);
        ny_random random = ny_random_seeded(~seed);
        for (int life = 0; life < 40; life++) {
            uint64_t nth = 1 + ny_random_below(&random, ny_random_below(&random, 2) ? 8 : 60);
            if (ny_random_below(&random, 4) == 0) ny_sim_fail_change(work.sim, nth);
            else ny_sim_cut_power(work.sim, nth);
            uint64_t room = ny_random_below(&random, 4) == 0 ? ny_random_below(&random, 200000) : UINT32_MAX;
            ny_sim_set_capacity(work.sim, ny_sim_used_bytes(work.sim) + room);
            live_once(&work, STEPS);
            ny_sim_restart(work.sim, (ny_sim_loss)ny_random_below(&random, 3));
        }
        ny_sim_set_capacity(work.sim, UINT32_MAX);
        check_survivors(&work);
        workload_free(&work);
    }
}

static void a_full_disk_refuses_writes_but_never_fails_one(void **state) {
    (void)state;
    unsigned refusals = 0;
    for (uint64_t seed = 1; seed <= test_seeds(30); seed++) {
        workload work;
        ny_status status;
        workload_init(&work, seed);
        ny_sim_set_capacity(work.sim, (400 + seed % 30 * 10) * NY_KIB);
        for (int life = 0; life < 5; life++) {
            assert_ok(workload_open(&work, &status));
            workload_run(&work, 200);
            workload_close(&work);
            assert_int_equal(work.failed_writes, 0);
            assert_int_equal(work.unacknowledged.count, 0);
        }
        refusals += work.refusals;
        workload_free(&work);
    }
    assert_true(refusals > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faults_upon_faults_lose_nothing_acknowledged),
        cmocka_unit_test(power_loss_that_drops_unsynced_writes_loses_nothing_acknowledged),
        cmocka_unit_test(power_loss_that_tears_writes_loses_nothing_acknowledged),
        cmocka_unit_test(what_is_read_after_a_kill_survives_a_later_power_loss),
        cmocka_unit_test(an_io_error_loses_nothing_acknowledged),
        cmocka_unit_test(a_full_disk_refuses_writes_but_never_fails_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
