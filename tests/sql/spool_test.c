#include "testing.h"

#include <errno.h>

#include "os/simulated.h"
#include "sql/spool.h"

enum { BATCH_ROWS = 100, BATCH_COUNT = 20 };

/* Batch `number` holds the numbers of its rows in the spool. */
static ny_code append(ny_spool *spool, int number, ny_status *status) {
    uint8_t ops[BATCH_ROWS];
    memset(ops, NY_OP_INSERT, sizeof ops);
    ny_batch_column column = {.id = 7, .values.physical = NY_I64};
    for (int row = 0; row < BATCH_ROWS; row++)
        ny_vector_append_value(&column.values, (ny_value){.integer = number * BATCH_ROWS + row});
    ny_batch batch = {.row_count = BATCH_ROWS, .ops = ops, .column_count = 1, .columns = &column};
    ny_code code = ny_spool_append(spool, &batch, NULL, BATCH_ROWS, status);
    ny_vector_free(&column.values);
    return code;
}

static void rows_come_back_from_memory_and_from_the_file(void **state) {
    (void)state;
    static const size_t memory_bytes[] = {0, 4 * NY_KIB, NY_MIB};
    for (size_t i = 0; i < NY_COUNT(memory_bytes); i++) {
        ny_status status;
        ny_os *sim = ny_sim_create(1);
        ny_spool *spool = ny_spool_open(sim, "/", memory_bytes[i]);
        for (int number = 0; number < BATCH_COUNT; number++) assert_ok(append(spool, number, &status));
        assert_int_equal(ny_sim_change_count(sim) > 0, memory_bytes[i] < NY_MIB);
        assert_int_equal(ny_spool_row_count(spool), BATCH_ROWS * BATCH_COUNT);
        for (uint64_t row = ny_spool_row_count(spool); row-- > 0;) {
            uint32_t place;
            ny_batch batch;
            assert_ok(ny_spool_read(spool, ny_spool_locate(spool, row, &place), &batch, &status));
            assert_int_equal((uint64_t)ny_vector_get(&batch.columns[0].values, place).integer, row);
        }
        ny_names left = {0};
        assert_ok(ny_dir_list(sim, "/", &left, &status));
        assert_int_equal(left.count, 0);
        ny_names_free(&left);
        ny_spool_close(spool);
        ny_sim_free(sim);
    }
}

static void a_full_or_failing_disk_is_an_error(void **state) {
    (void)state;
    ny_status status;
    ny_os *sim = ny_sim_create(1);
    ny_sim_set_capacity(sim, 8 * NY_KIB);
    ny_spool *spool = ny_spool_open(sim, "/", 0);
    assert_ok(append(spool, 0, &status));
    ny_batch batch;
    ny_sim_fail_read(sim, 1);
    assert_int_equal(ny_spool_read(spool, 0, &batch, &status), NY_IO_ERROR);

    ny_code code = NY_OK;
    for (int number = 1; code == NY_OK && number < BATCH_COUNT; number++) code = append(spool, number, &status);
    assert_int_not_equal(code, NY_OK);
    assert_int_equal(status.posix_code, ENOSPC);
    ny_spool_close(spool);
    ny_sim_free(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_come_back_from_memory_and_from_the_file),
        cmocka_unit_test(a_full_or_failing_disk_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
