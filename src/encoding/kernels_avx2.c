/* The only file here built with -mavx2. */
#include "encoding/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#include "encoding/kernels_shared.h"

static inline __m256i load(const void *from) {
    return _mm256_loadu_si256(from);
}

static inline void store(void *to, __m256i vector) {
    _mm256_storeu_si256(to, vector);
}

static inline __m256i splat(uint32_t number) {
    return _mm256_set1_epi32((int)number);
}

static inline uint64_t bits_of(const uint8_t flags[64]) {
    uint32_t low = (uint32_t)_mm256_movemask_epi8(_mm256_slli_epi16(load(flags), 7));
    uint32_t high = (uint32_t)_mm256_movemask_epi8(_mm256_slli_epi16(load(flags + 32), 7));
    return (uint64_t)high << 32 | low;
}

/* Walks packed numbers eight at a time. The shift is kept in a vector too, which is cheaper than moving it there. */
typedef struct {
    const uint32_t *words;
    size_t bit, width;
    __m256i shift, widths, field;
} unpacker;

static inline unpacker unpacker_at(const uint32_t *words, unsigned width, uint32_t first) {
    uint32_t bit = first / NY_LANES * width;
    return (unpacker){words, bit, width, splat(bit % 32), splat(width), splat(ny_width_mask(width))};
}

static inline __m256i unpacker_next(unpacker *from) {
    const uint32_t *word = from->words + from->bit / 32 * NY_LANES;
    __m256i low = _mm256_srlv_epi32(load(word), from->shift);
    __m256i high = _mm256_sllv_epi32(load(word + NY_LANES), _mm256_sub_epi32(splat(32), from->shift));
    from->bit += from->width;
    from->shift = _mm256_and_si256(_mm256_add_epi32(from->shift, from->widths), splat(31));
    return _mm256_and_si256(_mm256_or_si256(low, high), from->field);
}

static void unpack(const uint32_t *words, unsigned width, uint32_t first, uint32_t count, uint32_t base,
                   uint32_t *out) {
    unpacker from = unpacker_at(words, width, first);
    for (size_t at = 0; at < count; at += NY_LANES)
        store(out + at, _mm256_add_epi32(unpacker_next(&from), splat(base)));
}

static void unpack_wide(const uint32_t *words, unsigned width, uint32_t count, uint64_t base, uint32_t step,
                        uint64_t *out) {
    unpacker from = unpacker_at(words, width, 0);
    __m256i bases = _mm256_set1_epi64x((long long)base), steps = splat(step);
    for (size_t at = 0; at < count; at += NY_LANES) {
        /* The multiplication takes the even lanes, so the first four fields go there and the others beside them. */
        __m256i fields = _mm256_permutevar8x32_epi32(unpacker_next(&from), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        store(out + at, _mm256_add_epi64(bases, _mm256_mul_epu32(fields, steps)));
        store(out + at + 4, _mm256_add_epi64(bases, _mm256_mul_epu32(_mm256_srli_epi64(fields, 32), steps)));
    }
}

/* Eight offsets that lie within two vectors are picked from those by permutation. */
static void select_dense(const uint32_t *numbers, const uint16_t *offsets, uint32_t count, uint32_t *out) {
    size_t at = 0;
    for (; at + NY_LANES <= count; at += NY_LANES) {
        uint32_t first = offsets[at];
        if (offsets[at + NY_LANES - 1] - first >= 2 * NY_LANES) {
            for (size_t i = at; i < at + NY_LANES; i++) out[i] = numbers[offsets[i]];
            continue;
        }
        __m256i picks =
            _mm256_sub_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)(offsets + at))), splat(first));
        __m256i near = _mm256_permutevar8x32_epi32(load(numbers + first), picks);
        __m256i far = _mm256_permutevar8x32_epi32(load(numbers + first + NY_LANES), picks);
        store(out + at, _mm256_blendv_epi8(near, far, _mm256_cmpgt_epi32(picks, splat(NY_LANES - 1))));
    }
    for (; at < count; at++) out[at] = numbers[offsets[at]];
}

static void accumulate(uint32_t *deltas, uint32_t count, const uint32_t *anchors) {
    for (size_t group = 0; group < count; group += NY_DELTA_GROUP) {
        __m256i before = splat(anchors[group / NY_DELTA_GROUP]);
        for (size_t at = group; at < group + NY_DELTA_GROUP; at += NY_LANES) {
            __m256i sums = load(deltas + at);
            sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 4));
            sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 8));
            __m256i totals = _mm256_shuffle_epi32(sums, 0xff);
            __m256i swapped = _mm256_permute2x128_si256(totals, totals, 0x01);
            sums = _mm256_add_epi32(sums, _mm256_blend_epi32(_mm256_setzero_si256(), swapped, 0xf0));
            store(deltas + at, _mm256_add_epi32(sums, before));
            before = _mm256_add_epi32(before, _mm256_add_epi32(totals, swapped));
        }
    }
}

/* Byte i of entry b counts the bits of b from 1 to i: how many runs lane i is past lane 0. */
#define COUNTS(b)                                                                                                      \
    ((((((b)&0xfeU) * 0x0101010101010101U & 0x8040201008040201U) + 0x7f7f7f7f7f7f7f7fU) >> 7 & 0x0101010101010101U) *  \
     0x0101010101010101U)
#define COUNTS_4(b) COUNTS(b), COUNTS((b) + 1), COUNTS((b) + 2), COUNTS((b) + 3)
#define COUNTS_16(b) COUNTS_4(b), COUNTS_4((b) + 4), COUNTS_4((b) + 8), COUNTS_4((b) + 12)
#define COUNTS_64(b) COUNTS_16(b), COUNTS_16((b) + 16), COUNTS_16((b) + 32), COUNTS_16((b) + 48)
static const uint64_t runs_passed[256] = {COUNTS_64(0), COUNTS_64(64), COUNTS_64(128), COUNTS_64(192)};

static void expand(const uint32_t *runs, const uint64_t *starts, uint32_t count, uint32_t *out) {
    size_t seen = 0;
    for (size_t at = 0; at < count; at += NY_LANES) {
        unsigned byte = ((const uint8_t *)starts)[at / 8];
        __m256i picks = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((long long)runs_passed[byte]));
        store(out + at, _mm256_permutevar8x32_epi32(load(runs + (seen + (byte & 1) - 1)), picks));
        seen += (size_t)__builtin_popcount(byte);
    }
}

/* AVX2 compares only signed numbers, so both sides come with their top bits flipped. */
static inline __m256i next_misses(unpacker *from, __m256i flipped_low, __m256i flipped_span) {
    return _mm256_cmpgt_epi32(_mm256_sub_epi32(unpacker_next(from), flipped_low), flipped_span);
}

static inline uint32_t next_32_misses(unpacker *from, __m256i low, __m256i span) {
    __m256i a = next_misses(from, low, span), b = next_misses(from, low, span);
    __m256i c = next_misses(from, low, span), d = next_misses(from, low, span);
    __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
    return (uint32_t)_mm256_movemask_epi8(
        _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

static void filter_packed(const uint32_t *words, unsigned width, uint32_t count, uint32_t low, uint32_t span,
                          uint64_t *mask, const void *ahead) {
    __m256i flipped_low = splat(low ^ 0x80000000U), flipped_span = splat(span ^ 0x80000000U);
    for (uint32_t at = 0; at < count; at += 64) {
        fetch_beside(ahead, width, at);
        if (!mask[at / 64]) continue;
        unpacker from = unpacker_at(words, width, at);
        uint64_t misses = next_32_misses(&from, flipped_low, flipped_span);
        misses |= (uint64_t)next_32_misses(&from, flipped_low, flipped_span) << 32;
        mask[at / 64] &= ~misses;
    }
}

const ny_kernel_set ny_kernels_avx2 = {.name = "avx2", SCALAR_KERNELS, ALL_KERNELS};
#endif
