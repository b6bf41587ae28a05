/* Blocks of strings without a dictionary: a plane of their ends, then their bytes, as they are or compressed. */
#pragma once

#include "encoding/block.h"
#include "encoding/hints.h"

struct ZSTD_DCtx_s;

typedef struct {
    ny_block_encoding encoding;
    ny_favour favour;
    ny_fsst_encoder *symbols; /* For NY_BLOCK_FSST. */
    struct ZSTD_CCtx_s *zstd;
    ny_buffer padded, compressed;
} ny_text_encoder;

/* Tries the encodings on a sample of the strings. */
void ny_text_encoder_init(ny_text_encoder *encoder, const ny_vector *strings, ny_stream_hints hints);
void ny_text_encoder_free(ny_text_encoder *encoder); /* Accepts all zeros. */
/* Writes `strings` in the encoder's encoding, or plain where that is no larger, and says which. */
ny_block_encoding ny_text_put(ny_text_encoder *encoder, const ny_vector *strings, ny_buffer *out);

bool ny_text_parse(ny_reader *reader, const ny_codebook *codebook, ny_block *block);
static inline bool ny_text_is_deflated(const ny_block *block) {
    return block->encoding == NY_BLOCK_LZ4 || block->encoding == NY_BLOCK_ZSTD;
}
/* Replaces what `text` holds by the strings of a deflated block, and slack. Returns false if they are malformed. */
bool ny_text_inflate(const ny_block *block, struct ZSTD_DCtx_s **zstd, ny_buffer *text);
/* Writes the cells of `rows` after the end of `out`, without counting them. The block is plain or FSST. */
void ny_text_decode_rows(const ny_block *block, const ny_codebook *codebook, ny_selection rows, ny_vector *out);
