/* Stored cells are read through these conversions, so the values here must never change. */
#include "base/random.h"
#include "column/retype.h"
#include "testing.h"

#define TYPE(name)                                                                                                     \
    { .kind = NY_##name }
#define DECIMAL(bits, precision, scale)                                                                                \
    { NY_DECIMAL##bits, precision, scale, 0 }

static const ny_type types[] = {
    TYPE(BOOL),           TYPE(INT8),        TYPE(INT16),           TYPE(INT32),        TYPE(INT64),
    DECIMAL(32, 4, 2),    DECIMAL(32, 9, 0), DECIMAL(64, 15, 15),   DECIMAL(64, 18, 3), DECIMAL(128, 38, 0),
    DECIMAL(128, 38, 30), TYPE(FLOAT),       TYPE(DOUBLE),          TYPE(DATE),         TYPE(UNIXTIME_MICROS),
    TYPE(STRING),         TYPE(BINARY),      {NY_VARCHAR, 0, 0, 3},
};
static const ny_type string = TYPE(STRING);

static bool convert(ny_type from, ny_type to, ny_value *value, ny_label *room) {
    ny_conversion conversion = ny_conversion_between(from, to);
    return ny_conversion_apply(&conversion, value, room);
}

static void values_convert_only_without_loss(void **state) {
    (void)state;
    static const struct {
        ny_type from;
        const char *given;
        ny_type to;
        const char *wanted; /* NULL for a misfit. */
    } cases[] = {
        {TYPE(INT64), "2147483647", TYPE(INT32), "2147483647"},
        {TYPE(INT64), "2147483648", TYPE(INT32), NULL},
        {TYPE(INT64), "-129", TYPE(INT8), NULL},
        {TYPE(INT32), "2", TYPE(BOOL), NULL},
        {TYPE(BOOL), "TRUE", TYPE(INT8), "1"},
        {TYPE(INT32), "-99", DECIMAL(32, 4, 2), "-99.00"},
        {TYPE(INT32), "100", DECIMAL(32, 4, 2), NULL},
        {DECIMAL(64, 18, 3), "-7.000", TYPE(INT8), "-7"},
        {DECIMAL(64, 18, 3), "1.005", DECIMAL(32, 4, 2), NULL},
        {DECIMAL(64, 18, 3), "0.100", TYPE(DOUBLE), "0.1"},
        {DECIMAL(64, 18, 3), "0.100", TYPE(FLOAT), "0.1"},
        {DECIMAL(128, 24, 3), "123456789012345678.901", TYPE(DOUBLE), NULL},
        {TYPE(INT64), "9007199254740993", TYPE(DOUBLE), NULL},
        {TYPE(INT64), "1152921504606846976", TYPE(DOUBLE), "1.152921504606847e+18"},
        {TYPE(INT64), "38975429584439060", TYPE(DOUBLE), NULL},
        {TYPE(INT32), "16777217", TYPE(FLOAT), NULL},
        {TYPE(DOUBLE), "1152921504606846976", TYPE(INT64), "1152921504606846976"},
        {TYPE(DOUBLE), "2.6", TYPE(INT32), NULL},
        {TYPE(DOUBLE), "0.1", DECIMAL(32, 4, 2), "0.10"},
        {TYPE(DOUBLE), "1e30", DECIMAL(128, 38, 0), "1000000000000000000000000000000"},
        {TYPE(DOUBLE), "nan", TYPE(INT64), NULL},
        {TYPE(DOUBLE), "-inf", TYPE(FLOAT), "-inf"},
        {TYPE(DOUBLE), "-0.0", TYPE(FLOAT), "-0.0"},
        {TYPE(DOUBLE), "0.1", TYPE(FLOAT), "0.1"},
        {TYPE(DOUBLE), "0.123456789", TYPE(FLOAT), NULL},
        {TYPE(DOUBLE), "1e300", TYPE(FLOAT), NULL},
        {TYPE(FLOAT), "0.1", TYPE(DOUBLE), "0.10000000149011612"},
        {TYPE(DATE), "0001-01-01", TYPE(UNIXTIME_MICROS), "0001-01-01 00:00:00"},
        {TYPE(UNIXTIME_MICROS), "1969-12-31 00:00:00", TYPE(DATE), "1969-12-31"},
        {TYPE(UNIXTIME_MICROS), "1969-12-31 23:59:59.999999", TYPE(DATE), NULL},
        {TYPE(STRING), "+007", TYPE(INT8), "7"},
        {TYPE(STRING), "1.50e1", TYPE(INT8), "15"},
        {TYPE(STRING), "0e99", TYPE(INT8), "0"},
        {TYPE(STRING), "-128", TYPE(INT8), "-128"},
        {TYPE(STRING), "100.001000", DECIMAL(64, 18, 3), "100.001"},
        {TYPE(STRING), "1e999999999999999999999", TYPE(DOUBLE), NULL},
        {TYPE(STRING), "1e-400", TYPE(DOUBLE), NULL},
        {TYPE(STRING), "999999999999999999999999999999999999999", DECIMAL(128, 38, 0), NULL},
        {TYPE(STRING), "", TYPE(INT8), NULL},
        {TYPE(STRING), " 1", TYPE(INT8), NULL},
        {TYPE(STRING), ".", TYPE(DOUBLE), NULL},
        {TYPE(STRING), "1,5", TYPE(DOUBLE), NULL},
        {TYPE(STRING), "2025-02-29", TYPE(DATE), NULL},
        {TYPE(STRING), "2025-10-26T02:30:00+02:00", TYPE(UNIXTIME_MICROS), "2025-10-26 00:30:00"},
        {TYPE(STRING), "2025-10-26 02:30:00.25-01", TYPE(UNIXTIME_MICROS), "2025-10-26 03:30:00.25"},
        {TYPE(STRING), "2025-10-26T02:30:00Z", TYPE(UNIXTIME_MICROS), "2025-10-26 02:30:00"},
        {TYPE(STRING), "2025-10-26T02:30:00+2", TYPE(UNIXTIME_MICROS), NULL},
        {TYPE(STRING), "2025-10-26T02:30:00.1234567", TYPE(UNIXTIME_MICROS), NULL},
        {TYPE(STRING), "\xc3\xa4\xc3\xb6\xc3\xbc", {NY_VARCHAR, 0, 0, 3}, "\xc3\xa4\xc3\xb6\xc3\xbc"},
        {TYPE(INT32), "1000", {NY_VARCHAR, 0, 0, 3}, NULL},
        {TYPE(BINARY), "\xff", TYPE(STRING), NULL},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_label room;
        ny_value value = {.bytes = ny_slice_of(cases[i].given)};
        if (!convert(string, cases[i].from, &value, &room)) fail_msg("%s is not read", cases[i].given);
        if (convert(cases[i].from, cases[i].to, &value, &room) != (cases[i].wanted != NULL))
            fail_msg("%s as %s", cases[i].given, ny_type_name(cases[i].to).text);
        if (!cases[i].wanted) continue;
        assert_true(convert(cases[i].to, string, &value, &room));
        if (!ny_slice_equal(value.bytes, ny_slice_of(cases[i].wanted)))
            fail_msg("%s became %s", cases[i].given, ny_quote(value.bytes).text);
    }
}

static void the_widenings_are_the_documented_ones(void **state) {
    (void)state;
    static const struct {
        ny_type from, to;
        ny_convertibility wanted;
    } cases[] = {
        {TYPE(INT32), TYPE(INT64), NY_CONVERTS_ALL},          {TYPE(INT32), TYPE(DOUBLE), NY_CONVERTS_ALL},
        {TYPE(INT32), TYPE(FLOAT), NY_CONVERTS_SOME},         {TYPE(INT64), TYPE(DOUBLE), NY_CONVERTS_SOME},
        {TYPE(INT64), DECIMAL(128, 21, 2), NY_CONVERTS_ALL},  {TYPE(INT64), DECIMAL(128, 20, 2), NY_CONVERTS_SOME},
        {TYPE(DATE), TYPE(UNIXTIME_MICROS), NY_CONVERTS_ALL}, {TYPE(DOUBLE), TYPE(STRING), NY_CONVERTS_ALL},
        {TYPE(BINARY), TYPE(STRING), NY_CONVERTS_SOME},       {TYPE(INT64), TYPE(UNIXTIME_MICROS), NY_CONVERTS_NEVER},
        {TYPE(INT64), TYPE(BINARY), NY_CONVERTS_NEVER},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++)
        if (ny_type_converts(cases[i].from, cases[i].to) != cases[i].wanted) fail_msg("case %zu", i);
}

static ny_value random_value(ny_random *random, ny_type type) {
    static const char *const texts[] = {"", "1", "-2.5", "true", "nan", "2024-02-29", "word", "1e3"};
    ny_physical physical = ny_type_physical(type);
    uint64_t bits[] = {ny_random_next(random), ny_random_next(random)};
    uint32_t choice = ny_random_below(random, 8);
    if (choice == 0) return (ny_value){.is_null = true};
    if (physical == NY_BYTES) return (ny_value){.bytes = ny_slice_of(texts[bits[0] % NY_COUNT(texts)])};
    if (physical == NY_F32 && choice < 4) return (ny_value){.f32 = (float)(int8_t)bits[0] / 4};
    if (physical == NY_F64 && choice < 4) return (ny_value){.f64 = (double)(int8_t)bits[0] / 4};
    ny_value value = ny_value_load(physical, bits);
    if (!ny_physical_is_integer(physical)) return value;
    ny_limits limits = ny_type_limits(type);
    value.integer >>= ny_random_below(random, (uint32_t)ny_physical_width(physical) * 8);
    value.integer = choice == 1   ? limits.min
                    : choice == 2 ? limits.max
                                  : NY_MAX(NY_MIN(value.integer, limits.max), limits.min);
    return value;
}

/* What fits comes back as it was, unless text has other spellings or a DOUBLE has more digits for a FLOAT's. */
static void check_cell(ny_type from, ny_type to, ny_value given, ny_value in_vector) {
    ny_label room, other_room;
    ny_value value = given;
    bool fits = convert(from, to, &value, &room);
    ny_physical from_physical = ny_type_physical(from), to_physical = ny_type_physical(to);
    bool is_right =
        ny_value_identical(to_physical, value, in_vector) && (fits || ny_type_converts(from, to) == NY_CONVERTS_SOME);
    if (!value.is_null && ny_physical_is_integer(to_physical))
        is_right &= value.integer >= ny_type_limits(to).min && value.integer <= ny_type_limits(to).max;
    bool returns = fits && !given.is_null && from_physical != NY_BYTES && to.kind != NY_FLOAT &&
                   !(from.kind == NY_UNIXTIME_MICROS && to_physical == NY_BYTES);
    if (returns)
        is_right &= convert(to, from, &value, &other_room) && ny_value_compare(from_physical, value, given) == 0;
    if (!is_right)
        fail_msg("%s from %s to %s", ny_quote_value(from, given).text, ny_type_name(from).text, ny_type_name(to).text);
}

static void vectors_convert_as_their_values_do(void **state) {
    (void)state;
    ny_random random = ny_random_seeded(1);
    for (const ny_type *from = types; from < types + NY_COUNT(types); from++) {
        for (const ny_type *to = types; to < types + NY_COUNT(types); to++) {
            if (ny_type_converts(*from, *to) == NY_CONVERTS_NEVER || from->kind == NY_VARCHAR) continue;
            ny_conversion conversion = ny_conversion_between(*from, *to);
            ny_vector cells = {.physical = conversion.from_physical}, out = {.physical = conversion.to_physical};
            uint32_t count = from->kind == NY_INT32 ? NY_BLOCK_ROWS + 50 : 100;
            while (cells.count < count) ny_vector_append_value(&cells, random_value(&random, *from));
            ny_vector_append_value(&out, ny_value_lowest(out.physical));
            ny_convert_vector(&conversion, &cells, &out);
            assert_int_equal(out.count, count + 1);
            for (uint32_t row = 0; row < count; row++)
                check_cell(*from, *to, ny_vector_get(&cells, row), ny_vector_get(&out, row + 1));
            ny_vector_free(&cells);
            ny_vector_free(&out);
        }
    }
}

static void a_schema_keeps_its_columns_changes_and_guards(void **state) {
    (void)state;
    ny_status status;
    ny_arena arena = {0};
    ny_column columns[] = {
        {.name = "k", .type = TYPE(INT32)},
        {.id = 1, .name = "v", .type = TYPE(INT32), .has_read_default = true, .read_default.integer = 7}};
    assert_ok(ny_column_change(&columns[1], (ny_column_shape){TYPE(DOUBLE), false, 3}, &arena, &status));
    assert_ok(ny_column_change(&columns[1], (ny_column_shape){TYPE(STRING), true, 5}, &arena, &status));
    columns[1].guard = &(ny_column_shape){TYPE(DATE), true, 6};
    const ny_schema *schema = NULL, *decoded = NULL;
    assert_ok(ny_schema_create(&(ny_schema){6, 1, 2, columns}, &schema, &status));
    ny_buffer bytes = {0};
    ny_schema_encode(schema, &bytes);
    assert_int_equal(bytes.data[0], 3);
    assert_ok(ny_schema_decode(&(ny_reader){.rest = ny_buffer_slice(&bytes)}, &decoded, &status));
    const ny_column *column = &decoded->columns[1];
    assert_true(ny_schema_takes_same_cells(schema, decoded) && column->guard->version == 6);
    assert_true(ny_column_changed_after(column, 4) && !ny_column_changed_after(column, 5));
    assert_true(ny_slice_equal(column->read_default.bytes, ny_slice_of("7.0")));
    ny_label room;
    ny_value value = {.integer = 1};
    assert_true(ny_retype_value(column, 0, &value, &room) && ny_slice_equal(value.bytes, ny_slice_of("1.0")));
    ny_schema_release(decoded);
    for (; bytes.size > 0; bytes.size--)
        assert_int_equal(ny_schema_decode(&(ny_reader){.rest = {bytes.data, bytes.size - 1}}, &decoded, &status),
                         NY_CORRUPTION);
    ny_schema_release(schema);
    ny_buffer_free(&bytes);
    ny_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_convert_only_without_loss),
        cmocka_unit_test(the_widenings_are_the_documented_ones),
        cmocka_unit_test(vectors_convert_as_their_values_do),
        cmocka_unit_test(a_schema_keeps_its_columns_changes_and_guards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
