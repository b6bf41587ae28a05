#include "library/arrow/text.h"

#include "column/utf8.h"

enum { STRIDE_WORDS = 8 };

static bool is_ascii(const uint8_t *bytes, size_t size) {
    uint64_t seen[STRIDE_WORDS] = {0}, all = 0;
    size_t at = 0;
    for (; at + sizeof seen <= size; at += sizeof seen) {
        uint64_t words[STRIDE_WORDS];
        memcpy(words, bytes + at, sizeof words);
        for (size_t i = 0; i < STRIDE_WORDS; i++) seen[i] |= words[i];
    }
    for (; at < size; at++) all |= bytes[at];
    for (size_t i = 0; i < STRIDE_WORDS; i++) all |= seen[i];
    return (all & 0x8080808080808080U) == 0;
}

uint32_t ny_strings_find_broken(const ny_vector *strings) {
    const uint32_t *offsets = strings->values;
    for (uint32_t first = 0; first < strings->count; first += NY_BLOCK_ROWS) {
        uint32_t end = NY_MIN(first + NY_BLOCK_ROWS, strings->count), size = offsets[end] - offsets[first];
        if (size == 0 || is_ascii(strings->bytes + offsets[first], size)) continue;
        for (uint32_t row = first; row < end; row++)
            if (!ny_vector_is_null(strings, row) && !ny_utf8_is_valid(ny_vector_bytes(strings, row))) return row;
    }
    return strings->count;
}
