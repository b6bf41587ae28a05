/* A stream's index and pages as they lie in the cache: each one allocation, parsed and checked once. */
#pragma once

#include "encoding/block.h"
#include "segment/cache_entry.h"
#include "segment/format.h"
#include "segment/segment.h"

/* Where a block is. */
typedef struct {
    uint32_t page : 26, block_in_page : 6;
} ny_block_place;

typedef struct {
    ny_stream_info info;
    uint32_t page_count, block_count;
    const ny_block_place *places;
    ny_cache_entry *page_entries; /* Each holds an array of ny_block. */
    const ny_page_record *pages;
    const uint8_t *zones;
    const uint32_t *text_bytes;
    ny_codebook codebook;
    size_t memory_bytes;
} ny_stream;

/* For both, the caller frees *out, and errors name the file and the place. */
NY_MUST_USE ny_code ny_stream_load(ny_segment *segment, const ny_part *part, ny_stream **out, ny_status *status);
NY_MUST_USE ny_code ny_page_load(ny_segment *segment, const ny_stream *stream, uint32_t page, ny_block **out,
                                 size_t *memory_bytes, ny_status *status);

static inline uint32_t ny_stream_block_rows(const ny_stream *stream, uint32_t block) {
    return NY_MIN(stream->info.row_count - block * NY_BLOCK_ROWS, NY_BLOCK_ROWS);
}
static inline ny_zone ny_stream_zone(const ny_stream *stream, uint32_t block) {
    return ny_zone_get(stream->info.physical, stream->zones + block * ny_zone_record_bytes(stream->info.physical));
}
