/* What the cache borrows from the shares of others. */
#include "node/memory.h"

#include "node/inspect.h"
#include "os/simulated.h"
#include "testing.h"

static void the_cache_and_the_scanners_never_have_more_than_their_two_shares(void **state) {
    (void)state;
    for (size_t limit = NY_MEMORY_LIMIT_MIN; limit < NY_MIB << 20; limit *= 3) {
        ny_memory_plan plan = ny_memory_plan_for(limit, 4);
        size_t share = plan.query_bytes / 2;
        assert_true(ny_memory_cache_bytes(&plan, 0) > plan.cache_bytes + share / 8 * 7);
        for (size_t used = 0; used <= share; used += share / 101)
            assert_in_range(ny_memory_cache_bytes(&plan, used), plan.cache_bytes, plan.cache_bytes + share - used);
        assert_int_equal(ny_memory_cache_bytes(&plan, 3 * share), plan.cache_bytes);
    }
}

static size_t cache_limit(ny_node *node) {
    ny_node_details details = ny_node_inspect(node);
    for (size_t i = 0; i < NY_MEMORY_USE_COUNT; i++)
        if (strcmp(details.memory[i].name, "Page cache") == 0) return details.memory[i].limit_bytes;
    return 0;
}

static void queries_take_their_share_back(void **state) {
    (void)state;
    ny_status status;
    ny_os *os = ny_sim_create(1);
    ny_node *node;
    assert_ok(ny_node_open(os, "/db", true, 128 * NY_MIB, &node, &status));
    ny_memory_plan plan = ny_memory_plan_for(128 * NY_MIB, ny_os_core_count(os));
    assert_int_equal(cache_limit(node), ny_memory_cache_bytes(&plan, 0));
    assert_int_equal(ny_node_claim_query_memory(node), plan.query_bytes);
    assert_int_equal(cache_limit(node), plan.cache_bytes);
    ny_node_close(node);
    ny_sim_free(os);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cache_and_the_scanners_never_have_more_than_their_two_shares),
        cmocka_unit_test(queries_take_their_share_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
