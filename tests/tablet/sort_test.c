/* Keys are compared and sorted a word at a time, which must agree with their bytes at every length. */
#include "tablet/sort.h"

#include "base/random.h"
#include "testing.h"

enum { KEY_COUNT = 200, KEY_BYTES_MAX = 20 };

/* Most of their bytes are alike, so they first differ at any depth. */
static ny_vector similar_keys(ny_random *random) {
    ny_vector keys = {.physical = NY_BYTES};
    uint32_t shared = ny_random_below(random, KEY_BYTES_MAX), shortest = ny_random_below(random, KEY_BYTES_MAX);
    for (uint32_t row = 0; row < KEY_COUNT; row++) {
        uint8_t bytes[KEY_BYTES_MAX] = {0};
        for (size_t at = shared; at < sizeof bytes; at++)
            if (ny_random_below(random, 4) == 0) bytes[at] = (uint8_t)ny_random_below(random, 256);
        size_t size = shortest + ny_random_below(random, KEY_BYTES_MAX + 1 - shortest);
        ny_vector_append_value(&keys, (ny_value){.bytes = {bytes, size}});
    }
    return keys;
}

static int sign(int order) {
    return (order > 0) - (order < 0);
}

static void keys_are_ordered_by_their_bytes(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= 2000; seed++) {
        ny_random random = ny_random_seeded(seed);
        ny_vector keys = similar_keys(&random);
        uint32_t rows[KEY_COUNT];
        for (uint32_t row = 0; row < KEY_COUNT; row++) rows[row] = row;
        ny_sort_by_key(&keys, rows, KEY_COUNT);
        for (uint32_t i = 1; i < KEY_COUNT; i++) {
            ny_slice key = ny_vector_bytes(&keys, rows[i]), before = ny_vector_bytes(&keys, rows[i - 1]);
            int order = ny_slice_compare(before, key);
            if (order > 0 || (order == 0 && rows[i - 1] >= rows[i])) fail_msg("seed %u: out of order at %u", seed, i);
            ny_slice any = ny_vector_bytes(&keys, i);
            if (sign(ny_key_compare(before, key)) != sign(order) ||
                sign(ny_key_compare(any, key)) != sign(ny_slice_compare(any, key)))
                fail_msg("seed %u: wrong comparison at %u", seed, i);
        }
        ny_vector_free(&keys);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(keys_are_ordered_by_their_bytes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
