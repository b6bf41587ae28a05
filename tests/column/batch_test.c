#include "column/batch.h"

#include "column/samples.h"

enum { COLUMNS_MAX = 40, ROWS_MAX = 2200 };
#define UNSET ((ny_value){.is_null = true, .integer = 1})

/* Owns a batch that has every column of a schema. */
typedef struct {
    const ny_schema *schema;
    ny_batch batch;
    uint8_t ops[ROWS_MAX];
    ny_batch_column columns[COLUMNS_MAX];
    uint64_t set[COLUMNS_MAX][ROWS_MAX / 64 + 1];
    ny_row_errors wanted;
} builder;

static builder *builder_open(const ny_schema *schema) {
    builder *rows = NY_NEW(builder);
    rows->schema = schema;
    rows->batch = (ny_batch){
        .schema_version = 7, .ops = rows->ops, .column_count = schema->column_count, .columns = rows->columns};
    for (uint32_t i = 0; i < schema->column_count; i++)
        rows->columns[i] = (ny_batch_column){i, rows->set[i], {.physical = ny_type_physical(schema->columns[i].type)}};
    return rows;
}

static void builder_close(builder *rows) {
    for (uint32_t i = 0; i < rows->schema->column_count; i++) ny_vector_free(&rows->columns[i].values);
    ny_schema_release(rows->schema);
    free(rows->wanted.items);
    free(rows);
}

/* A `fault` of 0 means that the row is sound. */
static void add_row(builder *rows, ny_op op, const ny_value *cells, ny_row_fault fault, int32_t column_id) {
    uint32_t row = rows->batch.row_count++;
    rows->ops[row] = (uint8_t)op;
    for (uint32_t i = 0; i < rows->schema->column_count; i++) {
        ny_bit_put(rows->set[i], row, !cells[i].is_null || cells[i].integer == 0);
        ny_vector_append_value(&rows->columns[i].values, cells[i]);
    }
    if (fault) NY_PUSH(rows->wanted, (ny_row_error){row, fault, column_id});
}

static void assert_wanted_errors(const builder *rows) {
    ny_row_errors errors = {0};
    ny_status status;
    assert_ok(ny_batch_check(&rows->batch, rows->schema, &errors, &status));
    for (size_t i = 0; i < NY_MIN(errors.count, rows->wanted.count); i++) {
        assert_int_equal(errors.items[i].row, rows->wanted.items[i].row);
        assert_int_equal(errors.items[i].fault, rows->wanted.items[i].fault);
        assert_int_equal(errors.items[i].column_id, rows->wanted.items[i].column_id);
    }
    assert_int_equal(errors.count, rows->wanted.count);
    free(errors.items);
}

static void assert_batch_refused(const builder *rows, const char *words) {
    ny_row_errors errors = {0};
    ny_status status;
    assert_refused(ny_batch_check(&rows->batch, rows->schema, &errors, &status), &status, NY_INVALID_ARGUMENT, words);
    assert_int_equal(errors.count, 0);
    free(errors.items);
}

static const ny_schema *rules_schema(void) {
    const ny_column columns[] = {
        {.name = "k", .type = {.kind = NY_INT32}},
        {.name = "required", .type = {.kind = NY_INT8}},
        {.name = "fixed", .type = {.kind = NY_INT8}, .nullable = true, .immutable = true},
        {.name = "defaulted",
         .type = {.kind = NY_STRING},
         .has_write_default = true,
         .write_default = STRING("0123456789")},
    };
    return make_schema(columns, NY_COUNT(columns), 1);
}

static void rows_are_refused_as_in_kudu_wherever_they_stand(void **state) {
    (void)state;
    const ny_value one = INTEGER(1);
    const struct {
        ny_op op;
        ny_value cells[4];
        ny_row_fault fault;
        int32_t column_id;
    } cases[] = {
        {NY_OP_INSERT, {one, one, UNSET, UNSET}, 0, 0},
        {NY_OP_UPSERT, {one, one, NULL_VALUE, STRING("")}, 0, 0},
        {NY_OP_UPDATE, {one, UNSET, UNSET, STRING("x")}, 0, 0},
        {NY_OP_UPDATE_IGNORE, {one, one, one, UNSET}, 0, 0},
        {NY_OP_DELETE, {one, UNSET, UNSET, UNSET}, 0, 0},
        {NY_OP_SKIP, {UNSET, NULL_VALUE, UNSET, UNSET}, 0, 0},
        {NY_OP_INSERT_IGNORE, {UNSET, UNSET, UNSET, UNSET}, NY_ROW_REQUIRED_MISSING, 0},
        {NY_OP_UPSERT_IGNORE, {one, UNSET, UNSET, UNSET}, NY_ROW_REQUIRED_MISSING, 1},
        {NY_OP_UPDATE, {UNSET, one, UNSET, UNSET}, NY_ROW_KEY_MISSING, 0},
        {NY_OP_DELETE_IGNORE, {UNSET, UNSET, UNSET, UNSET}, NY_ROW_KEY_MISSING, 0},
        {NY_OP_DELETE, {NULL_VALUE, UNSET, UNSET, UNSET}, NY_ROW_NULL_IN_NOT_NULL, 0},
        {NY_OP_INSERT, {one, one, UNSET, NULL_VALUE}, NY_ROW_NULL_IN_NOT_NULL, 3},
        {NY_OP_UPDATE, {one, one, NULL_VALUE, UNSET}, NY_ROW_IMMUTABLE, 2},
        {NY_OP_UPDATE, {one, UNSET, UNSET, UNSET}, NY_ROW_NOTHING_UPDATED, -1},
        {NY_OP_UPDATE_IGNORE, {one, UNSET, one, UNSET}, NY_ROW_NOTHING_UPDATED, -1},
        {NY_OP_DELETE, {one, UNSET, NULL_VALUE, UNSET}, NY_ROW_DELETE_WITH_VALUE, 2},
    };
    for (unsigned seed = 1; seed <= test_seeds(40); seed++) {
        ny_random random = ny_random_seeded(seed);
        builder *rows = builder_open(rules_schema());
        uint32_t count = ny_random_below(&random, ROWS_MAX), at = 0;
        for (uint32_t row = 0; row < count; row++) {
            if (ny_random_below(&random, seed % 2 ? 1 : 100) == 0) at = ny_random_below(&random, NY_COUNT(cases));
            add_row(rows, cases[at].op, cases[at].cells, cases[at].fault, cases[at].column_id);
        }
        assert_wanted_errors(rows);
        builder_close(rows);
    }
}

static void values_must_fit_their_types(void **state) {
    (void)state;
    const ny_type types[] = {{.kind = NY_BOOL},     {.kind = NY_DATE},      ny_type_decimal(1, 0),
                             ny_type_decimal(9, 2), ny_type_decimal(18, 0), ny_type_decimal(38, 4)};
    for (size_t i = 0; i < NY_COUNT(types); i++) {
        ny_limits own = ny_type_limits(types[i]), widest = ny_physical_limits(ny_type_physical(types[i]));
        const ny_int128 numbers[] = {own.min, own.max, own.min - 1, own.max + 1, widest.min, widest.max};
        for (size_t at = 0; at < NY_COUNT(numbers); at++) {
            ny_column columns[] = {{.name = "k", .type = {.kind = NY_INT8}}, {.name = "v", .type = types[i]}};
            builder *rows = builder_open(make_schema(columns, 2, 1));
            for (int row = 0; row < 1100; row++)
                add_row(rows, NY_OP_INSERT, (ny_value[]){INTEGER(1), INTEGER(1)}, 0, 0);
            add_row(rows, NY_OP_INSERT, (ny_value[]){INTEGER(1), INTEGER(numbers[at])},
                    at < 2 ? 0 : NY_ROW_VALUE_OUT_OF_RANGE, 1);
            assert_wanted_errors(rows);
            builder_close(rows);
        }
    }
}

static void size_limits_are_exact(void **state) {
    (void)state;
    char names[COLUMNS_MAX][2] = {0};
    ny_column columns[COLUMNS_MAX];
    ny_value cells[COLUMNS_MAX];
    uint8_t *zeros = ny_alloc_zeroed(NY_CELL_BYTES_MAX + 1);
    for (size_t i = 0; i < COLUMNS_MAX; i++) {
        names[i][0] = (char)('A' + i);
        columns[i] = (ny_column){.name = names[i], .type = {.kind = NY_BINARY}};
        cells[i] = (ny_value){.bytes = {zeros, 0}};
    }
    builder *rows = builder_open(make_schema(columns, COLUMNS_MAX, 2));
    for (size_t extra = 0; extra < 2; extra++) {
        cells[0].bytes.size = NY_KEY_BYTES_MAX / 2 - 1; /* Each zero takes two bytes, and so does the end. */
        cells[1].bytes.size = extra;
        add_row(rows, NY_OP_INSERT, cells, extra ? NY_ROW_KEY_TOO_LARGE : 0, -1);
        cells[0].bytes.size = cells[1].bytes.size = 0;
        cells[2].bytes.size = NY_CELL_BYTES_MAX + extra;
        add_row(rows, NY_OP_INSERT, cells, extra ? NY_ROW_CELL_TOO_LARGE : 0, 2);
        cells[2].bytes.size = extra;
        for (size_t i = 0; i < NY_ROW_BYTES_MAX / NY_CELL_BYTES_MAX; i++) cells[3 + i].bytes.size = NY_CELL_BYTES_MAX;
        add_row(rows, NY_OP_INSERT, cells, extra ? NY_ROW_TOO_LARGE : 0, -1);
        for (size_t i = 0; i < COLUMNS_MAX; i++) cells[i].bytes.size = 0;
    }
    assert_wanted_errors(rows);
    builder_close(rows);
    free(zeros);
}

static void malformed_batches_fail_as_a_whole(void **state) {
    (void)state;
    ny_column columns[] = {{.name = "k", .type = {.kind = NY_INT8}},
                           {.name = NY_AUTO_INCREMENTING_NAME, .type = {.kind = NY_INT64}, .auto_incrementing = true}};
    builder *rows = builder_open(make_schema(columns, 2, 2));
    add_row(rows, NY_OP_INSERT, (ny_value[]){INTEGER(1), UNSET}, 0, 0);
    add_row(rows, NY_OP_UPSERT, (ny_value[]){INTEGER(1), INTEGER(9)}, 0, 0);
    add_row(rows, NY_OP_DELETE, (ny_value[]){INTEGER(1), UNSET}, NY_ROW_KEY_MISSING, 1);
    assert_wanted_errors(rows);
    rows->ops[1] = NY_OP_INSERT;
    assert_batch_refused(rows, "an INSERT must not set");
    rows->ops[0] = rows->ops[1] = NY_OP_UPSERT;
    assert_batch_refused(rows, "an UPSERT must set");
    rows->ops[2] = 4;
    assert_batch_refused(rows, "row 2 has the unknown operation 4");
    rows->columns[1].id = 0;
    assert_batch_refused(rows, "column 'k' is given twice");
    rows->columns[0].id = 1;
    assert_batch_refused(rows, "has cells of another type");
    rows->columns[0].id = 5;
    assert_batch_refused(rows, "no column with id 5");
    rows->columns[0].id = 0;
    rows->batch.row_count--;
    assert_batch_refused(rows, "one cell for each row");
    builder_close(rows);
}

static void applied_bytes_count_defaults_of_new_rows_only(void **state) {
    (void)state;
    builder *rows = builder_open(rules_schema());
    for (int row = 0; row < 100; row++)
        add_row(rows, NY_OP_UPDATE, (ny_value[]){INTEGER(1), INTEGER(1), UNSET, UNSET}, 0, 0);
    size_t updating = ny_batch_applied_bytes(&rows->batch, rows->schema);
    memset(rows->ops, NY_OP_INSERT, 100);
    assert_int_equal(ny_batch_applied_bytes(&rows->batch, rows->schema), updating + 100 * strlen("0123456789"));
    rows->batch.column_count--;
    assert_int_equal(ny_batch_applied_bytes(&rows->batch, rows->schema), updating + 100 * strlen("0123456789"));
    builder_close(rows);
}

static void errors_are_described_in_kudus_words(void **state) {
    (void)state;
    const ny_schema *schema = rules_schema();
    ny_status status;
    ny_row_error_describe((ny_row_error){0, NY_ROW_IMMUTABLE, 2}, schema, &status);
    assert_refused(status.code, &status, NY_IMMUTABLE, "UPDATE not allowed for immutable column 'fixed'");
    ny_row_error_describe((ny_row_error){0, NY_ROW_CELL_TOO_LARGE, 3}, schema, &status);
    assert_string_equal(status.message, "value too large for column 'defaulted' (the limit is 1048576 bytes)");
    for (ny_row_fault fault = NY_ROW_ALREADY_PRESENT; fault < NY_ROW_FAULT_END; fault++) {
        ny_row_error_describe((ny_row_error){0, fault, 99}, schema, &status);
        assert_int_not_equal(status.code, NY_OK);
    }
    ny_schema_release(schema);
}

static builder *random_batch(ny_random *random, uint32_t count) {
    builder *rows = builder_open(make_schema_of_every_type());
    for (uint32_t row = 0; row < count; row++) {
        ny_value cells[COLUMNS_MAX];
        for (uint32_t i = 0; i < rows->schema->column_count; i++) {
            uint32_t choice = ny_random_below(random, 1 + i * i);
            cells[i] = choice == 1   ? UNSET
                       : choice == 2 ? NULL_VALUE
                                     : sample_value(random, rows->columns[i].values.physical);
        }
        add_row(rows, (ny_op)ny_random_below(random, 4), cells, 0, 0);
    }
    return rows;
}

static void assert_same_row(const ny_batch *a, uint32_t a_row, const ny_batch *b, uint32_t b_row) {
    assert_int_equal(a->ops[a_row], b->ops[b_row]);
    for (uint32_t i = 0; i < a->column_count; i++) {
        const ny_batch_column *left = &a->columns[i], *right = &b->columns[i];
        assert_true(left->id == right->id && left->values.physical == right->values.physical);
        assert_int_equal(ny_batch_sets(left, a_row), ny_batch_sets(right, b_row));
        assert_true(ny_value_identical(left->values.physical, ny_vector_get(&left->values, a_row),
                                       ny_vector_get(&right->values, b_row)));
    }
}

static void chosen_rows_survive_encoding(void **state) {
    (void)state;
    for (unsigned seed = 0; seed <= test_seeds(300); seed++) {
        ny_random random = ny_random_seeded(seed);
        builder *rows = random_batch(&random, seed % 300);
        uint32_t picks[300], count = ny_random_below(&random, rows->batch.row_count + 1);
        for (uint32_t i = 0; i < count; i++) picks[i] = seed % 2 ? ny_random_below(&random, rows->batch.row_count) : i;
        ny_buffer bytes = {0};
        ny_put_u64(&bytes, 0);
        ny_batch_encode(&rows->batch, seed % 2 ? picks : NULL, count, &bytes);
        ny_batch decoded;
        ny_status status;
        ny_slice cut = {bytes.data + 8, ny_random_below(&random, (uint32_t)bytes.size - 8)};
        assert_refused(ny_batch_decode(cut, &decoded, &status), &status, NY_CORRUPTION, "cut short");
        assert_ok(ny_batch_decode((ny_slice){bytes.data + 8, bytes.size - 8}, &decoded, &status));
        assert_true(decoded.schema_version == 7 && decoded.row_count == count &&
                    decoded.column_count == rows->batch.column_count);
        for (uint32_t i = 0; i < count; i++) assert_same_row(&rows->batch, picks[i], &decoded, i);
        free(decoded.columns);
        ny_buffer_free(&bytes);
        builder_close(rows);
    }
}

/* Logs that exist must stay readable, so these bytes change only with the format's version. */
static void the_encoding_is_the_documented_one(void **state) {
    (void)state;
    ny_batch_column column = {
        3, (uint64_t[]){1}, {NY_BYTES, 2, .values = (uint32_t[]){0, 2, 2}, .bytes = (uint8_t *)"hi"}};
    ny_buffer bytes = {0};
    ny_batch_encode(&(ny_batch){7, 2, (uint8_t[]){NY_OP_UPSERT, NY_OP_DELETE}, 1, &column, {0}}, NULL, 2, &bytes);
    assert_hex(ny_buffer_slice(&bytes), "01000000 07000000 02000000 01000000 0503000000000000 03000000 0800 0100"
                                        "0100000000000000 00000000 02000000 02000000 00000000 6869000000000000");
    ny_batch decoded;
    ny_status status;
    bytes.data[44] = 3;
    assert_refused(ny_batch_decode(ny_buffer_slice(&bytes), &decoded, &status), &status, NY_CORRUPTION, "out of order");
    bytes.data[17] = 4;
    assert_refused(ny_batch_decode(ny_buffer_slice(&bytes), &decoded, &status), &status, NY_CORRUPTION,
                   "unknown operation");
    ny_buffer_free(&bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_are_refused_as_in_kudu_wherever_they_stand),
        cmocka_unit_test(values_must_fit_their_types),
        cmocka_unit_test(size_limits_are_exact),
        cmocka_unit_test(malformed_batches_fail_as_a_whole),
        cmocka_unit_test(applied_bytes_count_defaults_of_new_rows_only),
        cmocka_unit_test(errors_are_described_in_kudus_words),
        cmocka_unit_test(chosen_rows_survive_encoding),
        cmocka_unit_test(the_encoding_is_the_documented_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
