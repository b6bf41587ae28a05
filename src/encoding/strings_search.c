#include "encoding/strings.h"

/* Compares without decoding more of the string than it takes to find a difference. */
static inline int compare_symbols(ny_symbol_table table, ny_slice codes, ny_slice string) {
    size_t matched = 0;
    for (size_t at = 0; at < codes.size; at++) {
        uint8_t code = codes.data[at];
        uint64_t symbol = code == NY_FSST_ESCAPE ? codes.data[++at] : table.symbols[code], other = 0;
        size_t size = table.sizes[code], left = string.size - matched, common = NY_MIN(size, left);
        if (left == 0) return 1;
        if (left >= sizeof other) memcpy(&other, string.data + matched, sizeof other);
        else
            for (size_t i = 0; i < common; i++) other |= (uint64_t)string.data[matched + i] << 8 * i;
        if ((symbol ^ other) << (64 - 8 * common)) return __builtin_bswap64(symbol) < __builtin_bswap64(other) ? -1 : 1;
        if (size > left) return 1;
        matched += size;
    }
    return matched < string.size ? -1 : 0;
}

void ny_strings_filter_equal(const ny_block *block, const ny_codebook *codebook, ny_slice string,
                             uint64_t mask[NY_BLOCK_WORDS]) {
    uint32_t offsets[NY_BLOCK_ROWS + 1];
    offsets[0] = 0;
    ny_plane_read(&block->ends, (ny_selection){NULL, block->count}, offsets + 1);
    for (size_t word = 0; word < NY_BLOCK_WORDS; word++) {
        uint64_t equal = 0;
        for (uint64_t left = mask[word]; left; left &= left - 1) {
            size_t row = word * 64 + (size_t)__builtin_ctzll(left);
            ny_slice stored = {block->data + offsets[row], offsets[row + 1] - offsets[row]};
            if (block->encoding == NY_BLOCK_FSST ? compare_symbols(codebook->symbols, stored, string) == 0
                                                 : ny_slice_equal(stored, string))
                equal |= left & -left;
        }
        mask[word] = equal;
    }
}

static int compare_row(const ny_block *block, const ny_codebook *codebook, uint32_t row, ny_slice string) {
    uint32_t start = row ? ny_plane_get(&block->ends, row - 1) : 0;
    ny_slice stored = {block->data + start, ny_plane_get(&block->ends, row) - start};
    return block->encoding == NY_BLOCK_FSST ? compare_symbols(codebook->symbols, stored, string)
                                            : ny_slice_compare(stored, string);
}

static uint32_t clamp(uint32_t row, ny_span rows) {
    return NY_MIN(NY_MAX(row, rows.first), rows.end);
}

/* Leaves out rows that the signposts show to be below or above the string. */
static ny_span follow_signposts(const ny_block *block, ny_span rows, ny_slice string) {
    ny_slice prefix = {(const uint8_t *)(block->signposts + block->signpost_count), block->prefix_bytes};
    uint64_t head = ny_string_head(string, prefix.size);
    uint32_t below = 0, up_to = 0;
    for (size_t i = 0; i < block->signpost_count; i++) {
        below += block->signposts[i] < head;
        up_to += block->signposts[i] <= head;
    }
    int order = ny_slice_compare((ny_slice){string.data, NY_MIN(string.size, prefix.size)}, prefix);
    if (order != 0) return order < 0 ? (ny_span){rows.first, rows.first} : (ny_span){rows.end, rows.end};
    return (ny_span){clamp(below ? (below - 1) * NY_SIGNPOST_ROWS + 1 : 0, rows),
                     clamp(up_to * NY_SIGNPOST_ROWS, rows)};
}

ny_span ny_strings_find(const ny_block *block, const ny_codebook *codebook, ny_span rows, ny_slice string) {
    if (block->signpost_count) rows = follow_signposts(block, rows, string);
    /* The first search leaves the second only the rows between the last equal one and the first greater one it met. */
    ny_span undecided = rows;
    uint32_t first = rows.first;
    for (uint32_t end = rows.end; first < end;) {
        uint32_t middle = (first + end) / 2;
        int order = compare_row(block, codebook, middle, string);
        if (order < 0) first = middle + 1;
        else end = middle;
        if (order > 0) undecided.end = NY_MIN(undecided.end, middle);
        else undecided.first = NY_MAX(undecided.first, middle + 1);
    }
    while (undecided.first < undecided.end) {
        uint32_t middle = (undecided.first + undecided.end) / 2;
        if (compare_row(block, codebook, middle, string) == 0) undecided.first = middle + 1;
        else undecided.end = middle;
    }
    return (ny_span){first, undecided.first};
}
