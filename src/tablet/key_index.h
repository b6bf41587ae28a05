/* How a key is found in a rowset: a Bloom filter over all keys, and the first key of each block. */
#pragma once

#include "tablet/files.h"

/* Writes both for the keys at `rows`, which ascend. */
NY_MUST_USE ny_code ny_key_index_write(ny_segment_writer *writer, const ny_vector *keys, const uint32_t *rows,
                                       uint32_t count, ny_status *status);

/* A key sets one bit in each word of one bucket, so a probe touches one cache line. */
enum { NY_BUCKET_WORDS = 8 };
typedef struct {
    ny_cache_entry *pin;
    const uint32_t *words;
    uint32_t bucket_count;
} ny_key_filter;
/* For a search of `key_count` keys. One that is neither cached nor yet worth reading comes as a filter that all pass.
 */
NY_MUST_USE ny_code ny_key_filter_pin(ny_tablet_file *file, uint32_t row_count, uint32_t key_count, ny_key_filter *out,
                                      ny_status *status);

static inline size_t ny_key_filter_bucket(uint32_t bucket_count, uint64_t hash) {
    return (size_t)((hash >> 32) * bucket_count >> 32) * NY_BUCKET_WORDS;
}
/* Five bits for each word. */
static inline uint64_t ny_key_filter_choices(uint64_t hash) {
    return hash * 0x9e3779b97f4a7c15U >> 24;
}
static inline bool ny_key_filter_may_hold(const ny_key_filter *filter, uint64_t hash) {
    const uint32_t *bucket = filter->words + ny_key_filter_bucket(filter->bucket_count, hash);
    uint64_t choices = ny_key_filter_choices(hash);
    uint32_t all = 1;
#pragma GCC unroll 8
    for (unsigned word = 0; word < NY_BUCKET_WORDS; word++) all &= bucket[word] >> (choices >> 5 * word & 31);
    return all;
}

typedef struct {
    ny_cache_entry *pin;
    const uint32_t *offsets;
    ny_slice keys;
    uint32_t block_count;
} ny_key_index;
NY_MUST_USE ny_code ny_key_index_pin(const ny_tablet_file *file, uint32_t row_count, ny_key_index *out,
                                     ny_status *status);
ny_slice ny_key_index_first_key(const ny_key_index *index, uint32_t block);
/* The last block that starts at or before `key`, known to be `from` or later. */
uint32_t ny_key_index_block(const ny_key_index *index, ny_slice key, uint32_t from);
/* Where `key` would be among `row_count` keys that are evenly spread from `low` to `high`. */
uint32_t ny_key_interpolate(ny_slice low, ny_slice key, ny_slice high, uint32_t row_count);
