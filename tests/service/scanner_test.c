/* Scanners and safe time, on a simulated machine. */
#include "node/scanner.h"
#include "scan_rig.h"

#define SECOND INT64_C(1000000)

static void set_event(void *event) {
    ny_event_set(event);
}

static uint64_t client; /* Of the scanners that open next. */

/* Counts rows. A snapshot of 0 reads the latest. */
static ny_code try_open(scan_rig *rig, ny_timestamp snapshot, ny_scanner **out, unsigned *wait_count) {
    ny_status status;
    ny_event woken;
    ny_read_wait wait = {.waiter = {.wake = set_event, .context = &woken}};
    ny_scanner_request request = {.spec.snapshot = snapshot,
                                  .reads_latest = snapshot == 0,
                                  .oldest_asked = NY_TIMESTAMP_MAX,
                                  .limit = UINT64_MAX,
                                  .is_deleted_at = -1,
                                  .client = client};
    for (;; ++*wait_count) {
        ny_event_init(&woken, rig->server.os);
        ny_code code = ny_scanner_open(rig->server.node, rig->table, 0, &request, &wait, out, &status);
        if (code != NY_OK || *out) ny_event_set(&woken);
        ny_event_wait(&woken);
        if (code != NY_OK || *out) return code;
    }
}

static uint64_t drain(ny_scanner *scanner) {
    ny_status status;
    uint64_t count = 0;
    for (ny_scanner_rows rows; !ny_scanner_has_ended(scanner); count += rows.count) {
        assert_ok(ny_scanner_peek(scanner, &rows, &status));
        ny_scanner_advance(scanner, rows.count);
    }
    ny_scanner_close(scanner);
    return count;
}

static uint64_t count_at(scan_rig *rig, ny_timestamp snapshot, unsigned *wait_count) {
    ny_scanner *scanner = NULL;
    assert_int_equal(try_open(rig, snapshot, &scanner, wait_count), NY_OK);
    return drain(scanner);
}

static ny_id park_new(scan_rig *rig, uint64_t lifetime_ms) {
    ny_scanner *scanner = NULL;
    assert_int_equal(try_open(rig, 0, &scanner, &(unsigned){0}), NY_OK);
    return ny_scanner_park(scanner, "ann", lifetime_ms);
}

static ny_code resume(scan_rig *rig, ny_id id, const char *user, uint32_t number, ny_scanner **out) {
    ny_status status;
    return ny_scanner_resume(rig->server.node, ny_slice_of(id.text), user, number, out, &status);
}

static scan_rig *with_rows(uint64_t seed) {
    scan_rig *rig = scan_rig_create(ny_sim_create(seed), 16 * NY_MIB);
    scan_rig_write(rig, NY_OP_INSERT, 0, 100, 0);
    return rig;
}

static void a_scanner_expires_on_time_unless_it_is_kept_alive(void **state) {
    (void)state;
    ny_status status;
    scan_rig *rig = with_rows(1);
    ny_scanner *scanner = NULL;
    ny_id kept = park_new(rig, 1000), left = park_new(rig, 1000);
    ny_sim_run(rig->server.os, 990);
    assert_ok(ny_scanner_keep_alive(rig->server.node, ny_slice_of(kept.text), "ann", 1000, &status));
    ny_sim_run(rig->server.os, 20);
    assert_int_equal(resume(rig, left, "ann", 1, &scanner), NY_NOT_FOUND);
    ny_sim_jump_wall_clock(rig->server.os, 3600 * SECOND);
    ny_sim_run(rig->server.os, 500);
    assert_int_equal(ny_node_scanner_count(rig->server.node), 1);
    (void)park_new(rig, 1000); /* Takes the place of the one that expired, and is still open when the node closes. */
    assert_int_equal(resume(rig, left, "ann", 1, &scanner), NY_NOT_FOUND);
    assert_int_equal(resume(rig, kept, "ann", 1, &scanner), NY_OK);
    ny_sim_run(rig->server.os, 600); /* One in use does not expire. */
    assert_int_equal(drain(scanner), 100);
    scan_rig_free(rig);
}

static void a_scanner_serves_its_user_one_call_at_a_time_and_in_sequence(void **state) {
    (void)state;
    ny_status status;
    scan_rig *rig = with_rows(2);
    ny_scanner *scanner = NULL, *second = NULL;
    ny_id id = park_new(rig, 1000);
    assert_int_equal(resume(rig, id, "bob", 1, &scanner), NY_NOT_AUTHORIZED);
    assert_int_equal(ny_scanner_dismiss(rig->server.node, ny_slice_of(id.text), "bob", &status), NY_NOT_AUTHORIZED);
    assert_int_equal(resume(rig, id, "ann", 1, &scanner), NY_OK);
    assert_int_equal(resume(rig, id, "ann", 1, &second), NY_SERVICE_UNAVAILABLE);
    assert_ok(ny_scanner_keep_alive(rig->server.node, ny_slice_of(id.text), "ann", 1000, &status));
    assert_string_equal(ny_scanner_park(scanner, "ann", 1000).text, id.text);
    assert_int_equal(resume(rig, id, "ann", 1, &scanner), NY_INVALID_ARGUMENT);
    assert_int_equal(resume(rig, id, "ann", 2, &scanner), NY_NOT_FOUND);

    id = park_new(rig, 1000);
    assert_int_equal(resume(rig, id, "ann", 1, &scanner), NY_OK);
    assert_ok(ny_scanner_dismiss(rig->server.node, ny_slice_of(id.text), "ann", &status));
    (void)ny_scanner_park(scanner, "ann", 1000);
    assert_int_equal(ny_node_scanner_count(rig->server.node), 0);
    scan_rig_free(rig);
}

static void too_many_scanners_are_refused_until_some_expire(void **state) {
    (void)state;
    scan_rig *rig = with_rows(3);
    ny_scanner *scanner = NULL;
    ny_code code = NY_OK;
    for (int i = 0; i < 1000 && (code = try_open(rig, 0, &scanner, &(unsigned){0})) == NY_OK; i++)
        (void)ny_scanner_park(scanner, "ann", 1000);
    assert_int_equal(code, NY_SERVICE_UNAVAILABLE);
    ny_sim_run(rig->server.os, 1500);
    assert_int_equal(count_at(rig, 0, &(unsigned){0}), 100);
    scan_rig_free(rig);
}

enum { SCANNERS_MAX = 1000, MINUTE_MS = 60000 };

/* Parks a client's scanners a millisecond apart, until it is refused or has `most`. */
static size_t hoard(scan_rig *rig, uint64_t as_client, size_t most, ny_id *ids) {
    client = as_client;
    size_t count = 0;
    for (ny_scanner *scanner; count < most && try_open(rig, 0, &scanner, &(unsigned){0}) == NY_OK; count++) {
        ids[count] = ny_scanner_park(scanner, "ann", MINUTE_MS);
        ny_sim_run(rig->server.os, 1);
    }
    return count;
}

static bool lives(scan_rig *rig, ny_id id) {
    ny_status status;
    return ny_scanner_keep_alive(rig->server.node, ny_slice_of(id.text), "ann", MINUTE_MS, &status) == NY_OK;
}

static void no_client_keeps_the_others_out(void **state) {
    (void)state;
    static ny_id large[SCANNERS_MAX], small[SCANNERS_MAX];
    scan_rig *rig = with_rows(4);
    ny_id oldest, newest;
    assert_int_equal(hoard(rig, 1, 1, &oldest), 1);
    size_t large_count = hoard(rig, 2, SCANNERS_MAX, large), small_count = hoard(rig, 3, SCANNERS_MAX, small);
    assert_in_range(small_count, large_count / 4, large_count / 2);
    /* It is full, and none has been idle for long. */
    assert_int_equal(hoard(rig, 4, 1, &newest), 0);

    ny_sim_run(rig->server.os, 5000);
    ny_scanner *scanner = NULL;
    assert_int_equal(resume(rig, large[0], "ann", 1, &scanner), NY_OK);
    (void)ny_scanner_park(scanner, "ann", MINUTE_MS);
    assert_true(lives(rig, large[1]));
    assert_int_equal(hoard(rig, 2, 1, &newest), 0); /* The largest holder takes nobody's place. */
    assert_int_equal(hoard(rig, 4, 1, &newest), 1);
    for (size_t i = 0; i < large_count; i++) assert_int_equal(lives(rig, large[i]), i != 1);
    assert_true(lives(rig, oldest) && lives(rig, small[0]));
    scan_rig_free(rig);
}

static void idle_scanners_that_pin_flushed_rows_make_room(void **state) {
    (void)state;
    enum { ROWS = 20000 };
    scan_rig *rig = with_rows(5);
    ny_id first, last;
    assert_int_equal(hoard(rig, 1, 1, &first), 1);
    int32_t round = 1;
    for (; round < 100; round++) {
        scan_rig_write(rig, NY_OP_INSERT, round * ROWS, ROWS, 0);
        if (hoard(rig, 1, 1, &last) == 0) break;
        scan_rig_flush(rig);
    }
    assert_in_range(round, 2, 99);
    ny_sim_run(rig->server.os, 5000);
    assert_true(lives(rig, first));
    client = 2;
    scan_rig_write(rig, NY_OP_INSERT, (round + 1) * ROWS, ROWS, 0);
    assert_int_equal(count_at(rig, 0, &(unsigned){0}), 100 + (round + 1) * ROWS);
    assert_true(!lives(rig, first) && lives(rig, last));
    scan_rig_free(rig);
}

static void a_snapshot_waits_for_writes_in_flight_below_it(void **state) {
    (void)state;
    for (unsigned seed = 0; seed < test_seeds(20); seed++) {
        ny_status status;
        scan_rig *rig = with_rows(seed);
        unsigned wait_count = 0;
        ny_sim_run(rig->server.os, 10);
        assert_int_equal(count_at(rig, ny_node_now(rig->server.node), &wait_count), 100);
        ny_node_write write;
        scan_rig_start_write(rig, NY_OP_INSERT, 100, 10, 0, &write);
        assert_int_equal(count_at(rig, ny_node_now(rig->server.node), &wait_count), 110);
        assert_ok(ny_node_write_wait(&write, &status));
        scan_rig_free(rig);
    }
}

static void reopen(scan_rig *rig, bool loses_power, int64_t jump_micros) {
    ny_status status;
    if (loses_power) ny_sim_cut_power(rig->server.os, 0);
    ny_node_close(rig->server.node);
    if (loses_power) ny_sim_restart(rig->server.os, NY_SIM_LOSE_ALL);
    ny_sim_jump_wall_clock(rig->server.os, jump_micros);
    assert_ok(ny_node_open(rig->server.os, rig->path, false, 16 * NY_MIB, &rig->server.node, &status));
}

static void a_stream_of_snapshots_seldom_logs_and_none_ever_changes(void **state) {
    (void)state;
    for (int loses_power = 0; loses_power < 2; loses_power++) {
        scan_rig *rig = with_rows(4);
        unsigned wait_count = 0;
        ny_timestamp served = 0;
        for (int i = 0; i < 250; i++) {
            ny_sim_run(rig->server.os, 10);
            assert_int_equal(count_at(rig, served = ny_node_now(rig->server.node), &wait_count), 100);
        }
        assert_in_range(wait_count, 1, 3);
        reopen(rig, loses_power, -3600 * SECOND);
        ny_timestamp written = scan_rig_write(rig, NY_OP_INSERT, 100, 10, 0);
        assert_int_equal(count_at(rig, served, &wait_count), 100);
        assert_int_equal(count_at(rig, written + 1, &wait_count), 110);
        /* A clean stop leaves no lead. */
        assert_true(loses_power || ny_timestamp_micros(written) - ny_timestamp_micros(served) < SECOND / 10);
        scan_rig_free(rig);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scanner_expires_on_time_unless_it_is_kept_alive),
        cmocka_unit_test(a_scanner_serves_its_user_one_call_at_a_time_and_in_sequence),
        cmocka_unit_test(too_many_scanners_are_refused_until_some_expire),
        cmocka_unit_test(no_client_keeps_the_others_out),
        cmocka_unit_test(idle_scanners_that_pin_flushed_rows_make_room),
        cmocka_unit_test(a_snapshot_waits_for_writes_in_flight_below_it),
        cmocka_unit_test(a_stream_of_snapshots_seldom_logs_and_none_ever_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
