/* The inner loops, in portable, AVX2 and AVX-512 forms that give the same results.
 *
 * Packed numbers lie in eight interleaved lanes of 32-bit words: number i is the (i / 8)th field of lane i % 8. So one
 * shift and mask yields eight neighbours, on any vector unit, and a single number is two loads away.
 *
 * Filters only clear bits, skip mask words that are zero, and read their input in whole groups of 64. */
#pragma once

#include "column/vector.h"
#include "encoding/fsst.h"

enum {
    NY_LANES = 8,
    NY_KERNEL_SETS_MAX = 3,
    NY_DELTA_GROUP = 32,
    NY_SELECT_SLACK = 4 * NY_LANES,
    NY_ENCODED_SLACK_BYTES = 320, /* Kernels may read this far past encoded bytes. */
};

typedef struct {
    uint32_t min, max;
    int32_t delta_min, delta_max; /* Between neighbours, modulo 2^32. */
    uint32_t run_count;
} ny_profile;

typedef struct {
    double low, high; /* Inclusive. */
    bool has_nan;
} ny_float_range;

typedef struct {
    const char *name;

    ny_profile (*profile)(const uint32_t *numbers, uint32_t count);
    uint32_t (*longest_step)(const uint32_t *offsets, uint32_t count); /* Among count + 1 that ascend. */
    void (*bounds)(const int64_t *integers, uint32_t count, int64_t *min, int64_t *max);
    /* Writes the low halves of integers[i] - base. */
    void (*narrow)(const int64_t *integers, uint32_t count, int64_t base, uint32_t *out);
    /* Divides in place by multiplying with `inverse` and rotating right by `twos`. Returns the largest result. */
    uint32_t (*divide)(uint32_t *numbers, uint32_t count, uint32_t inverse, unsigned twos);
    void (*pack)(const uint32_t *numbers, uint32_t count, uint32_t base, unsigned width, uint32_t *words);
    /* Rounds value * factor, and notes whether `unscale` gives back the same bits. */
    void (*scale)(const double *values, uint32_t count, double factor, ny_physical physical, int64_t *integers,
                  uint8_t *exact);

    /* These four write whole groups: of NY_LANES, or of NY_DELTA_GROUP for `accumulate`. `first` starts a group. */
    void (*unpack)(const uint32_t *words, unsigned width, uint32_t first, uint32_t count, uint32_t base, uint32_t *out);
    void (*unpack_wide)(const uint32_t *words, unsigned width, uint32_t count, uint64_t base, uint32_t step,
                        uint64_t *out);
    void (*accumulate)(uint32_t *deltas, uint32_t count, const uint32_t *anchors);
    void (*expand)(const uint32_t *runs, const uint64_t *starts, uint32_t count, uint32_t *out);
    /* Writes numbers[offsets[i]]. The offsets ascend, with few gaps; NY_SELECT_SLACK more numbers may be read. */
    void (*select)(const uint32_t *numbers, const uint16_t *offsets, uint32_t count, uint32_t *out);
    /* Writes base + step * (high << 32 | low) as cells of 1, 2, 4 or 8 bytes. `high` may be NULL. */
    void (*widen)(const uint32_t *low, const uint32_t *high, uint32_t count, uint64_t base, uint64_t step,
                  size_t cell_bytes, void *cells);
    void (*unscale)(const int64_t *integers, uint32_t count, double factor, ny_physical physical, void *cells);
    /* Given offsets[0], fills the next `count` with where the dictionary's strings of these codes would end. */
    void (*sum_sizes)(const ny_vector *entries, const uint32_t *codes, uint32_t count, uint32_t *offsets);
    ny_fsst_compression *encode_symbols;
    ny_fsst_decoding *decode_symbols;

    /* As ny_bitmap_positions, for a block. `offsets` has room for all NY_BLOCK_ROWS. */
    uint32_t (*list_rows)(const uint64_t *mask, uint32_t count, uint16_t *offsets);
    /* Bit i is that of row offsets[i] in a whole block's mask. `count` is at most 64. */
    uint64_t (*test_rows)(const uint64_t *mask, const uint16_t *offsets, uint32_t count);

    /* Keeps rows whose field - low, modulo 2^32, is at most `span`. Meanwhile it prefetches as many bytes
     * as it has from `ahead`, unless that is NULL: a CPU drops most of the prefetches that come in one burst. */
    void (*filter_packed)(const uint32_t *words, unsigned width, uint32_t count, uint32_t low, uint32_t span,
                          uint64_t *mask, const void *ahead);
    /* Keeps rows whose code is in a bitmap of `set_size` bits. */
    void (*filter_set)(const uint32_t *codes, uint32_t count, const uint64_t *set, uint32_t set_size, uint64_t *mask);
    /* The bounds are inclusive and fit the cells, which have 1, 2, 4 or 8 bytes. */
    void (*filter_integers)(const void *cells, size_t cell_bytes, uint32_t count, int64_t low, int64_t high,
                            uint64_t *mask);
    void (*filter_floats)(const void *cells, ny_physical physical, uint32_t count, ny_float_range range,
                          uint64_t *mask);
} ny_kernel_set;

const ny_kernel_set *ny_kernels(void); /* The ones in use. */
/* The sets that this CPU can run, from the portable one to the fastest. Returns their number. */
size_t ny_kernels_available(const ny_kernel_set *sets[NY_KERNEL_SETS_MAX]);
extern const ny_kernel_set ny_kernels_portable, ny_kernels_avx2, ny_kernels_avx512;

static inline unsigned ny_bit_width(uint64_t number) {
    return number ? 64 - (unsigned)__builtin_clzll(number) : 0;
}
static inline uint32_t ny_width_mask(unsigned width) {
    return (uint32_t)(((uint64_t)1 << width) - 1);
}
static inline size_t ny_packed_bytes(uint32_t count, unsigned width) {
    size_t lane_bits = (size_t)(count + NY_LANES - 1) / NY_LANES * width;
    return (lane_bits + 31) / 32 * NY_LANES * sizeof(uint32_t);
}
static inline uint32_t ny_packed_get(const uint32_t *words, unsigned width, uint32_t at) {
    uint32_t bit = at / NY_LANES * width;
    const uint32_t *word = words + (size_t)(bit / 32) * NY_LANES + at % NY_LANES;
    return (uint32_t)((word[0] | (uint64_t)word[NY_LANES] << 32) >> bit % 32) & ny_width_mask(width);
}
