#include "raft/raft.h"
#include "testing.h"

static const uint64_t self = 7;

static ny_raft *sole_voter(void) {
    ny_raft_state state = {.id = self, .voters = &self, .voter_count = 1, .vote = {.term = 3}, .last = {10, 2}};
    ny_raft *raft = ny_raft_create(&state);
    assert_non_null(raft);
    return raft;
}

static void a_sole_voter_leads_at_once_in_a_new_term(void **state) {
    (void)state;
    ny_raft *raft = sole_voter();
    assert_false(ny_raft_propose(raft));
    assert_true(ny_raft_campaign(raft));
    ny_raft_ready ready;
    ny_raft_take_ready(raft, &ready);
    assert_true(ready.vote_changed);
    assert_int_equal(ready.vote.term, 4);
    assert_int_equal(ready.vote.candidate, self);
    assert_int_equal(ready.entry_count, 1);
    assert_int_equal(ready.entries[0].index, 11);
    assert_int_equal(ready.entries[0].term, 4);
    assert_false(ny_raft_campaign(raft));
    ny_raft_free(raft);
}

static void entries_commit_only_once_they_are_persisted(void **state) {
    (void)state;
    ny_raft *raft = sole_voter();
    assert_true(ny_raft_campaign(raft));
    ny_raft_ready ready;
    ny_raft_take_ready(raft, &ready);
    uint64_t numbers[100];
    for (size_t i = 0; i < NY_COUNT(numbers); i++) {
        assert_true(ny_raft_propose(raft));
        ny_raft_take_ready(raft, &ready);
        assert_false(ready.vote_changed);
        assert_int_equal(ready.entry_count, 1);
        assert_int_equal(ready.entries[0].index, 12 + i);
        assert_int_equal(ready.commit_index, 10);
        numbers[i] = ready.number;
    }
    for (size_t i = 0; i < NY_COUNT(numbers); i += 3) {
        ny_raft_persisted(raft, numbers[i]);
        ny_raft_take_ready(raft, &ready);
        assert_int_equal(ready.entry_count, 0);
        assert_int_equal(ready.commit_index, 12 + i);
        ny_raft_applied(raft, ready.commit_index);
    }
    ny_raft_free(raft);
}

static void one_of_three_voters_does_not_lead_alone(void **state) {
    (void)state;
    static const uint64_t voters[] = {7, 8, 9};
    ny_raft *raft = ny_raft_create(&(ny_raft_state){7, voters, 3, {1, 0}, {1, 1}});
    assert_non_null(raft);
    assert_false(ny_raft_campaign(raft));
    assert_false(ny_raft_propose(raft));
    ny_raft_free(raft);
}

static void contradictory_states_are_refused(void **state) {
    (void)state;
    const ny_raft_state cases[] = {
        {self, NULL, 0, {1, 0}, {1, 1}},  {8, &self, 1, {1, 0}, {1, 1}},
        {self, &self, 1, {1, 0}, {1, 2}}, {self, &self, 1, {UINT64_MAX, 0}, {1, 1}},
        {self, &self, 1, {0, 0}, {1, 0}}, {self, &self, 1, {1, 0}, {UINT64_MAX, 1}},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) assert_null(ny_raft_create(&cases[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sole_voter_leads_at_once_in_a_new_term),
        cmocka_unit_test(entries_commit_only_once_they_are_persisted),
        cmocka_unit_test(one_of_three_voters_does_not_lead_alone),
        cmocka_unit_test(contradictory_states_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
