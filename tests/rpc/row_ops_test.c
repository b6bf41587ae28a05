#include "rpc/convert/row_ops.h"

#include "base/random.h"
#include "hex.h"
#include "rpc/message.h"
#include "testing.h"

/* As seen from Kudu's clients: INSERT k = 1, s = "hi", ts = NULL. */
#define EXAMPLE "01 07 04 01000000 0000000000000000 0200000000000000"
static const ny_row_column example_columns[] = {{10, NY_I32, false, 0},
                                                {11, NY_BYTES, true, 0},
                                                {12, NY_I64, true, 0},
                                                {13, NY_I8, false, 0},
                                                {14, NY_BYTES, true, 0}};
static const ny_row_layout example_layout = {example_columns, NY_COUNT(example_columns), true};

static int set_up(void **state) {
    *state = NY_NEW(ny_arena);
    return 0;
}

static int tear_down(void **state) {
    ny_arena_free(*state);
    free(*state);
    return 0;
}

static Kudu__RowOperationsPB message_of(ny_slice rows, ny_slice indirect) {
    return (Kudu__RowOperationsPB){.rows = ny_field_bytes(rows), .indirect_data = ny_field_bytes(indirect)};
}

static ny_code decode(ny_slice rows, ny_slice indirect, ny_arena *arena, ny_batch *batch) {
    ny_status status;
    Kudu__RowOperationsPB message = message_of(rows, indirect);
    return ny_row_ops_decode(&message, &example_layout, NY_BATCH_BYTES_MAX, arena, batch, &status);
}

static void the_example_decodes_and_encodes(void **state) {
    ny_batch batch;
    ny_slice rows = from_hex(EXAMPLE, *state);
    assert_int_equal(decode(rows, ny_slice_of("hi"), *state, &batch), NY_OK);
    assert_true(batch.row_count == 1 && batch.ops[0] == NY_OP_INSERT && batch.column_count == 3);
    assert_true(ny_vector_get(&ny_batch_find(&batch, 10)->values, 0).integer == 1);
    assert_true(ny_slice_equal(ny_vector_bytes(&ny_batch_find(&batch, 11)->values, 0), ny_slice_of("hi")));
    assert_true(ny_vector_is_null(&ny_batch_find(&batch, 12)->values, 0));

    ny_row_ops ops = {0};
    ny_row_ops_put_batch(&ops, &example_layout, &batch, NULL, 1);
    assert_true(ny_slice_equal(ny_buffer_slice(&ops.rows), rows));
    assert_string_equal(ny_buffer_text(&ops.indirect), "hi");
    ny_row_ops_free(&ops);
}

static void bits_that_mean_nothing_are_ignored(void **state) {
    ny_batch batch;
    assert_int_equal(decode(from_hex("03 e1 fe 01000000", *state), (ny_slice){0}, *state, &batch), NY_OK);
    assert_true(batch.column_count == 1 && !batch.columns[0].values.has_nulls && !batch.columns[0].set);
}

static void every_truncation_and_bad_offset_is_refused(void **state) {
    ny_batch batch;
    ny_slice rows = from_hex(EXAMPLE EXAMPLE, *state);
    for (size_t size = 0; size < rows.size; size++)
        assert_int_equal(decode((ny_slice){rows.data, size}, ny_slice_of("hi"), *state, &batch),
                         size % (rows.size / 2) == 0 ? NY_OK : NY_CORRUPTION);
    static const uint64_t cells[][2] = {{0, 3},          {1, 2},          {3, 0},         {UINT64_MAX, 2},
                                        {1, UINT64_MAX}, {1ULL << 32, 1}, {0, 1ULL << 32}};
    for (size_t i = 0; i < NY_COUNT(cells); i++) {
        memcpy((uint8_t *)rows.data + rows.size - sizeof cells[i], cells[i], sizeof cells[i]);
        assert_int_equal(decode(rows, ny_slice_of("hi"), *state, &batch), NY_CORRUPTION);
    }
    for (unsigned type = 0; type <= UINT8_MAX; type++)
        assert_int_equal(decode((ny_slice){(const uint8_t[]){(uint8_t)type, 0, 0}, 3}, (ny_slice){0}, *state, &batch),
                         type != NY_OP_SKIP && ny_op_is_known(type) ? NY_OK : NY_INVALID_ARGUMENT);
}

static void a_small_message_cannot_make_a_huge_batch(void **state) {
    ny_batch batch;
    ny_slice megabyte = {memset(ny_arena_alloc(*state, NY_MIB), 0, NY_MIB), NY_MIB};
    ny_slice row = from_hex("01 02 00 0000000000000000 0000100000000000", *state);
    ny_buffer rows = {0};
    for (size_t i = 0; i < 4096; i++) ny_put_bytes(&rows, row.data, row.size); /* Wraps 32 bits exactly. */
    assert_int_equal(decode(ny_buffer_slice(&rows), megabyte, *state, &batch), NY_INVALID_ARGUMENT);
    rows.size = 0;
    for (size_t i = 0; i <= NY_BATCH_ROWS_MAX; i++) ny_put_bytes(&rows, "\x03\0\0", 3);
    assert_int_equal(decode(ny_buffer_slice(&rows), megabyte, *state, &batch), NY_INVALID_ARGUMENT);
    ny_buffer_free(&rows);
}

enum { COLUMNS_MAX = 20, ROWS_MAX = 200, ROW_WORDS = (ROWS_MAX + 63) / 64, NOISE_BYTES = 256 };

static ny_value random_value(ny_random *random, ny_physical physical, const uint8_t *noise) {
    const uint8_t *from = noise + ny_random_below(random, NOISE_BYTES / 2);
    if (physical != NY_BYTES) return ny_value_load(physical, from);
    return (ny_value){.bytes = {from, ny_random_below(random, 50)}};
}

static void fill_column(ny_random *random, ny_row_column wire, uint32_t count, const uint8_t *noise, uint64_t *set,
                        ny_batch_column *column) {
    *column = (ny_batch_column){wire.id, set, {.physical = wire.physical}};
    uint64_t unset_share = ny_random_below(random, 3), null_share = wire.nullable ? ny_random_below(random, 3) : 0;
    for (uint32_t row = 0; row < count; row++) {
        ny_bit_put(set, row, ny_random_below(random, 2) >= unset_share);
        bool is_null = ny_random_below(random, 2) < null_share;
        ny_vector_append_value(&column->values,
                               is_null ? (ny_value){.is_null = true} : random_value(random, wire.physical, noise));
    }
}

static void assert_same_cells(const ny_batch_column *sent, const ny_batch_column *got, uint32_t count) {
    for (uint32_t row = 0; row < count; row++) {
        assert_int_equal(ny_batch_sets(sent, row), got && ny_batch_sets(got, row));
        if (ny_batch_sets(sent, row))
            assert_true(ny_value_identical(sent->values.physical, ny_vector_get(&sent->values, row),
                                           ny_vector_get(&got->values, row)));
    }
}

static void random_batches_make_the_round_trip(void **state) {
    for (unsigned seed = 1; seed <= test_seeds(500); seed++) {
        ny_random random = ny_random_seeded(seed);
        uint8_t noise[NOISE_BYTES], ops[ROWS_MAX];
        for (size_t i = 0; i < NOISE_BYTES; i++) noise[i] = (uint8_t)ny_random_below(&random, 256);
        for (size_t i = 0; i < ROWS_MAX; i++) ops[i] = (uint8_t)(NY_OP_INSERT_IGNORE + ny_random_below(&random, 4));
        ny_row_column wire[COLUMNS_MAX];
        ny_batch_column columns[COLUMNS_MAX];
        uint64_t sets[COLUMNS_MAX][ROW_WORDS] = {0};
        ny_row_layout layout = {wire, 1 + (uint32_t)ny_random_below(&random, COLUMNS_MAX), false};
        ny_batch sent = {0, (uint32_t)ny_random_below(&random, ROWS_MAX), ops, layout.column_count, columns, {0}}, got;
        for (uint32_t i = 0; i < layout.column_count; i++) {
            wire[i] = (ny_row_column){100 - i, (ny_physical)(NY_I8 + ny_random_below(&random, NY_BYTES)),
                                      seed % 2 && i % 2, 0};
            layout.has_null_bitmap |= wire[i].nullable;
            fill_column(&random, wire[i], sent.row_count, noise, sets[i], &columns[i]);
        }
        ny_status status;
        ny_row_ops encoded = {0};
        ny_row_ops_put_batch(&encoded, &layout, &sent, NULL, sent.row_count);
        assert_ok(ny_row_ops_decode(ny_row_ops_message(&encoded, *state), &layout, NY_BATCH_BYTES_MAX, *state, &got,
                                    &status));
        assert_true(got.row_count == sent.row_count && memcmp(got.ops, ops, got.row_count) == 0);
        for (uint32_t i = 0; i < layout.column_count; i++) {
            assert_same_cells(&columns[i], ny_batch_find(&got, wire[i].id), sent.row_count);
            ny_vector_free(&columns[i].values);
        }
        ny_row_ops_free(&encoded);
        ny_arena_free(*state);
    }
}

static void bounds_make_the_round_trip(void **state) {
    ny_status status;
    const ny_value unset = {.is_null = true};
    const ny_value values[] = {{.integer = -2}, {.bytes = ny_slice_of("m")}, unset, unset, unset};
    ny_row_ops ops = {0};
    ny_row_ops_put_bound(&ops, &example_layout,
                         (ny_bound_row){KUDU__ROW_OPERATIONS_PB__TYPE__RANGE_LOWER_BOUND, values});
    assert_true(ny_slice_equal(ny_buffer_slice(&ops.rows),
                               from_hex("06 03 00 feffffff 0000000000000000 0100000000000000", *state)));
    ny_bound_row *rows = NULL;
    uint32_t count = 0;
    Kudu__RowOperationsPB message = *ny_row_ops_message(&ops, *state);
    assert_ok(ny_row_ops_decode_bounds(&message, &example_layout, 1, *state, &rows, &count, &status));
    assert_true(count == 1 && rows[0].type == KUDU__ROW_OPERATIONS_PB__TYPE__RANGE_LOWER_BOUND);
    for (size_t i = 0; i < NY_COUNT(values); i++)
        assert_true(ny_value_identical(example_columns[i].physical, rows[0].values[i], values[i]));
    assert_int_equal(ny_row_ops_decode_bounds(&message, &example_layout, 0, *state, &rows, &count, &status),
                     NY_INVALID_ARGUMENT);
    message = message_of(from_hex(EXAMPLE, *state), ny_slice_of("hi")); /* It sets a NULL. */
    assert_int_equal(ny_row_ops_decode_bounds(&message, &example_layout, 1, *state, &rows, &count, &status),
                     NY_INVALID_ARGUMENT);
    ny_row_ops_free(&ops);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_example_decodes_and_encodes),
        TEST(bits_that_mean_nothing_are_ignored),
        TEST(every_truncation_and_bad_offset_is_refused),
        TEST(a_small_message_cannot_make_a_huge_batch),
        TEST(random_batches_make_the_round_trip),
        TEST(bounds_make_the_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
