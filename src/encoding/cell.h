/* One cell of a block, without the kernels that pay off only for many. */
#pragma once

#include "encoding/block.h"

/* These ask the CPU for the bytes of one row. The second, for strings, finds the text by what the first brought. */
void ny_cell_prefetch(const ny_block *block, const ny_codebook *codebook, uint32_t row);
void ny_cell_prefetch_text(const ny_block *block, uint32_t row);
/* Appends it to `out`, which has the codebook's physical form and no dictionary. The block is not deflated. */
void ny_cell_read(const ny_block *block, const ny_codebook *codebook, uint32_t row, ny_vector *out);
