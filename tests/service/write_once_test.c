/* Exactly-once writes. They go to the table whose rows are numbered, where a write applied twice leaves two rows. */
#include "base/random.h"
#include "replica/replies.h"
#include "write_rig.h"

#define SECOND INT64_C(1000000)

/* One row that is inserted, one that apply refuses, and one that is refused before the log. */
static write_attempt *request(write_rig *rig, const char *client, int64_t sequence, int64_t first_incomplete) {
    const char *rows = "01 01 05000000  03 03 06000000 0100000000000000  03 00";
    return write_attempt_identify(write_attempt_create(rig, "counted", rows, ""), client, sequence, first_incomplete);
}

static void expect_same_reply(write_attempt *retry, const write_attempt *first) {
    assert_true(write_attempt_was_applied(retry));
    assert_true(ny_slice_equal(ny_buffer_slice(&retry->reply_bytes), ny_buffer_slice(&first->reply_bytes)));
    write_attempt_free(retry);
}

static void expect_error(write_attempt *attempt, ny_rpc_error error) {
    assert_int_equal(write_attempt_run(attempt)->error, error);
    write_attempt_free(attempt);
}

static void a_retry_gets_the_first_reply(void **state) {
    (void)state;
    ny_status status;
    write_rig *rig = write_rig_create(1, 64 * NY_MIB);
    write_attempt *first = write_attempt_start(request(rig, "a", 7, 7));
    write_attempt *parked = write_attempt_start(request(rig, "a", 7, 7));
    assert_false(parked->has_ended);
    assert_int_equal(write_attempt_wait(first)->reply->n_per_row_errors, 2);
    expect_same_reply(write_attempt_wait(parked), first);
    uint64_t index = write_rig_log_index(rig, "counted");
    for (int step = 0; step < 4; step++) {
        if (step == 2) assert_ok(write_rig_flush(rig, "counted", &status));
        if (step % 2) {
            write_rig_close(rig);
            write_rig_open(rig);
        }
        write_attempt *retry = request(rig, "a", 7, 7);
        retry->operations.rows.len = 1; /* The body is not read. */
        expect_same_reply(write_attempt_run(retry), first);
    }
    assert_int_equal(write_rig_log_index(rig, "counted"), index);
    expect_error(request(rig, "b", 7, 7), NY_RPC_NO_ERROR);
    assert_string_equal(write_rig_rows(rig, "counted"), "5,1;5,2");
    write_attempt_free(first);
    write_rig_free(rig);
}

static void a_refused_request_runs_again(void **state) {
    (void)state;
    write_rig *rig = write_rig_create(1, 64 * NY_MIB);
    write_attempt *cut_short = request(rig, "a", 1, 1);
    cut_short->operations.rows.len = 1;
    assert_non_null(write_attempt_run(cut_short)->reply->error);
    write_attempt_free(cut_short);
    expect_error(request(rig, "a", 1, 1), NY_RPC_NO_ERROR);
    assert_int_equal(write_rig_row_count(rig, "counted"), 1);
    write_rig_free(rig);
}

static void replies_expire_by_the_log_alone(void **state) {
    (void)state;
    write_rig *rig = write_rig_create(1, 64 * NY_MIB);
    expect_error(request(rig, "a", 5, 4), NY_RPC_NO_ERROR);
    expect_error(request(rig, "a", 3, 3), NY_RPC_REQUEST_STALE);
    expect_error(request(rig, "a", 4, 4), NY_RPC_NO_ERROR);
    expect_error(request(rig, "a", 9, 5), NY_RPC_NO_ERROR);
    expect_error(request(rig, "a", 4, 4), NY_RPC_REQUEST_STALE);

    /* However far the clock jumps, each entry counts for a minute at most. */
    enum { JUMPS = NY_REPLY_SECONDS / NY_REPLY_GAP_SECONDS + 1 };
    for (int64_t jump = 1; jump <= JUMPS; jump++) {
        ny_sim_jump_wall_clock(rig->server.os, (NY_IDLE_CLIENT_SECONDS + 1) * SECOND);
        if (jump < JUMPS) expect_error(request(rig, "a", 9, 5), NY_RPC_NO_ERROR);
        expect_error(request(rig, "b", jump, jump), NY_RPC_NO_ERROR);
    }
    write_rig_close(rig);
    write_rig_open(rig);
    expect_error(request(rig, "a", 9, 5), NY_RPC_REQUEST_STALE);
    assert_int_equal(write_rig_row_count(rig, "counted"), 3 + JUMPS);
    write_rig_free(rig);
}

enum { REQUESTS = 24, WINDOW = 3 };

/* Sends a window of requests, each twice at once. Keeps the first reply to each, and holds all others to it. */
static bool send_window(write_rig *rig, int64_t first, write_attempt **answered) {
    write_attempt *attempts[2 * WINDOW];
    for (size_t i = 0; i < NY_COUNT(attempts); i++)
        attempts[i] = write_attempt_start(request(rig, "a", first + (int64_t)(i % WINDOW), first));
    bool is_complete = true;
    for (size_t i = 0; i < NY_COUNT(attempts); i++) {
        write_attempt *attempt = write_attempt_wait(attempts[i]), **kept = &answered[attempt->id.seq_no];
        is_complete &= write_attempt_was_applied(attempt);
        if (!write_attempt_was_applied(attempt)) write_attempt_free(attempt);
        else if (*kept) expect_same_reply(attempt, *kept);
        else *kept = attempt;
    }
    return is_complete;
}

static void every_request_applies_once_across_power_losses(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(60); seed++) {
        ny_random random = ny_random_seeded(seed);
        write_rig *rig = write_rig_create(seed, 64 * NY_MIB);
        ny_os *os = rig->server.os;
        write_attempt *answered[REQUESTS] = {0};
        for (int64_t first = 0; first < REQUESTS;) {
            ny_status status;
            bool loses_power = ny_random_below(&random, 2);
            if (loses_power) ny_sim_cut_power(os, 1 + ny_random_below(&random, 16));
            bool is_complete = send_window(rig, first, answered);
            if (ny_random_below(&random, 2) && write_rig_flush(rig, "counted", &status) != NY_OK)
                assert_true(loses_power);
            if (!loses_power) {
                assert_true(is_complete);
                first += WINDOW;
                continue;
            }
            write_rig_close(rig);
            ny_sim_restart(os, (ny_sim_loss)ny_random_below(&random, 3));
            write_rig_open(rig);
        }
        uint64_t rows = write_rig_row_count(rig, "counted");
        if (rows != REQUESTS) fail_msg("seed %u: %d requests left %d rows", seed, REQUESTS, (int)rows);
        for (size_t i = 0; i < REQUESTS; i++) write_attempt_free(answered[i]);
        write_rig_free(rig);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_retry_gets_the_first_reply),
        cmocka_unit_test(a_refused_request_runs_again),
        cmocka_unit_test(replies_expire_by_the_log_alone),
        cmocka_unit_test(every_request_applies_once_across_power_losses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
