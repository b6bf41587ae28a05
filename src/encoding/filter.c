#include "encoding/filter.h"

#include <math.h>

/* Up to this length, one pass of a kernel for each value beats a search for each row. */
enum { SHORT_LIST_MAX = 12 };

bool ny_filter_nulls(const uint64_t *validity, uint32_t count, const ny_predicate *predicate,
                     uint64_t mask[NY_BLOCK_WORDS]) {
    if (count < NY_BLOCK_ROWS) ny_bitmap_fill(mask, count, NY_BLOCK_ROWS - count, false);
    uint64_t flip = predicate->kind == NY_IS_NULL ? UINT64_MAX : 0, left = 0;
    for (size_t word = 0; word < ny_bitmap_words(count); word++)
        left |= mask[word] &= (validity ? validity[word] : UINT64_MAX) ^ flip;
    return left && predicate->kind != NY_IS_NULL && predicate->kind != NY_IS_NOT_NULL;
}

void ny_integer_range_of(const ny_predicate *predicate, ny_physical physical, ny_int128 *low, ny_int128 *high) {
    *low = predicate->lower.kind == NY_UNBOUNDED ? ny_physical_limits(physical).min : predicate->lower.value.integer;
    *high = predicate->upper.kind == NY_UNBOUNDED ? ny_physical_limits(physical).max : predicate->upper.value.integer;
}

ny_float_range ny_float_range_of(const ny_predicate *predicate, ny_physical physical) {
    ny_float_range range = {-INFINITY, INFINITY,
                            ny_predicate_matches(predicate, physical,
                                                 physical == NY_F32 ? (ny_value){.f32 = NAN} : (ny_value){.f64 = NAN})};
    /* No number passes a bound that is NaN. */
    ny_bound lower = predicate->lower, upper = predicate->upper;
    if (lower.kind != NY_UNBOUNDED) range.low = physical == NY_F32 ? lower.value.f32 : lower.value.f64;
    if (lower.kind == NY_EXCLUSIVE) range.low = range.low == INFINITY ? NAN : nextafter(range.low, INFINITY);
    if (upper.kind != NY_UNBOUNDED) range.high = physical == NY_F32 ? upper.value.f32 : upper.value.f64;
    if (isnan(range.high)) range.high = INFINITY;
    else if (upper.kind == NY_EXCLUSIVE) range.high = range.high == -INFINITY ? NAN : nextafter(range.high, -INFINITY);
    return range;
}

static void filter_whole_groups(const void *cells, ny_physical physical, uint32_t count, const ny_predicate *range,
                                uint64_t *mask) {
    if (!ny_physical_is_integer(physical)) {
        ny_kernels()->filter_floats(cells, physical, count, ny_float_range_of(range, physical), mask);
        return;
    }
    ny_int128 low, high;
    ny_integer_range_of(range, physical, &low, &high);
    if (low > high) {
        memset(mask, 0, count / 8);
    } else if (physical != NY_I128) {
        ny_kernels()->filter_integers(cells, ny_physical_width(physical), count, (int64_t)low, (int64_t)high, mask);
    } else {
        for (size_t word = 0; word < count / 64; word++) {
            const ny_int128 *group = (const ny_int128 *)cells + word * 64;
            uint64_t matches = 0;
            for (size_t i = 0; i < 64; i++) matches |= (uint64_t)((group[i] >= low) & (group[i] <= high)) << i;
            mask[word] &= matches;
        }
    }
}

static void filter_range(const uint8_t *cells, ny_physical physical, uint32_t count, const ny_predicate *range,
                         uint64_t *mask) {
    size_t width = ny_physical_width(physical);
    uint32_t whole = count / 64 * 64;
    filter_whole_groups(cells, physical, whole, range, mask);
    if (whole == count) return;
    ny_int128 last_group[64] = {0}; /* A view has no slack to read into. */
    memcpy(last_group, cells + whole * width, (count - whole) * width);
    filter_whole_groups(last_group, physical, 64, range, mask + whole / 64);
}

static void filter_short_list(const uint8_t *cells, ny_physical physical, uint32_t count, const ny_predicate *list,
                              uint64_t *mask) {
    uint64_t listed[NY_BLOCK_WORDS] = {0}, equal[NY_BLOCK_WORDS];
    for (size_t i = 0; i < list->value_count; i++) {
        ny_bound bound = {NY_INCLUSIVE, list->values[i]};
        memcpy(equal, mask, sizeof equal);
        filter_range(cells, physical, count, &(ny_predicate){.kind = NY_IN_RANGE, .lower = bound, .upper = bound},
                     equal);
        for (size_t word = 0; word < NY_BLOCK_WORDS; word++) listed[word] |= equal[word];
    }
    for (size_t word = 0; word < NY_BLOCK_WORDS; word++)
        mask[word] &= list->kind == NY_IN_LIST ? listed[word] : ~listed[word];
}

static void filter_rows(const ny_vector *vector, uint32_t first, uint32_t count, const ny_predicate *predicate,
                        uint64_t *mask) {
    bool wants_one_string = vector->physical == NY_BYTES && ny_predicate_is_equality(predicate, NY_BYTES);
    for (uint32_t at = 0; at < count; at += 64)
        for (uint64_t left = mask[at / 64]; left; left &= left - 1) {
            uint32_t offset = at + (uint32_t)__builtin_ctzll(left), row = first + offset;
            bool matches = wants_one_string
                               ? ny_slice_equal(ny_vector_bytes(vector, row), predicate->lower.value.bytes)
                               : ny_predicate_matches(predicate, vector->physical, ny_vector_get(vector, row));
            ny_bit_put(mask, offset, matches);
        }
}

void ny_filter_vector(const ny_vector *vector, uint32_t first, uint32_t count, const ny_predicate *predicate,
                      uint64_t mask[NY_BLOCK_WORDS]) {
    if (!ny_filter_nulls(vector->has_nulls ? vector->validity + first / 64 : NULL, count, predicate, mask)) return;
    ny_physical physical = vector->physical;
    const uint8_t *cells = (const uint8_t *)vector->values + first * ny_physical_width(physical);
    bool is_range = predicate->kind == NY_IN_RANGE;
    if (physical == NY_BYTES || (!is_range && predicate->value_count > SHORT_LIST_MAX))
        filter_rows(vector, first, count, predicate, mask);
    else if (is_range) filter_range(cells, physical, count, predicate, mask);
    else filter_short_list(cells, physical, count, predicate, mask);
}
