#include "base/bitmap.h"

static uint64_t low_bits(size_t count) {
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

void ny_bitmap_fill(uint64_t *bitmap, size_t first, size_t count, bool value) {
    while (count) {
        size_t taken = NY_MIN(count, 64 - first % 64);
        uint64_t bits = low_bits(taken) << (first % 64);
        if (taken == 64) bitmap[first / 64] = value ? UINT64_MAX : 0;
        else if (value) bitmap[first / 64] |= bits;
        else bitmap[first / 64] &= ~bits;
        first += taken;
        count -= taken;
    }
}

size_t ny_bitmap_count(const uint64_t *bitmap, size_t bits) {
    size_t count = bits % 64 ? (size_t)__builtin_popcountll(bitmap[bits / 64] & low_bits(bits % 64)) : 0;
#pragma GCC unroll 4
    for (size_t word = 0; word < bits / 64; word++) count += (size_t)__builtin_popcountll(bitmap[word]);
    return count;
}

uint32_t ny_bitmap_positions(const uint64_t *bitmap, uint32_t bits, uint16_t *positions) {
    uint32_t count = 0;
    for (uint32_t at = 0; at < bits; at += 64) {
        uint64_t word = bitmap[at / 64] & low_bits(bits - at);
        if (word == UINT64_MAX) {
            uint16_t *run = positions + count;
            for (uint16_t i = 0; i < 64; i++) run[i] = (uint16_t)(at + i);
            count += 64;
            continue;
        }
        for (; word; word &= word - 1) positions[count++] = (uint16_t)(at + (uint32_t)__builtin_ctzll(word));
    }
    return count;
}
