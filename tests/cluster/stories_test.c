/* Things that happen to a cluster in a set order, on the simulation of simulation_test.c and under all its checks. */
#include "simulation/model.h"
#include "simulation/seeds.h"
#include "simulation/watch.h"
#include "testing.h"

static void await_voters(world *self, const ny_id *tablet_id, uint32_t count) {
    for (uint64_t deadline = world_now(self) + 30 * SECOND;; world_sleep(self, 10 * MILLISECOND)) {
        const ny_membership *members = watch_membership_of(self, tablet_id);
        if (members && members->count == count && ny_membership_voter_count(members) == count) return;
        if (world_now(self) > deadline) world_fail("%.6s does not come to have %u voters", tablet_id->text, count);
    }
}

static void start_writers_and_reader(world *self) {
    for (int i = 0; i < 4; i++) clients_start(self, writer_run);
    clients_start(self, reader_run);
}

static model_table *start_three_nodes(world *self, uint32_t range_count, uint32_t replica_count) {
    for (int i = 0; i < 3; i++) server_add(self, NY_ROLE_BOTH, 0);
    await_voters(self, &catalog_id, 3);
    return definer_create(self, range_count, replica_count);
}

static void grow_and_lose_the_first(world *self) {
    self->preemption_odds = 64;
    server *first = server_add(self, NY_ROLE_BOTH, 0);
    model_table *table = definer_create(self, 2, 1);
    start_writers_and_reader(self);
    world_sleep(self, SECOND);
    for (int i = 0; i < 2; i++) server_add(self, NY_ROLE_BOTH, pick(self, SECOND));
    definer_set_replica_count(self, table, 3);
    await_voters(self, &catalog_id, 3);
    for (size_t i = 0; i < table->tablets.count; i++) await_voters(self, &table->tablets.items[i]->id, 3);
    world_sleep(self, 200 * MILLISECOND);

    first->is_lost = true;
    server_crash(first, NY_SIM_LOSE_ALL, 0);
    writer *client = writer_create(self);
    for (size_t i = 0; i < table->tablets.count; i++) {
        uint64_t lost_micros = world_now(self);
        writer_finish(self, client, writer_draft(self, client, table->tablets.items[i]));
        if (world_now(self) - lost_micros > 3 * SECOND) world_fail("the two that are left are slow to take over");
    }
    server_add(self, NY_ROLE_BOTH, 0);
    world_settle(self);
}

static void one_node_grows_to_three_and_outlives_the_first(void **state) {
    (void)state;
    run_seeds(__func__, grow_and_lose_the_first, test_seeds(10), false);
}

static void work_without_faults(world *self) {
    self->preemption_odds = 64;
    self->never_freezes = true;
    self->padding_bytes_max = PADDING_BYTES_MAX;
    start_three_nodes(self, 3, 3);
    start_writers_and_reader(self);
    world_sleep(self, SECOND);
    uint64_t election_count = self->result.counts[TALLY_ELECTIONS];
    for (uint32_t i = 0; i < self->server_count; i++) ny_sim_set_sync_time(self->servers[i].os, 100 * MILLISECOND);
    world_sleep(self, 10 * SECOND);
    world_settle(self);
    if (self->result.counts[TALLY_ELECTIONS] != election_count) world_fail("there was a needless election");
}

static void load_and_slow_disks_cost_no_election(void **state) {
    (void)state;
    run_seeds(__func__, work_without_faults, test_seeds(5), false);
}

static void crash_unless_first_to_know(void *context, moment what, server *where) {
    server *heir = context;
    if (what != MOMENT_NEW_MEMBERS) return;
    heir->world->on_moment = NULL;
    if (where != heir) server_crash(heir, NY_SIM_LOSE_ALL, 4 * SECOND);
}

/* The successor commits its own removal, which the other member misses. That one will need its vote. */
static void elect_a_member_that_is_leaving(world *self) {
    const ny_id *tablet_id = &start_three_nodes(self, 1, 2)->tablets.items[0]->id;
    world_sleep(self, SECOND);
    server *leader = watch_leader_of(self, tablet_id);
    ny_sim_set_sync_time(leader->os, 30 * MILLISECOND);
    self->on_moment = crash_unless_first_to_know;
    self->moment_context = leader;
    for (int i = 0; i < 20 && self->on_moment; i++, world_sleep(self, 300 * MILLISECOND))
        order_removal_of_successor(self);
    world_sleep(self, 4 * SECOND);
    world_settle(self);
}

static void a_leader_that_is_removed_stays_until_its_heir_knows(void **state) {
    (void)state;
    run_seeds(__func__, elect_a_member_that_is_leaving, test_seeds(10), false);
}

static void retry_after_a_jump(world *self) {
    model_tablet *tablet = start_three_nodes(self, 1, 3)->tablets.items[0];
    writer *early = writer_create(self), *late = writer_create(self);
    model_write *write = writer_draft(self, early, tablet);
    writer_finish(self, early, write);
    ny_sim_jump_wall_clock(early->favourite->os, (int64_t)(SECOND * 24 * 3600));
    writer_finish(self, late, writer_draft(self, late, tablet));
    server_crash(early->favourite, NY_SIM_LOSE_SOME, 2 * SECOND);
    writer_finish(self, early, write);
    if (self->result.counts[TALLY_REPEATED_ANSWERS] == 0) world_fail("the retry was not answered");
    world_settle(self);
}

static void a_retry_gets_its_answer_after_a_clock_jump_and_a_failover(void **state) {
    (void)state;
    run_seeds(__func__, retry_after_a_jump, test_seeds(3), false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_node_grows_to_three_and_outlives_the_first),
        cmocka_unit_test(load_and_slow_disks_cost_no_election),
        cmocka_unit_test(a_leader_that_is_removed_stays_until_its_heir_knows),
        cmocka_unit_test(a_retry_gets_its_answer_after_a_clock_jump_and_a_failover),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
