#include <float.h>
#include <math.h>

#include "sql/engine_fixture.h"
#include "sql/tpch.h"

/* Averages may differ in their last bit, since statistics decide how DuckDB computes them. */
static bool same_cells(const char *a, const char *b) {
    while (*a && *b) {
        size_t a_size = strcspn(a, "|\n"), b_size = strcspn(b, "|\n");
        if (a_size != b_size || memcmp(a, b, a_size) != 0) {
            char *a_end, *b_end;
            double x = strtod(a, &a_end), y = strtod(b, &b_end);
            if (a_end != a + a_size || b_end != b + b_size || fabs(x - y) > fabs(x) * 2 * DBL_EPSILON) return false;
        }
        a += a_size + 1;
        b += b_size + 1;
    }
    return *a == *b;
}

static void compare_queries(engine_fixture *fixture, ny_engine *duckdb) {
    ny_status status;
    ny_buffer sql = {0}, wanted = {0};
    for (int number = 1; number <= TPCH_QUERY_COUNT; number++) {
        assert_ok(tpch_query(duckdb, number, &sql, &status));
        assert_ok(query_text(duckdb, ny_buffer_text(&sql), 0, NY_FETCH_TEXT, &wanted, &status));
        if (wanted.size == 0) fail_msg("query %d finds nothing at this scale, and so shows nothing", number);
        const char *got = engine_run(fixture, "%s", ny_buffer_text(&sql));
        if (!same_cells(got, ny_buffer_text(&wanted)))
            fail_msg("query %d gave\n%.400s\ninstead of\n%.400s", number, got, ny_buffer_text(&wanted));
    }
    ny_buffer_free(&sql);
    ny_buffer_free(&wanted);
}

static void all_queries_agree_with_duckdb(void **state) {
    engine_fixture *fixture = *state;
    ny_status status;
    ny_engine *duckdb = NULL;
    assert_ok(tpch_open_duckdb(":memory:", &duckdb, &status));
    assert_ok(tpch_generate(duckdb, 0.03, &status)); /* Enough for lineitem to be read by two threads. */
    assert_ok(tpch_copy(duckdb, fixture->client, &status));
    compare_queries(fixture, duckdb);
    for (int i = 0; i < TPCH_TABLE_COUNT; i++) engine_flush(fixture, TPCH_TABLES[i].name, true);
    compare_queries(fixture, duckdb);

    assert_ok(ny_engine_execute(duckdb,
                                "UPDATE lineitem SET l_discount = 0.06, l_shipdate = l_shipdate - 400, "
                                "l_shipmode = 'MAIL' WHERE l_partkey % 10 = 0",
                                0, &status));
    assert_ok(query_write(duckdb,
                          "SELECT l_orderkey, l_linenumber, l_discount, l_shipdate, l_shipmode FROM lineitem "
                          "WHERE l_partkey % 10 = 0",
                          fixture->client, "lineitem", NY_OP_UPDATE, &status));
    assert_ok(query_write(duckdb, "SELECT o_orderkey FROM orders WHERE o_custkey % 7 = 0", fixture->client, "orders",
                          NY_OP_DELETE, &status));
    assert_ok(ny_engine_execute(duckdb, "DELETE FROM orders WHERE o_custkey % 7 = 0", 0, &status));
    compare_queries(fixture, duckdb);
    ny_engine_close(duckdb);
}

int main(void) {
    const struct CMUnitTest tests[] = {engine_test(all_queries_agree_with_duckdb)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
