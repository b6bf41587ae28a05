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

/* ny_slice_compare, without a call for keys that differ early. */
static inline int ny_key_compare(ny_slice a, ny_slice b) {
    if (a.size >= 8 && b.size >= 8) {
        uint64_t left, right;
        memcpy(&left, a.data, 8);
        memcpy(&right, b.data, 8);
        if (left != right) return __builtin_bswap64(left) < __builtin_bswap64(right) ? -1 : 1;
    }
    return ny_slice_compare(a, b);
}
