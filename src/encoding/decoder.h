/* Reads, filters and searches the blocks of one stream, on one thread. The calls fail only for a block whose LZ4 or
 * zstd data is malformed, which parsing does not look into. */
#pragma once

#include "column/predicate.h"
#include "encoding/strings.h"

/* The dictionary codes that a predicate accepts. */
typedef struct {
    const ny_predicate *predicate;
    ny_span codes;
    uint64_t *set; /* NULL when they are all of `codes`. */
} ny_code_test;

/* {.codebook = c} is ready for use. */
typedef struct {
    const ny_codebook *codebook;
    ny_code_test tests[2]; /* A column has at most two predicates in normal form. */
    ny_vector scratch;
    ny_inflater inflater;
} ny_decoder;

void ny_decoder_free(ny_decoder *decoder);
/* Must be called when a block that it was given goes away, since another may take its address. */
static inline void ny_decoder_forget_blocks(ny_decoder *decoder) {
    decoder->inflater.block = NULL;
}

/* These are ny_cursor_read, ny_cursor_filter and ny_cursor_narrow without the file. */
NY_MUST_USE ny_code ny_decoder_read(ny_decoder *decoder, const ny_block *block, ny_selection rows,
                                    bool allow_dictionary, ny_vector *out, ny_status *status);
NY_MUST_USE ny_code ny_decoder_filter(ny_decoder *decoder, const ny_block *block, const ny_predicate *predicate,
                                      uint64_t mask[NY_BLOCK_WORDS], ny_status *status);
NY_MUST_USE ny_code ny_decoder_narrow(ny_decoder *decoder, const ny_block *block, ny_value value, ny_span *rows,
                                      ny_status *status);
/* Looks around row `likely` first. The prefetch asks the CPU for what that will read. */
NY_MUST_USE ny_code ny_decoder_narrow_near(ny_decoder *decoder, const ny_block *block, ny_value value, uint32_t likely,
                                           ny_span *rows, ny_status *status);
void ny_decoder_prefetch_search(const ny_decoder *decoder, const ny_block *block, ny_span rows, uint32_t likely);
