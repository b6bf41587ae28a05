/* The companion's schema, and the window that predicates give. */
#include "column/changes.h"

#include <stdio.h>

#include "testing.h"

static const ny_schema *companion_of(const ny_schema *draft) {
    ny_status status;
    const ny_schema *table, *companion;
    assert_ok(ny_schema_create(draft, &table, &status));
    assert_ok(ny_changes_schema(table, &companion, &status));
    assert_true(ny_schema_is_changes(companion) && !ny_schema_is_changes(table));
    ny_schema_release(table);
    return companion;
}

static void added_columns_end_the_key_and_take_free_names(void **state) {
    (void)state;
    const ny_column columns[] = {
        {.id = 0, .name = "_ts", .type.kind = NY_STRING},
        {.id = 1, .name = NY_AUTO_INCREMENTING_NAME, .type.kind = NY_INT64, .auto_incrementing = true},
        {.id = 7, .name = "__ts", .type.kind = NY_INT32, .immutable = true, .has_write_default = true},
        {.id = 3, .name = "_row_id", .type.kind = NY_DOUBLE, .nullable = true}};
    const ny_schema *companion = companion_of(&(ny_schema){5, 2, 4, columns});
    static const char *const names[] = {"_ts", "__row_id", "___ts", "_op", "__ts", "_row_id"};
    static const uint32_t ids[] = {0, 1, NY_CHANGE_TS_ID, NY_CHANGE_OP_ID, 7, 3};
    assert_true(companion->version == 5 && companion->key_count == 4 && companion->column_count == 6);
    for (uint32_t c = 0; c < companion->column_count; c++) {
        const ny_column *column = &companion->columns[c];
        assert_string_equal(column->name, names[c]);
        assert_int_equal(column->id, ids[c]);
        assert_false(column->auto_incrementing || column->immutable || column->has_write_default);
    }
    ny_schema_release(companion);
}

static void the_widest_table_has_a_companion(void **state) {
    (void)state;
    static ny_column columns[NY_COLUMNS_MAX];
    static char names[NY_COLUMNS_MAX][16];
    for (uint32_t c = 0; c < NY_COLUMNS_MAX; c++) {
        (void)snprintf(names[c], sizeof names[c], "c%u", c);
        columns[c] = (ny_column){.id = c, .name = names[c], .type.kind = NY_INT32};
    }
    const ny_schema *companion = companion_of(&(ny_schema){0, 1, NY_COLUMNS_MAX, columns});
    assert_int_equal(companion->column_count, NY_CHANGES_COLUMNS_MAX);
    ny_schema_release(companion);
}

static void bounds_and_lists_narrow_the_window(void **state) {
    (void)state;
    static const ny_value listed[] = {{.integer = 9}, {.integer = 4}};
    static const struct {
        const char *name;
        ny_predicate test;
        ny_change_window want;
    } cases[] = {
        {"another column", {1, .lower = {NY_INCLUSIVE, {.integer = 5}}}, {false, false, 0, NY_TIMESTAMP_MAX}},
        {"above", {NY_CHANGE_TS_ID, .lower = {NY_EXCLUSIVE, {.integer = 5}}}, {true, false, 6, NY_TIMESTAMP_MAX}},
        {"below", {NY_CHANGE_TS_ID, .upper = {NY_EXCLUSIVE, {.integer = 5}}}, {false, true, 0, 5}},
        {"up to", {NY_CHANGE_TS_ID, .upper = {NY_INCLUSIVE, {.integer = 5}}}, {false, true, 0, 6}},
        {"everything",
         {NY_CHANGE_TS_ID, .lower = {NY_EXCLUSIVE, {.integer = -1}}, .upper = {NY_INCLUSIVE, {.integer = INT64_MAX}}},
         {true, true, 0, NY_TIMESTAMP_MAX}},
        {"in", {NY_CHANGE_TS_ID, NY_IN_LIST, .values = listed, .value_count = 2}, {true, true, 4, 10}},
        {"not in",
         {NY_CHANGE_TS_ID, NY_NOT_IN_LIST, .values = listed, .value_count = 2},
         {false, false, 0, NY_TIMESTAMP_MAX}},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_change_window got = ny_changes_window(&cases[i].test, 1), want = cases[i].want;
        if (got.has_start != want.has_start || got.has_end != want.has_end || got.start != want.start ||
            got.end != want.end)
            fail_msg("%s", cases[i].name);
    }
    ny_change_window both = ny_changes_window((ny_predicate[]){cases[5].test, cases[1].test}, 2);
    assert_true(both.start == 6 && both.end == 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(added_columns_end_the_key_and_take_free_names),
        cmocka_unit_test(the_widest_table_has_a_companion),
        cmocka_unit_test(bounds_and_lists_narrow_the_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
