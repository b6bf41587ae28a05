#include "base/random.h"
#include "cluster/id_map.h"
#include "testing.h"

static void a_map_agrees_with_a_list_of_flags(void **state) {
    (void)state;
    enum { ID_COUNT = 60 };
    for (unsigned seed = 1; seed <= test_seeds(50); seed++) {
        ny_random random = ny_random_seeded(seed);
        ny_id ids[ID_COUNT];
        bool is_in[ID_COUNT] = {false};
        for (size_t i = 0; i < ID_COUNT; i++)
            ids[i] = ny_id_from_bytes((uint8_t[NY_ID_BYTES]){(uint8_t)i, (uint8_t)seed});
        ny_id_map map = {0};
        for (int step = 0; step < 500; step++) {
            size_t at = ny_random_below(&random, ID_COUNT), count = 0;
            if (is_in[at]) ny_id_map_remove(&map, &ids[at]);
            else ny_id_map_add(&map, &ids[at]);
            is_in[at] = !is_in[at];
            for (size_t i = 0; i < ID_COUNT; i++) {
                if (ny_id_map_find(&map, &ids[i]) != (is_in[i] ? &ids[i] : NULL))
                    fail_msg("seed %u, step %d", seed, step);
                count += is_in[i];
            }
            assert_int_equal(map.count, count);
        }
        ny_id_map_free(&map);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_map_agrees_with_a_list_of_flags)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
