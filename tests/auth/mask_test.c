/* Masks on cells, and row filters bound to a schema. */
#include "auth/access/mask.h"
#include "auth/access/row_filter.h"
#include "testing.h"

#define DAY_MICROS INT64_C(86400000000)

/* Between two NULLs, which must stay. */
static ny_value masked(ny_mask_kind kind, ny_type type, ny_value value, ny_arena *arena) {
    ny_physical physical = ny_type_physical(type);
    ny_vector cells = {.physical = physical}, out = {.physical = physical};
    ny_vector_append_value(&cells, (ny_value){.is_null = true});
    ny_vector_append_value(&cells, value);
    ny_vector_append_value(&cells, (ny_value){.is_null = true});
    for (int use = 0; use < 2; use++) ny_mask_for(kind, type)(&cells, type, &out);
    assert_int_equal(out.count, 3);
    assert_true(ny_vector_is_null(&out, 0) && ny_vector_is_null(&out, 2));
    ny_value result = ny_value_copy(physical, ny_vector_get(&out, 1), arena);
    ny_vector_free(&cells);
    ny_vector_free(&out);
    return result;
}

static void texts_are_masked_by_character(void **state) {
    (void)state;
    static const struct {
        ny_mask_kind kind;
        uint16_t length;
        const char *text, *want;
    } cases[] = {
        {NY_MASK_REDACT, 0, "Ab-12 c", "Xx-nn x"},
        {NY_MASK_REDACT, 0, "", ""},
        {NY_MASK_REDACT, 0, "Zoë 李\xff", "Xxx xx"},
        {NY_MASK_SHOW_LAST_4, 0, "Ab3-45-6789", "xxx-xx-6789"},
        {NY_MASK_SHOW_LAST_4, 0, "éééééé", "xxéééé"},
        {NY_MASK_SHOW_LAST_4, 0, "abc", "abc"},
        {NY_MASK_SHOW_FIRST_4, 0, "Aé34-B6", "Aé34-xx"},
        {NY_MASK_DATE_SHOW_YEAR, 0, "2024-Feb", "xxxx-xxx"},
        {NY_MASK_HASH, 0, "abc", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
        {NY_MASK_HASH, 0, "", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
        {NY_MASK_HASH, 5, "abc", "ba781"},
    };
    ny_arena arena = {0};
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_type type = {.kind = cases[i].length ? NY_VARCHAR : NY_STRING, .length = cases[i].length};
        ny_value got = masked(cases[i].kind, type, (ny_value){.bytes = ny_slice_of(cases[i].text)}, &arena);
        assert_false(got.is_null);
        assert_string_equal(ny_arena_text(&arena, got.bytes.data, got.bytes.size), cases[i].want);
    }
    ny_arena_free(&arena);
}

static void numbers_and_days_stay_within_their_types(void **state) {
    (void)state;
    static const struct {
        ny_mask_kind kind;
        ny_type_kind type;
        int64_t value, want;
    } cases[] = {
        {NY_MASK_REDACT, NY_INT8, -128, -111},
        {NY_MASK_REDACT, NY_INT32, 0, 1},
        {NY_MASK_REDACT, NY_INT64, INT64_MIN, -1111111111111111111},
        {NY_MASK_SHOW_LAST_4, NY_INT32, 1230006789, 1111116789},
        {NY_MASK_SHOW_FIRST_4, NY_INT16, 32760, 32761},
        {NY_MASK_SHOW_FIRST_4, NY_INT64, INT64_MAX, 9223111111111111111},
        {NY_MASK_DATE_SHOW_YEAR, NY_DATE, 19782, 19723}, /* 29 February 2024 */
        {NY_MASK_DATE_SHOW_YEAR, NY_DATE, 20088, 19723}, /* Its last day. */
        {NY_MASK_DATE_SHOW_YEAR, NY_DATE, 20089, 20089},
        {NY_MASK_DATE_SHOW_YEAR, NY_DATE, NY_DATE_MIN + 364, NY_DATE_MIN},
        {NY_MASK_DATE_SHOW_YEAR, NY_DATE, NY_DATE_MAX, NY_DATE_MAX - 364},
        {NY_MASK_DATE_SHOW_YEAR, NY_UNIXTIME_MICROS, -1, -365 * DAY_MICROS},
        {NY_MASK_DATE_SHOW_YEAR, NY_UNIXTIME_MICROS, INT64_MIN, NY_DATE_MIN * DAY_MICROS},
    };
    ny_arena arena = {0};
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_value got =
            masked(cases[i].kind, (ny_type){.kind = cases[i].type}, (ny_value){.integer = cases[i].value}, &arena);
        if (got.is_null || got.integer != cases[i].want) fail_msg("case %zu gave %lld", i, (long long)got.integer);
    }
    ny_arena_free(&arena);
}

static void other_pairs_give_null_and_so_need_a_nullable_column(void **state) {
    (void)state;
    static const struct {
        ny_mask_kind kind;
        ny_type type;
    } cases[] = {{NY_MASK_NULL, {.kind = NY_STRING}},   {NY_MASK_HASH, {.kind = NY_INT64}},
                 {NY_MASK_REDACT, {.kind = NY_DOUBLE}}, {NY_MASK_REDACT, {.kind = NY_BINARY}},
                 {NY_MASK_REDACT, {.kind = NY_DATE}},   {NY_MASK_SHOW_LAST_4, {.kind = NY_DECIMAL32, .precision = 9}}};
    ny_arena arena = {0};
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        assert_true(masked(cases[i].kind, cases[i].type, (ny_value){0}, &arena).is_null);
        assert_true(ny_mask_fits(cases[i].kind, &(ny_column){.type = cases[i].type, .nullable = true}));
        assert_false(ny_mask_fits(cases[i].kind, &(ny_column){.type = cases[i].type}));
    }
    ny_arena_free(&arena);
}

static void filters_bind_exactly_or_not_at_all(void **state) {
    (void)state;
    static const ny_column columns[] = {
        {0, "k", .type.kind = NY_INT32},   {1, "price", .type = {.kind = NY_DECIMAL64, .precision = 12, .scale = 2}},
        {2, "day", .type.kind = NY_DATE},  {3, "moment", .type.kind = NY_UNIXTIME_MICROS},
        {4, "flag", .type.kind = NY_BOOL}, {5, "name", .type.kind = NY_STRING},
        {6, "twin", .type.kind = NY_INT8}, {7, "Twin", .type.kind = NY_INT8},
    };
    static const struct {
        const char *text;
        int64_t passes, fails;
    } bound[] = {
        {"K = 7", 7, 8},
        {"k <> 7", 8, 7},
        {"k < -7", -8, -7},
        {"k <= 7.0", 7, 8},
        {"k > '7'", 8, 7},
        {"k NOT IN (1, 2)", 3, 2},
        {"k IN (1, 99999999999)", 1, 2},
        {"price >= 1.5", 150, 149},
        {"price = 2", 200, 2},
        {"day = '2024-02-29'", 19782, 19783},
        {"moment < '1970-01-02'", DAY_MICROS - 1, DAY_MICROS},
        {"moment = '1970-01-01 01:02:03.5'", 3723500000, 3723000005},
        {"flag = true", 1, 0},
    };
    static const char *const refused[] = {"k = 1.5",
                                          "k = 1e3",
                                          "k = ''",
                                          "k = true",
                                          "price < 0.001",
                                          "day = '2023-02-29'",
                                          "day = 5",
                                          "moment > '2024-01-01 24:00:00'",
                                          "moment > '2024-01-01 00:00:00+01'",
                                          "moment > '2024-01-01 00:00:00.0000001'",
                                          "flag = 1",
                                          "name = 5",
                                          "twin = 1",
                                          "missing = 1",
                                          "k < 1000000000000000000000000000000000000000"};
    ny_status status;
    ny_arena arena = {0};
    const ny_schema *schema = NULL;
    ny_filter filter;
    ny_conjunction got;
    assert_ok(ny_schema_create(&(ny_schema){0, 1, NY_COUNT(columns), columns}, &schema, &status));
    for (size_t i = 0; i < NY_COUNT(bound); i++) {
        assert_ok(ny_filter_parse(bound[i].text, "ann", &arena, &filter, &status));
        assert_ok(ny_row_filter_bind(&filter, schema, &arena, &got, &status));
        assert_int_equal(got.count, 1);
        ny_physical physical = ny_type_physical(columns[got.items->column_id].type);
        if (!ny_predicate_matches(got.items, physical, (ny_value){.integer = bound[i].passes}) ||
            ny_predicate_matches(got.items, physical, (ny_value){.integer = bound[i].fails}))
            fail_msg("%s", bound[i].text);
    }
    for (size_t i = 0; i < NY_COUNT(refused); i++) {
        assert_ok(ny_filter_parse(refused[i], "ann", &arena, &filter, &status));
        if (ny_row_filter_bind(&filter, schema, &arena, &got, &status) != NY_NOT_SUPPORTED) fail_msg("%s", refused[i]);
    }
    ny_schema_release(schema);
    ny_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(texts_are_masked_by_character),
        cmocka_unit_test(numbers_and_days_stay_within_their_types),
        cmocka_unit_test(other_pairs_give_null_and_so_need_a_nullable_column),
        cmocka_unit_test(filters_bind_exactly_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
