#include "wal/company.h"

#include "testing.h"

enum { BATCH_BYTES = 40 << 10, ROW_BYTES = 200, FRAME_MICROS = 300 };

typedef struct {
    unsigned frames, vain_waits;
} tally;

static ny_wal_party party(size_t count, uint64_t bytes_each) {
    return (ny_wal_party){count, count * bytes_each, bytes_each};
}

/* A client sends `count` writes, faster than a frame is written, and then waits for all of them. */
static tally send_rounds(ny_wal_company *company, unsigned rounds, size_t count, uint64_t bytes_each) {
    tally sum = {0};
    for (unsigned round = 0; round < rounds; round++) {
        size_t taken = 1;
        while (taken < count && ny_wal_company_is_due(company, party(taken, bytes_each))) taken++;
        sum.vain_waits += ny_wal_company_is_due(company, party(taken, bytes_each));
        ny_wal_company_note_frame(company, party(taken, bytes_each), count - taken, FRAME_MICROS);
        sum.frames++;
        if (taken == count) continue;
        sum.vain_waits += ny_wal_company_is_due(company, party(count - taken, bytes_each));
        ny_wal_company_note_frame(company, party(count - taken, bytes_each), 0, FRAME_MICROS);
        sum.frames++;
    }
    return sum;
}

static void the_writes_of_a_batch_share_a_frame_from_the_second_on(void **state) {
    (void)state;
    for (size_t count = 2; count <= 12; count++) {
        ny_wal_company company = {0};
        tally sum = send_rounds(&company, 100, count, BATCH_BYTES);
        assert_int_equal(sum.frames, 101);
        assert_int_equal(sum.vain_waits, 0);
    }
}

static void rows_and_large_writes_never_wait(void **state) {
    (void)state;
    ny_wal_company company = {0};
    (void)send_rounds(&company, 3, 4, BATCH_BYTES);
    assert_true(ny_wal_company_is_due(&company, party(2, BATCH_BYTES)));
    assert_false(ny_wal_company_is_due(&company, party(1, ROW_BYTES)));
    assert_false(ny_wal_company_is_due(&company, (ny_wal_party){2, BATCH_BYTES + ROW_BYTES, ROW_BYTES}));
    assert_false(ny_wal_company_is_due(&company, party(1, NY_MIB)));
}

static void a_lone_writer_soon_stops_waiting(void **state) {
    (void)state;
    ny_wal_company company = {0};
    (void)send_rounds(&company, 100, 12, BATCH_BYTES);
    assert_in_range(send_rounds(&company, 1000, 1, BATCH_BYTES).vain_waits, 1, 7);
}

static void a_client_that_is_late_now_and_then_goes_on_sharing_frames(void **state) {
    (void)state;
    ny_wal_company company = {0};
    (void)send_rounds(&company, 20, 4, BATCH_BYTES);
    for (unsigned pause = 0; pause < 50; pause++) {
        assert_int_equal(send_rounds(&company, 1, 1, BATCH_BYTES).vain_waits, 1);
        assert_false(ny_wal_company_is_due(&company, party(3, BATCH_BYTES)));
        ny_wal_company_note_frame(&company, party(3, BATCH_BYTES), 0, FRAME_MICROS);
        assert_int_equal(send_rounds(&company, 5, 4, BATCH_BYTES).frames, 5);
    }
}

static void writers_that_meet_by_chance_seldom_wait_in_vain(void **state) {
    (void)state;
    ny_wal_company company = {0};
    unsigned vain_waits = 0;
    for (unsigned round = 0; round < 1000; round++)
        vain_waits += send_rounds(&company, 1, 1 + round % 2, BATCH_BYTES).vain_waits;
    assert_in_range(vain_waits, 1, 100);
}

static void patience_follows_the_disk_up_to_a_limit(void **state) {
    (void)state;
    ny_wal_company quick = {0}, slow = {0};
    ny_wal_company_note_frame(&quick, party(1, BATCH_BYTES), 0, 10);
    ny_wal_company_note_frame(&slow, party(1, BATCH_BYTES), 0, 1000000);
    assert_int_equal(ny_wal_company_patience_micros(&quick), 40);
    assert_int_equal(ny_wal_company_patience_micros(&slow), 2000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_writes_of_a_batch_share_a_frame_from_the_second_on),
        cmocka_unit_test(rows_and_large_writes_never_wait),
        cmocka_unit_test(a_lone_writer_soon_stops_waiting),
        cmocka_unit_test(a_client_that_is_late_now_and_then_goes_on_sharing_frames),
        cmocka_unit_test(writers_that_meet_by_chance_seldom_wait_in_vain),
        cmocka_unit_test(patience_follows_the_disk_up_to_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
