/* Seeded SQL over tables that have an `id` and a column of every type, full of awkward values. */
#pragma once

#include "base/bytes.h"
#include "base/random.h"

/* Appends a query for rows with ids from `first` to before `end`. */
void random_sql_rows(ny_buffer *sql, ny_random *random, uint32_t first, uint32_t end);
const char *random_sql_column(ny_random *random); /* Any but `id`. */
/* Appends a query whose rows, in whatever order, depend only on the tables' rows. Ids lie below `id_end`. */
void random_sql_query(ny_buffer *sql, ny_random *random, const char *const *tables, uint32_t table_count,
                      uint32_t id_end);
