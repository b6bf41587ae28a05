/* The decoder's predicates and key searches, which work on the encoded form wherever it keeps the values' order. */
#include "encoding/decoder.h"

#include "encoding/alp.h"
#include "encoding/filter.h"
#include "encoding/strings.h"

static ny_code read_scratch(ny_decoder *decoder, const ny_block *block, ny_selection rows, ny_status *status) {
    decoder->scratch.physical = decoder->codebook->physical;
    ny_vector_clear(&decoder->scratch);
    return ny_decoder_read(decoder, block, rows, false, &decoder->scratch, status);
}

static int compare_cell(const ny_vector *cells, uint32_t row, ny_value value) {
    switch (cells->physical) {
    case NY_BYTES: return ny_slice_compare(ny_vector_bytes(cells, row), value.bytes);
    case NY_I64: {
        int64_t cell = ((const int64_t *)cells->values)[row];
        return (cell > value.integer) - (cell < value.integer);
    }
    default: return ny_value_compare(cells->physical, ny_vector_get(cells, row), value);
    }
}

static uint32_t first_not_below(const ny_vector *cells, ny_span rows, ny_value value) {
    uint32_t first = rows.first, left = rows.end - rows.first;
    if (cells->physical == NY_I64 && value.integer == (int64_t)value.integer) { /* The usual key, without branches. */
        const int64_t *longs = cells->values, wanted = (int64_t)value.integer;
        for (; left > 1; left -= left / 2) first += -(uint32_t)(longs[first + left / 2 - 1] < wanted) & left / 2;
    }
    for (; left > 1; left -= left / 2) first += compare_cell(cells, first + left / 2 - 1, value) < 0 ? left / 2 : 0;
    return first + (left && compare_cell(cells, first, value) < 0);
}

/* The rows of ascending cells that equal `value`, or an empty span where they would be. */
static ny_span find_cells(const ny_vector *cells, ny_span rows, ny_value value) {
    uint32_t first = first_not_below(cells, rows, value), end = first;
    for (uint32_t stride = 1; stride;) {
        bool is_equal = end + stride <= rows.end && compare_cell(cells, end + stride - 1, value) == 0;
        end += is_equal ? stride : 0;
        stride = is_equal ? stride * 2 : stride / 2;
    }
    return (ny_span){first, end};
}

static ny_span find_codes(const ny_vector *entries, ny_value value) {
    return find_cells(entries, (ny_span){0, entries->count}, value);
}

static ny_span codes_in_range(const ny_vector *entries, ny_bound lower, ny_bound upper) {
    ny_span codes = {0, entries->count};
    if (lower.kind == NY_INCLUSIVE) codes.first = find_codes(entries, lower.value).first;
    if (lower.kind == NY_EXCLUSIVE) codes.first = find_codes(entries, lower.value).end;
    if (upper.kind == NY_INCLUSIVE) codes.end = find_codes(entries, upper.value).end;
    if (upper.kind == NY_EXCLUSIVE) codes.end = find_codes(entries, upper.value).first;
    return codes;
}

static ny_code_test test_for_list(const ny_vector *entries, const ny_predicate *list) {
    ny_code_test test = {list, {0, entries->count}, NY_NEW_ARRAY(uint64_t, ny_bitmap_words(entries->count))};
    ny_bitmap_fill(test.set, 0, entries->count, list->kind == NY_NOT_IN_LIST);
    for (size_t i = 0; i < list->value_count; i++) {
        ny_span equal = find_codes(entries, list->values[i]);
        ny_bitmap_fill(test.set, equal.first, equal.end - equal.first, list->kind == NY_IN_LIST);
    }
    while (test.codes.first < test.codes.end && !ny_bit(test.set, test.codes.first)) test.codes.first++;
    while (test.codes.first < test.codes.end && !ny_bit(test.set, test.codes.end - 1)) test.codes.end--;
    if (ny_bitmap_count(test.set, entries->count) == test.codes.end - test.codes.first) {
        free(test.set);
        test.set = NULL;
    }
    return test;
}

static const ny_code_test *test_for(ny_decoder *decoder, const ny_predicate *predicate) {
    ny_code_test *tests = decoder->tests;
    if (tests[0].predicate == predicate) return &tests[0];
    if (tests[1].predicate == predicate) return &tests[1];
    const ny_vector *entries = &decoder->codebook->dictionary.entries;
    free(tests[1].set);
    tests[1] = tests[0];
    if (predicate->kind != NY_IN_RANGE) tests[0] = test_for_list(entries, predicate);
    else tests[0] = (ny_code_test){predicate, codes_in_range(entries, predicate->lower, predicate->upper), NULL};
    return &tests[0];
}

static void filter_codes(ny_decoder *decoder, const ny_block *block, const ny_predicate *predicate, uint64_t *mask) {
    const ny_code_test *test = test_for(decoder, predicate);
    if (test->codes.first >= test->codes.end) {
        memset(mask, 0, NY_BLOCK_WORDS * sizeof *mask);
    } else if (!test->set) {
        ny_plane_filter(&block->codes, test->codes.first, test->codes.end - 1, mask, NULL);
    } else {
        uint32_t codes[NY_BLOCK_ROWS];
        ny_plane_read(&block->codes, (ny_selection){NULL, block->count}, codes);
        memset(codes + block->count, 0, (NY_BLOCK_ROWS - (size_t)block->count) * sizeof *codes);
        ny_kernels()->filter_set(codes, block->count, test->set, decoder->codebook->dictionary.entries.count, mask);
    }
}

/* Decodes the rows that are left, or all if those are many, and tests them as plain cells. */
static ny_code filter_decoded(ny_decoder *decoder, const ny_block *block, const ny_predicate *predicate, uint64_t *mask,
                              ny_status *status) {
    uint16_t offsets[NY_BLOCK_ROWS];
    ny_selection rows = {NULL, block->count};
    if (ny_bitmap_count(mask, block->count) * (decoder->codebook->physical == NY_BYTES ? 2 : 8) < block->count)
        rows = (ny_selection){offsets, ny_bitmap_positions(mask, block->count, offsets)};
    ny_code code = read_scratch(decoder, block, rows, status);
    if (code != NY_OK) return code;
    uint64_t matching[NY_BLOCK_WORDS];
    memset(matching, 0xff, sizeof matching);
    ny_filter_vector(&decoder->scratch, 0, rows.count, predicate, rows.offsets ? matching : mask);
    for (size_t i = 0; rows.offsets && i < rows.count; i++) ny_bit_put(mask, offsets[i], ny_bit(matching, i));
    return NY_OK;
}

static bool is_integer_frame(const ny_block *block, ny_physical physical) {
    return (block->encoding == NY_BLOCK_FRAME || block->encoding == NY_BLOCK_CONSTANT) &&
           ny_physical_is_integer(physical);
}

static bool is_open_text(const ny_block *block, ny_physical physical) {
    return physical == NY_BYTES && (block->encoding == NY_BLOCK_PLAIN || block->encoding == NY_BLOCK_FSST);
}

static ny_vector view_of_plain(const ny_block *block, ny_physical physical) {
    return (ny_vector){.physical = physical, .count = block->count, .values = (void *)block->data};
}

ny_code ny_decoder_filter(ny_decoder *decoder, const ny_block *block, const ny_predicate *predicate,
                          uint64_t mask[NY_BLOCK_WORDS], ny_status *status) {
    bool is_range = predicate->kind == NY_IN_RANGE, is_full = !block->validity && block->count == NY_BLOCK_ROWS;
    if (!(is_range && is_full) && !ny_filter_nulls(block->validity, block->count, predicate, mask)) return NY_OK;
    ny_physical physical = decoder->codebook->physical;
    if (block->encoding == NY_BLOCK_DICTIONARY) {
        filter_codes(decoder, block, predicate, mask);
    } else if (is_range && is_integer_frame(block, physical) && ny_frame_is_narrow(&block->frame)) {
        ny_int128 low, high;
        ny_integer_range_of(predicate, physical, &low, &high);
        ny_frame_filter(&block->frame, low, high, mask, NULL);
    } else if (is_range && block->encoding == NY_BLOCK_ALP && ny_frame_is_narrow(&block->frame)) {
        ny_alp_filter(block, physical, predicate, mask);
    } else if (is_open_text(block, physical) && ny_predicate_is_equality(predicate, physical)) {
        ny_strings_filter_equal(block, decoder->codebook, predicate->lower.value.bytes, mask);
    } else if (block->encoding == NY_BLOCK_PLAIN && physical != NY_BYTES) {
        ny_vector cells = view_of_plain(block, physical);
        ny_filter_vector(&cells, 0, cells.count, predicate, mask);
    } else {
        return filter_decoded(decoder, block, predicate, mask, status);
    }
    return NY_OK;
}

static ny_span find_coded(const ny_vector *entries, const ny_block *block, ny_span rows, ny_value value) {
    ny_span codes = find_codes(entries, value), found = ny_plane_find(&block->codes, rows, codes.first);
    if (codes.end == codes.first) found.end = found.first;
    return found;
}

ny_code ny_decoder_narrow(ny_decoder *decoder, const ny_block *block, ny_value value, ny_span *rows,
                          ny_status *status) {
    const ny_codebook *codebook = decoder->codebook;
    ny_physical physical = codebook->physical;
    NY_ASSERT(rows->first <= rows->end && rows->end <= block->count);
    if (is_integer_frame(block, physical)) {
        *rows = ny_frame_find(&block->frame, *rows, value.integer);
    } else if (block->encoding == NY_BLOCK_DICTIONARY && physical != NY_F32 && physical != NY_F64) {
        *rows = find_coded(&codebook->dictionary.entries, block, *rows, value);
    } else if (is_open_text(block, physical)) {
        *rows = ny_strings_find(block, codebook, *rows, value.bytes);
    } else if (block->encoding == NY_BLOCK_PLAIN) {
        ny_vector cells = view_of_plain(block, physical);
        *rows = find_cells(&cells, *rows, value);
    } else {
        ny_code code = read_scratch(decoder, block, (ny_selection){NULL, rows->end}, status);
        if (code != NY_OK) return code;
        *rows = find_cells(&decoder->scratch, *rows, value);
    }
    return NY_OK;
}

/* Evenly spread keys stray from their interpolated row by 16 on average. Text is not evenly spread. */
static ny_span likely_rows(const ny_decoder *decoder, ny_span rows, uint32_t likely) {
    enum { REACH_ROWS = 32 };
    bool is_of_use = decoder->codebook->physical != NY_BYTES && likely >= rows.first && likely < rows.end;
    if (!is_of_use) return rows;
    return (ny_span){NY_MAX(likely, rows.first + REACH_ROWS) - REACH_ROWS, NY_MIN(likely + REACH_ROWS, rows.end)};
}

ny_code ny_decoder_narrow_near(ny_decoder *decoder, const ny_block *block, ny_value value, uint32_t likely,
                               ny_span *rows, ny_status *status) {
    ny_span near = likely_rows(decoder, *rows, likely), found = near;
    ny_code code = ny_decoder_narrow(decoder, block, value, &found, status);
    if (found.first > near.first) rows->first = found.first;
    if (found.end < near.end) rows->end = found.end;
    bool is_settled = rows->first == found.first && rows->end == found.end;
    return code != NY_OK || is_settled ? code : ny_decoder_narrow(decoder, block, value, rows, status);
}

void ny_decoder_prefetch_search(const ny_decoder *decoder, const ny_block *block, ny_span rows, uint32_t likely) {
    enum { LINE_BYTES = 64 };
    ny_physical physical = decoder->codebook->physical;
    ny_span near = likely_rows(decoder, rows, likely);
    if (near.first == near.end) return;
    if (block->encoding == NY_BLOCK_DICTIONARY) {
        ny_plane_prefetch_rows(&block->codes, near);
    } else if (is_integer_frame(block, physical)) {
        ny_plane_prefetch_rows(&block->frame.low, near);
        if (!ny_frame_is_narrow(&block->frame)) ny_plane_prefetch_rows(&block->frame.high, near);
    } else if (block->encoding == NY_BLOCK_PLAIN && physical != NY_BYTES) {
        size_t width = ny_physical_width(physical), quarter = (near.end - near.first) / 4;
        for (size_t at = (near.first + quarter) * width; at <= (near.end - quarter) * width; at += LINE_BYTES)
            __builtin_prefetch(block->data + at);
    }
}
