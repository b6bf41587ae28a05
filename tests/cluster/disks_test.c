/* Clusters whose servers have several disks each, on the simulation of simulation_test.c and under all its checks. */
#include "simulation/disks.h"
#include "simulation/model.h"
#include "simulation/seeds.h"
#include "testing.h"

/* Any one of the three roots may go, and leave both a log and a place for tablets. */
static void start_cluster(world *self) {
    bool overlaps = chance(self, 50);
    self->layout = (ny_disk_layout){
        .metadata = "/data", .wal_list = overlaps ? "/a,/b,/c" : "/a,/b", .data_list = overlaps ? "/a,/b,/c" : "/b,/c"};
    self->scrub_bytes_per_sec = pick_scale(self, 2 * NY_MIB, 16 * NY_MIB);
    self->reserve_bytes = chance(self, 50) ? 0 : (int64_t)pick_scale(self, 16 * NY_KIB, NY_MIB);
    self->preemption_odds = chance(self, 50) ? 0 : (uint32_t)pick_scale(self, 16, 512);
    self->has_separate_masters = self->seed % 2 == 0;
    for (int i = 0; self->has_separate_masters && i < 3; i++) server_add(self, NY_ROLE_MASTER, 0);
    for (uint32_t left = 3 + pick(self, 2); left > 0; left--)
        server_add(self, self->has_separate_masters ? NY_ROLE_TABLET_SERVER : NY_ROLE_BOTH, 0);
    disks_await_whole(self);
    (void)definer_create(self, 3, 3);
    for (int i = 0; i < 3; i++) clients_start(self, writer_run);
    for (int i = 0; i < 2; i++) clients_start(self, reader_run);
    world_sleep(self, 2 * SECOND);
}

static void suffer(world *self, world_script *const *faults, uint32_t fault_count) {
    start_cluster(self);
    for (int round = 0; round < 3; round++) {
        disks_await_whole(self);
        faults[pick(self, fault_count)](self);
    }
    world_settle(self);
}

static void lose_roots(world *self) {
    suffer(self, (world_script *[]){disks_break, disks_vanish}, 2);
}

static void rot(world *self) {
    suffer(self, (world_script *[]){disks_rot_files, disks_rot_files, disks_rot_log}, 3);
}

static void fill(world *self) {
    suffer(self, (world_script *[]){disks_fill}, 1);
}

static void suffer_all(world *self) {
    world_script *const faults[] = {disks_break,   disks_vanish, disks_rot_files,
                                    disks_rot_log, disks_fill,   disks_slow_down};
    suffer(self, faults, NY_COUNT(faults));
}

/* Partitions, clock jumps, an operator's orders and single errors, with the scrub at work on several roots. */
static void suffer_any(world *self) {
    self->call_loss_percent = pick(self, 8);
    self->replica_count_min = 3;
    start_cluster(self);
    faults_run(self, 15 * SECOND);
    world_settle(self);
}

static void expect_replacements(run_result sums) {
    if (!getenv("NYALA_SEEDS") && (sums.counts[TALLY_FAILED_REPLICAS] == 0 || sums.counts[TALLY_COPIES] == 0))
        fail_msg("no replica failed and was replaced");
}

static void lost_roots_are_replaced_and_never_trusted_again(void **state) {
    (void)state;
    expect_replacements(run_seeds(__func__, lose_roots, test_seeds(16), false));
}

static void rot_is_never_served_and_heals(void **state) {
    (void)state;
    expect_replacements(run_seeds(__func__, rot, test_seeds(16), false));
}

static void full_disks_give_a_reason_and_fail_nothing(void **state) {
    (void)state;
    assert_int_equal(run_seeds(__func__, fill, test_seeds(12), false).counts[TALLY_FAILED_REPLICAS], 0);
}

static void several_roots_survive_all_other_faults(void **state) {
    (void)state;
    run_seeds(__func__, suffer_any, test_seeds(16), false);
}

static void mixed_faults_repeat_bit_for_bit(void **state) {
    (void)state;
    run_seeds(__func__, suffer_all, test_seeds(4), true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lost_roots_are_replaced_and_never_trusted_again),
        cmocka_unit_test(rot_is_never_served_and_heals),
        cmocka_unit_test(full_disks_give_a_reason_and_fail_nothing),
        cmocka_unit_test(several_roots_survive_all_other_faults),
        cmocka_unit_test(mixed_faults_repeat_bit_for_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
