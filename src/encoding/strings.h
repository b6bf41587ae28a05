/* Blocks of strings without a dictionary: a plane of their ends, then their bytes, as they are or compressed.
 * A sorted block of a searched stream also has signposts, which take a search close to its row: the prefix that all
 * its strings share, and the eight bytes that follow it in every NY_SIGNPOST_ROWSth string. */
#pragma once

#include "encoding/block.h"
#include "encoding/hints.h"

enum {
    NY_SIGNPOST_ROWS = 16,
    NY_DEFLATED_PIECE_BYTES = 128 * 1024, /* LZ4 and zstd take the text in pieces, so that one row costs little. */
};

/* The text of the last deflated block that was read, as far as it was needed. All zeros is empty. */
typedef struct {
    const ny_block *block;
    ny_buffer text, is_piece_done;
    struct ZSTD_DCtx_s *zstd;
} ny_inflater;

typedef struct {
    ny_block_encoding encoding;
    bool is_searched;
    ny_fsst_encoder *symbols; /* For NY_BLOCK_FSST. */
    struct ZSTD_CCtx_s *zstd;
    ny_buffer padded, compressed;
} ny_strings_encoder;

/* Up to eight bytes from `skipped` on, as a number that orders as they do. */
static inline uint64_t ny_string_head(ny_slice string, size_t skipped) {
    uint64_t head = 0;
    if (string.size >= skipped + sizeof head) memcpy(&head, string.data + skipped, sizeof head);
    else
        for (size_t i = skipped; i < string.size; i++) head |= (uint64_t)string.data[i] << 8 * (i - skipped);
    return __builtin_bswap64(head);
}

/* Tries the encodings on a sample of the strings. */
void ny_strings_encoder_init(ny_strings_encoder *encoder, const ny_vector *strings, ny_stream_hints hints);
void ny_strings_encoder_free(ny_strings_encoder *encoder); /* Accepts all zeros. */
/* Writes `strings` in the encoder's encoding, or plain where that is no larger, and says which. */
ny_block_encoding ny_strings_put(ny_strings_encoder *encoder, const ny_vector *strings, ny_buffer *out);

bool ny_strings_parse(ny_reader *reader, const ny_codebook *codebook, ny_block *block);
static inline bool ny_strings_is_deflated(const ny_block *block) {
    return block->encoding == NY_BLOCK_LZ4 || block->encoding == NY_BLOCK_ZSTD;
}
/* Makes *plain a plain block in which `rows` of a deflated one can be read. Returns false if they are malformed. */
bool ny_strings_inflate(ny_inflater *inflater, const ny_block *block, ny_selection rows, ny_block *plain);
void ny_inflater_free(ny_inflater *inflater);
/* Writes the cells of `rows` after the end of `out`, without counting them. The block is plain or FSST. */
void ny_strings_read(const ny_block *block, const ny_codebook *codebook, ny_selection rows, ny_vector *out);
/* For these too. They compare the stored strings without decoding them. */
void ny_strings_filter_equal(const ny_block *block, const ny_codebook *codebook, ny_slice string,
                             uint64_t mask[NY_BLOCK_WORDS]);
ny_span ny_strings_find(const ny_block *block, const ny_codebook *codebook, ny_span rows, ny_slice string);
