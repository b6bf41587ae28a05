/* Members under floods, with little memory, and with many tablets. */
#include "node/internal.h"
#include "rig.h"

typedef struct {
    unsigned running_count, stored_count, busy_count, moved_count;
} tally;

static void count_outcome(ny_node_write *write) {
    tally *counts = write->context;
    ny_code code = write->failure ? write->failure->code : NY_OK;
    counts->running_count--;
    counts->stored_count += code == NY_OK;
    counts->busy_count += code == NY_SERVICE_UNAVAILABLE;
    counts->moved_count += code == NY_ILLEGAL_STATE;
    ny_node_write_clear(write);
    free(write);
}

/* As a task, which may have to wait for the log. */
static void submit_now(void *context) {
    ny_node_write *write = context;
    ny_node_write_submit(write->node, write->table, 0, write);
}

static void submit(rig *self, int which, const ny_table *table, size_t bytes, tally *counts) {
    ny_node_write *write = NY_NEW(ny_node_write);
    write->done = count_outcome;
    write->context = counts;
    write->give_up_micros = ny_os_monotonic_micros(self->servers[which].os) + 5000000;
    rig_prepare(write, table, 0, 1, bytes);
    counts->running_count++;
    write->node = self->servers[which].node;
    write->table = table;
    ny_pool_post(write->node->env.workers, submit_now, write);
}

static void write_and_wait(rig *self, const ny_table *table, size_t bytes) {
    tally one = {0};
    submit(self, rig_leader(self, table), table, bytes, &one);
    while (one.running_count > 0) rig_run(self, 1);
    assert_int_equal(one.stored_count, 1);
}

/* The flooded tablet's only follower is slow, and then gone, so that its leader loses its place again and again. */
static void a_flooded_tablet_holds_up_no_other(void **state) {
    (void)state;
    for (unsigned seed = 0; seed < test_seeds(3); seed++) {
        rig *self = rig_create(seed);
        const ny_table *flooded = rig_found(self, "flooded", 2), *other = rig_found(self, "other", 3);
        ny_sim_set_sync_time(self->servers[0].os, 2000);
        ny_sim_set_sync_time(self->servers[1].os, 200000);
        tally flood = {0};
        unsigned overtaken_count = 0;
        for (int round = 0; round < 3; round++) {
            rig_hand_over(self, flooded, 0);
            rig_isolate(self, 1, round > 0);
            for (int step = 0; step < 100; step++) {
                for (int i = 0; i < 10; i++) submit(self, 0, flooded, 8000, &flood);
                unsigned ended_count = flood.stored_count + flood.moved_count, waiting_count = flood.running_count;
                write_and_wait(self, other, 8000);
                overtaken_count += waiting_count > 50 && flood.stored_count + flood.moved_count == ended_count;
                rig_run(self, 10);
            }
            rig_isolate(self, 1, false);
            rig_run(self, 10000);
        }
        assert_true(flood.stored_count > 0 && flood.busy_count > 0 && flood.moved_count > 0);
        assert_int_equal(flood.stored_count + flood.busy_count + flood.moved_count, 3000);
        assert_in_range(overtaken_count, 100, 300);
        assert_int_equal(self->servers[0].node->admission.in_flight_bytes, 0);
        ny_table_release(flooded);
        ny_table_release(other);
        rig_free(self);
    }
}

static void a_followers_memory_is_bounded_and_it_refuses_nothing(void **state) {
    (void)state;
    rig *self = rig_create(1);
    rig_restart_with_memory(self, 2, 2 << 20);
    ny_sim_set_sync_time(self->servers[2].os, 100000);
    const ny_budget *budget = &self->servers[2].node->memtables;
    const ny_table *table = rig_found(self, "t", 3);
    size_t most_bytes = 0;
    for (int i = 0; i < 300; i++) rig_write(self, table, 10 * (int64_t)i, 10, 1000);
    for (int i = 0; i < 100000 && rig_describe(self, 2, table).live_rows < 3000; i++) {
        most_bytes = NY_MAX(most_bytes, atomic_load(&budget->used_bytes));
        rig_run(self, 1);
    }
    assert_int_equal(rig_count(self, 2, table, 0), 3000);
    assert_in_range(most_bytes, budget->limit_bytes / 3, budget->limit_bytes * 3 / 2);
    ny_table_release(table);
    rig_free(self);
}

static void a_laggard_cannot_fill_the_log(void **state) {
    (void)state;
    rig *self = rig_create(1);
    rig_restart_with_memory(self, 0, 2 << 20);
    const ny_table *table = rig_found(self, "t", 3);
    rig_stop(self, 2);
    const ny_node *leader = self->servers[0].node;
    uint64_t kept_bytes = ny_memory_kept_log_bytes(&leader->plan, 100000), most_bytes = 0;
    uint32_t count = (uint32_t)(2 * kept_bytes / 100000);
    for (uint32_t i = 0; i < count; i++) {
        rig_write(self, table, 10 * (int64_t)i, 10, 10000);
        ny_wal_group_state log = ny_wal_get_group(leader->roster_log, rig_describe(self, 0, table).self.raft_id);
        most_bytes = NY_MAX(most_bytes, log.payload_bytes);
    }
    assert_in_range(most_bytes, kept_bytes / 2, kept_bytes * 3 / 2); /* While there is room, it is spared a copy. */
    rig_start(self, 2);
    rig_run(self, 30000);
    assert_int_equal(rig_count(self, 2, table, ny_node_now(self->servers[0].node)), 10 * count);
    ny_table_release(table);
    rig_free(self);
}

static void many_tablets_restart_without_a_sync_each_and_are_all_looked_after(void **state) {
    (void)state;
    enum { TABLE_COUNT = 600 };
    rig *self = rig_create(1);
    server *it = &self->servers[0];
    rig_restart_with_memory(self, 0, 256 << 20);
    const ny_table *tables[TABLE_COUNT];
    for (int i = 0; i < TABLE_COUNT; i++) {
        tables[i] = rig_found(self, "namesake", 1);
        rig_write(self, tables[i], 0, 1, 2000);
    }
    uint64_t sync_count = ny_sim_sync_count(it->os);
    rig_stop(self, 0);
    rig_start(self, 0);
    rig_run(self, 100000);
    assert_in_range(ny_sim_sync_count(it->os) - sync_count, 0, 15);

    ny_node_tune(it->node, &(ny_node_tuning){UINT64_MAX, 1000000, .history_age_micros = NY_HISTORY_AGE_MICROS_DEFAULT});
    rig_run(self, 600);
    for (int i = 0; i < TABLE_COUNT; i++) {
        ny_tablet_stats stats = rig_stats(self, 0, tables[i]);
        assert_true(stats.live_rows == 1 && stats.memory_bytes == 0);
        ny_table_release(tables[i]);
    }
    rig_free(self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flooded_tablet_holds_up_no_other),
        cmocka_unit_test(a_followers_memory_is_bounded_and_it_refuses_nothing),
        cmocka_unit_test(a_laggard_cannot_fill_the_log),
        cmocka_unit_test(many_tablets_restart_without_a_sync_each_and_are_all_looked_after),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
