/* What clients get from replicas that do not lead, or cease to. */
#include "rig.h"

enum { ADDED_ID = PAYLOAD_ID + 1 };
static const ny_alter_step add_column = {.kind = NY_ADD_COLUMN,
                                         .column = {.name = "n", .type = {.kind = NY_INT8}, .nullable = true}};

static void note_done(ny_node_write *write) {
    *(bool *)write->context = true;
}

/* What a write gets before it is decoded. NY_OK if it is not taken. */
static ny_code join(rig *self, int which, const ny_table *table) {
    bool is_done = false;
    ny_node_write write = {.done = note_done, .context = &is_done};
    bool is_taken = ny_node_write_join(self->servers[which].node, table, 0, &write);
    assert_int_equal(is_taken, is_done);
    assert_false(write.tablet_has_failed);
    ny_code code = write.failure ? write.failure->code : NY_OK;
    ny_node_write_clear(&write);
    return code;
}

static void a_follower_refuses_writes(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_create(1);
    const ny_table *table = rig_found(self, "t", 3);
    assert_int_equal(join(self, 0, table), NY_OK);
    assert_int_equal(join(self, 1, table), NY_ILLEGAL_STATE);
    assert_int_equal(rig_try_write(self, 1, table, 0, 1, 1, &status), NY_ILLEGAL_STATE);
    ny_table_release(table);
    rig_free(self);
}

static void a_leader_that_is_cut_off_sends_its_writers_elsewhere(void **state) {
    (void)state;
    rig *self = rig_create(1);
    const ny_table *table = rig_found(self, "t", 3);
    rig_isolate(self, 0, true);
    bool is_done = false;
    ny_node_write write = {.done = note_done, .context = &is_done};
    rig_prepare(&write, table, 0, 1, 1);
    ny_node_write_submit(self->servers[0].node, table, 0, &write);
    assert_false(is_done);
    rig_run(self, 10 * (uint64_t)ELECTION_MS);
    assert_true(is_done && !write.is_refused && !write.tablet_has_failed);
    assert_int_equal(write.failure->code, NY_ILLEGAL_STATE);
    ny_node_write_clear(&write);
    ny_table_release(table);
    rig_free(self);
}

static void a_follower_serves_a_snapshot_or_gives_up(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_create(1);
    const ny_table *table = rig_found(self, "t", 3);
    ny_sim_jump_wall_clock(self->servers[1].os, 3000000);
    rig_write(self, table, 0, 10, 1);
    ny_timestamp snapshot = ny_node_now(self->servers[1].node);
    assert_int_equal(rig_count(self, 1, table, snapshot), 10);

    rig_isolate(self, 1, true);
    rig_write(self, table, 10, 10, 1);
    assert_int_equal(rig_count(self, 2, table, snapshot), 10);
    ny_scanner *scanner = NULL;
    ny_timestamp later = ny_node_now(self->servers[0].node);
    assert_int_equal(rig_open_scanner(self, 1, table, later, 0, &scanner, &status), NY_SERVICE_UNAVAILABLE);
    assert_int_equal(rig_count(self, 1, table, 0), 10);
    assert_int_equal(rig_count(self, 1, table, ny_node_tablet_snapshot(self->servers[1].node, table, 0)), 10);
    ny_timestamp far = later + ny_timestamp_from_micros(60000000);
    assert_int_equal(rig_open_scanner(self, 1, table, far, 0, &scanner, &status), NY_INVALID_ARGUMENT);
    rig_isolate(self, 1, false);
    assert_int_equal(rig_count(self, 1, table, later), 20);
    ny_table_release(table);
    rig_free(self);
}

static void a_new_leader_logs_the_schema_that_it_was_given(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_create(1);
    const ny_table *table = rig_found(self, "t", 3), *altered = rig_alter(table, add_column);
    assert_ok(ny_node_put_definition(self->servers[1].node, altered, &status));
    ny_scanner *scanner = NULL;
    assert_int_equal(rig_open_scanner(self, 1, altered, 0, ADDED_ID, &scanner, &status), NY_SERVICE_UNAVAILABLE);
    assert_int_equal(rig_count(self, 1, altered, 0), 0);

    rig_hand_over(self, table, 1);
    rig_run(self, 1000);
    for (int i = 0; i < SERVER_COUNT; i++)
        assert_int_equal(rig_describe(self, i, table).state.schema_version, altered->schema->version);

    /* The others' definitions are behind now, which clients must not take for their own mistake. */
    rig_hand_over(self, table, 0);
    assert_int_equal(join(self, 0, table), NY_SERVICE_UNAVAILABLE);
    assert_int_equal(ny_node_check_definition(self->servers[2].node, table, 0, &status), NY_SERVICE_UNAVAILABLE);
    rig_put_everywhere(self, altered);
    rig_put_everywhere(self, table);
    assert_int_equal(rig_describe(self, 0, table).revision, altered->revision);
    assert_int_equal(join(self, 0, altered), NY_OK);
    rig_write(self, altered, 0, 1, 1);
    ny_table_release(table);
    ny_table_release(altered);
    rig_free(self);
}

static void followers_let_go_of_the_history_that_their_leader_expires(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_create(1);
    const ny_table *table = rig_found(self, "t", 3);
    const ny_table *brief =
        rig_alter(table, (ny_alter_step){.kind = NY_SET_PROPERTY, .name = NY_PROPERTY_HISTORY_AGE, .text = "1"});
    for (int i = 0; i < 2; i++) rig_write(self, table, 0, 1000, 100);
    rig_run(self, 1000);
    for (int i = 0; i < SERVER_COUNT; i++) assert_ok(ny_node_maintain(self->servers[i].node, table, false, &status));
    assert_ok(ny_node_put_definition(self->servers[1].node, brief, &status));
    rig_run(self, 200000);
    assert_true(rig_stats(self, 1, table).history_bytes > 0);
    rig_put_everywhere(self, brief);
    rig_run(self, 5000);
    for (int i = 0; i < SERVER_COUNT; i++) assert_int_equal(rig_stats(self, i, table).history_bytes, 0);
    ny_table_release(table);
    ny_table_release(brief);
    rig_free(self);
}

static void reads_never_force_a_flush(void **state) {
    (void)state;
    rig *self = rig_create(1);
    const ny_table *table = rig_found(self, "t", 3);
    rig_write(self, table, 0, 10, 1);
    for (int i = 0; i < 1000; i++) {
        rig_run(self, 100);
        assert_int_equal(rig_count(self, 1, table, ny_node_now(self->servers[1].node)), 10);
    }
    assert_true(rig_stats(self, 1, table).applied.index > 1000);
    for (int i = 0; i < SERVER_COUNT; i++) assert_int_equal(rig_stats(self, i, table).flushed.index, 1);
    ny_table_release(table);
    rig_free(self);
}

static void a_stop_hands_leaderships_over(void **state) {
    (void)state;
    rig *self = rig_create(1);
    const ny_table *table = rig_found(self, "t", 3);
    rig_run(self, 5000);
    ny_node_stop(self->servers[0].node);
    assert_true(rig_describe(self, 1, table).state.role == NY_LEADER ||
                rig_describe(self, 2, table).state.role == NY_LEADER);
    ny_table_release(table);
    rig_free(self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_follower_refuses_writes),
        cmocka_unit_test(a_leader_that_is_cut_off_sends_its_writers_elsewhere),
        cmocka_unit_test(a_follower_serves_a_snapshot_or_gives_up),
        cmocka_unit_test(a_new_leader_logs_the_schema_that_it_was_given),
        cmocka_unit_test(followers_let_go_of_the_history_that_their_leader_expires),
        cmocka_unit_test(reads_never_force_a_flush),
        cmocka_unit_test(a_stop_hands_leaderships_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
