#include "sql/export/sorter.h"

#include "testing.h"

enum { RECORD_COUNT = 5000, STRIDE = 2963 /* Prime, so every number comes once. */ };

static size_t record_bytes(uint32_t number) {
    return number % 1000 == 0 ? 300000 : number % 300;
}

static ny_code check_next(void *context, ny_slice key, ny_slice record, ny_status *status) {
    (void)status;
    uint32_t number = (*(uint32_t *)context)++, expected = __builtin_bswap32(number);
    assert_int_equal(key.size, sizeof expected);
    assert_memory_equal(key.data, &expected, sizeof expected);
    assert_int_equal(record.size, record_bytes(number));
    for (size_t i = 0; i < record.size; i++) assert_int_equal(record.data[i], (uint8_t)number);
    return NY_OK;
}

/* In memory, by one merge, and by several levels of merges. */
static void records_come_in_order_under_any_budget(void **state) {
    (void)state;
    const size_t budgets[] = {64 * NY_MIB, 4 * NY_MIB, 64 * NY_KIB};
    uint8_t *bytes = ny_alloc(record_bytes(0));
    for (size_t b = 0; b < NY_COUNT(budgets); b++) {
        ny_status status;
        ny_sorter *sorter = ny_sorter_open("/tmp", budgets[b]);
        for (uint32_t i = 0; i < RECORD_COUNT; i++) {
            uint32_t number = i * STRIDE % RECORD_COUNT, key = __builtin_bswap32(number);
            ny_slice record = {memset(bytes, (uint8_t)number, record_bytes(number)), record_bytes(number)};
            assert_int_equal(ny_sorter_add(sorter, (ny_slice){(const uint8_t *)&key, sizeof key}, record, &status),
                             NY_OK);
        }
        uint32_t seen = 0;
        assert_int_equal(ny_sorter_drain(sorter, check_next, &seen, NULL, &status), NY_OK);
        assert_int_equal(seen, RECORD_COUNT);
        ny_sorter_close(sorter);
    }
    free(bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(records_come_in_order_under_any_budget)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
