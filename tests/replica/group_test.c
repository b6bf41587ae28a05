/* One group, steered into the corners that a random run seldom reaches. */
#include "rig.h"
#include "testing.h"

static void write_rows(rig *group, const rig_server *server, int64_t first, int64_t count) {
    for (int64_t key = first; key < first + count; key++) assert_int_equal(rig_write_row(group, server, key), NY_OK);
}

static void assert_all_have(rig *group, uint64_t rows) {
    rig_run(group, 2 * (uint64_t)RIG_ELECTION_MS);
    for (size_t i = 0; i < RIG_SERVERS; i++)
        if (group->servers[i].replica) assert_int_equal(rig_rows(&group->servers[i]), rows);
}

static ny_code change(const rig_server *leader, ny_member_step_kind kind, const rig_server *other) {
    ny_status status;
    ny_member_step step = {.kind = kind, .server_id = other->env.server_id};
    return ny_replica_change_members(leader->replica, 0, &step, 1, NULL, &status);
}

static void the_first_founder_leads_and_followers_refuse_writes(void **state) {
    (void)state;
    rig *group = rig_create(1, 3);
    assert_ptr_equal(rig_leader(group), &group->servers[0]);
    assert_int_equal(rig_write_row(group, &group->servers[1], 0), NY_ILLEGAL_STATE);
    write_rows(group, &group->servers[0], 0, 20);
    assert_all_have(group, 20);
    for (size_t i = 0; i < RIG_SERVERS; i++)
        assert_int_equal(rig_state(&group->servers[0]).health[i], NY_MEMBER_HEALTHY);
    assert_int_equal(rig_state(&group->servers[2]).term, 2);
    rig_free(group);
}

static void an_idle_group_sends_nothing_and_syncs_nothing(void **state) {
    (void)state;
    rig *group = rig_create(2, 3);
    uint64_t packets[2], syncs = 0;
    write_rows(group, &group->servers[0], 0, 3);
    for (size_t round = 0; round < NY_COUNT(packets); round++) {
        rig_run(group, 1000);
        syncs = ny_sim_sync_count(group->servers[1].os);
        packets[round] = ny_sim_network_totals(group->network).packet_bytes;
        rig_run(group, 10000);
        packets[round] = ny_sim_network_totals(group->network).packet_bytes - packets[round];
        assert_int_equal(ny_sim_sync_count(group->servers[1].os), syncs);
        /* A replica that has stopped sends nothing, but its server still pings. */
        for (size_t i = RIG_SERVERS; i-- > 0;) ny_replica_stop(group->servers[i].replica);
    }
    assert_in_range(packets[0], 1, packets[1] + packets[1] / 20);
    rig_free(group);
}

static void a_killed_leader_is_replaced_long_before_the_time_out(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < test_seeds(20); seed++) {
        rig *group = rig_create(seed, 3);
        write_rows(group, &group->servers[0], 0, 5);
        rig_run(group, seed % 2 * 2000); /* Quiet, or not. */
        rig_crash(&group->servers[0]);
        rig_run(group, RIG_ELECTION_MS / 5);
        assert_non_null(rig_leader(group));
        write_rows(group, rig_leader(group), 5, 5);
        rig_restart(group, &group->servers[0]);
        assert_all_have(group, 10);
        assert_int_equal(rig_state(&group->servers[0]).term, 3);
        rig_free(group);
    }
}

static void a_leader_that_is_cut_off_fails_its_writes_and_loses_them(void **state) {
    (void)state;
    rig *group = rig_create(3, 3);
    rig_server *old = &group->servers[0];
    write_rows(group, old, 0, 5);
    rig_isolate(group, old, true);
    assert_int_equal(rig_write_row(group, old, 100), NY_ILLEGAL_STATE);
    rig_run(group, RIG_ELECTION_MS);
    write_rows(group, rig_leader(group), 5, 5);
    uint64_t term = rig_state(rig_leader(group)).term;
    rig_run(group, 10 * (uint64_t)RIG_ELECTION_MS);
    rig_isolate(group, old, false);
    assert_all_have(group, 10);
    assert_int_equal(rig_state(old).term, term);
    rig_free(group);
}

static void a_slow_disk_costs_no_election(void **state) {
    (void)state;
    rig *group = rig_create(4, 3);
    for (size_t i = 0; i < RIG_SERVERS; i++) ny_sim_set_sync_time(group->servers[i].os, 4 * RIG_ELECTION_MS * 1000);
    write_rows(group, &group->servers[0], 0, 10);
    assert_int_equal(rig_state(&group->servers[0]).term, 2);
    rig_free(group);
}

static void a_follower_catches_up_from_the_leaders_disk(void **state) {
    (void)state;
    rig *group = rig_create(5, 3);
    rig_server *leader = &group->servers[0];
    write_rows(group, leader, 0, 1);
    rig_crash(&group->servers[2]);
    write_rows(group, leader, 1, 599);
    rig_flush(group, leader);
    rig_restart(group, &group->servers[2]);
    assert_all_have(group, 600);
    assert_int_equal(leader->copies_asked, 0);
    assert_int_equal(ny_wal_get_group(leader->log.wal, ny_replica_raft_id(leader->replica)).entry_count, 0);
    rig_free(group);
}

static void a_copy_that_fails_is_tried_again(void **state) {
    (void)state;
    rig *group = rig_create(6, 3);
    rig_server *leader = &group->servers[0];
    rig_crash(&group->servers[2]);
    write_rows(group, leader, 0, 5);
    rig_flush(group, leader);
    ny_replica_release_log(leader->replica);
    rig_restart(group, &group->servers[2]);
    rig_run(group, 5000);
    assert_in_range(leader->copies_asked, 2, 11);
    assert_int_equal(rig_state(leader).health[2], NY_MEMBER_BEHIND);
    rig_run(group, 25000);
    assert_int_equal(rig_state(leader).health[2], NY_MEMBER_FAILED);
    unsigned asked_before = leader->copies_asked;
    rig_run(group, 5000);
    assert_true(leader->copies_asked > asked_before);
    rig_free(group);
}

static void a_follower_that_cannot_apply_is_sent_no_more(void **state) {
    (void)state;
    rig *group = rig_create(7, 3);
    rig_server *slow = &group->servers[2];
    slow->blocks_apply = true;
    write_rows(group, &group->servers[0], 0, 1000);
    assert_int_equal(rig_rows(slow), 0);
    assert_in_range(rig_state(slow).last_index, 100, 400);
    slow->blocks_apply = false;
    assert_all_have(group, 1000);
    rig_free(group);
}

static void a_follower_that_has_lost_what_it_acknowledged_fails(void **state) {
    (void)state;
    rig *group = rig_create(12, 3);
    rig_server *restored = &group->servers[2];
    write_rows(group, &group->servers[0], 0, 5);
    rig_run(group, 1000);
    ny_wal_forget(restored->log.wal, ny_replica_raft_id(restored->replica));
    ny_replica_close(restored->replica);
    restored->replica = ny_replica_open(&restored->env, "", group->tablet_id.text);
    rig_run(group, 2000);
    assert_true(rig_state(restored).has_failed);
    assert_int_equal(rig_state(&group->servers[0]).health[2], NY_MEMBER_FAILED);
    write_rows(group, &group->servers[0], 5, 1);
    rig_free(group);
}

static void leadership_is_handed_over_and_given_up(void **state) {
    (void)state;
    ny_status status;
    rig *group = rig_create(8, 3);
    assert_ok(ny_replica_hand_over(group->servers[0].replica, &group->server_ids[2], &status));
    rig_run(group, 20);
    assert_ptr_equal(rig_leader(group), &group->servers[2]);
    assert_ok(ny_replica_step_down(group->servers[2].replica, &status));
    rig_run(group, 300);
    assert_non_null(rig_leader(group));
    assert_ptr_not_equal(rig_leader(group), &group->servers[2]);
    rig_run(group, 1000);
    for (size_t i = 0; i < 2; i++) ny_groups_quiesce(group->servers[i].env.groups, true);
    rig_run(group, 300);
    assert_ptr_equal(rig_leader(group), &group->servers[2]);
    rig_free(group);
}

static void the_leader_is_not_removed_and_one_change_is_pending(void **state) {
    (void)state;
    rig *group = rig_create(9, 3);
    rig_server *servers = group->servers;
    assert_int_equal(change(&servers[0], NY_MEMBER_REMOVE, &servers[0]), NY_INVALID_ARGUMENT);
    assert_int_equal(change(&servers[1], NY_MEMBER_REMOVE, &servers[2]), NY_ILLEGAL_STATE);
    assert_int_equal(change(&servers[0], NY_MEMBER_DEMOTE, &servers[2]), NY_OK);
    assert_int_equal(change(&servers[0], NY_MEMBER_DEMOTE, &servers[1]), NY_SERVICE_UNAVAILABLE);
    rig_run(group, 200);
    assert_int_equal(rig_state(&servers[2]).role, NY_LEARNER);
    assert_int_equal(change(&servers[0], NY_MEMBER_PROMOTE, &servers[2]), NY_OK);
    rig_run(group, 500);
    assert_int_equal(rig_state(&servers[2]).role, NY_FOLLOWER);
    rig_free(group);
}

/* The member that leaves is deleted as soon as anyone shows a membership without it. */
static void a_removal_that_was_shown_survives_a_crash(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < test_seeds(20); seed++) {
        rig *group = rig_create(seed, 2);
        rig_server *servers = group->servers;
        ny_sim_set_sync_time(servers[0].os, 5000);
        assert_int_equal(change(&servers[0], NY_MEMBER_REMOVE, &servers[1]), NY_OK);
        while (rig_state(&servers[0]).membership.count == 2 && rig_state(&servers[1]).membership.count == 2)
            rig_run(group, 1);
        rig_crash(&servers[0]);
        rig_crash(&servers[1]);
        rig_restart(group, &servers[0]);
        write_rows(group, &servers[0], 0, 1);
        rig_free(group);
    }
}

static void a_survivor_is_forced_to_lead_while_it_writes(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < test_seeds(20); seed++) {
        ny_status status;
        rig *group = rig_create(seed, 3);
        rig_server *survivor = &group->servers[1];
        write_rows(group, &group->servers[0], 0, 5);
        rig_run(group, 100);
        ny_sim_set_sync_time(survivor->os, 50000);
        write_rows(group, &group->servers[0], 5, 1);
        ny_sim_set_sync_time(survivor->os, 0);
        assert_int_equal(ny_replica_force_members(survivor->replica, &group->server_ids[0], 1, &status),
                         NY_INVALID_ARGUMENT);
        assert_ok(ny_replica_force_members(survivor->replica, &group->server_ids[1], 1, &status));
        rig_crash(&group->servers[0]);
        rig_crash(&group->servers[2]);
        rig_run(group, 300);
        write_rows(group, survivor, 6, 1);
        rig_crash(survivor);
        rig_restart(group, survivor);
        assert_int_equal(rig_state(survivor).membership.count, 1);
        assert_int_equal(rig_rows(survivor), 7);
        rig_free(group);
    }
}

static void note_woken(void *is_woken) {
    *(bool *)is_woken = true;
}

static void a_follower_serves_a_snapshot_only_after_an_entry_above_it(void **state) {
    (void)state;
    rig *group = rig_create(10, 3);
    rig_server *follower = &group->servers[1];
    rig_run(group, 2000);
    ny_sim_jump_wall_clock(follower->os, 5000000);
    ny_timestamp snapshot = ny_clock_now(&follower->env.clock);
    bool is_woken = false;
    ny_replica_waiter waiter = {.wake = note_woken, .context = &is_woken};
    assert_false(ny_replica_is_ready(follower->replica, snapshot, &waiter));
    rig_run(group, 10);
    assert_true(is_woken && ny_replica_is_ready(follower->replica, snapshot, &waiter));

    rig_crash(follower);
    ny_sim_jump_wall_clock(follower->os, -5000000);
    rig_crash(&group->servers[0]);
    rig_restart(group, follower);
    rig_run(group, 2000);
    rig_write write;
    assert_non_null(rig_leader(group));
    rig_start_write(rig_leader(group), 1, 1, &write);
    rig_run(group, 100);
    assert_true(write.is_done && write.proposal.outcome.reply.timestamp > snapshot);
    rig_free(group);
}

static void a_read_without_a_leader_gives_up(void **state) {
    (void)state;
    rig *group = rig_create(11, 3);
    rig_server *alone = &group->servers[2];
    rig_crash(&group->servers[0]);
    rig_crash(&group->servers[1]);
    bool is_woken = false;
    ny_replica_waiter waiter = {note_woken, &is_woken, .give_up_micros = ny_os_monotonic_micros(alone->os) + 1000000};
    assert_false(ny_replica_is_ready(alone->replica, ny_clock_now(&alone->env.clock), &waiter));
    rig_run(group, 900);
    assert_false(is_woken);
    rig_run(group, 200);
    assert_true(is_woken);
    rig_free(group);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_founder_leads_and_followers_refuse_writes),
        cmocka_unit_test(an_idle_group_sends_nothing_and_syncs_nothing),
        cmocka_unit_test(a_killed_leader_is_replaced_long_before_the_time_out),
        cmocka_unit_test(a_leader_that_is_cut_off_fails_its_writes_and_loses_them),
        cmocka_unit_test(a_slow_disk_costs_no_election),
        cmocka_unit_test(a_follower_catches_up_from_the_leaders_disk),
        cmocka_unit_test(a_copy_that_fails_is_tried_again),
        cmocka_unit_test(a_follower_that_cannot_apply_is_sent_no_more),
        cmocka_unit_test(a_follower_that_has_lost_what_it_acknowledged_fails),
        cmocka_unit_test(leadership_is_handed_over_and_given_up),
        cmocka_unit_test(the_leader_is_not_removed_and_one_change_is_pending),
        cmocka_unit_test(a_removal_that_was_shown_survives_a_crash),
        cmocka_unit_test(a_survivor_is_forced_to_lead_while_it_writes),
        cmocka_unit_test(a_follower_serves_a_snapshot_only_after_an_entry_above_it),
        cmocka_unit_test(a_read_without_a_leader_gives_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
