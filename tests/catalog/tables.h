/* Short ways to write table requests. */
#pragma once

#include "catalog/definition.h"
#include "column/samples.h"

#define NAMES(...)                                                                                                     \
    (const char *const[]) {                                                                                            \
        __VA_ARGS__                                                                                                    \
    }
#define HASH(buckets, seed, ...) ((ny_hash_spec){NAMES(__VA_ARGS__), NY_COUNT((NAMES(__VA_ARGS__))), buckets, seed})
#define INCLUSIVE(...) ((ny_range_bound){NY_INCLUSIVE, (const ny_value[]){__VA_ARGS__}})
#define EXCLUSIVE(...) ((ny_range_bound){NY_EXCLUSIVE, (const ny_value[]){__VA_ARGS__}})
#define BETWEEN(start, stop) ((ny_range_spec){.lower = INCLUSIVE(INTEGER(start)), .upper = EXCLUSIVE(INTEGER(stop))})

ny_id_source counting_ids(void);
/* The key (a INT, b STRING, c STRING) and a nullable v BIGINT. */
ny_table_spec abc_spec(const char *const *range_columns, uint32_t range_column_count);
const ny_table *make_table(const ny_table_spec *spec);
const ny_table *make_table_with_everything(void);
void assert_ranges(const ny_table *table, const char *wanted); /* As text, joined by "; ". */
