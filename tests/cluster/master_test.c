/* Tables in a cluster: how changes reach the servers, and what a master does when they do not. */
#include "catalog/definition.h"
#include "cluster/rig.h"
#include "node/catalog_store.h"
#include "node/check.h"

static ny_alter_step set_replicas(uint32_t count) {
    return (ny_alter_step){.kind = NY_SET_REPLICA_COUNT, .replica_count = count};
}

static ny_alter_step range_step(ny_alter_kind kind, int tens) {
    return (ny_alter_step){.kind = kind, .range = rig_range(tens)};
}

static uint32_t settled_column_count(rig *self, const char *name) {
    const ny_schema *schema = ny_master_settled_schema(rig_master(self), rig_table(self, name));
    uint32_t count = schema->column_count;
    ny_schema_release(schema);
    return count;
}

static void fail_over(rig *self) {
    (void)rig_master(self);
    int leader = rig_find_leader(self);
    rig_crash(self, leader, NY_SIM_LOSE_SOME);
    rig_start(self, leader);
}

static void changes_reach_the_servers_in_any_weather(void **state) {
    (void)state;
    for (unsigned seed = 0; seed < test_seeds(10); seed++) {
        ny_status status;
        rig *self = rig_of_roles(seed, 1, 3);
        if (seed > 0) ny_sim_set_weather(self->network, &(ny_sim_weather){200, 2000, 80, 100, 100, 1500, 50});
        assert_ok(rig_try_create(self, "t", 4, 3, &status));
        assert_false(ny_master_is_created(rig_master(self), rig_table(self, "t")));
        RIG_AWAIT(self, ny_master_is_created(rig_master(self), rig_table(self, "t")));
        assert_true(seed > 0 || (rig_held(self) == 12 && rig_has_voters(self, "t", 3)));

        assert_ok(rig_try_alter(self, "t", rig_add_column, &status));
        assert_true(!rig_is_settled(self, "t") && settled_column_count(self, "t") == 1);
        RIG_AWAIT(self, rig_is_settled(self, "t"));
        assert_int_equal(settled_column_count(self, "t"), 2);
        assert_ok(rig_try_alter(self, "t", range_step(NY_ADD_RANGE, 1), &status));
        RIG_AWAIT(self, rig_is_settled(self, "t") && rig_held(self) == 24);
        assert_ok(rig_try_alter(self, "t", range_step(NY_DROP_RANGE, 0), &status));
        RIG_AWAIT(self, rig_is_settled(self, "t"));
        assert_true(seed > 0 || rig_held(self) == 12);
        assert_ok(rig_try_drop(self, "t", 0, &status));
        rig_run(self, 3000);
        RIG_AWAIT(self, rig_held(self) == 0);
        rig_free(self);
    }
}

static void the_replica_count_changes_through_even_numbers(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_nodes(1, 5);
    rig_create_filled(self, "t", 3, 1);
    static const uint32_t counts[] = {2, 3, 4, 5, 2, 1};
    for (size_t i = 0; i < NY_COUNT(counts); i++) {
        assert_ok(rig_try_alter(self, "t", set_replicas(counts[i]), &status));
        RIG_AWAIT(self, rig_has_voters(self, "t", counts[i]) && rig_held(self) == (size_t)3 * counts[i]);
    }
    assert_int_equal(rig_try_alter(self, "t", set_replicas(6), &status), NY_TOO_FEW_SERVERS);
    assert_int_equal(rig_try_alter(self, "t", set_replicas(0), &status), NY_INVALID_ARGUMENT);
    assert_int_equal(rig_row_count(self, "t"), 3);
    rig_free(self);
}

static void a_late_founder_starts_from_the_first_schema(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_roles(2, 1, 3);
    rig_stop(self, 3);
    rig_create_filled(self, "t", 1, 3);
    assert_ok(rig_try_alter(self, "t", rig_add_column, &status));
    RIG_AWAIT(self, rig_is_settled(self, "t"));
    ny_id id = rig_table(self, "t")->tablet_ids[0];
    rig_insert(self, id, 2);
    fail_over(self);
    rig_start(self, 3);
    ny_replica_report late;
    RIG_AWAIT(self, ny_node_describe_replica(self->servers[3].node, &id, &late) && late.live_rows == 2);
    assert_true(late.self.joined_index == 1 && late.state.schema_version == 1);
    rig_free(self);
}

static void a_tablet_whose_founders_never_come_is_placed_again(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_roles(3, 1, 2);
    ny_sim_pause(self->servers[2].os, true);
    assert_ok(rig_try_create(self, "t", 2, 1, &status));
    const ny_table *first = ny_table_retain(rig_table(self, "t"));
    RIG_AWAIT(self, rig_is_settled(self, "t"));
    const ny_id *ids = rig_table(self, "t")->tablet_ids;
    assert_int_equal(ny_id_equal(&ids[0], &first->tablet_ids[0]) + ny_id_equal(&ids[1], &first->tablet_ids[1]), 1);
    ny_table_release(first);
    /* The order to create is still waiting for it. */
    ny_sim_pause(self->servers[2].os, false);
    rig_run(self, 5000);
    assert_true(rig_held_by(self, 1) == 2 && rig_held_by(self, 2) == 0);
    rig_free(self);
}

/* What a backup does, of a directory that has no tablets yet. */
static void copy_directory(ny_os *os, const char *from, const char *to) {
    ny_status status;
    ny_names names = {0};
    assert_ok(ny_dir_create(os, to, &status));
    assert_ok(ny_dir_list(os, from, &names, &status));
    for (size_t i = 0; i < names.count; i++) {
        char *path = ny_format("%s/%s", from, names.items[i]), *copy = ny_format("%s/%s", to, names.items[i]);
        ny_buffer bytes = {0};
        ny_names inside = {0};
        bool in_doubt = false;
        if (ny_dir_list(os, path, &inside, &status) == NY_OK) {
            copy_directory(os, path, copy);
        } else {
            assert_ok(ny_path_read_all(os, path, SIZE_MAX / 2, &bytes, &status));
            assert_ok(ny_dir_replace_file(os, to, names.items[i], ny_buffer_slice(&bytes), &in_doubt, &status));
        }
        ny_names_free(&inside);
        ny_buffer_free(&bytes);
        free(path);
        free(copy);
    }
    ny_names_free(&names);
}

static void restoring_either_side_neither_empties_nor_deletes(void **state) {
    (void)state;
    rig *self = rig_of_roles(4, 1, 1);
    for (int i = 0; i < 2; i++) {
        rig_stop(self, i);
        copy_directory(self->servers[i].os, "/first", "/backup");
        rig_start(self, i);
    }
    rig_create_filled(self, "t", 2, 1);
    for (int restored = 0; restored < 2; restored++) {
        for (int i = 0; i < 2; i++) rig_stop(self, i);
        for (int i = 0; i < 2; i++) self->servers[i].path = i == restored ? "/backup" : "/first";
        for (int i = 0; i < 2; i++) rig_start(self, i);
        rig_run(self, 30000);
        assert_int_equal(rig_held(self), restored == 0 ? 2 : 0);
        assert_int_equal(rig_row_count(self, "t"), -1);
    }
    rig_free(self);
}

static void a_drop_waits_for_a_server_that_is_away(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_roles(5, 1, 4);
    rig_create_filled(self, "t", 4, 3);
    rig_stop(self, 4);
    /* By then it is no member, so only the memory of the drop can tell it. */
    RIG_AWAIT(self, rig_held(self) == 12 && rig_has_voters(self, "t", 3));
    assert_ok(rig_try_drop(self, "t", 0, &status));
    fail_over(self);
    rig_run(self, 700000);
    rig_start(self, 4);
    assert_int_equal(rig_held(self), 3);
    RIG_AWAIT(self, rig_held(self) == 0);
    ny_replica_report catalog;
    RIG_AWAIT_FOR(self, 700000,
                  ny_node_describe_replica(self->servers[0].node, &(ny_id){NY_CATALOG_TABLET_ID}, &catalog) &&
                      catalog.live_rows == (uint64_t)self->count + 1); /* The servers, and their level. */
    rig_free(self);
}

static void a_soft_deleted_table_waits_out_its_reserve(void **state) {
    (void)state;
    for (int count = 1; count <= 3; count += 2) {
        ny_status status;
        rig *self = rig_of_nodes(6, count);
        rig_create_filled(self, "t", 2, 1);
        assert_ok(rig_try_drop(self, "t", 20, &status));
        assert_int_equal(rig_try_create(self, "t", 2, 1, &status), NY_ALREADY_PRESENT);
        fail_over(self);
        const ny_table *table = ny_table_retain(rig_table(self, "t"));
        assert_ok(ny_master_recall_table(rig_master(self), table, "u", &status));
        assert_int_equal(ny_master_drop_table(rig_master(self), table, 0, &status), NY_ABORTED);
        ny_table_release(table);
        rig_run(self, 25000);
        assert_int_equal(rig_row_count(self, "u"), 2);

        assert_ok(rig_try_drop(self, "u", 20, &status));
        ny_sim_jump_wall_clock(self->servers[rig_find_leader(self)].os, INT64_C(1000) * 1000000);
        rig_run(self, 15000);
        assert_non_null(rig_table(self, "u"));
        RIG_AWAIT(self, !rig_table(self, "u") && rig_held(self) == 0);
        rig_free(self);
    }
}

/* Returns its id. */
static ny_id drop_and_keep(rig *self, const char *seconds) {
    ny_status status;
    int64_t purge_micros = 0;
    ny_alter_step age = {.kind = NY_SET_PROPERTY, .name = NY_PROPERTY_HISTORY_AGE, .text = seconds};
    assert_ok(rig_try_alter(self, "t", age, &status));
    const ny_table *table = ny_table_retain(rig_table(self, "t"));
    ny_id id = table->id;
    RIG_AWAIT(self, ny_master_drop_and_keep(rig_master(self), table, &purge_micros, &status) == NY_OK);
    assert_true(purge_micros > 0 && !rig_table(self, "t"));
    ny_table_release(table);
    return id;
}

static void dropped_tables_give_up_their_name_and_each_has_its_own_time(void **state) {
    (void)state;
    for (int count = 1; count <= 3; count += 2) {
        ny_status status;
        rig *self = rig_of_nodes(7, count);
        rig_create_filled(self, "t", 2, 1);
        ny_id lasting = drop_and_keep(self, "1000");
        rig_create_filled(self, "t", 3, 1);
        drop_and_keep(self, "60");
        rig_create_filled(self, "t", 1, 1);
        fail_over(self);
        assert_int_equal(rig_held(self), 6);
        rig_run(self, 60000);
        RIG_AWAIT(self, rig_held(self) == 3);

        const ny_table *table = NULL;
        assert_ok(ny_master_find_table(rig_master(self), &lasting, NULL, &table, &status));
        assert_int_equal(ny_master_recall_table(rig_master(self), table, "t", &status), NY_ALREADY_PRESENT);
        assert_ok(ny_master_recall_table(rig_master(self), table, "u", &status));
        ny_table_release(table);
        RIG_AWAIT(self, rig_is_settled(self, "u"));
        assert_true(rig_row_count(self, "u") == 2 && rig_row_count(self, "t") == 1);
        rig_free(self);
    }
}

static void modes_outlast_the_leader(void **state) {
    (void)state;
    ny_status status;
    ny_server_state server;
    rig *self = rig_of_roles(7, 3, 4);
    rig_create_filled(self, "t", 4, 3);
    const ny_id *id = &self->servers[3].id;
    assert_ok(ny_master_set_mode(rig_master(self), id, NY_MODE_MAINTENANCE, &status));
    rig_stop(self, 3);
    fail_over(self);
    rig_run(self, 30000);
    assert_true(rig_find_server(self, id, &server) && server.mode == NY_MODE_MAINTENANCE && !server.is_up);
    assert_true(server.replica_count == 3 && server.leader_count == 0 && rig_held(self) == 9);

    rig_start(self, 3);
    assert_ok(ny_master_set_mode(rig_master(self), id, NY_MODE_DECOMMISSIONING, &status));
    fail_over(self);
    RIG_AWAIT(self, rig_held_by(self, 3) == 0 && rig_has_voters(self, "t", 3));
    assert_true(rig_find_server(self, id, &server) && server.replica_count == 0 && rig_row_count(self, "t") == 4);
    assert_int_equal(rig_try_create(self, "u", 2, 4, &status), NY_TOO_FEW_SERVERS);
    rig_free(self);
}

static ny_location locate_in_pairs(void *context, const char *host) {
    (void)context;
    return (ny_location){{'/', (char)('a' + (host[1] - '0') / 2)}};
}

static void replicas_are_spread_over_locations(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_create(8);
    self->locate = locate_in_pairs;
    for (int i = 0; i < 5; i++) rig_join(self, NY_ROLE_BOTH, i ? "0" : NULL);
    assert_ok(rig_try_create(self, "t", 6, 3, &status));
    RIG_AWAIT(self, rig_is_settled(self, "t"));
    assert_true(rig_held_by(self, 0) + rig_held_by(self, 1) == 6 && rig_held_by(self, 4) == 6);
    rig_free(self);
}

static void a_deposed_leader_changes_nothing(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_roles(9, 3, 3);
    rig_create_filled(self, "t", 2, 3);
    int old = rig_find_leader(self);
    for (int i = 0; i < 3; i++) {
        ny_sim_block_link(self->servers[old].os, self->servers[i].os, i != old);
        ny_sim_block_link(self->servers[i].os, self->servers[old].os, i != old);
    }
    assert_int_equal(rig_try_drop(self, "t", 0, &status), NY_ILLEGAL_STATE);
    rig_create_filled(self, "u", 2, 3);
    assert_true(rig_find_leader(self) != old && rig_row_count(self, "t") == 2 && rig_held(self) == 12);
    rig_free(self);
}

static void put_old_errand(ny_catalog_edit *edit, const ny_id *tablet_id, uint8_t kind, const ny_id *server_id) {
    uint8_t value[1 + NY_ID_CHARS] = {kind};
    memcpy(value + 1, server_id->text, NY_ID_CHARS);
    ny_edit_row(edit, NY_ROW_ERRAND, tablet_id->text, &(ny_slice){value, sizeof value});
}

static void set_event(ny_proposal *proposal) {
    assert_null(proposal->failure);
    ny_event_set(proposal->context);
}

static void write_behind_the_master(rig *self, ny_catalog_edit *edit) {
    ny_status status;
    ny_slot *slot = NULL;
    ny_event written;
    ny_event_init(&written, self->servers[0].os);
    ny_proposal proposal = {.kind = NY_ENTRY_WRITE, .done = set_event, .context = &written};
    assert_ok(ny_edit_finish(edit, &proposal.body, &status));
    assert_ok(ny_node_use_replica(self->servers[0].node, &(ny_id){NY_CATALOG_TABLET_ID}, &slot, &status));
    assert_ok(ny_replica_propose(ny_slot_replica(slot), &proposal, &status));
    ny_event_wait(&written);
    ny_slot_release(slot);
}

/* Such a catalog names each tablet's server in its table, and has errands in rows of their own. */
static void a_catalog_from_before_members_is_taken_over(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_roles(11, 1, 2);
    rig_create_filled(self, "doomed", 2, 1);
    rig_create_filled(self, "t", 2, 1);
    ny_table parts = *rig_table(self, "t");
    ny_id tablet_ids[2] = {parts.tablet_ids[0], {"0123456789abcdef0123456789abcdef"}}, server_ids[2];
    ny_replica_locations location;
    assert_ok(ny_master_locate(rig_master(self), &parts, 0, &location, &status));
    server_ids[0] = server_ids[1] = location.replicas[0].server_id;

    ny_catalog_edit edit = {0};
    const ny_table *doomed = rig_table(self, "doomed"), *old = NULL;
    ny_edit_table(&edit, doomed->id, NULL);
    for (uint32_t i = 0; i < 2; i++) {
        assert_ok(ny_master_locate(rig_master(self), doomed, i, &location, &status));
        put_old_errand(&edit, &doomed->tablet_ids[i], 2, &location.replicas[0].server_id);
        ny_edit_row(&edit, NY_ROW_TABLET, doomed->tablet_ids[i].text, NULL);
        ny_edit_row(&edit, NY_ROW_TABLET, parts.tablet_ids[i].text, NULL);
        ny_edit_row(&edit, NY_ROW_SERVER, self->servers[1 + i].id.text, NULL);
    }
    parts.tablet_ids = tablet_ids;
    parts.server_ids = server_ids;
    parts.revision++;
    assert_ok(ny_table_assemble(&parts, &old, &status));
    ny_edit_table(&edit, old->id, old);
    ny_table_release(old);
    put_old_errand(&edit, &tablet_ids[1], 1, &server_ids[1]);
    write_behind_the_master(self, &edit);

    fail_over(self);
    /* The tablet that the table no longer names is not the master's to delete. */
    RIG_AWAIT(self, rig_row_count(self, "t") == 1 && rig_held(self) == 3);
    assert_ok(rig_try_alter(self, "t", rig_add_column, &status));
    fail_over(self);
    RIG_AWAIT(self, rig_is_settled(self, "t") && rig_row_count(self, "t") == 1);
    assert_true(!rig_table(self, "t")->server_ids && rig_held(self) == 3);
    rig_free(self);
}

static uint64_t idle_bytes_per_second(rig *self) {
    rig_run(self, 5000);
    uint64_t before = ny_sim_network_totals(self->network).packet_bytes;
    rig_run(self, 10000);
    return (ny_sim_network_totals(self->network).packet_bytes - before) / 10;
}

/* More than one report holds, and more than a server is told to create at once. */
static void many_idle_tablets_cost_no_traffic(void **state) {
    (void)state;
    ny_status status;
    rig *self = rig_of_roles(10, 1, 1);
    uint64_t without = idle_bytes_per_second(self);
    assert_ok(rig_try_create(self, "t", 1200, 1, &status));
    RIG_AWAIT(self, rig_is_settled(self, "t"));
    fail_over(self);
    RIG_AWAIT(self, rig_row_count(self, "t") == 0);
    assert_in_range(idle_bytes_per_second(self), 0, without * 5 / 4);
    rig_insert(self, rig_table(self, "t")->tablet_ids[1199], 1);
    RIG_AWAIT(self, rig_row_count(self, "t") == 1);
    rig_free(self);
}

/* Returns how many changes the master acknowledged. */
static int change_tables(rig *self) {
    ny_status status;
    for (int step = 0; step < 4; step++) {
        if (rig_find_leader(self) < 0) return step;
        ny_code code = step == 0   ? rig_try_create(self, "new", 2, 1, &status)
                       : step == 1 ? rig_try_alter(self, "kept", rig_add_column, &status)
                       : step == 2 ? rig_try_alter(self, "kept", range_step(NY_ADD_RANGE, 1), &status)
                                   : rig_try_drop(self, "doomed", 0, &status);
        if (code != NY_OK) return step;
        rig_run(self, 50);
    }
    return 4;
}

static void fail_on_damage(void *context, const char *path, const char *table, uint64_t bytes,
                           const ny_status *problem) {
    (void)context, (void)path, (void)table, (void)bytes;
    if (problem) fail_msg("%s", problem->message);
}

static void verify(rig *self, int acknowledged) {
    ny_status status;
    const ny_table *kept = rig_table(self, "kept");
    bool has_new = rig_table(self, "new"), has_doomed = rig_table(self, "doomed");
    size_t tablet_count = kept->partitioning.tablet_count + 2U * has_new + 2U * has_doomed;
    int found = has_new + (kept->schema->column_count == 2) + (kept->partitioning.range_count == 2) + !has_doomed;
    assert_in_range(found, acknowledged, acknowledged + 1);
    RIG_AWAIT(self, rig_is_settled(self, "kept") && rig_row_count(self, "kept") == 2 && rig_held(self) == tablet_count);
    RIG_AWAIT(self,
              (!has_new || rig_row_count(self, "new") == 0) && (!has_doomed || rig_row_count(self, "doomed") == 2));
    for (int i = 0; i < self->count; i++) {
        rig_stop(self, i);
        ny_check_summary summary;
        assert_ok(ny_node_check(self->servers[i].os, "/first", fail_on_damage, NULL, &summary, &status));
    }
}

static void power_may_fail_at_any_change_of_either_side(void **state) {
    (void)state;
    for (int victim = 0; victim < 2; victim++) {
        bool was_cut = true;
        for (uint64_t nth = 1; was_cut; nth++) {
            rig *self = rig_of_roles(nth, 1, 2);
            rig_create_filled(self, "kept", 2, 1);
            rig_create_filled(self, "doomed", 2, 1);
            ny_sim_cut_power(self->servers[victim].os, nth);
            int acknowledged = change_tables(self);
            was_cut = ny_sim_power_is_cut(self->servers[victim].os);
            rig_crash(self, victim, (ny_sim_loss)(nth % 3));
            rig_start(self, victim);
            verify(self, acknowledged);
            rig_free(self);
        }
    }
}

static void idle_replicas_of_a_failed_disk_are_replaced_elsewhere(void **state) {
    (void)state;
    rig *self = rig_of_roles(1, 1, 4);
    rig_create_filled(self, "t", 8, 3);
    ny_root_fail(ny_disk_root(ny_node_disk(self->servers[4].node), 0), &(ny_status){.code = NY_IO_ERROR});
    RIG_AWAIT(self, rig_held_by(self, 1) + rig_held_by(self, 2) + rig_held_by(self, 3) == 24);
    size_t held = rig_held_by(self, 4);
    rig_create_filled(self, "later", 8, 1);
    for (int i = 0; i < 200; i++, rig_run(self, 50)) assert_true(rig_held_by(self, 4) <= held);
    assert_true(rig_has_voters(self, "t", 3) && rig_has_voters(self, "later", 1));
    rig_free(self);
}

static void tables_of_one_tablet_made_in_a_rush_are_spread_evenly(void **state) {
    (void)state;
    enum { SERVER_COUNT = 5, TABLE_COUNT = 40 };
    ny_status status;
    rig *self = rig_of_roles(1, 1, SERVER_COUNT);
    for (int i = 0; i < TABLE_COUNT; i++)
        assert_ok(rig_try_create(self, (char[]){(char)('a' + i % 10), (char)('a' + i / 10), 0}, 1, 3, &status));
    RIG_AWAIT(self, rig_held(self) == (size_t)3 * TABLE_COUNT);
    fail_over(self);
    rig_run(self, 3000);
    for (int i = 0; i < TABLE_COUNT; i++)
        assert_true(rig_has_voters(self, (char[]){(char)('a' + i % 10), (char)('a' + i / 10), 0}, 3));
    for (int i = 1; i <= SERVER_COUNT; i++) {
        ny_server_state server;
        assert_true(rig_find_server(self, &self->servers[i].id, &server));
        assert_int_equal(server.replica_count, 3 * TABLE_COUNT / SERVER_COUNT);
        assert_in_range(server.leader_count, TABLE_COUNT / SERVER_COUNT - 1, TABLE_COUNT / SERVER_COUNT + 1);
    }
    rig_free(self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changes_reach_the_servers_in_any_weather),
        cmocka_unit_test(the_replica_count_changes_through_even_numbers),
        cmocka_unit_test(a_late_founder_starts_from_the_first_schema),
        cmocka_unit_test(a_tablet_whose_founders_never_come_is_placed_again),
        cmocka_unit_test(restoring_either_side_neither_empties_nor_deletes),
        cmocka_unit_test(a_drop_waits_for_a_server_that_is_away),
        cmocka_unit_test(a_soft_deleted_table_waits_out_its_reserve),
        cmocka_unit_test(idle_replicas_of_a_failed_disk_are_replaced_elsewhere),
        cmocka_unit_test(dropped_tables_give_up_their_name_and_each_has_its_own_time),
        cmocka_unit_test(modes_outlast_the_leader),
        cmocka_unit_test(replicas_are_spread_over_locations),
        cmocka_unit_test(tables_of_one_tablet_made_in_a_rush_are_spread_evenly),
        cmocka_unit_test(a_deposed_leader_changes_nothing),
        cmocka_unit_test(a_catalog_from_before_members_is_taken_over),
        cmocka_unit_test(many_idle_tablets_cost_no_traffic),
        cmocka_unit_test(power_may_fail_at_any_change_of_either_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
