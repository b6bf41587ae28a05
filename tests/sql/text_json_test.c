/* JSON Lines and arrays of objects. */
#include "testing.h"

#include "sql/text_fixture.h"

static void objects_become_rows(void **state) {
    (void)state;
    const text_case cases[] = {
        {"lines", "{\"a\":1,\"b\":\"x\"}\r\n\n{\"b\":null,\"a\":2}\n{\"c\":true}", "a BIGINT|b STRING|c BOOLEAN",
         "1|x|ABSENT\n2|NULL|ABSENT\nABSENT|ABSENT|true\n", .lines = "1 3 4"},
        {"array", "// list\n[\n {\n  \"a\": 1\n },\n {\"a\": 2}, {\"a\": 3,},\n]\n", .rows = "1\n2\n3\n",
         .lines = "3 6 6"},
        {"empty array", "[]", .columns = "", .rows = ""},
        {"digits", "{\"a\":123456789012345678.901,\"b\":9007199254740993}",
         .rows = "123456789012345678.901000|9007199254740993\n"},
        {"a point is a point", "{\"a\":1.234}", .rows = "1.234000\n", .options = {.decimal = ','}},
        {"strings stay", "{\"a\":\"1\",\"b\":\"true\",\"c\":\" NA\",\"d\":\"\"}", "a STRING|b STRING|c STRING|d STRING",
         .rows = "1|true| NA|\n"},
        {"but for dates", "{\"a\":\"2026-01-31\",\"b\":\"2026-01-31T01:00:00+01:00\"}", "a DATE|b TIMESTAMP",
         .rows = "2026-01-31|2026-01-31 00:00:00\n"},
        {"strings into a table", "{\"a\":\"12\",\"b\":3}", .rows = "12|3\n",
         .types = {{.kind = NY_INT32}, {.kind = NY_STRING}}},
        {"not finite", "{\"a\":NaN}\n{\"a\":-Infinity}\n{\"a\":\"NaN\"}\n{\"a\":-0.0}",
         .rows = "nan\n-inf\nnan\n-0.0\n"},
        {"nested", "{\"a\": [1.10, {\"b \\\" \": null}]}", "a STRING", .rows = "[1.10,{\"b \\\" \":null}]\n"},
        {"escapes", "{\"\\u00e9\":\"\\ud83d\\ude00\\t\\\\\\/\"}", "\u00E9 STRING", .rows = "\U0001F600\t\\/\n"},
        {"keys in two cases", "{\"a\":1,\"A\":2}", .columns = "a BIGINT|A_2 BIGINT"},
        {"braces in CSV", "{a},b\nx,1\n", .columns = "{a} STRING|b BIGINT"},
    };
    assert_int_equal(text_run_cases(cases, NY_COUNT(cases)), 0);
}

static void faults_name_their_line(void **state) {
    (void)state;
    const text_case cases[] = {
        {"cut", "{\"a\":1}\n{\"a\":2,\"b\":\n{\"a\":3}\n", "a BIGINT", "1\n3\n", .error = "line 2: not valid JSON"},
        {"no object", "{\"a\":1}\n[1]\n", .rows = "1\n", .error = "line 2: not valid JSON: expected an object"},
        {"leading zero", "{\"a\":01}\n", .rows = "", .error = "line 1"},
        {"half a character", "{\"a\":\"\\ud83d\"}\n", .rows = "", .error = "an escape"},
        {"a key twice", "{\"a\":1,\"a\":2}\n", .rows = "", .error = "the key 'a' comes twice"},
        {"bad bytes", "{\"a\":\"\u00E9\"}\n{\"a\":\"\xE9\"}\n", .rows = "\u00E9\n", .error = "line 2, column 'a'"},
        {"in an array", "[{\"a\":1},\n{\"a\":\nx},\n{\"a\":3}]", .rows = "", .error = "line 3: not valid JSON"},
        {"a cut array", "[{\"a\":1},\n", .rows = "", .error = "ends inside its JSON array"},
        {"a wrong type", "{\"a\":[1]}\n{\"a\":2}\n", .rows = "2\n", .error = "'[1]' is not a number",
         .types = {{.kind = NY_INT32}}},
    };
    assert_int_equal(text_run_cases(cases, NY_COUNT(cases)), 0);
}

static void limits_hold(void **state) {
    (void)state;
    ny_buffer text = {0};
    ny_put_text(&text, "{\"a\":");
    memset(ny_buffer_extend(&text, NY_MIB), '[', NY_MIB);
    text_case deep = {"deep", ny_buffer_text(&text), .error = "levels of nesting"};
    assert_int_equal(text_run_cases(&deep, 1), 0);
    text.size = 0;
    for (int i = 0; i <= 2000; i++) ny_put_format(&text, "{\"k%d\":1}\n", i);
    text_case wide = {"wide", ny_buffer_text(&text), .error = "line 2001: the key 'k2000' is over the limit"};
    assert_int_equal(text_run_cases(&wide, 1), 0);
    ny_buffer_free(&text);
}

static void long_files_cross_windows(void **state) {
    (void)state;
    for (int is_array = 0; is_array < 2; is_array++) {
        ny_buffer text = {0}, wanted = {0};
        ny_put_text(&text, is_array ? "[" : "");
        for (int row = 0; row < 600; row++) {
            ny_put_format(&text, "{\"id\":%d,\"s\":\"%*s\\u00e9\"%s}%s", row, row * 17, "",
                          row == 500 ? ",\"late\":1" : "", is_array ? "," : "\r\n");
            ny_put_format(&wanted, "%d|%*s\u00E9|%s\n", row, row * 17, "", row == 500 ? "1" : "ABSENT");
        }
        ny_put_text(&text, is_array ? "]" : "");
        text_case test = {"long", ny_buffer_text(&text), .rows = ny_buffer_text(&wanted)};
        assert_int_equal(text_run_cases(&test, 1), 0);
        ny_buffer_free(&text);
        ny_buffer_free(&wanted);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(objects_become_rows),
        cmocka_unit_test(faults_name_their_line),
        cmocka_unit_test(limits_hold),
        cmocka_unit_test(long_files_cross_windows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
