#include "tablet/key_index.h"

#include "base/hash.h"
#include "tablet/sort.h"

enum { FILTER_BITS_PER_KEY = 10, BUCKET_BYTES = NY_BUCKET_WORDS * 4, HASH_RUN = 64 };
enum {
    FILTER_BYTES_PER_SEARCH = 2048
}; /* A search that reads a page costs about four times as much as reading these. */

static ny_code write_filter(ny_segment_writer *writer, const ny_vector *keys, const uint32_t *rows, uint32_t count,
                            ny_status *status) {
    uint32_t bucket_count = (uint32_t)((uint64_t)count * FILTER_BITS_PER_KEY / 8 / BUCKET_BYTES + 1);
    size_t size = (size_t)bucket_count * BUCKET_BYTES;
    uint32_t *words = ny_alloc_zeroed(size);
    for (uint32_t first = 0; first < count; first += HASH_RUN) {
        uint64_t hashes[HASH_RUN];
        uint32_t run = NY_MIN(count - first, HASH_RUN);
        for (uint32_t i = 0; i < run; i++) {
            /* The order is of no account, so all the keys are taken as they lie in memory. */
            hashes[i] = ny_hash(ny_vector_bytes(keys, count == keys->count ? first + i : rows[first + i]));
            __builtin_prefetch(words + ny_key_filter_bucket(bucket_count, hashes[i]));
        }
        for (uint32_t i = 0; i < run; i++) {
            uint32_t *bucket = words + ny_key_filter_bucket(bucket_count, hashes[i]);
            uint64_t choices = ny_key_filter_choices(hashes[i]);
#pragma GCC unroll 8
            for (unsigned word = 0; word < NY_BUCKET_WORDS; word++) bucket[word] |= 1U << (choices >> 5 * word & 31);
        }
    }
    ny_code code = ny_segment_writer_add_blob(writer, ny_stream_id(NY_KEY_FILTER, 0),
                                              (ny_slice){(const uint8_t *)words, size}, status);
    free(words);
    return code;
}

ny_code ny_key_index_write(ny_segment_writer *writer, const ny_vector *keys, const uint32_t *rows, uint32_t count,
                           ny_status *status) {
    ny_buffer index = {0};
    uint32_t offset = 0;
    ny_put_u32(&index, offset);
    for (uint32_t i = 0; i < count; i += NY_BLOCK_ROWS) {
        offset += (uint32_t)ny_vector_bytes(keys, rows[i]).size;
        ny_put_u32(&index, offset);
    }
    for (uint32_t i = 0; i < count; i += NY_BLOCK_ROWS) {
        ny_slice key = ny_vector_bytes(keys, rows[i]);
        ny_put_bytes(&index, key.data, key.size);
    }
    ny_code code = ny_segment_writer_add_blob(writer, ny_stream_id(NY_KEY_INDEX, 0), ny_buffer_slice(&index), status);
    ny_buffer_free(&index);
    return code != NY_OK ? code : write_filter(writer, keys, rows, count, status);
}

static ny_code refuse(const ny_tablet_file *file, const char *what, ny_cache_entry **pin, ny_status *status) {
    ny_cache_unpin(*pin);
    *pin = NULL;
    return ny_fail(status, NY_CORRUPTION, "%s: the key %s has the wrong size", file->path, what);
}

/* A filter is far larger than the page that a search reads without it. So it is read only once searches have cost a few
 * times as much. Else filters that outgrow the cache would be read again for every batch, or every key. */
static bool is_worth_reading(ny_tablet_file *file, uint32_t row_count, uint32_t key_count) {
    uint32_t searches = atomic_fetch_add_explicit(&file->unfiltered_count, key_count, memory_order_relaxed) + key_count;
    return (uint64_t)searches * FILTER_BYTES_PER_SEARCH >= (uint64_t)row_count * FILTER_BITS_PER_KEY / 8;
}

ny_code ny_key_filter_pin(ny_tablet_file *file, uint32_t row_count, uint32_t key_count, ny_key_filter *out,
                          ny_status *status) {
    static const uint32_t full[NY_BUCKET_WORDS] = {~0U, ~0U, ~0U, ~0U, ~0U, ~0U, ~0U, ~0U};
    *out = (ny_key_filter){.words = full, .bucket_count = 1};
    uint64_t id = ny_stream_id(NY_KEY_FILTER, 0);
    ny_slice bytes;
    if (!ny_segment_pin_cached_blob(file->segment, id, &out->pin, &bytes)) {
        if (!is_worth_reading(file, row_count, key_count)) return NY_OK;
        ny_code code = ny_segment_pin_blob(file->segment, id, &out->pin, &bytes, status);
        if (code != NY_OK) return code;
        file->unfiltered_count = 0;
    }
    out->words = (const void *)bytes.data;
    out->bucket_count = (uint32_t)(bytes.size / BUCKET_BYTES);
    return out->bucket_count ? NY_OK : refuse(file, "filter", &out->pin, status);
}

ny_code ny_key_index_pin(const ny_tablet_file *file, uint32_t row_count, ny_key_index *out, ny_status *status) {
    *out = (ny_key_index){.block_count = (row_count + NY_BLOCK_ROWS - 1) / NY_BLOCK_ROWS};
    ny_reader reader = {0};
    ny_code code = ny_segment_pin_blob(file->segment, ny_stream_id(NY_KEY_INDEX, 0), &out->pin, &reader.rest, status);
    if (code != NY_OK) return code;
    out->offsets = (const void *)ny_read_bytes(&reader, ((size_t)out->block_count + 1) * sizeof(uint32_t)).data;
    out->keys = reader.rest;
    return reader.failed ? refuse(file, "index", &out->pin, status) : NY_OK;
}

/* Clamping is cheaper than checking every offset at every pin. */
ny_slice ny_key_index_first_key(const ny_key_index *index, uint32_t block) {
    size_t end = NY_MIN(index->offsets[block + 1], index->keys.size);
    size_t start = NY_MIN(index->offsets[block], end);
    return (ny_slice){index->keys.data + start, end - start};
}

uint32_t ny_key_index_block(const ny_key_index *index, ny_slice key, uint32_t from) {
    uint32_t step = 1; /* Gallop: the keys of a sorted batch lie near each other. */
    while (step < index->block_count - from && ny_key_compare(ny_key_index_first_key(index, from + step), key) <= 0) {
        from += step;
        step *= 2;
    }
    for (step /= 2; step; step /= 2)
        if (step < index->block_count - from && ny_key_compare(ny_key_index_first_key(index, from + step), key) <= 0)
            from += step;
    return from;
}

/* Eight bytes from `at`, with zeros for those that the key lacks. */
static uint64_t word_at(ny_slice key, size_t at) {
    if (at + 8 <= key.size) return ny_key_word(key.data + at);
    if (at < key.size && key.size >= 8) return ny_key_word(key.data + key.size - 8) << 8 * (at + 8 - key.size);
    uint64_t word = 0;
    for (size_t i = at; i < key.size; i++) word |= (uint64_t)key.data[i] << (56 - 8 * (i - at));
    return word;
}

uint32_t ny_key_interpolate(ny_slice low, ny_slice key, ny_slice high, uint32_t row_count) {
    size_t at = 0;
    while (at + 8 < high.size && word_at(low, at) == word_at(high, at)) at += 8;
    uint64_t start = word_at(low, at), distance = word_at(key, at) - start, span = word_at(high, at) - start;
    if (distance >= span) return row_count - 1;
    return NY_MIN((uint32_t)((float)distance / (float)span * (float)row_count), row_count - 1);
}
