#include "runtime/trace.h"
#include "testing.h"

#define BIT(category) (1U << NY_TRACE_##category)
#define ALL ((1U << NY_TRACE_CATEGORY_COUNT) - 1)

static void filters_select_categories(void **state) {
    (void)state;
    static const struct {
        const char *filter;
        unsigned wanted;
    } cases[] = {
        {"*", ALL},
        {"", ALL},
        {"rpc", BIT(RPC)},
        {"rpc*, l?g", BIT(RPC) | BIT(RPC_CALL) | BIT(LOG)},
        {"-log", ALL & ~BIT(LOG)},
        {"-rpc,rpc*", BIT(RPC_CALL)},
        {"io,net", 0},
        {"[", 0},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++)
        if (ny_trace_select(cases[i].filter) != cases[i].wanted) fail_msg("'%s'", cases[i].filter);
}

static void overfill(bool is_ring, uint64_t first_kept) {
    uint64_t number = ny_trace_start(&(ny_trace_options){.filter = "log", .is_ring = is_ring});
    ny_trace_add((ny_trace_event){.name = "unwanted", .category = NY_TRACE_RPC});
    for (uint64_t i = 0; i < NY_TRACE_EVENTS_MAX + 5; i++)
        ny_trace_add((ny_trace_event){.name = "event", .category = NY_TRACE_LOG, .number = i});
    assert_int_equal(ny_is_traced(NY_TRACE_LOG), is_ring);
    ny_trace_excerpt excerpt;
    assert_true(ny_trace_copy(number, 3, SIZE_MAX, &excerpt));
    assert_true(excerpt.has_overflowed);
    assert_int_equal(excerpt.events.count, NY_TRACE_EVENTS_MAX - 3);
    for (size_t i = 0; i < excerpt.events.count; i++)
        assert_int_equal(excerpt.events.items[i].number, first_kept + 3 + i);
    ny_trace_excerpt_free(&excerpt);
    ny_trace_discard(number);
}

static void a_full_recording_stops_or_drops_its_oldest(void **state) {
    (void)state;
    overfill(false, 0);
    overfill(true, 5);
}

static void a_replaced_recording_cannot_touch_its_successor(void **state) {
    (void)state;
    uint64_t first = ny_trace_start(&(ny_trace_options){.filter = "*"});
    uint64_t second = ny_trace_start(&(ny_trace_options){.filter = "*"});
    ny_trace_excerpt excerpt;
    ny_trace_stop(first);
    ny_trace_discard(first);
    assert_false(ny_trace_copy(first, 0, 1, &excerpt));
    assert_true(ny_trace_get_state().is_running);
    assert_true(ny_trace_copy(second, SIZE_MAX, 1, &excerpt));
    assert_int_equal(excerpt.events.count, 0);
    ny_trace_excerpt_free(&excerpt);
    ny_trace_discard(second);
    assert_false(ny_span_is_traced(ny_span_begin(NY_TRACE_LOG)));
}

static void stages_add_up_and_never_run_backwards(void **state) {
    (void)state;
    ny_stage_clock clock = {.last_micros = 100};
    ny_stage_clock_end(&clock, NY_STAGE_QUEUE, 130);
    ny_stage_clock_end(&clock, NY_STAGE_LOG, 0);
    ny_stage_clock_end(&clock, NY_STAGE_QUEUE, 1630);
    ny_stage_times times = ny_stage_clock_read(&clock);
    ny_buffer text = {0};
    ny_stage_times_put_list(&text, &times);
    assert_string_equal(ny_buffer_text(&text), "queue 1.530 ms, log 0.000 ms");
    ny_buffer_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(filters_select_categories),
        cmocka_unit_test(a_full_recording_stops_or_drops_its_oldest),
        cmocka_unit_test(a_replaced_recording_cannot_touch_its_successor),
        cmocka_unit_test(stages_add_up_and_never_run_backwards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
