#include "column/bloom.h"

enum { BUCKET_WORDS = NY_BLOOM_BUCKET_BYTES / sizeof(uint32_t) };

static inline uint64_t mix(uint64_t word) {
    word = (word ^ word >> 23) * 0x2127599bf4325c37U;
    return word ^ word >> 47;
}

/* FastHash, folded to 32 bits. */
static inline uint32_t hash_cell(ny_slice cell, uint32_t seed) {
    static const uint8_t stand_in_for_empty[] = {0xee, 0x7e, 0xca, 0x7d};
    const uint64_t multiplier = 0x880355f21e6d1965U;
    if (cell.size == 0) cell = (ny_slice){stand_in_for_empty, sizeof stand_in_for_empty};
    uint64_t hash = seed ^ cell.size * multiplier;
    for (size_t at = 0; at < cell.size; at += 8) {
        uint64_t word = 0;
        if (cell.size - at >= 8) memcpy(&word, cell.data + at, 8);
        else
            for (size_t i = at; i < cell.size; i++) word |= (uint64_t)cell.data[i] << 8 * (i - at);
        hash = (hash ^ mix(word)) * multiplier;
    }
    hash = mix(hash);
    return (uint32_t)(hash - (hash >> 32));
}

static inline bool may_hold(const ny_bloom *bloom, uint32_t hash) {
    static const uint32_t salts[BUCKET_WORDS] = {0x47b6137bU, 0x44974d91U, 0x8824ad5bU, 0xa2b7289dU,
                                                 0x705495c7U, 0x2df1424bU, 0x9efc4947U, 0x5c6bfb31U};
    size_t bucket = (hash * 0x7850f11ec6d14889U + 0x6773610597ca4c63U) >> 32;
    bucket &= bloom->buckets.size / NY_BLOOM_BUCKET_BYTES - 1;
    uint32_t words[BUCKET_WORDS], all = 1;
    memcpy(words, bloom->buckets.data + bucket * NY_BLOOM_BUCKET_BYTES, sizeof words);
    for (size_t i = 0; i < BUCKET_WORDS; i++) all &= words[i] >> (salts[i] * hash >> 27);
    return all;
}

uint32_t ny_bloom_select(const ny_bloom *bloom, const ny_vector *cells, uint16_t *rows, uint32_t count) {
    size_t width = ny_physical_width(cells->physical);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint16_t row = rows[i];
        ny_slice cell =
            width ? (ny_slice){(const uint8_t *)cells->values + row * width, width} : ny_vector_bytes(cells, row);
        rows[kept] = row;
        kept += !ny_vector_is_null(cells, row) && may_hold(bloom, hash_cell(cell, bloom->seed));
    }
    return kept;
}
