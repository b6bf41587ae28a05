/* A stream encoded in memory, and the checks that compare it with its plain values. */
#pragma once

#include "encoding/decoder.h"
#include "samples.h"

typedef struct {
    uint8_t *bytes; /* With exactly the slack that is promised, so that a sanitizer sees any read beyond. */
    size_t size;
    ny_codebook codebook;
    ny_block *blocks;
    uint32_t block_count;
    ny_decoder decoder;
} encoded_stream;

ny_buffer encode_to_bytes(const ny_vector *values, ny_stream_hints hints); /* The codebook, then the blocks. */
encoded_stream *encoded_parse(ny_slice bytes, ny_physical physical, uint32_t row_count); /* NULL if malformed. */
encoded_stream *encoded_create(const ny_vector *values, ny_stream_hints hints);
void encoded_free(encoded_stream *stream);

/* These abort on a difference. For the last, the values ascend. */
void expect_reads_agree(ny_random *random, encoded_stream *stream, const ny_vector *values);
void expect_filters_agree(ny_random *random, encoded_stream *stream, const ny_vector *values);
void expect_searches_agree(ny_random *random, encoded_stream *stream, const ny_vector *values);
/* For a damaged stream that parsed: its values are unknown, but all ways of reading must agree and stay in bounds. */
void use_and_free(ny_random *random, encoded_stream *stream);
