/* The ranges that a table's rule adds and drops, and the day on which a DATE expires. */
#include "catalog/rules.h"

#include "column/calendar.h"
#include "testing.h"

static void next_id(void *count, uint8_t bytes[NY_ID_BYTES]) {
    memset(bytes, 0, NY_ID_BYTES);
    ++*(uint64_t *)count;
    memcpy(bytes, count, sizeof(uint64_t));
}
static uint64_t id_count;
static const ny_id_source ids = {next_id, &id_count};

static int64_t noon(int32_t year, int32_t month, int32_t day) {
    return ny_text_days(year, month, day) * NY_MICROS_PER_DAY + NY_MICROS_PER_DAY / 2;
}

static const ny_table *create(const ny_property *properties, uint32_t count, const ny_range_spec *range, int64_t now) {
    static const char *const key[] = {"d"};
    ny_table_spec spec = {.name = "t",
                          .columns = &(ny_column){.name = "d", .type.kind = NY_DATE},
                          .column_count = 1,
                          .key_count = 1,
                          .range_columns = key,
                          .range_column_count = 1,
                          .ranges = range,
                          .range_count = range != NULL,
                          .properties = properties,
                          .property_count = count};
    ny_status status;
    const ny_table *table = NULL;
    assert_ok(ny_table_create(&spec, ids, now, &table, &status));
    return table;
}

static void tend(const ny_table **table, int64_t now) {
    ny_status status;
    assert_ok(ny_table_tend_new(table, (ny_rule_moment){now, now, 0}, ids, &status));
    const ny_table *again = NULL;
    assert_ok(ny_table_tend(*table, (ny_rule_moment){now, now, 0}, ids, &again, &status));
    assert_null(again);
}

static void assert_ranges(const ny_table *table, const char *wanted) {
    ny_buffer text = {0};
    for (uint32_t i = 0; i < table->partitioning.range_count; i++) {
        ny_put_text(&text, i ? "; " : "");
        ny_table_put_range(&text, table, &table->partitioning.ranges[i]);
    }
    assert_string_equal(ny_buffer_text(&text), wanted);
    ny_buffer_free(&text);
}

static void periods_follow_the_calendar(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"day", "VALUE = 2024-02-29; VALUE = 2024-03-01"},
        {"week", "2024-02-26 <= VALUES < 2024-03-04; 2024-03-04 <= VALUES < 2024-03-11"},
        {"MONTH", "2024-02-01 <= VALUES < 2024-03-01; 2024-03-01 <= VALUES < 2024-04-01"},
        {"year", "2024-01-01 <= VALUES < 2025-01-01; 2025-01-01 <= VALUES < 2026-01-01"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        const ny_property rule[] = {{NY_PROPERTY_RANGE_INTERVAL, cases[i][0]}, {NY_PROPERTY_RANGES_AHEAD, "1"}};
        const ny_table *table = create(rule, NY_COUNT(rule), NULL, noon(2024, 2, 29));
        assert_ranges(table, cases[i][1]);
        ny_table_release(table);
    }
}

static void the_rule_fills_gaps_catches_up_and_spares_tags(void **state) {
    (void)state;
    const ny_property rule[] = {
        {NY_PROPERTY_RANGE_INTERVAL, "month"}, {NY_PROPERTY_RANGES_AHEAD, "1"}, {NY_PROPERTY_RANGES_KEPT, "1"}};
    const ny_value bounds[] = {{.integer = ny_text_days(2024, 11, 10)}, {.integer = ny_text_days(2024, 11, 20)}};
    ny_range_spec own = {.lower = {NY_INCLUSIVE, bounds}, .upper = {NY_EXCLUSIVE, bounds + 1}};
    const ny_table *table = create(rule, NY_COUNT(rule), &own, noon(2024, 11, 30));
    assert_ranges(table, "2024-11-01 <= VALUES < 2024-11-10; 2024-11-10 <= VALUES < 2024-11-20; "
                         "2024-11-20 <= VALUES < 2024-12-01; 2024-12-01 <= VALUES < 2025-01-01");
    ny_table parts = *table;
    parts.tags = &(ny_tag){"early", ny_timestamp_from_micros(noon(2024, 11, 5))};
    parts.tag_count = 1;
    ny_status status;
    const ny_table *tagged = NULL;
    assert_ok(ny_table_assemble(&parts, &tagged, &status));
    tend(&tagged, noon(2025, 4, 1));
    assert_ranges(tagged, "2024-11-01 <= VALUES < 2024-11-10; 2025-03-01 <= VALUES < 2025-04-01; "
                          "2025-04-01 <= VALUES < 2025-05-01; 2025-05-01 <= VALUES < 2025-06-01");
    ny_table_release(tagged);
    ny_table_release(table);
}

static void a_date_expires_by_the_end_of_its_day(void **state) {
    (void)state;
    const ny_property expiry[] = {{NY_PROPERTY_EXPIRY_COLUMN, "d"}, {NY_PROPERTY_EXPIRE_AFTER, "86400"}};
    const ny_table *table = create(expiry, NY_COUNT(expiry), NULL, 0);
    assert_int_equal(ny_table_expiry(table, noon(2024, 3, 3)).below, ny_text_days(2024, 3, 2));

    ny_status status;
    const ny_table *longer = NULL;
    ny_alter_step step = {.kind = NY_SET_PROPERTY, .name = NY_PROPERTY_EXPIRE_AFTER, .text = "90000"};
    assert_ok(ny_table_alter(table, &step, 1, ids, &longer, &status));
    assert_int_equal(longer->schema->version, table->schema->version + 1);
    ny_table_release(longer);
    ny_table_release(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(periods_follow_the_calendar),
        cmocka_unit_test(the_rule_fills_gaps_catches_up_and_spares_tags),
        cmocka_unit_test(a_date_expires_by_the_end_of_its_day),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
