/* Founding, joining and leaving a cluster, and who its masters are. */
#include "cluster/rig.h"
#include "node/check.h"

#define AWAIT_MASTERS(self, text) RIG_AWAIT(self, strcmp(rig_masters(self), text) == 0)

static void assert_refused(rig *self, int which, const char *part) {
    ny_status status;
    rig_start(self, which);
    assert_int_equal(ny_cluster_await_joined(self->servers[which].cluster, 1500, &status), NY_INVALID_ARGUMENT);
    if (!strstr(status.message, part)) fail_msg("%s", status.message);
}

static void restart_and_rejoin(rig *self, int which) {
    ny_status status;
    rig_start(self, which);
    assert_ok(ny_cluster_await_joined(self->servers[which].cluster, 20000, &status));
}

static void a_lone_node_grows_without_ceasing_to_lead(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_nodes(1, 1);
    rig_create_filled(self, "t", 2, 1);
    assert_ok(ny_master_put_note(rig_master(self), "key", "value", &status));
    assert_int_equal(rig_try_create(self, "u", 2, 3, &status), NY_TOO_FEW_SERVERS);
    assert_true(ny_node_is_alone(self->servers[0].node));
    for (int i = 1; i < 3; i++) rig_start(self, rig_add(self, NY_ROLE_BOTH, "0"));
    for (int ms = 0; ms < 3000; ms++, rig_run(self, 1)) {
        assert_int_equal(rig_find_leader(self), 0);
        assert_true(rig_has_voters(self, "t", 1));
    }
    AWAIT_MASTERS(self, "012");
    assert_ok(rig_try_alter(self, "t", (ny_alter_step){.kind = NY_SET_REPLICA_COUNT, .replica_count = 3}, &status));
    RIG_AWAIT(self, rig_has_voters(self, "t", 3));

    rig_crash(self, 0, NY_SIM_LOSE_ALL);
    RIG_AWAIT(self, rig_row_count(self, "t") == 2);
    ny_names keys = {0}, values = {0};
    assert_ok(ny_master_list_notes(rig_master(self), "k", &keys, &values, &status));
    assert_true(values.count == 1 && strcmp(values.items[0], "value") == 0);
    ny_names_free(&keys);
    ny_names_free(&values);

    /* Through a node that is not the leader, perhaps, since the first is gone. */
    rig_join(self, NY_ROLE_BOTH, "02");
    AWAIT_MASTERS(self, "123");
    RIG_AWAIT(self, rig_has_voters(self, "t", 3) && rig_held(self) == 6);
    restart_and_rejoin(self, 0);
    RIG_AWAIT(self, !ny_node_describe_replica(self->servers[0].node, &(ny_id){NY_CATALOG_TABLET_ID},
                                              &(ny_replica_report){0}));
    RIG_AWAIT(self, rig_held(self) == 6);
    rig_free(self);
}

static void masters_serve_only_once_they_all_vote(void **state) {
    (void)state;
    for (int late = 0; late < 3; late++) {
        rig *self = rig_create(2 + (uint64_t)late);
        for (int i = 0; i < 3; i++) rig_add(self, NY_ROLE_MASTER, "012");
        for (int i = 0; i < 3; i++) self->servers[i].auto_joins = false;
        for (int i = 0; i < 3; i++)
            if (i != late) rig_start(self, i);
        rig_run(self, 5000);
        assert_int_equal(rig_find_leader(self), -1);
        rig_start(self, late);
        for (int ms = 0; rig_find_leader(self) < 0; ms++, rig_run(self, 1)) assert_true(ms < 5000);
        rig_run(self, 1);
        assert_string_equal(rig_masters(self), "012");
        rig_crash(self, rig_find_leader(self), NY_SIM_LOSE_ALL);
        AWAIT_MASTERS(self, "012");
        rig_free(self);
    }
}

static void a_wiped_first_master_founds_no_second_cluster(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_roles(5, 3, 1);
    rig_create_filled(self, "t", 2, 1);
    rig_crash(self, 0, NY_SIM_LOSE_ALL);
    (void)rig_master(self);
    self->servers[0].path = "/wiped";
    assert_refused(self, 0, "kudu master remove");
    ny_address address = rig_master_address(self, 0);
    assert_ok(ny_master_remove_master(rig_master(self), &address, NULL, &status));
    AWAIT_MASTERS(self, "012");
    assert_int_equal(rig_row_count(self, "t"), 2);
    rig_free(self);
}

static void a_wiped_node_waits_until_the_old_one_is_forgotten(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_nodes(6, 3);
    rig_create_filled(self, "t", 2, 3);
    ny_id old = self->servers[2].id;
    assert_int_equal(ny_master_forget_server(rig_master(self), &old, false, false, &status), NY_INVALID_ARGUMENT);
    rig_crash(self, 2, NY_SIM_LOSE_ALL);
    self->servers[2].path = "/wiped";
    assert_refused(self, 2, "nyala cluster forget");
    rig_run(self, NY_PING_MS + 10);
    assert_ok(ny_master_forget_server(rig_master(self), &old, false, false, &status));
    assert_int_equal(ny_master_forget_server(rig_master(self), &old, false, false, &status), NY_NOT_FOUND);
    restart_and_rejoin(self, 2);
    AWAIT_MASTERS(self, "012");
    RIG_AWAIT(self, rig_has_voters(self, "t", 3) && rig_held_by(self, 2) == 2);
    rig_crash(self, rig_find_leader(self), NY_SIM_LOSE_ALL);
    assert_false(rig_find_server(self, &old, &(ny_server_state){0}));
    rig_free(self);
}

static void another_cluster_is_refused_and_left_alone(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_nodes(7, 2);
    rig_create_filled(self, "t", 2, 2);
    rig_start(self, rig_add(self, NY_ROLE_BOTH, NULL));
    self->servers[1].seeds = "2";
    assert_refused(self, 1, "another cluster");
    assert_true(ny_node_is_alone(self->servers[2].node));
    self->servers[2].seeds = "0";
    assert_int_equal(rig_try_start(self, 2, &status), NY_INVALID_ARGUMENT);
    self->servers[1].seeds = NULL;
    restart_and_rejoin(self, 1);
    RIG_AWAIT(self, rig_row_count(self, "t") == 2);
    rig_free(self);

    self = rig_of_roles(8, 1, 1);
    rig_create_filled(self, "t", 2, 1);
    self->servers[0].path = "/empty";
    rig_start(self, 0);
    assert_refused(self, 1, "h0");
    rig_run(self, 5000);
    assert_int_equal(rig_held(self), 2);
    self->servers[0].path = "/first";
    rig_start(self, 0);
    RIG_AWAIT(self, rig_row_count(self, "t") == 2);
    rig_free(self);
}

static void an_operator_adds_and_removes_masters(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_roles(9, 1, 1);
    rig_create_filled(self, "t", 2, 1);
    ny_address first = rig_master_address(self, 0),
               added = rig_master_address(self, rig_add(self, NY_ROLE_MASTER, "02"));
    assert_int_equal(ny_master_add_master(rig_master(self), &added, &status), NY_NOT_FOUND);
    self->servers[2].auto_joins = false;
    restart_and_rejoin(self, 2);
    rig_run(self, 3000);
    assert_string_equal(rig_masters(self), "0");
    assert_ok(ny_master_add_master(rig_master(self), &added, &status));
    assert_int_equal(strlen(rig_masters(self)), 2);
    assert_int_equal(ny_master_add_master(rig_master(self), &added, &status), NY_ALREADY_PRESENT);
    AWAIT_MASTERS(self, "02");
    rig_join(self, NY_ROLE_MASTER, "023");
    AWAIT_MASTERS(self, "023");

    assert_int_equal(ny_master_set_mode(rig_master(self), &self->servers[3].id, NY_MODE_DECOMMISSIONING, &status),
                     NY_INVALID_ARGUMENT);
    ny_address last = rig_master_address(self, 3);
    assert_int_equal(ny_master_remove_master(rig_master(self), &first, NULL, &status), NY_INVALID_ARGUMENT);
    assert_int_equal(ny_master_remove_master(rig_master(self), &last, &self->servers[2].id, &status),
                     NY_INVALID_ARGUMENT);
    assert_ok(ny_master_remove_master(rig_master(self), &last, &self->servers[3].id, &status));
    assert_int_equal(strlen(rig_masters(self)), 2);
    rig_run(self, 5000);
    assert_string_equal(rig_masters(self), "02");
    assert_int_equal(ny_master_remove_master(rig_master(self), &last, NULL, &status), NY_NOT_FOUND);
    restart_and_rejoin(self, 3);
    AWAIT_MASTERS(self, "023");

    /* The tablet server was told only of the first. */
    rig_crash(self, 0, NY_SIM_LOSE_ALL);
    restart_and_rejoin(self, 1);
    RIG_AWAIT(self, rig_row_count(self, "t") == 2);
    rig_free(self);
}

static void the_number_of_masters_among_nodes_is_the_operators(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_nodes(10, 4);
    ny_address third = rig_master_address(self, 2), fourth = rig_master_address(self, 3);
    assert_ok(ny_master_add_master(rig_master(self), &fourth, &status));
    rig_run(self, 20000);
    assert_string_equal(rig_masters(self), "0123");
    assert_ok(ny_master_remove_master(rig_master(self), &third, NULL, &status));
    rig_run(self, 20000);
    assert_string_equal(rig_masters(self), "013");
    rig_free(self);
}

static void a_server_that_was_away_is_told_of_new_masters(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_nodes(11, 1);
    rig_join(self, NY_ROLE_TABLET_SERVER, "0");
    rig_stop(self, 1);
    rig_join(self, NY_ROLE_BOTH, "0");
    assert_ok(ny_master_set_mode(rig_master(self), &self->servers[0].id, NY_MODE_DECOMMISSIONING, &status));
    AWAIT_MASTERS(self, "2");
    rig_stop(self, 0);
    restart_and_rejoin(self, 1);
    rig_free(self);
}

static void servers_may_move(void **state) {
    (void)state;
    rig *self = rig_of_nodes(12, 4);
    rig_create_filled(self, "t", 4, 3);
    for (int i = 0; i < 4; i++) rig_stop(self, i);
    /* All at once, and the last two trade places. */
    static const char *const hosts[] = {"h8", "h9", "h3", "h2"};
    for (int i = 0; i < 4; i++) {
        memcpy(self->servers[i].host, hosts[i], 3);
        self->servers[i].seeds = "89";
        rig_start(self, i);
    }
    for (int i = 0; i < 4; i++) {
        ny_server_state server;
        RIG_AWAIT(self, rig_find_server(self, &self->servers[i].id, &server) && server.is_up);
        assert_string_equal(server.info.address.host, hosts[i]);
    }
    for (int i = 0; i < 4; i++) rig_insert(self, rig_table(self, "t")->tablet_ids[i], 2);
    RIG_AWAIT(self, rig_row_count(self, "t") == 8 && rig_has_voters(self, "t", 3));
    rig_free(self);
}

static void ignore_file(void *context, const char *path, const char *table, uint64_t bytes, const ny_status *problem) {
    (void)context, (void)path, (void)table, (void)bytes, (void)problem;
}

static void a_damaged_list_of_masters_is_named_and_can_be_removed(void **state) {
    (void)state;
    ny_status status;
    ny_check_summary summary;
    rig *self = rig_of_roles(13, 1, 1);
    ny_os *os = self->servers[1].os;
    rig_stop(self, 1);
    ny_sim_flip_byte(os, "/first/masters", 20);
    assert_ok(ny_node_check(os, "/first", ignore_file, NULL, &summary, &status));
    assert_int_equal(summary.problem_count, 1);
    assert_int_equal(rig_try_start(self, 1, &status), NY_CORRUPTION);
    assert_non_null(strstr(status.message, "/first/masters"));
    assert_ok(ny_path_remove(os, "/first/masters", &status));
    restart_and_rejoin(self, 1);
    rig_free(self);
}

static void power_may_fail_at_any_change_of_a_join(void **state) {
    (void)state;
    for (int victim = 0; victim < 2; victim++) {
        bool was_cut = true;
        for (uint64_t nth = 1; was_cut; nth++) {
            ny_status status;
            rig *self = rig_of_nodes(nth, 1);
            rig_create_filled(self, "t", 2, 1);
            rig_start(self, rig_add(self, NY_ROLE_BOTH, "0"));
            ny_sim_cut_power(self->servers[victim].os, nth);
            rig_run(self, 1000);
            was_cut = ny_sim_power_is_cut(self->servers[victim].os);
            rig_crash(self, victim, (ny_sim_loss)(nth % 3));
            /* Once it has entered, it needs no seed. */
            rig_start(self, victim);
            ny_id cluster_id = ny_node_cluster_id(self->servers[1].node);
            if (victim == 1 && ny_id_is_set(&cluster_id)) self->servers[1].seeds = NULL;
            if (victim == 1) rig_start(self, 1);
            AWAIT_MASTERS(self, "01");
            assert_ok(
                rig_try_alter(self, "t", (ny_alter_step){.kind = NY_SET_REPLICA_COUNT, .replica_count = 2}, &status));
            RIG_AWAIT(self, rig_has_voters(self, "t", 2) && rig_row_count(self, "t") == 2);
            rig_free(self);
        }
    }
}

static void power_may_fail_at_any_change_of_a_founding(void **state) {
    (void)state;
    bool was_cut = true;
    for (uint64_t nth = 1; was_cut; nth++) {
        rig *self = rig_create(nth);
        for (int i = 0; i < 3; i++) rig_start(self, rig_add(self, NY_ROLE_MASTER, "012"));
        ny_sim_cut_power(self->servers[0].os, nth);
        rig_run(self, 1000);
        was_cut = ny_sim_power_is_cut(self->servers[0].os);
        rig_crash(self, 0, (ny_sim_loss)(nth % 3));
        rig_start(self, 0);
        AWAIT_MASTERS(self, "012");
        rig_free(self);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_node_grows_without_ceasing_to_lead),
        cmocka_unit_test(masters_serve_only_once_they_all_vote),
        cmocka_unit_test(a_wiped_first_master_founds_no_second_cluster),
        cmocka_unit_test(a_wiped_node_waits_until_the_old_one_is_forgotten),
        cmocka_unit_test(another_cluster_is_refused_and_left_alone),
        cmocka_unit_test(an_operator_adds_and_removes_masters),
        cmocka_unit_test(the_number_of_masters_among_nodes_is_the_operators),
        cmocka_unit_test(a_server_that_was_away_is_told_of_new_masters),
        cmocka_unit_test(servers_may_move),
        cmocka_unit_test(a_damaged_list_of_masters_is_named_and_can_be_removed),
        cmocka_unit_test(power_may_fail_at_any_change_of_a_join),
        cmocka_unit_test(power_may_fail_at_any_change_of_a_founding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
