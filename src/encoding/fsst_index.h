/* FSST's symbols in tables of 256 bytes, which a vector unit can search for 64 places of a text at once. Sums are
 * modulo 256, and the shifts are chosen so that no two symbols meet in a slot. */
#pragma once

#include "encoding/fsst.h"

typedef struct {
    /* By the first byte. With the second byte, the shift gives the pair's slot. */
    uint8_t single_codes[256], pair_shifts[256];
    /* By the pair's slot. With the third byte, the shift gives the long symbol's slot. */
    uint8_t pair_codes[256], pair_first_bytes[256], long_shifts[256];
    /* By that. An empty one has size 0. */
    uint8_t long_codes[256], long_sizes[256], long_bytes[NY_FSST_SYMBOL_BYTES][256];
} ny_fsst_index;

/* No two of the `count` symbols start with the same three bytes. Returns false if they are too crowded to place. */
bool ny_fsst_index_build(ny_symbol_table table, uint32_t count, ny_fsst_index *index);
const ny_fsst_index *ny_fsst_index_of(const ny_fsst_encoder *encoder); /* NULL if it has none. */
