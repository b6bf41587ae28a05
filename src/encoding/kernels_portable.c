#include "encoding/kernels_shared.h"

static inline uint64_t bits_of(const uint8_t flags[64]) {
    uint64_t bits = 0;
    for (size_t i = 0; i < 64; i += 8) {
        uint64_t eight;
        memcpy(&eight, flags + i, sizeof eight);
        bits |= (eight * 0x0102040810204080U) >> 56 << i;
    }
    return bits;
}

static void unpack(const uint32_t *restrict words, unsigned width, uint32_t first, uint32_t count, uint32_t base,
                   uint32_t *restrict out) {
    uint32_t field = ny_width_mask(width);
    size_t bit = (size_t)(first / NY_LANES) * width;
    for (size_t at = 0; at < count; at += NY_LANES, bit += width) {
        const uint32_t *word = words + bit / 32 * NY_LANES;
        unsigned shift = bit % 32;
#pragma GCC unroll 1 /* Else it is unrolled before the vectoriser sees it. */
        for (size_t lane = 0; lane < NY_LANES; lane++)
            out[at + lane] = base + ((word[lane] >> shift | word[NY_LANES + lane] << 1 << (31 - shift)) & field);
    }
}

static void unpack_wide(const uint32_t *words, unsigned width, uint32_t count, uint64_t base, uint32_t step,
                        uint64_t *out) {
    uint32_t fields[NY_BLOCK_ROWS];
    unpack(words, width, 0, count, 0, fields);
    widen_to_64(fields, NULL, count, base, step, out);
}

static void select_dense(const uint32_t *numbers, const uint16_t *offsets, uint32_t count, uint32_t *out) {
    for (size_t i = 0; i < count; i++) out[i] = numbers[offsets[i]];
}

static void accumulate(uint32_t *deltas, uint32_t count, const uint32_t *anchors) {
    for (size_t at = 0; at < count; at += NY_DELTA_GROUP) {
        uint32_t sum = anchors[at / NY_DELTA_GROUP];
        for (size_t i = at; i < at + NY_DELTA_GROUP; i++) deltas[i] = sum += deltas[i];
    }
}

static void expand(const uint32_t *runs, const uint64_t *starts, uint32_t count, uint32_t *out) {
    size_t seen = 0;
    for (size_t i = 0; i < count; i++) {
        seen += ny_bit(starts, i);
        out[i] = runs[seen - 1];
    }
}

static void filter_packed(const uint32_t *words, unsigned width, uint32_t count, uint32_t low, uint32_t span,
                          uint64_t *mask, const void *ahead) {
    for (uint32_t at = 0; at < count; at += 64) {
        fetch_beside(ahead, width, at);
        if (!mask[at / 64]) continue;
        uint32_t distances[64];
        unpack(words, width, at, 64, 0 - low, distances);
        filter_integers(distances, sizeof *distances, 64, 0, span, &mask[at / 64]);
    }
}

const ny_kernel_set ny_kernels_portable = {.name = "portable", SCALAR_KERNELS, ALL_KERNELS};
