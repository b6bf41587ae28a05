/* The order of waiting writes, without a node. */
#include "base/random.h"
#include "node/turns.h"
#include "testing.h"

enum { BYTES = 10000, HELD_BYTES = BYTES + NY_WAITING_CALL_BYTES, CLIENTS = 32 };
static const ny_id tablets[] = {{"a"}, {"b"}, {"c"}};

static ny_turns *start(ny_turns *turns, size_t bytes_max) {
    ny_turns_init(turns);
    turns->bytes_max = bytes_max;
    return turns;
}

static ny_node_write *add(ny_turns *turns, uint32_t tablet, uint64_t client, size_t bytes) {
    ny_node_write *write = NY_NEW(ny_node_write);
    *write = (ny_node_write){.client = client, .tablet = tablet, .needed_bytes = bytes, .give_up_micros = 100};
    write->proposal.body.capacity = bytes;
    ny_turns_add(turns, &tablets[tablet], write);
    return write;
}

static bool is_not_barred(const ny_node_write *write, void *barred) {
    return !barred || write->tablet != *(uint32_t *)barred;
}

static ny_node_write serve(ny_turns *turns, uint32_t *barred) {
    ny_node_write *write = ny_turns_peek(turns, is_not_barred, barred);
    assert_non_null(write);
    ny_turns_take(turns, write);
    ny_node_write copy = *write;
    free(write);
    return copy;
}

static void finish(ny_turns *turns) {
    while (!ny_turns_is_empty(turns)) (void)serve(turns, NULL);
    assert_int_equal(turns->held_bytes, 0);
    ny_turns_destroy(turns);
}

static void tablets_get_equal_bytes_whatever_their_clients_and_sizes(void **state) {
    (void)state;
    ny_turns turns;
    start(&turns, SIZE_MAX);
    for (uint64_t i = 0; i < 400; i++) add(&turns, 0, i, BYTES);
    for (int i = 0; i < 400; i++) add(&turns, 1, 0, BYTES / 4);
    for (int i = 0; i < 400; i++) add(&turns, 2, 0, 2 * (size_t)BYTES);
    size_t served[3] = {0};
    for (int i = 0; i < 400; i++) {
        ny_node_write write = serve(&turns, NULL);
        served[write.tablet] += write.needed_bytes;
    }
    for (int i = 1; i < 3; i++)
        assert_in_range(served[i], served[0] - 2 * (size_t)BYTES, served[0] + 2 * (size_t)BYTES);
    finish(&turns);
}

static void a_tablet_that_was_held_back_holds_up_none_then_or_later(void **state) {
    (void)state;
    ny_turns turns;
    start(&turns, SIZE_MAX);
    for (uint32_t i = 0; i < 400; i++) add(&turns, i % 2, 0, BYTES);
    for (int i = 0; i < 100; i++) assert_int_equal(serve(&turns, &(uint32_t){0}).tablet, 1);
    unsigned in_a_row = 0;
    while (serve(&turns, NULL).tablet == 0) in_a_row++;
    assert_in_range(in_a_row, 1, 4);
    finish(&turns);
}

static void a_client_with_many_writes_gets_one_turn_and_keeps_its_order(void **state) {
    (void)state;
    ny_turns turns;
    start(&turns, SIZE_MAX);
    for (size_t i = 0; i < 100; i++) add(&turns, 0, 0, BYTES - i);
    add(&turns, 0, 1, BYTES);
    size_t next = 0;
    for (int i = 0; i < 100; i++) {
        ny_node_write write = serve(&turns, NULL);
        if (write.client == 1) add(&turns, 0, 1, BYTES);
        else assert_int_equal(write.needed_bytes, BYTES - next++);
    }
    assert_in_range(next, 49, 52);
    finish(&turns);
}

/* There is room for a quarter of the clients. Those that are served come back at once; the others back off. */
static void a_refused_client_does_not_starve(void **state) {
    (void)state;
    for (unsigned seed = 0; seed < test_seeds(10); seed++) {
        ny_random random = ny_random_seeded(seed);
        ny_turns turns;
        start(&turns, (size_t)CLIENTS / 4 * HELD_BYTES);
        uint64_t due[CLIENTS] = {0}, served[CLIENTS] = {0}, served_at[CLIENTS] = {0};
        for (uint64_t step = 0; step < 100 * (uint64_t)CLIENTS; step++) {
            ny_node_writes refused = TAILQ_HEAD_INITIALIZER(refused);
            for (uint64_t client = 0; client < CLIENTS; client++) {
                if (due[client] != step) continue;
                add(&turns, 0, client, BYTES);
                ny_turns_shed_excess(&turns, &refused);
                assert_true(turns.held_bytes <= turns.bytes_max);
            }
            for (ny_node_write *write = TAILQ_FIRST(&refused), *next = NULL; write; write = next) {
                next = TAILQ_NEXT(write, link);
                due[write->client] = step + 1 + ny_random_below(&random, CLIENTS / 2);
                free(write);
            }
            uint64_t client = serve(&turns, NULL).client;
            assert_in_range(step - served_at[client], 0, 4 * CLIENTS);
            served[client]++;
            served_at[client] = step;
            due[client] = step + 1;
        }
        for (size_t client = 0; client < CLIENTS; client++) assert_in_range(served[client], 95, 105);
        finish(&turns);
    }
}

static void one_time_clients_do_not_shut_out_a_steady_one(void **state) {
    (void)state;
    ny_turns turns;
    start(&turns, SIZE_MAX);
    unsigned steady_count = 0;
    for (int i = 0; i < 1000; i++) add(&turns, 0, 0, BYTES);
    for (uint64_t stranger = 1; stranger <= 1000; stranger++) {
        add(&turns, 0, stranger, BYTES);
        if (serve(&turns, NULL).client == 0) steady_count++;
    }
    assert_true(steady_count >= 30);
    finish(&turns);
}

static size_t count_and_free(ny_node_writes *writes, uint32_t tablet) {
    size_t count = 0;
    for (ny_node_write *write = TAILQ_FIRST(writes), *next = NULL; write; write = next, count++) {
        next = TAILQ_NEXT(write, link);
        assert_int_equal(write->tablet, tablet);
        free(write);
    }
    TAILQ_INIT(writes);
    return count;
}

static void the_fullest_tablet_makes_room_even_for_the_largest_write(void **state) {
    (void)state;
    ny_turns turns;
    start(&turns, 30 * (size_t)HELD_BYTES);
    ny_node_writes refused = TAILQ_HEAD_INITIALIZER(refused);
    for (uint64_t i = 0; i < 30; i++) add(&turns, 0, i, BYTES);
    add(&turns, 1, 0, BYTES);
    add(&turns, 2, 0, 1000 * (size_t)BYTES);
    ny_turns_shed_excess(&turns, &refused);
    assert_int_equal(count_and_free(&refused, 0), 11);

    add(&turns, 1, 0, 1000 * (size_t)BYTES); /* But not for two. */
    ny_turns_shed_excess(&turns, &refused);
    assert_int_equal(count_and_free(&refused, 1), 1);
    finish(&turns);
}

static void writes_that_gave_up_cost_their_client_no_turns(void **state) {
    (void)state;
    ny_turns turns;
    start(&turns, SIZE_MAX);
    ny_node_writes refused = TAILQ_HEAD_INITIALIZER(refused);
    for (int i = 0; i < 50; i++) add(&turns, 0, 0, BYTES);
    for (uint64_t i = 0; i < 40; i++) add(&turns, 0, i % 2, BYTES)->give_up_micros = 200;
    ny_turns_shed_overdue(&turns, 100, &refused);
    assert_int_equal(count_and_free(&refused, 0), 50);
    uint64_t second_count = 0;
    for (int i = 0; i < 20; i++) second_count += serve(&turns, NULL).client;
    assert_int_equal(second_count, 10);
    finish(&turns);
}

static void a_write_without_a_deadline_is_never_shed(void **state) {
    (void)state;
    ny_turns turns;
    start(&turns, BYTES);
    ny_node_writes refused = TAILQ_HEAD_INITIALIZER(refused);
    for (int i = 0; i < 5; i++) add(&turns, 0, 0, BYTES)->give_up_micros = 0;
    add(&turns, 1, 0, BYTES);
    ny_turns_shed_overdue(&turns, 99, &refused);
    assert_true(TAILQ_EMPTY(&refused));
    ny_turns_shed_overdue(&turns, 100, &refused);
    ny_turns_shed_excess(&turns, &refused);
    assert_int_equal(count_and_free(&refused, 1), 1);
    finish(&turns);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tablets_get_equal_bytes_whatever_their_clients_and_sizes),
        cmocka_unit_test(a_tablet_that_was_held_back_holds_up_none_then_or_later),
        cmocka_unit_test(a_client_with_many_writes_gets_one_turn_and_keeps_its_order),
        cmocka_unit_test(a_refused_client_does_not_starve),
        cmocka_unit_test(one_time_clients_do_not_shut_out_a_steady_one),
        cmocka_unit_test(the_fullest_tablet_makes_room_even_for_the_largest_write),
        cmocka_unit_test(writes_that_gave_up_cost_their_client_no_turns),
        cmocka_unit_test(a_write_without_a_deadline_is_never_shed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
