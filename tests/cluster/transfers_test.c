/* Transactions in whole clusters, on the simulation of simulation_test.c and under all its checks. */
#include "simulation/bank.h"
#include "simulation/seeds.h"
#include "simulation/watch.h"
#include "testing.h"

enum {
    FAULT_SECONDS = 12,
    MESSAGES_PER_TRANSFER = 16, /* To begin, to join twice, to commit, and two orders to each tablet; all answered. */
    VICTIM_KINDS = 3,
};

static void add_servers(world *self, bool has_separate_masters, uint32_t count) {
    self->has_separate_masters = has_separate_masters;
    self->transactions.keepalive_ms = 4000;
    for (uint32_t i = 0; has_separate_masters && i < 3; i++) server_add(self, NY_ROLE_MASTER, 0);
    for (uint32_t i = 0; i < count; i++)
        server_add(self, has_separate_masters ? NY_ROLE_TABLET_SERVER : NY_ROLE_BOTH, 0);
}

static void crash(server *victim) {
    world *all = victim->world;
    ny_sim_loss loss = pick(all, NY_SIM_LOSE_NONE + 1);
    uint64_t down_micros = pick_scale(all, MILLISECOND, 2 * SECOND);
    if (chance(all, 60)) server_crash(victim, loss, down_micros);
    else server_crash_at_change(victim, 1 + pick(all, 3), loss, down_micros);
}

static void crash_all(world *all) {
    for (uint32_t i = 0; i < all->server_count; i++) crash(&all->servers[i]);
}

static void strike_now_and_then(bank *self, server *from, server *to) {
    world *all = self->world;
    if (self->messages_to_skip-- > 0) return;
    self->messages_to_skip = (uint32_t)pick_scale(all, 40, 600);
    server *victim = chance(all, 50) ? from : to;
    if (chance(all, 10)) crash_all(all);
    else if (chance(all, 30)) server_pause(victim, pick_scale(all, 500 * MILLISECOND, 4 * SECOND));
    else crash(victim);
}

static void alter_now_and_then(void *context) {
    world *all = context;
    for (; !all->clients_must_stop; world_sleep(all, pick_scale(all, SECOND, 4 * SECOND)))
        definer_add_column(all, model_pick_tablet(all)->table);
}

static void start_clients(world *self, uint32_t teller_count) {
    for (uint32_t i = 0; i < teller_count; i++) clients_start(self, teller_run);
    clients_start(self, auditor_run);
    clients_start(self, writer_run);
    clients_start(self, reader_run);
}

static void transfer_under_random_faults(world *self) {
    self->tuning.balances = chance(self, 50);
    self->preemption_odds = chance(self, 50) ? 0 : (uint32_t)pick_scale(self, 16, 512);
    self->call_loss_percent = pick(self, 8);
    add_servers(self, self->seed % 2 == 0, 3 + pick(self, 2));
    model_table *first = definer_create(self, 2, 3);
    bank_open(self, first, definer_create(self, 1, chance(self, 70) ? 3 : 1));
    start_clients(self, 2 + pick(self, 4));
    if (chance(self, 30)) clients_start(self, alter_now_and_then);
    self->bank->messages_to_skip = pick(self, 200);
    if (chance(self, 60)) self->bank->on_message = strike_now_and_then;
    faults_run(self, FAULT_SECONDS * SECOND);
    bank_close(self->bank);
}

static void transfers_keep_their_total_under_random_faults(void **state) {
    (void)state;
    static const char *const names[] = {"transfers", "conflicts", "lost transactions", "abandoned transactions",
                                        "audits"};
    unsigned seed_count = test_seeds(20);
    run_result sums = run_seeds(__func__, transfer_under_random_faults, seed_count, false);
    for (size_t i = 0; !getenv("NYALA_SEEDS") && i < NY_COUNT(names); i++) {
        print_message("%10" PRIu64 " %s\n", sums.counts[TALLY_TRANSFERS + i], names[i]);
        if (seed_count >= 20 && sums.counts[TALLY_TRANSFERS + i] == 0) fail_msg("no run had any %s", names[i]);
    }
}

/* The seed says who crashes: all, the sender or the recipient. */
static void strike_once(bank *self, server *from, server *to) {
    if (self->messages_to_skip-- > 0) return;
    self->on_message = NULL;
    uint64_t kind = self->world->seed % VICTIM_KINDS;
    if (kind == 0) crash_all(self->world);
    else crash(kind == 1 ? from : to);
}

/* It still reaches the tablet servers, and does not know at first that it can store nothing. */
static void cut_off_coordinator(bank *self, server *from, server *to) {
    (void)from, (void)to;
    if (self->messages_to_skip-- > 0) return;
    self->on_message = NULL;
    world *all = self->world;
    const server *leader = watch_leader_of(all, &catalog_id);
    trace("%s is cut off from the other masters", leader->name);
    for (const server *other = all->servers; other < all->servers + all->server_count; other++) {
        if (other == leader || other->role != NY_ROLE_MASTER) continue;
        ny_sim_block_link(leader->os, other->os, true);
        ny_sim_block_link(other->os, leader->os, true);
    }
}

/* One run takes the steps in turn, with a transfer for each. */
static void strike_at_every_step(world *self, bool has_separate_masters, bool is_brief, message_hook *strike) {
    add_servers(self, has_separate_masters, 3);
    bank_open(self, definer_create(self, 2, 3), NULL);
    bank *accounts = self->bank;
    accounts->is_patient = true;
    for (uint32_t step = 0; step < MESSAGES_PER_TRANSFER; step++) {
        accounts->messages_to_skip = step;
        accounts->on_message = strike;
        (void)teller_transfer(accounts, (account){0, 0}, (account){1, 0}, is_brief, false);
        for (int waited = 0; waited < 100 && accounts->on_message; waited++) world_sleep(self, 10 * MILLISECOND);
        if (accounts->on_message && accounts->transfers.items[step].timestamp)
            world_fail("a transfer takes only %u messages", step);
        accounts->on_message = NULL;
        world_sleep(self, 2 * SECOND);
        faults_heal(self);
        do world_sleep(self, 500 * MILLISECOND);
        while (!servers_have_joined(self));
    }
    bank_close(accounts);
}

static void crash_at_every_step(world *self) {
    strike_at_every_step(self, self->seed % 2 == 0, self->seed % 4 >= 2, strike_once);
}

static void depose_at_every_step(world *self) {
    strike_at_every_step(self, true, self->seed % 2 == 1, cut_off_coordinator);
}

static void a_deposed_coordinator_tells_nothing_that_its_successor_denies(void **state) {
    (void)state;
    run_seeds(__func__, depose_at_every_step, test_seeds(2), false);
}

static void a_crash_at_any_step_leaves_all_or_nothing(void **state) {
    (void)state;
    run_seeds(__func__, crash_at_every_step, test_seeds(4 * VICTIM_KINDS), false);
}

static void contend(world *self) {
    self->preemption_odds = 64;
    self->never_freezes = true;
    add_servers(self, false, self->seed % 2 ? 3 : 1);
    bank_open(self, definer_create(self, 3, self->server_count), NULL);
    self->bank->is_patient = true;
    start_clients(self, 12);
    world_sleep(self, 2 * SECOND);
    bank_close(self->bank);
    if (self->result.counts[TALLY_TRANSFERS] < 10) world_fail("hardly any transfer has committed");
}

static void commits_that_share_tablets_never_deadlock(void **state) {
    (void)state;
    run_seeds(__func__, contend, test_seeds(2), true);
}

static void grow_under_transfers(world *self) {
    add_servers(self, false, 1);
    model_table *table = definer_create(self, 2, 1);
    bank_open(self, table, NULL);
    self->bank->is_patient = true;
    start_clients(self, 4);
    for (int i = 0; i < 2; i++) server_add(self, NY_ROLE_BOTH, pick(self, SECOND));
    definer_set_replica_count(self, table, 3);
    world_sleep(self, 2 * SECOND);
    bank_close(self->bank);
}

static void transactions_go_on_while_one_node_becomes_a_cluster(void **state) {
    (void)state;
    run_seeds(__func__, grow_under_transfers, test_seeds(2), false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transfers_keep_their_total_under_random_faults),
        cmocka_unit_test(a_crash_at_any_step_leaves_all_or_nothing),
        cmocka_unit_test(a_deposed_coordinator_tells_nothing_that_its_successor_denies),
        cmocka_unit_test(commits_that_share_tablets_never_deadlock),
        cmocka_unit_test(transactions_go_on_while_one_node_becomes_a_cluster),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
