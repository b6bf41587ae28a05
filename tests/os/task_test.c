#include "base/bytes.h"
#include "os/simulated.h"
#include "os/wait.h"
#include "testing.h"

enum { QUEUE_COUNT = 4, TASKS_EACH = 2000 };

typedef struct {
    ny_queue *queue;
    unsigned next, faults; /* Unlocked, since the queue is serial. */
    ny_buffer *trace;
    uint8_t name;
} counter;
typedef struct {
    counter *owner;
    unsigned number;
} numbered;

static void count(void *context) {
    numbered *task = context;
    counter *owner = task->owner;
    owner->faults += owner->next++ != task->number;
    if (owner->trace) ny_put_u8(owner->trace, owner->name);
}

static void check_order(ny_os *os, ny_buffer *trace) {
    ny_pool *pool = ny_pool_create(os, "test", 3);
    counter counters[QUEUE_COUNT];
    numbered *tasks = NY_NEW_ARRAY(numbered, QUEUE_COUNT * TASKS_EACH);
    for (size_t i = 0; i < QUEUE_COUNT; i++) {
        ny_queue *queue = i == 0 ? ny_queue_create_loop(os, "loop") : ny_queue_create(pool);
        counters[i] = (counter){.queue = queue, .trace = trace, .name = (uint8_t)i};
    }
    for (unsigned i = 0; i < QUEUE_COUNT * TASKS_EACH; i++) {
        tasks[i] = (numbered){&counters[i % QUEUE_COUNT], i / QUEUE_COUNT};
        ny_queue *queue = tasks[i].owner->queue;
        if (i % 101 == 0) ny_queue_call(queue, count, &tasks[i]);
        else if (i % 3 == 0) ny_queue_dispatch(queue, count, &tasks[i]);
        else ny_queue_post(queue, count, &tasks[i]);
    }
    for (size_t i = 0; i < QUEUE_COUNT; i++) ny_queue_free(counters[i].queue);
    ny_pool_free(pool);
    for (size_t i = 0; i < QUEUE_COUNT; i++) assert_true(counters[i].next == TASKS_EACH && counters[i].faults == 0);
    free(tasks);
}

static void real_queues_run_every_task_in_order(void **state) {
    (void)state;
    for (unsigned round = 0; round < test_seeds(20); round++) check_order(ny_os_real(), NULL);
}

static void the_seed_decides_how_simulated_queues_interleave(void **state) {
    (void)state;
    static const uint64_t seeds[] = {1, 1, 2};
    ny_buffer traces[NY_COUNT(seeds)] = {0};
    for (size_t i = 0; i < NY_COUNT(seeds); i++) {
        ny_os *sim = ny_sim_create(seeds[i]);
        check_order(sim, &traces[i]);
        ny_sim_free(sim);
    }
    assert_true(ny_slice_equal(ny_buffer_slice(&traces[0]), ny_buffer_slice(&traces[1])));
    assert_false(ny_slice_equal(ny_buffer_slice(&traces[0]), ny_buffer_slice(&traces[2])));
    for (size_t i = 0; i < NY_COUNT(seeds); i++) ny_buffer_free(&traces[i]);
}

static void set_event(void *context) {
    ny_event_set(context);
}

static void wait_for_event(void *context) {
    ny_event_wait(context);
}

static void a_long_task_does_not_hold_up_a_pool_with_another_thread(void **state) {
    (void)state;
    ny_pool *pool = ny_pool_create(ny_os_real(), "test", 2);
    ny_event event;
    ny_event_init(&event, ny_os_real());
    ny_pool_post(pool, wait_for_event, &event);
    ny_pool_post(pool, set_event, &event);
    ny_pool_free(pool);
    assert_true(event.is_set);
}

static void note_firing(void *context) {
    *(bool *)context = true;
}

static void check_timers(ny_os *os) {
    ny_queue *loop = ny_queue_create_loop(os, "loop");
    bool fired = false;
    ny_timer_start(ny_timer_create(loop, note_firing, &fired), 3600000);
    ny_event event;
    ny_timer *timer = ny_timer_create(loop, set_event, &event);
    for (int round = 0; round < 3; round++) {
        ny_event_init(&event, os);
        uint64_t start = ny_os_monotonic_micros(os);
        ny_timer_start(timer, 7200000);
        ny_timer_start(timer, 5);
        ny_event_wait(&event);
        assert_true(ny_os_monotonic_micros(os) - start >= 5000);
    }
    ny_queue_free(loop);
    assert_false(fired);
}

static void timers_fire_once_after_their_latest_delay(void **state) {
    (void)state;
    check_timers(ny_os_real());
    ny_os *sim = ny_sim_create(1);
    check_timers(sim);
    ny_sim_free(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_queues_run_every_task_in_order),
        cmocka_unit_test(the_seed_decides_how_simulated_queues_interleave),
        cmocka_unit_test(a_long_task_does_not_hold_up_a_pool_with_another_thread),
        cmocka_unit_test(timers_fire_once_after_their_latest_delay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
