/* A Parquet file, read through the query engine with the interface of a text file. Its lines are its rows. */
#pragma once

#include "sql/duckdb/engine.h"
#include "sql/text/text.h"

typedef struct ny_parquet ny_parquet;

void ny_parquet_put_path(ny_buffer *sql, const char *path); /* As the literal that names just that file. */

/* With `round`, numbers and times are rounded to the types that they are bound to. */
NY_MUST_USE ny_code ny_parquet_open(ny_engine *engine, const char *path, bool round, ny_parquet **out,
                                    ny_status *status);
void ny_parquet_close(ny_parquet *parquet); /* Accepts NULL. */

uint64_t ny_parquet_row_count(const ny_parquet *parquet);
uint32_t ny_parquet_column_count(const ny_parquet *parquet);
const char *ny_parquet_name(const ny_parquet *parquet, uint32_t column);
ny_type ny_parquet_type(const ny_parquet *parquet, uint32_t column); /* The closest of Nyala's. */
/* A sentence on how the column was last bound, if that may surprise; else NULL. */
const char *ny_parquet_note(const ny_parquet *parquet, uint32_t column);

void ny_parquet_rewind(ny_parquet *parquet); /* Also unbinds all columns and lets go of the engine. */
NY_MUST_USE ny_code ny_parquet_bind(ny_parquet *parquet, uint32_t column, ny_type type, ny_status *status);
/* A value that its bound type would alter rejects its row. */
NY_MUST_USE ny_code ny_parquet_read(ny_parquet *parquet, ny_text_rows *out, ny_status *status);
