/* Stable radix sorts, of numbers and of encoded keys. */
#pragma once

#include "column/vector.h"

typedef struct {
    uint64_t key;
    uint32_t index;
} ny_sort_entry;

void ny_sort_entries(ny_sort_entry *entries, ny_sort_entry *scratch, size_t count);
/* Orders `rows` by their keys. Rows with equal keys keep their order. */
void ny_sort_by_key(const ny_vector *keys, uint32_t *rows, uint32_t count);

static inline uint64_t ny_key_word(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return __builtin_bswap64(word);
}

/* ny_slice_compare, without a call for keys that differ in their first 16 bytes. */
static inline int ny_key_compare(ny_slice a, ny_slice b) {
    if (a.size >= 8 && b.size >= 8) {
        size_t second = NY_MIN(NY_MIN(a.size, b.size) - 8, 8); /* The two words may overlap. */
        ny_uint128 left = (ny_uint128)ny_key_word(a.data) << 64 | ny_key_word(a.data + second);
        ny_uint128 right = (ny_uint128)ny_key_word(b.data) << 64 | ny_key_word(b.data + second);
        if (left != right) return left < right ? -1 : 1;
    }
    return ny_slice_compare(a, b);
}
