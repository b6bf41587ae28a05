/* Encodes one stream: samples it, builds the codebook that its blocks share, and then picks an encoding per block. */
#pragma once

#include "column/predicate.h"
#include "encoding/block.h"
#include "encoding/hints.h"

typedef struct ny_encoder ny_encoder;

typedef struct {
    ny_zone zone; /* Exact. Strings are borrowed from the values or the encoder. */
    uint32_t text_bytes, longest_cell;
} ny_block_summary;

/* Borrows `values`, which have at least one row, no dictionary and no block above NY_BLOCK_TEXT_BYTES_MAX. */
ny_encoder *ny_encoder_create(const ny_vector *values, ny_stream_hints hints);
void ny_encoder_free(ny_encoder *encoder);
uint32_t ny_encoder_distinct_estimate(const ny_encoder *encoder);
/* For both, the size of `out` is a multiple of 8 before and after. */
void ny_encoder_put_codebook(const ny_encoder *encoder, ny_buffer *out);
ny_block_summary ny_encoder_put_block(ny_encoder *encoder, uint32_t block, ny_buffer *out);
