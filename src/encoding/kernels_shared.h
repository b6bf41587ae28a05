/* Kernels that the compiler vectorises well. Each kernel set includes this file, and so gets its own build of them. */
#pragma once

#include <math.h>

#include "encoding/kernels.h"

/* Gathers 64 flags, each 0 or 1. The including file defines it. */
static inline uint64_t bits_of(const uint8_t flags[64]);

static inline ny_profile profile(const uint32_t *numbers, uint32_t count) {
    uint32_t min = numbers[0], max = numbers[0], changes = 0;
    int32_t delta_min = INT32_MAX, delta_max = INT32_MIN;
    for (size_t i = 1; i < count; i++) {
        uint32_t number = numbers[i];
        int32_t delta = (int32_t)(number - numbers[i - 1]);
        min = NY_MIN(min, number);
        max = NY_MAX(max, number);
        delta_min = NY_MIN(delta_min, delta);
        delta_max = NY_MAX(delta_max, delta);
        changes += delta != 0;
    }
    return count == 1 ? (ny_profile){min, max, 0, 0, 1} : (ny_profile){min, max, delta_min, delta_max, changes + 1};
}

static inline uint32_t longest_step(const uint32_t *offsets, uint32_t count) {
    uint32_t longest = 0;
    for (size_t i = 0; i < count; i++) longest = NY_MAX(longest, offsets[i + 1] - offsets[i]);
    return longest;
}

static inline void bounds(const int64_t *integers, uint32_t count, int64_t *min, int64_t *max) {
    int64_t low = integers[0], high = integers[0];
    for (size_t i = 0; i < count; i++) {
        low = NY_MIN(low, integers[i]);
        high = NY_MAX(high, integers[i]);
    }
    *min = low;
    *max = high;
}

static inline void narrow(const int64_t *restrict integers, uint32_t count, int64_t base, uint32_t *restrict out) {
    for (size_t i = 0; i < count; i++) out[i] = (uint32_t)integers[i] - (uint32_t)base;
}

static inline uint32_t divide(uint32_t *numbers, uint32_t count, uint32_t inverse, unsigned twos) {
    uint32_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t product = numbers[i] * inverse, quotient = product >> twos | product << 1 << (31 - twos);
        numbers[i] = quotient;
        largest = NY_MAX(largest, quotient);
    }
    return largest;
}

static inline void pack_group(const uint32_t *restrict group, uint32_t base, unsigned width, size_t bit,
                              uint32_t *restrict words) {
    uint32_t *word = words + bit / 32 * NY_LANES;
    unsigned shift = bit % 32;
#pragma GCC unroll 1
    for (size_t lane = 0; lane < NY_LANES; lane++) word[lane] |= (group[lane] - base) << shift;
    if (shift + width <= 32) return;
#pragma GCC unroll 1
    for (size_t lane = 0; lane < NY_LANES; lane++) word[NY_LANES + lane] = (group[lane] - base) >> (32 - shift);
}

static inline void pack(const uint32_t *numbers, uint32_t count, uint32_t base, unsigned width, uint32_t *words) {
    if (width == 0) return;
    memset(words, 0, ny_packed_bytes(count, width));
    size_t at = 0, bit = 0;
    for (; at + NY_LANES <= count; at += NY_LANES, bit += width) pack_group(numbers + at, base, width, bit, words);
    if (at == count) return;
    uint32_t last[NY_LANES];
    for (size_t lane = 0; lane < NY_LANES; lane++) last[lane] = at + lane < count ? numbers[at + lane] : base;
    pack_group(last, base, width, bit, words);
}

/* Adding this to a double below 2^51 rounds it, and leaves the integer in the low bits of the sum. */
static const double rounder = 0x1.8p52;

static inline uint64_t bits_of_double(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double double_of_integer(int64_t integer) {
    uint64_t bits = (uint64_t)integer + bits_of_double(rounder);
    double sum;
    memcpy(&sum, &bits, sizeof sum);
    return sum - rounder;
}

static inline void scale(const double *restrict values, uint32_t count, double factor, ny_physical physical,
                         int64_t *restrict integers, uint8_t *restrict exact) {
    for (size_t i = 0; i < count; i++) {
        double scaled = values[i] * factor;
        bool fits = fabs(scaled) < 0x1p50;
        integers[i] = (int64_t)(bits_of_double((fits ? scaled : 0) + rounder) - bits_of_double(rounder));
        double back = double_of_integer(integers[i]) / factor;
        if (physical == NY_F32) back = (float)back;
        exact[i] = bits_of_double(back) == bits_of_double(values[i]);
    }
}

static inline void unscale(const int64_t *integers, uint32_t count, double factor, ny_physical physical, void *cells) {
    if (physical == NY_F32)
        for (size_t i = 0; i < count; i++) ((float *)cells)[i] = (float)(double_of_integer(integers[i]) / factor);
    else
        for (size_t i = 0; i < count; i++) ((double *)cells)[i] = double_of_integer(integers[i]) / factor;
}

static inline void widen_to_64(const uint32_t *restrict low, const uint32_t *restrict high, uint32_t count,
                               uint64_t base, uint64_t step, uint64_t *restrict cells) {
    if (high && step == 1)
        for (size_t i = 0; i < count; i++) cells[i] = base + ((uint64_t)high[i] << 32 | low[i]);
    else if (high)
        for (size_t i = 0; i < count; i++) cells[i] = base + step * ((uint64_t)high[i] << 32 | low[i]);
    else if (step == 1)
        for (size_t i = 0; i < count; i++) cells[i] = base + low[i];
    else if (step <= UINT32_MAX)
        for (size_t i = 0; i < count; i++) cells[i] = base + (uint64_t)(uint32_t)step * low[i];
    else
        for (size_t i = 0; i < count; i++) cells[i] = base + step * low[i];
}

static inline void widen(const uint32_t *restrict low, const uint32_t *restrict high, uint32_t count, uint64_t base,
                         uint64_t step, size_t cell_bytes, void *restrict cells) {
    uint32_t base32 = (uint32_t)base, step32 = (uint32_t)step;
    if (cell_bytes == 1)
        for (size_t i = 0; i < count; i++) ((uint8_t *)cells)[i] = (uint8_t)(base32 + step32 * low[i]);
    else if (cell_bytes == 2)
        for (size_t i = 0; i < count; i++) ((uint16_t *)cells)[i] = (uint16_t)(base32 + step32 * low[i]);
    else if (cell_bytes == 4)
        for (size_t i = 0; i < count; i++) ((uint32_t *)cells)[i] = base32 + step32 * low[i];
    else widen_to_64(low, high, count, base, step, cells);
}

/* In step with the 64 packed numbers from `row` on. */
static inline __attribute__((always_inline)) void fetch_beside(const void *ahead, unsigned width, size_t row) {
    size_t start = row * width / 8;
    for (size_t at = (start + 63) / 64 * 64; ahead && at < start + 8 * (size_t)width; at += 64)
        __builtin_prefetch((const uint8_t *)ahead + at);
}

/* Clears the bits of `mask` for which `test`, an expression in `cell`, is false. */
#define FILTER_CELLS(type, cells, count, mask, test)                                                                   \
    for (size_t word = 0; word * 64 < (count); word++) {                                                               \
        if (!(mask)[word]) continue;                                                                                   \
        uint8_t flags[64];                                                                                             \
        for (size_t i = 0; i < 64; i++) {                                                                              \
            type cell = ((const type *)(cells))[word * 64 + i];                                                        \
            flags[i] = (uint8_t)(test);                                                                                \
        }                                                                                                              \
        (mask)[word] &= bits_of(flags);                                                                                \
    }

static inline void filter_set(const uint32_t *codes, uint32_t count, const uint64_t *set, uint32_t set_size,
                              uint64_t *mask) {
    uint32_t small_set = (uint32_t)set[0];
    if (set_size <= 32) {
        FILTER_CELLS(uint32_t, codes, count, mask, small_set >> cell & 1)
    } else {
        FILTER_CELLS(uint32_t, codes, count, mask, ny_bit(set, cell))
    }
}

static inline void filter_integers(const void *cells, size_t cell_bytes, uint32_t count, int64_t low, int64_t high,
                                   uint64_t *mask) {
    uint64_t span = (uint64_t)high - (uint64_t)low;
    if (cell_bytes == 1) {
        FILTER_CELLS(uint8_t, cells, count, mask, (uint8_t)(cell - (uint8_t)low) <= (uint8_t)span)
    } else if (cell_bytes == 2) {
        FILTER_CELLS(uint16_t, cells, count, mask, (uint16_t)(cell - (uint16_t)low) <= (uint16_t)span)
    } else if (cell_bytes == 4) {
        FILTER_CELLS(uint32_t, cells, count, mask, cell - (uint32_t)low <= (uint32_t)span)
    } else {
        FILTER_CELLS(uint64_t, cells, count, mask, cell - (uint64_t)low <= span)
    }
}

static inline void filter_floats(const void *cells, ny_physical physical, uint32_t count, ny_float_range range,
                                 uint64_t *mask) {
    double low = range.low, high = range.high;
    int has_nan = range.has_nan;
    if (physical == NY_F32) {
        FILTER_CELLS(float, cells, count, mask, ((cell >= low) & (cell <= high)) | (has_nan & (isnan(cell) != 0)))
    } else {
        FILTER_CELLS(double, cells, count, mask, ((cell >= low) & (cell <= high)) | (has_nan & (isnan(cell) != 0)))
    }
}

static inline void sum_sizes_one_by_one(const ny_vector *entries, const uint32_t *codes, uint32_t count,
                                        uint32_t *offsets) {
    const uint32_t *starts = entries->values;
    uint32_t end = offsets[0];
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) offsets[i + 1] = end += starts[codes[i] + (size_t)1] - starts[codes[i]];
}

static inline uint64_t test_rows_one_by_one(const uint64_t *mask, const uint16_t *offsets, uint32_t count) {
    uint64_t found = 0;
    for (size_t i = count; i-- > 0;) found = 2 * found + ny_bit(mask, offsets[i]);
    return found;
}

/* What takes permutations of bytes to do faster. */
#define SCALAR_KERNELS                                                                                                 \
    .sum_sizes = sum_sizes_one_by_one, .encode_symbols = ny_fsst_compress, .decode_symbols = ny_fsst_decode,           \
    .list_rows = ny_bitmap_positions, .test_rows = test_rows_one_by_one

/* These, and those that the including file defines. */
#define ALL_KERNELS                                                                                                    \
    .profile = profile, .longest_step = longest_step, .bounds = bounds, .narrow = narrow, .divide = divide,            \
    .pack = pack, .scale = scale, .widen = widen, .unscale = unscale, .filter_set = filter_set,                        \
    .filter_integers = filter_integers, .filter_floats = filter_floats, .unpack = unpack, .unpack_wide = unpack_wide,  \
    .select = select_dense, .accumulate = accumulate, .expand = expand, .filter_packed = filter_packed
