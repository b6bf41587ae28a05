/* Finding the distinct cells of a stream. Cells are the same only when their bits are, so -0.0 is not 0.0. */
#pragma once

#include "column/vector.h"

/* All zeros is empty. */
typedef struct {
    ny_vector entries; /* Ascending. */
    uint16_t *codes;   /* Of each row. A NULL string has the empty string's; a NULL number, a neighbour's. */
} ny_coded_stream;

uint32_t ny_distinct_estimate(const ny_vector *values); /* From a sample; NULL is not counted. */
/* Gives up, leaving `out` empty, as soon as the entries pass a limit. Some cell is not NULL. */
bool ny_dictionary_build(const ny_vector *values, uint32_t entries_max, size_t entry_bytes_total_max,
                         ny_coded_stream *out);
void ny_coded_stream_free(ny_coded_stream *coded);
