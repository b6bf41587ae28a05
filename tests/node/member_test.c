/* What a member keeps on disk, and what it makes of that after crashes and losses. */
#include "rig.h"

static const ny_sim_loss losses[] = {NY_SIM_LOSE_ALL, NY_SIM_LOSE_SOME, NY_SIM_LOSE_NONE};

static char *folder_of(const ny_table *table) {
    return ny_format(DIRECTORY "/tablets/%s", table->tablet_ids[0].text);
}

static size_t count_names(ny_os *os, const char *path) {
    ny_status status;
    ny_names names = {0};
    assert_ok(ny_dir_list(os, path, &names, &status));
    size_t count = names.count;
    ny_names_free(&names);
    return count;
}

static bool holds(rig *self, int which, const ny_table *table) {
    return ny_node_holds_tablet(self->servers[which].node, table, 0);
}

static void assert_refused(ny_code code, ny_code expected, const ny_status *status, const char *words) {
    assert_int_equal(code, expected);
    if (!strstr(status->message, words)) fail_msg("\"%s\" lacks \"%s\"", status->message, words);
}

static void a_directory_keeps_its_role_and_its_cluster(void **state) {
    (void)state;
    ny_status status;
    ny_node *embedded = NULL;
    rig *self = rig_create(1);
    rig_crash(self, 0, NY_SIM_LOSE_ALL);
    server *it = &self->servers[0];
    assert_refused(ny_node_open(it->os, DIRECTORY, true, 0, &embedded, &status), NY_INVALID_ARGUMENT, &status,
                   "kudu-tserver");
    for (ny_role role = NY_ROLE_BOTH; role <= NY_ROLE_MASTER; role++) {
        it->options.role = role;
        assert_refused(rig_try_start(self, 0, &status), NY_INVALID_ARGUMENT, &status, "kudu-tserver");
    }
    it->options.role = NY_ROLE_TABLET_SERVER;
    rig_start(self, 0);
    assert_string_equal(ny_node_cluster_id(it->node).text, cluster_id.text);
    assert_refused(ny_node_enter_cluster(it->node, &it->id, &status), NY_INVALID_ARGUMENT, &status, cluster_id.text);
    rig_stop(self, 0);
    ny_sim_flip_byte(it->os, DIRECTORY "/member", 9);
    assert_refused(rig_try_start(self, 0, &status), NY_CORRUPTION, &status, DIRECTORY "/member");
    assert_int_equal(rig_count_problems(self, 0), 1);
    rig_free(self);
}

static const ny_table *start_alone(rig *self) {
    ny_status status;
    self->servers[0].options.role = NY_ROLE_BOTH;
    rig_start(self, 0);
    const ny_table *table = rig_define(self, "t"), *gone = rig_define(self, "gone");
    assert_ok(ny_node_replace_table(self->servers[0].node, NULL, gone, &status));
    assert_ok(ny_node_replace_table(self->servers[0].node, NULL, table, &status));
    rig_write(self, gone, 0, 1, 1);
    assert_ok(ny_node_replace_table(self->servers[0].node, gone, NULL, &status));
    assert_int_equal(ny_node_replace_table(self->servers[0].node, gone, NULL, &status), NY_ABORTED);
    ny_table_release(gone);
    rig_write(self, table, 0, 10, 1);
    return table;
}

static void a_served_directory_opens_embedded_until_it_enters(void **state) {
    (void)state;
    ny_status status;
    ny_node *embedded = NULL;
    rig *self = rig_create_stopped(1);
    server *it = &self->servers[0];
    const ny_table *table = start_alone(self);
    rig_stop(self, 0);
    assert_ok(ny_node_open(it->os, DIRECTORY, false, 0, &embedded, &status));
    ny_node_close(embedded);
    it->options.joins = true;
    assert_refused(rig_try_start(self, 0, &status), NY_INVALID_ARGUMENT, &status, "database of its own");
    it->options.joins = false;

    rig_start(self, 0);
    assert_ok(ny_node_enter_cluster(it->node, &it->id, &status));
    assert_int_equal(ny_node_drop_table(it->node, "t", &status), NY_SERVICE_UNAVAILABLE);
    rig_write(self, table, 10, 10, 1);
    rig_stop(self, 0);
    assert_refused(ny_node_open(it->os, DIRECTORY, false, 0, &embedded, &status), NY_INVALID_ARGUMENT, &status,
                   "cluster");
    rig_start(self, 0);
    assert_int_equal(rig_count(self, 0, table, 0), 20);
    ny_table_release(table);
    rig_free(self);
}

static void a_member_without_its_file_is_not_taken_to_be_alone(void **state) {
    (void)state;
    for (int shares_catalog = 0; shares_catalog < 2; shares_catalog++) {
        ny_status status;
        ny_node *embedded = NULL;
        rig *self = rig_create_stopped(1);
        server *it = &self->servers[0];
        ny_table_release(start_alone(self));
        rig_start(self, 1);
        for (int i = 0; i < 2; i++) assert_ok(ny_node_enter_cluster(self->servers[i].node, &it->id, &status));
        const ny_table catalog = {.tablet_ids = &(ny_id){NY_CATALOG_TABLET_ID}};
        if (shares_catalog) rig_change(self, &catalog, NY_MEMBER_ADD, 1);
        else ny_table_release(rig_found(self, "shared", 2));
        rig_stop(self, 0);
        assert_ok(ny_path_remove(it->os, DIRECTORY "/member", &status));
        assert_refused(ny_node_open(it->os, DIRECTORY, false, 0, &embedded, &status), NY_CORRUPTION, &status,
                       "member is missing");
        assert_refused(rig_try_start(self, 0, &status), NY_CORRUPTION, &status, "member is missing");
        assert_int_equal(rig_count_problems(self, 0), 1);
        rig_free(self);
    }
}

/* A process that is only killed is followed by a power loss, which finds what its successor trusted unsynced. */
static void crash_and_start(rig *self, int which, ny_sim_loss loss) {
    rig_crash(self, which, loss);
    assert_int_equal(rig_count_problems(self, which), 0);
    rig_start(self, which);
    if (loss != NY_SIM_LOSE_NONE) return;
    rig_crash(self, which, NY_SIM_LOSE_SOME);
    rig_start(self, which);
}

static void power_may_fail_while_a_node_enters(void **state) {
    (void)state;
    bool is_done = false;
    for (uint64_t run = 0; !is_done; run++) {
        ny_status status;
        rig *self = rig_create_stopped(run);
        server *it = &self->servers[0];
        const ny_table *table = start_alone(self), *found = NULL;
        ny_sim_cut_power(it->os, 1 + run / NY_COUNT(losses));
        is_done = ny_node_enter_cluster(it->node, &it->id, &status) == NY_OK;
        crash_and_start(self, 0, losses[run % NY_COUNT(losses)]);
        assert_true(!is_done || !ny_node_is_alone(it->node));
        assert_int_equal(rig_count(self, 0, table, 0), 10);

        /* What the failed attempt left must not bring back a table that is dropped before the next. */
        bool is_dropped = ny_node_is_alone(it->node);
        if (is_dropped) assert_ok(ny_node_drop_table(it->node, "t", &status));
        assert_ok(ny_node_enter_cluster(it->node, &it->id, &status));
        crash_and_start(self, 0, NY_SIM_LOSE_SOME);
        assert_int_equal(ny_node_find_table(it->node, "t", &found, &status), is_dropped ? NY_NOT_FOUND : NY_OK);
        ny_ids ids = {0};
        ny_node_list_replicas(it->node, &ids);
        assert_int_equal(ids.count, is_dropped ? 1 : 2);
        assert_int_equal(count_names(it->os, DIRECTORY "/tablets"), ids.count);
        free(ids.items);
        ny_table_release(found);
        ny_table_release(table);
        rig_free(self);
    }
}

/* Returns how many of its steps were acknowledged. */
static int live_a_tablets_life(rig *self, const ny_table *table) {
    ny_status status;
    ny_node *node = self->servers[0].node;
    ny_membership founders = rig_founders(self, table, 1);
    if (ny_node_put_definition(node, table, &status) != NY_OK) return 0;
    if (ny_node_create_replica(node, table->tablet_ids, table->schema, &founders, &status) != NY_OK) return 0;
    if (rig_try_write(self, 0, table, 0, 5, 1, &status) != NY_OK) return 1;
    if (ny_node_maintain(node, table, false, &status) != NY_OK) return 2;
    return ny_node_delete_replica(node, table->tablet_ids, NULL, &status) == NY_OK ? 4 : 3;
}

static void power_may_fail_while_replicas_come_and_go(void **state) {
    (void)state;
    bool is_done = false;
    for (uint64_t run = 0; !is_done; run++) {
        rig *self = rig_create(run);
        ny_os *os = self->servers[0].os;
        const ny_table *table = rig_define(self, "t");
        ny_sim_cut_power(os, 1 + run / NY_COUNT(losses));
        int steps = live_a_tablets_life(self, table);
        is_done = !ny_sim_power_is_cut(os);
        crash_and_start(self, 0, losses[run % NY_COUNT(losses)]);
        bool is_held = holds(self, 0, table);
        assert_true(steps == 0 || steps == 3 || is_held == (steps < 4));
        if (is_held) assert_string_equal(rig_describe(self, 0, table).table_id.text, table->id.text);
        if (is_held) assert_in_range(rig_count(self, 0, table, 0), steps >= 2 ? 5 : 0, 5);
        assert_int_equal(count_names(os, DIRECTORY "/tablets"), is_held);
        ny_table_release(table);
        rig_free(self);
    }
}

static void only_a_proof_deletes(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_create(1);
    const ny_table *table = rig_found(self, "t", 3);
    ny_membership founders = rig_founders(self, table, 3), without_two = rig_change(self, table, NY_MEMBER_REMOVE, 2);
    assert_ok(ny_node_delete_replica(self->servers[2].node, table->tablet_ids, &founders, &status));
    assert_ok(ny_node_delete_replica(self->servers[1].node, table->tablet_ids, &without_two, &status));
    assert_true(holds(self, 1, table) && holds(self, 2, table));
    assert_ok(ny_node_delete_replica(self->servers[2].node, table->tablet_ids, &without_two, &status));
    assert_false(holds(self, 2, table));
    assert_int_equal(count_names(self->servers[2].os, DIRECTORY "/tables"), 0);

    rig_change(self, table, NY_MEMBER_ADD, 2);
    assert_ok(ny_node_delete_replica(self->servers[2].node, table->tablet_ids, &without_two, &status));
    assert_true(holds(self, 2, table));
    ny_table_release(table);
    rig_free(self);
}

static ny_code offer(rig *self, int which, const ny_table *table, ny_member member, ny_status *status) {
    member.is_voter = false; /* As a leader that is out of date would have it. */
    return ny_node_may_receive(self->servers[which].node, &(ny_copy_offer){table->tablet_ids[0], member, {0}}, status);
}

static void a_removed_member_never_comes_back(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_create(1);
    const ny_table *table = rig_found(self, "t", 3), *other = rig_found(self, "other", 3);
    ny_membership founders = rig_founders(self, table, 3), proof = rig_change(self, table, NY_MEMBER_REMOVE, 2);
    assert_ok(ny_node_delete_replica(self->servers[2].node, table->tablet_ids, &proof, &status));
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 20; i++) rig_write(self, other, 0, 10, 10000); /* So that the log's files are recycled. */
        rig_crash(self, 2, NY_SIM_LOSE_ALL);
        rig_start(self, 2);
        assert_refused(
            ny_node_create_replica(self->servers[2].node, table->tablet_ids, table->schema, &founders, &status),
            NY_ILLEGAL_STATE, &status, "before");
        assert_refused(offer(self, 2, table, founders.members[2], &status), NY_ILLEGAL_STATE, &status, "removed");
    }
    ny_table_release(table);
    ny_table_release(other);
    rig_free(self);
}

static void a_lost_folder_is_a_failed_replica_until_it_is_back_or_replaced(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_create(1);
    server *it = &self->servers[2];
    const ny_table *table = rig_found(self, "t", 3);
    ny_membership founders = rig_founders(self, table, 3);
    rig_write(self, table, 0, 10, 1);
    assert_int_equal(rig_count(self, 2, table, ny_node_now(self->servers[0].node)), 10);
    char *folder = folder_of(table);
    for (int is_put_back = 1; is_put_back >= 0; is_put_back--) {
        rig_stop(self, 2);
        assert_ok(ny_path_rename(it->os, folder, "/elsewhere", &status));
        assert_int_equal(rig_count_problems(self, 2), 1);
        rig_start(self, 2);
        assert_ok(ny_node_create_replica(it->node, table->tablet_ids, table->schema, &founders, &status));
        ny_replica_report report = rig_describe(self, 2, table);
        assert_true(report.state.has_failed);
        assert_int_equal(report.self.raft_id, founders.members[2].raft_id);
        assert_refused(offer(self, 2, table, founders.members[2], &status), NY_ILLEGAL_STATE, &status, "failed");
        if (!is_put_back) break;
        rig_stop(self, 2);
        assert_ok(ny_path_rename(it->os, "/elsewhere", folder, &status));
        rig_isolate(self, 2, true); /* So the rows can come only from its own log. */
        rig_start(self, 2);
        assert_int_equal(rig_stats(self, 2, table).live_rows, 10);
        rig_isolate(self, 2, false);
    }
    ny_membership proof = rig_change(self, table, NY_MEMBER_REMOVE, 2);
    assert_ok(ny_node_delete_replica(it->node, table->tablet_ids, &proof, &status));
    ny_membership healed = rig_change(self, table, NY_MEMBER_ADD, 2);
    assert_int_equal(ny_membership_voter_count(&healed), 3);
    assert_int_equal(rig_count(self, 2, table, ny_node_now(self->servers[0].node)), 10);

    /* The first incarnation's folder has no votes any more. */
    rig_stop(self, 2);
    assert_ok(ny_tablet_remove_files(it->os, folder, &status));
    assert_ok(ny_path_rename(it->os, "/elsewhere", folder, &status));
    assert_int_equal(rig_count_problems(self, 2), 1);
    rig_start(self, 2);
    assert_true(rig_describe(self, 2, table).state.has_failed);
    free(folder);
    ny_table_release(table);
    rig_free(self);
}

static void a_damaged_definition_is_reported_as_lacking(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_create(1);
    const ny_table *table = rig_found(self, "t", 1), *found = NULL;
    uint32_t number = 0;
    rig_stop(self, 0);
    char *path = ny_format(DIRECTORY "/tables/%s", table->id.text);
    ny_sim_flip_byte(self->servers[0].os, path, 20);
    assert_int_equal(rig_count_problems(self, 0), 1);
    rig_start(self, 0);
    ny_node *node = self->servers[0].node;
    assert_string_equal(rig_describe(self, 0, table).table_id.text, "");
    assert_int_equal(ny_node_find_tablet(node, ny_slice_of(table->tablet_ids[0].text), &found, &number, &status),
                     NY_NOT_FOUND);
    assert_ok(ny_node_put_definition(node, table, &status));
    assert_string_equal(rig_describe(self, 0, table).table_id.text, table->id.text);
    rig_stop(self, 0);
    assert_int_equal(rig_count_problems(self, 0), 0);
    free(path);
    ny_table_release(table);
    rig_free(self);
}

/* Leaves server 2 cut off with 10 flushed rows, and the others with 20 and no log of them. */
static const ny_table *leave_one_behind(rig *self) {
    ny_status status;
    const ny_table *table = rig_found(self, "t", 3);
    rig_write(self, table, 0, 10, 1);
    assert_int_equal(rig_count(self, 2, table, ny_node_now(self->servers[0].node)), 10);
    assert_ok(ny_node_maintain(self->servers[2].node, table, false, &status));
    rig_isolate(self, 2, true);
    rig_write(self, table, 10, 10, 1);
    rig_run(self, 200);
    for (int i = 0; i < 2; i++) {
        ny_slot *slot = NULL;
        assert_ok(ny_node_maintain(self->servers[i].node, table, false, &status));
        assert_ok(ny_node_use_replica(self->servers[i].node, table->tablet_ids, &slot, &status));
        ny_replica_release_log(ny_slot_replica(slot));
        ny_slot_release(slot);
    }
    return table;
}

static void fault_each_change_of_a_copy(bool is_newcomer, bool cuts_power) {
    bool is_done = false;
    for (uint64_t run = 0; !is_done; run++) {
        rig *self = rig_create(run);
        ny_os *os = self->servers[2].os;
        const ny_table *table = leave_one_behind(self);
        if (is_newcomer) rig_change(self, table, NY_MEMBER_REMOVE, 2);
        if (is_newcomer) rig_change(self, table, NY_MEMBER_ADD, 2);
        uint64_t nth = 1 + run / NY_COUNT(losses), before = ny_sim_change_count(os);
        (cuts_power ? ny_sim_cut_power : ny_sim_fail_change)(os, nth);
        rig_isolate(self, 2, false);
        rig_run(self, 15000);
        is_done = ny_sim_change_count(os) - before < nth;
        if (is_done) assert_int_equal(rig_stats(self, 2, table).live_rows, 20);
        crash_and_start(self, 2, losses[run % NY_COUNT(losses)]);
        assert_true(is_newcomer || !rig_describe(self, 2, table).state.has_failed);
        rig_run(self, 40000);
        assert_int_equal(rig_count(self, 2, table, ny_node_now(self->servers[0].node)), 20);
        assert_int_equal(count_names(os, DIRECTORY "/tablets"), 1);
        ny_table_release(table);
        rig_free(self);
    }
}

static void power_may_fail_while_a_copy_is_installed(void **state) {
    (void)state;
    fault_each_change_of_a_copy(false, true);
    fault_each_change_of_a_copy(true, true);
}

static void the_disk_may_fail_while_a_copy_is_installed(void **state) {
    (void)state;
    fault_each_change_of_a_copy(false, false);
    fault_each_change_of_a_copy(true, false);
}

static void a_copy_ends_the_scanners_of_the_files_that_it_replaces(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_create(1);
    const ny_table *table = leave_one_behind(self);
    ny_scanner *scanner = NULL;
    assert_ok(rig_open_scanner(self, 2, table, 0, 0, &scanner, &status));
    ny_id id = ny_scanner_park(scanner, "user", 1000000);
    rig_isolate(self, 2, false);
    rig_run(self, 15000);
    assert_int_equal(rig_count(self, 2, table, 0), 20);
    assert_int_equal(ny_scanner_resume(self->servers[2].node, ny_slice_of(id.text), "user", 1, &scanner, &status),
                     NY_NOT_FOUND);
    ny_table_release(table);
    rig_free(self);
}

static void an_older_copy_is_passed_over(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_create(1);
    const ny_table *table = rig_found(self, "t", 3);
    rig_write(self, table, 0, 10, 1);
    rig_run(self, 1000);
    ny_replica_report report = rig_describe(self, 2, table);
    ny_copy_offer late = {table->tablet_ids[0], report.self, report.state.membership};
    assert_ok(ny_dir_create(self->servers[2].os, DIRECTORY "/incoming/late", &status));
    ny_placement place;
    assert_ok(ny_node_place_copy(self->servers[2].node, &late, &place, &status));
    assert_ok(ny_node_install_copy(self->servers[2].node, &late, &place, DIRECTORY "/incoming/late", 2, &status));
    ny_node_unplace(self->servers[2].node, &late.tablet_id);
    assert_int_equal(rig_count(self, 2, table, 0), 10);
    assert_int_equal(count_names(self->servers[2].os, DIRECTORY "/incoming"), 0);
    ny_table_release(table);
    rig_free(self);
}

static void a_full_disk_can_delete(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_create(1);
    ny_os *os = self->servers[0].os;
    const ny_table *table = rig_found(self, "t", 1);
    ny_sim_set_capacity(os, ny_sim_used_bytes(os) + (1 << 20));
    for (int64_t id = 0; rig_try_write(self, 0, table, id, 1, 1000, &status) == NY_OK;) id++;
    rig_crash(self, 0, NY_SIM_LOSE_ALL);
    ny_sim_set_capacity(os, ny_sim_used_bytes(os));
    rig_start(self, 0);
    assert_ok(ny_node_delete_replica(self->servers[0].node, table->tablet_ids, NULL, &status));
    assert_int_equal(count_names(os, DIRECTORY "/tablets"), 0);
    ny_table_release(table);
    rig_free(self);
}

static void a_served_snapshot_outlives_a_crash_and_a_clock_that_goes_back(void **state) {
    (void)state;
    rig *self = rig_create(1);
    const ny_table *table = rig_found(self, "t", 1);
    for (uint32_t count = 1; count <= 4; count++) {
        rig_write(self, table, count, 1, 1);
        rig_run(self, 5000);
        ny_timestamp snapshot = ny_node_now(self->servers[0].node);
        assert_int_equal(rig_count(self, 0, table, snapshot), 2 * count - 1);
        if (count % 2) rig_crash(self, 0, NY_SIM_LOSE_ALL);
        else rig_stop(self, 0);
        ny_sim_jump_wall_clock(self->servers[0].os, -60000000);
        rig_start(self, 0);
        rig_write(self, table, 100 + count, 1, 1);
        assert_int_equal(rig_count(self, 0, table, snapshot), 2 * count - 1);
        ny_sim_jump_wall_clock(self->servers[0].os, 60000000);
    }
    ny_table_release(table);
    rig_free(self);
}

static void a_bound_in_the_catalog_is_still_heeded(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_create_stopped(1);
    server *it = &self->servers[0];
    ny_table_release(start_alone(self));
    ny_timestamp bound = ny_node_now(it->node) + ny_timestamp_from_micros(3600000000);
    char *text = ny_format("%llu", (unsigned long long)bound);
    assert_ok(ny_node_put_note(it->node, "clock-bound", text, &status));
    for (int round = 0; round < 2; round++) {
        rig_crash(self, 0, NY_SIM_LOSE_ALL);
        rig_start(self, 0);
        assert_true(ny_node_now(it->node) > bound);
        assert_ok(ny_node_enter_cluster(it->node, &it->id, &status));
    }
    free(text);
    rig_free(self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_directory_keeps_its_role_and_its_cluster),
        cmocka_unit_test(a_served_directory_opens_embedded_until_it_enters),
        cmocka_unit_test(a_member_without_its_file_is_not_taken_to_be_alone),
        cmocka_unit_test(power_may_fail_while_a_node_enters),
        cmocka_unit_test(power_may_fail_while_replicas_come_and_go),
        cmocka_unit_test(only_a_proof_deletes),
        cmocka_unit_test(a_removed_member_never_comes_back),
        cmocka_unit_test(a_lost_folder_is_a_failed_replica_until_it_is_back_or_replaced),
        cmocka_unit_test(a_damaged_definition_is_reported_as_lacking),
        cmocka_unit_test(power_may_fail_while_a_copy_is_installed),
        cmocka_unit_test(the_disk_may_fail_while_a_copy_is_installed),
        cmocka_unit_test(a_copy_ends_the_scanners_of_the_files_that_it_replaces),
        cmocka_unit_test(an_older_copy_is_passed_over),
        cmocka_unit_test(a_full_disk_can_delete),
        cmocka_unit_test(a_served_snapshot_outlives_a_crash_and_a_clock_that_goes_back),
        cmocka_unit_test(a_bound_in_the_catalog_is_still_heeded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
