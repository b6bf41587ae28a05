#include "encoding/fsst_index.h"

#include "base/bitmap.h"

enum { SLOT_COUNT = 256 };

/* Symbols whose slots move together, by one shift. Each wants a slot that no other of its kind has. */
typedef struct {
    uint8_t code, group, offset;
    uint16_t kind, group_size;
} claim;

static int by_group_size(const void *left, const void *right) {
    const claim *a = left, *b = right;
    return a->group_size != b->group_size ? b->group_size - a->group_size : a->group - b->group;
}

static uint8_t byte_of(ny_symbol_table table, size_t code, size_t at) {
    return (uint8_t)(table.symbols[code] >> 8 * at);
}

static size_t place_of(const claim *wanted, size_t shift) {
    return (size_t)wanted->kind * SLOT_COUNT + (wanted->offset + shift) % SLOT_COUNT;
}

/* Finds a shift for each group, the largest first. They start their searches far apart, which spreads all kinds. */
static bool find_shifts(claim *claims, size_t count, uint8_t shifts[SLOT_COUNT]) {
    uint16_t group_sizes[SLOT_COUNT] = {0};
    uint64_t taken[(SLOT_COUNT + 1) * SLOT_COUNT / 64] = {0};
    for (size_t i = 0; i < count; i++) group_sizes[claims[i].group]++;
    for (size_t i = 0; i < count; i++) claims[i].group_size = group_sizes[claims[i].group];
    qsort(claims, count, sizeof *claims, by_group_size);
    for (size_t first = 0, end; first < count; first = end) {
        end = first + claims[first].group_size;
        size_t shift = first, free_end = first;
        for (size_t tries = 0; free_end < end;) {
            if (!ny_bit(taken, place_of(&claims[free_end++], shift))) continue;
            if (++tries == SLOT_COUNT) return false;
            shift++;
            free_end = first;
        }
        for (size_t i = first; i < end; i++) ny_bit_set(taken, place_of(&claims[i], shift));
        shifts[claims[first].group] = (uint8_t)shift;
    }
    return true;
}

static uint8_t pair_slot(const ny_fsst_index *index, ny_symbol_table table, size_t code) {
    return (uint8_t)(index->pair_shifts[byte_of(table, code, 0)] + byte_of(table, code, 1));
}

/* Long symbols may share the slot of their first two bytes, as long as the third tells them apart. */
static bool place_pairs(ny_symbol_table table, uint32_t count, ny_fsst_index *index) {
    claim claims[SLOT_COUNT];
    size_t claim_count = 0;
    for (uint32_t code = 0; code < count; code++)
        if (table.sizes[code] >= 2)
            claims[claim_count++] = (claim){.code = (uint8_t)code,
                                            .group = byte_of(table, code, 0),
                                            .offset = byte_of(table, code, 1),
                                            .kind = table.sizes[code] == 2 ? SLOT_COUNT : byte_of(table, code, 2)};
    if (!find_shifts(claims, claim_count, index->pair_shifts)) return false;
    for (uint32_t code = 0; code < count; code++) {
        if (table.sizes[code] != 2) continue;
        index->pair_codes[pair_slot(index, table, code)] = (uint8_t)code;
        index->pair_first_bytes[pair_slot(index, table, code)] = byte_of(table, code, 0);
    }
    return true;
}

static bool place_long_symbols(ny_symbol_table table, uint32_t count, ny_fsst_index *index) {
    claim claims[SLOT_COUNT];
    size_t claim_count = 0;
    for (uint32_t code = 0; code < count; code++)
        if (table.sizes[code] > 2)
            claims[claim_count++] = (claim){
                .code = (uint8_t)code, .group = pair_slot(index, table, code), .offset = byte_of(table, code, 2)};
    if (!find_shifts(claims, claim_count, index->long_shifts)) return false;
    for (const claim *placed = claims; placed < claims + claim_count; placed++) {
        size_t slot = place_of(placed, index->long_shifts[placed->group]);
        index->long_codes[slot] = placed->code;
        index->long_sizes[slot] = table.sizes[placed->code];
        for (size_t at = 0; at < NY_FSST_SYMBOL_BYTES; at++)
            index->long_bytes[at][slot] = byte_of(table, placed->code, at);
    }
    return true;
}

bool ny_fsst_index_build(ny_symbol_table table, uint32_t count, ny_fsst_index *index) {
    memset(index, 0, sizeof *index);
    memset(index->single_codes, NY_FSST_ESCAPE, sizeof index->single_codes);
    memset(index->pair_codes, NY_FSST_ESCAPE, sizeof index->pair_codes);
    for (uint32_t code = 0; code < count; code++)
        if (table.sizes[code] == 1) index->single_codes[byte_of(table, code, 0)] = (uint8_t)code;
    return place_pairs(table, count, index) && place_long_symbols(table, count, index);
}
