/* TPC-H's data and queries, from DuckDB's generator, which only tests and benchmarks link. */
#pragma once

#include "sql/duckdb/engine.h"

enum { TPCH_QUERY_COUNT = 22, TPCH_TABLE_COUNT = 8 };

typedef struct {
    const char *name;
    const char *key; /* Column names, with commas between. */
    uint32_t key_count;
} tpch_table;
extern const tpch_table TPCH_TABLES[TPCH_TABLE_COUNT];

/* Opens an engine whose unqualified names are DuckDB's own tables in `path`, a file or ":memory:". */
NY_MUST_USE ny_code tpch_open_duckdb(const char *path, ny_engine **out, ny_status *status);
NY_MUST_USE ny_code tpch_generate(ny_engine *duckdb, double scale, ny_status *status);
/* Makes Nyala's tables, with the rows of DuckDB's. */
NY_MUST_USE ny_code tpch_copy(ny_engine *duckdb, ny_client *client, ny_status *status);
/* Replaces the contents of `sql` by query 1 to 22. */
NY_MUST_USE ny_code tpch_query(ny_engine *duckdb, int number, ny_buffer *sql, ny_status *status);
