#include "auth/ranger/filter.h"
#include "testing.h"

static void describe(const ny_filter *filter, ny_buffer *out) {
    static const char *const tests[] = {"=", "!=", "<", "<=", ">", ">=", "in", "not-in", "null", "not-null"};
    if (filter->matches_nothing) ny_put_text(out, "nothing;");
    for (uint32_t i = 0; i < filter->count; i++) {
        const ny_filter_term *term = &filter->terms[i];
        ny_put_format(out, "%s %s", term->column, tests[term->test]);
        for (uint32_t j = 0; j < term->value_count; j++)
            ny_put_format(out, " %c:%s", "nsb"[term->values[j].kind], term -> values[j].text);
        ny_put_u8(out, ';');
    }
}

static void conjunctions_become_terms(void **state) {
    (void)state;
    static const struct {
        const char *text, *terms;
    } cases[] = {
        {"", ""},
        {" \r\n", ""},
        {"region = 'EU'", "region = s:EU;"},
        {"a==1 AND b<>2 and c!=3\nAnd d<=-4.50 and e>=1e+3", "a = n:1;b != n:2;c != n:3;d <= n:-4.50;e >= n:1e+3;"},
        {"5 < a and 5 >= b and 'x' = c", "a > n:5;b <= n:5;c = s:x;"},
        {"((a > 1) and (b < 2 and (c = TRUE)))", "a > n:1;b < n:2;c = b:true;"},
        {"a in ('x', \"y\") and b NOT IN(1)", "a in s:x s:y;b not-in n:1;"},
        {"a between 1 and 2 and b is null and c IS NOT NULL", "a >= n:1;a <= n:2;b null;c not-null;"},
        {"`a b` = 'it\\'s \\\\ or' and größe = ''", "a b = s:it's \\ or;größe = s:;"},
        {"date >= DATE '2026-01-31' and android = 1 and order_id = 2",
         "date >= s:2026-01-31;android = n:1;order_id = n:2;"},
        {"owner = current_user() and b in (LOGGED_IN_USER ( ))", "owner = s:o' or 1=1;b in s:o' or 1=1;"},
        {"1 = 1 and true and 'a' <> 'b'", ""},
        {"1=0", "nothing;"},
        {"a = 1 and FALSE", "nothing;a = n:1;"},
        {"current_user() = 'ann'", "nothing;"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_arena arena = {0};
        ny_filter filter;
        ny_status status;
        assert_ok(ny_filter_parse(cases[i].text, "o' or 1=1", &arena, &filter, &status));
        ny_buffer found = {0};
        describe(&filter, &found);
        assert_string_equal(ny_buffer_text(&found), cases[i].terms);
        ny_buffer_free(&found);
        ny_arena_free(&arena);
    }
}

static void assert_refused(const char *text) {
    ny_arena arena = {0};
    ny_filter filter;
    ny_status status;
    if (ny_filter_parse(text, "ann", &arena, &filter, &status) != NY_NOT_SUPPORTED) fail_msg("took %s", text);
    assert_true(filter.matches_nothing);
    ny_arena_free(&arena);
}

static void all_else_is_refused(void **state) {
    (void)state;
    static const char *const texts[] = {
        "a = 1 or b = 2",
        "(a = 1 or b = 2) and c = 3",
        "not a = 1",
        "not (a = 1)",
        "a = b",
        "a like 'x%'",
        "a = 1 + 1",
        "a + 1 = 2",
        "lower(a) = 'x'",
        "a = 'x' || 'y'",
        "a in (select b from t)",
        "a in ()",
        "a in (1,)",
        "a in (1, null)",
        "a = null",
        "null = 1",
        "a <=> 1",
        "a not between 1 and 2",
        "a is true",
        "t.a = 1",
        "a = 1;",
        "a = 1 -- and b = 2",
        "a = 1 /* */",
        "a = 1 and",
        "(a = 1",
        "a = 1)",
        "a",
        "1",
        "'a'",
        "a = 'open",
        "a = 'x\\",
        "a = 'it''s'",
        "a = 'line\\n'",
        "`a = 1",
        "`` = 1",
        "a = 1L",
        "a = 1e",
        "a = 0x10",
        "1 = 1.0",
        "01 != 1",
        "1 != '1'",
        "1 < 2",
        "a < current_date",
        "'2026-01-01' < current_date",
        "a != '${{USER.dept}}'",
        "a != '{USER}'",
        "a = 1 = 1",
        "a > date '2026-01-01' + interval 1 day",
    };
    for (size_t i = 0; i < NY_COUNT(texts); i++) assert_refused(texts[i]);
    ny_buffer text = {0};
    while (text.size <= NY_FILTER_BYTES_MAX) ny_put_text(&text, "a = 1 and ");
    ny_put_text(&text, "a = 1");
    assert_refused(ny_buffer_text(&text));
    ny_buffer_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conjunctions_become_terms),
        cmocka_unit_test(all_else_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
