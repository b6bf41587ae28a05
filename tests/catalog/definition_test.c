#include "catalog/tables.h"

static void assert_spec_refused(const ny_table_spec *spec, ny_code code, const char *words) {
    const ny_table *table = NULL;
    ny_status status;
    assert_refused(ny_table_create(spec, counting_ids(), 0, &table, &status), &status, code, words);
    assert_null(table);
}

static void assert_step_refused(const ny_table *table, ny_alter_step step, ny_code code, const char *words) {
    const ny_table *changed = NULL;
    ny_status status;
    assert_refused(ny_table_alter(table, &step, 1, counting_ids(), &changed, &status), &status, code, words);
    assert_null(changed);
}

/* Releases `table`, so the result must not borrow from it. */
static const ny_table *alter(const ny_table *table, const ny_alter_step *steps, uint32_t count) {
    const ny_table *changed = NULL;
    ny_status status;
    assert_ok(ny_table_alter(table, steps, count, counting_ids(), &changed, &status));
    ny_table_release(table);
    return changed;
}

static const ny_table *make_ranged_table(void) {
    ny_table_spec spec = abc_spec(NAMES("a"), 1);
    spec.hashes = &HASH(2, 0, "b");
    spec.hash_count = 1;
    spec.ranges = (ny_range_spec[]){BETWEEN(30, 40), BETWEEN(10, 20)};
    spec.range_count = 2;
    return make_table(&spec);
}

static void a_plain_table_has_one_tablet(void **state) {
    (void)state;
    ny_table_spec spec = abc_spec(NULL, 0);
    const ny_table *table = make_table(&spec);
    assert_true(table->partitioning.tablet_count == 1 && table->replica_count == 1 && table->next_column_id == 4);
    assert_true(table->settings.history_max_age_sec == -1 && table->settings.history_max_bytes == -1);
    assert_int_equal(strspn(table->id.text, "0123456789abcdef"), NY_ID_CHARS);
    assert_string_not_equal(table->id.text, table->tablet_ids[0].text);
    assert_string_equal(table->owner, "");
    assert_ranges(table, "UNBOUNDED");
    assert_step_refused(table, (ny_alter_step){.kind = NY_DROP_RANGE}, NY_INVALID_ARGUMENT, "not partitioned by range");
    ny_table_release(table);
}

static void bad_hashing_is_refused(void **state) {
    (void)state;
    const struct {
        ny_hash_spec second;
        const char *words;
    } cases[] = {
        {HASH(1, 0, "b"), "at least 2 buckets"},
        {HASH(2, 0, "nope"), "partition column 'nope' does not exist"},
        {HASH(2, 0, "v"), "'v' is not part of the primary key"},
        {HASH(2, 0, "b", "a"), "hash partition column 'a' is used more than once"},
        {{.bucket_count = 2}, "at least one column"},
        {HASH(NY_TABLE_TABLETS_MAX / 2 + 1, 0, "b"), "at most 10000 tablets"},
        {HASH(1U << 31, 0, "b"), "at most 10000 tablets"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_table_spec spec = abc_spec(NULL, 0);
        spec.hashes = (ny_hash_spec[]){HASH(2, 0, "a"), cases[i].second};
        spec.hash_count = 2;
        assert_spec_refused(&spec, NY_INVALID_ARGUMENT, cases[i].words);
    }
    ny_table_spec spec = abc_spec(NAMES("a", "a"), 2);
    assert_spec_refused(&spec, NY_INVALID_ARGUMENT, "range partition column 'a' is used more than once");
}

static void bad_ranges_are_refused(void **state) {
    (void)state;
    const struct {
        ny_range_spec range;
        ny_code code;
        const char *words;
    } cases[] = {
        {BETWEEN(10, 20), NY_ALREADY_PRESENT, "already exists: '10 <= VALUES < 20'"},
        {BETWEEN(19, 25), NY_INVALID_ARGUMENT, "'19 <= VALUES < 25' overlaps '10 <= VALUES < 20'"},
        {BETWEEN(20, 31), NY_INVALID_ARGUMENT, "overlaps '30 <= VALUES < 40'"},
        {{.lower = INCLUSIVE(NULL_VALUE)}, NY_INVALID_ARGUMENT, "'UNBOUNDED' overlaps"},
        {BETWEEN(5, 5), NY_INVALID_ARGUMENT, "must be less than its upper bound"},
        {BETWEEN(50, INT64_MAX), NY_INVALID_ARGUMENT, "does not fit column 'a' of type INT"},
        {{.lower = EXCLUSIVE(INTEGER(INT32_MAX))}, NY_INVALID_ARGUMENT, "highest possible value"},
        {{.lower = INCLUSIVE(INTEGER(50)), .has_own_hash = true},
         NY_NOT_SUPPORTED,
         "0 hash dimensions and the table has 1"},
        {{.lower = INCLUSIVE(INTEGER(50)), .has_own_hash = true, .hashes = &HASH(1, 0, "c"), .hash_count = 1},
         NY_INVALID_ARGUMENT,
         "at least 2 buckets"},
    };
    const ny_table *table = make_ranged_table();
    for (size_t i = 0; i < NY_COUNT(cases); i++)
        assert_step_refused(table, (ny_alter_step){.kind = NY_ADD_RANGE, .range = cases[i].range}, cases[i].code,
                            cases[i].words);
    assert_step_refused(table, (ny_alter_step){.kind = NY_DROP_RANGE, .range = BETWEEN(10, 19)}, NY_NOT_FOUND,
                        "none is exactly '10 <= VALUES < 19'");
    ny_table_release(table);

    ny_table_spec spec = abc_spec(NAMES("b"), 1);
    spec.ranges = &(ny_range_spec){.upper = EXCLUSIVE(STRING(""))};
    spec.range_count = 1;
    assert_spec_refused(&spec, NY_INVALID_ARGUMENT, "below the empty string");
}

static void ranges_come_and_go_and_tablets_keep_their_ids(void **state) {
    (void)state;
    const ny_table *before = make_ranged_table();
    const ny_alter_step steps[] = {
        {.kind = NY_DROP_RANGE, .range = {.lower = EXCLUSIVE(INTEGER(9)), .upper = INCLUSIVE(INTEGER(19))}},
        {.kind = NY_ADD_RANGE, .range = BETWEEN(10, 20)},
        {.kind = NY_ADD_RANGE, .range = {.lower = INCLUSIVE(INTEGER(40)), .upper = INCLUSIVE(INTEGER(INT32_MAX))}},
        {.kind = NY_ADD_RANGE, .range = {.upper = EXCLUSIVE(INTEGER(10))}},
        {.kind = NY_ADD_RANGE, .range = {.lower = INCLUSIVE(INTEGER(25)), .upper = INCLUSIVE(INTEGER(25))}},
    };
    const ny_table *table = alter(ny_table_retain(before), steps, NY_COUNT(steps));
    assert_ranges(table, "VALUES < 10; 10 <= VALUES < 20; VALUE = 25; 30 <= VALUES < 40; VALUES >= 40");
    assert_int_equal(table->schema->version, 0);
    for (size_t i = 0; i < 2; i++) {
        assert_string_not_equal(table->tablet_ids[2 + i].text, before->tablet_ids[i].text);
        assert_string_equal(table->tablet_ids[6 + i].text, before->tablet_ids[2 + i].text);
    }
    ny_table_release(table);
    table = alter(before, (ny_alter_step[]){steps[0], {.kind = NY_DROP_RANGE, .range = BETWEEN(30, 40)}}, 2);
    assert_int_equal(table->partitioning.tablet_count, 0);
    ny_table_release(table);
}

static void successors_carry_at_the_ends_of_types(void **state) {
    (void)state;
    const ny_column columns[] = {{.name = "t", .type = {.kind = NY_UNIXTIME_MICROS}},
                                 {.name = "d", .type = {.kind = NY_DATE}},
                                 {.name = "n", .type = ny_type_decimal(3, 1)}};
    ny_range_spec range = {.lower = EXCLUSIVE(INTEGER(0), INTEGER(NY_DATE_MAX), INTEGER(999))};
    const ny_table *table = make_table(&(ny_table_spec){.name = "t",
                                                        .columns = columns,
                                                        .column_count = 3,
                                                        .key_count = 3,
                                                        .range_columns = NAMES("t", "d", "n"),
                                                        .range_column_count = 3,
                                                        .ranges = &range,
                                                        .range_count = 1});
    assert_ranges(table, "VALUES >= (1970-01-01T00:00:00.000001Z, 0001-01-01, -99.9)");
    ny_arena arena = {0};
    assert_true(ny_table_bound_values(table, table->partitioning.ranges[0].start, &arena)[2].integer == -999);
    assert_null(ny_table_bound_values(table, table->partitioning.ranges[0].stop, &arena));
    ny_arena_free(&arena);
    ny_table_release(table);
}

static const ny_table *make_decimal_table(ny_range_spec range) {
    const ny_column columns[] = {{.name = "a", .type = {.kind = NY_INT8}},
                                 {.name = "n", .type = ny_type_decimal(3, 1)},
                                 {.name = "z", .type = {.kind = NY_INT8}}};
    return make_table(&(ny_table_spec){.name = "t",
                                       .columns = columns,
                                       .column_count = 3,
                                       .key_count = 3,
                                       .range_columns = NAMES("a", "n", "z"),
                                       .range_column_count = 3,
                                       .ranges = &range,
                                       .range_count = 1});
}

static void unset_columns_get_kudus_bytes(void **state) {
    (void)state;
    const struct {
        ny_range_bound lower;
        uint8_t start[6];
        const char *text;
    } cases[] = {
        {INCLUSIVE(INTEGER(1), NULL_VALUE, NULL_VALUE), {0x81, 0, 0, 0, 0, 0}, "VALUES >= (1, -99.9, -128)"},
        {INCLUSIVE(INTEGER(1), NULL_VALUE, INTEGER(5)), {0x81, 0, 0, 0, 0, 0x85}, "VALUES >= (1, -99.9, -128)"},
        {INCLUSIVE(INTEGER(1), INTEGER(INT32_MIN), INTEGER(5)), {0x81, 0, 0, 0, 0, 0x85}, "VALUES >= (1, -99.9, -128)"},
        {EXCLUSIVE(INTEGER(1), INTEGER(999), INTEGER(127)), {0x82, 0, 0, 0, 0, 0}, "VALUES >= (2, -99.9, -128)"},
        {EXCLUSIVE(INTEGER(1), NULL_VALUE, INTEGER(127)),
         {0x81, 0x7f, 0xff, 0xfc, 0x1a, 0},
         "VALUES >= (1, -99.8, -128)"},
        {EXCLUSIVE(NULL_VALUE, NULL_VALUE, NULL_VALUE), {0, 0, 0, 0, 0, 1}, "VALUES >= (-128, -99.9, -128)"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        const ny_table *table = make_decimal_table((ny_range_spec){.lower = cases[i].lower});
        assert_true(ny_slice_equal(table->partitioning.ranges[0].start, (ny_slice){cases[i].start, 6}));
        assert_ranges(table, cases[i].text);
        ny_table_release(table);
    }
}

static void a_range_is_found_by_the_rows_that_it_holds(void **state) {
    (void)state;
    const ny_range_spec forms[] = {{.lower = INCLUSIVE(INTEGER(1), NULL_VALUE, NULL_VALUE),
                                    .upper = EXCLUSIVE(INTEGER(2), NULL_VALUE, NULL_VALUE)},
                                   {.lower = INCLUSIVE(INTEGER(1), INTEGER(-999), INTEGER(-128)),
                                    .upper = EXCLUSIVE(INTEGER(2), INTEGER(-999), INTEGER(-128))}};
    for (size_t made = 0; made < 2; made++) {
        ny_alter_step below = {.kind = NY_ADD_RANGE, .range.upper = {NY_EXCLUSIVE, forms[made].lower.values}};
        const ny_table *table = alter(make_decimal_table(forms[made]), &below, 1);
        ny_alter_step step = {.kind = NY_ADD_RANGE, .range = forms[1 - made]};
        assert_step_refused(table, step, NY_ALREADY_PRESENT, "(1, -99.9, -128) <= VALUES < (2, -99.9, -128)");

        ny_arena arena = {0};
        ny_status status;
        ny_range_spec resolved = step.range;
        assert_ok(ny_table_resolve_range(table, &resolved, &arena, &status));
        assert_true(resolved.lower.values[1].integer == (made ? -999 : INT32_MIN));
        assert_true(resolved.upper.values[1].integer == (made ? -999 : INT32_MIN));
        ny_arena_free(&arena);

        step.kind = NY_DROP_RANGE;
        table = alter(table, &step, 1);
        assert_ranges(table, "VALUES < (1, -99.9, -128)");
        ny_table_release(table);
    }
}

static void only_a_stored_table_keeps_rle_on_a_wide_decimal(void **state) {
    (void)state;
    ny_status status;
    ny_column columns[] = {{.name = "k", .type = {.kind = NY_INT8}},
                           {.id = 1, .name = "n", .type = ny_type_decimal(19, 0), .encoding = NY_ENCODING_RLE}};
    ny_table_spec spec = {.name = "t", .columns = columns, .column_count = 2, .key_count = 1};
    assert_spec_refused(&spec, NY_NOT_SUPPORTED, "over 18 digits");
    ny_alter_step step = {.kind = NY_ALTER_COLUMN, .name = "n", .column = columns[1]};
    columns[1].encoding = NY_ENCODING_AUTO;
    const ny_table *table = make_table(&spec), *stored = NULL;
    assert_step_refused(table, step, NY_NOT_SUPPORTED, "over 18 digits");

    columns[1].encoding = NY_ENCODING_RLE;
    ny_table parts = *table;
    parts.schema = &(ny_schema){0, 1, 2, columns};
    assert_ok(ny_table_assemble(&parts, &stored, &status));
    ny_table_release(alter(stored, &step, 1));
    ny_table_release(table);
}

static void columns_change_by_kudus_rules(void **state) {
    (void)state;
    const ny_column added = {
        .name = "v", .type = {.kind = NY_STRING}, .has_write_default = true, .write_default = STRING("old")};
    const ny_alter_step steps[] = {
        {.kind = NY_DROP_COLUMN, .name = "v"},
        {.kind = NY_ADD_COLUMN, .column = added},
        {.kind = NY_ALTER_COLUMN,
         .name = "v",
         .column = {.name = "w", .has_write_default = true, .write_default = STRING("new"), .comment = "hi"}},
        {.kind = NY_ALTER_COLUMN, .name = "a", .column = {.name = "id"}},
    };
    const ny_table *table = alter(make_ranged_table(), steps, NY_COUNT(steps));
    const ny_column *column = &table->schema->columns[3];
    assert_true(table->schema->version == 1 && column->id == 4 && table->next_column_id == 5);
    assert_true(ny_value_identical(NY_BYTES, ny_column_read_default(column), STRING("old")));
    assert_true(ny_value_identical(NY_BYTES, ny_column_write_default(column), STRING("new")));
    assert_string_equal(column->comment, "hi");
    assert_int_equal(ny_schema_find_name(table->schema, "id"), 0);

    assert_step_refused(table, steps[0], NY_NOT_FOUND, "column 'v' does not exist");
    assert_step_refused(table, steps[2], NY_NOT_FOUND, "column 'v' does not exist");
    assert_step_refused(table, (ny_alter_step){.kind = NY_DROP_COLUMN, .name = "c"}, NY_INVALID_ARGUMENT,
                        "primary key");
    assert_step_refused(table, (ny_alter_step){.kind = NY_ADD_COLUMN, .column = *column}, NY_ALREADY_PRESENT,
                        "'w' already exists");
    assert_step_refused(table, (ny_alter_step){.kind = NY_ALTER_COLUMN, .name = "b", .column = *column},
                        NY_ALREADY_PRESENT, "'w'");
    assert_step_refused(table, (ny_alter_step){.kind = NY_ADD_COLUMN, .column = {.name = "x", .type = added.type}},
                        NY_INVALID_ARGUMENT, "needs a default");
    assert_step_refused(
        table,
        (ny_alter_step){.kind = NY_ALTER_COLUMN, .name = "w", .column = {.name = "w", .encoding = NY_ENCODING_RLE}},
        NY_NOT_SUPPORTED, "not supported for type STRING");
    ny_table_release(table);
}

static void attributes_and_properties_are_checked(void **state) {
    (void)state;
    const ny_alter_step steps[] = {
        {.kind = NY_RENAME_TABLE, .text = "u"},
        {.kind = NY_SET_OWNER, .text = "grace"},
        {.kind = NY_SET_COMMENT, .text = ""},
        {.kind = NY_SET_PROPERTY, .name = NY_PROPERTY_HISTORY_AGE, .text = ""},
        {.kind = NY_SET_PROPERTY, .name = NY_PROPERTY_HISTORY_BYTES, .text = "5000000000"},
        {.kind = NY_SET_PROPERTY, .name = NY_PROPERTY_DISABLE_COMPACTION, .text = "TRUE"},
        {.kind = NY_SET_PROPERTY, .name = "team", .text = "data"},
    };
    const ny_table *table = alter(make_table_with_everything(), steps, NY_COUNT(steps));
    assert_true(strcmp(table->name, "u") == 0 && strcmp(table->owner, "grace") == 0 && !*table->comment);
    assert_true(table->settings.history_max_age_sec == -1 && table->settings.history_max_bytes == 5000000000 &&
                table->settings.disable_compaction);
    assert_int_equal(table->property_count, 3);
    assert_string_equal(table->properties[2].key, "team");
    assert_string_equal(table->properties[2].value, "data");
    assert_int_equal(table->schema->version, 0);
    const struct {
        ny_alter_kind kind;
        const char *name, *text, *words;
    } cases[] = {
        {NY_RENAME_TABLE, NULL, "", "must not be empty"},
        {NY_RENAME_TABLE, NULL, "t$changes", "reserved"},
        {NY_SET_OWNER, NULL, "\xff", "must be UTF-8"},
        {NY_SET_PROPERTY, NY_PROPERTY_HISTORY_AGE, "7d", "whole number from 0 to 2147483647, not '7d'"},
        {NY_SET_PROPERTY, NY_PROPERTY_HISTORY_AGE, "-1", "whole number"},
        {NY_SET_PROPERTY, NY_PROPERTY_HISTORY_BYTES, "99999999999999999999", "whole number"},
        {NY_SET_PROPERTY, NY_PROPERTY_DISABLE_COMPACTION, "yes", "true or false"},
        {NY_SET_PROPERTY, "kudu.table.history_max_age", "1", "unknown property"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++)
        assert_step_refused(table, (ny_alter_step){.kind = cases[i].kind, .name = cases[i].name, .text = cases[i].text},
                            NY_INVALID_ARGUMENT, cases[i].words);
    ny_table_release(table);
    ny_table_spec spec = abc_spec(NULL, 0);
    spec.replica_count = NY_TABLE_REPLICAS_MAX + 1;
    assert_spec_refused(&spec, NY_INVALID_ARGUMENT, "from 1 to 7");
}

static void a_definition_must_fit_one_cell(void **state) {
    (void)state;
    ny_column *columns = NY_NEW_ARRAY(ny_column, NY_COLUMNS_MAX);
    for (uint32_t i = 0; i < NY_COLUMNS_MAX; i++)
        columns[i] = (ny_column){.name = ny_format("%0256u", i), .type = {.kind = NY_INT32}};
    ny_table_spec spec = {.name = "t",
                          .columns = columns,
                          .column_count = NY_COLUMNS_MAX,
                          .key_count = 1,
                          .hashes = &HASH(NY_TABLE_TABLETS_MAX, 0, columns[0].name),
                          .hash_count = 1};
    ny_table_release(make_table(&spec)); /* The most columns, the longest names and the most tablets, at once. */
    for (uint32_t i = 0; i < NY_COLUMNS_MAX; i++) columns[i].comment = columns[i].name;
    assert_spec_refused(&spec, NY_INVALID_ARGUMENT, "may take at most 1048576 bytes");
    for (uint32_t i = 0; i < NY_COLUMNS_MAX; i++) free((char *)columns[i].name);
    free(columns);
}

static void a_table_survives_encoding_and_no_prefix_decodes(void **state) {
    (void)state;
    const ny_table *table = make_table_with_everything(), *decoded = NULL;
    ny_buffer bytes = {0};
    ny_status status;
    ny_table_encode(table, &bytes);
    for (size_t size = 0; size < bytes.size; size++)
        assert_refused(ny_table_decode((ny_slice){bytes.data, size}, &decoded, &status), &status, NY_CORRUPTION,
                       "damaged");
    assert_ok(ny_table_decode(ny_buffer_slice(&bytes), &decoded, &status));
    ny_buffer_free(&bytes);
    assert_string_equal(decoded->id.text, table->id.text);
    assert_true(strcmp(decoded->name, "t") == 0 && strcmp(decoded->owner, "ada") == 0 &&
                strcmp(decoded->comment, "readings") == 0);
    assert_true(decoded->replica_count == 3 && decoded->created_micros == 1234 && decoded->next_column_id == 4);
    assert_true(decoded->settings.history_max_age_sec == 60 && decoded->property_count == 2);
    assert_ranges(decoded, "VALUES < (\"m\\x00\", 5); VALUES >= (\"x\", 0)");
    assert_int_equal(decoded->partitioning.tablet_count, 5);
    assert_memory_equal(decoded->tablet_ids, table->tablet_ids, 5 * sizeof(ny_id));
    for (size_t i = 0; i < 2; i++)
        assert_true(ny_hash_schema_equal(decoded->partitioning.ranges[i].hash, table->partitioning.ranges[i].hash));
    ny_table_release(decoded);
    ny_table_release(table);
}

/* Databases that exist must stay readable, so these bytes change only with the format's version. */
static void the_encoding_is_the_documented_one(void **state) {
    (void)state;
    ny_column key = {.name = "k", .type = {.kind = NY_INT8}};
    const ny_table *made =
        make_table(&(ny_table_spec){.name = "t", .columns = &key, .column_count = 1, .key_count = 1});
    ny_table table = *made;
    table.id = (ny_id){"000102030405060708090a0b0c0d0e0f"};
    table.tablet_ids = &(ny_id){"f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff"};
    ny_buffer bytes = {0};
    ny_table_encode(&table, &bytes);
    assert_hex(ny_buffer_slice(&bytes), "01 01 00000000 01000000 01000000"
                                        "00000000 01 00 00 0000 00 00 00 00000000 01000000 6b 00000000 00 00"
                                        "000102030405060708090a0b0c0d0e0f 01000000 74 00000000 00000000"
                                        "d204000000000000 01000000 01000000 00000000 00000000 00000000"
                                        "01000000 00000000 00000000 00 f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff");
    size_t plain_size = bytes.size;
    table.revision = 5;
    for (int has_servers = 0; has_servers < 2; has_servers++) {
        table.server_ids = has_servers ? &table.id : NULL;
        bytes.size = 0;
        ny_table_encode(&table, &bytes);
        assert_int_equal(bytes.data[0], has_servers ? 2 : 3);
        assert_hex((ny_slice){bytes.data + plain_size, bytes.size - plain_size},
                   has_servers ? "0000000000000000 0500000000000000 000102030405060708090a0b0c0d0e0f"
                               : "0000000000000000 0500000000000000");
        ny_status status;
        const ny_table *decoded = NULL;
        assert_ok(ny_table_decode(ny_buffer_slice(&bytes), &decoded, &status));
        assert_true(decoded->revision == 5 && (decoded->server_ids != NULL) == has_servers);
        ny_table_release(decoded);
    }
    ny_buffer_free(&bytes);
    ny_table_release(made);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_table_has_one_tablet),
        cmocka_unit_test(bad_hashing_is_refused),
        cmocka_unit_test(bad_ranges_are_refused),
        cmocka_unit_test(ranges_come_and_go_and_tablets_keep_their_ids),
        cmocka_unit_test(successors_carry_at_the_ends_of_types),
        cmocka_unit_test(unset_columns_get_kudus_bytes),
        cmocka_unit_test(a_range_is_found_by_the_rows_that_it_holds),
        cmocka_unit_test(only_a_stored_table_keeps_rle_on_a_wide_decimal),
        cmocka_unit_test(columns_change_by_kudus_rules),
        cmocka_unit_test(attributes_and_properties_are_checked),
        cmocka_unit_test(a_definition_must_fit_one_cell),
        cmocka_unit_test(a_table_survives_encoding_and_no_prefix_decodes),
        cmocka_unit_test(the_encoding_is_the_documented_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
