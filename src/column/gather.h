/* The copy loops that vectors, keys and batches share. Private to this folder. */
#pragma once

#include "column/vector.h"

/* These take constants as arguments, and turn into one tight loop for each. */
#define NY_KERNEL static inline __attribute__((always_inline))

#define NY_GATHER_AHEAD ((size_t)16)

/* Which rows to take: first + rows32[i], first + rows16[i], or first + i. */
typedef struct {
    enum { NY_PICK_RANGE, NY_PICK_ROWS16, NY_PICK_ROWS32 } kind;
    uint32_t first, count;
    const void *rows;
} ny_picks;

NY_KERNEL size_t ny_pick(ny_picks picks, size_t at) {
    if (picks.kind == NY_PICK_RANGE) return picks.first + at;
    if (picks.kind == NY_PICK_ROWS16) return (size_t)picks.first + ((const uint16_t *)picks.rows)[at];
    return (size_t)picks.first + ((const uint32_t *)picks.rows)[at];
}

/* A word with its lowest `count` bits set. */
static inline uint64_t ny_low_bits(size_t count) {
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

/* The bits of picks `at` to `at + 63`, or to the last pick. Spare bits are zero. */
NY_KERNEL uint64_t ny_gather_word(const uint64_t *bitmap, ny_picks picks, size_t at) {
    size_t count = NY_MIN(picks.count - at, 64);
    uint64_t word = 0;
    if (picks.kind != NY_PICK_RANGE) {
        for (size_t i = 0; i < count; i++) word |= (uint64_t)ny_bit(bitmap, ny_pick(picks, at + i)) << i;
        return word;
    }
    size_t from = picks.first + at, shift = from % 64;
    word = bitmap[from / 64] >> shift;
    if (shift + count > 64) word |= bitmap[from / 64 + 1] << (64 - shift);
    return word & ny_low_bits(count);
}

NY_KERNEL void ny_gather_width(uint8_t *restrict out, const uint8_t *restrict cells, size_t width, ny_picks picks) {
#pragma GCC unroll 4
    for (size_t i = 0; i < picks.count; i++) memcpy(out + i * width, cells + ny_pick(picks, i) * width, width);
}

NY_KERNEL void ny_gather_cells(void *out, const ny_vector *source, ny_picks picks) {
    size_t width = ny_physical_width(source->physical);
    const uint8_t *cells = source->values;
    if (picks.kind == NY_PICK_RANGE) {
        memcpy(out, cells + picks.first * width, picks.count * width);
        return;
    }
    switch (width) {
    case 1: ny_gather_width(out, cells, 1, picks); break;
    case 2: ny_gather_width(out, cells, 2, picks); break;
    case 4: ny_gather_width(out, cells, 4, picks); break;
    case 8: ny_gather_width(out, cells, 8, picks); break;
    default: ny_gather_width(out, cells, 16, picks); break;
    }
}

/* Strings are gathered in two steps, so that the caller can make room in between. `codes`, if not NULL, lead from a
 * picked row to its string. This writes where each string will end, counting from `end`, and returns the last end. */
NY_KERNEL size_t ny_gather_ends(uint32_t *restrict ends, size_t end, const ny_vector *strings, const uint32_t *codes,
                                ny_picks picks) {
    const uint32_t *offsets = strings->values;
    if (picks.kind == NY_PICK_RANGE && !codes) {
        offsets += picks.first;
        uint32_t shift = (uint32_t)end - offsets[0];
        for (size_t i = 0; i < picks.count; i++) ends[i] = offsets[i + 1] + shift;
        return end + (offsets[picks.count] - offsets[0]);
    }
    for (size_t i = 0; i < picks.count; i++) {
        size_t row = codes ? codes[ny_pick(picks, i)] : ny_pick(picks, i);
        end += offsets[row + 1] - offsets[row];
        ends[i] = (uint32_t)end;
    }
    return end;
}

/* May write NY_VECTOR_SLACK_BYTES past the last string: a copy of fixed size costs less than a call. */
NY_KERNEL void ny_gather_bytes(uint8_t *restrict out, const ny_vector *strings, const uint32_t *codes, ny_picks picks) {
    const uint32_t *offsets = strings->values;
    const uint8_t *bytes = strings->bytes;
    if (!bytes) return;
    if (picks.kind == NY_PICK_RANGE && !codes) {
        memcpy(out, bytes + offsets[picks.first], offsets[picks.first + picks.count] - offsets[picks.first]);
        return;
    }
    const size_t half = NY_VECTOR_SLACK_BYTES / 2;
    size_t readable = (size_t)ny_vector_bytes_end(strings) + (strings->bytes_capacity ? NY_VECTOR_SLACK_BYTES : 0);
    for (size_t i = 0; i < picks.count; i++) {
        /* A copy waits for the size of the one before, so scattered rows would miss the cache one at a time. */
        if (picks.kind == NY_PICK_ROWS32 && !codes && i + 2 * NY_GATHER_AHEAD < picks.count) {
            __builtin_prefetch(offsets + ny_pick(picks, i + 2 * NY_GATHER_AHEAD));
            __builtin_prefetch(bytes + offsets[ny_pick(picks, i + NY_GATHER_AHEAD)]);
        }
        size_t row = codes ? codes[ny_pick(picks, i)] : ny_pick(picks, i);
        size_t start = offsets[row], size = offsets[row + 1] - start;
        if (size <= NY_VECTOR_SLACK_BYTES && start + NY_VECTOR_SLACK_BYTES <= readable) {
            memcpy(out, bytes + start, half);
            if (size > half) memcpy(out + half, bytes + start + half, half);
        } else {
            memcpy(out, bytes + start, size);
        }
        out += size;
    }
}
