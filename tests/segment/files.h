/* Segment files on a simulated machine. The helpers abort on a failure, so that fuzz targets can use them too. */
#pragma once

#include "encoding/samples.h"
#include "segment/segment.h"

typedef struct {
    ny_os *os;
    ny_cache *cache;
} machine;

machine machine_create(size_t cache_bytes);
void machine_free(machine *host);

/* Stream i gets id i. `blob`, if it has data, gets id 0. */
ny_segment_identity write_segment(machine *host, const char *path, const ny_vector *streams, size_t stream_count,
                                  ny_stream_hints hints, ny_slice blob);
void write_bytes(machine *host, const char *path, ny_slice bytes);
ny_buffer read_bytes(machine *host, const char *path);
ny_cursor *open_cursor(ny_segment *segment, uint64_t id);
void expect_block(ny_cursor *cursor, uint32_t block, const ny_vector *values);

static inline uint32_t rows_in_block(const ny_vector *values, uint32_t block) {
    return NY_MIN(values->count - block * NY_BLOCK_ROWS, NY_BLOCK_ROWS);
}
