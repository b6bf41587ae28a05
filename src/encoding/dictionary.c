#include "encoding/dictionary.h"

#include <math.h>

#include "base/hash.h"
#include "base/random.h"
#include "encoding/block.h"

enum {
    INLINE_BYTES = 24,
    SLOTS_MIN = 256,
    PROBES_MAX = 64, /* Only values made to collide need more. They get no dictionary, rather than quadratic time. */
    NO_CODE = NY_DICTIONARY_ENTRIES_MAX + 1,
};

/* A cell of up to INLINE_BYTES, padded with zeros; for a longer one, its hash. */
typedef struct {
    uint64_t words[INLINE_BYTES / 8];
    uint32_t size, row;
} key;

typedef struct {
    const ny_vector *values;
    NY_ARRAY(key) keys; /* By code. */
    uint32_t *slots;    /* Code + 1, or 0. */
    unsigned slot_bits;
} table;

static inline uint64_t word_at(const uint8_t *bytes, size_t size) {
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

static inline key key_of_number(const ny_vector *values, uint32_t row) {
    const uint8_t *cells = values->values;
    switch (ny_physical_width(values->physical)) {
    case 1: return (key){{cells[row]}, 0, row};
    case 2: return (key){{word_at(cells + (size_t)row * 2, 2)}, 0, row};
    case 4: return (key){{word_at(cells + (size_t)row * 4, 4)}, 0, row};
    case 8: return (key){{word_at(cells + (size_t)row * 8, 8)}, 0, row};
    default: return (key){{word_at(cells + (size_t)row * 16, 8), word_at(cells + (size_t)row * 16 + 8, 8)}, 0, row};
    }
}

static key key_of_slice(ny_slice string, uint32_t row) {
    key made = {.size = (uint32_t)string.size, .row = row};
    if (string.size > INLINE_BYTES) made.words[0] = ny_hash(string);
    else if (string.size) memcpy(made.words, string.data, string.size);
    return made;
}

static inline __attribute__((always_inline)) key key_of_words(const uint8_t *bytes, uint32_t size, size_t word_count) {
    static const uint64_t ones_then_zeros[2 * INLINE_BYTES / 8] = {UINT64_MAX, UINT64_MAX, UINT64_MAX};
    const uint8_t *mask = (const uint8_t *)ones_then_zeros + INLINE_BYTES - size;
    return (key){{word_at(bytes, 8) & word_at(mask, 8),
                  word_count > 1 ? word_at(bytes + 8, 8) & word_at(mask + 8, 8) : 0,
                  word_count > 2 ? word_at(bytes + 16, 8) & word_at(mask + 16, 8) : 0},
                 size,
                 0};
}

static inline key key_of_string(const ny_vector *values, uint32_t row) {
    const uint32_t *offsets = values->values;
    uint32_t size = offsets[row + 1] - offsets[row];
    if (size > INLINE_BYTES || offsets[values->count] - offsets[row] < INLINE_BYTES)
        return key_of_slice(ny_vector_bytes(values, row), row);
    key made = key_of_words(values->bytes + offsets[row], size, INLINE_BYTES / 8);
    made.row = row;
    return made;
}

static inline size_t first_slot(const table *seen, key cell) {
    uint64_t mixed = (cell.words[0] + cell.size) * 0x9e3779b97f4a7c15U + cell.words[1] * 0xbf58476d1ce4e5b9U +
                     cell.words[2] * 0x94d049bb133111ebU;
    return (mixed ^ mixed >> 32) * 0xd1342543de82ef95U >> (64 - seen->slot_bits);
}

static size_t next_slot(const table *seen, size_t slot) {
    return (slot + 1) & (((size_t)1 << seen->slot_bits) - 1);
}

static void place(table *seen, uint32_t code) {
    size_t slot = first_slot(seen, seen->keys.items[code]);
    while (seen->slots[slot]) slot = next_slot(seen, slot);
    seen->slots[slot] = code + 1;
}

/* The table stays sparse, since a collision costs a mispredicted branch on every row of that value. */
static void resize(table *seen, size_t key_count) {
    free(seen->slots);
    seen->slot_bits = ny_bit_width(NY_MAX(8 * key_count, SLOTS_MIN));
    seen->slots = NY_NEW_ARRAY(uint32_t, (size_t)1 << seen->slot_bits);
    for (uint32_t code = 0; code < seen->keys.count; code++) place(seen, code);
}

static uint32_t add(table *seen, key cell) {
    uint32_t code = (uint32_t)seen->keys.count;
    if ((size_t)code * 4 >> seen->slot_bits) resize(seen, code);
    NY_PUSH(seen->keys, cell);
    place(seen, code);
    return code;
}

static inline __attribute__((always_inline)) uint32_t code_of(table *seen, key cell) {
    for (size_t slot = first_slot(seen, cell), probes = 0; seen->slots[slot]; slot = next_slot(seen, slot)) {
        if (++probes > PROBES_MAX) return NO_CODE;
        uint32_t code = seen->slots[slot] - 1;
        const key *other = &seen->keys.items[code];
        if ((cell.words[0] ^ other->words[0]) | (cell.words[1] ^ other->words[1]) | (cell.words[2] ^ other->words[2]) |
            (cell.size ^ other->size))
            continue;
        if (cell.size <= INLINE_BYTES ||
            ny_slice_equal(ny_vector_bytes(seen->values, cell.row), ny_vector_bytes(seen->values, other->row)))
            return code;
    }
    return add(seen, cell);
}

static table table_for(const ny_vector *values, size_t key_count) {
    table seen = {.values = values};
    NY_RESERVE(seen.keys, key_count);
    resize(&seen, key_count);
    return seen;
}

static void table_free(table *seen) {
    free(seen->keys.items);
    free(seen->slots);
}

/* The caller frees them. Their cells are on their way into the CPU's cache. */
static uint32_t *pick_sample(const ny_vector *values, uint32_t sample_count, bool takes_all) {
    uint32_t *rows = ny_alloc(sample_count * sizeof *rows);
    const uint32_t *offsets = values->values;
    size_t width = values->physical == NY_BYTES ? sizeof *offsets : ny_physical_width(values->physical);
    ny_random random = ny_random_seeded(values->count);
    for (uint32_t i = 0; i < sample_count; i++) {
        rows[i] = takes_all ? i : ny_random_below(&random, values->count);
        __builtin_prefetch((const uint8_t *)values->values + rows[i] * width);
    }
    for (uint32_t i = 0; values->physical == NY_BYTES && values->bytes && i < sample_count; i++)
        __builtin_prefetch(values->bytes + offsets[rows[i]]);
    return rows;
}

/* Chao's estimate: values met once, against those met twice, tell how many were never met. A sample of a few times
 * the square root is enough to meet some twice. */
uint32_t ny_distinct_estimate(const ny_vector *values) {
    bool takes_all = values->count <= 512;
    uint32_t sample_count = takes_all ? values->count : 256 + 4 * (uint32_t)sqrt(values->count);
    uint32_t *meetings = NY_NEW_ARRAY(uint32_t, sample_count);
    uint32_t *rows = pick_sample(values, sample_count, takes_all);
    table seen = table_for(values, sample_count / 2);
    for (uint32_t i = 0; i < sample_count; i++) {
        uint32_t row = rows[i];
        if (ny_vector_is_null(values, row)) continue;
        uint32_t code =
            code_of(&seen, values->physical == NY_BYTES ? key_of_string(values, row) : key_of_number(values, row));
        if (code < sample_count) meetings[code]++;
    }
    uint64_t estimate = seen.keys.count, once = 0, twice = 0;
    for (size_t code = 0; code < seen.keys.count; code++) {
        once += meetings[code] == 1;
        twice += meetings[code] == 2;
    }
    if (!takes_all && once) estimate += once * (once - 1) / (2 * (twice + 1));
    table_free(&seen);
    free(meetings);
    free(rows);
    return (uint32_t)NY_MIN(estimate, values->count);
}

static bool code_numbers(table *seen, uint32_t entries_max, uint16_t *codes) {
    const ny_vector values = *seen->values;
    uint32_t code = 0;
    for (uint32_t row = 0; row < values.count; row++) {
        if (!ny_vector_is_null(&values, row)) code = code_of(seen, key_of_number(&values, row));
        if (code >= entries_max) return false;
        codes[row] = (uint16_t)code;
    }
    return true;
}

/* These two code rows from `row` on for as long as their strings are known and easy to find, and say where they stop.
 * None is NULL. Here each has one byte. `single_codes` holds one more than the codes of the bytes that have been met.
 */
static uint32_t code_known_bytes(const ny_vector *values, const uint32_t single_codes[256], uint32_t row,
                                 uint16_t *restrict codes) {
    const uint8_t *bytes = values->bytes + *(const uint32_t *)values->values;
    for (uint32_t count = values->count; row < count && single_codes[bytes[row]]; row++)
        codes[row] = (uint16_t)(single_codes[bytes[row]] - 1);
    return row;
}

/* Here each fits in `word_count` words, and those may be read. */
static inline __attribute__((always_inline)) uint32_t
code_known_words(const table *shared, size_t word_count, size_t row, size_t end, uint16_t *restrict codes) {
    const table seen = *shared;
    const uint32_t *offsets = seen.values->values;
    const uint8_t *bytes = seen.values->bytes;
    for (; row < end; row++) {
        key cell = key_of_words(bytes + offsets[row], offsets[row + 1] - offsets[row], word_count);
        uint32_t found = seen.slots[first_slot(&seen, cell)];
        if (!found) break;
        const key *other = &seen.keys.items[found - 1];
        uint64_t difference = cell.size ^ other->size;
        for (size_t i = 0; i < word_count; i++) difference |= cell.words[i] ^ other->words[i];
        if (difference) break;
        codes[row] = (uint16_t)(found - 1);
    }
    return (uint32_t)row;
}

/* What allows the shortcuts above. */
typedef struct {
    bool are_single_bytes;
    uint32_t word_count, readable_rows;
} string_shape;

static string_shape shape_of(const ny_vector *values) {
    if (values->has_nulls) return (string_shape){0};
    const uint32_t *offsets = values->values;
    uint32_t longest = ny_kernels()->longest_step(offsets, values->count), readable_rows = values->count;
    while (readable_rows && offsets[values->count] - offsets[readable_rows - 1] < INLINE_BYTES) readable_rows--;
    return (string_shape){longest == 1 && offsets[values->count] - offsets[0] == values->count, (longest + 7) / 8,
                          readable_rows};
}

static bool code_strings(table *seen, uint32_t entries_max, size_t bytes_left, uint16_t *codes) {
    const ny_vector values = *seen->values;
    string_shape shape = shape_of(&values);
    uint32_t single_codes[256] = {0};
    for (uint32_t row = 0, known = 0;; row++) {
        if (shape.are_single_bytes) row = code_known_bytes(&values, single_codes, row, codes);
        else if (shape.word_count == 1) row = code_known_words(seen, 1, row, shape.readable_rows, codes);
        else if (shape.word_count == 2) row = code_known_words(seen, 2, row, shape.readable_rows, codes);
        else if (shape.word_count == 3) row = code_known_words(seen, 3, row, shape.readable_rows, codes);
        if (row == values.count) return true;
        key cell = ny_vector_is_null(&values, row) ? (key){.row = row} : key_of_string(&values, row);
        uint32_t code = code_of(seen, cell);
        codes[row] = (uint16_t)code;
        if (cell.size == 1) single_codes[cell.words[0]] = code + 1;
        if (code < known) continue;
        if (code >= entries_max || cell.size > NY_MIN(bytes_left, NY_DICTIONARY_ENTRY_BYTES_MAX)) return false;
        bytes_left -= cell.size;
        known++;
    }
}

typedef struct {
    ny_value value;
    ny_physical physical;
    uint32_t code;
} ranked;

static int by_value(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    int order = ny_value_compare(a->physical, a->value, b->value);
    return order ? order : (a->code > b->code) - (a->code < b->code);
}

/* Renumbers the codes in the order of their values, so that a range of values is a range of codes. */
static void sort_entries(const table *seen, ny_coded_stream *out) {
    const ny_vector *values = seen->values;
    size_t count = seen->keys.count;
    ranked *order = NY_NEW_ARRAY(ranked, count);
    uint16_t *renumbered = NY_NEW_ARRAY(uint16_t, count), *codes = out->codes;
    for (uint32_t code = 0; code < count; code++) {
        ny_value value = ny_vector_get(values, seen->keys.items[code].row);
        order[code] = (ranked){value.is_null ? (ny_value){.bytes = {0}} : value, values->physical, code};
    }
    qsort(order, count, sizeof *order, by_value);
    for (size_t rank = 0; rank < count; rank++) {
        renumbered[order[rank].code] = (uint16_t)rank;
        ny_vector_append_value(&out->entries, order[rank].value);
    }
    for (size_t row = 0; row < values->count; row++) codes[row] = renumbered[codes[row]];
    free(renumbered);
    free(order);
}

bool ny_dictionary_build(const ny_vector *values, uint32_t entries_max, size_t entry_bytes_total_max,
                         ny_coded_stream *out) {
    table seen = table_for(values, 0);
    *out = (ny_coded_stream){{.physical = values->physical}, ny_alloc(values->count * sizeof *out->codes)};
    entries_max = NY_MIN(entries_max, NY_DICTIONARY_ENTRIES_MAX);
    bool fits = values->physical == NY_BYTES ? code_strings(&seen, entries_max, entry_bytes_total_max, out->codes)
                                             : code_numbers(&seen, entries_max, out->codes);
    if (fits) sort_entries(&seen, out);
    else ny_coded_stream_free(out);
    table_free(&seen);
    return fits;
}

void ny_coded_stream_free(ny_coded_stream *coded) {
    ny_vector_free(&coded->entries);
    free(coded->codes);
    coded->codes = NULL;
}
