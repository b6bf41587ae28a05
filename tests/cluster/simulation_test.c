/* Whole clusters under random faults. docs/development.md says what is checked, and how to follow a failure. */
#include "simulation/seeds.h"
#include "testing.h"

enum { FAULT_SECONDS = 20 };

/* A node that is alone at first, or masters and tablet servers that start in any order. */
static void add_servers(world *self) {
    self->has_separate_masters = self->seed % 2 == 0;
    uint32_t count = 3 + pick(self, self->has_separate_masters ? 2 : 3);
    for (uint32_t left = !self->has_separate_masters ? 0 : chance(self, 80) ? 3 : 1; left > 0; left--)
        server_add(self, NY_ROLE_MASTER, pick(self, 300 * MILLISECOND));
    for (uint32_t i = 0; i < count; i++) {
        if (self->has_separate_masters) server_add(self, NY_ROLE_TABLET_SERVER, pick(self, 300 * MILLISECOND));
        else server_add(self, NY_ROLE_BOTH, i == 0 ? 0 : pick(self, 3 * SECOND));
    }
}

static void suffer_random_faults(world *self) {
    self->tuning.balances = chance(self, 50);
    self->copy_bytes_per_sec = chance(self, 50) ? 0 : pick_scale(self, 64 * NY_KIB, NY_MIB);
    self->preemption_odds = chance(self, 50) ? 0 : (uint32_t)pick_scale(self, 16, 512);
    if (chance(self, 15)) self->padding_bytes_max = PADDING_BYTES_MAX;
    if (chance(self, 25)) self->election_ms = pick_scale(self, 400, 2000);
    self->call_loss_percent = pick(self, 8);
    self->replica_count_min = chance(self, 40) ? 3 : 1;
    add_servers(self);
    clients_start(self, definer_run);
    for (uint32_t left = 2 + pick(self, 4); left > 0; left--) clients_start(self, writer_run);
    for (uint32_t left = 1 + pick(self, 3); left > 0; left--) clients_start(self, reader_run);
    for (uint32_t left = self->keeps_no_history ? 2 : 0; left > 0; left--) clients_start(self, consumer_run);
    if (self->keeps_no_history) clients_start(self, expirer_run);
    world_sleep(self, pick(self, 3 * SECOND));
    faults_run(self, FAULT_SECONDS * SECOND);
    world_settle(self);
}

static void report_tallies(const run_result *sums, tally first, tally end, bool needs_all) {
    static const char *const names[TALLY_END] = {
        "writes",          "repeated answers", "reads of leaders", "reads of followers",
        "table changes",   "elections",        "memberships",      "tablet copies",
        "crashes",         "lost machines",    "failed replicas",  "changes read",
        "resumed windows", "expiries",
    };
    for (size_t i = first; !getenv("NYALA_SEEDS") && i < end; i++) {
        print_message("%10" PRIu64 " %s\n", sums->counts[i], names[i]);
        if (needs_all && sums->counts[i] == 0) fail_msg("no run had any %s", names[i]);
    }
}

static void clusters_lose_nothing_and_mend_themselves(void **state) {
    (void)state;
    unsigned seed_count = test_seeds(200);
    run_result sums = run_seeds(__func__, suffer_random_faults, seed_count, false);
    report_tallies(&sums, TALLY_WRITES, TALLY_CHANGES, seed_count >= 200);
}

static void consume_under_random_faults(world *self) {
    self->keeps_no_history = true;
    suffer_random_faults(self);
}

static void feeds_replay_exactly_and_holds_survive_faults(void **state) {
    (void)state;
    unsigned seed_count = test_seeds(10);
    run_result sums = run_seeds(__func__, consume_under_random_faults, seed_count, false);
    report_tallies(&sums, TALLY_CHANGES, TALLY_TRANSFERS, seed_count >= 10);
}

static void a_seed_repeats_bit_for_bit(void **state) {
    (void)state;
    run_seeds(__func__, suffer_random_faults, test_seeds(10), true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clusters_lose_nothing_and_mend_themselves),
        cmocka_unit_test(feeds_replay_exactly_and_holds_survive_faults),
        cmocka_unit_test(a_seed_repeats_bit_for_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
