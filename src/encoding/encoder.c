#include "encoding/encoder.h"

#include "encoding/dictionary.h"
#include "encoding/numbers.h"
#include "encoding/strings.h"

enum {
    DICTIONARY_BYTES_MAX = 2 << 20, /* Every cursor on the stream pins it. */
    DICTIONARY_ROWS_MIN = 32,
    TRIAL_BLOCKS = 4,
};

struct ny_encoder {
    ny_vector values;
    ny_stream_hints hints;
    uint32_t distinct_estimate;
    ny_coded_stream coded; /* Empty without a dictionary. */
    ny_strings_encoder text;
};

static ny_vector view_of_block(const ny_vector *values, uint32_t block) {
    uint32_t first = block * NY_BLOCK_ROWS;
    ny_vector view = ny_vector_view(values, first, NY_MIN(values->count - first, NY_BLOCK_ROWS));
    view.has_nulls = view.has_nulls && ny_bitmap_count(view.validity, view.count) < view.count;
    return view;
}

/* What the numbers would take without a dictionary, judged by a few blocks. */
static double try_numbers(const ny_encoder *encoder) {
    uint32_t block_count = (encoder->values.count - 1) / NY_BLOCK_ROWS + 1, trials = NY_MIN(block_count, TRIAL_BLOCKS);
    ny_buffer trial = {0};
    uint32_t rows = 0;
    for (uint32_t i = 0; i < trials; i++) {
        ny_vector block = view_of_block(&encoder->values, (2 * i + 1) * block_count / (2 * trials));
        (void)ny_numbers_put(&block, encoder->hints, &(ny_zone){0}, &trial);
        rows += block.count;
    }
    double size = (double)trial.size / rows * encoder->values.count;
    ny_buffer_free(&trial);
    return size;
}

/* A dictionary slows the reading of numbers, so it must save a third. It speeds up everything done with strings, so
 * there it need only match what FSST usually saves. */
static void try_dictionary(ny_encoder *encoder) {
    const ny_vector *values = &encoder->values;
    bool is_asked_for = encoder->hints.encoding == NY_ENCODING_DICT;
    if (encoder->hints.encoding == NY_ENCODING_PLAIN || values->count < DICTIONARY_ROWS_MIN) return;
    size_t valid_count = values->has_nulls ? ny_bitmap_count(values->validity, values->count) : values->count;
    if (valid_count == 0) return;
    double entry_bytes = (double)ny_physical_width(values->physical), budget_bytes;
    if (values->physical == NY_BYTES) {
        double text_bytes = ny_vector_bytes_end(values) - *(const uint32_t *)values->values;
        entry_bytes = sizeof(uint32_t) + text_bytes / (double)valid_count;
        budget_bytes = text_bytes * (is_asked_for ? 1 : 0.4) + values->count;
    } else {
        budget_bytes = try_numbers(encoder) * (is_asked_for ? 1 : 0.67);
    }
    uint32_t expected = NY_MAX(encoder->distinct_estimate, 2);
    budget_bytes = NY_MIN(budget_bytes - values->count / 8.0 * ny_bit_width(expected - 1), DICTIONARY_BYTES_MAX);
    if (expected > NY_DICTIONARY_ENTRIES_MAX || expected * entry_bytes > budget_bytes) return;
    if (ny_dictionary_build(values, (uint32_t)(budget_bytes / entry_bytes), (size_t)budget_bytes, &encoder->coded))
        encoder->distinct_estimate = encoder->coded.entries.count;
}

ny_encoder *ny_encoder_create(const ny_vector *values, ny_stream_hints hints) {
    NY_ASSERT(values->count > 0 && !values->dictionary);
    ny_encoder *encoder = NY_NEW(ny_encoder);
    encoder->values = *values;
    encoder->hints = hints;
    encoder->distinct_estimate = ny_distinct_estimate(values);
    try_dictionary(encoder);
    if (values->physical == NY_BYTES && !encoder->coded.codes) ny_strings_encoder_init(&encoder->text, values, hints);
    return encoder;
}

void ny_encoder_free(ny_encoder *encoder) {
    ny_coded_stream_free(&encoder->coded);
    ny_strings_encoder_free(&encoder->text);
    free(encoder);
}

uint32_t ny_encoder_distinct_estimate(const ny_encoder *encoder) {
    return encoder->distinct_estimate;
}

void ny_encoder_put_codebook(const ny_encoder *encoder, ny_buffer *out) {
    const ny_vector *entries = &encoder->coded.entries;
    bool has_symbols = encoder->text.encoding == NY_BLOCK_FSST;
    ny_put_u32(out, entries->count ? NY_CODEBOOK_DICTIONARY : has_symbols ? NY_CODEBOOK_SYMBOLS : NY_NO_CODEBOOK);
    ny_put_u32(out, entries->count);
    if (has_symbols) ny_fsst_put_table(encoder->text.symbols, out);
    if (entries->count == 0) return;
    if (entries->physical == NY_BYTES) {
        ny_put_bytes(out, entries->values, (entries->count + 1) * sizeof(uint32_t));
        ny_put_padding(out, 8);
        ny_put_bytes(out, entries->bytes, ny_vector_bytes_end(entries));
    } else {
        ny_put_bytes(out, entries->values, entries->count * ny_physical_width(entries->physical));
    }
    ny_put_padding(out, 8);
}

static void put_codes(const ny_encoder *encoder, uint32_t block, const ny_vector *cells, ny_zone *zone,
                      ny_buffer *out) {
    const uint16_t *narrow_codes = encoder->coded.codes + (size_t)block * NY_BLOCK_ROWS;
    uint32_t codes[NY_BLOCK_ROWS], min = UINT32_MAX, max = 0;
    for (size_t i = 0; i < cells->count; i++) codes[i] = narrow_codes[i];
    ny_favour favour = encoder->hints.encoding == NY_ENCODING_RLE ? NY_FAVOUR_SIZE : NY_FAVOUR_BALANCE;
    ny_profile profile = ny_plane_put(codes, cells->count, favour, out);
    if (!zone->has_values) return;
    if (!cells->has_nulls) {
        min = profile.min;
        max = profile.max;
    }
    for (size_t i = 0; cells->has_nulls && i < cells->count; i++) {
        if (!ny_bit(cells->validity, i)) continue;
        min = NY_MIN(min, codes[i]);
        max = NY_MAX(max, codes[i]);
    }
    zone->min = ny_vector_get(&encoder->coded.entries, min);
    zone->max = ny_vector_get(&encoder->coded.entries, max);
}

static void find_string_bounds(const ny_vector *strings, ny_zone *zone) {
    uint64_t min_head = 0, max_head = 0;
    bool is_first = true;
    for (uint32_t row = 0; row < strings->count; row++) {
        if (ny_vector_is_null(strings, row)) continue;
        ny_slice string = ny_vector_bytes(strings, row);
        uint64_t head = ny_string_head(string, 0);
        if (is_first || (head <= min_head && ny_slice_compare(string, zone->min.bytes) < 0)) {
            zone->min.bytes = string;
            min_head = head;
        }
        if (is_first || (head >= max_head && ny_slice_compare(string, zone->max.bytes) > 0)) {
            zone->max.bytes = string;
            max_head = head;
        }
        is_first = false;
    }
}

static void measure_strings(const ny_vector *strings, ny_block_summary *summary) {
    const uint32_t *offsets = strings->values;
    summary->longest_cell = ny_kernels()->longest_step(offsets, strings->count);
    summary->text_bytes = offsets[strings->count] - offsets[0];
    NY_ASSERT(summary->text_bytes <= NY_BLOCK_TEXT_BYTES_MAX);
}

/* Leaves the encoding for the caller to fill in. */
static ny_zone put_header(const ny_vector *cells, ny_buffer *out) {
    ny_zone zone = {.has_nulls = cells->has_nulls,
                    .has_values = !cells->has_nulls || ny_bitmap_count(cells->validity, cells->count) > 0};
    zone.has_max = zone.has_values;
    ny_put_u32(out, 0);
    ny_put_u32(out, !zone.has_nulls ? NY_NO_NULLS : zone.has_values ? NY_SOME_NULLS : NY_ALL_NULLS);
    if (!zone.has_nulls || !zone.has_values) return zone;
    size_t word_count = ny_bitmap_words(cells->count), size = word_count * sizeof(uint64_t);
    uint64_t *validity = memcpy(ny_buffer_extend(out, size), cells->validity, size);
    ny_bitmap_fill(validity, cells->count, word_count * 64 - cells->count, false);
    return zone;
}

ny_block_summary ny_encoder_put_block(ny_encoder *encoder, uint32_t block, ny_buffer *out) {
    ny_vector cells = view_of_block(&encoder->values, block);
    size_t start = out->size;
    ny_block_summary summary = {.zone = put_header(&cells, out)};
    ny_block_encoding encoding = NY_BLOCK_DICTIONARY;
    if (cells.physical == NY_BYTES) measure_strings(&cells, &summary);
    if (encoder->coded.codes) {
        put_codes(encoder, block, &cells, &summary.zone, out);
    } else if (cells.physical == NY_BYTES) {
        find_string_bounds(&cells, &summary.zone);
        encoding = ny_strings_put(&encoder->text, &cells, out);
    } else {
        encoding = ny_numbers_put(&cells, encoder->hints, &summary.zone, out);
    }
    out->data[start] = (uint8_t)encoding;
    return summary;
}
