/* Guessing types, and converting text to them. */
#include "testing.h"

#include <math.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/random.h"
#include "column/format.h"
#include "column/time_zone.h"
#include "sql/text/iso.h"
#include "sql/text/number.h"
#include "sql/text_fixture.h"

/* A file of one column, v. Values are parted by line feeds, here and in `rows`. */
typedef struct {
    const char *values, *type, *rows;
    const char *error, *note;
    char delimiter;
    ny_text_options options;
    ny_type given;
} column_case;

static void run_columns(const column_case *cases, size_t count) {
    size_t failures = 0;
    for (const column_case *test = cases; test < cases + count; test++) {
        char *input = ny_format("v\n%s\n", test->values), *columns = test->type ? ny_format("v %s", test->type) : NULL;
        char *rows = test->rows ? ny_format("%s\n", test->rows) : NULL;
        text_case whole = {test->values, input,      columns,       rows,         NULL,
                           test->error,  test->note, test->options, {test->given}};
        whole.options.header_line = 1;
        whole.options.delimiter = (char)(test->delimiter ? test->delimiter : '\t');
        failures += text_run_cases(&whole, 1);
        free(input);
        free(columns);
        free(rows);
    }
    assert_int_equal(failures, 0);
}

static void numbers_are_guessed_without_loss(void **state) {
    (void)state;
    const column_case cases[] = {
        {"1\n-9223372036854775808\n+5", "BIGINT", .rows = "1\n-9223372036854775808\n5"},
        {"9223372036854775808", "DECIMAL(38,0)", .rows = "9223372036854775808"},
        {"1\n2.6\n.5", "DECIMAL(38,6)", .rows = "1.000000\n2.600000\n0.500000"},
        {"0.12345", "DECIMAL(38,8)", .rows = "0.12345000"},
        {"123456789012345678.901", "DECIMAL(38,6)", .rows = "123456789012345678.901000"},
        {"10.357019999999999\n1", "DOUBLE", .rows = "10.357019999999999\n1.0"},
        {"0.1234567890123456789", "DECIMAL(38,22)", .rows = "0.1234567890123456789000"},
        {"1234567890123456789012345678901234567891", "STRING", .note = "no type of number"},
        {"1.5e-7\n1e+300", "DOUBLE", .rows = "1.5e-07\n1e+300"},
        {"-0.0\n0.0", "DOUBLE", .rows = "-0.0\n0.0"},
        {"-0.00\n1.25", "DECIMAL(38,6)", .rows = "0.000000\n1.250000"},
        {"NaN\n-inf\n3", "DOUBLE", .rows = "nan\n-inf\n3.0"},
        {"Nan", .type = "STRING"},
        {"1\n2.6\n007", "STRING", "1\n2.6\n007", .note = "'007' on line 4 has a leading zero"},
        {"1012\n1e3", "BIGINT", .rows = "1012\n1000"},
        {"1e5\n2e3", "STRING", .note = "code"},
        {"1234\n12E3", "STRING", .note = "code"},
        {"+4930123456\n+12025550123", "STRING", .note = "phone"},
        {"45%\n0.5 %", .rows = "45.000000\n0.500000", .note = "without the sign"},
        {"45%\n0.45", "STRING", .note = "unit"},
        {"$1,234.50\n-$2\n($3.00)", .rows = "1234.500000\n-2.000000\n-3.000000"},
        {"$1\n2 \u20AC", "STRING", .note = "unit"},
        {"\u22125\n6-\n\uFF11\uFF12\n7\u00A0", .rows = "-5\n-6\n12\n7"},
        {"1\nabout 2\n3", "STRING", .note = "'about 2' on line 3 is not a number"},
        {"true\nFALSE", "BOOLEAN", .rows = "true\nfalse"},
        {"F\nT", .type = "STRING"},
    };
    run_columns(cases, NY_COUNT(cases));
}

static void marks_are_settled_or_refused(void **state) {
    (void)state;
    const column_case cases[] = {
        {"1.234\n2,5", .rows = "1234.000000\n2.500000", .note = "decimal comma", .delimiter = ';'},
        {"1.234\n2.5", .rows = "1.234000\n2.500000", .delimiter = ';'},
        {"1 234,5\n1'000\n1.234.567", .rows = "1234.500000\n1000.000000\n1234567.000000", .delimiter = ';'},
        {"12,34,567.5", .rows = "1234567.500000"},
        {"1.234\n5", .error = "column 'v': '1.234' on line 2 is ambiguous", .delimiter = ';'},
        {"1,234", .error = "--decimal"},
        {"1.234", "BIGINT", "1234", .delimiter = ';', .options = {.decimal = ','}},
        {"1.234", .rows = "1.234000", .delimiter = ','},
        {"\"1,234\"", .error = "--decimal", .delimiter = ','},
        {"\"1,234\"", "BIGINT", "1234", .delimiter = ',', .options = {.decimal = '.'}},
        {"\"1,234\"", .rows = "1.234000", .delimiter = ',', .options = {.decimal = ','}},
        {"\"1,234\"\n\"1,234,567\"", "BIGINT", "1234\n1234567", .note = "thousands", .delimiter = ','},
        {"1.5\n2,5", "STRING", .note = "another decimal mark"},
        {"1.5\n2,5", .error = "--decimal", .given = {.kind = NY_DOUBLE}},
        {"1,23,4", .type = "STRING"},
        {"192.168.100.200", .type = "STRING"},
    };
    run_columns(cases, NY_COUNT(cases));
    const text_case neighbours[] = {
        {"a mark from another column", "a;b\n1.234;2,5\n", .rows = "1234|2.500000\n"},
        {"not against the delimiter", "a,b\n1.234,\"2,5\"\n", .error = "--decimal"},
        {"an order from another column", "a,b\n01/02/2026,01/31/2026\n", .rows = "2026-01-02|2026-01-31\n"},
        {"not from two that differ", "a,b,c\n01/02/2026,01/31/2026,31/01/2026\n", .error = "--date-order"},
    };
    assert_int_equal(text_run_cases(neighbours, NY_COUNT(neighbours)), 0);
}

static void markers_are_null_only_among_typed_values(void **state) {
    (void)state;
    const ny_text_options given = {.nulls = (const char *[]){"NA", "-999"}, .null_count = 2};
    const column_case cases[] = {
        {"1\nNA\nn/a\n-\n#N/A\nNULL", "BIGINT", "1\nNULL\nNULL\nNULL\nNULL\nNULL",
         .note = "5 values like 'NA' on line 3 as NULL"},
        {"ZA\nNA", "STRING", "ZA\nNA", .note = "kept 'NA' on line 3 as text (--null"},
        {"NA", "STRING", .rows = "NA"},
        {"ZA\nNA", .rows = "ZA\nNULL", .options = given},
        {"1\n-999", .rows = "1\nNULL", .options = given},
        {"1\n-", "STRING", .options = given},
        {"1\n#DIV/0!", .error = "line 3, column 'v': '#DIV/0!'", .given = {.kind = NY_INT32}},
    };
    run_columns(cases, NY_COUNT(cases));
}

static void dates_and_times_are_read_or_refused(void **state) {
    (void)state;
    const ny_text_options berlin = {.timezone = "Europe/Berlin"};
    const column_case cases[] = {
        {"2024-02-29\n2024/2/29\n29 Feb 2024\nThursday, February 29th, 2024\n29-FEB-24", "DATE",
         .rows = "2024-02-29\n2024-02-29\n2024-02-29\n2024-02-29\n2024-02-29"},
        {"2023-02-28\n2023-02-29", "STRING", .note = "'2023-02-29' on line 3 is not a date"},
        {"01/02/2026\n13/02/2026", .rows = "2026-02-01\n2026-02-13", .note = "day/month/year"},
        {"1/21/77\n1/2/68", .rows = "1977-01-21\n2068-01-02", .note = "1969 to 2068"},
        {"01.02.2026", .rows = "2026-02-01"},
        {"01/01/2026", .rows = "2026-01-01"},
        {"01/01/2026\n01/02/2026", .error = "'01/02/2026' on line 3 is ambiguous"},
        {"01/02/03", .error = "--date-order"},
        {"24-01-15\n24-01-16", .error = "--date-order"},
        {"15/01/24\n16/01/24", .rows = "2024-01-15\n2024-01-16"},
        {"13/01/2026\n01/13/2026", .error = "different orders"},
        {"01/02/03", .rows = "2001-02-03", .options = {.date_order = NY_ORDER_YMD}},
        {"01/02/2026\n13/01/2026", .rows = "2026-01-02", .error = "line 3", .options = {.date_order = NY_ORDER_MDY}},
        {"1.2.10", .type = "STRING"},
        {"2025-10-26T02:30:00+02:00\n2025-10-26 02:30+01\n1969-12-31T23:59:59.999999Z\n20260131T053000+0530",
         "TIMESTAMP",
         .rows = "2025-10-26 00:30:00\n2025-10-26 01:30:00\n1969-12-31 23:59:59.999999\n2026-01-31 00:00:00"},
        {"2026-01-31\n1/31/2026 12:05 AM\n1/31/2026 1:05:09 PM", "TIMESTAMP",
         "2026-01-31 00:00:00\n2026-01-31 00:05:00\n2026-01-31 13:05:09", .note = "as UTC"},
        {"2026-01-31 10:00:00.1234567", "STRING", .note = "--round"},
        {"2026-01-31 10:00:00.1234567", .rows = "2026-01-31 10:00:00.123457", .options = {.round = true}},
        {"2026-01-31 12:00\n2026-07-31 12:00\n2026-07-31 12:00Z", .options = berlin,
         .rows = "2026-01-31 11:00:00\n2026-07-31 10:00:00\n2026-07-31 12:00:00"},
        {"2025-10-26 02:30", .error = "happened twice", .options = berlin},
        {"2125-03-25 02:30", .error = "never happened", .options = berlin},
        {"2026-01-31 12:00", .rows = "2026-01-31 06:30:00", .options = {.timezone = "+05:30"}},
        {"2026-01-31", .error = "--timezone 'Mars/Olympus'", .options = {.timezone = "Mars/Olympus"}},
    };
    run_columns(cases, NY_COUNT(cases));
}

static void existing_types_are_strict(void **state) {
    (void)state;
    const ny_type money = ny_type_decimal(24, 3);
    const ny_text_options round = {.round = true};
    const column_case cases[] = {
        {"2.0\n2.6\n1e2", .rows = "2\n100", .error = "line 3, column 'v': '2.6' is not a whole number; pass --round",
         .given = {.kind = NY_INT32}},
        {"2.5\n-2.5\n0.04", .rows = "3\n-3\n0", .options = round, .given = {.kind = NY_INT32}},
        {"007", .rows = "7", .note = "leading zeros", .given = {.kind = NY_INT32}},
        {"-128\n128", .rows = "-128", .error = "out of range for TINYINT", .given = {.kind = NY_INT8}},
        {"NaN", .error = "FLOAT or DOUBLE", .given = {.kind = NY_INT64}},
        {"123456789012345678.901\n1.0005", .rows = "123456789012345678.901", .error = "3 decimal places",
         .given = money},
        {"1.0005\n999999999999999999999.9995", .rows = "1.001", .error = "out of range", .options = round,
         .given = money},
        {"0.1\n0.10000000000000001\n9007199254740993", .rows = "0.1\n0.1", .error = "line 4",
         .given = {.kind = NY_DOUBLE}},
        {"5.960464477539063e-08\n1e999", .rows = "5.960464477539063e-08",
         .error = "line 3, column 'v': '1e999' is out of range", .given = {.kind = NY_DOUBLE}},
        {"0.1\n16777217", .rows = "0.1", .error = "more digits than a FLOAT", .given = {.kind = NY_FLOAT}},
        {"yes\nF\n1\n2", .rows = "true\nfalse\ntrue", .error = "'2' is not true or false", .given = {.kind = NY_BOOL}},
        {"20260131\n2026-01-31 00:00\n2026-01-31 00:01", .rows = "2026-01-31\n2026-01-31", .error = "time of day",
         .given = {.kind = NY_DATE}},
        {"1761438600", .error = "is not a time", .given = {.kind = NY_UNIXTIME_MICROS}},
        {"\u00E9\u00E9\nabc", .rows = "\u00E9\u00E9", .error = "too long for VARCHAR(2)",
         .given = {.kind = NY_VARCHAR, .length = 2}},
        {"a\\x00\\xff\\x5C\\q", .rows = "a\\x00\\xFF\\x5C\\x5Cq", .given = {.kind = NY_BINARY}},
    };
    run_columns(cases, NY_COUNT(cases));
}

static ny_text_file *survey(const char *text, const ny_text_options *options, int *descriptor) {
    ny_status status;
    ny_text_file *file;
    char *path = text_memory_file(ny_slice_of(text), descriptor);
    assert_ok(ny_text_open(path, options, &file, &status));
    assert_ok(ny_text_survey(file, &status));
    free(path);
    return file;
}

static void guesses_cover_every_row_of_every_file(void **state) {
    (void)state;
    ny_buffer late = {0};
    ny_put_text(&late, "a,b,c,d,e\n");
    for (int row = 0; row < 50000; row++) ny_put_text(&late, "1,1,,2026-01-31,true\n");
    ny_put_text(&late, "2.6,1,,2026-01-31,false\n");
    const ny_text_options options = {0};
    int descriptors[2];
    ny_text_file *files[] = {survey(ny_buffer_text(&late), &options, &descriptors[0]),
                             survey("a,b,c,d,e\n1,x,5,2026-01-31 10:00,true\n", &options, &descriptors[1])};
    static const char *const wanted[] = {"DECIMAL(38,6)", "STRING", "BIGINT", "TIMESTAMP", "STRING"};
    for (uint32_t column = 0; column < NY_COUNT(wanted); column++) {
        ny_text_source sources[] = {{files[0], column}, {files[1], column}};
        assert_string_equal(ny_type_name(ny_text_guess_type(sources, 2, column == 4)).text, wanted[column]);
    }
    for (int i = 0; i < 2; i++) {
        ny_text_close(files[i]);
        close(descriptors[i]);
    }
    ny_buffer_free(&late);
}

static void keys_are_never_null_and_rewinding_unbinds(void **state) {
    (void)state;
    ny_status status;
    int descriptor;
    const ny_text_options options = {.nulls = (const char *[]){"NA"}, .null_count = 1};
    ny_text_file *file = survey("k,v\nNA,1\n\"\",2\n,3\nb,x\n", &options, &descriptor);
    ny_text_rows rows;
    assert_ok(ny_text_bind(file, 0, (ny_type){.kind = NY_STRING}, true, &status));
    assert_ok(ny_text_bind(file, 1, (ny_type){.kind = NY_INT32}, false, &status));
    assert_ok(ny_text_read(file, &rows, &status));
    assert_int_equal(rows.row_count, 2);
    assert_false(rows.columns[0].values.has_nulls);
    assert_int_equal(rows.reject_count, 2);
    assert_true(ny_slice_equal(rows.rejects[0].text, ny_slice_of(",3")));

    ny_text_rewind(file);
    assert_ok(ny_text_bind(file, 0, (ny_type){.kind = NY_STRING}, true, &status));
    assert_ok(ny_text_read(file, &rows, &status));
    assert_int_equal(rows.row_count, 3);
    ny_text_close(file);
    close(descriptor);
}

static void iso_text_allows_no_other_spelling(void **state) {
    (void)state;
    static const struct {
        const char *text;
        ny_type_kind kind;
    } refused[] = {{"1,000", NY_INT32},     {"5%", NY_INT32},        {"(5)", NY_INT32},
                   {"", NY_INT32},          {"NA", NY_DOUBLE},       {"yes", NY_BOOL},
                   {"31/01/2026", NY_DATE}, {"2026-02-30", NY_DATE}, {"\xFF", NY_STRING}};
    for (size_t i = 0; i < NY_COUNT(refused); i++) {
        ny_status status;
        ny_value value;
        ny_arena arena = {0};
        if (ny_text_parse_iso(ny_slice_of(refused[i].text), (ny_type){.kind = refused[i].kind}, &arena, &value,
                              &status) == NY_OK)
            fail_msg("%s", refused[i].text);
    }
}

static ny_value random_value(ny_type type, ny_random *random) {
    uint64_t bits = ny_random_next(random);
    ny_value value = {.integer = (int64_t)bits};
    if (type.kind == NY_DATE)
        value.integer = NY_DATE_MIN + (int64_t)ny_random_below(random, NY_DATE_MAX - NY_DATE_MIN + 1);
    if (type.kind == NY_UNIXTIME_MICROS) value.integer /= 200;
    if (type.kind == NY_DECIMAL128) value.integer *= (int64_t)ny_random_next(random);
    if (type.kind == NY_DOUBLE && (bits % 2 || isnan(value.f64))) value.f64 = (double)(bits >> 8) / 3e13;
    if (type.kind == NY_FLOAT && isnan(value.f32)) value.f32 = -0.0F;
    return value;
}

static void printed_values_read_back(void **state) {
    (void)state;
    const ny_type types[] = {{.kind = NY_INT64}, {.kind = NY_DOUBLE},          {.kind = NY_FLOAT},
                             {.kind = NY_DATE},  {.kind = NY_UNIXTIME_MICROS}, ny_type_decimal(38, 11)};
    ny_random random = ny_random_seeded(1);
    ny_buffer text = {0};
    ny_arena arena = {0};
    for (unsigned i = 0; i < test_seeds(120000); i++) {
        ny_type type = types[i % NY_COUNT(types)];
        ny_value value = random_value(type, &random), read;
        ny_status status;
        text.size = 0;
        ny_put_value(&text, type, value);
        assert_ok(ny_text_parse_iso(ny_buffer_slice(&text), type, &arena, &read, &status));
        if (!ny_value_identical(ny_type_physical(type), value, read)) fail_msg("%s", ny_buffer_text(&text));
    }
    ny_buffer_free(&text);
}

static void reals_agree_with_the_c_library(void **state) {
    (void)state;
    ny_random random = ny_random_seeded(1);
    for (unsigned i = 0; i < test_seeds(200000); i++) {
        char text[48];
        unsigned long long digits = ny_random_next(&random) >> ny_random_below(&random, 64);
        (void)snprintf(text, sizeof text, "%llue%d", digits, (int)ny_random_below(&random, 45) - 35);
        ny_text_number number;
        double real, single;
        assert_true(ny_text_parse_number(ny_slice_of(text), '.', &number));
        ny_text_number_real(&number, false, &real);
        ny_text_number_real(&number, true, &single);
        if (real != strtod(text, NULL) || single != strtof(text, NULL)) fail_msg("%s", text);
    }
}

static void zones_agree_with_the_c_library(void **state) {
    (void)state;
    static const char *const names[] = {"Europe/Berlin", "Europe/Dublin",       "America/New_York", "America/Nuuk",
                                        "Asia/Shanghai", "Australia/Lord_Howe", "Pacific/Apia"};
    ny_random random = ny_random_seeded(1);
    for (size_t i = 0; i < NY_COUNT(names); i++) {
        ny_time_zone *zone = ny_time_zone_load(names[i]);
        assert_non_null(zone);
        setenv("TZ", names[i], 1);
        tzset();
        unsigned repeated = 0, count = test_seeds(20000);
        for (unsigned j = 0; j < count; j++) {
            time_t instant = (time_t)ny_random_below(&random, 1 << 23) * 900 - ((time_t)1 << 31); /* 1901 to 2141. */
            struct tm local;
            assert_non_null(localtime_r(&instant, &local));
            int32_t offset;
            int times = ny_time_zone_resolve(zone, instant + local.tm_gmtoff, &offset);
            if (times == 0 || (times == 1 && offset != local.tm_gmtoff)) fail_msg("%s at %ld", names[i], (long)instant);
            repeated += times == 2;
        }
        assert_in_range(repeated, 0, 1 + count / 500);
        ny_time_zone_free(zone);
    }
}

int main(void) {
    setenv("TZ", "Asia/Shanghai", 1); /* Which must not matter. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_guessed_without_loss),
        cmocka_unit_test(marks_are_settled_or_refused),
        cmocka_unit_test(markers_are_null_only_among_typed_values),
        cmocka_unit_test(dates_and_times_are_read_or_refused),
        cmocka_unit_test(existing_types_are_strict),
        cmocka_unit_test(guesses_cover_every_row_of_every_file),
        cmocka_unit_test(keys_are_never_null_and_rewinding_unbinds),
        cmocka_unit_test(iso_text_allows_no_other_spelling),
        cmocka_unit_test(printed_values_read_back),
        cmocka_unit_test(reals_agree_with_the_c_library),
        cmocka_unit_test(zones_agree_with_the_c_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
