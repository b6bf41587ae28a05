#include "samples.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    ny_random *random;
    sample_shape shape;
    uint64_t salt, last;
    unsigned bits;
} source;

/* The number from which a cell of any physical form is made. */
static uint64_t next_number(source *from, uint32_t row) {
    uint64_t noise = ny_random_next(from->random), ranged = noise >> (64 - from->bits);
    switch (from->shape) {
    case SHAPE_CONSTANT: return from->salt >> from->bits % 64;
    case SHAPE_MULTIPLES: return 100 * (noise % 50);
    case SHAPE_SEQUENCE: return from->salt % 1000 + row * (1 + from->salt % 3);
    case SHAPE_ASCENDING: return from->last += ranged >> from->bits / 2;
    case SHAPE_RUNS: return noise % (4 + from->salt % 300) ? from->last : (from->last = ranged);
    case SHAPE_FEW: return (noise % (2 + from->salt % 60) + 1) * 0x9e3779b97f4a7c15U ^ from->salt;
    case SHAPE_NOISE: return noise;
    default: return ranged - from->salt % 1000;
    }
}

static void put_prose(ny_random *random, size_t word_count, ny_buffer *text) {
    static const char *const words[] = {"carefully ", "final ", "deposits ", "sleep ",  "über ",  "the ",   "a ",
                                        "requests. ", "quick ", "accounts ", "haggle ", "among ", "slyly ", "\xff\xfe"};
    for (size_t i = 0; i < word_count; i++) ny_put_text(text, words[ny_random_below(random, NY_COUNT(words))]);
    if (ny_random_below(random, 20) == 0) ny_put_u8(text, (uint8_t)ny_random_next(random));
}

static ny_slice next_string(source *from, uint32_t row, ny_buffer *text) {
    uint64_t number = next_number(from, row);
    text->size = 0;
    if (from->shape == SHAPE_MULTIPLES) {
        put_prose(from->random, ny_random_below(from->random, row % 500 == 7 ? 6000 : 9), text);
    } else if (from->shape == SHAPE_NOISE) {
        for (size_t left = number % 20; left; left--) ny_put_u8(text, (uint8_t)ny_random_next(from->random));
    } else if (from->shape == SHAPE_EXTREMES) {
        size_t size = ny_random_below(from->random, 50);
        memset(ny_buffer_extend(text, size), from->salt % 3 ? 0xff : 0, size);
        if (size && from->salt % 2) text->data[ny_random_below(from->random, (uint32_t)size)] = (uint8_t)number;
    } else if (from->salt % 7 == 0) { /* One-byte codes, in some columns with empty strings among them. */
        if (from->salt % 2 || number % 5) ny_put_u8(text, (uint8_t)number);
    } else {
        ny_put_format(text, "%.*s%" PRIx64, (int)(from->salt % 40), "https://example.org/a/long/common/prefix/",
                      number);
    }
    return ny_buffer_slice(text);
}

static ny_value next_extreme(source *from, ny_physical physical) {
    static const uint64_t doubles[] = {
        0, 1ULL << 63, 1, 0x7ff0ULL << 48, 0xfff0ULL << 48, 0x7ff8ULL << 48, (0xfff0ULL << 48) + 5, 0x7fefffffffffffff};
    static const uint32_t floats[] = {0, 1U << 31, 1, 0x7f800000, 0xff800000, 0x7fc00000, 0xff800005, 0x7f7fffff};
    uint32_t pick = ny_random_below(from->random, NY_COUNT(doubles));
    if (physical == NY_F64) return ny_value_load(physical, &doubles[pick]);
    if (physical == NY_F32) return ny_value_load(physical, &floats[pick]);
    ny_int128 lowest = ny_value_lowest(physical).integer;
    return (ny_value){.integer = pick % 2 ? lowest + pick / 4 : ~lowest - pick / 4};
}

static ny_value next_cell(source *from, ny_physical physical, uint32_t row) {
    if (from->shape == SHAPE_EXTREMES && ny_random_below(from->random, 2 + (uint32_t)(from->salt % 40)) == 0)
        return next_extreme(from, physical);
    uint64_t number = next_number(from, row);
    bool is_raw = from->shape == SHAPE_NOISE || from->shape == SHAPE_FEW;
    double decimal = (double)(int64_t)number / pow(10, (double)(from->salt % 5));
    if (physical == NY_F32 && !is_raw) return (ny_value){.f32 = (float)decimal};
    if (physical == NY_F64 && !is_raw) return (ny_value){.f64 = decimal};
    uint64_t halves[2] = {number, is_raw ? number * 31 : from->salt % 2 * from->salt};
    return ny_value_load(physical, halves);
}

ny_vector sample_vector(ny_random *random, ny_physical physical, sample_shape shape, uint32_t count,
                        unsigned null_percent) {
    source from = {.random = random, .shape = shape, .salt = ny_random_next(random)};
    from.bits = 1 + ny_random_below(random, ny_random_below(random, 2) ? 16 : 64);
    ny_vector values = {.physical = physical};
    ny_buffer text = {0};
    for (uint32_t row = 0; row < count; row++) {
        ny_value value = physical == NY_BYTES ? (ny_value){.bytes = next_string(&from, row, &text)}
                                              : next_cell(&from, physical, row);
        value.is_null = ny_random_below(random, 100) < null_percent;
        ny_vector_append_value(&values, value);
    }
    ny_buffer_free(&text);
    return values;
}

ny_vector sample_any_vector(ny_random *random, uint32_t count_max) {
    static const unsigned null_percents[] = {0, 0, 0, 0, 1, 30, 99, 100};
    ny_physical physical = ny_random_below(random, 3) ? NY_I8 + ny_random_below(random, NY_F64) : NY_BYTES;
    sample_shape shape = ny_random_below(random, SHAPE_COUNT);
    uint32_t count = 1 + ny_random_below(random, ny_random_below(random, 4) ? count_max : NY_MIN(count_max, 70));
    return sample_vector(random, physical, shape, count,
                         null_percents[ny_random_below(random, NY_COUNT(null_percents))]);
}

static int by_value(const void *left, const void *right, void *physical) {
    return ny_value_compare(*(const ny_physical *)physical, *(const ny_value *)left, *(const ny_value *)right);
}

ny_vector sample_sorted(const ny_vector *values) {
    ny_vector sorted = {.physical = values->physical};
    ny_value *cells = NY_NEW_ARRAY(ny_value, values->count);
    size_t count = 0;
    for (uint32_t row = 0; row < values->count; row++)
        if (!ny_vector_is_null(values, row)) cells[count++] = ny_vector_get(values, row);
    qsort_r(cells, count, sizeof *cells, by_value, &sorted.physical);
    for (size_t i = 0; i < count; i++) ny_vector_append_value(&sorted, cells[i]);
    free(cells);
    return sorted;
}

ny_stream_hints sample_hints(ny_random *random) {
    static const ny_encoding_hint encodings[] = {NY_ENCODING_AUTO, NY_ENCODING_PLAIN, NY_ENCODING_PREFIX,
                                                 NY_ENCODING_RLE,  NY_ENCODING_DICT,  NY_ENCODING_BIT_SHUFFLE};
    ny_stream_hints hints = {.searched = ny_random_below(random, 4) == 0};
    if (ny_random_below(random, 3) == 0) hints.encoding = encodings[ny_random_below(random, NY_COUNT(encodings))];
    if (ny_random_below(random, 3) == 0) hints.compression = ny_random_below(random, NY_COMPRESSION_ZLIB + 1);
    return hints;
}

ny_value sample_value_near(ny_random *random, const ny_vector *values, ny_arena *arena) {
    ny_physical physical = values->physical;
    ny_value value = ny_vector_get(values, ny_random_below(random, values->count));
    uint32_t change = ny_random_below(random, 8);
    if (value.is_null) return ny_value_lowest(physical);
    if (change > 2) return value;
    if (physical == NY_BYTES) {
        uint8_t *bytes = (uint8_t *)ny_arena_text(arena, value.bytes.data, value.bytes.size);
        size_t size = value.bytes.size;
        if (change == 2 && size) bytes[ny_random_below(random, (uint32_t)size)] ^= 1;
        return (ny_value){.bytes = {bytes, change == 0 ? size + 1 : change == 1 ? size / 2 : size}};
    }
    if (change == 2) return next_extreme(&(source){.random = random}, physical);
    ny_uint128 bits = 0;
    ny_value_store(physical, value, &bits);
    bits = change ? bits + 1 : bits - 1;
    return ny_value_load(physical, &bits);
}

static ny_bound sample_bound(ny_random *random, const ny_vector *values, ny_arena *arena) {
    ny_bound_kind kind = ny_random_below(random, 3);
    if (kind == NY_EXCLUSIVE && ny_physical_is_integer(values->physical)) kind = NY_INCLUSIVE;
    return (ny_bound){kind, sample_value_near(random, values, arena)};
}

static void fill_list(ny_random *random, const ny_vector *values, ny_arena *arena, ny_predicate *list) {
    ny_physical physical = values->physical;
    uint32_t count = 2 + ny_random_below(random, ny_random_below(random, 2) ? 3 : 40);
    ny_value *listed = ny_arena_alloc(arena, count * sizeof *listed);
    for (size_t i = 0; i < count; i++) listed[i] = sample_value_near(random, values, arena);
    qsort_r(listed, count, sizeof *listed, by_value, &physical);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || ny_value_compare(physical, listed[list->value_count - 1], listed[i]) != 0)
            listed[list->value_count++] = listed[i];
    list->values = listed;
}

const ny_predicate *sample_predicate(ny_random *random, const ny_vector *values, ny_arena *arena) {
    ny_predicate *predicate = ny_arena_alloc(arena, sizeof *predicate);
    uint32_t kind = ny_random_below(random, 12);
    *predicate = (ny_predicate){.kind = kind <= NY_IS_NOT_NULL ? kind : NY_IN_RANGE};
    if (kind == NY_IN_LIST || kind == NY_NOT_IN_LIST) fill_list(random, values, arena, predicate);
    if (predicate->kind != NY_IN_RANGE) return predicate;
    predicate->lower = sample_bound(random, values, arena);
    predicate->upper = sample_bound(random, values, arena);
    int order = ny_value_compare(values->physical, predicate->lower.value, predicate->upper.value);
    if (order == 0 || kind >= 10)
        predicate->lower = predicate->upper = (ny_bound){NY_INCLUSIVE, predicate->lower.value};
    else if (order > 0)
        *predicate = (ny_predicate){.kind = NY_IN_RANGE, .lower = predicate->upper, .upper = predicate->lower};
    return predicate;
}

void sample_mask(ny_random *random, uint64_t mask[NY_BLOCK_WORDS]) {
    uint32_t halvings = ny_random_below(random, 12);
    bool is_inverted = halvings > 3 && ny_random_below(random, 3) == 0;
    for (size_t word = 0; word < NY_BLOCK_WORDS; word++) {
        mask[word] = UINT64_MAX;
        for (uint32_t i = 3; i < halvings; i++) mask[word] &= ny_random_next(random);
        if (is_inverted) mask[word] = ~mask[word];
    }
}

void expect_same_cell(const ny_vector *found, uint32_t found_row, const ny_vector *wanted, uint32_t wanted_row) {
    NY_ASSERT(found_row < found->count);
    NY_ASSERT(ny_value_identical(wanted->physical, ny_vector_get(found, found_row), ny_vector_get(wanted, wanted_row)));
}

void expect_filtered(const ny_vector *values, uint32_t first, uint32_t count, const ny_predicate *predicate,
                     const uint64_t before[NY_BLOCK_WORDS], const uint64_t after[NY_BLOCK_WORDS]) {
    for (uint32_t i = 0; i < NY_BLOCK_ROWS; i++) {
        bool is_wanted = i < count && ny_bit(before, i) &&
                         ny_predicate_matches(predicate, values->physical, ny_vector_get(values, first + i));
        NY_ASSERT(ny_bit(after, i) == is_wanted);
    }
}

void apply_damage(ny_random *random, ny_reader *changes, uint8_t *bytes, size_t size) {
    do {
        uint32_t change = changes->rest.size >= 4 ? ny_read_u32(changes) : (uint32_t)ny_random_next(random);
        size_t at = (change >> 9) % size;
        bytes[change >> 8 & 1 ? size - 1 - at : at] = (uint8_t)change;
    } while (changes->rest.size >= 4);
}
