#include "tablet/sort.h"

enum { INSERTION_SORT_MAX = 48, DIGIT_BYTES = 7, KEY_GOES_ON = 8 };

static void insertion_sort(ny_sort_entry *entries, size_t count) {
    for (size_t i = 1; i < count; i++) {
        ny_sort_entry entry = entries[i];
        size_t at = i;
        for (; at > 0 && entries[at - 1].key > entry.key; at--) entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

static void distribute(const ny_sort_entry *from, ny_sort_entry *to, size_t count, unsigned shift) {
    uint32_t starts[256] = {0};
    for (size_t i = 0; i < count; i++) starts[from[i].key >> shift & 0xff]++;
    for (uint32_t digit = 0, start = 0; digit < 256; digit++) {
        uint32_t size = starts[digit];
        starts[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++) to[starts[from[i].key >> shift & 0xff]++] = from[i];
}

/* Highest differing bits first, so that the pieces soon fit the CPU's cache. */
void ny_sort_entries(ny_sort_entry *entries, ny_sort_entry *scratch, size_t count) {
    if (count <= INSERTION_SORT_MAX) {
        insertion_sort(entries, count);
        return;
    }
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing |= entries[i].key ^ entries[0].key;
        sorted &= entries[i - 1].key <= entries[i].key;
    }
    if (sorted) return;
    unsigned width = 64 - (unsigned)__builtin_clzll(differing);
    unsigned shift = width > 8 ? width - 8 : 0;
    distribute(entries, scratch, count, shift);
    memcpy(entries, scratch, count * sizeof *entries);
    for (size_t first = 0, end = 0; shift && first < count; first = end) {
        while (end < count && entries[end].key >> shift == entries[first].key >> shift) end++;
        if (end - first > 1) ny_sort_entries(entries + first, scratch, end - first);
    }
}

/* Seven bytes from `depth`, then how many the key has left, which orders a key before its extensions by zeros. */
static uint64_t key_digit(ny_slice key, size_t depth) {
    size_t left = key.size - depth;
    uint64_t digit = 0;
    if (left >= 8) return (ny_key_word(key.data + depth) & ~(uint64_t)0xff) | KEY_GOES_ON;
    if (left > 0 && key.size >= 8) return ny_key_word(key.data + key.size - 8) << (64 - 8 * left) | left;
    for (size_t i = 0; i < left; i++) digit |= (uint64_t)key.data[depth + i] << (56 - 8 * i);
    return digit | left;
}

static size_t common_prefix(const ny_vector *keys, const ny_sort_entry *entries, size_t count, size_t known) {
    ny_slice first = ny_vector_bytes(keys, entries[0].index);
    size_t common = first.size;
    for (size_t i = 1; i < count && common > known; i++) {
        ny_slice key = ny_vector_bytes(keys, entries[i].index);
        size_t same = known;
        common = NY_MIN(common, key.size);
        if (common <= 8 && NY_MIN(key.size, first.size) >= 8) {
            uint64_t differing = ny_key_word(key.data) ^ ny_key_word(first.data);
            if (differing) common = NY_MIN(common, (size_t)__builtin_clzll(differing) / 8);
            continue;
        }
        while (same < common && key.data[same] == first.data[same]) same++;
        common = same;
    }
    return common;
}

static void sort_from(const ny_vector *keys, ny_sort_entry *entries, ny_sort_entry *scratch, size_t count,
                      size_t depth) {
    depth = common_prefix(keys, entries, count, depth);
    for (size_t i = 0; i < count; i++) entries[i].key = key_digit(ny_vector_bytes(keys, entries[i].index), depth);
    ny_sort_entries(entries, scratch, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint64_t digit = entries[first].key;
        while (end < count && entries[end].key == digit) end++;
        if (end - first > 1 && (digit & 0xff) == KEY_GOES_ON)
            sort_from(keys, entries + first, scratch, end - first, depth + DIGIT_BYTES);
    }
}

void ny_sort_by_key(const ny_vector *keys, uint32_t *rows, uint32_t count) {
    uint32_t sorted = 1;
    while (sorted < count &&
           ny_key_compare(ny_vector_bytes(keys, rows[sorted - 1]), ny_vector_bytes(keys, rows[sorted])) <= 0)
        sorted++;
    if (sorted >= count) return;
    ny_sort_entry *entries = ny_alloc(2 * (size_t)count * sizeof *entries);
    for (uint32_t i = 0; i < count; i++) entries[i].index = rows[i];
    sort_from(keys, entries, entries + count, count, 0);
    for (uint32_t i = 0; i < count; i++) rows[i] = entries[i].index;
    free(entries);
}
