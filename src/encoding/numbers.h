/* Writing blocks of fixed-width cells without a dictionary. */
#pragma once

#include "column/predicate.h"
#include "encoding/block.h"
#include "encoding/hints.h"

/* Writes up to a block of cells in the encoding that suits them, and says which. Sets the zone's bounds. */
ny_block_encoding ny_numbers_put(const ny_vector *numbers, ny_stream_hints hints, ny_zone *zone, ny_buffer *out);
