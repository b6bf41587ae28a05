/* Snapshot reads while another program has taken the last byte of every disk. */
#include "node/internal.h"
#include "rig.h"

enum { READS = 60, CLOCK_STEP_MICROS = 60000000 };

static void fill(rig *self, int which) {
    ny_sim_set_capacity(self->servers[which].os, ny_sim_used_bytes(self->servers[which].os));
}

static void make_room(rig *self) {
    for (int i = 0; i < SERVER_COUNT; i++) ny_sim_set_capacity(self->servers[i].os, UINT64_MAX);
}

/* More than the logs could hold. Returns the last snapshot. */
static ny_timestamp read_often(rig *self, const ny_table *table, int server_count, uint64_t row_count) {
    ny_timestamp snapshot = 0;
    for (int i = 0; i < READS; i++) {
        rig_run(self, 1500);
        snapshot = ny_node_now(self->servers[i % server_count].node);
        assert_int_equal(rig_count(self, i % server_count, table, snapshot), row_count);
    }
    return snapshot;
}

static void restart_all_in_the_past(rig *self) {
    for (int i = 0; i < SERVER_COUNT; i++) rig_crash(self, i, NY_SIM_LOSE_ALL);
    for (int i = 0; i < SERVER_COUNT; i++) ny_sim_jump_wall_clock(self->servers[i].os, -CLOCK_STEP_MICROS);
    for (int i = 0; i < SERVER_COUNT; i++) rig_start(self, i);
}

static void snapshots_served_on_full_disks_outlive_crashes_and_clocks_that_go_back(void **state) {
    (void)state;
    for (unsigned seed = 0; seed < test_seeds(4); seed++) {
        int count = seed % 2 ? 1 : SERVER_COUNT;
        rig *self = rig_create(seed);
        const ny_table *table = rig_found(self, "t", (uint32_t)count);
        rig_write(self, table, 0, 5, 1);
        for (int i = 0; i < SERVER_COUNT; i++) fill(self, i);
        (void)read_often(self, table, count, 5);
        restart_all_in_the_past(self);
        (void)rig_leader(self, table);
        ny_timestamp snapshot = read_often(self, table, count, 5);
        make_room(self);
        restart_all_in_the_past(self);
        rig_write(self, table, 5, 1, 1);
        for (int i = 0; i < count; i++) assert_int_equal(rig_count(self, i, table, snapshot), 5);
        ny_table_release(table);
        rig_free(self);
    }
}

/* The others could elect a leader that stamps a write below the snapshot. */
static void a_leader_that_is_cut_off_serves_no_new_snapshot(void **state) {
    (void)state;
    rig *self = rig_create(1);
    const ny_table *table = rig_found(self, "t", SERVER_COUNT);
    rig_write(self, table, 0, 5, 1);
    for (int i = 0; i < SERVER_COUNT; i++) fill(self, i);
    (void)read_often(self, table, SERVER_COUNT, 5);
    int leader = rig_leader(self, table);
    rig_isolate(self, leader, true);
    ny_timestamp snapshot = ny_node_now(self->servers[leader].node) + ny_timestamp_from_micros(5000000);
    ny_status status;
    ny_scanner *scanner = NULL;
    assert_int_equal(rig_open_scanner(self, leader, table, snapshot, 0, &scanner, &status), NY_SERVICE_UNAVAILABLE);
    ny_table_release(table);
    rig_free(self);
}

static void flip_a_bit(rig *self, uint64_t offset) {
    ny_status status;
    ny_file *file = NULL;
    uint8_t byte = 0;
    assert_ok(ny_file_open(self->servers[0].os, DIRECTORY "/clock", NY_FILE_UPDATE, &file, &status));
    assert_ok(ny_file_read(file, offset, &byte, 1, &status));
    byte ^= 1;
    assert_ok(ny_file_write(file, offset, (ny_slice){&byte, 1}, &status));
    ny_file_close(file);
}

static void the_clock_file_survives_damage_to_one_copy_and_names_damage_to_both(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_create(1);
    ny_timestamp bound = ny_node_now(self->servers[0].node) + ny_timestamp_from_micros(CLOCK_STEP_MICROS);
    assert_ok(ny_clock_file_raise(self->servers[0].node, bound, &status));
    rig_stop(self, 0);
    flip_a_bit(self, 10);
    rig_start(self, 0);
    assert_true(ny_node_now(self->servers[0].node) > bound);
    rig_stop(self, 0);
    flip_a_bit(self, 4096 + 10);
    assert_int_equal(rig_try_start(self, 0, &status), NY_CORRUPTION);
    assert_non_null(strstr(status.message, DIRECTORY "/clock"));
    rig_free(self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(snapshots_served_on_full_disks_outlive_crashes_and_clocks_that_go_back),
        cmocka_unit_test(a_leader_that_is_cut_off_serves_no_new_snapshot),
        cmocka_unit_test(the_clock_file_survives_damage_to_one_copy_and_names_damage_to_both),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
