#include "testing.h"

#include "column/format.h"
#include "sql/statement/convert.h"
#include "sql/statement/type_name.h"
#include "sql/text/iso.h"

typedef struct {
    const char *from; /* NULL for a number as SQL writes it. */
    const char *text, *to;
    const char *want; /* The stored value, or after "!" part of the error. */
} conversion_case;

static ny_type type_named(const char *name) {
    ny_status status;
    ny_type type;
    assert_ok(ny_type_name_parse(name, &type, &status));
    return type;
}

static void check(conversion_case test) {
    ny_arena arena = {0};
    ny_status status;
    ny_type to = type_named(test.to);
    ny_value value, stored;
    if (test.from) assert_ok(ny_text_parse_iso(ny_slice_of(test.text), type_named(test.from), &arena, &value, &status));
    ny_code code = test.from ? ny_convert_value(type_named(test.from), value, to, &arena, &stored, &status)
                             : ny_convert_number(test.text, to, &arena, &stored, &status);
    ny_buffer got = {0};
    if (code == NY_OK) ny_put_value(&got, to, stored);
    else ny_put_text(&got, status.message);
    bool right = test.want[0] == '!' ? code != NY_OK && strstr(ny_buffer_text(&got), test.want + 1)
                                     : strcmp(ny_buffer_text(&got), test.want) == 0;
    if (!right) fail_msg("%s to %s gave %s", test.text, test.to, ny_buffer_text(&got));
    ny_buffer_free(&got);
    ny_arena_free(&arena);
}

static void values_are_stored_unchanged_or_refused(void **state) {
    (void)state;
    static const conversion_case cases[] = {
        {"bigint", "-128", "tinyint", "-128"},
        {"bigint", "128", "tinyint", "!out of range"},
        {"bigint", "1", "boolean", "true"},
        {"bigint", "2", "boolean", "!out of range"},
        {"bigint", "9223372036854775807", "decimal(38,30)", "!out of range"},
        {"bigint", "9007199254740992", "double", "9007199254740992.0"},
        {"bigint", "9007199254740993", "double", "!exactly"},
        {"bigint", "9223372036854775807", "double", "!exactly"},
        {"int", "16777217", "float", "!exactly"},
        {"int", "5", "date", "!cannot be stored as DATE"},
        {"decimal(5,4)", "1.0005", "decimal(24,3)", "!exactly"},
        {"decimal(5,4)", "-1.2000", "decimal(2,1)", "-1.2"},
        {"decimal(5,1)", "100.0", "decimal(4,2)", "!out of range"},
        {"decimal(2,1)", "0.1", "float", "0.1"},
        {"decimal(38,37)", "0.3000000000000000444089209850062616169", "double", "0.30000000000000004"},
        {"double", "2.6", "int", "!exactly"},
        {"double", "4611686018427387904", "bigint", "4611686018427387904"},
        {"double", "9223372036854775808", "bigint", "!out of range"},
        {"double", "19.99", "decimal(9,2)", "19.99"},
        {"double", "0.1", "decimal(38,20)", "0.10000000000000000000"},
        {"double", "0.30000000000000004", "decimal(9,2)", "!exactly"},
        {"double", "1e-300", "int", "!exactly"},
        {"double", "nan", "int", "!out of range"},
        {"double", "1e39", "float", "!out of range"},
        {"double", "1e-60", "float", "!out of range"},
        {"double", "-0.0", "float", "-0.0"},
        {"double", "-inf", "float", "-inf"},
        {"float", "0.1", "decimal(20,10)", "0.1000000000"},
        {"date", "1969-12-31", "timestamp", "1969-12-31 00:00:00"},
        {"timestamp", "1969-12-31 00:00:00", "date", "1969-12-31"},
        {"timestamp", "1969-12-31 23:59:59", "date", "!exactly"},
        {"string", "日本語", "varchar(3)", "日本語"},
        {"string", "abc ", "varchar(3)", "!4 characters"},
        {"string", "2.6", "int", "!2.6"},
        {"int", "1234", "varchar(3)", "!4 characters"},
        {"binary", "a", "string", "!cannot be stored"},
        {NULL, "1e3", "smallint", "1000"},
        {NULL, "2.0", "int", "2"},
        {NULL, "2147483648", "int", "!out of range"},
        {NULL, "1.00000000000000000000000000000000000000000001", "decimal(9,2)", "!exactly"},
        {NULL, "-0.0", "double", "-0.0"},
        {NULL, "3.14159265358979323846", "double", "3.141592653589793"},
        {NULL, "-9007199254740993", "double", "!exactly"},
        {NULL, "1e400", "double", "!out of range"},
        {NULL, "1e-400", "double", "!out of range"},
        {NULL, "0e-400", "float", "0.0"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) check(cases[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(values_are_stored_unchanged_or_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
