/* More writes than memory can take. In the simulator nothing runs while the test itself does, so they pile up. */
#include <stdio.h>

#include "node/memory.h"
#include "write_rig.h"

enum { MEMORY_BYTES = 16 << 20, TEXT_BYTES = 32 << 10, FLOOD = 200 };

static write_attempt *numbered(write_rig *rig, size_t number, size_t text_bytes) {
    char key[24];
    (void)snprintf(key, sizeof key, "%zu", number);
    return write_attempt_sized(rig, key, text_bytes);
}

static size_t in_flight_bytes(void) {
    return ny_memory_plan_for(MEMORY_BYTES, 2).in_flight_bytes;
}

static void a_flood_waits_in_order_or_is_refused(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(5); seed++) {
        write_rig *rig = write_rig_create(seed, MEMORY_BYTES);
        size_t applied = 0;
        for (size_t round = 0; round < 8; round++) { /* Several times what the memtables may hold. */
            write_attempt *attempts[FLOOD];
            size_t taken_bytes = 0;
            for (size_t i = 0; i < FLOOD; i++) {
                size_t bytes = i % 2 ? TEXT_BYTES : 8; /* A small write must not pass a large one. */
                attempts[i] = write_attempt_start(numbered(rig, round * FLOOD + i, bytes));
            }
            ny_timestamp latest = 0;
            for (size_t i = 0; i < FLOOD; i++) {
                if (write_attempt_wait(attempts[i])->reply) {
                    assert_true(attempts[i]->reply->timestamp > latest);
                    latest = attempts[i]->reply->timestamp;
                    applied++;
                    taken_bytes += i % 2 ? TEXT_BYTES : 8;
                } else {
                    assert_int_equal(attempts[i]->error, NY_RPC_TOO_BUSY);
                }
                write_attempt_free(attempts[i]);
            }
            size_t waiting_bytes = ny_memory_plan_for(MEMORY_BYTES, 2).waiting_bytes;
            assert_in_range(taken_bytes, waiting_bytes / 3, waiting_bytes + in_flight_bytes());
        }
        assert_int_equal(write_rig_row_count(rig, "plain"), applied);
        write_rig_free(rig);
    }
}

/* Larger than the budget, so it is admitted alone; and it keeps all of that for three seconds. */
static write_attempt *start_blocker(write_rig *rig) {
    rig->flags.clock_error_bound_usec = 1500000;
    write_attempt *blocker = numbered(rig, 0, in_flight_bytes() + 1);
    NY_SET_FIELD(&blocker->request, external_consistency_mode, KUDU__EXTERNAL_CONSISTENCY_MODE__COMMIT_WAIT);
    return write_attempt_start(blocker);
}

static void expect_applied(write_attempt *attempt) {
    assert_true(write_attempt_was_applied(write_attempt_wait(attempt)));
    write_attempt_free(attempt);
}

static void a_waiting_write_is_refused_well_before_its_deadline(void **state) {
    (void)state;
    write_rig *rig = write_rig_create(1, MEMORY_BYTES);
    write_attempt *blocker = start_blocker(rig), *patient = write_attempt_start(numbered(rig, 1, 8));
    write_attempt *hasty = numbered(rig, 2, 8);
    hasty->timeout_ms = 900;
    assert_int_equal(write_attempt_run(hasty)->error, NY_RPC_TOO_BUSY);
    assert_in_range(hasty->ended_micros - hasty->started_micros, 300000, 350000);
    write_attempt_free(hasty);
    expect_applied(blocker);
    expect_applied(patient);
    assert_int_equal(write_rig_row_count(rig, "plain"), 2);
    write_rig_free(rig);
}

/* Told to retry so late, the Java client would send the rows again under a new id. */
static void a_write_with_no_time_for_a_retry_waits_to_the_end_and_times_out(void **state) {
    (void)state;
    write_rig *rig = write_rig_create(1, MEMORY_BYTES);
    write_attempt *blocker = start_blocker(rig), *last = write_attempt_identify(numbered(rig, 1, 8), "a", 1, 1);
    last->id.attempt_no = 2;
    last->timeout_ms = 900;
    assert_non_null(write_attempt_run(last)->reply);
    assert_int_equal(last->reply->error->status->code, NY_TIMED_OUT);
    assert_in_range(last->ended_micros - last->started_micros, 900000, 950000);
    write_attempt_free(last);
    expect_applied(blocker);
    assert_int_equal(write_rig_row_count(rig, "plain"), 1);
    write_rig_free(rig);
}

static void a_retry_that_waited_beside_its_original_is_not_applied(void **state) {
    (void)state;
    write_rig *rig = write_rig_create(1, MEMORY_BYTES);
    write_attempt *attempts[3] = {start_blocker(rig)};
    for (size_t i = 1; i < NY_COUNT(attempts); i++)
        attempts[i] = write_attempt_start(
            write_attempt_identify(write_attempt_create(rig, "counted", "01 01 05000000", ""), "a", 1, 1));
    for (size_t i = 0; i < NY_COUNT(attempts); i++) expect_applied(attempts[i]);
    assert_string_equal(write_rig_rows(rig, "counted"), "5,1");
    write_rig_free(rig);
}

static void an_alter_or_a_drop_does_not_wait_for_waiting_writes(void **state) {
    (void)state;
    ny_status status;
    write_rig *rig = write_rig_create(1, MEMORY_BYTES);
    write_attempt *blocker = start_blocker(rig);
    write_attempt *overtaken[] = {write_attempt_start(write_attempt_create(rig, "counted", "01 01 05000000", "")),
                                  write_attempt_start(write_attempt_create(rig, "notes", "01 01 00 01000000", ""))};
    assert_ok(ny_node_drop_table(rig->server.node, "counted", &status));
    assert_ok(
        ny_node_alter_table(rig->server.node, "notes", &(ny_alter_step){NY_DROP_COLUMN, .name = "s"}, 1, &status));
    assert_false(blocker->has_ended);
    for (size_t i = 0; i < NY_COUNT(overtaken); i++) {
        assert_int_equal(write_attempt_wait(overtaken[i])->error, NY_RPC_TOO_BUSY);
        write_attempt_free(overtaken[i]);
    }
    expect_applied(blocker);
    assert_int_equal(write_rig_row_count(rig, "notes"), 0);
    write_rig_free(rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_waits_in_order_or_is_refused),
        cmocka_unit_test(a_waiting_write_is_refused_well_before_its_deadline),
        cmocka_unit_test(a_write_with_no_time_for_a_retry_waits_to_the_end_and_times_out),
        cmocka_unit_test(a_retry_that_waited_beside_its_original_is_not_applied),
        cmocka_unit_test(an_alter_or_a_drop_does_not_wait_for_waiting_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
