/* The peer: DuckDB with its own tables in a file and its default settings. None of Nyala's code is in its path. */
#include <stdio.h>
#include <stdlib.h>

#include "duckdb.h"
#include "duckdb_static_extension.h"
#include "serve.h"

int32_t duckdb_extension_core_functions_describe(duckdb_extension_descriptor *descriptor);
int32_t duckdb_extension_parquet_describe(duckdb_extension_descriptor *descriptor);
int32_t duckdb_extension_tpch_describe(duckdb_extension_descriptor *descriptor);

static json_t *rows_as_text(duckdb_result *result) {
    json_t *rows = json_array();
    for (idx_t row = 0; row < duckdb_row_count(result); row++) {
        json_t *cells = json_array();
        for (idx_t column = 0; column < duckdb_column_count(result); column++) {
            char *text = duckdb_value_varchar(result, column, row);
            json_array_append_new(cells, text ? json_string(text) : json_null());
            duckdb_free(text);
        }
        json_array_append_new(rows, cells);
    }
    return rows;
}

static json_t *run_statement(void *connection, const char *sql) {
    duckdb_result result;
    double start = bench_seconds();
    duckdb_state state = duckdb_query(connection, sql, &result); /* Returns with every row in memory. */
    double seconds = bench_seconds() - start;
    json_t *reply =
        state == DuckDBSuccess ? bench_rows(seconds, rows_as_text(&result)) : bench_error(duckdb_result_error(&result));
    duckdb_destroy_result(&result);
    return reply;
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 3) {
        (void)fputs("usage: bench_duckdb DATABASE_FILE [SOCKET]\n", stderr);
        return EXIT_FAILURE;
    }
    duckdb_register_static_extension(duckdb_extension_core_functions_describe);
    duckdb_register_static_extension(duckdb_extension_parquet_describe);
    duckdb_register_static_extension(duckdb_extension_tpch_describe);
    duckdb_database database = NULL;
    duckdb_connection connection = NULL, second = NULL;
    char *error = NULL;
    if (duckdb_open_ext(argv[1], &database, NULL, &error) != DuckDBSuccess ||
        duckdb_connect(database, &connection) != DuckDBSuccess || duckdb_connect(database, &second) != DuckDBSuccess) {
        (void)fprintf(stderr, "bench_duckdb: %s\n", error ? error : "cannot connect");
        return EXIT_FAILURE;
    }
    bench_serve(run_statement, connection, argv[2], second);
    duckdb_disconnect(&second);
    duckdb_disconnect(&connection);
    duckdb_close(&database);
    return EXIT_SUCCESS;
}
