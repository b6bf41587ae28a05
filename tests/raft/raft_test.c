#include "raft/raft.h"

#include "base/random.h"
#include "testing.h"

enum { SELF = 7, ELECTION_TICKS = 10 };
static const ny_raft_member three[] = {{SELF, true}, {8, true}, {9, true}};

static ny_raft_state state_of(size_t member_count) {
    return (ny_raft_state){.id = SELF,
                           .members = three,
                           .member_count = member_count,
                           .vote = {.term = 3},
                           .base_index = 10,
                           .base_term = 2,
                           .commit_index = 10,
                           .election_ticks = ELECTION_TICKS};
}

static ny_raft *one_of(size_t member_count) {
    ny_raft_state state = state_of(member_count);
    ny_raft *raft = ny_raft_create(&state);
    assert_non_null(raft);
    return raft;
}

static ny_raft_status status_of(const ny_raft *raft) {
    ny_raft_status status;
    ny_raft_get_status(raft, &status);
    return status;
}

static ny_raft_ready take(ny_raft *raft) {
    ny_raft_ready ready;
    assert_true(ny_raft_take_ready(raft, &ready));
    return ready;
}

static void hear(ny_raft *raft, uint8_t kind, uint64_t from, uint64_t term, uint64_t index) {
    assert_true(ny_raft_step(
        raft, &(ny_raft_message){.kind = kind, .from = from, .to = SELF, .term = term, .index = index}, NULL));
}

/* In term 4, with its own entry 11 persisted. */
static ny_raft *leader_of_three(void) {
    ny_raft *raft = one_of(3);
    ny_raft_campaign(raft);
    assert_int_equal(take(raft).messages[0].kind, NY_RAFT_PRE_VOTE);
    assert_int_equal(status_of(raft).vote.term, 3);
    hear(raft, NY_RAFT_PRE_VOTE_REPLY, 8, 4, 0);
    assert_int_equal(take(raft).messages[0].kind, NY_RAFT_VOTE);
    assert_false(ny_raft_propose(raft, false));
    hear(raft, NY_RAFT_VOTE_REPLY, 8, 4, 0);
    ny_raft_persisted(raft, take(raft).number);
    assert_int_equal(status_of(raft).leader, SELF);
    return raft;
}

static void a_sole_voter_leads_at_once_in_a_new_term(void **state) {
    (void)state;
    ny_raft *raft = one_of(1);
    assert_false(ny_raft_propose(raft, false));
    ny_raft_campaign(raft);
    ny_raft_ready ready = take(raft);
    assert_int_equal(status_of(raft).vote.term, 4);
    assert_int_equal(status_of(raft).vote.candidate, SELF);
    assert_int_equal(ready.message_count, 0);
    assert_int_equal(ready.entry_count, 1);
    assert_int_equal(ready.first_index, 11);
    assert_int_equal(ny_raft_term_at(raft, 11), 4);
    ny_raft_free(raft);
}

static void entries_commit_only_once_they_are_persisted(void **state) {
    (void)state;
    ny_raft *raft = one_of(1);
    ny_raft_campaign(raft);
    (void)take(raft);
    uint64_t numbers[100];
    for (size_t i = 0; i < NY_COUNT(numbers); i++) {
        assert_true(ny_raft_propose(raft, false));
        ny_raft_ready ready = take(raft);
        assert_int_equal(ready.first_index, 12 + i);
        assert_int_equal(status_of(raft).commit_index, 10);
        numbers[i] = ready.number;
    }
    for (size_t i = 0; i < NY_COUNT(numbers); i += 3) {
        ny_raft_persisted(raft, numbers[i]);
        assert_int_equal(status_of(raft).commit_index, 12 + i);
    }
    ny_raft_free(raft);
}

static void one_of_three_needs_another_to_commit_and_to_stay(void **state) {
    (void)state;
    ny_raft *raft = leader_of_three();
    assert_int_equal(status_of(raft).commit_index, 10);
    hear(raft, NY_RAFT_APPEND_REPLY, 9, 4, 11);
    assert_int_equal(status_of(raft).commit_index, 11);
    for (int i = 0; i < 2 * ELECTION_TICKS; i++) ny_raft_tick(raft);
    assert_int_equal(status_of(raft).leader, 0);
    ny_raft_free(raft);
}

static void one_membership_is_pending_at_a_time(void **state) {
    (void)state;
    ny_raft *raft = leader_of_three();
    assert_true(ny_raft_propose(raft, true));
    ny_raft_persisted(raft, take(raft).number);
    hear(raft, NY_RAFT_APPEND_REPLY, 9, 4, 12);
    assert_false(ny_raft_propose(raft, true));
    ny_raft_set_members(raft, three, 2);
    ny_raft_settled(raft, 12);
    assert_true(ny_raft_propose(raft, true));
    ny_raft_persisted(raft, take(raft).number);
    hear(raft, NY_RAFT_APPEND_REPLY, 9, 4, 13);
    assert_int_equal(status_of(raft).commit_index, 12);
    ny_raft_free(raft);
}

static void a_follower_with_a_leader_ignores_candidates(void **state) {
    (void)state;
    ny_raft *raft = one_of(3);
    ny_raft_message vote = {.kind = NY_RAFT_VOTE, .from = 9, .to = SELF, .term = 4, .index = 10, .log_term = 2};
    hear(raft, NY_RAFT_HEARTBEAT, 8, 3, 0);
    assert_true(ny_raft_step(raft, &vote, NULL));
    assert_int_equal(status_of(raft).vote.term, 3);
    ny_raft_forget_leader(raft);
    assert_true(ny_raft_step(raft, &vote, NULL));
    assert_int_equal(status_of(raft).vote.candidate, 9);
    ny_raft_free(raft);
}

static void contradictory_states_are_refused(void **state) {
    (void)state;
    static const ny_raft_member twice[] = {{SELF, true}, {SELF, false}}, learner = {SELF, false};
    static const ny_raft_entry falling[] = {{3, false}, {2, false}};
    ny_raft_state cases[8];
    for (size_t i = 0; i < NY_COUNT(cases); i++) cases[i] = state_of(i == 0 ? 0 : i == 1 ? 2 : 1);
    cases[1].members = twice;
    cases[2].members = &learner;
    cases[3].base_term = 4;
    cases[4].vote.term = UINT64_MAX;
    cases[5].commit_index = 11;
    cases[6].base_index = cases[6].commit_index = UINT64_MAX;
    cases[7].entries = falling;
    cases[7].entry_count = NY_COUNT(falling);
    for (size_t i = 0; i < NY_COUNT(cases); i++) assert_null(ny_raft_create(&cases[i]));
}

static uint64_t number_near(ny_random *random, uint64_t centre) {
    static const uint64_t extremes[] = {0, 1, UINT64_MAX, (uint64_t)1 << 62, ((uint64_t)1 << 62) - 1};
    if (ny_random_below(random, 20) == 0) return extremes[ny_random_below(random, NY_COUNT(extremes))];
    return centre + 2 - ny_random_below(random, 6);
}

/* raft-rs panics on what it takes to be impossible, and a panic ends the process. */
static void no_message_ends_the_process(void **state) {
    (void)state;
    uint64_t taken_count = 0, refused_count = 0;
    for (uint64_t seed = 0; seed < test_seeds(2000); seed++) {
        ny_random random = ny_random_seeded(seed);
        ny_raft *raft = seed % 2 ? leader_of_three() : one_of(1 + seed / 2 % 3);
        ny_raft_ready ready = {0};
        for (int step = 0; step < 60; step++) {
            ny_raft_status now = status_of(raft);
            ny_raft_entry entries[3];
            for (size_t i = 0; i < NY_COUNT(entries); i++)
                entries[i] = (ny_raft_entry){number_near(&random, now.vote.term), ny_random_below(&random, 9) == 0};
            ny_raft_message message = {.kind = (uint8_t)ny_random_below(&random, 11), .to = SELF};
            message.is_refusal = ny_random_below(&random, 3) == 0;
            message.is_take_over = ny_random_below(&random, 2) == 0;
            message.from = number_near(&random, 9);
            message.term = number_near(&random, now.vote.term);
            message.log_term = number_near(&random, now.last_term);
            message.commit_term = number_near(&random, now.last_term);
            message.index = number_near(&random, now.last_index);
            message.commit_index = number_near(&random, now.last_index);
            message.hint = number_near(&random, now.last_index);
            message.entry_count = message.kind == NY_RAFT_APPEND ? ny_random_below(&random, 4) : 0;
            *(ny_raft_step(raft, &message, entries) ? &taken_count : &refused_count) += 1;
            if (step % 7 == 0 && !ny_raft_propose(raft, false) && now.persisted_index == status_of(raft).last_index)
                ny_raft_campaign(raft);
            if (ny_raft_take_ready(raft, &ready) && ny_random_below(&random, 2)) ny_raft_persisted(raft, ready.number);
        }
        ny_raft_free(raft);
    }
    assert_true(taken_count > 0 && refused_count > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sole_voter_leads_at_once_in_a_new_term),
        cmocka_unit_test(entries_commit_only_once_they_are_persisted),
        cmocka_unit_test(one_of_three_needs_another_to_commit_and_to_stay),
        cmocka_unit_test(one_membership_is_pending_at_a_time),
        cmocka_unit_test(a_follower_with_a_leader_ignores_candidates),
        cmocka_unit_test(contradictory_states_are_refused),
        cmocka_unit_test(no_message_ends_the_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
