#include "encoded.h"

#include "encoding/cell.h"
#include "encoding/encoder.h"

ny_buffer encode_to_bytes(const ny_vector *values, ny_stream_hints hints) {
    ny_buffer bytes = {0};
    ny_encoder *encoder = ny_encoder_create(values, hints);
    ny_encoder_put_codebook(encoder, &bytes);
    for (uint32_t block = 0; block * NY_BLOCK_ROWS < values->count; block++)
        (void)ny_encoder_put_block(encoder, block, &bytes);
    ny_encoder_free(encoder);
    return bytes;
}

encoded_stream *encoded_parse(ny_slice bytes, ny_physical physical, uint32_t row_count) {
    ny_status status;
    encoded_stream *stream = NY_NEW(encoded_stream);
    stream->size = bytes.size;
    stream->bytes = ny_alloc(bytes.size + NY_ENCODED_SLACK_BYTES);
    memset(stream->bytes + bytes.size, 0xa5, NY_ENCODED_SLACK_BYTES);
    if (bytes.size) memcpy(stream->bytes, bytes.data, bytes.size);
    stream->block_count = (row_count - 1) / NY_BLOCK_ROWS + 1;
    stream->blocks = NY_NEW_ARRAY(ny_block, stream->block_count);
    stream->decoder.codebook = &stream->codebook;
    ny_reader reader = {.rest = {stream->bytes, bytes.size}};
    ny_code code = ny_codebook_parse(&reader, physical, &stream->codebook, &status);
    for (uint32_t i = 0; code == NY_OK && i < stream->block_count; i++)
        code = ny_block_parse(&reader, &stream->codebook, NY_MIN(row_count - i * NY_BLOCK_ROWS, NY_BLOCK_ROWS),
                              &stream->blocks[i], &status);
    if (code == NY_OK) return stream;
    encoded_free(stream);
    return NULL;
}

encoded_stream *encoded_create(const ny_vector *values, ny_stream_hints hints) {
    ny_buffer bytes = encode_to_bytes(values, hints);
    encoded_stream *stream = encoded_parse(ny_buffer_slice(&bytes), values->physical, values->count);
    NY_ASSERT(stream);
    ny_buffer_free(&bytes);
    return stream;
}

void encoded_free(encoded_stream *stream) {
    ny_decoder_free(&stream->decoder);
    free(stream->blocks);
    free(stream->bytes);
    free(stream);
}

/* Appends to what earlier reads left, at any alignment, with or without codes. */
/* Reads some cells one by one. The block has the rows of `values` from `first` on. */
static void expect_cells_agree(ny_random *random, const encoded_stream *stream, const ny_block *block,
                               const ny_vector *values, uint32_t first) {
    ny_vector out = {.physical = values->physical};
    for (uint32_t turn = 0; turn < 20 && !ny_strings_is_deflated(block); turn++) {
        uint32_t row = turn < 2 ? turn * (block->count - 1U) : ny_random_below(random, block->count);
        ny_cell_prefetch(block, &stream->codebook, row);
        if (out.physical == NY_BYTES) ny_cell_prefetch_text(block, row);
        ny_cell_read(block, &stream->codebook, row, &out);
        expect_same_cell(&out, turn, values, first + row);
    }
    ny_vector_free(&out);
}

void expect_reads_agree(ny_random *random, encoded_stream *stream, const ny_vector *values) {
    ny_status status;
    ny_vector out = {.physical = values->physical};
    NY_ARRAY(uint32_t) wanted = {0};
    bool allow_dictionary = ny_random_below(random, 2);
    for (uint32_t turn = 0; turn < 4 * stream->block_count; turn++) {
        uint32_t block = turn % stream->block_count;
        uint64_t mask[NY_BLOCK_WORDS];
        uint16_t offsets[NY_BLOCK_ROWS];
        ny_selection rows = {NULL, stream->blocks[block].count};
        sample_mask(random, mask);
        if (turn / stream->block_count == 1) rows.count = ny_random_below(random, rows.count + 1);
        if (turn / stream->block_count > 1)
            rows = (ny_selection){offsets, ny_bitmap_positions(mask, rows.count, offsets)};
        allow_dictionary ^= ny_random_below(random, 10) == 0;
        NY_ASSERT(ny_decoder_read(&stream->decoder, &stream->blocks[block], rows, allow_dictionary, &out, &status) ==
                  NY_OK);
        for (size_t i = 0; i < rows.count; i++) NY_PUSH(wanted, block * NY_BLOCK_ROWS + ny_selection_row(rows, i));
        if (ny_random_below(random, 3) && turn + 1 < 4 * stream->block_count) continue;
        NY_ASSERT(out.count == wanted.count);
        for (uint32_t row = 0; row < wanted.count; row++) expect_same_cell(&out, row, values, wanted.items[row]);
        wanted.count = 0;
        if (turn % 2) ny_vector_clear(&out);
        else ny_vector_free(&out);
    }
    for (uint32_t block = 0; block < stream->block_count; block++)
        expect_cells_agree(random, stream, &stream->blocks[block], values, block * NY_BLOCK_ROWS);
    ny_vector_free(&out);
    free(wanted.items);
}

void expect_filters_agree(ny_random *random, encoded_stream *stream, const ny_vector *values) {
    ny_status status;
    ny_arena arena = {0};
    ny_decoder decoder = {.codebook = &stream->codebook};
    const ny_predicate *predicates[5];
    for (size_t i = 0; i < NY_COUNT(predicates); i++) predicates[i] = sample_predicate(random, values, &arena);
    for (int turn = 0; turn < 10; turn++) {
        uint32_t at = ny_random_below(random, stream->block_count);
        const ny_predicate *predicate = predicates[ny_random_below(random, NY_COUNT(predicates))];
        uint64_t before[NY_BLOCK_WORDS], after[NY_BLOCK_WORDS];
        sample_mask(random, before);
        memcpy(after, before, sizeof after);
        NY_ASSERT(ny_decoder_filter(&decoder, &stream->blocks[at], predicate, after, &status) == NY_OK);
        expect_filtered(values, at * NY_BLOCK_ROWS, stream->blocks[at].count, predicate, before, after);
    }
    ny_decoder_free(&decoder);
    ny_arena_free(&arena);
}

void expect_searches_agree(ny_random *random, encoded_stream *stream, const ny_vector *values) {
    ny_status status;
    ny_arena arena = {0};
    for (int turn = 0; turn < 20; turn++) {
        uint32_t at = ny_random_below(random, stream->block_count), count = stream->blocks[at].count;
        ny_vector cells = ny_vector_view(values, at * NY_BLOCK_ROWS, count);
        ny_value value = sample_value_near(random, &cells, &arena);
        ny_span rows = {turn % 2 ? ny_random_below(random, count) : 0, count};
        if (turn % 3 == 0) rows.end = rows.first + ny_random_below(random, count - rows.first + 1);
        ny_span found = rows;
        NY_ASSERT(ny_decoder_narrow(&stream->decoder, &stream->blocks[at], value, &found, &status) == NY_OK);
        NY_ASSERT(rows.first <= found.first && found.first <= found.end && found.end <= rows.end);
        for (uint32_t row = rows.first; row < rows.end; row++) {
            int order = ny_value_compare(cells.physical, ny_vector_get(&cells, row), value);
            NY_ASSERT((order < 0) == (row < found.first) && (order > 0) == (row >= found.end));
        }
        /* A guess that is right, close or far off must change nothing. */
        uint32_t likely = turn % 4 ? found.first + ny_random_below(random, 80) - 40 : ny_random_below(random, count);
        ny_decoder_prefetch_search(&stream->decoder, &stream->blocks[at], rows, likely);
        NY_ASSERT(ny_decoder_narrow_near(&stream->decoder, &stream->blocks[at], value, likely, &rows, &status) ==
                  NY_OK);
        NY_ASSERT(rows.first == found.first && rows.end == found.end);
    }
    ny_arena_free(&arena);
}

static void use_block(ny_random *random, encoded_stream *stream, const ny_block *block, ny_arena *arena) {
    ny_status status;
    ny_vector all = {.physical = stream->codebook.physical}, some = all;
    if (ny_decoder_read(&stream->decoder, block, (ny_selection){NULL, block->count}, false, &all, &status) == NY_OK)
        for (int turn = 0; turn < 4; turn++) {
            uint64_t mask[NY_BLOCK_WORDS];
            uint16_t offsets[NY_BLOCK_ROWS];
            sample_mask(random, mask);
            ny_selection rows = {offsets, ny_bitmap_positions(mask, block->count, offsets)};
            ny_vector_free(&some);
            NY_ASSERT(ny_decoder_read(&stream->decoder, block, rows, turn % 2, &some, &status) == NY_OK);
            for (uint32_t i = 0; i < rows.count; i++) expect_same_cell(&some, i, &all, offsets[i]);
            NY_ASSERT(ny_decoder_filter(&stream->decoder, block, sample_predicate(random, &all, arena), mask,
                                        &status) == NY_OK);
            ny_span found = {ny_random_below(random, block->count), block->count};
            NY_ASSERT(ny_decoder_narrow(&stream->decoder, block, sample_value_near(random, &all, arena), &found,
                                        &status) == NY_OK);
            NY_ASSERT(found.first <= found.end && found.end <= block->count);
        }
    if (all.count > 0) expect_cells_agree(random, stream, block, &all, 0);
    ny_vector_free(&all);
    ny_vector_free(&some);
}

void use_and_free(ny_random *random, encoded_stream *stream) {
    ny_arena arena = {0};
    for (size_t i = 0; i < stream->block_count; i++) use_block(random, stream, &stream->blocks[i], &arena);
    encoded_free(stream);
    ny_arena_free(&arena);
}
