#include "testing.h"

#include "encoded.h"
#include "encoding/filter.h"

static void any_stream_reads_and_filters_as_its_values(void **state) {
    (void)state;
    unsigned encodings_met = 0, layouts_met = 0;
    for (unsigned seed = 1; seed <= NY_MAX(test_seeds(2000), 300); seed++) {
        ny_random random = ny_random_seeded(seed);
        ny_vector values = sample_any_vector(&random, 3000);
        encoded_stream *stream = encoded_create(&values, sample_hints(&random));
        expect_reads_agree(&random, stream, &values);
        expect_filters_agree(&random, stream, &values);
        encodings_met |= 1U << stream->blocks[0].encoding;
        if (stream->blocks[0].encoding == NY_BLOCK_FRAME) layouts_met |= 1U << stream->blocks[0].frame.low.layout;
        encoded_free(stream);
        ny_vector_free(&values);
    }
    assert_int_equal(encodings_met, (2U << NY_BLOCK_ZSTD) - 2);
    assert_int_equal(layouts_met, (2U << NY_PLANE_RUNS) - 1);
}

static void sorted_streams_are_searched_as_their_values(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(1500); seed++) {
        ny_random random = ny_random_seeded(seed);
        ny_vector values = sample_any_vector(&random, 2500), sorted = sample_sorted(&values);
        ny_stream_hints hints = sample_hints(&random);
        hints.searched = seed % 4;
        if (sorted.count) {
            encoded_stream *stream = encoded_create(&sorted, hints);
            expect_searches_agree(&random, stream, &sorted);
            expect_reads_agree(&random, stream, &sorted);
            encoded_free(stream);
        }
        ny_vector_free(&values);
        ny_vector_free(&sorted);
    }
}

static void plain_vectors_filter_as_their_values(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(1500); seed++) {
        ny_random random = ny_random_seeded(seed);
        ny_arena arena = {0};
        ny_vector values = sample_any_vector(&random, 1200);
        for (int turn = 0; turn < 8; turn++) {
            uint32_t first = ny_random_below(&random, NY_MIN(values.count, 200)) / 64 * 64;
            uint32_t count = NY_MIN(values.count - first, NY_BLOCK_ROWS);
            const ny_predicate *predicate = sample_predicate(&random, &values, &arena);
            uint64_t before[NY_BLOCK_WORDS], after[NY_BLOCK_WORDS];
            sample_mask(&random, before);
            memcpy(after, before, sizeof after);
            ny_filter_vector(&values, first, count, predicate, after);
            expect_filtered(&values, first, count, predicate, before, after);
        }
        ny_vector_free(&values);
        ny_arena_free(&arena);
    }
}

typedef enum {
    SAME,
    QUANTITY,
    ROW_ID,
    ORDER_KEY,
    CLOCK,
    SHUFFLED_CLOCK,
    POSITION,
    PRICE,
    FLAG,
    COMMENT,
    DOCUMENT,
    HASH
} column;

static ny_value typical_cell(column kind, uint32_t row, ny_random *random, ny_buffer *text) {
    const int64_t timestamp = 1800000000000000LL << 12;
    static const char *const words[] = {"furiously ", "regular ", "packages ", "nag ",
                                        "above ",     "the ",     "bold ",     "ideas "};
    uint32_t noise = ny_random_below(random, 1 << 20);
    text->size = 0;
    switch (kind) {
    case SAME: return (ny_value){.integer = timestamp};
    case QUANTITY: return (ny_value){.integer = 100 + noise % 50 * 100};
    case ROW_ID: return (ny_value){.integer = 5000000000 + row};
    case ORDER_KEY: return (ny_value){.integer = row / 32 * 32 + row / 4 % 8};
    case CLOCK: return (ny_value){.integer = timestamp + row * 1000000LL + noise % 100};
    case SHUFFLED_CLOCK: return (ny_value){.integer = timestamp + (int64_t)(noise % 1000) * (noise % 1000) * 40961};
    case POSITION: return (ny_value){.integer = ((int64_t)row / 700 << 32) + row % 700 * 10LL + noise % 10};
    case PRICE: return (ny_value){.f64 = noise % 1000 ? noise / 100.0 : -0.0};
    case FLAG: return (ny_value){.bytes = ny_slice_of(words[noise % 4])};
    case COMMENT:
        for (; text->size < 30; noise = ny_random_below(random, 8)) ny_put_text(text, words[noise % 8]);
        ny_put_format(text, "%u", ny_random_below(random, 100));
        break;
    case DOCUMENT: ny_put_format(text, "{\"id\": %u, \"state\": \"%0200u\"}", row, noise % 3); break;
    case HASH: ny_put_u64(text, ny_random_next(random)); break;
    }
    return (ny_value){.bytes = ny_buffer_slice(text)};
}

static void typical_columns_get_their_encodings(void **state) {
    (void)state;
    static const struct {
        column kind;
        ny_physical physical;
        ny_stream_hints hints;
        ny_block_encoding encoding;
        double bits_max;
    } cases[] = {
        {SAME, NY_I64, {0}, NY_BLOCK_CONSTANT, 0.2},
        {QUANTITY, NY_I64, {0}, NY_BLOCK_FRAME, 6.5},
        {QUANTITY, NY_I128, {0}, NY_BLOCK_FRAME, 6.5},
        {QUANTITY, NY_I64, {.encoding = NY_ENCODING_PLAIN}, NY_BLOCK_PLAIN, 64.1},
        {ROW_ID, NY_I64, {0}, NY_BLOCK_FRAME, 0.5},
        {ORDER_KEY, NY_I64, {0}, NY_BLOCK_FRAME, 4.2},
        {CLOCK, NY_I64, {0}, NY_BLOCK_FRAME, 9.5},
        {SHUFFLED_CLOCK, NY_I64, {0}, NY_BLOCK_DICTIONARY, 11.5},
        {POSITION, NY_I64, {0}, NY_BLOCK_FRAME, 16},
        {PRICE, NY_F64, {0}, NY_BLOCK_ALP, 21},
        {FLAG, NY_BYTES, {0}, NY_BLOCK_DICTIONARY, 2.2},
        {COMMENT, NY_BYTES, {0}, NY_BLOCK_FSST, 64},
        {COMMENT, NY_BYTES, {.compression = NY_COMPRESSION_ZLIB}, NY_BLOCK_ZSTD, 90},
        {COMMENT, NY_BYTES, {.compression = NY_COMPRESSION_SNAPPY}, NY_BLOCK_LZ4, 150},
        {COMMENT, NY_BYTES, {.compression = NY_COMPRESSION_LZ4, .searched = true}, NY_BLOCK_FSST, 72},
        {DOCUMENT, NY_BYTES, {0}, NY_BLOCK_ZSTD, 40},
        {DOCUMENT, NY_BYTES, {.compression = NY_COMPRESSION_NONE}, NY_BLOCK_FSST, 320},
        {HASH, NY_BYTES, {0}, NY_BLOCK_PLAIN, 64.5},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_random random = ny_random_seeded(i);
        ny_vector values = {.physical = cases[i].physical};
        ny_buffer text = {0};
        for (uint32_t row = 0; row < 64 * NY_BLOCK_ROWS; row++)
            ny_vector_append_value(&values, typical_cell(cases[i].kind, row, &random, &text));
        encoded_stream *stream = encoded_create(&values, cases[i].hints);
        double bits = 8.0 * (double)stream->size / values.count;
        if (stream->blocks[0].encoding != cases[i].encoding || bits > cases[i].bits_max)
            fail_msg("case %zu: encoding %d, %.2f bits a row", i, stream->blocks[0].encoding, bits);
        expect_reads_agree(&random, stream, &values);
        encoded_free(stream);
        ny_buffer_free(&text);
        ny_vector_free(&values);
    }
}

static void values_made_to_collide_get_no_dictionary(void **state) {
    (void)state;
    for (uint64_t shift = 0; shift <= 1; shift++) {
        ny_vector values = {.physical = NY_I128};
        for (uint64_t row = 0; row < 20000; row++) {
            uint64_t halves[2] = {row % 1000 * (0xbf58476d1ce4e5b9U + shift), 0 - row % 1000 * 0x9e3779b97f4a7c15U};
            ny_vector_append_value(&values, ny_value_load(NY_I128, halves));
        }
        encoded_stream *stream = encoded_create(&values, (ny_stream_hints){0});
        assert_int_equal(stream->blocks[0].encoding, shift ? NY_BLOCK_DICTIONARY : NY_BLOCK_PLAIN);
        encoded_free(stream);
        ny_vector_free(&values);
    }
}

static void one_row_inflates_only_its_own_pieces(void **state) {
    (void)state;
    ny_status status;
    ny_random random = ny_random_seeded(1);
    ny_vector values = {.physical = NY_BYTES}, out = values;
    ny_buffer text = {0};
    for (uint32_t row = 0; row < 200; row++) {
        text.size = 0; /* Some pieces compress, and some do not. */
        while (text.size < 5000) ny_put_u64(&text, row < 100 ? row : ny_random_next(&random));
        ny_vector_append_value(&values, (ny_value){.bytes = ny_buffer_slice(&text)});
    }
    for (ny_compression_hint hint = NY_COMPRESSION_LZ4; hint <= NY_COMPRESSION_ZLIB; hint++) {
        encoded_stream *stream = encoded_create(&values, (ny_stream_hints){.compression = hint});
        ny_vector_clear(&out);
        assert_ok(ny_decoder_read(&stream->decoder, stream->blocks, (ny_selection){&(uint16_t){52}, 1}, false, &out,
                                  &status));
        expect_same_cell(&out, 0, &values, 52);
        assert_memory_equal(stream->decoder.inflater.is_piece_done.data, "\0\1\1\0\0\0\0", 8);
        expect_reads_agree(&random, stream, &values);
        encoded_free(stream);
    }
    ny_buffer_free(&text);
    ny_vector_free(&values);
    ny_vector_free(&out);
}

/* Most changes go where the headers are: the start of the codebook and of the first block. */
static void damaged_blocks_are_refused_or_safe(void **state) {
    (void)state;
    unsigned refused = 0, accepted = 0;
    for (unsigned seed = 1; seed <= NY_MAX(test_seeds(400), 10); seed++) {
        ny_random random = ny_random_seeded(seed);
        ny_vector values =
            seed % 8 ? sample_any_vector(&random, 400) : sample_vector(&random, NY_BYTES, SHAPE_MULTIPLES, 600, 0);
        ny_buffer bytes = encode_to_bytes(&values, sample_hints(&random));
        ny_reader reader = {.rest = ny_buffer_slice(&bytes)};
        ny_status status;
        assert_ok(ny_codebook_parse(&reader, values.physical, &(ny_codebook){0}, &status));
        for (int turn = 0; turn < 40; turn++) {
            size_t start = turn % 4 ? bytes.size - reader.rest.size : 0;
            size_t at = (start + ny_random_below(&random, turn % 3 ? 80 : (uint32_t)bytes.size)) % bytes.size;
            uint8_t change = (uint8_t)(turn % 2 ? 1U << ny_random_below(&random, 8) : ny_random_below(&random, 256));
            bytes.data[at] ^= change;
            encoded_stream *stream = encoded_parse(ny_buffer_slice(&bytes), values.physical, values.count);
            bytes.data[at] ^= change;
            ++*(stream ? &accepted : &refused);
            if (stream) use_and_free(&random, stream);
        }
        ny_buffer_free(&bytes);
        ny_vector_free(&values);
    }
    assert_true(refused > 0 && accepted > 0);
}

static void a_later_encoding_is_told_from_damage(void **state) {
    (void)state;
    static const uint64_t bytes[2 + NY_ENCODED_SLACK_BYTES / 8] = {NY_BLOCK_ZSTD + 1};
    ny_reader reader = {.rest = {(const uint8_t *)bytes, 16}};
    ny_status status;
    ny_block block;
    assert_int_equal(ny_block_parse(&reader, &(ny_codebook){.physical = NY_I64}, 1, &block, &status), NY_NOT_SUPPORTED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_stream_reads_and_filters_as_its_values),
        cmocka_unit_test(sorted_streams_are_searched_as_their_values),
        cmocka_unit_test(plain_vectors_filter_as_their_values),
        cmocka_unit_test(typical_columns_get_their_encodings),
        cmocka_unit_test(values_made_to_collide_get_no_dictionary),
        cmocka_unit_test(one_row_inflates_only_its_own_pieces),
        cmocka_unit_test(damaged_blocks_are_refused_or_safe),
        cmocka_unit_test(a_later_encoding_is_told_from_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
