/* No sleep here ends by its limit, so a call that is lost hangs the test. */
#include "os/bell.h"

#include <pthread.h>

#include "os/burst.h"
#include "testing.h"

enum { SLEEPERS = 6, ROUNDS = 300 };
#define HOUR_MICROS (UINT64_C(3600) * 1000000)

typedef struct {
    ny_bell bells[SLEEPERS / 2], answers; /* Two sleep on each. */
    atomic_uint next_place;
} fixture;

static void await_rings(ny_bell *bell, unsigned count) {
    for (unsigned seen; (seen = ny_bell_rings(bell)) < count;) ny_bell_await(bell, seen, HOUR_MICROS);
}

static void *answer_each_ring(void *context) {
    fixture *test = context;
    ny_bell *bell = &test->bells[atomic_fetch_add(&test->next_place, 1) / 2];
    for (unsigned round = 1; round <= ROUNDS; round++) {
        await_rings(bell, round);
        ny_bell_ring(&test->answers);
    }
    return NULL;
}

static void joined_bells_wake_their_sleepers_in_a_burst_or_not(void **state) {
    (void)state;
    fixture test = {0};
    ny_bells_join(test.bells, NY_COUNT(test.bells));
    pthread_t threads[SLEEPERS];
    for (size_t i = 0; i < SLEEPERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, answer_each_ring, &test), 0);
    for (unsigned round = 1; round <= ROUNDS; round++) {
        if (round % 3) ny_burst_begin();
        for (size_t i = 0; i < NY_COUNT(test.bells); i++) ny_bell_ring_with_others(&test.bells[i]);
        if (round % 3) ny_burst_end();
        await_rings(&test.answers, round * SLEEPERS);
        assert_int_equal(ny_bell_rings(&test.answers), round * SLEEPERS);
    }
    for (size_t i = 0; i < SLEEPERS; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
    ny_bell_await(&test.answers, ROUNDS * SLEEPERS, 1000); /* But this one does. */
}

static void count_one(void *count) {
    ++*(unsigned *)count;
}

static void the_outermost_burst_runs_what_was_put_off(void **state) {
    (void)state;
    unsigned put_off = 0, run = 0;
    assert_false(ny_burst_has_room());
    ny_burst_begin();
    ny_burst_begin();
    for (; ny_burst_has_room(); put_off++) ny_burst_put_off(count_one, &run);
    ny_burst_end();
    assert_int_equal(run, 0);
    ny_burst_end();
    assert_true(put_off > 1);
    assert_int_equal(run, put_off);
    assert_false(ny_burst_has_room());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(joined_bells_wake_their_sleepers_in_a_burst_or_not),
        cmocka_unit_test(the_outermost_burst_runs_what_was_put_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
