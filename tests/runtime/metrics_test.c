#include <math.h>

#include "base/random.h"
#include "runtime/metrics.h"
#include "runtime/timeline.h"
#include "testing.h"

static int ascending(const void *left, const void *right) {
    return (*(const uint64_t *)left > *(const uint64_t *)right) - (*(const uint64_t *)left < *(const uint64_t *)right);
}

static void check_quantiles(const ny_distribution *found, uint64_t *values, size_t count) {
    static const unsigned ten_thousandths[] = {1, 5000, 7500, 9500, 9900, 9990, 9999, 10000};
    qsort(values, count, sizeof *values, ascending);
    assert_int_equal(found->count, count);
    for (size_t i = 0; i < NY_COUNT(ten_thousandths); i++) {
        uint64_t wanted = values[(count * ten_thousandths[i] + 9999) / 10000 - 1];
        assert_in_range(ny_distribution_quantile(found, ten_thousandths[i] / 1e4), wanted - wanted / 100,
                        wanted + wanted / 100);
    }
}

static void quantiles_are_within_a_hundredth(void **state) {
    (void)state;
    enum { COUNT = 20000 };
    static uint64_t values[COUNT];
    static ny_distribution earlier, later;
    for (unsigned seed = 1; seed <= test_seeds(10); seed++) {
        ny_random random = ny_random_seeded(seed);
        ny_histogram histogram = {0};
        size_t first_count = 1 + ny_random_below(&random, COUNT - 1);
        uint64_t sum = 0;
        for (size_t i = 0; i < COUNT; i++) {
            if (i == first_count) ny_histogram_read(&histogram, &earlier);
            sum += values[i] = ny_random_below(&random, UINT64_C(2) << ny_random_below(&random, NY_HISTOGRAM_BITS));
            ny_histogram_add(&histogram, values[i]);
        }
        ny_histogram_read(&histogram, &later);
        assert_int_equal(later.sum, sum);
        assert_int_equal(later.last, values[COUNT - 1]);
        check_quantiles(&earlier, values, first_count);
        assert_int_equal(earlier.min, values[0]);
        assert_int_equal(earlier.max, values[first_count - 1]);
        ny_distribution_subtract(&later, &earlier);
        check_quantiles(&later, values + first_count, COUNT - first_count);
        ny_histogram_free(&histogram);
    }
}

static void an_empty_histogram_is_zeros_and_a_huge_value_is_capped(void **state) {
    (void)state;
    static ny_distribution all;
    ny_histogram histogram = {0};
    ny_histogram_read(&histogram, &all);
    assert_int_equal(all.count + all.min + all.max + ny_distribution_quantile(&all, 0.5), 0);
    ny_histogram_add(&histogram, UINT64_MAX);
    ny_histogram_read(&histogram, &all);
    assert_int_equal(all.buckets[NY_BUCKET_COUNT - 1], 1);
    assert_int_equal(ny_distribution_quantile(&all, 0.5), NY_HISTOGRAM_VALUE_MAX);
    ny_histogram_free(&histogram);
}

static void merging_sums_but_keeps_the_worst_lag(void **state) {
    (void)state;
    ny_tablet_metrics total = {
        .state = "a", .rows_inserted = 2, .replica_lag_entries = 9, .on_disk_size = NY_METRIC_UNKNOWN};
    ny_metrics_merge(NY_OF_TABLET, &total,
                     &(ny_tablet_metrics){.rows_inserted = 3, .replica_lag_entries = 4, .on_disk_size = 7});
    assert_null(total.state);
    assert_int_equal(total.rows_inserted, 5);
    assert_int_equal(total.replica_lag_entries, 9);
    assert_int_equal(total.on_disk_size, 7);
}

enum { ROWS = 3, COLUMNS = 4, NUMBERS = 4000 };
typedef struct {
    ny_timeline timeline;
    float values[ROWS][COLUMNS];
    float model[NUMBERS][ROWS][COLUMNS];
    size_t taken_at[NUMBERS]; /* Counting from 1; 0 if the step was not taken, or has been replaced. */
    size_t step_count;
} timeline_rig;

static void take_step(timeline_rig *rig, ny_random *random, int64_t number) {
    for (uint32_t row = 0; row < ROWS; row++)
        for (uint32_t column = 0; column < COLUMNS; column++) {
            uint64_t pick = ny_random_below(random, 12);
            if (pick < 4) ny_timeline_set(&rig->timeline, row, rig->values[row], column, pick ? (float)pick : NAN);
        }
    ny_timeline_end_step(&rig->timeline, number);
    memcpy(rig->model[number], rig->values, sizeof rig->values);
    memset(rig->taken_at + number, 0, (size_t)(NUMBERS - number) * sizeof(size_t));
    rig->taken_at[number] = ++rig->step_count;
}

static void check_timeline(const timeline_rig *rig, uint32_t row, int64_t first, size_t count) {
    static const uint32_t columns[] = {3, 0};
    static float points[NY_COUNT(columns) * NUMBERS];
    ny_timeline_read(&rig->timeline, row, rig->values[row], COLUMNS, columns, NY_COUNT(columns), first, count, points);
    for (size_t i = 0; i < NY_COUNT(columns) * count; i++) {
        size_t number = (size_t)first + i % count;
        bool is_kept = rig->taken_at[number] > rig->step_count - rig->timeline.count;
        float wanted = is_kept ? rig->model[number][row][columns[i / count]] : NAN;
        if (points[i] != wanted && !(isnan(points[i]) && isnan(wanted))) fail_msg("step %zu", number);
    }
}

static void a_timeline_gives_back_each_step_within_its_memory(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= NY_MAX(test_seeds(6), 2); seed++) {
        ny_random random = ny_random_seeded(seed);
        timeline_rig *rig = NY_NEW(timeline_rig);
        rig->timeline.bytes_max = seed % 2 ? NY_MIB : 2 * NY_KIB;
        for (size_t i = 0; i < (size_t)ROWS * COLUMNS; i++) rig->values[i / COLUMNS][i % COLUMNS] = NAN;
        for (int64_t number = 100; number < NUMBERS - 100; number += 1 + (int64_t)ny_random_below(&random, 3)) {
            if (ny_random_below(&random, 100) == 0) number -= (int64_t)ny_random_below(&random, 20);
            take_step(rig, &random, number);
            assert_true(rig->timeline.bytes <= rig->timeline.bytes_max);
            if (rig->step_count % 50 == 0) check_timeline(rig, 1, number - 40, 30);
        }
        for (uint32_t row = 0; row < ROWS; row++) check_timeline(rig, row, 0, NUMBERS);
        if (seed % 2) assert_int_equal(rig->timeline.count, NY_TIMELINE_STEPS);
        else assert_in_range(rig->timeline.count, 20, 200);
        ny_timeline_free(&rig->timeline);
        free(rig);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantiles_are_within_a_hundredth),
        cmocka_unit_test(an_empty_histogram_is_zeros_and_a_huge_value_is_capped),
        cmocka_unit_test(merging_sums_but_keeps_the_worst_lag),
        cmocka_unit_test(a_timeline_gives_back_each_step_within_its_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
