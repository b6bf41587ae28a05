#include <stdio.h>
#include <unistd.h>

#include "os/simulated.h"
#include "runtime/budget.h"
#include "runtime/clock.h"
#include "runtime/log.h"
#include "testing.h"

static void a_budget_refuses_what_does_not_fit_unless_it_is_idle(void **state) {
    (void)state;
    ny_status status;
    ny_budget budget = {.name = "writes", .limit_bytes = 100};
    assert_ok(ny_budget_admit(&budget, 60, &status));
    assert_int_equal(ny_budget_admit(&budget, 41, &status), NY_SERVICE_UNAVAILABLE);
    assert_int_equal(ny_budget_admit(&budget, SIZE_MAX, &status), NY_SERVICE_UNAVAILABLE);
    assert_ok(ny_budget_admit(&budget, 40, &status));
    ny_budget_release(&budget, 100);
    assert_ok(ny_budget_admit(&budget, 500, &status));
    assert_int_equal(ny_budget_admit(&budget, 1, &status), NY_SERVICE_UNAVAILABLE);
}

static void the_clock_rises_whatever_the_wall_clock_does(void **state) {
    (void)state;
    ny_clock clock = {.os = ny_sim_create(1)};
    ny_timestamp first = ny_clock_now(&clock);
    ny_sim_jump_wall_clock(clock.os, -5000000);
    assert_int_equal(ny_clock_now(&clock), first + 1);
    ny_clock_observe(&clock, first + 100);
    ny_clock_observe(&clock, first);
    assert_int_equal(ny_clock_now(&clock), first + 101);
    ny_sim_run(clock.os, 6000);
    assert_in_range(ny_timestamp_micros(ny_clock_now(&clock)) - ny_timestamp_micros(first), 1000000, 1000010);
    ny_sim_free(clock.os);
}

static void the_log_is_quiet_by_default_and_escapes_text(void **state) {
    (void)state;
    FILE *captured = tmpfile();
    int saved = dup(STDERR_FILENO);
    assert_true(captured && dup2(fileno(captured), STDERR_FILENO) >= 0);
    unsetenv("NYALA_LOG");
    ny_log(NY_LOG_ERROR, "hidden");
    setenv("NYALA_LOG", "warning", 1);
    ny_log(NY_LOG_INFO, "hidden");
    ny_log(NY_LOG_ERROR, "table %s", "a\nb");
    assert_true(dup2(saved, STDERR_FILENO) >= 0 && close(saved) == 0);
    char text[200] = "";
    assert_true(pread(fileno(captured), text, sizeof text - 1, 0) > 0);
    assert_string_equal(text + strlen("2026-01-01T00:00:00.000000"), "Z error: table a\\x0ab\n");
    assert_int_equal(fclose(captured), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_budget_refuses_what_does_not_fit_unless_it_is_idle),
        cmocka_unit_test(the_clock_rises_whatever_the_wall_clock_does),
        cmocka_unit_test(the_log_is_quiet_by_default_and_escapes_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
