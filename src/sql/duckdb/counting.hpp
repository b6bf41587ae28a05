#pragma once

#include "sql/duckdb/adapter.hpp"

namespace nyala {

/* DuckDB has a scan under count(*) give the columns that its filters test. After this it gives none. */
void CountWithoutColumns(DBConfig &config);

} // namespace nyala
