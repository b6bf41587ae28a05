/* The block Bloom filters that query engines send with a scan, in Kudu's layout and with its hash. */
#pragma once

#include "column/vector.h"

enum { NY_BLOOM_BUCKET_BYTES = 32 };

typedef struct {
    uint32_t column_id;
    uint32_t seed;
    ny_slice buckets; /* Borrowed, at any alignment. Their number is a power of two. */
} ny_bloom;

/* Keeps those of `rows` whose cell may be in the filter, in order, and returns how many. NULL is in no filter. */
uint32_t ny_bloom_select(const ny_bloom *bloom, const ny_vector *cells, uint16_t *rows, uint32_t count);
