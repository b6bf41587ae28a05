#include "column/format.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "column/samples.h"
#include "column/utf8.h"

static void assert_text(ny_type type, ny_value value, const char *wanted) {
    ny_buffer text = {0};
    ny_put_value(&text, type, value);
    assert_string_equal(ny_buffer_text(&text), wanted);
    ny_buffer_free(&text);
}

static void types_are_spelled_as_in_impala(void **state) {
    (void)state;
    const ny_schema *schema = make_schema_of_every_type();
    ny_buffer names = {0};
    for (uint32_t i = 0; i < schema->column_count; i++)
        ny_put_format(&names, "%s ", ny_type_name(schema->columns[i].type).text);
    assert_string_equal(ny_buffer_text(&names),
                        "STRING INT BIGINT TINYINT SMALLINT BOOLEAN FLOAT DOUBLE BINARY VARCHAR(1) "
                        "DATE TIMESTAMP DECIMAL(9,2) DECIMAL(18,18) DECIMAL(38,0) ");
    ny_buffer_free(&names);
    ny_schema_release(schema);
}

static void values_are_written_exactly(void **state) {
    (void)state;
    const ny_type day = {.kind = NY_DATE}, time = {.kind = NY_UNIXTIME_MICROS};
    assert_text(sample_type(NY_BYTES), NULL_VALUE, "NULL");
    assert_text((ny_type){.kind = NY_BOOL}, INTEGER(1), "true");
    assert_text(sample_type(NY_I8), INTEGER(0), "0");
    assert_text(sample_type(NY_I64), INTEGER(INT64_MIN), "-9223372036854775808");
    assert_text(ny_type_decimal(9, 2), INTEGER(-150), "-1.50");
    assert_text(ny_type_decimal(9, 4), INTEGER(-5), "-0.0005");
    assert_text(ny_type_decimal(38, 38), INTEGER(0), "0.00000000000000000000000000000000000000");
    assert_text(ny_type_decimal(38, 10), sample_at(NY_I128, 0), "-9999999999999999999999999999.9999999999");
    assert_text(day, INTEGER(NY_DATE_MIN), "0001-01-01");
    assert_text(day, INTEGER(NY_DATE_MAX), "9999-12-31");
    assert_text(time, INTEGER(0), "1970-01-01 00:00:00");
    assert_text(time, INTEGER(-1), "1969-12-31 23:59:59.999999");
    assert_text(time, INTEGER(1709208000250000), "2024-02-29 12:00:00.25");
    assert_text(time, INTEGER(INT64_MAX), "294247-01-10 04:00:54.775807");
    assert_text(time, INTEGER(INT64_MIN), "-290308-12-21 19:59:05.224192");
    assert_text((ny_type){.kind = NY_BINARY}, STRING("a\0\\'\xff"), "a\\x00\\x5C\\x27\\xFF");
    assert_string_equal(ny_instant_name(1709208000250000).text, "2024-02-29T12:00:00.250000Z");
}

static void dates_agree_with_the_c_library(void **state) {
    (void)state;
    for (int days = NY_DATE_MIN; days <= NY_DATE_MAX; days += abs(days) < 50000 ? 1 : 97) {
        struct tm parts;
        char wanted[40];
        assert_non_null(gmtime_r(&(time_t){(time_t)days * 86400}, &parts));
        (void)snprintf(wanted, sizeof wanted, "%04d-%02d-%02d", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday);
        assert_text((ny_type){.kind = NY_DATE}, INTEGER(days), wanted);
    }
}

static void floats_take_the_fewest_digits(void **state) {
    (void)state;
    static const struct {
        double number;
        const char *text;
    } cases[] = {{0, "0.0"},
                 {-0.0, "-0.0"},
                 {0.1, "0.1"},
                 {100, "100.0"},
                 {0.1 + 0.2, "0.30000000000000004"},
                 {1e-4, "0.0001"},
                 {1e-5, "1e-05"},
                 {1e15, "1000000000000000.0"},
                 {1e16, "1e+16"},
                 {1e23, "1e+23"},
                 {5e-324, "5e-324"},
                 {DBL_MAX, "1.7976931348623157e+308"},
                 {NAN, "nan"},
                 {-INFINITY, "-inf"},
                 {1.0 / 3000, "0.0003333333333333333"},
                 {123456789012345.6, "123456789012345.6"},
                 {0x1p-24, "5.960464477539063e-08"},
                 {0x1p89, "6.189700196426902e+26"}};
    for (size_t i = 0; i < NY_COUNT(cases); i++)
        assert_text(sample_type(NY_F64), (ny_value){.f64 = cases[i].number}, cases[i].text);
    assert_text(sample_type(NY_F32), (ny_value){.f32 = 0.1F}, "0.1");
    assert_text(sample_type(NY_F32), (ny_value){.f32 = 16777216.0F}, "16777216.0");
    assert_text(sample_type(NY_F32), (ny_value){.f32 = FLT_MAX}, "3.4028235e+38");
}

static void floats_read_back(void **state) {
    (void)state;
    ny_random random = ny_random_seeded(1);
    for (unsigned round = 0; round < test_seeds(20000); round++) {
        ny_value value = ny_value_load(NY_F64, &(uint64_t){ny_random_next(&random)});
        if (round % 2) value.f64 = ny_random_below(&random, 1000000) / pow(10, round % 7) / (round % 3 + 1);
        ny_label text = ny_quote_value(sample_type(NY_F64), value);
        assert_int_equal(ny_value_compare(NY_F64, (ny_value){.f64 = strtod(text.text, NULL)}, value), 0);
        text = ny_quote_value(sample_type(NY_F32), value);
        assert_int_equal(ny_value_compare(NY_F32, (ny_value){.f32 = strtof(text.text, NULL)}, value), 0);
    }
}

static void quotes_are_safe_and_bounded(void **state) {
    (void)state;
    assert_string_equal(ny_quote(STRING("Zürich\n\x1b[2J\0\xff\xc2\x9b").bytes).text,
                        "'Zürich\\n\\x1B[2J\\x00\\xFF\\xC2\\x9B'");
    assert_string_equal(ny_quote_value((ny_type){.kind = NY_DATE}, INTEGER(1)).text, "'1970-01-02'");
    static const char *const fillers[] = {"a", "\1", "€", "\U0001F600"};
    for (size_t i = 0; i < NY_COUNT(fillers) * 4; i++) {
        ny_buffer text = {0};
        ny_put_bytes(&text, "xyz", i % 4);
        while (text.size < 1000) ny_put_text(&text, fillers[i / 4]);
        ny_label label = ny_quote(ny_buffer_slice(&text));
        assert_true(strnlen(label.text, sizeof label.text) < sizeof label.text);
        assert_true(ny_utf8_is_valid(ny_slice_of(label.text)));
        assert_string_equal(label.text + strlen(label.text) - 4, "...'");
        ny_buffer_free(&text);
    }
}

static void utf8_is_strict(void **state) {
    (void)state;
    static const char *const broken[] = {"\x80",         "\xc0\x80",         "\xe0\x9f\xbf",
                                         "\xed\xa0\x80", "\xf0\x8f\xbf\xbf", "\xf4\x90\x80\x80",
                                         "\xe2\x82",     "\xe2(\xa1",        "12345678\xff"};
    for (size_t i = 0; i < NY_COUNT(broken); i++) assert_false(ny_utf8_is_valid(ny_slice_of(broken[i])));
    ny_slice sound = ny_slice_of("12345678é€\U0010FFFF");
    assert_true(ny_utf8_is_valid(sound));
    assert_int_equal(ny_utf8_count(sound), 11);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_are_spelled_as_in_impala),
        cmocka_unit_test(values_are_written_exactly),
        cmocka_unit_test(dates_agree_with_the_c_library),
        cmocka_unit_test(floats_take_the_fewest_digits),
        cmocka_unit_test(floats_read_back),
        cmocka_unit_test(quotes_are_safe_and_bounded),
        cmocka_unit_test(utf8_is_strict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
