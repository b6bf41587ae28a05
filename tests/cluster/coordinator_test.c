/* The coordinator's answers and limits in a cluster, through changes of masters and among servers of two releases. */
#include "cluster/master/level.h"
#include "node/coordinator/host.h"
#include "participating.h"
#include "rig.h"

enum { MASTERS = 3, TABLET_SERVERS = 2, PATIENCE_MICROS = 60 * 1000 * 1000 };

#define MINUTE_MS UINT64_C(60000)
#define WRAPPED(name) __wrap_##name
#define REAL(name) __real_##name

static ny_id old_server;

/* The linker sends others' calls here, so that one server seems to be of the release before. */
uint16_t REAL(ny_peer_version)(const ny_peer *peer);
uint16_t WRAPPED(ny_peer_version)(const ny_peer *peer) {
    ny_id id = ny_peer_id(peer);
    uint16_t version = REAL(ny_peer_version)(peer);
    return ny_id_equal(&id, &old_server) ? NY_MIN(version, NY_LEVEL_ATOMIC - 1) : version;
}

static rig *start(uint64_t seed) {
    old_server = (ny_id){0};
    rig *self = rig_of_roles(seed, MASTERS, TABLET_SERVERS);
    rig_create_filled(self, "t", TABLET_SERVERS, 1);
    return self;
}

static ny_txn_call run_on(rig *self, int which, ny_txn_call call) {
    call.give_up_micros = ny_os_monotonic_micros(self->servers[which].os) + PATIENCE_MICROS;
    (void)ny_txn_run(self->servers[which].node, &call);
    return call;
}

static ny_txn_call ask(rig *self, ny_txn_verb verb, int64_t id) {
    return run_on(self, MASTERS, (ny_txn_call){.verb = verb, .id = id, .user = "ann"});
}

static ny_txn_call await(rig *self, ny_txn_verb verb, int64_t id) {
    return run_on(self, MASTERS, (ny_txn_call){.verb = verb, .id = id, .user = "ann", .awaits_end = true});
}

static int64_t begin(rig *self, bool is_brief) {
    ny_txn_call call = run_on(self, MASTERS, (ny_txn_call){.verb = NY_TXN_BEGIN, .user = "ann", .is_brief = is_brief});
    if (call.status.code != NY_OK) fail_msg("%s", call.status.message);
    return call.id;
}

static ny_id tablet_on(rig *self, int which) {
    ny_ids ids = {0};
    ny_node_list_replicas(self->servers[which].node, &ids);
    assert_int_equal(ids.count, 1);
    ny_id id = ids.items[0];
    free(ids.items);
    return id;
}

static ny_txn_call join(rig *self, int which, int64_t id, const char *user) {
    ny_txn_call call = {.id = id, .user = user, .tablet_id = tablet_on(self, which)};
    (void)ny_txn_join_and_wait(self->servers[which].node, &call);
    return call;
}

static int64_t begin_on_both(rig *self, bool is_brief) {
    int64_t id = begin(self, is_brief);
    for (int i = 0; i < TABLET_SERVERS; i++) assert_int_equal(join(self, MASTERS + i, id, "ann").status.code, NY_OK);
    return id;
}

static bool is_fenced(rig *self, int which) {
    ny_participations all = {0};
    ny_participant_list(self->servers[which].node, &all);
    bool is_so = all.count > 0 && all.items[0].is_fenced;
    free(all.items);
    return is_so;
}

static void assert_refused(ny_txn_call call, ny_code code, const char *words) {
    if (call.status.code != code || !strstr(call.status.message, words))
        fail_msg("code %d, \"%s\": wanted %d, \"%s\"", call.status.code, call.status.message, code, words);
}

static void restart_masters(rig *self) {
    for (int i = 0; i < MASTERS; i++) rig_crash(self, i, NY_SIM_LOSE_ALL);
    for (int i = 0; i < MASTERS; i++) rig_start(self, i);
}

static void each_state_allows_what_it_should(void **state) {
    (void)state;
    rig *self = start(1);
    int64_t id = begin_on_both(self, false);
    for (int which = 0; which < self->count; which++)
        assert_int_equal(run_on(self, which, (ny_txn_call){.verb = NY_TXN_GET_STATE, .id = id, .user = "ann"}).state,
                         NY_TXN_OPEN);
    for (ny_txn_verb verb = NY_TXN_KEEP_ALIVE; verb <= NY_TXN_GET_STATE; verb++) {
        assert_refused(ask(self, verb, id + 123), NY_INVALID_ARGUMENT, "not found");
        assert_refused(ask(self, verb, -1), NY_INVALID_ARGUMENT, "transaction ID -1 not found");
        ny_txn_call stranger = run_on(self, 0, (ny_txn_call){.verb = verb, .id = id, .user = "bob"});
        assert_refused(stranger, NY_NOT_AUTHORIZED, "not owned by bob");
        assert_int_equal(stranger.state, NY_TXN_UNKNOWN);
    }
    assert_refused(join(self, MASTERS, id, "bob"), NY_NOT_AUTHORIZED, "not owned by bob");
    assert_true(ny_txn_join(self->servers[MASTERS].node,
                            &(ny_txn_call){.id = id, .user = "ann", .tablet_id = tablet_on(self, MASTERS)}));

    assert_int_equal(ask(self, NY_TXN_COMMIT, id).state, NY_TXN_COMMIT_IN_PROGRESS);
    ny_txn_call outcome = await(self, NY_TXN_GET_STATE, id);
    assert_true(outcome.state == NY_TXN_COMMITTED && outcome.timestamp != 0);
    assert_int_equal(ask(self, NY_TXN_COMMIT, id).timestamp, outcome.timestamp);
    assert_refused(ask(self, NY_TXN_ABORT, id), NY_ILLEGAL_STATE, "is not open: state: COMMITTED");
    assert_refused(join(self, MASTERS, id, "ann"), NY_ILLEGAL_STATE, " not open: COMMITTED ");

    id = begin_on_both(self, false);
    for (int i = 0; i < 2; i++) assert_int_equal(await(self, NY_TXN_ABORT, id).state, NY_TXN_ABORTED);
    assert_refused(ask(self, NY_TXN_COMMIT, id), NY_ILLEGAL_STATE, "is not open: state: ABORTED (it was rolled back)");
    assert_refused(join(self, MASTERS, id, "ann"), NY_ILLEGAL_STATE, "not open: ABORTED");

    ny_master_metrics metrics;
    (void)ny_txn_measure(self->servers[rig_find_leader(self)].node, &metrics);
    assert_true(metrics.transactions_committed == 1 && metrics.transactions_aborted == 1);
    assert_true(metrics.transactions_open == 0 && metrics.transactions_unfinished == 0);
    rig_free(self);
}

static void tune(rig *self, ny_txn_tuning tuning) {
    ny_txn_tune(self->servers[MASTERS + 1].node, tuning);
    rig_run(self, 1500);
}

static void a_tablet_server_can_freeze_slow_and_hurry_the_master(void **state) {
    (void)state;
    rig *self = start(2);
    tune(self, (ny_txn_tuning){.is_frozen = true});
    int64_t id = begin_on_both(self, false);
    assert_int_equal(ask(self, NY_TXN_COMMIT, id).status.code, NY_OK);
    rig_run(self, 2000);
    assert_int_equal(ask(self, NY_TXN_GET_STATE, id).state, NY_TXN_COMMIT_IN_PROGRESS);
    assert_int_equal(ask(self, NY_TXN_ABORT, id).status.code, NY_OK);
    rig_run(self, 2000);
    assert_int_equal(ask(self, NY_TXN_GET_STATE, id).state, NY_TXN_ABORT_IN_PROGRESS);

    tune(self, (ny_txn_tuning){.keepalive_ms = 400, .finalize_delay_ms = 1000});
    int64_t kept = begin(self, false), abandoned = begin(self, false);
    for (int i = 0; i < 10; i++, rig_run(self, 200))
        assert_int_equal(ask(self, NY_TXN_KEEP_ALIVE, kept).keepalive_ms, 400);
    assert_int_equal(ask(self, NY_TXN_COMMIT, kept).status.code, NY_OK);
    assert_int_equal(ask(self, NY_TXN_COMMIT, abandoned).cause, NY_TXN_ABANDONED);
    rig_run(self, 800);
    assert_int_equal(ask(self, NY_TXN_GET_STATE, kept).state, NY_TXN_FINALIZE_IN_PROGRESS);
    assert_int_equal(await(self, NY_TXN_GET_STATE, kept).state, NY_TXN_COMMITTED);
    rig_free(self);
}

static void only_young_brief_ones_are_lost_with_their_master(void **state) {
    (void)state;
    rig *self = start(3);
    int64_t older = begin_on_both(self, true);
    rig_run(self, 1500);
    int64_t stored = begin_on_both(self, false), committed = begin_on_both(self, true);
    ny_timestamp timestamp = await(self, NY_TXN_COMMIT, committed).timestamp;
    int64_t young = begin_on_both(self, true);
    restart_masters(self);
    assert_int_equal(await(self, NY_TXN_COMMIT, young).cause, NY_TXN_LOST);
    assert_int_equal(await(self, NY_TXN_COMMIT, committed).timestamp, timestamp);
    assert_true(await(self, NY_TXN_COMMIT, older).timestamp > timestamp);
    assert_true(await(self, NY_TXN_COMMIT, stored).timestamp > timestamp);
    assert_true(begin(self, true) > young);
    rig_free(self);
}

static void an_outcome_that_is_forgotten_is_never_guessed(void **state) {
    (void)state;
    rig *self = rig_of_roles(4, 1, 0);
    ny_txn_call call = run_on(self, 0, (ny_txn_call){.verb = NY_TXN_BEGIN});
    call = (ny_txn_call){.verb = NY_TXN_COMMIT, .id = call.id, .awaits_end = true};
    assert_int_equal(run_on(self, 0, call).state, NY_TXN_COMMITTED);
    rig_run(self, 14 * MINUTE_MS);
    assert_int_equal(run_on(self, 0, call).state, NY_TXN_COMMITTED);
    rig_run(self, 2 * MINUTE_MS);
    assert_refused(run_on(self, 0, call), NY_INVALID_ARGUMENT, "not found");
    rig_crash(self, 0, NY_SIM_LOSE_ALL);
    rig_start(self, 0);
    assert_refused(run_on(self, 0, call), NY_INVALID_ARGUMENT, "not found");

    for (int i = 0; i < NY_TXN_OPEN_MAX; i++) {
        call = run_on(self, 0, (ny_txn_call){.verb = NY_TXN_BEGIN, .is_brief = true});
        if (call.status.code != NY_OK) fail_msg("begin %d: %s", i, call.status.message);
    }
    assert_refused(run_on(self, 0, (ny_txn_call){.verb = NY_TXN_BEGIN}), NY_SERVICE_UNAVAILABLE, "which is the most");
    rig_free(self);
}

static void a_commit_that_cannot_fence_a_tablet_lifts_its_other_fences(void **state) {
    (void)state;
    rig *self = start(5);
    int64_t id = begin_on_both(self, false);
    rig_crash(self, MASTERS + 1, NY_SIM_LOSE_ALL);
    assert_int_equal(ask(self, NY_TXN_COMMIT, id).status.code, NY_OK);
    RIG_AWAIT(self, is_fenced(self, MASTERS));
    assert_refused(await(self, NY_TXN_COMMIT, id), NY_ILLEGAL_STATE, "has not been available for 20 s");
    assert_false(is_fenced(self, MASTERS));
    rig_free(self);
}

static void a_decided_commit_waits_for_its_tablet_and_holds_up_no_other(void **state) {
    (void)state;
    rig *self = start(6);
    ny_txn_tune(self->servers[rig_find_leader(self)].node, (ny_txn_tuning){.finalize_delay_ms = 300});
    int64_t id = begin_on_both(self, false);
    RIG_AWAIT(self, ask(self, NY_TXN_COMMIT, id).state == NY_TXN_FINALIZE_IN_PROGRESS);
    rig_crash(self, MASTERS + 1, NY_SIM_LOSE_ALL);
    assert_int_equal(await(self, NY_TXN_COMMIT, id).state, NY_TXN_FINALIZE_IN_PROGRESS);
    restart_masters(self);
    int64_t other = begin(self, true);
    assert_int_equal(join(self, MASTERS, other, "ann").status.code, NY_OK);
    assert_int_equal(await(self, NY_TXN_COMMIT, other).state, NY_TXN_COMMITTED);
    rig_run(self, 25000);
    rig_start(self, MASTERS + 1);
    RIG_AWAIT(self, ask(self, NY_TXN_GET_STATE, id).state == NY_TXN_COMMITTED);
    assert_false(is_fenced(self, MASTERS + 1));
    rig_free(self);
}

static void fence(rig *self, int which, int64_t id) {
    ny_participant_call call = {.step = NY_PARTICIPANT_FENCE, .tablet_id = tablet_on(self, which), .transaction = id};
    participate(self->servers[which].node, &call);
    assert_true(call.status.code == NY_OK && is_fenced(self, which));
}

static void a_stray_fence_is_lifted_unless_it_may_be_a_successors(void **state) {
    (void)state;
    rig *self = start(9);
    int64_t lost = begin(self, true);
    restart_masters(self);
    int64_t id = begin(self, true);
    fence(self, MASTERS, lost);
    fence(self, MASTERS + 1, id + (1 << 30));
    RIG_AWAIT_FOR(self, 1000, !is_fenced(self, MASTERS));
    rig_run(self, 5000);
    assert_true(is_fenced(self, MASTERS + 1));
    rig_free(self);
}

static void a_drop_aborts_an_undecided_commit(void **state) {
    (void)state;
    ny_status status;
    rig *self = start(7);
    int64_t id = begin_on_both(self, false);
    assert_ok(rig_try_drop(self, "t", 0, &status));
    assert_refused(await(self, NY_TXN_COMMIT, id), NY_ILLEGAL_STATE, "has been dropped");
    rig_free(self);
}

static void nothing_begins_until_every_server_is_upgraded(void **state) {
    (void)state;
    rig *self = start(8);
    old_server = self->servers[MASTERS + 1].id;
    rig_run(self, 1000);
    assert_refused(ask(self, NY_TXN_BEGIN, 0), NY_NOT_SUPPORTED, old_server.text);
    rig_stop(self, MASTERS + 1);
    restart_masters(self);
    assert_refused(ask(self, NY_TXN_BEGIN, 0), NY_NOT_SUPPORTED, "has not been heard from");

    old_server = (ny_id){0};
    rig_start(self, MASTERS + 1);
    RIG_AWAIT(self, ask(self, NY_TXN_BEGIN, 0).status.code == NY_OK);
    rig_run(self, 1000);
    rig_stop(self, MASTERS + 1);
    restart_masters(self);
    assert_int_equal(ask(self, NY_TXN_BEGIN, 0).status.code, NY_OK);

    int late = rig_add(self, NY_ROLE_TABLET_SERVER, "012");
    ny_status status;
    rig_start(self, late);
    old_server = self->servers[late].id;
    RIG_AWAIT(self, ny_cluster_check_joined(self->servers[late].cluster, &status) == NY_INVALID_ARGUMENT);
    assert_non_null(strstr(status.message, "of an earlier release"));
    assert_int_equal(ask(self, NY_TXN_BEGIN, 0).status.code, NY_OK);

    old_server = self->servers[rig_find_leader(self)].id;
    assert_refused(ask(self, NY_TXN_BEGIN, 0), NY_NOT_SUPPORTED, "master");
    rig_free(self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_state_allows_what_it_should),
        cmocka_unit_test(a_tablet_server_can_freeze_slow_and_hurry_the_master),
        cmocka_unit_test(only_young_brief_ones_are_lost_with_their_master),
        cmocka_unit_test(an_outcome_that_is_forgotten_is_never_guessed),
        cmocka_unit_test(a_commit_that_cannot_fence_a_tablet_lifts_its_other_fences),
        cmocka_unit_test(a_decided_commit_waits_for_its_tablet_and_holds_up_no_other),
        cmocka_unit_test(a_stray_fence_is_lifted_unless_it_may_be_a_successors),
        cmocka_unit_test(a_drop_aborts_an_undecided_commit),
        cmocka_unit_test(nothing_begins_until_every_server_is_upgraded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
