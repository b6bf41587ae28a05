/* A query's rows as text, or written to a table. */
#pragma once

#include "sql/duckdb/engine.h"

/* Replaces the contents of `text`: a line for each row, with | between cells. */
NY_MUST_USE ny_code query_text(ny_engine *engine, const char *sql, ny_timestamp snapshot, ny_fetch_form form,
                               ny_buffer *text, ny_status *status);
/* Applies `op` to each row, matching columns by name. A row error is a failure. */
NY_MUST_USE ny_code query_write(ny_engine *engine, const char *sql, ny_client *client, const char *table, ny_op op,
                                ny_status *status);
/* Makes a table of the query's columns, which `spec` leaves out, and inserts its rows. */
NY_MUST_USE ny_code query_create_table(ny_engine *engine, const char *sql, ny_client *client, ny_table_spec spec,
                                       ny_status *status);
