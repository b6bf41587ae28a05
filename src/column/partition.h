/* How a table's rows are split into tablets, with Kudu's partition keys. Plain descriptions: the holder owns the
 * memory. */
#pragma once

#include "column/batch.h"
#include "column/predicate.h"

typedef struct {
    const uint32_t *column_ids;
    uint32_t column_count;
    uint32_t bucket_count, seed;
} ny_hash_dimension;

typedef struct {
    const ny_hash_dimension *dimensions;
    uint32_t dimension_count;
} ny_hash_schema;

/* Its tablets are the combinations of its buckets, the last dimension counting fastest. */
typedef struct {
    ny_slice start, stop; /* Encoded range keys, inclusive and exclusive. Empty is unbounded. */
    ny_hash_schema hash;  /* The table's, or its own. */
    uint32_t first_tablet;
} ny_range;

typedef struct {
    ny_hash_schema hash;
    const uint32_t *range_column_ids;
    uint32_t range_column_count;
    const ny_range *ranges; /* Ascending and disjoint. Without range columns there is one, unbounded. */
    uint32_t range_count;
    uint32_t tablet_count;
} ny_partitioning;

/* The product of its bucket counts; UINT32_MAX if that is larger. */
uint32_t ny_hash_schema_tablet_count(ny_hash_schema hash);
bool ny_hash_schema_equal(ny_hash_schema a, ny_hash_schema b);

/* Kudu's partition keys of a tablet, inclusive and exclusive, replacing the buffers' contents. Empty is unbounded. */
void ny_partitioning_tablet_bounds(const ny_partitioning *partitioning, uint32_t tablet, ny_buffer *start,
                                   ny_buffer *stop);
/* The number of the first range that ends after a range key, or range_count. */
uint32_t ny_partitioning_seek(const ny_partitioning *partitioning, ny_slice range_key);

#define NY_NO_TABLET UINT32_MAX
/* Writes each row's tablet number, or NY_NO_TABLET when no range covers it or the batch lacks a partition column. */
void ny_partitioning_route(const ny_partitioning *partitioning, const ny_batch *batch, uint32_t *tablets);
/* Writes for each tablet whether it can hold a matching row. */
void ny_partitioning_prune(const ny_partitioning *partitioning, const ny_schema *schema,
                           const ny_conjunction *conjunction, bool *may_match);
