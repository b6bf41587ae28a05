#include "column/vector.h"

#include "column/gather.h"

static size_t values_bytes(ny_physical physical, size_t count) {
    return physical == NY_BYTES ? (count + 1) * sizeof(uint32_t) : count * ny_physical_width(physical);
}

ny_vector ny_vector_view(const ny_vector *vector, uint32_t first, uint32_t count) {
    NY_ASSERT(first <= vector->count && count <= vector->count - first && (!vector->has_nulls || first % 64 == 0));
    if (count == 0) return (ny_vector){.physical = vector->physical};
    size_t width = vector->physical == NY_BYTES ? sizeof(uint32_t) : ny_physical_width(vector->physical);
    return (ny_vector){
        .physical = vector->physical,
        .count = count,
        .has_nulls = vector->has_nulls,
        .validity = vector->has_nulls ? vector->validity + first / 64 : NULL,
        .values = (uint8_t *)vector->values + first * width,
        .bytes = vector->bytes,
        .dictionary = vector->dictionary,
    };
}

ny_value ny_vector_get(const ny_vector *vector, uint32_t row) {
    NY_DASSERT(row < vector->count);
    if (ny_vector_is_null(vector, row)) return (ny_value){.is_null = true};
    if (vector->physical == NY_BYTES) return (ny_value){.bytes = ny_vector_bytes(vector, row)};
    return ny_value_load(vector->physical, (const uint8_t *)vector->values + row * ny_physical_width(vector->physical));
}

size_t ny_vector_size_bytes(const ny_vector *vector) {
    if (vector->physical != NY_BYTES || vector->count == 0) return vector->count * ny_physical_width(vector->physical);
    const uint32_t *values = vector->values;
    size_t size = vector->count * sizeof(uint32_t);
    if (!vector->dictionary) return size + (values[vector->count] - values[0]);
    if (vector->dictionary->entries.count == 0) return size;
    const uint32_t *offsets = vector->dictionary->entries.values;
    for (uint32_t row = 0; row < vector->count; row++) size += offsets[values[row] + 1] - offsets[values[row]];
    return size;
}

size_t ny_vector_memory_bytes(const ny_vector *vector) {
    if (vector->capacity == 0) return 0;
    size_t size = values_bytes(vector->physical, vector->capacity) + NY_VECTOR_SLACK_BYTES;
    if (vector->validity) size += ny_bitmap_words(vector->capacity) * sizeof(uint64_t);
    if (vector->bytes) size += vector->bytes_capacity + NY_VECTOR_SLACK_BYTES;
    return size;
}

static size_t grown(size_t capacity, size_t wanted) {
    NY_ASSERT(wanted < UINT32_MAX);
    return NY_MIN(NY_MAX(NY_MAX(wanted, 8), capacity + capacity / 2), UINT32_MAX - 1);
}

static void grow_rows(ny_vector *vector, size_t wanted) {
    if (vector->capacity == 0) {
        NY_ASSERT(vector->count == 0); /* A view cannot grow. */
        *vector = (ny_vector){.physical = vector->physical, .dictionary = vector->dictionary};
    }
    size_t capacity = grown(vector->capacity, wanted);
    vector->values = ny_realloc(vector->values, values_bytes(vector->physical, capacity) + NY_VECTOR_SLACK_BYTES);
    if (vector->validity) {
        size_t had = ny_bitmap_words(vector->capacity), words = ny_bitmap_words(capacity);
        vector->validity = ny_realloc(vector->validity, words * sizeof(uint64_t));
        memset(vector->validity + had, 0, (words - had) * sizeof(uint64_t));
    }
    vector->capacity = (uint32_t)capacity;
}

void ny_vector_reserve(ny_vector *vector, uint32_t more_rows, size_t more_bytes) {
    size_t rows = (size_t)vector->count + more_rows;
    if (rows > vector->capacity || vector->capacity == 0) grow_rows(vector, rows);
    if (vector->physical != NY_BYTES) return;
    if (vector->count == 0) *(uint32_t *)vector->values = 0;
    size_t bytes = (vector->dictionary ? 0 : ny_vector_bytes_end(vector)) + more_bytes;
    if (bytes <= vector->bytes_capacity && vector->bytes) return;
    vector->bytes_capacity = grown(vector->bytes_capacity, bytes);
    vector->bytes = ny_realloc(vector->bytes, vector->bytes_capacity + NY_VECTOR_SLACK_BYTES);
}

uint64_t *ny_vector_track_nulls(ny_vector *vector) {
    if (vector->capacity == 0) ny_vector_reserve(vector, 0, 0);
    if (vector->has_nulls) return vector->validity;
    if (!vector->validity) vector->validity = NY_NEW_ARRAY(uint64_t, ny_bitmap_words(vector->capacity));
    ny_bitmap_fill(vector->validity, 0, vector->count, true);
    vector->has_nulls = true;
    return vector->validity;
}

static void append_value(ny_vector *vector, ny_value value) {
    size_t size = vector->physical == NY_BYTES && !value.is_null ? value.bytes.size : 0;
    ny_vector_reserve(vector, 1, size);
    if (value.is_null || vector->has_nulls) ny_bit_put(ny_vector_track_nulls(vector), vector->count, !value.is_null);
    size_t row = vector->count++;
    if (vector->physical == NY_BYTES) {
        uint32_t *offsets = vector->values;
        if (size) memcpy(vector->bytes + offsets[row], value.bytes.data, size);
        offsets[row + 1] = offsets[row] + (uint32_t)size;
    } else {
        /* The slack takes what lies beyond the cell's width. */
        ny_int128 cell = value.is_null ? 0 : value.integer;
        memcpy((uint8_t *)vector->values + row * ny_physical_width(vector->physical), &cell, sizeof cell);
    }
}

void ny_vector_append_value(ny_vector *vector, ny_value value) {
    ny_vector_flatten(vector);
    append_value(vector, value);
}

/* Copies the first `size` bytes until there are `count` of them. */
static void replicate(uint8_t *bytes, size_t size, size_t count) {
    size_t total = size * count;
    for (size_t filled = size; filled < total; filled *= 2)
        memcpy(bytes + filled, bytes, NY_MIN(filled, total - filled));
}

static void append_repeated(ny_vector *vector, ny_value value, uint32_t count) {
    if (count == 0) return;
    size_t size = vector->physical == NY_BYTES && !value.is_null ? value.bytes.size : 0;
    ny_vector_reserve(vector, count, size * count);
    uint32_t first = vector->count;
    append_value(vector, value);
    if (vector->has_nulls) ny_bitmap_fill(vector->validity, first, count, !value.is_null);
    if (vector->physical == NY_BYTES) {
        uint32_t *offsets = (uint32_t *)vector->values + first, start = offsets[0];
        for (size_t i = 1; i <= count; i++) offsets[i] = start + (uint32_t)(i * size);
        replicate(vector->bytes + start, size, count);
    } else {
        size_t width = ny_physical_width(vector->physical);
        replicate((uint8_t *)vector->values + first * width, width, count);
    }
    vector->count = first + count;
}

void ny_vector_append_repeated(ny_vector *vector, ny_value value, uint32_t count) {
    ny_vector_flatten(vector);
    append_repeated(vector, value, count);
}

static void put_bits(uint64_t *bitmap, size_t at, uint64_t word, size_t count) {
    size_t shift = at % 64;
    bitmap[at / 64] = (bitmap[at / 64] & ny_low_bits(shift)) | word << shift;
    if (shift + count > 64) bitmap[at / 64 + 1] = word >> (64 - shift);
}

/* Starts to track NULLs only on meeting one, which spares later readers the bitmap. */
NY_KERNEL void append_validity(ny_vector *vector, const ny_vector *source, ny_picks picks) {
    if (!source->has_nulls) {
        if (vector->has_nulls) ny_bitmap_fill(vector->validity, vector->count, picks.count, true);
        return;
    }
    for (size_t at = 0; at < picks.count; at += 64) {
        size_t count = NY_MIN(picks.count - at, 64);
        uint64_t word = ny_gather_word(source->validity, picks, at);
        if (!vector->has_nulls) {
            if (word == ny_low_bits(count)) continue;
            ny_bitmap_fill(ny_vector_track_nulls(vector), vector->count, at, true);
        }
        put_bits(vector->validity, vector->count + at, word, count);
    }
}

NY_KERNEL void append_strings(ny_vector *vector, const ny_vector *strings, const uint32_t *codes, ny_picks picks) {
    uint32_t start = ny_vector_bytes_end(vector);
    size_t end = ny_gather_ends((uint32_t *)vector->values + vector->count + 1, start, strings, codes, picks);
    ny_vector_reserve(vector, picks.count, end - start);
    ny_gather_bytes(vector->bytes + start, strings, codes, picks);
}

/* The target has no dictionary. */
NY_KERNEL void append_picks(ny_vector *vector, const ny_vector *source, ny_picks picks) {
    NY_ASSERT(vector->physical == source->physical);
    if (picks.count == 0) return;
    const ny_dictionary *dictionary = source->dictionary;
    if (dictionary && dictionary->entries.count == 0) {
        append_repeated(vector, (ny_value){.is_null = true}, picks.count);
        return;
    }
    ny_vector_reserve(vector, picks.count, 0);
    if (vector->physical != NY_BYTES)
        ny_gather_cells((uint8_t *)vector->values + vector->count * ny_physical_width(vector->physical), source, picks);
    else if (dictionary) append_strings(vector, &dictionary->entries, source->values, picks);
    else append_strings(vector, source, NULL, picks);
    append_validity(vector, source, picks);
    vector->count += picks.count;
}

static void append_range(ny_vector *vector, const ny_vector *source, uint32_t first, uint32_t count) {
    append_picks(vector, source, (ny_picks){NY_PICK_RANGE, first, count, NULL});
}

void ny_vector_append_range(ny_vector *vector, const ny_vector *source, uint32_t first, uint32_t count) {
    NY_ASSERT(first <= source->count && count <= source->count - first);
    ny_vector_flatten(vector);
    append_range(vector, source, first, count);
}

void ny_vector_append_rows(ny_vector *vector, const ny_vector *source, const uint32_t *rows, uint32_t count) {
    ny_vector_flatten(vector);
    append_picks(vector, source, (ny_picks){NY_PICK_ROWS32, 0, count, rows});
}

void ny_vector_append_selected(ny_vector *vector, const ny_vector *source, uint32_t first, const uint16_t *offsets,
                               uint32_t count) {
    ny_vector_flatten(vector);
    append_picks(vector, source, (ny_picks){NY_PICK_ROWS16, first, count, offsets});
}

static void replace_codes(ny_vector *vector) {
    ny_vector flat = {.physical = NY_BYTES};
    if (vector->capacity) ny_vector_reserve(&flat, vector->capacity, 0); /* The owner may count on its room. */
    append_range(&flat, vector, 0, vector->count);
    ny_vector_free(vector);
    *vector = flat;
}

void ny_vector_flatten(ny_vector *vector) {
    if (vector->dictionary) replace_codes(vector);
}

void ny_vector_clear(ny_vector *vector) {
    if (vector->capacity == 0) *vector = (ny_vector){.physical = vector->physical};
    else if (vector->physical == NY_BYTES) *(uint32_t *)vector->values = 0;
    vector->count = 0;
    vector->has_nulls = false;
    vector->dictionary = NULL;
}

void ny_vector_free(ny_vector *vector) {
    if (vector->capacity) {
        free(vector->validity);
        free(vector->values);
        free(vector->bytes);
    }
    *vector = (ny_vector){.physical = vector->physical};
}
