/* How holds reach the servers of a cluster, and what a master promises about a feed. */
#include "catalog/companion.h"
#include "cluster/rig.h"

static ny_timestamp feed_now(rig *self) {
    ny_status status;
    ny_timestamp now = 0;
    assert_ok(ny_master_feed_now(rig_master(self), &now, &status));
    return now;
}

static void set_hold(rig *self, ny_timestamp position) {
    ny_status status;
    ny_arena arena = {0};
    assert_ok(rig_try_alter(self, "t$changes", ny_hold_step("c", position, NULL, &arena), &status));
    ny_arena_free(&arena);
}

static ny_replica_state state_on(rig *self, int which, const ny_id *tablet_id) {
    ny_replica_report report;
    assert_true(ny_node_describe_replica(self->servers[which].node, tablet_id, &report));
    return report.state;
}

static bool try_to_lead(rig *self, int heir, const ny_id *tablet_id) {
    for (int i = 1; i < self->count; i++) {
        ny_status status;
        ny_slot *slot = NULL;
        assert_ok(ny_node_use_replica(self->servers[i].node, tablet_id, &slot, &status));
        bool leads = ny_replica_leading_term(ny_slot_replica(slot)) != 0;
        if (leads && i != heir &&
            ny_replica_hand_over(ny_slot_replica(slot), &self->servers[heir].id, &status) != NY_OK)
            leads = false;
        ny_slot_release(slot);
        if (leads) return i == heir;
    }
    return false;
}

static ny_timestamp horizon_after_compaction(ny_node *node, const ny_id *tablet_id) {
    ny_status status;
    const ny_table *table = NULL;
    uint32_t tablet = 0;
    ny_tablet_stats stats;
    assert_ok(ny_node_find_tablet(node, ny_slice_of(tablet_id->text), &table, &tablet, &status));
    assert_ok(ny_node_maintain(node, table, true, &status));
    assert_ok(ny_node_tablet_stats(node, table, tablet, &stats, &status));
    ny_table_release(table);
    return stats.horizon;
}

static void a_leader_that_never_heard_of_a_hold_keeps_it(void **state) {
    (void)state;
    enum { MASTER, LATE };
    ny_status status;
    rig *self = rig_of_roles(1, 1, 3);
    rig_create_filled(self, "t", 1, 3);
    ny_id tablet_id = rig_table(self, "t")->tablet_ids[0];
    ny_alter_step no_history = {.kind = NY_SET_PROPERTY, .name = NY_PROPERTY_HISTORY_AGE, .text = "0"};
    assert_ok(rig_try_alter(self, "t", no_history, &status));
    RIG_AWAIT(self, rig_is_settled(self, "t"));

    rig_crash(self, LATE, NY_SIM_LOSE_SOME);
    ny_timestamp position = feed_now(self);
    set_hold(self, position);
    RIG_AWAIT(self, rig_is_settled(self, "t$changes"));
    rig_crash(self, MASTER, NY_SIM_LOSE_SOME);
    rig_insert(self, tablet_id, 2);
    rig_start(self, LATE);
    RIG_AWAIT(self, try_to_lead(self, LATE, &tablet_id));
    rig_run(self, 1000);
    assert_true(horizon_after_compaction(self->servers[LATE].node, &tablet_id) <= position);

    rig_start(self, MASTER);
    RIG_AWAIT(self, rig_is_settled(self, "t") && try_to_lead(self, LATE, &tablet_id));
    assert_int_equal(horizon_after_compaction(self->servers[LATE].node, &tablet_id), position);
    rig_free(self);
}

static void moving_a_hold_forward_logs_nothing_in_tablets_and_delays_no_alter(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_roles(2, 1, 3);
    rig_create_filled(self, "t", 1, 3);
    ny_id tablet_id = rig_table(self, "t")->tablet_ids[0];
    ny_timestamp position = feed_now(self);
    set_hold(self, position);
    assert_false(rig_is_settled(self, "t$changes"));
    assert_ok(rig_try_alter(self, "t", rig_add_column, &status));
    RIG_AWAIT(self, (set_hold(self, ++position), rig_is_settled(self, "t")));
    rig_run(self, 1000);
    uint64_t last_index = state_on(self, 1, &tablet_id).last_index;
    for (int i = 0; i < 10; i++, rig_run(self, 100)) {
        set_hold(self, ++position);
        assert_true(rig_is_settled(self, "t$changes"));
    }
    assert_int_equal(state_on(self, 1, &tablet_id).last_index, last_index);
    rig_free(self);
}

static void a_master_that_is_cut_off_vouches_for_no_time(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_nodes(3, 3);
    ny_timestamp before = feed_now(self), now = 0;
    int leader = rig_find_leader(self);
    for (int i = 0; i < self->count; i++)
        if (i != leader) ny_sim_block_link(self->servers[i].os, self->servers[leader].os, true);
    ny_master *deposed = ny_cluster_master(self->servers[leader].cluster);
    assert_ok(ny_master_check_leader(deposed, &status));
    assert_int_equal(ny_master_feed_now(deposed, &now, &status), NY_ILLEGAL_STATE);
    RIG_AWAIT(self, ny_master_check_leader(deposed, &status) != NY_OK);
    assert_true(feed_now(self) > before);
    rig_free(self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leader_that_never_heard_of_a_hold_keeps_it),
        cmocka_unit_test(moving_a_hold_forward_logs_nothing_in_tablets_and_delays_no_alter),
        cmocka_unit_test(a_master_that_is_cut_off_vouches_for_no_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
