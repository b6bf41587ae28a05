#include "column/key.h"

#include "column/murmur.h"
#include "column/samples.h"

enum { COLUMNS_MAX = 4 };

static void encode_row(ny_buffer *key, const ny_physical *physicals, const ny_value *values, uint32_t count) {
    key->size = 0;
    for (uint32_t i = 0; i < count; i++) ny_key_append_value(key, physicals[i], values[i], i + 1 == count);
}

static void assert_decodes_to(ny_slice key, const ny_physical *physicals, const ny_value *values, uint32_t count) {
    ny_arena arena = {0};
    ny_reader reader = {.rest = key};
    for (uint32_t i = 0; i < count; i++)
        assert_true(ny_value_identical(physicals[i], ny_key_read_value(&reader, physicals[i], i + 1 == count, &arena),
                                       values[i]));
    assert_true(!reader.failed && reader.rest.size == 0);
    ny_arena_free(&arena);
}

/* The wanted bytes were observed with Kudu 1.18.1. */
static void keys_are_encoded_as_in_kudu(void **state) {
    (void)state;
    const struct {
        uint32_t count;
        ny_physical physicals[3];
        ny_value values[3];
        const char *hex;
    } cases[] = {
        {1, {NY_I8}, {INTEGER(-1)}, "7f"},
        {1, {NY_I16}, {INTEGER(258)}, "8102"},
        {1, {NY_I32}, {INTEGER(INT32_MIN)}, "00000000"},
        {1, {NY_I64}, {INTEGER(1)}, "8000000000000001"},
        {1, {NY_I32}, {INTEGER(1)}, "80000001"},
        {1, {NY_I64}, {INTEGER(1000000)}, "80000000000f4240"},
        {1, {NY_I32}, {INTEGER(-150)}, "7fffff6a"},
        {1, {NY_I64}, {INTEGER(-150)}, "7fffffffffffff6a"},
        {1, {NY_I128}, {INTEGER(-150)}, "7fffffffffffffffffffffffffffff6a"},
        {3, {NY_I32, NY_BYTES, NY_BYTES}, {INTEGER(1), STRING(""), STRING("")}, "80000001 0000"},
        {3,
         {NY_I32, NY_BYTES, NY_BYTES},
         {INTEGER(-1), STRING("a\0b"), STRING("c\0d")},
         "7fffffff 610001620000 630064"},
        {3, {NY_I32, NY_BYTES, NY_BYTES}, {INTEGER(2), STRING("host"), STRING("cpu")}, "80000002 686f73740000 637075"},
    };
    ny_buffer key = {0};
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        encode_row(&key, cases[i].physicals, cases[i].values, cases[i].count);
        assert_hex(ny_buffer_slice(&key), cases[i].hex);
        assert_decodes_to(ny_buffer_slice(&key), cases[i].physicals, cases[i].values, cases[i].count);
    }
    ny_buffer_free(&key);
}

static void hashes_are_as_in_kudu(void **state) {
    (void)state;
    assert_int_equal(ny_murmur_hash(STRING("").bytes, 0), 0);
    assert_int_equal(ny_murmur_hash(STRING("hello").bytes, 0), 0x1e68d17c457bf117U);
    assert_int_equal(ny_murmur_hash(STRING("\x80\0\0\1").bytes, 0), 0xa70e96ba7bcb2725U);
    assert_int_equal(ny_murmur_hash(STRING("host\0\0cpu").bytes, 42), 0xc83e0e5735421988U);
}

static void malformed_keys_fail_the_reader(void **state) {
    (void)state;
    const ny_value keys[] = {STRING(""), STRING("ab"), STRING("a\0"), STRING("a\0\2\0\0")};
    ny_arena arena = {0};
    for (size_t i = 0; i < NY_COUNT(keys); i++) {
        ny_reader as_string = {.rest = keys[i].bytes}, as_integer = as_string;
        ny_key_read_value(&as_string, NY_BYTES, false, &arena);
        ny_key_read_value(&as_integer, NY_I64, false, &arena);
        assert_true(as_string.failed && as_integer.failed);
    }
    ny_arena_free(&arena);
}

static int sign(int number) {
    return (number > 0) - (number < 0);
}

static void check_keys(const ny_vector *keys, const ny_vector *const *columns, const ny_physical *physicals,
                       uint32_t count) {
    ny_buffer key = {0};
    assert_int_equal(keys->count, columns[0]->count);
    for (uint32_t row = 0; row < keys->count; row++) {
        uint32_t other = row / 2;
        ny_value values[COLUMNS_MAX];
        int order = 0;
        for (uint32_t i = 0; i < count; i++) {
            values[i] = ny_vector_get(columns[i], row);
            if (order == 0) order = ny_value_compare(physicals[i], values[i], ny_vector_get(columns[i], other));
        }
        encode_row(&key, physicals, values, count);
        assert_true(ny_slice_equal(ny_vector_bytes(keys, row), ny_buffer_slice(&key)));
        assert_decodes_to(ny_buffer_slice(&key), physicals, values, count);
        assert_int_equal(sign(ny_slice_compare(ny_vector_bytes(keys, row), ny_vector_bytes(keys, other))), sign(order));
    }
    ny_buffer_free(&key);
}

static void columns_encode_like_rows_and_keep_their_order(void **state) {
    (void)state;
    static const uint8_t text[] = "a text without zero bytes, and long enough for every way to copy it";
    ny_vector keys = {.physical = NY_BYTES};
    for (unsigned seed = 1; seed <= test_seeds(1000); seed++) {
        ny_random random = ny_random_seeded(seed);
        uint32_t count = 1 + ny_random_below(&random, COLUMNS_MAX), rows = ny_random_below(&random, 100);
        ny_physical physicals[COLUMNS_MAX];
        ny_vector owners[COLUMNS_MAX], views[COLUMNS_MAX];
        const ny_vector *columns[COLUMNS_MAX];
        for (uint32_t i = 0; i < count; i++) {
            physicals[i] = sample_key_physical(&random);
            owners[i] = (ny_vector){.physical = physicals[i]};
            bool takes_text = physicals[i] == NY_BYTES && ny_random_below(&random, 2);
            for (uint32_t row = 0; row < rows + 3; row++) {
                ny_value piece = {.bytes = {text, ny_random_below(&random, sizeof text)}};
                ny_vector_append_value(&owners[i], takes_text ? piece : sample_value(&random, physicals[i]));
            }
            views[i] = ny_vector_view(&owners[i], 3, rows);
            columns[i] = &views[i];
        }
        ny_keys_encode(columns, count, &keys);
        check_keys(&keys, columns, physicals, count);
        for (uint32_t i = 0; i < count; i++) ny_vector_free(&owners[i]);
    }
    ny_vector_free(&keys);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_encoded_as_in_kudu),
        cmocka_unit_test(hashes_are_as_in_kudu),
        cmocka_unit_test(malformed_keys_fail_the_reader),
        cmocka_unit_test(columns_encode_like_rows_and_keep_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
