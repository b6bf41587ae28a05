/* Bitmaps in 64-bit words, lowest bit first: the layout of Arrow, Kudu and DuckDB. */
#pragma once

#include "base/common.h"

static inline size_t ny_bitmap_words(size_t bits) {
    return (bits + 63) / 64;
}
static inline bool ny_bit(const uint64_t *bitmap, size_t at) {
    return bitmap[at / 64] >> (at % 64) & 1;
}
static inline void ny_bit_set(uint64_t *bitmap, size_t at) {
    bitmap[at / 64] |= (uint64_t)1 << (at % 64);
}
static inline void ny_bit_clear(uint64_t *bitmap, size_t at) {
    bitmap[at / 64] &= ~((uint64_t)1 << (at % 64));
}
static inline void ny_bit_put(uint64_t *bitmap, size_t at, bool value) {
    bitmap[at / 64] = (bitmap[at / 64] & ~((uint64_t)1 << (at % 64))) | (uint64_t)value << (at % 64);
}
void ny_bitmap_fill(uint64_t *bitmap, size_t first, size_t count, bool value);
size_t ny_bitmap_count(const uint64_t *bitmap, size_t bits); /* Set bits among the first `bits`. */
/* Writes the positions of the set bits among the first `bits` (at most 65,536), ascending, and returns how many. */
uint32_t ny_bitmap_positions(const uint64_t *bitmap, uint32_t bits, uint16_t *positions);
