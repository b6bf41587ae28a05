#include "sql/tpch.h"

#include "duckdb_static_extension.h"
#include "sql/query_rows.h"

int32_t duckdb_extension_tpch_describe(duckdb_extension_descriptor *descriptor);

const tpch_table TPCH_TABLES[TPCH_TABLE_COUNT] = {
    {"region", "r_regionkey", 1}, {"nation", "n_nationkey", 1},
    {"supplier", "s_suppkey", 1}, {"customer", "c_custkey", 1},
    {"part", "p_partkey", 1},     {"partsupp", "ps_partkey,ps_suppkey", 2},
    {"orders", "o_orderkey", 1},  {"lineitem", "l_orderkey,l_linenumber", 2},
};

ny_code tpch_open_duckdb(const char *path, ny_engine **out, ny_status *status) {
    duckdb_register_static_extension(duckdb_extension_tpch_describe);
    *out = ny_engine_open(NULL);
    ny_buffer attach = {0};
    ny_put_text(&attach, "ATTACH ");
    ny_sql_put_string(&attach, ny_slice_of(path));
    ny_put_text(&attach, " AS duck");
    ny_code code = ny_engine_execute(*out, ny_buffer_text(&attach), 0, status);
    if (code == NY_OK) code = ny_engine_execute(*out, "USE duck", 0, status);
    ny_buffer_free(&attach);
    if (code == NY_OK) return NY_OK;
    ny_engine_close(*out);
    *out = NULL;
    return code;
}

ny_code tpch_generate(ny_engine *duckdb, double scale, ny_status *status) {
    char *sql = ny_format("CALL dbgen(sf = %g)", scale);
    ny_code code = ny_engine_execute(duckdb, sql, 0, status);
    free(sql);
    return code;
}

ny_code tpch_copy(ny_engine *duckdb, ny_client *client, ny_status *status) {
    ny_code code = NY_OK;
    for (const tpch_table *table = TPCH_TABLES; code == NY_OK && table < TPCH_TABLES + TPCH_TABLE_COUNT; table++) {
        char *sql = ny_format("SELECT %s, * EXCLUDE (%s) FROM %s", table->key, table->key, table->name);
        code = query_create_table(duckdb, sql, client, (ny_table_spec){table->name, .key_count = table->key_count},
                                  status);
        free(sql);
    }
    return code;
}

ny_code tpch_query(ny_engine *duckdb, int number, ny_buffer *sql, ny_status *status) {
    char *lookup = ny_format("SELECT query FROM tpch_queries() WHERE query_nr = %d", number);
    ny_code code = query_text(duckdb, lookup, 0, NY_FETCH_TEXT, sql, status);
    free(lookup);
    return code;
}
