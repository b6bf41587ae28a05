/* TPC-H's 22 queries must give the same rows from Nyala's tables as from DuckDB's own, in the database `duck`. */
#include <float.h>
#include <math.h>

#include "duckdb_static_extension.h"
#include "sql/engine_fixture.h"

int32_t duckdb_extension_tpch_describe(duckdb_extension_descriptor *descriptor);

static const struct {
    const char *name, *key;
} TABLES[] = {
    {"region", "r_regionkey"}, {"nation", "n_nationkey"},
    {"supplier", "s_suppkey"}, {"customer", "c_custkey"},
    {"part", "p_partkey"},     {"partsupp", "ps_partkey, ps_suppkey"},
    {"orders", "o_orderkey"},  {"lineitem", "l_orderkey, l_linenumber"},
};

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

static void compare_queries(engine_fixture *fixture) {
    for (int number = 1; number <= 22; number++) {
        char *sql = ny_strdup(engine_run(fixture, "SELECT query FROM tpch_queries() WHERE query_nr = %d", number));
        engine_run(fixture, "USE duck");
        char *wanted = ny_strdup(engine_run(fixture, "%s", sql));
        if (!*wanted) fail_msg("query %d finds nothing at this scale, and so shows nothing", number);
        ny_engine_use_database(fixture->engine, NY_DEFAULT_DATABASE);
        assert_non_null(strstr(engine_run(fixture, "SELECT current_database()"), "nyala"));
        const char *got = engine_run(fixture, "%s", sql);
        if (!same_cells(got, wanted)) fail_msg("query %d gave\n%.400s\ninstead of\n%.400s", number, got, wanted);
        free(sql);
        free(wanted);
    }
}

static void make_tables(engine_fixture *fixture) {
    engine_run(fixture, "ATTACH ':memory:' AS duck");
    engine_run(fixture, "CALL dbgen(sf = 0.03, catalog = 'duck', schema = 'main')"); /* lineitem gets two threads. */
    for (size_t i = 0; i < NY_COUNT(TABLES); i++) {
        ny_status status;
        char *sql = ny_format("SELECT %s, * EXCLUDE (%s) FROM duck.%s", TABLES[i].key, TABLES[i].key, TABLES[i].name);
        ny_table_spec spec = {TABLES[i].name, .key_count = strchr(TABLES[i].key, ',') ? 2 : 1};
        assert_ok(query_create_table(fixture->engine, sql, fixture->client, spec, &status));
        free(sql);
    }
}

static void change_rows(engine_fixture *fixture) {
    ny_status status;
    engine_run(fixture, "UPDATE duck.lineitem SET l_discount = 0.06, l_shipdate = l_shipdate - 400, "
                        "l_shipmode = 'MAIL' WHERE l_partkey %% 10 = 0");
    assert_ok(query_write(fixture->engine,
                          "SELECT l_orderkey, l_linenumber, l_discount, l_shipdate, l_shipmode FROM duck.lineitem "
                          "WHERE l_partkey % 10 = 0",
                          fixture->client, "lineitem", NY_OP_UPDATE, &status));
    assert_ok(query_write(fixture->engine, "SELECT o_orderkey FROM duck.orders WHERE o_custkey % 7 = 0",
                          fixture->client, "orders", NY_OP_DELETE, &status));
    engine_run(fixture, "DELETE FROM duck.orders WHERE o_custkey %% 7 = 0");
}

static void all_queries_agree_with_duckdb(void **state) {
    engine_fixture *fixture = *state;
    make_tables(fixture);
    compare_queries(fixture);
    for (size_t i = 0; i < NY_COUNT(TABLES); i++) engine_flush(fixture, TABLES[i].name, true);
    compare_queries(fixture);
    change_rows(fixture);
    compare_queries(fixture);
}

int main(void) {
    duckdb_register_static_extension(duckdb_extension_tpch_describe);
    const struct CMUnitTest tests[] = {engine_test(all_queries_agree_with_duckdb)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
