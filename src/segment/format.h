/* The records that the writer and the reader share. docs/formats/segment.md describes the file. */
#pragma once

#include "column/predicate.h"
#include "column/vector.h"

#define NY_SEGMENT_MAGIC "NYSG"
enum {
    NY_SEGMENT_VERSION = 1,
    NY_PART_BITS = 20, /* A file has fewer parts than these can count. */
    NY_PAGE_BLOCKS_MAX = 64,
};

/* The structs are written as they lie in memory, and have no padding. */
typedef struct {
    uint64_t offset, size_bytes, checksum; /* The offset seeds the checksum. */
} ny_extent;

typedef enum { NY_PART_STREAM = 1, NY_PART_BLOB } ny_part_kind;
/* The footer lists these in order of kind, then id. A stream's extent is its index. */
typedef struct {
    uint64_t kind, id;
    ny_extent extent;
} ny_part;

/* An index is this header, the pages, the zones, the text bytes of each block of strings, and the codebook. */
typedef struct {
    uint32_t physical, row_count, page_count, distinct_estimate, longest_cell, unused;
} ny_index_header;

typedef struct {
    ny_extent extent;
    uint32_t first_block, block_count;
} ny_page_record;

int ny_part_compare(const void *left, const void *right);

static inline uint32_t ny_block_count(uint32_t row_count) {
    return row_count / NY_BLOCK_ROWS + (row_count % NY_BLOCK_ROWS != 0);
}

/* A zone's record has a fixed size, for which strings are cut. Any bytes make a safe one. */
size_t ny_zone_record_bytes(ny_physical physical);
void ny_zone_put(ny_physical physical, const ny_zone *zone, ny_buffer *out);
ny_zone ny_zone_get(ny_physical physical, const uint8_t *record); /* Borrows from the record. */
/* As ny_predicate_judge on the zone of records[block], and quicker for the usual kinds. */
ny_verdict ny_zone_judge(ny_physical physical, const uint8_t *records, uint32_t block, const ny_predicate *predicate);
