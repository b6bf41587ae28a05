/* Built for AVX-512, with the byte permutations and compressions of Ice Lake and Zen 4. Short and
 * sparse inputs go to the AVX2 forms. */
#include "encoding/kernels.h"

#ifdef __x86_64__
#include "encoding/avx512.h"
#include "encoding/kernels_shared.h"

enum { WIDE_LANES = 2 * NY_LANES, PERIOD_ROWS = 32 * NY_LANES, FEW_MASK_WORDS = 3, HEADERS_BYTES = 128 };

static inline void store(void *to, __m512i vector) {
    _mm512_storeu_si512(to, vector);
}

/* A reply's columns are written a block at a time into memory that no near cache holds. */
static inline void store_ahead(void *to, size_t cell_bytes, __m512i vector) {
    __builtin_prefetch((uint8_t *)to + NY_BLOCK_ROWS * cell_bytes, 1);
    store(to, vector);
}

static inline __m512i splat(uint32_t number) {
    return _mm512_set1_epi32((int)number);
}

static inline uint64_t bits_of(const uint8_t flags[64]) {
    return _mm512_test_epi8_mask(load(flags), load(flags));
}

static inline __m512i load_twice(const uint32_t *words) {
    return _mm512_broadcast_i64x4(_mm256_loadu_si256((const void *)words));
}

static inline __m512i load_halves(const uint32_t *low, const uint32_t *high) {
    return _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu_si256((const void *)low)),
                              _mm256_loadu_si256((const void *)high), 1);
}

/* Walks packed numbers sixteen at a time. Only the lowest five bits of a shift count. */
typedef struct {
    const uint32_t *words;
    size_t bit, width;
    __m512i shifts, step, field;
} unpacker;

static inline unpacker unpacker_of(const uint32_t *words, unsigned width) {
    __m512i shifts = _mm512_maskz_set1_epi32(0xff00, (int)width);
    return (unpacker){words, 0, width, shifts, splat(2 * width), splat(ny_width_mask(width))};
}

static inline __m512i unpacker_next(unpacker *from) {
    const uint32_t *low = from->words + from->bit / 32 * NY_LANES;
    /* About here in the block after next, if the page goes on. It makes up for the cursor's prefetches that were lost.
     */
    __builtin_prefetch((const uint8_t *)from->words + from->bit + from->width * (2 * NY_BLOCK_ROWS / 8) +
                       HEADERS_BYTES);
    const uint32_t *high = from->words + (from->bit + from->width) / 32 * NY_LANES;
    __m512i fields =
        _mm512_shrdv_epi32(load_halves(low, high), load_halves(low + NY_LANES, high + NY_LANES), from->shifts);
    from->bit += 2 * from->width;
    from->shifts = _mm512_add_epi32(from->shifts, from->step);
    return _mm512_and_si512(fields, from->field);
}

static void unpack(const uint32_t *words, unsigned width, uint32_t first, uint32_t count, uint32_t base,
                   uint32_t *out) {
    if (count <= NY_BLOCK_ROWS - NY_LANES) {
        ny_kernels_avx2.unpack(words, width, first, count, base, out);
        return;
    }
    unpacker from = unpacker_of(words, width);
#pragma GCC unroll 4
    for (size_t at = 0; at < NY_BLOCK_ROWS; at += WIDE_LANES)
        store_ahead(out + at, sizeof *out, _mm512_add_epi32(unpacker_next(&from), splat(base)));
}

static void unpack_wide(const uint32_t *words, unsigned width, uint32_t count, uint64_t base, uint32_t step,
                        uint64_t *out) {
    if (count <= NY_BLOCK_ROWS - NY_LANES) {
        ny_kernels_avx2.unpack_wide(words, width, count, base, step, out);
        return;
    }
    unpacker from = unpacker_of(words, width);
    __m512i bases = _mm512_set1_epi64((long long)base), steps = splat(step);
    __m512i halves_in_turn = _mm512_setr_epi32(0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15);
    for (size_t at = 0; at < NY_BLOCK_ROWS; at += WIDE_LANES) {
        __m512i fields = _mm512_permutexvar_epi32(halves_in_turn, unpacker_next(&from));
        store_ahead(out + at, sizeof *out, _mm512_add_epi64(bases, _mm512_mul_epu32(fields, steps)));
        store_ahead(out + at + NY_LANES, sizeof *out,
                    _mm512_add_epi64(bases, _mm512_mul_epu32(_mm512_srli_epi64(fields, 32), steps)));
    }
}

static inline int words_in_use(const uint64_t *mask) {
    return __builtin_popcount(_mm512_test_epi64_mask(load(mask), load(mask))) +
           __builtin_popcount(_mm512_test_epi64_mask(load(mask + 8), load(mask + 8)));
}

/* The fields lie at the tops of the lanes, above other bits. With a constant width and row, this comes down to a load
 * or two and a shift. */
static inline __attribute__((always_inline)) __m512i sixteen_fields(const uint32_t *words, unsigned width,
                                                                    unsigned row) {
    unsigned bit = row / NY_LANES * width, first_end = bit + width, second_end = first_end + width;
    const uint32_t *word = words + (size_t)((first_end - 1) / 32) * NY_LANES; /* Where the first eight end. */
    bool share_words = (first_end - 1) / 32 == (second_end - 1) / 32;
    long long low = -first_end % 32 * 0x100000001LL, high = -second_end % 32 * 0x100000001LL;
    __m512i shifts = _mm512_setr_epi64(low, low, low, low, high, high, high, high);
    __m512i ends = share_words ? load_twice(word) : load(word);
    bool first_straddles = bit % 32 + width > 32, second_straddles = first_end % 32 + width > 32;
    if (!first_straddles && !second_straddles) return _mm512_sllv_epi32(ends, shifts);
    __m512i starts = !first_straddles ? load_twice(word)
                     : share_words    ? load_twice(word - NY_LANES)
                                      : load(word - NY_LANES);
    return _mm512_shldv_epi32(ends, starts, shifts);
}

/* Every PERIOD_ROWS, the fields lie in their words as the first ones do. */
static inline __attribute__((always_inline)) void test_fields(const uint32_t *words, unsigned width, uint32_t first,
                                                              uint32_t last, uint64_t *mask, const void *ahead) {
    __m512i low = splat(first << (32 - width)), span = splat(((last - first + 1) << (32 - width)) - 1);
#pragma GCC unroll 1
    for (size_t period = 0; period < NY_BLOCK_ROWS / PERIOD_ROWS; period++, words += (size_t)width * NY_LANES) {
#pragma GCC unroll 4
        for (unsigned row = 0; row < PERIOD_ROWS; row += 64) {
            __mmask16 passes[4];
#pragma GCC unroll 4
            for (unsigned i = 0; i < 4; i++) {
                unsigned at = row + i * WIDE_LANES;
                if (at * width % 512 < WIDE_LANES * width)
                    __builtin_prefetch((const uint8_t *)ahead + period * width * PERIOD_ROWS / 8 +
                                       (size_t)(at * width / 512) * 64);
                passes[i] = _mm512_cmple_epu32_mask(_mm512_sub_epi32(sixteen_fields(words, width, at), low), span);
            }
            *mask++ &= _mm512_kunpackd(_mm512_kunpackw(passes[3], passes[2]), _mm512_kunpackw(passes[1], passes[0]));
        }
    }
}

#define WIDTH(width)                                                                                                   \
    case width:                                                                                                        \
        test_fields(words, width, first, last, mask, ahead);                                                           \
        break;
#define FOUR_WIDTHS(first) WIDTH(first) WIDTH((first) + 1) WIDTH((first) + 2) WIDTH((first) + 3)
#define SIXTEEN_WIDTHS(first)                                                                                          \
    FOUR_WIDTHS(first) FOUR_WIDTHS((first) + 4) FOUR_WIDTHS((first) + 8) FOUR_WIDTHS((first) + 12)

static void filter_packed(const uint32_t *words, unsigned width, uint32_t count, uint32_t low, uint32_t span,
                          uint64_t *mask, const void *ahead) {
    /* The fields that pass are those from `first` to `last`, unless none do, or both ends of their range. */
    uint32_t largest = ny_width_mask(width), high = low + span;
    uint32_t first = low <= high ? low : 0, last = NY_MIN(high, largest);
    bool is_one_range = (low <= high) == (low <= largest);
    if (count < NY_BLOCK_ROWS || width == 0 || !is_one_range || words_in_use(mask) <= FEW_MASK_WORDS) {
        ny_kernels_avx2.filter_packed(words, width, count, low, span, mask, ahead);
        return;
    }
    if (!ahead) ahead = words;
    switch (width) {
        SIXTEEN_WIDTHS(1)
        SIXTEEN_WIDTHS(17)
    default: break;
    }
}

static void select_dense(const uint32_t *numbers, const uint16_t *offsets, uint32_t count, uint32_t *out) {
    size_t at = 0;
    for (; at + WIDE_LANES <= count; at += WIDE_LANES) {
        uint32_t first = offsets[at];
        if (offsets[at + WIDE_LANES - 1] - first >= 2 * WIDE_LANES) {
            for (size_t i = at; i < at + WIDE_LANES; i++) out[i] = numbers[offsets[i]];
            continue;
        }
        __m512i picks =
            _mm512_sub_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)(offsets + at))), splat(first));
        store(out + at, _mm512_permutex2var_epi32(load(numbers + first), picks, load(numbers + first + WIDE_LANES)));
    }
    for (; at < count; at++) out[at] = numbers[offsets[at]];
}

static inline __m512i running_sums(__m512i numbers) {
    __m512i zeros = _mm512_setzero_si512();
    numbers = _mm512_add_epi32(numbers, _mm512_alignr_epi32(numbers, zeros, 15));
    numbers = _mm512_add_epi32(numbers, _mm512_alignr_epi32(numbers, zeros, 14));
    numbers = _mm512_add_epi32(numbers, _mm512_alignr_epi32(numbers, zeros, 12));
    return _mm512_add_epi32(numbers, _mm512_alignr_epi32(numbers, zeros, 8));
}

static inline __m512i splat_last(__m512i numbers) {
    return _mm512_permutexvar_epi32(splat(WIDE_LANES - 1), numbers);
}

static void accumulate(uint32_t *deltas, uint32_t count, const uint32_t *anchors) {
    _Static_assert(NY_DELTA_GROUP == 2 * WIDE_LANES, "a group is two vectors");
    for (size_t at = 0; at < count; at += NY_DELTA_GROUP) {
        __m512i first = _mm512_add_epi32(running_sums(load(deltas + at)), splat(anchors[at / NY_DELTA_GROUP]));
        __m512i second = _mm512_add_epi32(running_sums(load(deltas + at + WIDE_LANES)), splat_last(first));
        store(deltas + at, first);
        store(deltas + at + WIDE_LANES, second);
    }
}

static void expand(const uint32_t *runs, const uint64_t *starts, uint32_t count, uint32_t *out) {
    ny_kernels_avx2.expand(runs, starts, count, out);
}

static uint32_t list_rows(const uint64_t *mask, uint32_t count, uint16_t *offsets) {
    uint32_t listed = 0;
    for (uint32_t at = 0; at < count; at += 64) {
        uint64_t word = mask[at / 64] & first_bits(count - at);
        uint32_t found = (uint32_t)__builtin_popcountll(word);
        __m512i places = _mm512_maskz_compress_epi8(word, byte_places()), start = _mm512_set1_epi16((short)at);
        store(offsets + listed, _mm512_add_epi16(_mm512_cvtepu8_epi16(_mm512_castsi512_si256(places)), start));
        if (found > 32)
            store(offsets + listed + 32,
                  _mm512_add_epi16(_mm512_cvtepu8_epi16(_mm512_extracti64x4_epi64(places, 1)), start));
        listed += found;
    }
    return listed;
}

static uint64_t test_rows(const uint64_t *mask, const uint16_t *offsets, uint32_t count) {
    uint64_t found = 0;
    for (uint32_t at = 0; at < count; at += 32) {
        __mmask32 given = (__mmask32)first_bits(count - at);
        __m512i rows = _mm512_maskz_loadu_epi16(given, offsets + at);
        __m512i words = _mm512_permutex2var_epi16(load(mask), _mm512_srli_epi16(rows, 4), load(mask + 8));
        __m512i bits = _mm512_shrdv_epi16(words, words, rows);
        found |= (uint64_t)_mm512_mask_test_epi16_mask(given, bits, _mm512_set1_epi16(1)) << at;
    }
    return found;
}

static void sum_sizes(const ny_vector *entries, const uint32_t *codes, uint32_t count, uint32_t *offsets) {
    if (entries->count > 2 * WIDE_LANES) {
        sum_sizes_one_by_one(entries, codes, count, offsets);
        return;
    }
    const uint32_t *starts = entries->values;
    uint32_t sizes[2 * WIDE_LANES] = {0};
    for (size_t i = 0; i < entries->count; i++) sizes[i] = starts[i + 1] - starts[i];
    __m512i low = load(sizes), high = load(sizes + WIDE_LANES), before = splat(offsets[0]);
    for (size_t at = 0; at < count; at += WIDE_LANES) {
        __mmask16 given = (__mmask16)first_bits(count - at);
        __m512i sums = running_sums(_mm512_permutex2var_epi32(low, _mm512_maskz_loadu_epi32(given, codes + at), high));
        __builtin_prefetch(offsets + at + NY_BLOCK_ROWS, 1);
        _mm512_mask_storeu_epi32(offsets + 1 + at, given, _mm512_add_epi32(sums, before));
        before = _mm512_add_epi32(before, splat_last(sums));
    }
}

const ny_kernel_set ny_kernels_avx512 = {.name = "avx512",
                                         .sum_sizes = sum_sizes,
                                         .list_rows = list_rows,
                                         .test_rows = test_rows,
                                         .encode_symbols = ny_fsst_compress_avx512,
                                         .decode_symbols = ny_fsst_decode_avx512,
                                         ALL_KERNELS};
#endif
