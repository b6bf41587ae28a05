/* Whatever parses as a codebook and blocks, in any encoding, must be safe to read, filter and search. */
#include "encoded.h"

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
    ny_vector_free(&all);
    ny_vector_free(&some);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_reader input = {.rest = {data, size}};
    ny_random random = ny_random_seeded(ny_read_u32(&input));
    uint8_t mode = ny_read_u8(&input);
    encoded_stream *stream;
    if (mode % 4 == 0) {
        uint32_t count = 1 + ny_read_u16(&input) % NY_BLOCK_ROWS;
        stream = encoded_parse(input.rest, NY_I8 + mode / 4 % NY_BYTES, count);
    } else {
        ny_vector values = sample_any_vector(&random, 1100), sorted = sample_sorted(&values);
        const ny_vector *chosen = mode % 4 == 1 && sorted.count ? &sorted : &values;
        ny_buffer bytes = encode_to_bytes(chosen, sample_hints(&random));
        apply_damage(&input, bytes.data, bytes.size);
        stream = encoded_parse(ny_buffer_slice(&bytes), chosen->physical, chosen->count);
        ny_buffer_free(&bytes);
        ny_vector_free(&values);
        ny_vector_free(&sorted);
    }
    if (!stream) return 0;
    ny_arena arena = {0};
    for (size_t i = 0; i < stream->block_count; i++) use_block(&random, stream, &stream->blocks[i], &arena);
    encoded_free(stream);
    ny_arena_free(&arena);
    return 0;
}
