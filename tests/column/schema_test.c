#include "column/samples.h"

static void assert_draft_refused(const ny_column *columns, uint32_t count, uint32_t key_count, const char *words) {
    const ny_schema *schema = NULL;
    ny_status status;
    ny_code code = strstr(words, "not supported") ? NY_NOT_SUPPORTED : NY_INVALID_ARGUMENT;
    assert_refused(ny_schema_create(&(ny_schema){0, key_count, count, columns}, &schema, &status), &status, code,
                   words);
    assert_null(schema);
}

static void bad_columns_are_refused_by_name(void **state) {
    (void)state;
    static char long_text[NY_DEFAULT_BYTES_MAX + 2];
    memset(long_text, 'x', sizeof long_text - 1);
    const ny_type bigint = {.kind = NY_INT64}, string = {.kind = NY_STRING};
    const struct {
        ny_column column;
        bool is_key;
        const char *words;
    } cases[] = {
        {{1, "", .type = bigint}, false, "column 2 has an empty name"},
        {{1, long_text, .type = bigint}, false, "at most 256 bytes"},
        {{1, "caf\xe9", .type = bigint}, false, "must be UTF-8, but 'caf\\xE9'"},
        {{1, "k", .type = bigint}, false, "duplicate column name 'k'"},
        {{0, "c", .type = bigint}, false, "duplicate column id 0"},
        {{1U << 31, "c", .type = bigint}, false, "too large"},
        {{1, "c", .type = {.kind = (ny_type_kind)6}}, false, "column 'c': unknown type number 6"},
        {{1, "c", .type = ny_type_decimal(39, 0)}, false, "between 1 and 38"},
        {{1, "c", .type = ny_type_decimal(256 + 9, 0)}, false, "between 1 and 38"},
        {{1, "c", .type = ny_type_decimal(4, 5)}, false, "scale of DECIMAL(4,5)"},
        {{1, "c", .type = {.kind = NY_VARCHAR}}, false, "between 1 and 65535"},
        {{1, "c", .type = {.kind = NY_INT8, .scale = 1}}, false, "no precision or scale"},
        {{1, "c", .type = bigint, .nullable = true}, true, "must not be nullable"},
        {{1, "c", .type = {.kind = NY_DOUBLE}}, true, "must not have type"},
        {{1, "c", .type = string, .encoding = NY_ENCODING_RLE}, false, "RLE is not supported for type STRING"},
        {{1, "c", .type = {.kind = NY_BOOL}, .encoding = NY_ENCODING_BIT_SHUFFLE}, false, "not supported"},
        {{1, "c", .type = bigint, .compression = (ny_compression_hint)9}, false, "unknown compression"},
        {{1, "c", .type = bigint, .block_size = -1}, false, "block size"},
        {{1, "c", .type = bigint, .comment = long_text}, false, "a comment may have at most 4096 bytes"},
        {{1, "c", .type = {.kind = NY_INT8}, .has_write_default = true, .write_default = INTEGER(128)},
         false,
         "default 128 does not fit type TINYINT"},
        {{1, "c", .type = ny_type_decimal(3, 1), .has_read_default = true, .read_default = INTEGER(1000)},
         false,
         "default 100.0 does not fit"},
        {{1, "c", .type = {.kind = NY_VARCHAR, .length = 1}, .has_write_default = true, .write_default = STRING("ab")},
         false,
         "does not fit"},
        {{1, "c", .type = string, .has_write_default = true, .write_default.bytes = ny_slice_of(long_text)},
         false,
         "at most 65536 bytes"},
        {{1, "c", .type = bigint, .has_write_default = true, .write_default = NULL_VALUE}, false, "must not be NULL"},
        {{1, NY_AUTO_INCREMENTING_NAME, .type = bigint}, true, "reserved"},
        {{1, "c", .type = bigint, .auto_incrementing = true}, true, "must be named"},
        {{1, NY_AUTO_INCREMENTING_NAME, .type = bigint, .auto_incrementing = true}, false, "ends the key"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++)
        assert_draft_refused((ny_column[]){{0, "k", .type = bigint}, cases[i].column}, 2, 1 + cases[i].is_key,
                             cases[i].words);
    assert_draft_refused(&(ny_column){0, "k", .type = bigint}, 1, 0, "needs a primary key");
}

static void the_widest_schema_finds_its_columns(void **state) {
    (void)state;
    ny_column *columns = NY_NEW_ARRAY(ny_column, NY_COLUMNS_MAX + 1);
    for (uint32_t i = 0; i <= NY_COLUMNS_MAX; i++)
        columns[i] = (ny_column){2 * (NY_COLUMNS_MAX - i), ny_format("c%u", i), .type = {.kind = NY_INT32}};
    assert_draft_refused(columns, NY_COLUMNS_MAX + 1, 1, "at most 2000 columns");
    const ny_schema *schema = NULL;
    ny_status status;
    assert_ok(ny_schema_create(&(ny_schema){0, 1, NY_COLUMNS_MAX, columns}, &schema, &status));
    for (int i = 0; i <= NY_COLUMNS_MAX; i++) {
        assert_int_equal(ny_schema_find_id(schema, columns[i].id), i < NY_COLUMNS_MAX ? i : -1);
        assert_int_equal(ny_schema_find_id(schema, columns[i].id + 1), -1);
        assert_int_equal(ny_schema_find_name(schema, columns[i].name), i < NY_COLUMNS_MAX ? i : -1);
        free((char *)columns[i].name);
    }
    assert_int_equal(ny_schema_find_name(schema, "C1"), -1);
    free(columns);
    ny_schema_release(schema);
}

static void assert_same_column(const ny_column *a, const ny_column *b) {
    ny_physical physical = ny_type_physical(a->type);
    assert_string_equal(a->name, b->name);
    assert_string_equal(a->comment ? a->comment : "none", b->comment ? b->comment : "none");
    assert_true(a->id == b->id && ny_type_equal(a->type, b->type));
    assert_true(a->nullable == b->nullable && a->immutable == b->immutable &&
                a->auto_incrementing == b->auto_incrementing);
    assert_true(a->encoding == b->encoding && a->compression == b->compression && a->block_size == b->block_size);
    assert_true(ny_value_identical(physical, ny_column_read_default(a), ny_column_read_default(b)));
    assert_true(ny_value_identical(physical, ny_column_write_default(a), ny_column_write_default(b)));
}

static void a_schema_survives_encoding_and_no_prefix_decodes(void **state) {
    (void)state;
    const ny_schema *schema = make_schema_of_every_type(), *decoded = NULL;
    ny_buffer bytes = {0};
    ny_status status;
    ny_schema_encode(schema, &bytes);
    for (size_t size = 0; size < bytes.size; size++)
        assert_refused(ny_schema_decode(&(ny_reader){.rest = {bytes.data, size}}, &decoded, &status), &status,
                       NY_CORRUPTION, "damaged schema");
    assert_ok(ny_schema_decode(&(ny_reader){.rest = ny_buffer_slice(&bytes)}, &decoded, &status));
    assert_int_equal(decoded->key_count, schema->key_count);
    assert_int_equal(decoded->column_count, schema->column_count);
    for (uint32_t i = 0; i < schema->column_count; i++) assert_same_column(&schema->columns[i], &decoded->columns[i]);
    ny_schema_release(decoded);
    ny_schema_release(schema);
    bytes.data[0] = 2;
    assert_refused(ny_schema_decode(&(ny_reader){.rest = ny_buffer_slice(&bytes)}, &decoded, &status), &status,
                   NY_CORRUPTION, "disagrees with its columns");
    ny_buffer_free(&bytes);
    assert_refused(ny_schema_decode(&(ny_reader){.rest = STRING("\4").bytes}, &decoded, &status), &status,
                   NY_NOT_SUPPORTED, "format 4");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_columns_are_refused_by_name),
        cmocka_unit_test(the_widest_schema_finds_its_columns),
        cmocka_unit_test(a_schema_survives_encoding_and_no_prefix_decodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
