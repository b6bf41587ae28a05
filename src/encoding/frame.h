/* Frame of reference: integers as base + step * offset, where the step is their common divisor. The two halves of the
 * 64-bit offsets are planes of their own, and the high one is nearly always zeros. */
#pragma once

#include "encoding/plane.h"

typedef struct {
    ny_int128 base;
    uint64_t step;
    ny_plane low, high;
} ny_frame;

/* `distances` are from the base; `farthest` is the largest. */
void ny_frame_put(ny_int128 base, const uint64_t *distances, uint32_t count, uint64_t farthest, ny_favour favour,
                  ny_buffer *out);
void ny_frame_put_integers(const int64_t *integers, uint32_t count, int64_t min, int64_t max, ny_favour favour,
                           ny_buffer *out);
ny_frame ny_frame_parse(ny_reader *reader, uint32_t count);
ny_frame ny_frame_constant(ny_int128 value, uint32_t count);

static inline bool ny_frame_is_narrow(const ny_frame *frame) {
    return ny_plane_is_zeros(&frame->high);
}
/* May write up to NY_LANES - 1 cells too many, but never past NY_BLOCK_ROWS. */
void ny_frame_read(const ny_frame *frame, ny_selection rows, size_t cell_bytes, void *cells);
/* Keeps the rows from `low` to `high`, inclusive. The frame is narrow. */
void ny_frame_filter(const ny_frame *frame, ny_int128 low, ny_int128 high, uint64_t mask[NY_BLOCK_WORDS],
                     const void *ahead);
ny_span ny_frame_find(const ny_frame *frame, ny_span rows, ny_int128 value); /* As ny_plane_find. */
