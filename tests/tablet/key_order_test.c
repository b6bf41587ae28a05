/* Scans extend and use a memtable's order while the writer adds rows. Each list is checked against a search of all. */
#include "tablet/key_order.h"

#include <pthread.h>
#include <sched.h>

#include "base/random.h"
#include "testing.h"

enum { ROW_COUNT = 5000, BATCH_ROWS_MAX = 150, WANTED_MAX = 20 };

typedef struct {
    ny_budget budget;
    ny_memtable memtable;
    ny_rwlock lock;
    atomic_uint next_seed;
} fixture;

/* Of up to two bytes, so that some are empty, some repeat, and some are prefixes of others. */
static ny_slice random_key(ny_random *random, uint8_t bytes[2]) {
    bytes[0] = (uint8_t)ny_random_below(random, 50);
    bytes[1] = (uint8_t)ny_random_below(random, 50);
    uint32_t size = ny_random_below(random, 30);
    return (ny_slice){bytes, NY_MIN(size, 2U)};
}

static bool is_below(ny_slice key, ny_slice bound) {
    return bound.size == 0 || ny_slice_compare(key, bound) < 0;
}

/* With the lock. */
static void expect_list(const ny_memtable *memtable, ny_random *random) {
    uint8_t start_bytes[2], stop_bytes[2];
    ny_slice start = random_key(random, start_bytes);
    ny_slice stop = ny_random_below(random, 2) ? random_key(random, stop_bytes) : (ny_slice){0};
    uint32_t ordered = memtable->key_order.count, end = ny_random_below(random, 2 * ordered + 1);
    ny_row_list rows = {0};
    ny_buffer left_out = {0};
    size_t wanted = 1 + ny_random_below(random, WANTED_MAX), due = 0;
    ny_key_order_list(memtable, end, start, stop, wanted, &rows, &left_out);
    bool is_listed[ROW_COUNT + BATCH_ROWS_MAX] = {false};
    for (size_t i = 0; i < rows.count; i++) is_listed[rows.items[i]] = true;
    for (uint32_t row = 0; row < NY_MIN(end, ordered); row++) {
        ny_slice key = ny_vector_bytes(&memtable->keys, row);
        bool is_due =
            ny_slice_compare(key, start) >= 0 && is_below(key, stop) && is_below(key, ny_buffer_slice(&left_out));
        NY_ASSERT(is_listed[row] == is_due);
        due += is_due;
    }
    NY_ASSERT(rows.count == due && (left_out.size == 0 || end < ordered || due >= wanted));
    ny_buffer_free(&left_out);
    free(rows.items);
}

static void *scan_until_all_is_written(void *context) {
    fixture *test = context;
    ny_random random = ny_random_seeded(atomic_fetch_add(&test->next_seed, 1));
    for (unsigned turns_after = 0; turns_after < 100;) {
        ny_key_order_extend(&test->memtable, &test->lock);
        ny_rwlock_read(&test->lock);
        expect_list(&test->memtable, &random);
        turns_after += test->memtable.keys.count >= ROW_COUNT;
        ny_rwlock_unlock(&test->lock);
    }
    return NULL;
}

static void lists_hold_exactly_the_lowest_keys(void **state) {
    (void)state;
    fixture test = {.memtable = {.budget = &test.budget, .keys.physical = NY_BYTES}, .next_seed = 2};
    ny_rwlock_init(&test.lock);
    pthread_t threads[2];
    for (size_t i = 0; i < NY_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, scan_until_all_is_written, &test), 0);
    ny_random random = ny_random_seeded(1);
    while (test.memtable.keys.count < ROW_COUNT) {
        uint8_t bytes[2];
        ny_rwlock_write(&test.lock);
        for (uint32_t left = ny_random_below(&random, BATCH_ROWS_MAX); left > 0; left--)
            ny_vector_append_value(&test.memtable.keys, (ny_value){.bytes = random_key(&random, bytes)});
        ny_rwlock_unlock(&test.lock);
        if (ny_random_below(&random, 8) == 0) ny_key_order_extend(&test.memtable, &test.lock);
        sched_yield();
    }
    for (size_t i = 0; i < NY_COUNT(threads); i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
    for (uint32_t rows = 0; rows < ROW_COUNT; rows += NY_BLOCK_ROWS) ny_key_order_extend(&test.memtable, &test.lock);
    expect_list(&test.memtable, &random);
    assert_in_range(test.memtable.keys.count - test.memtable.key_order.count, 0, 40);
    assert_int_equal(test.budget.used_bytes, test.memtable.key_order.count * sizeof(uint32_t));
    free(test.memtable.key_order.rows);
    ny_vector_free(&test.memtable.keys);
    ny_rwlock_destroy(&test.lock);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(lists_hold_exactly_the_lowest_keys)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
