#include "sql/duckdb/tokens.h"
#include "testing.h"

/* Each token as a letter for its kind and its value in brackets. */
static const char *describe(ny_buffer *out, const char *text) {
    ny_slice sql = ny_slice_of(text);
    out->size = 0;
    for (ny_sql_token token = ny_sql_token_next(sql, 0); token.kind != NY_TOKEN_END;
         token = ny_sql_token_next(sql, token.offset + token.size)) {
        ny_put_format(out, "%c[", "-wqsnypu"[token.kind]);
        ny_sql_token_put_value(out, sql, token);
        ny_put_u8(out, ']');
    }
    return ny_buffer_text(out);
}

static void text_splits_into_tokens(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"select a$1,é_2;", "w[select]w[a$1]y[,]w[é_2]y[;]"},
        {"'it''s' \"a\"\"b\" `c d` ''", "s[it's]q[a\"b]q[c d]s[]"},
        {"'a\\' e'a\\'b\\n\\x41\\101\\q'", "s[a\\]s[a'b\nAAq]"},
        {"$$a;'b$$ $x$ $$ $x$ $1", "s[a;'b]s[ $$ ]p[$1]"},
        {"1 -2.5e-3 .5 1_000 1e t.1", "n[1]y[-]n[2.5e-3]n[.5]n[1_000]n[1]w[e]w[t]n[.1]"},
        {"a<=-1::int<=>b->>c", "w[a]y[<=]y[-]n[1]y[::]w[int]y[<=>]w[b]y[->>]w[c]"},
        {"a -- ';\nb /* ' /* ; */ */ c --", "w[a]w[b]w[c]"},
        {"\xef\xbb\xbfx\xc2\xa0y", "w[x]w[y]"},
        {"a 'b''", "w[a]u['b'']"},
        {"a /* /* */", "w[a]u[/* /* */]"},
        {"e'\\'", "u[e'\\']"},
        {"$a$ $b$", "u[$a$ $b$]"},
    };
    ny_buffer out = {0};
    for (size_t i = 0; i < NY_COUNT(cases); i++) assert_string_equal(describe(&out, cases[i][0]), cases[i][1]);
    ny_buffer_free(&out);
}

static void only_bare_words_are_keywords(void **state) {
    (void)state;
    ny_slice sql = ny_slice_of("FrOm \"from\"");
    assert_true(ny_sql_token_is(sql, ny_sql_token_next(sql, 0), "from"));
    assert_false(ny_sql_token_is(sql, ny_sql_token_next(sql, 0), "fro"));
    assert_false(ny_sql_token_is(sql, ny_sql_token_next(sql, 4), "from"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(text_splits_into_tokens),
                                       cmocka_unit_test(only_bare_words_are_keywords)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
