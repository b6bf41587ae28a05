/* Arrow's formats into columns, by tables of cases and against a model; and arrays that break its rules. */
#include "testing.h"

#include "base/random.h"
#include "column/format.h"
#include "library/arrays.h"
#include "library/arrow/builder.h"
#include "library/arrow/reader.h"
#include "sql/statement/type_name.h"

static ny_code read_cells(const struct ArrowSchema *schema, struct ArrowArray *array, ny_type type, size_t first,
                          size_t bytes_max, ny_arrow_reader *reader, ny_status *status) {
    struct ArrowArray rows = array_of(array->length, 1, (const void *[]){NULL});
    rows.n_children = 1;
    rows.children = &array;
    reader->type = type;
    ny_code code = ny_arrow_field_parse(schema, &reader->field, status);
    if (code == NY_OK) code = ny_arrow_check_child(&rows, 0, &reader->field, status);
    if (code != NY_OK) return code;
    return ny_arrow_read(reader, array, first, (uint32_t)((size_t)array->length - first), bytes_max, status);
}

/* `wanted` is the cells with commas, or after a ! part of the error. */
static void expect(struct ArrowSchema schema, struct ArrowArray array, const char *type_name, const char *wanted) {
    ny_status status;
    ny_type type;
    assert_ok(ny_type_name_parse(type_name, &type, &status));
    ny_arrow_reader reader = {0};
    ny_buffer text = {0};
    if (read_cells(&schema, &array, type, 0, NY_MIB, &reader, &status) != NY_OK)
        ny_put_format(&text, "!%s", status.message);
    else
        for (uint32_t row = 0; row < reader.cells.count; row++) {
            if (row) ny_put_u8(&text, ',');
            ny_put_value(&text, type, ny_vector_get(&reader.cells, row));
        }
    const char *got = ny_buffer_text(&text);
    if (wanted[0] == '!' ? got[0] != '!' || !strstr(got, wanted + 1) : strcmp(got, wanted) != 0)
        fail_msg("%s into %s gave %s, and not %s", schema.format, type_name, got, wanted);
    ny_buffer_free(&text);
    ny_arrow_reader_free(&reader);
}

static void numbers_and_times_arrive_exactly_or_not_at_all(void **state) {
    (void)state;
    static const struct {
        const char *format;
        int64_t words[4];
        const char *type, *wanted;
    } cases[] = {
        {"b", {1}, "BOOLEAN", "true"},
        {"c", {0x80}, "TINYINT", "-128"},
        {"C", {0x80}, "TINYINT", "!128 is out of range for TINYINT"},
        {"C", {0xff}, "SMALLINT", "255"},
        {"s", {0xfffe}, "BIGINT", "-2"},
        {"S", {0xfffe}, "INT", "65534"},
        {"I", {UINT32_MAX}, "BIGINT", "4294967295"},
        {"l", {INT32_MIN}, "INT", "-2147483648"},
        {"l", {INT32_MIN - INT64_C(1)}, "INT", "!-2147483649 is out of range for INT"},
        {"l", {9007199254740993}, "DOUBLE", "!does not fit DOUBLE exactly"},
        {"l", {12}, "DECIMAL(4,2)", "12.00"},
        {"l", {100}, "DECIMAL(4,2)", "!out of range"},
        {"l", {2}, "BOOLEAN", "!out of range"},
        {"l", {2}, "TIMESTAMP", "!cannot be stored as TIMESTAMP"},
        {"L", {-1}, "DECIMAL(20,0)", "18446744073709551615"},
        {"L", {-1}, "BIGINT", "!18446744073709551615 is out of range"},
        {"e", {0xc100}, "FLOAT", "-2.5"},
        {"e", {0x0001}, "DOUBLE", "5.960464477539063e-08"},
        {"e", {0x7c00}, "FLOAT", "inf"},
        {"g", {INT64_MIN}, "DOUBLE", "-0.0"},
        {"g", {0x7ff8000000000000}, "FLOAT", "nan"},
        {"g", {0x7ff8000000000000}, "BIGINT", "!nan is out of range"},
        {"g", {0x4004000000000000}, "BIGINT", "!2.5 does not fit BIGINT exactly"},
        {"d:5,2", {-12345, -1}, "DECIMAL(5,2)", "-123.45"},
        {"d:5,2", {123456, 0}, "DECIMAL(5,2)", "!out of range"},
        {"d:5,2", {12345, 0}, "DECIMAL(9,1)", "!123.45 does not fit DECIMAL(9,1) exactly"},
        {"d:38,0", {0, INT64_MAX}, "DECIMAL(38,0)", "!out of range"},
        {"d:5,2,32", {150}, "DECIMAL(20,3)", "1.500"},
        {"d:12,2,64", {-150}, "DECIMAL(3,2)", "-1.50"},
        {"d:50,1,256", {-15, -1, -1, -1}, "DECIMAL(38,1)", "-1.5"},
        {"d:50,1,256", {15, 0, 1, 0}, "DECIMAL(38,1)", "!more than 38 digits"},
        {"d:3,-2", {15, 0}, "INT", "1500"},
        {"d:2,4", {15, 0}, "DECIMAL(4,4)", "0.0015"},
        {"tdD", {19782}, "DATE", "2024-02-29"},
        {"tdD", {19782}, "TIMESTAMP", "2024-02-29 00:00:00"},
        {"tdD", {NY_DATE_MAX + 1}, "DATE", "!out of range for DATE"},
        {"tdm", {-86400000}, "DATE", "1969-12-31"},
        {"tdm", {1}, "DATE", "!not a whole number of days"},
        {"tss:", {-1}, "TIMESTAMP", "1969-12-31 23:59:59"},
        {"tss:", {INT64_MAX / 1000}, "TIMESTAMP", "!out of range"},
        {"tsm:Asia/Tokyo", {1500}, "TIMESTAMP", "1970-01-01 00:00:01.5"},
        {"tsu:", {1}, "DATE", "!does not fit DATE exactly"},
        {"tsn:UTC", {-1000}, "TIMESTAMP", "1969-12-31 23:59:59.999999"},
        {"tsn:", {1001}, "TIMESTAMP", "!has nanoseconds"},
        {"w:2", {0x0041}, "BINARY", "A\\x00"},
        {"w:2", {0x4141}, "STRING", "!cannot be stored as STRING"},
        {"n", {0}, "DATE", "NULL"},
        {"ttu", {0}, "BIGINT", "!a time of day"},
        {"tDs", {0}, "BIGINT", "!a duration"},
        {"+l", {0}, "STRING", "!a list"},
        {"d:5", {0}, "INT", "!no column has"},
        {"d:5,2,7", {0}, "INT", "!no column has"},
        {"w:-1", {0}, "BINARY", "!no column has"},
        {"", {0}, "INT", "!no column has"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++)
        expect(field_of("f", cases[i].format), array_of(1, 2, (const void *[]){NULL, cases[i].words}), cases[i].type,
               cases[i].wanted);
}

static struct ArrowArray strings_of(int64_t length, const int32_t *offsets, const char *bytes) {
    static const void *buffers[3];
    buffers[1] = offsets;
    buffers[2] = bytes;
    return array_of(length, 3, buffers);
}

static void strings_are_checked(void **state) {
    (void)state;
    struct ArrowSchema text = field_of("f", "u");
    expect(text, strings_of(2, (int32_t[]){1, 3, 3}, "xab"), "STRING", "ab,");
    expect(text, strings_of(1, (int32_t[]){0, 0}, NULL), "STRING", "");
    expect(text, strings_of(1, (int32_t[]){0, 4}, "\\x41"), "BINARY", "\\x5Cx41");
    expect(text, strings_of(1, (int32_t[]){0, 4}, "éé"), "VARCHAR(2)", "éé");
    expect(text, strings_of(1, (int32_t[]){0, 3}, "abc"), "VARCHAR(2)", "!too many");
    expect(text, strings_of(1, (int32_t[]){0, 10}, "2024-02-29"), "DATE", "2024-02-29");
    expect(text, strings_of(2, (int32_t[]){0, 1, 2}, "é"), "STRING", "!is not UTF-8");
    expect(text, strings_of(2, (int32_t[]){0, 9, 2}, "ab"), "STRING", "!outside its buffer");
    expect(text, strings_of(1, (int32_t[]){-1, 2}, "ab"), "STRING", "!outside its buffer");
    expect(text, strings_of(1, (int32_t[]){0, 2}, NULL), "STRING", "!outside its buffer");
    expect(text, strings_of(1, (int32_t[]){0, NY_CELL_BYTES_MAX + 1}, "unread"), "STRING", "!a cell holds at most");

    static const int32_t views[][4] = {{13, 0, 0, 0}, {13, 0, 1, 0},  {13, 0, -1, 0},
                                       {13, 0, 0, 1}, {13, 0, 0, -1}, {-1}};
    for (size_t i = 0; i < NY_COUNT(views); i++)
        expect(field_of("f", "vu"), array_of(1, 4, (const void *[]){NULL, views[i], "thirteen here", &(int64_t){13}}),
               "STRING", i == 0 ? "thirteen here" : "!outside its buffer");
}

static void arrays_that_contradict_their_type_are_refused(void **state) {
    (void)state;
    const void *buffers[] = {NULL, (int64_t[]){1, 2}};
    struct ArrowSchema number = field_of("f", "l");
    const struct ArrowArray sound = array_of(2, 2, buffers);
    struct ArrowArray broken[] = {sound, sound, sound, sound, sound, sound, sound};
    broken[0].n_buffers = 1;
    broken[1].buffers = NULL;
    broken[2].buffers = (const void *[]){NULL, NULL};
    broken[3].offset = -1;
    broken[4].offset = INT64_MAX;
    broken[5].null_count = 1;
    broken[6].release = NULL;
    for (size_t i = 0; i < NY_COUNT(broken); i++) expect(number, broken[i], "BIGINT", "!malformed");

    struct ArrowSchema coded = number;
    struct ArrowArray entries = sound, codes = sound;
    coded.dictionary = &number;
    expect(coded, codes, "BIGINT", "!missing or released");
    codes.dictionary = &entries;
    expect(coded, codes, "BIGINT", "!a code is not in its dictionary");
    coded.format = "g";
    expect(coded, codes, "BIGINT", "!codes are not integers");
    number.metadata = "\1\0\0\0\24\0\0\0ARROW:extension:name\6\0\0\0period";
    expect(number, sound, "BIGINT", "!extension type 'period'");

    ny_status status;
    ny_arrow_field field = {.name = "f", .cells = {NY_ARROW_SIGNED, 8}};
    struct ArrowArray child = sound, *children[] = {&child}, rows = array_of(2, 1, (const void *[]){"\1"});
    rows.n_children = 1;
    rows.children = children;
    assert_int_equal(ny_arrow_check_rows(&rows, 1, &status), NY_INVALID_ARGUMENT);
    assert_string_equal(status.message, "a whole row is NULL");
    rows.null_count = 0;
    assert_ok(ny_arrow_check_rows(&rows, 1, &status));
    assert_int_equal(ny_arrow_check_rows(&rows, 2, &status), NY_INVALID_ARGUMENT);
    rows.offset = 1;
    assert_int_equal(ny_arrow_check_child(&rows, 0, &field, &status), NY_INVALID_ARGUMENT);
}

static void cells_that_agree_are_not_copied(void **state) {
    (void)state;
    ny_status status;
    ny_arrow_reader reader = {0};
    static const int64_t numbers[] = {1, 2, 3};
    static const char bytes[] = "abc";
    struct ArrowSchema schema = field_of("f", "l");
    struct ArrowArray array = array_of(3, 2, (const void *[]){NULL, numbers});
    assert_ok(read_cells(&schema, &array, (ny_type){.kind = NY_INT64}, 1, NY_MIB, &reader, &status));
    assert_ptr_equal(reader.cells.values, numbers + 1);
    schema.format = "U";
    array = array_of(2, 3, (const void *[]){NULL, numbers, bytes});
    assert_ok(read_cells(&schema, &array, (ny_type){.kind = NY_STRING}, 0, NY_MIB, &reader, &status));
    assert_ptr_equal(reader.cells.bytes, bytes + 1);
    ny_arrow_reader_free(&reader);
}

/* An array of random cells, in buffers of exactly the size that it needs, so that a sanitizer sees any overrun. */
typedef struct {
    struct ArrowArray array;
    const void *buffers[4];
    void *memory[3];
    int64_t bytes_size;
    ny_value *cells;
} sample;

static void *exactly(ny_buffer *buffer, size_t misalignment) {
    uint8_t *memory = ny_alloc(buffer->size + misalignment);
    if (buffer->size) memcpy(memory + misalignment, buffer->data, buffer->size);
    ny_buffer_free(buffer);
    return memory;
}

static ny_value put_random_cell(ny_random *random, ny_arrow_cells form, size_t at, ny_buffer *values,
                                ny_buffer *bytes) {
    static const char letters[] = "the quick brown fox jumps over the lazy dog";
    ny_int128 integer = (ny_int128)ny_random_below(random, 200) - (form.layout == NY_ARROW_SIGNED ? 100 : 0);
    ny_slice text = {(const uint8_t *)letters + ny_random_below(random, 10), ny_random_below(random, 30)};
    if (form.layout == NY_ARROW_BITS) {
        if (at % 8 == 0) ny_put_u8(values, 0);
        values->data[at / 8] |= (uint8_t)((integer & 1) << at % 8);
        return (ny_value){.integer = integer & 1};
    }
    if (form.layout == NY_ARROW_SIGNED || form.layout == NY_ARROW_UNSIGNED) {
        ny_put_bytes(values, &integer, form.width);
        return (ny_value){.integer = integer};
    }
    int32_t view[4] = {(int32_t)text.size, 0, 0, (int32_t)bytes->size};
    if (text.size <= 12) memcpy(&view[1], text.data, text.size);
    ny_put_bytes(bytes, text.data, text.size);
    ny_put_bytes(values, form.layout == NY_ARROW_VIEWS ? (const void *)view : &bytes->size, form.width);
    return (ny_value){.bytes = text};
}

static void make_sample(ny_random *random, ny_arrow_cells form, sample *out) {
    size_t offset = (size_t)ny_random_below(random, 2) * ny_random_below(random, 70);
    size_t length = 1 + ny_random_below(random, 200);
    uint64_t null_percent = (uint64_t)ny_random_below(random, 3) * 50;
    ny_buffer parts[3] = {0};
    *out = (sample){.cells = NY_NEW_ARRAY(ny_value, length)};
    if (form.layout == NY_ARROW_OFFSETS) ny_put_bytes(&parts[1], &(int64_t){0}, form.width);
    for (size_t at = 0; at < offset + length; at++) {
        ny_value value = put_random_cell(random, form, at, &parts[1], &parts[2]);
        value.is_null = ny_random_below(random, 100) < null_percent;
        if (at % 8 == 0) ny_put_u8(&parts[0], 0);
        parts[0].data[at / 8] |= (uint8_t)(!value.is_null << at % 8);
        if (at >= offset) out->cells[at - offset] = value;
    }
    out->bytes_size = (int64_t)parts[2].size;
    size_t misalignment = ny_random_below(random, 4) == 0;
    for (size_t i = 0; i < 3; i++) {
        out->memory[i] = exactly(&parts[i], misalignment);
        out->buffers[i] = (uint8_t *)out->memory[i] + misalignment;
    }
    out->buffers[3] = &out->bytes_size;
    if (null_percent == 0 && ny_random_below(random, 2)) out->buffers[0] = NULL;
    out->array = array_of((int64_t)length,
                          form.layout == NY_ARROW_VIEWS     ? 4
                          : form.layout == NY_ARROW_OFFSETS ? 3
                                                            : 2,
                          out->buffers);
    out->array.offset = (int64_t)offset;
}

static void free_sample(sample *made) {
    for (size_t i = 0; i < 3; i++) free(made->memory[i]);
    free(made->cells);
}

/* Makes `codes` an array of bytes that lead into `entries`. */
static void encode_sample(ny_random *random, sample *entries, sample *codes) {
    make_sample(random, (ny_arrow_cells){NY_ARROW_UNSIGNED, 1}, codes);
    uint8_t *numbers = (uint8_t *)codes->buffers[1] + codes->array.offset;
    for (int64_t row = 0; row < codes->array.length; row++) {
        if (codes->cells[row].is_null) continue;
        numbers[row] = (uint8_t)(numbers[row] % entries->array.length);
        codes->cells[row] = entries->cells[numbers[row]];
    }
    codes->array.dictionary = &entries->array;
}

static void assert_cells(const ny_vector *cells, const ny_value *wanted, unsigned seed) {
    ny_vector without_nulls = *cells;
    without_nulls.has_nulls = false;
    for (uint32_t row = 0; row < cells->count; row++)
        if (!ny_value_identical(cells->physical, ny_vector_get(cells, row), wanted[row]) ||
            (wanted[row].is_null &&
             !ny_value_identical(cells->physical, ny_vector_get(&without_nulls, row), (ny_value){0})))
            fail_msg("seed %u, row %u", seed, row);
}

/* Out through a builder, and in again. */
static void assert_round_trip(const ny_vector *cells, ny_type type, const char *format, const ny_value *wanted,
                              unsigned seed) {
    ny_status status;
    ny_arrow_builder builder;
    ny_arrow_reader reader = {0};
    struct ArrowArray rows;
    const ny_column column = {.name = "f", .type = type};
    const struct ArrowSchema schema = field_of("f", format);
    ny_arrow_builder_init(&builder, &column, 1);
    ny_arrow_builder_add(&builder, (ny_rows){.count = cells->count, .columns = cells});
    assert_ok(ny_arrow_builder_finish(&builder, &rows, &status));
    ny_arrow_builder_free(&builder);
    assert_ok(read_cells(&schema, rows.children[0], type, 0, NY_MIB, &reader, &status));
    assert_int_equal(reader.cells.count, cells->count);
    assert_cells(&reader.cells, wanted, seed);
    rows.release(&rows);
    ny_arrow_reader_free(&reader);
}

static void slices_nulls_and_dictionaries_agree_with_a_model(void **state) {
    (void)state;
    static const char *const cases[][3] = {{"b", "BOOLEAN", "b"},
                                           {"c", "TINYINT", "c"},
                                           {"C", "INT", "i"},
                                           {"i", "INT", "i"},
                                           {"l", "BIGINT", "l"},
                                           {"l", "SMALLINT", "s"},
                                           {"u", "STRING", "u"},
                                           {"U", "VARCHAR(40)", "u"},
                                           {"vu", "STRING", "u"},
                                           {"Z", "BINARY", "z"},
                                           {"d:9,2", "DECIMAL(9,2)", "d:9,2"},
                                           {"d:9,2,64", "DECIMAL(18,2)", "d:18,2"},
                                           {"d:30,2", "DECIMAL(30,2)", "d:30,2"}};
    for (unsigned seed = 1; seed <= test_seeds(5000); seed++) {
        ny_random random = ny_random_seeded(seed);
        const char *const *chosen = cases[seed % NY_COUNT(cases)];
        ny_status status;
        ny_type type;
        ny_arrow_reader reader = {0};
        struct ArrowSchema plain = field_of("f", chosen[0]), coded = field_of("f", "C");
        coded.dictionary = &plain;
        assert_ok(ny_type_name_parse(chosen[1], &type, &status));
        assert_ok(ny_arrow_field_parse(&plain, &reader.field, &status));
        sample entries, codes = {0};
        make_sample(&random, reader.field.cells, &entries);
        bool is_coded = ny_random_below(&random, 3) == 0;
        if (is_coded) encode_sample(&random, &entries, &codes);
        sample *given = is_coded ? &codes : &entries;
        size_t bytes_max = 1 + ny_random_below(&random, 3000), length = (size_t)given->array.length;
        for (size_t first = ny_random_below(&random, (uint32_t)length); first < length; first += reader.cells.count) {
            assert_ok(read_cells(is_coded ? &coded : &plain, &given->array, type, first, bytes_max, &reader, &status));
            assert_true(reader.cells.count > 0);
            if (reader.cells.physical == NY_BYTES) assert_true(ny_vector_bytes_end(&reader.cells) < bytes_max + 30);
            assert_cells(&reader.cells, given->cells + first, seed);
            assert_round_trip(&reader.cells, type, chosen[2], given->cells + first, seed);
        }
        free_sample(&entries);
        free_sample(&codes);
        ny_arrow_reader_free(&reader);
    }
}

static void a_stored_string_that_is_not_utf8_is_never_given_as_one(void **state) {
    (void)state;
    ny_status status;
    ny_arrow_builder builder;
    struct ArrowArray rows;
    const ny_column column = {.name = "f", .type.kind = NY_STRING};
    ny_arrow_builder_init(&builder, &column, 1);
    ny_vector_append_repeated(&builder.vectors[0], (ny_value){.bytes = ny_slice_of("fine")}, 2000);
    ny_vector_append_value(&builder.vectors[0], (ny_value){.bytes = ny_slice_of("caf\xe9")});
    builder.row_count = 2001;
    assert_int_equal(ny_arrow_builder_finish(&builder, &rows, &status), NY_BAD_VALUE);
    assert_non_null(strstr(status.message, "column 'f' holds the string 'caf"));
    ny_arrow_builder_free(&builder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_and_times_arrive_exactly_or_not_at_all),
        cmocka_unit_test(strings_are_checked),
        cmocka_unit_test(arrays_that_contradict_their_type_are_refused),
        cmocka_unit_test(cells_that_agree_are_not_copied),
        cmocka_unit_test(slices_nulls_and_dictionaries_agree_with_a_model),
        cmocka_unit_test(a_stored_string_that_is_not_utf8_is_never_given_as_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
