/* ALP: floats that were once decimals, as a frame of integers and a power of ten. Dividing the two is correctly
 * rounded, as parsing the decimal was, and so gives the same bits. Cells for which it does not (-0.0, NaN, long
 * fractions) are exceptions, kept as they are. */
#pragma once

#include "column/predicate.h"
#include "encoding/block.h"

/* Returns false, with nothing written, if too many cells would be exceptions. */
bool ny_alp_put(const void *cells, ny_physical physical, uint32_t count, ny_favour favour, ny_buffer *out);
bool ny_alp_parse(ny_reader *reader, ny_physical physical, ny_block *block);
void ny_alp_read(const ny_block *block, ny_physical physical, ny_selection rows, void *cells);
/* The predicate is a range and the frame is narrow. */
void ny_alp_filter(const ny_block *block, ny_physical physical, const ny_predicate *predicate,
                   uint64_t mask[NY_BLOCK_WORDS]);
